"""Vector math beside mpmath, on each instruction set that this processor has."""

import cmath
import ctypes
import math
from functools import cache

import mpmath as mp
import numpy as np
import pytest
from family_kit import TYPES, WIDTHS, bad_arguments, call, guarded, random, scalar, threads

mp.mp.prec = 120
COUNT = 150
DOMAIN, SINGULARITY, OVERFLOW, UNDERFLOW = 1, 2, 3, 4
ANY, POSITIVE, UNIT = (-1e30, 1e30), (0, 1e30), (-1, 1)


def words(text):
    return text.split()


def degrees(function):
    return lambda x: function(x / 180)


def tanpi(x):
    return mp.sinpi(x) / mp.cospi(x)


def cbrt(x):
    return mp.sign(x) * mp.cbrt(abs(x))


def erfcinv(x):
    with mp.workprec(300):
        return mp.erfinv(1 - x)


# Each function, and the ranges of its arguments.
REAL = {
    "Acos": (mp.acos, UNIT),
    "Acosh": (mp.acosh, (1, 1e30)),
    "Acospi": (lambda x: mp.acos(x) / mp.pi, UNIT),
    "Asin": (mp.asin, UNIT),
    "Asinh": (mp.asinh, ANY),
    "Asinpi": (lambda x: mp.asin(x) / mp.pi, UNIT),
    "Atan": (mp.atan, ANY),
    "Atan2": (mp.atan2, ANY, ANY),
    "Atan2pi": (lambda y, x: mp.atan2(y, x) / mp.pi, ANY, ANY),
    "Atanh": (mp.atanh, UNIT),
    "Atanpi": (lambda x: mp.atan(x) / mp.pi, ANY),
    "Cbrt": (cbrt, ANY),
    "CdfNorm": (mp.ncdf, (-12, 8)),
    "CdfNormInv": (lambda p: -mp.sqrt(2) * erfcinv(2 * p), (0, 1)),
    "Cos": (mp.cos, ANY),
    "Cosd": (degrees(mp.cospi), (-1e4, 1e4)),
    "Cosh": (mp.cosh, (-88, 88)),
    "Cospi": (mp.cospi, (-1e5, 1e5)),
    "Div": (lambda x, y: x / y, (-1e5, 1e5), (-1e5, 1e5)),
    "Erf": (mp.erf, (-7, 7)),
    "ErfInv": (mp.erfinv, UNIT),
    "Erfc": (mp.erfc, (-7, 9)),
    "ErfcInv": (erfcinv, (0, 2)),
    "Erfcx": (lambda x: mp.exp(x * x) * mp.erfc(x), (-8, 1e5)),
    "Exp": (mp.exp, (-100, 88)),
    "Exp10": (lambda x: 10**x, (-40, 38)),
    "Exp2": (lambda x: 2**x, (-140, 127)),
    "ExpInt1": (mp.e1, (0, 80)),
    "Expm1": (mp.expm1, (-100, 88)),
    "Hypot": (mp.hypot, ANY, ANY),
    "I0": (lambda x: mp.besseli(0, x), (-80, 80)),
    "I1": (lambda x: mp.besseli(1, x), (-80, 80)),
    "Inv": (lambda x: 1 / x, ANY),
    "InvCbrt": (lambda x: 1 / cbrt(x), ANY),
    "InvSqrt": (lambda x: 1 / mp.sqrt(x), POSITIVE),
    "J0": (mp.j0, (-100, 100)),
    "J1": (mp.j1, (-100, 100)),
    "LGamma": (lambda x: mp.log(abs(mp.gamma(x))), (-20, 1e4)),
    "Ln": (mp.log, POSITIVE),
    "Log10": (mp.log10, POSITIVE),
    "Log1p": (mp.log1p, (-1, 1e30)),
    "Log2": (lambda x: mp.log(x, 2), POSITIVE),
    "Pow": (mp.power, (0, 100), (-3, 3)),
    "Pow2o3": (lambda x: cbrt(x) ** 2, ANY),
    "Pow3o2": (lambda x: x**1.5, (0, 1e20)),
    "Powr": (mp.power, (0.5, 2), (-120, 120)),
    "Sin": (mp.sin, ANY),
    "Sind": (degrees(mp.sinpi), (-1e4, 1e4)),
    "Sinh": (mp.sinh, (-88, 88)),
    "Sinpi": (mp.sinpi, (-1e5, 1e5)),
    "Sqrt": (mp.sqrt, POSITIVE),
    "TGamma": (mp.gamma, (-20, 34)),
    "Tan": (mp.tan, ANY),
    "Tand": (degrees(tanpi), (-1e4, 1e4)),
    "Tanh": (mp.tanh, (-30, 30)),
    "Tanpi": (tanpi, (-100, 100)),
    "Y0": (lambda x: mp.bessely(0, x), (0, 100)),
    "Y1": (lambda x: mp.bessely(1, x), (0, 100)),
}
COMPLEX = {
    **{name: getattr(mp, name.lower()) for name in words("Acos Acosh Asin Asinh Atan Atanh Cos")},
    **{name: getattr(mp, name.lower()) for name in words("Cosh Exp Ln Log10 Sin Sinh Sqrt Tan")},
    "Tanh": mp.tanh,
    "Div": lambda x, y: x / y,
    "Mul": lambda x, y: x * y,
    "MulByConj": lambda x, y: x * mp.conj(y),
    "Pow": mp.power,
}
# Those that C99 has, under its names.
C99 = {
    **{name: name.lower() for name in words("Acos Acosh Asin Asinh Atan Atanh Cbrt Ceil Cos")},
    **{name: name.lower() for name in words("Cosh Erf Erfc Exp Exp10 Exp2 Expm1 Floor LGamma")},
    **{name: name.lower() for name in words("Log10 Log1p Log2 Logb NearbyInt Rint Round Sin")},
    **{name: name.lower() for name in words("Sinh Sqrt TGamma Tan Tanh Trunc Atan2 CopySign")},
    **{name: name.lower() for name in words("Fdim Fmod Hypot NextAfter Pow Remainder")},
    "Abs": "fabs",
    "Ln": "log",
}
BINARY = words("Atan2 CopySign Fdim Fmod Hypot NextAfter Pow Remainder")
LIBM = ctypes.CDLL("libm.so.6")


