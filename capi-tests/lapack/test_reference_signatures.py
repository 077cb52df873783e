"""Kinds of fault, sought in every routine that has an `info`. EFFORT=20 makes more calls."""

import os
import random
import re

import numpy as np
import pytest
from reference_trials import FILES, LENGTHS, FaultError, arguments, faults, legal_trials, names

EFFORT = int(os.environ.get("EFFORT", "1"))
# These take the innards of another routine, which calls them.
INNER = re.compile(
    r".(la(?!tsqr|swlq|mtsqr|mswlq|t[rbp]s|uu).*|gsvj.|tgex2|gem(qr|lq)|..trs_aa_2stage)|xerbla.*"
)
ROUTINES = [
    name
    for name in FILES
    if re.fullmatch(os.environ.get("ROUTINES", ".*"), name)
    and not INNER.fullmatch(name)
    and "info" in names(name)
]
WITHOUT_QUERY = {"gejsv", "gelqs", "geqrs", "orbdb5", "orbdb6", "unbdb5", "unbdb6"}
SIZES = {"empty": (0, 0, 1, 2), "small": (1, 2, 3, 5, 8, 9), "blocked": (3, 35, 70)}


def expect_none(found):
    assert not found, "\n".join(found)


def answered(trial, query):
    """The lengths that a query gives. A few routines have a workspace and no query."""
    if query.info < 0 and trial.routine[1:] in WITHOUT_QUERY:
        return trial.lengths(trial.ample)
    lengths = {name: int(query.values[array][0].real) for array, name in trial.sized.items()}
    if query.info < 0 or query.complaint or min(lengths.values(), default=1) < 1:
        raise FaultError(f"{trial} answers {lengths}, info {query.info}. {query.complaint}")
    return lengths


@pytest.mark.parametrize(("sizes", "count"), [("empty", 3), ("small", 2), ("blocked", 1)])
def test_a_routine_keeps_within_the_workspace_that_it_asks_for(sizes, count):
    def examine(routine):
        rng = random.Random(routine)
        for trial, query in legal_trials(routine, SIZES[sizes], count * EFFORT):
            lengths = answered(trial, query)
            outcome = trial.call(lengths) if lengths else query
            if (outcome.info < 0 or outcome.complaint) and not trial.is_refused(outcome):
                raise FaultError(f"{trial} {lengths} gives {outcome.info}. {outcome.complaint}")
            # Less is either enough, or refused by the routine itself.
            if lengths and not trial.is_refused(outcome):
                name = rng.choice(list(lengths))
                lengths[name] = max(1, int(lengths[name] ** rng.random() ** 0.3))
                outcome = trial.call(lengths)
                if outcome.complaint and not trial.is_blamed(outcome):
                    raise FaultError(f"{trial} accepts {lengths}. {outcome.complaint}")

    expect_none(faults(ROUTINES, examine))


@pytest.mark.parametrize(("sizes", "count"), [("small", 2), ("blocked", 1)])
def test_nan_and_infinity_cause_no_hang_and_no_stray_write(sizes, count):
    def examine(routine):
        rng = random.Random(routine)
        for trial, query in legal_trials(routine, SIZES[sizes], count * EFFORT):
            bad, share = rng.choice([np.nan, np.nan, np.inf]), rng.choice([0.02, 0.2, 1])

            def spoil(argument, values, trial=trial, bad=bad, share=share):
                draw = random.Random(f"{trial.seed}{argument.name}").random()
                if "scale" not in argument.name and (share == 1 or draw < 0.7):
                    is_hit = np.random.default_rng(trial.seed).random(len(values)) < share
                    values[is_hit & (abs(values) < 1e6)] = bad

            trial.scalars["spoilt"] = f"{share} {bad}"
            # What trsen needs depends on the entries under the diagonal.
            asked = trial.call(trial.lengths(-1), spoil) if trial.sized else query
            outcome = trial.call(answered(trial, asked), spoil)
            if outcome.complaint and not trial.is_refused(outcome):
                raise FaultError(f"{trial} gives {outcome.info}. {outcome.complaint}")

    expect_none(faults(ROUTINES, examine))


def asking():
    return [n for n in ROUTINES if LENGTHS & set(names(n)) and n[1:] not in WITHOUT_QUERY]


def test_no_answer_wraps_round_in_32_bits():
    def examine(routine):
        sizes = (2, 33_001, 46_400, 66_001)
        for trial, wide in legal_trials(routine, sizes, 4 * EFFORT, lambda trial: trial.ask(64)):
            narrow = trial.ask(32)
            if not trial.is_blamed(narrow):
                true, found = answered(trial, wide), answered(trial, narrow)
                if any(found[name] < min(true[name], 2**31 - 256) for name in true):
                    raise FaultError(f"{trial} answers {found} for {true}")

    expect_none(faults(asking(), examine))


def test_single_precision_rounds_no_answer_down():
    def examine(routine):
        sizes = (3, 4099, 9001, 700_001)[: 3 if "select" in names(routine) else 4]
        for trial, single in legal_trials(routine, sizes, 4 * EFFORT, lambda trial: trial.ask(64)):
            found = answered(trial, single)
            trial.routine = {"s": "d", "c": "z"}[routine[0]] + routine[1:]
            trial.arguments = arguments(trial.routine)
            true = answered(trial, trial.ask(64))
            if any(0 < true[name] - found[name] < 1e-6 * true[name] for name in true):
                raise FaultError(f"{trial} answers {true}, and in single precision {found}")

    expect_none(faults([name for name in asking() if name[0] in "sc"], examine))
