"""Errors of a decomposition, worked out in double precision and counted in roundoffs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from fortran_calls import Array, Library


class Errors(NamedTuple):
    residual: float
    orthogonality: float


# Decomposes a matrix with one library, in the precision of a letter.
Row = Callable[[Library, str, Array], Errors]


def widened(a: Array) -> Array:
    return a.astype(np.promote_types(a.dtype, "f8"))


def errors_of(a: Array, left: Array, values: Array, right: Array) -> Errors:
    """For A·right = left·diag(values), in Frobenius norms relative to those of A and I."""
    roundoff, size = float(np.finfo(a.dtype).eps) / 2, float(abs(a).max())
    unit = 2.0 ** np.floor(np.log2(size))
    scaled, bases = widened(a) / unit, [left] if left is right else [left, right]
    misfit = scaled @ widened(right) - widened(left) * (widened(values) / unit)
    identity = np.eye(len(values))
    skew = [np.linalg.norm(basis.conj().T @ basis - identity) for basis in map(widened, bases)]
    return Errors(
        float(np.linalg.norm(misfit) / np.linalg.norm(scaled)) / roundoff,
        float(np.max(skew) / np.sqrt(len(values))) / roundoff,
    )
