//! MKL's interface layer, which chooses the calling convention of `libmkl_rt` and of `libtenon` at run time.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use super::conventions::{Convention, Question};
use super::objects::{Object, find_object};

/// A library that follows a layer. They can differ, because a program may set a real MKL's behind our back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follower {
    Tenon,
    Mkl,
}

const OPEN: u8 = u8::MAX;
/// As in MKL, the first call settles the layer: a later change of the variable is meant for child processes.
static SETTLED: [AtomicU8; 2] = [const { AtomicU8::new(OPEN) }; 2];

/// The layer of each follower.
#[derive(Clone, Copy)]
pub struct Layers(pub [Convention; 2]);

impl Layers {
    /// Not for use during a walk of the objects, because MKL takes locks of its own.
    pub fn now() -> Self {
        static WARNED: AtomicBool = AtomicBool::new(false);
        let variable = || Convention::of_variable("MKL_INTERFACE_LAYER", &WARNED);
        let mkl = Follower::Mkl.settled().or_else(of_real_mkl);
        Self([Follower::Tenon.settled(), mkl].map(|layer| layer.unwrap_or_else(variable)))
    }

    pub fn convention(self, follower: Follower) -> Convention {
        self.0[follower as usize].or(if follower == Follower::Mkl { Convention::MKL } else { Convention::REFERENCE })
    }

    pub fn settle(self, follower: Follower) {
        _ = SETTLED[follower as usize].compare_exchange(OPEN, self.0[follower as usize].to_bits(), Relaxed, Relaxed);
    }
}

impl Follower {
    pub fn of_file(file: &str) -> Option<Self> {
        match file.split(['.', '-']).next()? {
            "libtenon" | "libtenon_mkl" | "libmkl_rt_tenon" => Some(Self::Tenon),
            "libmkl_rt" => Some(Self::Mkl),
            _ => None,
        }
    }

    pub fn settled(self) -> Option<Convention> {
        Some(SETTLED[self as usize].load(Relaxed)).filter(|&bits| bits != OPEN).map(Convention::from_bits)
    }
}

/// Sets both layers to MKL's `code`.
pub fn choose(code: u8) {
    SETTLED.iter().for_each(|layer| layer.store(of_code(code).to_bits(), Relaxed));
}

/// MKL's code is 1 for ILP64 plus 2 for GNU.
fn of_code(code: u8) -> Convention {
    let width = Convention::UNKNOWN.with(Question::Wide, code & 1 != 0);
    if code & 2 != 0 { width.with(Question::HiddenResult, false) } else { width }
}

/// Given a bad code, MKL changes nothing, and returns its layer or -1 if it has none yet.
fn of_real_mkl() -> Option<Convention> {
    let is_real = |object: &Object| !object.is_tenon() && !object.is_stand_in() && object.is_relocated();
    let setter = find_object(|object| object.symbol("MKL_Set_Interface_Layer").filter(|_| is_real(object)))?;
    // SAFETY: that is the function's signature in MKL's header.
    let code = unsafe { std::mem::transmute::<NonNull<c_void>, unsafe extern "C" fn(c_int) -> c_int>(setter)(-1) };
    (0..4).contains(&code).then(|| of_code(code as u8))
}
