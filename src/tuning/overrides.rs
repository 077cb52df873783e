//! The environment variables that overrule the database.

use std::path::PathBuf;

use super::{Policy, Route};
use crate::device::{Selection, cuda};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides {
    /// `TENON_ROUTE`
    pub route: Option<Route>,
    /// `TENON_SCHED`
    pub policy: Option<Policy>,
    /// `TENON_DEVICES`
    pub devices: Selection,
    /// `TENON_TRACE`
    pub trace: Option<PathBuf>,
}

impl Overrides {
    /// Each value that has to be ignored adds to `warnings`.
    pub fn read(variable: impl Fn(&str) -> Option<String>, warnings: &mut Vec<String>) -> Self {
        // From here on, a forked child is known for one.
        cuda::claim();
        let mut source = Source { variable: &variable, warnings };
        let overrides = Self {
            route: source.parse("TENON_ROUTE", parse_route).flatten(),
            policy: source.parse("TENON_SCHED", str::parse),
            devices: source.parse("TENON_DEVICES", str::parse).unwrap_or_default(),
            trace: variable("TENON_TRACE").map(|path| path.replace("%p", &std::process::id().to_string()).into()),
        };
        // Naming devices asks for the only route that has them.
        Self { route: overrides.route.or(overrides.devices.is_named().then_some(Route::Tasks)), ..overrides }
    }
}

struct Source<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    warnings: &'a mut Vec<String>,
}

impl Source<'_> {
    fn parse<T>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let value = (self.variable)(name)?;
        parse(&value).map_err(|cause| self.warnings.push(format!("ignoring {name}={value:?}: {cause}"))).ok()
    }
}

fn parse_route(text: &str) -> Result<Option<Route>, String> {
    match text.to_ascii_lowercase().as_str() {
        "auto" => Ok(None),
        "sequential" => Ok(Some(Route::Sequential)),
        "multicore" => Ok(Some(Route::Multicore)),
        "tasks" => Ok(Some(Route::Tasks)),
        _ => Err("the routes are auto, sequential, multicore and tasks".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(settings: &[(&str, &str)]) -> (Overrides, Vec<String>) {
        let variable =
            |name: &str| settings.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string());
        let mut warnings = Vec::new();
        (Overrides::read(variable, &mut warnings), warnings)
    }

    #[test]
    fn naming_devices_chooses_the_tasks_route_unless_another_is_named() {
        assert_eq!(read(&[("TENON_DEVICES", "emulated:2")]).0.route, Some(Route::Tasks));
        assert_eq!(read(&[("TENON_DEVICES", "cuda"), ("TENON_ROUTE", "Multicore")]).0.route, Some(Route::Multicore));
        assert_eq!(read(&[("TENON_DEVICES", "none")]).0.route, None);
    }

    #[test]
    fn a_bad_value_is_named_and_the_others_still_count() {
        let (overrides, warnings) = read(&[("TENON_ROUTE", "gpu"), ("TENON_SCHED", "DMDAS"), ("TENON_DEVICES", "tpu")]);
        assert_eq!(overrides, Overrides { policy: Some(Policy::Dmdas), ..Overrides::default() });
        assert!(warnings[0].starts_with("ignoring TENON_ROUTE=\"gpu\": the routes are"));
        assert!(warnings[1].starts_with("ignoring TENON_DEVICES=\"tpu\": expected auto"));
    }
}
