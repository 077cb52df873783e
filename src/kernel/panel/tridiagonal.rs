//! Reduction to tridiagonal form of a Hermitian matrix that fits in the caches.
//!
//! One pass over the matrix applies the last reflector, A -= v·wᴴ + w·vᴴ, and multiplies by the next, y = A·x.
//!
//! The lower triangle is packed into strips that are one vector wide, so that a pass is a single aligned stream. A
//! strip is a vector of its diagonal entries, and then square tiles from the diagonal down; the first tile is zero on
//! and above the diagonal. Zero rows and columns in front make the order a multiple of the vector length.

use std::marker::PhantomData;

use super::reflector::{Reflector, SQUARES_AT_ONCE, make_reflector};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, MAX_LANES, Simd, opaque, opaque_ptr, prefetch};
use crate::kernel::vector::lanes::{Sums, sum_each};
use crate::matrix::{MatRef, Real, Scalar, VecMut};

/// How far ahead of a pass its stream is requested.
const PREFETCH_BYTES: usize = 2048;

/// Where everything lies. `v`, `w`, `x` and each part of `y` have an entry for every padded row.
///
/// The strips are dealt in turn to a power of two of regions, so that no thread prefetches what another is writing.
#[derive(Clone, Copy)]
struct Layout<T> {
    strips: *mut T,
    /// How many strips there are, and how many vectors in a column.
    count: usize,
    regions: usize,
    region_len: usize,
    v: *mut T,
    w: *mut T,
    x: *mut T,
    y: *mut T,
}

/// The length of `taken` strips, of which the first has `tiles` tiles and each next one `regions` fewer.
#[inline(always)]
fn strips_len(taken: usize, tiles: usize, regions: usize, lanes: usize) -> usize {
    lanes * (taken + lanes * (taken * tiles - regions * (taken * taken.saturating_sub(1) / 2)))
}

fn region_len(count: usize, regions: usize, lanes: usize) -> usize {
    strips_len(count.div_ceil(regions), count, regions, lanes)
}

impl<T> Layout<T> {
    #[inline(always)]
    fn diagonal(self, strip: usize, lanes: usize) -> *mut T {
        let (region, earlier) = (strip & (self.regions - 1), strip >> self.regions.trailing_zeros());
        self.strips
            .wrapping_add(region * self.region_len + strips_len(earlier, self.count - region, self.regions, lanes))
    }

    /// The tile of `strip` that holds the rows of the vector number `vector`.
    #[inline(always)]
    fn tile(self, strip: usize, vector: usize, lanes: usize) -> *mut T {
        self.diagonal(strip, lanes).wrapping_add(lanes + (vector - strip) * lanes * lanes)
    }
}

/// A reduction under way. Run all the `copies`, and then `reflect`, all the `passes` and any `sums` in turn.
pub struct FusedReduction<'a, T> {
    isa: Isa,
    layout: Layout<T>,
    lanes: usize,
    /// The padded number of the column that `reflect` takes next.
    col: usize,
    tau: T,
    /// How many parts of y the last passes filled.
    parts: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it is an exclusive borrow of its workspace.
unsafe impl<T: Scalar> Send for FusedReduction<'_, T> {}

/// What one column gives.
pub struct ReducedColumn<T: Scalar> {
    pub diagonal: T::Real,
    pub below: T::Real,
    pub tau: T,
}

impl<'a, T: Scalar> FusedReduction<'a, T> {
    pub fn workspace(isa: Isa, order: usize, max_parts: usize) -> usize {
        let lanes = isa.tile::<T>().lanes;
        let count = order.div_ceil(lanes);
        max_parts * region_len(count, max_parts, lanes) + (3 + max_parts) * count * lanes
    }

    pub fn new(isa: Isa, order: usize, max_parts: usize, workspace: &'a mut [T]) -> Self {
        assert!(max_parts.is_power_of_two() && workspace.len() >= Self::workspace(isa, order, max_parts));
        let lanes = isa.tile::<T>().lanes;
        let count = order.div_ceil(lanes);
        let region_len = region_len(count, max_parts, lanes);
        let (strips, vectors) = workspace.split_at_mut(max_parts * region_len);
        vectors[..4 * count * lanes].fill(T::ZERO);
        let start = vectors.as_mut_ptr();
        let [v, w, x, y] = [0, 1, 2, 3].map(|index| start.wrapping_add(index * count * lanes));
        let layout = Layout { strips: strips.as_mut_ptr(), count, regions: max_parts, region_len, v, w, x, y };
        Self { isa, layout, lanes, col: count * lanes - order, tau: T::ZERO, parts: 1, borrow: PhantomData }
    }

