"""The answers that the tables in reference/ correct, and what LAPACK 3.12.1 adds."""

import numpy as np
import pytest
from kit import REAL, Work, array, call, eps, invoke, largest, random, wide, zeros

PRECISIONS = pytest.mark.parametrize("p", "sdcz")


def adjoint(matrix):
    return wide(matrix).conj().T


def times_power_of_two(p, values, exponent):
    parts = np.ldexp(values.real, exponent), np.ldexp(values.imag, exponent)
    return array(p, parts[0] + 1j * parts[1] if p in "cz" else parts[0])


def few_bits(p, *shape):
    """Sixteenths, which stay exact as subnormal numbers."""
    return np.round(wide(random(p, *shape, seed=len(shape))) * 15) / 16


def extreme_exponents(p):
    limits = np.finfo(zeros(p).dtype)
    return [limits.maxexp - 1, limits.minexp - limits.nmant + 8]


def test_the_version_is_true():
    version = zeros("i", 3)
    invoke("ilaver", version[0:], version[1:], version[2:])
    assert list(version) == [3, 12, 1]


@PRECISIONS
@pytest.mark.parametrize(("m", "rows", "q"), [(9, 5, 2), (9, 2, 4), (9, 6, 5), (9, 5, 7)])
def test_cosine_sine_decomposition_of_tight_arrays(p, m, rows, q):
    x = np.linalg.qr(wide(random(p, m, q)))[0]
    room = array(p, np.full((m - rows, q + m * m), 7))
    room[:, :q] = x[rows:]
    u1, u2, v = zeros(p, rows, rows), zeros(p, m - rows, m - rows), zeros(p, q, q)
    name, works = (
        (f"{p}uncsd2by1", [Work(p), Work(REAL[p])]) if p in "cz" else (f"{p}orcsd2by1", [Work(p)])
    )
    blocks = array(p, x[:rows]), rows, room, m - rows
    factors = u1, rows, u2, m - rows, v, q
    theta = zeros(REAL[p], m)
    assert (
        call(name, "Y", "Y", "Y", m, rows, q, *blocks, theta, *factors, *works, zeros("i", m)) == 0
    )
    for middle in adjoint(u1) @ x[:rows] @ adjoint(v), adjoint(u2) @ x[rows:] @ adjoint(v):
        assert largest(np.sort(abs(middle), axis=1)[:, :-1]) < 200 * eps(p)
    assert (room[:, q:] == 7).all()


@PRECISIONS
def test_pentagonal_reflector_with_a_tight_workspace(p):
    k, m, n, trapezoid = 4, 6, 3, 3
    v, t = array(p, np.tril(random(p, k, m), m - trapezoid)), array(p, np.triu(random(p, k, k)))
    a, b = random(p, k, n), random(p, m, n)
    w, c = np.hstack([np.eye(k), v]), wide(np.vstack([a, b]))
    sizes = m, n, k, trapezoid
    invoke(f"{p}tprfb", "L", "N", "F", "R", *sizes, v, k, t, k, a, k, b, m, zeros(p, m * n), k)
    assert largest(np.vstack([a, b]) - (c - adjoint(w) @ t @ w @ c)) < 200 * eps(p)


@PRECISIONS
@pytest.mark.parametrize("end", "fl")
@pytest.mark.parametrize("side", "LR")
@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_a_reflector_with_an_implicit_one(p, end, side, step):
    n, tau = 5, random(p, 1)
    for trailing_zeros in range(n):
        v = np.concatenate([[1], random(p, n - 1 - trailing_zeros), np.zeros(trailing_zeros)])
        v = v if end == "f" else v[::-1]
        stored = array(p, np.full(1 + (n - 1) * abs(step), np.nan))
        stored[::step] = np.where(v == 1, np.nan, v)
        c, h = random(p, n, n), np.eye(n) - tau * np.outer(v, v.conj())
        expected = h @ c if side == "L" else c @ h
        invoke(f"{p}larf1{end}", side, n, n, stored, step, tau, c, n, zeros(p, n))
        assert largest(c - expected) < 50 * eps(p)


@PRECISIONS
@pytest.mark.parametrize("end", "fl")
def test_an_empty_reflector_does_nothing(p, end, capfd):
    c = random(p, 3, 3)
    for side, m, n in ("L", 0, 2), ("R", 2, 0):
        invoke(f"{p}larf1{end}", side, m, n, c[:, 1], 1, random(p, 1), c[:, 1:], 3, zeros(p, 3))
    assert (c == random(p, 3, 3)).all()
    assert capfd.readouterr().err == ""


