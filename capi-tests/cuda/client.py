"""A NumPy program for test_cuda.py: each argument is a step, and every result is checked."""

import ctypes
import hashlib
import os
import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.linalg import lapack_lite  # type: ignore[attr-defined, unused-ignore]

MKL_CBWR_AUTO = 2


def product(order: int = 100) -> None:
    a, b = np.random.default_rng(1).standard_normal((2, order, order))
    probe = np.arange(order, dtype=float)
    # einsum calls no BLAS.
    wanted = np.einsum("ij,j", a, np.einsum("ij,j", b, probe))
    np.testing.assert_allclose(np.einsum("ij,j", a @ b, probe), wanted, atol=1e-6)


def solve(order: int = 100) -> None:
    a = np.random.default_rng(2).standard_normal((order, order))
    sign, logarithm = np.linalg.slogdet(a)
    # np.linalg.qr would add a workspace query to the log.
    work = np.zeros(order)
    lapack_lite.dgeqrf(order, order, a, order, np.zeros(order), work, order, 0)
    assert abs(sign) == 1
    np.testing.assert_allclose(logarithm, np.log(np.abs(np.diag(a))).sum(), rtol=1e-10)


def polynomial(order: int = 60) -> None:
    x, p = np.random.default_rng(3).standard_normal((2, order, order)) / order**0.5
    coefficients, size = np.linspace(1, 2, 12), ctypes.c_int64(order)
    arrays = (coefficients.ctypes, x.ctypes, size, p.ctypes, size)
    assert ctypes.CDLL(None).tenon_dpolyval(size, ctypes.c_int64(11), *arrays) == 0
    wanted = np.zeros_like(x)
    for coefficient in coefficients[::-1]:
        wanted = np.einsum("ij,jk", x, wanted) + coefficient * np.eye(order)
    np.testing.assert_allclose(p, wanted, atol=1e-11)


def reset() -> None:
    """Does what cudaDeviceReset does, to both devices."""
    driver, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    for ordinal in range(2):
        assert driver.cuDeviceGet(ctypes.byref(device), ordinal) == 0
        assert driver.cuDevicePrimaryCtxReset_v2(device) == 0


def bits() -> None:
    a = np.random.default_rng(4).standard_normal((100, 100))
    results = (a @ a, np.linalg.inv(a), np.linalg.cholesky(a @ a.T), np.linalg.eigh(a)[1])
    print("bits:", hashlib.sha256(np.stack(results).tobytes()).hexdigest(), file=sys.stderr)


def indefinite() -> None:
    for place, entry in [(0, -1.0), (30, -1.0), (99, 0.0), (50, np.nan)]:
        a, size, info = np.eye(100), ctypes.c_int(100), ctypes.c_int()
        a[place, place] = entry
        arguments = (ctypes.byref(size), a.ctypes, ctypes.byref(size), ctypes.byref(info))
        ctypes.CDLL(None).dpotrf_(b"L", *arguments, ctypes.c_size_t(1))
        assert info.value == place + 1


def own_cublas() -> None:
    ctypes.CDLL("libcublas.so.12")


def libraries() -> None:
    files = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    print("libraries:", *sorted(file for file in files if "/libcu" in file), file=sys.stderr)


def fork() -> None:
    if (child := os.fork()) == 0:
        product()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def threads() -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(product, [60, 70, 80, 90] * 2))


def large() -> None:
    product(1100)


def reproducible() -> None:
    assert ctypes.CDLL(None).MKL_CBWR_Set(MKL_CBWR_AUTO) == 0


def full_disk() -> None:
    """Files cannot grow much beyond the trace's present size."""
    limit = Path(os.environ["TENON_TRACE"]).stat().st_size + 500
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))


def unloaded() -> None:
    assert "libcuda" not in Path("/proc/self/maps").read_text()


if __name__ == "__main__":
    known = (product, solve, polynomial, reset, bits, indefinite, own_cublas, libraries)
    others = (fork, threads, large, reproducible, full_disk, unloaded)
    steps = {step.__name__: step for step in known + others}
    for name in sys.argv[1:]:
        steps[name]()
