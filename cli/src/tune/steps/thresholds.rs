//! The thresholds and the algorithms' parameters, each judged on a basket of the calls that feel it.

use std::sync::LazyLock;

use anyhow::Result;
use tenon::lapack::test_problem::{Driver, Variant};
use tenon::machine::Topology;
use tenon::tuning::Routine::{Gemm, Geqrf, Getrf, Potrf};
use tenon::tuning::{Machine, Profile, Routine, Shape};

use crate::tune::case::double;
use crate::tune::{Case, Tuner};

/// The candidates, as multiples of the default.
const FACTORS: [f64; 6] = [0.25, 0.5, 0.7, 1.4, 2.0, 4.0];
/// What they are multiples of if the default is 0.
const SMALL_VALUE: usize = 32;

pub struct Tunable {
    /// A threshold, or `algorithm.parameter`.
    pub key: &'static str,
    /// Whether even a quick run searches it.
    pub is_main: bool,
    pub least_threads: usize,
    calls: &'static str,
}

pub static TUNABLES: LazyLock<Vec<Tunable>> = LazyLock::new(|| {
    let lines = include_str!("baskets.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let tunables = lines.flat_map(|line| {
        let [keys, threads, calls] = line.split(" | ").collect::<Vec<_>>()[..] else { panic!("{line} is no basket") };
        let least_threads = threads.parse().expect("it is a number of threads");
        let tunable = move |key: &'static str| Tunable {
            key: key.trim_start_matches('*'),
            is_main: key.starts_with('*'),
            least_threads,
            calls,
        };
        keys.split(' ').map(tunable)
    });
    tunables.collect()
});

/// A call as `baskets.txt` writes it.
pub fn call(name: &str, shape: Shape, threads: usize) -> Case {
    let routine = Routine::ALL.into_iter().find(|routine| routine.name() == name);
    let variant = match name {
        "tn" => Variant::Transposed,
        "nt" => Variant::TransposedB,
        "axpy" => Variant::Axpy,
        "gemv" => Variant::Gemv,
        "spmv" => Variant::Sparse,
        "direct" => Variant::SparseFactors,
        _ if routine.is_some() => Variant::Plain,
        _ => Variant::Driver(Driver::named(name).expect("the table names only routines that exist")),
    };
    Case { variant, ..Case::new(double(routine.unwrap_or(Gemm)), shape, threads) }
}

impl Tunable {
    pub fn basket(&self, threads: usize) -> Vec<Case> {
        let case = |text: &str| {
            let mut words = text.split(' ');
            let name = words.next().unwrap_or_default();
            call(name, [(); 3].map(|()| words.next().and_then(|size| size.parse().ok()).expect("a size")), threads)
        };
        self.calls.split(", ").map(case).collect()
    }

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

    /// What a call sees if the database says `value`.
    fn resolved(&self, topology: Topology, value: Option<u32>) -> Result<usize> {
        let mut profile = Profile::new(topology, &self.set(&Machine::default(), value)?);
        match profile.parameters.by_key(self.key) {
            Some(value) => Ok(*value),
            None => Ok(serde_json::from_value(serde_json::to_value(profile.limits)?[self.key].take())?),
        }
    }

    /// The values around the default that lie in the range.
    pub fn candidates(&self, topology: Topology) -> Result<Vec<u32>> {
        let default = self.resolved(topology, None)?;
        // Zero is the neighbour of 1, as for a switch, but far from any other default.
        let (middle, least) = (if default == 0 { SMALL_VALUE } else { default } as f64, u32::from(default != 1));
        let scaled = FACTORS.map(|factor| ((factor * middle).round() as u32).max(least));
        let mut values = scaled
            .map(|value| Ok(self.resolved(topology, Some(value))? as u32))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        values.dedup();
        values.retain(|&value| value as usize != default);
        Ok(values)
    }
}

impl Tuner {
    /// Several wrong thresholds can hide each other, so the defaults get a chance together.
    pub fn try_default_thresholds(&mut self) -> Result<()> {
        let without_panels = Machine { panel: Vec::new(), ..self.machine.clone() };
        let defaults = TUNABLES.iter().try_fold(without_panels, |machine, tunable| tunable.set(&machine, None))?;
        let calls = [(Gemm, 60), (Gemm, 400), (Potrf, 400), (Getrf, 400), (Geqrf, 400)];
        let basket =
            calls.map(|(routine, order)| Case::new(double(routine), [order; 3], self.benchmarker.host.threads));
        if let Some(gain) = self.benchmarker.gain(&basket, &defaults, &self.machine)? {
            self.adopt(defaults, gain, "the default thresholds".into());
        }
        Ok(())
    }

    /// Goes back to the default if that is faster. It takes no time if the profile has the default.
    pub fn try_default(&mut self, tunable: &Tunable) -> Result<()> {
        let plain = tunable.set(&self.machine, None)?;
        if let Some(gain) =
            self.benchmarker.gain(&tunable.basket(self.benchmarker.host.threads), &plain, &self.machine)?
        {
            self.adopt(
                plain,
                gain,
                format!("{} = {}", tunable.key, tunable.resolved(self.benchmarker.host.topology, None)?),
            );
        }
        Ok(())
    }

    pub fn tune_threshold(&mut self, tunable: &Tunable) -> Result<()> {
        self.try_default(tunable)?;
        let (basket, values) =
            (tunable.basket(self.benchmarker.host.threads), tunable.candidates(self.benchmarker.host.topology)?);
        let candidates = values.iter().map(|&value| tunable.set(&self.machine, Some(value))).collect::<Result<_>>()?;
        self.challenge_on(&basket, candidates, |index| format!("{} = {}", tunable.key, values[index]))
    }

    /// Adopts the fastest of the `candidates` if it wins on the whole basket, and loses on no call of it.
    pub fn challenge_on(
        &mut self,
        basket: &[Case],
        mut candidates: Vec<Machine>,
        name: impl Fn(usize) -> String,
    ) -> Result<()> {
        let rounds = self.benchmarker.rounds(basket, &self.machine, 2 * candidates.len())?;
        let index = self.benchmarker.fastest(basket, &candidates, rounds)?;
        let winner = candidates.swap_remove(index);
        if let Some(gain) = self.benchmarker.gain(basket, &winner, &self.machine)?
            && !self.benchmarker.harms(basket, &winner, &self.machine)?
        {
            self.adopt(winner, gain, name(index));
        }
        Ok(())
    }
}
