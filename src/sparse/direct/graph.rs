//! The graph of a matrix, in the form that the ordering libraries take.

use crate::machine::zeroed;
use crate::sparse::Error;

/// Symmetric, without loops, and with each list of neighbours in ascending order.
pub struct Graph {
    pub starts: Vec<i32>,
    pub neighbours: Vec<i32>,
}

impl Graph {
    /// `edges` shows each edge, in either direction or in both, any number of times. It is called twice.
    pub fn new(
        order: usize,
        edges: impl Fn(&mut dyn FnMut(u32, &[u32])),
        label: impl Fn(u32) -> u32,
    ) -> Result<Self, Error> {
        let mut ends = zeroed::<usize>(order + 1)?;
        edges(&mut |from, others| {
            for to in others.iter().map(|&other| label(other)).filter(|&to| to != from) {
                ends[from as usize + 1] += 1;
                ends[to as usize + 1] += 1;
            }
        });
        (0..order).for_each(|vertex| ends[vertex + 1] += ends[vertex]);
        let mut neighbours = zeroed::<i32>(ends[order])?;
        edges(&mut |from, others| {
            for to in others.iter().map(|&other| label(other)).filter(|&to| to != from) {
                for [vertex, other] in [[from, to], [to, from]] {
                    neighbours[ends[vertex as usize]] = other as i32;
                    ends[vertex as usize] += 1;
                }
            }
        });
        let (mut starts, mut begin, mut kept) = (zeroed::<i32>(order + 1)?, 0, 0);
        for vertex in 0..order {
            neighbours[begin..ends[vertex]].sort_unstable();
            let mut last = -1;
            for place in begin..ends[vertex] {
                neighbours[kept] = neighbours[place];
                kept += usize::from(std::mem::replace(&mut last, neighbours[place]) != last);
            }
            let too_many =
                |_| Error::BadArgument(format!("the direct solver takes up to {} entries of A + Aᵀ", i32::MAX));
            (begin, starts[vertex + 1]) = (ends[vertex], kept.try_into().map_err(too_many)?);
        }
        neighbours.truncate(kept);
        neighbours.shrink_to_fit();
        Ok(Self { starts, neighbours })
    }

    pub fn order(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn of(&self, vertex: usize) -> impl Iterator<Item = usize> + Clone {
        self.list(vertex).iter().map(|&other| other as usize)
    }

    #[inline]
    fn list(&self, vertex: usize) -> &[i32] {
        &self.neighbours[self.starts[vertex] as usize..self.starts[vertex + 1] as usize]
    }

    /// The graph on the `members`, which ascend. `label` gives each its place among them, and the others none.
    pub fn part(&self, members: &[u32], label: impl Fn(usize) -> Option<i32>) -> Result<Self, Error> {
        let (mut starts, mut neighbours) = (zeroed(members.len() + 1)?, Vec::new());
        neighbours.try_reserve_exact(members.iter().map(|&member| self.list(member as usize).len()).sum())?;
        for (end, &member) in starts[1..].iter_mut().zip(members) {
            neighbours.extend(self.of(member as usize).filter_map(&label));
            *end = neighbours.len() as i32;
        }
        Ok(Self { starts, neighbours })
    }
}

/// The permutation that undoes `order`.
pub fn inverse(order: &[u32]) -> Result<Vec<u32>, Error> {
    let mut places = zeroed(order.len())?;
    order.iter().zip(0..).for_each(|(&item, place)| places[item as usize] = place);
    Ok(places)
}

/// Sorts `0..count` by a key below `keys`, keeping equals in order. Also gives where each key starts.
pub fn grouped(count: usize, keys: usize, key: impl Fn(usize) -> usize) -> Result<(Vec<u32>, Vec<u32>), Error> {
    let (mut starts, mut items) = (zeroed::<u32>(keys + 2)?, zeroed(count)?);
    (0..count).for_each(|item| starts[key(item) + 2] += 1);
    (2..keys + 2).for_each(|at| starts[at] += starts[at - 1]);
    for item in 0..count {
        let next = &mut starts[key(item) + 1];
        items[*next as usize] = item as u32;
        *next += 1;
    }
    starts.pop();
    Ok((items, starts))
}
