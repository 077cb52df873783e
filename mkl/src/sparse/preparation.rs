//! Hints, and the copies that `mkl_sparse_optimize` makes for them.

use std::ffi::c_int;
use std::sync::Arc;

use tenon::matrix::Scalar;
use tenon::sparse::{Csr, Ready, Wavefront};

use super::{Description, Form, Handle, INVALID, MISSING, Matrix, ctx, status};
use crate::constants::*;
use crate::handle::Marked;
use crate::{Result, require};

/// A copy takes about as long as this many products.
const CALLS_THAT_REPAY: isize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Vectors,
    Rows,
    Substitution,
}

pub struct Prepared<T: Scalar> {
    form: Form,
    pub csr: Arc<Csr<T>>,
    pub ready: Option<Ready<T>>,
    pub wavefront: Option<Wavefront>,
}

pub struct Preparation<T: Scalar> {
    hints: Vec<(Form, Use)>,
    may_copy: bool,
    copies: Vec<Prepared<T>>,
}

impl<T: Scalar> Default for Preparation<T> {
    fn default() -> Self {
        Self { hints: Vec::new(), may_copy: true, copies: Vec::new() }
    }
}

impl<T: Scalar> Preparation<T> {
    pub fn find(&self, form: Form) -> Option<&Prepared<T>> {
        self.copies.iter().find(|copy| copy.form == form)
    }

    pub fn forget(&mut self) {
        self.copies.clear();
    }
}

impl<T: Scalar> Matrix<T> {
    fn optimize(&mut self) -> Result {
        self.preparation.forget();
        let (ctx, hints) = (ctx(), if self.preparation.may_copy { self.preparation.hints.clone() } else { Vec::new() });
        for &(form, _) in &hints {
            if self.preparation.find(form).is_none() {
                let (csr, is_for) = (Arc::new(self.csr(ctx, form)?), |purpose| hints.contains(&(form, purpose)));
                let ready =
                    is_for(Use::Vectors).then(|| Ready::new(ctx, csr.clone(), None)).transpose().map_err(status)?;
                let is_solvable = is_for(Use::Substitution) && csr.rows() == csr.cols();
                let wavefront = is_solvable.then(|| Wavefront::new(ctx, csr.view())).transpose().map_err(status)?;
                self.preparation.copies.push(Prepared { form, csr, ready, wavefront });
            }
        }
        Ok(())
    }
}

/// # Safety
/// The caller's promise.
pub unsafe fn hint(
    handle: *mut Handle,
    operation: c_int,
    description: Description,
    calls: isize,
    purpose: Use,
) -> Result {
    // SAFETY: the caller's promise.
    typed!(unsafe { Marked::get_mut(handle) }.ok_or(MISSING)?, matrix => {
        let form = Form::new(operation, description, matrix)?;
        require(calls > 0, INVALID)?;
        let is_ready = purpose == Use::Rows && form.is_general() && matrix.has_rows_of(form);
        if calls >= CALLS_THAT_REPAY && !is_ready && !matrix.preparation.hints.contains(&(form, purpose)) {
            matrix.preparation.hints.push((form, purpose));
        }
        Ok(())
    })
}

/// # Safety
/// The caller's promise.
pub unsafe fn memory_hint(handle: *mut Handle, policy: c_int) -> Result {
    // SAFETY: the caller's promise.
    let any = unsafe { Marked::get_mut(handle) }.ok_or(MISSING)?;
    require(matches!(policy, SPARSE_MEMORY_NONE | SPARSE_MEMORY_AGGRESSIVE), INVALID)?;
    typed!(any, matrix => matrix.preparation.may_copy = policy == SPARSE_MEMORY_AGGRESSIVE);
    Ok(())
}

/// # Safety
/// The caller's promise.
pub unsafe fn optimize(handle: *mut Handle) -> Result {
    // SAFETY: the caller's promise.
    typed!(unsafe { Marked::get_mut(handle) }.ok_or(MISSING)?, matrix => matrix.optimize())
}
