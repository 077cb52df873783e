"""Calls a LAPACKE function on arrays that end at an inaccessible page."""

import ctypes
import mmap
from dataclasses import dataclass
from functools import cache
from typing import Any

import lapacke_problems as problems
import numpy as np
from kit import LIBRARY, TYPES, Array
from lapacke_table import QUERIED, SIGNATURES, Operand, Shape, needs_of

ROW_MAJOR, COLUMN_MAJOR = 101, 102
SLOT_BYTES = 1 << 25
LIBC = ctypes.CDLL(None)
# An output that is not in the table is at most this long.
LONG = 6000
# No routine computes these: a NaN with a payload, and a number.
POISON = np.array([0x7FFC_DEAD_0000_0000], "u8").view("f8")[0]
FILLER = -1234.5


class Pair(ctypes.Structure):
    """A complex number as an argument."""

    _fields_ = (("re", ctypes.c_float), ("im", ctypes.c_float))


class WidePair(ctypes.Structure):
    _fields_ = (("re", ctypes.c_double), ("im", ctypes.c_double))


BY_VALUE: dict[str, Any] = {
    "s": ctypes.c_float,
    "d": ctypes.c_double,
    "c": lambda x: Pair(x, x / 2),
    "z": lambda x: WidePair(x, x / 2),
    # The register, or the place on the stack, is the same for both widths.
    "i": ctypes.c_int64,
    "x": lambda x: ctypes.c_char(x.encode()),
}


@cache
def selector(precision: str) -> Any:
    """Selects about half of the eigenvalues, by the first digits of their real parts."""
    real = ctypes.POINTER(ctypes.c_float if precision in "sc" else ctypes.c_double)
    return ctypes.CFUNCTYPE(ctypes.c_int64, real)(lambda value: value[0] % 2 < 1)


