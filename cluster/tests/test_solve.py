"""`tenon-mpi solve`, beside `tenon solve`."""

import json
import os

import jobs
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from jobs import TENON, TENON_MPI

HALOS = ["isend", "isend-idx", "comm-buffer", "ibcast"]
POISSON = ("--poisson", 16, "--variable")


def solve(folder, ranks, *options, threads=1):
    """The report and the solution, from `tenon solve` if there are no ranks."""
    command = (TENON_MPI if ranks else TENON, "solve", *options, "--json", "--out", "x.mtx")
    settings = {"TENON_NUM_THREADS": str(threads)}
    report = json.loads(jobs.run(ranks, *command, folder=folder, settings=settings))
    assert report["converged"]
    return report, scipy.io.mmread(folder / "x.mtx").ravel()


def assert_same_solution(ours, theirs):
    assert np.linalg.norm(ours - theirs) < 1e-6 * np.linalg.norm(theirs)


def convection(side):
    line = scipy.sparse.diags([-1.4, 2.0, -0.6], [-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line).tolil()


@pytest.mark.parametrize(("ranks", "halo"), list(enumerate(HALOS, 1)))
def test_the_report_is_that_of_one_node_and_more(tmp_path, ranks, halo):
    options = (*POISSON, "--method", "cg", "--precond", "jacobi")
    alone, expected = solve(tmp_path, 0, *options)
    report, x = solve(tmp_path, ranks, *options, "--halo", halo, threads=2)
    assert_same_solution(x, expected)
    assert report["iterations"] == pytest.approx(alone["iterations"], rel=0.02)
    assert report.keys() - alone.keys() == {"ranks", "masters", "halo"}
    assert [report[key] for key in ("ranks", "masters", "halo")] == [ranks, ranks, halo]
    assert [report[key] for key in ("rows", "entries")] == [alone["rows"], alone["entries"]]
    assert report["counters"]["product"]["flops"] == alone["counters"]["product"]["flops"]
    assert (report["counters"]["halo"]["bytes"] > 0) == (ranks > 1)


@pytest.mark.parametrize(
    ("ranks", "options", "spreading"),
    [
        (4, ("--poisson", 40, "--precond", "amg"), ()),
        (3, (*POISSON, "--precond", "amg", "--block-size", 2, "--scale"), ()),
        (3, ("a.mtx", "--precond", "amg"), ("--reduction", "non-blocking")),
        (4, ("a.mtx",), ("--ranks-per-master", 3)),
    ],
)
def test_spread_preconditioners_are_nearly_as_good(tmp_path, ranks, options, spreading):
    scipy.io.mmwrite(tmp_path / "a.mtx", convection(60))
    alone, expected = solve(tmp_path, 0, *options)
    report, x = solve(tmp_path, ranks, *options, *spreading)
    assert_same_solution(x, expected)
    assert (report["method"], report["precond"]) == (alone["method"], alone["precond"])
    assert report["iterations"] <= 1.3 * alone["iterations"] + 3
    assert report["masters"] == (2 if "--ranks-per-master" in spreading else ranks)


def test_ranks_divide_the_cpus_that_they_share(tmp_path):
    unset = {f"{library}_NUM_THREADS": "" for library in ("TENON", "MKL", "OPENBLAS", "OMP")}
    command = ("solve", *POISSON, "--pin", "--json")
    alone = json.loads(jobs.run(1, TENON, *command, folder=tmp_path, settings=unset))
    report = json.loads(jobs.run(2, TENON_MPI, *command, folder=tmp_path, settings=unset))
    half = (len(os.sched_getaffinity(0)) + 1) // 2
    assert report["threads"] == min(half, alone["threads"])


def test_asynchronous_schwarz_solves_a_nonsymmetric_system(tmp_path):
    scipy.io.mmwrite(tmp_path / "a.mtx", convection(20))
    report, x = solve(tmp_path, 3, "a.mtx", "--schwarz", "async", "--overlap", 2)
    assert report["method"] == "async-schwarz"
    assert_same_solution(x, np.ones(400))


@pytest.mark.parametrize(
    ("entry", "options", "cause"),
    [
        (0.0, ("--precond", "jacobi"), "zero diagonal entry in row 391"),
        (0.0, ("--precond", "jacobi", "--schwarz", "sync"), "zero diagonal entry in row 391"),
        (np.nan, (), "row 391 (counting from 1) of the matrix holds a NaN"),
        (4.0, ("--rhs", "absent.mtx"), "absent.mtx"),
    ],
)
def test_an_error_on_the_last_rank_is_reported_once(tmp_path, entry, options, cause):
    matrix = convection(20)
    matrix[390, 390] = entry
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix)
    errors = jobs.run(2, TENON_MPI, "solve", "a.mtx", *options, folder=tmp_path, succeeds=False)
    assert errors.count(cause) == 1
