//! All that a factorization needs to know before it sees the values.

use std::ops::Range;

use super::graph::{Graph, grouped, inverse};
use super::matching::Matching;
use super::ordering::{dissection, minimum_fill};
use super::supernodes::{Elimination, NONE, Supernodes};
use super::{Guide, Kind};
use crate::context::Ctx;
use crate::machine::zeroed;
use crate::matrix::Scalar;
use crate::sparse::{Csr, Error};

/// A dense square. Its first rows and columns are its own unknowns, and the rest, its *update*, belong to its ancestors.
///
/// It is stored as *panels* of columns, each from its diagonal down. LU has a second set of panels, for the transpose.
pub struct Front {
    /// The steps at which its unknowns are eliminated.
    pub steps: Range<usize>,
    pub parent: u32,
    /// These three are ranges in the arrays of the same names.
    children: Range<usize>,
    targets: Range<usize>,
    cuts: Range<usize>,
    /// Its part of the factors.
    pub values: Range<usize>,
}

/// Where an entry of the matrix goes in its front.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub entry: usize,
    pub row: u32,
    pub col: u32,
}

pub struct Analysis {
    pub kind: Kind,
    pub ordering: &'static str,
    pub is_structurally_singular: bool,
    /// The row and the column of the matrix that are eliminated at each step.
    pub rows: Vec<u32>,
    pub cols: Vec<u32>,
    /// The matching's factors for the rows and the columns.
    pub scales: Option<[Vec<f64>; 2]>,
    /// Each after its children.
    pub fronts: Vec<Front>,
    children: Vec<u32>,
    /// For each row of an update, its row in the parent.
    targets: Vec<u32>,
    /// Where the panels of a front's own unknowns begin and end.
    cuts: Vec<u32>,
    places: Vec<Place>,
    place_starts: Vec<usize>,
    /// The most columns in a panel of an update.
    pub panel: usize,
    /// The most entries of updates that wait at once, on one thread.
    peak_updates: usize,
}

impl Front {
    pub fn width(&self) -> usize {
        self.steps.len()
    }

    pub fn order(&self) -> usize {
        self.width() + self.targets.len()
    }

    /// Those of Cholesky's factorization.
    pub fn flops(&self) -> f64 {
        ((self.order() as f64 + 0.5).powi(3) - (self.targets.len() as f64 + 0.5).powi(3)) / 3.0
    }
}

/// The better of two orders. Partners are one vertex to both, and so stay together.
fn best_order(ctx: Ctx, graph: &Graph, partners: Option<&[u32]>) -> Result<(Elimination, &'static str), Error> {
    let partner = |vertex: u32| partners.map_or(vertex, |partners| partners[vertex as usize]);
    let leaders: Vec<u32> = (0..graph.order() as u32).filter(|&vertex| vertex <= partner(vertex)).collect();
    let members = |leader: u32| [leader, partner(leader)].into_iter().take(1 + usize::from(partner(leader) != leader));
    let mut merged = None;
    if leaders.len() < graph.order() {
        let mut labels = zeroed::<u32>(graph.order())?;
        leaders
            .iter()
            .zip(0..)
            .for_each(|(&leader, label)| members(leader).for_each(|member| labels[member as usize] = label));
        let edges = |show: &mut dyn FnMut(u32, &[u32])| {
            (0..graph.order())
                .for_each(|vertex| graph.of(vertex).for_each(|other| show(labels[vertex], &[other as u32])));
        };
        merged = Some(Graph::new(leaders.len(), edges, |other| labels[other as usize])?);
    }
    let merged = merged.as_ref().unwrap_or(graph);
    let eliminate =
        |order: Vec<u32>| Elimination::new(graph, order.iter().flat_map(|&at| members(leaders[at as usize])).collect());
    let quick = eliminate(minimum_fill(merged)?)?;
    if quick.flops() > ctx.parameters().direct.dissection_flops as f64 * graph.neighbours.len() as f64 {
        let weights: Vec<_> = leaders.iter().map(|&leader| members(leader).count() as i32).collect();
        let dissected = eliminate(dissection(ctx, merged, &weights)?)?;
        if dissected.flops() < quick.flops() {
            return Ok((dissected, "nested dissection"));
        }
    }
    Ok((quick, "minimum fill"))
}

