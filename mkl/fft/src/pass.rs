//! One pass: gathers neighbouring lines, transforms them, and scatters them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::cast_slice_mut;
use num_complex::Complex;

use crate::kernels::Kernel;
use crate::{Array, Float, OutOfMemory, Team};

/// Strided lines are gathered in bundles, so that this many adjacent bytes move at once.
const BUNDLE_BYTES: usize = 256;
/// Unless a bundle would then be larger than this.
const CACHED_BYTES: usize = 128 << 10;
const CACHE_LINE: usize = 64;
/// How many rows of a bundle are requested before they are needed.
const ROWS_AHEAD: isize = 8;

/// An axis, with its strides in the input, the output and the temporary array.
#[derive(Clone, Copy)]
pub struct Loop {
    pub len: usize,
    pub strides: [isize; 3],
}

pub const INPUT: usize = 0;
pub const OUTPUT: usize = 1;
pub const TEMPORARY: usize = 2;

/// Those three arrays.
#[derive(Clone, Copy)]
pub struct Arrays<T>(pub [Array<T>; 3]);

// SAFETY: they are addresses. Threads follow them to different lines.
unsafe impl<T> Sync for Arrays<T> {}

impl<T> Arrays<T> {
    /// Where they are at this `index` of the `loops`, of which the first is the quickest.
    pub fn at(mut self, loops: &[Loop], mut index: usize) -> Self {
        for each in loops {
            let place = if index < each.len { std::mem::take(&mut index) } else { index % each.len };
            index /= each.len;
            for (array, stride) in self.0.iter_mut().zip(each.strides) {
                *array = array.map(|part| part.wrapping_offset(place as isize * stride));
            }
        }
        self
    }
}

#[derive(Clone, Copy)]
pub struct Line<T>(pub Array<T>, pub isize);

impl<T: Copy> Line<T> {
    /// # Safety
    /// The line must be complex, and have that element.
    pub unsafe fn get(self, index: usize) -> Complex<T> {
        // SAFETY: the caller's promise.
        let [re, im] = self.0.map(|part| unsafe { *part.offset(index as isize * self.1) });
        Complex { re, im }
    }

    /// # Safety
    /// As for `get`.
    pub unsafe fn set(self, index: usize, value: Complex<T>) {
        // SAFETY: the caller's promise.
        unsafe {
            (*self.0[0].offset(index as isize * self.1), *self.0[1].offset(index as isize * self.1)) =
                (value.re, value.im)
        }
    }

    fn is_interleaved(self) -> bool {
        self.0[1] == self.0[0].wrapping_add(1)
    }

    fn is_contiguous(self, parts: usize) -> bool {
        self.1 == parts as isize && (parts == 1 || self.is_interleaved())
    }
}

