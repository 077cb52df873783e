"""Least squares by orthogonal factorizations."""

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


def gelsy(precision, a, b, rcond, fixed=()):
    """The solution, the rank, the order of the columns, and the factors."""
    (m, n), sides = a.shape, b.shape[1]
    a, x = (
        array(precision, a),
        array(precision, np.vstack([b, np.full((max(n - m, 1), sides), np.nan)])),
    )
    order, rank = array("i", np.isin(np.arange(n), fixed)), array("i", [-1])
    rwork = [zeros(REAL[precision], 2 * n)] * (precision in "cz")
    arguments = m, n, sides, a, max(m, 1), x, len(x), order, rcond, rank, Work(precision), *rwork
    assert call(precision + "gelsy", *arguments) == 0
    return x[:n], int(rank[0]), order, a


def of_rank(precision, m, n, rank):
    """With singular values from 1 to 3."""
    u = np.linalg.qr(wide(random(precision, m, rank)))[0]
    v = np.linalg.qr(wide(random(precision, n, rank, seed=1)))[0]
    return u * np.linspace(1, 3, rank) @ v.conj().T


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize(
    ("m", "n", "rank", "sides", "count"),
    [
        (1, 1, 1, 1, 1),
        (2, 7, 2, 2, 1),
        (7, 4, 2, 1, 1),
        (90, 80, 79, 40, 1),
        (70, 300, 70, 1, 2),
        (150, 260, 101, 90, 61),
        (700, 110, 110, 3, 2),
        (700, 110, 57, 30, 5),
    ],
)
def test_the_solution_is_the_shortest_of_least_residual(precision, m, n, rank, sides, count):
    a, b = of_rank(precision, m, n, rank), random(precision, m, sides)
    expected = np.linalg.pinv(a, 1e-3) @ b
    for fixed in [], [n // 2]:
        with threads(count):
            x, got_rank, order, factors = gelsy(precision, a, b, 1e-4, fixed)
        assert not raised_flags() and got_rank == rank
        assert largest(x - expected) < 200 * eps(precision) * largest(expected)
        assert sorted(order - 1) == list(range(n)) and list(order[: len(fixed)] - 1) == fixed
        values = np.linalg.svd(np.triu(wide(factors[:rank, :rank])), compute_uv=False)
        assert largest(values[::-1] - np.linspace(1, 3, rank)) < 200 * eps(precision)


@pytest.mark.parametrize("precision", "sdcz")
def test_the_rank_follows_the_condition_and_not_the_diagonal(precision):
    # Kahan's matrix, whose columns stay in order and whose diagonal hides its condition.
    n, c = 40, 0.4
    a = np.diag((1 - c * c) ** (np.arange(n) / 2)) @ (np.eye(n) - c * np.triu(np.ones((n, n)), 1))
    phases = np.exp(1j * np.arange(n)) if precision in "cz" else (-1) ** np.arange(n)
    a = phases[:, None] * a * phases * 0.999 ** np.arange(n)
    rank = gelsy(precision, a, np.ones((n, 1)), 1e-3)[1]
    assert 500 < np.linalg.cond(a[:rank, :rank]) < 5000


@pytest.mark.parametrize("precision", "sdcz")
def test_zero_and_empty_matrices_have_no_rank(precision):
    x, rank, *_ = gelsy(precision, np.zeros((3, 5)), np.ones((3, 2)), 0.0)
    assert not raised_flags() and rank == 0 and not x.any()
    assert gelsy(precision, np.zeros((0, 5)), np.ones((0, 2)), 0.0)[1] == 0
    x, rank, *_ = gelsy(precision, np.diag([2, 0, 4]), np.ones((3, 1)), 0.0)
    assert not raised_flags() and rank == 2 and x.ravel().tolist() == [0.5, 0, 0.25]


@pytest.mark.parametrize("shape", [(5, 4), (4, 9), (300, 40)])
@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_what_is_not_finite_shows_in_the_solution(shape, special):
    for col in 0, 3:
        a = random("d", *shape)
        a[2, col] = special
        assert not np.isfinite(gelsy("d", a, np.ones((len(a), 1)), 1e-8)[0]).all()


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize("routine", ["gels", "gelsy"])
def test_undoing_two_scalings_keeps_small_components(precision, routine):
    limits = np.finfo(TYPES[precision])
    top, bottom = limits.maxexp - 1, limits.minexp - 10
    for of_a, of_b in (
        (top, [top, top + bottom]),
        (bottom, [bottom, bottom - 5]),
        (bottom, [-20, bottom]),
    ):
        a, b = array(precision, np.eye(2) * 2.0**of_a), array(precision, np.exp2([of_b]).T)
        if routine == "gels":
            assert call(precision + "gels", "N", 2, 2, 1, a, 2, b, 2, Work(precision)) == 0
        else:
            b = gelsy(precision, a, b, 1e-6)[0]
        assert not raised_flags()
        assert b.ravel().tolist() == [2.0 ** (exponent - of_a) for exponent in of_b]


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_one_bad_right_hand_side_spoils_no_other(special):
    a, b = array("d", 2 * np.eye(3)), array("d", [[special, 2], [1, 4], [1, 6]])
    assert gelsy("d", a, b, 1e-8)[0][:, 1].tolist() == [1, 2, 3]
    assert call("dgels", "N", 3, 3, 2, a, 3, b, 3, Work("d")) == 0
    assert b[:, 1].tolist() == [1, 2, 3]
