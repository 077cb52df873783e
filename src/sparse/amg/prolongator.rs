//! The map from a coarse level to the one above it.

use super::Chebyshev;
use super::aggregate::{NONE, Strength};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::Real;
use crate::sparse::pass::update;
use crate::sparse::precond::unit_scales;
use crate::sparse::{Csr, Error};

/// The vectors that a matrix nearly annuls, such as the rigid motions of a structure. Every level can represent them.
#[derive(Clone, Debug)]
pub struct NearNull<T> {
    count: usize,
    /// Row by row.
    values: Vec<T>,
    /// The node of each row, in ascending order, where nodes have several rows. Those stay in one aggregate.
    nodes: Option<Vec<u32>>,
}

impl<T: Real> NearNull<T> {
    /// `count` vectors whose elements are `value(row, vector)`, for nodes of `block_size` rows.
    pub fn from_fn(
        [rows, count]: [usize; 2],
        block_size: usize,
        value: impl Fn(usize, usize) -> T,
    ) -> Result<Self, Error> {
        let mut values = zeroed(rows.saturating_mul(count))?;
        for (row, values) in values.chunks_mut(count).enumerate() {
            values.iter_mut().enumerate().for_each(|(vector, element)| *element = value(row, vector));
        }
        let mut nodes = (block_size > 1).then(|| zeroed::<u32>(rows)).transpose()?;
        nodes.iter_mut().flatten().enumerate().for_each(|(row, node)| *node = (row / block_size) as u32);
        Ok(Self { count, values, nodes })
    }

