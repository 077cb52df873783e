//! Products with a packed operand, and with operands of 16 bits.
//!
//! A packed operand is a plain copy. The products pack their operands as they go, at a cost that they hide.

use std::ffi::c_int;

use half::slice::HalfFloatSliceExt;
use tenon::context::threads::Domain;
use tenon::matrix::{MatMut, MatRef, Scalar};

use crate::constants::{CblasAMatrix, CblasBMatrix, CblasPacked};
use crate::host;
use crate::ints::{slice, slice_mut};

const ROW_MAJOR: c_int = 101;
const COLUMN_MAJOR: c_int = 102;
const NO_TRANS: isize = 111;
const TRANS: isize = 112;
const CONJ_TRANS: isize = 113;
/// Operands of 16 bits are widened for tiles of C of at most this side, and for half as many terms at a time.
const TILE: usize = 512;

/// What a packed operand begins with. It holds no address, so the whole may be moved.
#[repr(C)]
#[derive(Clone, Copy)]
struct Header {
    mark: [u8; 8],
    shape: [usize; 2],
    is_by_rows: usize,
    padding: [usize; 4],
}

const MARK: [u8; 8] = *b"TenonPck";

/// A transposition, an array and its leading dimension.
type Given<T> = (isize, *const T, isize);

/// CBLAS's code for one of Fortran's letters.
pub fn code(letter: u8) -> isize {
    match letter.to_ascii_uppercase() {
        b'N' => NO_TRANS,
        b'T' | b'C' => TRANS,
        b'P' => CblasPacked as isize,
        b'A' => CblasAMatrix as isize,
        b'B' => CblasBMatrix as isize,
        _ => 0,
    }
}

pub fn packed_bytes<T>(which: c_int, [m, n, k]: [isize; 3]) -> usize {
    let side = if which == CblasAMatrix { m } else { n };
    (side.max(0) as usize)
        .saturating_mul(k.max(0) as usize)
        .saturating_mul(size_of::<T>())
        .saturating_add(size_of::<Header>())
}

/// A matrix of any element type. It consists of contiguous *lines*, which are its rows or its columns.
#[derive(Clone, Copy)]
struct Operand<T> {
    start: *const T,
    shape: [usize; 2],
    is_by_rows: bool,
    stride: usize,
}

// SAFETY: it is only read.
unsafe impl<T> Sync for Operand<T> {}

impl<T> Operand<T> {
    /// How many lines there are, and their length.
    fn lines(&self) -> [usize; 2] {
        if self.is_by_rows { self.shape } else { [self.shape[1], self.shape[0]] }
    }

    fn strides(&self) -> [isize; 2] {
        if self.is_by_rows { [self.stride as isize, 1] } else { [1, self.stride as isize] }
    }

    fn block(&self, [row, col]: [usize; 2], shape: [usize; 2]) -> Self {
        let [down, across] = self.strides().map(isize::unsigned_abs);
        Self { start: self.start.wrapping_add(row * down + col * across), shape, ..*self }
    }

    /// Fills `workspace` with a dense copy, which `convert` makes line by line.
    ///
    /// # Safety
    /// The elements must exist.
    unsafe fn copy<U>(&self, workspace: &mut [U], convert: impl Fn(&[T], &mut [U])) -> Operand<U> {
        let [count, len] = self.lines();
        for line in 0..count {
            // SAFETY: the caller's promise.
            convert(
                unsafe { slice(self.start.wrapping_add(line * self.stride), len) },
                &mut workspace[line * len..][..len],
            );
        }
        Operand { start: workspace.as_ptr(), shape: self.shape, is_by_rows: self.is_by_rows, stride: len }
    }
}

impl<T: Scalar> Operand<T> {
    /// # Safety
    /// The elements must exist for `'a`.
    unsafe fn view<'a>(&self) -> MatRef<'a, T> {
        // SAFETY: the caller's promise.
        unsafe {
            MatRef::from_raw_parts(self.start, self.shape[0], self.shape[1], self.strides()[0], self.strides()[1])
        }
    }
}

