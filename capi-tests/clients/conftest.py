"""Builds and runs clients. `make test-clients` sets the variables that are read here."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

CAPI_TESTS = Path(__file__).resolve().parents[1]
COMPILERS = {".c": ("CC", "CFLAGS"), ".cpp": ("CXX", "CXXFLAGS"), ".f90": ("FC", "FFLAGS")}
OUR_VARIABLES = ("TENON_", "MKL_", "OPENBLAS_", "OMP_", "LD_PRELOAD")


class Workshop:
    """A folder to build in, beside an installed Tenon."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.prefix = Path(os.environ["CLIENT_PREFIX"])
        self.library = self.prefix / "lib/libtenon.so.0"
        search = str(self.prefix / "lib/pkgconfig")
        flags = self.run("pkg-config", "--cflags", "--libs", "tenon", PKG_CONFIG_PATH=search).stdout
        self.tenon = [*shlex.split(flags), f"-Wl,-rpath,{self.library.parent}"]

    def run(
        self, *command: str | Path, status: int = 0, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(OUR_VARIABLES)}
        done = subprocess.run(
            command, cwd=self.folder, env=inherited | variables, capture_output=True, text=True
        )
        assert done.returncode == status, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
        return done

    def preloaded(
        self, *command: str | Path, status: int = 0, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        return self.run(
            *command, status=status, LD_PRELOAD=str(self.library), TENON_VERBOSE="1", **variables
        )

    def build(self, source: str | Path, *flags: str) -> Path:
        """Compiles `source`, which is relative to capi-tests."""
        compiler, usual_flags = (os.environ[name] for name in COMPILERS[Path(source).suffix])
        output = self.folder / f"{Path(source).stem}-{len(list(self.folder.iterdir()))}"
        self.run(
            *shlex.split(f"{compiler} {usual_flags}"), CAPI_TESTS / source, *flags, "-o", output
        )
        return output

    def module(self, source: str, *flags: str) -> Path:
        """Compiles `source` for clients/loader.c."""
        return self.build(source, "-shared", "-fPIC", *flags)


@pytest.fixture
def shop(tmp_path: Path) -> Workshop:
    return Workshop(tmp_path)
