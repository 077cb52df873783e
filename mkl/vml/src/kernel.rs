//! A function's two formulas, and the loop around the quick one.

use crate::faults::Status;
use crate::lanes::{Lanes, On, Precision};
use crate::wide::Wide;

/// The most real arguments of a function, and the most real results.
pub const MOST_ARGUMENTS: usize = 6;
pub const MOST_RESULTS: usize = 2;

/// An instruction set. The processor must have it.
#[derive(Clone, Copy)]
pub enum Instructions {
    Avx512,
    /// With FMA.
    Avx2,
    Neon,
    Portable,
}

/// Where the contiguous arguments start, and then the results.
pub type Starts = [*mut u8; MOST_ARGUMENTS + MOST_RESULTS];

/// Does a number of elements that 32 divides. Gives how many come before the first that needs the careful formula, give or
/// take 32, and unless it `goes_on` stores only those.
pub type Loop = unsafe fn(starts: &Starts, len: usize, goes_on: bool) -> usize;

/// One function. A complex number counts as two real ones.
pub struct Kernel {
    pub arguments: usize,
    /// Its time for an element, in units of an addition's.
    pub cost: usize,
    pub(crate) careful: fn(&[f64; MOST_ARGUMENTS], bool) -> [f64; MOST_RESULTS],
    pub(crate) status: fn(&[f64], &[f64]) -> Status,
    pub(crate) quick: fn(Instructions, bool) -> Option<Loop>,
}

/// One or two results.
pub trait Results<X> {
    const COUNT: usize;
    fn both(self) -> [X; MOST_RESULTS];
}

macro_rules! results {
    ($([$($generics:tt)*] $type:ty => $count:literal $element:ty, |$value:ident| $both:expr;)*) => {$(
        impl<$($generics)*> Results<$element> for $type {
            const COUNT: usize = $count;

            #[inline(always)]
            fn both(self) -> [$element; MOST_RESULTS] {
                let $value = self;
                $both
            }
        }
    )*};
}
results! {
    [] f64 => 1 f64, |value| [value; 2];
    [] (f64, f64) => 2 f64, |pair| pair.into();
    [] crate::careful::Pair => 2 f64, |pair| [pair.0, pair.1];
    [P: Precision] Lanes<P> => 1 Lanes<P>, |value| [value; 2];
    [P: Precision] [Lanes<P>; 2] => 2 Lanes<P>, |pair| pair;
    [P: Precision] Wide<P> => 1 Lanes<P>, |value| [value.rounded(); 2];
    [P: Precision] [Wide<P>; 2] => 2 Lanes<P>, |pair| [pair[0].rounded(), pair[1].rounded()];
}

pub trait Formula {
    const ARGUMENTS: usize;
    fn of<P: Precision>(arguments: [Lanes<P>; MOST_ARGUMENTS]) -> impl Results<Lanes<P>>;
}

#[inline(always)]
fn counted<X, R: Results<X>>(results: R) -> ([X; MOST_RESULTS], usize) {
    (results.both(), R::COUNT)
}

/// # Safety
/// Each array must have `len` elements, and the processor these registers.
#[inline(always)]
unsafe fn repeat<F: Formula, P: Precision>(starts: &Starts, len: usize, goes_on: bool) -> usize {
    let (starts, mut sound) = (*starts, len);
    for step in 0..len / Lanes::<P>::LEN {
        let (offset, mut arguments) = (4 * P::BYTES * step, [Lanes::<P>::from(0.0); MOST_ARGUMENTS]);
        for which in 0..F::ARGUMENTS {
            // SAFETY: the caller's promise.
            arguments[which] = unsafe { Lanes::load(starts[which].add(offset)) };
        }
        let ((results, count), limit) =
            (counted(F::of(arguments)), if P::IS_DOUBLE { f64::INFINITY } else { f32::MAX.into() });
        if !(results[0].abs().less(limit) & results[1].abs().less(limit)).all() {
            std::hint::black_box(());
            sound = sound.min(step * Lanes::<P>::LEN);
            if !goes_on {
                break;
            }
        }
        for which in 0..count {
            // SAFETY: the caller's promise.
            unsafe { results[which].store(starts[F::ARGUMENTS + which].add(offset)) };
        }
    }
    sound
}

macro_rules! compiled {
    ($($architecture:literal $features:literal $name:ident $variant:ident $register:ty;)*) => {
        $(
            /// # Safety
            /// As for `repeat`.
            #[cfg(target_arch = $architecture)]
            #[target_feature(enable = $features)]
            unsafe fn $name<F: Formula, const IS_DOUBLE: bool>(starts: &Starts, len: usize, goes_on: bool) -> usize {
                // SAFETY: the caller's promise.
                unsafe { repeat::<F, On<$register, IS_DOUBLE>>(starts, len, goes_on) }
            }
        )*

        /// Without fused multiply-adds there is none.
        pub fn loop_of<F: Formula>(instructions: Instructions, is_double: bool) -> Option<Loop> {
            match instructions {
                $(
                    #[cfg(target_arch = $architecture)]
                    Instructions::$variant => Some(if is_double { $name::<F, true> } else { $name::<F, false> }),
                )*
                _ => None,
            }
        }
    };
}
compiled! {
    "x86_64" "avx512f,avx512dq,avx512vl,fma" on_avx512 Avx512 std::arch::x86_64::__m512d;
    "x86_64" "avx2,fma" on_avx2 Avx2 std::arch::x86_64::__m256d;
    "aarch64" "neon" on_neon Neon std::arch::aarch64::float64x2_t;
}

/// After a rule of `faults.rs` and a cost come lines of the form `NAME(ARGUMENTS) = CAREFUL, QUICK;`.
macro_rules! functions {
    ($status:ident, $cost:literal: $($name:ident($($x:ident),+ $(; $is_double:ident)?) = $careful:expr $(, $quick:expr)?;)*) => {$(
        pub struct $name;

        impl $name {
            #[inline(never)]
            pub fn kernel() -> &'static $crate::Kernel {
                use $crate::kernel::Results;
                static KERNEL: $crate::Kernel = $crate::Kernel {
                    arguments: [$(stringify!($x)),+].len(),
                    cost: $cost,
                    careful: |&[$($x,)+ ..], _is_double| {
                        $(let $is_double = _is_double;)?
                        Results::<f64>::both($careful)
                    },
                    status: $crate::faults::$status,
                    quick: functions!(@quick $name ($($x),+) $($quick)?),
                };
                &KERNEL
            }
        }
    )*};
    (@quick $name:ident $arguments:tt) => { |_, _| None };
    (@quick $name:ident ($($x:ident),+) $quick:expr) => {{
        use $crate::kernel::{Formula, MOST_ARGUMENTS, loop_of};
        use $crate::lanes::{Lanes, Precision};
        struct Quick;
        impl Formula for Quick {
            const ARGUMENTS: usize = [$(stringify!($x)),+].len();

            #[inline(always)]
            fn of<P: Precision>([$($x,)+ ..]: [Lanes<P>; MOST_ARGUMENTS]) -> impl Results<Lanes<P>> {
                $quick
            }
        }
        loop_of::<Quick>
    }};
}
