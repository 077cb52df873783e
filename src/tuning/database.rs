//! The database's file format. `docs/tuning.md` describes every key.

use std::io::Read;
use std::num::NonZeroU32;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::model::some_positive;
use super::parameters::is_default;
use super::{GivenParameters, GpuModel, Panel, Policy, Processor, Route, RoutineName, Scaling, format1};

/// The newest format that this version reads, and the one that it writes.
pub const FORMAT: i64 = 2;
/// Larger files are refused unread, since parsing delays the first call of every process.
pub const MAX_BYTES: u64 = 1 << 20;

/// A whole file: profiles of any number of machines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Database {
    pub format: i64,
    #[serde(default)]
    pub machine: Vec<Machine>,
}

/// What was measured on one kind of machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    /// The processor as `tenon info` names it, or `any`.
    pub cpu: String,
    /// The instruction set; absent for all.
    pub isa: Option<String>,
    /// How the profile was made. For readers only.
    pub note: Option<String>,
    #[serde(default)]
    pub thresholds: Thresholds,
    #[serde(default, skip_serializing_if = "is_default")]
    pub parameters: GivenParameters,
    #[serde(default)]
    pub entry: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub panel: Vec<Panel>,
    /// The fitted times of whole calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub model: Vec<Scaling>,
    /// The time models of the tasks route: one for a core, and one for each kind of GPU.
    pub core: Option<Processor>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpu: Vec<GpuModel>,
}

/// Overrides of the [`Limits`](super::Limits) that the cache sizes suggest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Thresholds {
    pub tiny_flops: Option<u32>,
    pub thread_flops: Option<NonZeroU32>,
    pub thread_bytes: Option<NonZeroU32>,
    pub core_cache_bytes: Option<NonZeroU32>,
    pub shared_cache_bytes: Option<NonZeroU32>,
    pub blocks_per_thread: Option<NonZeroU32>,
    /// These two have no effect. Stored databases may have them.
    pub gpu_least_ms: Option<u32>,
    pub gpu_start_ms: Option<u32>,
    pub sliced_padding: Option<u32>,
    pub jagged_row: Option<u32>,
}

/// The best parameters for one routine, shape and thread count. Absent ones keep their defaults.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub routine: RoutineName,
    pub shape: [NonZeroU32; 3],
    /// How many threads the call was allowed; absent for any number.
    pub threads: Option<NonZeroU32>,
    /// It applies only to calls whose m, n and k are all within this factor of its own; absent for any.
    #[serde(default, deserialize_with = "some_positive")]
    pub reach: Option<f64>,
    pub route: Option<Route>,
    /// How many of those threads to use.
    pub cores: Option<NonZeroU32>,
    pub mc: Option<NonZeroU32>,
    pub kc: Option<NonZeroU32>,
    pub nc: Option<NonZeroU32>,
    pub panel: Option<NonZeroU32>,
    pub block_min: Option<[NonZeroU32; 3]>,
    pub block_max: Option<[NonZeroU32; 3]>,
    /// How many blocks to cut along each axis, instead of asking the partitioner. For its own thread count only.
    pub blocks: Option<[NonZeroU32; 3]>,
    /// These four are for the tasks route.
    pub policy: Option<Policy>,
    pub tile: Option<NonZeroU32>,
    pub inner: Option<NonZeroU32>,
    pub gpus: Option<u32>,
    /// The speed that was measured with these parameters.
    pub gflops: Option<f64>,
}

impl Entry {
    /// An entry that changes nothing.
    pub fn blank(routine: RoutineName, shape: [NonZeroU32; 3]) -> Self {
        Self {
            routine,
            shape,
            threads: None,
            reach: None,
            route: None,
            cores: None,
            mc: None,
            kc: None,
            nc: None,
            panel: None,
            block_min: None,
            block_max: None,
            blocks: None,
            policy: None,
            tile: None,
            inner: None,
            gpus: None,
            gflops: None,
        }
    }
}

/// Why a database cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] std::io::Error),
    #[error("it is larger than the limit of {MAX_BYTES} bytes")]
    Oversized,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it has format {0}, and this version of Tenon reads up to format {FORMAT}")]
    Newer(i64),
    #[error("it has no profile for this machine (cpu = {cpu:?}, isa = {isa:?})")]
    Foreign { cpu: String, isa: String },
}