    /// Takes in the lower triangle of `a`, a region at a time. The diagonal's imaginary parts are ignored.
    #[inline]
    pub fn copies<'b>(&'b mut self, a: MatRef<'b, T>) -> impl Iterator<Item = Pack<'b, T>> {
        let Self { isa, ref layout, lanes, col, .. } = *self;
        assert!(a.rows() == layout.count * lanes - col && a.cols() == a.rows() && !a.is_conjugated() && col < lanes);
        (0..layout.regions).map(move |region| Pack { isa, layout, a, region })
    }

    /// Adds the parts of y onto the first, about `height` rows at a time. Otherwise `reflect` adds them up.
    #[inline]
    pub fn sums(&mut self, height: usize) -> impl Iterator<Item = Sum<'_, T>> {
        let parts = std::mem::replace(&mut self.parts, 1);
        let Self { isa, ref layout, lanes, col, .. } = *self;
        let vectors = height.div_ceil(lanes) + 1;
        (col / lanes..layout.count).step_by(vectors).map(move |first| Sum {
            isa,
            layout,
            parts,
            first,
            end: layout.count.min(first + vectors),
        })
    }

    /// Finishes the last reflector's w, brings the next column up to date, and makes its reflector.
    #[inline]
    pub fn reflect(&mut self) -> ReducedColumn<T> {
        let Self { col, tau, parts, .. } = *self;
        let padded = self.layout.count * self.lanes;
        assert!(col < padded);
        (self.layout.v, self.layout.x) = (self.layout.x, self.layout.v);
        // SAFETY: the column exists, and no pass is running.
        let (diagonal, below, tau) = unsafe { self.isa.run(Turn { layout: &self.layout, col, tau, parts }) };
        (self.col, self.tau) = (col + 1, tau);
        ReducedColumn { diagonal, below, tau }
    }

    /// The pass in a power of two of parts, for as many threads. A part keeps its strips from one column to the next.
    #[inline]
    pub fn passes(&mut self, parts: usize) -> impl Iterator<Item = Pass<'_, T>> {
        assert!(parts.is_power_of_two() && parts <= self.layout.regions);
        self.parts = parts;
        let Self { isa, ref layout, col, .. } = *self;
        (0..parts).map(move |part| Pass { isa, layout, col, part, parts })
    }
}

/// Fills the strips of one region, and zeroes its part of y.
pub struct Pack<'a, T> {
    isa: Isa,
    layout: &'a Layout<T>,
    a: MatRef<'a, T>,
    region: usize,
}

// SAFETY: each copy writes to its own region and part of y, and only reads the rest.
unsafe impl<T: Scalar> Send for Pack<'_, T> {}

impl<T: Scalar> Pack<'_, T> {
    #[inline]
    pub fn apply(self) {
        // SAFETY: `copies` checked `a` against a layout that it still borrows.
        unsafe { self.isa.run(self) }
    }
}

impl<T: Scalar> Leaf<T> for Pack<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (Self { layout: &layout, a, region, .. }, lanes) = (self, V::LANES);
        let (padding, staging) =
            (layout.count * lanes - a.rows(), layout.y.wrapping_add(region * layout.count * lanes));
        let strips = (region..layout.count).step_by(layout.regions);
        for (strip, lane) in strips.flat_map(|strip| (0..lanes).map(move |lane| (strip, lane))) {
            // SAFETY: only rows below the diagonal are read, of `a`, of the zero w, or of this region's part of y.
            unsafe {
                let (mut diagonal, mut source) = (T::Real::ZERO, layout.w.cast_const());
                if let Some(col) = (strip * lanes + lane).checked_sub(padding) {
                    diagonal = a.get(col, col).re();
                    if a.row_stride() == 1 {
                        source = a.ptr_at(0, col).wrapping_sub(padding);
                    } else {
                        (col + 1..a.rows()).for_each(|row| *staging.add(padding + row) = *a.ptr_at(row, col));
                        source = staging;
                    }
                }
                *layout.diagonal(strip, lanes).add(lane) = T::from_parts(diagonal, diagonal);
                let mut to = layout.tile(strip, strip, lanes).add(lane * lanes);
                V::load_except(source.wrapping_add(strip * lanes), V::mask(lane + 1)).store(to);
                for vector in strip + 1..layout.count {
                    to = to.add(lanes * lanes);
                    V::load(source.wrapping_add(vector * lanes)).store(to);
                }
            }
        }
        // SAFETY: that part of y has an entry for every padded row.
        unsafe { std::slice::from_raw_parts_mut(staging, layout.count * lanes) }.fill(T::ZERO);
    }
}