@cache
def slot(name: str) -> Array:
    pages = mmap.mmap(-1, SLOT_BYTES + mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    memory = np.frombuffer(pages, "u1")
    end = ctypes.c_void_p(memory.ctypes.data + SLOT_BYTES)
    assert LIBC.mprotect(end, mmap.PAGESIZE, 0) == 0
    return memory[:SLOT_BYTES]


def guarded(name: str, dtype: str, count: int) -> Array:
    return slot(name)[SLOT_BYTES - count * np.dtype(dtype).itemsize :].view(dtype)


def places(shape: Shape, by_rows: bool, padding: int) -> tuple[Array, int]:
    """The offset of each entry, and the leading dimension. An entry that has none gets -1."""
    rows, columns = shape.mask.shape
    i, j = np.indices((rows, columns))
    if shape.storage == "vector":
        return i * shape.step, 0
    if shape.storage == "packed":
        stored = shape.mask | shape.diagonal
        counted = stored.ravel("C" if by_rows else "F").cumsum()
        return counted.reshape(stored.shape, order="C" if by_rows else "F") * stored - 1, 0
    lead = max(columns if by_rows else rows, 1) + padding * (shape.storage == "full")
    return (i * lead + j if by_rows else i + j * lead), lead


def read_entries(operand: Operand) -> Array:
    read = np.zeros_like(operand.shape.mask)
    for mask in operand.read:
        common = tuple(slice(size) for size in np.minimum(mask.shape, read.shape))
        read[common] |= mask[common]
    return read


@dataclass
class Style:
    layout: int = COLUMN_MAJOR
    is_work: bool = False
    width: int = 32
    padding: int = 0
    is_gentle: bool = False
    """Numbers stand where the others have poison, and unused arrays are there."""


@dataclass
class Outcome:
    info: Any
    arrays: dict[str, Array]
    """The same in both layouts. What the call has left alone, and was not given, is zero."""
    trespasses: list[str]


class Problem:
    def __init__(self, routine: str, drawn: dict[str, Any]) -> None:
        self.routine, self.drawn = routine, drawn
        self.plain = SIGNATURES[routine].parameters
        pivots = problems.integers(routine, "ipiv", drawn, LONG)
        self.needs = needs_of(routine, drawn | {"ipiv": pivots, "lwork": 0})
        self.reads = {name: read_entries(each) for name, each in self.needs.operands.items()}
        rng = np.random.default_rng(len(str(drawn)))
        self.values: dict[str, Array] = {}
        for name, each in self.plain.items():
            operand = self.needs.operands.get(name)
            is_matrix = operand is not None and operand.shape.storage != "vector"
            if each.is_pointer and each.kind in "sdcz":
                size = operand.shape.mask.shape if operand and is_matrix else LONG
                noise = rng.uniform(-1, 1, size)
                noise = noise + 1j * rng.uniform(-1, 1, size) if each.kind in "cz" else noise
                if operand and is_matrix:
                    self.values[name] = problems.matrix(routine, name, drawn, operand.shape, noise)
                else:
                    self.values[name] = problems.numbers(routine, name, drawn, noise)
            elif each.is_pointer and each.kind == "i":
                self.values[name] = problems.integers(routine, name, drawn, LONG)
            elif each.is_pointer and each.kind == "x":
                self.values[name] = np.array([ord(drawn[name])])

    def function(self, style: Style) -> Any:
        return LIBRARY[f"LAPACKE_{self.routine}{'_work' * style.is_work}_{style.width}"]

    def invoke(self, style: Style, arguments: dict[str, Any]) -> Any:
        signature = SIGNATURES[self.routine + "_work" * style.is_work]
        listed: list[Any] = [style.layout] * signature.has_layout
        for name, each in signature.parameters.items():
            value = arguments[name]
            if each.kind == "f":
                listed.append(selector(self.routine[0]))
            elif each.is_pointer:
                listed.append(None if value is None else ctypes.c_void_p(value.ctypes.data))
            else:
                listed.append(BY_VALUE[each.kind](value))
        function, integer = self.function(style), getattr(ctypes, f"c_int{style.width}")
        function.restype = integer if signature.result == "i" else BY_VALUE[signature.result]
        return function(*listed)

    def dtype(self, kind: str, style: Style) -> str:
        return {"i": f"i{style.width // 8}", "x": "u1"}.get(kind) or TYPES[kind]

    def lay_out(self, style: Style) -> tuple[dict[str, Any], dict[str, Array]]:
        """The arguments but for workspaces, and where the entries of the operands are."""
        arguments, offsets, names = dict(self.drawn), {}, list(self.plain)
        by_rows = style.layout == ROW_MAJOR
        for name, values in self.values.items():
            each, operand = self.plain[name], self.needs.operands.get(name)
            dtype, filler = self.dtype(each.kind, style), FILLER if style.is_gentle else POISON
            if operand is None or (name in ("t", "tb") and operand.shape.storage == "vector"):
                arguments[name] = guarded(name, dtype, len(values))
                arguments[name][:] = values
                continue
            offsets[name], lead = places(operand.shape, by_rows, style.padding)
            is_vector = operand.shape.storage == "vector"
            is_absent = not (operand.is_used or style.is_gentle or is_vector)
            if operand.shape.storage == "full":
                arguments[names[names.index(name) + 1]] = 1 if is_absent and by_rows else lead
            # The table gives only what is read of a vector.
            is_long = is_vector and not (each.is_const and operand.is_used)
            count = LONG if is_long else offsets[name].max(initial=-1) + 1
            memory = guarded(name, dtype, max(count, 0 if by_rows else lead * operand.shape.room))
            memory[:count], memory[count:] = filler, 0
            read = self.reads[name]
            memory[offsets[name][read]] = (values[: len(read), None] if is_vector else values)[read]
            arguments[name] = None if is_absent else memory
        return arguments, offsets

    def add_workspaces(self, style: Style, arguments: dict[str, Any]) -> None:
        """Of exactly the size that the table, or else a query, gives."""
        work = SIGNATURES[self.routine + "_work"].parameters
        names, sizes = list(work), dict.fromkeys(work, QUERIED) | self.needs.sizes
        own = [name for name in names if name not in self.plain]
        lengths = {names[names.index(n) - 1]: n for n in own if n[0] == "l" and n[1] != "d"}
        spaces = {name: self.dtype(work[name].kind, style) for name in own if name[0] != "l"}
        arguments |= {name: sizes[name] for name in own if name.startswith("ld")}
        arguments |= {name: np.zeros(2, dtype) for name, dtype in spaces.items()}
        arguments |= {length: max(sizes[name], -1) for name, length in lengths.items()}
        if any(sizes[name] < 0 for name in spaces):
            assert self.invoke(style, arguments) == 0, "the query failed"
        for name, dtype in spaces.items():
            answer = int(arguments[name].real.max()) - QUERIED
            size = max(sizes[name] + answer * (sizes[name] < 0), 1)
            arguments[name] = guarded(name, dtype, size)
            arguments[name][:] = 0
            arguments[lengths.get(name, "")] = size
        for name, (space, _, _) in self.needs.results.items():
            if self.drawn.get("jobu") == "C":
                arguments[space][0] = self.values[name][0].real

    def run(self, style: Style) -> Outcome:
        arguments, offsets = self.lay_out(style)
        given = {name: arguments[name] for name in self.values if arguments[name] is not None}
        before = {name: memory.copy() for name, memory in given.items()}
        arguments |= {name: None for name, each in self.plain.items() if each.kind == "f"}
        if style.is_work:
            self.add_workspaces(style, arguments)
        outcome = Outcome(self.invoke(style, arguments), {}, [])
        for name, (space, first, count) in self.needs.results.items() if style.is_work else ():
            given[name][:count] = arguments[space][first : first + count]
        for name, memory in given.items():
            bits = f"V{memory.itemsize}"
            changed = memory.view(bits) != before[name].view(bits)
            operand = self.needs.operands.get(name)
            if operand is None or operand.shape.storage == "vector":
                outcome.arrays[name] = np.where(changed, memory, 0)
                continue
            allowed = offsets[name][operand.shape.mask & operand.is_used]
            is_known = self.reads[name][operand.shape.mask & operand.is_used] | changed[allowed]
            if operand.is_used:
                outcome.arrays[name] = np.where(is_known, memory[allowed], 0)
            changed[allowed] &= not operand.is_written
            if operand.shape.room and style.layout == COLUMN_MAJOR:
                changed[allowed.max(initial=-1) + 1 :] = False
            if changed.any():
                outcome.trespasses.append(f"{name} at {np.flatnonzero(changed)}")
        return outcome
