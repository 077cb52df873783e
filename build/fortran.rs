//! Compiles the reference LAPACK, one object for each file.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::Cache;
use crate::corrections::Corrections;
use crate::source::Source;
use crate::tools::{self, Result, run};

const FLAGS: [&str; 8] = [
    "-O2",
    "-fPIC",
    "-pipe",
    // Local arrays would otherwise be static, and shared by all threads.
    "-frecursive",
    // A jump to another routine would write hidden lengths on the stack of a C caller that has passed none.
    "-fno-optimize-sibling-calls",
    // A host's `xerbla` may throw.
    "-funwind-tables",
    "-ffixed-line-length-none",
    "-ffree-line-length-none",
];

pub struct Compiler {
    program: String,
    /// Its version and target.
    identity: String,
}

impl Compiler {
    pub fn find() -> Result<Self> {
        let program = tools::setting("FC").unwrap_or("gfortran".into());
        let ask = |question| run(Command::new(&program).arg(question).env("LC_ALL", "C"));
        match ask("--version").ok().as_deref().and_then(|text| text.lines().next()) {
            Some(version) if version.starts_with("GNU Fortran") => {
                Ok(Self { identity: format!("{version} {}", ask("-dumpmachine")?), program })
            }
            _ => Err(format!(
                "the feature full-lapack compiles the reference LAPACK with gfortran, but `{program}` is missing or is \
                 another compiler. Install gfortran, or name it in FC"
            )),
        }
    }

    /// Returns the objects of `files`, with integers of `width` bits. `folder` takes modules and corrected files.
    pub fn compile(
        &self,
        (source, corrections, cache): (&Source, &Corrections, &Cache),
        files: &[PathBuf],
        width: u8,
        folder: &Path,
    ) -> Result<Vec<PathBuf>> {
        let mut flags = Vec::from(FLAGS);
        flags.extend((width == 64).then_some("-fdefault-integer-8"));
        // Users of gfortran 15 on Arm report wrong complex reflections, which are loops with conjugates.
        flags.extend(self.identity.contains("aarch64").then_some("-fno-tree-vectorize"));
        let compiler = || {
            let mut command = Command::new(&self.program);
            command.args(&flags).arg("-J").arg(folder);
            command
        };
        let mut objects = Vec::new();
        for file in files {
            let corrected = corrections.of(file);
            objects.push((cache.place(tools::stem(file), (&self.identity, &flags, corrected)), (file, corrected)));
        }
        let prepare = || tools::make_folder(folder).and(run(compiler().arg("-fsyntax-only").args(source.modules())));
        cache.fill(
            &objects,
            || prepare().map(drop),
            |&(file, corrected), object| {
                let copy = folder.join(format!("{}.f", tools::stem(file)));
                let input = corrected.map_or(Ok(file), |text| tools::write(&copy, text).map(|()| &copy))?;
                run(compiler().arg("-c").arg(input).arg("-o").arg(object)).map(drop)
            },
        )?;
        Ok(objects.into_iter().map(|(object, _)| object).collect())
    }
}