/// Adds up the `parts` of y in the vectors from `first` to `end`.
pub struct Sum<'a, T> {
    isa: Isa,
    layout: &'a Layout<T>,
    parts: usize,
    first: usize,
    end: usize,
}

// SAFETY: the sums of one column touch different rows of y.
unsafe impl<T: Scalar> Send for Sum<'_, T> {}

impl<T: Scalar> Sum<'_, T> {
    #[inline]
    pub fn apply(self) {
        // SAFETY: `sums` made this for a layout that it still borrows.
        unsafe { self.isa.run(self) }
    }
}

impl<T: Scalar> Leaf<T> for Sum<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (Self { layout: &Layout { y, count, .. }, parts, first, end, .. }, lanes) = (self, V::LANES);
        for row in (first..end).map(|vector| vector * lanes) {
            // SAFETY: the passes filled these rows of each part.
            unsafe {
                let mut sum = V::load(y.add(row));
                for part in 1..parts {
                    sum = sum.add(V::load(y.add(part * count * lanes + row)));
                }
                sum.store(y.add(row));
            }
        }
    }
}

/// The serial step between two passes. v is the vector of the reflector with `tau`, and the parts of y add up to A·v.
struct Turn<'a, T> {
    layout: &'a Layout<T>,
    col: usize,
    tau: T,
    parts: usize,
}

impl<T: Scalar> Leaf<T> for Turn<'_, T> {
    type Output = (T::Real, T::Real, T);

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> Self::Output {
        let (Self { layout: &layout, col, tau, parts }, lanes) = (self, V::LANES);
        let (Layout { v, w, x, y, count, .. }, strip, below) = (layout, col / lanes, col + 1);
        // SAFETY: every access is to a whole vector of the layout, or to an entry from `col` on.
        unsafe {
            // w = tau·y - |tau|²·(vᴴ·y)/2·v, where vᴴ·y is real.
            let (zero, mut products) = (V::zero(), V::zero());
            for row in (strip..count).map(|vector| vector * lanes) {
                let mut sum = V::load(y.add(row));
                for part in 1..parts {
                    sum = sum.add(V::load(y.add(part * count * lanes + row)));
                }
                sum.times(tau).store(w.add(row));
                products = products.add_product(sum, V::load(v.add(row)));
            }
            let correction = sum_of_parts(products) * (tau.abs2() * T::Real::from_f64(0.5));
            let w_first = *w.add(col) - T::from_real(correction);
            let diagonal = (*layout.diagonal(strip, lanes).add(col % lanes)).re() - (w_first.re() + w_first.re());
            if below == count * lanes {
                return (diagonal, T::Real::ZERO, T::ZERO);
            }

            // Rows that are done get zeros, which keep them out of the next pass.
            let (first, mut squares, mut earlier_squares) = (below / lanes, zero, zero);
            let (mut done, mut head) = (V::mask(below % lanes), V::mask(below % lanes + 1));
            for vector in first..count {
                let (row, stored) = (vector * lanes, layout.tile(strip, vector, lanes).add(col % lanes * lanes));
                let v = V::load(v.add(row));
                let finished = zero.select(V::load(w.add(row)).sub_product(v, V::splat_real(correction)), done);
                finished.store(w.add(row));
                let entries = V::load(stored).sub_times(v, w_first.conj()).sub(finished);
                zero.select(entries, done).store(x.add(row));
                let tail = zero.select(entries, head);
                (squares, done, head) = (squares.add_product(tail, tail), V::mask(0), V::mask(0));
                if vector % SQUARES_AT_ONCE == SQUARES_AT_ONCE - 1 {
                    (earlier_squares, squares) = (earlier_squares.add(squares), zero);
                }
            }
            let squares = sum_of_parts(earlier_squares.add(squares));
            let Some(Reflector { beta, tau, factor }) = Reflector::from_squares(*x.add(below), squares) else {
                let tau = make_reflector(VecMut::from_raw_parts(x.add(below), count * lanes - below, 1));
                return (diagonal, x.add(below).replace(T::ONE).re(), tau);
            };
            let start = x.add(first * lanes);
            let unit = zero.select(V::splat(T::ONE), V::mask(below % lanes));
            unit.select(V::load(start).times(factor), V::mask(below % lanes + 1)).store(start);
            for vector in first + 1..count {
                V::load(x.add(vector * lanes)).times(factor).store(x.add(vector * lanes));
            }
            (diagonal, beta.re(), tau)
        }
    }
}

