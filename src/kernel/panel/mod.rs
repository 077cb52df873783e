//! Leaves for narrow panels of any height: LU with partial pivoting, and Householder QR.

mod bulge;
mod groups;
mod lu;
mod masked;
mod pass;
mod qr;
mod reflector;
mod small_ldl;
mod small_lu;
mod small_qr;
mod swap;
mod tridiagonal;

pub use bulge::{Triple, make_triple};
pub use groups::{GROUP, Groups};
pub use masked::MAX_ROWS as MAX_MASKED_ROWS;
pub use pass::PanelTeam;
pub use qr::{MAX_REFLECTORS, SHORT_REFLECTOR};
pub use reflector::{Reflector, is_moderate, make_reflector};
pub use small_ldl::{BlockPivot, growth_threshold};
pub use tridiagonal::FusedReduction;
