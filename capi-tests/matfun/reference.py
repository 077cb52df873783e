"""Hard matrices, and their exponentials, cosines and sines to far more digits than a double has."""

from decimal import Decimal, localcontext
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

Array = NDArray[Any]
DIGITS = 100
TERMS = 40


def real_form(a: Array) -> Array:
    """The real matrix of twice the order that multiplies as the complex one does."""
    return np.block([[a.real, -a.imag], [a.imag, a.real]])


def precise_exponential(a: Array) -> tuple[Array, Array]:
    """The real and imaginary parts, as decimals: Taylor's series at a norm under 1/32, squared."""
    n, whole = len(a), real_form(a.astype(complex))
    squarings = max(0, int(np.log2(np.linalg.norm(whole, 1) + 1)) + 6)
    scaled = np.vectorize(Decimal)(whole) / 2**squarings
    total = term = np.eye(2 * n, n, dtype=int).astype(object)
    for power in range(1, TERMS):
        term = scaled @ term / power
        total = total + term
    for _ in range(squarings):
        total = np.block([[total[:n], -total[n:]], [total[n:], total[:n]]]) @ total
    return total[:n], total[n:]


def exact(function: str, a: Array) -> Array:
    """expm, cosm or sinm of `a`, rounded to double precision."""
    with localcontext(prec=DIGITS), np.errstate(over="ignore"):
        if function == "expm":
            re, im = precise_exponential(a)
        else:
            (p, q), (r, s) = precise_exponential(1j * a), precise_exponential(-1j * a)
            re, im = (p + r, q + s) if function == "cosm" else (q - s, r - p)
            re, im = re / 2, im / 2
        return np.asarray(np.vectorize(complex)(re, im))


def hard_matrices(seed: int = 8, n: int = 6) -> dict[str, Array]:
    random = np.random.default_rng(seed)

    def normal() -> Array:
        return random.standard_normal((n, n))

    def rotated(a: Array) -> Array:
        q = np.linalg.qr(random.standard_normal(a.shape))[0]
        return np.asarray(q @ a @ q.T)

    def graded(a: Array, decades: float) -> Array:
        scales = np.logspace(0, decades, n)
        return np.asarray(a * scales[:, None] / scales)

    shift, ramp = np.eye(n, k=1), np.diag(np.linspace(-1, 1, n))
    rates, skew, symmetric = np.abs(normal()), normal(), normal()
    frank = np.triu(n - np.maximum.outer(np.arange(n), np.arange(n)), -1)
    return {
        "non-normal: triangular": ramp + 100 * np.triu(normal(), 1),
        "non-normal: lower triangular": 20 * ramp + 1e4 * np.tril(normal(), -1),
        "non-normal: rotated triangular": rotated(ramp + 5 * np.triu(normal(), 1)),
        "non-normal: Jordan block": 10 * shift - 3 * np.eye(n),
        "non-normal: rotated Jordan block": rotated(10 * shift - 3 * np.eye(n)),
        "non-normal: hump": np.array([[-49.0, 24], [-64, 31]]),
        "non-normal: close eigenvalues": np.array([[1 + 1e-5, 1e3], [0, 1 - 1e-5]]),
        "non-normal: Frank": frank.astype(float),
        "non-normal: companion": scipy.linalg.companion(np.poly(-np.arange(1.0, n + 1))),
        "nilpotent: shift": 50 * shift,
        "nilpotent: triangular": 1e3 * np.triu(normal(), 1),
        "nilpotent: rotated": rotated(4 * np.triu(normal(), 1)),
        "nilpotent: rank one": 64 * np.outer([1.0, 2, 3, 1], [1, 1, -2, 3]),
        "nilpotent: perturbed": shift + 1e-10 * np.eye(n, k=1 - n),
        "badly scaled: overscaling": np.array([[1, 1e8], [0, -1]]),
        "badly scaled: blocks": np.block([[normal(), 1e6 * normal()], [0 * shift, normal()]]),
        "badly scaled: graded": graded(normal(), 6),
        "badly scaled: graded, larger": graded(5 * normal(), 4),
        "badly scaled: rows": normal() * np.logspace(-6, 1, n)[:, None],
        "badly scaled: stiff": np.diag(-np.logspace(-2, 4, n)) + 0.01 * normal(),
        "badly scaled: tiny": 1e-9 * normal(),
        "large norm: random": 8 * normal(),
        "large norm: decaying": 3 * normal() - 50 * np.eye(n),
        "large norm: positive": 8 * np.abs(normal()),
        "large norm: Markov": 100 * (rates - np.diag(rates.sum(axis=1))),
        "large norm: diffusion": 1e3 * (shift + shift.T - 2 * np.eye(n)),
        "large norm: skew": 300 * (skew - skew.T),
        "large norm: symmetric": 300 * (symmetric + symmetric.T),
        "large norm: wide spectrum": rotated(np.diag(-np.logspace(-3, 4, n))),
        "complex: random": 4 * (normal() + 1j * normal()),
        "complex: triangular": np.triu(30 * normal() + 3j * normal()),
        "complex: graded": graded(normal() + 1j * normal(), 6),
        "complex: Hermitian": 200 * (symmetric + symmetric.T + 1j * (skew - skew.T)),
        "complex: skew-Hermitian": 200j * (symmetric + symmetric.T + 1j * (skew - skew.T)),
    }
