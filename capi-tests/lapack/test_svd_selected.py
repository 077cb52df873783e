"""gesvdx and bdsvdx: the chosen values, with right and orthonormal vectors."""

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
    loss_of_orthogonality,
    raised_flags,
    random,
    threads,
    wide,
    zeros,
)

KINDS = ["random", "graded", "low rank", "zero columns", "clusters", "zero"]


def matrix(p, kind, m, n):
    a, order = wide(random(p, m, n)), min(m, n)
    if kind == "graded":
        a = a * eps(p) ** np.linspace(0, 3, n) * eps(p) ** np.linspace(1, 0, m)[:, None] / eps(p)
    if kind == "low rank":
        a = a[:, : min(2, order)] @ a[: min(2, order)]
    if kind == "zero columns":
        a[:, ::3] = 0
    if kind == "clusters":
        u, _, vt = np.linalg.svd(a, full_matrices=False)
        a = u * 0.5 ** (np.arange(order) // 7) @ vt
    return array(p, 0 * a if kind == "zero" else a)


def gesvdx(p, a, choice, jobs="VV", lwork=None):
    """`choice` is a pair of ranks or of values, or None for all."""
    (m, n), order = a.shape, min(a.shape)
    letter = "A" if choice is None else "I" if isinstance(choice[0], int) else "V"
    bounds, ranks = choice if letter == "V" else (0.0, 0.0), choice if letter == "I" else (0, 0)
    most = ranks[1] - ranks[0] + 1 if letter == "I" else order
    u, vt = array(p, np.full((m, most), np.nan)), array(p, np.full((max(most, 1), n), np.nan))
    count, s = array("i", [-1]), zeros(REAL[p], order)
    work = [Work(p)] if lwork is None else [zeros(p, lwork), lwork]
    work += [zeros(REAL[p], 17 * order)] * (p in "cz") + [zeros("i", 12 * order)]
    sides = u if jobs[0] == "V" else None, max(m, 1), vt if jobs[1] == "V" else None, len(vt)
    given = m, n, array(p, a), max(m, 1), *bounds, *ranks
    info = call(p + "gesvdx", *jobs, letter, *given, count, s, *sides, *work)
    return info, s[: count[0]], u[:, : count[0]], vt[: count[0]].conj().T


def bdsvdx(p, uplo, d, e, choice, jobz="V"):
    n, by_rank = len(d), isinstance(choice[0], int)
    chosen = ("I", n, d, e, 0.0, 0.0, *choice) if by_rank else ("V", n, d, e, *choice, 0, 0)
    z = zeros(p, 2 * n, choice[1] - choice[0] + 1 if by_rank else n)
    count, s, work = array("i", [-1]), zeros(p, n), (zeros(p, 14 * n), zeros("i", 12 * n))
    info = call(p + "bdsvdx", uplo, jobz, *chosen, count, s, z, max(2 * n, 1), *work)
    return info, s[: count[0]], z[:n, : count[0]], z[n:, : count[0]]


def check(p, a, ranks, outcome):
    info, s, u, v = outcome
    a, s = wide(a), wide(s)
    values, unit = np.linalg.svd(a, compute_uv=False), 30 * np.sqrt(max(a.shape)) * eps(p)
    assert info == 0
    assert len(s) == ranks[1] - ranks[0] + 1
    assert largest(s - values[ranks[0] - 1 : ranks[1]]) <= unit * values[0]
    assert largest(a @ v - u * s) <= unit * values[0]
    assert largest(a.conj().T @ u - v * s) <= unit * values[0]
    assert max(loss_of_orthogonality(u), loss_of_orthogonality(v)) <= unit


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("p", "sdcz")
def test_every_part_of_a_hard_spectrum(p, kind):
    for m, n in [(1, 1), (4, 4), (3, 9), (19, 17), (70, 75), (150, 60), (50, 140)]:
        a, order = matrix(p, kind, m, n), min(m, n)
        few, middle = max(order // 7, 1), order // 2 + 1
        check(p, a, (1, order), gesvdx(p, a, None))
        for ranks in [(1, few), (order + 1 - few, order), (middle, middle), (few, middle)]:
            check(p, a, ranks, gesvdx(p, a, ranks))


@pytest.mark.parametrize("p", "sdcz")
def test_one_side_or_none_and_the_least_workspace(p):
    a = random(p, 64, 70)
    _, s, u, v = gesvdx(p, a, (3, 9))
    assert np.array_equal(gesvdx(p, a, (3, 9), "VN")[2], u)
    assert np.array_equal(gesvdx(p, a, (3, 9), "NV")[3], v)
    assert np.allclose(gesvdx(p, a, (3, 9), "NN")[1], s, rtol=30 * eps(p), atol=0)
    check(p, a, (3, 9), gesvdx(p, a, (3, 9), lwork=2 * 64 + 70))


@pytest.mark.parametrize("p", "sdcz")
def test_an_interval_is_in_the_scale_of_the_matrix(p):
    a, limits = random(p, 90, 80), np.finfo(TYPES[p])
    values = np.linalg.svd(wide(a), compute_uv=False)
    for scale in 1.0, 2.0 ** (limits.maxexp - 6), 2.0 ** (limits.minexp + 12):
        for first, last in (3, 8), (10, 70):
            bounds = [float(values[k - 1 : k + 1].mean()) * scale for k in (last, first - 1)]
            info, s, u, v = gesvdx(p, a * scale, bounds)
            check(p, a, (first, last), (info, s / scale, u, v))
        assert len(gesvdx(p, a * scale, (0.0, np.inf))[1]) == 80
        assert len(gesvdx(p, a * scale, (20 * scale, float(limits.max)))[1]) == 0


@pytest.mark.parametrize("p", "sd")
def test_each_routine_includes_its_documented_end(p):
    d = array(p, [3, -1, 2, 4])
    assert list(gesvdx(p, np.diag(d), (1.0, 3.0))[1]) == [3, 2]
    assert list(bdsvdx(p, "U", d, zeros(p, 3), (1.0, 3.0))[1]) == [2, 1]


@pytest.mark.parametrize("uplo", "UL")
@pytest.mark.parametrize("p", "sd")
def test_hard_bidiagonal_matrices(p, uplo):
    n, index = 120, np.arange(120)
    noise, ones = random(p, 2, n), np.ones(n)
    glued = np.abs(index % 11 - 5.0) + 1, np.where(index % 11 == 10, eps(p) ** 0.75, 1)
    graded, holes = noise * eps(p) ** (index / 40), np.round(1.2 * noise)
    for d, e in [noise, graded, holes, glued, (ones, 0 * ones), (ones, 3 * eps(p) * ones)]:
        d, e = array(p, d), array(p, e[:-1])
        b = np.diag(d) + np.diag(e, 1 if uplo == "U" else -1)
        for ranks in (1, 15), (50, 61), (105, n), (1, n):
            outcome = bdsvdx(p, uplo, d, e, ranks)
            assert not raised_flags()
            check(p, b, ranks, outcome)


def test_a_few_values_of_a_long_matrix_have_full_relative_accuracy():
    n = 30000
    for first in 1, n - 3:
        info, s, u, v = bdsvdx("d", "U", np.ones(n), np.ones(n - 1), (first, first + 3))
        wanted = 2 * np.sin(np.pi / 2 * (2 * (n - first - np.arange(4)) + 1) / (2 * n + 1))
        assert info == 0
        assert largest(s / wanted - 1) < 1e-12
        assert largest(v + np.vstack([v[1:], np.zeros(4)]) - u * s) < 1e-14
        assert max(loss_of_orthogonality(u), loss_of_orthogonality(v)) < 1e-13


@pytest.mark.parametrize("count", [2, 61])
def test_threads_repeat_their_bits(count):
    a = random("z", 260, 240)
    with threads(count):
        first, second = gesvdx("z", a, (5, 40)), gesvdx("z", a, (5, 40))
    check("z", a, (5, 40), first)
    assert all(map(np.array_equal, first, second))


@pytest.mark.parametrize("p", "sdcz")
def test_nothing_is_found_in_an_empty_or_infinite_matrix(p):
    for shape in (0, 0), (0, 3), (3, 0):
        info, s, *_ = gesvdx(p, zeros(p, *shape), None)
        assert (info, len(s)) == (0, 0)
    for bad in np.nan, np.inf:
        a = random(p, 12, 9)
        a[11, 2] = bad
        info, s, *_ = gesvdx(p, a, None)
        assert (info, len(s)) == (9, 0)
        info, s, *_ = bdsvdx(REAL[p], "L", array(REAL[p], [1, 2]), array(REAL[p], [bad]), (1, 2))
        assert (info, len(s)) == (2, 0)
