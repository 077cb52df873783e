//! Collective reading and writing through a file view.

use std::ffi::{CStr, c_int};
use std::path::Path;

use super::calls::*;
use super::{Comm, Datatype};
use crate::error::{Error, Result};

pub enum Access<'a> {
    Read(&'a mut [u8]),
    Write(&'a [u8]),
}

impl Comm {
    /// Moves the subset `in_memory` of an array from or to the subset `in_file` of `region`, in bytes.
    ///
    /// The file is at `path`, and errors call it `name`.
    pub fn access_file(
        &self,
        (path, name): (&CStr, &Path),
        region: std::ops::Range<i64>,
        (in_file, in_memory): &(Datatype, Datatype),
        access: Access,
    ) -> Result<()> {
        let fail = |cause: &str| Error::file(name, cause);
        let check = |error: c_int| self.agree(if error == 0 { Ok(()) } else { Err(fail(&describe(error))) });
        let (writing, data, len) = match access {
            Access::Read(data) => (false, data.as_mut_ptr(), data.len()),
            Access::Write(data) => (true, data.as_ptr().cast_mut(), data.len()),
        };
        let has_data = in_memory.bytes > 0;
        assert!(!has_data || in_memory.reach <= len);
        // Some MPIs refuse empty types here, so a rank without data moves none of another type.
        let byte = Datatype::element(1);
        let (in_file, in_memory) = if has_data { (in_file, in_memory) } else { (&byte, &byte) };
        let (mut file, mut size) = (0, 0);
        // SAFETY: the file is used only once all ranks have opened it, and the subset lies within the array.
        unsafe {
            check(tm_file_open(self.handle, path.as_ptr(), writing, &mut file))?;
            let mut transfer = || {
                check(tm_file_size(file, &mut size))?;
                let short = || fail(&format!("the file has {size} bytes, but the array ends at byte {}", region.end));
                self.agree(if writing || region.is_empty() || size >= region.end { Ok(()) } else { Err(short()) })?;
                check(tm_file_view(file, region.start, in_file.handle))?;
                check(tm_file_transfer(file, writing, data.cast(), has_data.into(), in_memory.handle))
            };
            let outcome = transfer();
            outcome.and(check(tm_file_close(file)))
        }
    }
}

fn describe(error: c_int) -> String {
    let mut text = [0u8; 512];
    // SAFETY: it writes at most `text.len()` bytes.
    unsafe { tm_describe(error, text.as_mut_ptr().cast(), text.len()) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned()
}
