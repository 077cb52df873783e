"""Which of NVIDIA's libraries Tenon takes when there are several."""

import shutil
import subprocess

import pytest
from stand_ins import STAND_INS


def build(file, source):
    file.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-xc", "-", "-shared", "-fPIC", f"-Wl,-soname,{file.name}", "-o", file]
    subprocess.run(command, input=source, text=True, check=True)


def copy(name, file):
    file.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(STAND_INS / name, file)


def loaded(result):
    [line] = result.messages
    return [file for file in line.split()[1:] if "libcuda" not in file]


@pytest.fixture
def newer(tmp_path):
    """A folder with a cuBLAS 13 that works."""
    source = STAND_INS.parents[2] / "capi-tests/cuda/blas.c"
    command = ["cc", source, STAND_INS / "libcuda.so.1", "-shared", "-fPIC", "-lm"]
    subprocess.run([*command, "-o", tmp_path / "libcublas.so.13"], check=True)
    return tmp_path


def test_the_toolkits_stub_is_not_taken_for_the_driver(run, tmp_path):
    build(tmp_path / "libcuda.so", "int cuInit(int flags) { return 34; }")
    assert run("product", LD_LIBRARY_PATH=f"{tmp_path}:{STAND_INS}").gpus == [2]


def test_the_newest_cublas_is_taken(run, newer):
    result = run("product", "libraries", LD_LIBRARY_PATH=f"{STAND_INS}:{newer}")
    assert result.gpus == [2] and loaded(result) == [str(newer / "libcublas.so.13")]


def test_the_programs_own_cublas_comes_first(run, newer):
    result = run("own_cublas", "product", "libraries", LD_LIBRARY_PATH=f"{newer}:{STAND_INS}")
    assert result.gpus == [2] and loaded(result) == [str(STAND_INS / "libcublas.so.12")]


@pytest.mark.parametrize("source", ["int cublasCreate_v2(void *h) { return 1; }", "int other;"])
def test_a_cublas_that_does_not_start_is_passed_over(run, tmp_path, source):
    build(tmp_path / "libcublas.so.13", source)
    result = run("product", "solve", LD_LIBRARY_PATH=f"{tmp_path}:{STAND_INS}")
    assert result.gpus == [2, 2, 2] and result.messages == []


def test_a_missing_function_is_a_fault_like_any_other(run, tmp_path):
    start = "int cublasCreate_v2(void *h) { return 0; } int cublasSetStream_v2() { return 0; }"
    build(tmp_path / "libcublas.so.13", start)
    [warning] = run("product", LD_LIBRARY_PATH=f"{tmp_path}:{STAND_INS}").messages
    assert warning.endswith("cublasDgemm_v2 was not found")


@pytest.mark.parametrize("known_by", ["VIRTUAL_ENV", "CONDA_PREFIX", "loaded code"])
def test_the_libraries_of_wheels_are_found(run, tmp_path, known_by):
    packages = tmp_path / "env/lib/python3.12/site-packages"
    files = [packages / "nvidia/cublas/lib/libcublas.so.12"]
    files += [packages / "nvidia/cusolver/lib/libcusolver.so.11"]
    driver = (packages / "other" if known_by == "loaded code" else tmp_path) / "libcuda.so.1"
    for file in [*files, driver]:
        copy(file.name, file)
    settings = {known_by: tmp_path / "env"} if known_by.isupper() else {}
    result = run("solve", "libraries", LD_LIBRARY_PATH=driver.parent, **settings)
    assert result.gpus == [2, 2] and loaded(result) == [str(file) for file in files]
