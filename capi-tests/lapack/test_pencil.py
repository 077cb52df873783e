"""The generalized eigenproblem, on pencils that are hard for the QZ method."""

import numpy as np
import pytest
from kit import (
    TYPES,
    Work,
    array,
    call,
    eps,
    largest,
    loss_of_orthogonality,
    raised_flags,
    threads,
    wide,
    zeros,
)
from unsymmetric import KINDS, example, in_unit, is_schur_form, with_parts

PAIRS = [
    *((kind, "random") for kind in KINDS),
    *(("random", kind) for kind in KINDS),
    *((kind, kind) for kind in KINDS),
    *((kind, "identity") for kind in KINDS),
    ("skew", "graded"),
    ("cycle", "holes"),
]


def pencil(p, kinds, n, seed=0):
    return [example(p, kind, n, 2 * seed + side) for side, kind in enumerate(kinds)]


def solve(routine, a, b, jobs):
    """Gives info, alpha, beta, both bases, and what became of the pencil."""
    p, n = routine[0], len(a)
    s, t, left, right = a.copy("F"), b.copy("F"), zeros(p, n, n), zeros(p, n, n)
    values, lead = [zeros(p, n) for _ in range(2 if p in "cz" else 3)], max(n, 1)
    rwork = [zeros("s" if p == "c" else "d", 8 * n + 1)] if p in "cz" else []
    given, wanted = [n, s, lead, t, lead], [*values, left, lead, right, lead, Work(p), *rwork]
    if "gges" in routine:
        info = call(routine, *jobs, "N", None, *given, zeros("i", 1), *wanted, zeros("i", n + 1))
    else:
        info = call(routine, *jobs, *given, *wanted)
    flags = raised_flags()
    assert flags == 0 or not np.isfinite([a, b]).all()
    alpha = wide(values[0]) + (0 if p in "cz" else 1j * wide(values[1]))
    return info, alpha, wide(values[-1]).real, left, right, s, t


def check_form(routine, a, b):
    p, n = routine[0], len(a)
    info, alpha, beta, q, z, s, t = solve(routine, a, b, "VV")
    bound = 6 * (n + 4) * eps(p)
    assert info == 0 and max(map(loss_of_orthogonality, (q, z))) <= bound
    for given, form in (in_unit(a, s), in_unit(b, t)):
        assert largest(wide(q) @ form @ wide(z).conj().T - given) <= bound * np.linalg.norm(given)
    pairs = np.flatnonzero(np.diag(s, -1))
    assert is_schur_form(s) and not np.tril(t, -1).any() and not t[pairs, pairs + 1].any()
    assert (np.diag(t).real >= 0).all() and not np.diag(t).imag.any() and (beta >= 0).all()
    if p in "sd":
        assert np.array_equal(np.flatnonzero(alpha.imag > 0), pairs)
        assert np.array_equal(alpha[pairs].conj(), alpha[pairs + 1])


def check_vectors(routine, a, b):
    p, n = routine[0], len(a)
    info, alpha, beta, left, right, *_ = solve(routine, a, b, "VV")
    assert info == 0
    for jobs in ("NN", "NV", "VN"):
        other = solve(routine, a, b, jobs)
        assert np.array_equal(other[1], alpha) and np.array_equal(other[2], beta)
        assert jobs[0] == "N" or np.array_equal(other[3], left)
        assert jobs[1] == "N" or np.array_equal(other[4], right)
    (a, alpha_in_unit), (b, beta) = in_unit(a, alpha), in_unit(b, beta)
    sizes = np.abs(alpha_in_unit) * np.linalg.norm(b) + beta * np.linalg.norm(a)
    y, x = with_parts(left, alpha), with_parts(right, alpha)
    for v, of_a, of_b in ((x, a @ x, b @ x), (y, a.T @ y.conj(), b.T @ y.conj())):
        residuals = np.abs(of_a * beta - of_b * alpha_in_unit).max(axis=0)
        assert (residuals <= 6 * (n + 4) * eps(p) * sizes).all()
        assert largest((np.abs(v.real) + np.abs(v.imag)).max(axis=0) - 1) <= 4 * eps(p)


@pytest.mark.parametrize("p", "sdcz")
@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 20, 70])
def test_structured_pencils(p, n):
    for seed, kinds in enumerate(PAIRS if n < 70 else PAIRS[::3]):
        a, b = pencil(p, kinds, n, seed)
        check_form(p + ("gges", "gges3")[seed % 2], a, b)
        check_vectors(p + ("ggev", "ggev3")[seed % 2], a, b)


