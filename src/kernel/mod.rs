//! SIMD leaves: the only code that is generic over the instruction set.
//!
//! A leaf is a struct of arguments that implements [`simd::Leaf`] once, over [`simd::Simd`].
//! Safe methods of [`Isa`] check the arguments and enter the leaf.

pub(crate) mod auxiliary;
pub(crate) mod banded;
mod copy;
mod elementwise;
mod inertia;
mod isa;
pub(crate) mod jacobi;
mod largest;
mod panel;
pub(crate) mod pencil;
mod product;
mod room;
mod rotations;
pub mod secular;
pub mod simd;
mod sliced;
mod strip;
pub(crate) mod sturm;
mod sums;
mod triangle;
pub mod vector;

pub use inertia::SquaredBidiagonal;
pub use isa::Isa;
pub use panel::{
    Crew, FusedReduction, GROUP, MAX_REFLECTORS, Reflector, Triple, groups_len, make_reflector, make_triple,
};
pub use product::{Panels, Product, Tile, Update};
pub use room::{Room, StackRoom};
pub use rotations::{PlaneRotation, RotationQueue};
pub use simd::prefetch;
pub use sliced::{SLICE, Slices, SparseRows};
pub use triangle::Action;
