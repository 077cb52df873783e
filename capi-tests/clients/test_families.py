"""Programs that use MKL's families outside BLAS and LAPACK."""

import pytest
from test_alone import X86_ONLY
from test_compatibility import folder, link_line
from test_over_mkl import mkl


@pytest.mark.parametrize("width", [[], ["-DMKL_ILP64"]])
def test_c_with_our_headers(shop, width):
    assert shop.run(shop.build("mkl/families.c", *width, *shop.tenon)).stdout.startswith("Tenon")


@pytest.mark.parametrize("is_wide", [False, True])
def test_fortran_with_our_modules(shop, is_wide):
    modules = [
        f"{shop.prefix}/include/tenon/mkl_{name}.f90"
        for name in ("dfti", "pardiso", "rci", "spblas", "vml")
    ]
    width = ["-fdefault-integer-8"] if is_wide else []
    shop.run("gfortran", "-Wall", "-Werror", "-c", *width, *modules)
    libraries = link_line(shop, "-lmkl_gf_ilp64") if is_wide else shop.tenon
    shop.run(shop.build("mkl/families.f90", *width, "mkl_dfti.o", *libraries))


@X86_ONLY
@pytest.mark.parametrize(
    ("source", "interface", "flags"),
    [
        ("families.c", "intel_lp64", []),
        ("families.c", "intel_ilp64", ["-DMKL_ILP64"]),
        (
            "eigen_pardiso.cpp",
            "intel_lp64",
            ["-O0", "-isystem/usr/include/eigen3", "-DEIGEN_USE_MKL_ALL"],
        ),
    ],
)
def test_a_program_built_on_mkl_runs_without_it(shop, source, interface, flags):
    program = shop.build(f"mkl/{source}", *flags, *mkl(interface))
    assert "Tenon" not in shop.run(program).stdout
    done = shop.run(program, LD_LIBRARY_PATH=f"{folder(shop)}/lib", LD_DEBUG="libs")
    assert done.stdout.startswith("Tenon")
    started = [
        line for line in done.stderr.splitlines() if "calling init" in line and "mkl" in line
    ]
    assert started
    assert all(str(shop.prefix) in line for line in started)


def test_a_program_that_uses_no_family_does_not_load_them(shop):
    program = shop.build("clients/routines.c", *shop.tenon, "-lm")
    assert "libtenon_mkl" not in shop.run("ldd", program).stdout