#[inline(always)]
fn sum_of_parts<T: Scalar, V: Simd<T>>(vector: V) -> T::Real {
    let sum = vector.sum();
    if T::IS_COMPLEX { sum.re() + sum.im() } else { sum.re() }
}

/// The strips whose number is `part` modulo `parts`, from the one with column `col` on, and that part of y.
pub struct Pass<'a, T> {
    isa: Isa,
    layout: &'a Layout<T>,
    col: usize,
    part: usize,
    parts: usize,
}

// SAFETY: the passes of one column write to different strips and parts of y, and only read the rest.
unsafe impl<T: Scalar> Send for Pass<'_, T> {}

impl<T: Scalar> Pass<'_, T> {
    /// The vector of the newest reflector, which starts with a one.
    #[inline]
    pub fn vector(&self) -> &[T] {
        let padded = self.layout.count * self.isa.tile::<T>().lanes;
        // SAFETY: this is the end of x, which the passes only read.
        unsafe { std::slice::from_raw_parts(self.layout.x.add(self.col), padded - self.col) }
    }

    #[inline]
    pub fn apply(self) {
        // SAFETY: `passes` made this for a layout that it still borrows.
        unsafe { self.isa.run(self) }
    }
}

impl<T: Scalar> Leaf<T> for Pass<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (Self { layout: &layout, col, part, parts, .. }, lanes) = (self, V::LANES);
        let (first, count) = (col / lanes, layout.count);
        let own = first + (part.wrapping_sub(first) & (parts - 1));
        let len = (count + parts - 1 - own) >> parts.trailing_zeros();
        // SAFETY: the strips and this part of y are ours alone.
        unsafe {
            let layout = Layout { y: layout.y.add(part * count * lanes), ..layout };
            for vector in first..count {
                V::zero().store(layout.y.add(opaque(vector) * lanes));
            }
            for step in 0..len {
                // Going back and forth, each pass starts on what the last one left in the nearest cache.
                update_strip::<T, V>(layout, own + parts * if col % 2 == 0 { step } else { len - 1 - step });
            }
        }
    }
}

/// # Safety
/// The processor must have `V`'s instructions, and the strip must exist.
#[inline(always)]
unsafe fn update_strip<T: Scalar, V: Simd<T>>(layout: Layout<T>, strip: usize) {
    let (lanes, col) = (V::LANES, strip * V::LANES);
    // SAFETY: the caller's promise; the tiles end with the strip.
    unsafe {
        let mut dots = [Sums::<V>::zero::<T>(); MAX_LANES];
        // Hidden from the optimiser, which would keep an address for every lane.
        let [v, w, x] = [layout.v, layout.w, layout.x].map(|vector| opaque_ptr(vector.add(col)));
        let own = Strip { tiles: layout.tile(strip, strip, lanes).wrapping_sub(col * lanes), v, w, x };
        update_tiles::<T, V, 1, true>(layout, own, strip, &mut dots);
        let mut vector = strip + 1;
        // Two tiles share the loads of their columns' scalars, if twelve registers are left beside the sums.
        while !T::IS_COMPLEX && V::REGISTERS >= lanes + 12 && vector + 2 <= layout.count {
            update_tiles::<T, V, 2, false>(layout, own, vector, &mut dots);
            vector += 2;
        }
        for vector in vector..layout.count {
            update_tiles::<T, V, 1, false>(layout, own, vector, &mut dots);
        }

        // Both parts of a diagonal entry hold its real value.
        let products = V::load(layout.v.add(col)).mul(V::load(layout.w.add(col)));
        let change = if T::IS_COMPLEX { products.add(products.swap_parts()) } else { products };
        let diagonal = V::load(layout.diagonal(strip, lanes)).sub(change.add(change));
        diagonal.store(layout.diagonal(strip, lanes));
        let mut totals = [V::zero(); MAX_LANES];
        for lane in 0..lanes {
            totals[lane] = dots[lane].by_lane([true, false]);
        }
        let y = V::load(layout.y.add(col)).add_product(diagonal, V::load(layout.x.add(col)));
        y.add(sum_each(&totals[..lanes])).store(layout.y.add(col));
    }
}