@pytest.mark.parametrize(("p", "count"), [("s", 4), ("d", 1), ("d", 16), ("c", 61), ("z", 128)])
def test_large_pencils_on_many_threads(p, count):
    with threads(count):
        check_form(p + "gges", *pencil(p, ("random", "holes"), 270))
        check_vectors(p + "ggev3", *pencil(p, ("reducible", "reducible"), 150))


@pytest.mark.parametrize("p", "sdcz")
def test_both_ends_of_the_range(p):
    limits = np.finfo(TYPES[p])
    sizes = [float(limits.tiny) * 64, 1.0, float(limits.max) / 64]
    for size_of_a in sizes:
        for size_of_b in sizes:
            a, b = pencil(p, ("random", "random"), 12)
            a, b = array(p, a * size_of_a), array(p, b * size_of_b)
            check_vectors(p + "ggev", a, b)
            check_steps(p, a, np.triu(b).copy("F"))


def check_steps(p, a, b):
    """The steps have no driver to scale for them."""
    n, s, t = len(a), a.copy("F"), b.copy("F")
    q, z, values = zeros(p, n, n), zeros(p, n, n), [zeros(p, n) for _ in range(2 + (p in "sd"))]
    rwork, given = [zeros("d", 2 * n)] * (p in "cz"), [s, n, t, n]
    assert call(p + "gghrd", "I", "I", n, 1, n, *given, q, n, z, n) == 0 == raised_flags()
    assert not np.tril(s, -2).any() and not np.tril(t, -1).any()
    bases = [q, n, z, n]
    assert call(p + "hgeqz", "S", "V", "V", n, 1, n, *given, *values, *bases, Work(p), *rwork) == 0
    assert raised_flags() == 0
    for before, form in (in_unit(a, s), in_unit(b, t)):
        assert largest(wide(q) @ form @ wide(z).conj().T - before) <= 20 * n * eps(p)
    room = [zeros("i", 1), zeros(p, 6 * n), *rwork]
    assert call(p + "tgevc", "R", "B", None, n, *given, None, 1, z, n, n, *room) == 0
    assert raised_flags() == 0
    alpha = wide(values[0]) + (0 if p in "cz" else 1j * wide(values[1]))
    x, (a, alpha), (b, beta) = with_parts(z, alpha), in_unit(a, alpha), in_unit(b, values[-1])
    assert largest(a @ x * beta - b @ x * alpha) <= 100 * n * eps(p)


@pytest.mark.parametrize("p", "sdcz")
@pytest.mark.parametrize("n", [9, 120])
def test_zeros_of_b_give_eigenvalues_that_are_exactly_infinite(p, n):
    a, b = pencil(p, ("random", "identity"), n)
    b[::3, ::3] = 0
    assert np.count_nonzero(solve(p + "ggev", a, b, "NN")[2] == 0) == n // 3


@pytest.mark.parametrize("p", "sdcz")
def test_chosen_vectors_are_among_all(p):
    n = 60
    _, alpha, _, _, _, s, t = solve(p + "gges", *pencil(p, ("random", "random"), n), "NN")
    select, found = array("i", np.arange(n) % 5 == 1), {}
    for how in "AS":
        left, right, count = zeros(p, n, n), zeros(p, n, n), zeros("i", 1)
        room = [zeros(p, 6 * n), *[zeros("d", 2 * n)] * (p in "cz")]
        vectors = [left, n, right, n, n, count]
        assert call(p + "tgevc", "B", how, select, n, s, n, t, n, *vectors, *room) == 0
        found[how] = np.array([left, right])[:, :, : count[0]]
    partner = np.arange(n) + (0 if p in "cz" else np.sign(alpha.imag).astype(int))
    assert largest(found["A"][:, :, (select | select[partner]) > 0] - found["S"]) <= 1e3 * eps(p)


def test_a_block_with_real_eigenvalues_is_reported():
    s, t = array("d", [[1, 0, 0], [0, 1, 2], [0, 2, 1]]), array("d", np.eye(3))
    vectors = [None, 1, zeros("d", 3, 3), 3, 3, zeros("i", 1), zeros("d", 18)]
    assert call("dtgevc", "R", "A", None, 3, s, 3, t, 3, *vectors) == 2


