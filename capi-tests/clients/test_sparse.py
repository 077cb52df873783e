"""The sparse solvers from C and Fortran, and their examples."""

import re

import pytest


@pytest.mark.parametrize("precision", [[], ["-DSINGLE"]], ids=["double", "single"])
@pytest.mark.parametrize("width", [[], ["-DTENON_ILP64"]], ids=["lp64", "ilp64"])
def test_c(shop, precision, width):
    program = shop.build("clients/sparse.c", "-O0", "-pthread", *precision, *width, *shop.tenon)
    assert shop.run(program).stderr == ""


def test_the_c_example(shop):
    done = shop.run(shop.build("../examples/heat.c", *shop.tenon, "-lm"), TENON_VERBOSE="1")
    counts = re.findall(r"^tenon: cel_solve n=10000 iterations=(\d+) route=", done.stderr, re.M)
    assert len(counts) == 6 and max(map(int, counts)) <= 12


@pytest.mark.parametrize("source", ["clients/sparse.f90", "../examples/convection.f90"])
def test_fortran(shop, source):
    module = shop.build(shop.prefix / "include/tenon/cel.f90", "-c", "-std=f2018")
    traps = "-ffpe-trap=invalid,zero,overflow"
    assert shop.run(shop.build(source, module, traps, *shop.tenon)).stderr == ""
