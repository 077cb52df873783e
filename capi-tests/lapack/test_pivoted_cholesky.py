"""Cholesky's factorization with complete pivoting."""

import numpy as np
import pytest
from kit import REAL, TYPES, array, call, eps, largest, raised_flags, random, threads, wide, zeros

pytestmark = pytest.mark.parametrize(("p", "uplo"), [(p, uplo) for p in "sdcz" for uplo in "LU"])


def gram(p, n, rank):
    x = wide(random(p, n, rank))
    return x @ x.conj().T / max(rank, 1)


def factored(p, uplo, a, tolerance=-1.0, routine="pstrf"):
    """The columns of L, the order of the rows, and the flags."""
    n, is_stored = len(a), np.tri(len(a), dtype=bool)
    is_stored = is_stored if uplo == "L" else is_stored.T
    stored, order, rank = array(p, np.where(is_stored, a, np.nan)), zeros("i", n), zeros("i", 1)
    info = call(
        p + routine, uplo, n, stored, max(n, 1), order, rank, tolerance, zeros(REAL[p], 2 * n)
    )
    flags = raised_flags()
    assert info == (rank[0] < n)
    assert sorted(order - 1) == list(range(n))
    assert np.isnan(stored[~is_stored]).all()
    return wide(np.tril(stored if uplo == "L" else stored.conj().T)[:, : rank[0]]), order - 1, flags


def assert_factors(p, a, lower, order):
    assert largest(lower @ lower.conj().T - a[np.ix_(order, order)]) <= (8 + len(a)) * eps(
        p
    ) * largest(a)
    # What remained of each row's diagonal entry, before each step.
    rests = np.cumsum(np.abs(lower[:, ::-1]) ** 2, axis=1)[:, ::-1]
    assert (rests <= np.diag(lower).real ** 2 + 32 * eps(p) * largest(a)).all()


@pytest.mark.parametrize("count", [1, 3, 61])
def test_finds_the_rank_with_the_largest_pivots(p, uplo, count):
    for n, rank in [
        (0, 0),
        (1, 1),
        (2, 1),
        (7, 0),
        (7, 3),
        (60, 48),
        (130, 70),
        (130, 300),
        (420, 200),
        (420, 2000),
    ]:
        a = gram(p, n, rank)
        with threads(count):
            lower, order, flags = factored(p, uplo, a)
        assert not flags
        assert lower.shape[1] == min(n, rank)
        assert_factors(p, a, lower, order)


def test_ties_go_to_the_first_row(p, uplo):
    lower, order, _ = factored(p, uplo, np.diag(np.tile([1.0, 4.0], 200)))
    assert np.array_equal(order[:200], np.arange(1, 400, 2))
    assert np.array_equal(lower, np.diag(np.repeat([2.0, 1.0], 200)))


def test_stops_at_the_tolerance_and_before_negative_or_nan_pivots(p, uplo):
    values = np.random.default_rng(1).permutation(400) + 1.0
    for routine in ("pstrf", "pstf2"):
        assert factored(p, uplo, np.diag(values), 30.0, routine)[0].shape[1] == 370
    assert factored(p, uplo, np.diag(values - 300.5))[0].shape[1] == 100
    assert factored(p, uplo, np.diag(np.where(values == 7, np.nan, values)))[0].shape[1] == 399
    assert factored(p, uplo, np.full((400, 400), np.nan))[0].shape[1] == 0


def test_subnormal_and_huge_entries(p, uplo):
    limits, a = np.finfo(TYPES[p]), gram(p, 60, 200)
    for scale in (float(limits.tiny) / 2, float(limits.max) / 2):
        lower, order, flags = factored(p, uplo, a * scale)
        assert not flags
        assert_factors(p, a, lower / scale**0.5, order)
