"""Finds and loads libtenon. This module must not import NumPy."""

import ctypes
import operator
import os
import subprocess
import sys
import warnings
from pathlib import Path

MOST_THREADS = 1024


class TooLateWarning(RuntimeWarning):
    """NumPy had found its own BLAS before Tenon was imported."""


def find_library() -> Path:
    """pip puts it under the prefix that holds this package; in a checkout, make has built it."""
    package = Path(__file__).resolve().parent
    built = package.parents[1] / "target/release"
    for folder in [built, *(parent / "lib" for parent in package.parents)]:
        if (folder / "libtenon.so.0").is_file():
            return folder / "libtenon.so.0"
    raise ImportError(f"no folder above {package} has lib/libtenon.so.0: reinstall tenon-blas")


def load(path: Path) -> tuple[ctypes.CDLL, bool]:
    """Gives the library, and whether NumPy's calls go to it."""
    process = ctypes.CDLL(None)
    if hasattr(process, "tenon_version"):
        return process, True
    is_in_time = "numpy" not in sys.modules
    if not is_in_time:
        message = (
            "NumPy was imported before tenon, so NumPy and SciPy keep their own BLAS. "
            "Import tenon first, or start Python with `tenon run`."
        )
        warnings.warn(message, TooLateWarning, stacklevel=1)
    # Libraries that are loaded later look in global ones before their own.
    loaded = ctypes.CDLL(str(path), os.RTLD_GLOBAL if is_in_time else os.RTLD_LOCAL)
    controllable = path.with_name("libmkl_rt_tenon.so")
    if path.parent.name == "lib" and controllable.is_file():
        # threadpoolctl knows Tenon by the name of this small filter, which the wheel brings.
        ctypes.CDLL(str(controllable))
    return loaded, is_in_time


PATH = find_library()
library, SERVES_NUMPY = load(PATH)


def get_num_threads() -> int:
    """The most threads that a call from this thread will use."""
    return int(library.tenon_get_num_threads())


def set_num_threads(count: int) -> None:
    """Sets the most threads that later calls will use."""
    if not 1 <= operator.index(count) <= MOST_THREADS:
        raise ValueError(f"the number of threads must be from 1 to {MOST_THREADS}, not {count}")
    library.tenon_set_num_threads(operator.index(count))


def info() -> dict[str, str | int | bool]:
    """The facts that `tenon info` shows, with this process's threads and `serves_numpy`."""
    beside = PATH.with_name("tenon")
    command = beside if beside.is_file() else PATH.parents[1] / "bin/tenon"
    lines = subprocess.run([command, "info"], stdout=subprocess.PIPE, text=True, check=True).stdout
    facts = {name: fact.strip() for name, fact in (x.split(" ", 1) for x in lines.splitlines())}
    return {**facts, "threads": get_num_threads(), "serves_numpy": SERVES_NUMPY}
