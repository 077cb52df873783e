"""The unsymmetric eigenproblem and the Sylvester equation, at every scale."""

import itertools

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
from unsymmetric import KINDS, example, in_unit, is_schur_form, with_parts


def scales(p):
    limits = np.finfo(TYPES[p])
    return np.geomspace(float(limits.tiny) / eps(p), float(limits.max) / 1e5, 9)


def check_vectors(p, a):
    n, found = len(a), []
    for job in "NV":
        values, right = [zeros(p, n) for _ in range(1 + (p in "sd"))], zeros(p, n, n)
        room = [Work(p), *[zeros("d", 2 * n)] * (p in "cz")]
        vectors = [zeros(p, n, n), n, right, n]
        assert call(p + "geev", job, job, n, a.copy("F"), n, *values, *vectors, *room) == 0
        assert raised_flags() == 0
        found.append(wide(values[0]) + (0 if p in "cz" else 1j * wide(values[1])))
    assert np.array_equal(*found)
    return found[1], with_parts(right, found[1])


def check_form(p, h):
    n, t, z = len(h), h.copy("F"), zeros(p, *h.shape)
    values = [zeros(p, n) for _ in range(1 + (p in "sd"))]
    assert call(p + "hseqr", "S", "I", n, 1, n, t, n, *values, z, n, Work(p)) == 0 == raised_flags()
    bound, (h, t) = 6 * (n + 4) * eps(p), in_unit(h, t)
    assert is_schur_form(t) and loss_of_orthogonality(z) <= bound
    assert largest(wide(z) @ t @ wide(z).conj().T - h) <= bound * np.linalg.norm(h)


@pytest.mark.parametrize("p", "sdcz")
@pytest.mark.parametrize("n", [2, 3, 4, 6, 11, 100])
def test_structured_matrices_converge_at_any_scale_and_raise_no_flag(p, n):
    cases = list(enumerate(itertools.product(KINDS, scales(p))))
    for seed, (kind, scale) in cases[:: 1 if n < 100 else 8]:
        a = array(p, wide(example(p, kind, n, seed)) * scale)
        check_form(p, array(p, np.triu(a, -1)))
        values, x = check_vectors(p, a)
        # Balancing may enlarge the residuals of the others.
        if kind in ("random", "cycle", "skew", "ones"):
            a, values = in_unit(a, values)
            assert largest(a @ x - x * values) <= 6 * (n + 4) * eps(p) * np.linalg.norm(a)


@pytest.mark.parametrize("p", "sd")
def test_skew_matrices_converge(p):
    for seed, scale in enumerate(np.repeat(scales(p), 60)):
        a = array(p, wide(example(p, ("skew", "twins")[seed % 2], 4 + seed % 5, seed)) * scale)
        a, values = in_unit(a, check_vectors(p, a)[0])
        assert largest(np.sort(values.imag) - np.linalg.eigvalsh(1j * a)) <= 40 * eps(p)


def reducible(p, n, seed):
    """Badly scaled, and block triangular once its rows and columns are exchanged."""
    generator = np.random.default_rng([seed, n])
    first, end = sorted(generator.integers(0, n + 1, 2)) if seed % 2 else (0, n)
    a = np.triu(wide(random(p, n, n, seed=seed)))
    a[first:end, first:end] = random(p, end - first, end - first, seed=seed)
    sizes, order = 3.0 ** generator.integers(-6, 7, n), generator.permutation(n)
    return array(p, (a * sizes / sizes[:, None])[order][:, order])


def eigen(p, a, name, jobs):
    """The eigenvalues, and the left and right vectors."""
    n, values = len(a), [zeros(p, len(a)) for _ in range(1 + (p in "sd"))]
    left, right, spare = zeros(p, n, n), zeros(p, n, n), [zeros("d", 2 * n) for _ in range(7)]
    common = [n, a.copy("F"), n, *values, left, n, right, n]
    if name == "geev":
        assert call(p + name, *jobs, *common, Work(p), *spare[: p in "cz"]) == 0
    else:
        assert call(p + name, "B", *jobs, "N", *common, *spare[:6], Work(p), spare[6]) == 0
    w = wide(values[0]) + (0 if p in "cz" else 1j * wide(values[1]))
    return w, with_parts(left, w), with_parts(right, w)


@pytest.mark.parametrize("p", "sdcz")
@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 12, 13, 30])
def test_geev_balances_orders_and_normalises_as_the_reference_driver(p, n):
    for seed in range(12):
        a = reducible(p, n, seed)
        found = eigen(p, a, "geev", "VV")
        for got, expected in zip(found, eigen(p, a, "geevx", "VV"), strict=True):
            assert largest(got - expected) <= eps(p) ** 0.5 * largest(expected)
        assert np.array_equal(eigen(p, a, "geev", "VN")[1], found[1])
        assert np.array_equal(eigen(p, a, "geev", "NV")[2], found[2])


def form(p, n, seed, shift):
    """A Schur form with its eigenvalues around `shift`, and NaN where nothing may be read."""
    t = np.triu(random(p, n, n, seed=seed)) / n**0.5 + shift * np.eye(n)
    if p in "sd":
        for at in range(seed % 2, n - 1, 3):
            t[at : at + 2, at : at + 2] = [[shift, 0.5], [-0.25, shift]]
    return t


