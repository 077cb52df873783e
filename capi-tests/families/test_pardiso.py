"""PARDISO, judged by residuals and by NumPy's eigenvalues."""

import numpy as np
import pytest
import scipy.sparse as sp
from family_kit import TYPES, WIDTHS, assert_close, call, guarded, random, threads

KINDS = [1, 2, -2, 3, 4, -4, 6, 11, 13]
SYMMETRIC = [2, -2, 4, -4, 6]


def is_complex(mtype):
    return mtype in (3, 4, -4, 6, 13)


def system(mtype, side=9, seed=0):
    """A grid. Unless it is definite, half of its diagonal is zero."""
    line = sp.diags([1.0, 1, 1], [-1, 0, 1], shape=(side, side))
    a = sp.kronsum(line, line).tocsr()
    a.data = np.array(random("z" if is_complex(mtype) else "d", a.nnz, seed=seed))
    if mtype in SYMMETRIC:
        a = a + (a.T if mtype == 6 else a.conj().T)
    a.setdiag(12 if mtype in (2, 4) else a.diagonal() * (np.arange(side**2) % 4 < 2))
    return a


class Solver:
    def __init__(self, mtype, suffix="", **settings):
        """A setting such as `i27` is an entry of iparm, counted from zero."""
        self.mtype, self.suffix = mtype, suffix
        self.pt, self.iparm = guarded(np.ones(64), "i8"), self.ints(np.ones(64))
        call(f"pardisoinit{suffix}", self.pt, self.ints([mtype]), self.iparm)
        for name, value in settings.items():
            self.iparm[int(name[1:])] = value
        self.precision = ("dszc")[2 * is_complex(mtype) + self.iparm[27]]
        self.perm = None

    def ints(self, values):
        return guarded(values, WIDTHS[self.suffix])

    def run(self, phase, a, b=None, mnum=1):
        """Gives the error. Each row of `b` is a right-hand side, and gives a row of `x`."""
        stored = sp.triu(a, format="csr") if self.mtype in SYMMETRIC else a
        return self.run_stored(phase, stored, b, mnum)

    def run_stored(self, phase, a, b=None, mnum=1):
        base, error = 1 - self.iparm[34], self.ints([9])
        head = [self.ints([each]) for each in (2, mnum, self.mtype, phase, a.shape[0])]
        values = guarded(a.data, TYPES[self.precision])
        arrays = values, self.ints(a.indptr + base), self.ints(a.indices + base)
        self.x = None if b is None else guarded(b * np.nan)
        count, quiet = self.ints([0 if b is None else len(b)]), self.ints([0])
        tail = self.perm, count, self.iparm, quiet, b, self.x, error
        call(f"pardiso{self.suffix}", self.pt, *head, *arrays, *tail)
        return error[0]

    def assert_solves(self, a, b):
        scale = abs(a).sum(axis=1).max() * abs(self.x).max()
        assert abs(a @ self.x.T - b.T).max() <= 20 * np.finfo(b.dtype).eps * scale


@pytest.mark.parametrize(("suffix", "is_single", "is_from_zero"), [("", 0, 0), ("_64", 1, 1)])
@pytest.mark.parametrize("mtype", KINDS)
def test_each_type_of_matrix(mtype, suffix, is_single, is_from_zero):
    solver = Solver(mtype, suffix, i27=is_single, i34=is_from_zero)
    for side, count in [(1, 1), (9, 3), (70, 40)]:
        a, b = (
            system(mtype, side) + (side == 1) * sp.eye(side**2),
            random(solver.precision, count, side**2),
        )
        with threads(3):
            assert solver.run(13, a.tocsr(), b) == 0
        solver.assert_solves(a, b)
        assert solver.iparm[17] >= side**2
    for solver.iparm[11], meant in [(1, a.conj().T), (2, a.T)]:
        assert solver.run(33, a, b) == 0
        solver.assert_solves(meant, b)
    assert (solver.run(-1, a), solver.pt.any()) == (0, False)


