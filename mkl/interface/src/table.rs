//! Reads a table. The tables are part of the source, so a mistake in one is a panic.

/// How a family is offered to Fortran.
pub enum Fortran {
    None,
    Module(&'static str),
    /// As FFTW does: `NAME.f` has the constants, and `NAME.f03` also binds the C functions.
    Includes(&'static str),
}

pub struct Family {
    pub header: &'static str,
    pub fortran: Fortran,
    pub subject: &'static str,
    /// Whether MKL also spells each name with `_64`.
    pub has_wide_names: bool,
    pub c_text: Vec<String>,
    pub fortran_text: Vec<String>,
    pub groups: Vec<Constants>,
    /// Each name, with its Rust and Fortran types.
    pub types: Vec<[String; 3]>,
    pub functions: Vec<Function>,
}

pub struct Constants {
    /// Without one, they are macros.
    pub enumeration: Option<String>,
    pub values: Vec<(String, i64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    C,
    Fortran,
    /// Fortran's arguments, under a bare name too.
    References,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Value,
    One,
    Array,
    /// The address of a pointer.
    Indirect,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub kind: String,
    pub passing: Passing,
    pub is_const: bool,
    pub is_declared: bool,
}

#[derive(Clone)]
pub struct Function {
    pub form: Form,
    pub name: String,
    pub doc: String,
    pub generic: Option<String>,
    pub precision: char,
    pub result: String,
    pub is_status: bool,
    pub parameters: Vec<Parameter>,
    pub body: String,
}

/// The C, Rust and Fortran types that every table may use.
const TYPES: [[&str; 4]; 17] = [
    ["void", "void", "c_void", "type(*)"],
    ["char", "char", "u8", "character(*)"],
    ["Int", "MKL_INT", "I", "integer"],
    ["int", "int", "c_int", "integer(c_int)"],
    ["unsigned", "unsigned", "c_uint", "integer(c_int)"],
    ["Mode", "MKL_UINT", "c_uint", "integer"],
    ["long", "MKL_LONG", "isize", "integer"],
    ["i64", "MKL_INT64", "i64", "integer(c_int64_t)"],
    ["size_t", "size_t", "usize", "integer(c_size_t)"],
    ["s", "float", "f32", "real(c_float)"],
    ["d", "double", "f64", "real(c_double)"],
    ["c", "MKL_Complex8", "C32", "complex(c_float_complex)"],
    ["z", "MKL_Complex16", "C64", "complex(c_double_complex)"],
    ["float", "float", "f32", "real(c_float)"],
    ["double", "double", "f64", "real(c_double)"],
    ["Logical", "MKL_INT", "I", "logical"],
    ["FILE", "FILE", "libc::FILE", "type(c_ptr)"],
];

impl Function {
    pub fn has_widths(&self) -> bool {
        self.parameters
            .iter()
            .map(|parameter| &parameter.kind)
            .chain([&self.result])
            .any(|kind| kind == "Int" || kind == "Logical")
    }

    /// The letter of `T`, `R` or `C`, or else the same name.
    pub fn resolve<'a>(&self, kind: &'a str) -> &'a str {
        let index = "sdcz".find(self.precision).unwrap_or(1);
        let letter = |letters: &'static str| &letters[index..=index];
        [("T", "sdcz"), ("R", "sdsd"), ("C", "czcz")]
            .iter()
            .find(|(name, _)| *name == kind)
            .map_or(kind, |(_, letters)| letter(letters))
    }
}

impl Parameter {
    fn read(text: &str, is_declared: bool) -> Self {
        let (is_const, text) = text.strip_prefix("const ").map_or((false, text), |rest| (true, rest));
        let (kind, name) = text.rsplit_once(' ').unwrap_or_else(|| panic!("{text:?} needs a type and a name"));
        let marks = [("**", Passing::Indirect), ("*", Passing::Array), ("&", Passing::One), ("", Passing::Value)];
        let (name, passing) =
            marks.into_iter().find_map(|(mark, passing)| Some((name.strip_prefix(mark)?, passing))).unwrap();
        Self { name: name.into(), kind: kind.into(), passing, is_const, is_declared }
    }
}

impl Family {
    pub fn new(header: &'static str, fortran: Fortran, subject: &'static str) -> Self {
        let (c_text, fortran_text, groups, types, functions) = Default::default();
        Self { header, fortran, subject, has_wide_names: true, c_text, fortran_text, groups, types, functions }
    }

