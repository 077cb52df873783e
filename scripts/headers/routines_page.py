"""Writes the page that lists the native routines."""

from c_headers import NOTICE
from exports import Export

SECTIONS = {
    "level1": "BLAS level 1",
    "level2": "BLAS level 2",
    "level3": "BLAS level 3",
    "batch": "Batches",
    "matcopy": "Matrix copies",
    "lapack": "LAPACK",
}
OPENING = """\
<!-- {notice} -->
# Routines

A *native* routine is Tenon's own code, written in Rust. To see whether a call is native, run the
program with `TENON_VERBOSE=1`, which logs only native routines.

The {native} routines on this page are native. So are `xerbla`, `xerbla_array`, `cblas_xerbla`,
`lsame`, `lsamen`, `second`, `dsecnd`, and [MKL's direct calls and services](mkl.md).

The other {reference} routines of LAPACK and its test-matrix library come from the reference
LAPACK 3.12.1, which the cargo feature `full-lapack` compiles in. They call the native routines for
their BLAS operations and factorizations. That feature also adds Tenon's own version of LAPACKE.

Every routine is exported in [every spelling and both integer widths](c-and-fortran.md#names).
"""


def generate(exports: list[Export], reference_symbols: set[str]) -> dict[str, str]:
    symbols = {export.symbol for export in exports}
    native = {name: export for export in exports if (name := export.fortran_name)}
    reference = {symbol[:-1] for symbol in reference_symbols if symbol.endswith("_")} - set(native)
    count = sum(export.module in SECTIONS for export in native.values())
    lines = [OPENING.format(notice=NOTICE, native=count, reference=len(reference))]
    for module, title in SECTIONS.items():
        rows: dict[tuple[str, bool], list[str]] = {}
        for name, export in native.items():
            if export.module == module:
                has_cblas = bool({f"cblas_{name}_32", f"cblas_{name}_sub_32"} & symbols)
                rows.setdefault((export.doc, has_cblas), []).append(f"`{name}`")
        lines += [f"## {title}\n", "| Routines | CBLAS | What they do |", "|---|---|---|"]
        for (doc, has_cblas), names in rows.items():
            cells = [" ".join(names), "yes" * has_cblas, doc.replace("|", "\\|")]
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return {"docs/routines.md": "\n".join(lines)}
