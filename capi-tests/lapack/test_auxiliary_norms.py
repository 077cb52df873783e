"""The norms of every storage, and sums of squares."""

import ctypes
from fractions import Fraction

import numpy as np
import pytest
from kit import REAL, TYPES, array, eps, invoke, raised_flags, random, threads, wide, zeros

NORMS = "M1OIFE"


def expected_norm(norm, a):
    sizes = np.abs(wide(a))
    values = {"M": sizes, "1": sizes.sum(0), "O": sizes.sum(0), "I": sizes.sum(1)}
    return values[norm].max(initial=0) if norm in values else np.sqrt((sizes**2).sum())


def band_storage(a, below, above):
    stored = np.full((below + above + 2, a.shape[1]), np.nan, a.dtype, order="F")
    rows, cols = np.nonzero(np.triu(np.tril(np.ones(a.shape), above), -below))
    stored[above + rows - cols, cols] = a[rows, cols]
    return stored


def storages(precision, a, k):
    """Each routine, its arguments after the flag, and the matrix that they stand for."""
    n, work = len(a), zeros(REAL[precision], len(a))

    def full(matrix, kept):
        padded = np.vstack([np.where(kept, matrix, np.nan), np.full(matrix.shape[1], np.nan)])
        return array(precision, padded), len(padded)

    def banded(matrix, below, above):
        return band_storage(matrix, below, above), below + above + 2

    yield "lange", (n, n, *full(a, True), work), a
    yield "lanhs", (n, *full(a, np.triu(np.ones((n, n)), -1)), work), np.triu(a, -1)
    yield "langb", (n, k, 1, *banded(a, k, 1), work), np.triu(np.tril(a, 1), -k)
    dl, d, du = (np.diag(a, offset).copy() for offset in (-1, 0, 1))
    yield "langt", (n, dl, d, du), np.triu(np.tril(a, 1), -1)
    tridiagonal = np.diag(d.real) + np.diag(dl, -1) + np.diag(dl, 1)
    yield "lanst" if precision in "sd" else "lanht", (n, d.real.copy(), dl), tridiagonal

    for uplo, cut in ("U", np.triu), ("L", np.tril):
        kept, widths = cut(np.ones((n, n), bool)), (0, k) if uplo == "U" else (k, 0)
        strict = cut(a) - np.diag(d)
        forms = [("sy", "sp", "sb", (), strict + strict.T + np.diag(d), d)]
        forms += [("tr", "tp", "tb", ("N",), cut(a), d)]
        forms += [("tr", "tp", "tb", ("U",), strict + np.eye(n), np.nan)]
        if precision in "cz":
            unread = d.copy()
            unread.imag = np.nan
            forms += [("he", "hp", "hb", (), strict + strict.T + np.diag(d.real), unread)]
        for dense, packed, band, diag, meant, diagonal in forms:
            given, sizes = a.copy(), (n, n) if diag else (n,)
            np.fill_diagonal(given, diagonal)
            yield "lan" + dense, (uplo, *diag, *sizes, *full(given, kept), work), meant
            yield "lan" + packed, (uplo, *diag, n, given.T[kept.T], work), meant
            near = np.triu(np.tril(meant, k), -k)
            yield "lan" + band, (uplo, *diag, n, k, *banded(given, *widths), work), near
        for part in a[: n // 2 + 1], a[:, : n // 2 + 1]:
            meant = cut(part).copy()
            np.fill_diagonal(meant, 1)
            stored = full(part, cut(np.ones(part.shape)))
            yield "lantr", (uplo, "U", *part.shape, *stored, work), meant


def norm_of(precision, routine, norm, arguments):
    result = ctypes.c_float if precision in "sc" else ctypes.c_double
    return invoke(precision + routine, norm, *arguments, result=result)


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize(("n", "k"), [(1, 0), (2, 3), (7, 2), (45, 20)])
def test_each_storage_gives_the_norms_of_its_matrix(precision, n, k):
    for routine, arguments, meant in storages(precision, random(precision, n, n), k):
        for norm in NORMS:
            got = norm_of(precision, routine, norm, arguments)
            assert not raised_flags()
            assert got == pytest.approx(expected_norm(norm, meant), 4 * n * eps(precision)), routine


@pytest.mark.parametrize(("precision", "count"), [("d", 2), ("c", 61)])
def test_threads_share_the_norms(precision, count):
    with threads(count):
        for routine, arguments, meant in storages(precision, random(precision, 400, 400), 300):
            for norm in "M1IF":
                got = norm_of(precision, routine, norm, arguments)
                assert got == pytest.approx(expected_norm(norm, meant), 50 * eps(precision))


@pytest.mark.parametrize("precision", "sdcz")
def test_norms_hold_at_every_scale(precision):
    limits, a = np.finfo(TYPES[precision]), np.round(8 * random(precision, 12, 12))
    ends = [limits.minexp - 10, limits.minexp, limits.maxexp - 9]
    middles = [half + step for half in (limits.minexp // 2, limits.maxexp // 2) for step in (-9, 0)]
    caps = [
        sign * (limits.maxexp // 2 - limits.nmant - step) for sign in (1, -1) for step in (2, 5)
    ]
    for exponent in ends + middles + caps:
        scale = 2.0**exponent
        plain, scaled = storages(precision, a, 3), storages(precision, a * scale, 3)
        for (routine, _, meant), (_, arguments, _) in zip(plain, scaled, strict=True):
            if routine in ("lantr", "lantp", "lantb") and arguments[1] == "U":
                continue
            for norm in "M1IF":
                got = norm_of(precision, routine, norm, arguments)
                assert not raised_flags(), (routine, norm, exponent)
                allowed = 20 * max(eps(precision), float(limits.smallest_subnormal) / scale)
                assert got / scale == pytest.approx(expected_norm(norm, meant), allowed), routine


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize("special", [np.inf, np.nan])
def test_infinity_and_nan_reach_every_norm(precision, special):
    a = random(precision, 20, 20)
    a[3, 4] = a[4, 3] = special
    with np.errstate(invalid="ignore"):
        for routine, arguments, _ in storages(precision, a, 10):
            for norm in "M1IF":
                np.testing.assert_equal(norm_of(precision, routine, norm, arguments), special)


def test_empty_matrices_have_zero_norms():
    for norm in NORMS:
        assert norm_of("d", "lansy", norm, ("U", 0, None, 1, None)) == 0
        assert norm_of("z", "lantr", norm, ("U", "U", 3, 0, None, 3, None)) == 0
        assert norm_of("s", "langt", norm, (0, None, None, None)) == 0


@pytest.mark.parametrize("precision", "sdcz")
def test_a_sum_of_squares_keeps_both_its_terms(precision):
    limits, real = np.finfo(TYPES[precision]), REAL[precision]
    exponents = np.linspace(limits.minexp - 9, limits.maxexp - 5, 41).astype(int).tolist()
    digits = np.round(8 * random(precision, 18))
    squares = Fraction(float((np.abs(wide(digits[::2])) ** 2).sum().round()))
    for own in exponents:
        for before, step in (own - 2, 2), (own + 1, -2), (0, 2), (exponents[0], 2):
            scale, total = array(real, [2.0**before]), array(real, [3])
            invoke(precision + "lassq", 9, digits * 2.0**own, step, scale, total)
            assert not raised_flags()
            got = Fraction(float(scale[0])) ** 2 * Fraction(float(total[0]))
            expected = 3 * Fraction(4) ** before + squares * Fraction(4) ** own
            assert abs(got / expected - 1) < 4 * eps(precision), (own, before)


@pytest.mark.parametrize("special", [np.inf, np.nan])
def test_a_sum_of_squares_keeps_infinity_and_nan(special):
    for x, scale, total in (special, 1, 1), (1, special, 1), (1, 1, special), (special, 0, 1):
        scale, total = array("d", [scale]), array("d", [total])
        invoke("dlassq", 2, array("d", [1, x]), 1, scale, total)
        np.testing.assert_equal(scale[0] * np.sqrt(total[0]), special)
