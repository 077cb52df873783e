//! `tenon-mpi gemm` and `tenon-mpi join`.

use std::path::PathBuf;

use clap::Args;
use tenon::machine::{check_replaceable, replace_file};
use tenon::matrix::C64;

use super::npy::{self, Array};
use super::{bytes, json};
use crate::error::{Error, Result};
use crate::gemm::{self, DEFAULT_BLOCK, Operand, Options, Product, Report};
use crate::link::Settings;
use crate::memory::try_zeros;
use crate::mpi::Comm;

#[derive(Args)]
pub struct Arguments {
    /// The left factor, a .npy file
    a: PathBuf,
    /// The right factor
    b: PathBuf,
    /// The .npy file for the product
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// The side of the blocks that are dealt
    #[arg(long, default_value_t = DEFAULT_BLOCK)]
    block: usize,
    /// Let other clusters join at HOST:PORT; a PORT alone is on loopback
    #[arg(long, value_name = "ADDRESS", requires = "credentials")]
    listen: Option<String>,
    /// Start when so many clusters have joined, or when patience ends
    #[arg(long, value_name = "COUNT", default_value_t = 0, requires = "listen")]
    wait_for: usize,
    /// Compute here only while no other cluster is at work
    #[arg(long, requires = "listen")]
    standby: bool,
    #[command(flatten)]
    link: LinkArguments,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct JoinArguments {
    /// Where the master listens: HOST:PORT, or a PORT on loopback
    #[arg(requires = "credentials")]
    address: String,
    #[command(flatten)]
    link: LinkArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Link between clusters")]
struct LinkArguments {
    /// The file from `tenon-mpi credentials`, the same at every cluster
    #[arg(long, value_name = "FILE")]
    credentials: Option<PathBuf>,
    /// The most bytes in a packet
    #[arg(long, value_name = "BYTES", default_value_t = Settings::DEFAULT.packet_bytes, value_parser = bytes)]
    packet: usize,
    /// The bytes buffered in each direction
    #[arg(long, value_name = "BYTES", default_value_t = Settings::DEFAULT.buffer_bytes, value_parser = bytes)]
    buffer: usize,
    /// Reconnect when nothing has come for so long
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::DEFAULT.silence_seconds)]
    silence: f64,
    /// Give the other side up when nothing has come for so long
    #[arg(long, value_name = "SECONDS", default_value_t = Settings::DEFAULT.patience_seconds)]
    patience: f64,
}

impl LinkArguments {
    fn options(&self, address: Option<&String>) -> Options {
        let link = Settings {
            packet_bytes: self.packet,
            buffer_bytes: self.buffer,
            silence_seconds: self.silence,
            patience_seconds: self.patience,
        };
        let (address, credentials) = (address.cloned(), self.credentials.clone());
        Options { block: DEFAULT_BLOCK, address, credentials, wait_for: 0, standby: false, link }
    }
}

pub fn multiply(comm: &Comm, arguments: &Arguments) -> Result<String> {
    let report = gemm::with_workers(comm, |pool| {
        let (a, b) = (Array::read(&arguments.a)?, Array::read(&arguments.b)?);
        let ([m, k], [depth, n], precision) = (a.shape, b.shape, a.common_precision(&b));
        if k != depth {
            return Err(Error::argument(format_args!("cannot multiply a {m} × {k} matrix by a {depth} × {n} one")));
        }
        let unwritable = |cause| Error::file(&arguments.out, cause);
        // A bad name is found before the work.
        check_replaceable(&arguments.out).map_err(unwritable)?;
        // A row-major C is the column-major Bᵀ·Aᵀ.
        let forms =
            [&b, &a].map(|array| if array.is_column_major { (b'T', array.shape[0]) } else { (b'N', array.shape[1]) });
        let elements = [b.into_bytes(precision)?, a.into_bytes(precision)?];
        let mut c = try_zeros(m.saturating_mul(n).saturating_mul(precision.bytes()))?;
        let product = Product {
            precision,
            shape: [n, m, k],
            flags: forms.map(|(flag, _)| flag),
            factors: [0, 1].map(|side| Operand { bytes: &elements[side][..], col_stride: forms[side].1 }),
            c: Operand { bytes: &mut c, col_stride: n },
            alpha: C64::ONE,
            beta: C64::ZERO,
        };
        let options = arguments.link.options(arguments.listen.as_ref());
        let &Arguments { block, wait_for, standby, .. } = arguments;
        let report = gemm::lead(pool, product, &Options { block, wait_for, standby, ..options })?;
        replace_file(&arguments.out, |file| npy::write(file, precision, [m, n], &c)).map_err(unwritable)?;
        Ok(report)
    })?;
    Ok(report.map_or_else(String::new, |report| if arguments.json { json(&report) } else { describe(&report) }))
}

fn describe(report: &Report) -> String {
    let mut text = format!("{} tiles in {:.3} s, {:.1} Gflop/s\n", report.tiles, report.seconds, report.gflops);
    for cluster in &report.clusters {
        let (address, fate) = (&cluster.address, if cluster.lost { ", lost" } else { "" });
        let (tiles, panels, cuts) = (cluster.tiles, cluster.panels, cluster.reconnections);
        text += &format!("{address}: {tiles} tiles from {panels} panels, {cuts} reconnections{fate}\n");
    }
    text
}

pub fn join(comm: &Comm, arguments: &JoinArguments) -> Result<String> {
    let computed =
        gemm::with_workers(comm, |pool| gemm::join(pool, &arguments.link.options(Some(&arguments.address))))?;
    Ok(computed.map_or_else(String::new, |tiles| format!("computed {tiles} tiles\n")))
}
