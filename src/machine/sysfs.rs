//! The machine, as Linux's sysfs describes it.

use std::path::Path;

use super::{Core, Cpus, Topology};

/// Only the first CPU is read, to keep start-up short on large machines.
pub fn topology(cpu_folder: &Path) -> Topology {
    let read = |file: &str| std::fs::read_to_string(cpu_folder.join(file)).ok();
    let cpus_in = |file: &str| Some(Cpus::parse(&read(file)?)?.count().max(1));
    let mut topology = Topology::MODEST;
    topology.cpus = cpus_in("online").unwrap_or(1);
    topology.sockets = cpus_in("cpu0/topology/core_siblings_list").map_or(1, |each| topology.cpus.div_ceil(each));
    topology.cpus_per_core = cpus_in("cpu0/topology/thread_siblings_list").unwrap_or(1);
    if let Some(line) = read("cpu0/cache/index0/coherency_line_size").and_then(|text| parse_size(&text)) {
        topology.cache_line = line;
    }
    for index in 0.. {
        let file = |name: &str| format!("cpu0/cache/index{index}/{name}");
        let Some(level) = read(&file("level")) else { break };
        let Some(size) = read(&file("size")).and_then(|text| parse_size(&text)) else { continue };
        match level.trim() {
            "1" if read(&file("type")).is_some_and(|kind| kind.trim() == "Instruction") => continue,
            "1" => topology.l1 = size,
            "2" => topology.l2 = size,
            _ => {}
        }
        if level.trim() != "1" {
            topology.last_level = size;
            topology.last_level_cpus = cpus_in(&file("shared_cpu_list")).unwrap_or(1);
        }
    }
    topology
}

/// The cores that have any of the `allowed` CPUs. What several cores share is read once.
pub fn cores(devices: &Path, allowed: Cpus) -> Vec<Core> {
    let read = |file: &str| std::fs::read_to_string(devices.join(file)).ok();
    let list = |file: &str| Cpus::parse(&read(file)?);
    let online_nodes = list("system/node/online").unwrap_or_default().members();
    let nodes: Vec<_> = online_nodes.filter_map(|node| list(&format!("system/node/node{node}/cpulist"))).collect();
    // Intel's slow cores have a list of their own, and Arm gives each core a number.
    let slow = list("cpu_atom/cpus").unwrap_or_default();
    let (mut cores, mut caches, mut seen) = (Vec::new(), Vec::<Cpus>::new(), Cpus::default());
    for cpu in allowed.members() {
        if seen.contains(cpu) {
            continue;
        }
        let file = |name: &str| format!("system/cpu/cpu{cpu}/{name}");
        let cpus =
            (list(&file("topology/thread_siblings_list")).unwrap_or_default() & allowed) | Cpus::from_iter([cpu]);
        seen = seen | cpus;
        let cache = caches.iter().copied().find(|cache| cache.contains(cpu)).unwrap_or_else(|| {
            caches.push(list(&file("cache/index3/shared_cpu_list")).unwrap_or(allowed));
            caches[caches.len() - 1]
        });
        let capacity = read(&file("cpu_capacity")).and_then(|text| text.trim().parse::<usize>().ok());
        cores.push(Core {
            cpus,
            node: nodes.iter().position(|node| node.contains(cpu)).unwrap_or(0),
            cache: cache.members().next().unwrap_or(0),
            // Cores of one kind may differ by a few percent.
            capacity: capacity.unwrap_or(1024).div_ceil(256) / if slow.contains(cpu) { 2 } else { 1 },
        });
    }
    cores
}

/// Reads `64`, `32K` or `8M`.
fn parse_size(text: &str) -> Option<usize> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text.trim())
        .ok()
        .map(|bytes| bytes as usize)
        .filter(|&size| size > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Layout;

    fn write_under(folder: &Path, file: &str, text: &str) {
        let path = folder.join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }

    fn cpus(list: &str) -> Cpus {
        Cpus::parse(list).unwrap()
    }

    #[test]
    fn siblings_count_once_and_groups_follow_nodes_and_caches() {
        // Two nodes whose cores alternate, each with two caches of two cores. CPU i + 8 is the sibling of CPU i.
        let folder = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| write_under(folder.path(), file, text);
        write("system/node/online", "0-1");
        write("system/node/node0/cpulist", "0,2,4,6,8,10,12,14");
        write("system/node/node1/cpulist", "1,3,5,7,9,11,13,15");
        for cpu in 0..16 {
            let (core, first) = (cpu % 8, (cpu % 8) & !2);
            write(&format!("system/cpu/cpu{cpu}/topology/thread_siblings_list"), &format!("{core},{}", core + 8));
            let sharers = [0, 2, 8, 10].map(|offset| (first + offset).to_string()).join(",");
            write(&format!("system/cpu/cpu{cpu}/cache/index3/shared_cpu_list"), &sharers);
        }
        let whole = Layout::new(cores(folder.path(), cpus("0-15")));
        assert_eq!((whole.cores(), whole.group_size()), (8, 2));
        assert_eq!(whole.cpus().take(10).collect::<Vec<_>>(), [0, 2, 4, 6, 1, 3, 5, 7, 8, 10]);
        assert_eq!([3, 4, 8].map(|core| whole.group_of(core)), [Some(cpus("4,6,12,14")), Some(cpus("1,3,9,11")), None]);
        let masked = Layout::new(cores(folder.path(), cpus("0,8,10")));
        assert_eq!((masked.cores(), masked.has_groups(), masked.group_of(1)), (2, false, Some(cpus("0,8,10"))));
    }

    #[test]
    fn fast_cores_come_first() {
        let intel = tempfile::tempdir().unwrap();
        write_under(intel.path(), "cpu_atom/cpus", "0-3");
        let arm = tempfile::tempdir().unwrap();
        for cpu in 0..6 {
            write_under(arm.path(), &format!("system/cpu/cpu{cpu}/cpu_capacity"), if cpu < 4 { "446" } else { "1024" });
        }
        for folder in [intel, arm] {
            let layout = Layout::new(cores(folder.path(), cpus("0-5")));
            assert_eq!(layout.cpus().collect::<Vec<_>>(), [4, 5, 0, 1, 2, 3]);
            assert_eq!((layout.group_of(1), layout.group_of(2)), (Some(cpus("4-5")), Some(cpus("0-3"))));
        }
    }

    #[test]
    fn reads_a_two_socket_machine() {
        let folder = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| write_under(folder.path(), file, text);
        write("cpu0/topology/thread_siblings_list", "0,32");
        write("online", "0-63");
        write("cpu0/topology/core_siblings_list", "0-15,32-47");
        let caches = [
            ("1", "Data", "48K", "0"),
            ("1", "Instruction", "32K", "0"),
            ("2", "Unified", "2048K", "0"),
            ("3", "Unified", "60M", "0-15,32-47"),
        ];
        for (index, (level, kind, size, cpus)) in caches.into_iter().enumerate() {
            for (name, text) in [("level", level), ("type", kind), ("size", size), ("shared_cpu_list", cpus)] {
                write(&format!("cpu0/cache/index{index}/{name}"), text);
            }
        }
        let expected = Topology {
            cpus: 64,
            sockets: 2,
            cpus_per_core: 2,
            cache_line: 64,
            l1: 48 << 10,
            l2: 2 << 20,
            last_level: 60 << 20,
            last_level_cpus: 32,
        };
        assert_eq!(topology(folder.path()), expected);
    }

    #[test]
    fn without_sysfs_the_machine_is_modest() {
        assert_eq!(topology("/nonexistent".as_ref()), Topology::MODEST);
    }
}
