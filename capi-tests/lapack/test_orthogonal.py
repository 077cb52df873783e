"""Reflectors, and the factorizations that are made of them."""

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
    invoke,
    largest,
    loss_of_orthogonality,
    raised_flags,
    random,
    threads,
    wide,
    zeros,
)

SHAPES = [(1, 1, 1), (5, 3, 1), (3, 5, 1), (40, 29, 1), (29, 70, 1), (230, 161, 2), (161, 230, 61)]


def real_or_complex(precision, real, complex_):
    return precision + (real if precision in "sd" else complex_)


def adjoint_flag(precision):
    return "T" if precision in "sd" else "C"


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize("routine", ["larfg", "larfgp"])
def test_a_reflector_clears_a_vector_of_any_scale(precision, routine):
    limits, e = np.finfo(TYPES[precision]), eps(precision)
    scales = [1, float(limits.max) / 2, float(limits.tiny), 1e-14, 1e19]
    tails = [1, 0, e**0.5, 2 * e, e / 8, e**2]
    heads = [1, -1, 0] + [0.6 + 0.8j, 1 + e * 1j] * (precision in "cz")
    for n, scale, tail, head in itertools.product((1, 2, 37), scales, tails, heads):
        x = array(precision, np.append(head, tail * random(precision, n - 1) / n**0.5) * scale)
        alpha, stored, tau = x[:1].copy(), np.repeat(x[1:], 2), zeros(precision, 1)
        invoke(precision + routine, n, alpha, stored, 2, tau)
        assert not raised_flags() and (stored[1::2] == x[1:]).all()
        v, given = np.append(1, wide(stored[::2])), wide(x.view(limits.dtype)) / scale
        given = given.view(v.dtype)
        h = np.eye(n) - wide(tau) * np.outer(v, v.conj())
        error = largest(h.conj().T @ given - np.eye(n)[0] * (float(alpha[0].real) / scale))
        grain = float(limits.smallest_subnormal) / scale
        assert loss_of_orthogonality(h) < 10 * e and error <= 10 * e * n * largest(given) + grain
        assert alpha[0].imag == 0 and (routine == "larfg" or alpha[0].real >= 0)


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize(("routine", "one"), [("larf", None), ("larf1f", 0), ("larf1l", -1)])
@pytest.mark.parametrize(("order", "lines"), [(1, 3), (2, 1), (9, 7), (300, 500)])
def test_a_reflector_has_any_increment_and_zeros_at_its_ends(precision, routine, one, order, lines):
    tau = random(precision, 1)
    for side, step, zero in itertools.product("LR", (1, -2), (slice(0), slice(2), slice(-2, None))):
        v, c = random(precision, order), random(precision, order, lines)
        v[zero] = c[:, -1 : lines * (lines > 1)] = 0
        stored = np.repeat(v if step > 0 else v[::-1], abs(step))
        if one is not None:
            v[one] = 1
        c = c if side == "L" else array(precision, c.T)
        h = np.eye(order) - tau * np.outer(wide(v), wide(v).conj())
        expected, work = h @ c if side == "L" else c @ h, zeros(precision, lines)
        with threads(3):
            invoke(precision + routine, side, *c.shape, stored, step, tau, c, len(c), work)
        assert largest(c - expected) < 20 * order * eps(precision)


def check_products(precision, q, multiply):
    for side, trans, lines in itertools.product("LR", "N" + adjoint_flag(precision), (1, 50)):
        c = random(precision, *((len(q), lines) if side == "L" else (lines, len(q))))
        op = wide(q) if trans == "N" else wide(q).conj().T
        expected = op @ c if side == "L" else c @ op
        assert multiply(side, trans, c) == 0 and not raised_flags()
        assert largest(c - expected) < 20 * len(q) ** 0.5 * eps(precision), (side, trans, lines)


def triangle_of(kind, factors):
    m, n = factors.shape
    offset = n - m if kind in ("ql", "rq") else 0
    return (np.triu if "r" in kind else np.tril)(wide(factors), offset)


