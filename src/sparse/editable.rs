//! A matrix that its owner goes on changing, while solvers keep the values that they were given.

use std::sync::Arc;

use super::assemble::checked;
use super::complex::Ready;
use super::{Csr, Error, Operator, Placement, Triplets};
use crate::context::Ctx;
use crate::matrix::Scalar;

/// It takes entries anywhere until its first use, which fixes the pattern.
pub struct Editable<T: Scalar> {
    /// The index of the first row and column.
    base: i64,
    /// The entries so far, while the pattern is open.
    open: Option<Triplets<T>>,
    csr: Arc<Csr<T>>,
    placement: Placement,
    /// Made by the first product with the present values.
    stored: Option<Ready<T>>,
}

impl<T: Scalar> Editable<T> {
    pub fn open(triplets: Triplets<T>, base: i64) -> Result<Self, Error> {
        Ok(Self { open: Some(triplets), ..Self::fixed(Triplets::new(0, 0)?.assemble()?, base) })
    }

    pub fn fixed((csr, placement): (Csr<T>, Placement), base: i64) -> Self {
        Self { base, open: None, csr: Arc::new(csr), placement, stored: None }
    }

    /// The present values, which no later change reaches.
    pub fn csr(&mut self) -> Result<&Arc<Csr<T>>, Error> {
        if let Some(triplets) = &self.open {
            *self = Self::fixed(triplets.assemble()?, self.base);
        }
        Ok(&self.csr)
    }

    pub fn operator(&mut self, ctx: Ctx) -> Result<Arc<dyn Operator<T::Real> + Send + Sync>, Error> {
        let stored = match self.stored.take() {
            Some(stored) => stored,
            None => Ready::new(ctx, self.csr()?.clone(), None)?,
        };
        Ok(self.stored.insert(stored).operator())
    }

    /// Adds all of `values` to a row, or none.
    pub fn add_to_row<I: Copy + Into<i64>>(
        &mut self,
        ctx: Ctx,
        row: I,
        columns: &[I],
        values: &[T],
    ) -> Result<(), Error> {
        let (base, row, entries) = (self.base, row.into(), columns.iter().map(|&col| col.into()).zip(values));
        if let Some(triplets) = &mut self.open {
            return triplets.extend(base, entries.map(|(col, &value)| (row, col, value)));
        }
        let slot = |csr: &Csr<T>, entry: usize, col: i64| {
            let own_row = checked("row", row, base, csr.rows(), entry)? as usize;
            match csr.row(own_row).0.binary_search(&checked("column", col, base, csr.cols(), entry)?) {
                Ok(at) => Ok(csr.starts[own_row] + at),
                Err(_) => Err(Error::BadIndex(format!("({row}, {col}) is not in the pattern, which is fixed by now"))),
            }
        };
        entries.clone().enumerate().try_for_each(|(entry, (col, _))| slot(&self.csr, entry, col).map(drop))?;
        let (csr, _) = self.unshared(ctx)?;
        for (entry, (col, &value)) in entries.enumerate() {
            let slot = slot(csr, entry, col)?;
            csr.values[slot] += value;
        }
        Ok(())
    }

    /// Replaces the values, which come in the order in which the entries first did.
    pub fn set_values(&mut self, ctx: Ctx, values: &[T]) -> Result<(), Error> {
        self.csr()?;
        let given = self.placement.given(&self.csr);
        if values.len() != given {
            return Err(Error::BadArgument(format!("the matrix was made of {given} entries, not {}", values.len())));
        }
        self.unshared(ctx).map(|(csr, placement)| placement.fill(csr, values))
    }

    /// Sets every value to zero, and keeps the pattern.
    pub fn clear(&mut self, ctx: Ctx) -> Result<(), Error> {
        self.unshared(ctx).map(|(csr, _)| csr.values.fill(T::ZERO))
    }

    fn unshared(&mut self, ctx: Ctx) -> Result<(&mut Csr<T>, &Placement), Error> {
        self.stored = None;
        if Arc::strong_count(self.csr()?) > 1 {
            // `make_mut` would copy too, but abort without memory.
            self.csr = Arc::new(self.csr.map(ctx, |_, _, value| value)?);
        }
        Ok((Arc::make_mut(&mut self.csr), &self.placement))
    }
}
