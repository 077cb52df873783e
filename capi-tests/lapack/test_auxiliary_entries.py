"""Copying, setting, scaling and drawing entries."""

from fractions import Fraction

import numpy as np
import pytest
from kit import (
    REAL,
    TYPES,
    array,
    call,
    eps,
    invoke,
    largest,
    raised_flags,
    random,
    threads,
    wide,
    zeros,
)

PARTS = {"U": np.triu, "L": np.tril, "A": lambda mask: mask}


def check_copy_and_fill(precision, m, n):
    a = random(precision, m + 1, n)
    alpha, beta = random(precision, 2)
    for uplo, cut in PARTS.items():
        touched = np.vstack([cut(np.ones((m, n), bool)), np.zeros((3, n), bool)])
        b = zeros(precision, m + 3, n)
        invoke(precision + "lacpy", uplo, m, n, a, m + 1, b, m + 3)
        assert (b[:m] == cut(a[:m])).all() and not b[m:].any()
        invoke(precision + "laset", uplo, m, n, alpha, beta, b, m + 3)
        expected = np.where(touched, alpha, 0)
        np.fill_diagonal(expected[:m], beta)
        assert (b == expected).all()


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 1), (5, 9), (9, 5), (300, 270), (40000, 3)])
def test_copies_and_fills_touch_only_their_part(precision, shape):
    with threads(5):
        check_copy_and_fill(precision, *shape)


@pytest.mark.parametrize(("precision", "order"), [("s", 3001), ("z", 1501)])
def test_copies_and_fills_larger_than_the_cache(precision, order):
    check_copy_and_fill(precision, order, order)


def test_a_matrix_moves_towards_the_start_of_its_array():
    a = random("d", 700, 600)
    expected = a[:650].copy()
    with threads(4):
        invoke("dlacpy", "A", 650, 600, a, 700, a, 650)
    assert (a.ravel("F")[: 650 * 600] == expected.ravel("F")).all()


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize(("m", "n", "kl", "ku"), [(1, 1, 0, 0), (9, 6, 2, 3), (300, 420, 170, 90)])
def test_scaling_touches_only_its_storage(precision, m, n, kl, ku):
    # Each storage has a shape, widths, the rows of its array, and the entry's row in column j.
    storages = {
        "G": (m, n, m, n, m, None),
        "L": (m, n, m, 0, m, None),
        "U": (m, n, 0, n, m, None),
        "H": (m, n, 1, n, m, None),
        "B": (m, m, kl, 0, kl + 1, 0),
        "Q": (m, m, 0, kl, kl + 1, kl),
        "Z": (m, n, kl, ku, 2 * kl + ku + 1, kl + ku),
    }
    for kind, (rows, cols, below, above, height, diagonal) in storages.items():
        a = random(precision, height, cols)
        i, j = np.nonzero(np.triu(np.tril(np.ones((rows, cols)), above), -below))
        expected = a.copy()
        expected[i if diagonal is None else diagonal + i - j, j] *= -4
        widths = kl, ku if kind == "Z" else kl
        with threads(3):
            assert call(precision + "lascl", kind, *widths, -0.5, 2.0, rows, cols, a, height) == 0
        assert (a == expected).all(), kind


@pytest.mark.parametrize("precision", "sdcz")
def test_a_ratio_may_be_out_of_range_if_the_result_is_not(precision):
    limits = np.finfo(TYPES[precision])
    least, most = float(limits.smallest_subnormal), float(limits.max)
    numbers = [least, 5 * least, float(limits.tiny), 1e-19, 1.0, -3.0, 1e19, most / 3, most]
    numbers = array(REAL[precision], numbers).tolist()
    reciprocal = {"c": "cs", "z": "zd"}.get(precision, precision) + "rscl"
    for x, to, divisor in (
        np.array(np.meshgrid(numbers, numbers, numbers)).reshape(3, -1).T.tolist()
    ):
        exact = Fraction(x) * Fraction(to) / Fraction(divisor)
        if abs(exact) > most / 2:
            continue
        a = array(precision, [x, x])
        assert call(precision + "lascl", "G", 0, 0, divisor, to, 1, 1, a, 1) == 0
        assert not raised_flags()
        if to == 1:
            invoke(reciprocal, 1, divisor, a[1:], 1)
            assert not raised_flags() and a[1] == a[0]
        assert a[0].real == pytest.approx(float(exact), rel=2 * eps(precision), abs=least)


