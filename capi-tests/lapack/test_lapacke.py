"""Every LAPACKE function, in both layouts, against its Fortran routine.

The arrays have the shapes that lapacke/routines.txt gives, and the Fortran routine shows whether
those are right. `LAPACKE_name_work` by columns does nothing but call it, here with numbers all
round the shapes. The other calls have NaN there, and null for what is unused, and must give the
same. Nor is a shape too large: the routine itself must refuse one row less.
"""

import multiprocessing
import re
from dataclasses import replace

import numpy as np
import pytest
from kit import eps, largest
from lapacke_calls import COLUMN_MAJOR, ROW_MAJOR, Outcome, Problem, Style
from lapacke_problems import draws
from lapacke_table import CLAUSES, ROUTINES, SIGNATURES, family

FAMILIES = {name: [] for name in sorted(map(family, ROUTINES))}
for each in ROUTINES:
    FAMILIES[family(each)].append(each)
LARGE = 80
# These do not check all their leading dimensions.
UNCHECKED = re.compile("la.*|syswapr|tprfb|sfrk|syr|tfsm|gejsv")
FORK = multiprocessing.get_context("fork")
CURRENT_CALL = FORK.RawArray("c", 1000)


def assert_same(problem: Problem, outcome: Outcome, expected: Outcome):
    tolerance = 200 * eps(problem.routine[0])
    assert not outcome.trespasses
    assert outcome.info == pytest.approx(expected.info, rel=tolerance)
    for name, values in expected.arrays.items():
        if name == "superb" and not expected.info:
            continue
        error = largest(outcome.arrays[name] - values)
        assert error <= tolerance * largest(values), f"{name} differs by {error}"


def assert_refuses_bad_arguments(problem: Problem, style: Style, rng):
    signature = SIGNATURES[problem.routine]
    arguments, offsets = problem.lay_out(style)
    arguments = dict.fromkeys(problem.plain) | arguments
    for name, where in offsets.items():
        if (read := where[problem.reads[name]]).size:
            entry = rng.choice(read)
            kept, arguments[name][entry] = arguments[name][entry], np.nan
            assert problem.invoke(style, arguments) == -signature.position(name), f"NaN in {name}"
            arguments[name][entry] = kept
        operand = problem.needs.operands[name]
        if style.layout == ROW_MAJOR and operand.shape.storage == "full" and operand.is_used:
            position = signature.position(name) + 1
            lead = {list(problem.plain)[position - 2]: where.shape[1] - 1}
            assert not where.size or problem.invoke(style, arguments | lead) == -position, lead
    if signature.has_layout:
        assert problem.invoke(replace(style, layout=0), arguments) == -1


def assert_needs_all_rows(problem: Problem, style: Style):
    arguments = dict.fromkeys(problem.plain) | problem.lay_out(style)[0]
    problem.add_workspaces(style, arguments)
    signature = SIGNATURES[problem.routine + "_work"]
    for name, operand in problem.needs.operands.items():
        rows, columns = operand.shape.mask.shape
        if operand.shape.storage == "full" and operand.is_used and rows > 1 and columns:
            lead = list(signature.parameters)[signature.position(name) - 1]
            assert problem.invoke(style, arguments | {lead: rows - 1}) < 0, f"{lead} may be less"


def check(routine: str, drawn: dict, turn: int):
    problem, rng = Problem(routine, drawn), np.random.default_rng(turn)
    widths = (32, 64) if turn % 2 else (64, 32)
    direct = Style(COLUMN_MAJOR, True, widths[0], padding=2, is_gentle=True)
    styles = [Style(COLUMN_MAJOR, False, widths[1], padding=turn % 3)]
    if family(routine) == "latms":
        # It clears whole columns, as far as the leading dimension goes.
        direct.padding = styles[0].padding = 0
    if SIGNATURES[routine].has_layout:
        styles += [Style(ROW_MAJOR, False, widths[0], 3), Style(ROW_MAJOR, True, widths[1], 0)]
    if drawn.get("trans") == "T" and family(routine) in ("orbdb", "orcsd", "bbcsd"):
        styles = styles[:1]
    CURRENT_CALL.value = f"{routine} {drawn} {direct}".encode()
    expected = problem.run(direct)
    assert expected.info >= 0 and not expected.trespasses, (expected.info, expected.trespasses)
    for style in styles:
        CURRENT_CALL.value = f"{routine} {drawn} {style}".encode()
        assert_same(problem, problem.run(style), expected)
    if not UNCHECKED.fullmatch(family(routine)):
        assert_needs_all_rows(problem, direct)
    if turn < 2:
        assert_refuses_bad_arguments(problem, styles[turn % len(styles)], rng)


def check_family(name: str):
    for routine in FAMILIES[name]:
        for turn, drawn in enumerate(draws(routine, least=3)):
            check(routine, drawn, turn)
        # Large enough for copies and workspaces on the heap, and for blocked code.
        if routine[0] == "d":
            check(routine, next(draws(routine, least=1, largest=LARGE)), turn=2)


@pytest.mark.parametrize("name", FAMILIES)
def test_family(name):
    child = FORK.Process(target=check_family, args=[name])
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0, CURRENT_CALL.value.decode()


def test_the_table_has_no_row_for_a_family_that_does_not_exist():
    assert set(CLAUSES) <= set(FAMILIES)
