//! Parallel loops. The work is cut up before it is dealt, so results do not depend on who does it.

use std::sync::Mutex;

use super::{Ctx, journal};
use crate::machine::{Shares, team};

impl Ctx<'_> {
    /// Runs `work(0)` here and `work(i)` on whichever workers come. `work(0)` must be able to finish alone.
    #[inline]
    pub fn together(self, work: impl Fn(usize) + Sync) {
        let invited = team::run(self.threads, &work);
        if self.context.is_watched() {
            journal::note_threads(invited);
        }
    }

    /// Runs `work(index)` for each index below `count`. Each thread starts on a contiguous run of its own.
    pub fn for_each_index(self, count: usize, work: impl Fn(usize) + Sync) {
        self.deal(count, &work);
    }

    fn deal(self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        let threads = self.threads.min(count);
        if threads <= 1 {
            return (0..count).for_each(work);
        }
        let shares = Shares::new(count, threads);
        self.with_threads(threads).together(|worker| {
            while let Some(index) = shares.claim(worker) {
                work(index);
            }
        });
    }

    /// Runs `work` on each part, such as the blocks of a split view, dealt as `for_each_index` does.
    pub fn for_each<Part: Send>(self, parts: impl IntoIterator<Item = Part>, work: impl Fn(Part) + Sync) {
        if self.threads == 1 {
            return parts.into_iter().for_each(work);
        }
        let parts: Vec<_> = parts.into_iter().map(|part| Slot(Mutex::new(Some(part)))).collect();
        self.deal(parts.len(), &|index| {
            if let Some(part) = parts[index].0.lock().ok().and_then(|mut slot| slot.take()) {
                work(part);
            }
        });
    }
}

/// On a cache line of its own, so that threads take their parts without disturbing each other.
#[repr(align(64))]
struct Slot<Part>(Mutex<Option<Part>>);

#[cfg(test)]
mod tests {
    use crate::testing::contexts;

    #[test]
    fn every_part_is_worked_on_once() {
        for context in contexts() {
            for count in [0, 1, 2, 100] {
                let mut visits = vec![0; count];
                context.ctx().for_each(&mut visits, |visit| *visit += 1);
                assert_eq!(visits, vec![1; count]);
            }
        }
    }
}
