//! The calls that one program made: written by `tenon run --record`, read by `tenon tune --workload`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tenon::context::tally::{Site, Total};
use tenon::machine::warn;
use tenon::tuning::{RoutineName, list_in_toml, read_toml};

use super::Case;
use super::case::{key, keys, rounded};
use super::host::sizes;

const FORMAT: i64 = 1;
/// Lighter calls are added up by name, which keeps the file within the size that is read.
const MOST_ROWS: usize = 2000;
const MOST_TUNED: usize = 24;
/// An entry for one call also decides those within this factor of it.
const REACH: f64 = 1.25;
/// The operands of a call that is tuned take at most this much.
const MAX_BYTES: f64 = 8e9;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    format: i64,
    #[serde(default)]
    call: Vec<Call>,
}

/// Every call of one routine with one set of sizes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    name: Option<String>,
    sizes: Option<String>,
    calls: Option<u64>,
    seconds: Option<f64>,
    /// With `shape` and `threads`, the entry that matters most to it.
    routine: Option<RoutineName>,
    shape: Option<[NonZeroU32; 3]>,
    threads: Option<NonZeroU32>,
}

impl Call {
    fn seconds(&self) -> f64 {
        self.seconds.unwrap_or(0.0)
    }
}

impl Workload {
    pub fn of(mut totals: Vec<Total>) -> Self {
        totals.sort_by_cached_key(|total| (Reverse(total.time), total.site.name.clone(), total.site.sizes.clone()));
        let (mut call, mut rest) = (Vec::new(), BTreeMap::<String, (u64, f64)>::new());
        for Total { site: Site { name, sizes, question }, calls, time, .. } in totals {
            if sizes.is_none() || call.len() >= MOST_ROWS {
                let sums = rest.entry(name).or_default();
                *sums = (sums.0 + calls, sums.1 + time.as_secs_f64());
                continue;
            }
            let question = question.filter(|&(routine, shape, _)| routine.1.can_have(shape) && !shape.contains(&0));
            call.push(Call {
                name: Some(name),
                sizes,
                calls: Some(calls),
                seconds: Some(rounded(time.as_secs_f64())),
                routine: question.map(|question| question.0),
                shape: question.map(|question| keys(question.1)),
                threads: question.and_then(|question| key(question.2)),
            });
        }
        call.extend(rest.into_iter().map(|(name, (calls, seconds))| Call {
            name: Some(name),
            calls: Some(calls),
            seconds: Some(rounded(seconds)),
            ..Call::default()
        }));
        call.sort_by(|a, b| b.seconds().total_cmp(&a.seconds()));
        Self { format: FORMAT, call }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let refusal = |cause: &dyn std::fmt::Display| anyhow!("cannot use the workload {path:?}: {cause}");
        let workload: Self = read_toml(path).map_err(|cause| refusal(&cause))?;
        workload.check().map_err(|cause| refusal(&cause))?;
        Ok(workload)
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.format == FORMAT,
            "it has format {}, and this version of Tenon reads format {FORMAT}",
            self.format
        );
        for (call, number) in self.call.iter().zip(1..) {
            ensure!(call.routine.is_some() == call.shape.is_some(), "call {number} needs both `routine` and `shape`");
            ensure!(
                (0.0..f64::INFINITY).contains(&call.seconds()),
                "call {number} cannot take {} seconds",
                call.seconds()
            );
            if let Some((name, shape)) = call.routine.zip(call.shape.map(sizes)) {
                ensure!(name.1.can_have(shape), "call {number}: {name} cannot have the shape {shape:?}");
            }
        }
        Ok(())
    }

    pub fn to_toml(&self) -> String {
        format!("format = {}\n{}", self.format, list_in_toml("call", &self.call))
    }

    pub fn is_tunable(&self) -> bool {
        self.call.iter().any(|call| call.routine.is_some())
    }

    /// The calls to tune with up to `threads` threads: the heaviest, each standing for those within its reach.
    pub fn cases(&self, threads: usize) -> Result<Vec<Case>> {
        let mut calls: Vec<_> = self.call.iter().collect();
        calls.sort_by(|a, b| b.seconds().total_cmp(&a.seconds()));
        let mut groups: Vec<(Case, f64)> = Vec::new();
        for call in calls {
            let Some((name, shape)) = call.routine.zip(call.shape.map(sizes)) else { continue };
            let allowed = call.threads.map_or(threads, |allowed| threads.min(allowed.get() as usize));
            let case = Case { reach: REACH, ..Case::new(name, shape, allowed) };
            let is_near = |(a, b): (usize, usize)| a.max(b) as f64 <= REACH * a.min(b) as f64;
            let covers = |head: &Case| {
                (head.routine, head.threads) == (name, allowed) && head.shape.into_iter().zip(shape).all(is_near)
            };
            match groups.iter_mut().find(|(head, _)| covers(head)) {
                Some((_, seconds)) => *seconds += call.seconds(),
                None if case.work().bytes > MAX_BYTES => {
                    warn(format_args!("not tuning {case}: its operands take more than {} GB", MAX_BYTES / 1e9))
                }
                None => groups.push((case, call.seconds())),
            }
        }
        ensure!(!groups.is_empty(), "the workload has no call that the database decides: see docs/tuning.md");
        groups.sort_by(|a, b| b.1.total_cmp(&a.1));
        if groups.len() > MOST_TUNED {
            warn(format_args!("tuning only the heaviest {MOST_TUNED} of {} shapes", groups.len()));
        }
        Ok(groups.into_iter().take(MOST_TUNED).map(|(case, _)| case).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cases(calls: &str) -> Result<Vec<String>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("\u{feff}format = 1\r\ncall = [{calls}]\r\n")).unwrap();
        Ok(Workload::read(file.path())?.cases(4)?.iter().map(Case::to_string).collect())
    }

    #[test]
    fn near_shapes_count_together_and_the_heaviest_come_first() {
        let calls = "{ routine = 'dgetrf', shape = [900, 900, 900], seconds = 3, threads = 64 },
            { routine = 'dgemm', shape = [90, 110, 100], seconds = 1.5, threads = 1 },
            { routine = 'dgemm', shape = [100, 100, 100], seconds = 2, threads = 1 },
            { routine = 'dgemm', shape = [100, 100, 100] },
            { routine = 'dgemm', shape = [4000000000, 4000000000, 9], seconds = 99 },
            { name = 'ddot', seconds = 50 }";
        let expected = ["dgemm 100×100×100, 1 thread", "dgetrf 900×900×900, 4 threads", "dgemm 100×100×100, 4 threads"];
        assert_eq!(cases(calls).unwrap(), expected);
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (calls, cause) in [
            ("{ routine = 'dpotrf', shape = [9, 8, 9] }", "call 1: dpotrf cannot have the shape [9, 8, 9]"),
            ("{}, { routine = 'dgemm' }", "call 2 needs both"),
            ("{ routine = 'dgemm', shape = [9, 0, 9] }", "line 2: invalid value: integer `0`"),
            ("{ seconds = nan }", "cannot take NaN seconds"),
            ("{ name = 'ddot' }", "no call that the database decides"),
        ] {
            let message = cases(calls).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
