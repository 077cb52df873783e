//! Gets a call the devices that it may use. One that cannot be had is left out, and the call goes on.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::context::Ctx;
use crate::device::{Body, Device, Emulated, Fault, Selection, cuda};
use crate::machine::warn;
use crate::runtime::{Accelerator, Graph};
use crate::tuning::{GpuModel, Routine};

pub type Opened<'a> = Vec<(Box<dyn Device + 'a>, GpuModel)>;

/// Up to `most` devices. CUDA is not loaded if that is none.
pub fn open<'a>(ctx: Ctx, routine: Routine, most: usize, body: Body<'a>) -> Opened<'a> {
    let settings = &ctx.profile().tasks;
    let with_solver = matches!(routine, Routine::Getrf | Routine::Geqrf);
    let attempts = match settings.overrides().devices {
        _ if most == 0 => Vec::new(),
        Selection::None => Vec::new(),
        // One database may serve machines with GPUs and without.
        Selection::Auto => {
            let is_present = |attempt: &Result<_, _>| !matches!(attempt, Err(Fault::Absent(_)));
            open_gpus(most, usize::MAX, with_solver).into_iter().filter(is_present).collect()
        }
        Selection::Cuda { count, memory } => open_gpus(count.min(most), memory, with_solver),
        Selection::Emulated(ref emulations) => (emulations.iter().enumerate())
            .map(|(index, &emulation)| Ok(Box::new(Emulated::start(index, emulation, body)?) as Box<dyn Device>))
            .collect(),
    };
    let devices = attempts.into_iter().filter_map(|attempt| attempt.map_err(|fault| warn_once("a GPU", &fault)).ok());
    devices
        .map(|device| (settings.gpu_model(device.description()), device))
        .map(|(model, device)| (device, model))
        .collect()
}

fn open_gpus<'a>(count: usize, memory: usize, with_solver: bool) -> Vec<Result<Box<dyn Device + 'a>, Fault>> {
    let gpus = match cuda::gpus() {
        Ok(gpus) => gpus,
        Err(fault) => return vec![Err(fault)],
    };
    let sessions = gpus.iter().take(count).filter_map(|gpu| gpu.open(memory, with_solver).transpose());
    sessions.map(|session| Ok(Box::new(session?) as Box<dyn Device>)).collect()
}

pub fn models<'a>(opened: &'a Opened) -> Vec<&'a GpuModel> {
    opened.iter().map(|(_, model)| model).collect()
}

pub fn reserve<'a>(opened: Opened<'a>, graph: &Graph) -> Vec<Accelerator<'a>> {
    let attempts = opened.into_iter().map(|(device, model)| Accelerator::new(device, model, graph));
    attempts.filter_map(|attempt| attempt.map_err(|fault| warn_once("a GPU", &fault)).ok()).collect()
}

/// A lack of memory is an everyday thing on a shared GPU, and is not worth a word.
pub fn warn_once(device: &str, fault: &Fault) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if *fault != Fault::OutOfMemory && !HAS_WARNED.swap(true, Relaxed) {
        warn(format_args!("going on without {device}: {fault}"));
    }
}
