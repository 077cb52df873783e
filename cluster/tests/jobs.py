"""Starts MPI jobs on this machine, with an installed Tenon."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

BUILT = Path(__file__).resolve().parents[2] / "target/cluster-tests"
PREFIX, ON_LOOPBACK = BUILT / "prefix", BUILT / "loopback.so"
TENON, TENON_MPI = PREFIX / "bin/tenon", PREFIX / "bin/tenon-mpi"
MPI = os.environ.get("CLUSTER_MPI", "openmpi")
TIME_LIMIT_SECONDS = 300

# Shared memory only, and ranks that give way while they wait, since they may outnumber the cores.
SETTINGS = {
    "TENON_NUM_THREADS": "1",
    "HWLOC_COMPONENTS": "-gl,-opencl,-pci,-linuxio",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_ess_singleton_isolated": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "UCX_TLS": "self,sm",
}

Word = str | int | float | Path
Job = subprocess.Popen[str]


def mpirun(ranks: int, *command: Word) -> list[str]:
    """One rank needs no launcher."""
    launcher = ["env", f"LD_PRELOAD={ON_LOOPBACK}", f"mpirun.{MPI}", "-n", ranks]
    return [str(word) for word in [*(launcher if ranks > 1 else []), *command]]


@contextmanager
def start(
    ranks: int, *command: Word, folder: Path, settings: Mapping[str, str] | None = None
) -> Iterator[Job]:
    with subprocess.Popen(
        mpirun(ranks, *command),
        cwd=folder,
        # Jobs that start together race to make their session folders in one place.
        env={**os.environ, **SETTINGS, "TMPDIR": str(folder), **(settings or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        try:
            yield job
        finally:
            job.terminate()


def finish(job: Job, succeeds: bool = True) -> str:
    """The output of a job that is to succeed, or the errors of one that is to fail."""
    output, errors = job.communicate(timeout=TIME_LIMIT_SECONDS)
    assert job.returncode == (0 if succeeds else 1), f"{job.returncode}: {output}{errors}"
    return output if succeeds else errors


def run(
    ranks: int,
    *command: Word,
    folder: Path,
    settings: Mapping[str, str] | None = None,
    succeeds: bool = True,
) -> str:
    with start(ranks, *command, folder=folder, settings=settings) as job:
        return finish(job, succeeds)


def await_line(job: Job, pattern: str) -> re.Match[str]:
    """Reads the job's errors up to a line that matches."""
    assert job.stderr
    seen = ""
    for line in job.stderr:
        if match := re.search(pattern, line):
            return match
        seen += line
    raise AssertionError(f"the job ended without {pattern!r}: {seen}")


def port_of(master: Job) -> int:
    return int(await_line(master, r"listening on 127\.0\.0\.1:(\d+)")[1])
