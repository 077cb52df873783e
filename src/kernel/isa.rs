//! The instruction set, chosen once at run time.

use std::fmt;

use super::simd::Leaf;
use crate::matrix::Scalar;

/// A developer's build with a third of the leaves to compile.
const AVX2_ONLY: bool = cfg!(all(feature = "avx2-only", target_arch = "x86_64"));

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
        present.chain([Self(Kind::Portable)]).filter(|isa| !AVX2_ONLY || isa.name() == "avx2")
    }

    pub fn best() -> Self {
        Self::available().next().expect("a build with the feature avx2-only needs AVX2")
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

    /// Runs `leaf` as compiled for this instruction set.
    ///
    /// # Safety
    /// The leaf's own conditions must hold.
    #[inline(always)]
    pub(super) unsafe fn run<T: Scalar, L: Leaf<T>>(self, leaf: L) -> L::Output {
        // SAFETY: an `Isa` exists only for instructions that the processor has.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if AVX2_ONLY {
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
}

impl fmt::Display for Isa {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
