"""The singular value decomposition, and least squares by way of it."""

import functools

import numpy as np
from error_measures import Errors, Row, errors_of, widened
from fortran_calls import Argument, Array, Library
from hard_matrices import gaussian


def over_column_orders(row: Row) -> Row:
    """The mean errors for some rotations of the columns, which also take the symmetry away.

    The error of one small graded matrix is that of a single vector, and varies tenfold by chance.
    """

    @functools.wraps(row)
    def mean_errors(library: Library, precision: str, a: Array) -> Errors:
        shifts = range(1, 1 + min(8, -(-450 // len(a))))
        turned = (np.asfortranarray(np.roll(a, shift, axis=1)) for shift in shifts)
        return Errors(*np.mean([row(library, precision, each) for each in turned], axis=0))

    return mean_errors


def tall(a: Array) -> Array:
    """Twice as tall, with singular values in the same proportions."""
    return np.asfortranarray(np.vstack([a / 2, a[::-1] / 2]))


def real_workspace(a: Array, length: int) -> list[Argument]:
    return [np.zeros(length, a.real.dtype)] if np.iscomplexobj(a) else []


def decompose(library: Library, routine: str, jobs: str, a: Array, last: list[Argument]) -> Errors:
    (m, n), order = a.shape, min(a.shape)
    u, vt = np.zeros((m, order), a.dtype, "F"), np.zeros((order, n), a.dtype, "F")
    values = np.zeros(order, a.real.dtype)
    arguments: list[Argument] = [*jobs, m, n, a.copy("F"), m, values, u, m, vt, order]
    library.call_with_workspace(routine, arguments, [a.dtype], last)
    return errors_of(a, u, values, vt.conj().T)


def divide_and_conquer(library: Library, precision: str, a: Array) -> Errors:
    order = min(a.shape)
    last = [*real_workspace(a, order * (7 * order + 7)), np.zeros(8 * order, "i4")]
    return decompose(library, precision + "gesdd", "S", a, last)


def gesdd(library: Library, precision: str, a: Array) -> Errors:
    return divide_and_conquer(library, precision, a)


def gesdd_tall(library: Library, precision: str, a: Array) -> Errors:
    return divide_and_conquer(library, precision, tall(a))


def gesvd_wide(library: Library, precision: str, a: Array) -> Errors:
    return decompose(library, precision + "gesvd", "SS", tall(a).T, real_workspace(a, 5 * len(a)))


def bdsdc(library: Library, precision: str, a: Array) -> Errors:
    """Between gebrd, and ormbr for U and orgbr for V."""
    # These routines leave it to their caller to stay clear of overflow.
    a = a / 2 ** (np.frexp(abs(a).max())[1] - 1).item()
    n, reduced, real = len(a), a.copy("F"), a.real.dtype
    (d, e), (tauq, taup) = np.zeros((2, n), real), np.zeros((2, n), a.dtype)
    u, vt = np.zeros((n, n), real, "F"), np.zeros((n, n), real, "F")
    prefix = precision + ("un" if np.iscomplexobj(a) else "or")

    def call(routine: str, *arguments: Argument) -> None:
        library.call_with_workspace(routine, arguments, [a.dtype])

    call(precision + "gebrd", n, n, reduced, n, d, e, tauq, taup)
    work, iwork = np.zeros(n * (3 * n + 4), real), np.zeros(8 * n, "i4")
    routine = "sbdsdc" if real.itemsize == 4 else "dbdsdc"
    library.call(routine, "U", "I", n, d, e, u, n, vt, n, work, iwork, work, iwork)
    left = u.astype(a.dtype)
    call(prefix + "mbr", "Q", "L", "N", n, n, n, reduced, n, tauq, left, n)
    call(prefix + "gbr", "P", n, n, n, reduced, n, taup)
    return errors_of(a, left, d, (widened(vt) @ widened(reduced)).conj().T)


def gelsd(library: Library, precision: str, a: Array) -> Errors:
    """The backward error where there is a solution, and otherwise that of the normal equations."""
    a, count, real = tall(a), 4, a.real.dtype
    (m, n), unit = a.shape, 2.0 ** np.floor(np.log2(float(abs(a).max())))
    scaled, epsilon = widened(a) / unit, float(np.finfo(real).eps)
    sides = np.hstack([scaled @ gaussian(n, count, a.dtype), gaussian(m, count, a.dtype)])
    b = np.asfortranarray(sides / abs(sides).max(axis=0) * (unit / m), a.dtype)
    x, cutoff, rank = b.copy("F"), np.array([n * epsilon], real), np.zeros(1, "i4")
    arguments: list[Argument] = [m, n, 2 * count, a.copy("F"), m, x, m, np.zeros(n, real)]
    last = [*real_workspace(a, 200 * n + 4000), np.zeros(50 * n, "i4")]
    library.call_with_workspace(precision + "gelsd", [*arguments, cutoff, rank], [a.dtype], last)

    norm, solutions, sides = np.linalg.norm, widened(x[:n]), widened(b) / unit
    misfit = scaled @ solutions - sides
    roundoffs = (norm(scaled) * norm(solutions, axis=0) + norm(sides, axis=0)) * epsilon / 2
    slant = norm(scaled.conj().T @ misfit, axis=0) / norm(scaled)
    return Errors(
        float((norm(misfit, axis=0) / roundoffs)[:count].max()),
        float((slant / roundoffs)[count:].max()),
    )


ROWS = [over_column_orders(row) for row in (gesdd, gesdd_tall, gesvd_wide, bdsdc, gelsd)]
