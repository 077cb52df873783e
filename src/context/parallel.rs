//! Parallel loops. The work is cut up before it is dealt, so results do not depend on who does it.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Ctx, journal};
use crate::machine::parts::Parts;
use crate::machine::team::{self, Work};
use crate::machine::{Scratch, scratch};
use crate::matrix::Scalar;

impl Ctx<'_> {
    /// Runs `work(0)` here and `work(i)` on whichever workers come. `work(0)` must be able to finish alone.
    #[inline]
    pub fn together(self, work: impl Fn(usize) + Sync) {
        self.note(team::run(self.threads(), &work));
    }

    /// As `together`, for work that leaves when `team::is_recalled` says so, and may be called again.
    #[inline]
    pub fn together_resumably(self, work: impl Fn(usize) + Sync) {
        self.note(team::run_resumable(self.threads(), &work));
    }

    /// Runs `work(index)` for each index below `count`. Each thread starts on a contiguous run of its own.
    ///
    /// A parallel loop inside `work` runs on one thread.
    pub fn for_each_index(self, count: usize, work: impl Fn(usize) + Sync) {
        self.deal(count, count, count, &work);
    }

    /// Runs `work` on each part, such as the blocks of a split view, dealt as `for_each_index` does.
    pub fn for_each<Part: Send>(self, parts: impl IntoIterator<Item = Part>, work: impl Fn(Part) + Sync) {
        if self.threads() == 1 {
            return parts.into_iter().for_each(work);
        }
        let parts = Parts::new(parts, self.threads());
        self.deal(parts.count(), parts.count(), parts.count(), &|index| parts.take(index, &work));
    }

    #[inline]
    pub fn goes_to_and_fro(self) -> bool {
        self.parameters().team.to_and_fro == 1
    }

    /// As `for_each`, but every other call takes each thread's run of parts backwards, if the database says so.
    ///
    /// A pass over the same data as the last one, as in any iterative method, thus starts on what is still in cache.
    pub fn for_each_to_and_fro<Part: Send>(self, parts: impl IntoIterator<Item = Part>, work: impl Fn(Part) + Sync) {
        thread_local! {
            static GOES_BACK: Cell<bool> = const { Cell::new(false) };
        }
        let goes_back = GOES_BACK.replace(!GOES_BACK.get()) && self.goes_to_and_fro();
        let parts = Parts::new(parts, self.threads());
        let (count, runs) = (parts.count(), self.threads().min(parts.count()));
        let edge = |run: usize| (count * run).div_ceil(runs);
        let mirrored = |index: usize| edge(index * runs / count) + edge(index * runs / count + 1) - 1 - index;
        self.for_each_index(count, |index| parts.take(if goes_back { mirrored(index) } else { index }, &work));
    }

    /// As `for_each`, but the parts divide the threads into sub-teams, on which they can run parallel loops.
    pub fn for_each_subteam<Part: Send>(self, parts: impl IntoIterator<Item = Part>, work: impl Fn(Self, Part) + Sync) {
        self.for_each_on_subteams(usize::MAX, parts, work);
    }

    /// The same on at most `teams` sub-teams, each of which starts on a contiguous run of parts.
    pub fn for_each_on_subteams<Part: Send>(
        self,
        teams: usize,
        parts: impl IntoIterator<Item = Part>,
        work: impl Fn(Self, Part) + Sync,
    ) {
        let (parts, threads) = (Parts::new(parts, self.threads()), self.threads());
        let (count, teams) = (parts.count(), teams.min(parts.count()));
        let share = |team: usize| self.with_threads((team + 1) * threads / teams - team * threads / teams);
        let work = |index| parts.take(index, |part| work(share(index * teams / count), part));
        self.with_threads(threads).deal(count, teams, threads, &work);
    }

    /// Runs two jobs side by side, each on a sub-team of half the threads.
    pub fn join<A: Send, B: Send>(self, a: impl FnOnce(Self) -> A + Send, b: impl FnOnce(Self) -> B + Send) -> (A, B) {
        if self.threads() == 1 {
            return (a(self.sequential()), b(self.sequential()));
        }
        let (mut a, mut b, mut results) = (Some(a), Some(b), (None, None));
        let jobs: [&mut (dyn FnMut(Self) + Send); 2] =
            [&mut |ctx| results.0 = a.take().map(|a| a(ctx)), &mut |ctx| results.1 = b.take().map(|b| b(ctx))];
        self.for_each_subteam(jobs, |ctx, job| job(ctx));
        results.0.zip(results.1).expect("every part is worked on")
    }

    /// For the body of a task. Runs `work` on each part in order, but workers that are idle may take some.
    ///
    /// A task that has a sub-team deals the parts to that instead.
    pub fn share<Part: Send>(self, parts: impl IntoIterator<Item = Part>, work: impl Fn(Part) + Sync) {
        if self.threads() > 1 {
            return self.for_each(parts, work);
        }
        let parts = parts.into_iter();
        if parts.size_hint().1.is_some_and(|count| count <= 1) || !team::has_peers() {
            return parts.for_each(work);
        }
        let (parts, next) = (Parts::new(parts, self.threads()), AtomicUsize::new(0));
        team::offer(&|member| {
            while !team::is_recalled(member)
                && let index = next.fetch_add(1, Relaxed)
                && index < parts.count()
            {
                parts.take(index, &work);
            }
        });
    }

    /// Scratch memory that all the threads will work in.
    pub fn shared_scratch<T: Scalar>(self, len: usize) -> Option<Scratch<T>> {
        let mut buffer = scratch(len)?;
        self.touch_pages(std::slice::from_mut(&mut buffer));
        Some(buffer)
    }

    /// Has the system clear new pages side by side. Later it would clear them one by one, while all threads wait.
    pub fn touch_pages<T: Scalar>(self, buffers: &mut [Scratch<T>]) {
        if self.threads() > 2 {
            self.for_each(buffers.iter_mut().flat_map(Scratch::untouched_pages), |page| page[0] = T::ZERO);
        }
    }

    /// The threads beyond `most_members`, up to `most_threads` in all, are the members' sub-teams.
    fn deal(self, count: usize, most_members: usize, most_threads: usize, work: Work) {
        let threads = self.threads().min(most_threads);
        let threads = if threads > 1 { team::subteam_size().map_or(threads, |size| size.min(threads)) } else { 1 };
        let members = threads.min(most_members);
        if members <= 1 {
            return (0..count).for_each(work);
        }
        let invited = team::deal(count, members, threads, work);
        self.note(if invited == members { threads } else { invited });
    }

    #[inline]
    fn note(self, threads: usize) {
        if self.context.is_watched() {
            journal::note_threads(threads);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::context::Ctx;
    use crate::testing::{MANY_THREADS, context_with, contexts};

    fn all_contexts() -> impl Iterator<Item = Ctx<'static>> {
        [1, 3].into_iter().chain(MANY_THREADS).map(|threads| contexts()[0].ctx().with_threads(threads))
    }

    #[test]
    fn every_part_is_worked_on_once() {
        for ctx in all_contexts() {
            for count in [0, 1, 2, 100, 1000] {
                let mut visits = vec![0; count];
                ctx.for_each(&mut visits, |visit| *visit += 1);
                ctx.for_each(visits.chunks_mut(7), |some| ctx.share(some, |visit| *visit += 1));
                ctx.for_each_subteam(visits.chunks_mut(300), |ctx, some| ctx.for_each(some, |visit| *visit += 1));
                (0..2).for_each(|_| ctx.for_each_to_and_fro(&mut visits, |visit| *visit += 1));
                assert_eq!(visits, vec![5; count]);
            }
        }
    }

    #[test]
    fn the_database_decides_whether_passes_turn_back() {
        for (setting, expected) in [(0, [[0, 1, 2], [0, 1, 2]]), (1, [[0, 1, 2], [2, 1, 0]])] {
            let context = context_with(&format!("parameters.team.to_and_fro = {setting}"), 1);
            let mut passes = [(); 2].map(|()| {
                let visited = std::sync::Mutex::new(Vec::new());
                context.ctx().for_each_to_and_fro(0..3, |part| visited.lock().unwrap().push(part));
                visited.into_inner().unwrap()
            });
            passes.sort();
            assert_eq!(passes, expected);
        }
    }

    #[test]
    fn nested_joins_divide_the_threads() {
        fn leaves(ctx: Ctx) -> usize {
            if ctx.threads() == 1 {
                return 1;
            }
            let (left, right) = ctx.join(leaves, leaves);
            left + right
        }
        all_contexts().for_each(|ctx| assert_eq!(leaves(ctx), ctx.threads()));
    }
}
