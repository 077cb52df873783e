//! A matrix polynomial on the cores and the GPUs, after Boratto, Alonso, Giménez and Lastovetsky, "Automatic tuning
//! to performance modelling of matrix polynomials on multicore and multi-GPU systems" (2016).
//!
//! A block of columns of Xᵏ needs only X and the same block of Xᵏ⁻¹, and a block of the result needs only those
//! blocks and all of B = Xˢ. So each processor keeps its own columns, and they meet once, to put B together.

use std::ops::Range;

use super::norms::log_norm;
use super::offload::{share_columns, start_horner, start_powers};
use super::slots::{INPUT, OUTPUT, Slot, Slots, Workspace};
use super::{Boxing, Error, MAX_DEGREE};
use crate::context::Ctx;
use crate::device::Body;
use crate::flow::run_kernel;
use crate::matrix::{MatMut, MatRef, Scalar, VecRef};

/// P = Σ cₖ·Xᵏ, with the coefficients from the constant term up. There must be 1 to `MAX_DEGREE` + 1 of them.
///
/// Here and in the other functions, the matrices must be stored by columns.
pub fn polyval<T: Scalar>(ctx: Ctx, p: MatMut<T>, coefficients: &[T], x: MatRef<T>) -> Result<(), Error> {
    assert!((1..=MAX_DEGREE + 1).contains(&coefficients.len()));
    log_norm(ctx, VecRef::from_slice(coefficients).as_column()).ok_or(Error::NotFinite)?;
    if x.is_empty() {
        return Ok(());
    }
    log_norm(ctx, x).ok_or(Error::NotFinite)?;
    evaluate(ctx, p, coefficients, x)
}

/// As `polyval`, for input that has been checked.
pub fn evaluate<T: Scalar>(ctx: Ctx, p: MatMut<T>, coefficients: &[T], x: MatRef<T>) -> Result<(), Error> {
    // Leading zeros would cost products, whose overflow could spoil a result that has none.
    let boxing = Boxing::best(coefficients.iter().rposition(|&each| each != T::ZERO).unwrap_or(0));
    let (weights, mut workspace) = (boxing.weights(coefficients), Workspace::new(x.rows(), boxing.workspace())?);
    let body: Body = &|kernel, operands| run_kernel(ctx, kernel, operands);
    let (ctx, own, mut offloads) = share_columns::<T>(ctx, x.rows(), boxing, body);
    let mut cores = Cores { slots: Slots::new(ctx, p, x, &mut workspace), boxing, weights: weights.as_ref() };
    cores.slots.may_use_devices = offloads.is_empty();
    let (b, mut lost) = (cores.power(boxing.size), Vec::new());

    // The columns of a device that fails go back to the cores, which still have all that went into them.
    start_powers(ctx, &mut offloads, x, cores.slots.get_mut(OUTPUT));
    cores.form_powers(own.clone());
    let is_b_new = b != INPUT && boxing.boxes > 1;
    if is_b_new {
        let failed = offloads.extract_if(.., |offload| !offload.fetch_highest_power(ctx, cores.slots.get_mut(b)));
        lost.extend(failed.map(|offload| offload.cols));
        lost.iter().for_each(|cols| cores.form_powers(cols.clone()));
    }
    start_horner(ctx, &mut offloads, is_b_new.then(|| cores.slots.get(b)), cores.weights);
    [own].into_iter().chain(lost).for_each(|cols| cores.sum_boxes(cols));
    for mut offload in offloads {
        if !offload.fetch_result(ctx, cores.slots.get_mut(OUTPUT)) {
            cores.form_powers(offload.cols.clone());
            cores.sum_boxes(offload.cols);
        }
    }
    cores.slots.finish(OUTPUT)
}

/// The cores' part of an evaluation.
struct Cores<'a, T> {
    slots: Slots<'a, T>,
    boxing: Boxing,
    weights: MatRef<'a, T>,
}

impl<T: Scalar> Cores<'_, T> {
    /// B lies last, out of the way of the boxes.
    fn power(&self, k: usize) -> Slot {
        match k {
            1 => INPUT,
            _ if k == self.boxing.size => self.boxing.workspace(),
            _ => k - 1,
        }
    }

    fn form_powers(&mut self, cols: Range<usize>) {
        self.slots.cols = cols;
        for k in 2..=self.boxing.size {
            self.slots.set_product(self.power(k), [INPUT, self.power(k - 1)]);
        }
    }

    fn sum_boxes(&mut self, cols: Range<usize>) {
        let powers: Vec<_> = (1..=self.boxing.size).map(|k| (self.power(k), T::Real::ONE)).collect();
        let boxes: Vec<Slot> = (OUTPUT..self.boxing.boxes).collect();
        self.slots.cols = cols;
        self.slots.combine(&boxes, &powers, self.weights);
        self.slots.horner(&boxes, T::ONE, self.power(self.boxing.size));
    }
}
