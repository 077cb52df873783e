//! The shape of the machine, as far as blocking and partitioning care.

/// Cores and caches. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    /// Logical CPUs in the machine, whether or not this process may use them.
    pub cpus: usize,
    pub sockets: usize,
    /// More than 1 with SMT.
    pub cpus_per_core: usize,
    pub cache_line: usize,
    pub l1: usize,
    pub l2: usize,
    /// One instance of the last-level cache.
    pub last_level: usize,
    /// How many logical CPUs share that instance.
    pub last_level_cpus: usize,
}

impl Topology {
    /// A modest machine, assumed for whatever the system does not tell.
    pub const MODEST: Self = Self {
        cpus: 1,
        sockets: 1,
        cpus_per_core: 1,
        cache_line: 64,
        l1: 32 << 10,
        l2: 256 << 10,
        last_level: 8 << 20,
        last_level_cpus: 4,
    };

    /// How many cores share one instance of the last-level cache.
    pub fn cores_per_cache(&self) -> usize {
        self.last_level_cpus.div_ceil(self.cpus_per_core)
    }

    pub fn detect() -> Self {
        #[cfg(feature = "hwloc")]
        if let Some(topology) = super::hwloc::topology() {
            return topology;
        }
        super::sysfs::topology("/sys/devices/system/cpu".as_ref())
    }
}

/// The name under which tuning databases know this processor: vendor, family and model.
#[cfg(target_arch = "x86_64")]
pub fn cpu_name() -> String {
    use std::arch::x86_64::__cpuid;
    let (vendor, signature) = (__cpuid(0), __cpuid(1).eax);
    let vendor = [vendor.ebx, vendor.edx, vendor.ecx].map(u32::to_le_bytes).concat();
    let field = |shift: u32, bits: u32| (signature >> shift) & ((1 << bits) - 1);
    let (family, model) = (field(8, 4) + field(20, 8), field(4, 4) | field(16, 4) << 4);
    format!("{}-{family}-{model}", String::from_utf8_lossy(&vendor).trim())
}

/// The name under which tuning databases know this processor: implementer and part number.
#[cfg(target_arch = "aarch64")]
pub fn cpu_name() -> String {
    let text = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1").unwrap_or_default();
    let register = u64::from_str_radix(text.trim().trim_start_matches("0x"), 16).unwrap_or(0);
    format!("arm-{:02x}-{:03x}", (register >> 24) & 0xff, (register >> 4) & 0xfff)
}
