//! Time models: how long a kernel or a copy takes. They are plain data, linear in what a fit would vary.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::device::{Description, KernelKind};
use crate::matrix::Precision;

/// One kernel in real double precision: `latency + flops / gflops + bytes / gb_per_s`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cost {
    #[serde(deserialize_with = "positive")]
    pub gflops: f64,
    #[serde(default, deserialize_with = "not_negative")]
    pub latency_us: f64,
    /// The rate at which it passes over its result, if that time is not hidden.
    #[serde(default, deserialize_with = "some_positive")]
    pub gb_per_s: Option<f64>,
}

/// What a task asks of a processor.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    pub kind: KernelKind,
    pub precision: Precision,
    /// Counted as in real arithmetic.
    pub flops: f64,
    /// The size of the result.
    pub bytes: usize,
}

/// The kernels of one core or one GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Processor {
    /// How many times faster single precision is.
    #[serde(default = "twice", deserialize_with = "positive")]
    pub single_speedup: f64,
    /// The cost of every kernel that `kernels` leaves out.
    pub default: Cost,
    #[serde(default)]
    pub kernels: BTreeMap<KernelKind, Cost>,
}

/// The path between the host's memory and a GPU's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    #[serde(deserialize_with = "positive")]
    pub upload_gb_per_s: f64,
    #[serde(deserialize_with = "positive")]
    pub download_gb_per_s: f64,
    /// How fast one core copies between the caller's array and a staging buffer.
    #[serde(deserialize_with = "positive")]
    pub staging_gb_per_s: f64,
    #[serde(default, deserialize_with = "not_negative")]
    pub latency_us: f64,
}

/// One kind of GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GpuModel {
    /// As the driver reports it.
    pub name: String,
    pub link: Link,
    pub processor: Processor,
}

impl Cost {
    pub const fn new(gflops: f64, latency_us: f64) -> Self {
        Self { gflops, latency_us, gb_per_s: None }
    }
}

impl Processor {
    /// A guess at a core with 256-bit vectors.
    pub fn typical_core() -> Self {
        use KernelKind::*;
        let slower = [(Trsm, 25.0), (Potrf, 20.0), (LuPanel, 12.0), (QrPanel, 15.0), (LuSwap, 0.5)];
        let kernels = slower.map(|(kind, gflops)| (kind, Cost::new(gflops, 2.0))).into();
        Self { single_speedup: twice(), default: Cost::new(35.0, 2.0), kernels }
    }

    pub fn seconds(&self, load: Load) -> f64 {
        let cost = [load.kind, load.kind.relative()].iter().find_map(|kind| self.kernels.get(kind));
        let cost = cost.unwrap_or(&self.default);
        let is_single = matches!(load.precision, Precision::S | Precision::C);
        let flops = load.flops * if load.precision.is_complex() { 4.0 } else { 1.0 };
        let arithmetic = flops / cost.gflops / if is_single { self.single_speedup } else { 1.0 };
        1e-6 * cost.latency_us + 1e-9 * (arithmetic + cost.gb_per_s.map_or(0.0, |rate| load.bytes as f64 / rate))
    }
}

impl Link {
    /// A guess at PCI Express 4 with 16 lanes.
    pub const TYPICAL: Self =
        Self { upload_gb_per_s: 24.0, download_gb_per_s: 24.0, staging_gb_per_s: 4.0, latency_us: 10.0 };

    /// The time to move `bytes` one way while `cores` cores do the staging.
    pub fn seconds(&self, bytes: usize, cores: usize) -> f64 {
        let rate = self.upload_gb_per_s.min(self.download_gb_per_s).min(self.staging_gb_per_s * cores as f64);
        1e-6 * self.latency_us + 1e-9 * bytes as f64 / rate
    }
}

impl GpuModel {
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a model is plain data")
    }

    /// A guess from the nominal speed. Triangular solves and panels are chains of small steps.
    pub fn nominal(device: &Description) -> Self {
        use KernelKind::*;
        let cost = |share: f64, latency_us| Cost::new(device.gflops * share, latency_us);
        let kernels = [(Trsm, cost(0.4, 200.0)), (LuPanel, cost(0.1, 1000.0)), (QrPanel, cost(0.2, 1000.0))].into();
        let processor = Processor { single_speedup: device.single_speedup, default: cost(1.0, 15.0), kernels };
        Self { name: device.name.clone(), link: Link::TYPICAL, processor }
    }

    /// An emulated device claims to have no latency and a free link, so that it gets even the smallest tasks.
    pub fn emulated(device: &Description) -> Self {
        let processor =
            Processor { single_speedup: twice(), default: Cost::new(device.gflops, 0.0), kernels: [].into() };
        let link = Link { upload_gb_per_s: 1e3, download_gb_per_s: 1e3, staging_gb_per_s: 1e3, latency_us: 0.0 };
        Self { name: device.name.clone(), link, processor }
    }
}

fn twice() -> f64 {
    2.0
}

fn number_from<'de, D: Deserializer<'de>>(input: D, least: f64) -> Result<f64, D::Error> {
    const MOST: f64 = 1e12;
    let value = f64::deserialize(input)?;
    let refusal = || serde::de::Error::custom(format!("{value} is not between {least} and {MOST:e}"));
    (least..=MOST).contains(&value).then_some(value).ok_or_else(refusal)
}

pub(super) fn positive<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    number_from(input, 1e-6)
}

pub(super) fn some_positive<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    positive(input).map(Some)
}

pub(super) fn not_negative<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    number_from(input, 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_latency_plus_arithmetic_plus_traffic() {
        let text =
            "single_speedup = 8\ndefault.gflops = 1\nkernels.trsm = { gflops = 2, latency_us = 5, gb_per_s = 4 }";
        let processor: Processor = toml::from_str(text).unwrap();
        let micros =
            |kind, precision| (1e6 * processor.seconds(Load { kind, precision, flops: 8e3, bytes: 4000 })).round();
        assert_eq!(micros(KernelKind::Trsm, Precision::D), 5.0 + 4.0 + 1.0);
        assert_eq!(Precision::ALL.map(|precision| micros(KernelKind::Gemm, precision)), [1.0, 8.0, 4.0, 32.0]);
    }

    #[test]
    fn impossible_numbers_are_refused() {
        for cost in
            ["gflops = 0", "gflops = nan", "gflops = inf", "gflops = 1\nlatency_us = -1", "gflops = 1\ngb_per_s = 0"]
        {
            assert!(toml::from_str::<Cost>(cost).unwrap_err().message().contains("is not between"), "{cost}");
        }
    }
}
