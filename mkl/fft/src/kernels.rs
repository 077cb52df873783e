//! Transforms of one contiguous line, and the cache of those that were planned last.

use std::sync::{Arc, Mutex};

use bytemuck::{Pod, cast_slice_mut};
use num_complex::Complex;
use realfft::RealFftPlanner;
use rustdct::{DctNum, DctPlanner};
use rustfft::{FftDirection, FftPlanner};

use crate::OutOfMemory;
use crate::twiddles::{Twiddles, root};

const CACHED: usize = 32;

/// A transform of n real numbers into n real numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RealKind {
    /// The Fourier transform, with the half of it that matters stored in this way.
    Packing(Packing),
    Unpacking(Packing),
    Hartley,
    /// Of type 1 to 4, with FFTW's factor of two.
    Cosine(u8),
    Sine(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// r0 r1 i1 r2 i2 …
    Pack,
    /// The same, but for an even n the last real part comes second.
    Perm,
    /// r0 r1 r2 … i2 i1
    HalfComplex,
}

impl Packing {
    /// Which of the parts r0 i0 r1 i1 … is stored at `place`.
    fn part(self, place: usize, len: usize) -> usize {
        match self {
            _ if place == 0 => 0,
            Self::HalfComplex if 2 * place <= len => 2 * place,
            Self::HalfComplex => 2 * (len - place) + 1,
            Self::Perm if len.is_multiple_of(2) && place == 1 => len,
            Self::Perm if len.is_multiple_of(2) => place,
            Self::Pack | Self::Perm => place + 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    Complex(FftDirection),
    /// The first pass over a line that is folded into so many columns.
    Twiddled(FftDirection, usize),
    RealToComplex,
    ComplexToReal,
    Real(RealKind),
}

type Apply<T> = Box<dyn Fn(&mut [T], &mut [T], &mut [T]) + Send + Sync>;

pub struct Kernel<T> {
    /// For the input and the output: the elements, and the parts of each.
    pub sides: [(usize, usize); 2],
    pub scratch_len: usize,
    /// Whether it takes several lines in a row.
    pub is_batched: bool,
    pub twiddles: Option<Twiddles<T>>,
    /// Takes the input, which it spoils, the output and the scratch.
    pub apply: Apply<T>,
}

/// The errors of `rustfft`'s 13th roots of unity add up to ten roundings, which in a short line is most of the error.
fn needs_exact_roots(len: usize) -> bool {
    len.is_multiple_of(13) && len <= 26
}

/// The transform by its definition, with the terms of j and n - j taken together. It spoils `x`.
fn by_sums<T: DctNum>(roots: &[Complex<T>], x: &mut [Complex<T>], y: &mut [Complex<T>]) {
    let (len, zero) = (roots.len(), Complex::new(T::zero(), T::zero()));
    let pairs = || 1..len.div_ceil(2);
    pairs().for_each(|j| (x[j], x[len - j]) = (x[j] + x[len - j], x[j] - x[len - j]));
    for k in 0..=len / 2 {
        let middle = if len % 2 == 1 {
            zero
        } else if k % 2 == 0 {
            x[len / 2]
        } else {
            -x[len / 2]
        };
        let (mut even, mut odd, mut power) = (x[0] + middle, zero, 0);
        for j in pairs() {
            power = if power + k < len { power + k } else { power + k - len };
            (even, odd) = (even + x[j].scale(roots[power].re), odd + x[len - j].scale(roots[power].im));
        }
        let turned = Complex::new(-odd.im, odd.re);
        (y[(len - k) % len], y[k]) = (even - turned, even + turned);
    }
}

impl<T: DctNum + Pod> Kernel<T> {
    fn with(
        sides: [(usize, usize); 2],
        scratch_len: usize,
        apply: impl Fn(&mut [T], &mut [T], &mut [T]) + Send + Sync + 'static,
    ) -> Self {
        Self { sides, scratch_len, is_batched: false, twiddles: None, apply: Box::new(apply) }
    }

    fn new(job: Job, len: usize) -> Self {
        let (real, half) = ((len, 1), (len / 2 + 1, 2));
        match job {
            Job::Complex(direction) if needs_exact_roots(len) => {
                let roots: Vec<_> = (0..len).map(|power| root::<T>(direction, power, len)).collect();
                let kernel = Self::with([(len, 2); 2], 0, move |input, output, _| {
                    let [from, to] = [input, output].map(|parts| cast_slice_mut(parts).chunks_exact_mut(len));
                    from.zip(to).for_each(|(x, y)| by_sums(&roots, x, y));
                });
                Self { is_batched: true, ..kernel }
            }
            Job::Complex(direction) => {
                let fft = FftPlanner::new().plan_fft(len, direction);
                let kernel =
                    Self::with([(len, 2); 2], 2 * fft.get_outofplace_scratch_len(), move |input, output, scratch| {
                        fft.process_outofplace_with_scratch(
                            cast_slice_mut::<T, Complex<T>>(input),
                            cast_slice_mut(output),
                            cast_slice_mut(scratch),
                        );
                    });
                Self { is_batched: true, ..kernel }
            }
            Job::Twiddled(direction, columns) => Self {
                twiddles: Some(Twiddles::new(direction, len, columns)),
                ..Self::new(Job::Complex(direction), len)
            },
            Job::RealToComplex if needs_exact_roots(len) => Self::through_complex(
                FftDirection::Forward,
                [real, half],
                |input, at| Complex::new(input[at], T::zero()),
                1,
            ),
            Job::ComplexToReal if needs_exact_roots(len) => {
                let element = move |input: &[T], at: usize| match at.min(len - at) {
                    own if own == 0 || 2 * own == len => Complex::new(input[2 * own], T::zero()),
                    own => {
                        Complex::new(input[2 * own], if own == at { input[2 * own + 1] } else { -input[2 * own + 1] })
                    }
                };
                Self::through_complex(FftDirection::Inverse, [half, real], element, 2)
            }
            Job::RealToComplex => {
                let fft = RealFftPlanner::new().plan_fft_forward(len);
                Self::with([real, half], 2 * fft.get_scratch_len(), move |input, output, scratch| {
                    fft.process_with_scratch(input, cast_slice_mut(output), cast_slice_mut(scratch))
                        .expect("the lengths fit");
                })
            }
            Job::ComplexToReal => {
                let fft = RealFftPlanner::new().plan_fft_inverse(len);
                Self::with([half, real], 2 * fft.get_scratch_len(), move |input, output, scratch| {
                    // A real line has no such parts.
                    input[1] = T::zero();
                    input.iter_mut().skip(len + 1).for_each(|part| *part = T::zero());
                    fft.process_with_scratch(cast_slice_mut(input), output, cast_slice_mut(scratch))
                        .expect("the lengths fit");
                })
            }
            Job::Real(kind) => Self::real(kind, len),
        }
    }

    /// A real transform as the complex one of each `element`, of whose parts it keeps every `step`th.
    fn through_complex(
        direction: FftDirection,
        sides: [(usize, usize); 2],
        element: impl Fn(&[T], usize) -> Complex<T> + Send + Sync + 'static,
        step: usize,
    ) -> Self {
        let len = sides[0].0.max(sides[1].0);
        let inner = Self::new(Job::Complex(direction), len);
        Self::with(sides, 4 * len + inner.scratch_len, move |input, output, scratch| {
            let (lines, scratch) = scratch.split_at_mut(4 * len);
            let (from, to) = lines.split_at_mut(2 * len);
            cast_slice_mut(from)
                .iter_mut()
                .enumerate()
                .for_each(|(at, own): (_, &mut Complex<T>)| *own = element(input, at));
            (inner.apply)(from, to, scratch);
            output.iter_mut().zip(to.iter().step_by(step)).for_each(|(own, &part)| *own = part);
        })
    }

    fn real(kind: RealKind, len: usize) -> Self {
        let (sides, parts) = ([(len, 1); 2], 2 * (len / 2 + 1));
        macro_rules! doubled {
            ($plan:ident, $process:ident) => {{
                let transform = DctPlanner::new().$plan(len);
                let scratch_len = transform.get_scratch_len();
                Self::with(sides, scratch_len, move |input, output, scratch| {
                    output.iter_mut().zip(input).for_each(|(to, from)| *to = *from + *from);
                    // Some of rustdct's methods count on zeros there.
                    scratch.fill(T::zero());
                    transform.$process(output, &mut scratch[..scratch_len]);
                })
            }};
        }
        match kind {
            RealKind::Packing(_) | RealKind::Hartley => {
                let inner = Self::new(Job::RealToComplex, len);
                Self::with(sides, parts + inner.scratch_len, move |input, output, scratch| {
                    let (half, scratch) = scratch.split_at_mut(parts);
                    (inner.apply)(input, half, scratch);
                    for (place, to) in output.iter_mut().enumerate() {
                        *to = match kind {
                            RealKind::Packing(packing) => half[packing.part(place, len)],
                            _ if 2 * place <= len => half[2 * place] - half[2 * place + 1],
                            _ => half[2 * (len - place)] + half[2 * (len - place) + 1],
                        };
                    }
                })
            }
            RealKind::Unpacking(packing) => {
                let inner = Self::new(Job::ComplexToReal, len);
                Self::with(sides, parts + inner.scratch_len, move |input, output, scratch| {
                    let (half, scratch) = scratch.split_at_mut(parts);
                    input.iter().enumerate().for_each(|(place, &from)| half[packing.part(place, len)] = from);
                    (inner.apply)(half, output, scratch);
                })
            }
            RealKind::Cosine(1) => doubled!(plan_dct1, process_dct1_with_scratch),
            RealKind::Cosine(2) => doubled!(plan_dct2, process_dct2_with_scratch),
            RealKind::Cosine(3) => doubled!(plan_dct3, process_dct3_with_scratch),
            RealKind::Cosine(_) => doubled!(plan_dct4, process_dct4_with_scratch),
            RealKind::Sine(1) => doubled!(plan_dst1, process_dst1_with_scratch),
            RealKind::Sine(2) => doubled!(plan_dst2, process_dst2_with_scratch),
            RealKind::Sine(3) => doubled!(plan_dst3, process_dst3_with_scratch),
            RealKind::Sine(_) => doubled!(plan_dst4, process_dst4_with_scratch),
        }
    }
}

/// The latest first. Nobody waits for the lock, so a fork cannot leave it in anyone's way.
struct Cache<T>(Mutex<Vec<Entry<T>>>);

/// A job and a length, and their kernel.
type Entry<T> = ((Job, usize), Arc<Kernel<T>>);

impl<T: DctNum + Pod> Cache<T> {
    fn get(&self, job: Job, len: usize) -> Result<Arc<Kernel<T>>, OutOfMemory> {
        if let Ok(mut recent) = self.0.try_lock()
            && let Some(at) = recent.iter().position(|(key, _)| *key == (job, len))
        {
            recent[..=at].rotate_right(1);
            return Ok(recent[0].1.clone());
        }
        // The planners cannot fail, so their largest need is tried first.
        let columns = if let Job::Twiddled(_, columns) = job { columns } else { 0 };
        let need = len.saturating_mul(16).saturating_add(columns.saturating_mul(4 * len.isqrt()));
        std::hint::black_box(Vec::<T>::new()).try_reserve_exact(need).map_err(|_| OutOfMemory)?;
        let kernel = Arc::new(Kernel::new(job, len));
        if let Ok(mut recent) = self.0.try_lock() {
            recent.truncate(CACHED - 1);
            recent.insert(0, ((job, len), kernel.clone()));
        }
        Ok(kernel)
    }
}

/// `f32` or `f64`.
pub trait Float: DctNum + Pod {
    /// It is not generic, so that the kernels are compiled once, here.
    #[doc(hidden)]
    fn kernel(job: Job, len: usize) -> Result<Arc<Kernel<Self>>, OutOfMemory>;
}

macro_rules! floats {
    ($($type:ty, $cache:ident);*) => {
        $(
            static $cache: Cache<$type> = Cache(Mutex::new(Vec::new()));

            impl Float for $type {
                #[inline(never)]
                fn kernel(job: Job, len: usize) -> Result<Arc<Kernel<Self>>, OutOfMemory> {
                    $cache.get(job, len)
                }
            }
        )*

        /// Frees the tables that no plan uses.
        pub fn forget_plans() {
            $(_ = $cache.0.try_lock().map(|mut recent| recent.clear());)*
        }
    };
}
floats!(f32, SINGLES; f64, DOUBLES);
