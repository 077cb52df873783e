"""DFTI beside NumPy and SciPy."""

import ctypes
import itertools

import numpy as np
import pytest
import scipy.fftpack
from family_kit import TYPES, assert_close, call, guarded, random, threads

INVALID, INCONSISTENT, BAD_DESCRIPTOR = 2, 3, 5
PARAMETERS = {
    "lengths": 2,
    "forward_scale": 4,
    "backward_scale": 5,
    "count": 7,
    "complex_storage": 8,
    "even_storage": 10,
    "placement": 11,
    "input_strides": 12,
    "output_strides": 13,
    "input_distance": 14,
    "output_distance": 15,
    "transpose": 19,
    "format": 21,
    "commit_status": 22,
    "forward_distance": 58,
    "backward_distance": 59,
    "forward_strides": 60,
    "backward_strides": 61,
}
COMPLEX_REAL, REAL_REAL, IN_PLACE, APART, CCS, PACK, PERM = 40, 42, 43, 44, 54, 55, 56
SHAPES = [
    (1,),
    (2,),
    (7,),
    (13,),
    (26,),
    (64,),
    (1009,),
    (6, 1),
    (5, 8),
    (40, 33),
    (3, 4, 5),
    (36, 30, 32),
]
SHAPES += [(2, 3, 1, 4, 5), (1 << 18,), (300_000,)]
COMPLEX = {"s": "c", "d": "z"}


def create(precision, shape):
    handle = ctypes.c_void_p()
    lengths = shape[0] if len(shape) == 1 else np.array(shape, "i8")
    kinds = 35 if precision in "sc" else 36, 32 if precision in "cz" else 33
    assert call("DftiCreateDescriptor", ctypes.byref(handle), *kinds, len(shape), lengths) == 0
    return handle


def configure(handle, **settings):
    """Gives the first status that is not zero."""
    for name, value in settings.items():
        if status := call("DftiSetValue", handle, PARAMETERS[name], value):
            return status
    return call("DftiCommitDescriptor", handle)


def transform(direction, precision, shape, *arrays, **settings):
    handle = create(precision, shape)
    assert configure(handle, **settings) == 0
    assert call(f"DftiCompute{direction}", handle, *arrays) == 0
    assert (call("DftiFreeDescriptor", ctypes.byref(handle)), handle.value) == (0, None)


def layout(source, target, names=("input", "output")):
    """The settings for two arrays whose first axis is the batch."""
    settings = {"count": len(source)}
    for side, array in zip(names, [source, target], strict=True):
        distance, *strides = np.array(array.strides, "i8") // array.itemsize
        settings |= {f"{side}_distance": distance, f"{side}_strides": np.array([0, *strides])}
    return settings


def scrambled(precision, shape, seed):
    """An array whose axes are stored in a random order, some with gaps or backwards."""
    rng = np.random.default_rng(seed)
    order, steps = rng.permutation(len(shape)), rng.choice([1, 1, 2, -1], len(shape))
    whole = random(precision, *(np.array(shape) * abs(steps))[order], seed=seed)
    return whole.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]


def axes(shape):
    return range(1, 1 + len(shape))


@pytest.mark.parametrize("precision", "cz")
@pytest.mark.parametrize("shape", SHAPES)
def test_complex_transforms_in_any_layout(precision, shape):
    for seed, count in enumerate([1, 3] if np.prod(shape) > 1e5 else [1, 2, 3, 17]):
        x, y = (scrambled(precision, (count, *shape), 2 * seed + side) for side in (0, 1))
        given = x.astype("c16")
        with threads(1 + seed):
            transform("Forward", precision, shape, x, y, placement=APART, **layout(x, y))
            assert_close(precision, y, np.fft.fftn(given, axes=axes(shape)))
            assert np.array_equal(x, given)
            scale = 1 / float(np.prod(shape))
            transform("Backward", precision, shape, y, backward_scale=scale, **layout(y, y))
        assert_close(precision, y, given)


@pytest.mark.parametrize("n", [13, 26])
def test_the_errors_of_the_roots_of_unity_do_not_add_up(n):
    x = np.full((1, n), 1 + 1j)
    transform("Forward", "z", (n,), x)
    transform("Backward", "z", (n,), x, backward_scale=1 / n)
    assert abs(x - (1 + 1j)).max() <= 4 * np.finfo("f8").eps


