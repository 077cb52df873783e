"""Every caller gets its own calling convention, or a message. MKL here is the real one."""

import sys

import pytest
from conftest import CAPI_TESTS
from test_alone import X86_ONLY, logged
from test_compatibility import folder
from test_over_mkl import mkl, mkl_file, on_both

NARROW_CHECKS = "LU(narrow_lu, 32); INTEL_DOT(narrow_dot, double, 32)"
WIDE_CHECKS = "LU(wide_lu, 64); INTEL_DOT(wide_dot, double, 64)"
# Each gives calls and jumps another form.
X86_CODE = pytest.mark.parametrize(
    "code", [[], ["-fno-plt"], ["-fcf-protection", "-Wl,-z,ibtplt,-z,now"]], ids=str
)


def caller(shop, checks, *flags):
    return shop.build("conventions/caller.c", f"-DCHECKS={checks}", *flags, "-lm")


def module(shop, checks, *flags):
    return caller(shop, checks, "-shared", "-fPIC", *flags)


def wrapper(shop, kind, *flags):
    names = [f"-DLU={kind}_lu", f"-DDOT={kind}_dot"]
    return shop.module("conventions/wrapper.c", *names, *flags)


def library(shop, name, *flags):
    built = shop.module("conventions/library.c", f"-Wl,-soname,{name}", *flags)
    return [built.rename(shop.folder / name), f"-Wl,-rpath,{shop.folder}"]


def python(script, *arguments):
    opening = f"import os, sys; sys.path.append({str(CAPI_TESTS / 'conventions')!r})\n"
    imports = "from ctypes import *; from _ctypes import dlclose; from calls import *\n"
    return [sys.executable, "-B", "-c", opening + imports + script, *arguments]


@X86_ONLY
@pytest.mark.parametrize(
    ("kind", "interface", "checks"),
    [("narrow", "intel_lp64", NARROW_CHECKS), ("wide", "intel_ilp64", WIDE_CHECKS)],
)
def test_a_wrapper_that_ends_in_a_jump(shop, kind, interface, checks):
    library = wrapper(shop, kind, *mkl(interface))
    assert logged(on_both(shop, caller(shop, checks, library))) == {"dgetrf", "zdotc"}
    bits = 64 if kind == "wide" else 32
    script = f"w = CDLL(sys.argv[1]); lu(w.{kind}_lu, {bits}); dot(w.{kind}_dot, {bits}, True)"
    assert logged(on_both(shop, *python(script, library))) == {"dgetrf", "zdotc"}


@X86_ONLY
@X86_CODE
def test_jumps_of_two_conventions_share_a_process(shop, code):
    narrow = wrapper(shop, "narrow", *code, *mkl("intel_lp64"))
    wide = wrapper(shop, "wide", *code, *mkl("intel_ilp64"))
    checks = f"{NARROW_CHECKS}; {WIDE_CHECKS}; LU(dgetrf_, 32); GNU_DOT(zdotc_, double, 32)"
    done = shop.preloaded(caller(shop, checks, *code, narrow, wide, *shop.tenon))
    assert logged(done) == {"dgetrf", "zdotc"}


@X86_ONLY
@X86_CODE
def test_a_jump_that_cannot_be_traced_stops_the_program(shop, code):
    narrow = wrapper(shop, "narrow", *code, *mkl("intel_lp64"))
    wide = wrapper(shop, "wide", *code, *mkl("intel_ilp64"))
    program = caller(shop, "LU(POINTER(wide_lu), 64)", "-Wl,--no-as-needed", narrow, wide)
    message = shop.preloaded(program, status=1).stderr
    assert f"dgetrf_ from {program}: {narrow} uses LP64, and {wide} uses ILP64" in message
    assert "TENON_INTERFACE" in message
    assert logged(shop.preloaded(program, TENON_INTERFACE="ILP64")) == {"dgetrf"}


