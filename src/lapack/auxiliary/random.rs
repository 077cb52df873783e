//! One stream of random numbers, whatever the number of threads.

use crate::context::Ctx;
use crate::kernel::auxiliary::{BATCH, Distribution, Generator};
use crate::matrix::Scalar;

/// Pieces for each thread in one round, which bounds the work that a wrong guess wastes.
const PIECES_PER_THREAD: usize = 8;

/// Fills `x`, and gives the generator's next state.
///
/// Each piece starts from a guess, which is wrong only after a draw that rounded to one. The next round starts there.
pub fn fill_random<T: Scalar>(
    ctx: Ctx,
    mut generator: Generator,
    distribution: Distribution,
    mut x: &mut [T],
) -> Generator {
    let len = BATCH * ctx.parameters().auxiliary.random_batches;
    while x.len() >= 2 * len && ctx.threads() > 1 {
        let (count, draws) = ((x.len() / len).min(PIECES_PER_THREAD * ctx.threads()), len * distribution.draws::<T>());
        let guesses = std::iter::successors(Some(generator), |start| Some(start.after(draws as u32)));
        let mut ends: Vec<_> = guesses.clone().take(count).collect();
        ctx.for_each(x.chunks_mut(len).zip(&mut ends), |(piece, state)| {
            *state = ctx.isa().fill_random(*state, distribution, piece);
        });
        let last = ends.iter().zip(guesses.skip(1)).position(|(&end, next)| end != next).unwrap_or(count - 1);
        (generator, x) = (ends[last], &mut x[(last + 1) * len..]);
    }
    ctx.isa().fill_random(generator, distribution, x)
}
