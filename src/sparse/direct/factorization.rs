//! The walk up the tree: scaling, and the assembly of each front.

use std::sync::Mutex;

use super::Kind;
use super::analysis::{Analysis, Front, Place};
use super::elimination::{Eliminator, Panel, Pivots, Sharing};
use super::spares::Spares;
use super::tree::Tree;
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::{Real, Scalar};
use crate::sparse::{Csr, Error};

/// Past this size of a multiplier, half of the digits are at stake.
const DOUBTFUL_GROWTH: f64 = 1e8;

pub struct Factors<T: Scalar> {
    pub values: Vec<T>,
    /// For each step, the one in its panel that it was exchanged with.
    pub exchanges: Vec<u32>,
    /// Under the diagonal of D⁻¹.
    pub beside: Vec<T>,
    /// The powers of two by which the rows and the columns were multiplied.
    pub scales: Option<[Vec<T::Real>; 2]>,
    pub pivots: Pivots,
}

/// The panels of an update. Each holds its sides one after the other.
type Update<T> = Vec<Vec<T>>;

/// A task's parts of the factors, and how it ended.
struct Part<'a, T> {
    values: &'a mut [T],
    exchanges: &'a mut [u32],
    beside: &'a mut [T],
    outcome: Result<Pivots, Error>,
}

struct Assembly<'a, T> {
    analysis: &'a Analysis,
    entries: &'a [T],
    updates: Vec<Mutex<Update<T>>>,
    least_pivot: f64,
    spares: Spares<T>,
}

/// The nearest power of two, within the range of `R`.
fn power_of_two<R: Real>(scale: f64) -> R {
    let bounded = scale.clamp(R::MIN_POSITIVE.to_f64(), 1.0 / R::MIN_POSITIVE.to_f64());
    R::from_f64(f64::from_bits((bounded * std::f64::consts::SQRT_2).to_bits() & 0x7ff << 52))
}

/// Ruiz's iteration brings the largest entry of each row and column near 1. It starts from the matching's scales.
fn equilibrate<T: Scalar>(matrix: &Csr<T>, analysis: &Analysis) -> Result<[Vec<T::Real>; 2], Error> {
    let order = matrix.rows();
    let mut scales = analysis.scales.clone().unwrap_or_else(|| [vec![1.0; order], vec![1.0; order]]);
    let symmetrise = |[rows, cols]: &mut [Vec<f64>; 2]| {
        for (row, col) in rows.iter_mut().zip(cols).filter(|_| analysis.kind != Kind::Lu) {
            *row = row.sqrt() * col.sqrt();
            *col = *row;
        }
    };
    symmetrise(&mut scales);
    for _ in 0..20 {
        let mut largest = [zeroed::<f64>(order)?, zeroed::<f64>(order)?];
        for row in 0..order {
            for (col, value) in matrix.iter_row(row) {
                let size = value.abs1().to_f64() * scales[0][row] * scales[1][col];
                (largest[0][row], largest[1][col]) = (largest[0][row].max(size), largest[1][col].max(size));
            }
        }
        if largest.iter().flatten().all(|size| !size.is_normal() || (0.03..=4.0).contains(size)) {
            break;
        }
        let pairs = scales.iter_mut().flatten().zip(largest.iter().flatten());
        pairs.filter(|(_, size)| size.is_normal()).for_each(|(scale, size)| *scale /= size.sqrt());
        symmetrise(&mut scales);
    }
    Ok(scales.map(|scales| scales.into_iter().map(power_of_two).collect()))
}

