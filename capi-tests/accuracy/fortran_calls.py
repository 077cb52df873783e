"""Calls the Fortran routines of one shared library on NumPy arrays."""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Argument = str | int | Array

TYPES: dict[str, DTypeLike] = {"s": "f4", "d": "f8", "c": "c8", "z": "c16"}


class LapackError(Exception):
    """A routine set `info`."""


class Library:
    def __init__(self, path: Path) -> None:
        self.handle = ctypes.CDLL(str(path))

    def call(self, routine: str, *arguments: Argument) -> None:
        """Adds `info` and the lengths of the flags. Matrices must be stored by columns."""
        info = np.zeros(1, "i4")
        arrays = [as_array(argument) for argument in (*arguments, info)]
        lengths = [ctypes.c_size_t(1) for argument in arguments if isinstance(argument, str)]
        addresses = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
        self.handle[routine + "_"](*addresses, *lengths)
        if info[0]:
            raise LapackError(f"{routine} gave info = {info[0]}")

    def call_with_workspace(
        self,
        routine: str,
        arguments: Sequence[Argument],
        workspaces: Sequence[DTypeLike],
        last: Sequence[Argument] = (),
    ) -> None:
        """Asks how long each of the `workspaces` should be, and then calls with that much."""
        answers = [np.zeros(1, kind) for kind in workspaces]
        queries: list[Argument] = []
        for answer in answers:
            queries += [answer, -1]
        self.call(routine, *arguments, *queries, *last)
        given: list[Argument] = []
        for answer in answers:
            # The reference's answers in single precision may have been rounded down.
            length = int(float(answer[0].real) * (1 + 2**-22))
            given += [np.zeros(length, answer.dtype), length]
        self.call(routine, *arguments, *given, *last)


def as_array(argument: Argument) -> Array:
    if isinstance(argument, str):
        return np.frombuffer(argument.encode(), "u1")
    if isinstance(argument, int):
        return np.array([argument], "i4")
    if not argument.flags.f_contiguous:
        raise ValueError("a matrix is not stored by columns")
    return argument
