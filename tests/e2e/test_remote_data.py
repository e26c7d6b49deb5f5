"""Workers that cannot see the daemon's folder, and so move their rows by HTTP."""

import contextlib
import http.client
import json
import os
import re
import resource
import shutil
import socket
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import graphs
import reference
from harness import PATIENCE_S, Service, until
from plain_jobs import summing
from samples import assert_same, integers
from user_jobs import failure, scale
from wiretap import Wiretap

LIMIT = 1 << 20
COUNT = 600_001  # Of float32, more than a rank's memory holds.
SMALL_COUNT = 20_000  # A file, which fits in the cache.
CUT = 17_001


def per_rank(*flags):
    """A wrapper that adds flags, in which $RANK stands for the rank."""
    return ["sh", "-c", f'RANK=$OMPI_COMM_WORLD_RANK; exec "$@" {" ".join(flags)}', "sh"]


@pytest.fixture(scope="module")
def tapped(backend, tmp_path_factory):
    """Three ranks with a mebibyte each, which are told of a folder that does not exist."""
    folder = tmp_path_factory.mktemp("remote")
    with Service(folder, backend, ["--allow-path", folder]) as service:
        access = service.worker_access()
        with Wiretap(access["port"], 3) as service.tap, socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            for rank, port in enumerate(service.tap.ports):
                copy = {**access, "port": port, "folder": str(folder / "absent")}
                (folder / f"access-{rank}").write_text(json.dumps(copy))
            service.start_pool(
                3,
                *["--device-memory", str(LIMIT), "--access", folder / "access-0"],
                wrapper=per_rank("--access", f"'{folder}'/access-$RANK"),
                # The workers must ignore a proxy, and this one would refuse them.
                env={"http_proxy": f"http://127.0.0.1:{deaf.getsockname()[1]}", "no_proxy": ""},
            )
            yield service
            service.stop_pools()
    shutil.rmtree(folder)


@pytest.fixture
def far(tapped):
    tapped.tap.reset()
    yield tapped
    tapped.tap.reset()
    tapped.settled_workers(3)
    until(lambda: not any((tapped.state / "incoming").iterdir()), "incoming files to go")


def widening(source, gpus=1):
    return {"op": "cast", "params": {"dtype": "float64"}, "inputs": {"x": source}, "gpus": gpus}


@contextlib.contextmanager
def holding(tap, method):
    """Stops transfers of that kind on their way. Gives a function that awaits the first."""
    gate = threading.Event()
    tap.meddle = lambda transfer: transfer.method == method and gate.wait(PATIENCE_S)
    try:
        yield lambda: until(lambda: tap.seen(method), "a transfer")[0]
    finally:
        gate.set()


