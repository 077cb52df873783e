"""Link lines and programs that were written for other libraries, on the folder of stand-ins."""

import re
import shlex
from pathlib import Path

import pytest
from test_alone import X86_ONLY, logged
from test_over_mkl import ILP64, mkl

LAYERS = "-lmkl_sequential -lmkl_core"


def folder(shop):
    return shop.prefix / "lib/tenon/compat"


def link_line(shop, libraries):
    root = folder(shop)
    return [f"-I{root}/include", f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", *libraries.split()]


def test_the_reference_link_line(shop):
    flags = link_line(shop, "-llapacke -llapack -lcblas -lblas")
    program = shop.build("mkl/gfortran_convention.f90", *flags)
    assert logged(shop.run(program, TENON_VERBOSE="1")) == {"zdotc", "zgetrf"}
    assert shop.run(shop.build("clients/errors.c", *flags)).stderr == ""


def test_a_cblas_handler_keeps_the_signature_of_our_header_under_mkls_names(shop):
    flags = link_line(shop, f"-lmkl_intel_lp64 {LAYERS}")
    assert shop.run(shop.build("clients/errors.c", *flags)).stderr == ""


@pytest.mark.parametrize("needed", ["-Wl,--as-needed", "-Wl,--no-as-needed"])
def test_the_interface_layer_decides_the_width_wherever_it_stands(shop, needed):
    flags = link_line(shop, f"{needed} {LAYERS} -lmkl_gf_ilp64")
    program = shop.build("mkl/gfortran_convention.f90", "-fdefault-integer-8", *flags)
    assert logged(shop.run(program, TENON_VERBOSE="1")) == {"zdotc", "zgetrf"}


@X86_ONLY
@pytest.mark.parametrize(
    ("interface", "flags", "variables"),
    [
        ("rt", [], {}),
        ("rt", ["-DMKL_ILP64"], ILP64),
        ("intel_lp64", [], {}),
        ("intel_ilp64", ["-DMKL_ILP64"], {}),
    ],
)
def test_a_program_built_on_mkl_runs_by_changing_the_path(shop, interface, flags, variables):
    program = shop.build("mkl/program.c", *flags, *mkl(interface))
    done = shop.run(program, LD_LIBRARY_PATH=f"{folder(shop)}/lib", MKL_VERBOSE="1", **variables)
    assert done.stdout.startswith("Tenon")
    assert logged(done) >= {"dgemm", "zdotc", "cdotu"}


@pytest.mark.parametrize("package", ["mkl-sdl", "mkl-dynamic-ilp64-gomp"])
def test_mkls_pkg_config_names_and_services(shop, package):
    search = f"{folder(shop)}/lib/pkgconfig"
    flags = shop.run(
        "pkg-config", "--cflags", "--libs", f"{package} >= 2023.0", PKG_CONFIG_PATH=search
    ).stdout
    program = shop.build("mkl/services.c", "-pthread", *shlex.split(flags))
    done = shop.run(program, LD_LIBRARY_PATH=f"{folder(shop)}/lib", MKL_NUM_THREADS="5")
    assert logged(done) == {"dscal"}


def test_debians_numpy_loads_the_stand_ins(shop):
    script = "import numpy as n; print(n.linalg.solve(n.eye(3) * 2 @ n.eye(3), n.ones(3)))"
    variables = {"LD_LIBRARY_PATH": f"{folder(shop)}/lib", "TENON_VERBOSE": "1"}
    done = shop.run("/usr/bin/python3", "-c", script, **variables)
    assert (done.stdout, logged(done) >= {"dgemm", "dgesv"}) == ("[0.5 0.5 0.5]\n", True)


@pytest.mark.parametrize(
    ("vendor", "library"),
    [("Generic", "liblapack"), pytest.param("Intel10_64lp", "libmkl_gf_lp64", marks=X86_ONLY)],
)
def test_cmake_finds_blas_and_lapack(shop, vendor, library):
    source = Path(__file__).parent / "find-lapack"
    shop.run("cmake", source, f"-DBLA_VENDOR={vendor}", f"-DCMAKE_PREFIX_PATH={folder(shop)}")
    shop.run("cmake", "--build", ".", MAKEFLAGS="")
    assert re.search(rf"NEEDED.*\[{library}\.so", shop.run("readelf", "-d", "program").stdout)
    assert logged(shop.run("./program", TENON_VERBOSE="1")) == {"zdotc", "zgetrf"}


@X86_ONLY
@pytest.mark.parametrize(
    ("options", "libraries"),
    [
        ("", ["intel_ilp64"]),
        ("-DMKL_INTERFACE=lp64 -DMKL_THREADING=sequential", ["intel_lp64", "sequential"]),
        ("-DMKL_LINK=sdl", ["rt"]),
    ],
)
def test_cmake_finds_mkl_by_its_own_package(shop, options, libraries):
    source = Path(__file__).parent / "find-mkl"
    shop.run("cmake", source, f"-DCMAKE_PREFIX_PATH={folder(shop)}", *options.split())
    shop.run("cmake", "--build", ".", MAKEFLAGS="")
    needed = re.findall(r"NEEDED.*\[libmkl_(\w+)", shop.run("readelf", "-d", "program").stdout)
    assert needed == libraries
    assert logged(shop.run("./program", MKL_VERBOSE="1")) >= {"dgemm", "zdotc", "cdotu"}


@pytest.mark.parametrize("option", ["MKL_LINK=static", "ENABLE_SCALAPACK=ON"])
def test_cmake_is_told_what_is_absent(shop, option):
    source, path = Path(__file__).parent / "find-mkl", f"-DCMAKE_PREFIX_PATH={folder(shop)}"
    assert "stands in for MKL" in shop.run("cmake", source, path, f"-D{option}", status=1).stderr
