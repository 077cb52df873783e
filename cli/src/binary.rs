//! What an ELF file needs from other libraries, and what it gives them.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use elf::abi::{DT_NEEDED, STB_WEAK, STT_FUNC};
use elf::endian::AnyEndian;
use elf::string_table::StringTable;
use elf::symbol::{Symbol, SymbolTable};
use elf::{ElfStream, ParseError};

/// Names the library from which a filter takes its definitions.
const DT_FILTER: i64 = 0x7fff_ffff;

pub type Elf = ElfStream<AnyEndian, File>;
type Symbols<'a> = (SymbolTable<'a, AnyEndian>, StringTable<'a>);

#[derive(Default)]
pub struct Binary {
    pub needed: Vec<String>,
    pub imports: BTreeSet<String>,
    pub exports: BTreeSet<String>,
    /// Whether it is one of Tenon's stand-ins.
    pub is_stand_in: bool,
}

impl Binary {
    /// `None` if it is not a dynamic ELF file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let file = File::open(path).with_context(|| format!("cannot read {path:?}"))?;
        Ok(Self::parse(file).ok().flatten())
    }

    fn parse(file: File) -> Result<Option<Self>, ParseError> {
        let (mut elf, mut binary) = (Elf::open_stream(file)?, Self::default());
        let Some(tags) = elf.dynamic()?.map(|table| Vec::from_iter(table.iter())) else { return Ok(None) };
        let Some((symbols, text)) = elf.dynamic_symbol_table()? else { return Ok(None) };
        for tag in tags {
            match tag.d_tag {
                DT_NEEDED => binary.needed.push(text.get(tag.d_val() as usize)?.into()),
                DT_FILTER => binary.is_stand_in |= text.get(tag.d_val() as usize)?.starts_with("libtenon"),
                _ => {}
            }
        }
        for entry in named((symbols, text)).skip(1) {
            let (symbol, name) = entry?;
            if !symbol.is_undefined() {
                binary.exports.insert(name.into());
            } else if symbol.st_bind() != STB_WEAK {
                binary.imports.insert(name.into());
            }
        }
        Ok(Some(binary))
    }
}

/// Each symbol of a table with its name, from index 0.
pub fn named((symbols, text): Symbols<'_>) -> impl Iterator<Item = Result<(Symbol, &str), ParseError>> {
    symbols.into_iter().map(move |symbol| text.get(symbol.st_name as usize).map(|name| (symbol, name)))
}

pub fn defined_functions(table: Symbols<'_>) -> impl Iterator<Item = &str> {
    let is_defined_function = |symbol: &Symbol| !symbol.is_undefined() && symbol.st_symtype() == STT_FUNC;
    named(table).flatten().filter_map(move |(symbol, name)| is_defined_function(&symbol).then_some(name))
}
