//! Moves arrays between layouts, and between a layout and a file.

mod fft;
mod update;

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

pub use fft::{Fft, Transform};

use self::update::Update;
use crate::error::{Error, Result};
use crate::mpi::{Access, Comm, Datatype};
use crate::planning::layout::{Layout, Runs, shared_places, strides};

pub const MAX_ELEMENT_BYTES: usize = 1 << 16;

/// The elements at `places` of an array with these `strides`, taken with the first axis of `order` fastest.
fn subset(places: &[Runs], strides: &[usize], order: &[usize], element_bytes: usize) -> Datatype {
    let element = Datatype::element(element_bytes);
    order.iter().fold(element, |inner, &axis| inner.repeated(strides[axis] * element_bytes, &places[axis]))
}

/// The messages that take an array from one layout to another. They are worked out once.
pub struct Plan {
    comm: Rc<Comm>,
    sends: Vec<(usize, Datatype)>,
    receives: Vec<(usize, Datatype)>,
    /// The bytes of this rank's source and target.
    pub bytes: [usize; 2],
}

impl Plan {
    pub fn new(comm: &Rc<Comm>, from: &Layout, to: &Layout, element_bytes: usize) -> Result<Self> {
        require_same_extents(from, to)?;
        let (rank, ranks) = (comm.rank(), comm.size());
        let messages = |mine: &Layout, theirs: &Layout| {
            let (runs, strides) = (mine.runs_of(rank), strides(&mine.lengths_of(rank), mine.order()));
            // Each rank starts with its neighbour, so that they do not all address rank 0 at once.
            let peers = (1..=ranks).map(|distance| (rank + distance) % ranks);
            let message = |peer| {
                let places: Vec<_> = runs.iter().zip(theirs.runs_of(peer)).map(|(a, b)| shared_places(a, &b)).collect();
                let is_needed = places.iter().all(|runs| !runs.is_empty());
                is_needed.then(|| (peer, subset(&places, &strides, from.order(), element_bytes)))
            };
            peers.filter_map(message).collect()
        };
        let bytes = [from, to].map(|layout| layout.len_of(rank) * element_bytes);
        Ok(Self { comm: Rc::clone(comm), sends: messages(from, to), receives: messages(to, from), bytes })
    }

    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    pub fn run(&self, source: &[u8], target: &mut [u8]) {
        self.comm.swap_subsets((source, &self.sends), (target, &self.receives));
    }
}

fn require_same_extents(from: &Layout, to: &Layout) -> Result<()> {
    match (from.extents(), to.extents()) {
        (from, to) if from == to => Ok(()),
        (from, to) => Err(Error::argument(format_args!("the layouts have different extents, {from:?} and {to:?}"))),
    }
}

/// A rank's elements in a file that holds the whole array in `file_order`, and the same elements in its memory.
pub fn file_view(layout: &Layout, rank: usize, file_order: &[usize], element_bytes: usize) -> (Datatype, Datatype) {
    let indices = layout.runs_of(rank);
    let places: Vec<_> = indices.iter().map(|runs| shared_places(runs, runs)).collect();
    (
        subset(&indices, &strides(&layout.extents(), file_order), file_order, element_bytes),
        subset(&places, &strides(&layout.lengths_of(rank), layout.order()), file_order, element_bytes),
    )
}

/// Where a whole array lies in a file.
#[derive(Hash)]
pub struct Stored<'a> {
    pub path: &'a CStr,
    pub offset: usize,
    pub order: Vec<usize>,
    pub element_bytes: usize,
}

impl Stored<'_> {
    pub fn access(&self, comm: &Comm, layout: &Layout, access: Access) -> Result<()> {
        comm.require_same("the layout, or the file's name, offset, order or element size", (self, layout))?;
        let bytes = layout.extents().iter().product::<usize>() * self.element_bytes;
        let end = i64::try_from(self.offset + bytes).map_err(|_| Error::argument("the file's offset is too large"))?;
        let view = file_view(layout, comm.rank(), &self.order, self.element_bytes);
        let (region, name) = (self.offset as i64..end, Path::new(OsStr::from_bytes(self.path.to_bytes())));
        if matches!(access, Access::Read(_)) {
            return comm.access_file((self.path, name), region, &view, access);
        }
        let begun = (comm.rank() == 0).then(|| Update::begin(name, self.offset as u64..end as u64)).transpose();
        let update = comm.agree(begun.map_err(|cause| Error::file(name, cause)))?;
        let own_path = update.as_ref().map_or(Vec::new(), |update| update.path().as_os_str().as_bytes().into());
        let path = CString::new(comm.share(own_path, 0)).map_err(|cause| Error::file(name, cause))?;
        let written = comm.access_file((&path, name), region, &view, access);
        // Every rank waits here, so none returns before the file is finished or restored.
        comm.agree(
            written.and_then(move |()| update.map_or(Ok(()), Update::finish).map_err(|cause| Error::file(name, cause))),
        )
    }
}
