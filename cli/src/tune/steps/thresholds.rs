//! The thresholds and the algorithms' parameters, each judged on a basket of the calls that feel it.

use anyhow::Result;
use tenon::lapack::specimen::Variant;
use tenon::matrix::Precision;
use tenon::tuning::Routine::{Gemm, Geqrf, Getrf, Potrf, Trsm};
use tenon::tuning::{Machine, Profile, Routine, RoutineName, Shape};

use crate::tune::case::double;
use crate::tune::{Case, Tuner};

pub struct Knob {
    /// A threshold, or `algorithm.parameter`.
    pub key: &'static str,
    value: fn(&Profile) -> usize,
    /// The candidates, as multiples of the default.
    factors: &'static [f64],
    pub needs_threads: bool,
    /// From the number of threads.
    pub basket: fn(usize) -> Vec<Case>,
}

const WIDE: &[f64] = &[0.25, 0.5, 2.0, 4.0];

fn squares(threads: usize, calls: &[(Routine, usize)]) -> Vec<Case> {
    calls.iter().map(|&(routine, order)| Case::new(double(routine), [order; 3], threads)).collect()
}

fn products(threads: usize, shapes: &[Shape]) -> Vec<Case> {
    shapes.iter().map(|&shape| Case::new(double(Gemm), shape, threads)).collect()
}

fn vectors(threads: usize) -> Vec<Case> {
    let case = |variant, shape| Case { variant, ..Case::new(double(Gemm), shape, threads) };
    let axpy = [10_000, 30_000, 90_000].map(|len| case(Variant::Axpy, [len, 1, 1]));
    axpy.into_iter().chain([140, 240, 400].map(|order| case(Variant::Gemv, [order, 1, order]))).collect()
}

fn cached_products(_: usize) -> Vec<Case> {
    let mut cases =
        Vec::from(Precision::ALL.map(|precision| Case::new(RoutineName(precision, Gemm), [900, 300, 400], 1)));
    cases.extend(squares(1, &[(Getrf, 700), (Geqrf, 600)]));
    cases
}

pub const KNOBS: [Knob; 11] = [
    Knob {
        key: "tiny_flops",
        value: |profile| profile.limits.tiny_flops,
        factors: WIDE,
        needs_threads: false,
        basket: |threads| {
            squares(
                threads,
                &[
                    (Gemm, 40),
                    (Gemm, 52),
                    (Gemm, 60),
                    (Gemm, 76),
                    (Trsm, 76),
                    (Potrf, 110),
                    (Getrf, 90),
                    (Geqrf, 70),
                    (Geqrf, 90),
                ],
            )
        },
    },
    Knob {
        key: "core_cache_bytes",
        value: |profile| profile.limits.core_cache_bytes,
        factors: &[0.25, 0.5, 0.75, 1.25, 1.5],
        needs_threads: false,
        basket: cached_products,
    },
    Knob {
        key: "cholesky.leaf",
        value: |profile| profile.parameters.cholesky.leaf,
        factors: &[0.25, 0.375, 0.5, 0.75],
        needs_threads: false,
        basket: |threads| [squares(1, &[(Potrf, 120), (Potrf, 450)]), squares(threads, &[(Potrf, 700)])].concat(),
    },
    Knob {
        key: "trsm.leaf",
        value: |profile| profile.parameters.trsm.leaf,
        factors: &[0.25, 0.375, 0.5, 0.75],
        needs_threads: false,
        basket: |threads| [squares(1, &[(Trsm, 120), (Trsm, 450)]), squares(threads, &[(Trsm, 700)])].concat(),
    },
    Knob {
        key: "lu.leaf",
        value: |profile| profile.parameters.lu.leaf,
        factors: &[0.34, 0.67, 1.34, 2.0],
        needs_threads: false,
        basket: |threads| squares(threads, &[(Getrf, 30), (Getrf, 120), (Getrf, 600)]),
    },
    Knob {
        key: "qr.leaf",
        value: |profile| profile.parameters.qr.leaf,
        factors: &[0.34, 0.67, 1.34],
        needs_threads: false,
        basket: |threads| squares(threads, &[(Geqrf, 30), (Geqrf, 120), (Geqrf, 600)]),
    },
    Knob {
        key: "shared_cache_bytes",
        value: |profile| profile.limits.shared_cache_bytes,
        factors: WIDE,
        needs_threads: false,
        basket: |threads| products(threads, &[[2400, 2400, 48], [400, 5000, 300], [5000, 400, 300]]),
    },
    Knob {
        key: "thread_flops",
        value: |profile| profile.limits.thread_flops,
        factors: &[0.5, 2.0, 4.0, 8.0],
        needs_threads: true,
        basket: |threads| {
            [
                squares(
                    threads,
                    &[(Gemm, 60), (Gemm, 76), (Gemm, 100), (Trsm, 100), (Potrf, 220), (Getrf, 250), (Geqrf, 130)],
                ),
                products(threads, &[[300, 300, 12]]),
            ]
            .concat()
        },
    },
    Knob {
        key: "thread_bytes",
        value: |profile| profile.limits.thread_bytes,
        factors: WIDE,
        needs_threads: true,
        basket: vectors,
    },
    Knob {
        key: "blocks_per_thread",
        value: |profile| profile.limits.blocks_per_thread,
        factors: &[0.1, 0.17, 0.34, 2.0],
        needs_threads: true,
        basket: |threads| products(threads, &[[900; 3], [12_000, 40, 40], [40, 12_000, 40], [2400, 2400, 24]]),
    },
    Knob {
        key: "tridiagonal.fused_bytes",
        value: |profile| profile.parameters.tridiagonal.fused_bytes,
        factors: &[0.25, 0.5, 2.0],
        needs_threads: false,
        basket: |threads| {
            let squares = squares(threads, &[(Geqrf, 1300), (Geqrf, 2150)]);
            squares.into_iter().map(|case| Case { variant: Variant::Tridiagonal, ..case }).collect()
        },
    },
];

