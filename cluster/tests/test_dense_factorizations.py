"""Debian's HPL and ScaLAPACK testers, unmodified, on 4 ranks over Tenon."""

import re
from pathlib import Path

import jobs
import preload
import pytest

TESTERS = next(Path("/usr/lib").glob("*/scalapack/openmpi-tests"), Path("absent"))
NAMES = ["lu", "llt", "qr", "inv", "ls", "dblu", "dtlu", "gblu", "pbllt", "ptllt"]
NAMES += ["brd", "hrd", "trd", "sep", "gsep", "nep"]
DRIVERS = [f"x{precision}{name}" for name in NAMES for precision in "sdcz"]
DRIVERS += ["xssvd", "xdsvd", "xssyevr", "xdsyevr", "xcheevr", "xzheevr", "xcevc", "xzevc"]
DRIVERS += ["xshseqr", "xdhseqr"]
PBLAS = [f"{precision}pb{level}tst" for level in "123" for precision in "sdcz"]


def run_on_four_ranks(program, folder):
    command = jobs.mpirun(4, jobs.TENON, "run", "--", program)
    outcome = preload.run(command, jobs.SETTINGS | {"MPIEXEC_TIMEOUT": "150"}, folder)
    assert not outcome.problems(), outcome.stdout[-2000:] + outcome.stderr[-2000:]
    return outcome.stdout + outcome.stderr


def run_tester(program, folder):
    for data in program.parent.glob("*.dat"):
        text = data.read_text()
        # ScaLAPACK 2.2.1's psporfs deadlocks on this input, with the reference BLAS too.
        if program.name == "xsllt":
            text = re.sub(r"^T(?= .*Cond. Est.)", "F", text, flags=re.MULTILINE)
        (folder / data.name).write_text(text)
    output = run_on_four_ranks(program, folder)
    return output + "".join(path.read_text() for path in folder.glob("*.out"))


def test_hpl_passes_its_residual_check(tmp_path):
    text = (preload.ROOT / "capi-tests/programs/hpccinf.txt").read_text()
    for one, four in ("\n2000\n", "\n600\n"), ("\n192\n", "\n64\n"), ("Q:\n1\n1\n", "Q:\n2\n2\n"):
        text = text.replace(one, four)
    (tmp_path / "hpccinf.txt").write_text(text)
    run_on_four_ranks("hpcc", tmp_path)
    report = (tmp_path / "hpccoutf.txt").read_text()
    assert re.search(r"^\|\|Ax-b\|\|.* PASSED$", report, re.MULTILINE)
    for line in "HPL_N=600", "HPL_nprow=2", "HPL_npcol=2", "Success=1":
        assert f"\n{line}\n" in report


@pytest.mark.parametrize("name", DRIVERS)
def test_scalapack(tmp_path, name):
    output = run_tester(TESTERS / name, tmp_path)
    assert "PASSED" in output or re.search(r"[1-9]\d* tests completed and passed", output), output
    assert not re.search(r"FAILED|\b[1-9]\d* tests completed and failed", output), output


@pytest.mark.parametrize("name", PBLAS)
def test_scalapacks_pblas(tmp_path, name):
    output = run_tester(TESTERS / "PBLAS" / name, tmp_path)
    summary = re.findall(r"^ *\| +P\w+ +\d+ +(\d+) +(\d+) +\d+", output, re.MULTILINE)
    assert summary, output[-2000:]
    assert all(int(passed) > 0 and int(failed) == 0 for passed, failed in summary), output[-2000:]
