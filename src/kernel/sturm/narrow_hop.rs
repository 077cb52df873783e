//! A whole hop in a very narrow band, in scalars: vectors would overlap, and wait for each other's stores.

use super::HermitianHop;
use crate::kernel::{Reflector, make_reflector};
use crate::matrix::{Scalar, VecMut};

impl<T: Scalar> HermitianHop<'_, T> {
    /// For a band of width `W`, with at least twice as many columns remaining.
    #[inline(always)]
    pub(super) fn in_registers<const W: usize>(self) {
        let Self { entries, height, is_first, incoming, outgoing, .. } = self;
        let top = |col: usize| W + (col + 1) * (height - 1);
        if is_first {
            *incoming.1 = clear(&mut entries[W..2 * W], &mut incoming.0[..W]);
        }
        let (mut v, tau, mut blocks) = ([T::ZERO; W], *incoming.1, [[[T::ZERO; W]; W]; 2]);
        for col in 0..W {
            let column = &entries[top(col)..][..2 * W];
            v[col] = incoming.0[col];
            for row in 0..W {
                (blocks[0][col][row], blocks[1][col][row]) = (column[row], column[W + row]);
            }
        }
        let [mut diagonal, mut below] = blocks;
        for col in 0..W {
            for row in 0..col {
                diagonal[col][row] = diagonal[row][col].conj();
            }
        }
        reflect_rows(&mut below, v, tau);
        let mut u = [T::ZERO; W];
        *outgoing.1 = clear(&mut below[0], &mut u);
        reflect_rows(&mut diagonal, v, tau);
        for col in 0..W {
            reflect_column(&mut diagonal[col], v, tau);
            if col > 0 {
                reflect_column(&mut below[col], u, *outgoing.1);
            }
            let column = &mut entries[top(col)..][..2 * W];
            outgoing.0[col] = u[col];
            for row in 0..W {
                (column[row], column[W + row]) = (diagonal[col][row], below[col][row]);
            }
        }
    }
}

/// Turns `column` into beta and zeros, writes the v that does so, and gives tau.
#[inline(always)]
fn clear<T: Scalar>(column: &mut [T], v: &mut [T]) -> T {
    let mut squares = column[1].abs2();
    for row in 2..column.len() {
        squares += column[row].abs2();
    }
    let Reflector { beta, tau, factor } = match Reflector::from_squares(column[0], squares) {
        Some(reflector) => reflector,
        None => {
            // A copy, so that the column itself can stay in registers.
            let mut copy = [T::ZERO; 4];
            copy[..column.len()].copy_from_slice(column);
            let tau = make_reflector(VecMut::from_slice(&mut copy));
            column.copy_from_slice(&copy[..column.len()]);
            Reflector { beta: column[0], tau, factor: T::ONE }
        }
    };
    (column[0], v[0]) = (beta, T::ONE);
    for row in 1..column.len() {
        (v[row], column[row]) = (column[row] * factor, T::ZERO);
    }
    tau
}

/// M := M·H, for the `columns` of M.
#[inline(always)]
fn reflect_rows<T: Scalar, const W: usize>(columns: &mut [[T; W]; W], v: [T; W], tau: T) {
    for row in 0..W {
        let mut sum = columns[0][row];
        for col in 1..W {
            sum += columns[col][row] * v[col];
        }
        sum *= tau;
        columns[0][row] -= sum;
        for col in 1..W {
            columns[col][row] -= sum * v[col].conj();
        }
    }
}

/// x := Hᴴ·x
#[inline(always)]
fn reflect_column<T: Scalar, const W: usize>(x: &mut [T; W], v: [T; W], tau: T) {
    let mut sum = x[0];
    for row in 1..W {
        sum += v[row].conj() * x[row];
    }
    sum *= tau.conj();
    x[0] -= sum;
    for row in 1..W {
        x[row] -= sum * v[row];
    }
}
