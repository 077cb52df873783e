"""All the SVD routines at the ends of the range, and what they ask for and take of memory."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from kit import (
    REAL,
    TYPES,
    Work,
    array,
    call,
    eps,
    invoke,
    largest,
    loss_of_orthogonality,
    raised_flags,
    random,
    threads,
    wide,
    zeros,
)

SHAPES = [(1, 1), (2, 2), (3, 2), (5, 7), (12, 11), (33, 41), (110, 20), (21, 100), (70, 70)]


def scales(p):
    limits = np.finfo(TYPES[p])
    top, low = limits.maxexp, limits.minexp
    exponents = [0, top, top // 2 + 1, top // 2 - 1, top // 4 - 2, -limits.nmant + 2]
    return [*exponents, low // 2, low + 2, low - limits.nmant // 2]


def times_power(p, a, exponent):
    return array(p, wide(a) * 2.0 ** (exponent // 2) * 2.0 ** (exponent - exponent // 2))


def unscaled(a, exponent):
    return times_power("z" if np.iscomplexobj(a) else "d", a, -exponent)


def matrices(p, m, n):
    a, steep = wide(random(p, m, n)), float(np.finfo(TYPES[p]).tiny) ** np.linspace(0, 1, n)
    for each in a, a * steep, a * (np.arange(n) % 2), np.ones((m, n)), np.eye(m, n), np.triu(a):
        yield each * (0.9 / (np.linalg.norm(each, 2) or 1))


def tolerance(p, size, exponent):
    """Rounding errors, and those of results that are subnormal."""
    limits = np.finfo(TYPES[p])
    return 2 * (size + 8) * (eps(p) + 2.0 ** (limits.minexp - limits.nmant - exponent))


def gesdd(p, job, a):
    (m, n), order = a.shape, min(a.shape)
    s, u, vt = zeros(REAL[p], order), zeros(p, m, order), zeros(p, order, n)
    rest = [zeros(REAL[p], 7 * order)] * (p in "cz") + [zeros("i", 8 * order)]
    sides = u, max(m, 1), vt, max(order, 1)
    return call(p + "gesdd", job, m, n, a, max(m, 1), s, *sides, Work(p), *rest), s, u, vt


@pytest.mark.parametrize("p", "sdcz")
def test_no_scale_spoils_a_driver_or_raises_a_flag(p):
    for (m, n), exponent in ((shape, e) for shape in SHAPES for e in scales(p)):
        for kind, a in enumerate(times_power(p, a, exponent) for a in matrices(p, m, n)):
            plain, order, case = unscaled(a, exponent), min(m, n), (m, n, exponent, kind)
            values, unit = np.linalg.svd(plain, compute_uv=False), tolerance(p, m + n, exponent)
            found, reals = zeros(REAL[p], order), [zeros(REAL[p], 17 * order)] * (p in "cz")
            u, vt, count = zeros(p, m, order), zeros(p, order, n), zeros("i", 1)
            b, few = zeros(p, max(m, n), 1), max(order // 6, 1)
            b[:m] = a[:, :1]
            least_squares = m, n, 1, a, m, b, len(b), found, 1e-4, count, Work(p), *reals
            chosen = m, n, a, m, 0.0, 0.0, 1, few, count, found, u, m, vt, order, Work(p), *reals
            for routine, *arguments in [
                ("gesvd", "N", "N", m, n, a, m, found, None, 1, None, 1, Work(p), *reals),
                ("gelsd", *least_squares, zeros("i", 1)),
                ("gelss", *least_squares),
                ("gesvdx", "V", "V", "I", *chosen, zeros("i", 12 * order)),
            ]:
                copies = [x.copy("F") if x is a or x is b else x for x in arguments]
                with threads(1):
                    assert (call(p + routine, *copies), raised_flags()) == (0, 0), (routine, case)
                error = (unscaled(found, exponent) - values)[: few if routine == "gesvdx" else None]
                assert largest(error) <= unit, (routine, case)
            with threads(1):
                info, s, u, vt = gesdd(p, "S", a)
                assert (info, raised_flags()) == (0, 0), case
            assert largest(u * unscaled(s, exponent) @ vt - plain) <= unit, case
            assert max(map(loss_of_orthogonality, [u, vt.T])) <= tolerance(p, m + n, 0), case


@pytest.mark.parametrize("p", "sdcz")
def test_no_scale_spoils_a_step_or_raises_a_flag(p):
    r = REAL[p]
    for (m, n), exponent in ((shape, e) for shape in SHAPES for e in scales(p)):
        for kind, a in enumerate(times_power(p, a, exponent) for a in matrices(p, m, n)):
            k, uplo, case = min(m, n), "U" if m >= n else "L", (m, n, exponent, kind)
            values = np.linalg.svd(unscaled(a, exponent), compute_uv=False)
            d, e, taus = zeros(r, k), zeros(r, k), [zeros(p, k), zeros(p, k)]
            info = call(p + "gebrd", m, n, a, m, d, e, *taus, Work(p))
            assert (info, raised_flags()) == (0, 0), case
            u, vt, work = array(p, np.eye(k)), array(p, np.eye(k)), zeros(r, 3 * k * k + 4 * k)
            real_sides = zeros(r, k, k), k, zeros(r, k, k), k, None, None
            for routine, before, after in [
                (p + "bdsqr", (k, k, k, 0), (vt, k, u, k, None, 1, work)),
                (p + "bdsqr", (k, 0, 0, 0), (None, 1, None, 1, None, 1, work)),
                (r + "bdsdc", ("I", k), (*real_sides, work, zeros("i", 8 * k))),
            ]:
                s = d.copy()
                info = call(routine, uplo, *before, s, e.copy(), *after)
                assert (info, raised_flags()) == (0, 0), (routine, case)
                error = largest(unscaled(s, exponent) - values)
                assert error <= tolerance(p, m + n, exponent), (routine, case)


@pytest.mark.parametrize("p", "sdcz")
def test_qr_iteration_keeps_values_at_both_ends_of_the_range(p):
    r, limits = REAL[p], np.finfo(TYPES[p])
    large, small = limits.max / 4, limits.tiny / eps(p) ** 2
    d, e = array(r, [large, small, small]), array(r, [small, small])
    u, vt = array(p, np.eye(3)), array(p, np.eye(3))
    info = call(p + "bdsqr", "U", 3, 3, 3, 0, d, e, vt, 3, u, 3, None, 1, zeros(r, 12))
    assert (info, raised_flags()) == (0, 0)
    golden = (1 + np.sqrt(5)) / 2
    assert np.allclose(d, [large, small * golden, small / golden], rtol=8 * eps(p), atol=0)


@pytest.mark.parametrize("p", "sdcz")
def test_queries_answer_the_documented_minimum_and_never_wrap(p):
    none, reals = zeros(p, 1), [zeros(REAL[p], 1)] * (p in "cz")
    for n in [*range(5001, 5009), 18001, 23169, 26755, 46341, 70000, 2**24 + 1, 2**28 + 1]:
        real, sides, iwork = p in "sd", (none, n, none, n), zeros("i", 1)
        for least, routine, before, after in [
            (n * (4 * n + 7) if real else n * (n + 3), "gesdd", ("S", n, n), [iwork]),
            (n * (5 * n + 7) if real else n * (2 * n + 3), "gesdd", ("O", n, n), [iwork]),
            (5 * n if real else 3 * n, "gesvd", ("A", "A", n, n), []),
            (5 * n if real else 3 * n, "gelss", (n, n, 1), []),
            (n * (n + 4), "gesvdx", ("V", "V", "A", n, n), [iwork]),
        ]:
            middle = {
                "gelss": (none, n, none, -1.0, iwork),
                "gesvdx": (0.0, 0.0, 0, 0, iwork, none, *sides),
            }.get(routine, (none, *sides))
            answer, info = zeros(p, 1), zeros("i", 1)
            invoke(p + routine, *before, none, n, *middle, answer, -1, *reals, *after, info)
            assert info[0] == 0
            assert (least if least < 2**31 - 1024 else 3 * n) <= int(answer[0].real) < 2**31


# What counts as large depends on the caches, which this fixes.
DATABASE = """
format = 2
[[machine]]
cpu = "any"
thresholds = { shared_cache_bytes = 2000000 }
parameters = { svd = { two_stage_bytes = 4000000 } }
"""
GROWTH = """
import resource, sys
import numpy as np
from test_svd_drivers import gesdd, threads
m, n = map(int, sys.argv[1:])
a = np.random.default_rng(0).random((n, m)).T
norm, peak = np.linalg.norm(a), lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
with threads(2):
    # This brings in the code, and the buffers of the products.
    gesdd("d", "N", small := np.random.default_rng(0).random((800, 800)).T)
    before = peak()
    info, s, *_ = gesdd("d", "N", a)
print(info, (peak() - before) * 1024 / a.nbytes, np.linalg.norm(s) / norm)
"""


@pytest.mark.parametrize("shape", [(1800, 1700), (9000, 500), (900, 5000), (60, 70000)])
def test_the_values_of_a_large_matrix_take_no_copy(shape, tmp_path, monkeypatch):
    database = tmp_path / "tuning.toml"
    database.write_text(DATABASE)
    monkeypatch.setenv("TENON_TUNING_DB", str(database))
    command = [sys.executable, "-B", "-c", GROWTH, *map(str, shape)]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=True)
    info, growth, ratio = map(float, done.stdout.split())
    assert (info, done.stderr) == (0, b"")
    assert growth < 0.5
    assert abs(ratio - 1) < 1e-12
