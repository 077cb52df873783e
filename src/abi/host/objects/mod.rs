//! Reads the dynamic sections of the process's loaded objects.
//!
//! `dlsym` would not do: it cannot see into objects that were loaded privately, as Python's modules are, and
//! it waits for any `dlopen` in progress, which may be waiting for us.

mod imports;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

pub use imports::Import;

/// The start-up code of a shared object calls this function if any object in its scope defines it. It is meant for gprof.
pub const LOAD_HOOK: &str = "__gmon_start__";

const DT_NEEDED: usize = 1;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_SONAME: usize = 14;
const DT_GNU_HASH: usize = 0x6fff_fef5;

/// The program or a shared library. It stays loaded while it is being visited.
pub struct Object<'a> {
    base: usize,
    segments: &'a [Elf64_Phdr],
    path: &'a CStr,
    generation: u64,
    pub is_program: bool,
}

impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.segments, other.segments)
    }
}

/// Visits the objects in the order of loading, until `visit` has an answer.
pub fn find_object<R>(mut visit: impl FnMut(&Object) -> Option<R>) -> Option<R> {
    type Step<'a> = &'a mut dyn FnMut(&dl_phdr_info) -> bool;
    /// # Safety
    /// Only `dl_iterate_phdr` may call it, with a pointer to a `Step`.
    unsafe extern "C" fn callback(info: *mut dl_phdr_info, _: usize, step: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and the pointer that we gave it.
        unsafe { (*step.cast::<Step>())(&*info).into() }
    }
    let (mut answer, mut is_program) = (None, true);
    let mut step: Step = &mut |info| {
        // SAFETY: the loader gives the address and number of the program headers.
        let segments = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        // SAFETY: the loader names each object with a terminated string, which is empty for the program.
        let path = unsafe { CStr::from_ptr(info.dlpi_name) };
        let generation = info.dlpi_adds + info.dlpi_subs;
        answer = visit(&Object { base: info.dlpi_addr as usize, segments, path, generation, is_program });
        is_program = false;
        answer.is_some()
    };
    // SAFETY: `step` outlives the walk.
    without_forks(|| unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut step).cast()) });
    answer
}

/// Visits all the objects at once. The program is the first.
pub fn with_objects<R>(visit: impl FnOnce(&[Object]) -> R) -> R {
    let mut visit = Some(visit);
    // The outer walk holds the loader's lock, which is recursive.
    let result = find_object(|_| {
        let mut objects = Vec::new();
        find_object(|object| {
            // SAFETY: no object is unloaded until the outer walk ends, and the copies are dropped before that.
            objects.push(unsafe { std::mem::transmute::<Object<'_>, Object<'static>>(Object { ..*object }) });
            None::<()>
        });
        visit.take().map(|visit| visit(&objects))
    });
    result.expect("the program is loaded")
}

/// A number that grows whenever an object is loaded or unloaded.
pub fn generation() -> u64 {
    find_object(|object| Some(object.generation)).unwrap_or(0)
}

