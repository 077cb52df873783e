//! The one way to write a file: as a draft beside it, which takes its name only when it is complete.
//!
//! So a full disk, an error or a crash leaves the old file whole. `clippy.toml` forbids the other ways.

#![allow(clippy::disallowed_methods, reason = "this is what the others must call")]

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Replaces the file at `path` with what `write` writes, or leaves it as it was.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut draft = Draft::replacing(path)?;
    write(&mut draft.file)?;
    draft.publish()
}

/// Fails now if [`replace_file`] is bound to. It opens no pipe, whose reader would take the closing for the end.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    if is_stream(path) { Ok(()) } else { Draft::replacing(path).map(drop) }
}

/// The file that writing to `path` would change, even through a link to one that does not exist yet.
pub fn link_target(path: &Path) -> PathBuf {
    links(path).last().unwrap_or_default()
}

fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS + 1)
}

/// A device, a pipe, or a file that is already open, such as `/dev/stdout`. Renaming cannot stand in for writing to these.
fn is_stream(path: &Path) -> bool {
    let is_descriptor = |link: PathBuf| folder_of(&link).canonicalize().is_ok_and(|folder| folder.starts_with("/proc"));
    path.metadata().is_ok_and(|found| !found.is_dir() && (!found.is_file() || links(path).any(is_descriptor)))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file in the making. Dropping it removes it.
pub struct Draft {
    pub file: File,
    /// `None` for a stream, which is written directly.
    own_name: Option<TempPath>,
    target: PathBuf,
    may_replace: bool,
}

impl Draft {
    /// An empty file with the permissions and, if the system allows, the owner of the one that it is to replace.
    pub fn replacing(path: &Path) -> io::Result<Self> {
        if is_stream(path) {
            return Ok(Self { file: File::create(path)?, own_name: None, target: path.into(), may_replace: true });
        }
        let old = writable_old_file(path)?;
        let draft = Self::beside(link_target(path), if old.is_some() { 0o600 } else { 0o666 }, true)?;
        if let Some(old) = old {
            // Only root may give a file away, but any member may keep its group.
            let _ = fchown(&draft.file, Some(old.uid()), Some(old.gid()))
                .or_else(|_| fchown(&draft.file, None, Some(old.gid())));
            draft.file.set_permissions(old.permissions())?;
        }
        Ok(draft)
    }

    /// An empty file with this `mode`, whose publishing fails if `path` exists.
    pub fn creating(path: &Path, mode: u32) -> io::Result<Self> {
        Self::beside(path.into(), mode, false)
    }

    fn beside(target: PathBuf, mode: u32, may_replace: bool) -> io::Result<Self> {
        let create = |name: &Path| File::options().write(true).create_new(true).mode(mode).open(name);
        let made = tempfile::Builder::new().prefix(".tenon-").make_in(folder_of(&target), create);
        let explain = |cause: io::Error| match cause.kind() {
            ErrorKind::PermissionDenied => {
                io::Error::new(cause.kind(), format!("its folder takes no new file: {cause}"))
            }
            _ => cause,
        };
        let (file, own_name) = made.map_err(explain)?.into_parts();
        Ok(Self { file, own_name: Some(own_name), target, may_replace })
    }

    /// Where other processes can write into it.
    pub fn path(&self) -> &Path {
        self.own_name.as_deref().unwrap_or(&self.target)
    }

    /// Gives the draft its final name.
    pub fn publish(self) -> io::Result<()> {
        if let Some(name) = self.own_name {
            // Some file systems report a full disk only here.
            self.file.sync_all()?;
            if self.may_replace { name.persist(self.target) } else { name.persist_noclobber(self.target) }?;
        }
        Ok(())
    }
}

/// Renaming needs no right to the old file, so that right is checked here.
fn writable_old_file(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::OpenOptions::new().write(true).open(path).and_then(|old| old.metadata()) {
        Ok(old) if old.permissions().readonly() => Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only")),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn write(path: &Path, text: &str) -> io::Result<()> {
        replace_file(path, |file| file.write_all(text.as_bytes()))
    }

    fn folder_with_old_file() -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "old").unwrap();
        (folder, path)
    }

    #[test]
    fn a_failure_leaves_the_old_file_and_no_draft() {
        let (folder, path) = folder_with_old_file();
        let failure = replace_file(&path, |file| file.write_all(b"half").and(Err(ErrorKind::StorageFull.into())));
        assert_eq!(failure.unwrap_err().kind(), ErrorKind::StorageFull);
        assert_eq!(Draft::creating(&path, 0o600).unwrap().publish().unwrap_err().kind(), ErrorKind::AlreadyExists);
        fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
        assert_eq!(write(&path, "new").unwrap_err().kind(), ErrorKind::PermissionDenied);
        assert_eq!(check_replaceable(folder.path()).unwrap_err().kind(), ErrorKind::IsADirectory);
        assert_eq!((fs::read(&path).unwrap(), folder.path().read_dir().unwrap().count()), (b"old".into(), 1));
    }

    #[test]
    fn links_and_permissions_survive() {
        let (folder, path) = folder_with_old_file();
        let [link, dangling, circle] = ["link", "dangling", "circle"].map(|name| folder.path().join(name));
        for (target, link) in [("file", &link), ("absent", &dangling), ("circle", &circle)] {
            symlink(target, link).unwrap();
        }
        fs::set_permissions(&path, Permissions::from_mode(0o662)).unwrap();
        for (link, target) in [(&link, &path), (&dangling, &folder.path().join("absent"))] {
            write(link, "new").unwrap();
            assert!(link.is_symlink() && fs::read(target).unwrap() == b"new");
        }
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o662);
        assert!(write(&circle, "new").is_err() && circle.is_symlink());
    }

    #[test]
    fn pipes_and_open_files_are_written_directly() {
        let by_descriptor = |open: &dyn AsRawFd| PathBuf::from(format!("/dev/fd/{}", open.as_raw_fd()));
        let ((mut reader, writer), mut received) = (io::pipe().unwrap(), [0; 3]);
        write(&by_descriptor(&writer), "new").unwrap();
        reader.read_exact(&mut received).unwrap();
        assert_eq!(&received, b"new");

        let (_folder, path) = folder_with_old_file();
        let open = File::open(&path).unwrap();
        write(&by_descriptor(&open), "new").unwrap();
        assert_eq!(io::read_to_string(open).unwrap(), "new");
        assert!(is_stream(Path::new("/dev/null")));
    }
}
