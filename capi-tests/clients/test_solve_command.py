"""`tenon solve` and `tenon inspect`, as installed."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

SYMMETRIC = "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n1 1 4\n2 1 1\n2 2 3\n"


@pytest.fixture
def tenon(shop):
    """Gives the exit status, the JSON and standard error."""
    (shop.folder / "a.mtx").write_text(SYMMETRIC)

    def run(*arguments):
        command = [shop.prefix / "bin/tenon", *arguments, "--json"]
        done = subprocess.run(command, cwd=shop.folder, capture_output=True, text=True)
        return done.returncode, json.loads(done.stdout or "null"), done.stderr

    return run


def numbers(path):
    return [float(line) for line in path.read_text().splitlines()[-2:]]


def test_inspect_spells_symmetry_out(tenon):
    status, facts, _ = tenon("inspect", "a.mtx")
    assert (status, facts["rows"], facts["cols"], facts["nonzeros"]) == (0, 2, 2, 4)
    assert facts["frobenius"] == pytest.approx(27**0.5)


def test_the_default_solution_is_all_ones(shop, tenon):
    status, report, errors = tenon("solve", "a.mtx", "--out", "x.mtx", "--plot", "plot.svg")
    assert (status, errors, report["converged"], report["method"]) == (0, "", True, "cg")
    assert report["setup_seconds"] > 0 and report["solve_seconds"] > 0
    assert numbers(shop.folder / "x.mtx") == pytest.approx([1, 1])
    assert ElementTree.parse(shop.folder / "plot.svg").getroot().tag.endswith("svg")


def test_a_right_hand_side_may_be_a_bare_list(shop, tenon):
    (shop.folder / "b.txt").write_text("2\r\n-5\r\n")
    assert tenon("solve", "a.mtx", "--rhs", "b.txt", "--method=bicgstab", "--out=x.mtx")[0] == 0
    assert numbers(shop.folder / "x.mtx") == pytest.approx([1, -2])


def test_poisson_takes_the_known_number_of_iterations(tenon):
    _, report, _ = tenon("solve", "--poisson", "16", "--precond", "jacobi")
    assert report["iterations"] == 24 and report["relative_residual"] <= 1e-8
    assert tenon("solve", "--poisson", "32", "--variable", "--precond=amg")[1]["iterations"] <= 7


def test_a_solve_that_does_not_converge_fails(tenon):
    status, report, errors = tenon("solve", "--poisson", "16", "--max-iterations", "3")
    assert (status, report["converged"], report["iterations"]) == (1, False, 3)
    assert "the limit of 3 iterations" in errors


def test_bad_input_is_named_and_nothing_is_overwritten(shop, tenon):
    (shop.folder / "bad.mtx").write_text(SYMMETRIC.replace("2 1 1", "2 0 1"))
    for arguments, cause in [
        (["bad.mtx", "--out", "a.mtx"], "bad.mtx: line 4: the column index is 0"),
        (["a.mtx", "--out", "./a.mtx"], "names the same file"),
        (["a.mtx", "--rhs", "a.mtx"], "must be 2 by 1"),
        (["a.mtx", "--tol", "-1"], "must be a positive number"),
    ]:
        status, _, errors = tenon("solve", *arguments)
        assert status == 1 and cause in errors
    assert (shop.folder / "a.mtx").read_text() == SYMMETRIC
