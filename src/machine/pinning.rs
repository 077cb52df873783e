//! Ties the team's threads to CPUs for a while.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use libc::{CPU_ISSET, CPU_SET, CPU_SETSIZE, cpu_set_t, pid_t};

use super::team;

/// How long sleeping workers are waited for. One that comes later works unpinned.
const PATIENCE: Duration = Duration::from_millis(20);

/// While this lives, the caller and its workers each stay on one of the CPUs that the caller may use.
pub struct Pinning(Vec<(pid_t, cpu_set_t)>);

impl Pinning {
    pub fn new(threads: usize) -> Self {
        let cpus = affinity().map_or(Vec::new(), |allowed| members(&allowed));
        let pinned = Mutex::new(Vec::new());
        let pin = |worker: usize| {
            if let (Some(before), Some(&cpu), Ok(mut pinned)) = (affinity(), cpus.get(worker), pinned.lock()) {
                let mut only = no_cpus();
                // SAFETY: `cpu` came from a set of the same size, and `gettid` has no conditions.
                let thread = unsafe {
                    CPU_SET(cpu, &mut only);
                    libc::gettid()
                };
                set_affinity(thread, &only);
                pinned.push((thread, before));
            }
        };
        // Workers inherit their creator's CPUs, so the caller goes last.
        let (threads, start) = (threads.min(cpus.len()), Instant::now());
        team::run(threads, &|worker| {
            if worker > 0 {
                pin(worker);
            }
            // Staying inside also keeps one thread from answering for two workers.
            while pinned.lock().is_ok_and(|pinned| pinned.len() + 1 < threads) && start.elapsed() < PATIENCE {
                std::thread::yield_now();
            }
        });
        pin(0);
        Self(pinned.into_inner().unwrap_or_default())
    }
}

impl Drop for Pinning {
    fn drop(&mut self) {
        self.0.iter().rev().for_each(|(thread, before)| set_affinity(*thread, before));
    }
}

fn no_cpus() -> cpu_set_t {
    // SAFETY: a set is an array of bits.
    unsafe { std::mem::zeroed() }
}

fn members(set: &cpu_set_t) -> Vec<usize> {
    // SAFETY: each index lies in the set.
    (0..CPU_SETSIZE as usize).filter(|&cpu| unsafe { CPU_ISSET(cpu, set) }).collect()
}

fn affinity() -> Option<cpu_set_t> {
    let mut set = no_cpus();
    // SAFETY: the size is the set's own.
    (unsafe { libc::sched_getaffinity(0, size_of::<cpu_set_t>(), &mut set) } == 0).then_some(set)
}

/// A refusal leaves the thread where it was, which costs speed at most.
fn set_affinity(thread: pid_t, set: &cpu_set_t) {
    // SAFETY: the size is the set's own.
    unsafe { libc::sched_setaffinity(thread, size_of::<cpu_set_t>(), set) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caller_gets_one_cpu_and_then_all_of_them_back() {
        let allowed = || members(&affinity().unwrap());
        let before = allowed();
        let pinning = Pinning::new(1);
        assert_eq!(allowed(), before[..1]);
        drop(pinning);
        assert_eq!(allowed(), before);
    }
}
