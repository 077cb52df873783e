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
mod rotations;
pub(crate) mod secular;
pub(crate) mod simd;
mod sliced;
mod strip;
pub(crate) mod sturm;
mod sums;
mod triangle;
pub(crate) mod vector;
mod workspace;

pub(crate) use inertia::SquaredBidiagonal;
pub use isa::Isa;
pub(crate) use panel::{
    BlockPivot, FusedReduction, GROUP, Groups, MAX_MASKED_ROWS, MAX_REFLECTORS, PanelTeam, Reflector, SHORT_REFLECTOR,
    Triple, growth_threshold, is_moderate, make_reflector, make_triple,
};
pub(crate) use product::{Panels, Product, Update, are_close, dots_stay_in_l1, is_distant};
pub(crate) use rotations::RotationQueue;
pub use simd::prefetch;
pub(crate) use sliced::{SLICE, Slices, SparseRows};
pub(crate) use triangle::Action;
pub(crate) use workspace::{StackBuffer, UninitBuffer};
