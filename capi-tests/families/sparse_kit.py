"""Handles of the sparse BLAS, made from SciPy's matrices."""

import ctypes
from typing import Any

import numpy as np
import scipy.sparse as sp
from family_kit import TYPES, WIDTHS, Array, call, guarded, random

PLAIN, TRANSPOSED, ADJOINT = 10, 11, 12
GENERAL, SYMMETRIC, HERMITIAN, TRIANGULAR, DIAGONAL, BLOCK_TRIANGULAR = range(20, 26)
LOWER, UPPER, STORED, UNIT = 40, 41, 50, 51
BY_ROWS, BY_COLUMNS = 101, 102
MISSING, INVALID, UNSUPPORTED = 1, 3, 6
FORMATS = ["csr", "csc", "coo", "bsr"]


class Description(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int), ("mode", ctypes.c_int), ("diag", ctypes.c_int))


def sample(precision: str, rows: int, cols: int, seed: int = 0) -> Array:
    """Dense, with mostly zeros. The third row is empty but for a strong diagonal."""
    is_kept = np.random.default_rng(seed).random((rows, cols)) < 0.25
    is_kept[2:3] = False
    values: Array = random(precision, rows, cols, seed=seed) * is_kept
    values += 3 * np.eye(rows, cols)
    return values


def seen(a: Array, operation: int, description: Description) -> Array:
    """The matrix that a call means."""
    if description.kind != GENERAL:
        strict = np.tril(a, -1) if description.mode == LOWER else np.triu(a, 1)
        mirror = {SYMMETRIC: strict.T, HERMITIAN: strict.conj().T, DIAGONAL: -strict}
        diagonal = np.eye(len(a)) if description.diag == UNIT else np.diag(np.diag(a))
        a = strict + diagonal + mirror.get(description.kind, 0)
    return {PLAIN: a, TRANSPOSED: a.T, ADJOINT: a.conj().T}[operation]


def laid_out(matrix: Array, layout: int) -> tuple[Array, int]:
    """A copy with padding between its lines, and its leading dimension."""
    lines = matrix if layout == BY_ROWS else matrix.T
    padded = guarded(np.pad(lines, [(0, 0), (3, 0)], constant_values=np.nan))[:, 3:]
    return (padded if layout == BY_ROWS else padded.T), lines.shape[1] + 3


class Handle:
    """Without a matrix, it awaits a result."""

    def __init__(self, precision: str, storage: str, suffix: str = "", base: int = 0) -> None:
        self.precision, self.storage, self.suffix, self.base = precision, storage, suffix, base
        self._as_parameter_ = ctypes.c_void_p()
        self.place = ctypes.byref(self._as_parameter_)
        self.arrays: list[Array] = []

    def call(self, name: str, *arguments: Any) -> int:
        return int(call(f"mkl_sparse_{name.replace('?', self.precision)}{self.suffix}", *arguments))

    def twin(self, storage: str | None = None) -> "Handle":
        return Handle(self.precision, storage or self.storage, self.suffix, self.base)

    def holding(self, matrix: Any) -> "Handle":
        """Each line is stored backwards. Blocks have 2 rows, and go by columns under base 1."""
        sizes = list(matrix.shape)
        if self.storage == "coo":
            entries = sp.coo_matrix(matrix)
            indices, values = [entries.row[::-1], entries.col[::-1]], entries.data[::-1]
            sizes.append(len(values))
        else:
            is_blocked = self.storage == "bsr"
            lines = sp.csr_matrix(matrix).asformat(self.storage)
            lines = sp.csr_matrix(matrix).tobsr((2, 2)) if is_blocked else lines
            starts = lines.indptr
            order = np.repeat(starts[:-1] + starts[1:] - 1, np.diff(starts)) - np.arange(starts[-1])
            indices, values = [starts[:-1], starts[1:], lines.indices[order]], lines.data[order]
            if is_blocked:
                values = values.transpose(0, 2, 1) if self.base else values
                sizes = [BY_ROWS + self.base, sizes[0] // 2, sizes[1] // 2, 2]
        self.arrays = [guarded(each + self.base, WIDTHS[self.suffix]) for each in indices]
        self.arrays.append(guarded(values, TYPES[self.precision]))
        assert (
            self.call(f"?_create_{self.storage}", self.place, self.base, *sizes, *self.arrays) == 0
        )
        return self

    def exported(self) -> Any:
        """A copy, as SciPy's matrix."""
        base, layout = guarded([9], "i4"), guarded([0], "i4")
        rows, cols, extra = (guarded([0], WIDTHS[self.suffix]) for _ in range(3))
        sizes = {"coo": [rows, cols, extra], "bsr": [layout, rows, cols, extra]}
        pointers = [guarded([0], "u8") for _ in range(3 if self.storage == "coo" else 4)]
        given = sizes.get(self.storage, [rows, cols])
        assert self.call(f"?_export_{self.storage}", self, base, *given, *pointers) == 0
        assert base[0] == self.base

        def read(which: int, count: int, dtype: str = WIDTHS[self.suffix]) -> Array:
            size = int(count) * np.dtype(dtype).itemsize
            found = np.frombuffer(ctypes.string_at(int(pointers[which][0]), size), dtype)
            return np.asarray(found - (self.base if dtype[0] == "i" else 0))

        shape, dtype = np.array([rows[0], cols[0]]), TYPES[self.precision]
        if self.storage == "coo":
            places = read(0, extra[0]), read(1, extra[0])
            return sp.coo_matrix((read(2, extra[0], dtype), places), tuple(shape))
        starts = np.append(0, read(1, shape[int(self.storage == "csc")]))
        side = int(extra[0]) if self.storage == "bsr" else 1
        values = read(3, starts[-1] * side**2, dtype)
        if self.storage == "bsr":
            values = values.reshape(-1, side, side)
            values = values if layout[0] == BY_ROWS else values.transpose(0, 2, 1)
        build = getattr(sp, f"{self.storage}_matrix")
        return build((values, read(2, starts[-1]), starts), tuple(shape * side))
