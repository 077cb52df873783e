#!/usr/bin/env python3
"""Times everyday NumPy and scikit-learn work as the wheels come, and again under `tenon run`.

The two take turns in fresh processes. Each step's time is the median over the rounds of the
best of a few repeats, and its answer must be the same on both.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

REPEATS = 3


def steps() -> dict[str, Callable[[], Any]]:
    """Each step gives an array whose norm does not depend on any free choice of signs."""
    random = np.random.default_rng(1)
    a, b = random.standard_normal((2, 2000, 2000))
    definite = a + a.T + 200 * np.eye(2000)
    square, symmetric = a[:1000, :1000].copy(), definite[:1000, :1000].copy()
    samples, target = random.standard_normal((10000, 500)), random.standard_normal(10000)
    wide = random.standard_normal((2000, 800))
    return {
        "`a @ b`, 2000 x 2000": lambda: a @ b,
        "`solve`, 2000 x 2000": lambda: np.linalg.solve(a, b[0]),
        "`cholesky`, 2000 x 2000": lambda: np.linalg.cholesky(definite),
        "`qr`, 2000 x 800": lambda: np.linalg.qr(wide)[1],
        "`eigh`, 1000 x 1000": lambda: np.linalg.eigh(symmetric)[0],
        "`svd`, 1000 x 1000": lambda: np.linalg.svd(square)[1],
        "`lstsq`, 10000 x 500": lambda: np.linalg.lstsq(samples, target)[0],
        "`PCA().fit`, 2000 x 800": lambda: PCA().fit(wide).singular_values_,
        "`Ridge().fit`, 10000 x 500": lambda: Ridge().fit(samples, target).coef_,
    }


def measure() -> None:
    found = {}
    for name, step in steps().items():
        times = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            answer = step()
            times.append(time.perf_counter() - start)
        found[name] = {"seconds": min(times), "norm": math.sqrt((answer * answer).sum())}
    print(json.dumps(found))


def run(prefix: list[str]) -> Any:
    command = [*prefix, sys.executable, __file__, "--measure"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def show(name: str, before: float, after: float) -> None:
    print(f"| {name} | {1000 * before:.0f} | {1000 * after:.0f} | {before / after:.2f} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    built = Path(__file__).resolve().parents[1] / "target/release/tenon"
    installed = Path(sys.executable).with_name("tenon")
    command = installed if installed.is_file() else built
    parser.add_argument("--tenon", type=Path, default=command, help="the tenon command")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 100), metavar="N")
    parser.add_argument("--measure", action="store_true", help="time this process only, as JSON")
    arguments = parser.parse_args()
    if arguments.measure:
        measure()
        return 0
    if not arguments.tenon.is_file():
        sys.exit(f"{arguments.tenon} does not exist; run make")

    on_tenon = [str(arguments.tenon.absolute()), "run", "--"]
    rounds = [(run([]), run(on_tenon)) for _ in range(arguments.rounds)]
    print("| Step | Wheels, ms | Tenon, ms | Speed-up |\n|---|--:|--:|--:|")
    totals = [0.0, 0.0]
    for name in rounds[0][0]:
        for theirs, ours in rounds:
            if not math.isclose(theirs[name]["norm"], ours[name]["norm"], rel_tol=1e-8):
                sys.exit(f"the answers of {name} differ: {theirs[name]} and {ours[name]}")
        medians = [
            statistics.median(turn[name]["seconds"] for turn in side)
            for side in zip(*rounds, strict=True)
        ]
        totals = [total + median for total, median in zip(totals, medians, strict=True)]
        show(name, *medians)
    show("All", *totals)
    return 0


if __name__ == "__main__":
    sys.exit(main())
