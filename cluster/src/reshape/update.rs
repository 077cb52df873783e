//! Writes an array into a part of a file, so that a failure leaves the old file whole.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tenon::machine::Draft;

/// Rank 0's side of a collective write. Dropping it undoes the write.
pub struct Update {
    target: PathBuf,
    old: Option<Metadata>,
    /// `None` if the array goes after the old file's end. That overwrites nothing, so a series of arrays needs no copies.
    draft: Option<Draft>,
    region: Range<u64>,
    is_finished: bool,
}

impl Update {
    pub fn begin(target: &Path, region: Range<u64>) -> io::Result<Self> {
        let old = target.metadata().ok().filter(Metadata::is_file);
        let draft = match &old {
            Some(old) if old.len() <= region.start => None,
            Some(old) => Some(draft_around(target, region.clone(), old.len())?),
            None => Some(Draft::replacing(target)?),
        };
        let update = Self { target: target.into(), old, draft, region, is_finished: false };
        update.reserve().map(|()| update)
    }

    /// Open MPI reports success when the disk is full, so the space is claimed before it writes.
    fn reserve(&self) -> io::Result<()> {
        if self.region.is_empty() || !self.path().is_file() {
            return Ok(());
        }
        let (file, Range { start, end }) = (self.open()?, self.region.clone());
        // SAFETY: the descriptor is open, and no memory is passed.
        let is_done = unsafe { libc::fallocate(file.as_raw_fd(), 0, start as i64, (end - start) as i64) } == 0;
        // Where the file system cannot do that, `finish` still notices a file that ends early.
        match io::Error::last_os_error() {
            cause if !is_done && cause.raw_os_error() != Some(libc::EOPNOTSUPP) => Err(cause),
            _ => Ok(()),
        }
    }

    #[allow(clippy::disallowed_methods, reason = "it is the draft, or a file whose old bytes are left alone")]
    fn open(&self) -> io::Result<File> {
        File::options().write(true).open(self.path())
    }

    /// The file that the ranks write into.
    pub fn path(&self) -> &Path {
        self.draft.as_ref().map_or(&self.target, Draft::path)
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.region.is_empty() && self.path().is_file() && self.open()?.metadata()?.len() < self.region.end {
            return Err(io::Error::other("MPI wrote only a part of the array; the disk may be full"));
        }
        self.is_finished = true;
        let Some(draft) = self.draft.take() else { return Ok(()) };
        let stamp = |file: &Metadata| (file.ino(), file.len(), file.modified().ok());
        // The draft would undo what the other has written.
        if self.target.metadata().ok().filter(Metadata::is_file).as_ref().map(stamp) != self.old.as_ref().map(stamp) {
            return Err(io::Error::other("something else wrote to it at the same time"));
        }
        draft.publish()
    }
}

impl Drop for Update {
    fn drop(&mut self) {
        if let (false, None, Some(old)) = (self.is_finished, &self.draft, &self.old) {
            let _ = self.open().and_then(|file| file.set_len(old.len()));
        }
    }
}

/// A draft with the old file's bytes outside `region`.
fn draft_around(target: &Path, region: Range<u64>, len: u64) -> io::Result<Draft> {
    let (mut old, mut draft) = (File::open(target)?, Draft::replacing(target)?);
    for kept in [0..region.start, region.end.min(len)..len].into_iter().filter(|kept| !kept.is_empty()) {
        old.seek(SeekFrom::Start(kept.start))?;
        draft.file.seek(SeekFrom::Start(kept.start))?;
        io::copy(&mut (&old).take(kept.end - kept.start), &mut draft.file)?;
    }
    Ok(draft)
}