@pytest.fixture(autouse=True, params=[2, 10, 3], ids=["best", "avx2", "portable"])
def instructions(request):
    if call("MKL_CBWR_Set", request.param):
        pytest.skip("this processor lacks it")
    call("vmlClearErrStatus")
    yield
    call("MKL_CBWR_Set", 1)


def evaluate(name, precision, *arguments, result=None):
    out = guarded(np.zeros(len(arguments[0])), TYPES[result or precision])
    call(f"v{precision}{name}", len(out), *arguments, out)
    return out


def samples(precision, low, high, seed):
    """Some are spread evenly, some over the exponents, and some lie near 1."""
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1, 1], 40 * COUNT)
    kinds = [
        rng.uniform(max(low, -300), min(high, 300), COUNT),
        rng.uniform(max(low, -4), min(high, 4), COUNT),
        signs * 10 ** rng.uniform(-9, math.log10(max(-low, high)), len(signs)),
        1 + signs * 10 ** rng.uniform(-6, -1, len(signs)),
    ]
    kinds = [kind.astype(TYPES[precision]) for kind in kinds]
    inside = np.concatenate([kind[(kind > low) & (kind < high)][:COUNT] for kind in kinds])
    return guarded(rng.permutation(inside)[:COUNT])


@cache
def real_case(name, precision):
    function, *ranges = REAL[name]
    arguments = [samples(precision, *bounds, seed) for seed, bounds in enumerate(ranges)]
    return arguments, [function(*map(mp.mpf, map(float, x))) for x in zip(*arguments, strict=True)]


def ulps(precision, found, exact, size=None):
    real = np.finfo(TYPES[precision]).dtype.type
    return float(abs(float(found) - exact) / float(np.spacing(real(abs(size or exact)))))


@pytest.mark.parametrize("precision", "sd")
@pytest.mark.parametrize("name", REAL)
def test_real_functions_are_within_one_ulp(name, precision):
    arguments, exact = real_case(name, precision)
    found = evaluate(name, precision, *arguments)
    errors = [ulps(precision, *pair) for pair in zip(found, exact, strict=True)]
    assert np.max(errors) <= 1, [x[np.argmax(errors)] for x in arguments]


