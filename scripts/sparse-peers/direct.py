"""Times the direct solver beside CHOLMOD and MUMPS. `make compare-direct` installs them."""

import functools
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import scipy.io
import scipy.sparse as sp
from race import output, seconds


def grid(*sides: int, wind: float = 0) -> Any:
    lines = [sp.diags([-1 - wind, 2.0, wind - 1], [-1, 0, 1], shape=(n, n)) for n in sides]
    return functools.reduce(sp.kronsum, lines)


def saddle_point(side: int) -> Any:
    """A grid with one constraint for every four points."""
    rows = sp.kron(sp.eye(side**3 // 4), [[1, -1, 2, 1]])
    return sp.bmat([[grid(side, side, side), rows.T], [rows, -1e-12 * sp.eye(side**3 // 4)]])


def main() -> None:
    release, peer = Path(sys.argv[1]).resolve(), sys.argv[2]
    systems = {
        "definite": (grid(45, 45, 45), "symmetric", ["cholmod", "mumps"]),
        "unsymmetric": (grid(500, 500, wind=0.9), "general", ["mumps"]),
        "saddle-point": (saddle_point(28), "symmetric", ["mumps"]),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (matrix, symmetry, peers) in systems.items():
            path = f"{folder}/{name}.mtx"
            scipy.io.mmwrite(path, matrix, symmetry=symmetry)
            solve = [f"{release}/tenon", "solve", path, "--json", "--method=direct"]
            times = {"tenon": min(seconds(json.loads(output(solve))) for _ in range(3))}
            for each in peers:
                runs = (
                    output([peer, each, path], LD_PRELOAD=f"{release}/libtenon.so")
                    for _ in range(3)
                )
                times[each] = min(map(float, runs))
            print(f"{name:13}", *(f"{each} {time:.2f} s " for each, time in times.items()))


if __name__ == "__main__":
    main()
