//! The tree of fronts as a task program. A task is a small subtree, or a few of them, or a large front near the root.

use std::ops::Range;

use super::analysis::{Analysis, Front};
use super::supernodes::NONE;
use crate::context::Ctx;
use crate::runtime::{Scheduler, TaskGraph, TaskId};
use crate::tuning::Policy;

const TASKS_A_THREAD: f64 = 16.0;

pub struct Task {
    pub fronts: Range<usize>,
    /// Whether it is near the root, where idle workers should help it.
    pub is_shared: bool,
    cost: f64,
    parent: Option<TaskId>,
    children: Vec<TaskId>,
}

pub struct Tree {
    pub tasks: Vec<Task>,
    threads: usize,
}

impl Tree {
    /// `cost` is in flops of `T`.
    pub fn new<T: crate::matrix::Scalar>(ctx: Ctx, analysis: &Analysis, cost: impl Fn(&Front) -> f64) -> Self {
        let fronts = &analysis.fronts;
        let total: f64 = fronts.iter().map(&cost).sum();
        let threads = ctx.for_flops::<T>(total / TASKS_A_THREAD).threads();
        let task = |fronts, is_shared, cost| Task { fronts, is_shared, cost, parent: None, children: Vec::new() };
        if threads == 1 {
            return Self { tasks: vec![task(0..fronts.len(), false, total)], threads };
        }
        let (limit, mut subtrees) = (total / (TASKS_A_THREAD * threads as f64), vec![0.0; fronts.len()]);
        for (index, front) in fronts.iter().enumerate() {
            subtrees[index] = cost(front) + analysis.children(front).map(|child| subtrees[child]).sum::<f64>();
        }
        let (mut tasks, mut first) = (Vec::<Task>::new(), 0);
        for (index, front) in fronts.iter().enumerate() {
            let is_shared = subtrees[index] > limit;
            if !is_shared && front.parent != NONE && subtrees[front.parent as usize] <= limit {
                continue;
            }
            let own = if is_shared { cost(front) } else { subtrees[index] };
            let goes_on = |last: &&mut Task| match is_shared {
                true => last.is_shared && analysis.children(front).count() == 1,
                false => !last.is_shared && fronts[first - 1].parent == front.parent && last.cost + own <= limit,
            };
            match tasks.last_mut().filter(goes_on) {
                Some(last) => (last.fronts.end, last.cost) = (index + 1, last.cost + own),
                None => tasks.push(task(first..index + 1, is_shared, own)),
            }
            first = index + 1;
        }
        for id in 0..tasks.len() {
            let above = fronts[tasks[id].fronts.end - 1].parent;
            if above != NONE {
                let parent = tasks.partition_point(|task| task.fronts.end <= above as usize);
                tasks[id].parent = Some(parent);
                tasks[parent].children.push(id);
            }
        }
        Self { tasks, threads }
    }

    /// Runs each task after its children. `work` gives false to skip all that wait for it.
    pub fn upwards(&self, ctx: Ctx, work: &(dyn Fn(TaskId) -> bool + Sync)) {
        self.run(ctx, Walk { tasks: &self.tasks, is_upward: true }, work);
    }

    /// Runs each task before its children.
    pub fn downwards(&self, ctx: Ctx, work: &(dyn Fn(TaskId) -> bool + Sync)) {
        self.run(ctx, Walk { tasks: &self.tasks, is_upward: false }, work);
    }

    fn run(&self, ctx: Ctx, walk: Walk, work: &(dyn Fn(TaskId) -> bool + Sync)) {
        if self.threads == 1 {
            work(0);
            return;
        }
        // Neighbouring subtrees go to one worker, whose cache then has their updates.
        let home = |task: TaskId, releaser: Option<usize>| releaser.unwrap_or(task * self.threads / self.tasks.len());
        Scheduler::new(&walk, Policy::Lws, self.threads, 0).run(ctx, &home, &|task, _| work(task));
    }
}

struct Walk<'a> {
    tasks: &'a [Task],
    is_upward: bool,
}

impl Walk<'_> {
    fn next_to(&self, task: TaskId, is_upward: bool) -> &[TaskId] {
        if is_upward { self.tasks[task].parent.as_slice() } else { &self.tasks[task].children }
    }
}

impl TaskGraph for Walk<'_> {
    fn tasks(&self) -> Range<TaskId> {
        0..self.tasks.len()
    }

    fn priority(&self, _: TaskId) -> i64 {
        0
    }

    fn predecessor_count(&self, task: TaskId) -> usize {
        self.next_to(task, !self.is_upward).len()
    }

    fn successors(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        self.next_to(task, self.is_upward).iter().copied()
    }
}
