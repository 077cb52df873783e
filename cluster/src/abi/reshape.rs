//! Layouts, and what works on them: reshape plans, files and FFTs.

use std::ffi::{c_char, c_int};
use std::rc::Rc;

use super::{Group, Slot, array, array_mut, construct, given, natural, status, string};
use crate::error::{Error, Result};
use crate::mpi::Access;
use crate::planning::layout::{Axis, Cut, Layout, MAX_AXES, MAX_EXTENT, check_order};
use crate::reshape::{Fft, MAX_ELEMENT_BYTES, Plan, Stored, Transform, file_view};

#[repr(C)]
struct CAxis {
    extent: i64,
    parts: i64,
    block: i64,
    owners: *const c_int,
    rank_stride: i64,
    room: i64,
}

/// A layout, and the ranks that it is about.
struct Spread {
    group: Group,
    layout: Layout,
}

fn naturals<T: TryInto<usize> + std::fmt::Display + Copy>(name: &str, values: &[T]) -> Result<Vec<usize>> {
    values.iter().map(|&value| natural(name, value)).collect()
}

/// # Safety
/// `order` must be null, or have an entry for each axis.
unsafe fn decode_order(order: *const c_int, axes: usize) -> Result<Vec<usize>> {
    // SAFETY: by the contract above.
    let order = unsafe { array("order", order, axes) };
    let order = order.map_or(Ok((0..axes).collect()), |order| naturals("an axis in the order", order))?;
    check_order(&order, axes).map_err(Error::argument)?;
    Ok(order)
}

fn element_size(bytes: i64) -> Result<usize> {
    let size = usize::try_from(bytes).ok().filter(|size| (1..=MAX_ELEMENT_BYTES).contains(size));
    size.ok_or_else(|| Error::argument(format_args!("an element has 1 to {MAX_ELEMENT_BYTES} bytes, not {bytes}")))
}