@pytest.mark.parametrize("p", "sdcz")
def test_empty_pencils_and_those_that_are_not_finite(p):
    assert solve(p + "ggev", zeros(p, 0, 0), zeros(p, 0, 0), "VV")[0] == 0
    for n, side, bad in ((1, 0, np.nan), (5, 1, np.inf), (90, 0, np.nan)):
        matrices = pencil(p, ("random", "random"), n)
        matrices[side][0, -1] = bad
        info, alpha, beta, *_ = solve(p + "ggev3", *matrices, "NV")
        assert info == n and np.isnan(alpha).all() and np.isnan(beta).all()
        given, unused = [n, 1, n, matrices[0], n, matrices[1], n], [None, 1, None, 1]
        values, rwork = [zeros(p, n) for _ in range(2 + (p in "sd"))], [zeros("d", n)] * (p in "cz")
        assert call(p + "gghd3", "N", "N", *given, *unused, Work(p)) == 0
        info = call(p + "hgeqz", "E", "N", "N", *given, *values, *unused, Work(p), *rwork)
        assert info == (n if n > 1 else 0)


def reorder(p, s, t, select):
    """Checks what becomes of a Schur form, and gives its eigenvalues."""
    n, (new_s, new_t) = len(s), (s.copy("F"), t.copy("F"))
    values, q, z = [zeros(p, n) for _ in "abc"], array(p, np.eye(n)), array(p, np.eye(n))
    given, unused = (
        [array("i", select), n, new_s, n, new_t, n],
        [zeros("i", 1), 0.0, 0.0, zeros(p, 2)],
    )
    room = [zeros(p, 4 * n + 16), 4 * n + 16, zeros("i", 1), 1]
    assert call(p + "tgsen", 0, 1, 1, *given, *values, q, n, z, n, *unused, *room) == 0
    assert is_schur_form(new_s) and not np.tril(new_t, -1).any()
    for before, after in ((s, new_s), (t, new_t)):
        assert largest(wide(q) @ after @ wide(z).T - before) <= 8 * n * eps(p) * largest(before)
    return values[0] + 1j * values[1], values[2]


@pytest.mark.parametrize("p", "sd")
def test_reordering_brings_the_chosen_eigenvalues_first(p):
    for seed, scale in enumerate([1.0, 1e-12, 1e12] * 5):
        a, b = pencil(p, ("random", "random"), 14, seed)
        _, alpha, beta, _, _, s, t = solve(p + "gges", array(p, a * scale), b, "NN")
        chosen = alpha.real > 0
        moved = np.divide(*reorder(p, s, t, chosen))
        expected = np.concatenate([(alpha / beta)[chosen], (alpha / beta)[~chosen]])
        assert largest(moved / expected - 1) <= 1e4 * eps(p)


@pytest.mark.parametrize("p", "sd")
def test_singular_pencils_can_be_reordered(p):
    for seed in range(150):
        a, b = (np.triu(matrix, 1) for matrix in pencil(p, ("random", "random"), 6, seed))
        u, v = (np.linalg.qr(matrix)[0] for matrix in pencil(p, ("random", "random"), 6, seed + 1))
        a, b = a + np.diag([0, 0, 1, 2, 3, 0]), b + np.diag([0, 1, 0, 1, 1, 0])
        _, alpha, _, _, _, s, t = solve(p + "gges", array(p, u @ a @ v), array(p, u @ b @ v), "NN")
        reorder(p, s, t, alpha.real > 0)


def exchanged(precision, a, b):
    """The two eigenvalues change places. Gives both matrices, Q and Z."""
    results = [array(precision, each) for each in (a, b, np.eye(2), np.eye(2))]
    matrices = [part for each in results for part in (each, 2)]
    assert call(precision + "tgexc", 1, 1, 2, *matrices, 2, 1, Work(precision)) == 0
    return results


@pytest.mark.parametrize("precision", "sd")
def test_an_exchange_moves_the_zeros_of_a_singular_pencil(precision):
    a, b, _, _ = exchanged(precision, np.diag([0, 1]), np.diag([0, 0.5]))
    assert (abs(a).tolist(), abs(b).tolist()) == ([[1, 0], [0, 0]], [[0.5, 0], [0, 0]])


@pytest.mark.parametrize("precision", "sd")
def test_an_exchange_keeps_the_digits_of_a_small_entry_of_its_vectors(precision):
    z = exchanged(precision, [[1, 1e-20], [0, 2]], np.eye(2))[3]
    assert abs(z[0, 0]) == pytest.approx(1e-20, rel=4 * eps(precision), abs=0)
