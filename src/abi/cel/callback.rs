//! The caller's functions, as operators and preconditioners.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::rc::Rc;

use crate::context::Ctx;
use crate::matrix::Real;
use crate::sparse::{Error, Operator, Preconditioner};

type Function<T> = unsafe extern "C" fn(*mut c_void, *const T, *mut T) -> c_int;
/// `cel_apply` or `cel_apply_f`.
pub type Apply<T> = Option<Function<T>>;

/// A map between vectors of `order` elements.
#[derive(Clone, Copy)]
pub struct Callback<T> {
    function: Function<T>,
    data: *mut c_void,
    order: usize,
}

impl<T: Real> Callback<T> {
    /// # Safety
    /// `function` must accept `data` and two vectors of `order` elements for as long as the result lives.
    pub unsafe fn new(function: Function<T>, data: *mut c_void, order: usize) -> Self {
        Self { function, data, order }
    }

    pub fn order(&self) -> usize {
        self.order
    }

    pub fn call(&self, y: &mut [T], x: &[T]) -> Result<(), Error> {
        assert!(x.len() == self.order && y.len() == self.order);
        // SAFETY: the promise of `new`.
        match unsafe { (self.function)(self.data, x.as_ptr(), y.as_mut_ptr()) } {
            0 => Ok(()),
            _ => Err(Error::Stopped),
        }
    }
}

/// Whether one of a solver's callbacks has asked to stop. None is called again until that is reported.
#[derive(Clone, Default)]
pub struct Stop(Rc<Cell<bool>>);

impl Stop {
    /// A stop overrides `result`, which the NaNs that follow one have spoilt.
    pub fn or<R>(&self, result: Result<R, Error>) -> Result<R, Error> {
        if self.0.take() { Err(Error::Stopped) } else { result }
    }
}

/// A callback inside a solver, where only NaN can stand for a failure.
pub struct Stoppable<T>(pub Callback<T>, pub Stop);

impl<T: Real> Operator<T> for Stoppable<T> {
    fn rows(&self) -> usize {
        self.0.order
    }

    fn apply(&self, _: Ctx, y: &mut [T], x: &[T]) {
        let Self(callback, Stop(is_stopped)) = self;
        if is_stopped.get() || callback.call(y, x).is_err() {
            is_stopped.set(true);
            y.fill(T::from_f64(f64::NAN));
        }
    }
}

impl<T: Real> Preconditioner<T> for Stoppable<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T], r: &[T]) {
        Operator::apply(self, ctx, z, r);
    }

    fn varies(&self) -> bool {
        true
    }
}
