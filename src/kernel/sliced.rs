//! A sparse matrix in slices of 16 rows, each stored column by column so that a row is a SIMD lane.
//!
//! The product is bound by memory, so a slice stores as little as it can. Indices count from the slice's
//! leftmost column and mostly fit 16 bits. Entries that lie on a few diagonals need one index for all 16 rows
//! and no gather. A slice that repeats an earlier one further right, as in a stencil, stores nothing.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Range;

use super::Isa;
use super::simd::{Leaf, Simd};
use crate::machine::{Buffer, OutOfMemory, zeroed};
use crate::matrix::Real;

/// The rows in a slice.
pub const SLICE: usize = 16;

/// Compressed rows, with ascending columns in each.
#[derive(Clone, Copy)]
pub struct SparseRows<'a, T> {
    pub starts: &'a [usize],
    pub columns: &'a [u32],
    pub values: &'a [T],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Indexing {
    /// One index in `wide` for each step; lane l reads l places further.
    Diagonals,
    /// As `Diagonals`, and all lanes of a step have one value.
    Uniform,
    /// 16 indices in `narrow` for each step.
    Narrow,
    /// 16 indices in `wide` for each step.
    Wide,
}

/// All that it reads of x lies in `base..base + span`.
#[derive(Clone, Copy, Debug)]
struct Slice {
    indexing: Indexing,
    steps: u32,
    base: u32,
    span: u32,
    first_index: usize,
    first_value: usize,
}

/// Consecutive rows of a matrix. Short rows are padded with zeros.
#[derive(Debug)]
pub struct Slices<T> {
    slices: Vec<Slice>,
    values: Buffer<T>,
    narrow: Vec<u16>,
    wide: Vec<u32>,
    cols: usize,
}

impl<'a, T: Real> SparseRows<'a, T> {
    fn len(self) -> usize {
        self.starts.len() - 1
    }

    fn slice(self, index: usize) -> Self {
        Self { starts: &self.starts[index * SLICE..=self.len().min((index + 1) * SLICE)], ..self }
    }

    fn entries(self) -> Range<usize> {
        self.starts[0]..self.starts[self.len()]
    }

    fn columns_of(self, row: usize) -> &'a [u32] {
        &self.columns[self.starts[row]..self.starts[row + 1]]
    }

    fn values_of(self, row: usize) -> &'a [T] {
        &self.values[self.starts[row]..self.starts[row + 1]]
    }

    fn longest_row(self) -> usize {
        (0..self.len()).max_by_key(|&row| self.starts[row + 1] - self.starts[row]).unwrap_or(0)
    }

    /// Equal for slices that repeat each other, and seldom otherwise.
    fn fingerprint(self) -> u64 {
        let (values, columns) = (&self.values[self.entries()], &self.columns[self.entries()]);
        let samples = (0..values.len()).step_by(values.len() / 5 + 1);
        samples.fold(values.len() as u64, |hash, at| {
            let column = u64::from(columns[at].wrapping_sub(columns[0]));
            (hash.rotate_left(23) ^ values[at].to_f64().to_bits() ^ column).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        })
    }

    /// How much further right this slice repeats `earlier`, if it does.
    fn shift_from(self, earlier: Self) -> Option<i64> {
        /// Without an early exit, the loop is vectorised.
        fn agree<X: Copy>(ours: &[X], theirs: &[X], test: impl Fn(X, X) -> bool) -> bool {
            ours.len() == theirs.len() && ours.iter().zip(theirs).fold(true, |all, (&a, &b)| all & test(a, b))
        }
        let (ours, theirs) = (&self.columns[self.entries()], &earlier.columns[earlier.entries()]);
        let shift = i64::from(*ours.first()?) - i64::from(*theirs.first()?);
        let repeats = agree(self.starts, earlier.starts, |a, b| a - self.starts[0] == b - earlier.starts[0])
            && agree(ours, theirs, |a, b| a.wrapping_sub(b) == shift as u32)
            && agree(&self.values[self.entries()], &earlier.values[earlier.entries()], |a, b| a == b);
        repeats.then_some(shift)
    }

    /// The columns that the slice reads, if all its entries lie on the diagonals of its longest row.
    fn diagonal_reach(self, cols: usize) -> Option<Range<usize>> {
        let longest = self.longest_row();
        let model = self.columns_of(longest);
        let reach = (*model.first()? as usize).checked_sub(longest)?..*model.last()? as usize - longest + SLICE;
        let follows_model = |row: usize| {
            let mut diagonals = model.iter().map(|&col| col as usize - longest + row);
            self.columns_of(row).iter().all(|&col| diagonals.any(|diagonal| diagonal == col as usize))
        };
        (reach.end <= cols && (0..self.len()).all(follows_model)).then_some(reach)
    }

    /// Whether all 16 rows have the same values.
    fn is_uniform(self) -> bool {
        self.len() == SLICE && (1..SLICE).all(|row| self.values_of(row) == self.values_of(0))
    }

    fn reach(self) -> Range<usize> {
        let rows = || (0..self.len()).map(|row| self.columns_of(row));
        let first = rows().filter_map(|row| row.first()).min().map_or(0, |&col| col as usize);
        first..rows().filter_map(|row| row.last()).max().map_or(0, |&col| col as usize + 1)
    }
}

