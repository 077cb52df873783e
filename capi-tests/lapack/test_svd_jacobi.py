"""gesvj: its options, and the relative accuracy that is its purpose."""

import itertools

import numpy as np
import pytest
from kit import (
    REAL,
    TYPES,
    array,
    call,
    eps,
    largest,
    loss_of_orthogonality,
    raised_flags,
    random,
    threads,
    wide,
    zeros,
)


def gesvj(p, a, jobs="GUV", v=None, ctol=0.0):
    """Gives info, what A has become, the values, V and the six statistics."""
    (m, n), a = a.shape, array(p, a)
    v, s = zeros(p, n, n) if v is None else array(p, v), zeros(REAL[p], n)
    reals = zeros(REAL[p], max(6, n if p in "cz" else m + n))
    reals[0] = ctol
    work = [zeros(p, m + n + 1), m + n + 1] * (p in "cz") + [reals, len(reals)]
    given = m, n, a, max(m, 1), s, len(v), None if jobs[2] == "N" else v, max(len(v), 1)
    return call(p + "gesvj", *jobs, *given, *work), a, s, v, reals[:6]


def extended(a):
    return a.astype(np.promote_types(a.dtype, np.longdouble))


def true_values(a):
    """By plain Jacobi rotations with a longer mantissa and exponent."""
    columns, is_done = list(extended(a).T), False
    while not is_done:
        is_done = True
        for i, j in itertools.combinations(range(len(columns)), 2):
            x, y = columns[i], columns[j]
            xx, yy, xy = np.vdot(x, x).real, np.vdot(y, y).real, np.vdot(x, y)
            if abs(xy) > 1e-18 * np.sqrt(xx * yy):
                cotangent, y, is_done = (yy - xx) / (2 * abs(xy)), y * (abs(xy) / xy), False
                t = np.copysign(1, cotangent) / (abs(cotangent) + np.hypot(1, cotangent))
                columns[i], columns[j] = (x - t * y) / np.hypot(1, t), (y + t * x) / np.hypot(1, t)
    return np.sort([np.sqrt(np.vdot(x, x).real) for x in columns])[::-1]


def check(p, a, outcome):
    """Every row of A is reproduced to its own accuracy."""
    info, u, s, v, statistics = outcome
    a, rank, unit = extended(array(p, a)), int(statistics[1]), 20 * np.sqrt(len(a)) * eps(p)
    assert info == 0
    assert rank == np.count_nonzero(s)
    assert (s[:-1] >= s[1:]).all()
    assert max(loss_of_orthogonality(u[:, :rank]), loss_of_orthogonality(v)) <= unit
    misfit = np.abs(u * (extended(s) * statistics[0]) @ v.conj().T - a).max(axis=1)
    assert (misfit <= 4 * unit * np.abs(a).max(axis=1) + np.finfo(s.dtype).tiny * eps(p)).all()


@pytest.mark.parametrize("p", "sdcz")
def test_graded_columns_and_rows_keep_every_value(p):
    limits, n = np.finfo(TYPES[p]), 14
    b, order = wide(random(p, n, n)) + 4 * np.eye(n), np.random.default_rng(1).permutation(n)
    spreads = [2, limits.nmant // 2, limits.nmant - 9, limits.nmant, 3 * limits.nmant]
    grades = [np.exp2(np.linspace(spread / 2, -spread / 2, n))[order] for spread in spreads]
    whole_range = np.exp2(np.linspace(limits.maxexp - 6, limits.minexp + 9, n))[order]
    matrices = [b * grade for grade in [*grades, whole_range]] + [b * g[:, None] for g in grades]
    for a in (array(p, a) for a in matrices):
        outcome = gesvj(p, a)
        assert not raised_flags()
        check(p, a, outcome)
        assert largest(outcome[2] / true_values(a) - 1) <= 30 * eps(p)


@pytest.mark.parametrize("count", [1, 2, 61])
@pytest.mark.parametrize("p", "sdcz")
def test_large_matrices_on_any_threads(p, count):
    plain = random(p, 170, 131)
    for a in plain, plain * eps(p) ** np.linspace(0, 2, 131):
        with threads(count):
            first, second = gesvj(p, a), gesvj(p, a)
        check(p, a, first)
        assert all(map(np.array_equal, first, second))


@pytest.mark.parametrize("p", "sdcz")
def test_dependent_columns_and_equal_values_converge(p):
    for n in 1, 2, 3, 8, 40:
        b, index = wide(random(p, n, n)), np.arange(n)
        few_rows, few_cols = b * (index <= n // 2)[:, None], b * (index % 3 == 0)
        low_rank = np.outer(b[0], b[-1])
        for a in few_rows, few_cols, low_rank, np.ones((n + 2, n)), np.linalg.qr(b)[0]:
            check(p, a, gesvj(p, a))
        assert gesvj(p, few_cols)[4][1] == len(index[::3])
        info, u, s, v, statistics = gesvj(p, zeros(p, n + 1, n))
        assert (info, largest(s), list(statistics)) == (0, 0, [1, 0, 0, 0, 0, 0])
        assert loss_of_orthogonality(u) == loss_of_orthogonality(v) == 0


@pytest.mark.parametrize("p", "sdcz")
def test_the_options(p):
    for m, n in (7, 5), (45, 33):
        a, unit = random(p, m, n), 50 * eps(p)
        _, u, s, v, statistics = gesvj(p, a)
        assert list(statistics[:3]) == [1, n, n]
        assert 1 <= statistics[3] <= 8
        assert statistics[4] < np.sqrt(eps(p))
        assert largest(gesvj(p, a, "GNN")[1] - u * s) <= unit
        given = random(p, 2 * m, n)
        assert largest(gesvj(p, a, "GUA", given)[3] - wide(given) @ v) <= unit
        for ctol in 1.0, 1000.0:
            info, loose, *_ = gesvj(p, a, "GCN", ctol=ctol)
            assert info == 0
            assert loss_of_orthogonality(loose) <= (ctol + 8) * eps(p)
        check(p, np.tril(a), gesvj(p, a, "LUV"))
        check(p, np.triu(a), gesvj(p, a, "UUV"))


@pytest.mark.parametrize("p", "sdcz")
def test_values_beyond_the_range_come_with_a_scale(p):
    limits = np.finfo(TYPES[p])
    for n in 1, 4, 20:
        for size in float(limits.max), float(limits.smallest_subnormal) * 1000:
            a = array(p, wide(random(p, 24, n)) * size)
            outcome = gesvj(p, a)
            assert not raised_flags()
            check(p, a, outcome)
            assert list(outcome[4][1:3]) == [n, n if size > 1 else 0]
            assert outcome[4][0] != 1


@pytest.mark.parametrize("p", "sdcz")
def test_empty_and_infinite_matrices(p):
    assert gesvj(p, zeros(p, 0, 0))[0] == gesvj(p, zeros(p, 3, 0))[0] == 0
    for bad in np.nan, np.inf:
        a = random(p, 9, 4)
        a[8, 3] = bad
        info, _, s, *_ = gesvj(p, a)
        assert info == -6
        assert np.isnan(s).all()
