"""Programs that open their BLAS with dlopen, under `tenon run`."""

import os
import sys

import pytest

REAL_MKL = {"LD_LIBRARY_PATH": f"{os.environ['MKL_PREFIX']}/lib", "MKL_THREADING_LAYER": "GNU"}
PRELUDE = """
from ctypes import *
import sys
blas = CDLL(sys.argv[1])
def dot(integer):
    x = (c_double * 4)(1, 2, 3, 4)
    # A routine of the other width would read another length.
    n = (c_int32 * 2)(2, 1) if integer is c_int32 else c_int64(2)
    blas.ddot_.restype = c_double
    return blas.ddot_(byref(n), x, byref(integer(1)), x, byref(integer(1)))
"""


def python(shop, library, script, status=0, **variables):
    command = [shop.prefix / "bin/tenon", "run", sys.executable, "-c", PRELUDE + script, library]
    return shop.run(*command, status=status, TENON_VERBOSE="1", **variables)


@pytest.mark.parametrize(
    "library",
    ["libblas.so.3", "libcblas.so.3", "liblapack.so.3", "libopenblas.so.0", "libmkl_rt.so.2"],
)
def test_a_usual_name_gives_tenon_whether_it_is_installed_or_not(shop, library):
    done = python(shop, library, "print(dot(c_int32))")
    assert (done.stdout, "tenon: ddot n=2" in done.stderr) == ("5.0\n", True)


@pytest.mark.parametrize(
    ("script", "variables"),
    [
        ("print(dot(c_int32))", {}),
        ("print(dot(c_int64))", {"MKL_INTERFACE_LAYER": "ILP64"}),
        ("blas.MKL_Set_Interface_Layer(1); print(dot(c_int64))", {}),
    ],
)
def test_a_real_mkl_keeps_its_width_and_what_tenon_lacks(shop, script, variables):
    script += "; assert blas.vslGetNumRegBrngs() > 0; blas.MKL_Set_Num_Threads(1)"
    script += "; print(CDLL(None).tenon_get_num_threads())"
    done = python(shop, "libmkl_rt.so.3", script, **REAL_MKL, **variables)
    assert (done.stdout, "tenon: ddot n=2" in done.stderr) == ("5.0\n1\n", True)


def test_a_width_that_changes_too_late_stops_the_program(shop):
    script = "blas.ddot_; blas.MKL_Set_Interface_Layer(1)"
    done = python(shop, "libmkl_rt.so.3", script, status=-6, **REAL_MKL)
    assert "Set MKL_INTERFACE_LAYER" in done.stderr


def test_other_requests_reach_the_loader_as_they_came(shop):
    """The caller's own search path and RTLD_NEXT both depend on the return address."""
    (shop.folder / "private").mkdir()
    for name, source in {
        "private/libblas.so.3": "int mark(void) { return 1; }",
        "private/libother.so": "int mark(void) { return 2; }",
        "libfirst.so": """#define _GNU_SOURCE
            #include <dlfcn.h>
            int mark(void) {
              int (*next)(void) = dlsym(RTLD_NEXT, "mark");
              int (*blas)(void) = dlsym(dlopen("libblas.so.3", RTLD_NOW), "mark");
              int (*other)(void) = dlsym(dlopen("libother.so", RTLD_NOW), "mark");
              return 100 * (next == mark ? 9 : next()) + 10 * blas() + other() - 300;
            }""",
        "libsecond.so": "int mark(void) { return 3; }",
    }.items():
        (shop.folder / "source.c").write_text(source)
        flags = ["-shared", "-fPIC", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/private", "-ldl"]
        shop.run(os.environ["CC"], "source.c", *flags, "-o", name)
    (shop.folder / "main.c").write_text("int mark(void); int main(void) { return mark(); }")
    shop.run(os.environ["CC"], "main.c", "-Wl,--no-as-needed", "./libfirst.so", "./libsecond.so")
    shop.run(shop.prefix / "bin/tenon", "run", "./a.out", status=12)
