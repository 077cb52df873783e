"""Prints the licences of the Rust code that others wrote and that Tenon's binaries contain."""

import json
import subprocess
import sys
from pathlib import Path

LICENCE_NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")
RULE = "=" * 100


def output(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    host = output("rustc", "--print", "host-tuple").strip()
    tree = output(
        "cargo",
        "tree",
        "--locked",
        "-ptenon-cli",
        "-ptenon-mkl",
        "-enormal,no-proc-macro",
        "--prefix=none",
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = output(
        "cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={host}"
    )
    holders: dict[str, list[str]] = {}
    for crate in json.loads(metadata)["packages"]:
        if crate["source"] is None or (crate["name"], f"v{crate['version']}") not in linked:
            continue
        files = sorted(Path(crate["manifest_path"]).parent.iterdir())
        texts = [
            file.read_text(errors="replace").strip()
            for file in files
            if file.is_file() and file.name.upper().startswith(LICENCE_NAMES)
        ]
        if not texts and "MIT" not in (crate["license"] or ""):
            sys.exit(f"The crate {crate['name']} has no licence text to hand on.")
        authors = ", ".join(crate["authors"]) or "its authors"
        for text in texts or [f"Copyright {authors}, on the terms in LICENSE-MIT."]:
            title = f"{crate['name']} {crate['version']} ({crate['license']})"
            holders.setdefault(text, []).append(title)

    print("Rust's standard library (MIT OR Apache-2.0)\n")
    print("Copyright The Rust Project Contributors, on the terms in LICENSE-MIT or LICENSE-APACHE.")
    for text, titles in holders.items():
        print("", RULE, *titles, "", text, sep="\n")


if __name__ == "__main__":
    main()
