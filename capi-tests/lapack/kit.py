"""Calls the built library's Fortran routines on NumPy arrays. NumPy judges the answers."""

import ctypes
import ctypes.util
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "scripts/headers"))
PATH = ROOT / "target/release/libtenon.so"
LIBRARY = ctypes.CDLL(str(PATH))
LIBM = ctypes.CDLL(ctypes.util.find_library("m"))

TYPES = {"s": "f4", "d": "f8", "c": "c8", "z": "c16", "i": "i4"}
REAL = {"s": "s", "d": "d", "c": "s", "z": "d"}
# Invalid, division by zero and overflow, as fenv.h numbers them.
TRAPPED_FLAGS = 0b0111 if platform.machine() == "aarch64" else 0b1101


class Work:
    """Stands for a work array and its length, which a query gives."""

    def __init__(self, kind: str) -> None:
        self.kind = kind


def eps(precision: str) -> float:
    return float(np.finfo(TYPES[precision]).eps)


def array(kind: str, values: ArrayLike) -> Array:
    """A copy, stored by columns."""
    return np.array(values, TYPES[kind], order="F")


def zeros(kind: str, *shape: int) -> Array:
    return np.zeros(shape, TYPES[kind], order="F")


def random(precision: str, *shape: int, seed: int = 0) -> Array:
    real, imaginary = np.random.default_rng([seed, *shape]).uniform(-1, 1, (2, *shape))
    return array(precision, real + 1j * imaginary if precision in "cz" else real)


def wide(values: Array) -> Array:
    """In double precision."""
    return values.astype(np.promote_types(values.dtype, "f8"))


def largest(values: ArrayLike) -> float:
    """The largest modulus, or NaN if there is one."""
    return float(np.abs(values).max(initial=0))


def loss_of_orthogonality(vectors: Array) -> float:
    return largest(wide(vectors).conj().T @ wide(vectors) - np.eye(vectors.shape[1]))


def invoke(routine: str, *arguments: Any, result: Any = None) -> Any:
    """Passes exactly these arguments. A float has the routine's real type, and None is null."""
    scalars = {str: "S1", int: "i4", float: TYPES[REAL.get(routine[0], "d")]}
    arrays = [np.array([x], scalars[type(x)]) if type(x) in scalars else x for x in arguments]
    arrays = [np.array([x]) if isinstance(x, np.generic) else x for x in arrays]
    if not all(x is None or x.flags.f_contiguous for x in arrays):
        raise ValueError("a matrix is not stored by columns")
    addresses = [ctypes.c_void_p(None if x is None else x.ctypes.data) for x in arrays]
    lengths = [ctypes.c_size_t(1) for x in arguments if isinstance(x, str)]
    function = LIBRARY[routine + "_"]
    function.restype = result
    LIBM.feclearexcept(TRAPPED_FLAGS)
    return function(*addresses, *lengths)


def raised_flags() -> int:
    """The flags that the last call raised and programs trap. Ask before NumPy computes."""
    return int(LIBM.fetestexcept(TRAPPED_FLAGS))


def call(routine: str, *arguments: Any) -> int:
    """Adds `info` and returns it. Each `Work` becomes an array and its queried length."""

    def with_work(pairs: Iterator[tuple[Array, int]]) -> int:
        info = zeros("i", 1)
        groups = [next(pairs) if isinstance(x, Work) else [x] for x in arguments]
        invoke(routine, *(x for group in groups for x in group), info)
        return int(info[0])

    kinds = [x.kind for x in arguments if isinstance(x, Work)]
    answers = [zeros(kind, 1) for kind in kinds]
    if answers and (refusal := with_work((answer, -1) for answer in answers)):
        return refusal
    lengths = [int(answer[0].real) for answer in answers]
    return with_work((zeros(kind, n), n) for kind, n in zip(kinds, lengths, strict=True))


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Runs on this many threads, however few cores there are."""
    before = LIBRARY.tenon_get_num_threads()
    LIBRARY.tenon_set_num_threads(count)
    try:
        yield
    finally:
        LIBRARY.tenon_set_num_threads(before)