@X86_ONLY
@pytest.mark.parametrize("flags", [[], ["-pg"]], ids=["usual", "gprof"])
def test_a_jump_from_an_object_that_is_loaded_later(shop, flags):
    """One instruction calls the routine before the wrapper is loaded, and the wrapper after."""
    wide = wrapper(shop, "wide", *mkl("intel_ilp64"))
    program = shop.build("conventions/late_wrapper.c", "-D_GNU_SOURCE", "-rdynamic", *flags)
    assert logged(shop.preloaded(program, wide)) == {"dgetrf"}


@X86_ONLY
@pytest.mark.parametrize("flags", [[], ["-fno-pie", "-no-pie"]], ids=["pie", "fixed"])
def test_calls_by_pointer_go_on_beside_another_convention(shop, flags):
    wide = module(shop, "LU(dgetrf_, 64); INTEL_DOT(zdotc_, double, 64)", *mkl("intel_ilp64"))
    checks = "LU(POINTER(dgetrf_), 32); GNU_DOT(POINTER(zdotc_), double, 32)"
    program = caller(shop, checks, *flags, "-Wl,--no-as-needed", wide, *shop.tenon)
    assert logged(shop.preloaded(program)) == {"dgetrf", "zdotc"}
    script = """
tenon, wide, narrow = map(CDLL, sys.argv[1:])
assert wide.main() == narrow.main() == 0
lu(tenon.dgetrf_, 32); dot(tenon.zdotc_, 32, False)"""
    shop.preloaded(*python(script, shop.library, wide, module(shop, checks, *shop.tenon)))


def test_the_jumps_of_a_replaced_lapack_are_no_evidence(shop):
    jumper = wrapper(shop, "wide", "-Wl,-soname,liblapack64.so.3")
    lapack = [jumper.rename(shop.folder / "liblapack64.so.3"), f"-Wl,-rpath,{shop.folder}"]
    wide = module(shop, "LU(dgetrf_, 64)", "-Wl,--no-as-needed", *lapack)
    script = "assert CDLL(sys.argv[1]).main() == 0; lu(CDLL(sys.argv[2]).narrow_lu, 32)"
    shop.preloaded(*python(script, wide, wrapper(shop, "narrow", *shop.tenon)))


@X86_ONLY
def test_a_name_from_the_global_scope_means_what_the_hidden_library_means(shop):
    script = """
CDLL(sys.argv[1], RTLD_GLOBAL)
lu(CDLL(None).dgetrf_, 64); dot(CDLL(None).zdotc_, 64, True)"""
    done = on_both(shop, *python(script, mkl_file("rt")), MKL_INTERFACE_LAYER="ILP64")
    assert logged(done) == {"dgetrf", "zdotc"}


def test_a_name_from_a_stand_in_means_what_the_stand_in_means(shop):
    script = "m = CDLL(sys.argv[1]); lu(m.dgetrf_, 64); dot(m.zdotc_, 64, True)"
    command = python(script, folder(shop) / "lib/libmkl_intel_ilp64.so.2")
    shop.run(*command)
    shop.preloaded(*command)


@X86_ONLY
def test_a_library_that_names_no_blas_calls_as_its_users_do(shop):
    bare = wrapper(shop, "wide", "-fno-optimize-sibling-calls")
    wide = module(shop, WIDE_CHECKS, bare, *mkl("intel_ilp64"))
    loader = shop.build("clients/loader.c")
    assert logged(on_both(shop, loader, wide)) == {"dgetrf", "zdotc"}
    narrow = module(shop, "LU(wide_lu, 32)", bare, *mkl("intel_lp64"))
    message = shop.preloaded(loader, wide, narrow, status=1).stderr
    assert f"dgetrf_ from {bare}: {narrow} uses LP64, and {wide} uses ILP64" in message


