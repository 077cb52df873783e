"""The built library's CUDA code, inside NumPy, against the stand-in libraries."""

import json
import re
import subprocess

import pytest
from stand_ins import ASKING, BUILD, DATABASE, STAND_INS


@pytest.fixture
def gpu_line(tmp_path):
    """What `tenon info` says of GPUs on which no context can be created."""

    def read(database=DATABASE, **settings):
        (tmp_path / "tuning.toml").write_text(database)
        environment = {
            "LD_LIBRARY_PATH": STAND_INS,
            "TENON_TUNING_DB": tmp_path / "tuning.toml",
            "STANDIN_FAIL": "cuDevicePrimaryCtxRetain:1",
        }
        command = [BUILD / "release/tenon", "info"]
        output = subprocess.check_output(command, env=environment | settings, text=True)
        return re.search(r"^GPUs +(.*)", output, flags=re.MULTILINE)[1]

    return read


def test_two_gpus_do_the_work_in_silence(run):
    result = run("product", "solve")
    assert result.gpus == [2, 2, 2] and result.messages == []
    assert all(int(call["gpu_tasks"]) > 10 for call in result.calls)


def test_two_gpus_share_a_polynomial(run):
    result = run("polynomial")
    assert result.gpus == [2] and result.calls[0]["cpu_tasks"] == "0" and result.messages == []


def test_cholesky_on_a_gpu_names_the_minor_that_fails(run):
    result = run("indefinite")
    assert [call["cpu_tasks"] for call in result.calls] == ["0"] * 4 and result.messages == []


@pytest.mark.parametrize("policy", ["dmdas", "eager", "ws"])
def test_bits_repeat_whatever_memory_other_processes_hold(run, policy):
    # Faster cores take a share of the tasks, and round differently.
    mixed = DATABASE.replace("gflops = 0.000001", "gflops = 1")
    settings = {"database": mixed, "TENON_SCHED": policy, "STANDIN_MEMORY": "3000000"}
    runs = [run("bits", "bits", STANDIN_TAKEN=taken, **settings) for taken in ("0", "2780000")]
    assert len({message for result in runs for message in result.messages}) == 1
    assert all(int(runs[0].calls[0][kind]) > 0 for kind in ("cpu_tasks", "gpu_tasks"))
    assert any(int(call["evictions"]) > 0 for call in runs[1].calls)
    assert runs[0].messages != run("bits", "bits", TENON_DEVICES="none").messages


def test_the_host_may_reset_the_devices(run):
    result = run("product", "solve", "reset", "solve", "reset", "product")
    assert result.gpus == [2] * 6 and result.messages == []
    assert not any("recovered" in call for call in result.calls)


def test_a_matrix_may_be_larger_than_the_gpu(run):
    result = run("product", "solve", TENON_DEVICES="cuda:1,memory=130K")
    assert all(int(call["evictions"]) > 0 for call in result.calls)
    assert int(run("product", STANDIN_MEMORY="100000").calls[0]["evictions"]) > 0


def test_a_forked_child_stays_on_the_cpu(run):
    assert run("product", "fork", "product").gpus == [2, 0, 2]


def test_concurrent_callers_take_turns_on_the_gpus(run):
    result = run("threads")
    assert result.gpus == [2] * 8 and result.messages == []


@pytest.mark.parametrize(
    "settings", [{"TENON_DEVICES": ""}, {"TENON_DEVICES": "auto"}], ids=["unset", "auto"]
)
def test_cuda_is_not_loaded_unasked(run, settings):
    # On cores this slow, any of these calls would repay a GPU.
    eager = DATABASE.replace("entry", "thresholds = { gpu_least_ms = 0, gpu_start_ms = 0 }\nentry")
    result = run("large", "solve", "polynomial", "unloaded", database=eager, **settings)
    assert all(call["route"] != "tasks" for call in result.calls) and result.messages == []


def test_the_tasks_route_alone_does_not_load_cuda(run):
    settings = {"TENON_DEVICES": "", "TENON_ROUTE": "tasks"}
    [call] = run(
        "product", "unloaded", database=DATABASE.replace("gpus = 2,", ""), **settings
    ).calls
    assert (call["route"], call["gpus"]) == ("tasks", "0")


def test_an_entry_sends_its_own_calls_to_the_gpus(run):
    result = run("large", "unloaded", "product", "polynomial", database=ASKING, TENON_DEVICES="")
    assert result.gpus == [0, 2, 2]


def test_cuda_can_be_turned_off(run):
    result = run("product", "polynomial", "unloaded", database=ASKING, TENON_DEVICES="none")
    assert result.gpus == [0, 0]


@pytest.mark.parametrize("devices", ["", "cuda"])
def test_reproducible_results_load_no_cuda(run, devices):
    steps, settings = ("product", "polynomial", "unloaded"), {"TENON_DEVICES": devices}
    assert run("reproducible", *steps, database=ASKING, **settings).gpus == [0, 0]
    result = run(*steps, database=ASKING, MKL_CBWR="AUTO", **settings)
    assert any("ignoring TENON_DEVICES: MKL_CBWR" in line for line in result.messages) == bool(
        devices
    )


