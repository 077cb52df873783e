//! How much memory the process can hope to get.

use std::path::Path;

/// The machine's memory and swap, or the least limit of the process's control groups.
///
/// An allocation beyond this would be granted, and the process killed for using it.
pub fn memory_limit() -> usize {
    // SAFETY: the structure is plain data, which the call fills.
    let machine = unsafe {
        let mut machine: libc::sysinfo = std::mem::zeroed();
        libc::sysinfo(&mut machine);
        (machine.totalram + machine.totalswap) as usize * machine.mem_unit as usize
    };
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let files = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some(("/sys/fs/cgroup", group, "memory.max")),
        ("memory", group) => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    let files = files.flat_map(|(root, group, name)| {
        Path::new(group).ancestors().map(move |group| Path::new(root).join(group).join(name))
    });
    files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).fold(machine, usize::min)
}