    /// A constant for each of a node's `block_size` unknowns.
    pub fn constants(rows: usize, block_size: usize) -> Result<Self, Error> {
        let count = block_size.max(1);
        Self::from_fn([rows, count], count, |row, vector| if row % count == vector { T::ONE } else { T::ZERO })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn get(&self, row: usize, vector: usize) -> T {
        self.values[row * self.count + vector]
    }
}

/// The smoothed prolongator of a square matrix, and the near-null vectors of the coarse level.
pub fn prolongator<T: Real>(
    ctx: Ctx,
    matrix: &Csr<T>,
    smoother: &Chebyshev<T>,
    near_null: &NearNull<T>,
    threshold: f64,
    is_symmetric: bool,
) -> Result<(Csr<T>, NearNull<T>), Error> {
    let (weights, mut scales) = (smoother.weights(), zeroed(matrix.rows())?);
    update(ctx, &mut scales, [weights], |_, [weight]| weight.abs().sqrt());
    let strength = Strength::new(ctx, matrix, &scales, T::from_f64(threshold))?;
    let (aggregates, count) = match &near_null.nodes {
        None => strength.aggregates(ctx)?,
        Some(nodes) => aggregates_of_nodes(ctx, &strength, nodes)?,
    };
    let (tentative, coarse) = tentative(ctx, &aggregates, count, near_null)?;

    let damping = T::from_f64(4.0 / 3.0 / smoother.radius());
    // Smoothing a row that touches everything would make the next level dense.
    let longest = 100 + 20 * matrix.entries() / matrix.rows().max(1);
    let shape = [matrix.rows(), tentative.cols()];
    let smoothed = Csr::from_sums(ctx.for_bytes(4 * matrix.bytes()), shape, 0, |row, sum, _| {
        let (factor, own, mut kept) = (-damping * weights[row], near_null.get(row, 0), T::ONE);
        if matrix.row_len(row) <= longest {
            // Weak couplings move to the diagonal. That keeps P sparse, and can preserve one near-null vector.
            let may_lump = near_null.count == 1 && own != T::ZERO;
            for (col, value) in matrix.iter_row(row) {
                if !may_lump {
                    sum.add(factor * value, tentative.row(col));
                    continue;
                }
                let smoothing = if strength.of(col, value) < strength.bars[row] {
                    T::ZERO
                } else if is_symmetric {
                    value
                } else {
                    // Convection moves there too: smoothing with it would cost the next level its diagonal dominance.
                    shared_part(value, matrix.get(col, row))
                };
                if smoothing != T::ZERO {
                    sum.add(factor * smoothing, tentative.row(col));
                }
                if smoothing != value {
                    kept += factor * (value - smoothing) * near_null.get(col, 0) / own;
                }
            }
        }
        sum.add(kept, tentative.row(row));
    })?;
    Ok((smoothed, coarse))
}

/// What a coupling has in common with its mirror image, which is the diffusion in an upwind scheme.
fn shared_part<T: Real>(value: T, mirrored: T) -> T {
    value.max(mirrored.min(T::ZERO)).min(mirrored.max(T::ZERO))
}

/// Aggregates the graph whose couplings are the sums over the blocks of two nodes, and gives each row's aggregate.
fn aggregates_of_nodes<T: Real>(ctx: Ctx, strength: &Strength<T>, nodes: &[u32]) -> Result<(Vec<u32>, usize), Error> {
    let &Strength { matrix, scales, threshold, .. } = strength;
    let count = nodes.last().map_or(0, |&last| last as usize + 1);
    let graph = Csr::from_sums(ctx.for_bytes(matrix.bytes()), [count; 2], 0, |node, sum, _| {
        let first = nodes.partition_point(|&other| (other as usize) < node);
        for row in (first..nodes.len()).take_while(|&row| nodes[row] as usize == node) {
            matrix
                .iter_row(row)
                .for_each(|(col, value)| sum.add(scales[row], (&[nodes[col]], &[strength.of(col, value)])));
        }
    })?;
    let scales = unit_scales(ctx, &graph.diagonal(ctx)?)?;
    let (of_node, aggregates) = Strength::new(ctx, &graph, &scales, threshold)?.aggregates(ctx)?;
    let mut of_row = zeroed(nodes.len())?;
    of_row.iter_mut().zip(nodes).for_each(|(aggregate, &node)| *aggregate = of_node[node as usize]);
    Ok((of_row, aggregates))
}

/// Factors the near-null vectors as Q R on each aggregate: the Q's are the prolongator, the R's the coarse vectors.
fn tentative<T: Real>(
    ctx: Ctx,
    aggregates: &[u32],
    count: usize,
    near_null: &NearNull<T>,
) -> Result<(Csr<T>, NearNull<T>), Error> {
    let width = near_null.count;
    let members = || aggregates.iter().enumerate().filter(|(_, of)| **of != NONE).map(|(row, &of)| (row, of as usize));
    let (mut q, mut r) = (zeroed::<T>(near_null.values.len())?, zeroed::<f64>(count * width * width)?);
    q.copy_from_slice(&near_null.values);
    // Gram-Schmidt runs on all aggregates at once, so each step is a pass over the rows in their order.
    let dots = |q: &[T], one: usize, other: usize| {
        let mut sums = zeroed::<f64>(count)?;
        members().for_each(|(row, of)| sums[of] += q[row * width + one].to_f64() * q[row * width + other].to_f64());
        Ok::<_, Error>(sums)
    };
    let at = |aggregate: usize, row: usize, col: usize| (aggregate * width + row) * width + col;
    for vector in 0..width {
        for earlier in (0..vector).chain(0..vector) {
            let overlaps = dots(&q, earlier, vector)?;
            overlaps.iter().enumerate().for_each(|(of, overlap)| r[at(of, earlier, vector)] += overlap);
            for (row, of) in members() {
                let share = T::from_f64(overlaps[of]) * q[row * width + earlier];
                q[row * width + vector] -= share;
            }
        }
        let mut factors = dots(&q, vector, vector)?;
        for (of, factor) in factors.iter_mut().enumerate() {
            // On a small aggregate a vector may depend on the others, and then gets no coarse unknown.
            let removed: f64 = (0..vector).map(|earlier| r[at(of, earlier, vector)].powi(2)).sum();
            let is_new = *factor > (100.0 * T::EPSILON.to_f64()).powi(2) * removed;
            (r[at(of, vector, vector)], *factor) =
                if is_new { (factor.sqrt(), factor.sqrt().recip()) } else { (0.0, 0.0) };
        }
        members().for_each(|(row, of)| q[row * width + vector] *= T::from_f64(factors[of]));
    }

    let r = &r;
    let kept = |of: usize| (0..width).filter(move |&vector| r[at(of, vector, vector)] > 0.0);
    let mut firsts = zeroed::<usize>(count + 1)?;
    (0..count).for_each(|of| firsts[of + 1] = firsts[of] + kept(of).count());
    let (mut values, mut nodes) = (zeroed::<T>(firsts[count] * width)?, zeroed::<u32>(firsts[count])?);
    for (row, (of, vector)) in (0..count).flat_map(|of| kept(of).map(move |vector| (of, vector))).enumerate() {
        (0..width).for_each(|col| values[row * width + col] = T::from_f64(r[at(of, vector, col)]));
        nodes[row] = of as u32;
    }
    let len = |row: usize| match aggregates[row] {
        NONE => 0,
        of => firsts[of as usize + 1] - firsts[of as usize],
    };
    let prolongator = Csr::from_fn(ctx, [aggregates.len(), firsts[count]], len, |row, columns, values| {
        let of = aggregates[row] as usize;
        for (entry, vector) in (0..columns.len()).zip(kept(of)) {
            (columns[entry], values[entry]) = ((firsts[of] + entry) as u32, q[row * width + vector]);
        }
    })?;
    Ok((prolongator, NearNull { count: width, values, nodes: (width > 1).then_some(nodes) }))
}
