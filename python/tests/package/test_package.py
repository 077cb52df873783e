"""The package's functions. test_wheel.py runs these where the wheel is installed."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import tenon

ORDER = 200
LINE = sp.diags_array([-1.0, 2.5, -1.0], offsets=[-1, 0, 1], shape=(ORDER, ORDER)).tocsr()
ONES = np.ones(ORDER)


def assert_solves(a, x, b):
    tolerance = 2e-4 if x.dtype.char in "fF" else 2e-8
    assert np.linalg.norm(a @ x - b) <= tolerance * np.linalg.norm(b)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("method", ["auto", "cg", "gmres", "bicgstab", "pipelined-cg", "direct"])
def test_each_method_solves_in_each_precision(method, dtype):
    solver, b = tenon.Solver(LINE.astype(dtype), method=method), ONES.astype(dtype)
    x = solver.solve(b)
    assert x.dtype == dtype and method in ("auto", solver.report.method)
    assert_solves(LINE, x, b)


@pytest.mark.parametrize("name", ["none", "jacobi", "block-jacobi", "ilu0", "amg"])
def test_the_preconditioner_is_the_one_that_was_named(name):
    solver = tenon.Solver(LINE, preconditioner=name, tolerance=1e-12)
    solver.solve(ONES)
    assert solver.report.preconditioner == name and solver.report.relative_residual <= 1e-12


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia", "lil", "dok", "bsr"])
def test_any_format_and_any_right_hand_sides(form):
    a = sp.csr_matrix(4 * LINE + sp.eye(ORDER, k=3)).astype(int).asformat(form)
    sides = np.arange(6 * ORDER).reshape(ORDER, 6)[:, ::2]
    for b in sides, sides[:, 1], list(ONES), 1j * sides + 1, sides[:, :0]:
        x = tenon.solve(a, b)
        assert x.shape == np.shape(b)
        assert_solves(a, x, b)


def test_a_real_solver_takes_complex_sides_and_a_guess():
    solver, b = tenon.Solver(LINE), (1 + 2j) * ONES
    x = solver.solve(b)
    assert_solves(LINE, x, b)
    assert np.array_equal(solver.solve(b, x0=x), x) and solver.report.iterations == 0


def test_a_failure_names_its_cause_and_keeps_the_iterate():
    with pytest.raises(tenon.SolveError, match="iteration") as failure:
        tenon.solve(LINE, ONES, method="cg", preconditioner="none", max_iterations=2)
    assert 0 < np.linalg.norm(LINE @ failure.value.x - ONES) < np.linalg.norm(ONES)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        tenon.solve(sp.csr_array(np.ones((2, 2))), [1, 2])


def corrupt(field, value):
    a = LINE.copy()
    getattr(a, field)[-1] = value
    return a


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: tenon.solve(np.eye(2), [1, 1]), TypeError, "scipy.sparse"),
        (lambda: tenon.solve(LINE[:3], ONES), ValueError, "square"),
        (lambda: tenon.solve(LINE, ONES[:3]), ValueError, "200 rows"),
        (lambda: tenon.solve(LINE, ONES, ONES[:3]), ValueError, "x0"),
        (lambda: tenon.solve(LINE, ["a"] * ORDER), TypeError, "numbers"),
        (lambda: tenon.solve(LINE, ONES * np.nan), ValueError, "NaN"),
        (lambda: tenon.solve(corrupt("data", np.inf), ONES), ValueError, "infinit"),
        (lambda: tenon.solve(corrupt("indices", 999), ONES), ValueError, "999"),
        (lambda: tenon.solve(corrupt("indptr", 10**6), ONES), ValueError, "indptr"),
        (lambda: tenon.solve(LINE, ONES, method="lu"), ValueError, "one of auto, cg"),
        (lambda: tenon.solve(LINE, ONES, tol=1), TypeError, "no option"),
        (lambda: tenon.solve(LINE, ONES, tolerance=np.nan), ValueError, "tolerance"),
        (lambda: tenon.solve(LINE, ONES, max_iterations=2**32), ValueError, "max_iterations"),
        (lambda: tenon.expm(LINE), TypeError, "dense"),
        (lambda: tenon.cosm(np.ones((2, 2), np.longdouble)), TypeError, "precision"),
        (lambda: tenon.set_num_threads(0), ValueError, "from 1"),
        (lambda: tenon.set_num_threads(1.5), TypeError, "integer"),
    ],
)
def test_bad_input_raises_an_error_that_names_the_cause(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()


@pytest.mark.parametrize("name", ["expm", "cosm", "sinm"])
def test_matrix_functions_agree_with_scipys(name):
    a = np.random.default_rng(1).standard_normal((30, 60))[:, ::2] / 3
    np.testing.assert_allclose(getattr(tenon, name)(a), getattr(scipy.linalg, name)(a), atol=1e-12)


def test_info_follows_the_thread_count():
    tenon.set_num_threads(3)
    facts = tenon.info()
    assert (facts["threads"], facts["serves_numpy"]) == (3, True)
    assert facts["library"].endswith("/lib/libtenon.so.0")
