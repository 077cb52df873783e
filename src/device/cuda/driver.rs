//! The calls of the CUDA driver that Tenon makes, apart from those on streams and events.
//!
//! All but `initialise`, `identify`, `describe` and those of `Context` need a current context.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUmemorytype, CUresult};

use super::loader::{self, call};
use crate::device::{Description, Fault};

/// Single-precision multiply-adds per multiprocessor and cycle, on most GPUs since 2014.
const LANES_PER_MULTIPROCESSOR: f64 = 128.0;

pub fn check(call: &'static str, result: CUresult) -> Result<(), Fault> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Fault::OutOfMemory),
        _ => {
            let mut name = null();
            // SAFETY: the driver sets `name` to a static C string, or to null for an unknown code.
            let name = unsafe {
                call!(loader::driver()?, sys::cuGetErrorName(result, &mut name))?;
                if name.is_null() { c"an unknown error" } else { CStr::from_ptr(name) }
            };
            Err(Fault::Failed { call, cause: name.to_string_lossy().into_owned() })
        }
    }
}

/// Calls the driver, and gives its result as it is.
macro_rules! unchecked {
    ($call:ident $arguments:tt) => {{
        use cudarc::driver::sys;
        use $crate::device::cuda::loader::{call, driver};
        driver().and_then(|library| call!(library, sys::$call $arguments))
    }};
}

/// Calls the driver and turns its result into a [`Fault`].
macro_rules! cu {
    ($call:ident $arguments:tt) => {
        $crate::device::cuda::driver::unchecked!($call $arguments)
            .and_then(|result| $crate::device::cuda::driver::check(stringify!($call), result))
    };
}
pub(super) use {cu, unchecked};

/// Loads the driver and counts its devices.
pub fn initialise() -> Result<usize, Fault> {
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    unsafe {
        match unchecked!(cuInit(0))? {
            CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_STUB_LIBRARY => {
                return Err(Fault::Absent("a CUDA device"));
            }
            result => check("cuInit", result)?,
        }
        cu!(cuDeviceGetCount(&mut count))?;
    }
    Ok(count as usize)
}

/// A device and its name. This creates no context on it.
pub fn identify(ordinal: usize) -> Result<(sys::CUdevice, String), Fault> {
    let (mut device, mut name) = (0, [0u8; 128]);
    // SAFETY: each pointer is to a local of the type and size that the call writes.
    unsafe {
        cu!(cuDeviceGet(&mut device, ordinal as i32))?;
        cu!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device))?;
    }
    Ok((device, CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()))
}

/// A device's primary context, which the host program's own CUDA code shares.
pub struct Context {
    handle: sys::CUcontext,
    device: sys::CUdevice,
    /// A reset of the device changes it, and destroys all that was made in the context.
    pub id: u64,
}

// SAFETY: a context may be current in any number of threads at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    /// Starts the context, if it is new or was reset.
    pub fn retain(ordinal: usize) -> Result<Self, Fault> {
        let mut context = Self { handle: null_mut(), device: 0, id: 0 };
        // SAFETY: every pointer is to a field of the type that the call writes.
        unsafe {
            cu!(cuDeviceGet(&mut context.device, ordinal as i32))?;
            cu!(cuDevicePrimaryCtxRetain(&mut context.handle, context.device))?;
            cu!(cuCtxGetId(context.handle, &mut context.id)).inspect_err(|_| context.release())?;
        }
        Ok(context)
    }

    /// Balances `retain`.
    pub fn release(&self) {
        // SAFETY: no memory is passed.
        _ = unsafe { cu!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }

    /// Runs `work` with this context current, then restores the one that the host program had.
    pub fn entered<R>(&self, work: impl FnOnce() -> Result<R, Fault>) -> Result<R, Fault> {
        // SAFETY: the context is retained.
        unsafe { cu!(cuCtxPushCurrent_v2(self.handle))? };
        let result = work();
        // SAFETY: this pops what was pushed above. It cannot fail unless the work did, whose result must stand.
        _ = unsafe { cu!(cuCtxPopCurrent_v2(&mut null_mut())) };
        result
    }
}