impl<T: Real> Slices<T> {
    /// Converts `rows` of a matrix with `cols` columns, which must be fewer than 2³².
    pub fn new(rows: SparseRows<T>, cols: usize) -> Result<Self, OutOfMemory> {
        assert!(u32::try_from(cols).is_ok());
        let count = rows.len().div_ceil(SLICE);
        let (mut slices, mut originals) = (Vec::<Slice>::with_capacity(count), Vec::new());
        let mut seen = HashMap::new();
        let [mut values, mut narrow, mut wide] = [0; 3];
        for index in 0..count {
            let ours = rows.slice(index);
            let earlier = seen.entry(ours.fingerprint()).or_insert(index);
            if let Some(&model) = slices.get(*earlier)
                && let Some(shift) = ours.shift_from(rows.slice(*earlier))
                && let Ok(base) = u32::try_from(i64::from(model.base) + shift)
                && base as usize + model.span as usize <= cols
            {
                slices.push(Slice { base, ..model });
                continue;
            }
            *earlier = index;
            let steps = ours.columns_of(ours.longest_row()).len();
            let (indexing, reach, indices, per_step) = match (ours.diagonal_reach(cols), ours.reach()) {
                (Some(reach), _) if ours.is_uniform() => (Indexing::Uniform, reach, &mut wide, 1),
                (Some(reach), _) => (Indexing::Diagonals, reach, &mut wide, 1),
                (None, reach) if reach.len() <= 1 << 16 => (Indexing::Narrow, reach, &mut narrow, SLICE),
                (None, reach) => (Indexing::Wide, reach, &mut wide, SLICE),
            };
            assert!(reach.end <= cols && (steps == 0 || !reach.is_empty()));
            let (base, span) = (reach.start as u32, reach.len() as u32);
            slices.push(Slice {
                indexing,
                steps: steps as u32,
                base,
                span,
                first_index: *indices,
                first_value: values,
            });
            originals.push(index);
            *indices += steps * per_step;
            values += steps * SLICE;
        }
        let mut converted =
            Self { slices, values: Buffer::zeroed(values)?, narrow: zeroed(narrow)?, wide: zeroed(wide)?, cols };
        originals.into_iter().for_each(|index| converted.fill(converted.slices[index], rows.slice(index)));
        Ok(converted)
    }

    /// The assertions keep the product inside x even if the columns were not in order.
    fn fill(&mut self, slice: Slice, rows: SparseRows<T>) {
        let steps = slice.steps as usize;
        let values = self.values[slice.first_value..][..steps * SLICE].as_chunks_mut::<SLICE>().0;
        if matches!(slice.indexing, Indexing::Diagonals | Indexing::Uniform) {
            let (longest, diagonals) = (rows.longest_row(), &mut self.wide[slice.first_index..][..steps]);
            for (diagonal, &col) in diagonals.iter_mut().zip(rows.columns_of(longest)) {
                *diagonal = col - longest as u32 - slice.base;
                assert!(*diagonal as usize + SLICE <= slice.span as usize);
            }
            for row in 0..rows.len() {
                let mut step = 0;
                for (&col, &value) in rows.columns_of(row).iter().zip(rows.values_of(row)) {
                    while diagonals[step] + slice.base + row as u32 != col {
                        step += 1;
                    }
                    values[step][row] = value;
                    step += 1;
                }
            }
            return;
        }
        for row in 0..rows.len() {
            for (step, (&col, &value)) in rows.columns_of(row).iter().zip(rows.values_of(row)).enumerate() {
                let (index, at) = (col.wrapping_sub(slice.base), slice.first_index + step * SLICE + row);
                assert!(index < slice.span);
                values[step][row] = value;
                match slice.indexing {
                    Indexing::Narrow => self.narrow[at] = index as u16,
                    _ => self.wide[at] = index,
                }
            }
        }
    }

    /// The memory that a product reads, besides its vectors.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.slices) + size_of_val(&*self.values) + size_of_val(&*self.narrow) + size_of_val(&*self.wide)
    }
}

struct Multiply<'a, T> {
    matrix: &'a Slices<T>,
    slices: &'a [Slice],
    y: &'a mut [T],
    x: &'a [T],
}

/// The sums of a slice's rows, in as many vectors as it takes.
struct Sums<T, V>([V; SLICE / 2], PhantomData<T>);

impl<T: Real, V: Simd<T>> Sums<T, V> {
    /// # Safety
    /// The processor must have the instructions.
    #[inline(always)]
    unsafe fn zero() -> Self {
        // SAFETY: the caller's promise.
        Self([unsafe { V::zero() }; SLICE / 2], PhantomData)
    }

