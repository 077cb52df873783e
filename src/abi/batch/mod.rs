//! Many calls of one routine at once, spread over the threads.

mod level3;
mod vectors;

use std::ops::Range;

use super::declare::{BadArgument, Int, Ints, Layout, Lead};
use crate::context::Ctx;
use crate::matrix::Scalar;

/// A call costs about this many flops before it does any, which is most of a tiny one's time.
const CALL_FLOPS: f64 = 500.0;
const SHARES_PER_THREAD: usize = 16;

/// Calls in groups. Those of a group share a *form*: all arguments but the arrays.
pub struct Batch<Form> {
    groups: Vec<Group<Form>>,
    /// Outputs that overlap are updated in order.
    in_order: bool,
}

struct Group<Form> {
    form: Form,
    indices: Range<usize>,
    flops: f64,
}

/// The arguments of one group, in the arrays that have an entry for each.
#[derive(Clone, Copy)]
pub struct Entries {
    pub group: usize,
    layout: Layout,
}

impl Entries {
    pub fn int(self, array: Ints, at: impl Into<BadArgument>) -> Int {
        Int { value: array.get(self.group), at: at.into() }
    }

    pub fn size(self, array: Ints, at: impl Into<BadArgument>) -> Result<usize, BadArgument> {
        self.int(array, at).at_least(0)
    }

    pub fn lead(self, array: Ints, at: impl Into<BadArgument>) -> Lead {
        Lead { stride: self.int(array, at), layout: self.layout }
    }
}

impl<Form: Sync> Batch<Form> {
    /// `describe` checks the arguments of a group, and gives its form, the flops of one call and the number of calls.
    pub fn grouped(
        groups: usize,
        layout: Layout,
        describe: impl Fn(Entries) -> Result<(Form, f64, usize), BadArgument>,
    ) -> Result<Self, BadArgument> {
        let (mut batch, mut end) = (Self { groups: Vec::new(), in_order: false }, 0);
        for group in 0..groups {
            let (form, flops, count) = describe(Entries { group, layout })?;
            batch.groups.push(Group { form, indices: end..end + count, flops: flops + CALL_FLOPS });
            end += count;
        }
        Ok(batch)
    }

    /// One group, whose outputs are `stride` apart and each reach over `extent` elements.
    pub fn strided(form: Form, flops: f64, count: usize, [stride, extent]: [usize; 2]) -> Self {
        Self { groups: vec![Group { form, indices: 0..count, flops: flops + CALL_FLOPS }], in_order: stride < extent }
    }

    /// Gives each thread whole calls, unless a few large ones would leave threads idle.
    pub fn run<T: Scalar>(&self, ctx: Ctx, call: impl Fn(Ctx, &Form, usize) -> Result<(), BadArgument> + Sync) {
        let run = |ctx, indices: Range<usize>| {
            let first = self.groups.partition_point(|group| group.indices.end <= indices.start);
            for group in self.groups[first..].iter().take_while(|group| group.indices.start < indices.end) {
                for index in indices.start.max(group.indices.start)..indices.end.min(group.indices.end) {
                    call(ctx, &group.form, index).expect("the form has been checked");
                }
            }
        };
        let count = self.groups.last().map_or(0, |group| group.indices.end);
        let total: f64 = self.groups.iter().map(|group| group.indices.len() as f64 * group.flops).sum();
        let filled = self.groups.iter().filter(|group| !group.indices.is_empty());
        let (largest, team) = (filled.map(|group| group.flops).fold(0.0, f64::max), ctx.for_flops::<T>(total));
        let too_few = total < 4.0 * largest * team.threads() as f64;
        if self.in_order || team.threads() == 1 || (too_few && ctx.for_flops::<T>(largest).threads() == team.threads())
        {
            return run(ctx, 0..count);
        }
        let share = count.div_ceil(SHARES_PER_THREAD * team.threads()).max(1);
        team.for_each_index(count.div_ceil(share), |i| run(ctx.sequential(), i * share..count.min((i + 1) * share)));
    }
}

/// About the flops of a call with these sizes. Longer sides stand for its traffic.
pub fn flops_of(sizes: [usize; 3]) -> f64 {
    sizes.iter().fold(2.0, |product, &size| product * (size + 2) as f64)
}

/// How many elements a matrix reaches over, if its leading dimension is enough.
pub fn extent(rows: usize, cols: usize, lead: Lead) -> Result<usize, BadArgument> {
    let (row_stride, col_stride) = lead.strides(rows, cols)?;
    let reach = |len: usize, stride: isize| len.saturating_sub(1).saturating_mul(stride as usize);
    Ok(reach(rows, row_stride).saturating_add(reach(cols, col_stride)).saturating_add(1))
}
