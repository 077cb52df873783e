"""`tenon-mpi gemm`, `join`, `credentials` and `predict`."""

import io
import json
import os
import signal
import socket
import time
from contextlib import contextmanager
from pathlib import Path

import jobs
import numpy as np
import pytest
from jobs import TENON_MPI
from relay import LOOPBACK, Relay

GEMM = (TENON_MPI, "gemm", "a.npy", "b.npy", "--out", "c.npy")
# Of the product that `leading` starts.
TILES = 10 * 9


def save_factors(folder, m, n, k, kinds=("f8", "f8"), orders="CC"):
    """Small integers, so that the product that it returns is exact in any order."""
    random = np.random.default_rng(0)
    factors = []
    for name, shape, kind, order in zip("ab", [(m, k), (k, n)], kinds, orders, strict=True):
        values = random.integers(-4, 5, shape)
        values = values + 1j * random.integers(-4, 5, shape) if "c" in kind else values
        factors.append(values.astype(kind, order=order))
        np.save(folder / name, factors[-1])
    return factors[0].astype(np.result_type(factors[0], np.float64)) @ factors[1]


@pytest.mark.parametrize(
    ("ranks", "shape", "kinds", "orders", "result"),
    [
        (4, (70, 33, 50), ("f8", "f8"), "CF", "f8"),
        (1, (33, 70, 17), ("f4", ">f4"), "FC", "f4"),
        (1, (20, 21, 22), (">c8", "f4"), "FF", "c8"),
        (1, (20, 21, 22), ("c16", ">i2"), "CC", "c16"),
        (1, (20, 21, 22), ("?", "u1"), "CC", "f8"),
        (1, (3, 4, 0), ("f8", "i8"), "CC", "f8"),
        (1, (0, 4, 3), ("f8", "f8"), "CC", "f8"),
    ],
)
def test_one_cluster_multiplies_what_numpy_saves(tmp_path, ranks, shape, kinds, orders, result):
    expected = save_factors(tmp_path, *shape, kinds, orders)
    jobs.run(ranks, *GEMM, "--block", 16, folder=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), expected.astype(result), strict=True)


def saved(array, save=np.save):
    buffer = io.BytesIO()
    save(buffer, array)
    return buffer.getvalue()


