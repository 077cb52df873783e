//! A matrix polynomial. With devices the whole evaluation is one task program, so the powers stay where they were made.

use super::norms::{check_result, log_norm};
use super::slots::{INPUT, OUTPUT, Slot, Slots, Workspace};
use super::{Boxing, Error, MAX_DEGREE};
use crate::context::Ctx;
use crate::device::Array;
use crate::dispatch::{Request, may_use_devices};
use crate::flow::polynomial::{self, Shares};
use crate::flow::{Builder, Cut};
use crate::machine::scratch;
use crate::matrix::{MatMut, MatRef, Matrix, Scalar, VecRef};
use crate::runtime::Report;
use crate::tuning::{GpuModel, Routine, RoutineName};

/// Each term is a task. Past this many, each product goes to the devices by itself.
const MAX_TERMS: usize = 1 << 14;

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
pub fn evaluate<T: Scalar>(ctx: Ctx, mut p: MatMut<T>, coefficients: &[T], x: MatRef<T>) -> Result<(), Error> {
    // Leading zeros would cost products, whose overflow could spoil a result that has none.
    let boxing = Boxing::best(coefficients.iter().rposition(|&each| each != T::ZERO).unwrap_or(0));
    let weights = boxing.weights(coefficients);
    if may_use_devices(ctx, [x.rows(); 3]) && on_devices(ctx, p.reborrow(), boxing, weights.as_ref(), x).is_some() {
        return check_result(ctx, p.as_ref());
    }
    let mut workspace = Workspace::new(x.rows(), boxing.workspace())?;
    let mut slots = Slots::new(ctx, p, x, &mut workspace);
    // The highest power lies last, out of the way of the boxes.
    let power = |k: usize| match k {
        1 => INPUT,
        _ if k == boxing.size => boxing.workspace(),
        _ => k - 1,
    };
    (2..=boxing.size).for_each(|k| slots.set_product(power(k), [INPUT, power(k - 1)]));
    let powers: Vec<_> = (1..=boxing.size).map(|k| (power(k), T::Real::ONE)).collect();
    let boxes: Vec<Slot> = (OUTPUT..boxing.boxes).collect();
    slots.combine(&boxes, &powers, weights.as_ref());
    slots.horner(&boxes, T::ONE, power(boxing.size));
    slots.finish(OUTPUT)
}

/// It gets the devices that one of its products would. `None`, with nothing changed, if there are none.
#[cold]
fn on_devices<T: Scalar>(ctx: Ctx, p: MatMut<T>, boxing: Boxing, weights: MatRef<T>, x: MatRef<T>) -> Option<Report> {
    let order = (boxing.products() > 0 && weights.rows() * weights.cols() <= MAX_TERMS).then_some(x.rows())?;
    let weights: Vec<Vec<_>> =
        (0..boxing.boxes).map(|index| weights.col(index).iter().map(T::widened).collect()).collect();
    let request = Request::for_devices::<T>(ctx, Routine::Gemm, [order; 3], strips(order, boxing));
    let program = |builder: &mut Builder, cores, gpus: &[&GpuModel]| {
        let shares =
            Shares::new(ctx.profile(), RoutineName(T::PRECISION, Routine::Gemm), order, boxing.products(), cores, gpus);
        polynomial::evaluate(builder, order, &weights, &shares);
    };
    request.with_shared_job(&program, |job| {
        // Its pages stay untouched unless a strip comes home.
        let (mut workspace, tile) =
            (scratch::<T>((order * order).checked_mul(boxing.products())?)?, job.tiling.tile.min(order));
        let identity = Matrix::from_fn(tile, tile, |row, col| if row == col { T::ONE } else { T::ZERO });
        let between =
            workspace.chunks_mut(order * order).map(|workspace| MatMut::from_columns(workspace, order, order, order));
        let inputs = [identity.as_ref(), x].map(Array::shared).into_iter();
        Some(job.run(inputs.chain(between.map(Array::exclusive)).chain([Array::exclusive(p)]).collect::<Option<_>>()?))
    })
}

/// Each product is a task for each pair of strips, and each term one for each strip.
pub(super) fn strips(order: usize, boxing: Boxing) -> Cut {
    Cut::Strips { length: order, across: order, passes: boxing.products() + boxing.size * boxing.boxes / 4 }
}
