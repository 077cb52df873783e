//! Builds LAPACKE: the engine in `lapacke/`, and two functions for each routine, which come from the table there.

#[path = "lapacke/description.rs"]
mod description;
#[path = "lapacke/functions.rs"]
mod functions;
#[path = "lapacke/signatures.rs"]
mod signatures;
#[path = "lapacke/table.rs"]
mod table;

use std::collections::BTreeSet;
use std::path::Path;

use crate::cache::Cache;
use crate::names::{Routine, WIDTHS};
use crate::tools::{self, Result, link_arg, run, tool};

const FOLDER: &str = "lapacke";
const HEADERS: [&str; 3] = ["call.h", "entries.h", "shapes.h"];
const FOR_BOTH_WIDTHS: [&str; 2] = ["entries", "process"];
const FOR_EACH_WIDTH: [&str; 3] = ["describe", "run", "utilities"];
/// The generated code is this many files for each width.
const PARTS: usize = 8;
/// Sizes that make no sense wrap round, and a host's `xerbla` may throw.
const FLAGS: [&str; 5] = ["-fPIC", "-fwrapv", "-fexceptions", "-pipe", "-std=gnu11"];

#[derive(Hash)]
struct Unit {
    name: String,
    source: String,
    optimisation: &'static str,
    width: u8,
}

/// Returns the functions that it has linked in both widths.
pub fn link(out: &Path) -> Result<BTreeSet<Routine>> {
    let folder = out.join(FOLDER);
    let headers = HEADERS.iter().map(|name| read(&format!("{FOLDER}/{name}"))).collect::<Result<Vec<_>>>()?;
    let compiler = run(tool("CC", "cc").arg("--version"))? + &run(tool("CC", "cc").arg("-dumpmachine"))?;
    let cache = Cache::open(FOLDER, out)?;
    let place = |unit: &Unit| cache.place(&unit.name, (unit, &headers, &compiler, FLAGS));
    let objects: Vec<_> = units()?.into_iter().map(|unit| (place(&unit), unit)).collect();
    cache.fill(&objects, || tools::make_folder(&folder), |unit, object| unit.compile(&folder, object))?;
    objects.iter().for_each(|(object, _)| link_arg(object.display()));

    let wide = objects.iter().filter(|(_, unit)| unit.width == 64).map(|(object, _)| object);
    let symbols = run(tool("NM", "nm").args(["--extern-only", "--defined-only", "--portability"]).args(wide))?;
    let names = symbols.lines().filter_map(|line| line.split_once(' ')?.0.strip_suffix("_64"));
    Ok(names.filter_map(Routine::of_plain_symbol).collect())
}

fn read(path: &str) -> Result<String> {
    tools::watch(Path::new(path));
    tools::read(Path::new(path))
}

fn units() -> Result<Vec<Unit>> {
    let [table, lapack, lapacke] =
        ["lapacke/routines.txt", "include/tenon/lapack_routines.h", "include/tenon/lapacke_routines.h"].map(read);
    let generated = functions::sources(&table?, &lapack?, &lapacke?, PARTS)?;
    let mut units = Vec::new();
    for width in WIDTHS {
        let shared = FOR_BOTH_WIDTHS.iter().filter(|_| width == WIDTHS[0]);
        for name in FOR_EACH_WIDTH.iter().chain(shared) {
            let source = read(&format!("{FOLDER}/{name}.c"))?;
            units.push(Unit { name: format!("{name}{width}"), source, optimisation: "-O2", width });
        }
        // These only move arguments about, and there are thousands.
        for (index, source) in generated.iter().cloned().enumerate() {
            units.push(Unit { name: format!("functions{width}-{index}"), source, optimisation: "-O1", width });
        }
    }
    Ok(units)
}

impl Unit {
    fn compile(&self, folder: &Path, object: &Path) -> Result<()> {
        let file = folder.join(format!("{}.c", self.name));
        tools::write(&file, &self.source)?;
        let mut compiler = tool("CC", "cc");
        compiler.args(FLAGS).args([self.optimisation, &format!("-DWIDTH={}", self.width), "-I", FOLDER]);
        run(compiler.arg("-c").arg(file).arg("-o").arg(object)).map(drop)
    }
}
