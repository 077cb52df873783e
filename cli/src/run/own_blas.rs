//! Finds the binaries that have a BLAS inside which the preload did not reach.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use elf::ParseError;
use elf::abi::SHT_RELA;

use crate::binary::{Elf, defined_functions, named};

/// Parts of the names of libraries that are a BLAS themselves, and whose routines a program may fetch with `dlsym`.
const BLAS_NAMES: [&str; 4] = ["blas", "lapack", "mkl_", "blis"];

/// What a binary has to do with `gemm`, which every BLAS has and nearly every user of one calls.
#[derive(Default)]
struct Products {
    is_defined: bool,
    is_imported: bool,
    exports: Vec<String>,
    /// The names that it leaves to the loader, whether it defines them or not.
    references: Vec<String>,
}

/// Those of a run's `binaries` whose own matrix product was not replaced by Tenon's.
pub fn with_own_blas(binaries: Vec<PathBuf>, tenon: &Path) -> Vec<PathBuf> {
    let served = Products::read(tenon).unwrap_or_default().exports;
    let paths: BTreeSet<_> = BTreeSet::from_iter(binaries).iter().filter_map(|path| path.canonicalize().ok()).collect();
    let all: Vec<_> = paths.into_iter().filter_map(|path| Some((Products::read(&path)?, path))).collect();
    let references: BTreeSet<_> = all.iter().flat_map(|(products, _)| &products.references).collect();
    let keeps_own = |(products, path): &&(Products, PathBuf)| {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let is_blas = BLAS_NAMES.iter().any(|part| file.contains(part)) || file.starts_with("libtenon");
        let is_replaced = |name: &String| served.contains(name) && (is_blas || references.contains(name));
        products.is_defined && !products.is_imported && !products.exports.iter().any(is_replaced)
    };
    all.iter().filter(keeps_own).map(|(_, path)| path.clone()).collect()
}

/// Whether this is `dgemm` or `sgemm`, with any prefix and in any spelling.
fn is_product(name: &str) -> bool {
    let stem = name.trim_end_matches(['_', '6', '4']);
    stem.rsplit('_').next().is_some_and(|word| word == "dgemm" || word == "sgemm")
}

impl Products {
    fn read(path: &Path) -> Option<Self> {
        Self::parse(File::open(path).ok()?).ok()
    }

    fn parse(file: File) -> Result<Self, ParseError> {
        let (mut elf, mut found) = (Elf::open_stream(file)?, Self::default());
        let mut exported = Vec::new();
        for (index, entry) in elf.dynamic_symbol_table()?.into_iter().flat_map(named).enumerate() {
            match entry? {
                (_, name) if !is_product(name) => {}
                (symbol, name) if symbol.is_undefined() => found.references.push(name.into()),
                (_, name) => exported.push((index as u32, name.to_owned())),
            }
        }
        (found.is_imported, found.is_defined) = (!found.references.is_empty(), !exported.is_empty());
        let tables = elf.section_headers().iter().filter(|section| section.sh_type == SHT_RELA && found.is_defined);
        for table in Vec::from_iter(tables.copied()) {
            for relocation in elf.section_data_as_relas(&table)? {
                let own = exported.iter().find(|(index, _)| *index == relocation.r_sym);
                found.references.extend(own.map(|(_, name)| name.clone()));
            }
        }
        if !found.is_imported && !found.is_defined {
            found.is_defined = elf.symbol_table()?.into_iter().flat_map(defined_functions).any(is_product);
        }
        Ok(Self { exports: exported.into_iter().map(|(_, name)| name).collect(), ..found })
    }
}
