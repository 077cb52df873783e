"""The sparse solvers of cel.h, on SciPy's matrices."""

import ctypes
import operator
import weakref
from ctypes import byref, c_double, c_int, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypedDict, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, working_type
from ._library import library

# In the order of their numbers in cel.h.
Method = Literal["auto", "cg", "gmres", "bicgstab", "pipelined-cg", "direct"]
Preconditioner = Literal["auto", "none", "jacobi", "block-jacobi", "ilu0", "amg"]
SUFFIXES = {"d": "", "f": "_f", "D": "_z", "F": "_c"}
# CEL_NOT_FINITE, CEL_BAD_INDEX, CEL_BAD_ARGUMENT and CEL_OUT_OF_MEMORY.
INPUT_ERRORS = {8: ValueError, 10: ValueError, 11: ValueError, 14: MemoryError}
LARGEST_INT = 2**31 - 1

library.cel_last_error.restype = ctypes.c_char_p


class SparseMatrix(Protocol):
    """Any of SciPy's sparse arrays and matrices."""

    def tocsr(self) -> Any: ...


class Options(TypedDict, total=False):
    """What is left out is left to the solver. docs/sparse.md explains each."""

    method: Method
    preconditioner: Preconditioner
    tolerance: float
    max_iterations: int
    restart: int
    block_size: int


class CelOptions(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("method", "precond", "format", "max_iterations")),
        *((name, c_double) for name in ("tolerance", "amg_threshold")),
        *((name, c_int) for name in ("restart", "block_size", "scale", "use_guess", "pin_threads")),
    )


class CelResult(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("iterations", "method", "precond", "format")),
        *((name, c_double) for name in ("relative_residual", "setup_seconds", "solve_seconds")),
    )


@dataclass(frozen=True)
class Report:
    """How one right-hand side was solved for. The residual is |b - A x| / |b|."""

    method: Method
    preconditioner: Preconditioner
    iterations: int
    relative_residual: float


class SolveError(np.linalg.LinAlgError):
    """No solution meets the tolerance. `x` is where the solver stopped."""

    x: Array | None = None


def check(status: int, x: Array | None = None) -> None:
    if status:
        error = INPUT_ERRORS.get(status, SolveError)(library.cel_last_error().decode())
        if isinstance(error, SolveError):
            error.x = x
        raise error


def encoded(options: dict[str, Any]) -> CelOptions:
    # Every solve starts from a guess, which is zero unless the caller has one.
    result = CelOptions(use_guess=1)
    choices = {"method": ("method", Method), "preconditioner": ("precond", Preconditioner)}
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise TypeError(f"{name!r} is no option; they are {', '.join(Options.__annotations__)}")
        if name in choices:
            field, known = choices[name][0], get_args(choices[name][1])
            if value not in known:
                raise ValueError(f"{name} must be one of {', '.join(known)}, not {value!r}")
            setattr(result, field, known.index(value))
        elif 0 < (float(value) if name == "tolerance" else operator.index(value)) <= LARGEST_INT:
            setattr(result, name, value)
        else:
            raise ValueError(f"{name} must be above 0 and at most {LARGEST_INT}, not {value}")
    return result


def compressed_rows(a: SparseMatrix) -> Any:
    if not hasattr(a, "tocsr"):
        raise TypeError(f"the matrix must be one of scipy.sparse, not {type(a).__name__}")
    rows = a.tocsr()
    if rows.ndim != 2 or rows.shape[0] != rows.shape[1]:
        raise ValueError(f"the matrix must be square, not of shape {rows.shape}")
    entries = min(len(rows.indices), len(rows.data))
    if len(rows.indptr) != rows.shape[0] + 1 or rows.indptr.max() > entries:
        raise ValueError("the matrix's indptr does not fit its shape and its entries")
    return rows


class Solver:
    """Solves A x = b for many b. The first solve builds the preconditioner or the factors.

    It copies the matrix, and works in the matrix's precision. It serves one thread at a time.
    """

    def __init__(self, a: SparseMatrix, **options: Unpack[Options]) -> None:
        rows, settings = compressed_rows(a), encoded(dict(options))
        self.order: int = rows.shape[0]
        self.dtype = working_type(rows.dtype)
        self.report: Report | None = None
        """That of the last right-hand side."""
        starts, columns = (
            np.require(each, np.int64, ["C", "A"]) for each in (rows.indptr, rows.indices)
        )
        values, order = np.require(rows.data, self.dtype, ["C", "A"]), c_int64(self.order)
        matrix, self._handle = c_void_p(), c_void_p()
        arrays = (starts.ctypes, columns.ctypes, values.ctypes)
        make = self._function("cel_matrix_from_crs", "_64")
        check(make(order, order, *arrays, c_int64(0), byref(matrix)))
        try:
            check(self._function("cel_solver_create")(matrix, byref(settings), byref(self._handle)))
        finally:
            self._function("cel_matrix_free")(matrix)
        weakref.finalize(self, self._function("cel_solver_free"), self._handle)

    def _function(self, name: str, width: str = "") -> Any:
        return getattr(library, name + SUFFIXES[self.dtype.char] + width)

    def solve(self, b: ArrayLike, x0: ArrayLike | None = None) -> Array:
        """`b` is a vector, or a matrix with a right-hand side in each column. `x0` is a guess."""
        b = dense(b)
        guess = np.zeros(b.shape, self.dtype) if x0 is None else dense(x0)
        if b.ndim not in (1, 2) or len(b) != self.order:
            raise ValueError(f"b must have {self.order} rows, but its shape is {b.shape}")
        if guess.shape != b.shape:
            raise ValueError(f"x0 must have the shape of b, {b.shape}, and not {guess.shape}")
        if working_type(b.dtype, guess.dtype).kind == "c" and self.dtype.kind != "c":
            return self.solve(b.real, guess.real) + 1j * self.solve(b.imag, guess.imag)
        sides, x = np.require(b, self.dtype, ["F", "A"]), np.array(guess, self.dtype, order="F")
        for side, unknowns in zip(sides.T, x.T, strict=True) if b.ndim == 2 else [(sides, x)]:
            result, run = CelResult(), self._function("cel_solver_solve")
            status = run(self._handle, side.ctypes, unknowns.ctypes, byref(result))
            used = get_args(Method)[result.method], get_args(Preconditioner)[result.precond]
            self.report = Report(*used, result.iterations, result.relative_residual)
            check(status, x)
        return x


def dense(b: Any) -> Array:
    return np.asarray(b.toarray() if hasattr(b, "toarray") else b)


def solve(
    a: SparseMatrix, b: ArrayLike, x0: ArrayLike | None = None, **options: Unpack[Options]
) -> Array:
    """Solves A x = b once, in a precision that holds both A and b."""
    rows, b = compressed_rows(a), dense(b)
    return Solver(rows.astype(working_type(rows.dtype, b.dtype), copy=False), **options).solve(
        b, x0
    )
