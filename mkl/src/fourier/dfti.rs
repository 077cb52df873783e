//! MKL's descriptors of Fourier transforms.

use std::any::Any;
use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

use tenon::matrix::Real;
use tenon_fft::{Float, OutOfMemory, Plan};

use super::configuration::{Configuration, Places};
use crate::constants::*;
use crate::handle::Marked;
use crate::ints::{Ints, slice_mut};
use crate::{Result, require};

const MOST_RANK: isize = 7;
const INCONSISTENT: c_int = DFTI_INCONSISTENT_CONFIGURATION;

pub type Descriptor = Marked<Transform>;

pub struct Transform {
    configuration: Configuration,
    /// Only while it is committed. Each direction is planned on first use: a `Direction` of the precision.
    directions: Option<[OnceLock<Box<dyn Any + Send + Sync>>; 2]>,
}

struct Direction<T> {
    plans: [OnceLock<Plan<T>>; 2],
    places: Places,
}

pub fn precision<T: Real>() -> c_int {
    if size_of::<T>() == 4 { DFTI_SINGLE } else { DFTI_DOUBLE }
}

/// # Safety
/// The caller's promise.
unsafe fn create_in_order(
    handle: *mut *mut Descriptor,
    [precision, domain]: [c_int; 2],
    rank: isize,
    lengths: Ints,
    is_by_columns: bool,
) -> Result {
    require(!handle.is_null(), INCONSISTENT)?;
    require((1..=MOST_RANK).contains(&rank) && !lengths.is_null(), DFTI_INVALID_CONFIGURATION)?;
    // SAFETY: the caller's promise.
    unsafe {
        let configuration = Configuration::new(precision, domain, lengths.to_vec(rank as usize), is_by_columns)?;
        *handle = Marked::create(Transform { configuration, directions: None });
    }
    Ok(())
}

/// # Safety
/// The caller's promise.
pub unsafe fn create(
    handle: *mut *mut Descriptor,
    precision: c_int,
    domain: c_int,
    rank: isize,
    lengths: Ints,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { create_in_order(handle, [precision, domain], rank, lengths, false) }
}

/// # Safety
/// The caller's promise.
pub unsafe fn create_by_columns(
    handle: *mut *mut Descriptor,
    precision: c_int,
    domain: isize,
    rank: isize,
    lengths: Ints,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { create_in_order(handle, [precision, domain as c_int], rank, lengths, true) }
}

/// # Safety
/// Unless the rank is 1, `word` must be the address of the lengths.
pub unsafe fn create_from_c(
    handle: *mut *mut Descriptor,
    precision: c_int,
    domain: c_int,
    rank: isize,
    word: isize,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { create(handle, precision, domain, rank, Ints::new(if rank == 1 { &word } else { word as *const isize })) }
}

/// # Safety
/// The caller's promise.
pub unsafe fn copy(handle: *mut Descriptor, copy: *mut *mut Descriptor) -> Result {
    // SAFETY: the caller's promise.
    let (original, copy) =
        unsafe { (Marked::get(handle).ok_or(DFTI_BAD_DESCRIPTOR)?, copy.as_mut().ok_or(INCONSISTENT)?) };
    let directions = original.directions.as_ref().map(|_| Default::default());
    *copy = Marked::create(Transform { configuration: original.configuration.clone(), directions });
    Ok(())
}

/// # Safety
/// The caller's promise.
pub unsafe fn free(handle: *mut *mut Descriptor) -> Result {
    // SAFETY: the caller's promise.
    unsafe { handle.as_mut().and_then(|handle| Marked::destroy(*handle).map(|_| *handle = std::ptr::null_mut())) }
        .ok_or(DFTI_BAD_DESCRIPTOR)
}

/// # Safety
/// The caller's promise.
pub unsafe fn commit(handle: *mut Descriptor) -> Result {
    // SAFETY: the caller's promise.
    let transform = unsafe { Marked::get_mut(handle) }.ok_or(DFTI_BAD_DESCRIPTOR)?;
    transform.configuration.check()?;
    transform.directions.get_or_insert_default();
    Ok(())
}

/// Which of a pair of settings a parameter is.
fn side_of(parameter: c_int) -> usize {
    [DFTI_OUTPUT_STRIDES, DFTI_OUTPUT_DISTANCE, DFTI_BWD_STRIDES, DFTI_BWD_DISTANCE, DFTI_BACKWARD_SCALE]
        .contains(&parameter)
        .into()
}

pub enum Given<'a> {
    Integer(isize),
    Real(f64),
    Integers(Ints),
    Text(&'a [u8]),
}

