//! The `tenon-mpi` program.

mod gemm;
mod npy;
mod predict;
mod solve;

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

use clap::Parser;
use tenon::context::THREAD_VARIABLES;

use crate::cpus;
use crate::error::{Error, FILE, Result};
use crate::host::{self, host};
use crate::link::Credentials;
use crate::mpi::{self, Comm};

/// Tenon on many machines. Start solve, gemm and join with mpirun
#[derive(Parser)]
#[command(name = "tenon-mpi", version)]
enum Command {
    /// Solve a sparse system whose rows are spread over the ranks
    Solve(Box<solve::Arguments>),
    /// Multiply two matrices on this cluster, and on those that join it
    Gemm(gemm::Arguments),
    /// Lend this cluster to a product at another one
    Join(gemm::JoinArguments),
    /// Predict what a remote cluster adds to a product
    Predict(predict::Arguments),
    /// Write a new secret for clusters to share
    Credentials {
        /// A file that does not exist yet
        file: PathBuf,
    },
}

/// # Safety
/// The arguments must be those of C's `main`.
#[unsafe(no_mangle)]
unsafe extern "C" fn tenon_command(count: c_int, arguments: *const *const c_char) -> c_int {
    // SAFETY: by the contract above.
    let word = |index| OsStr::from_bytes(unsafe { CStr::from_ptr(*arguments.add(index)) }.to_bytes());
    match Command::parse_from((0..count as usize).map(word)) {
        Command::Solve(arguments) => on_all_ranks(|comm| solve::run(comm, &arguments)),
        Command::Gemm(arguments) => on_all_ranks(|comm| gemm::multiply(comm, &arguments)),
        Command::Join(arguments) => on_all_ranks(|comm| gemm::join(comm, &arguments)),
        Command::Predict(arguments) => conclude(Ok(predict::run(&arguments))),
        Command::Credentials { file } => conclude(Credentials::create(&file).map(|()| String::new())),
    }
}

/// Runs a command whose outcome is the same on all ranks. Rank 0 speaks for them.
fn on_all_ranks(command: impl FnOnce(&Rc<Comm>) -> Result<String>) -> c_int {
    mpi::with_world(|comm| match comm.map(Rc::new) {
        Ok(comm) => match comm.agree(host::load()).map(|()| share_cpus(&comm)).and_then(|()| command(&comm)) {
            outcome if comm.rank() == 0 => conclude(outcome),
            outcome => outcome.is_err().into(),
        },
        Err(error) => conclude(Err(error)),
    })
}

/// Ranks that may use the same CPUs divide them, unless the user has given a count of threads.
fn share_cpus(comm: &Comm) {
    let own = cpus::own_part(comm).count();
    if THREAD_VARIABLES.iter().all(|name| std::env::var_os(name).is_none_or(|value| value.is_empty())) && own > 0 {
        (host().set_threads)(own.min(host::ctx().threads()) as c_int);
    }
}

fn print(text: &str) -> Result<()> {
    let mut output = io::stdout();
    let printed = output.write_all(text.as_bytes()).and_then(|()| output.flush());
    printed.map_err(|cause| Error::new(FILE, format_args!("standard output: {cause}")))
}

fn conclude(outcome: Result<String>) -> c_int {
    outcome.and_then(|text| print(&text)).inspect_err(|error| eprintln!("tenon-mpi: {error}")).is_err().into()
}

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).expect("reports have text for keys") + "\n"
}

/// A positive number, perhaps with a multiplier.
fn quantity(text: &str) -> std::result::Result<f64, String> {
    let value = parse_size::parse_size(text).ok().filter(|&value| value > 0).map(|value| value as f64);
    value.ok_or_else(|| "expected a positive number, which may end in k, M, G, T, Ki, Mi or Gi".into())
}

fn bytes(text: &str) -> std::result::Result<usize, String> {
    quantity(text).map(|value| value as usize)
}
