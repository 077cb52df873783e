//! Compiles the reference's LAPACKE. Its header takes longer to read than a function to compile, so many share an object.

use std::path::{Path, PathBuf};

use crate::cache::Cache;
use crate::source::Source;
use crate::tools::{self, Result, run, tool};

const FILES_PER_OBJECT: usize = 160;
const FLAGS: [&str; 6] = ["-O1", "-fPIC", "-pipe", "-w", "-fexceptions", "-ffunction-sections"];

pub fn compile(source: &Source, cache: &Cache, width: u8, folder: &Path) -> Result<Vec<PathBuf>> {
    let flags: Vec<_> = FLAGS.into_iter().chain((width == 64).then_some("-DLAPACK_ILP64")).collect();
    let identity = run(tool("CC", "cc").arg("--version"))? + &run(tool("CC", "cc").arg("-dumpmachine"))?;
    let (files, headers) = (source.lapacke()?, source.lapacke_headers());
    let objects = files.chunks(FILES_PER_OBJECT).map(|files| {
        let names: Vec<_> = files.iter().map(|file| tools::stem(file)).collect();
        (cache.place(names[0], (&identity, &flags, &names)), files)
    });
    let objects: Vec<_> = objects.collect();
    let prepare = || {
        tools::make_folder(folder)?;
        tools::write(&folder.join("lapacke_mangling.h"), "#define LAPACK_GLOBAL(name, NAME) name##_\n")
    };
    cache.fill(&objects, prepare, |files, object| {
        let unity = folder.join(format!("{}.c", tools::stem(&files[0])));
        tools::write(&unity, &files.iter().map(|file| format!("#include {file:?}\n")).collect::<String>())?;
        let mut compiler = tool("CC", "cc");
        run(compiler
            .args(&flags)
            .arg("-I")
            .arg(&headers)
            .arg("-I")
            .arg(folder)
            .arg("-c")
            .arg(unity)
            .arg("-o")
            .arg(object))
        .map(drop)
    })?;
    Ok(objects.into_iter().map(|(object, _)| object).collect())
}