pub struct Call {
    name: &'static str,
    layout: c_int,
    sizes: [isize; 3],
}

/// The error is the position of the bad argument in the Fortran form.
type Checked<T> = Result<T, u8>;

impl Call {
    pub fn c(name: &'static str, layout: c_int, sizes: [isize; 3]) -> Self {
        Self { name, layout, sizes }
    }

    pub fn fortran(name: &'static str, sizes: [isize; 3]) -> Self {
        Self::c(name, COLUMN_MAJOR, sizes)
    }

    /// Checks the layout, the two flags and the sizes, and gives those to `work`. Reports any bad argument.
    fn checked(&self, are_flags_good: [bool; 2], work: impl FnOnce([usize; 3]) -> Checked<()>) {
        let ([m, n, k], [first, second]) = (self.sizes, are_flags_good);
        let bad = [matches!(self.layout, ROW_MAJOR | COLUMN_MAJOR), first, second, m >= 0, n >= 0, k >= 0]
            .iter()
            .position(|is_good| !is_good);
        if let Err(position) =
            bad.map_or_else(|| work(self.sizes.map(isize::unsigned_abs)), |position| Err(position as u8))
        {
            (host::services().report)(self.name, position);
        }
    }

    /// The array is the argument at `position`, and its leading dimension the next.
    ///
    /// # Safety
    /// A packed operand must have room for a header.
    unsafe fn operand<T>(
        &self,
        (trans, start, stride): Given<T>,
        shape: [usize; 2],
        position: u8,
    ) -> Checked<Operand<T>> {
        if trans != CblasPacked as isize {
            let operand = Operand {
                start,
                shape,
                is_by_rows: (self.layout == ROW_MAJOR) == (trans == NO_TRANS),
                stride: stride as usize,
            };
            return if stride < operand.lines()[1].max(1) as isize { Err(position + 1) } else { Ok(operand) };
        }
        // SAFETY: the caller's promise.
        let header = (!start.is_null()).then(|| unsafe { start.cast::<Header>().read_unaligned() });
        let header = header.filter(|header| header.mark == MARK && header.shape == shape).ok_or(position)?;
        let is_by_rows = header.is_by_rows != 0;
        Ok(Operand {
            start: start.wrapping_byte_add(size_of::<Header>()),
            shape,
            is_by_rows,
            stride: shape[usize::from(is_by_rows)],
        })
    }

    /// # Safety
    /// The caller's promise.
    pub unsafe fn pack<T: Copy>(self, which: c_int, source: Given<T>, scale: impl Fn(T) -> T, packed: *mut T) {
        self.checked(
            [which == CblasAMatrix || which == CblasBMatrix, (NO_TRANS..=CONJ_TRANS).contains(&source.0)],
            |[m, n, k]| {
                let shape = if which == CblasAMatrix { [m, k] } else { [k, n] };
                // SAFETY: the caller's promise.
                unsafe {
                    // The forms of 16 bits have no alpha.
                    let source = self.operand(source, shape, if size_of::<T>() == 2 { 6 } else { 7 })?;
                    packed.cast::<Header>().write_unaligned(Header {
                        mark: MARK,
                        shape,
                        is_by_rows: source.is_by_rows.into(),
                        padding: [0; 4],
                    });
                    let workspace = slice_mut(packed.byte_add(size_of::<Header>()), shape[0] * shape[1]);
                    source
                        .copy(workspace, |from, to| to.iter_mut().zip(from).for_each(|(to, &from)| *to = scale(from)));
                }
                Ok(())
            },
        );
    }

