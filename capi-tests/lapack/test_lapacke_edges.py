"""What LAPACKE does round its routines: checks, errors, queries, huge offsets and utilities."""

import ctypes
import itertools
import mmap
import os
import subprocess
import sys

import numpy as np
import pytest
from kit import LIBRARY, PATH, ROOT, TYPES, random
from lapacke_calls import COLUMN_MAJOR, ROW_MAJOR, Problem, Style, places
from lapacke_problems import draws
from lapacke_table import SHAPES, where

LAYOUTS = (ROW_MAJOR, COLUMN_MAJOR)


def lapacke(name, *arguments, width=32):
    def plain(value):
        if isinstance(value, str):
            return ctypes.c_char(value.encode())
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        return ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value or 0)

    return LIBRARY[f"LAPACKE_{name}_{width}"](*map(plain, arguments))


def test_every_listed_name_is_there():
    names = (ROOT / "capi-tests/exported-symbols.txt").read_text().split()
    ours = [name for name in names if name.startswith(("LAPACKE_", "lapack_make_"))]
    assert len(ours) > 10_000 and not [name for name in ours if not hasattr(LIBRARY, name)]


def test_one_switch_turns_off_the_checks_of_both_widths():
    a, b = np.full(1, np.nan), np.zeros(1)
    copy = lambda width: lapacke("dlacpy", ROW_MAJOR, "A", 1, 1, a, 1, b, 1, width=width)  # noqa: E731
    assert (lapacke("get_nancheck"), copy(32), copy(64), b[0]) == (1, -5, -5, 0)
    lapacke("set_nancheck", 0)
    try:
        assert (lapacke("get_nancheck", width=64), copy(32), copy(64)) == (0, 0, 0)
        assert np.isnan(b[0])
    finally:
        lapacke("set_nancheck", 7)
    assert lapacke("get_nancheck") == 1


@pytest.mark.parametrize("setting", ["0", "1"])
def test_the_environment_sets_the_switch(setting):
    program = f"import ctypes; exit(ctypes.CDLL('{PATH}').LAPACKE_get_nancheck())"
    environment = os.environ | {"LAPACKE_NANCHECK": setting}
    assert subprocess.run([sys.executable, "-c", program], env=environment).returncode == int(
        setting
    )


@pytest.mark.parametrize("precision", "sdcz")
def test_a_nan_is_found_in_any_place_and_infinity_is_not(precision):
    for n in range(20):
        x = np.full(n + 2, np.inf, TYPES[precision])
        x[[0, -1]] = np.nan
        reals = x[1:-1].view(x.real.dtype)
        assert lapacke(f"{precision}_nancheck", n, x[1:], 1) == 0
        for place in range(len(reals)):
            reals[place] = np.nan
            assert lapacke(f"{precision}_nancheck", n, x[1:], -1) == 1
            reals[place] = 0


def test_scalars_are_checked_where_they_count():
    d, e, out, found = np.ones(2), np.ones(2), np.zeros(9), np.zeros(9, "i4")
    for range_, expected in ("A", 0), ("V", -7):
        rest = (1, 1, 0.0, found, out, None, 1, found)
        assert lapacke("dstevx", ROW_MAJOR, "N", range_, 2, d, e, np.nan, 1.0, *rest) == expected
    assert lapacke("dgecon", COLUMN_MAJOR, "1", 1, d, 1, np.nan, out) == -6


HOST = r"""
#include <lapacke.h>
#include <stdio.h>
#include <sys/resource.h>
#ifdef OWN
void LAPACKE_xerbla(const char *name, lapack_int info) { printf("own %s %d\n", name, info); }
#endif
int main(void) {
    double a[4] = {0};
    lapack_int pivots[2];
    setrlimit(RLIMIT_AS, &(struct rlimit){1ul << 32, 1ul << 32});
    LAPACKE_set_nancheck(0);
    printf("%d\n", LAPACKE_dgetrf(7, 2, 2, a, 2, pivots));
    printf("%d\n", LAPACKE_dgetrf(LAPACK_ROW_MAJOR, 2, 2, a, 1, pivots));
    printf("%d\n", LAPACKE_dgetrf(LAPACK_ROW_MAJOR, 1 << 30, 1 << 30, a, 1 << 30, pivots));
    printf("%d\n", LAPACKE_dgecon(LAPACK_COL_MAJOR, '1', 1 << 30, a, 1 << 30, 1, a));
}
"""
INFOS = [-1, -5, -1011, -1010]
NAMES = ["dgetrf", "dgetrf_work", "dgetrf_work", "dgecon"]
MESSAGES = ["Wrong parameter 1", "Wrong parameter 5", "Not enough memory to transpose matrix"]
MESSAGES += ["Not enough memory to allocate work array"]


