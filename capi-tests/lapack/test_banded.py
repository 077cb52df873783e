"""Banded systems. Every element of an array that holds no entry is NaN, and must stay so."""

import numpy as np
import pytest
from kit import TYPES, array, call, eps, largest, raised_flags, random, threads, wide, zeros

pytestmark = pytest.mark.parametrize("p", "sdcz")

# The widths of each kernel, of the panels, and some that exceed the order.
WIDTHS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 11, 16, 21, 33, 47, 70, 130]
OPERATIONS = {"N": lambda a: a, "T": np.transpose, "C": lambda a: a.conj().T}


def within(a, below, above):
    return np.triu(np.tril(a, above), -below)


def places(shape, below, above):
    return np.nonzero(within(np.ones(shape), below, above))


def stored(p, a, below, above, room=0):
    """With `room` rows over the band, and a spare one under it."""
    rows, cols = places(a.shape, below, above)
    band = array(p, np.full((room + above + below + 2, a.shape[1]), np.nan))
    band[room + above + rows - cols, cols] = a[rows, cols]
    return band


def entries(band, shape, below, above):
    (rows, cols), a = places(shape, below, above), np.zeros(shape, band.dtype)
    a[rows, cols] = band[above + rows - cols, cols]
    assert np.count_nonzero(~np.isnan(band)) == len(rows)
    return wide(a)


def definite(p, n, width):
    a = wide(within(random(p, n, n), width, 0))
    return wide(array(p, a + a.conj().T + (4 * width**0.5 + 4) * np.eye(n)))


def widths_of(uplo, width):
    return (width, 0) if uplo == "L" else (0, width)


def assert_solves(p, a, x, b):
    n = len(a)
    assert largest(a @ wide(x[:n]) - b[:n]) <= (16 + n) * eps(p) * largest(a) * largest(x[:n])
    assert np.array_equal(x[n:], b[n:])


def assert_lu(p, a, kl, ku, expected_info=0):
    (m, n), band, pivots = a.shape, stored(p, a, kl, ku, kl), zeros("i", min(a.shape))
    assert call(p + "gbtrf", m, n, kl, ku, band, len(band), pivots) == expected_info
    assert not raised_flags()
    factors = entries(band, a.shape, kl, kl + ku)
    product = np.triu(factors)
    for col in reversed(range(len(pivots))):
        under, right = slice(col + 1, col + kl + 1), slice(col, col + kl + ku + 1)
        product[under, right] += np.outer(factors[under, col], product[col, right])
        product[[col, pivots[col] - 1]] = product[[pivots[col] - 1, col]]
    assert largest(product - a) <= 2 * (kl + 4) * eps(p) * largest(np.triu(factors))
    assert largest(np.tril(factors, -1)) <= (1.42 if p in "cz" else 1 + eps(p))
    return band, pivots


def assert_cholesky(p, uplo, a, width):
    n, band = len(a), stored(p, a, *widths_of(uplo, width))
    assert call(p + "pbtrf", uplo, n, width, band, len(band)) == 0
    assert not raised_flags()
    factor = entries(band, a.shape, *widths_of(uplo, width))
    lower = factor if uplo == "L" else factor.conj().T
    assert largest(lower @ lower.conj().T - a) <= 16 * eps(p) * largest(a)
    assert not np.diag(factor).imag.any()
    return band


def test_gbtrf_of_every_width_and_shape(p):
    for kl in WIDTHS:
        for ku, shape in [
            (0, (75, 75)),
            (2, (60, 110)),
            (kl, (150, 150)),
            (50, (110, 60)),
            (1, (2, 2)),
        ]:
            assert_lu(
                p, wide(within(random(p, *shape), kl, ku)) + (ku == 0) * 3 * np.eye(*shape), kl, ku
            )


@pytest.mark.parametrize("trans", "NTC")
def test_gbtrs_with_one_side_or_many(p, trans):
    for n, kl, ku in [(1, 2, 2), (40, 0, 3), (9, 20, 20), (300, 2, 3), (300, 20, 17), (70, 1, 1)]:
        a = wide(within(random(p, n, n), kl, ku)) + (kl == 0) * 4 * np.eye(n)
        band, pivots = assert_lu(p, a, kl, ku)
        for sides in (1, 2, 5, 12, 37):
            b = random(p, n + 1, sides)
            x = b.copy("F")
            assert (
                call(p + "gbtrs", trans, n, kl, ku, sides, band, len(band), pivots, x, n + 1) == 0
            )
            assert not raised_flags()
            assert_solves(p, OPERATIONS[trans](a), x, b)


def test_gbsv_with_and_without_exchanges(p):
    for width, shift in [(3, 0), (3, 20), (20, 4), (60, 0), (60, 100)]:
        a, b = (
            wide(array(p, within(random(p, 200, 200), width, width) + shift * np.eye(200))),
            random(p, 200, 1),
        )
        band, x = stored(p, a, width, width, width), b.copy("F")
        assert call(p + "gbsv", 200, width, width, 1, band, len(band), zeros("i", 200), x, 200) == 0
        assert_solves(p, a, x, b)


@pytest.mark.parametrize("uplo", "LU")
def test_pbtrf_and_pbtrs_of_every_width(p, uplo):
    for n, width in [(n, width) for n in (1, 9, 141) for width in WIDTHS] + [(400, 2), (400, 30)]:
        a = definite(p, n, width)
        band = assert_cholesky(p, uplo, a, width)
        for sides in (1, 3, 21):
            b = random(p, n + 1, sides)
            x = b.copy("F")
            assert call(p + "pbtrs", uplo, n, width, sides, band, len(band), x, n + 1) == 0
            assert not raised_flags()
            assert_solves(p, a, x, b)


