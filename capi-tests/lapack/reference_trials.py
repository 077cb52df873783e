"""Makes legal calls of any LAPACK routine from its signature, and watches what they write."""

import ctypes
import faulthandler
import functools
import mmap
import os
import random
import signal
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import kit
import numpy as np
from kit import Array
from reference_signatures import FILES, LENGTHS, Argument, arguments, names

__all__ = ["FILES", "LENGTHS", "FaultError", "arguments", "faults", "legal_trials", "names"]

DTYPES = kit.TYPES | {"logical": "i4", "flag": "u1"}
MARGIN = 64
# What margins and outputs hold before a call. As an index, it is far from any array.
JUNK = -777_777_777
NOISE = {kind: kit.random(kind, 1 << 19) for kind in "sdcz"}
CHOICES = {"itype": [1, 2, 3], "ijob": [0, 1, 2, 3, 4, 5], "isgn": [-1, 1], "whtsvd": [1, 2, 3, 4]}
REALS = {"vl": 0.0, "vu": 3.0, "anorm": 1.0, "rdscal": 1.0, "rdsum": 1.0}
# The names under which some routines complain. The last two learn what they need only at the end.
ALIASES = {"UNBDB": "ORBDB", "STEGR": "STEMR", "GEESX": "TRSEN", "GGESX": "TGSEN"}
SELECTORS = {"select", "selctg"}
SELECTOR = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_byte))(lambda value: value[2] & 1)
Scalars = dict[str, Any]


class FaultError(Exception):
    pass


@dataclass
class Outcome:
    info: int
    # What the default xerbla has printed.
    complaint: str
    values: dict[str, Array]


@functools.cache
def vast_memory() -> mmap.mmap:
    no_reserve = 0x4000
    return mmap.mmap(-1, 1 << 38, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | no_reserve)


def draw_scalars(routine: str, sizes: Sequence[int], rng: random.Random) -> Scalars:
    """Flags, sizes and tolerances. The routine may yet refuse them."""
    scalars: Scalars = {}
    given = [each for each in arguments(routine) if each.is_read and not each.shape]
    for each in given:
        if each.kind == "flag":
            scalars[each.name] = rng.choice(each.letters or "NT")
        elif each.kind == "i":
            scalars[each.name] = rng.choice(CHOICES.get(each.name, sizes))
        else:
            scalars[each.name] = rng.randrange(2) if each.kind == "logical" else 0.001
    n, m = scalars.get("n", 0), scalars.get("m", 0)
    if "ilo" in scalars and "side" in scalars and "trans" in scalars:
        n = m if scalars["side"] == "L" else n
    rules = REALS | {
        "ilo": 1,
        "ihi": n,
        "il": 1,
        "iu": rng.randint(min(n, 1), n),
        "mm": n,
        "nzc": n,
    }
    rules |= {name: max(scalars.get(name, 1), 1) for name in ("nb", "mb")}
    rules |= {"incx1": 1, "incx2": 1, "nrnk": -1}
    if "n1" in scalars:
        rules["n2"] = (m if scalars["side"] == "L" else n) - scalars["n1"]
    if routine[1:4] == "tpm":
        rules["l"] = min(scalars["l"], m if scalars["side"] == "L" else n)
    if routine.endswith("tgsja"):
        rules["l"] = min(scalars["l"], scalars["p"], n)
        rules["k"] = min(scalars["k"], m, n - rules["l"])
    return scalars | {name: value for name, value in rules.items() if name in scalars}