    /// Checks the arguments of a product, in which A is at `position`.
    ///
    /// # Safety
    /// The caller's promise.
    unsafe fn product<T, U: Scalar>(
        &self,
        [a, b]: [Given<T>; 2],
        (c, ldc): (*mut U, isize),
        position: u8,
        work: impl FnOnce(Operand<T>, Operand<T>, MatMut<U>),
    ) {
        let is_good = |trans: isize| (NO_TRANS..=CONJ_TRANS).contains(&trans) || trans == CblasPacked as isize;
        self.checked([is_good(a.0), is_good(b.0)], |[m, n, k]| {
            // SAFETY: the caller's promise.
            unsafe {
                let (a, b) = (self.operand(a, [m, k], position)?, self.operand(b, [k, n], position + 2)?);
                let [down, across] = self.operand((NO_TRANS, c, ldc), [m, n], position + 5)?.strides();
                if m > 0 && n > 0 {
                    work(a, b, MatMut::from_raw_parts(c, m, n, down, across));
                }
            }
            Ok(())
        });
    }

    /// # Safety
    /// The caller's promise.
    pub unsafe fn compute<T: Scalar>(self, a: Given<T>, b: Given<T>, beta: T, c: (*mut T, isize)) {
        let gemm = host::services().routines::<T>().gemm;
        // SAFETY: the caller's promise.
        unsafe {
            self.product([a, b], c, 6, |a, b, c| gemm(host::ctx(Domain::Blas), c, T::ONE, a.view(), b.view(), beta))
        }
    }

    /// # Safety
    /// The caller's promise.
    pub unsafe fn widening<H>(self, a: Given<H>, b: Given<H>, factors: [f32; 2], c: (*mut f32, isize))
    where
        [H]: HalfFloatSliceExt,
    {
        // SAFETY: the caller's promise.
        unsafe { self.product([a, b], c, 7, |a, b, c| multiply_by_tiles(&a, &b, factors, c)) }
    }
}

/// Each thread widens what its tile needs, so that the wide copies stay in its cache.
///
/// # Safety
/// The operands must exist.
unsafe fn multiply_by_tiles<H>(a: &Operand<H>, b: &Operand<H>, [alpha, beta]: [f32; 2], c: MatMut<f32>)
where
    [H]: HalfFloatSliceExt,
{
    let ([m, n], k, services) = ([c.rows(), c.cols()], if alpha == 0.0 { 0 } else { a.shape[1] }, host::services());
    let ctx = host::ctx(Domain::Blas).for_flops::<f32>(2.0 * (m + 8) as f64 * (n + 8) as f64 * k as f64);
    let mut tile = [m, n].map(|side| side.div_ceil(side.div_ceil(TILE)));
    while m.div_ceil(tile[0]) * n.div_ceil(tile[1]) < ctx.threads() && tile[0].max(tile[1]) > 32 {
        let longer = usize::from(tile[1] > tile[0]);
        tile[longer] = tile[longer].div_ceil(2);
    }
    let strips = c.col_chunks(tile[1]).zip((0..).step_by(tile[1]));
    let tiles = strips.flat_map(|(strip, col)| {
        strip.row_chunks(tile[0]).zip((0..).step_by(tile[0])).map(move |(c, row)| (c, row, col))
    });
    ctx.for_each(tiles, |(mut c, row, col)| {
        let ([rows, cols], depth) = ([c.rows(), c.cols()], k.clamp(1, TILE / 2));
        let has_space = (services.with_scratch)((rows + cols) * depth * size_of::<f32>(), &mut |workspace| {
            // SAFETY: any bits are a float.
            let (left, right) = unsafe { workspace.align_to_mut::<f32>() }.1.split_at_mut(rows * depth);
            for first in (0..k.max(1)).step_by(depth) {
                let (terms, widen) = (depth.min(k - first), <[H]>::convert_to_f32_slice);
                // SAFETY: the caller's promise, and the copies outlive the product.
                let (a, b) = unsafe {
                    (
                        a.block([row, first], [rows, terms]).copy(left, widen).view(),
                        b.block([first, col], [terms, cols]).copy(right, widen).view(),
                    )
                };
                (services.routines().gemm)(
                    ctx.sequential(),
                    c.reborrow(),
                    alpha,
                    a,
                    b,
                    if first == 0 { beta } else { 1.0 },
                );
            }
        });
        if !has_space {
            host::stop("there is not enough memory for a product of 16-bit operands");
        }
    });
}
