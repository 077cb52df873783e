//! Ties the team's threads to CPUs for a while.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{Cpus, Layout, team};

/// How long sleeping workers are waited for. One that comes later works unpinned.
const PATIENCE: Duration = Duration::from_millis(20);

/// While this lives, the caller and its workers each stay on one of the CPUs that the program may use.
pub struct Pinning(Vec<(libc::pid_t, Cpus)>);

impl Pinning {
    pub fn new(threads: usize) -> Self {
        let (own, all) = (Cpus::of_this_thread(), team::allowed_cpus());
        // A caller that is confined to enough CPUs, as an MPI rank may be, keeps its workers there.
        let allowed = if own.count() >= threads { own } else { all };
        let cpus: Vec<_> = Layout::of(allowed).cpus().collect();
        let pinned = Mutex::new(Vec::new());
        let pin = |worker: usize| {
            if let (Some(&cpu), Ok(mut pinned)) = (cpus.get(worker), pinned.lock()) {
                // SAFETY: the call has no conditions. glibc has a function for it only from 2.30 on.
                pinned.push((unsafe { libc::syscall(libc::SYS_gettid) } as libc::pid_t, Cpus::of_this_thread()));
                Cpus::from_iter([cpu]).confine_this_thread();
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
        self.0.iter().rev().for_each(|&(thread, before)| before.confine(thread));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caller_gets_one_cpu_and_then_all_of_them_back() {
        let before = Cpus::of_this_thread();
        let pinning = Pinning::new(1);
        assert_eq!((Cpus::of_this_thread() & before).count(), 1);
        drop(pinning);
        assert_eq!(Cpus::of_this_thread(), before);
    }
}
