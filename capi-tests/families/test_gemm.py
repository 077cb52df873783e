"""Packed gemm, and gemm on operands of 16 bits."""

import ctypes
import itertools

import numpy as np
import pytest
from family_kit import WIDTHS, assert_close, bad_arguments, call, guarded, random, scalar, threads

BY_ROWS, BY_COLUMNS, PLAIN, TRANSPOSED, PACKED, A, B = 101, 102, 111, 112, 151, 161, 162
FORMS = list(itertools.product([BY_ROWS, BY_COLUMNS], [PLAIN, TRANSPOSED], [PLAIN, TRANSPOSED]))


def stored(matrix, layout, trans=PLAIN):
    """The array, and its leading dimension."""
    array = guarded(matrix if (layout == BY_ROWS) == (trans == PLAIN) else matrix.T)
    return array, max(array.shape[1], 1)


def room(name, *arguments):
    return guarded(np.zeros(call(name, *arguments, result=ctypes.c_size_t)), "u1")


@pytest.mark.parametrize("suffix", WIDTHS)
@pytest.mark.parametrize("precision", "sd")
@pytest.mark.parametrize(("layout", "trans_a", "trans_b"), FORMS)
def test_packed_operands(layout, trans_a, trans_b, precision, suffix):
    sizes, name = (7, 9, 5), f"cblas_{precision}gemm_%s{suffix}"
    a, b, c = random(precision, 7, 5), random(precision, 5, 9), random(precision, 7, 9)
    for which, trans, matrix in [(A, trans_a, a), (B, trans_b, b)]:
        packed, two = room(name % "pack_get_size", which, *sizes), scalar(precision, 2)
        call(
            name % "pack", layout, which, trans, *sizes, two, *stored(matrix, layout, trans), packed
        )
        flags = [trans_a, trans_b]
        operands = [stored(a, layout, trans_a), stored(b, layout, trans_b)]
        flags[which - A], operands[which - A] = PACKED, (guarded(packed), 0)
        found = stored(c, layout)
        call(name % "compute", layout, *flags, *sizes, *operands[0], *operands[1], two, *found)
        assert_close(precision, found[0], stored(2 * a @ b + 2 * c, layout)[0])


@pytest.mark.parametrize("kind", ["bf16", "f16"])
@pytest.mark.parametrize("sizes", [(1, 600, 300), (530, 70, 9), (3, 4, 0)])
@pytest.mark.parametrize(("layout", "trans_a", "trans_b"), FORMS)
def test_sixteen_bits(layout, trans_a, trans_b, sizes, kind):
    m, n, k = sizes
    a, b, c = (
        np.round(100 * random("s", m, k)),
        np.round(100 * random("s", k, n)),
        random("s", m, n),
    )

    def narrow(x):
        return x.astype("f2") if kind == "f16" else (x.view("u4") >> 16).astype("u2")

    operands = *stored(narrow(a), layout, trans_a), *stored(narrow(b), layout, trans_b)
    found, half, three = stored(c, layout), scalar("s", 0.5), scalar("s", 3)
    with threads(3):
        name = f"cblas_gemm_{kind}{kind}f32"
        call(name, layout, trans_a, trans_b, *sizes, half, *operands, three, *found)
    assert_close("s", found[0], stored(a @ b / 2 + 3 * c, layout)[0])


def test_bad_arguments_are_reported():
    x = random("d", 10, 10)
    with bad_arguments() as heard:
        for trans, m, ld in [(0, 2, 2), (PLAIN, -1, 2), (PACKED, 2, 2), (PLAIN, 2, 1)]:
            call("cblas_dgemm_compute", BY_COLUMNS, trans, PLAIN, m, 2, 2, x, ld, x, 2, 0.0, x, 2)
    assert heard == [("DGEMM_COMPUTE", position) for position in (1, 3, 6, 7)]
    assert np.array_equal(x, random("d", 10, 10))
