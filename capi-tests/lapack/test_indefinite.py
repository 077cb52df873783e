"""Symmetric and Hermitian indefinite systems: rook pivoting, packed storage and inverses."""

import numpy as np
import pytest
from kit import (
    REAL,
    TYPES,
    Work,
    array,
    call,
    eps,
    largest,
    raised_flags,
    random,
    threads,
    wide,
    zeros,
)

KINDS = pytest.mark.parametrize("kind", ["ssy", "dsy", "csy", "zsy", "che", "zhe"])
TRIANGLES = pytest.mark.parametrize("uplo", "LU")
ORDERS = [0, 1, 2, 5, 23, 61, 170]


def mirrored(kind, a):
    return a.conj().T if kind[1] == "h" else a.T


def matrix(kind, n):
    """Its small diagonal and graded rows make the rook go far."""
    a = random(kind[0], n, n) * np.random.default_rng(n).uniform(0.2, 1, n)
    a[np.diag_indices(n)] *= np.arange(n) % 3 == 0
    return array(kind[0], a + mirrored(kind, a))


def triangle(uplo, n):
    return np.tri(n, dtype=bool) if uplo == "L" else np.tri(n, dtype=bool).T


def stored(kind, uplo, a):
    return array(kind[0], np.where(triangle(uplo, len(a)), a, np.nan))


def packed(uplo, a):
    return a.T[triangle(uplo, len(a)).T].copy()


def factored(kind, uplo, a, variant=""):
    n, factors, pivots = len(a), stored(kind, uplo, a), zeros("i", len(a))
    assert call(f"{kind}trf{variant}", uplo, n, factors, max(n, 1), pivots, Work(kind[0])) == 0
    assert raised_flags() == 0
    return factors, pivots


def assert_solves(kind, a, x, b):
    scale = (len(a) + 1) * largest(a) * largest(x)
    assert largest(wide(a) @ wide(x) - b) <= 8 * eps(kind[0]) * scale


@KINDS
@TRIANGLES
@pytest.mark.parametrize("variant", ["", "_rook"])
def test_the_factors_solve_and_invert(kind, uplo, variant):
    for n in ORDERS:
        a, lead = matrix(kind, n), max(n, 1)
        factors, pivots = factored(kind, uplo, a, variant)
        for count in (1, 9):
            x = random(kind[0], n, count)
            assert call(f"{kind}trs{variant}", uplo, n, count, factors, lead, pivots, x, lead) == 0
            assert_solves(kind, a, x, random(kind[0], n, count))
        assert call(f"{kind}tri{variant}", uplo, n, factors, lead, pivots, zeros(kind[0], n)) == 0
        assert np.array_equal(np.isnan(factors), ~triangle(uplo, n))
        inverse = np.where(triangle(uplo, n), factors, mirrored(kind, factors))
        assert np.array_equal(inverse, mirrored(kind, inverse))
        assert_solves(kind, a, inverse, np.eye(n))


@TRIANGLES
@pytest.mark.parametrize("count", [4, 16, 61, 128])
def test_many_threads_share_the_rooks_search_and_the_inverse(uplo, count):
    n = 1100
    a, x = matrix("dsy", n), random("d", n, 2)
    with threads(count):
        factors, pivots = factored("dsy", uplo, a, "_rook")
        assert call("dsytri_rook", uplo, n, factors, n, pivots, zeros("d", n)) == 0
    inverse = np.where(triangle(uplo, n), factors, factors.T)
    assert largest(inverse @ (a @ x) - x) <= 8 * n * eps("d") * largest(a) * largest(inverse)


@KINDS
@TRIANGLES
def test_rook_pivoting_bounds_the_triangle_and_rk_separates_it(kind, uplo):
    for n in ORDERS[1:]:
        a = matrix(kind, n)
        factors, beside, pivots = stored(kind, uplo, a), zeros(kind[0], n), zeros("i", n)
        assert call(f"{kind}trf_rk", uplo, n, factors, n, beside, pivots, Work(kind[0])) == 0
        order = np.arange(n)
        for at in range(n) if uplo == "L" else reversed(range(n)):
            order[[at, abs(pivots[at]) - 1]] = order[[abs(pivots[at]) - 1, at]]
        unit = wide(np.tril(factors, -1) if uplo == "L" else np.triu(factors, 1)) + np.eye(n)
        off = np.diag(beside[:-1], -1) if uplo == "L" else np.diag(beside[1:], 1)
        d = np.diag(np.diag(factors)) + off + mirrored(kind, off)
        error = unit @ d @ mirrored(kind, unit) - a[np.ix_(order, order)]
        assert largest(error) <= 8 * n * eps(kind[0]) * largest(a)
        # 1 / (1 - threshold), and complex sizes are measured within a factor of √2.
        assert largest(unit) <= 2.79 * (2 if kind[0] in "cz" else 1)


@KINDS
@TRIANGLES
def test_packed_and_full_storage_solve_at_every_scale(kind, uplo):
    real, packed_kind = np.finfo(TYPES[REAL[kind[0]]]), kind[:2] + "p"
    for n in ORDERS[1:]:
        for scale in (1, real.tiny / 4, real.max / 2**12):
            a = array(kind[0], matrix(kind, n) * scale)
            b = array(kind[0], wide(a) @ random(kind[0], n, 7) / n)
            x, y, pivots = b.copy("F"), b.copy("F"), zeros("i", n)
            full = stored(kind, uplo, a)
            assert call(f"{kind}sv", uplo, n, 7, full, n, pivots, x, n, Work(kind[0])) == 0
            assert call(f"{packed_kind}sv", uplo, n, 7, packed(uplo, a), pivots, y, n) == 0
            # Subnormal numbers have fewer digits.
            slack = max(1, float(real.tiny / scale) * n)
            for solution in (x, y):
                residual = largest(wide(a) @ wide(solution) - b) / float(scale)
                assert residual <= 8 * (n + 1) * eps(kind[0]) * largest(solution) * slack


@KINDS
@TRIANGLES
def test_a_nan_pivot_is_reported_and_the_record_stays_whole(kind, uplo):
    for n, at in [(1, 0), (4, 0), (4, 3), (60, 0), (60, 31), (60, 59)]:
        a = array(kind[0], np.diag(np.arange(1.0, n + 1)))
        a[at, at] = np.nan
        work = Work(kind[0])
        for routine, head, tail in [
            (f"{kind[:2]}ptrf", [packed(uplo, a)], []),
            (f"{kind}trf_rook", [a.copy("F"), n], [work]),
            (f"{kind}trf_rk", [a.copy("F"), n, zeros(kind[0], n)], [work]),
        ]:
            pivots = zeros("i", n + 2)
            assert call(routine, uplo, n, *head, pivots[1:], *tail) == at + 1
            assert pivots.tolist() == [0, *range(1, n + 1), 0]


@TRIANGLES
def test_singular_factors_are_not_inverted(uplo):
    a, pivots = array("d", np.diag([1, 0, 2, 0, 3])), array("i", range(1, 6))
    assert call("dsytri2", uplo, 5, a, 5, pivots, Work("d")) == (2 if uplo == "L" else 4)
    assert np.array_equal(a, np.diag([1, 0, 2, 0, 3]))
