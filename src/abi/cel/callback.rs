//! The caller's functions, as operators and preconditioners.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::rc::Rc;

use crate::context::Ctx;
use crate::matrix::{Real, Scalar, as_scalars, as_scalars_mut};
use crate::sparse::{Error, Operator, Preconditioner};

type Function<T> = unsafe extern "C" fn(*mut c_void, *const T, *mut T) -> c_int;
/// `cel_apply`, or its form for another precision.
pub type Apply<T> = Option<Function<T>>;

/// A map between vectors of `order` elements.
#[derive(Clone, Copy)]
pub struct Callback<T> {
    function: Function<T>,
    data: *mut c_void,
    order: usize,
}

impl<T: Scalar> Callback<T> {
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

impl<T: Scalar> Operator<T::Real> for Stoppable<T> {
    fn rows(&self) -> usize {
        self.0.order * (1 + usize::from(T::IS_COMPLEX))
    }

    fn apply(&self, _: Ctx, y: &mut [T::Real], x: &[T::Real]) {
        let Self(callback, Stop(is_stopped)) = self;
        if is_stopped.get() || callback.call(as_scalars_mut(y), as_scalars(x)).is_err() {
            is_stopped.set(true);
            y.fill(T::Real::from_f64(f64::NAN));
        }
    }
}

impl<T: Scalar> Preconditioner<T::Real> for Stoppable<T> {
    fn apply(&self, ctx: Ctx, z: &mut [T::Real], r: &[T::Real]) {
        Operator::apply(self, ctx, z, r);
    }

    fn varies(&self) -> bool {
        true
    }
}
