//! The floating-point control word: rounding direction and flush-to-zero.
//!
//! Workers adopt their caller's, so that a result does not depend on which thread computed it.

use std::arch::asm;

#[derive(Clone, Copy)]
pub struct FloatMode(u64);

#[cfg(target_arch = "x86_64")]
impl FloatMode {
    pub fn current() -> Self {
        const STICKY_FLAGS: u64 = 0x3f;
        Self(Self::with_flags().0 & !STICKY_FLAGS)
    }

    fn untrapped(self) -> Self {
        const MASKS: u64 = 0x1f80;
        Self(self.0 | MASKS)
    }

    fn with_flags() -> Self {
        let mut word = 0u32;
        // SAFETY: stores MXCSR in a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
        Self(word.into())
    }

    fn install(self) {
        // SAFETY: the word was read from MXCSR, and our code already runs under it in the caller.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &(self.0 as u32), options(nostack, readonly)) };
    }
}

#[cfg(target_arch = "aarch64")]
impl FloatMode {
    /// The flags are in another register.
    fn with_flags() -> Self {
        Self::current()
    }

    fn untrapped(self) -> Self {
        const TRAPS: u64 = 0x9f00;
        Self(self.0 & !TRAPS)
    }

    pub fn current() -> Self {
        let word: u64;
        // SAFETY: reads FPCR.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nomem, nostack, preserves_flags)) };
        Self(word)
    }

    fn install(self) {
        // SAFETY: the word was read from FPCR, and our code already runs under it in the caller.
        unsafe { asm!("msr fpcr, {}", in(reg) self.0, options(nomem, nostack, preserves_flags)) };
    }
}

impl FloatMode {
    /// Makes this the mode of the calling thread.
    pub fn adopt(self) {
        if Self::current().0 != self.0 {
            self.install();
        }
    }
}

/// Runs code that overflows or divides by zero on purpose, in a program that may trap on either.
pub fn without_traps<R>(work: impl FnOnce() -> R) -> R {
    let before = FloatMode::with_flags();
    before.untrapped().install();
    let result = std::hint::black_box(std::hint::black_box(work)());
    before.install();
    result
}
