//! A function that tells a setting of another library.

use crate::abi::host::objects::Object;
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

/// A function of another library that takes nothing and gives a small number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Getter(usize);

impl Getter {
    pub fn find(object: &Object, name: &str) -> Option<Self> {
        Some(Self(object.symbol(name)?.as_ptr().expose_provenance()))
    }

    pub fn address(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    pub fn get(self) -> usize {
        // SAFETY: it was found under a name of this type, and a current survey's libraries are loaded.
        let value = unsafe { std::mem::transmute::<*mut c_void, extern "C" fn() -> c_int>(self.address())() };
        value.max(0) as usize
    }

    /// The file that holds it. This waits for any `dlopen` in progress, before whose end the code may not be called.
    pub fn loaded_file(self) -> Option<NonNull<libc::c_char>> {
        // SAFETY: `Dl_info` is plain data, and `dladdr` takes any address.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(self.address(), &mut info);
            NonNull::new(info.dli_fname.cast_mut())
        }
    }
}