impl Knob {
    /// `None` stands for the default.
    pub fn get(&self, machine: &Machine) -> Result<Option<u32>> {
        if let Some(value) = { machine.parameters }.by_key(self.key) {
            return Ok(*value);
        }
        Ok(serde_json::from_value(serde_json::to_value(machine.thresholds)?[self.key].take())?)
    }

    pub fn set(&self, machine: &Machine, value: Option<u32>) -> Result<Machine> {
        let mut parameters = machine.parameters;
        if let Some(parameter) = parameters.by_key(self.key) {
            *parameter = value;
            return Ok(Machine { parameters, ..machine.clone() });
        }
        let mut table = serde_json::to_value(machine.thresholds)?;
        table[self.key] = value.into();
        Ok(Machine { thresholds: serde_json::from_value(table)?, ..machine.clone() })
    }
}

impl Tuner {
    /// Several wrong thresholds can hide each other, so the defaults get a chance together.
    pub fn try_default_thresholds(&mut self) -> Result<()> {
        let defaults = KNOBS.iter().try_fold(self.machine.clone(), |machine, knob| knob.set(&machine, None))?;
        let basket =
            squares(self.lab.host.threads, &[(Gemm, 60), (Gemm, 400), (Potrf, 400), (Getrf, 400), (Geqrf, 400)]);
        if let Some(gain) = self.lab.gain(&basket, &defaults, &self.machine)? {
            self.adopt(defaults, gain, "the default thresholds".into());
        }
        Ok(())
    }

    pub fn tune_threshold(&mut self, knob: &Knob) -> Result<()> {
        let basket = (knob.basket)(self.lab.host.threads);
        let (plain, default) =
            (knob.set(&self.machine, None)?, (knob.value)(&Profile::derived(self.lab.host.topology)));
        if let Some(gain) = self.lab.gain(&basket, &plain, &self.machine)? {
            self.adopt(plain, gain, format!("{} = {default}", knob.key));
        }
        let values: Vec<u32> = knob.factors.iter().map(|factor| ((factor * default as f64) as u32).max(1)).collect();
        let mut candidates =
            values.iter().map(|&value| knob.set(&self.machine, Some(value))).collect::<Result<Vec<_>>>()?;
        let rounds = self.lab.rounds(&basket, &self.machine, 2 * candidates.len())?;
        let index = self.lab.fastest(&basket, &candidates, rounds)?;
        let winner = candidates.swap_remove(index);
        if let Some(gain) = self.lab.gain(&basket, &winner, &self.machine)?
            && !self.lab.harms(&basket, &winner, &self.machine)?
        {
            self.adopt(winner, gain, format!("{} = {}", knob.key, values[index]));
        }
        Ok(())
    }
}