/// # Safety
/// The caller's promise.
pub unsafe fn set(handle: *mut Descriptor, parameter: c_int, given: Given) -> Result {
    // SAFETY: the caller's promise.
    let transform = unsafe { Marked::get_mut(handle) }.ok_or(DFTI_BAD_DESCRIPTOR)?;
    let own = &mut transform.configuration;
    let side = side_of(parameter);
    match (parameter, given) {
        (DFTI_FORWARD_SCALE | DFTI_BACKWARD_SCALE, Given::Real(scale)) => own.scales[side] = scale,
        (DFTI_INPUT_STRIDES | DFTI_OUTPUT_STRIDES | DFTI_FWD_STRIDES | DFTI_BWD_STRIDES, Given::Integers(strides))
            if !strides.is_null() =>
        {
            // SAFETY: the caller's promise.
            own.strides[side] = unsafe { strides.to_vec(own.lengths.len() + 1) };
            own.are_by_domain[0] = parameter >= DFTI_FWD_STRIDES;
        }
        (
            DFTI_INPUT_DISTANCE | DFTI_OUTPUT_DISTANCE | DFTI_FWD_DISTANCE | DFTI_BWD_DISTANCE,
            Given::Integer(distance),
        ) => {
            (own.distances[side], own.are_by_domain[1]) = (distance, parameter >= DFTI_FWD_DISTANCE);
        }
        (DFTI_NUMBER_OF_TRANSFORMS, Given::Integer(count @ 1..)) => own.count = count,
        (DFTI_THREAD_LIMIT, Given::Integer(limit @ 0..)) => own.thread_limit = limit,
        (DFTI_NUMBER_OF_USER_THREADS, Given::Integer(threads @ 1..)) => own.user_threads = threads,
        (DFTI_DESCRIPTOR_NAME, Given::Text(name)) => {
            own.name = name[..name.len().min(DFTI_MAX_NAME_LENGTH as usize - 1)].into()
        }
        (_, Given::Integer(value)) => own.choose(parameter, value as c_int)?,
        _ => return Err(INCONSISTENT),
    }
    transform.directions = None;
    Ok(())
}

/// C's variable argument is in one of two registers, which the parameter tells.
///
/// # Safety
/// The caller's promise.
pub unsafe fn set_from_c(handle: *mut Descriptor, parameter: c_int, word: isize, real: f64) -> Result {
    let given = match parameter {
        DFTI_FORWARD_SCALE | DFTI_BACKWARD_SCALE => Given::Real(real),
        DFTI_INPUT_STRIDES | DFTI_OUTPUT_STRIDES | DFTI_FWD_STRIDES | DFTI_BWD_STRIDES => {
            Given::Integers(Ints::new(word as *const isize))
        }
        // SAFETY: the caller's promise.
        DFTI_DESCRIPTOR_NAME if word != 0 => Given::Text(unsafe { CStr::from_ptr(word as _) }.to_bytes()),
        DFTI_INPUT_DISTANCE
        | DFTI_OUTPUT_DISTANCE
        | DFTI_FWD_DISTANCE
        | DFTI_BWD_DISTANCE
        | DFTI_NUMBER_OF_TRANSFORMS => Given::Integer(word),
        _ => Given::Integer(word as c_int as isize),
    };
    // SAFETY: the caller's promise.
    unsafe { set(handle, parameter, given) }
}

enum Value {
    Choice(c_int),
    Integers(Vec<isize>),
    Real { number: f64, is_single: bool },
    Text(Vec<u8>),
}

/// # Safety
/// The caller's promise.
unsafe fn get(handle: *mut Descriptor, parameter: c_int) -> Result<Value> {
    // SAFETY: the caller's promise.
    let Transform { configuration: own, directions } = unsafe { Marked::get(handle) }.ok_or(DFTI_BAD_DESCRIPTOR)?;
    let side = side_of(parameter);
    Ok(match parameter {
        DFTI_PRECISION => Value::Choice(own.precision),
        DFTI_FORWARD_DOMAIN => Value::Choice(own.domain),
        DFTI_COMMIT_STATUS => Value::Choice(if directions.is_some() { DFTI_COMMITTED } else { DFTI_UNCOMMITTED }),
        DFTI_DIMENSION => Value::Integers(vec![own.lengths.len() as isize]),
        DFTI_LENGTHS => Value::Integers(own.lengths.clone()),
        DFTI_INPUT_STRIDES | DFTI_OUTPUT_STRIDES | DFTI_FWD_STRIDES | DFTI_BWD_STRIDES => {
            Value::Integers(own.strides[side].clone())
        }
        DFTI_INPUT_DISTANCE | DFTI_OUTPUT_DISTANCE | DFTI_FWD_DISTANCE | DFTI_BWD_DISTANCE => {
            Value::Integers(vec![own.distances[side]])
        }
        DFTI_NUMBER_OF_TRANSFORMS => Value::Integers(vec![own.count]),
        DFTI_THREAD_LIMIT => Value::Integers(vec![own.thread_limit]),
        DFTI_NUMBER_OF_USER_THREADS => Value::Integers(vec![own.user_threads]),
        DFTI_FORWARD_SCALE | DFTI_BACKWARD_SCALE => {
            Value::Real { number: own.scales[side], is_single: own.precision == DFTI_SINGLE }
        }
        DFTI_DESCRIPTOR_NAME => Value::Text(own.name.clone()),
        DFTI_VERSION => Value::Text(format!("Tenon Version {}", tenon::VERSION).into()),
        _ => Value::Choice(own.choice(parameter).ok_or(INCONSISTENT)?),
    })
}

