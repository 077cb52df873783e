"""Tridiagonal systems."""

import numpy as np
import pytest
from kit import REAL, TYPES, array, call, eps, largest, raised_flags, random, threads, wide, zeros

pytestmark = pytest.mark.parametrize("p", "sdcz")

# Orders around the tiles' edges, and counts of right-hand sides around the lanes.
SHAPES = [(n, sides) for n in (1, 2, 3, 5, 10, 19, 67) for sides in (1, 2, 8, 19)]
OPERATIONS = {"N": lambda a: a, "T": np.transpose, "C": lambda a: a.conj().T}


def dense(below, main, above):
    return np.diag(wide(below), -1) + np.diag(wide(main)) + np.diag(wide(above), 1)


def general(p, n):
    return [
        random(p, max(n - 1, 0), seed=1),
        random(p, n, seed=2),
        random(p, max(n - 1, 0), seed=3),
    ]


def definite(p, n):
    return array(REAL[p], 4 + random(REAL[p], n)), random(p, max(n - 1, 0))


def assert_solves(p, a, x, b):
    n = len(a)
    assert largest(a @ wide(x[:n]) - b[:n]) <= 16 * eps(p) * largest(a) * largest(x[:n])
    assert np.array_equal(x[n:], b[n:])


def test_gtsv_leaves_the_solution_and_the_u_of_gttrf(p):
    for n, sides in SHAPES:
        (dl, d, du), factors, b = general(p, n), general(p, n), random(p, n + 3, sides)
        a, x, fill = dense(dl, d, du), b.copy("F"), zeros(p, max(n - 2, 0))
        assert call(p + "gtsv", n, sides, dl, d, du, x, n + 3) == 0
        assert not raised_flags()
        assert_solves(p, a, x, b)
        assert call(p + "gttrf", n, *factors, fill, zeros("i", n)) == 0
        assert np.array_equal(np.r_[dl[: len(fill)], d, du], np.r_[fill, factors[1], factors[2]])


@pytest.mark.parametrize("trans", "NTC")
def test_gttrs_solves_from_the_factors(p, trans):
    for n, sides in SHAPES:
        factors, b = (
            [*general(p, n), zeros(p, max(n - 2, 0)), zeros("i", n)],
            random(p, n + 1, sides),
        )
        a, x = dense(*factors[:3]), b.copy("F")
        assert call(p + "gttrf", n, *factors) == 0
        assert not raised_flags()
        assert call(p + "gttrs", trans, n, sides, *factors, x, n + 1) == 0
        assert not raised_flags()
        assert_solves(p, OPERATIONS[trans](a), x, b)


def test_ptsv_and_pttrs_solve_with_either_triangle(p):
    for n, sides in SHAPES:
        (d, e), b = definite(p, n), random(p, n + 2, sides)
        a, x = dense(e, d, e.conj()), b.copy("F")
        assert call(p + "ptsv", n, sides, d, e, x, n + 2) == 0
        assert not raised_flags()
        assert_solves(p, a, x, b)
        x = b.copy("F")
        assert call(p + "pttrs", *["U"] * (p in "cz"), n, sides, d, e, x, n + 2) == 0
        assert_solves(p, a.T, x, b)


def test_threads_change_no_bit(p):
    n, sides, results = 1500, 136, []
    for count in (1, 4, 61):
        x, y = random(p, n, sides), random(p, n, sides)
        with threads(count):
            assert call(p + "gtsv", n, sides, *general(p, n), x, n) == 0
            assert call(p + "ptsv", n, sides, *definite(p, n), y, n) == 0
        results.append(np.r_[x, y])
    assert all(np.array_equal(results[0], other) for other in results[1:])


@pytest.mark.parametrize("sides", [1, 9])
def test_subnormal_and_huge_pivots(p, sides):
    n, limits = 30, np.finfo(TYPES[p])
    for scale in (float(limits.tiny) / 64, float(limits.max) / 16):
        d, e = definite(p, n)
        b = dense(e, d, e.conj()) @ np.ones((n, sides)) * scale
        d, e, x, y = (
            array(REAL[p], wide(d) * scale),
            array(p, wide(e) * scale),
            array(p, b),
            array(p, b),
        )
        assert call(p + "gtsv", n, sides, e.copy(), array(p, d), e.conj().copy(), x, n) == 0
        assert not raised_flags()
        assert call(p + "ptsv", n, sides, d, e, y, n) == 0
        assert not raised_flags()
        assert largest(np.r_[x, y] - 1) < 256 * eps(p)


@pytest.mark.parametrize("at", [0, 6, 11])
def test_bad_pivots_give_their_index(p, at):
    for bad in (0, -1, np.nan):
        (d, e), x = definite(p, 12), random(p, 12, 2)
        d[at] = bad
        assert call(p + "ptsv", 12, 2, d, e, x, 12) == at + 1
        assert np.isnan(bad) or not raised_flags()
        assert np.array_equal(x, random(p, 12, 2))
    dl, d, du = general(p, 12)
    d[at], dl[at : at + 1], du[max(at - 1, 0) : at] = 0, 0, 0
    assert call(p + "gtsv", 12, 1, dl.copy(), d.copy(), du.copy(), random(p, 12), 12) == at + 1
    assert not raised_flags()
    assert call(p + "gttrf", 12, dl, d, du, zeros(p, 10), zeros("i", 12)) == at + 1
    assert not raised_flags()


def test_empty_systems_touch_nothing(p):
    assert call(p + "gtsv", 0, 3, None, None, None, None, 1) == 0
    assert call(p + "gttrf", 0, None, None, None, None, None) == 0
    assert call(p + "gttrs", "T", 0, 3, None, None, None, None, None, None, 1) == 0
    assert call(p + "ptsv", 0, 3, None, None, None, 1) == 0
    assert call(p + "gtsv", 5, 0, *general(p, 5), None, 5) == 0
