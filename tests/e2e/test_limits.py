"""Past a limit there is a quick refusal that gives it, and nobody takes everything from others."""

import gzip
import json
import resource
import select

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from clients import refusal
from harness import PATIENCE_S, form, npy_bytes, until
from plain_jobs import SUM
from usage import cpu_seconds

MIB = 1 << 20
CHUNKED = {"Transfer-Encoding": "chunked"}
FORM_TYPE = form([], "bound")[1]
FILE_PART = b'--bound\r\nContent-Disposition: form-data; name="x"; filename="x"\r\n\r\n'


def hold(stage, service, path, length):
    """A request that has been admitted, and whose body does not come."""
    client = stage.client(service)
    client.begin("POST", path, {"Content-Length": length, "Expect": "100-continue"})
    assert client.socket.recv(4096).startswith(b"HTTP/1.1 100")
    return client


@pytest.mark.parametrize("expect", [None, "100-continue"])
def test_a_body_that_is_announced_too_large_is_refused_before_it_is_sent(either, expect):
    service = either.daemon("--max-upload", "1M")
    for path, headers, length, limit in [
        ("/v1/data", {}, MIB + 1, MIB),
        ("/v1/run", FORM_TYPE, 1 << 40, MIB),
        ("/v1/jobs", {}, 64 * MIB + 1, 64 * MIB),
        ("/v1/tokens", {}, 65537, 65536),
    ]:
        headers = {**headers, "Content-Length": length, "Expect": expect}
        message = refusal(either.client(service).begin("POST", path, headers).reply(), 413)
        assert str(length) in message and str(limit) in message
    assert service.files() == []


def test_an_upload_may_reach_the_limit_and_a_client_that_sends_first_hears_the_refusal(either):
    service = either.daemon("--max-upload", "1M")
    fits = npy_bytes(np.zeros(MIB - 128, "uint8"))
    assert len(fits) == MIB
    assert service.request("POST", "/v1/data", fits).status == 201
    assert service.post_form("/v1/data", [("file", fits)]).status == 201
    for content in (fits + b"0", 12 * fits):
        assert str(MIB) in refusal(service.request("POST", "/v1/data", content), 413)
        assert str(MIB) in refusal(service.post_form("/v1/data", [("file", content)]), 413)
    until(lambda: len(service.files()) == 2, "the refused files to go")


@pytest.mark.parametrize(
    ("path", "headers", "start", "limit"),
    [
        ("/v1/data", {}, b"1", 3 * MIB),
        ("/v1/jobs", FORM_TYPE, FILE_PART, 3 * MIB),
        ("/v1/jobs", FORM_TYPE, b"a preamble", 3 * MIB),
        ("/v1/jobs", {}, b"[", 64 * MIB),
    ],
    ids=["upload", "file", "preamble", "list"],
)
def test_an_endless_body_is_refused_and_then_cut_off(stage, path, headers, start, limit):
    service = stage.daemon("--max-upload", "3M")
    client = stage.client(service).begin("POST", path, {**headers, **CHUNKED})
    client.send_chunk(start)
    with pytest.raises(ConnectionError):
        for _ in range(300):
            client.send_chunk(b" " * MIB)
    assert str(limit) in refusal(client.reply(), 413)
    until(lambda: service.files() == [], "the file to go")


def test_a_stranger_has_no_body_kept(stage):
    client = stage.client(stage.daemon())
    client.begin("GET", "/healthz", {"Authorization": None, "Content-Length": MIB})
    assert "65536" in refusal(client.reply(), 413)


def test_a_wait_too_many_is_refused_before_anything_is_queued(stage):
    service = stage.daemon("--max-waits", "2")
    ann, bob = service.user("ann"), service.user("bob")
    first = stage.waiter(ann)
    stage.waiter(ann, "/v1/run")
    newest, oldest = (job["id"] for job in ann.get("/v1/jobs")["jobs"])
    for method, path, body in [
        ("POST", "/v1/jobs?wait=1", SUM),
        ("POST", "/v1/run", SUM),
        ("GET", f"/v1/jobs/{newest}?wait=1", None),
        ("GET", "/v1/jobs?wait=1", None),
    ]:
        assert "2 requests that wait" in refusal(ann.request(method, path, body), 429)
    assert ann.get("/v1/jobs?wait=0")["counts"]["queued"] == 2
    bob.expect(201, "POST", "/v1/jobs?wait=0.01", SUM)

    ann.expect(200, "POST", f"/v1/jobs/{oldest}/cancel")
    assert first.reply().json["state"] == "cancelled"
    ann.expect(201, "POST", "/v1/jobs?wait=0.01", SUM)


def test_one_user_cannot_take_the_last_connections_and_healthz_needs_none(stage):
    service = stage.daemon("--max-connections", "16")
    ann, bob, eve, joe = map(service.user, ["ann", "bob", "eve", "joe"])
    held = [hold(stage, ann, "/v1/jobs", 10) for _ in range(14)]
    assert "last 2 of the daemon's 16" in refusal(ann.request("GET", "/v1/ops"), 429)
    held += [hold(stage, user, "/v1/jobs", 10) for user in (bob, eve)]
    assert "16 connections" in refusal(joe.request("POST", "/v1/jobs", SUM), 429)
    assert service.get("/healthz")["status"] == "ok"
    held[0].reset()
    until(lambda: joe.request("GET", "/v1/ops").status == 200, "room")


