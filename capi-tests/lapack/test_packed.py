"""Positive definite and triangular systems in packed storage."""

import os
import subprocess
import sys

import numpy as np
import pytest
from kit import TYPES, array, call, eps, largest, raised_flags, random, threads, wide

each_form = pytest.mark.parametrize(("p", "uplo"), [(p, uplo) for p in "sdcz" for uplo in "LU"])

ORDERS = [1, 2, 3, 4, 23, 150]
OPERATIONS = {"N": lambda a: a, "T": np.transpose, "C": lambda a: a.conj().T}


def places(uplo, n):
    cols, rows = np.triu_indices(n) if uplo == "L" else np.tril_indices(n)
    return rows, cols


def packed(p, uplo, a):
    return array(p, a[places(uplo, len(a))])


def unpacked(uplo, n, entries):
    a = np.zeros((n, n), entries.dtype)
    a[places(uplo, n)] = entries
    return wide(a)


def definite(p, n):
    a = wide(random(p, n, n))
    return wide(array(p, (a + a.conj().T) / (8 * n**0.5) + np.eye(n)))


def assert_close(p, got, expected):
    assert largest(got - expected) <= 64 * eps(p) * largest(expected)


@each_form
@pytest.mark.parametrize("count", [1, 61])
def test_factor_solution_and_inverse(p, uplo, count):
    for n, sides in [(n, sides) for n in ORDERS for sides in (1, 7)]:
        a, b = definite(p, n), random(p, n, sides)
        entries, x = packed(p, uplo, a), b.copy("F")
        with threads(count):
            assert call(p + "ppsv", uplo, n, sides, entries, x, n) == 0
            assert not raised_flags()
            factor = unpacked(uplo, n, entries)
            assert call(p + "pptri", uplo, n, entries) == 0
            assert not raised_flags()
        assert_close(p, factor if uplo == "L" else factor.conj().T, np.linalg.cholesky(a))
        assert_close(p, x, np.linalg.solve(a, b))
        assert_close(p, entries, np.linalg.inv(a)[places(uplo, n)])
        assert not np.diag(unpacked(uplo, n, entries)).imag.any()


@each_form
@pytest.mark.parametrize("diag", "NU")
def test_triangles(p, uplo, diag):
    for n in ORDERS:
        entries = packed(p, uplo, definite(p, n) * (1 + 0.5j if p in "cz" else 1))
        a = unpacked(uplo, n, entries)
        if diag == "U":
            np.fill_diagonal(a, 1)
        for trans, sides in [(trans, sides) for trans in "NTC" for sides in (2, 7)]:
            x = random(p, n, sides)
            assert call(p + "tptrs", uplo, trans, diag, n, sides, entries, x, n) == 0
            assert_close(p, x, np.linalg.solve(OPERATIONS[trans](a), random(p, n, sides)))
        diagonal = np.diag(unpacked(uplo, n, entries))
        assert call(p + "tptri", uplo, diag, n, entries) == 0
        expected = np.linalg.inv(a)
        if diag == "U":
            np.fill_diagonal(expected, diagonal)
        assert_close(p, unpacked(uplo, n, entries), expected)


@each_form
def test_bad_pivots_give_their_index(p, uplo):
    for n, at, bad in [
        (n, at, bad) for n, at in [(2, 1), (40, 0), (40, 33)] for bad in (-1, np.nan, 0)
    ]:
        a = definite(p, n)
        a[at, at] = bad
        entries = packed(p, uplo, a)
        assert call(p + "pptrf", uplo, n, entries.copy()) == at + 1
        if bad == 0:
            assert call(p + "pptri", uplo, n, entries) == at + 1
            assert call(p + "tptrs", uplo, "N", "N", n, 1, entries, random(p, n), n) == at + 1
            assert np.array_equal(entries, packed(p, uplo, a))


@each_form
def test_subnormal_and_huge_pivots(p, uplo):
    limits = np.finfo(TYPES[p])
    for n, scale in [
        (n, scale) for n in (3, 30) for scale in (float(limits.tiny) / 32, float(limits.max) / 4)
    ]:
        a = definite(p, n)
        x = array(p, a.sum(axis=1) * scale)
        assert call(p + "ppsv", uplo, n, 1, packed(p, uplo, a * scale), x, n) == 0
        assert not raised_flags()
        assert largest(x - 1) < 2048 * eps(p)


@each_form
def test_empty_systems_touch_nothing(p, uplo):
    assert call(p + "ppsv", uplo, 0, 9, None, None, 1) == 0
    assert call(p + "pptri", uplo, 0, None) == 0


@pytest.mark.parametrize("parameters", ["in_place_order = 1000", "scratch_bytes = 0, panel = 17"])
def test_in_place_and_by_panels(parameters, tmp_path):
    """These are the ways without scratch memory and for large orders."""
    database = tmp_path / "packed.toml"
    database.write_text(
        f'format = 2\n[[machine]]\ncpu = "any"\nparameters.packed = {{ {parameters} }}\n'
    )
    command = [sys.executable, "-B", "-m", "pytest", "-qx", "-p", "no:cacheprovider", __file__]
    environment = {**os.environ, "TENON_TUNING_DB": str(database)}
    done = subprocess.run(
        [*command, "-k", "not by_panels and not 61"], env=environment, check=False
    )
    assert done.returncode == 0