/// All but the memory.
pub fn describe(ordinal: usize, chunk_bytes: usize) -> Result<Description, Fault> {
    let (device, name) = identify(ordinal)?;
    let attribute = |which| {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        unsafe { cu!(cuDeviceGetAttribute(&mut value, which, device)) }.map(|()| f64::from(value.max(1)))
    };
    let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let gigahertz = attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1e6;
    let single_speedup = attribute(Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?;
    let gflops = 2.0 * LANES_PER_MULTIPROCESSOR * multiprocessors * gigahertz / single_speedup;
    Ok(Description { name, capacity_bytes: 0, free_bytes: 0, chunk_bytes, gflops, single_speedup })
}

/// The free and the total bytes.
pub fn memory() -> Result<[usize; 2], Fault> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: both pointers are to locals.
    unsafe { cu!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| [free, total])
}

/// Page-locked host memory that lasts as long as the context. It must not be touched after a reset.
pub fn pin(bytes: usize) -> Result<&'static mut [u8], Fault> {
    let mut start = null_mut();
    // SAFETY: on success `start` points to `bytes` that are ours alone, and they are initialised before use.
    unsafe {
        cu!(cuMemHostAlloc(&mut start, bytes, 0))?;
        start.cast::<u8>().write_bytes(0, bytes);
        Ok(std::slice::from_raw_parts_mut(start.cast(), bytes))
    }
}

/// Device memory. It is not freed by dropping, because that needs a context and idle queues.
pub struct Allocation(sys::CUdeviceptr);

impl Allocation {
    pub fn new(bytes: usize) -> Result<Self, Fault> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        unsafe { cu!(cuMemAlloc_v2(&mut address, bytes)).map(|()| Self(address)) }
    }

    pub fn address(&self) -> u64 {
        self.0
    }

    pub fn free(self) -> Result<(), Fault> {
        // SAFETY: the address came from `cuMemAlloc`, and taking `self` frees it only once.
        unsafe { cu!(cuMemFree_v2(self.0)) }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// Queues a copy of `height` columns of `width` bytes, packed on the host and `pitch` apart on the device.
///
/// # Safety
/// Both ends must be that large, and `host` must be pinned and left alone until the copy has finished.
pub unsafe fn copy(
    direction: Direction,
    host: *mut u8,
    (address, pitch): (u64, usize),
    (width, height): (usize, usize),
    stream: sys::CUstream,
) -> Result<(), Fault> {
    let ends = [(CUmemorytype::CU_MEMORYTYPE_HOST, width), (CUmemorytype::CU_MEMORYTYPE_DEVICE, pitch)];
    let [from, to] = if direction == Direction::ToDevice { ends } else { [ends[1], ends[0]] };
    // Of each end's addresses, the driver reads only the one that its memory type names.
    let copy = sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: from.0,
        srcHost: host.cast(),
        srcDevice: address,
        srcArray: null_mut(),
        srcPitch: from.1,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: to.0,
        dstHost: host.cast(),
        dstDevice: address,
        dstArray: null_mut(),
        dstPitch: to.1,
        WidthInBytes: width,
        Height: height,
    };
    // SAFETY: the caller vouches for both ends.
    unsafe { cu!(cuMemcpy2DAsync_v2(&copy, stream)) }
}

/// One copy from or to pageable memory, as a program would make it.
///
/// # Safety
/// As many bytes at `address` must be allocated, and no queued work may be using them.
pub unsafe fn copy_plainly(direction: Direction, host: &mut [u8], address: u64) -> Result<(), Fault> {
    // SAFETY: the caller vouches for the device's end, and the driver is done with `host` when it returns.
    unsafe {
        match direction {
            Direction::ToDevice => cu!(cuMemcpyHtoD_v2(address, host.as_ptr().cast(), host.len())),
            Direction::ToHost => cu!(cuMemcpyDtoH_v2(host.as_mut_ptr().cast(), address, host.len())),
        }?;
        cu!(cuCtxSynchronize())
    }
}
