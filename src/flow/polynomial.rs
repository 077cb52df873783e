//! A matrix polynomial on the cores and the GPUs, after Boratto, Alonso, Giménez and Lastovetsky, "Automatic tuning
//! to performance modelling of matrix polynomials on multicore and multi-GPU systems" (2016).
//!
//! A strip of Xᵏ needs only X and the same strip of Xᵏ⁻¹, and a strip of the result needs only those and all of Xˢ.
//! So each processor keeps its own columns, and only X and Xˢ travel between them.

use std::mem::replace;
use std::ops::Range;

use super::blocks;
use super::builder::{Builder, COLS, read, scaled};
use super::view::View;
use crate::device::{Form, Grid, Kernel};
use crate::matrix::C64;
use crate::tuning::{GpuModel, Profile, RoutineName};

/// A small share that is a tenth too large costs a tenth of the time, while one a tenth too small costs next to nothing.
const CAUTION: f64 = 0.9;
/// With fewer columns than this, a core would only wait for memory.
const LEAST_CORE_COLUMNS: usize = 16;

/// How many columns each processor gets.
pub struct Shares {
    devices: Vec<usize>,
    cores: usize,
    for_each_core: usize,
}

impl Shares {
    /// By the time model of `products` calls of `gemm`. One of the `threads` is left to the copies.
    pub fn new(
        profile: &Profile,
        gemm: RoutineName,
        order: usize,
        products: usize,
        threads: usize,
        gpus: &[&GpuModel],
    ) -> Self {
        let split = profile.split(gemm, [order; 3], products, (threads - 1).max(1), gpus);
        let for_each_core = (CAUTION * split.cpu_share * order as f64) as usize / split.cores;
        let cores = if threads > 1 && for_each_core >= LEAST_CORE_COLUMNS { split.cores } else { 0 };
        // If the model would use no GPU, the caller has overruled it.
        let speeds = if split.cpu_share < 1.0 { split.gpu_shares } else { vec![1.0; gpus.len()] };
        let (rest, total) = ((order - cores * for_each_core) as f64, speeds.iter().sum::<f64>());
        let edge = |count: usize| (rest * speeds[..count].iter().sum::<f64>() / total).round() as usize;
        Self { devices: (0..gpus.len()).map(|index| edge(index + 1) - edge(index)).collect(), cores, for_each_core }
    }

    /// The same columns, with the cores' given to the devices in proportion.
    fn without_cores(&self) -> Self {
        let (given, freed) = (self.devices.iter().sum::<usize>().max(1), self.cores * self.for_each_core);
        let mut devices: Vec<_> = self.devices.iter().map(|width| width + width * freed / given).collect();
        devices[0] += self.devices.iter().sum::<usize>() + freed - devices.iter().sum::<usize>();
        Self { devices, cores: 0, for_each_core: 0 }
    }

    /// The strips, none wider than `tile`, and the device of each.
    fn strips(&self, tile: usize) -> Vec<(Range<usize>, Option<usize>)> {
        let owners = self.devices.iter().zip(0..).map(|(&width, device)| (width, Some(device)));
        let (mut strips, mut start) = (Vec::new(), 0);
        for (width, owner) in
            owners.chain((0..self.cores).map(|_| (self.for_each_core, None))).filter(|share| share.0 > 0)
        {
            let even = width.div_ceil(width.div_ceil(tile));
            strips.extend(blocks(width, even).map(|(_, cols)| (start + cols.start..start + cols.end, owner)));
            start += width;
        }
        strips
    }
}

/// `[I, X, X², ..., Xˢ, Q, ..., P]`: P = Q₀ + Xˢ·(Q₁ + Xˢ·(Q₂ + ...)), where `weights[j]` sums I, X, ..., Xˢ to Qⱼ.
///
/// The first array is an identity of one tile. After the powers come the partial sums, the innermost first.
pub fn evaluate(p: &mut Builder, order: usize, weights: &[Vec<C64>], shares: &Shares) {
    let tile = p.tiling.tile.min(order);
    let (mut strips, identity) = (shares.strips(tile), p.squares(Form::Plain, tile, tile, None));
    // A device that cannot hold X, Xˢ and its own powers keeps all the cores busy with copies.
    if p.tiling.resident < strips.len() * (1 + shares.devices.len() + weights[0].len()) / shares.devices.len() {
        strips = shares.without_cores().strips(tile);
    }
    let col_cuts = strips.iter().map(|(cols, _)| cols.start).chain([order]).collect();
    let grid = Grid { col_cuts, ..p.strip_grid((order, order), false, None) };
    let powers: Vec<_> = (1..weights[0].len()).map(|power| p.declare(grid.clone(), power > 1)).collect();
    let sums: Vec<_> = (0..weights.len()).rev().map(|index| p.declare(grid.clone(), index > 0)).collect();
    let (x, highest) = (powers[0], powers[powers.len() - 1]);

    for (step, pair) in powers.windows(2).enumerate() {
        // The first product takes X as it arrives. The others finish a strip at a time, which can then be sent on.
        for terms in if step == 0 { p.spans(&[(x, COLS)]) } else { Vec::from_iter(Some(0..order)) } {
            for (cols, owner) in &strips {
                let factors = [x.col_range(terms.clone()), pair[0].block(terms.clone(), cols.clone())];
                let beta = if terms.start == 0 { C64::ZERO } else { C64::ONE };
                p.gemm(C64::ONE, factors, beta, pair[1].col_range(cols.clone()), None);
                p.place_latest(*owner);
            }
        }
    }
    let add = |p: &mut Builder, alpha, a, beta, c| p.submit(Kernel::Add { alpha, beta }, &[read(a), scaled(c, beta)]);
    for (cols, owner) in strips {
        let strip = |matrix: View| matrix.col_range(cols.clone());
        for (step, weights) in weights.iter().rev().enumerate() {
            let (sum, mut beta) = (strip(sums[step]), C64::ZERO);
            for (&power, &weight) in powers.iter().zip(&weights[1..]) {
                add(p, weight, strip(power), replace(&mut beta, C64::ONE), sum);
            }
            add(p, weights[0], identity.block(0..cols.len(), 0..cols.len()), C64::ONE, sum.row_range(cols.clone()));
            if step > 0 {
                p.gemm(C64::ONE, [highest, strip(sums[step - 1])], C64::ONE, sum, None);
            }
        }
        p.place_latest(owner);
    }
}