@pytest.mark.parametrize("uplo", "LU")
def test_tbtrs_in_every_form(p, uplo):
    for width in (0, 2, 19):
        a = within(
            definite(p, 280, width) * (1 + 0.5j if p in "cz" else 1) / 16, *widths_of(uplo, width)
        )
        a = wide(array(p, a))
        band, unit = stored(p, a, *widths_of(uplo, width)), a - np.diag(np.diag(a)) + np.eye(280)
        for trans, diag, sides in [(t, d, s) for t in "NTC" for d in "NU" for s in (1, 10)]:
            b = random(p, 280, sides)
            x = b.copy("F")
            assert (
                call(p + "tbtrs", uplo, trans, diag, 280, width, sides, band, len(band), x, 280)
                == 0
            )
            assert_solves(p, OPERATIONS[trans](a if diag == "N" else unit), x, b)
        band[0 if uplo == "L" else width, [17, 90]] = 0
        assert call(p + "tbtrs", uplo, "N", "N", 280, width, 1, band, len(band), x, 280) == 18


@pytest.mark.parametrize(
    ("count", "n", "width"), [(2, 400, 90), (5, 450, 210), (61, 450, 330), (16, 600, 520)]
)
def test_wide_bands_on_many_threads(p, count, n, width):
    a, b = definite(p, n, width), random(p, n, 40)
    with threads(count):
        for uplo in "LU":
            band, x = assert_cholesky(p, uplo, a, width), b.copy("F")
            assert call(p + "pbtrs", uplo, n, width, 40, band, len(band), x, n) == 0
            assert_solves(p, a, x, b)
        a, results = wide(within(random(p, n, n), width, 30)), []
        for _ in range(2):
            band, x = stored(p, a, width, 30, width), b.copy("F")
            assert call(p + "gbsv", n, width, 30, 40, band, len(band), zeros("i", n), x, n) == 0
            results.append(x)
    assert_solves(p, a, x, b)
    assert np.array_equal(*results)


@pytest.mark.parametrize("width", [1, 5, 20, 70])
def test_subnormal_and_huge_pivots(p, width):
    n, limits = 100, np.finfo(TYPES[p])
    for scale, sides in [
        (float(limits.tiny) / 32, 1),
        (float(limits.tiny) / 32, 9),
        (float(limits.max) / 4, 9),
    ]:
        a = definite(p, n, width)
        a /= largest(a)
        b = a @ np.ones((n, sides)) * scale
        band = stored(p, a * scale, width, width, width)
        calls = [("gbsv", n, width, width, sides, band, len(band), zeros("i", n))]
        calls += [
            ("pbsv", u, n, width, sides, stored(p, a * scale, *widths_of(u, width)), width + 2)
            for u in "LU"
        ]
        for routine, *arguments in calls:
            x = array(p, b)
            assert call(p + routine, *arguments, x, n) == 0
            assert not raised_flags()
            assert largest(x - 1) < 4096 * eps(p)


@pytest.mark.parametrize("width", [0, 2, 20, 70])
def test_bad_pivots_give_their_index(p, width):
    for at in (0, 41, 99):
        for routine, uplo, bad in [
            (r, u, b) for r in ("pbtrf", "pbtf2") for u in "LU" for b in (0, -1, np.nan)
        ]:
            a = definite(p, 100, width)
            a[at, at] = bad
            assert (
                call(
                    p + routine, uplo, 100, width, stored(p, a, *widths_of(uplo, width)), width + 2
                )
                == at + 1
            )
            assert np.isnan(bad) or not raised_flags()
        a = wide(within(random(p, 100, 100), width, width))
        a[:, [at, 99]] = 0
        assert_lu(p, a, width, width, expected_info=at + 1)


@pytest.mark.parametrize("width", [2, 20, 70])
def test_exchanges_stay_in_the_band_whatever_the_entries(p, width):
    for bad, place in [
        (bad, place) for bad in (np.nan, np.inf) for place in [(0, 0), (31, 30), (30, 31)]
    ]:
        a, pivots = within(random(p, 150, 150), width, width), zeros("i", 150)
        a[place] = bad
        band, x = stored(p, a, width, width, width), random(p, 150)
        assert call(p + "gbsv", 150, width, width, 1, band, len(band), pivots, x, 150) >= 0
        assert set(pivots - 1 - np.arange(150)) <= set(range(width + 1))
        assert np.isnan(band[-1]).all()


def test_gbtrs_refuses_a_wild_pivot(p):
    band, pivots = assert_lu(p, wide(within(random(p, 9, 9), 2, 2)), 2, 2)
    pivots[7] = 10
    assert call(p + "gbtrs", "N", 9, 2, 2, 1, band, len(band), pivots, random(p, 9), 9) == -8


def test_empty_systems_touch_nothing(p):
    assert call(p + "gbtrf", 0, 4, 1, 1, None, 4, None) == 0
    assert call(p + "gbsv", 0, 1, 1, 2, None, 4, None, None, 1) == 0
    assert call(p + "pbsv", "U", 0, 70, 2, None, 71, None, 1) == 0
    assert call(p + "tbtrs", "U", "C", "N", 0, 3, 2, None, 4, None, 1) == 0