/// # Safety
/// The caller's promise.
pub unsafe fn get_for_c(handle: *mut Descriptor, parameter: c_int, to: *mut c_void) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        match get(handle, parameter)? {
            _ if to.is_null() => return Err(INCONSISTENT),
            Value::Choice(choice) => *to.cast() = choice,
            Value::Integers(numbers) => slice_mut(to.cast(), numbers.len()).copy_from_slice(&numbers),
            Value::Real { number, is_single: true } => *to.cast() = number as f32,
            Value::Real { number, .. } => *to.cast() = number,
            Value::Text(text) => slice_mut(to.cast(), text.len() + 1).copy_from_slice(&[&text[..], &[0]].concat()),
        }
    }
    Ok(())
}

/// # Safety
/// The caller's promise.
pub unsafe fn get_integers(handle: *mut Descriptor, parameter: isize, to: Ints, is_scalar: bool) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        match get(handle, parameter as c_int)? {
            Value::Choice(choice) => to.set(0, choice as isize),
            Value::Integers(numbers) if !is_scalar || numbers.len() == 1 => {
                numbers.iter().enumerate().for_each(|(at, &number)| to.set(at, number))
            }
            _ => return Err(INCONSISTENT),
        }
    }
    Ok(())
}

/// # Safety
/// The caller's promise.
pub unsafe fn get_real<T: Real>(handle: *mut Descriptor, parameter: isize, to: *mut T) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let Value::Real { number, .. } = get(handle, parameter as c_int)? else { return Err(INCONSISTENT) };
        *to = T::from_f64(number);
    }
    Ok(())
}

/// # Safety
/// The caller's promise.
pub unsafe fn get_text(handle: *mut Descriptor, parameter: isize, to: *mut u8, len: usize) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let Value::Text(text) = get(handle, parameter as c_int)? else { return Err(INCONSISTENT) };
        pad(&text, to, len);
    }
    Ok(())
}

/// Writes a Fortran string.
///
/// # Safety
/// There must be room for `len` bytes.
pub unsafe fn pad(text: &[u8], to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { slice_mut(to, len) }
        .iter_mut()
        .enumerate()
        .for_each(|(at, byte)| *byte = text.get(at).copied().unwrap_or(b' '));
}

/// For Fortran, which tells how many arrays it passes.
///
/// # Safety
/// The caller's promise.
pub unsafe fn compute_on(handle: *mut Descriptor, is_backward: bool, arrays: &[*mut c_void]) -> Result {
    // SAFETY: the caller's promise.
    unsafe { compute(handle, is_backward, std::array::from_fn(|at| arrays.get(at).copied().unwrap_or_default())) }
}

/// Only the arrays that the configuration calls for are looked at.
///
/// # Safety
/// The caller's promise.
pub unsafe fn compute(handle: *mut Descriptor, is_backward: bool, arrays: [*mut c_void; 4]) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        let transform = Marked::get(handle).ok_or(DFTI_BAD_DESCRIPTOR)?;
        match transform.configuration.precision {
            DFTI_SINGLE => transform.run(is_backward, arrays.map(<*mut _>::cast::<f32>)),
            _ => transform.run(is_backward, arrays.map(<*mut _>::cast::<f64>)),
        }
    }
}

impl Transform {
    /// # Safety
    /// The arrays must have the configuration's layout.
    unsafe fn run<T: Float>(&self, is_backward: bool, arrays: [*mut T; 4]) -> Result {
        let (own, directions) = (&self.configuration, self.directions.as_ref().ok_or(DFTI_INVALID_CONFIGURATION)?);
        require(!arrays[..own.arrays()].iter().any(|array| array.is_null()), INCONSISTENT)?;
        let start = || Box::new(Direction::<T> { plans: Default::default(), places: own.problem(is_backward).1 }) as _;
        let direction: &Direction<T> =
            directions[usize::from(is_backward)].get_or_init(start).downcast_ref().expect("it has this precision");
        // Programs do pass one array twice to a transform that is out of place.
        let is_in_place = arrays[direction.places[0][0].0] == arrays[direction.places[1][0].0];
        let plan = super::planned(&direction.plans, is_in_place, || own.problem(is_backward).0);
        let parts = direction.places.map(|side| side.map(|(array, offset)| arrays[array].wrapping_offset(offset)));
        // SAFETY: the caller's promise.
        plan.and_then(|plan| unsafe { super::run(plan, own.thread_limit, parts) })
            .map_err(|OutOfMemory| DFTI_MEMORY_ERROR)
    }
}

pub fn message(status: isize) -> &'static CStr {
    match status as c_int {
        DFTI_NO_ERROR => c"",
        DFTI_MEMORY_ERROR => c"Tenon DFTI ERROR: There is not enough memory",
        DFTI_INVALID_CONFIGURATION => c"Tenon DFTI ERROR: A setting is invalid, or the descriptor is not committed",
        INCONSISTENT => c"Tenon DFTI ERROR: The settings and arguments do not fit together",
        DFTI_BAD_DESCRIPTOR => c"Tenon DFTI ERROR: That is not a descriptor",
        _ => c"Tenon DFTI ERROR: Tenon never returns this status",
    }
}