@pytest.mark.parametrize("has_handler", [False, True])
def test_errors_reach_the_programs_handler_or_are_printed(has_handler, tmp_path):
    command = ["cc", "-xc", "-", f"-I{ROOT}/include", f"-L{PATH.parent}", "-ltenon", "-o", "host"]
    options = [f"-Wl,-rpath,{PATH.parent}", *["-DOWN"] * has_handler]
    subprocess.run(command + options, input=HOST, text=True, cwd=tmp_path, check=True)
    expected = []
    for info, name, message in zip(INFOS, NAMES, MESSAGES, strict=True):
        report = f"own LAPACKE_{name} {info}" if has_handler else f"{message} in LAPACKE_{name}"
        expected += [report, str(info)]
    assert subprocess.check_output([tmp_path / "host"], text=True).splitlines() == expected


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_routines_own_errors_count_the_layout(layout):
    a, pivots = np.ones(4), np.zeros(2, "i4")
    assert lapacke("dgetrf", layout, -1, 2, a, 2, pivots) == -2
    assert lapacke("dgetrf_work", layout, 2, -1, a, 2, pivots) == -3
    assert lapacke("dpotrf", layout, "X", 2, a, 2) == -2
    assert lapacke("dpotrf", layout, "u", 2, a, 1) == -5
    assert lapacke("dsyev", layout, "X", "U", 2, a, 2, a) == -2
    assert lapacke("dlarfb", layout, "L", "N", "F", "C", 1, 1, 2, a, 2, a, 2, a, 1) == -8
    assert lapacke("dgttrf", -1, a, a, a, a, pivots) == -1
    assert (a == 1).all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_query_needs_no_matrices(layout):
    size, t = np.zeros(2), np.zeros(5)
    for name, *arguments in [
        ("dgeqrf_work", 300, 200, None, 300, None, size, -1),
        ("dgesvd_work", "A", "S", 300, 200, None, 300, None, None, 300, None, 200, size, -1),
        ("dgetsls_work", "N", 300, 200, 1, None, 300, None, 300, size, -2),
        ("dgeqr_work", 300, 200, None, 300, t, -2, size, 1),
    ]:
        size[0] = 0
        assert lapacke(name, layout, *arguments) == 0 and size[0] >= 200, name
    assert lapacke("dgelq", layout, 300, 200, None, 300, t, -1) == 0 and t[0] > 5


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_failure_leaves_outputs_alone(layout):
    a, b, x, spare = np.zeros(4), np.ones(4), np.full(4, 7.0), np.zeros((9, 8))
    af, pivots, equed, r, c, *rest = spare
    arguments = ("N", "N", 2, 2, a, 2, af, 2, pivots, equed, r, c, b, 2, x, 2, *rest)
    assert lapacke("dgesvx", layout, *arguments) == 1 and (x == 7).all()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [32, 64])
def test_offsets_pass_32_bits(layout, width):
    n, lead = 40, 1 << 27
    pages = mmap.mmap(-1, n * lead * 4, flags=mmap.MAP_PRIVATE | 0x4000)  # MAP_NORESERVE
    pages.madvise(mmap.MADV_NOHUGEPAGE)
    far = np.frombuffer(pages, "f4").reshape(n, lead)[:, :n]
    for name, flags, rest in [
        ("sgetrf", [n], [np.zeros(n, "i8")]),
        ("spotrf", ["L"], []),
        ("ssytrf", ["U"], [np.zeros(n, "i8")]),
    ]:
        far[:] = near = np.ascontiguousarray(random("s", n, n) + n * np.eye(n, dtype="f4"))
        assert lapacke(name, layout, *flags, n, near, n, *rest, width=width) == 0
        assert lapacke(name, layout, *flags, n, far, lead, *rest, width=width) == 0
        assert np.allclose(far, near, atol=1e-4)
        far[-1, -1] = np.nan
        assert lapacke(name, layout, *flags, n, far, lead, *rest, width=width) == -4


@pytest.mark.parametrize("routine", ["dgesv", "zheevd", "sgbsv", "cppsv", "dgeqrf", "dtrtrs"])
def test_empty_problems_touch_nothing(routine):
    for drawn, layout in itertools.product(draws(routine, least=2), LAYOUTS):
        outcome = Problem(routine, drawn | {"n": 0}).run(Style(layout))
        assert outcome.info == 0 and not any(each.any() for each in outcome.arrays.values())


