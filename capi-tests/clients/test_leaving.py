"""`tenon check` and `tenon replace-mkl`, on an environment of hard links to the real MKL."""

import fcntl
import itertools
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from test_alone import X86_ONLY

pytestmark = X86_ONLY
CACHE = Path(os.environ["MKL_PREFIX"])
DRAWS = (
    "int vslNewStream(); int cblas_dgemm(); int draw() { return vslNewStream() + cblas_dgemm(); }"
)


@pytest.fixture
def env(shop, tmp_path_factory):
    """It has a program that is linked with MKL, and a name that needs quoting."""
    cache = tmp_path_factory.getbasetemp() / "package-cache"
    if not cache.exists():
        shutil.copytree(CACHE / "lib", cache, symlinks=True)
    root = shop.folder / "my env; $x"
    for folder in ("bin", "lib", "conda-meta"):
        (root / folder).mkdir(parents=True)
    for file in cache.glob("libmkl_*.so*"):
        os.link(file, root / "lib" / file.name, follow_symlinks=False)
    (root / "lib/libmkl_rt.so").symlink_to("libmkl_rt.so.3")
    (root / "lib/libblas.so.3").symlink_to("libmkl_rt.so.3")
    flags = [f"-I{CACHE}/include", f"-L{root}/lib", "-lmkl_rt", "-lm", "-Wl,-rpath,$ORIGIN/../lib"]
    shop.build("mkl/program.c", *flags).rename(root / "bin/program")
    return root


def tenon(shop, *arguments, **options):
    return shop.run(shop.prefix / "bin/tenon", *arguments, **options)


def vendor(shop, env):
    return shop.run(env / "bin/program", MKL_THREADING_LAYER="SEQUENTIAL").stdout[:5]


def snapshot(env):
    """The same inode, size and time of change mean the same bytes."""
    found = {file: file.lstat() for file in env.rglob("*") if not file.is_dir()}
    folders = {file for file in env.rglob("*") if file.is_dir()}
    return folders, {file: (at.st_ino, at.st_size, at.st_mtime_ns) for file, at in found.items()}


def add_library(env, file, source, *libraries):
    file.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-xc", "-", "-shared", "-fPIC", "-o", file, f"-L{env}/lib"]
    subprocess.run(
        [*command, "-Wl,--no-as-needed", *libraries], input=source, text=True, check=True
    )


def test_check_lists_the_imports_of_a_program_or_an_environment(shop, env):
    for target in (env, env / "bin/program"):
        output = tenon(shop, "check", "--all", target).stdout
        assert "bin/program" in output and " cblas_dgemm " in output and "absent" not in output
        assert output.endswith("Tenon serves all that is imported from MKL, in 1 binary.\n")
    assert tenon(shop, "check", "true").stdout.startswith("No binary here is linked with MKL")


def test_mkl_goes_and_comes_back_byte_for_byte(shop, env):
    before = snapshot(env)
    assert vendor(shop, env) == "Intel"
    for _ in range(2):
        tenon(shop, "replace-mkl", CONDA_PREFIX=str(env), VIRTUAL_ENV="")
        assert vendor(shop, env) == "Tenon" and not (env / "lib/libmkl_avx2.so.3").exists()
    assert "in 1 binary" in tenon(shop, "check", env).stdout
    moved = env.rename(shop.folder / "moved")
    assert vendor(shop, moved) == "Tenon"
    moved.rename(env)
    for verdict in ("MKL is back", "There is nothing to undo"):
        assert tenon(shop, "replace-mkl", "--undo", env).stdout.startswith(verdict)
        assert snapshot(env) == before and vendor(shop, env) == "Intel"


@pytest.mark.parametrize("manager", ["conda", "pip"])
def test_a_package_that_needs_an_absent_family_is_named(shop, env, manager):
    site = env / "lib/python3.12/site-packages"
    add_library(env, site / "dice/draw.so", DRAWS, "-lmkl_rt")
    if manager == "conda":
        record = {"name": "dice", "files": [str((site / "dice/draw.so").relative_to(env))]}
        (env / "conda-meta/dice-1.0.json").write_text(json.dumps(record))
    else:
        (site / "dice-1.0.dist-info").mkdir()
        (site / "dice-1.0.dist-info/RECORD").write_text("dice/draw.so,sha256=,1\r\n")
    before = snapshot(env)
    refusal = tenon(shop, "replace-mkl", env, status=1).stderr
    assert "of the package dice: vslNewStream\n" in refusal and snapshot(env) == before
    output = tenon(shop, "check", env, status=1).stdout
    assert "served    1: cblas_dgemm\n  absent    1: vslNewStream\n" in output


def test_a_library_without_a_stand_in_counts_as_absent(shop, env):
    add_library(env, env / "lib/libgrid.so", "int grid;", "-l:libmkl_scalapack_lp64.so.2")
    assert "libmkl_scalapack_lp64.so" in tenon(shop, "replace-mkl", env, status=1).stderr


def test_the_package_cache_of_a_base_environment_is_not_its_own(shop, env):
    add_library(env, env / "pkgs/dice/draw.so", DRAWS, "-lmkl_rt")
    tenon(shop, "check", env)


@pytest.mark.parametrize("direction", [[], ["--undo"]], ids=["replace", "undo"])
def test_a_run_that_is_killed_at_any_point_is_repaired(shop, env, direction):
    before, killer = snapshot(env), shop.module("clients/killer.c")
    command = [shop.prefix / "bin/tenon", "replace-mkl", *direction, env]
    # Every step early on, and then every seventh, since the later steps are alike.
    for nth in itertools.chain(range(1, 5), itertools.count(5, 7)):
        if direction:
            tenon(shop, "replace-mkl", env)
        settings = {"LD_PRELOAD": killer, "KILL_AT": str(nth)}
        status = subprocess.run(command, env=settings, capture_output=True).returncode
        if nth % 2:
            tenon(shop, "replace-mkl", env)
            assert vendor(shop, env) == "Tenon"
        tenon(shop, "replace-mkl", "--undo", env)
        assert snapshot(env) == before, nth
        if status != -signal.SIGKILL:
            break
    assert status == 0 and nth > 100


def test_an_mkl_that_was_installed_meanwhile_is_not_overwritten(shop, env):
    tenon(shop, "replace-mkl", env)
    (env / "lib/libmkl_core.so.3").unlink()
    add_library(env, env / "lib/libmkl_core.so.3", "int newer;")
    before = snapshot(env)
    for direction in ([], ["--undo"]):
        assert "installed after" in tenon(shop, "replace-mkl", *direction, env, status=1).stderr
        assert snapshot(env) == before


def test_each_refusal_names_its_cause(shop, env):
    def refusal(*arguments):
        return tenon(shop, *arguments, status=1, VIRTUAL_ENV="", CONDA_PREFIX="").stderr

    assert "no environment is active" in refusal("replace-mkl")
    assert "not a conda or virtual environment" in refusal("replace-mkl", env / "bin")
    assert "no program or folder" in refusal("check", "./absent")
    (env / "bin/script").write_text("#!/bin/sh\n")
    assert "name the folder of its environment" in refusal("check", env / "bin/script")
    (env / "bin/program").rename(shop.folder / "alone")
    assert "libmkl_rt.so.3 was not found" in refusal("check", "./alone")
    held = os.open(env / "lib", os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    assert "is at work" in refusal("replace-mkl", env)
    os.close(held)
    for file in env.glob("lib/libmkl_*"):
        file.unlink()
    assert "has no MKL" in refusal("replace-mkl", env)