def ask(service, method, path, headers, body=None):
    """On the workers' port, past the tap."""
    address = ("127.0.0.1", service.tap.daemon_port)
    with contextlib.closing(http.client.HTTPConnection(*address, timeout=PATIENCE_S)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        return reply.status, reply.read()


def test_each_rank_fetches_and_stores_its_own_rows_once(far, gpus):
    x = integers([2003, 301])
    assert_array_equal(far.output(far.run(widening(far.upload(x), gpus))), x)
    shares = []
    for rank in {transfer.rank for transfer in far.tap.transfers}:
        read, written = ([t.range for t in far.tap.seen(method, rank)] for method in ("GET", "PUT"))
        first, end = min(r.start for r in read), max(r.stop for r in read)
        assert (min(r.start for r in written), max(r.stop for r in written)) == (2 * first, 2 * end)
        assert 2 * far.tap.moved("GET", rank) == far.tap.moved("PUT", rank) == 2 * (end - first)
        shares.append((end - first) / x[0].nbytes)
    assert sorted(shares) == sorted(len(part) for part in np.array_split(x, gpus))


def test_results_leave_while_the_input_still_arrives(far):
    x = integers([COUNT])
    overlapped = []

    def hold_back_the_end(transfer):
        if transfer.method == "GET" and transfer.range.stop == x.nbytes:
            overlapped.append(until(lambda: far.tap.seen("PUT"), "the first result"))

    far.tap.meddle = hold_back_the_end
    job = far.run(widening(far.upload(x)))
    assert overlapped and job["attempts"] == 1 and job["metrics"]["overlap"] > 0
    assert_array_equal(far.output(job), x)


def test_an_earlier_output_a_path_and_a_converted_path_are_inputs(far):
    x, y = integers([COUNT]), integers([COUNT], seed=1)
    np.save(far.folder / "plain.npy", x)
    np.save(far.folder / "swapped.npy", y.astype(">f4"))
    plain, swapped = ({"path": str(far.folder / f"{name}.npy")} for name in ("plain", "swapped"))
    first = far.submit({"op": "saxpy", "inputs": {"x": plain, "y": swapped}, "gpus": 2})
    assert_array_equal(far.compute("saxpy", None, 3, x={"job": first}, y=plain), 2 * x + y)


@pytest.mark.parametrize("gpus", [1, 3])
def test_a_graph_is_an_input(far, gpus):
    graph = graphs.power_law(9001, 20_003)
    source = int(graph.sources[0])
    stored = far.upload(graph.matrix_market())
    got = far.compute("sssp", {"source": source + 1}, gpus, graph=stored)
    assert_same(got, graph.distances(source))
    assert len({transfer.rank for transfer in far.tap.seen("GET")}) == gpus


@pytest.mark.parametrize("gpus", [1, 2])
def test_members_read_each_others_spills_a_tile_to_a_request(far, gpus):
    side = 523
    steps = [
        {"name": "m", "op": "fill", "params": {"shape": [side, side], "pattern": "uniform"}},
        {"name": "p", "op": "matmul", "inputs": {"a": {"step": "m"}, "b": {"step": "m"}}},
    ]
    m = reference.uniform(side * side, 0, "float32").reshape(side, side).astype("float64")
    assert_allclose(far.output(far.run({"steps": steps, "gpus": gpus})), m @ m, rtol=1e-4)
    assert far.tap.moved("PUT") == 2 * 4 * m.size
    tiles = [(t, re.search(r"width=(\d+)", t.path)) for t in far.tap.seen("GET")]
    assert np.median([len(tile.range) / int(width[1]) for tile, width in tiles if width]) > 16


def test_a_filter_reads_its_bands(far):
    image, mask = integers([1001, 601]), integers([5, 3], seed=1)
    got = far.compute("convolve", {"border": "reflect"}, 2, image=image, mask=mask)
    assert_array_equal(got, ndimage.convolve(image, mask))


def test_a_users_kernel_reads_and_writes(far):
    if far.backend != "cuda":
        pytest.skip("the CUDA back end needs a GPU")
    if why := far.workers()[0]["user_code_off"]:
        pytest.skip(f"users' kernels are off: {why}")
    x = integers([SMALL_COUNT])
    job = far.run(scale(inputs={"x": far.upload(x), "want": far.upload(2 * x)}))
    assert_array_equal(far.output(job, "y"), 2 * x)
    assert (far.tap.moved("GET"), far.tap.moved("PUT")) == (2 * x.nbytes, x.nbytes)


def test_small_and_cached_arrays_cost_no_request(far):
    x = integers([SMALL_COUNT])
    job = summing(far.upload(x))
    assert [far.run(job)["outputs"]["out"]["values"] for _ in range(2)] == [x.sum()] * 2
    assert far.tap.moved("GET") == x.nbytes
    far.tap.reset()
    assert_array_equal(far.output(far.run(widening(far.upload(x[:1000])))), x[:1000])
    assert far.tap.transfers == []


def test_a_path_is_cached_until_it_changes(far):
    path = far.folder / "changing.npy"
    for value in (1, 2):
        np.save(path, np.full(SMALL_COUNT, value, "float32"))
        for _ in range(2):
            job = far.run(summing({"path": str(path)}))
            assert job["outputs"]["out"]["values"] == value * SMALL_COUNT
        assert far.tap.moved("GET") == value * 4 * SMALL_COUNT


@pytest.mark.parametrize("cause", ["cut off", "written to"])
def test_a_path_that_changes_under_its_job_fails_it(far, cause):
    path = far.folder / "spoilt.npy"
    np.save(path, integers([COUNT]))
    with holding(far.tap, "GET") as first_held:
        job_id = far.submit(summing({"path": str(path)}))
        first_held()
        if cause == "cut off":
            os.truncate(path, COUNT)
        else:
            np.save(path, integers([COUNT], seed=1))
    assert cause in failure(far.wait(job_id), "bad_input")


def test_a_result_that_the_daemon_has_no_room_for_is_never_sent(far):
    count = 2 * shutil.disk_usage(far.state).total
    job = far.finish({"op": "fill", "params": {"shape": [count], "dtype": "int8"}})
    assert f"needs {count} bytes" in failure(job, "disk_full")
    assert far.tap.seen("PUT") == []


@pytest.mark.parametrize("gpus", [1, 2])
def test_broken_transfers_are_mended_within_the_attempt(far, gpus):
    """No connection carries a body of over CUT bytes, and each first sync loses its reply."""
    synced = set()

    def break_it(transfer):
        transfer.cut_request_at = transfer.cut_reply_at = CUT
        if transfer.path.endswith("sync") and transfer.rank not in synced:
            synced.add(transfer.rank)
            transfer.cut_reply_at = 0

    far.tap.meddle = break_it
    a, b = integers([201, 707]), integers([707, 403], seed=1)
    job = far.run(
        {"op": "matmul", "inputs": {"a": far.upload(a), "b": far.upload(b)}, "gpus": gpus}
    )
    assert job["attempts"] == 1 and len(synced) == gpus
    assert_array_equal(far.output(job), a @ b)
    for method in ("GET", "PUT"):
        assert any(t.moved < len(t.range) for t in far.tap.seen(method))
    asked = {(t.path, t.range) for t in far.tap.seen("GET")}
    assert all((path, span[CUT:]) in asked for path, span in asked if len(span) > CUT)


def test_a_transfer_that_stays_broken_costs_an_attempt_whose_capability_dies(far):
    def break_the_first_attempt(transfer):
        if transfer.method == "PUT" and transfer.attempt == far.tap.transfers[0].attempt:
            transfer.cut_reply_at = 0

    far.tap.meddle = break_the_first_attempt
    x = integers([SMALL_COUNT])
    job = far.run(widening(far.upload(x)))
    assert job["attempts"] == 2 and "broke 10 times in a row" in far.log.read_text()
    assert len({transfer.rank for transfer in far.tap.transfers}) == 2, "it avoids that worker"

    # The attempt that succeeded is over too.
    writes = far.tap.seen("PUT")
    assert writes[0].headers["Authorization"] != writes[-1].headers["Authorization"]
    for late in (writes[0], writes[-1]):
        assert ask(far, "PUT", late.path, late.headers, b"\xff" * len(late.range))[0] == 403
    assert_array_equal(far.output(job), x)


def test_a_capability_covers_its_attempts_files_until_the_job_is_cancelled(far):
    x = integers([SMALL_COUNT])
    with holding(far.tap, "PUT") as first_held:
        job_id = far.submit(widening(far.upload(x)))
        output, source = first_held().path, far.tap.seen("GET")[0].path
        own = first_held().headers["Authorization"]

        def read(path, span="bytes=4-11", key=own):
            return ask(far, "GET", path, {"Authorization": key, "Range": span})

        def write(path, span="bytes 0-7/*", key=own):
            return ask(far, "PUT", path, {"Authorization": key, "Content-Range": span}, bytes(8))[0]

        assert read(source) == (206, x[1:3].tobytes())
        assert read(f"{source}?offset=8&width=4&pitch=40") == (206, x[[12, 22]].tobytes())
        assert write(output) == 200
        for key in ("", f"Bearer {far.token}", f"Bearer {far.worker_access()['key']}"):
            assert read(source, key=key)[0] == write(output, key=key) == 403
        assert write(source) == 405
        assert read(source, f"bytes={x.nbytes - 1}-{x.nbytes}")[0] == 416
        assert write(output, f"bytes {2 * x.nbytes - 7}-{2 * x.nbytes}/*") == 416
        for runs in ("width=0&pitch=8", f"width=1&pitch={1 << 63}", f"offset={(1 << 64) - 4}"):
            assert read(f"{source}?{runs}")[0] == write(f"{output}?{runs}") == 416
        assert {write(output, span) for span in ("bytes 0-3/*", "bytes 0-8/*", "0-7")} == {400}
        assert read(f"{source}?width=x")[0] == read(source, "bytes=9-1")[0] == 400
        assert read(f"{source}9")[0] == read(f"{source}/..")[0] == read("/v1/jobs")[0] == 404

        far.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")
        assert read(source)[0] == write(output) == 403
        far.settled_workers(3)
    assert far.wait(job_id)["state"] == "cancelled"


def test_only_the_daemons_own_folder_is_used_and_a_mixed_gang_outlives_a_restart(service):
    """Rank 0 sees the folder, 1 is told not to use it, and 2 has a copy of it."""
    copy = service.folder / "copy"
    shutil.copytree(service.state, copy)
    choice = f"$(case $RANK in 1) echo --remote-data;; 2) echo --state {copy};; esac)"
    service.start_pool(3, "--access", service.state / "worker.json", wrapper=per_rank(choice))
    x = integers([COUNT])
    stored = service.upload(x)
    for restarted in (False, True):
        if restarted:
            service.kill_daemon()
            service.start_daemon()
        ways = {worker["rank"]: worker["remote_data"] for worker in service.settled_workers(3)}
        assert ways == {0: False, 1: True, 2: True}
        assert_array_equal(service.output(service.run(widening(stored, 3))), x)
    assert not any((copy / "incoming").iterdir())


def test_a_caller_that_says_nothing_holds_nobody_up(far):
    address = ("127.0.0.1", far.tap.daemon_port)
    with socket.create_connection(address), socket.create_connection(address) as slow:
        slow.sendall(b"GET /attem")
        status, body = ask(far, "GET", "/healthz", {})
        assert status == 404 and b"--listen" in body


def test_transfers_take_turns_at_a_daemon_with_few_threads_for_them(daemon):
    """Its limit leaves it three, and the ranks have 22 that move data."""
    daemon.kill_daemon()
    daemon.start_daemon(["prlimit", "--nofile=144"])
    daemon.start_pool(2, "--remote-data", "--readers", "8", "--chunk-size", "32K")
    x = integers([COUNT])
    job = daemon.run(widening(daemon.upload(x), 2))
    assert job["attempts"] == 1 and "away" not in daemon.log.read_text()
    assert_array_equal(daemon.output(job), x)


def test_a_daemon_that_is_out_of_descriptors_goes_on_and_answers_callers_later(daemon):
    pid = daemon.daemon.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    caller = http.client.HTTPConnection(
        "127.0.0.1", daemon.worker_access()["port"], timeout=PATIENCE_S
    )
    with contextlib.closing(daemon.connect()) as client, contextlib.closing(caller):

        def is_healthy():
            client.request("GET", "/healthz")
            reply = client.getresponse()
            return reply.read() and reply.status == 200

        assert is_healthy()
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        try:
            caller.request("GET", "/")
            until(lambda: "Too many open files" in daemon.log.read_text(), "a warning")
            assert is_healthy()
        finally:
            resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
        assert caller.getresponse().status == 404
