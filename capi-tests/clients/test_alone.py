"""Programs built against an installed Tenon and nothing else."""

import platform
import re
from pathlib import Path

import pytest

WIDTHS = pytest.mark.parametrize("width", [[], ["-DMKL_ILP64"]], ids=["lp64", "ilp64"])
X86_ONLY = pytest.mark.skipif(platform.machine() != "x86_64", reason="MKL is for x86-64")


def logged(done):
    return set(re.findall(r"^tenon: (\w+) .*route=", done.stderr, flags=re.MULTILINE))


def test_the_library_needs_only_the_c_runtime(shop):
    dynamic = shop.run("readelf", "--dynamic", shop.library).stdout
    needed = set(re.findall(r"NEEDED.*\[(\w+)", dynamic)) - {"ld"}
    # Before glibc 2.34, threads and dlopen had files of their own.
    assert {"libc"} <= needed <= {"libc", "libm", "libgcc_s", "libpthread", "libdl"}
    assert "soname: [libtenon.so.0]" in dynamic


def test_every_name_of_the_reference_is_exported(shop):
    def exports(library):
        listing = shop.run("nm", "--dynamic", "--defined-only", library).stdout
        return set(re.findall(r" T ([A-Za-z]\w+)$", listing, flags=re.MULTILINE))

    folder = Path("/usr/lib", shop.run("cc", "-print-multiarch").stdout.strip())
    files = ["blas/libblas.so.3", "lapack/liblapack.so.3", "liblapacke.so.3", "libtmglib.so.3"]
    reference = set().union(*(exports(folder / file) for file in files))
    # The reference's CBLAS reaches Fortran functions through private wrappers such as ddotsub_.
    wanted = {name for name in reference if not name.endswith("sub_")}
    assert len(wanted) > 4000
    assert wanted - exports(shop.library) == set()


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_each_header_compiles_alone_and_with_the_others(shop, compiler):
    folder = shop.prefix / "include/tenon"
    headers = [*sorted(folder.glob("*.h")), folder / "tenon/blas.h", folder / "tenon/lapack.h"]
    (shop.folder / "all.h").write_text(
        "".join(f'#include "{path}"\n' for path in [folder / "mkl.h", *headers])
    )
    strict = ["-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    shop.run(*compiler, *strict, *headers, "all.h")
    shop.run(*compiler, *strict, "-DMKL_ILP64", "all.h")


@WIDTHS
@pytest.mark.parametrize(
    "source", ["routines.c", "errors.c", "exceptions.cpp", "functions.c", "guards.c"]
)
def test_client(shop, source, width):
    assert shop.run(shop.build(f"clients/{source}", *width, *shop.tenon)).stderr == ""


@WIDTHS
def test_no_workspace_answer_is_rounded_down(shop, width):
    assert shop.run(shop.build("clients/workspace.c", *width, *shop.tenon)).stderr == ""


@WIDTHS
def test_batches_are_right_and_threaded(shop, width):
    log = shop.run(shop.build("clients/batches.c", *width, *shop.tenon), TENON_VERBOSE="1").stderr
    assert "dgemm_batch group_count=5 route=multicore" in log
    assert "dgemm_batch_strided m=30 n=40 k=35 batch_size=700 route=multicore" in log


def test_fortran(shop):
    module = shop.build(shop.prefix / "include/tenon/tenon.f90", "-c")
    assert shop.run(shop.build("clients/client.f90", module, *shop.tenon)).stderr == ""


def test_an_unhandled_bad_argument_is_printed(shop):
    assert shop.run(shop.build("clients/unhandled.c", *shop.tenon)).stderr.splitlines() == [
        "tenon: on entry to cblas_dgemv, parameter number 9 had an illegal value",
        "tenon: on entry to DPTTRF, parameter number 1 had an illegal value",
    ]


def test_a_handler_in_a_private_module_is_found_under_preload(shop):
    module = shop.module("clients/exceptions.cpp", *shop.tenon)
    assert logged(shop.preloaded(shop.build("clients/loader.c"), module)) == {"zdotc"}


def test_spellings_and_the_width_of_plain_names(shop):
    program = shop.build("clients/spellings.c", "-D_GNU_SOURCE", *shop.tenon)
    shop.run(program, "32")
    shop.run(program, "64", MKL_INTERFACE_LAYER="ILP64")
    shop.run(program, "32", MKL_INTERFACE_LAYER="ILP64", TENON_INTERFACE="lp64")
    warning = shop.run(program, "32", MKL_INTERFACE_LAYER="ILP46").stderr
    assert warning.count('ignoring ["ILP46"] in MKL_INTERFACE_LAYER') == 1


def test_a_module_with_a_blas_inside_gets_intels_convention(shop):
    module = shop.module("mkl/built_in.c")
    done = shop.preloaded(shop.build("clients/loader.c"), module, MKL_INTERFACE_LAYER="LP64,GNU")
    assert logged(done) == {"zdotc"}


@WIDTHS
def test_a_program_for_mkl(shop, width):
    done = shop.run(shop.build("mkl/program.c", *width, *shop.tenon), MKL_VERBOSE="1")
    assert done.stdout.startswith("Tenon Version ")
    line = r"^tenon: dgemm m=2 n=2 k=2 route=sequential threads=1 .*time=[\d.]+ms$"
    assert re.search(line, done.stderr, flags=re.MULTILINE)


def test_mkl_services(shop):
    done = shop.run(shop.build("mkl/services.c", "-pthread", *shop.tenon), MKL_NUM_THREADS="5")
    assert re.fullmatch(r"tenon: dscal n=1 route=.*\n", done.stderr)


@pytest.mark.parametrize("switches", [["MKL_ALL"], ["BLAS", "LAPACKE"]], ids=["mkl", "blas"])
def test_eigen(shop, switches):
    flags = ["-O0", "-isystem/usr/include/eigen3", *(f"-DEIGEN_USE_{name}" for name in switches)]
    done = shop.run(shop.build("clients/eigen.cpp", *flags, *shop.tenon), TENON_VERBOSE="1")
    assert logged(done) >= {"dgemm", "cgemm", "dgetrf", "dpotrf"}


def test_cmake_finds_the_package(shop):
    shop.run("cmake", Path(__file__).parent, f"-DCMAKE_PREFIX_PATH={shop.prefix}")
    shop.run("cmake", "--build", ".", MAKEFLAGS="")
    version = shop.run("pkg-config", "--modversion", shop.prefix / "lib/pkgconfig/tenon.pc").stdout
    assert shop.run("./routines").stdout == version
