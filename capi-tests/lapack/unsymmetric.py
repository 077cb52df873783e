"""Matrices that are hard for the QR and QZ iterations, and what judges their results."""

import numpy as np
from kit import Array, array, eps, largest, random, wide

KINDS = [
    "random",
    "identity",
    "zero",
    "ones",
    "cycle",
    "nilpotent",
    "skew",
    "twins",
    "swaps",
    "graded",
    "rising",
    "holes",
    "low rank",
    "signs",
    "reducible",
]


def example(precision: str, kind: str, n: int, seed: int = 0) -> Array:
    noise, rng = random(precision, n, n, seed=seed), np.random.default_rng([seed, n])
    grades, links = eps(precision) ** (np.arange(n) / n), 10 ** rng.uniform(-5, 0, n - 1)
    # Equal blocks of order 2 with weak links, whose own eigenvalues are useless shifts.
    strong, weak = np.arange(n - 1) % 2 == 0, eps(precision) ** rng.uniform(0.2, 1.1)
    twins = np.where(strong, 1, weak)
    # Triangular at both ends, once the rows and columns are put back in order.
    reducible, order = np.triu(noise), np.random.default_rng(n).permutation(n)
    middle = slice(n // 5, n - n // 4)
    reducible[middle, middle] = noise[middle, middle]
    matrices = {
        "random": noise,
        "identity": np.eye(n),
        "zero": np.zeros((n, n)),
        "ones": np.ones((n, n)),
        "cycle": np.roll(np.eye(n), 1, axis=0),
        "nilpotent": np.eye(n, k=-1),
        "skew": np.diag(links, 1) - np.diag(links, -1),
        "twins": np.diag(twins, 1) - np.diag(twins, -1),
        "swaps": np.diag(twins, 1) + np.diag(np.where(strong, 1, -weak), -1),
        "graded": noise * np.outer(grades, grades),
        "rising": noise * np.outer(grades, grades)[::-1, ::-1],
        "holes": np.triu(noise, 1) / n + np.diag(rng.random(n) < 0.7),
        "low rank": noise[:, : n // 2] @ noise[: n // 2],
        "signs": np.round(0.8 * noise),
        "reducible": reducible[order][:, order],
    }
    return array(precision, matrices[kind])


def in_unit(a: Array, other: Array) -> tuple[Array, Array]:
    """Both in double precision, times the power of two that takes the first to size 1."""
    exponent = -int(np.frexp(largest([a.real, a.imag]))[1])
    first, second = 2.0 ** (exponent // 2), 2.0 ** (exponent - exponent // 2)
    return wide(a) * first * second, wide(other) * first * second


def is_schur_form(t: Array) -> bool:
    below = np.diag(t, -1) != 0
    has_bad_block = below.any() if np.iscomplexobj(t) else (below[1:] & below[:-1]).any()
    return not has_bad_block and not np.tril(t, -2).any()


def with_parts(vectors: Array, values: Array) -> Array:
    """Makes complex vectors of the pairs of columns that a real routine gives."""
    joined = vectors.astype("c16")
    if not np.iscomplexobj(vectors):
        first = np.flatnonzero(values.imag > 0)
        joined[:, first] += 1j * vectors[:, first + 1]
        joined[:, first + 1] = joined[:, first].conj()
    return joined