class Trial:
    """One routine with its flags and sizes. Each call gets the same input."""

    def __init__(self, routine: str, scalars: Scalars, extent: int, seed: int) -> None:
        self.routine, self.scalars, self.seed = routine, dict(scalars), seed
        self.arguments, self.extent = arguments(routine), extent
        # Room for the band that an LU factorization fills.
        self.rows = extent * (3 if "kl" in scalars else 2 if "bdsvdx" in routine else 1) + 2
        leads = [name for name in scalars if name.startswith("ld")]
        self.scalars |= {name: self.rows + 1 + index for index, name in enumerate(leads)}
        order = names(routine)
        self.sized = {order[at - 1]: name for at, name in enumerate(order) if name in LENGTHS}
        self.ample = 6 * extent * extent + 300 * extent + 5000

    def __str__(self) -> str:
        shown = (f"{k}={v}" for k, v in self.scalars.items() if k[:2] != "ld" and k not in LENGTHS)
        return f"{self.routine}({', '.join(shown)})"

    def length(self, argument: Argument, lengths: Scalars) -> int:
        if argument.name in self.sized:
            length = int(lengths[self.sized[argument.name]])
            return 8 if length < 0 else length
        if len(argument.shape) == 2:
            lead = self.scalars.get(argument.shape[0])
            return int(lead * (2 * self.extent + 8)) if lead else self.ample
        try:
            known = self.scalars | {"min": min, "max": max, "__builtins__": {}}
            return max(int(eval(argument.length or "unknown", known)), 1)
        except (NameError, SyntaxError, TypeError):
            return self.ample

    def fill(self, argument: Argument, values: Array, start: int) -> None:
        name, kind, lead = argument.name, argument.kind, self.scalars.get(argument.shape[0])
        if kind == "logical":
            values[:] = NOISE["s"][start : start + len(values)] > 0
        elif kind == "i" or name in ("scale", "lscale", "rscale"):
            constants = {"jpvt": 0, "iblock": 1, "isplit": self.scalars.get("n")}
            values[:] = constants.get(name, np.arange(1, len(values) + 1))
        elif len(argument.shape) == 2 and lead:
            matrix = values.reshape(-1, lead).T[: self.rows]
            matrix[:] = NOISE[kind][start : start + matrix.size].reshape(matrix.shape)
            if self.routine[1:3] in ("tr", "tg", "hs", "hg") and self.routine[3:] != "sja":
                matrix[:] = np.triu(matrix)
            if self.seed % 2 or self.routine[1] == "p":
                np.fill_diagonal(matrix, matrix.diagonal().real + self.extent)
        else:
            values[:] = NOISE[kind][start : start + len(values)] + 3 * (
                name in ("d", "r", "c", "s")
            )

    def call(
        self, lengths: Scalars, spoil: Callable[[Argument, Array], None] | None = None
    ) -> Outcome:
        """Raises a fault if the routine writes where it may not."""
        scalars, buffers, hidden = self.scalars | lengths, {}, []
        for index, each in enumerate(self.arguments):
            if each.kind == "flag":
                buffers[each.name] = np.full(2 * MARGIN + 1, ord(scalars.get(each.name, "?")), "u1")
                hidden.append(ctypes.c_size_t(1))
                continue
            length = self.length(each, lengths) if each.shape else 1
            buffers[each.name] = np.full(length + 2 * MARGIN, JUNK, DTYPES[each.kind])
            values = buffers[each.name][MARGIN:-MARGIN]
            if each.is_read and not each.shape:
                values[0] = scalars[each.name]
            elif each.is_read and each.name not in self.sized:
                self.fill(each, values, (self.seed * 31 + index) * 97 % 50_000)
                if spoil and each.kind in "sdcz":
                    spoil(each, values)
        before = {name: buffer.tobytes() for name, buffer in buffers.items()}
        addresses = [
            SELECTOR
            if each.name in SELECTORS and not each.shape
            else ctypes.c_void_p(buffers[each.name][MARGIN:].ctypes.data)
            for each in self.arguments
        ]
        complaint = self.run(32, addresses + hidden, lengths)
        for each in self.arguments:
            self.check(each, buffers[each.name], before[each.name])
        results = {name: buffer[MARGIN:-MARGIN] for name, buffer in buffers.items()}
        return Outcome(int(results["info"][0]), complaint, results)

    def check(self, argument: Argument, buffer: Array, before: bytes) -> None:
        after, margin = buffer.tobytes(), MARGIN * buffer.itemsize
        if after == before:
            return
        if after[:margin] != before[:margin] or after[-margin:] != before[-margin:]:
            raise FaultError(f"{self} writes outside {argument.name}")
        if not argument.is_written and not argument.shape:
            raise FaultError(f"{self} changes its input {argument.name}")
        if len(argument.shape) == 2 and argument.is_read:
            lead = self.scalars.get(argument.shape[0])
            if lead and (buffer[MARGIN:-MARGIN].reshape(-1, lead)[:, self.rows :] != JUNK).any():
                raise FaultError(f"{self} writes between the columns of {argument.name}")

    def ask(self, width: int) -> Outcome:
        """A query with integers of `width` bits, about matrices of zeros that take no memory."""
        scalars, values, hidden = self.scalars | self.lengths(-1), {}, []
        for each in self.arguments:
            dtype = np.dtype(
                f"i{width // 8}" if each.kind in ("i", "logical") else DTYPES[each.kind]
            )
            if each.kind == "logical" and each.shape:
                values[each.name] = np.arange(self.extent, dtype=dtype) % 2
            elif each.shape and each.name not in self.sized and "work" not in each.name:
                values[each.name] = np.frombuffer(vast_memory(), dtype, 1)
            else:
                value = scalars.get(each.name, 0)
                values[each.name] = np.full(
                    8, ord(value) if isinstance(value, str) else value, dtype
                )
            hidden += [ctypes.c_size_t(1)] * (each.kind == "flag")
        addresses = [ctypes.c_void_p(array.ctypes.data) for array in values.values()]
        complaint = self.run(width, addresses + hidden, "query")
        return Outcome(int(values["info"][0]), complaint, values)

    def run(self, width: int, addresses: list[Any], note: object) -> str:
        """Returns what the routine has printed. Three seconds of work end the process."""
        os.ftruncate(2, 0)
        os.lseek(2, 0, os.SEEK_SET)
        os.pwrite(PROGRESS, f"{self} {note}".ljust(400).encode(), 0)
        signal.setitimer(signal.ITIMER_VIRTUAL, 3)
        kit.LIBRARY[f"{self.routine}_{width}_"](*addresses)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return os.pread(2, 200, 0).decode()

    def lengths(self, value: int) -> Scalars:
        return dict.fromkeys(self.sized.values(), value)

    def is_refused(self, outcome: Outcome) -> bool:
        """Whether the routine finds fault with a flag or a size other than that of a workspace."""
        blamed = (
            self.arguments[-outcome.info - 1].name
            if -len(self.arguments) <= outcome.info < 0
            else "lwork"
        )
        return blamed not in LENGTHS and self.is_blamed(outcome)

    def is_blamed(self, outcome: Outcome) -> bool:
        """Whether the complaint is the routine's own, and not that of one that it calls."""
        stem = self.routine[1:].upper()
        own = (f"{name}," in outcome.complaint for name in (stem, ALIASES.get(stem, stem)))
        return outcome.info < 0 and any(own)


