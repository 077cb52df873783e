"""Reads the arguments of LAPACK's routines from the reference's declarations and documentation."""

import functools
import re
from dataclasses import dataclass

import reference_source

FILES = reference_source.fortran_files()
TYPES = {
    "DOUBLEPRECISION": "d",
    "COMPLEX*16": "z",
    "COMPLEX": "c",
    "REAL": "s",
    "INTEGER": "i",
    "LOGICAL": "logical",
    "CHARACTER": "flag",
}
DECLARATION = re.compile(
    rf"^({'|'.join(map(re.escape, TYPES))})(\(KIND=WP\)|\*\d|\*?\(\*\))?(?:.*::)?(.*)", re.MULTILINE
)
DOCUMENTATION = re.compile(r"\\param ?\[([a-z, ]+)\] +(\w+)(.*?)\\endverbatim", re.DOTALL)
# A length that is a formula, and that no condition follows.
LENGTH = re.compile(r"array,? +dimension *(\([\w ()*/+,-]+\))\.? *\n(?![*!> ]*(if|when|where)\b)")
LENGTHS = {"lwork", "lrwork", "liwork", "lzwork", "lcwork", "tsize", "ltb", "lhous", "lhous2"}


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str
    is_read: bool
    is_written: bool
    # Its declared extents, such as ("lda", "*"). A scalar has none.
    shape: tuple[str, ...]
    # What the documentation gives: a flag's letters, and a formula for the length of a vector.
    letters: str
    length: str | None


def code(text: str) -> str:
    """A statement on each line, without blanks or comments."""
    text = re.sub(r"^[*Cc#].*|!.*", "", text, flags=re.MULTILINE)
    return re.sub(r"\s*\n     [^ 0\n]|&\s*| ", "", text).upper()


@functools.cache
def arguments(routine: str) -> tuple[Argument, ...]:
    """Empty for a function."""
    text = FILES[routine].read_text(errors="replace")
    statements = code(text)
    if not (head := re.search(rf"SUBROUTINE{routine.upper()}\((.*)\)", statements)):
        return ()
    declared: dict[str, tuple[str, tuple[str, ...]]] = {}
    for type_, suffix, names in DECLARATION.findall(statements):
        kind = TYPES[type_]
        if "WP" in suffix and routine[0] in "dz":
            kind = {"s": "d", "c": "z"}[kind]
        for name, extents in re.findall(r"(\w+)(?:\(([^()]*)\))?", names.lower()):
            declared.setdefault(name, (kind, tuple(extents.split(",")) if extents else ()))
    documented = {name.lower(): (use, about) for use, name, about in DOCUMENTATION.findall(text)}

    def argument(name: str) -> Argument:
        kind, shape = declared[name]
        use, about = documented.get(name, ("in,out", ""))
        letters = "".join(sorted(set(re.findall(r"'(\w)'", about))))
        length = LENGTH.search(about.lower())
        formula = length[1] if length and len(shape) == 1 else None
        return Argument(name, kind, "in" in use, "out" in use, shape, letters, formula)

    return tuple(map(argument, head[1].lower().split(",")))


def names(routine: str) -> list[str]:
    return [argument.name for argument in arguments(routine)]
