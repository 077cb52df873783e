"""Seeded Hermitian matrices on which eigenvalue and singular value algorithms go wrong."""

from collections.abc import Callable

import numpy as np
from fortran_calls import Array
from numpy.typing import DTypeLike


def gaussian(rows: int, cols: int, dtype: DTypeLike) -> Array:
    real, imaginary = np.random.default_rng([rows, cols]).standard_normal((2, rows, cols))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real)


def with_spectrum(values: Array, dtype: DTypeLike) -> Array:
    basis = np.linalg.qr(gaussian(len(values), len(values), dtype)).Q
    return np.asarray((basis * values) @ basis.conj().T)


def random(order: int, dtype: DTypeLike) -> Array:
    return gaussian(order, order, dtype)


def clustered(order: int, dtype: DTypeLike) -> Array:
    """Three clusters, whose members are a few rounding errors apart."""
    index = np.arange(order)
    return with_spectrum(index % 3 - 0.75 + index * float(np.finfo(dtype).eps), dtype)


def graded(order: int, dtype: DTypeLike) -> Array:
    """The entries fall to the square of the rounding error along the diagonal."""
    scales = np.geomspace(1, float(np.finfo(dtype).eps), order)
    return np.asarray(scales[:, None] * gaussian(order, order, dtype) * scales)


def glued_wilkinson(order: int, dtype: DTypeLike) -> Array:
    """Copies of Wilkinson's matrix of order 21, joined by the root of the rounding error."""
    place = np.arange(order) % 21
    beside = np.where(place[:-1] == 20, np.sqrt(float(np.finfo(dtype).eps)), 1)
    return np.asarray(np.diag(abs(place - 10.0)) + np.diag(beside, 1) + np.diag(beside, -1))


def rank_deficient(order: int, dtype: DTypeLike) -> Array:
    factor = gaussian(order, max(1, order // 10), dtype)
    return np.asarray(factor @ factor.conj().T)


def near_overflow(order: int, dtype: DTypeLike) -> Array:
    """The norm is half the largest number."""
    return with_spectrum(np.linspace(-0.5, 0.5, order), dtype) * float(np.finfo(dtype).max)


FAMILIES: dict[str, Callable[[int, DTypeLike], Array]] = {
    family.__name__.replace("_", "-"): family
    for family in (random, clustered, graded, glued_wilkinson, rank_deficient, near_overflow)
}


def hermitian(family: str, order: int, dtype: DTypeLike) -> Array:
    half = FAMILIES[family](order, dtype) / 2
    return np.asfortranarray(half + half.conj().T, dtype)