impl Analysis {
    pub fn new<T: Scalar>(ctx: Ctx, matrix: &Csr<T>, kind: Kind, guide: Guide) -> Result<Self, Error> {
        let is_matched = kind != Kind::Cholesky && matches!(guide, Guide::Values);
        let matching =
            is_matched.then(|| matrix.check_finite().and_then(|()| Matching::new(ctx, matrix))).transpose()?;
        let partners =
            matching.as_ref().filter(|_| kind != Kind::Lu).map(|matching| matching.partners(matrix)).transpose()?;
        // A vertex is a column, together with the row that is matched to it.
        let vertex_of = |row: usize| {
            matching.as_ref().filter(|_| kind == Kind::Lu).map_or(row as u32, |matching| matching.cols[row])
        };
        let edges = |show: &mut dyn FnMut(u32, &[u32])| {
            (0..matrix.rows()).for_each(|row| show(vertex_of(row), matrix.row(row).0))
        };
        let graph = Graph::new(matrix.rows(), edges, |col| col)?;
        let (elimination, ordering) = match guide {
            Guide::Order(order) => (Elimination::new(&graph, order.to_vec())?, "given"),
            _ => best_order(ctx, &graph, partners.as_deref())?,
        };
        let Supernodes { order: cols, firsts, parents } = elimination.supernodes(ctx, partners.as_deref())?;
        let steps = inverse(&cols)?;
        let row_steps: Vec<_> = (0..matrix.rows()).map(|row| steps[vertex_of(row) as usize]).collect();
        let mut analysis = Self {
            kind,
            ordering,
            is_structurally_singular: matching.as_ref().is_some_and(|matching| !matching.is_complete),
            rows: inverse(&row_steps)?,
            cols,
            scales: matching.and_then(|matching| matching.scales),
            fronts: Vec::new(),
            children: Vec::new(),
            targets: Vec::new(),
            cuts: Vec::new(),
            places: Vec::new(),
            place_starts: Vec::new(),
            panel: ctx.parameters().direct.panel,
            peak_updates: 0,
        };
        analysis.find_fronts(&graph, &steps, [&firsts, &parents], partners.as_deref())?;
        drop(graph);
        analysis.place_entries(ctx, matrix.view().bounds, &matrix.columns, [&row_steps, &steps])?;
        analysis.aim_at_parents();
        Ok(analysis)
    }

    /// For now, `targets` gets the step of each row of an update.
    fn find_fronts(
        &mut self,
        graph: &Graph,
        step_of: &[u32],
        [firsts, parents]: [&[u32]; 2],
        partners: Option<&[u32]>,
    ) -> Result<(), Error> {
        let count = parents.len();
        let (children, child_starts) = grouped(count, count + 1, |front| (parents[front] as usize).min(count))?;
        let (mut seen_by, mut rows, mut stored, mut waiting) = (vec![NONE; graph.order()], Vec::new(), 0, 0);
        self.children = children;
        self.fronts.try_reserve_exact(count)?;
        for (index, &parent) in parents.iter().enumerate() {
            let [steps, children] =
                [firsts, &child_starts].map(|starts| starts[index] as usize..starts[index + 1] as usize);
            let below = self.children[children.clone()].iter().map(|&child| &self.fronts[child as usize]);
            let own = self.cols[steps.clone()]
                .iter()
                .flat_map(|&vertex| graph.of(vertex as usize))
                .map(|other| step_of[other]);
            let all = own.chain(below.clone().flat_map(|child| self.targets(child)).copied());
            rows.clear();
            all.filter(|&row| row as usize >= steps.end).for_each(|row| {
                if std::mem::replace(&mut seen_by[row as usize], index as u32) != index as u32 {
                    rows.push(row);
                }
            });
            rows.sort_unstable();
            let update_len = |order: usize| self.sides() * order * (order + order.min(self.panel)) / 2;
            let (own_update, taken_in) =
                (update_len(rows.len()), below.map(|child| update_len(child.targets.len())).sum::<usize>());
            self.peak_updates = self.peak_updates.max(waiting + own_update);
            waiting = waiting + own_update - taken_in;

            let (width, first_cut, first_value) = (steps.len(), self.cuts.len(), stored);
            let (mut cut, even) = (0, width.div_ceil(width.div_ceil(self.panel)).next_multiple_of(8.min(self.panel)));
            self.cuts.push(0);
            while cut < width {
                let (vertex, mut end) = (|col: usize| self.cols[steps.start + col], width.min(cut + even));
                end +=
                    usize::from(end < width && partners.is_some_and(|of| of[vertex(end - 1) as usize] == vertex(end)));
                stored += self.sides() * (end - cut) * (width + rows.len() - cut);
                cut = end;
                self.cuts.push(cut as u32);
            }
            let targets = self.targets.len()..self.targets.len() + rows.len();
            self.targets.try_reserve(rows.len())?;
            self.targets.extend_from_slice(&rows);
            self.fronts.push(Front {
                steps,
                parent,
                children,
                targets,
                cuts: first_cut..self.cuts.len(),
                values: first_value..stored,
            });
        }
        Ok(())
    }

