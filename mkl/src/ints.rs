//! The caller's integers, which have 32 or 64 bits.

#[derive(Clone, Copy)]
pub struct Ints {
    start: *mut u8,
    pub is_wide: bool,
}

// SAFETY: it is an address. Whoever follows it answers for that.
unsafe impl Sync for Ints {}

/// An integer of 32 or 64 bits.
pub trait Int: Copy + Sync {
    /// A negative one comes out larger than any index.
    fn index(self) -> usize;
}

macro_rules! ints {
    ($($type:ty),*) => {$(
        impl Int for $type {
            #[inline(always)]
            fn index(self) -> usize {
                self as usize
            }
        }
    )*};
}
ints!(i32, u32, i64, isize, usize);

impl Ints {
    pub fn new<I: Int>(start: *const I) -> Self {
        Self { start: start.cast_mut().cast(), is_wide: size_of::<I>() == 8 }
    }

    pub fn is_null(self) -> bool {
        self.start.is_null()
    }

    pub fn start<I>(self) -> *mut I {
        self.start.cast()
    }

    pub fn skip(self, count: usize) -> Self {
        Self { start: self.start.wrapping_add(count * if self.is_wide { 8 } else { 4 }), ..self }
    }

    /// # Safety
    /// The element must exist.
    #[inline(always)]
    pub unsafe fn get(self, index: usize) -> isize {
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_wide { *self.start::<isize>().add(index) } else { *self.start::<i32>().add(index) as isize }
        }
    }

    /// A value that does not fit becomes the nearest that does.
    ///
    /// # Safety
    /// The element must exist, and be writable.
    #[inline]
    pub unsafe fn set(self, index: usize, value: isize) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.is_wide {
                true => *self.start::<isize>().add(index) = value,
                false => *self.start::<i32>().add(index) = value.clamp(i32::MIN as isize, i32::MAX as isize) as i32,
            }
        }
    }

    /// # Safety
    /// There must be `len` elements.
    pub unsafe fn to_vec(self, len: usize) -> Vec<isize> {
        // SAFETY: the caller's promise.
        (0..len).map(|index| unsafe { self.get(index) }).collect()
    }
}

/// Where the caller wants the address of integers.
#[derive(Clone, Copy)]
pub struct IntsPlace {
    pub place: *mut *mut u8,
    pub is_wide: bool,
}

impl IntsPlace {
    pub fn new<I: Int>(place: *mut *mut I) -> Self {
        Self { place: place.cast(), is_wide: size_of::<I>() == 8 }
    }
}

/// As `slice::from_raw_parts`, but an empty array may be null.
///
/// # Safety
/// There must be `len` elements that no one changes meanwhile.
#[inline(always)]
pub unsafe fn slice<'a, T>(start: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

/// # Safety
/// There must be `len` elements that no one else uses meanwhile.
#[inline(always)]
pub unsafe fn slice_mut<'a, T>(start: *mut T, len: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    if len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(start, len) } }
}
