"""Bounds on what each routine launches and copies, as the stand-in driver counts them."""

import re

import pytest
from stand_ins import ASKING, Run

ORDER = 96
# Four tiles across. Diagonal tiles travel whole, so a triangle is 10 tiles of 16.
TRIANGLE = 10 / 16
# Pivots, taus and the triangular factors of QR, as a share of a matrix.
SMALL, FACTORS = 0.02, 0.25

# The most launches, and the most matrices that go up and come down.
BOUNDS = {
    "gemm": (64, 2, 1),
    "gemmt": (40, 2, TRIANGLE),
    "syrk": (40, 1, TRIANGLE),
    "syr2k": (80, 2, TRIANGLE),
    "symm": (64, 1 + TRIANGLE, 1),
    "trsm": (40, 1 + TRIANGLE, 1),
    "trmm": (28, 1 + TRIANGLE, 1),
    "potrf": (16, TRIANGLE, TRIANGLE + SMALL),
    "getrf": (22, 1, 1 + SMALL),
    "geqrf": (70, 1, 1 + FACTORS),
    "getrs": (56, 2, 1),
    "potrs": (56, 1 + TRIANGLE, 1),
    "gesv": (94, 2, 2 + SMALL),
    "posv": (72, 1 + TRIANGLE, 1 + TRIANGLE + SMALL),
    "gels": (190, 2, 2 + FACTORS),
    "getri": (44, 2, 1),
    "potri": (32, 1 + 2 * TRIANGLE, TRIANGLE),
    "ormqr": (120, 1 + TRIANGLE + SMALL, 1),
    "orgqr": (84, 1 + TRIANGLE + SMALL, 1),
    "syevd": (200, 5, 4),
    "sygvd": (400, 10, 8),
    "gesdd": (400, 8, 6),
    "polyval": (112, 1 + 1 / 16, 1),
}


@pytest.mark.parametrize("routine", BOUNDS)
def test_each_matrix_travels_once_and_launches_are_few(tmp_path, routine):
    settings = {"TENON_DEVICES": "", "STANDIN_DEVICES": "1", "STANDIN_REPORT": "1"}
    [report] = Run(tmp_path, ["routines.py", routine], settings, ASKING).messages
    launches, up, down = map(int, re.findall(r"=(\d+)", report))
    found = (launches, up / (8 * ORDER**2), down / (8 * ORDER**2))
    assert all(0 < got <= most for got, most in zip(found, BOUNDS[routine], strict=True)), found