    #[inline(always)]
    fn plus(mut self, other: Self) -> Self {
        for vector in 0..SLICE / V::LANES {
            self.0[vector] = self.0[vector].add(other.0[vector]);
        }
        self
    }

    /// # Safety
    /// `to` must hold 16 scalars.
    #[inline(always)]
    unsafe fn store(self, to: *mut T) {
        for vector in 0..SLICE / V::LANES {
            // SAFETY: the caller's promise.
            unsafe { self.0[vector].store(to.add(vector * V::LANES)) };
        }
    }

    /// # Safety
    /// `x` must hold 16 scalars.
    #[inline(always)]
    unsafe fn add_multiple(&mut self, factor: T, x: *const T) {
        for vector in 0..SLICE / V::LANES {
            // SAFETY: the caller's promise.
            let (a, b) = unsafe { (V::splat_real(factor), V::load(x.add(vector * V::LANES))) };
            self.0[vector] = self.0[vector].add_product(a, b);
        }
    }

    /// # Safety
    /// Both addresses must hold 16 scalars.
    #[inline(always)]
    unsafe fn add_products(&mut self, values: *const T, x: *const T) {
        for vector in 0..SLICE / V::LANES {
            // SAFETY: the caller's promise.
            let (a, b) = unsafe { (V::load(values.add(vector * V::LANES)), V::load(x.add(vector * V::LANES))) };
            self.0[vector] = self.0[vector].add_product(a, b);
        }
    }

    /// Gathers by scalar loads, which many processors run faster than their gather instructions.
    ///
    /// # Safety
    /// `values` and `indices` must hold 16 entries for each step, and the indices must lie in `x`.
    #[inline(always)]
    unsafe fn add_gathered<Index: Copy + Into<u32>>(
        &mut self,
        steps: usize,
        values: *const T,
        indices: *const Index,
        x: *const T,
    ) {
        for step in 0..steps {
            let mut gathered = [T::ZERO; SLICE];
            // SAFETY: the caller's promise.
            unsafe {
                for lane in 0..SLICE {
                    gathered[lane] = *x.add((*indices.add(step * SLICE + lane)).into() as usize);
                }
                self.add_products(values.add(step * SLICE), gathered.as_ptr());
            }
        }
    }
}

impl<T: Real> Leaf<T> for Multiply<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let Self { matrix, slices, y, x } = self;
        let (values, narrow, wide) = (matrix.values.as_ptr(), matrix.narrow.as_ptr(), matrix.wide.as_ptr());
        for (slice, y) in slices.iter().zip(y.chunks_mut(SLICE)) {
            let (steps, first) = (slice.steps as usize, slice.first_index);
            // SAFETY: `Slices::new` made room for each step, and kept its indices among the columns, which `x` covers.
            unsafe {
                let (values, x) = (values.add(slice.first_value), x.as_ptr().add(slice.base as usize));
                let mut sums = Sums::<T, V>::zero();
                match slice.indexing {
                    Indexing::Diagonals => {
                        for step in 0..steps {
                            sums.add_products(values.add(step * SLICE), x.add(*wide.add(first + step) as usize));
                        }
                    }
                    Indexing::Uniform => {
                        // With so few loads, one chain of sums would wait for itself.
                        let (mut others, index) = (Sums::zero(), wide.add(first));
                        for step in (1..steps).step_by(2) {
                            sums.add_multiple(*values.add((step - 1) * SLICE), x.add(*index.add(step - 1) as usize));
                            others.add_multiple(*values.add(step * SLICE), x.add(*index.add(step) as usize));
                        }
                        if steps % 2 == 1 {
                            sums.add_multiple(*values.add((steps - 1) * SLICE), x.add(*index.add(steps - 1) as usize));
                        }
                        sums = sums.plus(others);
                    }
                    Indexing::Narrow => sums.add_gathered(steps, values, narrow.add(first), x),
                    Indexing::Wide => sums.add_gathered(steps, values, wide.add(first), x),
                }
                if y.len() == SLICE {
                    sums.store(y.as_mut_ptr());
                } else {
                    let mut ragged = [T::ZERO; SLICE];
                    sums.store(ragged.as_mut_ptr());
                    y.copy_from_slice(&ragged[..y.len()]);
                }
            }
        }
    }
}

impl Isa {
    /// The rows of `matrix` · x from `first_row` on, which must start a slice, as many as fill `y`.
    pub fn multiply_slices<T: Real>(self, matrix: &Slices<T>, first_row: usize, y: &mut [T], x: &[T]) {
        assert!(x.len() == matrix.cols && first_row.is_multiple_of(SLICE));
        let slices = &matrix.slices[first_row / SLICE..][..y.len().div_ceil(SLICE)];
        // SAFETY: x covers the columns.
        unsafe { self.run(Multiply { matrix, slices, y, x }) }
    }
}
