//! Adjacent copies of strided vectors, for leaves that read them many times.

use std::mem::MaybeUninit;

use crate::machine::{Scratch, scratch};
use crate::matrix::{Scalar, VecMut, VecRef};

const ON_STACK: usize = 128;
const MOST_BYTES: usize = 8 << 20;

/// Space for one copy. Where there is none, the vector is used as it is.
pub struct Staging<T> {
    stack: MaybeUninit<[T; ON_STACK]>,
    heap: Option<Scratch<T>>,
}

impl<T> Default for Staging<T> {
    #[inline(always)]
    fn default() -> Self {
        Self { stack: MaybeUninit::uninit(), heap: None }
    }
}

impl<T: Scalar> Staging<T> {
    /// The same values as `x`, adjacent if possible.
    #[inline(always)]
    pub fn read<'a>(&'a mut self, x: VecRef<'a, T>) -> VecRef<'a, T> {
        if x.stride() == 1 { x } else { self.copy(x).map_or(x, |copy| VecRef::from_slice(copy)) }
    }

    /// Lets `work` change `y`, through an adjacent copy if possible.
    #[inline(always)]
    pub fn update(&mut self, mut y: VecMut<T>, work: impl FnOnce(VecMut<T>)) {
        let mut copy = if y.as_ref().stride() == 1 { None } else { self.copy(y.as_ref()) };
        work(copy.as_deref_mut().map_or(y.reborrow(), VecMut::from_slice));
        if let Some(copy) = copy {
            write_back(y, copy);
        }
    }

    #[inline(never)]
    fn copy(&mut self, x: VecRef<T>) -> Option<&mut [T]> {
        let workspace = if x.len() <= ON_STACK {
            self.stack.as_mut_ptr().cast::<T>()
        } else if x.len() <= MOST_BYTES / size_of::<T>() {
            self.heap.insert(scratch(x.len())?).as_mut_ptr()
        } else {
            return None;
        };
        // SAFETY: there is room for `len` elements, which `self` keeps alive, and all are written before they are lent.
        unsafe {
            x.iter().enumerate().for_each(|(index, value)| workspace.add(index).write(value));
            Some(std::slice::from_raw_parts_mut(workspace, x.len()))
        }
    }
}

#[inline(never)]
fn write_back<T: Scalar>(mut y: VecMut<T>, copy: &[T]) {
    y.update(|index, _| copy[index]);
}
