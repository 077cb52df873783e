"""FFTW's interface beside NumPy and SciPy."""

import ctypes

import numpy as np
import pytest
import scipy.fft
from family_kit import assert_close, call, guarded, random

ESTIMATE = 64
PRECISIONS = [("fftw", "d", "z"), ("fftwf", "s", "c")]


def ints(*values):
    return guarded(values, "i4")


def plan(name, *arguments):
    return ctypes.c_void_p(call(name, *arguments, ESTIMATE, result=ctypes.c_void_p))


def run(prefix, name, *arguments):
    planned = plan(f"{prefix}_plan_{name}", *arguments)
    assert planned
    call(f"{prefix}_execute", planned)
    call(f"{prefix}_destroy_plan", planned)


@pytest.mark.parametrize(("prefix", "real", "complex_"), PRECISIONS)
@pytest.mark.parametrize("shape", [(9,), (6, 10), (3, 4, 5)])
def test_basic_plans(prefix, real, complex_, shape):
    rank, x, y = f"{len(shape)}d", random(complex_, *shape), random(complex_, *shape, seed=1)
    run(prefix, f"dft_{rank}", *shape, x, y, 1)
    assert_close(real, y, np.fft.ifftn(x, norm="forward"))
    x, half = random(real, *shape), random(complex_, *shape[:-1], shape[-1] // 2 + 1)
    run(prefix, f"dft_r2c_{rank}", *shape, x, half)
    assert_close(real, half, np.fft.rfftn(x))
    run(prefix, "dft_c2r", len(shape), ints(*shape), half, half)
    assert_close(real, half.view(x.dtype)[..., : shape[-1]] / x.size, x)


@pytest.mark.parametrize("n", [2, 3, 8, 15, 100])
def test_real_to_real_kinds(n):
    x, y = random("d", n), random("d", n, seed=1)
    spectrum = np.fft.fft(x)
    half_complex = np.where(2 * np.arange(n) <= n, spectrum.real, -spectrum.imag)
    wanted = {0: half_complex, 2: spectrum.real - spectrum.imag}
    for first, function in [(3, scipy.fft.dct), (7, scipy.fft.dst)]:
        wanted |= {first + at: function(x, kind) for at, kind in enumerate([1, 3, 2, 4])}
    for kind, values in wanted.items():
        run("fftw", "r2r_1d", n, x, y, kind)
        assert_close("d", y, values, 200)
    run("fftw", "r2r_1d", n, guarded(half_complex), y, 1)
    assert_close("d", y / n, x)


def test_each_axis_has_its_kind():
    x, y = random("d", 4, 7), random("d", 4, 7, seed=1)
    run("fftw", "r2r_2d", 4, 7, x, y, 5, 7)
    assert_close("d", y, scipy.fft.dct(scipy.fft.dst(x, 1), 2, axis=0))


def test_many_transforms_inside_larger_arrays():
    x, y = random("z", 5, 8, 3), random("z", 3, 4, 6)
    run("fftw", "many_dft", 2, ints(4, 6), 3, x, ints(5, 8), 3, 1, y, None, 1, 24, -1)
    assert_close("d", y, np.fft.fft2(x[:4, :6].transpose(2, 0, 1)))


@pytest.mark.parametrize(("guru", "dtype"), [("guru", "i4"), ("guru64", "i8")])
def test_guru_plans(guru, dtype):
    x, real, imaginary = random("d", 3, 8), random("d", 5, 3), random("d", 5, 3)
    axis, batch = guarded([8, 1, 3], dtype), guarded([3, 8, 1], dtype)
    run("fftw", f"{guru}_split_dft_r2c", 1, axis, 1, batch, x, real, imaginary)
    assert_close("d", real + 1j * imaginary, np.fft.rfft(x).T)
    wanted = x.T.copy()
    run("fftw", f"{guru}_r2r", 0, None, 2, guarded([8, 1, 3, 3, 8, 1], dtype), x, x, None)
    assert np.array_equal(x.reshape(8, 3), wanted)


def test_a_plan_runs_on_other_arrays():
    x, y = random("z", 1 << 17), random("z", 1 << 17, seed=1)
    planned, wanted = plan("fftw_plan_dft_1d", len(x), x, y, -1), np.fft.fft(y)
    call("fftw_execute_dft", planned, y, x)
    call("fftw_execute_dft", planned, y, y)
    assert_close("d", [x, y], [wanted, wanted])


def test_plans_that_make_no_sense_are_null():
    x = random("z", 8)
    for name, *arguments in [
        ("dft_1d", 0, x, x, -1),
        ("dft_1d", -8, x, x, -1),
        ("dft_1d", 8, x, x, 0),
        ("dft", -1, ints(8), x, x, -1),
        ("dft", 1, None, x, x, -1),
        ("r2r_1d", 1, x, x, 3),
        ("r2r_1d", 8, x, x, 11),
    ]:
        assert not plan(f"fftw_plan_{name}", *arguments)
