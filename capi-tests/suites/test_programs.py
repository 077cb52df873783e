"""Unmodified programs under `tenon run`: right answers, their own errors, and Tenon's routes."""

import json
import re
import shutil
import sys

import netlib
import preload
import pytest

PROGRAMS = preload.ROOT / "capi-tests/programs"
WORKLOAD = preload.ROOT / "examples/numpy_workload.py"
DEBIAN_PYTHON = "/usr/bin/python3"
LOGGED = {"TENON_VERBOSE": "1", "TENON_NUM_THREADS": "2"}

each_python = pytest.mark.parametrize(
    "python", [DEBIAN_PYTHON, sys.executable], ids=["debian", "wheels"]
)


def succeed(command, settings=None, folder=None):
    outcome = preload.run_on_tenon(command, settings, folder)
    assert not outcome.problems(), outcome.stdout[-2000:] + outcome.stderr[-2000:]
    return outcome


def routes(outcome, routine):
    return {call["route"] for call in preload.logged_calls(outcome.stderr, routine)}


@each_python
def test_large_numpy_operations_are_right_and_use_the_cores(python):
    outcome = succeed([python, WORKLOAD, "2000"], LOGGED)
    results = [json.loads(line) for line in outcome.stdout.splitlines()]
    assert [result["operation"] for result in results] == ["matmul", "cholesky", "solve", "qr"]
    assert all(result["residual"] < 30 for result in results), results
    for routine in "(cblas_)?dgemm", "dpotrf", "(dgetrf|dgesv)", "dgeqrf":
        assert "multicore" in routes(outcome, routine), routine


def test_hpl_passes_its_residual_check_on_the_cores(tmp_path):
    shutil.copy(PROGRAMS / "hpccinf.txt", tmp_path)
    alone = {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}
    outcome = succeed(["hpcc"], LOGGED | alone, tmp_path)
    report = (tmp_path / "hpccoutf.txt").read_text()
    assert re.search(r"^\|\|Ax-b\|\|.* PASSED$", report, re.MULTILINE)
    assert "\nHPL_N=2000\n" in report
    assert "\nSuccess=1\n" in report
    assert "multicore" in routes(outcome, "(cblas_)?dgemm")


def test_octave_is_right_and_raises_its_own_error():
    outcome = succeed(["octave-cli", "--norc", "--no-history", PROGRAMS / "linear_algebra.m"])
    assert outcome.stdout.splitlines() == [
        "all identities hold",
        "caught: Fortran procedure terminated by call to XERBLA",
    ]


def test_r_is_right_and_raises_its_own_error():
    outcome = succeed(["Rscript", "--vanilla", PROGRAMS / "linear_algebra.R", preload.LIBRARY])
    assert [line.strip() for line in outcome.stdout.splitlines()] == [
        "all identities hold",
        "caught: BLAS/LAPACK routine 'DPTTRF' gave error code -1",
        "caught: BLAS/LAPACK routine 'DGETRF' gave error code -4",
        "still working",
    ]


def test_a_cluster_that_defeats_inverse_iteration_gets_its_vectors():
    infos, errors = succeed([DEBIAN_PYTHON, PROGRAMS / "tight_cluster.py"]).stdout.splitlines()
    assert infos == "0 0"
    assert [float(error) < 10 * sys.float_info.epsilon for error in errors.split()] == [True, True]


def test_numpy_raises_its_own_error():
    assert succeed([DEBIAN_PYTHON, PROGRAMS / "bad_argument.py"]).stdout.splitlines() == [
        "caught: On entry to DGEQRF parameter number 1 had an illegal value",
        "caught: On entry to DGEBAL parameter number 3 had an illegal value",
    ]


@each_python
def test_scikit_learn_fits(python):
    assert succeed([python, PROGRAMS / "scikit_learn.py"]).stdout == "all models fit\n"


@each_python
def test_threadpoolctl_controls_the_threads(python):
    outcome = succeed([python, PROGRAMS / "thread_control.py"], LOGGED)
    assert outcome.stdout.split() == ["2", "1", "2"]
    calls = preload.logged_calls(outcome.stderr, "(cblas_)?dgemm")
    large = [call["route"] for call in calls if call["k"] == "800"]
    assert large == ["multicore", "sequential", "multicore"]


def test_editing_the_database_changes_the_route(tmp_path):
    database = tmp_path / "tuning.toml"
    program = (
        "from numpy import ones; print(*((ones((n, n)) @ ones((n, n))).min() for n in (200, 900)))"
    )

    def routes_taken(small, large):
        database.write_text(f"""
            format = 1
            [[machine]]
            cpu = "any"
            entry = [
              {{ routine = "dgemm", shape = [150, 150, 150], route = "{small}" }},
              {{ routine = "dgemm", shape = [1000, 1000, 1000], route = "{large}" }},
            ]""")
        settings = LOGGED | {"TENON_TUNING_DB": str(database)}
        outcome = succeed([DEBIAN_PYTHON, "-c", program], settings)
        assert outcome.stdout == "200.0 900.0\n"
        calls = preload.logged_calls(outcome.stderr, "(cblas_)?dgemm")
        return [call["route"] for call in calls if call["k"] in ("200", "900")]

    assert routes_taken("sequential", "multicore") == ["sequential", "multicore"]
    assert routes_taken("multicore", "sequential") == ["multicore", "sequential"]


def test_bench_finds_every_variant_right_in_tenon_and_in_the_reference(tmp_path):
    reference = netlib.SYSTEM_LIBRARIES / "lapack/liblapack.so.3"
    options = "all:all --sizes 1,37 -m 20 --ld +1 --threads 2 --rounds 1 --turn 0 --json out.json"
    # The system's libblas.so.3 may be another BLAS, with faults of its own.
    settings = {"LD_LIBRARY_PATH": str(netlib.SYSTEM_LIBRARIES / "blas")}
    outcome = preload.run(
        [preload.TENON, "bench", "-a", reference, *options.split()], settings, tmp_path
    )
    assert outcome.status == 0, outcome.stderr
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    for row in results:
        is_ours_alone = re.search("polyval|expm|cosm|sinm", row["routine"])
        statuses = [entry["status"] for entry in row["libraries"]]
        assert statuses == ["right", "missing" if is_ours_alone else "right"], row
    assert len(results) > 500
