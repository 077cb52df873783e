"""Writes the generated files of include/ and docs/routines.md, or checks that they are current."""

import argparse

import c_headers
import cel_files
import exports
import fortran_module
import lapack_lists
import reference_source
import routines_page


def contents() -> dict[str, str]:
    native, symbols = exports.read(), reference_source.symbols()
    prototypes = lapack_lists.prototypes(symbols)
    lapack = {symbol.removesuffix("_") for symbol in prototypes}
    return (
        c_headers.generate(native, lapack)
        | lapack_lists.generate(prototypes)
        | fortran_module.generate(native, lapack)
        | cel_files.generate(native)
        | routines_page.generate(native, symbols)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing; fail if any is stale")
    check_only = parser.parse_args().check
    stale = []
    for name, text in contents().items():
        path = exports.ROOT / name
        if not path.exists() or path.read_text() != text:
            stale.append(name)
            if not check_only:
                path.write_text(text)
    if check_only and stale:
        raise SystemExit(f"Out of date: {', '.join(stale)}. Run `make headers`.")
    print(f"Rewrote {', '.join(stale)}." if stale else "The headers are current.")


if __name__ == "__main__":
    main()
