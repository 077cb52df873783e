"""`make install`, `make uninstall` and the packages of `make dist`."""

import shlex
import subprocess
from pathlib import Path

import pytest
from test_alone import logged

CHECKOUT = Path(__file__).resolve().parents[2]
PRODUCT = "import numpy as n; a = n.ones((9, 9)); print((a @ (a + 1)).sum())"


def make(shop, *arguments):
    return shop.run("make", "-C", CHECKOUT, "--assume-old=all", *arguments, MAKEFLAGS="")


def files(root):
    return {path for path in root.rglob("*") if path.is_symlink() or not path.is_dir()}


def assert_works(shop, root):
    search = f"{root}/lib/pkgconfig"
    flags = shop.run("pkg-config", "--cflags", "--libs", "tenon", PKG_CONFIG_PATH=search).stdout
    shop.run(shop.build("clients/routines.c", *shlex.split(flags), f"-Wl,-rpath,{root}/lib"))
    python = ["/usr/bin/python3", "-c", PRODUCT]
    for done in (
        shop.run(root / "bin/tenon", "run", "--", *python, TENON_VERBOSE="1"),
        shop.run(*python, LD_LIBRARY_PATH=f"{root}/lib/tenon/compat/lib", TENON_VERBOSE="1"),
    ):
        assert (done.stdout, "dgemm" in logged(done)) == ("1458.0\n", True)


def test_a_staged_tree_can_be_moved(shop):
    make(shop, "install", "PREFIX=/opt/tenon", f"DESTDIR={shop.folder}/a 'b\" `c`")
    root = (shop.folder / "a 'b\" `c`/opt/tenon").rename(shop.folder / "moved")
    assert_works(shop, root)
    assert ".TH tenon-run 1" in (root / "share/man/man1/tenon-run.1").read_text()
    completion = root / "share/bash-completion/completions/tenon"
    script = (
        'source "$0"; COMP_WORDS=(tenon sol); COMP_CWORD=1; _tenon tenon sol tenon; echo $COMPREPLY'
    )
    assert shop.run("bash", "-c", script, completion).stdout == "solve\n"


def test_an_upgrade_and_uninstall_remove_only_tenons_files(shop):
    root = shop.folder / "prefix"
    theirs = {root / "lib/libother.so", root / "share/tenon/notes.txt"}
    for file in theirs:
        file.parent.mkdir(parents=True)
        file.touch()
    make(shop, "install", f"PREFIX={root}")
    installed = files(root)
    (root / "lib/libtenon.so.0.0.1").touch()
    with (root / "share/tenon/tenon.files").open("a") as listing:
        print("lib/libtenon.so.0.0.1", file=listing)
    make(shop, "install", f"PREFIX={root}")
    assert files(root) == installed
    make(shop, "uninstall", f"PREFIX={root}")
    assert files(root) == theirs
    assert [path for path in root.rglob("*") if "tenon" in path.name.lower()] == [
        root / "share/tenon"
    ]
    with pytest.raises(AssertionError, match="There is no tenon to remove"):
        make(shop, "uninstall", f"PREFIX={root}")


def test_the_packages(shop):
    written = make(shop, "--silent", "dist").stdout.split()[-2:]
    tarball, package = (CHECKOUT / name for name in written)
    shop.run("tar", "--extract", "--file", tarball)
    root = shop.folder / tarball.name.removesuffix(".tar.gz")
    assert_works(shop, root)
    assert "\nonce_cell " in (root / "share/doc/tenon/LICENSE-THIRD-PARTY").read_text()
    assert "Tennessee" in (root / "share/doc/tenon/LICENSE-LAPACK").read_text()

    # The package's own scripts, on a folder that stands for a system with another BLAS.
    system = shop.folder / "system"
    shop.run("dpkg-deb", "--raw-extract", package, system)
    assert_works(shop, system / "usr")
    triplet = shop.run("cc", "-print-multiarch").stdout.strip()
    for name in (f"usr/lib/{triplet}", "etc/alternatives", "var/lib/dpkg/alternatives", "var/log"):
        (system / name).mkdir(parents=True)
    (system / "other").touch()
    name = f"libblas.so.3-{triplet}"
    other = ["--install", f"/usr/lib/{triplet}/libblas.so.3", name, "/other", "100"]
    shop.run("update-alternatives", "--root", system, *other)
    chosen = system / "etc/alternatives" / name
    shop.run(system / "DEBIAN/postinst", "configure", DPKG_ROOT=str(system))
    assert chosen.readlink() == Path("/usr/lib/tenon/compat/lib/libblas.so.3")
    shop.run(system / "DEBIAN/prerm", "remove", DPKG_ROOT=str(system))
    assert chosen.readlink() == Path("/other")


def test_the_list_of_symbols_is_what_is_exported(shop):
    command = ["nm", "--dynamic", "--defined-only", "--just-symbols", shop.library]
    exported = set(subprocess.check_output(command, text=True).split())
    listed = set((CHECKOUT / "capi-tests/exported-symbols.txt").read_text().split())
    internal = {"__gmon_start__", "tenon_caller_verdicts"}
    internal |= {"tenon_judge_caller", "tenon_forget_callers", "tenon_internal_services"}
    internal |= {name for name in exported if name.startswith(("tenon_guard_", "tenon_shared_"))}
    assert not sorted(listed - exported)[:20], "programs may depend on these"
    assert not sorted(exported - listed - internal)[:20], "`make symbols` lists these"
