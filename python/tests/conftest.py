"""A new virtual environment outside the checkout, with the wheel from `make pack-wheel`."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
OUR_VARIABLES = ("TENON_", "MKL_", "OPENBLAS_", "OMP_", "LD_", "PYTHON", "MAKE")


class Environment:
    def __init__(self, root: Path) -> None:
        self.root = root
        (self.wheel,) = (CHECKOUT / "target/wheel").glob("*.whl")
        subprocess.run([sys.executable, "-m", "venv", root], check=True)
        # NumPy and the others are borrowed, which spares their download.
        (site,) = root.glob("lib/python*/site-packages")
        (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        self.run("pip", "install", "--no-index", self.wheel)

    def run(self, *command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(OUR_VARIABLES)}
        path = {"PATH": f"{self.root}/bin:{os.environ['PATH']}"}
        done = subprocess.run(
            command, cwd=self.root, env=inherited | path | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
        return done


@pytest.fixture(scope="session")
def env() -> Iterator[Environment]:
    with TemporaryDirectory() as root:
        yield Environment(Path(root).resolve())