@pytest.mark.parametrize("mtype", [-2, -4, 11])
def test_one_analysis_serves_several_matrices(mtype):
    solver, matrices = Solver(mtype), [system(mtype, seed=seed) for seed in (1, 2)]
    assert solver.run(11, system(mtype)) == 0
    for mnum, a in enumerate(matrices, 1):
        assert solver.run(22, a, mnum=mnum) == 0
        if mtype < 0:
            negative = (np.linalg.eigvalsh(a.toarray()) < 0).sum()
            assert list(solver.iparm[21:23]) == [81 - negative, negative]
    b = random(solver.precision, 2, 81)
    for mnum, a in enumerate(matrices, 1):
        assert solver.run(33, a, b, mnum) == 0
        solver.assert_solves(a, b)
    assert [solver.run(0, a), solver.run(33, a, b), solver.run(33, a, b, 2)] == [0, -1, 0]


def test_the_calls_of_an_interior_point_method():
    """As Ipopt's: it shifts the Hessian until the inertia is right, and solves in place."""
    settings = {"i1": 2, "i2": 4, "i5": 1, "i7": 1, "i9": 12, "i10": 2, "i12": 2, "i20": 3}
    solver = Solver(-2, i23=1, i24=1, **settings)
    hessian, jacobian = system(-2), sp.kron(sp.eye(27), [[1.0, -2, 1]])
    outcomes = []
    for shift in (0, 0.1, 100):
        blocks = [[hessian + shift * sp.eye(81), jacobian.T], [jacobian, -1e-300 * sp.eye(27)]]
        a = sp.bmat(blocks, format="csr")
        assert [solver.run(phase, a) for phase in ((11, 22) if shift == 0 else (22,))][-1] == 0
        assert solver.iparm[22] == (np.linalg.eigvalsh(a.toarray()) < 0).sum()
        outcomes.append((solver.iparm[13], solver.iparm[22] == 27))
        b = random("d", 1, 108)
        assert solver.run(33, a, b) == 0
        solver.x = b
        solver.assert_solves(a, random("d", 1, 108))
    assert outcomes == [(0, False), (0, False), (0, True)]
    assert solver.run(-1, a) == 0


@pytest.mark.parametrize("mtype", [2, -2, 11])
def test_the_stages_of_a_solution_make_the_whole(mtype):
    solver, a, b = Solver(mtype), system(2), random("d", 2, 81)
    assert solver.run(13, a, b) == 0
    wanted, solver.x = solver.x, b
    for phase in (331, 332, 333):
        assert solver.run(phase, a, solver.x) == 0
    assert_close("d", solver.x, wanted)


def test_an_order_may_be_taken_and_given():
    solver, a, b = Solver(2, i4=2), system(2, 20), random("d", 1, 400)
    solver.perm = solver.ints(np.zeros(400))
    assert solver.run(11, a) == 0
    assert sorted(solver.perm) == list(range(1, 401))
    sparse_fill, solver.iparm[4] = solver.iparm[17], 1
    solver.perm.sort()
    assert solver.run(13, a, b) == 0
    solver.assert_solves(a, b)
    assert solver.iparm[17] > sparse_fill
    solver.perm[0] = 2
    assert solver.run(11, a) == -1


def test_bad_matrices_are_reported():
    a, b, solver = system(2), random("d", 1, 81), Solver(2)
    assert solver.run_stored(13, a, b) == -1
    a[40, 40] = -1
    assert (solver.run(13, a, b), solver.iparm[29]) == (-4, 41)
    a[40, 40] = np.nan
    assert Solver(11).run(13, a, b) == -4
    a.indices[7] = 81
    assert Solver(11).run(13, a, b) == -1


@pytest.mark.parametrize("entry", [3, 30, 35, 38, 42, 55, 59])
def test_an_entry_that_is_not_served_is_an_error(entry, capfd):
    assert Solver(11, **{f"i{entry}": 2}).run(11, system(11)) == -1
    assert f"iparm({entry + 1})" in capfd.readouterr().err


def test_calls_out_of_turn_are_refused():
    solver, a, b = Solver(11), system(11), random("d", 1, 81)
    solver.pt[:] = 12345
    assert [solver.run(phase, a, b) for phase in (22, 33, 11, 33, 21, -1)] == [-1, -1, 0, -1, -1, 0]
    assert Solver(5).run(11, a) == -1
