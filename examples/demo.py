#!/usr/bin/env python3
"""Tunes Tenon for an unmodified NumPy program, then compares it with the system's BLAS on that."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
RESIDUAL_LIMIT = 30
SYSTEM_BLAS = "import numpy; print(open('/proc/self/maps').read())"


def run(command: list[str], **settings: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done


def results(command: list[str], **settings: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in run(command, **settings).stdout.splitlines()]


def shown(command: list[str], **settings: str) -> subprocess.CompletedProcess[str]:
    """Runs a command after printing it as one would type it."""
    words = [*(f"{name}={value}" for name, value in settings.items()), *command]
    print("\n$ " + shlex.join(words).replace(f"{Path.cwd()}/", ""), flush=True)
    return run(command, **settings)


def tune(tenon: str, program: list[str], folder: Path, seconds: int) -> Path:
    """Makes a new database for the calls of `program`. The user's own is left alone."""
    calls, database = folder / "calls.toml", folder / "tuning.toml"
    folder.mkdir(parents=True, exist_ok=True)
    for old in (database, folder / "tuning.toml.notes.json"):
        old.unlink(missing_ok=True)
    print(shown([tenon, "run", "--record", str(calls), "--", *program]).stderr, end="")
    options = ["--seconds", str(seconds), "--workload", str(calls), "--db", str(database)]
    print(shown([tenon, "tune", *options]).stdout, end="")
    return database


def show_routes(log: str) -> None:
    """Shows the line that names the database, and the longest call of each routine."""
    for line in re.findall(r"^tenon: using .*", log, re.MULTILINE):
        print(f"  {line}")
    calls: dict[str, list[tuple[float, str]]] = {}
    for match in re.finditer(r"^tenon: (\w+) .*\btime=([\d.]+)ms", log, re.MULTILINE):
        calls.setdefault(match[1], []).append((float(match[2]), match[0]))
    for found in calls.values():
        print(f"  {max(found)[1]}" + (f"  (longest of {len(found)})" if len(found) > 1 else ""))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", default=str(HERE.parent / "target/release/tenon"))
    parser.add_argument("--order", type=int, default=2000, help="the order of the matrices")
    parser.add_argument("--seconds", type=int, default=45, help="about how long to tune")
    parser.add_argument(
        "--folder", type=Path, default=HERE.parent / "target/demo", help="where the database goes"
    )
    arguments = parser.parse_args()
    program = [sys.executable, str(HERE / "numpy_workload.py"), str(arguments.order)]
    on_tenon = [arguments.tenon, "run", "--", *program]

    database = tune(arguments.tenon, program, arguments.folder.resolve(), arguments.seconds)
    tuned = {"TENON_TUNING_DB": str(database)}
    info = shown([arguments.tenon, "info"], **tuned).stdout
    print(info, end="")
    log = shown(on_tenon, **tuned, TENON_VERBOSE="1").stderr
    show_routes(log)
    if str(database) not in info or "ignoring the tuning" in log or "using the tuning" not in log:
        sys.exit(f"Tenon did not use {database}. Is MKL_CBWR set?")

    mapped = run([sys.executable, "-c", SYSTEM_BLAS]).stdout
    system_blas = sorted(set(re.findall(r"/\S*/lib\w*blas[^/\s]*$", mapped, re.MULTILINE)))
    print(f"\nThe same program on the system's BLAS, {' and '.join(system_blas)}", flush=True)
    theirs, ours = results(program), results(on_tenon, **tuned)

    print(f"\n{f'n = {arguments.order}':12}{'system BLAS':>29}{'Tenon, tuned':>29}")
    print(f"{'':12}" + f"{'seconds':>10}{'GFLOP/s':>9}{'residual':>10}" * 2 + f"{'speed-up':>10}")
    for before, after in zip(theirs, ours, strict=True):
        cells = "".join(
            f"{side['seconds']:10.3f}{side['gflops']:9.1f}{side['residual']:10.4f}"
            for side in (before, after)
        )
        print(f"{after['operation']:12}{cells}{before['seconds'] / after['seconds']:9.1f}x")
    print(
        f"\nOne run each. Residuals are in units of n * epsilon; under {RESIDUAL_LIMIT} is right."
    )
    print("`tenon bench --against LIBRARY` compares Tenon with any other BLAS.")
    return 0 if all(result["residual"] < RESIDUAL_LIMIT for result in ours) else 1


if __name__ == "__main__":
    sys.exit(main())