impl Database {
    pub fn read(path: &Path) -> Result<Self, DatabaseError> {
        Self::parse(&read_text(path)?)
    }

    pub fn parse(text: &str) -> Result<Self, DatabaseError> {
        #[derive(Deserialize)]
        struct Header {
            format: i64,
        }
        let parsed = toml::from_str::<Self>(text);
        // Another format may have keys that we do not know, so its number is read on its own.
        let format = parsed.as_ref().map(|database| database.format);
        match format.or_else(|_| toml::from_str::<Header>(text).map(|header| header.format)) {
            Ok(format) if format > FORMAT => Err(DatabaseError::Newer(format)),
            Ok(format) if format < 1 => Err(DatabaseError::Damaged(format!("there is no format {format}"))),
            Ok(1) => format1::parse(text).map_err(|error| damaged(text, &error)),
            _ => parsed.map_err(|error| damaged(text, &error)),
        }
    }

    /// The profile made for this processor, or else one for `any`.
    pub fn machine(&self, cpu: &str, isa: &str) -> Result<&Machine, DatabaseError> {
        let find = |cpu: &str| {
            self.machine
                .iter()
                .find(|machine| machine.cpu == cpu && machine.isa.as_ref().is_none_or(|name| name == isa))
        };
        find(cpu).or_else(|| find("any")).ok_or_else(|| DatabaseError::Foreign { cpu: cpu.into(), isa: isa.into() })
    }
}

/// Any TOML file, with the database's limit of size, encodings and messages.
pub fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, DatabaseError> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error| damaged(&text, &error))
}

pub(super) fn read_text(path: &Path) -> Result<String, DatabaseError> {
    // Without `O_NONBLOCK`, opening a named pipe would hang the host program.
    let file = std::fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .utf8_passthru(true)
        .build(file)
        .take(MAX_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(DatabaseError::Oversized);
    }
    // Keys and values are ASCII, so a legacy encoding can only affect comments.
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(super) fn damaged(text: &str, error: &toml::de::Error) -> DatabaseError {
    let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
    let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
    DatabaseError::Damaged(format!("line {line}: {}", error.message().replace(char::is_control, " ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str =
        "format = 1\n[[machine]]\ncpu = 'x'\n[[machine.entry]]\nroutine = 'dgemm'\nshape = [9, 8, 7]\nkc = 5\n";

    fn read(bytes: &[u8]) -> Result<Database, DatabaseError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Database::read(file.path())
    }

    #[test]
    fn windows_line_ends_and_byte_order_marks_load_alike() {
        let expected = Database::parse(SAMPLE).unwrap();
        assert_eq!(expected.machine[0].entry[0].kc, NonZeroU32::new(5));
        let windows = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
        assert_eq!(read(windows.as_bytes()).unwrap(), expected);
        assert_eq!(read(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap(), expected);
        assert_eq!(Database::parse(&toml::to_string(&expected).unwrap()).unwrap(), expected);
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (text, cause) in [
            (SAMPLE.replace("kc = 5", "kc = 0"), "damaged: line 7: invalid value: integer `0`"),
            (SAMPLE.replace("kc", "ck"), "damaged: line 7: unknown field `ck`"),
            (SAMPLE.replace("dgemm", "qgemm"), "line 5: unknown routine \"qgemm\""),
            (SAMPLE.replace("format = 1", "format = 3\nnews = 1"), "format 3"),
            (SAMPLE.replace("= 1", "= 2") + "[machine.parameters]\nlu.laef = 1", "line 9: unknown field `laef`"),
            (SAMPLE.replace("= 1", "= 2") + "[machine.thresholds]\npanel_leaf = 1", "unknown field `panel_leaf`"),
            (SAMPLE.replace("format = 1", "format = 0"), "no format 0"),
            (String::new(), "missing field `format`"),
            (SAMPLE.to_owned() + &"#\n".repeat(1 << 19), "larger than the limit"),
        ] {
            let message = read(text.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
        let foreign = Database::parse(SAMPLE).unwrap().machine("y", "avx2").unwrap_err();
        assert!(foreign.to_string().contains("no profile for this machine (cpu = \"y\""));
    }
}