    /// The C, Rust and Fortran names of a function's type.
    pub fn type_of(&self, function: &Function, kind: &str) -> [String; 3] {
        let kind = function.resolve(kind);
        let is_enumeration = self.groups.iter().any(|group| group.enumeration.as_deref() == Some(kind));
        let common = TYPES.iter().find(|names| names[0] == kind).map(|&[_, names @ ..]| names);
        let own = || self.types.iter().find(|names| names[0] == kind).cloned();
        let names = if is_enumeration { Some([kind, "c_int", "integer(c_int)"]) } else { common };
        names.map(|names| names.map(String::from)).or_else(own).unwrap_or_else(|| panic!("no type is called {kind}"))
    }

    pub fn read(&mut self, table: &str) {
        let (mut doc, mut generic) = (Vec::new(), None);
        for line in table.replace("\n    ", " ").lines() {
            let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
            match word {
                "" => generic = None,
                "#" => doc.push(rest),
                "c|" => self.c_text.push(rest.into()),
                "f|" => self.fortran_text.push(rest.into()),
                "generic" => generic = Some(rest.to_owned()),
                "type" => {
                    self.types.push(rest.split("; ").map(String::from).collect::<Vec<_>>().try_into().expect(line))
                }
                "enum" | "define:" => {
                    let (name, list) = if word == "enum" { rest.split_once(": ").expect(line) } else { ("", rest) };
                    let number = |text: &str| {
                        text.strip_prefix("0x").map_or(text.parse(), |digits| i64::from_str_radix(digits, 16))
                    };
                    let pairs = list.split(' ').map(|pair| pair.split_once('=').expect(pair));
                    let values = pairs.map(|(name, value)| (name.into(), number(value).expect(value))).collect();
                    self.groups.push(Constants { enumeration: (word == "enum").then(|| name.into()), values });
                }
                _ => self.read_function(word, rest, std::mem::take(&mut doc).join(" "), &generic),
            }
        }
    }

    fn read_function(&mut self, form: &str, text: &str, mut doc: String, generic: &Option<String>) {
        let (form, precisions) = form.trim_end_matches(']').split_once('[').unwrap_or((form, "d"));
        let forms: &[Form] = match form {
            "c" => &[Form::C],
            "fortran" => &[Form::Fortran],
            "both" => &[Form::C, Form::Fortran],
            "refs" => &[Form::References],
            _ => panic!("{form} is no form"),
        };
        let (signature, body) = text.split_once(") = ").expect(text);
        for precision in precisions.chars() {
            let signature =
                signature.replace('?', &precision.to_string()).replace('@', if precision == 's' { "f" } else { "" });
            let (head, list) = signature.split_once('(').expect(text);
            let ((result, name), mut is_declared) = (head.rsplit_once(' ').expect(text), true);
            let parameters = list.split(", ").filter(|text| !text.is_empty()).filter_map(|text| {
                is_declared ^= text == "...";
                (text != "...").then(|| Parameter::read(text, is_declared))
            });
            let function = Function {
                form: forms[0],
                name: name.into(),
                doc: std::mem::take(&mut doc),
                generic: generic.clone(),
                precision,
                result: result.trim_end_matches('!').into(),
                is_status: result.ends_with('!'),
                parameters: parameters.collect(),
                body: body.into(),
            };
            self.functions.extend(forms.iter().map(|&form| Function { form, ..function.clone() }));
        }
    }
}
