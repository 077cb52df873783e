"""The tridiagonal eigensolver, through each routine that stands on it."""

from fractions import Fraction

import numpy as np
import pytest
from hermitian_kit import KINDS, dense, errors, tridiagonal, tridiagonal_driver
from kit import REAL, TYPES, Work, array, call, eps, largest, raised_flags, threads, wide, zeros

SUBSET_DRIVERS = ["sstevx", "dstevx", "sstevr", "dstevr", "sstemr", "dstemr", "cstemr", "zstemr"]


def assert_eigenpairs(precision, a, values, vectors, expected):
    bound = (16 + len(a) / 4) * eps(precision)
    assert len(values) == len(expected) and (np.diff(values) >= 0).all()
    assert largest(values - expected) <= bound * largest(np.abs(a).sum(axis=0))
    assert max(errors(a, values, vectors)) <= bound


def stebz(precision, d, e, letter="A", order="B", limits=(0.0, 0.0, 0, 0)):
    n, (m, nsplit) = len(d), (zeros("i", 1), zeros("i", 1))
    w, blocks, ends = zeros(precision, n), zeros("i", n), zeros("i", n)
    work = zeros(precision, 4 * n), zeros("i", 3 * n)
    head = precision + "stebz", letter, order, n, *limits, 0.0, d, e
    assert (call(*head, m, nsplit, w, blocks, ends, *work), raised_flags()) == (0, 0)
    return w[: m[0]], blocks[: m[0]], ends[: nsplit[0]]


def stein(precision, d, e, w, blocks, ends):
    n, m = len(d), len(w)
    z, failed = zeros(precision, n, m) + np.nan, zeros("i", m) - 1
    work = zeros(REAL[precision], 5 * n), zeros("i", n)
    return call(precision + "stein", n, d, e, m, w, blocks, ends, z, n, *work, failed), z, failed


