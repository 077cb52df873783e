//! Counts calls and their time for `tenon run --summary` and `--record`, in a hash table that all its processes map.
//!
//! There is no lock and nothing to flush, so threads, forks, `_exit` and fatal signals lose no call.

use std::ffi::OsStr;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::journal::{Question, Record};
use crate::machine::{current_cpu, shared_words};
use crate::tuning::Route;

/// The variable through which `tenon run` names the table's file.
pub const VARIABLE: &str = "TENON_TALLY";

/// A slot is the six counters of a [`Slot`], and then its [`Site`] as JSON.
const SLOT_WORDS: usize = 32;
/// The first word of the file, so that no other file is ever written to. The next two are the detail and the slots.
const MAGIC: [u8; 8] = *b"TenonT2\n";
const LEAST_SLOTS: usize = 16384;
/// Kinds of site have slots of their own, so that a flood of vector lengths cannot crowd out what can be tuned.
const BY_NAME: Range<usize> = 1..2048;
const UNTUNABLE: Range<usize> = BY_NAME.end..8192;
const MOST_PROBES: usize = 64;
const MOST_SAMPLED_PROBES: usize = 6;
/// Timing a call takes about 0.2 µs, so short calls are timed once in this long.
const SAMPLE_NANOSECONDS: u64 = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Every call is timed, under its own sizes.
    Exact,
    /// Sizes within a factor of two count together, and short calls are timed at random.
    Sampled,
}

/// What sets one kind of call apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub name: String,
    /// As the verbose log shows them; `None` for the calls that found no slot of their own.
    pub sizes: Option<String>,
    /// The largest question that the call put to the database.
    pub question: Option<Question>,
}

/// What the calls of one site add up to.
#[derive(Clone, Debug, PartialEq)]
pub struct Total {
    pub site: Site,
    pub calls: u64,
    pub time: Duration,
    pub routes: Vec<Route>,
    pub most_threads: u64,
}

#[derive(Clone, Copy)]
struct Slot(&'static [AtomicU64; SLOT_WORDS]);

impl Slot {
    const KEY: usize = 0;
    const CALLS: usize = 1;
    const NANOSECONDS: usize = 2;
    /// One less than the number of calls for each that is timed, which is a power of two.
    const SKIPPED: usize = 3;
    const ROUTES: usize = 4;
    const THREADS: usize = 5;
    const TEXT: usize = 6;

    #[cold]
    fn describe(self, site: &dyn Fn() -> Site) {
        let (text, mut json) = (&self.0[Self::TEXT..], serde_json::to_vec(&site()).unwrap_or_default());
        json.resize(size_of_val(text), b' ');
        let words = json.as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes));
        text.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
    }

    fn total(self) -> Option<Total> {
        let word = |index: usize| self.0[index].load(Relaxed);
        let calls = Some(word(Self::CALLS)).filter(|&calls| calls > 0)?;
        let json: Vec<u8> = (Self::TEXT..SLOT_WORDS).flat_map(|index| word(index).to_ne_bytes()).collect();
        let routes = [Route::Sequential, Route::Multicore, Route::Tasks].into_iter();
        Some(Total {
            site: serde_json::from_slice(&json).ok()?,
            calls,
            time: Duration::from_nanos(word(Self::NANOSECONDS)),
            routes: routes.filter(|&route| word(Self::ROUTES) >> route as u32 & 1 == 1).collect(),
            most_threads: word(Self::THREADS),
        })
    }
}

/// A call that has been counted, and whose time is to stand for `weight` calls.
pub struct Sample {
    slot: Slot,
    weight: u64,
}

impl Sample {
    fn add(self, record: &Record) {
        let (words, nanoseconds) = (self.slot.0, self.weight * record.time.as_nanos() as u64);
        let total = words[Slot::NANOSECONDS].fetch_add(nanoseconds, Relaxed) + nanoseconds;
        words[Slot::ROUTES].fetch_or(1 << record.route as u32, Relaxed);
        words[Slot::THREADS].fetch_max(record.threads as u64, Relaxed);
        // No sample stands for more than a small share of the calls, which bounds the error.
        let calls = words[Slot::CALLS].load(Relaxed);
        let interval = (SAMPLE_NANOSECONDS.saturating_mul(calls) / total.max(1)).min(calls / 32).max(1);
        words[Slot::SKIPPED].store((1 << interval.ilog2()) - 1, Relaxed);
    }
}

/// A call whose time the tally waits for.
pub enum Pending<'a> {
    Sampled(Sample),
    /// Not counted yet, since its site includes the question that it will put to the database.
    Exact {
        tally: Tally,
        name: &'a str,
        sizes: &'a dyn Fn() -> String,
    },
}

impl Pending<'_> {
    /// A call that has a bad argument gets no exact site, since its sizes may be anything.
    pub fn finish(self, record: &Record, is_valid: bool) {
        match self {
            Self::Sampled(sample) => sample.add(record),
            Self::Exact { tally, name, sizes } if is_valid => {
                tally.add(&Site { name: name.into(), sizes: Some(sizes()), question: record.question }, record);
            }
            Self::Exact { .. } => {}
        }
    }
}

