"""Calls libtenon_mkl.so on NumPy arrays that end at a page which may not be touched."""

import ctypes
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]

ROOT = Path(__file__).resolve().parents[2]
RELEASE = ROOT / "target/release"
LIBRARY = ctypes.CDLL(str(RELEASE / "libtenon_mkl.so"))
LIBC = ctypes.CDLL(None)
TYPES = {"s": "f4", "d": "f8", "c": "c8", "z": "c16"}
# The suffix of a name, and its integers.
WIDTHS = {"": "i4", "_64": "i8"}


def guarded(values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    """A copy, stored by rows, between two pages without access. It touches the second."""
    source = np.asarray(values, dtype)
    size = -(-source.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), "u1")
    for offset in (0, mmap.PAGESIZE + size):
        if LIBC.mprotect(ctypes.c_void_p(pages.ctypes.data + offset), mmap.PAGESIZE, 0):
            raise OSError("mprotect failed")
    end = mmap.PAGESIZE + size
    copy = pages[end - source.nbytes : end].view(source.dtype).reshape(source.shape)
    copy[...] = source
    return copy


def random(precision: str, *shape: int, seed: int = 0) -> Array:
    real, imaginary = np.random.default_rng([seed, *shape]).uniform(-1, 1, (2, *shape))
    return guarded(real + 1j * imaginary if precision in "cz" else real, TYPES[precision])


class Complex8(ctypes.Structure):
    _fields_ = (("real", ctypes.c_float), ("imag", ctypes.c_float))


class Complex16(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


def scalar(precision: str, value: complex) -> Any:
    """To pass by value."""
    if precision in "cz":
        return (Complex8 if precision == "c" else Complex16)(value.real, value.imag)
    return (ctypes.c_float if precision == "s" else ctypes.c_double)(value.real)


def call(name: str, *arguments: Any, result: Any = ctypes.c_int) -> Any:
    """An array goes by its address, an int as 64 bits and a float as a double."""

    def converted(argument: Any) -> Any:
        if isinstance(argument, np.ndarray):
            return ctypes.c_void_p(argument.ctypes.data)
        if isinstance(argument, int | np.integer):
            return ctypes.c_int64(int(argument))
        return ctypes.c_double(argument) if isinstance(argument, float) else argument

    function = LIBRARY[name]
    function.restype = result
    return function(*map(converted, arguments))


def assert_close(precision: str, found: ArrayLike, wanted: ArrayLike, roundings: int = 50) -> None:
    """Beside the largest element."""
    limit = roundings * np.finfo(TYPES[precision]).eps * np.abs(wanted).max(initial=0)
    assert np.shape(found) == np.shape(wanted)
    assert np.abs(np.subtract(found, wanted)).max(initial=0) <= limit


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Runs on this many threads, however few cores there are."""
    before = call("tenon_get_num_threads")
    call("tenon_set_num_threads", count)
    try:
        yield
    finally:
        call("tenon_set_num_threads", before)


@contextmanager
def bad_arguments() -> Iterator[list[tuple[str, int]]]:
    """Collects what xerbla hears."""
    heard: list[tuple[str, int]] = []
    signature = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.POINTER(ctypes.c_int))
    handler = signature(lambda name, position: heard.append((name.decode().strip(), position[0])))
    call("mkl_set_xerbla", handler)
    try:
        yield heard
    finally:
        call("mkl_set_xerbla", None)
