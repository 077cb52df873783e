"""Calls the one routine that the argument names, for test_traffic.py, and checks its result."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack  # type: ignore[import-untyped, unused-ignore]

ORDER = 96
Array = NDArray[np.float64]
RANDOM = np.random.default_rng(5)
A, B = RANDOM.standard_normal((2, ORDER, ORDER))
IDENTITY = np.eye(ORDER)
L = np.tril(A, -1) / ORDER + IDENTITY
NO_SWAPS = np.arange(ORDER, dtype=np.int32)


def times(*factors: Array) -> Array:
    """A product that calls no BLAS."""
    product = factors[0]
    for factor in factors[1:]:
        product = np.einsum("ij,jk", product, factor)
    return product


POSITIVE = times(L, L.T)
PACKED = L + np.triu(L.T, 1)
TAU = 2 / (L * L).sum(axis=0)
WORK = 64 * ORDER


def orthogonal() -> Array:
    """The Q whose reflectors are in L and TAU."""
    q = IDENTITY
    for v, tau in zip(L.T, TAU, strict=True):
        q = q - tau * np.outer(np.einsum("ij,j", q, v), v)
    return q


def gemmt() -> Array:
    c, size, one = np.zeros_like(A), ctypes.c_int(ORDER), ctypes.c_double(1)
    row_major, lower, plain = 101, 122, 111
    operands = (one, A.ctypes, size, B.ctypes, size, ctypes.c_double(0), c.ctypes, size)
    ctypes.CDLL(None).cblas_dgemmt(row_major, lower, plain, plain, size, size, *operands)
    return np.asarray(c, dtype=np.float64)


def polyval() -> Array:
    p, size, coefficients = np.zeros_like(A), ctypes.c_int64(ORDER), np.eye(10)[9]
    arrays = (coefficients.ctypes, L.ctypes, size, p.ctypes, size)
    assert ctypes.CDLL(None).tenon_dpolyval(size, ctypes.c_int64(9), *arrays) == 0
    return np.asarray(p, dtype=np.float64)


def gram_of_r() -> Array:
    r = np.triu(lapack.dgeqrf(A)[0])
    return times(r.T, r)


def eigen(values: Array, vectors: Array, _: Any) -> Array:
    return times(vectors * values, vectors.T)


def singular(u: Array, values: Array, vt: Array, _: Any) -> Array:
    return times(u * values, vt)


def mirrored(lower: Array) -> Array:
    return np.tril(lower) + np.tril(lower, -1).T


# Each gives two matrices that should be equal.
CALLS: dict[str, Callable[[], tuple[Array, Array]]] = {
    "gemm": lambda: (blas.dgemm(1, A, B), times(A, B)),
    "gemmt": lambda: (gemmt(), np.tril(times(A, B))),
    "syrk": lambda: (blas.dsyrk(1, A), np.triu(times(A, A.T))),
    "syr2k": lambda: (blas.dsyr2k(1, A, B), np.triu(times(A, B.T) + times(B, A.T))),
    "symm": lambda: (blas.dsymm(1, POSITIVE, B), times(POSITIVE, B)),
    "trsm": lambda: (times(L, blas.dtrsm(1, L, B, lower=1)), B),
    "trmm": lambda: (blas.dtrmm(1, L, B, lower=1), times(L, B)),
    "potrf": lambda: (lapack.dpotrf(POSITIVE, lower=1)[0], L),
    "getrf": lambda: (lapack.dgetrf(POSITIVE)[0], PACKED),
    "geqrf": lambda: (gram_of_r(), times(A.T, A)),
    "getrs": lambda: (times(POSITIVE, lapack.dgetrs(PACKED, NO_SWAPS, B)[0]), B),
    "potrs": lambda: (times(POSITIVE, lapack.dpotrs(L, B, lower=1)[0]), B),
    "gesv": lambda: (times(A, lapack.dgesv(A, B)[2]), B),
    "posv": lambda: (times(POSITIVE, lapack.dposv(POSITIVE, B)[1]), B),
    "gels": lambda: (times(A, lapack.dgels(A, B)[1]), B),
    "getri": lambda: (times(POSITIVE, lapack.dgetri(PACKED, NO_SWAPS)[0]), IDENTITY),
    "potri": lambda: (times(POSITIVE, mirrored(lapack.dpotri(L, lower=1)[0])), IDENTITY),
    "ormqr": lambda: (lapack.dormqr("L", "N", L, TAU, B, WORK)[0], times(orthogonal(), B)),
    "orgqr": lambda: (lapack.dorgqr(L, TAU)[0], orthogonal()),
    "syevd": lambda: (eigen(*lapack.dsyevd(POSITIVE)), POSITIVE),
    "sygvd": lambda: (times(POSITIVE, eigen(*lapack.dsygvd(A + A.T, POSITIVE)), POSITIVE), A + A.T),
    "gesdd": lambda: (singular(*lapack.dgesdd(A)), A),
    "polyval": lambda: (polyval(), times(*[L] * 9)),
}

if __name__ == "__main__":
    np.testing.assert_allclose(*CALLS[sys.argv[1]](), atol=1e-9)
