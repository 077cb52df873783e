"""libtenon_mpi.so, through C and Fortran programs."""

import re
import subprocess

import jobs
import numpy as np
import pytest

# Open MPI's second file layer. It is MPICH's only one.
ROMIO = {"OMPI_MCA_io": "^ompio"}


@pytest.mark.parametrize(
    ("source", "ranks"),
    [
        ("reshape.c", 1),
        ("reshape.c", 4),
        ("gemm.c", 1),
        ("gemm.c", 3),
        *(("solver.c", ranks) for ranks in (1, 2, 3, 4)),
        ("one_pool.c", 1),
        ("client.f90", 2),
    ],
)
def test_client(client, tmp_path, source, ranks):
    assert jobs.run(ranks, client(source), folder=tmp_path) == "passed\n"


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("layer", [{}, ROMIO], ids=["default", "romio"])
def test_many_layouts_pass_through_a_file(client, tmp_path, ranks, layer):
    assert jobs.run(ranks, client("reshape.c"), 500, folder=tmp_path, settings=layer) == "passed\n"


def test_the_examples_of_the_manual(client, tmp_path):
    np.eye(1, 72, dtype=np.complex128).tofile(tmp_path / "field.bin")
    assert jobs.run(2, client("manual.c"), folder=tmp_path) == "passed\n"


@pytest.mark.parametrize(("ranks", "layer"), [(1, {}), (2, ROMIO), (3, {}), (4, {})])
def test_the_fft_matches_numpy_on_uneven_sizes(client, tmp_path, ranks, layer):
    random = np.random.default_rng(ranks)
    arrays = {}
    for shape in (17, 30), (1, 5), (97,), (2, 3, 2), (13, 7, 22), (59, 64, 45):
        for kind in np.complex64, np.complex128:
            array = (random.normal(size=shape) + 1j * random.normal(size=shape)).astype(kind)
            name = f"{array.itemsize}-{'x'.join(map(str, shape))}"
            array.tofile(tmp_path / name)
            arrays[name] = array
    settings = {"TENON_NUM_THREADS": "2", **layer}
    jobs.run(ranks, client("fft.c"), *arrays, folder=tmp_path, settings=settings)
    for name, array in arrays.items():
        found = np.fromfile(tmp_path / name, array.dtype).reshape(5, *array.shape)
        wide = array.astype(np.complex128)
        expected = 2 * [np.fft.fftn(wide), np.fft.ifftn(wide, norm="forward")]
        for ours, theirs in zip(found[1:], expected, strict=True):
            error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
            assert error < 8 * np.finfo(array.dtype).eps, name


def test_one_job_joins_another_through_the_c_interface(client, tmp_path, credentials):
    with jobs.start(2, client("gemm.c"), "lead", 0, credentials, folder=tmp_path) as master:
        port = jobs.port_of(master)
        jobs.run(2, client("gemm.c"), "join", port, credentials, folder=tmp_path)
        assert jobs.finish(master) == "passed\n"


def test_the_exports_the_headers_and_the_fortran_modules_name_the_same_functions():
    def tool(*command):
        return subprocess.check_output(command, text=True)

    library, include = jobs.PREFIX / "lib/libtenon_mpi.so", jobs.PREFIX / "include/tenon"
    exported = set(tool("nm", "-D", "--defined-only", "--format=just-symbols", library).split())
    headers = "".join(path.read_text() for path in include.glob("*_mpi.h"))
    modules = "".join(path.read_text() for path in include.glob("*_mpi.f90"))
    assert exported == set(re.findall(r"^(?!static)\w[\w *]*?(\w+_mpi_\w+)\(", headers, re.M))
    assert exported <= set(re.findall(r"\w+", modules))
    assert "libmpi" in tool("readelf", "--dynamic", library)
    assert "libmpi" not in tool("readelf", "--dynamic", jobs.PREFIX / "lib/libtenon.so")
