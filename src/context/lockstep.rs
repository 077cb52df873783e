//! One region for many short steps.

use std::sync::Mutex;

use super::Ctx;
use crate::machine::lockstep::{Barrier, Lockstep};

impl Ctx<'_> {
    /// Runs `lead` here while the other threads wait for its steps. Any other parallel loop inside runs on one thread.
    #[inline]
    pub fn in_lockstep(self, mut lead: impl FnMut(&mut Lockstep) + Send) {
        if self.threads() == 1 { lead(&mut Lockstep::alone()) } else { self.open_barrier(&mut lead) }
    }

    fn open_barrier(self, lead: &mut (dyn FnMut(&mut Lockstep) + Send)) {
        let (barrier, lead) = (Barrier::new(self.threads()), Mutex::new(lead));
        self.together_resumably(|member| match member {
            0 => lead.lock().expect("only the leader locks it")(&mut barrier.lead()),
            _ => barrier.follow(member),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_sees_all_of_the_last_whichever_members_come() {
        for members in [&[][..], &[2], &[1, 2, 3]] {
            let (barrier, mut counts, mut expected) = (&Barrier::new(4), [0u64; 4], [0u64; 4]);
            std::thread::scope(|scope| {
                members.iter().for_each(|&member| drop(scope.spawn(move || barrier.follow(member))));
                let mut team = barrier.lead();
                for step in 0..3000 {
                    let (parts, total) = (step % 5, counts.iter().sum::<u64>() % 7 + 1);
                    team.step(&mut counts[..parts], |count| *count += total);
                    expected[..parts].iter_mut().for_each(|count| *count += total);
                    assert_eq!(counts, expected);
                }
            });
        }
    }

    #[test]
    fn a_leader_that_panics_dismisses_its_members() {
        let barrier = &Barrier::new(2);
        std::thread::scope(|scope| {
            scope.spawn(|| barrier.follow(1));
            assert!(scope.spawn(|| barrier.lead().step(0..2, |part| assert!(part == 1))).join().is_err());
        });
    }
}