impl<T: Scalar> Factors<T> {
    /// Takes over the memory of `earlier` factors of the same analysis.
    pub fn new(
        ctx: Ctx,
        analysis: &Analysis,
        matrix: &Csr<T>,
        least_pivot: f64,
        earlier: Option<Self>,
    ) -> Result<Self, Error> {
        let (order, kind) = (matrix.rows(), analysis.kind);
        let scales = (kind != Kind::Cholesky).then(|| equilibrate(matrix, analysis)).transpose()?;
        let scaled = |[rows, cols]: &[Vec<T::Real>; 2]| {
            matrix.map(ctx, |row, col, value| value.scale(rows[row]).scale(cols[col]))
        };
        let entries = scales.as_ref().map(scaled).transpose()?.map(|scaled| scaled.values);
        let mut values = earlier.map_or_else(|| zeroed(analysis.stored_entries()), |earlier| Ok(earlier.values))?;
        let (mut exchanges, mut beside) = (zeroed(order)?, zeroed(order)?);

        let overhead = ctx.parameters().direct.front_flops as f64;
        let tree = Tree::new::<T>(ctx, analysis, |front| analysis.sides() as f64 * front.flops() + overhead);
        let mut rest = (&mut values[..], &mut exchanges[..], &mut beside[..]);
        let parts = tree.tasks.iter().map(|task| {
            let total = |len: fn(&Front) -> usize| analysis.fronts[task.fronts.clone()].iter().map(len).sum::<usize>();
            let (stored, steps) = (total(|front| front.values.len()), total(Front::width));
            let [values, beside] = [rest.0.split_off_mut(..stored), rest.2.split_off_mut(..steps)].map(Option::unwrap);
            Mutex::new(Part {
                values,
                exchanges: rest.1.split_off_mut(..steps).unwrap(),
                beside,
                outcome: Ok(Pivots::default()),
            })
        });
        let parts: Vec<_> = parts.collect();
        let assembly = Assembly {
            analysis,
            entries: entries.as_ref().unwrap_or(&matrix.values),
            updates: analysis.fronts.iter().map(|_| Mutex::default()).collect(),
            // Single precision gives up the same share of its digits.
            least_pivot: least_pivot.max(f64::EPSILON).powf(T::Real::EPSILON.to_f64().log(f64::EPSILON)),
            spares: Spares::default(),
        };
        tree.upwards(ctx, &|task| {
            let (part, task) = (&mut *parts[task].lock().unwrap(), &tree.tasks[task]);
            let sharing = Sharing { ctx: ctx.sequential(), is_shared: task.is_shared };
            part.outcome = task.fronts.clone().try_fold(Pivots::default(), |pivots, index| {
                let front = &analysis.fronts[index];
                let values = part.values.split_off_mut(..front.values.len()).unwrap();
                let records =
                    part.exchanges.split_off_mut(..front.width()).zip(part.beside.split_off_mut(..front.width()));
                Ok(pivots + assembly.factor_front(sharing, index, values, records.unwrap())?)
            });
            part.outcome.is_ok()
        });
        assembly.spares.release(usize::MAX);
        let mut outcomes = parts.into_iter().map(|part| part.into_inner().unwrap().outcome);
        let pivots = outcomes.try_fold(Pivots::default(), |all, own| own.map(|own| all + own))?;
        Ok(Self { values, exchanges, beside, scales, pivots })
    }

    /// Whether better pivots might have been found.
    pub fn is_doubtful(&self) -> bool {
        self.pivots.perturbed > 0 || self.pivots.growth > DOUBTFUL_GROWTH.min(T::Real::EPSILON.to_f64().sqrt().recip())
    }
}