def reordering(p, job, a, b, chosen, length=None):
    """The projection's norm and the two separations that tgsen finds."""
    n, projection, separations = len(a), zeros(REAL[p], 1), zeros(REAL[p], 2)
    values = [zeros(p, n) for _ in range(2 if p in "cz" else 3)]
    pencil = array(p, a), n, array(p, b), n
    outputs = None, 1, None, 1, zeros("i", 1), projection, zeros(REAL[p], 1), separations
    works = (
        [zeros(p, length), length, zeros("i", length), length] if length else [Work(p), Work("i")]
    )
    assert (
        call(f"{p}tgsen", job, 0, 0, array("i", chosen), n, *pencil, *values, *outputs, *works) == 0
    )
    return [*projection, *separations]


@PRECISIONS
@pytest.mark.parametrize("job", [1, 2, 3, 4, 5])
def test_reordering_a_pencil_in_the_workspace_that_it_asks_for(p, job):
    n = 20
    a, chosen = np.triu(random(p, n, n), 1) + np.diag(np.arange(n)), np.arange(n) % 2
    assert reordering(p, job, a, np.eye(n), chosen) == reordering(p, job, a, np.eye(n), chosen, 999)


@pytest.mark.parametrize("p", "sd")
def test_a_nearly_defective_block_of_a_pencil_stays_a_conjugate_pair(p):
    for size in np.linspace(0.05, 0.95, 40):
        a = array(p, [[size, eps(p)], [-eps(p), 1]])
        b = array(p, [[size * (1 + 5 * eps(p)), 0], [0, 1]])
        re, im, beta = (zeros(p, 2) for _ in range(3))
        outputs = None, 1, None, 1, zeros("i", 1), zeros(p, 1), zeros(p, 1), zeros(p, 2)
        form = array("i", [0, 0]), 2, a, 2, b, 2, re, im, beta
        assert call(p + "tgsen", 0, 0, 0, *form, *outputs, Work(p), Work("i")) == 0
        assert a[1, 0] != 0 and im[0] == -im[1] > 0 and re[0] == re[1] and beta[0] == beta[1]
        assert abs(complex(re[0], im[0]) / beta[0] - 1) < 20 * eps(p)


@PRECISIONS
def test_the_two_separations_of_a_pencil_mirror_each_other(p):
    def blocks(first, second):
        matrix = np.zeros((9, 9), first.dtype)
        matrix[: len(first), : len(first)], matrix[len(first) :, len(first) :] = first, second
        return matrix

    a, b = (
        [np.triu(random(p, n, n, seed=seed)) + np.eye(n) * 2 for n in (6, 3)] for seed in (1, 2)
    )
    _, upper, lower = reordering(p, 3, blocks(*a), blocks(*b), np.arange(9) < 6)
    _, *mirrored = reordering(p, 3, blocks(*a[::-1]), blocks(*b[::-1]), np.arange(9) < 3)
    assert mirrored == pytest.approx([lower, upper], rel=1e-4)


@PRECISIONS
def test_constrained_least_squares_at_the_ends_of_the_range(p):
    m, n, constraints = 8, 5, 2
    data = few_bits(p, m, n), few_bits(p, constraints, n), few_bits(p, m), few_bits(p, constraints)

    def solve(exponent):
        a, b, c, d = (times_power_of_two(p, each, exponent) for each in data)
        x = zeros(p, n)
        assert call(f"{p}gglse", m, n, constraints, a, m, b, constraints, c, d, x, Work(p)) == 0
        return (
            x,
            [np.tril(a, -1), b[:, : n - constraints]],
            [np.triu(a), b[-1, -1:], c[n - constraints :]],
        )

    x, reflectors, scaled = solve(0)
    assert largest(data[1] @ x - data[3]) < 100 * eps(p)
    for exponent in extreme_exponents(p):
        assert largest(solve(exponent)[0] - x) < 100 * eps(p)
    exponent = extreme_exponents(p)[0] - 4
    _, far_reflectors, far_scaled = solve(exponent)
    far = far_reflectors + [times_power_of_two(p, each, -exponent) for each in far_scaled]
    assert all(largest(u - v) < 100 * eps(p) for u, v in zip(reflectors + scaled, far, strict=True))


