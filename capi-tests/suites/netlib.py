#!/usr/bin/env python3
"""Runs Debian's netlib BLAS, CBLAS and LAPACK testers with Tenon preloaded.

The testers exit with 0 whatever happens, so their reports are read. A complaint counts unless
the reference libraries draw the same one. Example:

    netlib.py --set TENON_ROUTE=tasks 'xblat3?' xlintstd
"""

import argparse
import random
import re
import resource
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import preload

SYSTEM_LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
EIGEN_INPUTS = (
    "nep sep se2 svd glm gqr gsv csd lse ?ec ?ed ?gg ?gd ?sb ?sg ?bb ?bal ?bak ?gbal ?gbak"
)
# The BLAS testers' own inputs stop at n = 9, inside one SIMD tile; 65 is the most they accept.
LARGER_SIZES = (17, 35, 65)

COMPLAINT = re.compile(
    r"fail|fatal|suspect|abandon|illegal|incorrect|\*\*\*|info *=|^ *error |messages? recorded"
    r"|not (recognized|attempted)|\S +(routines were|was) not tested"
    # The balancing testers set no threshold for their largest error; they count failed examples.
    r"|(not (0|zero)|wrong) *= *[1-9]|error *= *NaN",
    re.IGNORECASE,
)
VERDICT = re.compile(r"passed|- PASS -|examples tested", re.IGNORECASE)


@dataclass(frozen=True)
class Tester:
    family: str
    program: str
    input_file: str | None = None

    @property
    def name(self) -> str:
        shared_program = self.program.startswith("xeigtst")
        return f"{self.program}-{self.input_file}" if shared_program else self.program


def all_testers() -> Iterator[Tester]:
    for p in "zcds":
        yield Tester("lapack", f"xlintst{p}", f"{p}test")
        yield Tester("lapack", f"xlintstrf{p}", f"{p}test_rfp")
        for name in EIGEN_INPUTS.replace("?", p).split():
            yield Tester("lapack", f"xeigtst{p}", name)
    yield Tester("lapack", "xlintstds", "dstest")
    yield Tester("lapack", "xlintstzc", "zctest")
    for p in "zcds":
        yield Tester("blas", f"xblat1{p}")
        yield Tester("blas", f"x{p}cblat1")
        for level in "23":
            yield Tester("blas", f"xblat{level}{p}", f"{p}blat{level}")
            yield Tester("blas", f"x{p}cblat{level}", f"{p}in{level}")


def with_larger_sizes(blas_input: str) -> str:
    def extend(match: re.Match[str]) -> str:
        sizes = [*match[1].split(), *map(str, LARGER_SIZES)][-9:]  # The testers hold nine sizes.
        return f"{len(sizes)}\n{' '.join(sizes)}"

    pattern = r"^\d+ +NUMBER OF VALUES OF N *\n([\d ]+)VALUES OF N"
    extended, count = re.subn(pattern, extend, blas_input, flags=re.MULTILINE)
    if count != 1:
        raise ValueError("the BLAS tester's input has no list of sizes")
    return extended


def with_seed(eigen_input: str, seed: int) -> str:
    """Each section starts from these four digits in base 4096, of which the last must be odd."""
    digits = " ".join(str(digit | 1) for digit in random.Random(seed).sample(range(4096), 4))
    pattern = r"^(2 +Code to interpret the seed.*\n.*|[01] +Code to interpret the seed.*)"
    return re.sub(pattern, f"2\n{digits}", eigen_input, flags=re.MULTILINE)


def complaints(report: str, has_closing_line: bool) -> list[str]:
    """Everything in a tester's report that speaks against the library."""
    found = [" ".join(line.split()) for line in report.splitlines() if COMPLAINT.search(line)]
    if not VERDICT.search(report):
        found.append("the tester passed nothing")
    if has_closing_line and "end of tests" not in report.lower():
        found.append("the tester stopped early")
    return found


