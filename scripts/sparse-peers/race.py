"""Times `tenon solve --poisson` beside PETSc and PyAMG. `make compare-sparse` installs them."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

PEERS = {
    "jacobi": ["aij", "sell", "sbaij"],
    "amg": ["gamg", "boomeramg", "boomeramg-3d", "pyamg"],
}
MPIRUN = ["mpirun", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo", "--allow-run-as-root"]

Run = dict[str, Any]


def output(command: list[str], **variables: str) -> str:
    environment = os.environ | variables
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def run_peers(problem: list[str], names: list[str], cores: int) -> list[Run]:
    """PETSc gets a process on each core. PyAMG can use only one."""
    script = [sys.executable, "-B", str(Path(__file__).with_name("peers.py")), *problem]
    modules = Path("/usr/lib/petscdir").glob("*/*-real/lib/python3/dist-packages")
    variables = {"PYTHONPATH": ":".join(map(str, modules)), "OMP_NUM_THREADS": "1"}
    lines = []
    if petsc := [name for name in names if name != "pyamg"]:
        lines += output([*MPIRUN, "-n", str(cores), *script, *petsc], **variables).splitlines()
    if pyamg := [name for name in names if name == "pyamg"]:
        lines += output([*script, *pyamg], **variables).splitlines()
    return [json.loads(line) for line in lines]


def seconds(run: Run) -> float:
    return float(run["setup_seconds"] + run["solve_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", type=int, nargs="*", default=[64, 128])
    parser.add_argument("--variable", action="store_true", help="with variable coefficients")
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=1, help="each solver's best counts")
    parser.add_argument("--only", nargs="+", help="the peers to run", metavar="PEER")
    parser.add_argument("--tenon", default="target/release/tenon")
    arguments = parser.parse_args()
    print("side precond solver       iterations residual  set-up   solve  over Tenon")
    for side in arguments.sides:
        problem = [str(side), *["--variable"] * arguments.variable]
        for precond, peers in PEERS.items():
            names = [name for name in peers if name in (arguments.only or peers)]
            if not names:
                continue
            solve = [arguments.tenon, "solve", "--json", "--method=cg", f"--precond={precond}"]
            runs = []
            for _ in range(arguments.rounds):
                ours = output(
                    [*solve, "--poisson", *problem], TENON_NUM_THREADS=str(arguments.cores)
                )
                runs.append(json.loads(ours) | {"name": "tenon"})
            runs += run_peers(problem, names * arguments.rounds, arguments.cores)
            best = {run["name"]: run for run in sorted(runs, key=seconds, reverse=True)}
            for name in ["tenon", *names]:
                run, ratio = best[name], seconds(best[name]) / seconds(best["tenon"])
                print(
                    f"{side:4} {precond:7} {name:12} {run['iterations']:10} "
                    f"{run['relative_residual']:8.1e} {run['setup_seconds']:7.3f} "
                    f"{run['solve_seconds']:7.3f} {ratio:11.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
