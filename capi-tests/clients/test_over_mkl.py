"""Programs built against the real MKL, run on it and then with Tenon preloaded."""

import os
import re
from pathlib import Path

import pytest
from test_alone import X86_ONLY, logged

pytestmark = X86_ONLY

ILP64 = {"MKL_INTERFACE_LAYER": "ILP64"}


def mkl_file(name):
    return str(next(Path(os.environ["MKL_PREFIX"]).glob(f"lib/libmkl_{name}.so.*")))


def mkl(interface):
    prefix = Path(os.environ["MKL_PREFIX"])
    names = [interface] if interface == "rt" else [interface, "sequential", "core"]
    return [
        f"-isystem{prefix}/include",
        f"-Wl,-rpath,{prefix}/lib,--no-as-needed",
        *map(mkl_file, names),
        "-lm",
    ]


def on_both(shop, *command, **variables):
    """Shows that the program is right for MKL, and returns its run on Tenon."""
    variables["MKL_THREADING_LAYER"] = "SEQUENTIAL"
    assert "Tenon" not in shop.run(*command, **variables).stdout
    return shop.preloaded(*command, **variables)


@pytest.mark.parametrize(
    ("interface", "flags", "variables"),
    [
        ("rt", [], {}),
        ("rt", ["-DMKL_ILP64"], ILP64),
        ("rt", ["-DMKL_ILP64", "-DCHOOSES_LAYER"], {}),
        ("intel_lp64", [], {"MKL_INTERFACE_LAYER": "ILP64,GNU"}),
        ("intel_ilp64", ["-DMKL_ILP64"], {}),
    ],
)
def test_c(shop, interface, flags, variables):
    program = shop.build("mkl/program.c", "-DWITH_VML", *flags, *mkl(interface))
    done = on_both(shop, program, **variables)
    assert done.stdout.startswith("Tenon")
    assert logged(done) >= {"dgemm", "zdotc", "cdotu", "dgemm_batch_strided", "MKL_Domatcopy"}


@pytest.mark.parametrize(
    ("interface", "flags", "variables"),
    [
        ("rt", [], {"MKL_INTERFACE_LAYER": "LP64,GNU"}),
        ("gf_lp64", [], {}),
        ("gf_ilp64", ["-fdefault-integer-8"], {}),
    ],
)
def test_fortran(shop, interface, flags, variables):
    program = shop.build("mkl/gfortran_convention.f90", *flags, *mkl(interface))
    assert logged(on_both(shop, program, **variables)) == {"zdotc", "zgetrf"}


def test_modules_of_different_conventions_share_a_process(shop):
    modules = [
        shop.module("clients/routines.c", *shop.tenon),
        shop.module("mkl/program.c", "-DMKL_ILP64", *mkl("intel_ilp64")),
        shop.module("mkl/program.c", *mkl("intel_lp64")),
    ]
    done = shop.preloaded(shop.build("clients/loader.c"), *modules, *modules[1:])
    assert done.stdout.count("Tenon Version") == 4


@pytest.mark.parametrize("width", ["lp64", "ilp64"])
def test_both_signatures_of_cblas_xerbla(shop, width):
    flags = [f"-DMKL_{width.upper()}", *mkl(f"intel_{width}")]
    unhandled = on_both(shop, shop.build("mkl/cblas_errors.c", *flags)).stderr
    assert "cblas_dgemm, parameter number 9 " in unhandled
    assert "cblas_ddgmm_batch_strided, parameter number 6 " in unhandled
    handled = shop.build("mkl/cblas_errors.c", "-DCBLAS_HANDLER", *flags)
    heard = "cblas_dgemm/9\ncblas_ddgmm_batch_strided/6\n"
    assert shop.run(handled).stdout == shop.preloaded(handled).stdout == heard
    module = shop.module("mkl/cblas_errors.c", "-DCBLAS_HANDLER", *flags)
    assert shop.preloaded(shop.build("clients/loader.c"), module).stdout == heard


@pytest.mark.parametrize(
    ("mode", "width"), [("", "lp64"), ("_SEQ", "ilp64"), ("_JIT", "ilp64"), ("_SEQ_JIT", "lp64")]
)
def test_direct_calls(shop, mode, width):
    flags = [
        "-O0",
        "-w",
        f"-DMKL_DIRECT_CALL{mode}",
        f"-DMKL_{width.upper()}",
        *mkl(f"intel_{width}"),
    ]
    program = shop.build("mkl/direct_calls.c", *flags)
    shop.run(program)
    done = shop.preloaded(program, TENON_NUM_THREADS="2")
    wanted = {f"{p}{name}_direct" for p in "sdcz" for name in ["gemm", "syrk", "trsm", "axpy"]}
    wanted |= {"sdot_direct", "ddot_direct", "cgemm3m_direct", "zgemm3m_direct"}
    wanted |= {f"mkl_{p}gemm_jit" for p in "sdcz" if "JIT" in mode}
    assert logged(done) >= wanted
    threads = re.search(r"zgemm_direct m=300 .* threads=(\d)", done.stderr)[1]
    assert threads == ("1" if "SEQ" in mode else "2")


@pytest.mark.parametrize("mode", ["", "_JIT"])
def test_direct_calls_from_fortran(shop, mode):
    flags = ["-cpp", "-ffree-line-length-none", f"-DMKL_DIRECT_CALL{mode}", *mkl("gf_lp64")]
    done = on_both(
        shop, shop.build("mkl/direct_calls.f90", f"-I{os.environ['MKL_PREFIX']}/include", *flags)
    )
    assert logged(done) == {"mkl_dgemm_direct_jit" if mode else "dgemm_direct"}


def test_eigen(shop):
    flags = ["-O0", "-isystem/usr/include/eigen3", "-DEIGEN_USE_MKL_ALL", *mkl("intel_lp64")]
    done = on_both(shop, shop.build("clients/eigen.cpp", *flags))
    assert logged(done) >= {"dgemm_direct", "cgemm_direct", "dgetrf", "dpotrf"}
