"""Reads LAPACKE's signatures and its table. Shapes become masks, made from their definitions."""

import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from kit import ROOT, Array, call, zeros

TWINS = {"he": "sy", "hp": "sp", "hb": "sb", "hf": "sf", "un": "or", "up": "op"}
TWINS |= {"lanhe": "lansy", "laghe": "lagsy"}
QUERIED = -(1 << 62)
LETTERS = {"float": "s", "double": "d", "lapack_complex_float": "c", "lapack_complex_double": "z"}
LETTERS |= {"lapack_int": "i", "lapack_logical": "i", "char": "x"}


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    """s, d, c, z, i for an integer, x for a letter, or f for a function."""
    is_pointer: bool
    is_const: bool


@dataclass(frozen=True)
class Signature:
    result: str
    has_layout: bool
    parameters: dict[str, Parameter]

    def position(self, name: str) -> int:
        return list(self.parameters).index(name) + 1 + self.has_layout


def read_signatures() -> dict[str, Signature]:
    header = " ".join((ROOT / "include/tenon/lapacke_routines.h").read_text().split())
    found = {}
    for result, function, text in re.findall(r"LAPACKE\((\w+), (\w+), \(([^()]*)\)", header):
        parameters = {
            name: Parameter(name, LETTERS.get(kind, "f"), bool(star), bool(const))
            for const, kind, star, name in re.findall(r"(const )?(\w+) (\*?)(\w+)", text)
        }
        has_layout = parameters.pop("matrix_layout", None) is not None
        found[function] = Signature(LETTERS.get(result, ""), has_layout, parameters)
    for function, work in list(found.items()):
        plain = {name: each for name, each in work.parameters.items() if not name.endswith("work")}
        found.setdefault(function.removesuffix("_work"), replace(work, parameters=plain))
    return found


def family(routine: str) -> str:
    return re.sub(f"^({'|'.join(TWINS)})", lambda start: TWINS[start[0]], routine[1:])


def read_clauses() -> dict[str, list[str]]:
    text = re.sub(r"(?m)^#.*", "", (ROOT / "lapacke/routines.txt").read_text())
    found: dict[str, list[str]] = {}
    for families, clauses in re.findall(r"(?m)^([^:\n]+):(.*)", re.sub(r"\n +", " ", text)):
        for name in families.split():
            found.setdefault(name, []).extend(clause.strip() for clause in clauses.split(";"))
    return found


SIGNATURES = read_signatures()
CLAUSES = read_clauses()
ROUTINES = [name.removesuffix("_work") for name in SIGNATURES if name.endswith("_work")]


@dataclass
class Shape:
    mask: Array
    diagonal: Array
    """Where the matrix has its main diagonal."""
    storage: str = "full"
    step: int = 1
    room: int = 0


def where(m: int, n: int, test: Any, diagonal: Any = lambda i, j: i == j) -> Shape:
    i, j = np.indices((max(m, 0), max(n, 0)))
    return Shape(test(i, j), diagonal(i, j))


def general(m: int, n: int) -> Shape:
    return where(m, n, lambda i, j: i >= 0)


def vector(n: int, step: int = 1) -> Shape:
    return replace(
        where(n, 1, lambda i, j: i >= 0, lambda i, j: i < 0), storage="vector", step=step
    )


def trapezoid(uplo: str, diag: str, m: int, n: int) -> Shape:
    return where(m, n, lambda i, j: (j - i if uplo == "U" else i - j) >= (diag == "U"))


def band(m: int, n: int, kl: int, ku: int, fill: int = 0, diag: str = "N") -> Shape:
    main = fill + ku

    def stored(i: Array, j: Array) -> Any:
        row = i - main + j
        return (i >= fill) & (row >= 0) & (row < m) & ((i != main) | (diag == "N"))

    return where(main + kl + 1, n, stored, lambda i, j: i == main)


def triangular_band(uplo: str, diag: str, n: int, kd: int) -> Shape:
    return band(n, n, kd * (uplo == "L"), kd * (uplo == "U"), diag=diag)


