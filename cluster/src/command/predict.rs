//! `tenon-mpi predict`.

use clap::Args;

use super::{json, quantity};
use crate::gemm::DEFAULT_BLOCK;
use crate::planning::model::Setting;

#[derive(Args)]
#[command(after_help = "Numbers may end in k, M, G or T (powers of 1000), or in Ki, Mi or Gi (powers of 1024).")]
pub struct Arguments {
    /// The rows and columns of the product
    #[arg(long, value_parser = quantity)]
    size: f64,
    /// The length of its sums [default: the size]
    #[arg(long, value_parser = quantity)]
    depth: Option<f64>,
    /// The side of the blocks
    #[arg(long, default_value_t = DEFAULT_BLOCK as f64, value_parser = quantity)]
    block: f64,
    /// The bytes of one real number
    #[arg(long, value_name = "BYTES", default_value_t = 8.0, value_parser = quantity)]
    element: f64,
    /// Flop/s of the master's cluster, as `tenon-mpi gemm` reports them there
    #[arg(long, value_name = "RATE", value_parser = quantity)]
    local: f64,
    /// Flop/s of the remote cluster
    #[arg(long, value_name = "RATE", value_parser = quantity)]
    remote: f64,
    /// Bytes a second that a master can move within its cluster
    #[arg(long, value_name = "RATE", value_parser = quantity)]
    lan: f64,
    /// Blocks moved within a cluster for each product of two; 3 if each result went back at once
    #[arg(long, value_name = "COUNT", default_value_t = 2.0, value_parser = count)]
    blocks_moved: f64,
    /// Bytes a second to the remote cluster
    #[arg(long, value_name = "RATE", value_parser = quantity)]
    link: f64,
    /// Bytes a second from it [default: the same]
    #[arg(long, value_name = "RATE", value_parser = quantity)]
    link_back: Option<f64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> String {
    let depth = arguments.depth.unwrap_or(arguments.size).ceil();
    let setting = Setting {
        size: arguments.size,
        depth,
        block: arguments.block.min(arguments.size).ceil(),
        element_bytes: arguments.element,
        cluster_rates: [arguments.local, arguments.remote],
        lan: arguments.lan,
        blocks_moved: arguments.blocks_moved,
        link_out: arguments.link,
        link_back: arguments.link_back.unwrap_or(arguments.link),
    };
    let found = setting.predict();
    let rows = [
        ("cluster_limit_gflops", found.cluster_limit / 1e9),
        ("local_gflops", found.local_rate / 1e9),
        ("contribution_limit_gflops", found.contribution_limit / 1e9),
        ("contribution_gflops", found.contribution / 1e9),
        ("stabilisation_panels", found.stabilisation_panels),
        ("stabilisation_seconds", found.stabilisation_seconds),
        ("stable_speedup", found.speedup),
        ("seconds", found.seconds),
        ("gflops", found.rate / 1e9),
    ];
    if arguments.json {
        return json(&std::collections::BTreeMap::from(rows));
    }
    // Four significant digits.
    let decimals = |value: f64| (3.0 - value.log10().floor()).clamp(0.0, 12.0) as usize;
    rows.map(|(key, value)| format!("{:27}{value:.*}\n", key.replace('_', " "), decimals(value))).concat()
}

/// An average, which need not be whole.
fn count(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|count: &f64| count.is_normal() && *count > 0.0).ok_or("expected a positive number")
}
