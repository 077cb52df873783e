"""Reads the signatures of the library's entry points from its macro-expanded source."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

ENTRY_POINT = re.compile(
    r"""(?P<docs>(?:\#\[doc\ =\s+r\#*".*"\#*\]\s+|///.*\s+)*)
    \#\[unsafe\((?:no_mangle|export_name\ =\s+"(?P<symbol>\w+)")\)\]\s+
    (?:\#\[allow\([^]]*\]\s+)?
    pub\ (?:unsafe\ )?extern\ "C(?:-unwind)?"\s+fn\s+(?P<function>\w+)
    \((?P<parameters>[^()]*)\)\s*(?:->\s*(?P<result>[^{]+?))?\s*\{""",
    re.VERBOSE,
)
ARGUMENTS = re.compile(r"struct Arguments<T: crate::matrix::Scalar>\s*\{([^}]*)\}")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    is_array: bool


@dataclass(frozen=True)
class Export:
    symbol: str
    doc: str
    parameters: tuple[Parameter, ...]
    result: str
    module: str

    @property
    def fortran_name(self) -> str | None:
        """Such as dgemm, for the 32-bit Fortran entry point."""
        return self.symbol.removesuffix("_32_") if self.symbol.endswith("_32_") else None


def expanded_source() -> str:
    """The module `abi`, as rustc sees it."""
    command = [
        "cargo",
        "rustc",
        "--quiet",
        "--locked",
        "--package=tenon",
        "--lib",
        "--profile=check",
    ]
    command += ["--target-dir=target/expanded", "--", "-Zunpretty=expanded"]
    environment = os.environ | {"RUSTC_BOOTSTRAP": "1", "MAKEFLAGS": ""}
    crate = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    module = crate.split("\npub mod abi {\n")[1]
    return re.sub(r"^    ", "", module, flags=re.MULTILINE)


def fields(text: str) -> dict[str, str]:
    """The names and types in `a: A, b: B`, without module paths."""
    pairs = re.findall(r"(\w+):\s+([^,]+)", text)
    return {name: plain(type_) for name, type_ in pairs}


def plain(type_: str) -> str:
    return " ".join(re.sub(r"\w+::", "", type_).split())


def statuses() -> list[tuple[str, str, str]]:
    """The meaning, name and value of each status that the matrix functions return."""
    source = (ROOT / "src/abi/matfun.rs").read_text()
    return re.findall(r"/// (.*)\npub const (TENON_\w+): c_int = (\d+);", source)


def read() -> list[Export]:
    exports = []
    for module in re.split(r"^(?=(?:pub )?mod )", expanded_source(), flags=re.MULTILINE)[1:]:
        module_name = module.split("mod ", 1)[1].split()[0]
        bodies = [(body.start(), fields(body[1])) for body in ARGUMENTS.finditer(module)]
        for entry in ENTRY_POINT.finditer(module):
            held = next((kinds for at, kinds in reversed(bodies) if at < entry.start()), {})
            parameters = tuple(
                Parameter(
                    name.lstrip("_"), type_, held.get(name, "").startswith(("In<", "Out<", "Ints"))
                )
                for name, type_ in fields(entry["parameters"]).items()
            )
            lines = re.findall(r'r#*" ?(.*)"#*\]|/// ?(.*)', entry["docs"])
            doc = " ".join("".join(line) for line in lines)
            symbol, result = entry["symbol"] or entry["function"], plain(entry["result"] or "")
            exports.append(Export(symbol, doc, parameters, result, module_name))
    return exports
