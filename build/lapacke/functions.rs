//! Writes the C source of `LAPACKE_name` and `LAPACKE_name_work` for each routine.

use std::collections::BTreeMap;

use super::description::Wrapped;
use super::signatures::{self, Parameter, Signature};
use super::table::{self, Table};
use crate::tools::Result;

const PROLOGUE: &str = "#include \"call.h\"\n\
    typedef lapack_int lapack_logical;\n\
    typedef float _Complex lapack_complex_float;\n\
    typedef double _Complex lapack_complex_double;\n";

/// Returns `parts` files, so that they can be compiled side by side.
pub fn sources(table: &str, lapack_header: &str, lapacke_header: &str, parts: usize) -> Result<Vec<String>> {
    let table = Table::read(table)?;
    let fortran = signatures::read(lapack_header, "TENON_LAPACK");
    let lapacke = signatures::read(lapacke_header, "TENON_LAPACKE");
    let mut routines = Vec::new();
    for (name, work) in lapacke.iter().filter_map(|(name, work)| Some((name.strip_suffix("_work")?, work))) {
        let fortran = fortran.get(name).ok_or(format!("LAPACK has no {name}"))?;
        let plain = lapacke.get(name).cloned().unwrap_or_else(|| without_workspaces(work));
        routines.push(Wrapped { name, fortran, plain, work, clauses: table.clauses(name) });
    }
    // The precisions of a family share descriptions, so they belong in one file.
    routines.sort_by_key(|routine| table::family(routine.name));
    let source = |routines: &[Wrapped]| {
        let mut file = File { text: PROLOGUE.into(), shared: BTreeMap::new() };
        routines
            .iter()
            .try_for_each(|each| file.add(each).map_err(|cause| format!("LAPACKE_{}: {cause}", each.name)))?;
        Ok(file.text)
    };
    routines.chunks(routines.len().div_ceil(parts).max(1)).map(source).collect()
}

/// The reference defines a few functions that its header leaves out.
fn without_workspaces(work: &Signature) -> Signature {
    let parameters = work.parameters.iter().filter(|parameter| !parameter.name.ends_with("work"));
    Signature { parameters: parameters.cloned().collect(), ..work.clone() }
}

struct File {
    text: String,
    /// The name of each static function, by its definition.
    shared: BTreeMap<String, String>,
}

impl File {
    /// Defines a function as `name`, unless an equal one is there. Returns the name to use.
    fn share(&mut self, name: String, definition: String) -> String {
        let define = |definition: &String| {
            self.text += &format!("static void {name}{definition}\n");
            name
        };
        self.shared.entry(definition).or_insert_with_key(define).clone()
    }

    fn add(&mut self, routine: &Wrapped) -> Result<()> {
        let Wrapped { name, fortran, plain, work, .. } = routine;
        let (count, has_info) = (work.parameters.len(), fortran.find("info").is_some());
        if fortran.parameters.len() != count + usize::from(has_info) {
            return Err("its arguments are not those of the Fortran routine".into());
        }
        // Each letter has a hidden length.
        let lengths = work.parameters.iter().filter(|parameter| parameter.is_letter()).count();
        let kinds = [vec!["const void *"; fortran.parameters.len()], vec!["size_t"; lengths]].concat().join(", ");
        let with_lengths = |arguments: Vec<String>| arguments.join(", ") + &", 1".repeat(lengths);
        let has_value = work.result != "lapack_int";
        let result = if has_value { &work.result } else { "void" };

        let all = with_lengths((0..fortran.parameters.len()).map(|at| format!("a[{at}]")).collect());
        let store = if has_value { format!("*({result} *)a[{count}] = ") } else { String::new() };
        let invoke = format!("(routine *f, void **a) {{ {store}(({result} (*)({kinds}))f)({all}); }}");
        let invoke = self.share(format!("invoke_{name}"), invoke);
        let start = format!("self->invoke = {invoke}, self->count = {count}, self->has_layout = {};", work.has_layout);
        let description = format!("(call *self) {{\n{start}\n{}}}", routine.description()?);
        let describe = self.share(format!("describe_{name}"), description);

        let types: String = work.parameters.iter().map(Parameter::type_letter).collect();
        let through_engine = |engine: &str, signature: &Signature| {
            let given = |each: &Parameter| signature.find(&each.name).map_or("0".into(), |_| address(each));
            let last = if has_value { "&value" } else { "0" };
            let list = work.parameters.iter().map(given).chain([last.into()]).chain(routine.extra_results().map(given));
            let layout = if work.has_layout { "matrix_layout" } else { "COLUMN_MAJOR" };
            let list = list.collect::<Vec<_>>().join(", ");
            let run = format!(
                "{engine}({layout}, (void *[]){{{list}}}, (routine *)FORTRAN({name}), {describe}, \"{types} {name}\")"
            );
            if has_value {
                format!("{result} value; const lapack_int error = {run}; return error ? error : value;")
            } else {
                format!("return {run};")
            }
        };

        let addresses = work.parameters.iter().map(address).chain(has_info.then(|| "&info".into()));
        let call = format!("FORTRAN({name})({})", with_lengths(addresses.collect()));
        let mut directly = match (has_value, has_info) {
            (true, _) => format!("return {call};"),
            (_, false) => format!("{call}; return 0;"),
            _ => format!(
                "lapack_int info = 0; {call}; return {};",
                if work.has_layout { "after_layout(info)" } else { "info" }
            ),
        };
        if work.has_layout {
            directly =
                format!("if (matrix_layout == COLUMN_MAJOR) {{ {directly} }}\n{}", through_engine("run_work", work));
        }
        self.text += &format!("{result} FORTRAN({name})({kinds});\n");
        self.text += &format!("{} {{\n{}\n}}\n", prototype(name, plain), through_engine("run", plain));
        self.text += &format!("{} {{\n{directly}\n}}\n", prototype(&format!("{name}_work"), work));
        Ok(())
    }
}

fn address(parameter: &Parameter) -> String {
    format!("{}{}", if parameter.is_pointer() { "" } else { "&" }, parameter.name)
}

/// Every pointer is passed on as it is, so its type does not matter.
fn prototype(name: &str, signature: &Signature) -> String {
    let declare = |each: &Parameter| format!("{} {}", if each.is_pointer() { "void *" } else { &each.kind }, each.name);
    let layout = signature.has_layout.then(|| "int matrix_layout".into());
    let parameters: Vec<_> = layout.into_iter().chain(signature.parameters.iter().map(declare)).collect();
    format!("{} SYMBOL(LAPACKE_{name})({})", signature.result, parameters.join(", "))
}
