"""Prints the errors and the times of Tenon's matrix functions beside SciPy's.

usage: PYTHONPATH=python compare.py errors | times [ORDER]
"""

import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import scipy.linalg
import tenon
from scipy.linalg import block_diag

from reference import Array, exact, hard_matrices

FUNCTIONS = ("expm", "cosm", "sinm")
ROUNDS = 2
LARGER_ORDER = 18


def cases(function: str, is_single: bool) -> Iterator[tuple[str, Array, Array]]:
    """Named matrices, each with the function's value."""
    for name, a in hard_matrices().items():
        if not is_single:
            yield name, a, exact(function, a)
            continue
        single = np.complex64 if np.iscomplexobj(a) else np.float32
        scales = 1 - np.arange(math.ceil(LARGER_ORDER / len(a))) / 100
        blocks = [(scale * a).astype(single) for scale in scales]
        values = [exact(function, block) for block in blocks]
        yield name, blocks[0], values[0]
        # Tenon computes small orders in double precision, so only these reach its single precision.
        yield f"{name}, in blocks", block_diag(*blocks), block_diag(*values)


def errors(function: str, is_single: bool) -> Iterator[tuple[str, float, float]]:
    """Tenon's and SciPy's relative errors in the 1-norm, in units of epsilon and at least 1."""
    for name, a, wanted in cases(function, is_single):
        limits = np.finfo(a.dtype)
        size = np.linalg.norm(wanted, 1)
        if float(limits.tiny) ** 0.75 < size < float(limits.max) ** 0.75:
            ours, theirs = (
                max(
                    1.0,
                    np.linalg.norm(getattr(module, function)(a) - wanted, 1) / size / limits.eps,
                )
                for module in (tenon, scipy.linalg)
            )
            yield name, float(ours), float(theirs)


def print_errors() -> None:
    print("function precision  cases  geometric mean worst ratio to SciPy's error")
    for function in FUNCTIONS:
        for is_single, label in (False, "double"), (True, "single"):
            ratios = {name: ours / theirs for name, ours, theirs in errors(function, is_single)}
            worst, mean = (
                max(ratios, key=ratios.__getitem__),
                statistics.geometric_mean(ratios.values()),
            )
            print(
                f"{function:8} {label:9} {len(ratios):6} {mean:15.2f} {ratios[worst]:.1f} ({worst})"
            )


def seconds(function: Callable[[Array], Array], a: Array) -> float:
    # The other library's threads spin for a while after a call.
    time.sleep(0.15)
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        function(a)
        times.append(time.perf_counter() - start)
    return min(times)


def print_times(n: int) -> None:
    random = np.random.default_rng(1)
    normal, uniform = random.standard_normal((n, n)), random.random((n, n))
    matrices = {"normal": normal, "normal / sqrt(n)": normal / n**0.5, "uniform / n": uniform / n}
    print("function entries           Tenon ms  SciPy ms  ratio")
    for function in FUNCTIONS:
        for name, a in matrices.items():
            ours, theirs = (seconds(getattr(m, function), a) for m in (tenon, scipy.linalg))
            print(
                f"{function:8} {name:17} {1e3 * ours:8.0f} {1e3 * theirs:9.0f} {theirs / ours:6.2f}"
            )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["errors"]:
            print_errors()
        case ["times", *order]:
            print_times(int(order[0]) if order else 1000)
        case _:
            sys.exit(__doc__)