/// A child forked during a walk would inherit the loader's lock, held for ever.
fn without_forks<R>(walk: impl FnOnce() -> R) -> R {
    // Recursive, because racing threads may each register the handlers.
    static mut LOCK: libc::pthread_mutex_t = libc::PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static WATCHING_FORKS: AtomicBool = AtomicBool::new(false);
    extern "C" fn lock() {
        // SAFETY: the mutex is initialised.
        unsafe { libc::pthread_mutex_lock(&raw mut LOCK) };
    }
    extern "C" fn unlock() {
        // SAFETY: as above.
        unsafe { libc::pthread_mutex_unlock(&raw mut LOCK) };
    }
    extern "C" fn renew() {
        // SAFETY: a new child has one thread.
        unsafe { LOCK = libc::PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
    }

    if !WATCHING_FORKS.load(Ordering::Acquire) {
        // SAFETY: the handlers touch only the mutex.
        unsafe { libc::pthread_atfork(Some(lock), Some(unlock), Some(renew)) };
        WATCHING_FORKS.store(true, Ordering::Release);
    }
    lock();
    let result = walk();
    unlock();
    result
}

impl Object<'_> {
    pub fn contains(&self, address: usize) -> bool {
        let offset = address.wrapping_sub(self.base) as u64;
        let holds = |segment: &Elf64_Phdr| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz;
        self.segments.iter().any(|segment| segment.p_type == libc::PT_LOAD && holds(segment))
    }

    pub fn is_tenon(&self) -> bool {
        self.contains(Self::is_tenon as *const () as usize)
    }

    /// The last part of the path that it was loaded from. The program's is empty.
    pub fn file_name(&self) -> &str {
        let name = self.path.to_bytes().rsplit(|&byte| byte == b'/').next();
        name.and_then(|name| str::from_utf8(name).ok()).unwrap_or("")
    }

    /// The name that it gives itself, or an empty one.
    pub fn soname(&self) -> &str {
        self.entries(DT_SONAME).find_map(|offset| self.string(offset)?.to_str().ok()).unwrap_or("")
    }

    pub fn goes_by(&self, file: &str) -> bool {
        self.file_name() == file || self.soname() == file
    }

    /// Its path, for a message.
    pub fn title(&self) -> String {
        let program = self.is_program.then(std::env::current_exe).and_then(Result::ok);
        program.map_or_else(|| self.path.to_string_lossy().into_owned(), |path| path.display().to_string())
    }

    /// Whether it is one of the libraries in our compatibility folder, whose symbols are only for the linker.
    pub fn is_stand_in(&self) -> bool {
        self.defines("tenon_is_missing")
    }

    /// The file names of the libraries that it was linked with.
    pub fn needed(&self) -> impl Iterator<Item = &str> {
        let names = self.entries(DT_NEEDED).filter_map(|offset| self.string(offset)?.to_str().ok());
        names.filter_map(|name| name.rsplit('/').next())
    }

    pub fn defines(&self, name: &str) -> bool {
        self.symbol(name).is_some()
    }

    /// The address of a function or variable that this object itself exports.
    pub fn symbol(&self, name: &str) -> Option<NonNull<c_void>> {
        let symbols = self.table::<Elf64_Sym>(DT_SYMTAB)?;
        let definition = |index: usize| {
            // SAFETY: the index comes from the object's hash table.
            let symbol = unsafe { &*symbols.add(index) };
            let matches = symbol.st_shndx != 0 && self.string(symbol.st_name as usize)?.to_bytes() == name.as_bytes();
            NonNull::new(self.base.wrapping_add(symbol.st_value as usize) as *mut c_void).filter(|_| matches)
        };
        self.candidates(name)?.into_iter().find_map(definition)
    }

    /// The indices of the symbols that `name` may be among.
    fn candidates(&self, name: &str) -> Option<std::ops::Range<usize>> {
        // SAFETY: the loader relies on the same tables, and every index below follows their format.
        let word = |table: *const u32, index: usize| unsafe { *table.add(index) } as usize;
        let Some(table) = self.table(DT_GNU_HASH) else {
            return Some(0..word(self.table(DT_HASH)?, 1));
        };
        let (bucket_count, first_hashed, buckets) = (word(table, 0), word(table, 1), 4 + 2 * word(table, 2));
        let hash = name.bytes().fold(5381u32, |hash, byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let first = word(table, buckets + (hash as usize).checked_rem(bucket_count)?);
        let ends_chain = |&index: &usize| word(table, buckets + bucket_count + index - first_hashed) & 1 == 1;
        (first != 0).then(|| first..(first..).find(ends_chain).map_or(first, |last| last + 1))
    }

    fn string(&self, offset: usize) -> Option<&CStr> {
        // SAFETY: the offset comes from the object, and points to a terminated string in its table.
        Some(unsafe { CStr::from_ptr(self.table::<c_char>(DT_STRTAB)?.add(offset)) })
    }

    /// The loader makes these addresses absolute, except where the dynamic section is read-only.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let address = self.entries(tag).next()?;
        Some(if self.contains(address) { address } else { address.wrapping_add(self.base) } as *const T)
    }

    fn entries(&self, tag: usize) -> impl Iterator<Item = usize> {
        let section = self.segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC);
        let entries: &[[usize; 2]] = section.map_or(&[], |section| {
            let start = self.base.wrapping_add(section.p_vaddr as usize) as *const _;
            // SAFETY: the dynamic section is mapped, and is an array of tags and values.
            unsafe { std::slice::from_raw_parts(start, section.p_memsz as usize / size_of::<[usize; 2]>()) }
        });
        entries.iter().take_while(|entry| entry[0] != 0).filter(move |entry| entry[0] == tag).map(|entry| entry[1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_c_library_is_found_and_read() {
        let getpid = libc::getpid as *const () as usize;
        let found = find_object(|object| Some((object.symbol("getpid")?.as_ptr() as usize, object.contains(getpid))));
        assert_eq!(found, Some((getpid, true)));
        assert_eq!(find_object(|object| object.symbol("no_object_defines_this")), None);
        let needs_libc = |object: &Object| object.needed().any(|name| name.starts_with("libc.so"));
        assert_eq!(
            find_object(|object| object.is_tenon().then(|| object.is_program && needs_libc(object))),
            Some(true)
        );
    }
}
