"""The checks of caller.c, made through ctypes: libffi names no BLAS, and calls by pointer."""

import ctypes
from typing import Any

INTEGERS: dict[int, Any] = {32: ctypes.c_int32 * 2, 64: ctypes.c_int64 * 2}


class Complex(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


def lu(routine: Any, bits: int) -> None:
    m, n, pivots, info = (INTEGERS[bits](first, -1) for first in (2, 1, -1, -1))
    routine(m, n, (ctypes.c_double * 2)(1, 2), m, pivots, info)
    assert (info[0], *pivots) == (0, 2, -1)


def dot(routine: Any, bits: int, hidden: bool) -> None:
    n, step = INTEGERS[bits](2, -1), INTEGERS[bits](1, -1)
    vector = ctypes.c_double * 4
    arguments = (n, vector(1, 1, 2, 0), step, vector(3, 0, 0, 4), step)
    result, routine.restype = Complex(), Complex
    if hidden:
        routine(ctypes.byref(result), *arguments)
    else:
        result = routine(*arguments)
    assert (result.real, result.imag) == (3, 5)


def address(routine: Any) -> int | None:
    return ctypes.cast(routine, ctypes.c_void_p).value
