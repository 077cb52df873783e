"""Tenon's matrix polynomial and matrix functions on NumPy arrays, through ctypes.

usage: matrix_functions.py

Set TENON_LIBRARY to the library's path if it is neither built here nor installed.
"""

import ctypes
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}
ERRORS = {
    1: (ValueError, "the input holds a NaN or an infinity"),
    2: (OverflowError, "the result is too large for this precision"),
    3: (MemoryError, "there is no memory for the workspace"),
}


@cache
def library() -> ctypes.CDLL:
    built = Path(__file__).resolve().parents[1] / "target/release/libtenon.so"
    return ctypes.CDLL(
        os.environ.get("TENON_LIBRARY", str(built) if built.exists() else "libtenon.so.0")
    )


def call(function: str, a: ArrayLike, *coefficients: ArrayLike) -> Array:
    arrays = [np.asarray(each) for each in (*coefficients, a)]
    dtype = np.result_type(np.float32, *arrays)
    if dtype.char not in PREFIXES:
        raise TypeError(f"{function} takes single or double precision, not {dtype}")
    # Tenon reads a C array as its transpose. That needs no copy, since f(A.T) = f(A).T.
    *lists, matrix = (np.ascontiguousarray(each, dtype) for each in arrays)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{function} takes a square matrix, not the shape {matrix.shape}")
    if any(each.ndim != 1 or each.size == 0 for each in lists):
        raise ValueError(f"{function} takes a list of at least one coefficient")

    result, lead = np.empty_like(matrix), ctypes.c_int64(max(len(matrix), 1))
    arguments: list[object] = [ctypes.c_int64(len(matrix))]
    for each in lists:
        arguments += [ctypes.c_int64(each.size - 1), each.ctypes]
    routine = getattr(library(), f"tenon_{PREFIXES[dtype.char]}{function}")
    if status := routine(*arguments, matrix.ctypes, lead, result.ctypes, lead):
        kind, cause = ERRORS.get(status, (ValueError, f"argument {-status} is out of range"))
        raise kind(f"{function}: {cause}")
    return result


def polyval(coefficients: ArrayLike, x: ArrayLike) -> Array:
    """The coefficients run from the constant term up, as in numpy.polynomial."""
    return call("polyval", x, coefficients)


def expm(a: ArrayLike) -> Array:
    return call("expm", a)


def cosm(a: ArrayLike) -> Array:
    return call("cosm", a)


def sinm(a: ArrayLike) -> Array:
    return call("sinm", a)


def main() -> None:
    np.set_printoptions(precision=6, suppress=True)
    print("A turn by 30 degrees, as an exponential:")
    print(expm(np.pi / 6 * np.array([[0, -1], [1, 0]])))
    print("A matrix in its own characteristic polynomial:")
    print(polyval([-2, -5, 1], [[1, 2], [3, 4]]))
    a = np.random.default_rng(1).standard_normal((300, 300)) / 10
    cos, sin = cosm(a), sinm(a)
    print(
        f"cos(A)^2 + sin(A)^2 - I at n = 300: {abs(cos @ cos + sin @ sin - np.eye(300)).max():.0e}"
    )


if __name__ == "__main__":
    main()