def test_silent_connections_give_way_to_newcomers_but_waiting_ones_do_not(either):
    service = either.daemon()
    service.kill_daemon()
    service.start_daemon(["prlimit", "--nofile=96"])
    waiter = either.waiter(service)
    silent = [either.client(service) for _ in range(100)]
    assert "24 connections" in refusal(silent[0].reply(), 429)
    (job,) = service.get("/v1/jobs")["jobs"]
    service.expect(200, "POST", f"/v1/jobs/{job['id']}/cancel")
    assert waiter.reply().json["state"] == "cancelled"
    assert "Too many open files" not in service.log.read_text()


def test_a_daemon_out_of_descriptors_rests_and_serves_its_clients_later(stage):
    service = stage.daemon()
    pid = service.daemon.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        client = stage.client(service).begin("GET", "/healthz")
        until(lambda: "Too many open files" in service.log.read_text(), "a warning")
        before = cpu_seconds(service.daemon.pid)
        assert select.select([client.socket], [], [], 0.5)[0] == []
        assert cpu_seconds(service.daemon.pid) - before < 0.1
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert client.reply().status == 200


def test_one_users_bodies_cannot_take_the_memory(stage):
    service = stage.daemon()
    ann, bob = service.user("ann"), service.user("bob")
    x = np.arange(300_000.0)
    stored = ann.upload(x)["data"]
    ann.submit_all([{**SUM, "labels": {"a": "b" * 1000}}] * 100)
    held = [hold(stage, ann, "/v1/jobs", 64 * MIB) for _ in range(8)]
    for method, path, body in [
        ("POST", "/v1/jobs", json.dumps(SUM).ljust(MIB)),
        ("POST", "/v1/data", npy_bytes(x)),
        ("POST", "/v1/data", iter([npy_bytes(x)])),
        ("GET", "/v1/jobs", None),
    ]:
        assert str(512 * MIB) in refusal(ann.request(method, path, body), 429)
    ann.submit(SUM)
    assert_array_equal(ann.download(f"/v1/data/{stored}/content"), x)
    assert ann.get(f"/v1/data/{stored}/content?format=json")["values"] == x.tolist()
    bob.upload(x)
    held[0].reset()
    until(lambda: ann.request("GET", "/v1/jobs").status == 200, "room")


def test_a_submission_that_waits_no_longer_holds_its_body(stage):
    service = stage.daemon()
    stage.client(service).begin(
        "POST", "/v1/jobs?wait=600", body=json.dumps(SUM).ljust(MIB).encode()
    )
    until(lambda: service.get("/v1/jobs")["jobs"], "the job")
    for _ in range(8):
        hold(stage, service, "/v1/jobs", 64 * MIB)


def test_a_page_of_large_jobs_ends_early_and_unread_ones_count_as_memory(stage):
    service = stage.daemon()
    labels = {f"label{i}": "x" * 1024 for i in range(32)}
    ids = service.submit_all([{**SUM, "labels": labels}] * 520)
    first = service.get("/v1/jobs?limit=1000")
    second = service.get(f"/v1/jobs?limit=1000&after={first['next']}")
    assert second["jobs"] and second["next"] is None
    assert [job["id"] for job in first["jobs"] + second["jobs"]] == ids[::-1]

    for _ in range(7):
        hold(stage, service, "/v1/jobs", 64 * MIB)
    clients = [stage.client(service, small_window=True) for _ in range(4)]
    statuses = [c.begin("GET", "/v1/jobs?limit=1000").response().status for c in clients]
    assert statuses == [200, 200, 200, 429]


@pytest.mark.parametrize("kind", ["lists", "paths"])
def test_one_users_heap_of_work_is_not_ahead_of_anothers(stage, kind):
    for name, rows in ("large", 300_000), ("small", 2):
        (stage.folder / name).write_bytes(gzip.compress(b"1.25,2.5\n" * rows, 1))
    service = stage.daemon("--allow-path", stage.folder, "--users-read-paths")
    ann, bob = service.user("ann"), service.user("bob")
    if kind == "paths":
        heavy, light = (
            {"op": "reduce", "inputs": {"x": {"path": str(stage.folder / name), "dtype": "uint8"}}}
            for name in ("large", "small")
        )
    else:
        heavy, light = [SUM] * 2000 + [{}], [SUM] * 200
    body = json.dumps(heavy).encode()
    heap = [
        stage.client(ann).begin("POST", "/v1/jobs", {"Content-Length": len(body)})
        for _ in range(100)
    ]
    for part in body[:-1], body[-1:]:
        for client in heap:
            client.socket.sendall(part)
    sockets = [client.socket for client in heap]
    select.select(sockets, [], [], PATIENCE_S)
    bob.expect(201, "POST", "/v1/jobs", light)
    assert len(select.select(sockets, [], [], 0)[0]) < 70