@cache
def complex_case(name, precision):
    real = "s" if precision == "c" else "d"
    parts = [samples(real, -8, 8, seed) for seed in range(4)]
    count = COMPLEX[name].__code__.co_argcount if name in ("Div", "Mul", "MulByConj") else 1
    count += name == "Pow"
    arguments = [guarded(parts[2 * at] + 1j * parts[2 * at + 1]) for at in range(count)]
    arguments[1:] = [guarded(x / 4) for x in arguments[1:]]
    points = zip(*arguments, strict=True)
    return arguments, [COMPLEX[name](*map(mp.mpc, map(complex, z))) for z in points]


@pytest.mark.parametrize("precision", "cz")
@pytest.mark.parametrize("name", COMPLEX)
def test_complex_functions_are_within_one_ulp(name, precision):
    arguments, exact = complex_case(name, precision)
    for found, value in zip(evaluate(name, precision, *arguments), exact, strict=True):
        # The parts of a power can cancel, so its modulus is the measure.
        size = abs(value) if name == "Pow" else None
        assert ulps(precision, found.real, value.real, size) <= 1
        assert ulps(precision, found.imag, value.imag, size) <= 1


def assert_same(found, wanted, arguments):
    """Equal but for the last bits, with the same zeros, infinities and NaNs."""
    is_good = np.isclose(found, wanted, 8 * np.finfo(found.dtype).eps, 0, equal_nan=True)
    is_good &= np.isnan(wanted) | (np.signbit(found) == np.signbit(wanted))
    assert is_good.all(), [x[~is_good][:4] for x in (*arguments, found, wanted)]


@pytest.mark.parametrize("precision", "sd")
@pytest.mark.parametrize("name", C99)
def test_special_values_follow_c99(name, precision):
    limits = np.finfo(TYPES[precision])
    values = [0, 0.5, 1, 2, 2.5, 3, 1e3, limits.smallest_subnormal, limits.tiny, limits.max, np.inf]
    values = np.array([*values, np.nan], limits.dtype)
    grids = np.meshgrid(*[[*values, *-values]] * (1 + (name in BINARY)))
    arguments = [guarded(np.tile(grid.ravel(), 3)) for grid in grids]
    function = LIBM[C99[name] + "f" * (precision == "s")]
    function.restype = type(scalar(precision, 0))
    points = zip(*arguments, strict=True)
    wanted = [function(*(scalar(precision, float(x)) for x in point)) for point in points]
    assert_same(evaluate(name, precision, *arguments), np.array(wanted, limits.dtype), arguments)


@pytest.mark.parametrize("name", words("Acos Acosh Asin Asinh Atanh Cosh Exp Ln Sinh Sqrt Tanh"))
def test_complex_functions_keep_to_the_sides_of_their_cuts(name):
    reals = [-2.0, -0.5, -0.0, 0.0, 0.5, 2.0]
    points = [complex(x, y) for x in reals for y in reals if x or y] * 2
    found = evaluate(name, "z", guarded(points))
    wanted = np.array([getattr(cmath, name.lower().replace("ln", "log"))(z) for z in points])
    assert_same(found.view("f8"), wanted.view("f8"), [np.repeat(points, 2)])


def test_the_other_shapes_of_function():
    x, y, z = random("d", 77), random("d", 77, seed=1), random("z", 77)
    first, second = guarded(x), guarded(x)
    for name, wanted in {"SinCos": (np.sin(x), np.cos(x)), "Modf": np.modf(x)[::-1]}.items():
        call(f"vd{name}", 77, x, first, second)
        np.testing.assert_allclose([first, second], wanted, 1e-15)
    for found, wanted in [
        (evaluate("Powx", "d", guarded(abs(x)), 1.5), abs(x) ** 1.5),
        (evaluate("LinearFrac", "d", x, y, 2.0, 3.0, 1.0, 4.0), (2 * x + 3) / (y + 4)),
        (evaluate("Jn", "d", x, 3.0), [float(mp.besselj(3, each)) for each in x]),
        (evaluate("Yn", "d", guarded(abs(x)), 3.0), [float(mp.bessely(3, abs(e))) for e in x]),
        (evaluate("MaxMag", "d", x, y), np.where(abs(x) > abs(y), x, y)),
        (evaluate("MinMag", "d", x, y), np.where(abs(x) < abs(y), x, y)),
        (evaluate("Fmax", "d", x, guarded(x * np.nan)), x),
        (evaluate("Fmin", "d", guarded(x * np.nan), y), y),
        (evaluate("Frac", "d", guarded(5 * x)), np.modf(5 * x)[0]),
        (evaluate("Abs", "z", z, result="d"), abs(z)),
        (evaluate("Arg", "z", z, result="d"), np.angle(z)),
        (evaluate("CIS", "z", x), np.exp(1j * x)),
        (evaluate("Conj", "z", z), z.conj()),
        (evaluate("Powx", "z", z, scalar("z", 2j)), z**2j),
    ]:
        np.testing.assert_allclose(found, wanted, 2e-15)


