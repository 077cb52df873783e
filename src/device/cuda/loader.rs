//! Finds NVIDIA's libraries, and the functions in them.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::os::unix::{self, RTLD_LAZY, RTLD_LOCAL};

use crate::device::Fault;

/// The cuBLAS and cuSOLVER of each version of CUDA, the newest first.
const VERSIONS: [(&str, &str); 2] =
    [("libcublas.so.13", "libcusolver.so.12"), ("libcublas.so.12", "libcusolver.so.11")];
/// Where NVIDIA's wheels put them, under a folder of Python packages.
const WHEEL_FOLDERS: [&str; 3] = ["nvidia/cu13/lib", "nvidia/cublas/lib", "nvidia/cusolver/lib"];

/// A library that is never unloaded.
#[derive(Clone, Copy)]
pub struct Library(&'static unix::Library);

impl Library {
    fn open(file: impl AsRef<OsStr>, flags: i32) -> Option<Self> {
        // SAFETY: NVIDIA's libraries may be loaded at any time.
        let library = unsafe { unix::Library::open(Some(file.as_ref()), RTLD_LAZY | RTLD_LOCAL | flags) }.ok()?;
        Some(Self(Box::leak(Box::new(library))))
    }

    /// Each copy of a library: the loader's choice, and then those of wheels.
    fn copies(name: &'static str) -> impl Iterator<Item = Self> {
        let folders = package_folders().into_iter().flat_map(|root| WHEEL_FOLDERS.map(|folder| root.join(folder)));
        [PathBuf::new()].into_iter().chain(folders).filter_map(move |folder| Self::open(folder.join(name), 0))
    }

    /// The function of this `name`, with the signature that `cudarc` took from NVIDIA's headers.
    ///
    /// # Safety
    /// `binding` must be the one for `name`.
    pub unsafe fn function<B: Binding>(
        self,
        _binding: B,
        name: &'static str,
        known: &OnceLock<usize>,
    ) -> Result<B::Function, Fault> {
        let address = match known.get() {
            Some(address) => address,
            None => {
                // SAFETY: only the address is taken.
                let symbol = unsafe { self.0.get::<*mut std::ffi::c_void>(name) }.map_err(|_| Fault::Absent(name))?;
                known.get_or_init(|| symbol.into_raw() as usize)
            }
        };
        // SAFETY: a function pointer is an address, and the caller vouches for its type.
        Ok(unsafe { std::mem::transmute_copy(address) })
    }
}

/// One of `cudarc`'s wrappers.
pub trait Binding {
    /// The C function that it stands for.
    type Function;
}

macro_rules! bindings {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<Returned, $first, $($rest),*> Binding for unsafe fn($first, $($rest),*) -> Returned {
            type Function = unsafe extern "C" fn($first, $($rest),*) -> Returned;
        }
        bindings!($($rest)*);
    };
}
impl<Returned> Binding for unsafe fn() -> Returned {
    type Function = unsafe extern "C" fn() -> Returned;
}
bindings!(A B C D E F G H I J K L M N);

macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

/// Calls a function of a [`Library`], unless it has none of that name. Each place keeps the address that it first
/// finds, or leaves that to the `OnceLock` that is named.
macro_rules! call {
    ($library:expr, $module:ident::$name:ident($($argument:expr),*)) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        $crate::device::cuda::loader::call!($library, $module::$name($($argument),*), &ADDRESS)
    }};
    ($library:expr, $module:ident::$name:ident($($argument:expr),*), $known:expr) => {{
        let binding: unsafe fn($($crate::device::cuda::loader::inferred!($argument)),*) -> _ = $module::$name;
        $library.function(binding, stringify!($name), $known).map(|function| function($($argument),*))
    }};
}
pub(super) use {call, inferred};

/// Plain `libcuda.so` may be the toolkit's stub, which is only for linking.
pub fn driver() -> Result<Library, Fault> {
    static DRIVER: OnceLock<Option<Library>> = OnceLock::new();
    DRIVER.get_or_init(|| Library::open("libcuda.so.1", 0)).ok_or(Fault::Absent("libcuda.so.1"))
}

/// One version of cuBLAS, and the cuSOLVER that goes with it.
#[derive(Clone, Copy)]
pub struct Toolkit {
    pub blas: Library,
    solver_name: &'static str,
}

impl Toolkit {
    /// In order of preference: those that the process had loaded itself, and then the newest. Each is loaded when it is reached.
    pub fn candidates() -> impl Iterator<Item = Self> {
        static IN_PROCESS: OnceLock<Vec<Toolkit>> = OnceLock::new();
        let loaded = |&(name, solver_name)| Some(Self { blas: Library::open(name, libc::RTLD_NOLOAD)?, solver_name });
        let copies = |(name, solver_name)| Library::copies(name).map(move |blas| Self { blas, solver_name });
        let in_process = IN_PROCESS.get_or_init(|| VERSIONS.iter().filter_map(loaded).collect());
        in_process.iter().copied().chain(VERSIONS.into_iter().flat_map(copies))
    }

    pub fn solver(self) -> Result<Library, Fault> {
        static SOLVER: OnceLock<Option<Library>> = OnceLock::new();
        SOLVER.get_or_init(|| Library::copies(self.solver_name).next()).ok_or(Fault::Absent("libcusolver"))
    }
}

/// The folders of Python packages from which this process has loaded code, and those of the active environment.
fn package_folders() -> Vec<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let is_for_packages = |folder: &&Path| folder.ends_with("site-packages") || folder.ends_with("dist-packages");
    let files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let in_use = files.filter_map(|file| file.ancestors().find(is_for_packages)).map(Path::to_owned);

    let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let versions =
        prefixes.filter(|prefix| prefix.is_absolute()).filter_map(|prefix| prefix.join("lib").read_dir().ok());
    let active = versions.flatten().flatten().map(|version| version.path().join("site-packages"));

    let mut folders = Vec::new();
    for folder in in_use.chain(active) {
        if !folders.contains(&folder) && folder.join("nvidia").is_dir() {
            folders.push(folder);
        }
    }
    folders
}
