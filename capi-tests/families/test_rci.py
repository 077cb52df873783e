"""The solvers by reverse communication."""

import numpy as np
import pytest
from family_kit import assert_close, call, guarded, random

N = 30
SQUARE = random("d", N, N) + 6 * np.eye(N)
DEFINITE = SQUARE @ SQUARE.T


def start(name, room, x, b, *counts):
    state = guarded([9], "i4"), guarded(np.ones(132), "i4"), random("d", 128), random("d", room)
    head = guarded([N], "i4"), x, *counts[:1], b
    call(f"{name}_init", *head, *counts[1:], *state)
    state[1][8:10], state[2][0] = (1, 0), 1e-13 if name == "dfgmres" else 1e-26
    state[1][4] = 200
    call(f"{name}_check", *head, *state)
    assert state[0][0] == 0
    return head, state


@pytest.mark.parametrize("is_preconditioned", [0, 1])
@pytest.mark.parametrize("sides", [None, 2])
def test_conjugate_gradients(sides, is_preconditioned):
    name, counts = (
        ("dcgmrhs", [guarded([each], "i4") for each in (sides, 1)]) if sides else ("dcg", [])
    )
    x, b = random("d", sides or 1, N), random("d", sides or 1, N, seed=1)
    head, (request, ipar, dpar, tmp) = start(name, N * (3 + len(x)), x, b, *counts)
    ipar[10], columns = is_preconditioned, tmp.reshape(-1, N)
    while call(name, *head, request, ipar, dpar, tmp, result=None) or request[0] > 0:
        if request[0] == 1:
            columns[1] = DEFINITE @ columns[0]
        else:
            source, target = (2 + ipar[2], 2) if sides else (2, 3)
            columns[target] = columns[source] / np.diag(DEFINITE)
    assert request[0] == 0
    assert_close("d", x @ DEFINITE, b, 10**6)


@pytest.mark.parametrize("is_preconditioned", [0, 1])
@pytest.mark.parametrize(("restart", "most", "outcome"), [(N, 200, 0), (4, 200, 0), (4, 6, -1)])
def test_flexible_gmres(restart, most, outcome, is_preconditioned):
    x, b, iterations = random("d", N), random("d", N, seed=1), guarded([0], "i4")
    room = (2 * restart + 1) * N + restart * (restart + 9) // 2 + 1
    head, state = start("dfgmres", room, x, b)
    request, ipar, dpar, tmp = state
    ipar[4], ipar[10], ipar[14] = most, is_preconditioned, restart
    while call("dfgmres", *head, *state, result=None) or request[0] > 0:
        source, target = (tmp[first - 1 :][:N] for first in ipar[21:23])
        if request[0] in (1, 3):
            target[:] = SQUARE @ source if request[0] == 1 else source / np.diag(SQUARE)
    assert request[0] == outcome
    call("dfgmres_get", *head, *state, iterations)
    assert 0 < iterations[0] <= most
    assert np.linalg.norm(SQUARE @ x - b) == pytest.approx(dpar[4], abs=1e-13)
    assert (dpar[4] <= dpar[3]) == (outcome == 0)
