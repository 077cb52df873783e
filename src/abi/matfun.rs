//! Matrix polynomials and functions, as `tenon.h` declares them. They return a status and never call `xerbla_`.

use std::ffi::c_int;

use super::declare::call::enter;
use super::declare::{BadArgument, Routine, require};
use crate::context::Ctx;
use crate::context::threads::Domain;
use crate::machine::scratch;
use crate::matfun::{self, Error, MAX_DEGREE};
use crate::matrix::{C32, C64, MatMut, MatRef, Scalar};

/// The input holds a NaN or an infinity. The output is unchanged.
pub const TENON_NOT_FINITE: c_int = 1;
/// The result, or a step on the way to it, is too large. The output is unspecified.
pub const TENON_OVERFLOW: c_int = 2;
/// There is no memory for the workspace. The output is unchanged.
pub const TENON_OUT_OF_MEMORY: c_int = 3;

#[derive(Clone, Copy)]
enum Function<T> {
    Polynomial { degree: i64, coefficients: *const T },
    Exponential,
    Cosine,
    Sine,
}

/// Only an entry point may make one, since it has the caller's word for the pointers.
#[derive(Clone, Copy)]
struct Arguments<T> {
    function: Function<T>,
    n: i64,
    input: (*const T, i64),
    output: (*mut T, i64),
}

impl<T: Scalar> Arguments<T> {
    fn status(self, name: &str) -> c_int {
        match enter(name, Domain::Lapack, &self) {
            Ok(Ok(())) => 0,
            Ok(Err(Error::NotFinite)) => TENON_NOT_FINITE,
            Ok(Err(Error::Overflow)) => TENON_OVERFLOW,
            Ok(Err(Error::OutOfMemory)) => TENON_OUT_OF_MEMORY,
            Err(BadArgument(position)) => -(position as c_int),
        }
    }

    /// The coefficients, and the position of the input matrix.
    fn coefficients(&self) -> Result<(&[T], usize), BadArgument> {
        let Function::Polynomial { degree, coefficients } = self.function else { return Ok((&[], 2)) };
        let degree = usize::try_from(degree).ok().filter(|&degree| degree <= MAX_DEGREE).ok_or(BadArgument(2))?;
        require(!coefficients.is_null(), BadArgument(3))?;
        // SAFETY: the caller passes one more coefficient than the degree.
        Ok((unsafe { std::slice::from_raw_parts(coefficients, degree + 1) }, 4))
    }
}

/// The addresses that a matrix covers. Its pointer is the argument at `position`, and its leading dimension the next.
fn extent<T>(n: usize, (start, lead): (*const T, i64), position: usize) -> Result<std::ops::Range<usize>, BadArgument> {
    require(n == 0 || !start.is_null(), BadArgument(position))?;
    let stride = usize::try_from(lead).ok().filter(|&stride| stride >= n.max(1));
    let bytes =
        stride.and_then(|stride| stride.checked_mul(n.saturating_sub(1))?.checked_add(n)?.checked_mul(size_of::<T>()));
    let bytes = bytes.filter(|&bytes| bytes <= isize::MAX as usize).ok_or(BadArgument(position + 1))?;
    Ok(start.addr()..start.addr().saturating_add(bytes))
}

impl<T: Scalar> Routine for Arguments<T> {
    type Output = Result<(), Error>;

    #[allow(improper_ctypes_definitions)]
    extern "C" fn run(&self, ctx: Ctx) -> Result<Self::Output, BadArgument> {
        let n = usize::try_from(self.n).map_err(|_| BadArgument(1))?;
        let ((coefficients, position), (a, lda), (f, ldf)) = (self.coefficients()?, self.input, self.output);
        let (read, written) = (extent(n, (a, lda), position)?, extent(n, (f.cast_const(), ldf), position + 2)?);
        // SAFETY: the caller passes an n × n matrix, which is copied before the output is touched if the two overlap.
        let mut a = unsafe { MatRef::from_raw_parts(a, n, n, 1, lda as isize) };
        let mut copy = None;
        if read.start < written.end && written.start < read.end {
            let Some(workspace) = scratch::<T>(n * n) else { return Ok(Err(Error::OutOfMemory)) };
            let mut workspace = MatMut::from_columns(copy.insert(workspace), n, n, n);
            ctx.isa().copy(workspace.reborrow(), a);
            a = workspace.into_ref();
        }
        // SAFETY: the caller passes an n × n matrix, the checked stride keeps its elements distinct, and `a` is elsewhere.
        let f = unsafe { MatMut::from_raw_parts(f, n, n, 1, ldf as isize) };
        Ok(match self.function {
            Function::Polynomial { .. } => matfun::polyval(ctx, f, coefficients, a),
            Function::Exponential => matfun::expm(ctx, f, a),
            Function::Cosine => matfun::cosm(ctx, f, a),
            Function::Sine => matfun::sinm(ctx, f, a),
        })
    }

    fn sizes(&self, show: &mut dyn FnMut(&str, isize)) {
        show("n", self.n as isize);
        if let Function::Polynomial { degree, .. } = self.function {
            show("degree", degree as isize);
        }
    }
}

macro_rules! polynomials {
    ($($name:ident: $scalar:ty),+) => {$(
        /// P = the sum of coefficients[k] X^k, for k from 0 to degree.
        #[unsafe(no_mangle)]
        #[allow(clippy::missing_safety_doc, reason = "the contract is that of tenon.h")]
        pub unsafe extern "C" fn $name(
            n: i64, degree: i64, coefficients: *const $scalar, x: *const $scalar, ldx: i64, p: *mut $scalar, ldp: i64,
        ) -> c_int {
            let function = Function::Polynomial { degree, coefficients };
            Arguments { function, n, input: (x, ldx), output: (p, ldp) }.status(stringify!($name))
        }
    )+};
}

macro_rules! functions {
    ($function:ident $doc:literal $($name:ident: $scalar:ty),+) => {$(
        #[doc = $doc]
        #[unsafe(no_mangle)]
        #[allow(clippy::missing_safety_doc, reason = "the contract is that of tenon.h")]
        pub unsafe extern "C" fn $name(n: i64, a: *const $scalar, lda: i64, f: *mut $scalar, ldf: i64) -> c_int {
            Arguments { function: Function::$function, n, input: (a, lda), output: (f, ldf) }.status(stringify!($name))
        }
    )+};
}

polynomials!(tenon_spolyval: f32, tenon_dpolyval: f64, tenon_cpolyval: C32, tenon_zpolyval: C64);
functions!(Exponential r"F = exp(A)." tenon_sexpm: f32, tenon_dexpm: f64, tenon_cexpm: C32, tenon_zexpm: C64);
functions!(Cosine r"F = cos(A)." tenon_scosm: f32, tenon_dcosm: f64, tenon_ccosm: C32, tenon_zcosm: C64);
functions!(Sine r"F = sin(A)." tenon_ssinm: f32, tenon_dsinm: f64, tenon_csinm: C32, tenon_zsinm: C64);
