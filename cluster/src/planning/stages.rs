//! The layouts through which an array passes, so that each axis is whole on the ranks at some point.

use super::layout::{Axis, Layout};

pub struct Stage {
    pub layout: Layout,
    /// The axes to transform here.
    pub axes: Vec<usize>,
}

/// Uses the callers' own layouts where they help, slabs where there is room for them, and pencils otherwise.
pub fn stages(input: &Layout, output: &Layout, ranks: usize) -> Vec<Stage> {
    let (extents, order) = (input.extents(), input.order());
    let mut pending = order.to_vec();
    let mut stages = Vec::new();
    while !pending.is_empty() {
        let is_whole = |layout: &Layout, axis: usize| layout.axes()[axis].parts == 1;
        // A layout that idles most ranks, such as one rank holding everything, is no place to compute.
        let is_spread = |layout: &Layout| 2 * layout.axes().iter().map(|axis| axis.parts).product::<usize>() > ranks;
        let layout = if stages.is_empty() && is_spread(input) && pending.iter().any(|&axis| is_whole(input, axis)) {
            input.packed(order)
        } else if is_spread(output) && pending.iter().all(|&axis| is_whole(output, axis)) {
            output.packed(order)
        } else {
            spread(&extents, order, &pending, ranks)
        };
        let axes;
        (axes, pending) = pending.iter().partition(|&&axis| is_whole(&layout, axis));
        stages.push(Stage { layout, axes });
    }
    stages
}

/// Cuts as few of the `pending` axes as gives every rank a part, and never the first of them.
fn spread(extents: &[usize], order: &[usize], pending: &[usize], ranks: usize) -> Layout {
    let mut cut: Vec<_> = order.iter().copied().filter(|axis| !pending.contains(axis)).collect();
    for &axis in pending[1..].iter().rev() {
        if cut.iter().map(|&axis| extents[axis]).product::<usize>() < ranks {
            cut.push(axis);
        }
    }
    let mut axes: Vec<_> = extents.iter().map(|&extent| Axis::even(extent, 1)).collect();
    let mut rest = ranks;
    while let Some(factor) = (2..=rest).find(|&factor| rest.is_multiple_of(factor)) {
        rest /= factor;
        if let Some(&longest) = cut.iter().max_by_key(|&&axis| extents[axis] / axes[axis].parts) {
            axes[longest].parts *= factor;
        }
    }
    Layout::new(axes, order.to_vec(), 0, ranks).expect("the parts are factors of the ranks")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transformed(extent: usize, input: &[usize], output: &[usize], ranks: usize) -> Vec<Vec<usize>> {
        let [input, output] = [input, output].map(|parts| {
            let axes = parts.iter().map(|&parts| Axis::even(extent, parts)).collect();
            Layout::new(axes, (0..parts.len()).collect(), 0, ranks).unwrap()
        });
        let stages = stages(&input, &output, ranks);
        for stage in &stages {
            assert_eq!(stage.layout.axes().iter().map(|axis| axis.parts).product::<usize>(), ranks);
        }
        stages.into_iter().map(|stage| stage.axes).collect()
    }

    #[test]
    fn slabs_take_two_stages_and_pencils_three() {
        assert_eq!(transformed(8, &[1, 1, 1], &[1, 1, 1], 1), [vec![0, 1, 2]]);
        assert_eq!(transformed(8, &[1, 1, 4], &[1, 4, 1], 4), [vec![0, 1], vec![2]]);
        assert_eq!(transformed(8, &[2, 2, 2], &[2, 2, 2], 8), [vec![0, 1], vec![2]]);
        assert_eq!(transformed(8, &[1, 4, 4], &[4, 4, 1], 16), [vec![0], vec![1], vec![2]]);
        assert_eq!(transformed(8, &[1, 1], &[1, 1], 3), [vec![0], vec![1]]);
    }
}