def test_info_tells_of_gpus_without_starting_them(gpu_line):
    assert re.match("Stand-in 0, Stand-in 1: unused.*tenon tune.*TENON_DEVICES=cuda", gpu_line())
    assert gpu_line(ASKING).endswith(": used by 6 entries of the database")
    assert gpu_line(TENON_DEVICES="cuda:1") == "Stand-in 0: used because of TENON_DEVICES"
    assert gpu_line(ASKING, MKL_CBWR="AUTO") == "not used, because of MKL_CBWR=AUTO"
    assert gpu_line(STANDIN_DEVICES="0") == "none: a CUDA device was not found"


def test_without_a_gpu_nothing_is_printed_unless_one_was_asked_for(run):
    result = run("product", database=ASKING, TENON_DEVICES="", STANDIN_DEVICES="0")
    assert result.calls[0]["route"] != "tasks" and result.messages == []
    [warning] = run("product", "product", STANDIN_DEVICES="0").messages
    assert warning == "tenon: warning: going on without a GPU: a CUDA device was not found"


@pytest.mark.parametrize(
    "call", ["cuInit", "cuDevicePrimaryCtxRetain", "cublasCreate_v2", "cuMemGetInfo_v2"]
)
def test_a_gpu_that_fails_to_start_is_named_once(run, call):
    result = run("product", "product", STANDIN_FAIL=f"{call}:1")
    [warning] = result.messages
    assert result.gpus == [0, 0] and f"{call.removesuffix('_v2')}" in warning


@pytest.mark.parametrize("call", ["cuMemAlloc_v2", "cuMemHostAlloc"])
def test_without_memory_the_cores_do_the_work(run, call):
    result = run("product", "solve", STANDIN_FAIL=f"{call}:1")
    assert result.gpus == [0, 0, 0] and result.messages == []


def test_memory_that_runs_out_in_mid_call_is_survived(run):
    result = run("solve", STANDIN_FAIL="cuMemAlloc_v2:3")
    assert result.calls[0]["recovered"] == "yes" and result.messages == []


def test_without_cusolver_only_lu_and_qr_stay_on_the_cpu(run):
    assert run("solve", "product", STANDIN_FAIL="cusolverDnCreate:1").gpus == [0, 0, 2]


@pytest.mark.parametrize(
    "fault",
    ["kernel:1", "kernel:90", "cublasDgemm_v2:70", "cuMemcpy2DAsync_v2:40", "cuEventQuery:200"],
)
def test_a_fault_in_mid_call_is_survived_and_retires_the_gpu(run, fault):
    result = run("product", "product", STANDIN_FAIL=fault, TENON_DEVICES="cuda:1")
    assert result.calls[0]["recovered"] == "yes" and result.gpus == [1, 0]
    [warning] = result.messages
    assert warning.startswith("tenon: warning: going on without Stand-in 0: cu")


@pytest.mark.parametrize("nth", range(1, 8))
def test_a_download_that_fails_loses_nothing(run, nth):
    result = run("solve", TENON_DEVICES=f"emulated:1,fault=download@{nth}")
    [warning] = result.messages
    assert result.calls[0]["recovered"] == "yes" and "an injected fault" in warning


def test_gpu_check_times_every_way_to_make_a_call(tmp_path):
    (tmp_path / "tuning.toml").write_text(DATABASE)
    settings = {"LD_LIBRARY_PATH": STAND_INS, "TENON_TUNING_DB": tmp_path / "tuning.toml"}
    command = [BUILD / "release/gpu-check", "--check-size=0", "--size=90", "--core-size=60"]
    output = subprocess.check_output([*command, "--runs=1"], env=settings, text=True)
    rows = {line.split()[0]: line.split()[1:] for line in output.splitlines() if line[:1] == "d"}
    assert len(rows) == 23 and "on the cores)" not in output
    assert "-" not in rows["dgemm"] and rows["dgeqrf"].index("-") == 4


def test_a_trace_shows_kernels_and_copies(run, tmp_path):
    run("product", "fork", TENON_TRACE=tmp_path / "trace-%p.json")
    [trace] = tmp_path.glob("trace-*.json")
    names = [event["name"] for event in json.loads(trace.read_text()) if event["ph"] == "X"]
    assert names.count("gemm") == 125 and names[0].startswith("dgemm 100")
    assert {"upload", "download", "launch"} <= set(names)


def test_a_trace_that_cannot_be_written_costs_one_warning(run, tmp_path):
    [warning] = run("product", "product", TENON_TRACE=tmp_path / "absent/trace.json").messages
    assert "cannot write the trace" in warning and "No such file" in warning


def test_a_full_disk_leaves_the_old_trace_or_the_calls_so_far(run, tmp_path):
    trace = tmp_path / "trace.json"
    trace.write_text("old")
    [warning] = run("full_disk", "product", TENON_TRACE=trace).messages
    assert "File too large" in warning and trace.read_text() == "old"
    [warning] = run("product", "full_disk", "product", "product", TENON_TRACE=trace).messages
    assert [event["name"] for event in json.loads(trace.read_text())].count("gemm") == 125
    assert "File too large" in warning and not list(tmp_path.glob(".tenon-*"))