@dataclass(frozen=True)
class Runner:
    library: Path
    settings: dict[str, str]
    folder_suffix: str
    reports: Path | None
    seed: int | None

    def execute(self, tester: Tester, settings: dict[str, str]) -> tuple[preload.Outcome, str]:
        home = SYSTEM_LIBRARIES / (tester.family + self.folder_suffix)
        stdin = ""
        if tester.input_file:
            suffix = "" if "cblat" in tester.program[2:] else ".in"
            stdin = (home / (tester.input_file + suffix)).read_text()
            stdin = with_larger_sizes(stdin) if tester.family == "blas" else stdin
            stdin = stdin if self.seed is None else with_seed(stdin, self.seed)
        # The reference's own folders, whichever BLAS the system's alternatives select.
        folders = (SYSTEM_LIBRARIES / (name + self.folder_suffix) for name in ("blas", "lapack"))
        settings = {"LD_LIBRARY_PATH": ":".join(map(str, folders)), **settings}
        with tempfile.TemporaryDirectory(prefix="tenon-netlib-") as folder:
            outcome = preload.run([home / tester.program], settings, Path(folder), stdin)
            written = "".join(path.read_text(errors="replace") for path in Path(folder).iterdir())
        return outcome, outcome.stdout + written

    def judge(self, tester: Tester) -> list[str]:
        outcome, report = self.execute(tester, {"LD_PRELOAD": str(self.library), **self.settings})
        if self.reports:
            (self.reports / f"{tester.name}.txt").write_text(report + outcome.stderr)
        found = complaints(report, tester.input_file is not None)
        if found:
            reference, reference_report = self.execute(tester, {})
            if reference.status == 0 and VERDICT.search(reference_report):
                excused = complaints(reference_report, tester.input_file is not None)
                found = [line for line in found if line not in excused]
        if problems := outcome.problems():
            found = problems + outcome.stderr.splitlines()[:5] + found
        return found


def setting(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="globs of tester names (default: all)")
    add("--list", action="store_true", help="name the chosen testers and stop")
    add("--library", type=Path, default=preload.LIBRARY, help="the library to preload")
    add("--set", type=setting, action="append", default=[], metavar="NAME=VALUE")
    add("--ilp64", action="store_true", help="run the testers that use 64-bit integers")
    add("--seed", type=int, help="draw other matrices in the eigenvalue testers")
    add("--jobs", type=int, default=1, help="testers to run at once")
    add("--reports", type=Path, help="a folder in which to keep the testers' reports")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    for pattern in arguments.patterns:
        if not any(fnmatch(tester.name, pattern) for tester in all_testers()):
            sys.exit(f"no tester matches {pattern!r}; --list names them")
    testers = [t for t in all_testers() if any(fnmatch(t.name, p) for p in arguments.patterns)]
    if arguments.list:
        print("\n".join(tester.name for tester in testers))
        return 0
    if not arguments.library.is_file():
        sys.exit(f"{arguments.library} does not exist; run make")
    if arguments.reports:
        arguments.reports.mkdir(parents=True, exist_ok=True)
    settings = dict(arguments.set)
    suffix = "64" if arguments.ilp64 else ""
    library = arguments.library.absolute()
    runner = Runner(library, settings, suffix, arguments.reports, arguments.seed)

    # The complex eigenvalue testers keep tens of megabytes of arrays on the stack.
    hard_limit = resource.getrlimit(resource.RLIMIT_STACK)[1]
    resource.setrlimit(resource.RLIMIT_STACK, (hard_limit, hard_limit))

    start, failed = time.monotonic(), 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for tester, found in zip(testers, pool.map(runner.judge, testers), strict=True):
            if found:
                failed += 1
                print(f"FAIL {tester.name}", *found[:12], sep="\n    ", flush=True)
    passed, seconds = len(testers) - failed, time.monotonic() - start
    described = "".join(f" {name}={value}" for name, value in settings.items())
    print(f"netlib{suffix}{described}: {passed} passed, {failed} failed in {seconds:.0f} s")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