@pytest.mark.parametrize("routine", ["srscl", "drscl", "csrscl", "zdrscl"])
@pytest.mark.parametrize(("divisor", "quotient"), [(np.inf, 0), (np.nan, np.nan), (-0.0, -np.inf)])
def test_special_divisors_end(routine, divisor, quotient):
    x = array(routine[0], [1, 7, 2])
    invoke(routine, 2, float(divisor), x, 2)
    np.testing.assert_equal(x.real, [quotient, 7, quotient])


def test_scaling_refuses_bad_factors():
    for divisor, to, info in (0.0, 1.0, -4), (np.nan, 1.0, -4), (1.0, np.nan, -5):
        assert call("dlascl", "G", 0, 0, divisor, to, 1, 1, zeros("d", 1), 1) == info


def reference_uniforms(precision, seed, count, batch):
    """From the reference's own generator."""
    uniform = zeros(REAL[precision], count)
    for first in range(0, count, batch):
        invoke(REAL[precision] + "laruv", seed, min(batch, count - first), uniform[first:])
    return uniform


def check_stream(precision, distribution, digits, n):
    draws = 2 if precision in "cz" or distribution == 3 else 1
    seed, expected_seed, x = array("i", digits), array("i", digits), zeros(precision, n)
    invoke(precision + "larnv", distribution, seed, n, x)
    assert not raised_flags()
    uniform = reference_uniforms(precision, expected_seed, draws * n, draws * 64)
    assert (seed == expected_seed).all()
    if distribution <= 2:
        assert (x.view(uniform.dtype) == (uniform if distribution == 1 else 2 * uniform - 1)).all()
        return
    u, angle = wide(uniform[::2]), wide(uniform.dtype.type(2 * np.pi) * uniform[1::2])
    radius = {3: np.sqrt(-2 * np.log(u)), 4: np.sqrt(u), 5: 1}[distribution]
    assert largest(x.real / (radius * np.cos(angle)) - 1) < 4 * eps(precision)
    if precision in "cz":
        assert largest(x.imag / (radius * np.sin(angle)) - 1) < 4 * eps(precision)


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize(("n", "count"), [(0, 1), (1, 1), (64, 1), (1001, 1), (40001, 3)])
def test_random_numbers_are_those_of_the_reference(precision, n, count):
    with threads(count):
        for distribution in range(1, 6 if precision in "cz" else 4):
            check_stream(precision, distribution, [1988, 7, 4095, 1991], n)


@pytest.mark.parametrize("precision", "sc")
@pytest.mark.parametrize("place", [1, 40, 64, 128, 9000])
def test_a_draw_that_rounds_to_one_is_replaced_as_in_the_reference(precision, place):
    state = -pow(33952834046453, -place, 2**48) % 2**48
    with threads(4):
        for distribution in 1, 3:
            check_stream(
                precision, distribution, [state >> k & 4095 for k in (36, 24, 12, 0)], 40000
            )


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("step", [1, 2])
def test_a_long_copy_shifts_an_array_onto_itself_every_time(count, step):
    n, shift = 400_000, 3 * step
    x = array("d", np.arange(n * step + shift))
    with threads(count):
        for _ in range(3):
            expected = x[shift::step].copy()
            invoke("dcopy", n, x[shift:], step, x, step)
            assert np.array_equal(x[: n * step : step], expected)
