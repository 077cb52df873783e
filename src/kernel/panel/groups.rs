//! Applies a long sequence of reflectors to a narrow strip that stays in cache.
//!
//! The strip is stored by rows, so each lane is a column and nothing is summed across lanes. One pass over the rows
//! subtracts the share of one small group of reflectors, and takes the products with the next group.

use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd, prefetch};
use crate::kernel::sums::tile_vectors;
use crate::matrix::{MatMut, Scalar};

/// The reflectors in a group.
pub const GROUP: usize = 4;
/// How far ahead of a pass the strip is requested.
const ROWS_AHEAD: usize = 8;
/// Products are summed over so many rows at a time. One long sum would lose orthogonality with the root of its length.
const SUM_ROWS: usize = 128;

/// The layout of packed groups of reflectors. Group g starts at the row g·`GROUP`.
///
/// A group is I - V·T·Vᴴ: its T, and then its rows of V, both by columns.
#[derive(Clone, Copy)]
pub struct Groups {
    /// The rows of what they multiply.
    pub rows: usize,
    /// The most rows in a group.
    pub height: usize,
    pub count: usize,
}

impl Groups {
    /// The number of entries in all the groups.
    pub fn len(self) -> usize {
        self.start(self.count)
    }

    /// Cuts `packed` into the groups.
    pub fn places<T>(self, mut packed: &mut [T]) -> impl Iterator<Item = &mut [T]> {
        (0..self.count).map_while(move |group| packed.split_off_mut(..GROUP * (GROUP + self.rows_in(group))))
    }

    #[inline(always)]
    fn rows_in(self, group: usize) -> usize {
        self.height.min(self.rows - group * GROUP)
    }

    /// The number of entries before this group. Those that reach the last row get ever shorter.
    #[inline(always)]
    fn start(self, group: usize) -> usize {
        let whole = group.min(self.rows.saturating_sub(self.height).div_ceil(GROUP));
        let (cut, rest) = (group - whole, self.rows + GROUP - whole * GROUP);
        GROUP * (whole * (self.height + GROUP) + cut * rest - GROUP * (cut * cut.saturating_sub(1) / 2))
    }
}

impl Isa {
    /// Multiplies by the product of the `packed` groups, or by its adjoint.
    ///
    /// `strip` is the transpose of what is multiplied. It is dense, and is one to a tile's worth of whole vectors tall.
    pub fn reflect_strip<T: Scalar>(self, mut strip: MatMut<T>, packed: &[T], groups: Groups, adjoint: bool) {
        let (tile, width) = (self.tile::<T>(), strip.rows());
        assert!(strip.as_ref().has_contiguous_cols() && strip.as_ref().col_stride() == width as isize);
        assert!((1..=tile.rows).contains(&width) && width.is_multiple_of(tile.lanes) && strip.cols() == groups.rows);
        assert!(groups.count <= groups.rows.div_ceil(GROUP) && packed.len() >= groups.len());
        // SAFETY: the sizes were checked.
        unsafe { self.run(Strip { start: strip.as_mut_ptr(), width, packed: packed.as_ptr(), groups, adjoint }) }
    }
}

#[derive(Clone, Copy)]
struct Strip<T> {
    start: *mut T,
    width: usize,
    packed: *const T,
    groups: Groups,
    adjoint: bool,
}

/// Some neighbouring reflectors of a group. The entry (i, j) of their V is at `v + i + j·stride`, for i in `first..end`.
#[derive(Clone, Copy)]
struct Batch<T> {
    t: *const T,
    v: *const T,
    stride: usize,
    /// The V after this one is about here, past `R` entries for each row that is left out.
    upcoming: *const T,
    first: usize,
    end: usize,
}

impl<T: Scalar> Leaf<T> for Strip<T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: each case has the strip's width. With few registers, a group is taken in two halves.
        unsafe {
            match (self.width / V::LANES, tile_vectors::<T, V>()) {
                (1, 3) => self.reflect::<V, 1, GROUP>(),
                (2, 3) => self.reflect::<V, 2, GROUP>(),
                (_, 3) => self.reflect::<V, 3, GROUP>(),
                (1, _) => self.reflect::<V, 1, { GROUP / 2 }>(),
                _ => self.reflect::<V, 2, { GROUP / 2 }>(),
            }
        }
    }
}

