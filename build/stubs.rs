//! Writes the stubs: the entry points whose meaning depends on the caller's calling convention.
//!
//! Each has a number, and a record in the table `.Lrecords`, which starts with the records' 32-bit offsets. A record
//! is a C string: a byte with a bit for each question that the stub asks, and then its spellings, separated by blanks.

use crate::tools::{self, Result};

/// The questions, as `src/abi/host/conventions.rs` numbers them.
pub const WIDTH: u8 = 1;
pub const RESULT: u8 = 2;
/// A verdict's key has 14 bits for the number, and `libtenon_mkl.so` has the last quarter.
const MOST_STUBS: usize = 3 << 12;

pub struct Stubs {
    code: String,
    records: Vec<String>,
}

impl Stubs {
    pub fn new() -> Result<Self> {
        let macros = match tools::variable("CARGO_CFG_TARGET_ARCH")?.as_str() {
            "x86_64" => include_str!("stubs_x86_64.s"),
            "aarch64" => include_str!("stubs_aarch64.s"),
            other => return Err(format!("Tenon builds for x86-64 and aarch64, not for {other}")),
        };
        Ok(Self { code: macros.into(), records: Vec::new() })
    }

    /// Defines the first of `names`. The answers to `questions` make an index into `targets`.
    pub fn choose(&mut self, names: &[String], questions: u8, targets: &[&str]) {
        let kind = if targets.len() == 2 { "stub" } else { "complex_stub" };
        self.code += &format!("{kind} {}, {}, {}\n", names[0], 4 * self.records.len(), targets.join(", "));
        self.records.push(format!("\\{questions:03o}{}", names.join(" ")));
    }

    /// Returns the name of a form of `routine` that stores its result of `bytes` through a first argument.
    pub fn with_hidden_result(&mut self, routine: &str, bytes: u8) -> String {
        let name = format!("tenon_hidden_result_{routine}");
        self.code += &format!("hidden_result {name}, {routine}, {bytes}\n");
        name
    }

    pub fn source(mut self) -> Result<String> {
        if self.records.len() > MOST_STUBS {
            return Err(format!("there are {} stubs, and room for {MOST_STUBS}", self.records.len()));
        }
        self.code += ".section .rodata\n.p2align 2\n.Lrecords:\n";
        self.code.extend((0..self.records.len()).map(|index| format!(".long .Lrecord{index} - .Lrecords\n")));
        let records = self.records.iter().enumerate();
        self.code.extend(records.map(|(index, record)| format!(".Lrecord{index}: .asciz \"{record}\"\n")));
        Ok(self.code)
    }
}
