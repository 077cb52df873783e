#!/usr/bin/env python3
"""Compares the errors of Tenon's decompositions of hard matrices with the reference LAPACK's.

It fails if a residual or a loss of orthogonality is over three times the reference's, which counts
as one roundoff where it is less.
"""

import argparse
import itertools
import sys
import sysconfig
from pathlib import Path

import eigen_rows
import hard_matrices
import svd_rows
from error_measures import Row
from fortran_calls import TYPES, LapackError, Library

ROWS: dict[str, Row] = {row.__name__: row for row in [*eigen_rows.ROWS, *svd_rows.ROWS]}
ALLOWED_RATIO = 3
SMALL_ORDERS = [10, 31, 64, 150]
LARGE_ORDERS = [500, 1000, 2000]
TENON = Path(__file__).resolve().parents[2] / "target/release/libtenon.so"
SYSTEM_LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")


def order(text: str) -> int:
    if not text.isdigit() or not 1 <= int(text) <= 10_000:
        raise argparse.ArgumentTypeError(f"{text!r} is not an order from 1 to 10000")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--routines", nargs="+", choices=ROWS, default=list(ROWS))
    add("--precisions", nargs="+", choices=TYPES, default=list(TYPES))
    add("--matrices", nargs="+", choices=hard_matrices.FAMILIES, default=hard_matrices.FAMILIES)
    add("--orders", nargs="+", type=order, default=SMALL_ORDERS)
    add("--large", action="store_const", dest="orders", const=LARGE_ORDERS, help="n up to 2000")
    add("--library", type=Path, default=TENON)
    add("--reference", type=Path, default=SYSTEM_LIBRARIES / "lapack/liblapack.so.3")
    add("--verbose", action="store_true", help="show every case, and not only the worst")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    try:
        tenon, reference = Library(arguments.library), Library(arguments.reference)
    except OSError as cause:
        sys.exit(f"cannot load a library: {cause}")
    ratios: dict[str, list[list[float]]] = {routine: [] for routine in arguments.routines}
    failures = 0
    cases = itertools.product(arguments.orders, arguments.precisions, arguments.matrices)
    for n, precision, family in cases:
        a = hard_matrices.hermitian(family, n, TYPES[precision])
        for routine in arguments.routines:
            case = f"{routine} {precision} {family} n={n}"
            try:
                ours, theirs = (ROWS[routine](side, precision, a) for side in (tenon, reference))
            except LapackError as cause:
                sys.exit(f"FAIL {case}: {cause}")
            pair = [error / max(bound, 1) for error, bound in zip(ours, theirs, strict=True)]
            ratios[routine].append(pair)
            has_passed = all(ratio <= ALLOWED_RATIO for ratio in pair)
            failures += not has_passed
            if arguments.verbose or not has_passed:
                print(
                    f"{'ok  ' if has_passed else 'FAIL'} {case}: "
                    f"residual {ours.residual:.1f} against {theirs.residual:.1f} roundoffs, "
                    f"orthogonality {ours.orthogonality:.1f} against {theirs.orthogonality:.1f}",
                    flush=True,
                )
    for routine, pairs in ratios.items():
        residual, orthogonality = map(max, zip(*pairs, strict=True))
        print(
            f"{routine}: at worst {residual:.2f} times the reference's residual and "
            f"{orthogonality:.2f} times its loss of orthogonality, in {len(pairs)} cases"
        )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
