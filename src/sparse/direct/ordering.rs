//! Orders of elimination that keep the factors sparse.

use super::graph::Graph;
use crate::context::Ctx;
use crate::machine::{IN_SEPARATOR, separate, zeroed};
use crate::sparse::Error;

/// Approximate minimum fill: quick, and as good as any where separators are small.
pub fn minimum_fill(graph: &Graph) -> Result<Vec<u32>, Error> {
    if graph.neighbours.is_empty() {
        return Ok((0..graph.order() as u32).collect());
    }
    let pattern =
        feral_amf::CscPattern::new(graph.order(), &graph.starts, &graph.neighbours).expect("the graph is sound");
    let order =
        feral_amf::amf_order(&pattern).map_err(|cause| Error::BadArgument(format!("the ordering failed: {cause}")))?;
    Ok(order.into_iter().map(|vertex| vertex as u32).collect())
}

/// Nested dissection: a separator comes last, after the two halves that it parts, which sub-teams order side by side.
pub fn dissection(ctx: Ctx, graph: &Graph, weights: &[i32]) -> Result<Vec<u32>, Error> {
    if graph.order() <= ctx.parameters().direct.dissection_leaf || graph.neighbours.is_empty() {
        return minimum_fill(graph);
    }
    let sides = separate(&graph.starts, &graph.neighbours, weights).ok_or(Error::OutOfMemory)?;
    let (mut members, mut places) = ([const { Vec::new() }; 3], zeroed::<i32>(graph.order())?);
    for (vertex, &side) in sides.iter().enumerate() {
        places[vertex] = members[side as usize].len() as i32;
        members[side as usize].push(vertex as u32);
    }
    // A nearly complete graph has no separator, and a very uneven cut would take the recursion too deep.
    if members[..2].iter().any(|half| half.len() <= graph.order() / 50) {
        return minimum_fill(graph);
    }
    let order_half = |ctx, side: usize| {
        let half = &members[side];
        let part = graph.part(half, |vertex| (sides[vertex] as usize == side).then(|| places[vertex]))?;
        let weights: Vec<_> = half.iter().map(|&member| weights[member as usize]).collect();
        let mut order = dissection(ctx, &part, &weights)?;
        order.iter_mut().for_each(|vertex| *vertex = half[*vertex as usize]);
        Ok::<_, Error>(order)
    };
    let (first, second) = ctx.join(|ctx| order_half(ctx, 0), |ctx| order_half(ctx, 1));
    Ok([&first?[..], &second?, &members[IN_SEPARATOR as usize]].concat())
}