@pytest.mark.parametrize("suffix", WIDTHS)
@pytest.mark.parametrize("precision", TYPES)
def test_strides_threads_and_places_do_not_change_the_bits(precision, suffix):
    x = random(precision, 150_001)
    with threads(1):
        wanted = evaluate("Exp", precision, x)
    spread, copy = guarded(np.zeros(2 * len(x[::3]) - 1), x.dtype), guarded(x)
    with threads(5):
        call(f"vm{precision}ExpI{suffix}", len(x[::3]), x, 3, spread, 2, 2)
        call(f"v{precision}exp{suffix}_", np.array([len(x)], WIDTHS[suffix]), copy, copy)
    assert np.array_equal(copy, wanted)
    assert np.array_equal(spread[::2], wanted[::3])
    assert not spread[1::2].any()


@pytest.mark.parametrize(
    ("name", "argument", "status"),
    [
        ("Ln", -1, DOMAIN),
        ("Ln", 0, SINGULARITY),
        ("Exp", 1e3, OVERFLOW),
        ("Exp", -1e3, UNDERFLOW),
        ("Sqrt", np.nan, 0),
        ("Inv", 0, SINGULARITY),
    ],
)
def test_the_status_tells_of_one_bad_element(name, argument, status):
    x = guarded(np.ones(100_000))
    x[77_777] = argument
    with threads(3):
        evaluate(name, "d", x)
    assert (call("vmlClearErrStatus"), call("vmlGetErrStatus")) == (status, 0)


def test_a_callback_may_change_a_result():
    heard = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
    def callback(context):
        reals = (ctypes.c_double * 5).from_address(context)
        heard.append((*(ctypes.c_int * 2).from_address(context), reals[1]))
        reals[3] = 7
        return 0

    call("vmlSetErrorCallBack", callback)
    found = evaluate("Sqrt", "d", guarded([4.0, -9.0, 1.0]))
    call("vmlClearErrorCallBack")
    assert (heard, list(found)) == ([(DOMAIN, 1, -9)], [2, 7, 1])


def test_a_mode_changes_only_the_fields_that_it_names():
    assert (call("vmlSetMode", 1), call("vmlSetMode", 2)) == (0x1A02, 0x1A01)
    x = guarded([1e-160])
    for mode, wanted in [(0x280000, 0), (0, 1e-320)]:
        found = guarded([1.0])
        call("vmdSqr", 1, x, found, mode)
        assert found[0] == wanted


def test_bad_arguments_are_reported():
    x = guarded([1.0])
    with bad_arguments() as heard:
        statuses = []
        for name, *arguments in [("vdExp", -1, x, x), ("vdExpI", 1, x, 1, None, 1)]:
            call(name, *arguments)
            statuses.append(call("vmlClearErrStatus"))
    assert (heard, statuses, x[0]) == ([("VDEXP", 1), ("VDEXPI", 4)], [-1, -2], 1)


@pytest.mark.parametrize(
    ("form", "count", "selection"), [("I", 3, 2), ("V", 3, [0, 2, 4]), ("M", 5, [1, 0, 7, 0, 1])]
)
def test_packing(form, count, selection):
    selection = selection if form == "I" else guarded(selection, "i4")
    x, packed, unpacked = random("z", 5), guarded(np.zeros(3), "c16"), guarded(np.zeros(5), "c16")
    call(f"vzPack{form}", count, x, selection, packed)
    call(f"vzUnpack{form}", count, packed, unpacked, selection)
    assert np.array_equal(packed, x[::2])
    assert np.array_equal(unpacked, x * [1, 0, 1, 0, 1])
