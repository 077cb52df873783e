"""MKL_CBWR and mkl_cbwr_set keep their promises, judged by the bits of results."""

from pathlib import Path

import pytest

OFF, AUTO, COMPATIBLE, SSE4_2, AVX2, STRICT = 1, 2, 3, 8, 10, 0x10000
UNSUPPORTED_BRANCH = -3
RESULTS = ("gemm", "deep_gemm", "symm", "trsm")
TINY_BLOCKS = Path(__file__).resolve().parents[2] / "tests/data/tiny-blocks.toml"


@pytest.fixture
def run(shop):
    program = shop.build("mkl/reproducible.c", *shop.tenon)

    def facts(*settings, threads=2, **variables):
        done = shop.run(program, *map(str, settings), TENON_NUM_THREADS=str(threads), **variables)
        found = dict(word.split("=") for word in done.stdout.split())
        bits = [found.pop(name) for name in RESULTS]
        codes = {name: int(code) for name, code in found.items()}
        return codes | {"bits": bits, "warnings": done.stderr}

    return facts


def test_compatible_and_the_sse_branches_run_the_portable_kernels(run):
    portable = run(MKL_CBWR="AUTO", TENON_ISA="portable")
    for found, branch in [
        (run(MKL_CBWR="COMPATIBLE"), COMPATIBLE),
        (run(MKL_CBWR="BRANCH=SSE4_2"), SSE4_2),
        (run(COMPATIBLE, MKL_CBWR="AUTO"), COMPATIBLE),
    ]:
        assert (found["branch"], found["bits"], found["warnings"]) == (branch, portable["bits"], "")
        assert found["auto"] == run()["auto"]


def test_a_named_branch_overrules_the_usual_kernels(run):
    if run()["auto"] < AVX2:
        pytest.skip("this processor has no AVX2")
    named, portable = (run(MKL_CBWR=name, TENON_ISA="portable") for name in ("AVX2", "AUTO"))
    assert named["bits"] == run(MKL_CBWR="AUTO", TENON_ISA="avx2")["bits"] != portable["bits"]
    assert "ignoring TENON_ISA: MKL_CBWR=AVX2" in named["warnings"]


def test_the_tuning_of_the_machine_changes_no_bit(run):
    tuned = {"TENON_TUNING_DB": str(TINY_BLOCKS)}
    promised = run(MKL_CBWR="AUTO")["bits"]
    assert run(MKL_CBWR="AUTO", **tuned)["bits"] == run(AUTO, **tuned)["bits"] == promised
    assert run(AUTO, OFF, **tuned)["bits"] == run(**tuned)["bits"] != promised


def test_strict_results_are_the_same_on_any_number_of_threads(run):
    one = run(MKL_CBWR="AUTO,STRICT", threads=1)
    assert (one["branch"], one["all"]) == (AUTO, AUTO | STRICT)
    for threads in (2, 3, 7):
        assert run(AUTO | STRICT, threads=threads)["bits"] == one["bits"]
    assert run(AUTO, threads=7)["bits"] != run(AUTO, threads=1)["bits"]


def test_what_is_no_branch_is_refused(run):
    found = run(AUTO, 99, STRICT, -1)
    assert [found[f"set{index}"] for index in (1, 2, 3, 4)] == [0, *[UNSUPPORTED_BRANCH] * 3]
    assert (found["all"], run()["all"]) == (AUTO, OFF)
    found = run(MKL_CBWR="FAST")
    assert found["all"] == AUTO and 'taking MKL_CBWR="FAST" for AUTO' in found["warnings"]
