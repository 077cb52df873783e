//! What a solve prints and writes.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context as _, Result, bail};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use tenon::matrix::Scalar;
use tenon::sparse::direct::Statistics;
use tenon::sparse::market::write_vector;
use tenon::sparse::{Counter, Counters, Format, Method, Outcome, Phase, Precond};

use super::{Arguments, plot};
use crate::files::{cannot_write, replace};

/// The fields are the keys of the JSON.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub converged: bool,
    pub iterations: usize,
    pub relative_residual: f64,
    pub setup_seconds: f64,
    pub solve_seconds: f64,
    pub error: Option<String>,
    pub rows: usize,
    pub entries: usize,
    pub method: Option<&'static str>,
    pub precond: Option<&'static str>,
    pub format: Option<&'static str>,
    pub threads: usize,
    /// The rows of each level of AMG.
    pub levels: Option<Vec<usize>>,
    /// What led the solver to its method.
    pub why: Option<String>,
    pub direct: Option<DirectReport>,
    /// Further facts, by name.
    #[serde(flatten)]
    pub more: Map<String, Value>,
    #[serde(serialize_with = "as_map")]
    pub counters: Vec<(&'static str, Counter)>,
    pub history: Vec<f64>,
}

#[derive(Debug, Serialize)]
pub struct DirectReport {
    #[serde(flatten)]
    pub statistics: Statistics,
    pub backward_error: f64,
    pub singular: Option<bool>,
}

impl DirectReport {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Statistics { factorization, ordering, factor_entries, flops, perturbed_pivots, .. } = self.statistics;
        let mebibytes = (self.statistics.analysis_bytes + self.statistics.factorization_bytes).div_ceil(1 << 20);
        writeln!(
            out,
            "factors  {factorization} by {ordering}: {factor_entries} entries, {flops:.1e} flops, {mebibytes} MiB"
        )?;
        let signs =
            self.statistics.inertia.map(|[positive, negative]| format!("{positive} positive, {negative} negative, "));
        writeln!(out, "pivots   {}{perturbed_pivots} perturbed", signs.unwrap_or_default())?;
        writeln!(out, "error    {:.1e} backward", self.backward_error)?;
        if self.singular == Some(true) {
            writeln!(out, "warning  the matrix is singular to working precision, so b does not determine x")?;
        }
        Ok(())
    }
}

fn as_map<S: Serializer>(pairs: &[(&str, Counter)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().copied())
}

impl Report {
    pub fn new(rows: usize, entries: usize, threads: usize) -> Self {
        Self { rows, entries, threads, ..Self::default() }
    }

    pub fn set_choice(&mut self, choice: Option<(Method, Precond)>, format: Option<Format>) {
        (self.method, self.precond) = choice.map(|(method, precond)| (method.name(), precond.name())).unzip();
        self.format = format.map(Format::name);
    }

    /// Whatever of `total_seconds` was not set-up counts as the solve.
    pub fn set_times(&mut self, counters: &Counters, total_seconds: f64) {
        self.setup_seconds = counters[Phase::Setup].seconds;
        self.solve_seconds = total_seconds - self.setup_seconds;
        self.counters = Phase::ALL.map(|phase| (phase.name(), counters[phase])).into();
    }

    pub fn set_outcome(&mut self, outcome: Outcome) {
        (self.iterations, self.relative_residual) = (outcome.iterations(), outcome.relative_residual());
        (self.converged, self.error) = (outcome.error.is_none(), outcome.error.map(|error| error.to_string()));
        self.history = outcome.history;
    }

    /// Writes the files and prints the report, and fails unless the solve converged. Only `--out` reads `x`.
    pub fn deliver<T: Scalar>(&self, arguments: &Arguments, x: &[T]) -> Result<ExitCode> {
        // Neither a closed pipe nor a full disk may cost the other output.
        let (written, printed) = (self.write_files(arguments, x), self.print(arguments.json));
        written?;
        if let Some(error) = &self.error {
            bail!("not solved: {error}");
        }
        printed?;
        Ok(ExitCode::SUCCESS)
    }

    fn write_files<T: Scalar>(&self, arguments: &Arguments, x: &[T]) -> Result<()> {
        // A solve that never began has nothing to replace an older file with.
        if self.iterations == 0 && !self.converged {
            return Ok(());
        }
        if let Some(path) = &arguments.out {
            write_vector(path, x, &self.verdict()).with_context(|| cannot_write(path))?;
        }
        if let Some(path) = &arguments.plot {
            let drawing = plot::svg(&self.solver(), &self.history, arguments.tol)?;
            replace(path, &drawing)?;
        }
        Ok(())
    }

    fn solver(&self) -> String {
        match self.method.unwrap_or("no method") {
            direct if direct == Method::Direct.name() => direct.into(),
            method => format!("{method}, preconditioner {}", self.precond.unwrap_or("none")),
        }
    }

    fn verdict(&self) -> String {
        let word = if self.converged { "converged" } else { "NOT converged" };
        let plural = if self.iterations == 1 { "" } else { "s" };
        format!("{word} after {} iteration{plural}, relative residual {:.2e}", self.iterations, self.relative_residual)
    }

    fn print(&self, as_json: bool) -> Result<()> {
        let mut out = io::stdout().lock();
        if as_json {
            return Ok(writeln!(out, "{}", serde_json::to_string_pretty(self)?)?);
        }
        let stored = self.format.map(|format| format!(", stored as {format}")).unwrap_or_default();
        writeln!(out, "matrix   {} rows, {} entries{stored}", self.rows, self.entries)?;
        writeln!(out, "solver   {}", self.solver())?;
        self.why.iter().try_for_each(|why| writeln!(out, "why      {why}"))?;
        self.direct.iter().try_for_each(|direct| direct.print(&mut out))?;
        self.levels.iter().try_for_each(|levels| writeln!(out, "levels   {levels:?}"))?;
        writeln!(out, "threads  {}", self.threads)?;
        for (name, fact) in &self.more {
            writeln!(out, "{name:8} {}", fact.as_str().map_or(fact.to_string(), str::to_owned))?;
        }
        let zero = if self.history == [0.0] { " (the right-hand side is zero, and so is x)" } else { "" };
        writeln!(out, "result   {}{zero}", self.verdict())?;
        writeln!(out, "time     set-up {:.4} s, solve {:.4} s", self.setup_seconds, self.solve_seconds)?;
        writeln!(out, "\n{:14} {:>7} {:>9} {:>8} {:>8}", "phase", "calls", "seconds", "GFLOP/s", "GB/s")?;
        for (name, Counter { calls, seconds, flops, bytes }) in self.counters.iter().filter(|(_, sums)| sums.calls > 0)
        {
            let rate = |amount: &f64| if *amount > 0.0 { format!("{:.2}", amount / seconds / 1e9) } else { "-".into() };
            writeln!(out, "{name:14} {calls:7} {seconds:9.4} {:>8} {:>8}", rate(flops), rate(bytes))?;
        }
        Ok(())
    }
}