#[inline(always)]
fn prefetch(address: *const u8) {
    // SAFETY: a prefetch never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Lines in one of the arrays, and their contiguous copies.
struct Bundle<T> {
    line: Line<T>,
    distance: isize,
    count: usize,
    side: (usize, usize),
    copies: *mut T,
    pitch: usize,
}

impl<T: Copy> Bundle<T> {
    /// Copies the lines, or else copies them back.
    ///
    /// # Safety
    /// All of them must exist.
    unsafe fn exchange<const IS_GATHER: bool>(&self) {
        let (len, parts) = self.side;
        // SAFETY: the caller's promise.
        unsafe {
            if self.line.is_contiguous(parts) {
                for which in 0..self.count {
                    let (line, copy) =
                        (self.line.0[0].offset(which as isize * self.distance), self.copies.add(which * self.pitch));
                    if IS_GATHER {
                        copy.copy_from_nonoverlapping(line, len * parts)
                    } else {
                        line.copy_from_nonoverlapping(copy, len * parts)
                    }
                }
            } else if parts == 2 && self.line.is_interleaved() {
                self.transpose::<[T; 2], IS_GATHER>(0);
            } else {
                (0..parts).for_each(|part| self.transpose::<T, IS_GATHER>(part));
            }
        }
    }

    /// Moves an `Element` from each place, starting at this `part`.
    ///
    /// # Safety
    /// As for `exchange`.
    unsafe fn transpose<Element: Copy, const IS_GATHER: bool>(&self, part: usize) {
        let Self { line: Line(array, stride), distance, count, side: (len, parts), copies, pitch } = *self;
        let span = if (1..=2).contains(&distance) { count * distance as usize * size_of::<T>() } else { 0 };
        for place in 0..len {
            let (row, copy) =
                (array[part].wrapping_offset(place as isize * stride), copies.wrapping_add(place * parts + part));
            let ahead = row.wrapping_offset(ROWS_AHEAD * stride).cast::<u8>();
            (0..=span / CACHE_LINE).for_each(|line| prefetch(ahead.wrapping_add(line * CACHE_LINE)));
            for which in 0..count {
                // SAFETY: the caller's promise.
                unsafe {
                    let (own, copy) = (
                        row.offset(which as isize * distance).cast::<Element>(),
                        copy.add(which * pitch).cast::<Element>(),
                    );
                    if IS_GATHER { *copy = *own } else { *own = *copy }
                }
            }
        }
    }
}

pub struct Pass<T> {
    pub kernel: Arc<Kernel<T>>,
    /// Which arrays it reads and writes.
    pub arrays: [usize; 2],
    pub along: [isize; 3],
    /// There is at least one. Bundles run along the first, which for a twiddled kernel counts the columns.
    pub across: Vec<Loop>,
    pub scale: T,
}

/// Runs `work` on ranges that cover `0..count`.
pub fn share(
    team: Team,
    count: usize,
    work: &(dyn Fn(Range<usize>) -> Result<(), OutOfMemory> + Sync),
) -> Result<(), OutOfMemory> {
    if team.threads == 1 || count == 1 {
        return work(0..count);
    }
    let (pieces, has_failed) = (count.min(8 * team.threads), AtomicBool::new(false));
    (team.for_each)(pieces, &|piece| {
        if work(piece * count / pieces..(piece + 1) * count / pieces).is_err() {
            has_failed.store(true, Relaxed);
        }
    });
    if has_failed.into_inner() { Err(OutOfMemory) } else { Ok(()) }
}

/// Runs `work` on `len` numbers of scratch memory.
pub fn borrow<T: Float>(
    team: Team,
    len: usize,
    mut work: impl FnMut(&mut [T]) -> Result<(), OutOfMemory>,
) -> Result<(), OutOfMemory> {
    let mut outcome = Err(OutOfMemory);
    (team.with_scratch)(len.saturating_mul(size_of::<T>()), &mut |bytes| outcome = work(cast_slice_mut(bytes)));
    outcome
}

impl<T: Float> Pass<T> {
    /// # Safety
    /// The arrays must have the plan's layout.
    pub unsafe fn run(&self, team: Team, arrays: Arrays<T>) -> Result<(), OutOfMemory> {
        let (kernel, first, line_len) = (&*self.kernel, self.across[0], CACHE_LINE / size_of::<T>());
        let is_contiguous = [0, 1].map(|side| self.line(arrays, side).is_contiguous(kernel.sides[side].1));
        let lens = kernel.sides.map(|(len, parts)| len * parts);
        let (bytes, element) = (lens[0] * size_of::<T>(), kernel.sides[0].1 * size_of::<T>());
        let width = match is_contiguous {
            [true, true] => (4096 / bytes).max(1),
            _ => (CACHED_BYTES / bytes).clamp(CACHE_LINE / element, BUNDLE_BYTES / element) / 4 * 4,
        };
        let others = self.across[1..].iter().map(|each| each.len).product::<usize>();
        let width = width.min((first.len * others).div_ceil(team.threads)).min(first.len).max(1);
        // An odd number of cache lines apart, the copies fall into different sets of the cache.
        let pitches = lens.map(|len| if bytes < 512 { len } else { (len.div_ceil(line_len) | 1) * line_len });
        let (bundles, workspace) =
            (first.len.div_ceil(width), pitches.map(|pitch| (width * pitch).next_multiple_of(line_len)));
        share(team, bundles * others, &|indices| {
            borrow(team, workspace[0] + workspace[1] + kernel.scratch_len.next_multiple_of(2), |scratch: &mut [T]| {
                let (inputs, scratch) = scratch.split_at_mut(workspace[0]);
                let (outputs, scratch) = scratch.split_at_mut(workspace[1]);
                for index in indices.clone() {
                    let (start, arrays) = (index % bundles * width, arrays.at(&self.across[1..], index / bundles));
                    let (count, arrays) = (width.min(first.len - start), arrays.at(&[first], start));
                    let bundle = |side: usize, copies: &mut [T]| Bundle {
                        line: self.line(arrays, side),
                        distance: first.strides[self.arrays[side]],
                        count,
                        side: kernel.sides[side],
                        copies: copies.as_mut_ptr(),
                        pitch: pitches[side],
                    };
                    let target = bundle(1, outputs);
                    let (start_of_output, pitch) = if is_contiguous[1] {
                        (target.line.0[0], target.distance)
                    } else {
                        (target.copies, pitches[1] as isize)
                    };
                    let run =
                        if kernel.is_batched && pitches[0] == lens[0] && pitch == lens[1] as isize { count } else { 1 };
                    // SAFETY: the caller's promise for the arrays, and the copies have their workspace.
                    unsafe {
                        bundle(0, inputs).exchange::<true>();
                        for which in (0..count).step_by(run) {
                            let output = std::slice::from_raw_parts_mut(
                                start_of_output.offset(which as isize * pitch),
                                run * lens[1],
                            );
                            (kernel.apply)(&mut inputs[which * pitches[0]..][..run * lens[0]], output, scratch);
                            self.finish(output, start + which);
                        }
                        if !is_contiguous[1] {
                            target.exchange::<false>();
                        }
                    }
                }
                Ok(())
            })
        })
    }

    fn line(&self, arrays: Arrays<T>, side: usize) -> Line<T> {
        Line(arrays.0[self.arrays[side]], self.along[self.arrays[side]])
    }

    fn finish(&self, lines: &mut [T], first_column: usize) {
        if let Some(twiddles) = &self.kernel.twiddles {
            let lines = cast_slice_mut(lines).chunks_mut(self.kernel.sides[1].0);
            lines.zip(first_column..).for_each(|(line, column)| twiddles.apply(column, line));
        }
        if self.scale != T::one() {
            lines.iter_mut().for_each(|value| *value = *value * self.scale);
        }
    }
}