#[derive(Clone, Copy)]
pub struct Tally {
    slots: &'static [[AtomicU64; SLOT_WORDS]],
    detail: Detail,
}

impl Tally {
    /// Makes a new, empty file a table. It is written out whole, so that a disk that fills up later does no harm.
    pub fn create(mut file: &File, detail: Detail, cpus: usize) -> io::Result<Self> {
        let slots = LEAST_SLOTS.max(512 * cpus);
        let mut bytes = [MAGIC, (detail as u64).to_ne_bytes(), (slots as u64).to_ne_bytes()].concat();
        bytes.resize(8 * SLOT_WORDS * slots, 0);
        file.write_all(&bytes)?;
        Self::map(file)
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Self::map(&Self::file(path)?)
    }

    #[allow(clippy::disallowed_methods, reason = "the counters are shared in place, in a temporary file")]
    fn file(path: &Path) -> io::Result<File> {
        File::options().read(true).append(true).open(path)
    }

    fn map(file: &File) -> io::Result<Self> {
        let all: &[[AtomicU64; SLOT_WORDS]] = shared_words(file)?.as_chunks().0;
        let table = all.first().and_then(|[magic, detail, slots, ..]| {
            let slots = all.get(..slots.load(Relaxed) as usize).filter(|slots| slots.len() >= LEAST_SLOTS)?;
            let detail = if detail.load(Relaxed) == Detail::Exact as u64 { Detail::Exact } else { Detail::Sampled };
            (magic.load(Relaxed).to_ne_bytes() == MAGIC).then_some(Self { slots, detail })
        });
        table.ok_or_else(not_a_table)
    }

    /// Takes note of a call that is about to start. `None` if it need not be timed.
    ///
    /// When sampling, calls of one `class` share a slot, which shows the `sizes` of the first.
    #[inline]
    pub fn begin<'a>(self, name: &'a str, class: u64, sizes: &'a dyn Fn() -> String) -> Option<Pending<'a>> {
        match self.detail {
            Detail::Exact => Some(Pending::Exact { tally: self, name, sizes }),
            Detail::Sampled => self.count(name, class, sizes).map(Pending::Sampled),
        }
    }

    /// Counts a call that has been timed.
    fn add(self, site: &Site, record: &Record) {
        let find = |site: &Site, range| {
            let mut hasher = DefaultHasher::new();
            site.hash(&mut hasher);
            self.slot(hasher.finish(), range, MOST_PROBES, &|| site.clone())
        };
        let own = find(site, if site.question.is_some() { UNTUNABLE.end..self.slots.len() } else { UNTUNABLE });
        if let Some(slot) = own.or_else(|| find(&Site { sizes: None, question: None, ..site.clone() }, BY_NAME)) {
            slot.0[Slot::CALLS].fetch_add(1, Relaxed);
            Sample { slot, weight: 1 }.add(record);
        }
    }

    /// Counts a call in a few nanoseconds, and gives a sample if it should be timed. Each CPU has slots of its own.
    #[inline]
    fn count(self, name: &str, class: u64, sizes: &dyn Fn() -> String) -> Option<Sample> {
        let of_name = name.bytes().fold(0, |key: u64, byte| key.rotate_left(7) ^ u64::from(byte));
        let site = |sizes| Site { name: name.into(), sizes, question: None };
        let (key, range) = (mixed(mixed(of_name) ^ class << 10 ^ current_cpu() as u64), BY_NAME.end..self.slots.len());
        let own = self.slot(key, range, MOST_SAMPLED_PROBES, &|| site(Some(sizes())));
        let slot = own.or_else(|| self.slot(mixed(of_name), BY_NAME, MOST_PROBES, &|| site(None)))?;
        let (earlier, skipped) = (slot.0[Slot::CALLS].fetch_add(1, Relaxed), slot.0[Slot::SKIPPED].load(Relaxed));
        // A fixed stride could fall in step with the program's own loop.
        (mixed(mixed(earlier)) & skipped == 0).then_some(Sample { slot, weight: skipped + 1 })
    }

    /// The slot that `key` has or can get within `range`.
    #[inline]
    fn slot(self, key: u64, range: Range<usize>, probes: usize, site: &dyn Fn() -> Site) -> Option<Slot> {
        let (key, slots) = (key.max(1), &self.slots[range]);
        let first = (((key >> 32) * (slots.len() - probes) as u64) >> 32) as usize;
        slots[first..first + probes].iter().map(Slot).find(|slot| match slot.0[Slot::KEY].load(Relaxed) {
            0 => match slot.0[Slot::KEY].compare_exchange(0, key, Relaxed, Relaxed) {
                Ok(_) => {
                    slot.describe(site);
                    true
                }
                Err(owner) => owner == key,
            },
            owner => owner == key,
        })
    }

