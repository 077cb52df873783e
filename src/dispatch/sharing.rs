//! Devices for a run of products whose operands stay where they are, so that each gets one share for the whole run.

pub use super::devices::warn_once;

use super::devices::{self, Opened};
use crate::context::Ctx;
use crate::device::Body;
use crate::tuning::{GpuModel, Profile, RoutineName, Shape, Split, Work};

/// A fit takes the GPUs for slower than they are, since it sees their copies too. That would overload the cores, and a
/// small share that is a tenth too large costs a tenth of the time, while one a tenth too small costs next to nothing.
const CAUTION: f64 = 0.1;

/// `calls` products of one shape.
#[derive(Clone, Copy)]
pub struct Run {
    pub name: RoutineName,
    pub shape: Shape,
    pub calls: usize,
}

impl Run {
    /// The devices that one of the products would get.
    pub fn open<'a>(self, ctx: Ctx, body: Body<'a>) -> Opened<'a> {
        let (Self { name, shape, .. }, profile) = (self, ctx.profile());
        let wanted = profile.task_devices(name, shape, ctx.threads()).filter(|_| profile.tasks.may_take(shape));
        devices::open(ctx, name.1, wanted.unwrap_or(0), body)
    }

    /// The time model's shares. The model charges copies to the GPUs, but in a run they hold up the cores as well.
    pub fn split(self, profile: &Profile, threads: usize, gpus: &[&GpuModel]) -> Split {
        let mut split = profile.split(self.name, self.shape, self.calls, threads, gpus);
        let bytes = Work::of(self.name, self.shape).bytes as usize;
        let copying = gpus.iter().map(|gpu| gpu.link.seconds(bytes, split.cores)).fold(0.0, f64::max);
        let lost = split.cpu_share * (copying / (split.seconds + copying)).max(CAUTION * (1.0 - split.cpu_share));
        split.cpu_share = (split.cpu_share - lost) / (1.0 - lost);
        split.gpu_shares.iter_mut().for_each(|share| *share /= 1.0 - lost);
        split
    }
}