@PRECISIONS
def test_the_linear_model_at_the_ends_of_the_range(p):
    n, m, columns = 7, 3, 6
    data = few_bits(p, n, m), few_bits(p, n, columns), few_bits(p, n)

    def solve(exponent):
        a, b, d = (times_power_of_two(p, each, exponent) for each in data)
        x, y = zeros(p, m), zeros(p, columns)
        assert call(f"{p}ggglm", n, m, columns, a, n, b, n, d, x, y, Work(p)) == 0
        return np.concatenate([x, y]), np.hstack([np.triu(a), np.triu(b, columns - n)])

    solution, triangles = solve(0)
    assert largest(np.hstack(data[:2]) @ solution - data[2]) < 200 * eps(p)
    for exponent in extreme_exponents(p):
        assert largest(solve(exponent)[0] - solution) < 200 * eps(p)
    exponent = extreme_exponents(p)[0] - 4
    assert largest(times_power_of_two(p, solve(exponent)[1], -exponent) - triangles) < 100 * eps(p)


@PRECISIONS
@pytest.mark.parametrize("routine", ["ggsvd3", "ggsvd"])
def test_generalized_singular_values_at_the_ends_of_the_range(p, routine):
    m, n, rows = 30, 4, 20

    def solve(exponent):
        a, b = (times_power_of_two(p, few_bits(p, k, n), exponent) for k in (m, rows))
        ranks, alpha, beta = zeros("i", 2), zeros(REAL[p], n), zeros(REAL[p], n)
        work = [
            Work(p) if routine == "ggsvd3" else zeros(p, 99),
            *[zeros(REAL[p], 2 * n)] * (p in "cz"),
        ]
        given = m, n, rows, ranks[0:], ranks[1:], a, m, b, rows, alpha, beta, *[None, 1] * 3
        assert call(p + routine, "N", "N", "N", *given, *work, zeros("i", n)) == 0
        assert list(ranks) == [0, n]
        return np.sort(alpha / beta), np.linalg.norm(times_power_of_two(p, a, -exponent))

    values, norm = solve(0)
    top, bottom = extreme_exponents(p)
    assert largest(solve(bottom)[0] - values) < 100 * eps(p)
    far_values, far_norm = solve(top - 2)
    assert largest(far_values - values) < 100 * eps(p)
    assert far_norm == pytest.approx(norm, rel=100 * eps(p))


@PRECISIONS
def test_truncated_qr_finds_the_rank_in_blocks(p):
    n, rank = 170, 40
    a = array(p, wide(random(p, n, rank)) @ wide(random(p, rank, n)))
    found, pivots, r, answer = zeros("i", 1), zeros("i", n), a.copy("F"), zeros(p, 1)
    real = [zeros(REAL[p], 2 * n)] * (p in "cz")
    given = (
        n,
        n,
        0,
        n,
        -1.0,
        1e3 * eps(p),
        r,
        n,
        found,
        zeros(REAL[p], 1),
        zeros(REAL[p], 1),
        pivots,
    )
    assert call(f"{p}geqp3rk", *given, zeros(p, n), answer, -1, *real, zeros("i", n)) == 0
    assert answer[0].real >= 32 * n
    assert call(f"{p}geqp3rk", *given, zeros(p, n), Work(p), *real, zeros("i", n)) == 0
    assert found[0] == rank
    r, a = np.triu(r[:rank]), a[:, pivots - 1]
    assert largest(adjoint(r) @ r - adjoint(a) @ a) < 100 * eps(p) * largest(adjoint(a) @ a)


@pytest.mark.parametrize("p", "cz")
@pytest.mark.parametrize("uplo", "UL")
def test_complex_symmetric_update_of_rank_two(p, uplo):
    n, triangle = 37, np.triu if uplo == "U" else np.tril
    a, x, y, alpha = random(p, n, n), random(p, n), random(p, 2 * n), random(p, 1)
    outer = alpha * np.outer(wide(x), y[::2][::-1])
    expected = a + triangle(outer + outer.T)
    invoke(f"{p}syr2", uplo, n, alpha, x, 1, y, -2, a, n)
    assert largest(a - expected) < 20 * eps(p)


