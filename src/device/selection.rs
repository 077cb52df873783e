//! The value of `TENON_DEVICES`.

use std::str::FromStr;

/// The most devices that one call uses.
pub const MAX_DEVICES: usize = 16;
const DEFAULT_MEMORY: usize = 1 << 30;

/// Which devices calls may use.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Selection {
    /// CUDA devices, for the calls whose entries in the database ask for them.
    #[default]
    Auto,
    None,
    /// Up to `count` CUDA devices and `memory` bytes of each, for every call.
    Cuda {
        count: usize,
        memory: usize,
    },
    Emulated(Vec<Emulation>),
}

impl Selection {
    /// Whether it asks for devices itself, whatever the database says.
    pub fn is_named(&self) -> bool {
        matches!(self, Self::Cuda { .. } | Self::Emulated(_))
    }
}

/// One emulated device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Emulation {
    pub memory: usize,
    pub fault: Option<Injection>,
}

/// In each call, the `nth` operation of this stage fails, counting from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Injection {
    pub stage: Stage,
    pub nth: usize,
}

/// Where a fault strikes. After one of the last three, everything on the device fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Start,
    Alloc,
    Launch,
    Kernel,
    Upload,
    Download,
}

impl Stage {
    pub const ALL: [Self; 6] = [Self::Start, Self::Alloc, Self::Launch, Self::Kernel, Self::Upload, Self::Download];

    pub fn name(self) -> &'static str {
        ["start", "alloc", "launch", "kernel", "upload", "download"][self as usize]
    }
}

impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let mut words = text.split(',').map(str::trim);
        let head = words.next().unwrap_or_default();
        let (kind, count) = head.split_once(':').map_or((head, None), |(kind, count)| (kind, Some(count)));
        let mut selection = match (kind, count.map(parse_count).transpose()?) {
            ("auto", None) => Self::Auto,
            ("none", None) | ("cuda" | "emulated", Some(0)) => Self::None,
            ("cuda", count) => Self::Cuda { count: count.unwrap_or(MAX_DEVICES), memory: usize::MAX },
            ("emulated", count) => {
                Self::Emulated(vec![Emulation { memory: DEFAULT_MEMORY, fault: None }; count.unwrap_or(1)])
            }
            _ => return Err("expected auto, none, cuda, cuda:N or emulated:N".into()),
        };
        for option in words {
            match (&mut selection, option.split_once('=')) {
                (Self::Emulated(devices), Some(("memory", sizes))) => {
                    let sizes = sizes.split('/').map(parse_size).collect::<Result<Vec<_>, _>>()?;
                    devices.iter_mut().zip(sizes.iter().cycle()).for_each(|(device, &size)| device.memory = size);
                }
                (Self::Emulated(devices), Some(("fault", fault))) => devices[0].fault = Some(parse_fault(fault)?),
                (Self::Cuda { memory, .. }, Some(("memory", size))) => *memory = parse_size(size)?,
                _ => return Err(format!("unknown option {option:?}; devices take memory=, and emulated ones fault=")),
            }
        }
        Ok(selection)
    }
}

fn parse_count(text: &str) -> Result<usize, String> {
    let count = text.trim().parse().ok().filter(|&count| count <= MAX_DEVICES);
    count.ok_or_else(|| format!("{text:?} is not a number of devices up to {MAX_DEVICES}"))
}

fn parse_size(text: &str) -> Result<usize, String> {
    let size = parse_size::Config::new().with_binary().parse_size(text).map(|bytes| bytes as usize).ok();
    size.ok_or_else(|| format!("{text:?} is not a size such as 512K, 64M or 2G"))
}

fn parse_fault(text: &str) -> Result<Injection, String> {
    let (name, nth) = text.split_once('@').unwrap_or((text, "1"));
    let stage = Stage::ALL.into_iter().find(|stage| stage.name() == name);
    let injection = stage.zip(nth.parse().ok().filter(|&nth| nth > 0)).map(|(stage, nth)| Injection { stage, nth });
    let known = Stage::ALL.map(Stage::name).join(", ");
    injection.ok_or_else(|| format!("{text:?} is not a fault such as kernel@5; the stages are {known}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selections_parse() {
        assert_eq!("None".parse(), Ok(Selection::None));
        assert_eq!("emulated:0".parse(), Ok(Selection::None));
        assert_eq!("cuda:2,memory=1G".parse(), Ok(Selection::Cuda { count: 2, memory: 1 << 30 }));
        let first = Emulation { memory: 3 << 20, fault: Some(Injection { stage: Stage::Kernel, nth: 5 }) };
        let devices = vec![first, Emulation { memory: 64 << 10, fault: None }];
        assert_eq!("emulated:2, memory=3MiB/64k,fault=kernel@5".parse(), Ok(Selection::Emulated(devices)));
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (text, cause) in [
            ("opencl", "expected auto"),
            ("emulated:17", "up to 16"),
            ("emulated:2,memory=1.5Q", "not a size"),
            ("emulated:2,memory=99999999999999G", "not a size"),
            ("emulated:2,fault=kernel@0", "not a fault"),
            ("cuda:0,1", "unknown option \"1\""),
        ] {
            assert!(text.parse::<Selection>().unwrap_err().contains(cause), "{text}");
        }
    }
}
