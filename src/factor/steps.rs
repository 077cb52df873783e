//! The steps of a right-looking factorization, and the order that they must keep.

use std::ops::Range;

use crate::context::Ctx;
use crate::runtime::{TaskGraph, TaskId};

/// One task. Devices run the same steps: see `flow`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Factor { panel: usize },
    Update { panel: usize, block: usize },
}

impl Step {
    /// All the steps, in program order.
    pub fn all(panels: usize, blocks: usize) -> impl Iterator<Item = Self> {
        let of_panel = move |panel| {
            let updates = (panel + 1..blocks).map(move |block| Self::Update { panel, block });
            [Self::Factor { panel }].into_iter().chain(updates)
        };
        (0..panels).flat_map(of_panel)
    }

    /// The panel that it makes or applies, and the block that it changes.
    pub fn operands(self) -> (usize, usize) {
        match self {
            Self::Factor { panel } => (panel, panel),
            Self::Update { panel, block } => (panel, block),
        }
    }

    /// Whether the next panel waits for it.
    pub fn is_critical(self) -> bool {
        let (panel, block) = self.operands();
        block <= panel + 1
    }

    /// The threads that work on it at once, of `threads` in all, while there are `blocks` blocks.
    ///
    /// The next panel gets more than its share, since it should end well before the other blocks do.
    pub fn width(self, ctx: Ctx, blocks: usize) -> usize {
        let (threads, remaining) = (ctx.threads(), blocks - self.operands().0);
        if self.is_critical() {
            let limits = &ctx.parameters().team;
            (limits.panel_weight * (threads - 1) / (remaining + 2)).min(threads).min(limits.panel_threads).max(1)
        } else {
            (2 * threads / remaining).max(1)
        }
    }
}

/// The dependencies as formulas. A stored graph would take microseconds to build, and to read from other cores.
///
/// The panels take turns with the `buffers` for their packed copies.
pub struct StepGraph {
    pub panels: usize,
    pub blocks: usize,
    pub buffers: usize,
}

impl StepGraph {
    fn task(&self, panel: usize, block: usize) -> TaskId {
        panel * (2 * self.blocks - panel - 1) / 2 + block
    }

    pub fn step(&self, task: TaskId) -> Step {
        // Counted from the last block's own step, the panels have 1, 2, 3, … steps.
        let from_end = self.task(self.blocks - 1, self.blocks - 1) - task;
        let panel = self.blocks - (8 * from_end + 1).isqrt().div_ceil(2);
        let block = task - self.task(panel, 0);
        if panel == block { Step::Factor { panel } } else { Step::Update { panel, block } }
    }
}

impl TaskGraph for StepGraph {
    /// An update that is two panels behind would soon keep the next panel from its buffer.
    const OVERDUE: Option<i64> = Some(2);

    fn tasks(&self) -> Range<TaskId> {
        0..self.panels * (2 * self.blocks - self.panels + 1) / 2
    }

    /// After the critical path, the oldest updates go first, because they free a buffer.
    fn priority(&self, task: TaskId) -> i64 {
        let step = self.step(task);
        if step.is_critical() { 1 } else { -(step.operands().0 as i64) }
    }

    fn predecessor_count(&self, task: TaskId) -> usize {
        match self.step(task) {
            Step::Factor { panel } => {
                let readers = panel.checked_sub(self.buffers).map_or(0, |earlier| self.blocks - earlier - 1);
                usize::from(panel > 0) + readers
            }
            Step::Update { panel, .. } => usize::from(panel > 0) + 1,
        }
    }

    fn successors(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        let (panel, block) = self.step(task).operands();
        let (updates, heir) = (if panel == block { panel + 1..self.blocks } else { 0..0 }, panel + self.buffers);
        // The block's next step, and the panel that takes this one's buffer.
        let later = [(panel + 1, block), (heir, heir)]
            .into_iter()
            .filter(move |&(next, _)| panel != block && next < self.panels);
        updates.rev().map(move |block| (panel, block)).chain(later).map(|(panel, block)| self.task(panel, block))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Access, Dependencies};

    #[test]
    fn the_formulas_give_the_dependencies_that_follow_from_the_data() {
        for (panels, blocks, buffers) in [(1, 1, 3), (1, 4, 3), (7, 7, 3), (6, 11, 3), (30, 31, 2)] {
            let (graph, mut inferred) = (StepGraph { panels, blocks, buffers }, Dependencies::new(blocks + buffers, 0));
            assert!(graph.tasks().map(|task| graph.step(task)).eq(Step::all(panels, blocks)));
            for (panel, block) in Step::all(panels, blocks).map(Step::operands) {
                let buffer = if panel == block { Access::write } else { Access::read }(blocks + panel % buffers);
                inferred.submit(0, [buffer, Access::update(block)]);
            }
            for task in graph.tasks() {
                let mut successors: [Vec<_>; 2] =
                    [graph.successors(task).collect(), inferred.successors(task).collect()];
                successors.iter_mut().for_each(|list| list.sort_unstable());
                assert_eq!(successors[0], successors[1]);
                assert_eq!(graph.predecessor_count(task), inferred.predecessor_count(task));
            }
        }
    }
}