def whole_q(precision, kind, factors, tau):
    """Q, and the part of the factors that holds its reflectors."""
    k, order = len(tau), factors.shape[kind[1] == "q"]
    lines = slice(k) if kind in ("qr", "lq") else slice(-k, None)
    where, q = (lines if kind[1] == "q" else np.s_[:, lines]), zeros(precision, order, order)
    q[where] = factors[where]
    name = real_or_complex(precision, "org", "ung") + kind
    assert call(name, order, order, k, q, order, tau, Work(precision)) == 0
    return q, array(precision, factors[where])


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize("kind", ["qr", "ql", "lq", "rq"])
@pytest.mark.parametrize(("m", "n", "count"), SHAPES)
def test_the_factors_multiply_to_the_matrix(precision, kind, m, n, count):
    a, tau = random(precision, m, n), zeros(precision, min(m, n))
    factors, allowed = a.copy("F"), 20 * max(m, n) ** 0.5 * eps(precision)
    with threads(count):
        assert call(f"{precision}ge{kind}f", m, n, factors, m, tau, Work(precision)) == 0
        assert not raised_flags()
        (q, v), triangle = whole_q(precision, kind, factors, tau), triangle_of(kind, factors)
        assert loss_of_orthogonality(q) < allowed
        assert largest((q @ triangle if kind[0] == "q" else triangle @ q) - a) < allowed

        def multiply(side, trans, c):
            name = real_or_complex(precision, "orm", "unm") + kind
            return call(
                name, side, trans, *c.shape, len(tau), v, len(v), tau, c, len(c), Work(precision)
            )

        check_products(precision, q, multiply)


@pytest.mark.parametrize(("precision", "count"), [("s", 2), ("z", 16)])
@pytest.mark.parametrize("kind", ["qr", "ql"])
def test_threads_share_the_rows_of_a_few_tall_columns(precision, count, kind):
    m, n = 9001, 40
    a, tau = random(precision, m, n), zeros(precision, n)
    v, c = a.copy("F"), array(precision, a[:, 18:21])
    assert call(f"{precision}ge{kind}f", m, n, v, m, tau, Work(precision)) == 0
    for trans, expected in (adjoint_flag(precision), triangle_of(kind, v)), ("N", a):
        name = real_or_complex(precision, "orm", "unm") + kind
        with threads(count):
            assert call(name, "L", trans, m, 3, n, v, m, tau, c, m, Work(precision)) == 0
        assert largest(c - expected[:, 18:21]) < 20 * m**0.5 * eps(precision)


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize("kind", ["qr", "lq"])
@pytest.mark.parametrize(("m", "n", "count"), SHAPES)
def test_blocks_have_their_triangular_factors(precision, kind, m, n, count):
    a, k = random(precision, m, n), min(m, n)
    for nb in {min(k, 2), min(k, 24), k}:
        factors, t, work = a.copy("F"), zeros(precision, nb, k), zeros(precision, nb * max(n, 50))
        with threads(count):
            assert call(f"{precision}ge{kind}t", m, n, nb, factors, m, t, nb, work) == 0
            q, v = whole_q(precision, kind, factors, t[np.arange(k) % nb, np.arange(k)])
            triangle = triangle_of(kind, factors)
            error = largest((q @ triangle if kind == "qr" else triangle @ q) - a)
            assert error < 20 * max(m, n) ** 0.5 * eps(precision)

            def multiply(side, trans, c, nb=nb, v=v, t=t, work=work):
                blocks = nb, v, len(v), t, nb
                return call(
                    f"{precision}gem{kind}t", side, trans, *c.shape, k, *blocks, c, len(c), work
                )

            check_products(precision, q, multiply)


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize("routine", ["geqlf", "gelqf", "gerqf", "geqp3", "geqrt", "gelqt"])
@pytest.mark.parametrize("n", [3, 50])
def test_every_line_may_be_longer_than_half_the_largest_number(precision, routine, n):
    # Nearly parallel lines make each reflection's weight almost twice their length.
    a = 0.1 * random(precision, n, n) / n**0.5
    corner = -1 if routine in ("geqlf", "gerqf") else 0
    a[corner if routine in ("geqlf", "geqp3", "geqrt") else np.s_[:, corner]] = 1.8
    scale, results = 2.0 ** (np.finfo(TYPES[precision]).maxexp - 1), []
    for factors in a.copy("F"), array(precision, a * scale):
        tau, work, rwork = (
            zeros(precision, 2 * n),
            zeros(precision, 2 * n),
            zeros(REAL[precision], 2 * n),
        )
        arguments = {
            "f": (factors, n, tau, Work(precision)),
            "t": (2, factors, n, tau, 2, work),
            "3": (factors, n, zeros("i", n), tau, Work(precision), *[rwork] * (precision in "cz")),
        }[routine[-1]]
        assert call(precision + routine, n, n, *arguments) == 0 and not raised_flags()
        results.append((triangle_of(routine[2:4].replace("p", "r"), factors), tau))
    (small, small_tau), (big, big_tau) = results
    assert largest(big * (1 / scale) - small) < 200 * n * eps(precision)
    assert largest(big_tau - small_tau) < 1e4 * n * eps(precision)