def query(trial: Trial) -> Outcome:
    """A routine that has no workspace to ask about does its work."""
    return trial.call(trial.lengths(-1))


def legal_trials(
    routine: str, sizes: Sequence[int], count: int, start: Callable[[Trial], Outcome] = query
) -> Iterator[tuple[Trial, Outcome]]:
    """Each with the outcome of `start`."""
    rng = random.Random(f"{routine}{sizes}")
    for _ in range(20 * count):
        trial = Trial(routine, draw_scalars(routine, sizes, rng), max(sizes), rng.randrange(999))
        outcome = start(trial)
        if not trial.is_refused(outcome):
            yield trial, outcome
            if not (count := count - 1):
                return


# Holds the call that is being made, for the parent of a process that dies in it.
PROGRESS = os.memfd_create("progress")


def faults(routines: Sequence[str], examine: Callable[[str], None]) -> list[str]:
    """Examines each routine in a child process, so that a crash or a hang stops no other."""
    found: list[str] = []
    start = 0
    while start < len(routines):
        source, sink = os.pipe()
        if not (child := os.fork()):
            try:
                work_apart(routines[start:], examine, sink)
            finally:
                os._exit(1)
        os.close(sink)
        with os.fdopen(source) as pipe:
            lines = pipe.read().splitlines()
        found += filter(None, lines)
        start += len(lines)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            end = "hangs" if status == -signal.SIGVTALRM else f"dies with status {status}"
            found.append(f"{os.pread(PROGRESS, 400, 0).decode().strip()} {end}")
            start += 1
    return found


def work_apart(routines: Sequence[str], examine: Callable[[str], None], sink: int) -> None:
    """Writes a line for each routine, which is empty if all is well."""
    faulthandler.disable()
    os.dup2(os.memfd_create("complaints"), 2)
    kit.LIBRARY.tenon_set_num_threads(1)
    for routine in routines:
        try:
            examine(routine)
            fault = ""
        except Exception as error:
            fault = str(error) if isinstance(error, FaultError) else f"{routine}: {error!r}"
        os.write(sink, (" ".join(fault.split()) + "\n").encode())
    os._exit(0)