@pytest.mark.parametrize("p", "sd")
def test_sums_of_squares_combine(p):
    def combined(first, second):
        first = array(p, first)
        invoke(f"{p}combssq", first, array(p, second))
        return list(first)

    assert combined([4, 1], [2, 8]) == combined([2, 8], [4, 1]) == [4, 3]
    assert combined([0, 1], [0, 2]) == [0, 3]
    assert combined([2.0**100, 1], [2.0**-100, 1]) == [2.0**100, 1]
    assert np.isnan(combined([1, 1], [np.nan, 1])).any()
    assert np.isnan(combined([np.nan, 1], [1, 1])).any()


@pytest.mark.parametrize("p", "sd")
@pytest.mark.parametrize("uplo", "UL")
def test_a_banded_pencil_of_order_one_needs_one_number(p, uplo):
    value, vector, work = zeros(p, 1), zeros(p, 1), array(p, [0, 7, 7, 7])
    pencil = array(p, [6]), 1, array(p, [4]), 1
    assert (
        call(f"{p}sbgvd", "V", uplo, 1, 0, 0, *pencil, value, vector, 1, work, 1, zeros("i", 1), 1)
        == 0
    )
    assert [*value, *vector, *work[1:]] == [1.5, 0.5, 7, 7, 7]


@PRECISIONS
def test_complete_pivoting_among_nothing_but_nan(p):
    rows, cols = zeros("i", 3), zeros("i", 3)
    call(f"{p}getc2", 3, array(p, np.full((3, 3), np.nan)), 3, rows, cols)
    assert list(rows) == list(cols) == [1, 2, 3]


@PRECISIONS
def test_no_reflections_make_a_band_of_width_zero(p):
    name = f"{p}hetrd_he2hb" if p in "cz" else f"{p}sytrd_sy2sb"
    a, band, tau = random(p, 4, 4), zeros(p, 4), zeros(p, 4)
    assert call(name, "L", 4, 0, a, 4, band, 1, tau, zeros(p, 999), 999) == -3


@pytest.mark.parametrize("p", "sd")
@pytest.mark.parametrize("accuracy", "AH")
@pytest.mark.parametrize("jobs", ["RR", "SV", "AA", "NV"])
def test_preconditioned_svd_of_a_real_matrix(p, accuracy, jobs):
    m, n = 14, 9
    a = array(p, wide(random(p, m, 4)) @ wide(random(p, 4, n)))
    values, u, v, rank = zeros(p, n), zeros(p, m, m), zeros(p, n, n), zeros("i", 1)
    works = zeros("i", 999), 999, zeros(p, 9999), 9999, zeros(p, 999), 999
    outputs = values, u, m, v, n, rank
    assert (
        call(f"{p}gesvdq", accuracy, "P", "T", *jobs, m, n, a.copy("F"), m, *outputs, *works) == 0
    )
    assert largest(np.linalg.norm(wide(a) @ v[:4].T, axis=0) - values[:4]) < 200 * eps(p)


@pytest.mark.parametrize("p", "sdcz")
def test_hsein_leaves_no_large_residual_to_chance(p):
    n, real, worst = 8, REAL[p], 0.0
    for seed in range(1000):
        h = array(p, np.triu(random(p, n, n, seed=seed), -1))
        parts, vectors = [zeros(p, n) for _ in range(1 + (p == real))], zeros(p, n, n)
        assert (
            call(p + "hseqr", "E", "N", n, 1, n, h.copy("F"), n, *parts, vectors, n, Work(p)) == 0
        )
        room = [
            zeros(p, n * (n + 2)),
            *[zeros(real, n)] * (p != real),
            zeros("i", n),
            zeros("i", n),
        ]
        results = vectors, n, vectors, n, n, zeros("i", 1)
        chosen = array("i", np.ones(n))
        assert call(p + "hsein", "R", "N", "N", chosen, n, h, n, *parts, *results, *room) == 0
        values = np.diag(wide(parts[0]))
        for at in np.flatnonzero(parts[1] > 0) if p == real else []:
            values[at, at + 1], values[at + 1, at] = parts[1][at], -parts[1][at]
        residual = wide(h) @ vectors - vectors @ values
        norms = [np.linalg.norm(each, 1) for each in (residual, h, vectors)]
        worst = max(worst, norms[0] / norms[1] / norms[2] / eps(p))
    assert worst < 20
