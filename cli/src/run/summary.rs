//! The table of what ran.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::time::Duration;

use tenon::context::tally::Total;
use tenon::tuning::Route;

use crate::info::counted;

const MOST_ROWS: usize = 30;
const SHOWN_SIZES: usize = 2;

pub struct Summary {
    /// The heaviest first.
    rows: Vec<(String, Row)>,
    elapsed: Duration,
    with_own_blas: Vec<PathBuf>,
}

/// All the calls of one routine.
#[derive(Default)]
struct Row {
    calls: u64,
    time: Duration,
    routes: Vec<Route>,
    most_threads: u64,
    time_by_sizes: BTreeMap<String, Duration>,
}

impl Row {
    fn add(&mut self, total: &Total) {
        self.calls += total.calls;
        self.time += total.time;
        self.most_threads = self.most_threads.max(total.most_threads);
        self.routes.extend(&total.routes);
        self.routes.sort_by_key(|&route| route as u8);
        self.routes.dedup();
        if let Some(sizes) = &total.site.sizes {
            *self.time_by_sizes.entry(sizes.clone()).or_default() += total.time;
        }
    }

    fn typical_sizes(&self) -> String {
        let mut sizes = Vec::from_iter(&self.time_by_sizes);
        sizes.sort_by(|a, b| b.1.cmp(a.1));
        Vec::from_iter(sizes.iter().take(SHOWN_SIZES).map(|(sizes, _)| sizes.as_str())).join("; ")
    }
}

impl Summary {
    pub fn new(totals: &[Total], elapsed: Duration, with_own_blas: Vec<PathBuf>) -> Self {
        let mut rows = BTreeMap::<String, Row>::new();
        totals.iter().for_each(|total| rows.entry(total.site.name.clone()).or_default().add(total));
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|(_, row)| Reverse(row.time));
        Self { rows, elapsed, with_own_blas }
    }

    fn table(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sums = |rows: &[(String, Row)]| {
            rows.iter().fold((0, 0.0), |sums, (_, row)| (sums.0 + row.calls, sums.1 + row.time.as_secs_f64()))
        };
        let ((calls, total), elapsed) = (sums(&self.rows), self.elapsed.as_secs_f64());
        let calls = counted(calls as usize, "call", "calls");
        writeln!(out, "tenon: {calls} took {total:.3} s, in a run of {elapsed:.3} s")?;
        let (heavy, light) = self.rows.split_at(self.rows.len().min(MOST_ROWS));
        let width = heavy.iter().map(|(name, _)| name.len()).max().unwrap_or(0).max("routine".len());
        writeln!(out, " share    seconds      calls  {:width$}  {:20}  threads  typical sizes", "routine", "route")?;
        let figures = |(calls, seconds): (u64, f64)| {
            format!("{:>5.1}% {seconds:>10.4} {calls:>10}", 100.0 * seconds / total.max(1e-12))
        };
        for one @ [(name, row)] in heavy.as_chunks().0 {
            let routes = Vec::from_iter(row.routes.iter().map(Route::to_string)).join(",");
            let (threads, sizes) = (row.most_threads, row.typical_sizes());
            writeln!(out, "{}  {name:width$}  {routes:20}  {threads:>7}  {sizes}", figures(sums(one)))?;
        }
        if light.is_empty() { Ok(()) } else { writeln!(out, "{}  {} more", figures(sums(light)), light.len()) }
    }
}

impl Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.rows.is_empty() { writeln!(out, "tenon: the program made no call to Tenon") } else { self.table(out) }?;
        self.with_own_blas.iter().try_for_each(|path| writeln!(out, "tenon: {path:?} kept its own BLAS"))
    }
}
