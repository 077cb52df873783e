"""Writes the sparse solvers' C header and Fortran module, from src/abi/cel."""

import itertools
import re
import textwrap
from dataclasses import replace

from c_headers import NOTICE, TENON_TYPES, header, item
from exports import ROOT, Export, Parameter, fields

SUBJECT = "CEL: Tenon's sparse solvers. docs/sparse-api.md is the manual."
C_OPENING = f"""{SUBJECT}
 * Functions return CEL_SUCCESS or another status. Names with _f are for single precision, with _z
 * and _c for double and single complex, and with _64 for 64-bit indices. Callbacks must neither
 * throw nor longjmp."""
SCALARS = {"": "f64", "_f": "f32", "_z": "C64", "_c": "C32"}
HANDLES = [f"cel_{kind}{suffix}" for kind in ("matrix", "solver") for suffix in SCALARS]
FORTRAN_TYPES = {
    "c_int": "integer(c_int)",
    "i32": "integer(c_int32_t)",
    "i64": "integer(c_int64_t)",
    "f32": "real(c_float)",
    "f64": "real(c_double)",
    "C32": "complex(c_float_complex)",
    "C64": "complex(c_double_complex)",
}
OPTIONAL = {"options", "result", "diagonal", "monitor"}
FORTRAN_OPENING = f"""\
! {SUBJECT}
! Each name is generic over precision and index kind. Leave out an argument where C passes null.
! {NOTICE}
module cel
  use, intrinsic :: iso_c_binding
  implicit none
"""
LAST_ERROR = """\
  ! Why this thread's last call that failed did so.
  function cel_last_error() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    integer :: length
    interface
      type(c_ptr) function in_c() bind(c, name="cel_last_error")
        import
      end function
    end interface
    call c_f_pointer(in_c(), letters, [huge(length)])
    length = 0
    do while (letters(length + 1) /= c_null_char)
      length = length + 1
    end do
    allocate (character(length) :: message)
    message = transfer(letters(:length), message)
  end function
"""


def family(export: Export) -> str:
    return re.sub(r"(_[fzc])?(_64)?$", "", export.symbol)


def concrete(export: Export) -> Export:
    """With the types that its suffix stands for, and its documentation if it has no suffix."""
    suffix = export.symbol.removeprefix(family(export))
    precision = suffix.removesuffix("_64")

    def resolve(type_: str) -> str:
        type_ = re.sub(r"(\w+)<T>", lambda name: f"cel_{name[1].lower()}{precision}", type_)
        type_ = re.sub(r"\bT\b", SCALARS[precision], type_)
        return re.sub(r"\bI\b", "i64" if "64" in suffix else "i32", type_)

    parameters = tuple(replace(one, type=resolve(one.type)) for one in export.parameters)
    return replace(export, parameters=parameters, doc="" if suffix else export.doc)


def c_header(types: str, exports: list[Export]) -> str:
    symbols = {export.symbol for export in exports}
    items = [
        re.sub(r"\bC(32|64)\b", lambda name: TENON_TYPES[name[0]], types),
        *(f"pub struct {handle};" for handle in HANDLES),
    ]
    for export in exports:
        wide = f"{export.symbol}_64" * (f"{export.symbol}_64" in symbols)
        doc = "\n/// ".join(textwrap.wrap(export.doc, 96))
        items.append(item(export, export.symbol, TENON_TYPES, wide, doc))
    text = header("cel.h", C_OPENING, "tenon/types.h", items)
    # Only a comment starts a paragraph.
    return re.sub(r"(?m)^(#define CEL.*|.*\);)\n\n(?=#define CEL|int |typedef int )", r"\1\n", text)


def comment(doc: str) -> list[str]:
    return textwrap.wrap(doc, 110, initial_indent="! ", subsequent_indent="! ")


def indented(lines: list[str]) -> list[str]:
    return [f"  {line}".rstrip() for line in lines]


