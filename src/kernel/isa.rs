//! The instruction set, chosen once at run time.

use std::fmt;

use super::simd::{self, Leaf};
use crate::matrix::Scalar;

/// The one instruction set of a developer's build, which has a third of the leaves to compile.
const ONLY: Option<Kind> = match option_env!("TENON_BUILD_ONLY") {
    None => None,
    Some(name) => match name.as_bytes() {
        #[cfg(target_arch = "x86_64")]
        b"avx512" => Some(Kind::Avx512),
        #[cfg(target_arch = "x86_64")]
        b"avx2" => Some(Kind::Avx2),
        _ => panic!("TENON_BUILD_ONLY takes avx512 or avx2, on x86-64"),
    },
};

/// An instruction set that this processor has: holding one is the proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl Isa {
    /// What this processor can run, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let native = {
            use std::arch::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma");
            [(Kind::Avx512, avx2 && has!("avx512f") && has!("avx512dq") && has!("avx512vl")), (Kind::Avx2, avx2)]
        };
        #[cfg(target_arch = "aarch64")]
        let native = [(Kind::Neon, true)];
        let present = native.into_iter().filter(|&(_, present)| present).map(|(kind, _)| Self(kind));
        present.chain([Self(Kind::Portable)]).filter(|isa| ONLY.is_none_or(|only| isa.0 == only))
    }

    pub fn best() -> Self {
        Self::available().next().expect("this processor lacks the instructions that TENON_BUILD_ONLY named")
    }

    /// The available instruction set called `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::available().find(|isa| isa.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => "avx2",
            #[cfg(target_arch = "aarch64")]
            Kind::Neon => "neon",
            Kind::Portable => "portable",
        }
    }

    /// The size of a vector after [`narrowed_if`](Self::narrowed_if).
    pub(super) const NARROW_BYTES: usize = 32;

    /// For short columns: an instruction set with the same arithmetic and narrower vectors, if there is one.
    ///
    /// A masked access costs as much as a whole one: it may cross a cache line, or wait for a neighbour's store.
    #[inline(always)]
    pub(super) fn narrowed_if(self, is_short: bool) -> Self {
        match (self.0, is_short) {
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx512, true) if ONLY.is_none() => Self(Kind::Avx2),
            _ => self,
        }
    }

    /// Runs `leaf` as compiled for this instruction set.
    ///
    /// # Safety
    /// The leaf's own conditions must hold.
    #[inline(always)]
    pub(super) unsafe fn run<T: Scalar, L: Leaf<T>>(self, leaf: L) -> L::Output {
        // SAFETY: an `Isa` exists only for instructions that the processor has.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if const { matches!(ONLY, Some(Kind::Avx512)) } {
                return leaf.run_avx512();
            } else if const { matches!(ONLY, Some(Kind::Avx2)) } {
                return leaf.run_avx2();
            }
            match self.0 {
                #[cfg(target_arch = "x86_64")]
                Kind::Avx512 => leaf.run_avx512(),
                #[cfg(target_arch = "x86_64")]
                Kind::Avx2 => leaf.run_avx2(),
                #[cfg(target_arch = "aarch64")]
                Kind::Neon => leaf.run_neon(),
                Kind::Portable => leaf.run_portable(),
            }
        }
    }

    /// As `run`, without a call, for a leaf that only asks about the vectors and makes none.
    ///
    /// # Safety
    /// The leaf's own conditions must hold.
    #[inline(always)]
    pub(super) unsafe fn run_inline<T: Scalar, L: Leaf<T>>(self, leaf: L) -> L::Output {
        // SAFETY: as in `run`.
        unsafe {
            match self.0 {
                #[cfg(target_arch = "x86_64")]
                Kind::Avx512 => leaf.run::<simd::Avx512<T>>(),
                #[cfg(target_arch = "x86_64")]
                Kind::Avx2 => leaf.run::<simd::Avx2<T>>(),
                #[cfg(target_arch = "aarch64")]
                Kind::Neon => leaf.run::<simd::Neon<T>>(),
                Kind::Portable => leaf.run::<simd::Portable<T>>(),
            }
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
