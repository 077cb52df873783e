//! Products of Householder reflectors H = I - tau·v·vᴴ.
//!
//! Everything multiplies from the left, with the vectors in columns. Transposed views give the other forms.

mod block;
mod generate;
mod sequence;
mod single;
mod strips;
mod tall;

pub use block::{BlockReflector, Direction, form_factor, work_like};
pub use generate::{generate_past_first, generate_q};
pub use sequence::{Blocks, Reflectors, block_width};
pub use single::{annihilate, annihilate_to_positive, reflect, reflect_rows, reflect_trimmed};
pub use strips::{apply_in_strips, for_each_strip, pack_group, strips_len};
