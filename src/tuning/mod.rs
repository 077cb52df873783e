//! The tuning database, and the pure functions that turn it into decisions.

mod database;
mod division;
mod fit;
mod format1;
mod load;
mod model;
mod overrides;
mod panels;
mod parameters;
mod partition;
mod platform;
mod policy;
mod profile;
mod routine;
mod scaling;
mod tasks;
mod write;

pub use database::{Database, DatabaseError, Entry, FORMAT, MAX_BYTES, Machine, Thresholds, read_toml};
pub use division::{Bisection, Block, Divisible, Division};
pub use fit::Sample;
pub use load::{Source, built_in, load, own_file};
pub use model::{Cost, GpuModel, Link, Load, Processor};
pub use overrides::Overrides;
pub use panels::{Panel, Panelled, PanelledName};
pub use parameters::{GivenParameters, Parameters};
pub use partition::{Partition, Problem, partition};
pub use platform::{Card, Platform};
pub use policy::Policy;
pub use profile::{Limits, Plan, Profile};
pub use routine::{Route, Routine, RoutineName, Shape};
pub use scaling::{Scaling, Speedup, Split, Work};
pub use tasks::{TaskPlan, TaskSettings};
pub use write::list_in_toml;