@pytest.mark.parametrize("p", "sd")
@pytest.mark.parametrize("upper", [1, 2])
def test_a_pair_passes_a_single_eigenvalue_by_one_reflector_as_in_the_reference(p, upper):
    single, pair = (2, slice(0, 2)) if upper == 1 else (0, slice(1, 3))
    for seed in range(20):
        t, q = array(p, form(p, 3, 2 * seed + upper, 2)), array(p, np.eye(3))
        t[2 - single, 2 - single] = -1
        assert call(p + "laexc", 1, 3, t, 3, q, 3, 1, upper, 3 - upper, zeros(p, 3)) == 0
        v = wide(q)[:, single] - np.eye(3)[single]
        rest = (np.eye(3) - 2 * np.outer(v, v) / (v @ v)) @ wide(q)
        # What remains is the least rotation that makes the pair's diagonal entries equal.
        assert q[single, single] <= 0 and np.diag(rest[pair, pair]).min() >= 0.5**0.5 - 10 * eps(p)


def sylvester(p, flags, sign, a, b, c):
    """Checks the residual, and gives info and the scale."""
    (m, n), x, scale = c.shape, c.copy("F"), zeros(REAL[p], 1)
    below = 2 if p in "sd" else 1
    stored = [array(p, t + np.tril(np.full(t.shape, np.nan), -below)) for t in (a, b)]
    info = call(p + "trsyl", *flags, sign, m, n, stored[0], m, stored[1], n, x, m, scale)
    assert raised_flags() == 0 and np.isfinite(x).all() and 0 <= scale[0] <= 1
    a, b = (t if flag == "N" else t.conj().T for t, flag in zip((a, b), flags, strict=True))
    both = np.concatenate([a.ravel(), b.ravel()])
    (_, a), (_, b) = in_unit(both, a), in_unit(both, b)
    x, c = in_unit(x, wide(c) * float(scale[0]))
    residual = a @ x + sign * x @ b - in_unit(both, c)[1]
    assert largest(residual) <= 4 * (m + n) * eps(p) * largest(x)
    return info, scale[0]


@pytest.mark.parametrize("p", "sdcz")
@pytest.mark.parametrize(
    ("m", "n", "count"), [(1, 1, 1), (2, 3, 1), (17, 5, 1), (3, 70, 2), (90, 75, 4), (200, 170, 61)]
)
def test_sylvester_equations(p, m, n, count):
    with threads(count):
        for flags, sign in zip(("NN", "NC", "CN", "CC"), (1, -1, -1, 1), strict=True):
            a, b = array(p, form(p, m, 1, 2)), array(p, form(p, n, 2, 2 * sign))
            assert sylvester(p, flags, sign, a, b, random(p, m, n)) == (0, 1)


@pytest.mark.parametrize("p", "sdcz")
def test_the_scale_keeps_a_solution_from_overflow(p):
    limits, (m, n) = np.finfo(TYPES[p]), (70, 50)
    tiny, huge = float(limits.tiny) * 1e3, float(limits.max) / 4
    cases = [(tiny, tiny, True), (tiny, 1e9, False), (1e-3, huge, False), (huge, huge, None)]
    for size, size_of_c, is_plain in cases:
        a, b = array(p, form(p, m, 1, 2) * size), array(p, form(p, n, 2, 2) * size)
        info, scale = sylvester(p, "NC", 1, a, b, array(p, wide(random(p, m, n)) * size_of_c))
        assert info == 0 and scale > 0 and is_plain in (None, scale == 1)
    # Here the solution grows from leaf to leaf.
    for flags in ("NN", "CC"):
        a, b = array(p, form(p, m, 1, 0.02)), array(p, form(p, n, 2, 0.02))
        with threads(4):
            info, scale = sylvester(p, flags, 1, a, b, array(p, random(p, m, n) * (huge / 1e4)))
        assert info == 0 and 0 < scale < 1


@pytest.mark.parametrize("p", "sdcz")
def test_a_common_eigenvalue_is_reported(p):
    a = array(p, form(p, 5, 1, 2))
    assert sylvester(p, "NN", -1, a, a, random(p, 5, 5))[0] == 1


def test_sylvester_equations_that_are_empty_or_not_finite():
    scale, a = zeros("d", 1), array("d", form("d", 40, 1, 2))
    assert call("dtrsyl", "N", "N", 1, 0, 40, None, 1, a, 40, None, 1, scale) == 0 and scale == 1
    for bad in (np.nan, np.inf):
        c = random("d", 40, 40)
        c[-1, 0] = bad
        assert call("dtrsyl", "N", "N", 1, 40, 40, a, 40, a, 40, c, 40, scale) == 0
        assert scale == 1 and not np.isfinite(c[0, -1])


@pytest.mark.parametrize("p", "sdcz")
def test_trsyl_gives_no_finite_answer_for_an_infinite_matrix(p):
    a, x, scale = array(p, [[0, np.inf], [0, 0]]), array(p, np.ones((2, 2))), zeros(REAL[p], 1)
    assert call(p + "trsyl", "N", "N", 1, 2, 2, a, 2, a, 2, x, 2, scale) == 1
    assert np.isnan(x).all()