@pytest.mark.parametrize("precision", "sd")
@pytest.mark.parametrize("shape", SHAPES)
def test_real_transforms_in_any_layout(precision, shape):
    for seed, count in enumerate([1, 3] if np.prod(shape) > 1e5 else [1, 2, 3, 17]):
        x, z = (scrambled(precision, (count, *shape), 3 * seed + side) for side in (0, 1))
        y = scrambled(COMPLEX[precision], (count, *shape[:-1], shape[-1] // 2 + 1), 3 * seed + 2)
        with threads(1 + seed):
            transform("Forward", precision, shape, x, y, placement=APART, **layout(x, y))
            spectrum = y.copy()
            transform("Backward", precision, shape, y, z, placement=APART, **layout(y, z))
        assert_close(precision, spectrum, np.fft.rfftn(x.astype("f8"), axes=axes(shape)))
        assert np.array_equal(y, spectrum)
        assert_close(precision, z / np.prod(shape), x)


@pytest.mark.parametrize("precision", "sd")
@pytest.mark.parametrize("shape", SHAPES)
def test_real_transforms_in_place(precision, shape):
    y = random(COMPLEX[precision], 2, *shape[:-1], shape[-1] // 2 + 1)
    x = y.view(TYPES[precision])[..., : shape[-1]]
    given = x.astype("f8")
    transform("Forward", precision, shape, x, forward_scale=0.5, **layout(x, y))
    assert_close(precision, y, np.fft.rfftn(given, axes=axes(shape)) / 2)
    transform("Backward", precision, shape, y, **layout(y, x))
    assert_close(precision, 2 * x / np.prod(shape), given)


@pytest.mark.parametrize("placement", [IN_PLACE, APART])
def test_the_layouts_of_the_domains_serve_both_directions(placement):
    y = random("z", 3, 5, 4)
    x = y.view("f8")[..., :6] if placement == IN_PLACE else random("d", 6, 5, 3).T
    given, handle = x.copy(), create("d", (5, 6))
    assert configure(handle, placement=placement, **layout(x, y, ("forward", "backward"))) == 0
    assert call("DftiComputeForward", handle, x, y) == 0
    assert_close("d", y, np.fft.rfft2(given))
    assert call("DftiComputeBackward", handle, y, x) == 0
    assert_close("d", x / 30, given)


@pytest.mark.parametrize("n", [1, 2, 7, 12])
@pytest.mark.parametrize("packing", [CCS, PACK, PERM])
def test_packed_formats(packing, n):
    x = random("d", 3, n)
    wanted = np.fft.rfft(x).view("f8") if packing == CCS else scipy.fftpack.rfft(x)
    if packing == PERM and n % 2 == 0:
        wanted[:, 1:] = np.roll(wanted[:, 1:], 1, axis=1)
    y = random("d", wanted.shape[1], 3).T
    settings = {"even_storage": COMPLEX_REAL, "format": packing}
    transform("Forward", "d", (n,), x, y, placement=APART, **settings, **layout(x, y))
    assert_close("d", y, wanted)
    transform("Backward", "d", (n,), y, **settings, **layout(y, y))
    assert_close("d", y[:, :n] / n, x)


@pytest.mark.parametrize("shape", [(12,), (5, 6), (1 << 17,)])
def test_split_complex_data(shape):
    parts = [random("d", *shape, seed=seed) for seed in range(4)]
    wanted = np.fft.fftn(parts[0] + 1j * parts[1])
    transform("Forward", "z", shape, *parts, complex_storage=REAL_REAL, placement=APART)
    transform("Forward", "z", shape, *parts[:2], complex_storage=REAL_REAL)
    for real, imaginary in [parts[:2], parts[2:]]:
        assert_close("z", real + 1j * imaginary, wanted)


@pytest.mark.parametrize("shape", [(1 << 18,), (50, 60, 70)])
def test_the_bits_do_not_depend_on_the_threads(shape):
    results = [random("z", *shape) for _ in range(3)]
    for count, x in zip([1, 2, 7], results, strict=True):
        with threads(count):
            transform("Forward", "z", shape, x)
    assert all(np.array_equal(*pair) for pair in itertools.pairwise(results))


def test_a_copy_has_the_settings_and_outlives_the_original():
    handle, copy = create("c", (4, 6)), ctypes.c_void_p()
    assert configure(handle, forward_scale=0.25) == 0
    assert call("DftiCopyDescriptor", handle, ctypes.byref(copy)) == 0
    assert call("DftiFreeDescriptor", ctypes.byref(handle)) == 0
    for name, dtype, wanted in [
        ("lengths", "i8", [4, 6]),
        ("input_strides", "i8", [0, 6, 1]),
        ("forward_scale", "f4", [0.25]),
        ("placement", "i4", [IN_PLACE]),
        ("commit_status", "i4", [30]),
    ]:
        found = guarded(np.zeros(len(wanted)), dtype)
        assert (call("DftiGetValue", copy, PARAMETERS[name], found), list(found)) == (0, wanted)


@pytest.mark.parametrize(
    ("precision", "shape", "settings"),
    [
        ("z", (8,), {"count": 0}),
        ("z", (8,), {"count": 2}),
        ("z", (8,), {"placement": 1}),
        ("z", (8,), {"transpose": 51}),
        ("z", (8,), {"lengths": 4}),
        ("z", (8,), {"input_strides": None}),
        ("d", (8,), {"format": PACK}),
        ("d", (8, 8), {}),
        ("d", (8, 8), {"even_storage": COMPLEX_REAL}),
    ],
)
def test_settings_that_do_not_fit_are_refused(precision, shape, settings):
    assert configure(create(precision, shape), **settings) == INCONSISTENT


def test_bad_descriptors_and_arguments_are_refused():
    x, place = random("z", 8), ctypes.byref(ctypes.c_void_p())
    for arguments in [
        (36, 32, 1, 0),
        (36, 32, 1, -4),
        (36, 0, 1, 8),
        (0, 32, 1, 8),
        (36, 32, 8, x),
    ]:
        assert call("DftiCreateDescriptor", place, *arguments) == INVALID
    handle = create("z", (8,))
    assert call("DftiComputeForward", handle, x) == INVALID
    assert configure(handle) == 0
    assert call("DftiComputeForward", handle, None) == INCONSISTENT
    freed = ctypes.c_void_p(handle.value)
    assert call("DftiFreeDescriptor", ctypes.byref(handle)) == 0
    for bad, name in itertools.product([freed, None, x], ["CommitDescriptor", "ComputeForward"]):
        assert call(f"Dfti{name}", bad, x) == BAD_DESCRIPTOR
    assert np.array_equal(x, random("z", 8))
    assert b"not a descriptor" in call("DftiErrorMessage", BAD_DESCRIPTOR, result=ctypes.c_char_p)
    huge = create("z", (1 << 45,))
    assert (configure(huge), call("DftiComputeForward", huge, x)) == (0, 1)
