"""Runs the manual's examples beside the files in manual/, and follows its links."""

import gzip
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from doc_examples import CHECKOUT, examples, pages, write_fragments

PROPS = Path(__file__).parent / "manual"
# cluster/tests/test_library.py runs the C of that page.
EXAMPLES = [each for each in examples() if (each.page, each.language) != ("cluster", "c")]
ANY_MACHINE = 'format = 1\n[[machine]]\ncpu = "any"\n'


def each_example(*languages):
    chosen = [each for each in EXAMPLES if each.language in languages and not each.is_excused]
    return pytest.mark.parametrize("example", chosen, ids=str)


@pytest.fixture
def run(shop):
    """Runs a script as someone who has installed Tenon, and gives all that it printed."""
    shutil.copytree(PROPS, shop.folder, dirs_exist_ok=True)
    shutil.copy(PROPS / "program.py", shop.folder / "analysis.py")
    (shop.folder / "matrix.mtx.gz").write_bytes(gzip.compress((PROPS / "matrix.mtx").read_bytes()))
    (shop.folder / "target").symlink_to(CHECKOUT / "target")
    shop.build("clients/manual/program.c", *shop.tenon).rename(shop.folder / "program")
    variables = {
        "PREFIX": str(shop.prefix),
        "PATH": f"{shop.prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": f"{shop.prefix}/lib/pkgconfig",
        "LD_LIBRARY_PATH": f"{shop.prefix}/lib",
        "PYTHONPATH": f"{CHECKOUT}/python",
        "PYTHONDONTWRITEBYTECODE": "1",
        "XDG_DATA_HOME": str(shop.folder),
        "TENON_NUM_THREADS": "2",
    }
    return lambda script: shop.run("bash", "-ec", f"exec 2>&1 <&-\n{script}", **variables).stdout


def test_every_language_is_run():
    known = {"sh", "console", "python", "toml", "c", "fortran"}
    assert {each.language for each in EXAMPLES if not each.is_excused} == known


@each_example("sh")
def test_commands(run, example):
    printed = run(f"{example.text}\nif [ -e a.out ]; then ./a.out; fi")
    assert ("tenon: warning" in printed) == ("fault=" in example.text), printed


@each_example("console")
def test_commands_print_the_words_shown(run, example):
    lines = example.text.splitlines()
    printed = run("\n".join(line[2:] for line in lines if line.startswith("$ ")))
    shown = " ".join(line for line in lines if not line.startswith("$ "))
    # Numbers and their units depend on the machine.
    assert not {word for word in re.findall(r"[a-z]{4,}", shown) if word not in printed}, printed


def test_excused_commands_have_flags_that_exist(shop):
    texts = [each.text for each in EXAMPLES if each.is_excused]
    commands = re.findall(r"^tenon ((?!run).*)", "".join(texts).replace("$PEERS", ""), re.MULTILINE)
    assert commands
    for command in commands:
        shop.run(shop.prefix / "bin/tenon", *shlex.split(command, comments=True), "--help")


@each_example("python")
def test_python(shop, run, example):
    (shop.folder / "example.py").write_text(example.text)
    assert run("tenon run -- python3 example.py") == ""


@each_example("toml")
def test_toml(shop, run, example):
    head = "" if example.text.startswith("format") else ANY_MACHINE
    (shop.folder / "example.toml").write_text(head + example.text)
    if "\ncall = " in example.text:
        # On a real clock, a busy machine would skip the steps.
        assert "dgemm" in run("tenon tune --platform h100 --db tuned.toml --workload example.toml")
    else:
        printed = run("TENON_TUNING_DB=example.toml tenon info")
        assert "example.toml" in printed and "warning" not in printed


@each_example("c", "fortran")
def test_fragments(shop, example):
    write_fragments(example.page, example.language, shop.folder)
    suffix, modules = "c", []
    if example.language == "fortran":
        used = re.search(r"use (\w+)", (PROPS / f"{example.page}.f90").read_text())[1]
        suffix, modules = "f90", ["-ffree-line-length-none", "-I."]
        shop.run(os.environ["FC"], "-c", shop.prefix / f"include/tenon/{used}.f90")
        # In Fortran the `use` cannot follow the program's declarations.
        (shop.folder / "example-1.inc").write_text(example.text.removeprefix(f"use {used}\n"))
        modules.append(f"{used}.o")
    program = shop.build(PROPS / f"{example.page}.{suffix}", "-I.", *modules, *shop.tenon, "-lm")
    assert shop.run(program).stderr == ""


@pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
