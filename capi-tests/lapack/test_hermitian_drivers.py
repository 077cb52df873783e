"""The symmetric and Hermitian drivers, in full, packed and band storage."""

import numpy as np
import pytest
from hermitian_kit import dense, driver, errors, name_of, stored
from kit import REAL, TYPES, array, call, eps, largest, raised_flags, random, threads, wide, zeros

STANDARD = ["syev", "syevd", "syevr", "syevx", "spev", "spevd", "spevx", "sbev", "sbevd", "sbevx"]
PENCILS = ["sygv", "sygvd", "sygvx", "spgv", "spgvd", "spgvx"]


def hermitian(precision, n, kd=None, seed=0):
    noise = random(precision, n, n, seed=seed)
    a = wide(noise + noise.conj().T)
    return a if kd is None else np.triu(np.tril(a, kd), -kd)


def parts(stem, spectrum):
    """Each with the eigenvalues that it selects."""
    n = len(spectrum)
    yield None, spectrum
    if stem[-1] in "xr" and n > 2:
        yield (n // 5, n // 3 + 1), spectrum[n // 5 : n // 3 + 1]
        yield (1, n), spectrum[1:]
        yield (spectrum[-3:-1].mean(), np.inf), spectrum[-2:]
        yield (spectrum[-1] + 1, spectrum[-1] + 2), spectrum[:0]


def assert_answer(precision, a, got, expected):
    bound = (16 + len(a) / 4) * eps(precision)
    assert (got.info, got.flags, len(got.values)) == (0, 0, len(expected))
    assert largest(got.values - expected) <= bound * largest(np.abs(a).sum(axis=0))
    assert max(errors(a, got.values, got.vectors)) <= bound


@pytest.mark.parametrize("uplo", "LU")
@pytest.mark.parametrize("stem", STANDARD)
@pytest.mark.parametrize("precision", "sdcz")
def test_eigenpairs_in_every_storage(precision, stem, uplo):
    for n, kd in [(0, 2), (1, 0), (2, 3), (5, 2), (33, 0), (34, 1), (45, 7), (90, 21)]:
        a = hermitian(precision, n, kd if stem[1] == "b" else None)
        for part, expected in parts(stem, np.linalg.eigvalsh(a)):
            got = driver(precision, stem, [a], uplo=uplo, part=part, kd=kd)
            assert_answer(precision, a, got, expected)
            assert stem[-1] != "x" or not got.indices[: len(expected)].any()
            alone = driver(precision, stem, [a], uplo=uplo, part=part, kd=kd, jobz="N")
            alone.vectors = got.vectors
            assert_answer(precision, a, alone, expected)


@pytest.mark.parametrize("count", [2, 61])
@pytest.mark.parametrize("stem", ["syevx", "spevx", "sbevx"])
@pytest.mark.parametrize("precision", "dc")
def test_threads_give_right_answers_and_repeat_them(precision, stem, count):
    a = hermitian(precision, 330, 24)
    with threads(count):
        got, again = (driver(precision, stem, [a], part=(10, 90), kd=24) for _ in range(2))
    assert_answer(precision, a, got, np.linalg.eigvalsh(a)[10:90])
    assert np.array_equal(got.vectors, again.vectors)


@pytest.mark.parametrize("stem", ["syevr", "syevx", "spevx", "sbevx"])
@pytest.mark.parametrize("precision", "sdcz")
def test_a_range_that_cuts_a_repeated_value(precision, stem):
    for n, repeated in [(11, 1), (70, 1), (70, 0), (120, 0)]:
        q = np.linalg.qr(wide(random(precision, n, n)))[0]
        a = q * np.where(np.arange(n) < 5, -0.5, repeated) @ q.conj().T
        a = wide(array(precision, a + a.conj().T))
        for first, end in [(n - 2, n), (3, 3 + n // 4)]:
            got = driver(precision, stem, [a], part=(first, end), kd=n - 1)
            assert_answer(precision, a, got, np.linalg.eigvalsh(a)[first:end])


@pytest.mark.parametrize("stem", STANDARD[2:])
@pytest.mark.parametrize("precision", "sdcz")
def test_both_ends_of_the_range_and_what_is_not_finite(precision, stem):
    info, n = np.finfo(TYPES[precision]), 40
    a = np.round(hermitian(precision, n, 5) * 64) / 64
    for exponent in (info.maxexp - 5, info.minexp - 4):
        part, expected = list(parts(stem, np.linalg.eigvalsh(a)))[stem[-1] in "xr"]
        got = driver(precision, stem, [a * 2.0**exponent], uplo="U", part=part, kd=5)
        got.values = np.ldexp(wide(got.values), -exponent)
        assert_answer(precision, a, got, expected)
    for bad in (np.nan, np.inf):
        a[9, 7] = bad
        got = driver(precision, stem, [a], kd=5)
        assert got.info == (1 if stem == "syevr" else n) and np.isnan(got.values).all()


@pytest.mark.parametrize("uplo", "LU")
@pytest.mark.parametrize("stem", PENCILS)
@pytest.mark.parametrize("precision", "sdcz")
def test_pencils(precision, stem, uplo):
    for n, itype in [(0, 1), (1, 2), (4, 3), (50, 1), (50, 2), (50, 3)]:
        a = hermitian(precision, n)
        b = wide(array(precision, hermitian(precision, n, seed=1) / (4 * n + 1) + np.eye(n)))
        product = [np.linalg.solve(b, a), a @ b, b @ a][itype - 1]
        for part, expected in parts(stem, np.sort(np.linalg.eigvals(product).real)):
            got = driver(precision, stem, [a, b], uplo=uplo, part=part, itype=itype)
            z, bound = wide(got.vectors), (16 + n) * eps(precision)
            assert (got.info, got.flags, len(got.values)) == (0, 0, len(expected))
            assert errors(product, expected, z)[0] <= bound
            assert errors(product, got.values, z)[0] <= bound
            gram = z.conj().T @ (np.linalg.solve(b, z) if itype == 3 else b @ z)
            assert largest(gram - np.eye(len(expected))) <= bound
    b[6, 6] = -1
    assert driver(precision, stem, [a, b], uplo=uplo).info == n + 7


@pytest.mark.parametrize("uplo", "LU")
@pytest.mark.parametrize("precision", "sdcz")
def test_a_band_s_tridiagonal_form(precision, uplo):
    shapes = [(1, 0), (3, 2), (20, 1), (31, 30), (150, 50), *((61, kd) for kd in range(2, 19))]
    for n, kd in shapes:
        a, start = hermitian(precision, n, kd), np.linalg.qr(wide(random(precision, n, n)))[0]
        for vect in "VU":
            q, (d, e) = array(precision, start), zeros(REAL[precision], n, 2).T
            head = name_of(precision, "sbtrd"), vect, uplo, n, *stored(precision, a, "b", uplo, kd)
            assert (call(*head, d, e, q, n, zeros(precision, n)), raised_flags()) == (0, 0)
            q = start.conj().T @ q if vect == "U" else wide(q)
            assert largest(q @ dense(d, e) @ q.conj().T - a) <= (40 + n) * eps(precision)


@pytest.mark.parametrize("uplo", "LU")
@pytest.mark.parametrize("precision", "sdcz")
def test_a_packed_matrix_s_tridiagonal_form(precision, uplo):
    n, prefix = 37, precision + ("up" if precision in "cz" else "op")
    a, (d, e) = hermitian(precision, n), zeros(REAL[precision], n, 2).T
    (ap,), (tau, work) = stored(precision, a, "p", uplo), zeros(precision, n, 2).T
    q, bound = zeros(precision, n, n), 2 * n * eps(precision)
    assert call(name_of(precision, "sptrd"), uplo, n, ap, d, e, tau) == 0
    assert call(prefix + "gtr", uplo, n, ap, tau, q, n, work) == 0
    assert largest(wide(q) @ dense(d, e) @ q.conj().T - a) <= bound
    for trans, factor in [("N", wide(q)), ("C" if precision in "cz" else "T", wide(q).conj().T)]:
        for side, shape in [("L", (n, 1)), ("L", (n, 6)), ("R", (1, n)), ("R", (6, n))]:
            c = random(precision, *shape)
            expected = factor @ c if side == "L" else c @ factor
            assert call(prefix + "mtr", side, uplo, trans, *shape, ap, tau, c, len(c), work) == 0
            assert largest(c - expected) <= bound