def rfp(transr: str, uplo: str, diag: str, n: int) -> Shape:
    """LAPACK itself shows where the diagonal goes."""
    identity, rows = zeros("d", n + 1 - n % 2, (n + 1) // 2), max(n, 1)
    identity = identity if transr == "N" else zeros("d", *identity.T.shape)
    call("dtrttf", "N" if transr == "N" else "T", uplo, n, np.eye(rows, order="F"), rows, identity)
    return Shape((identity == 0) | (diag == "N"), identity == 1, "rfp")


def cut(shape: Shape, axis: int, first: int, end: int) -> Shape:
    index = np.indices(shape.mask.shape)[axis]
    return replace(shape, mask=shape.mask & (index >= first) & (index < end))


SHAPES: dict[str, Any] = {
    "general": general,
    "vector": vector,
    "strided": lambda n, step: vector(n, abs(step)),
    "over": lambda m, n, offset: where(m, n, lambda i, j: j - i >= offset),
    "under": lambda m, n, offset: where(m, n, lambda i, j: i - j >= offset),
    "diagonal": lambda n: where(n, n, lambda i, j: i == j),
    "trapezoid": trapezoid,
    "triangle": lambda uplo, n: trapezoid(uplo, "N", n, n),
    "part": lambda uplo, m, n: trapezoid(uplo, "N", m, n) if uplo in "UL" else general(m, n),
    "offdiagonal": lambda uplo, n: cut(vector(n), 0, uplo == "U", n - (uplo == "L")),
    "block_triangles": lambda nb, n, groups: where(nb, n * groups, lambda i, j: i <= j % n % nb),
    "band": band,
    "band_under_fill": lambda m, n, kl, ku: band(m, n, kl, ku, fill=kl),
    "triangular_band": triangular_band,
    "half_band": lambda uplo, n, kd: triangular_band(uplo, "N", n, kd),
    "packed": lambda shape: replace(shape, storage="packed"),
    "rfp": rfp,
    "turned": lambda turns, shape: Shape(shape.mask.T, shape.diagonal.T) if turns else shape,
    "in_rows": lambda first, end, shape: cut(shape, 0, first, end),
    "in_columns": lambda first, end, shape: cut(shape, 1, first, end),
    "with_room_for": lambda columns, shape: replace(shape, room=columns),
    "last_row": lambda ipiv, k1, k2, incx: max(k2, *ipiv[k1 - 1 :: abs(incx)][: k2 - k1 + 1]),
}


@cache
def compiled(expression: str) -> Any:
    """From the table's C to Python, the innermost parentheses first."""
    text = re.sub(r"(!?)(\w+)=(\w+)", r"(\1\2 in '\3')", expression)
    for old, new in {"&&": "and", "||": "or", "!": "not ", "/": "//"}.items():
        text = text.replace(old, new)
    text = f"({text})"
    while inner := re.search(r"\(([^()]*)\)", text):
        listed = re.sub(r"([^,?]*)\?([^:]*):([^,]*)", r"\2 if \1 else \3", inner[1])
        text = text.replace(inner[0], "{" + listed.replace(",", ";") + "}")
    return compile(text.translate(str.maketrans("{};", "(),")), expression, "eval")


@dataclass
class Operand:
    shape: Shape
    """All that the routine may touch."""
    is_used: bool
    is_written: bool
    read: list[Array] = field(default_factory=list)


@dataclass
class Needs:
    """What the table says of one call."""

    operands: dict[str, Operand] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    """Of workspaces, and of `ldwork`. One that a query adds to starts from QUERIED."""
    results: dict[str, tuple[str, int, int]] = field(default_factory=dict)
    """The workspace, the offset and the count of each, such as `superb`."""


ARRAY = re.compile(r"([<>]?)([\w ]+?)(?:\[(.*?)\]| (\w+\(.*?\)))(?: if (.*?))?(?: read if (.*))?")
RESULT = re.compile(r"(\w+)\[(.*)\] from (\w+)(?:\+(\d))?(?: if (.*))?")


def needs_of(routine: str, arguments: dict[str, Any]) -> Needs:
    plain, work = SIGNATURES[routine].parameters, SIGNATURES[routine + "_work"].parameters
    names = (
        SHAPES | arguments | {"complex": routine[0] in "cz", "is_row_major": 0, "queried": QUERIED}
    )
    needs = Needs()

    def value(expression: str | None) -> Any:
        return eval(compiled(expression), names) if expression else True

    def add(name: str, mark: str, shape: Shape, is_used: bool, is_read: bool) -> None:
        if name not in needs.operands or (is_used and not needs.operands[name].is_used):
            needs.operands[name] = Operand(shape, is_used, mark != "<" and not work[name].is_const)
        if is_used and mark != ">" and is_read:
            needs.operands[name].read.append(shape.mask)

    for clause in CLAUSES.get(family(routine), []):
        if found := re.fullmatch(r"(\w+) = (.*)", clause):
            names[found[1]] = needs.sizes[found[1]] = value(found[2])
        elif (found := RESULT.fullmatch(clause)) and found[3] in work and value(found[5]):
            needs.results[found[1]] = (found[3], int(found[4] or 0), value(found[2]))
        elif not re.search(" from | into ", clause) and (found := ARRAY.fullmatch(clause)):
            mark, listed, sizes, call_of_shape, used, read = found.groups()
            for name in (name for name in listed.split() if name in work):
                shape = value(sizes or call_of_shape)
                if name not in plain:
                    needs.sizes.setdefault(name, shape if value(used) else 1)
                elif work[name].is_pointer and work[name].kind != "i":
                    if sizes:
                        shape = general(*shape) if isinstance(shape, tuple) else vector(shape)
                    add(name, mark, shape, bool(value(used)), value(read))
    return needs
