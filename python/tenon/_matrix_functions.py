"""Polynomials, the exponential, the cosine and the sine of a square matrix."""

import ctypes

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, working_type
from ._library import library

PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}
ERRORS = {
    1: (ValueError, "the input holds a NaN or an infinity"),
    2: (OverflowError, "the result is too large for this precision"),
    3: (MemoryError, "there is no memory for the workspace"),
}


def call(function: str, a: ArrayLike, *coefficients: ArrayLike) -> Array:
    if hasattr(a, "toarray"):
        raise TypeError(f"{function} takes a dense matrix: pass a.toarray()")
    arrays = [np.asarray(each) for each in (*coefficients, a)]
    dtype = working_type(*(each.dtype for each in arrays))
    if arrays[-1].ndim != 2 or arrays[-1].shape[0] != arrays[-1].shape[1]:
        raise ValueError(f"{function} takes a square matrix, not the shape {arrays[-1].shape}")
    if any(each.ndim != 1 or each.size == 0 for each in arrays[:-1]):
        raise ValueError(f"{function} takes a list of at least one coefficient")

    # Tenon reads a C array as its transpose. That needs no copy, since f(A.T) = f(A).T.
    *lists, matrix = (np.require(each, dtype, ["C", "A"]) for each in arrays)
    result, lead = np.empty_like(matrix), ctypes.c_int64(max(len(matrix), 1))
    arguments: list[object] = [ctypes.c_int64(len(matrix))]
    for each in lists:
        arguments += [ctypes.c_int64(each.size - 1), each.ctypes]
    routine = getattr(library, f"tenon_{PREFIXES[dtype.char]}{function}")
    if status := routine(*arguments, matrix.ctypes, lead, result.ctypes, lead):
        kind, cause = ERRORS.get(status, (ValueError, f"argument {-status} is out of range"))
        raise kind(f"{function}: {cause}")
    return result


def polyval(coefficients: ArrayLike, x: ArrayLike) -> Array:
    """The coefficients run from the constant term up, as in numpy.polynomial."""
    return call("polyval", x, coefficients)


def expm(a: ArrayLike) -> Array:
    """The matrix exponential."""
    return call("expm", a)


def cosm(a: ArrayLike) -> Array:
    """The matrix cosine."""
    return call("cosm", a)


def sinm(a: ArrayLike) -> Array:
    """The matrix sine."""
    return call("sinm", a)
