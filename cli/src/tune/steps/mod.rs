//! The kinds of step that a run is made of. Each adds methods to the [`Tuner`](super::Tuner).

mod audit;
pub mod blocking;
mod gpus;
pub mod panels;
mod partitions;
pub mod resources;
mod second_look;
pub mod tasks;
pub mod thresholds;
