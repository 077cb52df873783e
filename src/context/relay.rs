//! A parallel loop whose parts need the outcomes of all earlier ones, such as the panels of a triangular solve.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Ctx;
use crate::machine::parts::Parts;
use crate::machine::team::{self, Backoff};

impl Ctx<'_> {
    /// Runs `work` on each part. It may ask for the outcome of any earlier part, and waits until that is ready.
    ///
    /// Threads take the parts in order, so whatever one waits for is being worked on already.
    pub fn in_relay<Part: Send, Outcome: Copy + Send + Sync>(
        self,
        parts: impl IntoIterator<Item = Part>,
        work: impl Fn(Part, &dyn Fn(usize) -> Outcome) -> Outcome + Sync,
    ) {
        let (parts, next) = (Parts::new(parts, self.threads()), AtomicUsize::new(0));
        let batons: Vec<_> = (0..parts.count()).map(|_| Baton(OnceLock::new())).collect();
        self.with_threads(self.threads().min(parts.count())).together_resumably(|member| {
            while !team::is_recalled(member)
                && let index = next.fetch_add(1, Relaxed)
                && index < parts.count()
            {
                let holder = Holder(&batons[index]);
                parts.take(index, |part| holder.pass(work(part, &|earlier| batons[..index][earlier].receive())));
            }
        });
    }
}

/// A part's outcome, or `None` if its work panicked.
#[repr(align(128))]
struct Baton<Outcome>(OnceLock<Option<Outcome>>);

impl<Outcome: Copy> Baton<Outcome> {
    fn receive(&self) -> Outcome {
        let mut backoff = Backoff::default();
        loop {
            match self.0.get() {
                Some(outcome) => return outcome.expect("the earlier parts do not panic"),
                None => backoff.pause(),
            }
        }
    }
}

/// Dropping it ends the wait of the later parts, even after a panic.
struct Holder<'a, Outcome>(&'a Baton<Outcome>);

impl<Outcome> Holder<'_, Outcome> {
    fn pass(self, outcome: Outcome) {
        self.0.0.get_or_init(|| Some(outcome));
    }
}

impl<Outcome> Drop for Holder<'_, Outcome> {
    fn drop(&mut self) {
        self.0.0.get_or_init(|| None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{as_if_no_worker_came, many_threads};

    /// Each part is one more than the sum of the earlier ones.
    fn powers_of_two(ctx: Ctx, count: usize) -> Vec<u128> {
        let mut powers = vec![0; count];
        ctx.in_relay(powers.iter_mut().enumerate(), |(index, power), outcome_of| {
            *power = 1 + (0..index).map(outcome_of).sum::<u128>();
            *power
        });
        powers
    }

    #[test]
    fn each_part_gets_all_earlier_outcomes_whichever_workers_come() {
        for (ctx, count) in many_threads().flat_map(|ctx| [0, 1, 3, 128].map(|count| (ctx, count))) {
            let expected: Vec<u128> = (0..count).map(|exponent| 1 << exponent).collect();
            assert_eq!(powers_of_two(ctx, count), expected);
            assert_eq!(as_if_no_worker_came(ctx, || powers_of_two(ctx, count)), expected);
        }
    }

    #[test]
    fn nobody_waits_for_a_part_that_was_given_up() {
        let baton = Baton::<u8>(OnceLock::new());
        std::thread::scope(|scope| {
            let waiter = scope.spawn(|| baton.receive());
            drop(Holder(&baton));
            assert!(waiter.join().is_err());
        });
    }
}
