//! How an array is spread over ranks. Each axis is cut into parts on its own, and a rank holds one part of each.

use std::ops::Range;

pub const MAX_AXES: usize = 8;
/// MPI's datatypes count in 32-bit integers.
pub const MAX_EXTENT: usize = i32::MAX as usize;
/// Leaves room for the largest element within 63 bits of bytes.
const MAX_ELEMENTS: usize = 1 << 46;

pub type Runs = Vec<Range<usize>>;

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Cut {
    /// One run for each part; the first runs are longer by one.
    Even,
    /// Blocks of this length, dealt in turn.
    Cyclic(usize),
    /// The part of each index.
    Listed(Vec<usize>),
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Axis {
    pub extent: usize,
    pub parts: usize,
    pub cut: Cut,
    /// How far apart the ranks of neighbouring parts are. Zero counts on from the axes before.
    pub rank_stride: usize,
    /// The length of a rank's array along this axis, which C calls `room`. Zero is the length of its part.
    pub padded_length: usize,
}

/// One of `parts` nearly equal runs that make up `0..extent`.
pub fn even_run(extent: usize, parts: usize, part: usize) -> Range<usize> {
    let edge = |part: usize| part * (extent / parts) + part.min(extent % parts);
    edge(part)..edge(part + 1)
}

fn extend_runs(runs: &mut Runs, run: Range<usize>) {
    match runs.last_mut() {
        _ if run.is_empty() => {}
        Some(last) if last.end == run.start => last.end = run.end,
        _ => runs.push(run),
    }
}

impl Axis {
    pub fn even(extent: usize, parts: usize) -> Self {
        Self { extent, parts, cut: Cut::Even, rank_stride: 0, padded_length: 0 }
    }

    /// The indices of a part, in the order in which it stores them.
    pub fn runs(&self, part: usize) -> Runs {
        let mut runs = Runs::new();
        let mut add = |run| extend_runs(&mut runs, run);
        match &self.cut {
            Cut::Even => add(even_run(self.extent, self.parts, part)),
            &Cut::Cyclic(block) => (part * block..self.extent)
                .step_by(block * self.parts)
                .for_each(|start| add(start..self.extent.min(start + block))),
            Cut::Listed(owners) => {
                (0..self.extent).filter(|&index| owners[index] == part).for_each(|index| add(index..index + 1));
            }
        }
        runs
    }

    /// How many indices below `end` a part has.
    fn count_below(&self, part: usize, end: usize) -> usize {
        match &self.cut {
            Cut::Even => {
                let run = even_run(self.extent, self.parts, part);
                end.clamp(run.start, run.end) - run.start
            }
            &Cut::Cyclic(block) => {
                let round = block * self.parts;
                end / round * block + (end % round).saturating_sub(part * block).min(block)
            }
            Cut::Listed(owners) => owners[..end].iter().filter(|&&owner| owner == part).count(),
        }
    }

    pub fn count(&self, part: usize) -> usize {
        self.count_below(part, self.extent)
    }

    fn owner(&self, index: usize) -> usize {
        match &self.cut {
            Cut::Even => {
                let (short, longer) = (self.extent / self.parts, self.extent % self.parts);
                if index < longer * (short + 1) { index / (short + 1) } else { (index - longer) / short }
            }
            Cut::Cyclic(block) => index / block % self.parts,
            Cut::Listed(owners) => owners[index],
        }
    }

    fn check(&self, ranks: usize) -> Result<(), String> {
        let Self { extent, parts, padded_length, .. } = *self;
        match &self.cut {
            _ if extent.max(padded_length) > MAX_EXTENT => {
                Err(format!("its extent and room must be at most {MAX_EXTENT}"))
            }
            _ if !(1..=ranks).contains(&parts) => Err(format!("it has {parts} parts, and there are {ranks} ranks")),
            _ if self.rank_stride > ranks => Err(format!("its rank stride exceeds the {ranks} ranks")),
            Cut::Cyclic(block) if !(1..=MAX_EXTENT).contains(block) => Err(format!("its block has length {block}")),
            Cut::Listed(owners) if owners.len() != extent || owners.iter().any(|&owner| owner >= parts) => {
                Err(format!("each index needs an owner from 0 to {}", parts - 1))
            }
            _ if padded_length > 0 && (0..parts).any(|part| self.count(part) > padded_length) => {
                Err(format!("a part is longer than its room of {padded_length}"))
            }
            _ => Ok(()),
        }
    }
}

/// Where the indices that `mine` shares with `theirs` are stored, counting along `mine`.
pub fn shared_places(mine: &[Range<usize>], theirs: &[Range<usize>]) -> Runs {
    let (mut places, mut stored) = (Runs::new(), 0);
    for run in mine {
        let first = theirs.partition_point(|other| other.end <= run.start);
        for other in theirs[first..].iter().take_while(|other| other.start < run.end) {
            let place = |index: usize| stored + index.clamp(run.start, run.end) - run.start;
            extend_runs(&mut places, place(other.start)..place(other.end));
        }
        stored += run.len();
    }
    places
}

/// Checks that `order` names each of `axes` axes once.
pub fn check_order(order: &[usize], axes: usize) -> Result<(), String> {
    let is_whole = order.len() == axes && (0..axes).all(|axis| order.contains(&axis));
    if is_whole { Ok(()) } else { Err(format!("the order {order:?} must name each axis from 0 to {} once", axes - 1)) }
}

/// The distance between neighbours along each axis of an array with these lengths.
pub fn strides(lengths: &[usize], order: &[usize]) -> Vec<usize> {
    let (mut strides, mut stride) = (vec![0; lengths.len()], 1);
    for &axis in order {
        strides[axis] = stride;
        stride *= lengths[axis];
    }
    strides
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Layout {
    axes: Vec<Axis>,
    order: Vec<usize>,
    first_rank: usize,
}

impl Layout {
    /// `order` lists the axes as they lie in memory, the contiguous one first.
    pub fn new(mut axes: Vec<Axis>, order: Vec<usize>, first_rank: usize, ranks: usize) -> Result<Self, String> {
        if !(1..=MAX_AXES).contains(&axes.len()) {
            return Err(format!("a layout has 1 to {MAX_AXES} axes, not {}", axes.len()));
        }
        check_order(&order, axes.len())?;
        let (mut grid, mut elements) = (1usize, 1usize);
        for (number, axis) in axes.iter_mut().enumerate() {
            axis.check(ranks).map_err(|cause| format!("axis {number}: {cause}"))?;
            if axis.rank_stride == 0 {
                axis.rank_stride = grid;
            }
            grid *= axis.parts;
            if grid > ranks {
                return Err(format!("the layout has more parts than the {ranks} ranks"));
            }
            elements = elements.saturating_mul(axis.extent.max(axis.padded_length).max(1));
        }
        if elements > MAX_ELEMENTS {
            return Err(format!("an array has at most {MAX_ELEMENTS} elements"));
        }
        let layout = Self { axes, order, first_rank };
        let mut span = 0;
        for axis in layout.cut_axes().into_iter().map(|axis| &layout.axes[axis]) {
            if axis.rank_stride <= span {
                return Err("each rank stride must exceed the ranks that the smaller ones span".into());
            }
            span += axis.rank_stride * (axis.parts - 1);
        }
        match first_rank.saturating_add(span) {
            last if last >= ranks => Err(format!("the layout needs rank {last}, and there are {ranks} ranks")),
            _ => Ok(layout),
        }
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    pub fn order(&self) -> &[usize] {
        &self.order
    }

    pub fn extents(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    /// The same shares, stored in another order and without padding.
    pub fn packed(&self, order: &[usize]) -> Self {
        let axes = self.axes.iter().map(|axis| Axis { padded_length: 0, ..axis.clone() }).collect();
        Self { axes, order: order.to_vec(), first_rank: self.first_rank }
    }

    /// The axes with more than one part, by ascending rank stride.
    fn cut_axes(&self) -> Vec<usize> {
        let mut cut: Vec<_> = (0..self.axes.len()).filter(|&axis| self.axes[axis].parts > 1).collect();
        cut.sort_by_key(|&axis| self.axes[axis].rank_stride);
        cut
    }

    /// The part of each axis that a rank holds, if the layout uses that rank.
    pub fn parts_of(&self, rank: usize) -> Option<Vec<usize>> {
        let (mut rest, mut parts) = (rank.checked_sub(self.first_rank)?, vec![0; self.axes.len()]);
        for number in self.cut_axes().into_iter().rev() {
            let axis = &self.axes[number];
            parts[number] = Some(rest / axis.rank_stride).filter(|&part| part < axis.parts)?;
            rest %= axis.rank_stride;
        }
        (rest == 0).then_some(parts)
    }

    /// The indices that a rank holds along each axis.
    pub fn runs_of(&self, rank: usize) -> Vec<Runs> {
        match self.parts_of(rank) {
            Some(parts) => self.axes.iter().zip(parts).map(|(axis, part)| axis.runs(part)).collect(),
            None => vec![Runs::new(); self.axes.len()],
        }
    }

    /// The lengths of a rank's array, padding included.
    pub fn lengths_of(&self, rank: usize) -> Vec<usize> {
        match self.parts_of(rank) {
            Some(parts) => {
                self.axes.iter().zip(parts).map(|(axis, part)| axis.count(part).max(axis.padded_length)).collect()
            }
            None => vec![0; self.axes.len()],
        }
    }

    pub fn len_of(&self, rank: usize) -> usize {
        self.lengths_of(rank).iter().product()
    }

    /// The rank that holds an element, and its place in that rank's array.
    pub fn locate(&self, indices: &[usize]) -> Option<(usize, usize)> {
        let each = || self.axes.iter().zip(indices);
        each().all(|(axis, &index)| index < axis.extent).then(|| {
            let rank = self.first_rank + each().map(|(axis, &at)| axis.owner(at) * axis.rank_stride).sum::<usize>();
            let places = each().map(|(axis, &index)| axis.count_below(axis.owner(index), index));
            (rank, places.zip(strides(&self.lengths_of(rank), &self.order)).map(|(at, stride)| at * stride).sum())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_axis(random: &mut fastrand::Rng, extent: usize) -> Axis {
        let parts = random.usize(1..4);
        let listed = Cut::Listed((0..extent).map(|_| random.usize(..parts)).collect());
        let cut = random.choice([Cut::Even, Cut::Cyclic(random.clone().usize(1..5)), listed]).unwrap();
        Axis { cut, padded_length: if random.bool() { extent + 1 } else { 0 }, ..Axis::even(extent, parts) }
    }

    fn spelled(runs: &[Range<usize>]) -> Vec<usize> {
        runs.iter().cloned().flatten().collect()
    }

    #[test]
    fn each_element_is_located_where_its_rank_stores_it() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let extents = [random.usize(..12), random.usize(..12)];
            let mut axes = extents.map(|extent| random_axis(&mut random, extent)).to_vec();
            if random.bool() {
                (axes[0].rank_stride, axes[1].rank_stride) = (6, 2);
            }
            let layout = Layout::new(axes, vec![1, 0], random.usize(..3), 20).unwrap();
            let mut found = 0;
            for rank in 0..20 {
                let (runs, lengths) = (layout.runs_of(rank), layout.lengths_of(rank));
                for (row, i) in spelled(&runs[0]).into_iter().enumerate() {
                    for (col, j) in spelled(&runs[1]).into_iter().enumerate() {
                        assert_eq!(layout.locate(&[i, j]), Some((rank, row * lengths[1] + col)));
                        found += 1;
                    }
                }
            }
            assert_eq!(found, extents[0] * extents[1]);
            assert_eq!(layout.locate(&extents), None);
        }
    }

    #[test]
    fn shared_places_are_those_of_the_common_indices() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let [mine, theirs] = [0, 1].map(|_| random_axis(&mut random, 23).runs(0));
            let indices = spelled(&mine);
            let common = (0..indices.len()).filter(|&place| spelled(&theirs).contains(&indices[place]));
            assert_eq!(spelled(&shared_places(&mine, &theirs)), common.collect::<Vec<_>>());
        }
    }

    #[test]
    fn impossible_layouts_are_refused_with_their_cause() {
        let plain = || Axis::even(10, 2);
        for (axis, order, first_rank, cause) in [
            (Axis::even(10, 0), [0, 1], 0, "0 parts"),
            (Axis::even(10, 3), [0, 1], 0, "more parts than"),
            (Axis::even(1 << 31, 1), [0, 1], 0, "at most 2147483647"),
            (Axis { padded_length: 4, ..plain() }, [0, 1], 0, "room of 4"),
            (Axis { rank_stride: 1, ..plain() }, [0, 1], 0, "rank stride"),
            (Axis { cut: Cut::Listed(vec![2; 10]), ..plain() }, [0, 1], 0, "owner from 0 to 1"),
            (plain(), [1, 1], 0, "each axis"),
            (plain(), [0, 1], 1, "needs rank 4"),
        ] {
            let message = Layout::new(vec![plain(), axis], order.to_vec(), first_rank, 4).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }
}
