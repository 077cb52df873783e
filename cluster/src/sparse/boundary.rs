//! Boundary values that ranks send each other without ever waiting.
//!
//! A receive is always open for each neighbour, and only its latest message counts. A rank that is not heard
//! doubles the time between its messages, so a slow neighbour finds few of them, and the last one fresh.

use std::ops::Range;

use tenon::matrix::Real;

use super::rows::Pattern;
use crate::memory::zeros;
use crate::mpi::{Comm, Posted, Tag};

struct Outbox<T> {
    unheard: Vec<Posted<T>>,
    skipped: usize,
}

/// Each message ends in an element that is 1 if it is the last.
pub struct Boundary<'a, T> {
    comm: &'a Comm,
    pattern: &'a Pattern,
    /// Where this rank's rows lie among the ghosts.
    own: Range<usize>,
    /// None after a neighbour's last message.
    inboxes: Vec<Option<Posted<T>>>,
    outboxes: Vec<Outbox<T>>,
}

fn listen<T: Real>(comm: &Comm, inbox: Vec<T>, rank: usize) -> Option<Posted<T>> {
    Some(Posted::new(inbox, |inbox| comm.receive(inbox, rank, Tag::Boundary)))
}

impl<'a, T: Real> Boundary<'a, T> {
    pub fn new(comm: &'a Comm, pattern: &'a Pattern, own: Range<usize>) -> Self {
        let inboxes =
            pattern.receives.iter().map(|(rank, places)| listen(comm, zeros(places.len() + 1), *rank)).collect();
        let outboxes = pattern.sends.iter().map(|_| Outbox { unheard: Vec::new(), skipped: 0 }).collect();
        Self { comm, pattern, own, inboxes, outboxes }
    }

    pub fn send(&mut self, x: &[T]) {
        for ((rank, rows), Outbox { unheard, skipped }) in self.pattern.sends.iter().zip(&mut self.outboxes) {
            unheard.retain_mut(|message| !message.is_done());
            *skipped += 1;
            if *skipped >= 1 << unheard.len() {
                let values = rows.iter().map(|&row| x[self.own.start + row as usize]).chain([T::ZERO]);
                unheard.push(self.comm.hand_over(values.collect(), *rank, Tag::Boundary));
                *skipped = 0;
            }
        }
    }

    /// Puts what has come into the ghosts of `x`, and says whether there was anything.
    pub fn receive(&mut self, x: &mut [T]) -> bool {
        let mut has_news = false;
        self.take_messages(|first, values| {
            x[first..][..values.len()].copy_from_slice(values);
            has_news = true;
        });
        has_news
    }

    fn take_messages(&mut self, mut take: impl FnMut(usize, &[T])) {
        for ((rank, places), inbox) in self.pattern.receives.iter().zip(&mut self.inboxes) {
            while let Some(message) = inbox.take_if(Posted::is_done).map(Posted::wait) {
                if message[places.len()] == T::ZERO {
                    take(
                        places.start + if places.start < self.own.start { 0 } else { self.own.len() },
                        &message[..places.len()],
                    );
                    *inbox = listen(self.comm, message, *rank);
                }
            }
        }
    }

    /// Leaves no message in flight. All ranks call it.
    pub fn close(mut self) {
        for ((rank, rows), outbox) in self.pattern.sends.iter().zip(&mut self.outboxes) {
            outbox.unheard.push(self.comm.post(vec![T::ONE; rows.len() + 1], *rank, Tag::Boundary));
        }
        while self.inboxes.iter().any(Option::is_some) {
            self.take_messages(|_, _| {});
        }
    }
}
