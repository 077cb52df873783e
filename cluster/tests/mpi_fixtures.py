"""Builds the C and Fortran clients as a user would: with the MPI's compiler and pkg-config."""

import functools
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import doc_examples
import jobs
import pytest

HERE = Path(__file__).parent
MODULES = ["cel", "tenon_mpi", "cel_mpi"]


@pytest.fixture(scope="session")
def client(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Path]:
    folder = tmp_path_factory.mktemp("clients")
    doc_examples.write_fragments("cluster", "c", folder)
    search = {**os.environ, "PKG_CONFIG_PATH": str(jobs.PREFIX / "lib/pkgconfig")}
    query = ["pkg-config", "--cflags", "--libs", "tenon-mpi"]
    flags = subprocess.check_output(query, env=search, text=True).split()

    @functools.cache
    def build(source: str) -> Path:
        program = folder / Path(source).stem
        if source.endswith(".c"):
            compiler = [f"mpicc.{jobs.MPI}", "-I.", *os.environ.get("CFLAGS", "").split()]
        else:
            modules = [f"{jobs.PREFIX}/include/tenon/{name}.f90" for name in MODULES]
            compiler = [f"mpifort.{jobs.MPI}", *os.environ.get("FFLAGS", "").split(), *modules]
        linking = [*flags, f"-Wl,-rpath,{jobs.PREFIX}/lib", "-lm"]
        subprocess.run([*compiler, HERE / source, "-o", program, *linking], cwd=folder, check=True)
        return program

    return build


@pytest.fixture
def credentials(tmp_path: Path) -> Path:
    jobs.run(1, jobs.TENON_MPI, "credentials", "secret", folder=tmp_path)
    return tmp_path / "secret"