def declaration(routine: str, parameter: Parameter) -> str:
    name, (*pointers, type_) = parameter.name, parameter.type.split()
    is_size = routine.startswith("cel_matrix_sizes") and type_ in FORTRAN_TYPES
    is_optional = name in OPTIONAL or (name == "apply" and "preconditioner" in routine)
    # Rows and columns select the index kind, so they cannot be left out.
    optional = ", optional" * (is_optional or (is_size and name == "entries"))
    if type_.startswith(("cel_apply", "cel_monitor")):
        return f"procedure({type_}){optional} :: {name}"
    if type_ == "c_void":
        return f"type(c_ptr), value :: {name}"
    if type_ == "c_char":
        return f"character(kind=c_char), intent(in) :: {name}(*)"
    kind = FORTRAN_TYPES.get(type_, f"type({type_})")
    if len(pointers) == (type_ in HANDLES):
        return f"{kind}, value :: {name}"
    is_array = type_ in FORTRAN_TYPES and not is_size
    intent = "in" if pointers[0] == "*const" else "inout" if is_array else "out"
    # A generic call goes by rank, and vectors come as the columns of a matrix.
    shape = "(1, *)" if name == "vectors" else "(*)" * is_array
    return f"{kind}, intent({intent}){optional} :: {name}{shape}"


def function(name: str, parameters: tuple[Parameter, ...], binding: str = "") -> list[str]:
    names = ", ".join(parameter.name for parameter in parameters)
    *first, last = textwrap.wrap(f"integer(c_int) function {name}({names})", 100)
    body = ["import", *(declaration(name, parameter) for parameter in parameters)]
    opening = [*(f"{line} &" for line in first), f"{'    ' * bool(first)}{last} bind(c{binding})"]
    return [*opening, *indented(body), "end function"]


def with_fortran_path(export: Export) -> list[str]:
    """A function that takes a blank-padded string for its first argument."""
    others = export.parameters[1:]
    names = ", ".join(parameter.name for parameter in others)
    body = [
        "character(*), intent(in) :: path",
        *(declaration(export.symbol, parameter) for parameter in others),
        "interface",
        *indented(function("in_c", export.parameters, f', name="{export.symbol}"')),
        "end interface",
        f"status = in_c(trim(path)//c_null_char, {names})",
    ]
    opening = f"integer(c_int) function {export.symbol}(path, {names}) result(status)"
    return [opening, *indented(body), "end function", ""]


def fortran_types(types: str) -> list[str]:
    lines: list[str] = []
    for line in map(str.strip, types.splitlines()):
        if doc := re.fullmatch(r"/// (.*)", line):
            is_inside = sum("bind(c) ::" in seen for seen in lines) > lines.count("end type")
            lines += [f"  ! {doc[1]}"] if is_inside else ["", f"! {doc[1]}"]
        elif constant := re.fullmatch(r"pub const (\w+): c_int = (\d+);", line):
            lines.append(f"integer(c_int), parameter :: {constant[1]} = {constant[2]}")
        elif struct := re.fullmatch(r"pub struct (\w+) \{", line):
            lines.append(f"type, bind(c) :: {struct[1]}")
        elif field := re.fullmatch(r"pub (\w+): (\w+),", line):
            lines.append(f"  {FORTRAN_TYPES[field[2]]} :: {field[1]} = 0")
        elif line == "}":
            lines.append("end type")
        elif callback := re.match(r"pub type (\w+) = .*fn\((.*)\) ->", line):
            parameters = tuple(Parameter(*pair, False) for pair in fields(callback[2]).items())
            interface = function(callback[1], parameters)
            lines += ["abstract interface", *indented(interface), "end interface"]
    for handle in HANDLES:
        address = "  type(c_ptr) :: address = c_null_ptr"
        lines += ["", f"type, bind(c) :: {handle}", address, "end type"]
    return lines[1:]


def fortran_module(types: str, exports: list[Export]) -> str:
    lines, procedures = fortran_types(types), []
    for name, group in itertools.groupby(exports, family):
        members = list(group)
        if name == "cel_last_error":
            continue
        body = []
        for member in members:
            if any(parameter.name == "path" for parameter in member.parameters):
                body.append(f"module procedure {member.symbol}")
                procedures += with_fortran_path(member)
            else:
                body += function(member.symbol, member.parameters)
        lines += ["", *comment(members[0].doc), f"interface {name}", *indented(body)]
        lines.append("end interface")
    whole = [FORTRAN_OPENING, *indented(lines), "", "contains", "", *indented(procedures)]
    return "\n".join(whole) + f"\n{LAST_ERROR}end module\n"


def generate(exports: list[Export]) -> dict[str, str]:
    types = (ROOT / "src/abi/cel/types.rs").read_text()
    types = types[types.index("\n///") :]
    ours = [concrete(export) for export in exports if export.module == "cel"]
    return {
        "include/cel.h": c_header(types, ours),
        "include/cel.f90": fortran_module(types, ours),
    }
