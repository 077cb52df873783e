//! The elimination tree of an order, and the groups of its columns that become fronts.

use super::graph::{Graph, grouped, inverse};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::sparse::Error;

pub const NONE: u32 = u32::MAX;

/// Columns are numbered by their place in `order`.
pub struct Elimination {
    pub order: Vec<u32>,
    parents: Vec<u32>,
    /// The entries of each column of L, below its diagonal.
    heights: Vec<u32>,
}

/// The fronts, each after its children.
pub struct Supernodes {
    /// The vertex that is eliminated at each step.
    pub order: Vec<u32>,
    /// The first step of each front, and then the order of the matrix.
    pub firsts: Vec<u32>,
    pub parents: Vec<u32>,
}

/// The nodes of a forest whose parents come after their children, with each subtree in one run.
fn postorder(parents: &[u32]) -> Result<Vec<u32>, Error> {
    let (mut sizes, mut order) = (zeroed::<u32>(parents.len())?, zeroed(parents.len())?);
    for (node, &parent) in parents.iter().enumerate() {
        sizes[node] += 1;
        if parent != NONE {
            sizes[parent as usize] += sizes[node];
        }
    }
    // From here on, a node's entry is where the run of its remaining children ends.
    let (mut ends, mut end_of_roots) = (sizes, parents.len() as u32);
    for (node, &parent) in parents.iter().enumerate().rev() {
        let size = ends[node];
        let end = if parent == NONE { &mut end_of_roots } else { &mut ends[parent as usize] };
        let place = std::mem::replace(end, *end - size) - 1;
        (order[place as usize], ends[node]) = (node as u32, place);
    }
    Ok(order)
}

/// The root of `node` in a forest of sets, whose paths it halves.
#[inline]
fn root(links: &mut [u32], mut node: u32) -> u32 {
    while links[node as usize] != node {
        links[node as usize] = links[links[node as usize] as usize];
        node = links[node as usize];
    }
    node
}

impl Elimination {
    pub fn new(graph: &Graph, order: Vec<u32>) -> Result<Self, Error> {
        let (places, count) = (inverse(&order)?, order.len());
        let neighbours = |col: u32| graph.of(order[col as usize] as usize).map(|other| places[other]);
        let (mut parents, mut links) = (vec![NONE; count], (0..count as u32).collect::<Vec<_>>());
        for col in 0..count as u32 {
            for earlier in neighbours(col).filter(|&other| other < col) {
                let top = root(&mut links, earlier) as usize;
                if top != col as usize {
                    (parents[top], links[top]) = (col, col);
                }
            }
        }

        // Row i of L is a subtree that ends at i (Gilbert, Ng and Peyton, 1994). Each of its entries of A adds one to all
        // columns above it, and the common ancestor with the entry before takes one away.
        let (mut changes, mut previous) = (zeroed::<i32>(count)?, vec![NONE; count]);
        links.iter_mut().zip(0..).for_each(|(link, col)| *link = col);
        for col in postorder(&parents)? {
            if previous[col as usize] != NONE {
                changes[col as usize] -= 1;
            }
            for row in neighbours(col).filter(|&other| other > col) {
                changes[col as usize] += 1;
                match std::mem::replace(&mut previous[row as usize], col) {
                    NONE => {}
                    before => changes[root(&mut links, before) as usize] -= 1,
                }
            }
            if parents[col as usize] != NONE {
                links[col as usize] = parents[col as usize];
            }
        }
        for (col, &parent) in parents.iter().enumerate().filter(|(_, parent)| **parent != NONE) {
            changes[parent as usize] += changes[col];
        }
        Ok(Self { order, parents, heights: changes.into_iter().map(|height| height as u32).collect() })
    }

    /// Those of Cholesky's factorization.
    pub fn flops(&self) -> f64 {
        self.heights.iter().map(|&height| (f64::from(height) + 1.0).powi(2)).sum()
    }

    /// A child joins its parent where the zeros that this stores cost less than handing on its update.
    ///
    /// A vertex always joins its partner, which must follow it in the order.
    pub fn supernodes(self, ctx: Ctx, partners: Option<&[u32]>) -> Result<Supernodes, Error> {
        let (Self { order, parents, heights }, limits) = (self, &ctx.parameters().direct);
        let count = order.len();
        let (mut children, starts) = grouped(count, count + 1, |col| (parents[col] as usize).min(count))?;
        // A group goes by its last column.
        let (mut widths, mut zeros, mut is_merged) = (vec![1.0; count], zeroed::<f64>(count)?, vec![false; count]);
        for col in 0..count {
            let children = &mut children[starts[col] as usize..starts[col + 1] as usize];
            let is_partner = |child: u32| partners.is_some_and(|of| of[order[child as usize] as usize] == order[col]);
            children
                .sort_unstable_by_key(|&child| (!is_partner(child), std::cmp::Reverse(heights[child as usize]), child));
            for child in children.iter().map(|&child| child as usize) {
                let (height, below) = (f64::from(heights[col]), f64::from(heights[child]));
                let (new_height, width) = (widths[col] + height, widths[col] + widths[child]);
                let all_zeros = zeros[col] + zeros[child] + widths[child] * (new_height - below);
                let (entries, more_flops) =
                    (width * (height + width / 2.0), widths[child] * (new_height.powi(2) - below.powi(2)));
                let is_sparse =
                    100.0 * all_zeros <= limits.zeros_percent as f64 * entries || all_zeros <= limits.free_zeros as f64;
                let is_cheaper =
                    more_flops <= limits.front_flops as f64 + limits.update_flops as f64 * below * below / 2.0;
                if is_partner(child as u32) || new_height == below || (is_sparse && is_cheaper) {
                    (widths[col], zeros[col], is_merged[child]) = (width, all_zeros, true);
                }
            }
        }

        let lasts: Vec<_> = (0..count).filter(|&col| !is_merged[col]).collect();
        let mut groups = zeroed::<u32>(count)?;
        lasts.iter().zip(0..).for_each(|(&last, group)| groups[last] = group);
        (0..count).rev().filter(|&col| is_merged[col]).for_each(|col| groups[col] = groups[parents[col] as usize]);
        let through = |labels: &[u32], node: u32| if node == NONE { NONE } else { labels[node as usize] };
        let group_parents: Vec<_> = lasts.iter().map(|&last| through(&groups, parents[last])).collect();
        let sequence = postorder(&group_parents)?;
        let fronts = inverse(&sequence)?;
        let (mut steps, firsts) = grouped(count, lasts.len(), |col| fronts[groups[col] as usize] as usize)?;
        steps.iter_mut().for_each(|step| *step = order[*step as usize]);
        let parents = sequence.iter().map(|&group| through(&fronts, group_parents[group as usize])).collect();
        Ok(Supernodes { order: steps, firsts, parents })
    }
}