impl<T: Scalar> Strip<T> {
    /// The `R` reflectors that come at `step`. Past the last step, they have no rows.
    #[inline(always)]
    fn batch<const R: usize>(self, step: usize, steps: usize) -> Batch<T> {
        if step == steps {
            let (nowhere, end) = (self.packed, self.groups.rows);
            return Batch { t: nowhere, v: nowhere, stride: 0, upcoming: nowhere, first: end, end };
        }
        let reflector = R * if self.adjoint { step } else { steps - 1 - step };
        let (group, skipped) = (reflector / GROUP, reflector % GROUP);
        let (t, first) = (self.packed.wrapping_add(self.groups.start(group)), group * GROUP);
        let stride = self.groups.rows_in(group);
        let v = t.wrapping_add(GROUP * GROUP + skipped * stride).wrapping_sub(first);
        let upcoming = if self.adjoint { v.wrapping_add(R * stride) } else { v.wrapping_sub(R * (stride + 2 * GROUP)) };
        Batch {
            t: t.wrapping_add(skipped * (GROUP + 1)),
            v,
            stride,
            upcoming: upcoming.wrapping_sub((R - 1) * first),
            first,
            end: first + stride,
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions. The strip must be `M` vectors wide, and each batch must have `R`
    /// reflectors within the strip's rows.
    #[inline(always)]
    unsafe fn reflect<V: Simd<T>, const M: usize, const R: usize>(self) {
        let steps = self.groups.count * (GROUP / R);
        // SAFETY: the caller's promise; each batch is read only in its own rows.
        unsafe {
            let (mut last, mut weights) = (self.batch::<R>(steps, steps), [[V::zero(); M]; R]);
            for step in 0..=steps {
                let (next, mut products) = (self.batch::<R>(step, steps), [[V::zero(); M]; R]);
                let both = last.first.max(next.first)..last.end.min(next.end);
                // A batch has rows of its own at one end at most, since the one that starts later ends no sooner.
                let own = |batch: Batch<T>| match batch.first < both.start {
                    true => batch.first..batch.end.min(both.start),
                    false => batch.first.max(both.end)..batch.end,
                };
                self.pass::<V, M, R, true, false>(own(last), last, &weights, next, &mut products);
                self.pass::<V, M, R, false, true>(own(next), last, &weights, next, &mut products);
                let mut row = both.start;
                while row < both.end {
                    // The reflectors' ones are summed apart: all the small terms would be rounded to their size.
                    let len = if row == both.start { GROUP } else { SUM_ROWS };
                    let (end, mut partial) = (both.end.min(row + len), [[V::zero(); M]; R]);
                    self.pass::<V, M, R, true, true>(row..end, last, &weights, next, &mut partial);
                    for j in 0..R {
                        for vector in 0..M {
                            products[j][vector] = products[j][vector].add(partial[j][vector]);
                        }
                    }
                    row = end;
                }
                if step == steps {
                    break;
                }
                (last, weights) = (next, [[V::zero(); M]; R]);
                for i in 0..R {
                    for j in 0..R {
                        let entry =
                            if self.adjoint { (*next.t.add(j + i * GROUP)).conj() } else { *next.t.add(i + j * GROUP) };
                        for vector in 0..M {
                            weights[i][vector] = weights[i][vector].add_times(products[j][vector], entry);
                        }
                    }
                }
            }
        }
    }

    /// In `rows`, subtracts the last V times `weights`, and then adds the next Vᴴ times the strip to `products`.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the strip and each batch that is used must have these `rows`.
    #[inline(always)]
    unsafe fn pass<V: Simd<T>, const M: usize, const R: usize, const SUBTRACTS: bool, const MULTIPLIES: bool>(
        self,
        rows: std::ops::Range<usize>,
        last: Batch<T>,
        weights: &[[V; M]; R],
        next: Batch<T>,
        products: &mut [[V; M]; R],
    ) {
        for row in rows {
            // SAFETY: the caller vouches for the rows.
            unsafe {
                let (line, mut entries) = (self.start.add(row * M * V::LANES), [V::zero(); M]);
                for vector in 0..M {
                    entries[vector] = V::load(line.add(vector * V::LANES));
                    if SUBTRACTS && MULTIPLIES && (vector * size_of::<V>()).is_multiple_of(64) {
                        prefetch(line.wrapping_add((ROWS_AHEAD * M + vector) * V::LANES));
                    }
                }
                if SUBTRACTS && MULTIPLIES {
                    prefetch(next.upcoming.wrapping_add(row * R));
                }
                if SUBTRACTS {
                    let mut by_im = [V::zero(); M];
                    for j in 0..R {
                        let v = *last.v.wrapping_add(row + j * last.stride);
                        for vector in 0..M {
                            entries[vector] = entries[vector].sub_product(weights[j][vector], V::splat_real(v.re()));
                        }
                        for vector in 0..M * usize::from(T::IS_COMPLEX) {
                            by_im[vector] = by_im[vector].add_product(weights[j][vector], V::splat_real(v.im()));
                        }
                    }
                    for vector in 0..M {
                        if T::IS_COMPLEX {
                            entries[vector] = entries[vector].sub(by_im[vector].times_i());
                        }
                        entries[vector].store(line.add(vector * V::LANES));
                    }
                }
                for j in 0..R * usize::from(MULTIPLIES) {
                    let v = *next.v.wrapping_add(row + j * next.stride);
                    for vector in 0..M {
                        products[j][vector] = products[j][vector].add_product(entries[vector], V::splat_real(v.re()));
                    }
                    for vector in 0..M * usize::from(T::IS_COMPLEX) {
                        let turned = entries[vector].times_i();
                        products[j][vector] = products[j][vector].sub_product(turned, V::splat_real(v.im()));
                    }
                }
            }
        }
    }
}
