//! Builds LAPACKE.

use std::collections::BTreeSet;
use std::path::Path;

use crate::names::Routine;
use crate::tools::Result;

/// Returns the functions that it has linked in both widths.
pub fn link(_out: &Path) -> Result<BTreeSet<Routine>> {
    Ok(BTreeSet::new())
}
