//! Finds the profile for this machine.

use std::fmt;
use std::path::PathBuf;

use super::{Database, Machine};
use crate::machine::{cpu_name, library_path};

/// The profiles of `tuning-db/`, by the processor that each is for, so that only one is ever parsed.
const BUILT_IN: &[(&str, &str)] = &[
    ("AuthenticAMD-25-1", include_str!("../../tuning-db/amd-zen3.toml")),
    ("AuthenticAMD-26-2", include_str!("../../tuning-db/amd-zen5.toml")),
];

const FILE_NAME: &str = "tenon/tuning.toml";

/// Where a profile came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    File(PathBuf),
    BuiltIn,
    CacheSizes,
    /// The same on every machine.
    Fixed,
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::BuiltIn => formatter.write_str("built-in profile"),
            Self::CacheSizes => formatter.write_str("defaults from the cache sizes"),
            Self::Fixed => formatter.write_str("fixed defaults, for reproducible results"),
        }
    }
}

/// The first usable profile for this machine. Each file that is passed over adds to `warnings`.
pub fn load(isa: &str, warnings: &mut Vec<String>) -> (Machine, Source) {
    first_usable(candidate_files(), &cpu_name(), isa, warnings)
}

fn first_usable(files: Vec<PathBuf>, cpu: &str, isa: &str, warnings: &mut Vec<String>) -> (Machine, Source) {
    for path in files {
        match Database::read(&path).and_then(|database| database.machine(cpu, isa).cloned()) {
            Ok(machine) => return (machine, Source::File(path)),
            Err(cause) => warnings.push(format!("ignoring the tuning database {path:?}: {cause}")),
        }
    }
    built_in(cpu, isa).map_or((Machine::default(), Source::CacheSizes), |machine| (machine, Source::BuiltIn))
}

/// The shipped profile for a processor, if there is one.
pub fn built_in(cpu: &str, isa: &str) -> Option<Machine> {
    let mut texts = BUILT_IN.iter().filter(|&&(name, _)| name == cpu);
    texts.find_map(|(_, text)| Database::parse(text).ok()?.machine(cpu, isa).ok().cloned())
}

/// The file that is looked for first, whether or not it exists.
pub fn own_file() -> Option<PathBuf> {
    path_in("TENON_TUNING_DB").or_else(|| Some(data_folder()?.join(FILE_NAME)))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn data_folder() -> Option<PathBuf> {
    path_in("XDG_DATA_HOME").or_else(|| Some(path_in("HOME")?.join(".local/share")))
}

/// The file that the user named, then those that exist in the user's data folder and the install prefix.
fn candidate_files() -> Vec<PathBuf> {
    // The library is in PREFIX/lib, or in a folder just below it.
    let library = library_path().unwrap_or_default();
    let prefixes = library.ancestors().skip(2).take(2).map(|prefix| prefix.join("share"));
    let mut files = Vec::from_iter(path_in("TENON_TUNING_DB"));
    for file in data_folder().into_iter().chain(prefixes).map(|folder| folder.join(FILE_NAME)) {
        if file.exists() && !files.contains(&file) {
            files.push(file);
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unusable_file_gives_one_warning_and_the_next_source_is_tried() {
        let folder = tempfile::tempdir().unwrap();
        let file = |name: &str, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name)
        };
        let load = |files: &[&PathBuf], cpu| {
            let mut warnings = Vec::new();
            let files = files.iter().copied().cloned().collect();
            (first_usable(files, cpu, "avx2", &mut warnings).1, warnings)
        };
        let (good, newer) = (file("good", "format = 1\n[[machine]]\ncpu = 'x'"), file("newer", "format = 9"));
        let (source, warnings) = load(&[&newer, &good, &newer], "x");
        assert_eq!(source, Source::File(good.clone()));
        assert!(warnings.len() == 1 && warnings[0].contains(&format!("{newer:?}: it has format 9")), "{warnings:?}");
        let (source, warnings) = load(&[&good], "y");
        assert!(source == Source::CacheSizes && warnings.len() == 1 && warnings[0].contains("no profile"));
        assert_eq!(load(&[], BUILT_IN[0].0), (Source::BuiltIn, vec![]));
    }

    #[test]
    fn every_shipped_profile_is_built_in_under_its_processor() {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tuning-db")).unwrap();
        let shipped =
            folder.filter(|file| file.as_ref().unwrap().path().extension().is_some_and(|ending| ending == "toml"));
        assert_eq!(shipped.count(), BUILT_IN.len());
        for (cpu, text) in BUILT_IN {
            assert_eq!(Database::parse(text).unwrap().machine[0].cpu, *cpu);
        }
    }
}
