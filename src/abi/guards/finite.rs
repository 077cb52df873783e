//! Refuses a matrix that is not finite, which could keep an iteration of the reference busy for ever.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;

use super::role::Role;
use crate::abi::declare::Ints;
use crate::abi::process::context;
use crate::matrix::{C32, C64, Real, Scalar, VecMut, VecRef};

struct Guarded<'a> {
    roles: &'a [u8],
    arguments: &'a [*mut c_void],
    width: c_int,
}

/// Whether the call may go on. If its matrix holds a NaN or an infinity, it has failed and found nothing.
///
/// # Safety
/// Only a guard from `build/guards.rs` may call it, with the arguments of the routine that it guards.
#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_guard_admits(
    roles: *const c_char,
    precision: c_int,
    width: c_int,
    arguments: *const *mut c_void,
) -> bool {
    // SAFETY: only guards call this.
    let call = unsafe { Guarded::new(roles, width, arguments) };
    call.is_query()
        || match precision as u8 {
            b's' => call.admits::<f32>(),
            b'd' => call.admits::<f64>(),
            b'c' => call.admits::<C32>(),
            _ => call.admits::<C64>(),
        }
}

impl Guarded<'_> {
    /// # Safety
    /// There must be an argument for each role, which keeps to LAPACK's contract while the result lives.
    unsafe fn new(roles: *const c_char, width: c_int, arguments: *const *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let roles = CStr::from_ptr(roles).to_bytes();
            Self { roles, arguments: std::slice::from_raw_parts(arguments, roles.len()), width }
        }
    }

    fn places(&self, role: Role) -> impl Iterator<Item = usize> {
        (0..self.roles.len()).filter(move |&at| self.roles[at] == role as u8)
    }

    fn has(&self, role: Role) -> bool {
        self.roles.contains(&(role as u8))
    }

    fn integer(&self, at: usize) -> Ints {
        Ints::of_width(self.arguments[at], self.width)
    }

    fn size_at(&self, at: usize) -> Option<usize> {
        usize::try_from(self.integer(at).get(0)).ok()
    }

    fn size(&self, role: Role) -> Option<usize> {
        self.size_at(self.places(role).next()?)
    }

    fn is_query(&self) -> bool {
        self.places(Role::WorkspaceSize).any(|at| self.size_at(at).is_none())
    }

    fn admits<T: Scalar>(&self) -> bool {
        let Some(n) = self.size(Role::Columns) else { return true };
        let rows = self.places(Role::Rows).next().map_or(Some(n), |at| self.size_at(at));
        let Some(rows) = rows.filter(|&rows| self.is_finite::<T>(rows, n) == Some(false)) else { return true };
        let (count, nan) = (rows.min(n), T::Real::from_f64(f64::NAN));
        self.places(Role::Values).for_each(|at| self.fill(at, count, T::from_parts(nan, nan)));
        self.places(Role::RealValues).for_each(|at| self.fill(at, count, nan));
        self.places(Role::Count).for_each(|at| self.integer(at).set(0, 0));
        self.places(Role::Info).for_each(|at| self.integer(at).set(0, count as isize));
        self.places(Role::SvdInfo).for_each(|at| self.integer(at).set(0, 2));
        false
    }

    /// `None` if an argument that describes the matrices is bad, which is for the routine to report.
    fn is_finite<T: Scalar>(&self, rows: usize, n: usize) -> Option<bool> {
        // SAFETY: a flag has one letter at least.
        let letter = |at: usize| unsafe { *self.arguments[at].cast::<u8>() }.to_ascii_uppercase();
        let uplo = self.places(Role::Triangle).next().map(letter);
        let is_upper = uplo.is_none_or(|uplo| b"UL".contains(&uplo)).then_some(uplo == Some(b'U'))?;
        // The entries of a Hermitian column, of which only the real part of the one on the diagonal is set.
        let column = |at: usize, diagonal: usize, beside: usize| {
            let others = if is_upper { diagonal - beside..diagonal } else { diagonal + 1..diagonal + 1 + beside };
            let real = if T::IS_COMPLEX { 2 * diagonal } else { diagonal };
            self.are_finite::<T>(at, others) && self.are_finite::<T::Real>(at, real..real + 1)
        };
        let beside = |col: usize| if is_upper { col } else { n - 1 - col };
        let mut is_finite = self.places(Role::Diagonal).all(|at| self.are_finite::<T::Real>(at, 0..n))
            && self.places(Role::OffDiagonal).all(|at| self.are_finite::<T::Real>(at, 0..n.saturating_sub(1)));
        for at in self.places(Role::Full) {
            let lead = self.size_at(at + 1).filter(|&lead| lead >= rows)?;
            is_finite &= (0..n).all(|col| match uplo {
                Some(_) => column(at, col * lead + col, beside(col)),
                None => self.are_finite::<T>(at, col * lead..col * lead + rows),
            });
        }
        for at in self.places(Role::Packed) {
            let diagonal = |col: usize| if is_upper { col * (col + 3) / 2 } else { col * (2 * n - col + 1) / 2 };
            is_finite &= (0..n).all(|col| column(at, diagonal(col), beside(col)));
        }
        for (at, width) in self.places(Role::Band).zip(self.places(Role::Bandwidth)) {
            let width = self.size_at(width)?;
            let (lead, row) = (self.size_at(at + 1).filter(|&lead| lead > width)?, if is_upper { width } else { 0 });
            is_finite &= (0..n).all(|col| column(at, col * lead + row, beside(col).min(width)));
        }
        Some(is_finite)
    }

    fn are_finite<T: Scalar>(&self, at: usize, entries: Range<usize>) -> bool {
        let start = self.arguments[at].cast::<T>().wrapping_add(entries.start);
        // SAFETY: the routine reads these entries, by its contract.
        let entries = unsafe { VecRef::from_raw_parts(start, entries.len(), 1) };
        let is_admitted = |size: T::Real| size <= T::Real::MAX || (self.has(Role::AdmitsInfinity) && !size.is_nan());
        entries.is_empty() || is_admitted(context().isa().largest_part(entries))
    }

    fn fill<T: Scalar>(&self, at: usize, count: usize, value: T) {
        // SAFETY: the routine may write so many values, by its contract.
        unsafe { VecMut::from_raw_parts(self.arguments[at].cast::<T>(), count, 1) }.update(|_, _| value);
    }
}
