"""gelsd and gelss: the solution of least norm at any scale, and the vectors that gelss leaves."""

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
    random,
    threads,
    wide,
    zeros,
)

ROUTINES = ["gelsd", "gelss"]


def solve(p, routine, a, b, rcond=-1.0):
    (m, n), a = a.shape, array(p, a)
    x, s, rank = zeros(p, max(m, n, 1), b.shape[1]), zeros(REAL[p], min(m, n)), array("i", [-1])
    x[:m] = b
    rest = [zeros(REAL[p], 5 * len(s) + 1)] * (p in "cz") + [zeros("i", 1)] * (routine == "gelsd")
    given = m, n, x.shape[1], a, max(m, 1), x, len(x), s, rcond, rank
    return call(p + routine, *given, Work(p), *rest), x, s, rank[0], a[: len(s)]


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("p", "sdcz")
def test_gelss_solves_and_leaves_the_right_vectors(p, count):
    for m, n in [(1, 1), (5, 3), (3, 5), (40, 37), (37, 45), (300, 70), (70, 300)]:
        for rank in min(m, n), min(m, n) // 2:
            u, _, vt = np.linalg.svd(wide(random(p, m, n)), full_matrices=False)
            values = np.linspace(2, 1, min(m, n)) * (np.arange(min(m, n)) < rank)
            a, b, unit = u * values @ vt, random(p, m, 3), 50 * np.sqrt(max(m, n)) * eps(p)
            with threads(count):
                info, x, s, found, rows = solve(p, "gelss", a, b, 1e-3)
            assert (info, found) == (0, rank)
            assert largest(s - values) <= unit
            assert largest(x[:n] - np.linalg.pinv(a, 1e-3) @ b) <= unit
            assert loss_of_orthogonality(rows.T) <= unit
            images = a @ rows.conj().T
            assert largest(images.conj().T @ images - np.diag(values**2)) <= 4 * unit
            if rank == n:
                misfit = np.linalg.norm(a @ x[:n] - b, axis=0)
                assert largest(np.linalg.norm(x[n:], axis=0) - misfit) <= 4 * unit


@pytest.mark.parametrize("p", "sdcz")
def test_gelss_takes_rcond_as_it_is(p):
    a, b = np.diag([1, 0.5, eps(p) ** 2, 0]), np.ones((4, 1))
    ranks = [solve(p, "gelss", a, b, rcond)[3] for rcond in (-1.0, 0.0, 0.5, 1.0, 7.0)]
    assert ranks == [2, 3, 1, 0, 0]


@pytest.mark.parametrize("routine", ROUTINES)
@pytest.mark.parametrize("p", "sdcz")
def test_small_components_survive_the_scaling(p, routine):
    limits = np.finfo(TYPES[p])
    top, low, least = limits.maxexp - 1, limits.minexp, limits.minexp - limits.nmant
    # The exponents of A, and of the large and the small entries of B.
    cases = [(top, top, top + least), (0, top, low + 40), (least, least + top, least), (top, 0, -9)]
    for n in 2, 30:
        for of_a, large, small in [*cases, (least, least + 3, least), (low, -40, least)]:
            b = np.ldexp(1.0, [[large]] + [[small]] * (n - 1))
            info, x, _, rank, _ = solve(p, routine, np.ldexp(np.eye(n), of_a), b)
            assert (info, rank) == (0, n)
            assert np.allclose(x, np.ldexp(b, -of_a), rtol=4 * eps(p), atol=0), (of_a, large, small)


@pytest.mark.parametrize("routine", ROUTINES)
@pytest.mark.parametrize("p", "sdcz")
def test_empty_and_infinite_matrices(p, routine):
    for m, n in (0, 0), (0, 3), (3, 0):
        info, x, _, rank, _ = solve(p, routine, zeros(p, m, n), np.ones((m, 2)))
        assert (info, rank, largest(x[:n])) == (0, 0, 0)
    for bad in np.nan, np.inf:
        a, b = random(p, 20, 12), random(p, 20, 2)
        b[3, 0] = bad
        info, x, *_ = solve(p, routine, a, b)
        assert info == 0
        assert largest(x[:12, 1] - np.linalg.pinv(wide(a)) @ b[:, 1]) <= 100 * eps(p)
        a[19, 11] = bad
        info, _, s, rank, _ = solve(p, routine, a, b)
        assert (info, rank) == (12 if routine == "gelss" else 1, 0)
        assert np.isnan(s).all()