def exact_count(d, e, point):
    """The eigenvalues below a point, in rational arithmetic."""
    pivot, count = Fraction(1), 0
    for diagonal, before in zip(wide(d), [0, *wide(e)], strict=False):
        pivot = Fraction(diagonal) - Fraction(point) - Fraction(before) ** 2 / pivot
        count += pivot < 0
    return count


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("routine", SUBSET_DRIVERS)
def test_any_range_of_ranks_gives_so_many_orthonormal_vectors(routine, kind):
    for n in (1, 2, 5, 40, 150):
        d, e = tridiagonal(kind, routine[0], n)
        a = dense(d, e)
        spectrum = np.linalg.eigvalsh(a)
        for first, end in [(0, n), (0, 1), (n // 3, n // 2 + 1), (n - n // 4 - 1, n), (n // 2, n)]:
            for abstol in (0.0, 2 * float(np.finfo(d.dtype).tiny)):
                got = tridiagonal_driver(routine, d, e, (first, end), abstol=abstol)
                assert (got.info, got.flags) == (0, 0)
                assert_eigenpairs(routine[0], a, got.values, got.vectors, spectrum[first:end])
            alone = tridiagonal_driver(routine, d, e, (first, end), jobz="N")
            assert_eigenpairs(routine[0], a, alone.values, got.vectors, spectrum[first:end])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("precision", "sdcz")
def test_stein_gives_orthonormal_vectors_for_what_stebz_found(precision, kind):
    for n, count in [(3, 1), (21, 1), (130, 1), (130, 2), (260, 61)]:
        d, e = tridiagonal(kind, precision, n)
        a = dense(d, e)
        with threads(count):
            w, blocks, ends = stebz(REAL[precision], d, e)
            for chosen in (slice(None), slice(1, None, 3)):
                values = w[chosen].copy()
                info, z, failed = stein(precision, d, e, values, blocks[chosen].copy(), ends)
                assert (info, raised_flags(), failed.any()) == (0, 0, False)
                assert max(errors(a, values, z)) <= (16 + n / 4) * eps(precision)
                assert (z.real.max(axis=0) >= -z.real.min(axis=0)).all()


@pytest.mark.parametrize("kind", ["random", "laplacian", "glued", "chain"])
@pytest.mark.parametrize("precision", "sd")
def test_stebz_is_right_to_a_few_roundings(precision, kind):
    d, e = tridiagonal(kind, precision, 90)
    w, slack = wide(stebz(precision, d, e, order="E")[0]), 3 * eps(precision) * largest([d, e])
    for rank in range(0, 90, 11):
        assert exact_count(d, e, w[rank] - slack) <= rank < exact_count(d, e, w[rank] + slack)


def test_stein_takes_rough_values_but_reports_numbers_that_are_none():
    d, e = tridiagonal("glued", "d", 63)
    w, blocks, ends = stebz("d", d, e)
    info, z, _ = stein("d", d, e, w.round(5), blocks, ends)
    assert info == 0 and max(errors(dense(d, e), w, z)) < 1e-5
    assert errors(dense(d, e), w, z)[1] < 50 * eps("d")
    for stray in (20.0, np.nan):
        info, _, failed = stein("d", d, e, array("d", [stray]), blocks[:1], ends)
        assert (info, list(failed)) == (1, [1])


@pytest.mark.parametrize("precision", "sd")
def test_stebz_names_each_value_s_block(precision):
    d, e = array(precision, [2, 2, 1, 3, 3, 1]), array(precision, [1, 0, 0, 2, 0, 0])
    w, blocks, ends = stebz(precision, d, e)
    assert np.allclose(w, [1, 3, 1, 1, 5, 1])
    assert (list(blocks), list(ends)) == ([1, 1, 2, 3, 3, 4], [2, 3, 5, 6])
    w, blocks, _ = stebz(precision, d, e, "I", "E", (0.0, 0.0, 3, 5))
    assert np.allclose(w, [1, 1, 3]) and blocks[2] == 1 and blocks[0] != blocks[1]
    w, blocks, _ = stebz(precision, d, e, "V", "E", (1.0, 5.0, 0, 0))
    assert (list(w), list(blocks)) == ([3, 5], [1, 3])
    assert len(stebz(precision, d, e, "V", "E", (-np.inf, np.inf, 0, 0))[0]) == 6


@pytest.mark.parametrize("precision", "sd")
def test_tiny_eigenvalues_of_a_graded_matrix_keep_their_digits(precision):
    n, slack = 36, 8 * eps(precision)
    d, e = tridiagonal("graded", precision, n)
    answers = [stebz(precision, d, e)[0]]
    for stem in ("stemr", "stevx", "stevr"):
        got = tridiagonal_driver(precision + stem, d, e, abstol=2 * float(np.finfo(d.dtype).tiny))
        answers.append(got.values)
        residual = dense(d, e) @ wide(got.vectors) - wide(got.vectors) * got.values
        assert largest(residual[-3:, :3] / got.values[:3]) < 100 * slack
    iterated = d.copy()
    assert call(precision + "sterf", n, iterated, e.copy()) == 0
    for values, width in [*((values, slack) for values in answers), (iterated, 10 * slack)]:
        for rank, value in enumerate(wide(values)):
            assert exact_count(d, e, value * (1 - width)) <= rank
            assert exact_count(d, e, value * (1 + width)) > rank


def test_stemr_counts_columns_and_reports_supports_and_accuracy():
    d, e = array("d", [2, 2, 7, 0, 0]), array("d", [1, 0, 0, 2, 0])
    m, w, z, supports = zeros("i", 1), zeros("d", 5), zeros("d", 5, 5), zeros("i", 10)
    head, tryrac = ("dstemr", "V", "V", 5, d, e, -2.0, 7.0, 0, 0, m, w, z, 5), array("i", [1])
    assert call(*head, -1, supports, tryrac, Work("d"), Work("i")) == 0 and z[0, 0] == 4
    assert call(*head, 4, supports, tryrac, Work("d"), Work("i")) == 0
    assert np.allclose(w[: m[0]], [1, 2, 3, 7]) and tryrac[0] == 0
    assert list(supports[:8]) == [1, 2, 4, 5, 1, 2, 3, 3]


@pytest.mark.parametrize("routine", SUBSET_DRIVERS)
def test_both_ends_of_the_range(routine):
    info, n = np.finfo(TYPES[routine[0]]), 64
    d, e = tridiagonal("glued", routine[0], n)
    for exponent in (info.maxexp - 5, info.maxexp // 2, info.minexp // 2, info.minexp - 6):
        scaled = np.ldexp(d, exponent), np.ldexp(e, exponent)
        a = dense(*(np.ldexp(wide(x), -exponent) for x in scaled))
        spectrum, top = np.linalg.eigvalsh(a), np.ldexp(10.0, exponent)
        for part, ranks in [(None, slice(n)), ((0, 9), slice(9)), ((top, np.inf), spectrum > 10)]:
            got = tridiagonal_driver(routine, *scaled, part)
            assert (got.info, got.flags) == (0, 0)
            values = np.ldexp(wide(got.values), -exponent)
            assert_eigenpairs(routine[0], a, values, got.vectors, spectrum[ranks])


@pytest.mark.parametrize("routine", SUBSET_DRIVERS)
def test_nan_infinity_and_no_rows(routine):
    d, e = tridiagonal("random", routine[0], 50)
    assert tridiagonal_driver(routine, d[:0], e[:0]).info == 0
    for bad in (np.nan, np.inf):
        e[17] = bad
        got = tridiagonal_driver(routine, d, e, (3, 9))
        assert (got.info, len(got.values)) == (50, 0)


@pytest.mark.parametrize("kind", ["random", "glued", "graded"])
@pytest.mark.parametrize("precision", "sdcz")
def test_steqr_writes_or_multiplies(precision, kind):
    for n, count in [(1, 1), (9, 1), (140, 2), (140, 61)]:
        d, e = tridiagonal(kind, precision, n)
        for compz in "IV":
            z, w = array(precision, np.eye(n)[::-1]), d.copy()
            with threads(count):
                info = call(precision + "steqr", compz, n, w, e.copy(), z, n, zeros("d", 2 * n))
            assert (info, raised_flags()) == (0, 0)
            vectors = z if compz == "I" else z[::-1]
            assert_eigenpairs(precision, dense(d, e), w, vectors, np.linalg.eigvalsh(dense(d, e)))


def test_a_few_vectors_of_a_long_matrix():
    n = 200_000
    got = tridiagonal_driver("dstevx", *tridiagonal("laplacian", "d", n), (0, 4))
    angles = np.pi * np.arange(1, 5) / (n + 1)
    assert got.info == 0 and largest(got.values - 4 * np.sin(angles / 2) ** 2) < 4 * eps("d")
    modes = np.sin(np.outer(np.arange(1, n + 1), angles)) * (2 / (n + 1)) ** 0.5
    assert largest(abs(modes.T @ got.vectors) - np.eye(4)) < 1e-5
