"""Solves `tenon solve --poisson`'s problem with PETSc or PyAMG, and prints JSON for each run.

Building and converting the matrix is not timed. race.py starts this, under mpirun for PETSc.
"""

import argparse
import functools
import itertools
import json
import time
from typing import Any

import numpy as np
import scipy.sparse

TOLERANCE = 1e-8
BOOMER = {"pc_type": "hypre", "pc_hypre_type": "boomeramg"}
# What hypre's manual recommends in three dimensions.
BOOMER_3D = {
    f"pc_hypre_boomeramg_{key}": value
    for key, value in {
        "coarsen_type": "HMIS",
        "interp_type": "ext+i",
        "P_max": "4",
        "agg_nl": "1",
        "strong_threshold": "0.5",
    }.items()
}
PETSC: dict[str, tuple[str, dict[str, str]]] = {
    "aij": ("aij", {"pc_type": "jacobi"}),
    "sell": ("sell", {"pc_type": "jacobi"}),
    "sbaij": ("sbaij", {"pc_type": "jacobi"}),
    "gamg": ("aij", {"pc_type": "gamg"}),
    "boomeramg": ("aij", BOOMER),
    "boomeramg-3d": ("aij", BOOMER | BOOMER_3D),
}


def conductivities(count: int) -> Any:
    """The same numbers as src/sparse/poisson.rs draws."""
    mixed = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return 5.5 + 4.5 * (mixed.view(np.int64) >> 11) / 2.0**52


def poisson(side: int, is_variable: bool, planes: range) -> Any:
    """The rows of some planes of the cube."""
    order = side**3
    inner = (conductivities(order) if is_variable else np.ones(order)).reshape([side] * 3)
    padded = np.pad(inner, 1, constant_values=np.nan)[planes.start : planes.stop + 2]
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, 3)).reshape(-1, 27)
    own, inside = windows[:, 13:14], ~np.isnan(windows)
    values = -0.5 * (own + np.where(inside, windows, own))
    values[:, 13] -= values.sum(axis=1)
    steps = [(z * side + y) * side + x for z, y, x in itertools.product([-1, 0, 1], repeat=3)]
    points = np.arange(planes.start * side**2, planes.stop * side**2, dtype=np.int32)
    columns = points[:, None] + np.array(steps, dtype=np.int32)
    starts = np.concatenate([[0], inside.sum(axis=1).cumsum()]).astype(np.int32)
    return scipy.sparse.csr_matrix((values[inside], columns[inside], starts), (len(points), order))


def report(name: str, iterations: int, residual: float, times: list[float]) -> None:
    facts = {"name": name, "iterations": iterations, "relative_residual": residual}
    seconds = {"setup_seconds": times[1] - times[0], "solve_seconds": times[2] - times[1]}
    print(json.dumps(facts | seconds), flush=True)


def run_petsc(side: int, is_variable: bool, names: list[str]) -> None:
    from petsc4py import PETSc

    world = PETSc.COMM_WORLD
    planes = range(side * world.rank // world.size, side * (world.rank + 1) // world.size)
    rows = poisson(side, is_variable, planes)
    sizes = (rows.shape, rows.shape)
    whole = PETSc.Mat().createAIJ(sizes, csr=(rows.indptr, rows.indices, rows.data))
    whole.setOption(PETSc.Mat.Option.SPD, True)
    x, b = whole.createVecs()
    b.set(1.0)

    @functools.cache
    def stored(storage: str) -> Any:
        if storage != "sbaij":
            return whole if storage == "aij" else whole.convert(storage, PETSc.Mat())
        # PETSc's own conversion to this takes quadratic time on several processes.
        upper = scipy.sparse.triu(rows, planes.start * side**2, format="csr")
        return PETSc.Mat().createSBAIJ(sizes, 1, csr=(upper.indptr, upper.indices, upper.data))

    for name in names:
        storage, options = PETSC[name]
        solver = PETSc.KSP().create()
        solver.setOperators(stored(storage), whole)
        solver.setOptionsPrefix(f"{name}_")
        common = {"ksp_type": "cg", "ksp_norm_type": "unpreconditioned", "ksp_rtol": TOLERANCE}
        for key, value in (common | options).items():
            PETSc.Options(f"{name}_").setValue(key, value)
        solver.setFromOptions()
        world.barrier()
        times = [time.perf_counter()]
        solver.setUp()
        times.append(time.perf_counter())
        solver.solve(b, x)
        times.append(time.perf_counter())
        residual = (b - whole * x).norm() / b.norm()
        if world.rank == 0:
            report(name, solver.getIterationNumber(), residual, times)
        solver.destroy()


def run_pyamg(side: int, is_variable: bool, names: list[str]) -> None:
    import pyamg

    matrix, b = poisson(side, is_variable, range(side)), np.ones(side**3)
    for name in names:
        history: list[float] = []
        times = [time.perf_counter()]
        hierarchy = pyamg.smoothed_aggregation_solver(matrix)
        times.append(time.perf_counter())
        x = hierarchy.solve(b, tol=TOLERANCE, accel="cg", residuals=history)
        times.append(time.perf_counter())
        residual = float(np.linalg.norm(b - matrix @ x) / np.linalg.norm(b))
        report(name, len(history) - 1, residual, times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", type=int)
    parser.add_argument("names", nargs="+", choices=[*PETSC, "pyamg"])
    parser.add_argument("--variable", action="store_true")
    arguments = parser.parse_args()
    run = run_pyamg if "pyamg" in arguments.names else run_petsc
    run(arguments.side, arguments.variable, arguments.names)


if __name__ == "__main__":
    main()
