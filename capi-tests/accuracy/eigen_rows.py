"""The drivers for symmetric and Hermitian matrices."""

import numpy as np
from error_measures import Errors, errors_of
from fortran_calls import Argument, Array, Library
from numpy.typing import DTypeLike


def prepare(precision: str, suffix: str, a: Array) -> tuple[str, Array, list[DTypeLike]]:
    """The routine's name, room for the eigenvalues, and the types of work, rwork and iwork."""
    values = np.zeros(len(a), a.real.dtype)
    if precision in "cz":
        return f"{precision}he{suffix}", values, [a.dtype, values.dtype, "i4"]
    return f"{precision}sy{suffix}", values, [a.dtype, "i4"]


def syevd(library: Library, precision: str, a: Array) -> Errors:
    (routine, values, workspaces), n, z = prepare(precision, "evd", a), len(a), a.copy("F")
    library.call_with_workspace(routine, ["V", "L", n, z, n, values], workspaces)
    return errors_of(a, z, values, z)


def syev(library: Library, precision: str, a: Array) -> Errors:
    (routine, values, _), n, z = prepare(precision, "ev", a), len(a), a.copy("F")
    rwork = [np.zeros(3 * n, values.dtype)] if precision in "cz" else []
    library.call_with_workspace(routine, ["V", "U", n, z, n, values], [a.dtype], rwork)
    return errors_of(a, z, values, z)


def syevr(library: Library, precision: str, a: Array) -> Errors:
    (routine, values, workspaces), n, z = prepare(precision, "evr", a), len(a), np.zeros_like(a)
    zero, found, support = np.zeros(1, values.dtype), np.zeros(1, "i4"), np.zeros(2 * n, "i4")
    arguments: list[Argument] = ["V", "A", "L", n, a.copy("F"), n, zero, zero, 0, 0, zero]
    library.call_with_workspace(routine, [*arguments, found, values, z, n, support], workspaces)
    return errors_of(a, z, values, z)


def syevx(library: Library, precision: str, a: Array) -> Errors:
    """The largest quarter of the spectrum."""
    (routine, values, _), n, count = prepare(precision, "evx", a), len(a), (len(a) + 3) // 4
    zero, found, z = np.zeros(1, values.dtype), np.zeros(1, "i4"), np.zeros_like(a)
    arguments: list[Argument] = ["V", "I", "L", n, a.copy("F"), n, zero, zero, n + 1 - count, n]
    rwork = [np.zeros(7 * n, values.dtype)] if precision in "cz" else []
    last = [*rwork, np.zeros(5 * n, "i4"), np.zeros(n, "i4")]
    library.call_with_workspace(routine, [*arguments, zero, found, values, z, n], [a.dtype], last)
    vectors = z[:, : found[0]]
    return errors_of(a, vectors, values[: found[0]], vectors)


def sbevd(library: Library, precision: str, a: Array) -> Errors:
    """The matrix without what lies beyond nine diagonals from the main one."""
    (_, values, workspaces), n, z, width = prepare(precision, "evd", a), len(a), np.zeros_like(a), 9
    band = np.zeros((width + 1, n), a.dtype, order="F")
    for distance in range(min(width + 1, n)):
        band[distance, : n - distance] = a.diagonal(-distance)
    routine = precision + ("hbevd" if precision in "cz" else "sbevd")
    arguments: list[Argument] = ["V", "L", n, width, band, width + 1, values, z, n]
    library.call_with_workspace(routine, arguments, workspaces)
    return errors_of(np.triu(np.tril(a, width), -width), z, values, z)


ROWS = [syevd, syev, syevr, syevx, sbevd]