impl<T: Scalar> Assembly<'_, T> {
    fn factor_front(
        &self,
        sharing: Sharing,
        index: usize,
        mut values: &mut [T],
        (exchanges, beside): (&mut [u32], &mut [T]),
    ) -> Result<Pivots, Error> {
        let (analysis, front) = (self.analysis, &self.analysis.fronts[index]);
        let (order, sides) = (front.order(), analysis.sides());
        let update_cols =
            (front.width()..order).step_by(analysis.panel).map(|first| first..order.min(first + analysis.panel));
        let len = |cols: &std::ops::Range<usize>| sides * cols.len() * (order - cols.start);
        let mut update: Update<T> =
            update_cols.clone().map(|cols| self.spares.take(len(&cols))).collect::<Result<_, _>>()?;
        let own = analysis.panels(front).map(|cols| Panel {
            height: order - cols.start,
            values: values.split_off_mut(..len(&cols)).unwrap(),
            cols,
        });
        let later =
            update_cols.zip(&mut update).map(|(cols, values)| Panel { height: order - cols.start, values, cols });
        let mut panels: Vec<_> = own.chain(later).collect();
        // Memory peaks near the root, where the factors are nearly whole and few updates are still to come.
        if analysis.is_near_root(front) {
            self.spares.release(front.values.len());
        }
        // Fresh memory needs this too: a page that is read before it is written is faulted in twice.
        sharing.for_each(&mut panels, |panel| panel.values.fill(T::ZERO));

        for &Place { entry, row, col } in analysis.places(index) {
            let (low, high) = (row.min(col) as usize, row.max(col) as usize);
            let panel = panels.partition_point(|panel| panel.cols.end <= low);
            panels[panel].column(usize::from(row < col), low)[high - low] = self.entries[entry];
        }
        for child in analysis.children(front) {
            let (update, targets) =
                (std::mem::take(&mut *self.updates[child].lock().unwrap()), analysis.targets(&analysis.fronts[child]));
            let runs = runs(targets);
            sharing.for_each(&mut panels, |panel| self.extend_and_add(panel, &update, targets, &runs));
            update.into_iter().for_each(|panel| self.spares.give(panel));
        }

        let eliminator = Eliminator { sharing, kind: analysis.kind, least_pivot: self.least_pivot };
        let mut pivots = Pivots::default();
        for (done, cols) in analysis.panels(front).enumerate() {
            let (panel, later) = panels[done..].split_first_mut().unwrap();
            let outcome = eliminator.eliminate(panel, later, &mut exchanges[cols.clone()], &mut beside[cols.clone()]);
            pivots = pivots
                + outcome.map_err(|error| match error {
                    Error::NotPositive(col) => {
                        Error::NotPositive(analysis.cols[front.steps.start + cols.start + col] as usize)
                    }
                    other => other,
                })?;
        }
        *self.updates[index].lock().unwrap() = update;
        Ok(pivots)
    }

    /// Adds those columns of a child's update that fall into `panel`.
    fn extend_and_add(&self, panel: &mut Panel<T>, update: &Update<T>, targets: &[u32], runs: &[u32]) {
        let (order, width) = (targets.len(), self.analysis.panel);
        let [first, end] = [panel.cols.start, panel.cols.end]
            .map(|bound| targets.partition_point(|&target| (target as usize) < bound));
        for (side, col) in (0..self.analysis.sides()).flat_map(|side| (first..end).map(move |col| (side, col))) {
            let (source, top, own) = (&update[col / width], col - col % width, targets[col] as usize);
            let (height, to) = (order - top, panel.column(side, own));
            let from = &source[(side * height.min(width) + col - top) * height..][col - top..height];
            if runs.is_empty() {
                from.iter().zip(&targets[col..]).for_each(|(&value, &target)| to[target as usize - own] += value);
                continue;
            }
            let mut row = col;
            for &end in &runs[runs.partition_point(|&end| end as usize <= col)..] {
                let run = &from[row - col..end as usize - col];
                to[targets[row] as usize - own..].iter_mut().zip(run).for_each(|(sum, &value)| *sum += value);
                row = end as usize;
            }
        }
    }
}

/// Where each run of consecutive targets ends, if the runs are long enough for vectors.
fn runs(targets: &[u32]) -> Vec<u32> {
    let ends = || (1..=targets.len()).filter(|&end| targets.get(end) != Some(&(targets[end - 1] + 1)));
    if targets.len() >= 32 && 8 * ends().count() <= targets.len() {
        ends().map(|end| end as u32).collect()
    } else {
        Vec::new()
    }
}