SQUARE = saved(np.ones((3, 3)))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"1,2\n3,4\n", "a.npy: it is not a .npy file"),
        (saved(np.ones((3, 3)), np.savez), ".npz archive"),
        (saved(np.ones(3)), "its shape is (3,)"),
        (saved(np.ones((3, 3), "f2")), 'its elements are "<f2"'),
        (saved(np.ones((3, 2))), "cannot multiply a 3 × 2 matrix by a 3 × 3 one"),
        (SQUARE[:50], "header is cut short"),
        (SQUARE[:-1], "takes 72 bytes, and the file has only 71"),
        (SQUARE + b"\n", "the file has more"),
        (SQUARE.replace(b"(3, 3), }" + 14 * b" ", b"(999999999999999, 3), }"), "has only 72"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_explained_and_the_old_product_kept(tmp_path, contents, cause):
    for name, data in ("a.npy", contents), ("b.npy", SQUARE), ("c.npy", b"old"):
        (tmp_path / name).write_bytes(data)
    assert cause in jobs.run(1, *GEMM, folder=tmp_path, succeeds=False)
    assert (tmp_path / "c.npy").read_bytes() == b"old"
    assert not list(tmp_path.glob(".tenon-*"))


def test_a_full_disk_keeps_the_old_product(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((3000, 1)))
    np.save(tmp_path / "b.npy", np.ones((1, 3000)))
    (tmp_path / "c.npy").write_bytes(b"old")
    # 32 MiB leave room for MPI's own files.
    limited = ("sh", "-c", 'trap "" XFSZ; ulimit -f 65536; exec "$@"', "sh", *GEMM)
    assert "c.npy: File too large" in jobs.run(1, *limited, folder=tmp_path, succeeds=False)
    assert (tmp_path / "c.npy").read_bytes() == b"old" and not list(tmp_path.glob(".tenon-*"))


def test_the_masters_error_ends_its_workers_with_one_message(tmp_path):
    errors = jobs.run(3, *GEMM, folder=tmp_path, succeeds=False)
    assert errors.count("a.npy: No such file") == 1


@contextmanager
def leading(folder, credentials, *options, ranks=1, clusters=1):
    """A master, its port, and a function that checks its product and returns its report."""
    expected = save_factors(folder, 310, 280, 120)
    command = (*GEMM, "--json", "--block", 32, "--listen", 0, "--credentials", credentials)
    command += ("--wait-for", clusters)
    with jobs.start(ranks, *command, *options, folder=folder) as master:

        def report():
            output = jobs.finish(master)
            np.testing.assert_array_equal(np.load(folder / "c.npy"), expected)
            return json.loads(output)

        yield master, jobs.port_of(master), report


def joining(folder, credentials, port, *options, ranks=1):
    command = (TENON_MPI, "join", port, "--credentials", credentials, *options)
    return jobs.start(ranks, *command, folder=folder)


def processes_of(job):
    children = Path(f"/proc/{job.pid}/task").glob("*/children")
    return [job.pid, *(int(pid) for path in children for pid in path.read_text().split())]


def await_state(holds):
    deadline = time.monotonic() + jobs.TIME_LIMIT_SECONDS
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def listening_addresses(job):
    links = [link for pid in processes_of(job) for link in Path(f"/proc/{pid}/fd").iterdir()]
    sockets = {link.resolve().name for link in links}
    tables = Path("/proc/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    listeners = [row for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    return {row[1].split(":")[0] for row in listeners}


def test_two_jobs_multiply_over_a_throttled_link_that_is_often_cut(tmp_path, credentials):
    link = ("--packet", 1000, "--buffer", "64Ki")
    with (
        leading(tmp_path, credentials, *link, "--standby", ranks=2) as (_, port, report),
        Relay(port, (2e6, 1e6), cut_after=30_000).running() as relay,
        joining(tmp_path, credentials, relay.port, "--packet", "1Mi", ranks=2),
    ):
        (cluster,) = report()["clusters"]
    assert [cluster[key] for key in ("workers", "tiles", "lost")] == [2, TILES, False]
    # Each panel crosses once.
    assert cluster["panels"] == 10 + 9
    assert cluster["reconnections"] >= 15
    # The factors are small integers, whose doubles would show six zero bytes in a row.
    assert bytes(6) not in relay.sample


def test_both_clusters_compute_and_listen_on_loopback_only(tmp_path, credentials):
    with leading(tmp_path, credentials, ranks=2) as (master, port, report):
        assert listening_addresses(master) - {"00000000000000000000000001000000"} == {"0100007F"}
        with joining(tmp_path, credentials, port) as remote:
            (cluster,) = report()["clusters"]
            assert jobs.finish(remote).startswith("computed")
    assert cluster["panels"] >= 2
    assert cluster["tiles"] < TILES


def test_a_connection_that_goes_silent_is_replaced(tmp_path, credentials):
    with (
        leading(tmp_path, credentials, "--standby") as (_, port, report),
        Relay(port, cut_after=300_000, silent_cuts=1).running() as relay,
        joining(tmp_path, credentials, relay.port, "--silence", 1),
    ):
        (cluster,) = report()["clusters"]
    assert cluster["reconnections"] >= 1
    assert cluster["tiles"] == TILES


def test_the_work_of_a_killed_job_goes_back(tmp_path, credentials):
    with (
        Relay(stall_after=100_000).running() as relay,
        joining(tmp_path, credentials, relay.port, ranks=2) as remote,
    ):
        # The master has little patience, so it starts once the other job is calling.
        await_state(lambda: relay.sockets)
        with leading(tmp_path, credentials, "--standby", "--patience", 8) as (_, port, report):
            relay.target = port
            await_state(lambda: relay.carried[1] > 30_000)
            for pid in processes_of(remote):
                os.kill(pid, signal.SIGKILL)
            (cluster,) = report()["clusters"]
    assert cluster["lost"]
    assert 0 < cluster["tiles"] < TILES


def test_a_cluster_that_returns_nothing_is_relieved(tmp_path, credentials):
    with (
        leading(tmp_path, credentials) as (_, port, report),
        Relay(port, stall_after=6000).running() as relay,
        joining(tmp_path, credentials, relay.port),
    ):
        (cluster,) = report()["clusters"]
    assert (cluster["tiles"], cluster["lost"]) == (0, False)
    assert cluster["tiles_taken_back"] > 0


def test_two_remote_clusters_share_a_product(tmp_path, credentials):
    with (
        leading(tmp_path, credentials, "--standby", clusters=2) as (_, port, report),
        joining(tmp_path, credentials, port),
        joining(tmp_path, credentials, port),
    ):
        one, other = (cluster["tiles"] for cluster in report()["clusters"])
    assert one > 0 and other > 0 and one + other == TILES


def test_only_a_peer_with_the_credentials_is_admitted(tmp_path, credentials):
    jobs.run(1, TENON_MPI, "credentials", "other", folder=tmp_path)
    with leading(tmp_path, credentials) as (master, port, report):
        with socket.create_connection((LOOPBACK, port)) as stranger:
            stranger.sendall(b"GET / HTTP/1.1\r\n\r\n")
            jobs.await_line(master, "refused 127.0.0.1")
        with joining(tmp_path, "other", port) as remote:
            assert "does not have the same credentials" in jobs.finish(remote, succeeds=False)
        with socket.create_connection((LOOPBACK, port)), joining(tmp_path, credentials, port):
            assert len(report()["clusters"]) == 1


def test_credentials_are_private_and_never_overwritten(tmp_path, credentials):
    def refusal(*command):
        return jobs.run(1, TENON_MPI, *command, folder=tmp_path, succeeds=False)

    assert credentials.stat().st_mode & 0o777 == 0o600
    old = credentials.read_bytes()
    assert "File exists" in refusal("credentials", credentials)
    assert credentials.read_bytes() == old and not list(tmp_path.glob(".tenon-*"))
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        join = ("join", closed.getsockname()[1], "--credentials", credentials, "--patience", 0.5)
        assert "no contact for 0.5 s: Connection refused" in refusal(*join)
        credentials.chmod(0o644)
        assert "chmod 600" in refusal(*join)
        credentials.write_text("password\n")
        assert "64 hexadecimal digits" in refusal(*join)


def test_predict_gives_the_first_row_of_the_papers_table(tmp_path):
    setting = "--size 10k --block 100 --element 4 --local 44.27M --remote 95.15M --lan 1Mi"
    link = "--blocks-moved 3 --link 10Ki --link-back 6Ki --json"
    command = (TENON_MPI, "predict", *setting.split(), *link.split())
    found = json.loads(jobs.run(1, *command, folder=tmp_path))
    assert found["cluster_limit_gflops"] == pytest.approx(0.01739, rel=1e-3)
    assert found["contribution_limit_gflops"] == pytest.approx(0.03072, rel=1e-3)
    assert found["stabilisation_seconds"] == pytest.approx(448.75 * 60, rel=1e-3)
