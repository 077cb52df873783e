"""A batch gives what its calls give one by one, and gemm3m what gemm gives."""

import numpy as np
import pytest
from kit import array, call, eps, invoke, largest, random, threads, wide, zeros

PRECISIONS = pytest.mark.parametrize("p", "sdcz")
THREADS = pytest.mark.parametrize("count", [1, 3])
# The order of each group's matrices, and how many it has. One is empty, and one dwarfs the others.
GROUPS = [(3, 400), (5, 0), (17, 30), (130, 1)]


def operands(p, routine, n, seed):
    """The arguments of one call. Arrays come in lists; `m` and `n` differ, to tell them apart."""
    alpha, beta, m = random(p, 1, seed=1)[0], random(p, 1, seed=2)[0], n + 2
    a, b, c = (random(p, m + 1, m, seed=3 * seed + index) for index in range(3))
    a[:m] += m * np.eye(m, dtype=a.dtype)
    a, b, c = ([matrix, m + 1] for matrix in (a, b, c))
    return {
        "gemm": ["T", "N", m, n, n + 1, alpha, a, b, beta, c],
        "gemm3m": ["N", "C", m, n, n + 1, alpha, a, b, beta, c],
        "syrk": ["L", "T", n, m, alpha, a, beta, c],
        "trsm": ["R", "U", "C", "N", m, n, alpha, a, c],
        "gemv": ["C", m, n, alpha, a, [b[0], 2], beta, [c[0], -3]],
        "axpy": [m * n // 2, alpha, [a[0], -1], [c[0], 2]],
    }[routine]


def one_by_one(p, routine, calls):
    for arguments in calls:
        invoke(p + routine, *(y for x in arguments for y in (x if isinstance(x, list) else [x])))
    return [arguments[-1][0] for arguments in calls]


def addresses(arrays):
    return np.array([each.ctypes.data for each in arrays], np.uintp)


def routines():
    names = ["gemm", "syrk", "trsm", "gemv", "axpy"]
    return [(p, name) for p in "sdcz" for name in names] + [(p, "gemm3m") for p in "cz"]


@THREADS
@pytest.mark.parametrize(("p", "routine"), routines())
def test_groups(p, routine, count):
    def make_calls():
        return [operands(p, routine, n, seed) for n, size in GROUPS for seed in range(size)]

    calls, forms, arguments = make_calls(), [operands(p, routine, n, 0) for n, _ in GROUPS], []
    for place, values in enumerate(zip(*forms, strict=True)):
        if isinstance(values[0], list):
            arguments += [addresses([each[place][0] for each in calls])]
            values = [step for _, step in values]
        arguments += [np.array(values, {str: "S1", int: "i4"}.get(type(values[0])))]
    with threads(count):
        invoke(f"{p}{routine}_batch", *arguments, len(GROUPS), array("i", [n for _, n in GROUPS]))
    for got, expected in zip(calls, one_by_one(p, routine, make_calls()), strict=True):
        assert largest(got[-1][0] - expected) <= 50 * eps(p) * largest(expected)


@THREADS
@pytest.mark.parametrize(("p", "routine"), routines())
@pytest.mark.parametrize("shares_output", [False, True])
def test_strides(p, routine, count, shares_output):
    calls, arguments = (
        [operands(p, routine, 9, seed) for seed in range(12 if shares_output else 300)],
        [],
    )
    for values in zip(*calls, strict=True):
        if isinstance(values[0], list):
            stack = array(p, np.stack([matrix for matrix, _ in values], axis=2))
            arguments += [stack, values[0][1], stack[..., 0].size]
        else:
            arguments += [values[0]]
    if shares_output:
        arguments[-1] = 0
        for each in calls:
            each[-1] = calls[0][-1]
    with threads(count):
        invoke(f"{p}{routine}_batch_strided", *arguments, len(calls))
    for index, expected in enumerate(one_by_one(p, routine, calls)):
        got = stack[..., 0 if shares_output else index]
        assert largest(got - expected) <= 50 * eps(p) * largest(expected)


@PRECISIONS
@THREADS
@pytest.mark.parametrize("trans", "NTC")
def test_factor_and_solve(p, count, trans):
    n, sides, size = 7, 3, 500
    a, b = random(p, n, n, size), random(p, n, sides, size)
    a[:, 4, 11] = 0
    lu, x, pivots, info = a.copy("F"), b.copy("F"), zeros("i", n, size), zeros("i", size) - 9
    with threads(count):
        invoke(f"{p}getrf_batch_strided", n, n, lu, n, n * n, pivots, n, size, info)
        assert list(np.flatnonzero(info)) == [11]
        assert info[11] == 5
        factors = lu, n, n * n, pivots, n
        invoke(f"{p}getrs_batch_strided", trans, n, sides, *factors, x, n, n * sides, size, info)
    assert not info.any()
    for index in set(range(size)) - {11}:
        matrix = wide(a[..., index])
        matrix = {"N": matrix, "T": matrix.T, "C": matrix.conj().T}[trans]
        assert largest(matrix @ x[..., index] - b[..., index]) < 99 * eps(p) * largest(
            x[..., index]
        )


@PRECISIONS
@THREADS
def test_groups_of_factorizations(p, count):
    matrices = [random(p, n + 2, n, seed=seed) for n, size in GROUPS for seed in range(size)]
    factors = [a.copy("F") for a in matrices]
    pivots, info = [zeros("i", a.shape[1]) for a in matrices], zeros("i", len(matrices)) - 9
    n, sizes = (array("i", column) for column in zip(*GROUPS, strict=True))
    with threads(count):
        arguments = n + 2, n, addresses(factors), n + 2, addresses(pivots), len(GROUPS), sizes
        invoke(f"{p}getrf_batch", *arguments, info)
    assert not info.any()
    for a, lu, rows in zip(matrices, factors, pivots, strict=True):
        expected_rows = zeros("i", len(rows))
        assert call(f"{p}getrf", *a.shape, a, len(a), expected_rows) == 0
        assert list(rows) == list(expected_rows)
        assert largest(lu - a) <= 500 * eps(p) * largest(a)


def test_a_bad_argument_is_told_to_every_matrix_and_changes_none(capfd):
    a, info = random("d", 4, 4, 3), zeros("i", 3)
    invoke("dgetrf_batch_strided", 4, 4, a, 4, 15, zeros("i", 12), 4, 3, info)
    assert list(info) == [-5] * 3
    assert (a == random("d", 4, 4, 3)).all()
    assert "DGETRF_BATCH_STRIDED" in capfd.readouterr().err.upper()


@pytest.mark.parametrize("p", "cz")
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(("first", "second"), ["NN", "CT", "TC"])
def test_three_multiplications(p, count, first, second):
    m, n, k = 530, 300, 280
    a, b, c = random(p, m, k), random(p, k, n), random(p, m, n)
    alpha, beta = random(p, 2)
    stored = {"N": lambda x: x, "T": lambda x: x.T, "C": lambda x: x.conj().T}
    left, right = array(p, stored[first](a)), array(p, stored[second](b))
    results = {name: c.copy("F") for name in ("gemm", "gemm3m")}
    with threads(count):
        for name, result in results.items():
            factors = left, len(left), right, len(right)
            invoke(p + name, first, second, m, n, k, alpha, *factors, beta, result, m)
    assert largest(results["gemm3m"] - (alpha * wide(a) @ wide(b) + beta * c)) < k * eps(p)
    assert (results["gemm3m"] != results["gemm"]).any()
