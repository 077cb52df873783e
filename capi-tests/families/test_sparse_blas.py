"""The sparse BLAS beside NumPy."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from family_kit import assert_close, call, guarded, random, scalar, threads
from sparse_kit import (
    ADJOINT,
    BLOCK_TRIANGULAR,
    BY_COLUMNS,
    BY_ROWS,
    DIAGONAL,
    FORMATS,
    GENERAL,
    HERMITIAN,
    INVALID,
    LOWER,
    MISSING,
    PLAIN,
    STORED,
    SYMMETRIC,
    TRANSPOSED,
    TRIANGULAR,
    UNIT,
    UNSUPPORTED,
    UPPER,
    Description,
    Handle,
    laid_out,
    sample,
    seen,
)

OPERATIONS, LAYOUTS = [PLAIN, TRANSPOSED, ADJOINT], [BY_ROWS, BY_COLUMNS]
WHOLE = Description(GENERAL)
VARIANTS = [("d", "", 0), ("z", "", 1), ("s", "_64", 1), ("c", "_64", 0)]


@pytest.fixture(params=itertools.product(FORMATS, VARIANTS), ids=str)
def kind(request):
    storage, (precision, suffix, base) = request.param
    return Handle(precision, storage, suffix, base)


def descriptions(*kinds):
    return [Description(*each) for each in itertools.product(kinds, [LOWER, UPPER], [STORED, UNIT])]


def factors(precision):
    values = (2 + 1j, 0.5 - 1j) if precision in "cz" else (2, 0.5)
    return *values, *(scalar(precision, value) for value in values)


def optimize(handle, hint, *arguments):
    assert handle.call(f"set_{hint}_hint", handle, *arguments, 1000) == 0
    assert handle.call("optimize", handle) == 0


@pytest.mark.parametrize("is_optimized", [False, True])
def test_products_with_dense_operands(kind, is_optimized):
    p, structured = kind.precision, descriptions(SYMMETRIC, HERMITIAN, TRIANGULAR, DIAGONAL)
    alpha, beta, by_alpha, by_beta = factors(p)
    for operation, description in itertools.product(OPERATIONS, [WHOLE, *structured]):
        a = sample(p, 12, 8 if description is WHOLE else 12)
        handle, meant = kind.twin().holding(a), seen(a, operation, description)
        if is_optimized:
            optimize(handle, "mv", operation, description)
        head = operation, by_alpha, handle, description
        x, y = random(p, meant.shape[1]), guarded(np.full(len(meant), np.nan), a.dtype)
        assert kind.call("?_mv", *head, x, scalar(p, 0), y) == 0
        assert_close(p, y, alpha * meant @ x)
        for layout, count in itertools.product(LAYOUTS, [1, 43]):
            x, ldx = laid_out(random(p, meant.shape[1], count), layout)
            y, ldy = laid_out(random(p, len(meant), count, seed=1), layout)
            wanted = alpha * meant @ x + beta * y
            assert kind.call("?_mm", *head, layout, x, count, ldx, by_beta, y, ldy) == 0
            assert_close(p, y, wanted)


@pytest.mark.parametrize("is_optimized", [False, True])
def test_triangular_solves(kind, is_optimized):
    p, a = kind.precision, sample(kind.precision, 12, 12)
    alpha, _, by_alpha, _ = factors(p)
    for operation, description in itertools.product(OPERATIONS, descriptions(TRIANGULAR, DIAGONAL)):
        handle, meant = kind.twin().holding(a), seen(a, operation, description)
        if is_optimized:
            optimize(handle, "sv", operation, description)
        head, x = (operation, by_alpha, handle, description), random(p, 12)
        assert kind.call("?_trsv", *head, x, x) == 0
        assert_close(p, meant @ x, alpha * random(p, 12))
        for layout in LAYOUTS:
            (x, ldx), (y, ldy) = (laid_out(random(p, 12, 5, seed=seed), layout) for seed in (0, 1))
            assert kind.call("?_trsm", *head, layout, x, 5, ldx, y, ldy) == 0
            assert_close(p, meant @ y, alpha * x)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_sums_and_products_of_sparse_matrices(kind, operation):
    p, a = kind.precision, sample(kind.precision, 10, 14)
    meant, handle, c = seen(a, operation, WHOLE), kind.twin().holding(a), kind.twin()
    alpha, beta, by_alpha, by_beta = factors(p)
    b = sample(p, *meant.shape, seed=1)
    assert kind.call("?_add", operation, handle, by_alpha, kind.holding(b), c.place) == 0
    assert_close(p, c.exported().toarray(), alpha * meant + b)
    b = sample(p, meant.shape[1], 6)
    assert kind.call("spmm", operation, handle, kind.holding(b), c.place) == 0
    assert_close(p, c.exported().toarray(), meant @ b)
    assert kind.call("syrk", operation, handle, c.place) == 0
    assert_close(p, c.exported().toarray(), np.triu(meant @ meant.conj().T))
    middle = sample(p, meant.shape[1], meant.shape[1])
    middle, other = middle + middle.conj().T, kind.twin()
    half = other.holding(np.triu(middle)), Description(HERMITIAN, UPPER, STORED)
    for stage in (91, 92):
        assert kind.call("sypr", operation, handle, *half, c.place, stage) == 0
    assert_close(p, c.exported().toarray(), np.triu(meant @ middle @ meant.conj().T))
    for layout in LAYOUTS:
        dense, ld = laid_out(np.full((len(meant), 6), np.nan, a.dtype), layout)
        assert kind.call("?_spmmd", operation, handle, kind, layout, dense, ld) == 0
        assert_close(p, dense, meant @ b)
        upper, old = laid_out(np.triu(middle), layout), random(p, len(meant), len(meant))
        for name, given, inner in [
            ("?_syrkd", [], np.eye(len(middle))),
            ("?_syprd", [upper[0], layout, upper[1]], middle),
        ]:
            dense, ld = laid_out(old, layout)
            tail = by_alpha, by_beta, dense, layout, ld
            assert kind.call(name, operation, handle, *given, *tail) == 0
            new = alpha * meant @ inner @ meant.conj().T + beta * old
            assert_close(p, dense, np.triu(new) + np.tril(old, -1))


@pytest.mark.parametrize("storage", FORMATS)
def test_conversions(kind, storage):
    a, result = sample(kind.precision, 6, 12), kind.twin(storage)
    blocks = [3, BY_COLUMNS] if storage == "bsr" else []
    assert kind.call(f"convert_{storage}", kind.holding(a), *blocks, ADJOINT, result.place) == 0
    assert np.array_equal(result.exported().toarray(), a.conj().T)
    dense, ld = laid_out(a, BY_COLUMNS)
    given = 6, 12, BY_COLUMNS, ld, dense, kind.base, *blocks, WHOLE
    assert kind.call(f"?_dense2{storage}", *given, result.place) == 0
    dense[...] = 9
    assert kind.call("?_convert_dense", result, WHOLE, BY_COLUMNS, ld, dense) == 0
    assert np.array_equal(dense, a)


def test_ordering_and_changing_values(kind):
    a, p = sample(kind.precision, 8, 8), kind.precision
    optimize(kind.holding(a), "mv", PLAIN, WHOLE)
    if kind.storage != "coo":
        assert not kind.exported().has_sorted_indices
        assert kind.call("order", kind) == 0
        assert kind.exported().has_sorted_indices
    assert kind.call("?_set_value", kind, 5 + kind.base, 5 + kind.base, scalar(p, 7)) == 0
    assert kind.call("?_set_value", kind, 8 + kind.base, kind.base, scalar(p, 7)) == INVALID
    a[5, 5] = 7
    x, y, dot = random(p, 8), random(p, 8), random(p, 1)
    assert kind.call("?_dotmv", PLAIN, scalar(p, 1), kind, WHOLE, x, scalar(p, 0), y, dot) == 0
    assert_close(p, [*y, *dot], [*(a @ x), np.vdot(x, a @ x)])


def test_block_triangles_and_empty_matrices():
    a, x, y = sample("d", 8, 8), random("d", 8), random("d", 8)
    blocks, triangle = Handle("d", "bsr").holding(a), Description(BLOCK_TRIANGULAR, LOWER, STORED)
    assert blocks.call("?_mv", PLAIN, 1.0, blocks, triangle, x, 0.0, y) == 0
    assert_close("d", y, a * np.kron(np.tri(4), np.ones((2, 2))) @ x)
    for storage in FORMATS:
        empty, c = Handle("d", storage).holding(np.zeros((8, 8))), Handle("d", storage)
        assert empty.call("?_mv", TRANSPOSED, 1.0, empty, WHOLE, x, 0.0, y) == 0
        assert empty.call("spmm", PLAIN, empty, blocks, c.place) == 0
        assert (y.any(), c.exported().nnz) == (False, 0)


@pytest.mark.parametrize("storage", FORMATS)
def test_large_calls_give_the_same_bits_on_any_threads(storage):
    line = sp.diags([-1.0, 3, -0.5], [-1, 0, 1], shape=(300, 300))
    a, x, results = sp.kronsum(line, line).tocsr(), random("d", 90_000), []
    lower, symmetric = Description(TRIANGULAR, LOWER, STORED), Description(SYMMETRIC, UPPER, STORED)
    for count in (1, 5):
        handle, ys = Handle("d", storage).holding(a), guarded(np.zeros((5, len(x))))
        with threads(count):
            optimize(handle, "sv", PLAIN, lower)
            optimize(handle, "symgs", PLAIN, symmetric)
            assert handle.call("?_mv", PLAIN, 1.0, handle, WHOLE, x, 0.0, ys[0]) == 0
            assert handle.call("?_mv", TRANSPOSED, 1.0, handle, WHOLE, x, 0.0, ys[1]) == 0
            assert handle.call("?_mv", TRANSPOSED, 1.0, handle, symmetric, x, 0.0, ys[2]) == 0
            assert handle.call("?_trsv", PLAIN, 1.0, handle, lower, x, ys[3]) == 0
            assert handle.call("?_symgs", PLAIN, handle, symmetric, 0.0, x, ys[4]) == 0
        results.append(ys)
    assert np.array_equal(*results)
    upper = sp.triu(a)
    assert_close("d", ys[:3], [a @ x, a.T @ x, (upper + sp.triu(a, 1).T) @ x])
    assert_close("d", [sp.tril(a) @ ys[3], upper.T @ (upper @ ys[4]) / 6], [x, x])


@pytest.mark.parametrize("precision", "sd")
@pytest.mark.parametrize("shape", [(20, 9), (9, 9), (9, 20)])
def test_least_squares(shape, precision):
    a, b = sample(precision, *shape), random(precision, shape[0], 2)
    handle, x = Handle(precision, "csr").holding(a), random(precision, shape[1], 2)
    assert handle.call("?_qr", PLAIN, handle, WHOLE, BY_ROWS, 2, x, 2, b, 2) == 0
    assert_close(precision, x, np.linalg.lstsq(a, b, rcond=None)[0])


@pytest.mark.parametrize("index", [-1, 8, 2**31 - 1])
def test_indices_out_of_range_are_refused(kind, index):
    p, c = kind.precision, kind.twin()
    kind.holding(sample(p, 8, 8)).arrays[-2][3] = index + kind.base * (index < 9)
    x, y, one = random(p, 8, 3), random(p, 8, 3), scalar(p, 1)
    for operation in (PLAIN, TRANSPOSED):
        head = operation, one, kind
        assert kind.call("?_mv", *head, WHOLE, x, one, y) == INVALID
        assert kind.call("?_mm", *head, WHOLE, BY_ROWS, x, 3, 3, one, y, 3) == INVALID
        assert kind.call("?_trsv", *head, Description(TRIANGULAR, LOWER, UNIT), x, y) == INVALID
        assert kind.call("spmm", operation, kind, kind, c.place) == INVALID


def test_bad_handles_and_arguments_are_refused():
    good, gone = (Handle("d", "csr").holding(sample("d", 4, 6)) for _ in range(2))
    x, y, c = random("d", 6, 2), random("d", 6, 2), good.twin()
    assert gone.call("destroy", gone) == 0
    for bad in (gone, None, x):
        assert good.call("?_mv", PLAIN, 1.0, bad, WHOLE, x, 0.0, y) == MISSING
        assert good.call("spmm", PLAIN, good, bad, c.place) == MISSING
        assert (good.call("optimize", bad), good.call("destroy", bad)) == (MISSING, MISSING)
    for status, name, *arguments in [
        (INVALID, "?_mv", 0, 1.0, good, WHOLE, x, 0.0, y),
        (INVALID, "?_mv", PLAIN, 1.0, good, Description(0), x, 0.0, y),
        (INVALID, "?_mv", PLAIN, 1.0, good, Description(SYMMETRIC, LOWER, STORED), x, 0.0, y),
        (MISSING, "?_mv", PLAIN, 1.0, good, WHOLE, None, 0.0, y),
        (INVALID, "z_mv", PLAIN, scalar("z", 1), good, WHOLE, x, scalar("z", 0), y),
        (INVALID, "?_mm", PLAIN, 1.0, good, WHOLE, BY_ROWS, x, 2, 1, 0.0, y, 2),
        (UNSUPPORTED, "?_trsv", PLAIN, 1.0, good, WHOLE, x, y),
        (INVALID, "spmm", PLAIN, good, good, c.place),
        (INVALID, "?_create_csr", c.place, 2, 4, 6, *good.arrays),
        (INVALID, "?_create_csr", c.place, 0, -4, 6, *good.arrays),
        (MISSING, "?_create_csr", c.place, 0, 4, 6, *good.arrays[:3], None),
    ]:
        assert good.call(name, *arguments) == status, (name, arguments)
    assert np.array_equal(y, random("d", 6, 2))
    assert call("mkl_sparse_destroy", good) == 0
