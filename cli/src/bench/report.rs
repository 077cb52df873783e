//! The results, as a table and as the structure of the JSON file.

use serde::Serialize;

use super::case::Case;

#[derive(Serialize)]
pub struct Report {
    tenon_version: &'static str,
    rounds: u16,
    turn_milliseconds: u16,
    pub results: Vec<Row>,
}

/// One case. Tenon's entry is the first.
#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub case: Case,
    pub libraries: Vec<Entry>,
}

#[derive(Serialize)]
pub struct Entry {
    pub library: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Right { seconds: f64, gflops: f64, residual: f64 },
    Wrong { residual: f64 },
    Missing,
    Crashed,
}

impl Entry {
    pub fn gflops(&self) -> Option<f64> {
        match self.outcome {
            Outcome::Right { gflops, .. } => Some(gflops),
            _ => None,
        }
    }
}

impl Row {
    /// Tenon's speed over that of the fastest other library.
    fn ratio(&self) -> Option<f64> {
        let (tenon, others) = self.libraries.split_first()?;
        Some(tenon.gflops()? / others.iter().filter_map(Entry::gflops).reduce(f64::max)?)
    }
}

impl Report {
    pub fn new(rounds: u16, turn_milliseconds: u16) -> Self {
        Self { tenon_version: env!("CARGO_PKG_VERSION"), rounds, turn_milliseconds, results: Vec::new() }
    }

    pub fn faults(&self) -> usize {
        let entries = self.results.iter().flat_map(|row| &row.libraries);
        entries.filter(|entry| matches!(entry.outcome, Outcome::Wrong { .. } | Outcome::Crashed)).count()
    }

    pub fn summary(&self) -> String {
        let mut text = format!("\nSpeeds are GFLOP/s, the median of {} turns. ", self.rounds);
        text += &match self.faults() {
            0 => "No answer was wrong.\n".to_owned(),
            faults => format!("Wrong answers or crashes: {faults}.\n"),
        };
        let ratios: Vec<_> = self.results.iter().filter_map(|row| Some((row.ratio()?, &row.case))).collect();
        if let Some((lowest, case)) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0)) {
            let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            text += &format!(
                "Tenon over the fastest other library: geometric mean {mean:.2}, lowest {lowest:.2} ({} at {}).\n",
                case.title(),
                case.shape()
            );
        }
        text
    }
}

/// Has fixed columns, so that each line can be printed as soon as it is measured.
pub struct Table<'a> {
    labels: &'a [String],
}

impl<'a> Table<'a> {
    pub fn new(labels: &'a [String]) -> Self {
        Self { labels }
    }

    pub fn header(&self) -> String {
        self.format(["routine", "shape", "ld", "threads", "Tenon µs"].map(String::from), self.labels, "ratio")
    }

    pub fn line(&self, row: &Row) -> String {
        let cell = |entry: &Entry| match entry.outcome {
            Outcome::Right { gflops, .. } => format!("{gflops:.*}", if gflops < 1.0 { 3 } else { 2 }),
            Outcome::Wrong { .. } => "WRONG".into(),
            Outcome::Missing => "absent".into(),
            Outcome::Crashed => "CRASHED".into(),
        };
        let time = match row.libraries[0].outcome {
            Outcome::Right { seconds, .. } => format!("{:.3}", seconds * 1e6),
            _ => "-".into(),
        };
        let case = &row.case;
        self.format(
            [case.title(), case.shape(), case.ld.to_string(), case.threads.to_string(), time],
            &row.libraries.iter().map(cell).collect::<Vec<_>>(),
            &row.ratio().map_or("-".into(), |ratio| format!("{ratio:.2}")),
        )
    }

    fn format(&self, [routine, shape, ld, threads, time]: [String; 5], cells: &[String], ratio: &str) -> String {
        let mut line = format!("{routine:10} {shape:>16} {ld:>5} {threads:>7} {time:>11}");
        for (cell, label) in cells.iter().zip(self.labels) {
            line += &format!(" {cell:>0$}", label.chars().count().max(9));
        }
        if cells.len() > 1 {
            line += &format!(" {ratio:>6}");
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bench::case::LeadingDimension;

    fn row(size: usize, speeds: &[Option<f64>]) -> Row {
        let (routine, variant, ld) = ("dpotrf".into(), "L".into(), LeadingDimension::TIGHT);
        let entry = |speed: &Option<f64>| {
            let right = |gflops| Outcome::Right { seconds: 1.0, gflops, residual: 0.0 };
            Entry { library: String::new(), outcome: speed.map_or(Outcome::Crashed, right) }
        };
        let case = Case { routine, variant, size, m: 0, n: size, k: 0, ld, threads: 1 };
        Row { case, libraries: speeds.iter().map(entry).collect() }
    }

    #[test]
    fn the_summary_compares_with_the_fastest_library_of_each_case() {
        let mut report = Report::new(3, 1);
        report.results.push(row(10, &[Some(8.0), Some(1.0), None]));
        report.results.push(row(20, &[Some(2.0), Some(1.0), Some(4.0)]));
        let summary = report.summary();
        assert!(summary.contains("geometric mean 2.00, lowest 0.50 (dpotrf L at 20)"), "{summary}");
        assert!(summary.contains("Wrong answers or crashes: 1."), "{summary}");
    }
}
