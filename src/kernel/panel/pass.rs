//! A pass down the rows of a panel, by one thread or by several.

use std::marker::PhantomData;

use crate::kernel::simd::{Leaf, Simd, opaque};
use crate::matrix::Scalar;

/// Runs `work(piece)` once for each piece below a count, perhaps side by side.
pub type Deal<'a> = &'a dyn Fn(usize, &(dyn Fn(usize) + Sync));

/// The threads that share the rows of a tall panel.
#[derive(Clone, Copy)]
pub struct PanelTeam<'a> {
    pub pieces: usize,
    pub deal: Deal<'a>,
}

/// Work on some vectors' worth of rows, which touches no other rows. Only a single vector is ever `MASKED`.
pub trait Pass<T: Scalar, V: Simd<T>>: Copy {
    /// # Safety
    /// The processor must have `V`'s instructions, and the panel must have so many vectors of rows from `row` on, or
    /// the lanes of `mask` if it is `MASKED`.
    unsafe fn rows<const VECTORS: usize, const MASKED: bool>(&mut self, row: usize, mask: V::Mask);

    /// Takes in what a copy found in the later rows from `first_row` on.
    #[inline(always)]
    fn merge(&mut self, _later: &Self, _first_row: usize) {}

    /// Covers the rows `row..end`, `UNROLL` vectors at a time while that many are left.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the panel must have these rows.
    #[inline(always)]
    unsafe fn run<const UNROLL: usize>(mut self, team: Option<PanelTeam>, mut row: usize, end: usize) -> Self {
        // SAFETY: the caller vouches for the rows.
        unsafe {
            if let Some(team) = team {
                return V::call(Shared::<T, V, Self, UNROLL> {
                    pass: self,
                    team: Some(team),
                    row,
                    end,
                    kinds: PhantomData,
                });
            }
            let mask = V::mask((end - row) % V::LANES);
            while row + UNROLL * V::LANES <= end {
                self.rows::<UNROLL, false>(row, mask);
                row = opaque(row + UNROLL * V::LANES);
            }
            while UNROLL > 1 && row + V::LANES <= end {
                self.rows::<1, false>(row, mask);
                row = opaque(row + V::LANES);
            }
            if row < end {
                self.rows::<1, true>(row, mask);
            }
            self
        }
    }
}

/// A pass that a team shares or, without one, a piece of it.
struct Shared<'a, T, V, P, const UNROLL: usize> {
    pass: P,
    team: Option<PanelTeam<'a>>,
    row: usize,
    end: usize,
    kinds: PhantomData<(T, V)>,
}

/// A pass, and where the pieces leave their copies of it.
struct Copies<P>(P, *mut Option<P>);

// SAFETY: each piece works on rows of its own, and writes only its own copy.
unsafe impl<P> Sync for Copies<P> {}

impl<T: Scalar, V: Simd<T>, P: Pass<T, V>, const UNROLL: usize> Leaf<T> for Shared<'_, T, V, P, UNROLL> {
    type Output = P;

    #[inline(always)]
    unsafe fn run<Same: Simd<T>>(self) -> P {
        let Self { pass, team, row, end, .. } = self;
        // SAFETY: the pieces cover the rows once, and `deal` returns only when each has written its copy.
        unsafe {
            let Some(team) = team else { return pass.run::<UNROLL>(None, row, end) };
            let (pieces, mut storage) = (team.pieces, vec![None; team.pieces]);
            let copies = &Copies(pass, storage.as_mut_ptr());
            // Edges that stay put from pass to pass keep each piece in one core's cache.
            let edge = |piece: usize| (end * piece / pieces).next_multiple_of(4 * V::LANES).clamp(row, end);
            (team.deal)(pieces, &|piece| {
                assert!(piece < pieces);
                let part =
                    Self { pass: copies.0, team: None, row: edge(piece), end: edge(piece + 1), kinds: PhantomData };
                copies.1.add(piece).write(Some(V::call(part)));
            });
            let mut merged = storage[0].expect("each piece is worked on");
            for (piece, copy) in storage.iter().enumerate().skip(1) {
                merged.merge(copy.as_ref().expect("each piece is worked on"), edge(piece));
            }
            merged
        }
    }
}

/// Multiplies a column by a factor.
#[derive(Clone, Copy)]
pub struct Scale<T> {
    pub column: *mut T,
    pub factor: T,
}

impl<T: Scalar, V: Simd<T>> Pass<T, V> for Scale<T> {
    #[inline(always)]
    unsafe fn rows<const VECTORS: usize, const MASKED: bool>(&mut self, row: usize, mask: V::Mask) {
        for vector in 0..VECTORS {
            // SAFETY: the rows lie in the column.
            unsafe {
                let at = self.column.add(row + vector * V::LANES);
                V::load_if::<MASKED>(at, mask).times(self.factor).store_if::<MASKED>(at, mask);
            }
        }
    }
}