@X86_ONLY
@pytest.mark.parametrize("interface", ["intel_lp64", "intel_ilp64", "gf_ilp64"])
def test_mkls_scalapack(shop, interface):
    width = interface.split("_")[1]
    add_ons = [mkl_file(f"scalapack_{width}"), mkl_file(f"blacs_openmpi_{width}")]
    mpi = shop.run("mpicc", "--showme:link").stdout.split()
    flags = [f"-DMKL_{width.upper()}", *mkl(interface), *add_ons, *mpi]
    alone = {"ess_singleton_isolated": "1", "pml": "ob1", "btl": "self", "oob_tcp_if_include": "lo"}
    settings = {f"OMPI_MCA_{name}": value for name, value in alone.items()}
    loader, client = shop.build("clients/loader.c"), shop.module("mkl/scalapack.c", *flags)
    assert logged(on_both(shop, loader, client, **settings)) >= {"zpotrf", "zgemv"}


@X86_ONLY
@pytest.mark.parametrize(
    "choice", ["m.MKL_Set_Interface_Layer(1)", "os.environ['MKL_INTERFACE_LAYER'] = 'ILP64'"]
)
@pytest.mark.parametrize("first", ["own_lapacke", "linked_module"])
def test_the_layer_of_an_mkl_that_is_opened_later(shop, choice, first):
    client = module(shop, "LU(dgetrf_, 64); INTEL_DOT(zdotc_, double, 64)", *mkl("rt"))
    script = f"""
def own_lapacke():
    pivots, sizes = INTEGERS[64](-1, -1), [c_int64(2), c_int64(1)]
    m.LAPACKE_dgetrf(102, *sizes, (c_double * 2)(1, 2), c_int64(2), pivots)
    assert list(pivots) == [2, -1]
def linked_module():
    assert client.main() == 0
m, client = map(CDLL, sys.argv[1:])
{choice}
{first}(); own_lapacke()
os.environ['MKL_INTERFACE_LAYER'] = 'LP64'; CDLL('libutil.so.1')
linked_module()"""
    assert logged(on_both(shop, *python(script, mkl_file("rt"), client))) >= {"zdotc"}


@pytest.mark.parametrize(
    ("name", "flag", "bits"),
    [
        ("libopenblas_64.so.0", "-O2", 64),
        ("libflexiblas64.so.3", "-O2", 64),
        ("libblis64.so.4", "-O2", 64),
        ("libopenblas.so.0", '-DOPENBLAS_CONFIG="OpenBLAS 0.3.30  USE64BITINT DYNAMIC_ARCH"', 64),
        ("libopenblas.so.0", '-DOPENBLAS_CONFIG="OpenBLAS 0.3.30 DYNAMIC_ARCH"', 32),
        ("libblis-mt.so.5", "-DBLIS_BITS=64", 64),
        ("libblis-mt.so.5", "-DBLIS_BITS=32", 32),
    ],
)
def test_the_width_of_other_libraries(shop, name, flag, bits):
    checks = f"LU(dgetrf_, {bits}); GNU_DOT(zdotc_, double, {bits})"
    done = shop.preloaded(caller(shop, checks, *library(shop, name, flag)))
    assert logged(done) == {"dgetrf", "zdotc"}


@X86_ONLY
def test_libtenon_leaves_the_width_to_a_library_behind_it(shop):
    program = caller(shop, "LU(dgetrf_, 64)", *shop.tenon, *mkl("intel_ilp64"))
    assert logged(shop.run(program, TENON_VERBOSE="1")) == {"dgetrf"}


@X86_ONLY
@pytest.mark.parametrize("interface", ["rt", "intel_lp64", "intel_ilp64"])
def test_complex_results_of_64_bit_names_for_mkl(shop, interface):
    checks = [
        *(f"INTEL_DOT(zdotc_{end}, double, 64)" for end in ["64", "64_"]),
        *(f"INTEL_DOT(cdotc_{end}, float, 64)" for end in ["64", "64_"]),
        *(f"INTEL_QUOTIENT(zladiv_{end})" for end in ["64", "64_"]),
        "HIDDEN(double, 3 + 11 * I, ZDOTU_64, VECTORS(double, 64))",
        "INTEL_RANDOM(zlarnd_64, 64)",
    ]
    done = on_both(shop, caller(shop, ";".join(checks), *mkl(interface)))
    assert logged(done) == {"zdotc", "cdotc", "zdotu"}