def directed_trapezoid(direct, uplo, diag, m, n):
    shift, sign = (n - m) * (direct == "B"), 1 if uplo == "U" else -1
    return where(m, n, lambda i, j: sign * (j - i - shift) >= (diag == "U"))


PACKED, TRAPEZOID = SHAPES["packed"], SHAPES["trapezoid"]
UTILITIES = {
    "ge gg": ("m n", SHAPES["general"]),
    "hs": ("n", lambda n: SHAPES["over"](n, n, -1)),
    "gb": ("m n kl ku", SHAPES["band"]),
    "po sy he": ("uplo n", SHAPES["triangle"]),
    "tr": ("uplo diag n", lambda uplo, diag, n: TRAPEZOID(uplo, diag, n, n)),
    "tz": ("direct uplo diag m n", directed_trapezoid),
    "pb sb hb": ("uplo n kl", SHAPES["half_band"]),
    "tb": ("uplo diag n kl", SHAPES["triangular_band"]),
    "pp sp hp": ("uplo n", lambda uplo, n: PACKED(TRAPEZOID(uplo, "N", n, n))),
    "tp": ("uplo diag n", lambda uplo, diag, n: PACKED(TRAPEZOID(uplo, diag, n, n))),
    "pf": ("transr uplo n", lambda transr, uplo, n: SHAPES["rfp"](transr, uplo, "N", n)),
    "tf": ("transr uplo diag n", SHAPES["rfp"]),
}
FLAGS = {"uplo": "UL", "diag": "NU", "direct": "FB", "transr": "NT"}
# One entry, a small matrix, ragged tiles, and blocks that the library transposes.
SIZES = [(1, 1, 0, 0), (5, 8, 2, 1), (37, 23, 3, 30), (90, 131, 45, 40)]


def utility_calls(parameters):
    flags = [name for name in parameters if name in FLAGS]
    for sizes, *letters in itertools.product(SIZES, *(FLAGS[name] for name in flags)):
        values = dict(zip(["m", "n", "kl", "ku", *flags], [*sizes, *letters], strict=True))
        yield [values[name] for name in parameters]


@pytest.mark.parametrize("kinds", UTILITIES)
def test_utilities_see_exactly_their_shapes(kinds):
    parameters, make_shape = UTILITIES[kinds]
    names = [
        t + kind
        for kind in kinds.split()
        for t in {"he": "cz", "hb": "cz", "hp": "cz", "sb": "sd"}.get(kind, "sdcz")
    ]
    rng = np.random.default_rng(0)
    for arguments, layout in itertools.product(utility_calls(parameters.split()), LAYOUTS):
        shape = make_shape(*arguments)
        (source, lead), (target, other_lead) = (
            places(shape, (layout == ROW_MAJOR) == same, 3) for same in (True, False)
        )
        leads = [[lead], [other_lead]] if shape.storage == "full" else [[], []]
        values = rng.random(shape.mask.sum())
        for name in names:
            given = np.full(source.max() + 9, np.nan, TYPES[name[0]])
            given[source[shape.mask]] = values
            result = np.full(target.max() + 9, 7, given.dtype)
            expected = result.copy()
            expected[target[shape.mask]] = values
            lapacke(f"{name}_trans", layout, *arguments, given, *leads[0], result, *leads[1])
            assert np.array_equal(result, expected), (name, layout, arguments)
            head = arguments[-1:] if kinds in ("pp sp hp", "pf") else [layout, *arguments]
            assert lapacke(f"{name}_nancheck", *head, given, *leads[0], width=64) == 0
            if values.size:
                given[rng.choice(source[shape.mask])] = np.nan
                assert lapacke(f"{name}_nancheck", *head, given, *leads[0]) == 1


@pytest.mark.parametrize("precision", "sdcz")
@pytest.mark.parametrize("kind", ["gt", "pt", "st"])
def test_tridiagonal_checks(precision, kind):
    lengths = [4, 5, 4] if kind == "gt" else [5, 4]
    arrays = [np.r_[np.ones(length), np.nan].astype(TYPES[precision]) for length in lengths]
    arrays[0] = arrays[0].real.copy() if kind == "pt" else arrays[0]
    for array in arrays:
        assert lapacke(f"{precision}{kind}_nancheck", 5, *arrays) == 0
        array[-2] = np.nan
        assert lapacke(f"{precision}{kind}_nancheck", 5, *arrays) == 1
        array[-2] = 0


def test_letters_compare_without_case():
    assert [lapacke("lsame", *pair) for pair in ("aA", "Zz", "ab", "1Q")] == [1, 1, 0, 0]
