"""Finds the reference LAPACK's source. build/source.rs picks the same files for the library."""

import functools
import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FORTRAN = [
    "SRC/*.[fF]",
    "SRC/*.f90",
    "SRC/DEPRECATED/*.f",
    "TESTING/MATGEN/*.f",
    "INSTALL/?lamch.f",
    "INSTALL/?roundup_lwork.f",
    "INSTALL/ilaver.f",
]
EXTRA_PRECISE = re.compile(r"(LAPACKE_)?.(la_.*|.*(rfsx|svxx)(_work)?|la(rscl2|scl2))")


@functools.cache
def folder() -> Path:
    command = ["cargo", "metadata", "--quiet", "--locked", "--format-version=1"]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    (crate,) = (crate for crate in json.loads(output)["packages"] if crate["name"] == "netlib-src")
    return Path(crate["manifest_path"]).with_name("source")


def fortran_files() -> dict[str, Path]:
    """The file of each routine, by its name."""
    files = sorted(file for pattern in FORTRAN for file in folder().glob(pattern))
    return {
        file.stem: file
        for file in files
        if not EXTRA_PRECISE.fullmatch(file.stem) and not file.stem.startswith("la_")
    }


def symbols() -> set[str]:
    """Those of LAPACK and LAPACKE that the library has. The reference's headers declare more."""
    files = folder().glob("LAPACKE/src/*.c")
    lapacke = {file.stem.replace("lapacke", "LAPACKE") for file in files}
    lapacke |= {"LAPACKE_get_nancheck", "LAPACKE_set_nancheck"}
    fortran = {f"{name}_" for name in fortran_files()}
    return fortran | {name for name in lapacke if not EXTRA_PRECISE.fullmatch(name)}
