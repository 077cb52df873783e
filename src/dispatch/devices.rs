//! Gets a call the devices that it may use. One that cannot be had is left out, and the call goes on.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::context::Ctx;
use crate::device::{Body, Device, Emulated, Fault, Selection, cuda};
use crate::machine::warn;
use crate::runtime::{Accelerator, Graph};
use crate::tuning::GpuModel;

pub type Opened<'a> = Vec<(Box<dyn Device + 'a>, GpuModel)>;

/// Up to `most` devices. CUDA is not loaded if that is none.
pub fn open<'a>(ctx: Ctx, most: usize, body: Body<'a>) -> Opened<'a> {
    let settings = &ctx.profile().tasks;
    let attempts = match settings.overrides().devices {
        _ if most == 0 => Vec::new(),
        Selection::None => Vec::new(),
        Selection::Auto => open_gpus(most, usize::MAX),
        Selection::Cuda { count, memory } => open_gpus(count.min(most), memory),
        Selection::Emulated(ref emulations) => (emulations.iter().enumerate())
            .map(|(index, &emulation)| Ok(Box::new(Emulated::start(index, emulation, body)?) as Box<dyn Device>))
            .collect(),
    };
    let devices =
        attempts.into_iter().filter_map(|attempt| attempt.map_err(|fault| warn_once(ctx, "a GPU", &fault)).ok());
    devices
        .map(|device| (settings.gpu_model(device.description()), device))
        .map(|(model, device)| (device, model))
        .collect()
}

fn open_gpus<'a>(count: usize, memory: usize) -> Vec<Result<Box<dyn Device + 'a>, Fault>> {
    let gpus = match cuda::gpus() {
        Ok(gpus) => gpus,
        Err(fault) => return vec![Err(fault)],
    };
    let sessions = gpus.iter().take(count).map(|gpu| gpu.open(memory));
    sessions.map(|session| Ok(Box::new(session?) as Box<dyn Device>)).collect()
}

pub fn models<'a>(opened: &'a Opened) -> Vec<&'a GpuModel> {
    opened.iter().map(|(_, model)| model).collect()
}

pub fn reserve<'a>(ctx: Ctx, opened: Opened<'a>, graph: &Graph) -> Vec<Accelerator<'a>> {
    let attempts = opened.into_iter().map(|(device, model)| Accelerator::new(device, model, graph));
    attempts.filter_map(|attempt| attempt.map_err(|fault| warn_once(ctx, "a GPU", &fault)).ok()).collect()
}

/// A lack of memory is an everyday thing on a shared GPU, and one database may serve machines with GPUs and without.
pub fn warn_once(ctx: Ctx, device: &str, fault: &Fault) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let is_optional = ctx.profile().tasks.overrides().devices == Selection::Auto;
    let is_expected = *fault == Fault::OutOfMemory || (is_optional && matches!(fault, Fault::Absent(_)));
    if !is_expected && !HAS_WARNED.swap(true, Relaxed) {
        warn(format_args!("going on without {device}: {fault}"));
    }
}
