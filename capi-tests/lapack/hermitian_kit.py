"""Hard tridiagonal matrices, and one way to call every symmetric and Hermitian driver."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from kit import REAL, Array, Work, array, call, eps, largest, raised_flags, wide, zeros

Draw = Callable[[int], Array]
# Each takes the row numbers, a source of noise and a rounding, and gives the two diagonals.
KINDS: dict[str, Callable[[Array, Draw, float], tuple[Array, ...]]] = {
    "random": lambda i, noise, _: (noise(len(i)), noise(len(i))),
    "laplacian": lambda i, _, __: (2 + 0 * i, -1 + 0 * i),
    "zero diagonal": lambda i, noise, _: (0 * i, noise(len(i))),
    "near identity": lambda i, noise, u: (1 + 0 * i, 10 * u * noise(len(i))),
    "chain": lambda i, noise, u: (1 + 3 * u * i, 4 * u * noise(len(i))),
    "wilkinson": lambda i, _, __: (abs(i - len(i) // 2), 1 + 0 * i),
    "glued": lambda i, _, u: (abs(i % 21 - 10), np.where(i % 21 == 20, u**0.5, 1)),
    "barely glued": lambda i, _, u: (abs(i % 7 - 3), np.where(i % 7 == 6, 20 * u, 1)),
    "repeated blocks": lambda i, _, __: (i % 3, 1.0 * (i % 3 < 2)),
    "low rank": lambda i, noise, u: tuple(noise(len(i)) * np.where(i < k, 1, u) for k in (3, 2)),
    "graded": lambda i, _, u: (u ** (3 * i / len(i)), u ** (3 * (i + 0.5) / len(i)) / 3),
    "zero": lambda i, _, __: (0 * i, 0 * i),
}


def tridiagonal(kind: str, precision: str, n: int, seed: int = 0) -> tuple[Array, Array]:
    """The second diagonal has a spare entry."""
    rng = np.random.default_rng([seed, n])
    d, e = KINDS[kind](np.arange(n), lambda count: rng.uniform(-1, 1, count), eps(precision))
    return array(REAL[precision], d), array(REAL[precision], e)


def dense(d: Array, e: Array) -> Array:
    return wide(np.diag(d) + np.diag(e[:-1], 1) + np.diag(e[:-1], -1))


def stored(precision: str, a: Array, storage: str, uplo: str, kd: int = 0) -> list[Any]:
    """The arguments that hold a Hermitian matrix, with NaN wherever nothing may be read."""
    n, a = len(a), array(precision, a)
    if precision in "cz":
        a.imag[np.diag_indices(n)] = np.nan
    rows, cols = np.indices((n, n))
    inside = rows >= cols if uplo == "L" else rows <= cols
    if storage == "p":
        return [a.T[inside.T]]
    if storage == "y":
        return [array(precision, np.where(inside, a, np.nan)), max(n, 1)]
    band, inside = zeros(precision, kd + 2, n) + np.nan, inside & (abs(rows - cols) <= kd)
    band[(rows - cols + (uplo == "U") * kd)[inside], cols[inside]] = a[inside]
    return [kd, band, kd + 2]


def name_of(precision: str, stem: str) -> str:
    """The complex routines go by the real ones' stems here."""
    if precision in "sd" or stem.startswith("st"):
        return precision + stem
    return precision + {"sy": "he", "sp": "hp", "sb": "hb"}[stem[:2]] + stem[2:]


@dataclass
class Answer:
    info: int
    flags: int
    values: Array
    vectors: Array
    indices: Array


def bounds(part: tuple[Any, Any] | None) -> tuple[str, list[Any]]:
    """Two integers are ranks from 0, without the second. Two floats bound the values."""
    if part is None:
        return "A", [0.0, 0.0, 0, 0]
    if isinstance(part[0], int):
        return "I", [0.0, 0.0, part[0] + 1, part[1]]
    return "V", [float(part[0]), float(part[1]), 0, 0]


def tridiagonal_driver(
    routine: str, d: Array, e: Array, part: Any = None, jobz: str = "V", abstol: float = 0.0
) -> Answer:
    """Calls stevx, stevr or stemr."""
    n, real, (letter, limits) = len(d), REAL[routine[0]], bounds(part)
    m, w, indices = zeros("i", 1), zeros(real, n), zeros("i", 2 * n) - 1
    z = zeros(routine[0], n, part[1] - part[0] if letter == "I" else n) + np.nan
    out, works = [m, w, z, max(n, 1)], [Work(real), Work("i")]
    rest = {
        "stevx": [abstol, *out, zeros(real, 5 * n), zeros("i", 5 * n), indices],
        "stevr": [abstol, *out, indices, *works],
        "stemr": [*out, z.shape[1], indices, array("i", [abstol > 0]), *works],
    }[routine[1:]]
    info = call(routine, jobz, letter, n, d.copy(), e.copy(), *limits, *rest)
    return Answer(info, raised_flags(), w[: m[0]], z[:, : m[0]], indices)


def driver(
    precision: str,
    stem: str,
    matrices: list[Array],
    *,
    uplo: str = "L",
    jobz: str = "V",
    part: Any = None,
    kd: int = 0,
    itype: int = 1,
    abstol: float = 0.0,
) -> Answer:
    """Calls any driver for full, packed or band storage."""
    n, real, storage, variant = len(matrices[0]), REAL[precision], stem[1], stem[4:]
    held = [x for a in matrices for x in stored(precision, a, storage, uplo, kd)]
    (letter, limits), lead, is_subset = bounds(part), max(n, 1), variant in ("x", "r")
    m, w, indices = array("i", [n]), zeros(real, n), zeros("i", 2 * n) - 1
    z = zeros(precision, n, part[1] - part[0] if letter == "I" else n) + np.nan
    arguments: list[object] = [itype] * (stem[2] == "g")
    arguments += [jobz, *[letter] * is_subset, uplo, n, *held]
    if is_subset:
        arguments += [zeros(precision, n, n), lead] * (storage == "b") + [*limits, abstol, m]
    arguments += [w, z, lead] if is_subset or storage != "y" else [w]
    if variant in ("d", "r"):
        arguments += [*[indices] * (variant == "r"), Work(precision)]
        arguments += [Work(real)] * (real != precision) + [Work("i")]
    else:
        arguments += [Work(precision) if storage == "y" else zeros(precision, 8 * n)]
        arguments += [zeros(real, 7 * n)] * (real != precision)
        arguments += [zeros("i", 5 * n), indices] * is_subset
    info = call(name_of(precision, stem), *arguments)
    flags, vectors = raised_flags(), z if is_subset or storage != "y" else held[0]
    return Answer(info, flags, w[: m[0]], vectors[:, : m[0]], indices)


def errors(a: Array, values: Array, vectors: Array) -> tuple[float, float]:
    """The residual and the loss of orthogonality."""
    size, z = largest(np.abs(a).sum(axis=0)) or 1, wide(vectors)
    residual = a / size @ z - z * (wide(values) / size)
    return largest(residual), largest(z.conj().T @ z - np.eye(len(values)))
