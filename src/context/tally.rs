//! Counts calls and their time for `tenon run --record`, in a hash table that all its processes map.
//!
//! There is no lock and nothing to flush, so threads, forks, `_exit` and fatal signals lose no call.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::journal::Question;
use crate::machine::shared_words;

/// The variable through which `tenon run` names the table's file.
pub const VARIABLE: &str = "TENON_TALLY";

/// A slot is a hash, a count of calls, their nanoseconds, and the [`Site`] as JSON.
const SLOT_WORDS: usize = 32;
/// The first word of the file, so that no other file is ever written to.
const MAGIC: [u8; 8] = *b"TenonT1\n";
/// Kinds of site have slots of their own, so that a flood of vector lengths cannot crowd out what can be tuned.
const BY_NAME: Range<usize> = 1..2048;
const UNTUNABLE: Range<usize> = BY_NAME.end..8192;
const TUNABLE: Range<usize> = UNTUNABLE.end..16384;
const MOST_PROBES: usize = 64;

/// What sets one kind of call apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub name: String,
    /// As the verbose log shows them; `None` for the calls that found no slot of their own.
    pub sizes: Option<String>,
    /// The largest question that the call put to the database.
    pub question: Option<Question>,
}

#[derive(Clone, Copy)]
pub struct Tally(&'static [[AtomicU64; SLOT_WORDS]]);

impl Tally {
    /// Makes a new, empty file a table. It is written out whole, so that a disk that fills up later does no harm.
    pub fn create(mut file: &File) -> io::Result<Self> {
        let mut bytes = vec![0; 8 * SLOT_WORDS * TUNABLE.end];
        bytes[..MAGIC.len()].copy_from_slice(&MAGIC);
        file.write_all(&bytes)?;
        Self::map(file)
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        #[allow(clippy::disallowed_methods, reason = "the counters are shared in place, in a temporary file")]
        Self::map(&File::options().read(true).write(true).open(path)?)
    }

    fn map(file: &File) -> io::Result<Self> {
        let slots = shared_words(file)?.as_chunks().0;
        let is_table = slots.len() == TUNABLE.end && slots[0][0].load(Relaxed).to_ne_bytes() == MAGIC;
        is_table.then_some(Self(slots)).ok_or_else(|| io::Error::other("it was not made by `tenon run --record`"))
    }

    pub fn add(self, site: Site, time: Duration) {
        let own = self.slot(&site, if site.question.is_some() { TUNABLE } else { UNTUNABLE });
        let slot = own.or_else(|| self.slot(&Site { sizes: None, question: None, ..site }, BY_NAME));
        if let Some([_, calls, nanoseconds, ..]) = slot {
            calls.fetch_add(1, Relaxed);
            nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
        }
    }

    /// The slot that `site` has or can get within `range`.
    fn slot(self, site: &Site, range: Range<usize>) -> Option<&'static [AtomicU64; SLOT_WORDS]> {
        let mut hasher = DefaultHasher::new();
        site.hash(&mut hasher);
        let (hash, slots) = (hasher.finish().max(1), &self.0[range]);
        let mut candidates = (0..MOST_PROBES).map(|step| &slots[(hash as u32 as usize + step) % slots.len()]);
        candidates.find(|[owner, _, _, text @ ..]| match owner.compare_exchange(0, hash, Relaxed, Relaxed) {
            Ok(_) => {
                let mut json = serde_json::to_vec(site).unwrap_or_default();
                json.resize(size_of_val(text), b' ');
                let words = json.as_chunks().0.iter().map(|&bytes| u64::from_ne_bytes(bytes));
                text.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
                true
            }
            Err(owner) => owner == hash,
        })
    }

    /// Each site so far, with its number of calls and their time.
    pub fn totals(self) -> impl Iterator<Item = (Site, u64, Duration)> {
        self.0[BY_NAME.start..].iter().filter_map(|[_, calls, nanoseconds, text @ ..]| {
            let calls = Some(calls.load(Relaxed)).filter(|&calls| calls > 0)?;
            let json: Vec<u8> = text.iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).collect();
            Some((serde_json::from_slice(&json).ok()?, calls, Duration::from_nanos(nanoseconds.load(Relaxed))))
        })
    }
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

    #[test]
    fn every_call_is_counted_and_a_flood_of_sizes_leaves_room_for_tunable_ones() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (reader, writer) = (Tally::create(file.as_file()).unwrap(), Tally::open(file.path()).unwrap());
        let vector = |n| Site { name: "ddot".into(), sizes: Some(format!("n={n}")), question: None };
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| (0..10_000).for_each(|n| writer.add(vector(n), Duration::from_nanos(3))));
            }
        });
        let (name, huge) = (RoutineName(Precision::Z, Routine::Geqrf), usize::MAX >> 24);
        let sizes = Some(format!("m={huge} n={huge} k={huge} batch_size={huge}"));
        let late = Site { name: "zgemm_batch_strided".into(), sizes, question: Some((name, [huge; 3], 1024)) };
        writer.add(late.clone(), Duration::from_nanos(7));

        let totals: Vec<_> = reader.totals().collect();
        assert_eq!(totals.iter().map(|total| total.1).sum::<u64>(), 20_001);
        assert_eq!(totals.iter().map(|total| total.2).sum::<Duration>(), Duration::from_nanos(60_007));
        assert!(totals.contains(&(late, 1, Duration::from_nanos(7))));
        assert!(totals.contains(&(vector(5), 2, Duration::from_nanos(6))));
        assert_eq!(totals.iter().filter(|total| total.0.sizes.is_none()).count(), 1);
    }

    #[test]
    fn another_file_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, vec![0; 8 * SLOT_WORDS * TUNABLE.end]).unwrap();
        assert!(Tally::open(file.path()).unwrap_err().to_string().contains("not made by"));
    }
}