    /// A site may come more than once.
    pub fn totals(self) -> impl Iterator<Item = Total> {
        self.slots[BY_NAME.start..].iter().map(Slot).filter_map(Slot::total)
    }

    /// Appends the paths of a process's program and libraries to the table's file.
    pub fn note_binaries(path: &Path, binaries: &[PathBuf]) -> io::Result<()> {
        let (mut file, mut magic) = (Self::file(path)?, [0; MAGIC.len()]);
        file.read_exact_at(&mut magic, 0)?;
        if magic != MAGIC {
            return Err(not_a_table());
        }
        file.write_all(
            &binaries.iter().flat_map(|path| [path.as_os_str().as_bytes(), &[0]].concat()).collect::<Vec<_>>(),
        )
    }

    /// All that [`note_binaries`](Self::note_binaries) has appended.
    pub fn binaries(self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let bytes = std::fs::read(path)?;
        let paths = bytes.get(size_of_val(self.slots)..).unwrap_or_default().split(|&byte| byte == 0);
        Ok(paths.filter(|path| !path.is_empty()).map(|path| OsStr::from_bytes(path).into()).collect())
    }
}

fn not_a_table() -> io::Error {
    io::Error::other("it was not made by `tenon run`")
}

/// Spreads the bits of a word over all of it, with one multiplication.
#[inline]
fn mixed(word: u64) -> u64 {
    let product = u128::from(word) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl std::fmt::Debug for Tally {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Tally")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Precision;
    use crate::tuning::{Routine, RoutineName};

    fn table(detail: Detail) -> (tempfile::NamedTempFile, Tally) {
        let file = tempfile::NamedTempFile::new().unwrap();
        Tally::create(file.as_file(), detail, 2).unwrap();
        let tally = Tally::open(file.path()).unwrap();
        (file, tally)
    }

    fn lasting(nanoseconds: u64) -> Record {
        Record { time: Duration::from_nanos(nanoseconds), ..Record::blank() }
    }

    #[test]
    fn every_call_is_counted_and_a_flood_of_sizes_leaves_room_for_tunable_ones() {
        let (_file, tally) = table(Detail::Exact);
        let vector = |n| Site { name: "ddot".into(), sizes: Some(format!("n={n}")), question: None };
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| (0..10_000).for_each(|n| tally.add(&vector(n), &lasting(3))));
            }
        });
        let (name, huge) = (RoutineName(Precision::Z, Routine::Geqrf), usize::MAX >> 24);
        let sizes = Some(format!("m={huge} n={huge} k={huge} batch_size={huge}"));
        let late = Site { name: "zgemm_batch_strided".into(), sizes, question: Some((name, [huge; 3], 1024)) };
        tally.add(&late, &lasting(7));

        let totals: Vec<_> = tally.totals().map(|total| (total.site, total.calls, total.time)).collect();
        assert_eq!(totals.iter().map(|total| total.1).sum::<u64>(), 20_001);
        assert_eq!(totals.iter().map(|total| total.2).sum::<Duration>(), Duration::from_nanos(60_007));
        assert!(totals.contains(&(late, 1, Duration::from_nanos(7))));
        assert!(totals.contains(&(vector(5), 2, Duration::from_nanos(6))));
        assert_eq!(totals.iter().filter(|total| total.0.sizes.is_none()).count(), 1);
    }

    #[test]
    fn few_short_calls_are_timed_and_yet_their_time_is_known() {
        let ((_file, tally), mut timed) = (table(Detail::Sampled), [0, 0]);
        for call in 0..1_000_000 {
            // Workspace queries and real calls take turns, and now and then a long call comes between.
            let (class, nanoseconds) = if call % 1000 == 999 { (1, 200_000) } else { (0, [20, 180][call % 2]) };
            if let Some(sample) = tally.count("dgeqrf", class as u64, &|| format!("n={class}")) {
                sample.add(&lasting(nanoseconds));
                timed[class] += 1;
            }
        }
        assert!(timed[0] < 5000 && timed[1] == 1000, "{timed:?}");
        assert_eq!(tally.totals().map(|total| total.calls).sum::<u64>(), 1_000_000);
        let short = tally.totals().filter(|total| total.site.sizes.as_deref() == Some("n=0"));
        let seconds: f64 = short.map(|total| total.time.as_secs_f64()).sum();
        assert!((seconds - 0.1).abs() < 0.01, "{seconds}");
    }

    #[test]
    fn another_file_is_refused_and_left_alone() {
        let (file, zeros) = (tempfile::NamedTempFile::new().unwrap(), vec![0; 8 * SLOT_WORDS * LEAST_SLOTS]);
        std::fs::write(&file, &zeros).unwrap();
        assert!(Tally::open(file.path()).unwrap_err().to_string().contains("not made by"));
        assert!(Tally::note_binaries(file.path(), &["a".into()]).is_err() && std::fs::read(&file).unwrap() == zeros);
    }
}
