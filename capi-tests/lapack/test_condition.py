"""Estimates of the reciprocal condition number."""

import numpy as np
import pytest
from kit import REAL, TYPES, array, call, raised_flags, random, threads, wide, zeros

pytestmark = pytest.mark.parametrize("p", "sdcz")

NORMS = {"1": 1, "O": 1, "I": np.inf}
WIDTH = 14


def estimated(p, routine, n, *arguments):
    """`info` and `rcond`, with the least workspace."""
    rcond, work = zeros(REAL[p], 1) - 1, zeros(p, (2 if p in "cz" else 3) * n)
    info = call(p + routine, *arguments, rcond, work, zeros("d", 2 * n))
    flags = raised_flags()
    assert np.isnan(rcond[0]) or not flags
    return info, float(rcond[0])


def stored(p, a, below, above):
    rows, cols = np.nonzero(np.triu(np.tril(np.ones(a.shape), above), -below))
    band = array(p, np.full((below + above + 1, len(a)), np.nan))
    band[above + rows - cols, cols] = a[rows, cols]
    return band


def general_estimates(p, a, norm, size):
    n, factors, band, pivots = (
        len(a),
        array(p, a),
        stored(p, a, WIDTH, 2 * WIDTH),
        zeros("i", len(a)),
    )
    call(p + "getrf", n, n, factors, n, pivots)
    call(p + "gbtrf", n, n, WIDTH, WIDTH, band, len(band), pivots)
    yield estimated(p, "gecon", n, norm, n, factors, n, size)
    yield estimated(p, "gbcon", n, norm, n, WIDTH, WIDTH, band, len(band), pivots, size)


def definite_estimates(p, lower, size):
    n = len(lower)
    for uplo, factor, widths in [("L", lower, (WIDTH, 0)), ("U", lower.conj().T, (0, WIDTH))]:
        packed = factor.T[np.triu_indices(n) if uplo == "L" else np.tril_indices(n)]
        yield estimated(p, "pocon", n, uplo, n, array(p, factor), n, size)
        yield estimated(p, "ppcon", n, uplo, n, array(p, packed), size)
        yield estimated(p, "pbcon", n, uplo, n, WIDTH, stored(p, factor, *widths), WIDTH + 1, size)


def general(p, n):
    """Its two norms give different condition numbers."""
    return (
        np.triu(np.tril(wide(random(p, n, n)), WIDTH), -WIDTH) * np.geomspace(1, 0.05, n)
        + np.eye(n) / 8
    )


def factor(p, n):
    return np.tril(general(p, n), -1) / 3 + np.eye(n)


def assert_estimates(results, a, norm):
    exact = 1 / np.linalg.cond(a, norm).real
    for info, rcond in results:
        assert info == 0
        assert 0.98 * exact <= rcond <= 3 * exact


@pytest.mark.parametrize(("n", "count"), [(1, 1), (2, 1), (9, 1), (70, 1), (530, 4)])
def test_estimates_are_close_upper_bounds(p, n, count):
    a, lower = general(p, n), factor(p, n)
    square = lower @ lower.conj().T
    with threads(count):
        assert_estimates(definite_estimates(p, lower, float(np.linalg.norm(square, 1))), square, 1)
        for letter, norm in NORMS.items():
            assert_estimates(
                general_estimates(p, a, letter, float(np.linalg.norm(a, norm))), a, norm
            )
            for uplo, diag, t in [("L", "N", 2 * lower), ("U", "U", lower.T)]:
                entries = array(p, t + (diag == "U") * np.eye(n))
                assert_estimates(
                    [estimated(p, "trcon", n, letter, uplo, diag, n, entries, n)], t, norm
                )


def test_scale_changes_nothing(p):
    limits, lower = np.finfo(TYPES[p]), factor(p, 20)
    a = lower @ lower.conj().T
    for scale in (float(limits.tiny) / 16, float(limits.max) / 64):
        size = float(np.linalg.norm(a, 1)) * scale
        assert_estimates(general_estimates(p, a * scale, "1", size), a, 1)
        assert_estimates(definite_estimates(p, lower * scale**0.5, size), a, 1)


def test_condition_at_and_past_the_end_of_the_range(p):
    tiny = float(np.finfo(TYPES[p]).tiny)
    for last in (tiny * 4, tiny / 64, 0.0):
        assert list(general_estimates(p, np.diag([1, 1, last]), "1", 1.0)) == [(0, last)] * 2
    growing = np.eye(40) + np.diag(np.full(39, 1e10), -1)
    assert estimated(p, "trcon", 40, "1", "L", "N", 40, array(p, growing), 40) == (0, 0)
    assert set(definite_estimates(p, growing, 1e20)) == {(0, 0)}


def test_gecon_reports_what_is_not_finite(p):
    a = array(p, factor(p, 9))
    assert estimated(p, "gecon", 9, "1", 9, a, 9, np.inf) == (-5, 0)
    info, rcond = estimated(p, "gecon", 9, "1", 9, a, 9, np.nan)
    assert info == -5 and np.isnan(rcond)
    for place in [(0, 0), (8, 2), (2, 8)]:
        bad = a.copy("F")
        bad[place] = np.nan
        info, rcond = estimated(p, "gecon", 9, "I", 9, bad, 9, 1.0)
        assert info == 1 and np.isnan(rcond)
    assert estimated(p, "gecon", 1, "1", 1, array(p, [np.inf]), 1, 1.0)[0] == 1


def test_empty_and_zero_matrices(p):
    assert estimated(p, "gecon", 0, "1", 0, None, 1, 0.0) == (0, 1)
    assert estimated(p, "trcon", 0, "I", "U", "N", 0, None, 1) == (0, 1)
    assert estimated(p, "pocon", 3, "U", 3, zeros(p, 3, 3), 3, 0.0) == (0, 0)