impl CAxis {
    /// # Safety
    /// The owners must be null, or have an entry for each index.
    unsafe fn decode(&self) -> Result<Axis> {
        let extent = natural("an extent", self.extent)?;
        let cut = match natural("a block", self.block)? {
            0 if self.owners.is_null() || extent > MAX_EXTENT => Cut::Even,
            // SAFETY: by the contract above.
            0 => Cut::Listed(naturals("an owner", unsafe { array("owners", self.owners, extent) }?)?),
            block if self.owners.is_null() => Cut::Cyclic(block),
            _ => return Err(Error::argument("an axis has both a block and owners")),
        };
        let (parts, padded_length) = (natural("a count of parts", self.parts)?.max(1), natural("a room", self.room)?);
        Ok(Axis { extent, parts, cut, rank_stride: natural("a rank stride", self.rank_stride)?, padded_length })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_mpi_layout_create(
    group: Option<&Group>,
    count: c_int,
    axes: *const CAxis,
    order: *const c_int,
    first_rank: c_int,
    slot: Slot<Spread>,
) -> c_int {
    status(|| {
        let group = given("group", group)?;
        let decode = || {
            let count = natural("the count of axes", count).ok().filter(|count| (1..=MAX_AXES).contains(count));
            let count = count.ok_or_else(|| Error::argument(format_args!("a layout has 1 to {MAX_AXES} axes")))?;
            // SAFETY: by the header's contract.
            let (axes, order) = unsafe {
                let axes = array("axes", axes, count)?.iter().map(|axis| axis.decode());
                (axes.collect::<Result<_>>()?, decode_order(order, count)?)
            };
            Layout::new(axes, order, natural("first_rank", first_rank)?, group.size()).map_err(Error::argument)
        };
        construct(group, slot, || {
            let layout = group.agree(decode())?;
            group.require_same("the layout", &layout)?;
            Ok(Spread { group: Rc::clone(group), layout })
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn tenon_mpi_layout_free(_: Option<Box<Spread>>) {}

#[unsafe(no_mangle)]
extern "C" fn tenon_mpi_layout_length(spread: Option<&Spread>) -> i64 {
    spread.map_or(-1, |Spread { group, layout }| layout.len_of(group.rank()) as i64)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_mpi_layout_indices(spread: Option<&Spread>, axis: c_int, indices: *mut i64) -> i64 {
    let runs = spread
        .and_then(|Spread { group, layout }| layout.runs_of(group.rank()).into_iter().nth(usize::try_from(axis).ok()?));
    runs.map_or(-1, |runs| {
        let count = runs.iter().map(ExactSizeIterator::len).sum();
        // SAFETY: by the header's contract.
        if let Ok(indices) = unsafe { array_mut("indices", indices, count) } {
            indices.iter_mut().zip(runs.into_iter().flatten()).for_each(|(out, index)| *out = index as i64);
        }
        count as i64
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_mpi_layout_locate(
    spread: Option<&Spread>,
    indices: *const i64,
    rank: Option<&mut c_int>,
    offset: Option<&mut i64>,
) -> c_int {
    status(|| {
        let layout = &given("layout", spread)?.layout;
        // SAFETY: by the header's contract.
        let indices = naturals("an index", unsafe { array("indices", indices, layout.axes().len()) }?)?;
        let outside = || Error::argument(format_args!("{indices:?} is outside the extents {:?}", layout.extents()));
        let found = layout.locate(&indices).ok_or_else(outside)?;
        (*given("rank", rank)?, *given("offset", offset)?) = (found.0 as c_int, found.1 as i64);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_mpi_layout_fortran_view(
    spread: Option<&Spread>,
    element_bytes: i64,
    file_order: *const c_int,
    in_file: Option<&mut c_int>,
    in_memory: Option<&mut c_int>,
) -> c_int {
    status(|| {
        let Spread { group, layout } = given("layout", spread)?;
        // SAFETY: by the header's contract.
        let order = unsafe { decode_order(file_order, layout.axes().len()) }?;
        let (in_file, in_memory) = (given("in_file", in_file)?, given("in_memory", in_memory)?);
        let view = file_view(layout, group.rank(), &order, element_size(element_bytes)?);
        (*in_file, *in_memory) = (view.0.into_fortran(), view.1.into_fortran());
        Ok(())
    })
}

macro_rules! file_access {
    ($($name:ident, $access:path, $array:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            spread: Option<&Spread>, element_bytes: i64, file_order: *const c_int,
            path: *const c_char, offset: i64, data: *mut u8,
        ) -> c_int {
            status(|| {
                let Spread { group, layout } = given("layout", spread)?;
                // SAFETY: by the header's contract.
                let decode = || unsafe {
                    let (element_bytes, offset) = (element_size(element_bytes)?, natural("offset", offset)?);
                    let (path, order) = (given("path", string(path))?, decode_order(file_order, layout.axes().len())?);
                    let data = $array("data", data, layout.len_of(group.rank()) * element_bytes)?;
                    Result::Ok((Stored { path, offset, order, element_bytes }, $access(data)))
                };
                let (stored, access) = group.agree(decode())?;
                stored.access(group, layout, access)
            })
        }
    )*};
}

file_access! {
    tenon_mpi_layout_read, Access::Read, array_mut;
    tenon_mpi_layout_write, Access::Write, array;
}

/// Constructs something from two layouts and an element size, all of which the ranks must agree on.
fn between<T>(
    [from, to]: [Option<&Spread>; 2],
    element_bytes: i64,
    slot: Slot<T>,
    make: impl FnOnce(&Group, &Layout, &Layout, usize) -> Result<T>,
) -> c_int {
    status(|| {
        let group = &given("a layout", from.or(to))?.group;
        construct(group, slot, || {
            let (from, to) = group.agree(given("a layout", from.zip(to)))?;
            group.require_same("the layouts or the element size", (&from.layout, &to.layout, element_bytes))?;
            if !Rc::ptr_eq(&from.group, &to.group) {
                return Err(Error::argument("the layouts belong to different groups"));
            }
            make(group, &from.layout, &to.layout, element_size(element_bytes)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn tenon_mpi_reshape_create(
    from: Option<&Spread>,
    to: Option<&Spread>,
    bytes: i64,
    slot: Slot<Plan>,
) -> c_int {
    between([from, to], bytes, slot, Plan::new)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_mpi_reshape_run(plan: Option<&Plan>, source: *const u8, target: *mut u8) -> c_int {
    status(|| {
        let plan = given("plan", plan)?;
        let [source_bytes, target_bytes] = plan.bytes;
        let decode = || {
            if source.addr().max(target.addr()) < (source.addr() + source_bytes).min(target.addr() + target_bytes) {
                return Err(Error::argument("the source and the target overlap"));
            }
            // SAFETY: by the header's contract, and they are apart.
            unsafe { Ok((array("source", source, source_bytes)?, array_mut("target", target, target_bytes)?)) }
        };
        let (source, target) = plan.comm().agree(decode())?;
        plan.run(source, target);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tenon_mpi_reshape_free(_: Option<Box<Plan>>) {}

type AnyFft = Box<dyn Transform>;

#[unsafe(no_mangle)]
extern "C" fn tenon_mpi_fft_create(
    input: Option<&Spread>,
    output: Option<&Spread>,
    bytes: i64,
    slot: Slot<AnyFft>,
) -> c_int {
    between([input, output], bytes, slot, |group, input, output, bytes| match bytes {
        8 => Ok(Box::new(Fft::<f32>::new(group, input, output)?) as AnyFft),
        16 => Ok(Box::new(Fft::<f64>::new(group, input, output)?) as AnyFft),
        _ => Err(Error::argument(format_args!("a complex number has 8 or 16 bytes, not {bytes}"))),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_mpi_fft_run(
    fft: Option<&mut AnyFft>,
    sign: c_int,
    input: *const u8,
    output: *mut u8,
) -> c_int {
    status(|| {
        let fft = given("fft", fft)?;
        let [input_bytes, output_bytes] = fft.bytes();
        // SAFETY: by the header's contract. The two may be one array, so each slice ends before the next is made.
        unsafe {
            let is_sign = if sign == -1 || sign == 1 { Ok(()) } else { Err(Error::argument("sign must be -1 or 1")) };
            let checked = is_sign.and(array("output", output, output_bytes).map(drop));
            fft.load(fft.comm().agree(checked.and(array("input", input, input_bytes)))?);
            fft.finish(array_mut("output", output, output_bytes)?, sign == 1);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn tenon_mpi_fft_free(_: Option<Box<AnyFft>>) {}
