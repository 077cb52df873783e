"""An OpenMP program on the real MKL keeps its threads and CPUs with Tenon preloaded."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest
from test_alone import X86_ONLY
from test_compatibility import folder, link_line

CPUS = sorted(os.sched_getaffinity(0))
SIBLINGS = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
CORES = {Path(SIBLINGS.format(cpu)).read_text(): cpu for cpu in CPUS}
TWO_CORES = ",".join(map(str, list(CORES.values())[:2]))
FLAGS = ["-fopenmp", "-D_GNU_SOURCE"]

pytestmark = [X86_ONLY, pytest.mark.skipif(len(CORES) < 2, reason="it takes two cores")]


class Seen(NamedTuple):
    reported: int
    threads: int
    cpus: int


def library(name):
    return str(next(Path(os.environ["MKL_PREFIX"]).glob(f"lib/libmkl_{name}.so.*")))


def build(shop, layer):
    prefix = os.environ["MKL_PREFIX"]
    libraries = map(library, ["rt"] if layer == "rt" else ["intel_lp64", layer, "core"])
    search = [f"-isystem{prefix}/include", f"-Wl,-rpath,{prefix}/lib,--no-as-needed"]
    return shop.build("mkl/threads.c", *FLAGS, *search, *libraries, "-lm")


def seen(done):
    return Seen(*map(int, done.stdout.split()))


def widths(done):
    """How many threads each logged call used."""
    return {int(count) for count in re.findall(r"^tenon: .* threads=(\d+)", done.stderr, re.M)}


def on_two_cores(*command):
    return ["taskset", "--cpu-list", TWO_CORES, *command]


@pytest.mark.parametrize(
    ("layer", "situation", "variables", "width"),
    [
        ("gnu_thread", "", {}, 2),
        ("sequential", "", {"MKL_NUM_THREADS": "2"}, 1),
        ("sequential", "mkl_set_num_threads", {}, 1),
        ("rt", "mkl_set_num_threads", {"MKL_THREADING_LAYER": "SEQUENTIAL"}, 1),
        ("gnu_thread", "omp_set_num_threads", {}, 1),
        ("gnu_thread", "omp_set_num_threads", {"MKL_NUM_THREADS": "2"}, 2),
        ("gnu_thread", "inside_a_region", {"MKL_NUM_THREADS": "2"}, 1),
        ("gnu_thread", "blas_domain", {}, 1),
        ("gnu_thread", "lapack", {}, 2),
        ("gnu_thread", "least_squares", {}, 2),
        ("gnu_thread", "", {"MKL_DOMAIN_NUM_THREADS": "MKL_DOMAIN_ALL=2, MKL_DOMAIN_BLAS=1"}, 1),
        ("gnu_thread", "", {"MKL_DOMAIN_NUM_THREADS": "MKL_DOMAIN_FFT=1"}, 2),
        ("gnu_thread", "", {"MKL_NUM_THREADS": "3", "MKL_DYNAMIC": "FALSE"}, 3),
        ("rt", "through_a_handle", {"MKL_THREADING_LAYER": "GNU"}, 1),
    ],
)
def test_the_count_is_mkls(shop, layer, situation, variables, width):
    command = on_two_cores(build(shop, layer), situation, library("rt"))
    theirs, ours = seen(shop.run(*command, **variables)), shop.preloaded(*command, **variables)
    assert max(widths(ours)) == width
    assert seen(ours).reported == theirs.reported
    assert seen(ours).threads <= max(theirs.threads, width)


@pytest.mark.parametrize(
    ("situation", "variables", "width"),
    [
        ("mkl_set_num_threads", {}, 2),
        ("", {"OMP_NUM_THREADS": "256"}, 2),
        ("", {"MKL_NUM_THREADS": "256"}, 2),
        ("", {"OPENBLAS_NUM_THREADS": "256"}, 2),
        ("", {"TENON_NUM_THREADS": "5"}, 5),
        ("openblas_set_num_threads", {}, 1),
    ],
)
def test_only_tenons_own_count_may_exceed_the_cores(shop, situation, variables, width):
    done = shop.preloaded(*on_two_cores(build(shop, "gnu_thread"), situation), **variables)
    assert (widths(done), seen(done).threads) == ({width}, width)


@pytest.mark.parametrize("situation", ["", "in_a_thread"])
@pytest.mark.parametrize(
    "variables",
    [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}, {"GOMP_CPU_AFFINITY": TWO_CORES}],
)
def test_workers_spread_over_the_places_of_a_pinned_main_thread(shop, situation, variables):
    done = shop.preloaded(*on_two_cores(build(shop, "gnu_thread"), situation), **variables)
    assert (widths(done), seen(done).cpus) == ({2}, 2)


@pytest.mark.parametrize("variables", [{}, {"OMP_PROC_BIND": "true"}])
def test_workers_stay_inside_the_mask(shop, variables):
    command = ["taskset", "--cpu-list", str(CPUS[-1]), build(shop, "gnu_thread")]
    assert seen(shop.preloaded(*command, **variables)) == Seen(1, 1, 1)
    assert seen(shop.preloaded(*command, TENON_NUM_THREADS="3", **variables)) == Seen(3, 3, 1)


@pytest.mark.parametrize("situation", ["after_a_region", "forked_after_a_region"])
def test_openmps_threads_do_the_work_once_they_exist_but_not_in_a_child(shop, situation):
    done = shop.preloaded(*on_two_cores(build(shop, "gnu_thread"), situation))
    assert (widths(done), seen(done).threads) == ({2}, 2)


def test_a_product_does_not_start_openmps_threads_which_would_hang_a_child(shop):
    done = shop.preloaded(*on_two_cores(build(shop, "gnu_thread"), "forked_before_a_region"))
    assert widths(done) == {2}


@pytest.mark.parametrize("needed", ["-Wl,--as-needed", "-Wl,--no-as-needed"])
@pytest.mark.parametrize(("layer", "width"), [("sequential", 1), ("gnu_thread", 2)])
def test_the_stand_ins_for_the_threading_layers_mean_what_mkls_do(shop, needed, layer, width):
    flags = link_line(shop, f"{needed} -lmkl_intel_lp64 -lmkl_{layer} -lmkl_core")
    program = shop.build("mkl/threads.c", *FLAGS, *flags)
    assert widths(shop.run(*on_two_cores(program), TENON_VERBOSE="1")) == {width}


def test_a_sequential_module_does_not_take_the_threads_of_another_blas(shop):
    link = shop.folder / "libblas.so.3"
    link.symlink_to(library("rt"))
    command = on_two_cores(build(shop, "sequential"), "beside_another_blas", link)
    assert widths(shop.preloaded(*command)) == {2}


def test_the_sequential_package_means_one_thread(shop):
    search = f"{folder(shop)}/lib/pkgconfig"
    query = ["pkg-config", "--cflags", "--libs", "mkl-dynamic-lp64-seq"]
    flags = shlex.split(shop.run(*query, PKG_CONFIG_PATH=search).stdout)
    program = shop.build("mkl/threads.c", *FLAGS, *flags)
    assert seen(shop.run(program, LD_LIBRARY_PATH=f"{folder(shop)}/lib")).threads == 1


def test_an_idle_caller_keeps_little_and_the_workers_buffers_can_be_freed(shop):
    done = shop.preloaded(*on_two_cores(build(shop, "gnu_thread"), "buffers"))
    callers_kib, workers_kib = map(int, done.stdout.split())
    assert callers_kib <= 8 << 10
    assert workers_kib >= 128
