"""Measures the figures of docs/performance.md on two cores. The arguments choose among them."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import jobs
import numpy as np
from jobs import TENON, TENON_MPI, Word
from relay import Relay

JACOBI_CG = ("solve", "--method", "cg", "--precond", "jacobi", "--json", "--poisson")
# Ranks that have a core each may spin, and copy as Open MPI does by default.
OWN_CORES = {
    "OMPI_MCA_hwloc_base_binding_policy": "hwthread",
    "OMPI_MCA_mpi_yield_when_idle": "0",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "cma",
}


def report(folder: Path, ranks: int, *command: Word, **settings: str) -> dict[str, Any]:
    return dict(json.loads(jobs.run(ranks, *command, folder=folder, settings=settings)))


def speed(folder: Path) -> None:
    for problem in ["96"], ["96", "--variable"]:
        threads, ranks = [], []
        for _ in range(21):
            threads.append(report(folder, 1, TENON, *JACOBI_CG, *problem, TENON_NUM_THREADS="2"))
            ranks.append(report(folder, 2, TENON_MPI, *JACOBI_CG, *problem, **OWN_CORES))
        for run in threads + ranks:
            run["both"] = run["setup_seconds"] + run["solve_seconds"]
        for key in "setup_seconds", "solve_seconds", "both":
            one, other = (statistics.median(run[key] for run in runs) for runs in (threads, ranks))
            print(*problem, f"{key}: threads {one:.3f}, ranks {other:.3f}, {one / other:.0%}")
        for key in "reduction", "halo":
            waited = statistics.median(run["counters"][key]["seconds"] for run in ranks)
            print(f"the ranks' {key}: {waited:.3f}")
        print("iterations", threads[0]["iterations"], ranks[0]["iterations"])
        print("halo", *(run["halo"] for run in ranks))


def memory(folder: Path) -> None:
    # One write a line, or the ranks' numbers can run together.
    peak = "import os, sys; usage = os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2]"
    peak += r"; os.write(1, b'%d\n' % usage.ru_maxrss)"
    for ranks, side in (4, 4), (1, 96), (2, 96), (4, 96):
        command = (sys.executable, "-c", peak, TENON_MPI, *JACOBI_CG, side, "--variable")
        lines = jobs.run(ranks, *command, folder=folder).splitlines()
        peaks = [int(line) // 1024 for line in lines if line.isdigit()]
        assert len(peaks) == ranks, lines
        print(f"{side}³ on {ranks} ranks: {peaks} MiB")


def multigrid(folder: Path) -> None:
    for ranks in 1, 2, 3, 4:
        found = report(
            folder, ranks, TENON_MPI, "solve", "--poisson", 64, "--precond=amg", "--json"
        )
        print(f"{ranks} ranks: {found['iterations']} iterations, levels {found['levels']}")


def schwarz(folder: Path) -> None:
    source, include = Path(__file__).with_name("slowed.c"), jobs.PREFIX / "include/tenon"
    linking = [f"-L{jobs.PREFIX}/lib", f"-Wl,-rpath,{jobs.PREFIX}/lib", "-ltenon_mpi", "-lm"]
    build = [f"mpicc.{jobs.MPI}", "-O2", f"-I{include}", str(source), "-o", "slowed", *linking]
    subprocess.run(build, cwd=folder, check=True)
    for ranks in 2, 4:
        print(f"{ranks} ranks:\n{jobs.run(ranks, folder / 'slowed', folder=folder)}", end="")


def prediction(folder: Path) -> None:
    size, depth, block = 6144, 3072, 256
    np.save(folder / "a.npy", np.ones((size, depth)))
    np.save(folder / "b.npy", np.ones((depth, size)))
    jobs.run(1, TENON_MPI, "credentials", "secret", folder=folder)
    gemm: tuple[Word, ...] = ("taskset", "-c", 0, TENON_MPI, "gemm", "a.npy", "b.npy", "--json")
    gemm += ("--out", "/dev/null", "--block", block)
    link = ("--credentials", "secret")
    alone = statistics.median(report(folder, 1, *gemm)["gflops"] for _ in range(3))
    for out, back in (100e6, 20e6), (40e6, 100e6), (150e6, 150e6):
        with (
            jobs.start(1, *gemm, *link, "--listen", 0, "--wait-for", 1, folder=folder) as master,
            Relay(jobs.port_of(master), (out, back)).running() as relay,
        ):
            jobs.run(1, "taskset", "-c", 1, TENON_MPI, "join", relay.port, *link, folder=folder)
            found = json.loads(jobs.finish(master))
        setting = f"--size {size} --depth {depth} --block {block} --local {alone}G --lan 1T"
        setting += f" --remote {alone}G --link {out} --link-back {back} --json"
        model = report(folder, 1, TENON_MPI, "predict", *setting.split())
        (remote,) = found["clusters"]
        share = found["gflops"] * remote["tiles"] / found["tiles"]
        print(
            f"{out / 1e6:.0f}/{back / 1e6:.0f} MB/s, alone {alone:.1f}; predicted/measured:",
            f"both {model['gflops']:.1f}/{found['gflops']:.1f},",
            f"remote's mean {model['gflops'] - alone:.1f}/{share:.1f},",
            f"its stable {model['contribution_gflops']:.1f}/{remote['stable_gflops']:.1f},",
            f"stable after {model['stabilisation_seconds']:.2f} of {model['seconds']:.2f} s",
        )


if __name__ == "__main__":
    figures = {job.__name__: job for job in (speed, memory, multigrid, schwarz, prediction)}
    for name in sys.argv[1:] or figures:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            figures[name](Path(scratch))
