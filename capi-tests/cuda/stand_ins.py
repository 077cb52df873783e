"""Runs a program on the built library and the stand-in CUDA libraries."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "target"
LIBRARY = Path(os.environ.get("TENON_LIBRARY", BUILD / "release/libtenon.so"))
STAND_INS = BUILD / "capi-tests/cuda"

# Cores that look slow make small tiles worth sending to a GPU.
DATABASE = """format = 1
[[machine]]
cpu = "any"
core.default.gflops = 0.000001
entry = [
  { routine = "dgemm", shape = [100, 100, 100], gpus = 2, tile = 24 },
  { routine = "dsyrk", shape = [100, 100, 100], gpus = 2, tile = 24 },
  { routine = "dtrsm", shape = [100, 100, 100], gpus = 2, tile = 24 },
  { routine = "dpotrf", shape = [100, 100, 100], gpus = 2, tile = 24 },
  { routine = "dgetrf", shape = [100, 100, 100], gpus = 2, tile = 24 },
  { routine = "dgeqrf", shape = [100, 100, 100], gpus = 2, tile = 24 },
]
"""
# The same with entries that choose the GPUs, for calls of about their own size.
ASKING = DATABASE.replace("gpus = 2", 'route = "tasks", reach = 2, gpus = 2')


class Run:
    def __init__(
        self,
        folder: Path,
        program: Sequence[str],
        settings: Mapping[str, str | Path],
        database: str,
    ) -> None:
        (folder / "tuning.toml").write_text(database)
        environment: dict[str, str | Path] = {
            "LD_PRELOAD": LIBRARY,
            "LD_LIBRARY_PATH": STAND_INS,
            "TENON_TUNING_DB": folder / "tuning.toml",
            "TENON_NUM_THREADS": "2",
            "TENON_VERBOSE": "1",
            "TENON_DEVICES": "cuda",
        }
        command = [sys.executable, "-B", str(HERE / program[0]), *program[1:]]
        done = subprocess.run(
            command, env={**environment, **settings}, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        lines = done.stderr.splitlines()
        self.messages = [
            line for line in lines if not re.search(" route=|: using the tuning", line)
        ]
        ours = [line for line in lines if re.match(r"tenon: \S*(gemm|..trf|geqrf|polyval)", line)]
        self.calls = [dict(re.findall(r"(\w+)=(\S+)", line)) for line in ours]
        self.gpus = [int(call.get("gpus", 0)) for call in self.calls]


@pytest.fixture
def run(tmp_path: Path) -> Callable[..., Run]:
    """Runs steps of client.py."""

    def start(*steps: str, database: str = DATABASE, **settings: str) -> Run:
        return Run(tmp_path, ["client.py", *steps], settings, database)

    return start
