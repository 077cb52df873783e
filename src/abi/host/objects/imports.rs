//! Reads what an object imports, and its code.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libc::Elf64_Sym;

use super::{DT_GNU_HASH, DT_HASH, DT_STRTAB, DT_SYMTAB, Object};

const DT_PLTRELSZ: usize = 2;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const DT_RELACOUNT: usize = 0x6fff_fff9;
const STB_WEAK: u8 = 2;
/// The types of relocation that fill the global offset table.
const GLOB_DAT: u32 = if cfg!(target_arch = "aarch64") { 1025 } else { 6 };
const JUMP_SLOT: u32 = GLOB_DAT + 1;
/// The type of relocation that initialises a pointer variable.
const ABSOLUTE: u32 = if cfg!(target_arch = "aarch64") { 257 } else { 1 };

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// A word in which the loader puts the address of a symbol.
pub struct Import<'a> {
    name: &'a CStr,
    is_weak: bool,
    pub slot: usize,
    /// Whether the object can use the address as a pointer, rather than only call it.
    pub gives_address: bool,
    /// Whether only the loader writes the slot.
    pub is_constant: bool,
}

impl Import<'_> {
    pub fn is_any_of(&self, names: &[&str]) -> bool {
        names.iter().any(|name| name.as_bytes() == self.name.to_bytes())
    }

    pub fn value(&self) -> usize {
        // SAFETY: the slot is an aligned word of an object that stays loaded while its name is borrowed.
        unsafe { (*(self.slot as *const AtomicUsize)).load(Relaxed) }
    }
}

impl Object<'_> {
    /// In the order in which the loader fills them.
    pub fn imports(&self) -> impl DoubleEndedIterator<Item = Import<'_>> {
        let tables = self.table::<Elf64_Sym>(DT_SYMTAB).zip(self.table::<c_char>(DT_STRTAB));
        let without_symbols = self.entries(DT_RELACOUNT).next().unwrap_or(0);
        let general = self.relocations(DT_RELA, DT_RELASZ).get(without_symbols..).unwrap_or_default();
        general.iter().chain(self.relocations(DT_JMPREL, DT_PLTRELSZ)).filter_map(move |relocation| {
            let is_word = [GLOB_DAT, JUMP_SLOT, ABSOLUTE].contains(&relocation.kind) && relocation.offset % 8 == 0;
            let (symbols, strings) = tables.filter(|_| is_word)?;
            // SAFETY: the loader relies on the same index and offset.
            let (symbol, name) = unsafe {
                let symbol = &*symbols.add(relocation.symbol as usize);
                (symbol, CStr::from_ptr(strings.add(symbol.st_name as usize)))
            };
            // A program at a fixed address uses its own table's entry as the function's address.
            let entry_is_address = symbol.st_shndx == 0 && symbol.st_value != 0;
            Some(Import {
                name,
                is_weak: symbol.st_info >> 4 == STB_WEAK,
                slot: self.base.wrapping_add(relocation.offset),
                gives_address: relocation.kind != JUMP_SLOT || entry_is_address,
                is_constant: relocation.kind != ABSOLUTE,
            })
        })
    }

    /// Whether it uses `name` without defining it. This is much quicker than a search of its imports.
    pub fn refers_to(&self, name: &str) -> bool {
        let Some((symbols, strings)) = self.table::<Elf64_Sym>(DT_SYMTAB).zip(self.table::<c_char>(DT_STRTAB)) else {
            return false;
        };
        let hash_table = self.table::<u32>(DT_GNU_HASH).or_else(|| self.table(DT_HASH));
        // SAFETY: the second word of either hash table counts symbols, among which are the undefined ones.
        let symbols = unsafe { std::slice::from_raw_parts(symbols, hash_table.map_or(0, |at| *at.add(1) as usize)) };
        symbols.iter().filter(|symbol| symbol.st_shndx == 0).any(|symbol| {
            // SAFETY: the offset points to a terminated string in the object's table.
            unsafe { CStr::from_ptr(strings.add(symbol.st_name as usize)) }.to_bytes() == name.as_bytes()
        })
    }

    /// Whether its functions can be called. Another thread's `dlopen` lists an object before it fills its slots.
    pub fn is_relocated(&self) -> bool {
        let last = self.imports().rfind(|import| !import.is_weak);
        self.is_program || last.is_none_or(|import| !self.contains(self.base.wrapping_add(import.value())))
    }

    pub fn code(&self) -> impl Iterator<Item = &[u8]> {
        const READABLE_CODE: u32 = libc::PF_R | libc::PF_X;
        let is_code = |kind, flags| kind == libc::PT_LOAD && flags == READABLE_CODE;
        self.segments.iter().filter(move |segment| is_code(segment.p_type, segment.p_flags)).map(|segment| {
            let start = self.base.wrapping_add(segment.p_vaddr as usize) as *const u8;
            // SAFETY: the segment is mapped, readable and not writable.
            unsafe { std::slice::from_raw_parts(start, segment.p_filesz as usize) }
        })
    }

    /// The code from `address` to the end of its segment.
    pub fn code_from(&self, address: usize) -> Option<&[u8]> {
        self.code().find_map(|code| code.get(address.wrapping_sub(code.as_ptr().addr())..))
    }

    fn relocations(&self, table: usize, size: usize) -> &[Relocation] {
        let Some((start, bytes)) = self.table(table).zip(self.entries(size).next()) else { return &[] };
        // SAFETY: the dynamic section gives the table's address and size.
        unsafe { std::slice::from_raw_parts(start, bytes / size_of::<Relocation>()) }
    }
}