@X86_ONLY
def test_mkls_c_name_of_larnd_has_a_hidden_result_under_gnu_too(shop):
    on_both(shop, caller(shop, "INTEL_RANDOM(zlarnd, 32)", *mkl("gf_lp64")))


@X86_ONLY
def test_complex_results_of_64_bit_names_for_others_beside_mkl(shop):
    checks = """GNU_DOT(zdotc_64_, double, 64); GNU_DOT(cdotc_64_, float, 64); \
        GNU_QUOTIENT(zladiv_64_); GNU_DOT(scipy_zdotc_64_, double, 64)"""
    openblas = module(shop, checks, *library(shop, "libopenblas64_.so.0", "-DSUFFIXED"))
    loader = shop.build("clients/loader.c", *mkl("intel_lp64"))
    done = shop.preloaded(loader, openblas, module(shop, checks, *shop.tenon))
    assert logged(done) == {"zdotc", "cdotc"}


@pytest.mark.parametrize("flags", [[], ["-nostartfiles"]], ids=["usual", "no start-up code"])
def test_a_verdict_ends_with_its_object(shop, flags):
    narrow, wide = (
        wrapper(shop, "any", "-fno-optimize-sibling-calls", *flags, *library(shop, name))
        for name in ["libblas_mt.so", "libblas_64.so"]
    )
    script = """
places = set()
for path, bits in [(sys.argv[1], 32), (sys.argv[2], 64)] * 2:
    module = CDLL(path)
    lu(module.any_lu, bits)
    places.add(address(module.any_lu))
    dlclose(module._handle)
assert len(places) == 1"""
    shop.preloaded(*python(script, narrow, wide))


def test_a_verdict_on_a_jump_ends_with_the_object_that_jumped(shop):
    wide = wrapper(shop, "wide", *library(shop, "libblas_64.so"))
    script = """
module = CDLL(sys.argv[1]); lu(module.wide_lu, 64)
dlclose(module._handle); lu(CDLL(None).dgetrf_, 32)"""
    shop.preloaded(*python(script, wide))


def test_a_hosts_ilaenv_ends_with_its_object(shop):
    script = """
def factor():
    one, info = byref(c_int(1)), c_int(-1)
    a, pivot, work = byref(c_double(4)), byref(c_int()), (c_double * 2)()
    CDLL(None).dsytrf_aa_(b"L", one, a, one, pivot, work, byref(c_int(2)), byref(info), 1)
    assert info.value == 0
tuner = CDLL(sys.argv[1]); factor()
assert c_int.in_dll(tuner, "questions").value >= 1
dlclose(tuner._handle); factor()"""
    shop.preloaded(*python(script, shop.module("conventions/tuner.c")))


@pytest.mark.parametrize(
    "flags",
    [[], ["-fdefault-integer-8"], ["-fdefault-integer-8", "-flto", "-Wl,--gc-sections"]],
    ids=str,
)
def test_the_fortran_module_tells_the_width(shop, flags):
    interfaces = shop.build(shop.prefix / "include/tenon/tenon.f90", "-c", *flags)
    source, flags = "conventions/default_integers.f90", ["-cpp", *flags, *shop.tenon]
    shop.run(shop.build(source, "-DEXTERNALS", interfaces, *flags))
    # The module's own routines need only its .mod file.
    shop.run(shop.build(source, *flags))


@pytest.mark.parametrize("integer", ["int", "long"])
def test_tuning_routines_need_no_hidden_lengths(shop, integer):
    program = shop.build("conventions/lengths.c", f"-DINTEGER={integer}", *shop.tenon)
    shop.run(program, TENON_INTERFACE="ILP64" if integer == "long" else "LP64")
