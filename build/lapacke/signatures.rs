//! Reads the signatures of LAPACK and LAPACKE from Tenon's headers.

use std::collections::BTreeMap;

#[derive(Clone)]
pub struct Parameter {
    /// As C declares it, with its `*`.
    pub kind: String,
    pub name: String,
}

impl Parameter {
    pub fn is_pointer(&self) -> bool {
        self.kind.ends_with('*') || self.kind.contains("SELECT")
    }

    pub fn is_const(&self) -> bool {
        self.kind.starts_with("const ")
    }

    pub fn is_letter(&self) -> bool {
        self.kind.contains("char")
    }

    /// As `call.h` lists them.
    pub fn type_letter(&self) -> char {
        match self.kind.trim_start_matches("const ").trim_end_matches([' ', '*']) {
            "float" => 's',
            "double" => 'd',
            "lapack_complex_float" => 'c',
            "lapack_complex_double" => 'z',
            "lapack_int" | "lapack_logical" => 'i',
            _ => 'x',
        }
    }

    pub fn is_floating(&self) -> bool {
        "sdcz".contains(self.type_letter())
    }

    /// Whether this is the length of the workspace before it, such as `lwork`.
    pub fn is_length(&self) -> bool {
        self.name.starts_with('l') && self.name.ends_with("work") && !self.name.starts_with("ld")
    }
}

#[derive(Clone)]
pub struct Signature {
    pub result: String,
    pub has_layout: bool,
    /// Without the layout.
    pub parameters: Vec<Parameter>,
}

impl Signature {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name)
    }
}

/// Reads each `MACRO(result, name, ... (parameters))`.
pub fn read(header: &str, macro_name: &str) -> BTreeMap<String, Signature> {
    let header = header.split_whitespace().collect::<Vec<_>>().join(" ");
    let signature = |entry: &str| {
        let (head, list) = entry.split_once('(')?;
        let mut words = head.split(", ");
        let (result, name) = (words.next()?.into(), words.next()?.into());
        let parameters = list.split_once(')')?.0.split(", ").filter_map(|text| {
            let (kind, name) = text.split_at(text.rfind([' ', '*'])? + 1);
            Some(Parameter { kind: kind.trim().into(), name: name.into() })
        });
        let (layout, parameters): (Vec<_>, _) = parameters.partition(|parameter| parameter.name == "matrix_layout");
        Some((name, Signature { result, has_layout: !layout.is_empty(), parameters }))
    };
    header.split(&format!("{macro_name}(")).skip(1).filter_map(signature).collect()
}
