"""Writes the Fortran module: explicit interfaces for BLAS and the factorizations."""

import textwrap

from c_headers import NOTICE, blas_routines
from exports import Export, Parameter, statuses

TYPES = {
    "c_char": "character(kind=c_char)",
    "i32": "integer(tenon_int)",
    "c_int": "integer(c_int)",
    "i64": "integer(c_int64_t)",
    "f32": "real(c_float)",
    "f64": "real(c_double)",
    "C32": "complex(c_float)",
    "C64": "complex(c_double)",
}
IS_WIDE = "bit_size(0) == 64"
FACTORIZATIONS = ("potrf", "getrf", "geqrf")

STATUSES = "".join(
    f"  ! {doc}\n  integer(c_int), parameter :: {name.lower()} = {value}\n"
    for doc, name, value in statuses()
)

OPENING = f"""\
! Interfaces to Tenon's BLAS, its factorizations, its matrix functions and its own controls.
! {NOTICE}
module tenon
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_float, c_int, c_int64_t
  implicit none

  ! The kind of default integers, which -fdefault-integer-8 widens.
  integer, parameter :: tenon_int = merge(c_int64_t, c_int, {IS_WIDE})
  ! Its symbol tells the library that width, for the routines that are called as plain externals.
  integer(c_int) :: tenon_width_mark = 0
  bind(c, name='tenon_default_integer_' // merge('64', '32', {IS_WIDE})) :: tenon_width_mark

{STATUSES}
  interface
    integer(c_int) function tenon_get_num_threads() bind(c)
      import
    end function

    subroutine tenon_set_num_threads(threads) bind(c)
      import
      integer(c_int), value :: threads
    end subroutine

    integer(c_int) function tenon_set_verbose(verbose) bind(c)
      import
      integer(c_int), value :: verbose
    end function
"""


def variable(routine: str, parameter: Parameter) -> str:
    """The routines that make rotations write through plain scalars."""
    is_scalar = routine.endswith(("rotg", "rotmg")) and parameter.name != "param"
    return parameter.name + "(*)" * (parameter.is_array and not is_scalar)


def interface(name: str, export: Export) -> str:
    """A routine of Tenon's own is a C function: it takes sizes by value."""
    is_own = name.startswith("tenon_")
    groups: dict[str, list[str]] = {}
    for parameter in export.parameters:
        access, _, type_ = parameter.type.rpartition(" ")
        declaration = TYPES[type_] + {"*const": ", intent(in)", "*mut": "", "": ", value"}[access]
        own_variable = parameter.name + "(*)" * bool(access)
        groups.setdefault(declaration, []).append(
            own_variable if is_own else variable(name, parameter)
        )
    kind = "function" if export.result else "subroutine"
    prefix = f"{TYPES[export.result]} " if export.result else ""
    names = ", ".join(parameter.name for parameter in export.parameters)
    symbol = f"name='{name}_' // merge('64_', '   ', {IS_WIDE})"
    binding = " bind(c)" if is_own else f" &\n        bind(c, {symbol})"
    lines = [
        *textwrap.wrap(export.doc, 120, initial_indent="! ", subsequent_indent="! "),
        " &\n        ".join(textwrap.wrap(f"{prefix}{kind} {name}({names})", 100)) + binding,
        "  import",
        *(f"  {declaration} :: {', '.join(group)}" for declaration, group in groups.items()),
        f"end {kind}",
    ]
    return "".join(f"    {line}\n" for line in lines)


def generate(exports: list[Export], lapack: set[str]) -> dict[str, str]:
    routines = blas_routines(exports, lapack)
    routines |= {n: e for e in exports if (n := e.fortran_name) and n[1:] in FACTORIZATIONS}
    routines |= {e.symbol: e for e in exports if e.module == "matfun"}
    # Fortran has no arrays of addresses to give to a batch.
    interfaces = [interface(name, e) for name, e in routines.items() if not name.endswith("_batch")]
    return {
        "include/tenon.f90": "\n".join([OPENING, *interfaces]) + "  end interface\nend module\n"
    }