/// Where a strip's tile for the first rows would be, and the entries of v, w and x for its columns.
#[derive(Clone, Copy)]
struct Strip<T> {
    tiles: *mut T,
    v: *const T,
    w: *const T,
    x: *const T,
}

/// Updates `TILES` tiles, adds their product with x to y, and their adjoint's to `dots`.
///
/// # Safety
/// The processor must have `V`'s instructions. The strip must have the tiles, and the layout's vectors their rows and
/// columns.
#[inline(always)]
unsafe fn update_tiles<T: Scalar, V: Simd<T>, const TILES: usize, const ON_DIAGONAL: bool>(
    layout: Layout<T>,
    strip: Strip<T>,
    vector: usize,
    dots: &mut [Sums<V>; MAX_LANES],
) {
    let (lanes, tiles) = (V::LANES, strip.tiles.wrapping_add(vector * V::LANES * V::LANES));
    // SAFETY: the caller vouches for the tiles, and the vectors have their rows and columns.
    unsafe {
        let zero = V::zero();
        let [mut v, mut w, mut x, mut y, mut y_by_im] = [[zero; TILES]; 5];
        for tile in 0..TILES {
            let row = (vector + tile) * lanes;
            (v[tile], w[tile]) = (V::load(layout.v.add(row)), V::load(layout.w.add(row)));
            (x[tile], y[tile]) = (V::load(layout.x.add(row)), V::load(layout.y.add(row)));
        }
        for lane in 0..lanes {
            let (v_col, w_col, x_col) = (*strip.v.add(lane), *strip.w.add(lane), *strip.x.add(lane));
            for tile in 0..TILES {
                let address = tiles.add((tile * lanes + lane) * lanes);
                // A pair of short vectors has no loads to spare.
                if address_starts_line::<V>(lane) && (TILES == 1 || V::REGISTERS >= 32) {
                    prefetch(address.wrapping_byte_add(PREFETCH_BYTES));
                }
                let mut a = V::load(address).sub_product(v[tile], V::splat_real(w_col.re()));
                a = a.sub_product(w[tile], V::splat_real(v_col.re()));
                if T::IS_COMPLEX {
                    a = a.add_product(v[tile].times_i(), V::splat_real(w_col.im()));
                    a = a.add_product(w[tile].times_i(), V::splat_real(v_col.im()));
                }
                if ON_DIAGONAL {
                    a = zero.select(a, V::mask(lane + 1));
                }
                a.store(address);
                y[tile] = y[tile].add_product(a, V::splat_real(x_col.re()));
                if T::IS_COMPLEX {
                    y_by_im[tile] = y_by_im[tile].add_product(a, V::splat_real(x_col.im()));
                }
                dots[lane] = dots[lane].add_product(a, x[tile]);
            }
        }
        for tile in 0..TILES {
            let total = if T::IS_COMPLEX { y[tile].add(y_by_im[tile].times_i()) } else { y[tile] };
            total.store(layout.y.add((vector + tile) * lanes));
        }
    }
}

/// Whether the vector of this lane is the first of as many as fill a cache line.
#[inline(always)]
fn address_starts_line<V>(lane: usize) -> bool {
    (lane * size_of::<V>()).is_multiple_of(64)
}
