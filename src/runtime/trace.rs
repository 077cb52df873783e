//! Traces in the JSON format that Perfetto and `chrome://tracing` open.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::Path;

use serde_json::{Value, json};

use super::{Activity, Report, Span, Track};
use crate::device::LANES;
use crate::machine::Draft;

const ENDING: &str = "\n]\n";
/// A trace stops growing here. Viewers cannot hold much more.
const MAX_BYTES: u64 = 1 << 30;
/// The rows of each caller's cores and lanes are numbered from these.
const FIRST_CORE_ROW: usize = 1;
const FIRST_LANE_ROW: usize = 10_000;

/// A file that is complete JSON after every call, so that a program need not exit cleanly.
pub struct Trace {
    file: File,
    /// Until the first call is written, an older file keeps the name.
    draft: Option<Draft>,
    named: BTreeSet<(usize, Option<Track>)>,
}

impl Trace {
    pub fn create(path: &Path) -> io::Result<Self> {
        // Opening a named pipe would hang the host program.
        if path.metadata().is_ok_and(|found| found.file_type().is_fifo()) {
            return Err(io::Error::other("it is a pipe, and a trace needs a file"));
        }
        let draft = Draft::replacing(path)?;
        let mut file = draft.file.try_clone()?;
        write!(file, "[\n{}{ENDING}", json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "Tenon"}}))?;
        Ok(Self { file, draft: Some(draft), named: BTreeSet::new() })
    }

    /// Adds one call that began `start` seconds into the trace. Each `caller` has its own group of rows.
    ///
    /// A failure leaves the file as it was before this call.
    pub fn add(&mut self, caller: usize, title: &str, start: f64, report: &Report) -> io::Result<()> {
        let end = self.file.seek(SeekFrom::End(-(ENDING.len() as i64)))?;
        if end > MAX_BYTES {
            return Err(io::Error::other(format!("it has reached the limit of {MAX_BYTES} bytes")));
        }
        self.write_events(caller, title, start, report).inspect_err(|_| {
            // This takes no new space. If it fails even so, the first error is the one to tell.
            let _ = self.file.set_len(end + ENDING.len() as u64);
            let _ = self.file.write_all_at(ENDING.as_bytes(), end);
        })?;
        self.draft.take().map_or(Ok(()), Draft::publish)
    }

    fn write_events(&mut self, caller: usize, title: &str, start: f64, report: &Report) -> io::Result<()> {
        let mut output = BufWriter::new(&self.file);
        let call = (None, title, json!({}), 0.0, report.seconds);
        let spans = report.spans.iter().map(|&Span { track, activity, start, end }| {
            let (name, details) = describe(activity);
            (Some(track), name, details, start, end)
        });
        for (track, name, details, from, to) in [call].into_iter().chain(spans) {
            let (group, (row, row_name)) = (caller + 1, row(track));
            if self.named.insert((caller, track)) {
                let label =
                    json!({"ph": "M", "pid": group, "tid": row, "name": "thread_name", "args": {"name": row_name}});
                write!(output, ",\n{label}")?;
            }
            // Whole nanoseconds, so that spans that touch do not overlap by a rounding error.
            let [from, to] = [from, to].map(|seconds| ((start + seconds) * 1e9).round());
            let (ts, dur) = (from / 1e3, (to - from) / 1e3);
            let event =
                json!({"ph": "X", "pid": group, "tid": row, "name": name, "ts": ts, "dur": dur, "args": details});
            write!(output, ",\n{event}")?;
        }
        output.write_all(ENDING.as_bytes())?;
        output.flush()
    }
}

fn row(track: Option<Track>) -> (usize, String) {
    match track {
        None => (FIRST_LANE_ROW - 1, "calls".into()),
        Some(Track::Core(core)) => (FIRST_CORE_ROW + core, format!("core {core}")),
        Some(Track::Lane { device, lane }) => {
            (FIRST_LANE_ROW + device * LANES + lane, format!("gpu {device} lane {lane}"))
        }
    }
}

fn describe(activity: Activity) -> (&'static str, Value) {
    match activity {
        Activity::Task(task, load) => (load.kind.name(), json!({"task": task, "flops": load.flops})),
        Activity::Launch(task) => ("launch", json!({"task": task})),
        Activity::Upload { device, bytes } => ("upload", json!({"gpu": device, "bytes": bytes})),
        Activity::Download { device, bytes } => ("download", json!({"gpu": device, "bytes": bytes})),
        Activity::Commit { bytes } => ("commit", json!({"bytes": bytes})),
    }
}