    /// An entry belongs to the front that eliminates its row or its column first.
    fn place_entries(
        &mut self,
        ctx: Ctx,
        bounds: crate::sparse::Bounds,
        columns: &[u32],
        [row_steps, col_steps]: [&[u32]; 2],
    ) -> Result<(), Error> {
        let (mut front_of, is_lu) = (zeroed::<u32>(row_steps.len())?, self.kind == Kind::Lu);
        self.fronts.iter().zip(0..).for_each(|(front, index)| front_of[front.steps.clone()].fill(index));
        let entries = || {
            let of_row = |row: usize| {
                bounds.of(row, 0).map(move |entry| Place {
                    entry,
                    row: row_steps[row],
                    col: col_steps[columns[entry] as usize],
                })
            };
            let needed = (0..row_steps.len()).flat_map(of_row).filter(move |place| is_lu || place.row >= place.col);
            needed.map(|place| (front_of[place.row.min(place.col) as usize] as usize, place))
        };
        let mut starts = zeroed::<usize>(self.fronts.len() + 2)?;
        entries().for_each(|(front, _)| starts[front + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let (mut places, count) = (Vec::new(), starts.pop().unwrap_or(0));
        places.try_reserve_exact(count)?;
        places.resize(count, Place::default());
        entries().for_each(|(front, place)| {
            places[starts[front + 1]] = place;
            starts[front + 1] += 1;
        });
        let (ctx, mut rest) = (ctx.for_bytes(size_of_val(&places[..])), &mut places[..]);
        let share = self.fronts.len().div_ceil(4 * ctx.threads()).max(1);
        let parts = self.fronts.chunks(share).zip((0..).step_by(share)).map(|(fronts, first)| {
            (fronts, &starts[first..], rest.split_off_mut(..starts[first + fronts.len()] - starts[first]).unwrap())
        });
        ctx.for_each(parts, |(fronts, starts, places)| {
            for (front, ends) in fronts.iter().zip(starts.windows(2)) {
                let local = |step: u32| match step as usize {
                    own if own < front.steps.end => (own - front.steps.start) as u32,
                    _ => (front.width() + self.targets(front).partition_point(|&row| row < step)) as u32,
                };
                for place in &mut places[ends[0] - starts[0]..ends[1] - starts[0]] {
                    (place.row, place.col) = (local(place.row), local(place.col));
                }
            }
        });
        (self.places, self.place_starts) = (places, starts);
        Ok(())
    }

    /// Turns the steps in `targets` into rows of the parent, whose own are still steps.
    fn aim_at_parents(&mut self) {
        for front in self.fronts.iter().filter(|front| front.parent != NONE) {
            let parent = &self.fronts[front.parent as usize];
            let (earlier, later) = self.targets.split_at_mut(parent.targets.start);
            let mut passed = 0;
            for target in &mut earlier[front.targets.clone()] {
                if (*target as usize) < parent.steps.end {
                    *target -= parent.steps.start as u32;
                } else {
                    passed += later[passed..].iter().take_while(|&&row| row < *target).count();
                    *target = (parent.width() + passed) as u32;
                }
            }
        }
    }

    /// How many sets of panels a front has.
    pub fn sides(&self) -> usize {
        1 + usize::from(self.kind == Kind::Lu)
    }

    pub fn children(&self, front: &Front) -> impl Iterator<Item = usize> + Clone + use<'_> {
        self.children[front.children.clone()].iter().map(|&child| child as usize)
    }

    pub fn targets(&self, front: &Front) -> &[u32] {
        &self.targets[front.targets.clone()]
    }

    /// The columns of each panel of a front's own unknowns.
    pub fn panels(&self, front: &Front) -> impl DoubleEndedIterator<Item = Range<usize>> + Clone + use<'_> {
        self.cuts[front.cuts.clone()].windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
    }

    pub fn places(&self, front: usize) -> &[Place] {
        &self.places[self.place_starts[front]..self.place_starts[front + 1]]
    }

    /// The length of the factors' array.
    pub fn stored_entries(&self) -> usize {
        self.fronts.last().map_or(0, |front| front.values.end)
    }

    /// Whether the factors that follow `front` take less memory than the waiting updates may.
    pub fn is_near_root(&self, front: &Front) -> bool {
        self.stored_entries() - front.values.end < 2 * self.peak_updates
    }

    pub fn factor_entries(&self) -> usize {
        let beside = |front: &Front| front.width() * (front.order() + front.targets.len() - 1) / 2;
        self.cols.len() + self.sides() * self.fronts.iter().map(beside).sum::<usize>()
    }

    pub fn flops(&self) -> f64 {
        self.sides() as f64 * self.fronts.iter().map(Front::flops).sum::<f64>()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.fronts[..])
            + size_of_val(&self.places[..])
            + size_of_val(&self.targets[..])
            + 24 * self.cols.len()
    }

    /// Threads work on different subtrees, so twice as many updates may wait.
    pub fn factorization_bytes<T>(&self) -> usize {
        (self.stored_entries() + 2 * self.peak_updates + self.places.len() + 4 * self.cols.len())
            .saturating_mul(size_of::<T>())
    }
}
