//! Objects that callers hold by address.

use std::mem::ManuallyDrop;

/// The mark tells a living object from one that was freed, and from other memory.
#[repr(C)]
pub struct Marked<T> {
    mark: usize,
    value: ManuallyDrop<T>,
}

impl<T> Marked<T> {
    fn mark_at(address: *const Self) -> usize {
        !address.addr() ^ size_of::<T>().rotate_right(16)
    }

    pub fn create(value: T) -> *mut Self {
        let mut object = Box::new(Self { mark: 0, value: ManuallyDrop::new(value) });
        object.mark = Self::mark_at(&raw const *object);
        Box::into_raw(object)
    }

    /// # Safety
    /// The handle must be null or readable.
    unsafe fn is_alive(handle: *const Self) -> bool {
        // SAFETY: the caller's promise.
        !handle.is_null()
            && handle.is_aligned()
            && unsafe { (&raw const (*handle).mark).read_volatile() } == Self::mark_at(handle)
    }

    /// # Safety
    /// The handle must be null or readable, and no one may change the object meanwhile.
    pub unsafe fn get<'a>(handle: *const Self) -> Option<&'a T> {
        // SAFETY: the caller's promise, and the mark vouches for the type.
        unsafe { Self::is_alive(handle).then(|| &*(*handle).value) }
    }

    /// # Safety
    /// As for `get`, and no one else may use the object meanwhile.
    pub unsafe fn get_mut<'a>(handle: *mut Self) -> Option<&'a mut T> {
        // SAFETY: as in `get`.
        unsafe { Self::is_alive(handle).then(|| &mut *(*handle).value) }
    }

    /// # Safety
    /// As for `get_mut`.
    pub unsafe fn destroy(handle: *mut Self) -> Option<T> {
        // SAFETY: a living object comes from `create`.
        unsafe {
            Self::is_alive(handle).then(|| {
                (&raw mut (*handle).mark).write_volatile(0);
                ManuallyDrop::take(&mut Box::from_raw(handle).value)
            })
        }
    }
}
