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

    const MASKS: u64 = 0x1f80;
    const DIRECTION: u64 = 0x6000;
    const FLUSH: u64 = 0x8040;

    #[inline(always)]
    fn untrapped(self) -> Self {
        Self(self.0 | Self::MASKS)
    }

    #[inline(always)]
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

    /// Writing the word is quicker than reading it, which waits for all the arithmetic before.
    #[inline(always)]
    fn restore(self) {
        self.install();
    }
}

#[cfg(target_arch = "aarch64")]
impl FloatMode {
    /// The traps, and the flags of an invalid operation, a division by zero and an overflow.
    const ALARMS: u64 = Self::TRAPS | 0b111 << 32;
    const TRAPS: u64 = 0x9f00;
    const DIRECTION: u64 = 3 << 22;
    const FLUSH: u64 = 1 << 24;

    pub fn current() -> Self {
        Self(Self::with_flags().0 & u64::from(u32::MAX))
    }

    #[inline(always)]
    fn untrapped(self) -> Self {
        Self(self.0 & !Self::TRAPS)
    }

    /// The flags are in a register of their own, and go in the upper half.
    #[inline(always)]
    fn with_flags() -> Self {
        let (control, status): (u64, u64);
        // SAFETY: reads FPCR and FPSR.
        unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack)) };
        Self(control | status << 32)
    }

    fn install(self) {
        let (control, status) = (self.0 & u64::from(u32::MAX), self.0 >> 32);
        // SAFETY: the words were read from FPCR and FPSR, and our code already runs under them in the caller.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) control, in(reg) status, options(nostack)) };
    }

    /// Writing the registers is slow, so the harmless flags are left as they are.
    #[inline(always)]
    fn restore(self) {
        if (Self::with_flags().0 ^ self.0) & Self::ALARMS != 0 {
            self.install();
        }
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

/// Runs `work` so that it neither traps nor leaves a flag that programs trap on.
///
/// Algorithms try quick formulas that may overflow. The optimiser also divides ahead of a guard, and computes in the
/// idle lanes of vectors.
#[inline(always)]
pub fn without_traps<R>(work: impl FnOnce() -> R) -> R {
    let before = FloatMode::with_flags();
    if before.untrapped().0 != before.0 {
        before.untrapped().install();
    }
    let result = std::hint::black_box(work());
    before.restore();
    result
}

/// As [`without_traps`]. It may also round to nearest, and turn the flushing of subnormal numbers on or off.
#[inline(always)]
pub fn in_float_mode<R>(is_nearest: bool, flushes: Option<bool>, work: impl FnOnce() -> R) -> R {
    let before = FloatMode::with_flags();
    let cleared = if is_nearest { FloatMode::DIRECTION } else { 0 } | flushes.map_or(0, |_| FloatMode::FLUSH);
    let wanted = before.0 & !cleared | if flushes == Some(true) { FloatMode::FLUSH } else { 0 };
    if wanted != before.0 {
        FloatMode(wanted).install();
    }
    let result = without_traps(work);
    if wanted != before.0 {
        before.install();
    }
    result
}
