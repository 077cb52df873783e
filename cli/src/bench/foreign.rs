//! Calls a routine in somebody's shared library.

use std::ffi::c_void;
use std::hint::black_box;
use std::mem::transmute;
use std::path::Path;
use std::ptr;

use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_NOW};

use super::buffer::{Buffer, Precision};
use super::identity::Evidence;
use super::problem::{Answer, Argument, Problem};

/// A pointer, an integer that is passed by value, or the hidden length of a flag.
type Word = *mut u8;
/// Enough for geev and gesdd with their hidden lengths.
const WORDS: usize = 16;
#[rustfmt::skip]
type Function<Returned> = unsafe extern "C" fn(
    Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
) -> Returned;

/// A library that stays loaded until the process ends, as its threads may.
pub struct Library(&'static unix::Library);

#[derive(Clone, Copy)]
pub struct Symbol(*mut c_void);

impl Library {
    pub fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the user named this library to be run, and it is alone in a worker process.
        let library = unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) }?;
        Ok(Self(Box::leak(Box::new(library))))
    }

    pub fn routine(&self, symbol: &str) -> Option<Symbol> {
        // SAFETY: only the address is taken.
        let symbol = unsafe { self.0.get::<*mut c_void>(symbol.as_bytes()) };
        symbol.ok().map(|found| Symbol(found.into_raw()))
    }
}

/// A problem with its memory laid out, ready to be called again and again.
pub struct Call {
    problem: Problem,
    symbol: Symbol,
    /// Points into the heap blocks of the fields below, which never move or change size.
    words: [Word; WORDS],
    pristine: Vec<Buffer>,
    live: Vec<Buffer>,
    live_addresses: Vec<*mut u8>,
    /// Scalars and spare space.
    extras: Vec<Buffer>,
    integers: Vec<i32>,
    pivots: Vec<i32>,
    workspace: Buffer,
}

impl Call {
    pub fn new(problem: Problem, symbol: Symbol) -> Self {
        let precision = problem.precision;
        let pristine: Vec<Buffer> = problem.operands.iter().map(|each| each.generate(precision)).collect();
        let mut live = pristine.clone();
        let mut call = Self {
            symbol,
            words: [ptr::null_mut(); WORDS],
            pristine,
            live_addresses: live.iter_mut().map(Buffer::address).collect(),
            live,
            extras: Vec::new(),
            integers: vec![0; WORDS],
            pivots: Vec::new(),
            workspace: Buffer::zeroed(precision, 1),
            problem,
        };
        call.lay_out(-1);
        if call.problem.arguments.iter().any(|each| matches!(each, Argument::Workspace)) {
            call.invoke::<()>();
            // A single-precision answer may have been rounded down.
            let length = (call.workspace.get(0).re * (1.0 + 2.0 * precision.epsilon())) as i32;
            call.workspace = Buffer::zeroed(precision, length.max(1) as usize);
            call.lay_out(length.max(1));
        }
        call
    }

    fn lay_out(&mut self, workspace_length: i32) {
        enum Piece {
            Address(Word),
            Integer(i32),
        }
        use Piece::{Address, Integer};
        let mut pieces = Vec::new();
        self.extras.clear();
        for &argument in &self.problem.arguments {
            let array = |index: usize| Address(self.live_addresses[index]);
            match argument {
                // The character must be the first byte.
                Argument::Flag(flag) => pieces.push(Integer(i32::from_ne_bytes([flag as u8, 0, 0, 0]))),
                Argument::Int(value) => pieces.push(Integer(value as i32)),
                Argument::Value(value) => pieces.push(Address(ptr::without_provenance_mut(value))),
                Argument::Spare(count) => {
                    let mut arrays = Buffer::zeroed(Precision::Double, count);
                    pieces.push(Address(arrays.address()));
                    self.extras.push(arrays);
                }
                Argument::Scalar(value) => {
                    let mut scalar = Buffer::zeroed(self.problem.precision, 1);
                    scalar.set(0, value);
                    pieces.push(Address(scalar.address()));
                    self.extras.push(scalar);
                }
                Argument::Matrix(a) => pieces.extend([array(a.index), Integer(a.ld as i32)]),
                Argument::Vector(x) => pieces.extend([array(x.index), Integer(1)]),
                Argument::Array(x) => pieces.push(array(x.index)),
                Argument::Pivots(count) => {
                    self.pivots = vec![0; count];
                    pieces.push(Address(self.pivots.as_mut_ptr().cast()));
                }
                Argument::Workspace => {
                    pieces.extend([Address(self.workspace.address()), Integer(workspace_length)]);
                }
                Argument::Info => pieces.push(Integer(0)),
            }
        }
        // What follows the arguments are the flags' hidden lengths, all 1.
        self.words = [ptr::without_provenance_mut(1); WORDS];
        for ((word, integer), piece) in self.words.iter_mut().zip(&mut self.integers).zip(pieces) {
            *word = match piece {
                Address(address) => address,
                Integer(value) => {
                    *integer = value;
                    ptr::from_mut(integer).cast()
                }
            };
        }
    }

    pub fn repeat(&mut self) {
        self.invoke()
    }

    fn invoke<Returned>(&mut self) -> Returned {
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = self.words;
        // SAFETY: `routines` gives each routine its documented arguments and sizes, in memory that
        // `self` owns. The C conventions of Linux let a callee ignore surplus words and a caller
        // ignore a result in registers. A library that breaks the rules ends only its own worker.
        unsafe {
            let function = transmute::<*mut c_void, Function<Returned>>(self.symbol.0);
            function(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
        }
    }

    pub fn destroys_input(&self) -> bool {
        !self.problem.destroyed.is_empty()
    }

    /// Puts back the operands that the routine overwrites with something unfit to be its input.
    pub fn restore(&mut self) {
        for operand in &self.problem.destroyed {
            let (from, to) = (self.pristine[operand.index].bytes(), self.live_addresses[operand.index]);
            // SAFETY: `to` is the start of a clone of `from`, and no call is running.
            unsafe { ptr::copy_nonoverlapping(from.as_ptr(), black_box(to), from.len()) };
        }
    }

    /// Makes the first call, and returns its error in units of the rounding to be expected.
    pub fn residual(&mut self) -> f64 {
        let returned = match self.problem.answer {
            Answer::Identity(..) => {
                self.invoke::<()>();
                0.0
            }
            Answer::Largest => self.invoke::<i32>().into(),
            Answer::Real(_) if self.problem.precision.is_single() => self.invoke::<f32>().into(),
            Answer::Real(_) => self.invoke::<f64>(),
        };
        let evidence = Evidence { before: &self.pristine, after: &self.live, pivots: &self.pivots };
        self.problem.residual(&evidence, returned)
    }
}
