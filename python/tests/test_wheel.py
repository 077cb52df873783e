"""The wheel as a user gets it."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
WORK = """
import json, numpy, scipy.linalg, threadpoolctl
a = numpy.eye(40) + 1
assert (a @ (a + 1)).sum() == 132840 and abs(scipy.linalg.det(a) - 41) < 1e-9
assert scipy.linalg.blas.zdotc([1j, 2], [1, 3j]) == 5j
with threadpoolctl.threadpool_limits(1):
    limited = tenon.get_num_threads()
print(json.dumps([tenon.info()["serves_numpy"], limited]))
"""


@pytest.mark.parametrize(
    ("launcher", "imports", "is_served"),
    [
        ("", "import tenon", True),
        ("tenon run", "import numpy, tenon", True),
        ("", "import numpy, tenon", False),
    ],
)
def test_numpy_and_scipy_run_on_tenon_unless_it_says_that_it_came_late(
    env, launcher, imports, is_served
):
    settings = {"TENON_VERBOSE": "1", "MKL_NUM_THREADS": "2", "MKL_DYNAMIC": "FALSE"}
    done = env.run(*launcher.split(), "python", "-c", imports + WORK, **settings)
    assert json.loads(done.stdout) == [is_served, 1]
    for routine in "dgemm", "dgetrf", "zdotc":
        assert (f"tenon: {routine} " in done.stderr) == is_served, done.stderr
    assert ("TooLateWarning: NumPy was imported before tenon" in done.stderr) != is_served


def test_the_everyday_example_runs_on_tenon(env):
    example = CHECKOUT / "examples/everyday.py"
    done = env.run("tenon", "run", "--summary", "python", example, "--measure")
    assert len(json.loads(done.stdout)) == 9
    assert all(routine in done.stderr for routine in ("dgemm", "dsyevd", "dgesdd")), done.stderr
    assert "its own BLAS" not in done.stderr


def test_the_package_passes_its_tests_as_installed_and_is_typed(env):
    tests = CHECKOUT / "python/tests/package"
    env.run("python", "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "tenon", tests)
    use = "import tenon\nreveal_type(tenon.get_num_threads())"
    mypy = [sys.executable, "-m", "mypy", "--python-executable", env.root / "bin/python"]
    assert 'Revealed type is "int"' in env.run(*mypy, "-c", use).stdout.replace("builtins.", "")


@pytest.mark.parametrize(
    ("folder", "package"),
    [("lib", "tenon"), ("lib/tenon/compat/lib", "mkl-dynamic-lp64-seq >= 2023.0")],
)
def test_c_programs_build_with_its_files(env, folder, package):
    search = f"{env.root}/{folder}/pkgconfig"
    flags = env.run("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=search).stdout
    source = env.root / "dot.c"
    source.write_text(
        "#include <mkl.h>\nint main() { double x = 3; return cblas_ddot(1, &x, 1, &x, 1) != 9; }"
    )
    env.run(os.environ["CC"], source, *shlex.split(flags), f"-Wl,-rpath,{env.root}/{folder}")
    assert "tenon: ddot" in env.run("./a.out", TENON_VERBOSE="1").stderr


@pytest.mark.skipif(os.environ.get("PORTABLE") != "1", reason="it was built for this system")
def test_it_runs_on_the_oldest_glibc(env):
    assert "manylinux_2_28" in env.wheel.name
    (loader,) = Path(os.environ["TENON_SYSROOT"]).glob("lib64/ld-linux*")
    # The system's own unwinder needs its newer glibc.
    (unwinder,) = (CHECKOUT / "target/sysroot/lib").glob("libgcc_s.so.1")
    libraries = [env.root / "lib" / name for name in ("libtenon_mkl.so.0", "libtenon_hooks.so")]
    settings = {
        "LD_LIBRARY_PATH": f"{loader.parent}:{unwinder.parent}",
        "LD_PRELOAD": ":".join(map(str, libraries)),
        "LD_BIND_NOW": "1",
    }
    done = env.run(loader, env.root / "bin/tenon", "info", **settings)
    assert "kernels" in done.stdout and done.stderr == ""
