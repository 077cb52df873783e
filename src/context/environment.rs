//! Builds a context from the machine and the environment variables.

use super::tally::{self, Tally};
use super::threads::Variables;
use super::{Context, Reproducibility};
use crate::kernel::Isa;
use crate::machine::Topology;
use crate::tuning::{self, Overrides, Profile, Source};

impl Context {
    /// The context that the environment asks for, and a warning for each setting that had to be ignored.
    ///
    /// Nothing is printed here: threads may race to make the process's context, and only the winner speaks.
    pub fn from_environment() -> (Self, Vec<String>) {
        let mut warnings = Vec::new();
        let reproducibility = variable("MKL_CBWR").map(|value| Reproducibility::read(&value, &mut warnings));
        let (isa, profile) = kernels_and_profile(reproducibility, &mut warnings);
        let thread_variables = Variables::read(variable, &mut warnings);
        let tally = std::env::var_os(tally::VARIABLE).and_then(|path| {
            let opened = Tally::open(path.as_ref());
            opened.map_err(|cause| warnings.push(format!("not recording calls in {path:?}: {cause}"))).ok()
        });
        let context = Self { tally, reproducibility, thread_variables, ..Self::following_the_program(isa, profile) };
        let verbose = variable("TENON_VERBOSE").or_else(|| variable("MKL_VERBOSE"));
        let is_off = |value: &str| ["0", "no", "off", "false"].iter().any(|off| value.eq_ignore_ascii_case(off));
        context.set_verbose(verbose.is_some_and(|value| !is_off(&value)));
        (context, warnings)
    }

    /// This context under another promise, whatever `MKL_CBWR` says. The processor must be able to run its branch.
    pub fn with_reproducibility(&self, reproducibility: Option<Reproducibility>) -> Self {
        // The environment has had its warnings.
        let (isa, profile) = kernels_and_profile(reproducibility, &mut Vec::new());
        let Self { tally, threads, thread_variables, .. } = *self;
        let context =
            Self { tally, reproducibility, thread_variables, threads, ..Self::following_the_program(isa, profile) };
        context.set_verbose(self.is_verbose());
        context
    }

    /// The kernels of a program that names no branch.
    pub fn usual_isa() -> Isa {
        chosen_isa(variable("TENON_ISA"), &mut Vec::new())
    }
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

fn kernels_and_profile(reproducibility: Option<Reproducibility>, warnings: &mut Vec<String>) -> (Isa, Profile) {
    let usual = chosen_isa(variable("TENON_ISA"), warnings);
    let Some(promise) = reproducibility else {
        let (machine, source) = tuning::load(usual.name(), warnings);
        let mut profile = Profile::new(Topology::detect(), &machine);
        profile.source = source;
        profile.tasks.set_overrides(Overrides::read(variable, warnings));
        return (usual, profile);
    };
    let isa = promise.branch.isa(usual).unwrap_or(usual);
    let overruled = [
        ("TENON_ISA", isa != usual && variable("TENON_ISA").is_some()),
        ("TENON_DEVICES", Overrides::read(variable, &mut Vec::new()).devices.is_named()),
        ("TENON_TUNING_DB", variable("TENON_TUNING_DB").is_some()),
    ];
    for (name, _) in overruled.into_iter().filter(|&(_, is_overruled)| is_overruled) {
        warnings.push(format!("ignoring {name}: MKL_CBWR={promise} asks for results that repeat on other machines"));
    }
    // Block sizes decide the order of sums, so neither this machine's caches nor its tuning may choose them.
    let mut profile = Profile::derived(Topology::MODEST);
    profile.source = Source::Fixed;
    let without_devices = |name: &str| if name == "TENON_DEVICES" { Some("none".into()) } else { variable(name) };
    profile.tasks.set_overrides(Overrides::read(without_devices, warnings));
    (isa, profile)
}

fn chosen_isa(name: Option<String>, warnings: &mut Vec<String>) -> Isa {
    let Some(name) = name else { return Isa::best() };
    Isa::named(&name).unwrap_or_else(|| {
        let available: Vec<_> = Isa::available().map(Isa::name).collect();
        warnings.push(format!("ignoring TENON_ISA={name:?}: this processor can run {}", available.join(", ")));
        Isa::best()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_instruction_set_is_named_and_replaced() {
        let mut warnings = Vec::new();
        for isa in Isa::available() {
            assert_eq!(chosen_isa(Some(isa.name().to_uppercase()), &mut warnings), isa);
        }
        assert_eq!(chosen_isa(Some("mmx".into()), &mut warnings), Isa::best());
        assert!(warnings.len() == 1 && warnings[0].contains("TENON_ISA=\"mmx\""));
    }
}
