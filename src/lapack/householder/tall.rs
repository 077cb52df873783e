//! Long reflectors on a few columns, as in tall least squares. The threads keep their rows, and meet once for each.

use std::ops::Range;

use crate::context::Ctx;
use crate::matrix::{MatMut, Scalar, VecRef};

/// The most columns.
pub const FEW_COLS: usize = 8;

/// One reflector, with the rows of C that it meets.
#[derive(Clone, Copy)]
pub struct Placed<'a, T> {
    pub tau: T,
    /// The row of the one.
    pub head: usize,
    /// The row at which the tail starts.
    pub first: usize,
    pub tail: VecRef<'a, T>,
}

impl<'a, T: Scalar> Placed<'a, T> {
    /// The one and the tail as far as they lie in `rows`, in which their own rows are then counted.
    fn within(self, rows: Range<usize>) -> (Option<usize>, Range<usize>, VecRef<'a, T>) {
        let end = self.first + self.tail.len();
        let [own, theirs] = [(self.first..end, &rows), (rows.clone(), &(self.first..end))]
            .map(|(range, frame)| [range.start, range.end].map(|row| row.clamp(frame.start, frame.end) - frame.start));
        (
            rows.contains(&self.head).then(|| self.head - rows.start),
            own[0]..own[1],
            self.tail.range(theirs[0]..theirs[1]),
        )
    }
}

/// Multiplies `c` by each of `reflectors` in turn.
pub fn apply_by_rows<'a, T: Scalar>(
    ctx: Ctx,
    mut reflectors: impl Iterator<Item = Placed<'a, T>> + Send,
    mut c: MatMut<T>,
) {
    let isa = ctx.isa();
    ctx.in_lockstep(|team| {
        let height = c.rows().div_ceil(team.threads()).next_multiple_of(16);
        let mut products = vec![[T::ZERO; FEW_COLS]; c.rows().div_ceil(height)];
        let mut pending: Option<(Placed<T>, [T; FEW_COLS])> = None;
        // Each step finishes one reflection, and takes the products for the next.
        while let next = reflectors.next()
            && (next.is_some() || pending.is_some())
        {
            team.step(c.reborrow().row_chunks(height).enumerate().zip(&mut products), |((index, mut c), products)| {
                let rows = index * height..index * height + c.rows();
                for col in 0..c.cols() {
                    let mut x = c.col(col);
                    if let Some((reflector, weights)) = pending {
                        let (head, met, tail) = reflector.within(rows.clone());
                        head.into_iter().for_each(|head| x[head] -= weights[col]);
                        isa.axpy(x.range(met), -weights[col], tail);
                    }
                    if let Some((head, met, tail)) = next.map(|reflector| reflector.within(rows.clone())) {
                        products[col] =
                            head.map_or(T::ZERO, |head| x[head]) + isa.dot(tail.conj_if(true), x.as_ref().range(met));
                    }
                }
            });
            let total = |col: usize| products.iter().fold(T::ZERO, |sum, products| sum + products[col]);
            pending = next.map(|reflector| (reflector, std::array::from_fn(|col| reflector.tau * total(col))));
        }
    });
}
