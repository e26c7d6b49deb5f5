"""Clients that are slow, that leave, or that wait in crowds cost nothing lasting."""

import contextlib
import select
from pathlib import Path

import numpy as np
import pytest

from clients import Client, address_of, refusal
from harness import PATIENCE_S, npy_bytes, until
from plain_jobs import SUM
from usage import open_files

MIB = 1 << 20


def can_wait(service):
    return service.request("GET", "/v1/jobs?wait=1&state=failed").status == 200


@pytest.mark.parametrize("leave", [Client.__exit__, Client.reset], ids=["close", "reset"])
def test_a_client_that_leaves_frees_its_wait_and_its_job_goes_on(either, leave):
    service = either.daemon("--max-waits", "1", "--client-timeout", "1h")
    before = open_files(service.daemon.pid)
    job = service.submit(SUM)
    for method, path, body in [
        ("POST", "/v1/jobs?wait=3600", SUM),
        ("POST", "/v1/run?wait=3600", SUM),
        ("GET", f"/v1/jobs/{job}?wait=3600", b""),
        ("GET", "/v1/jobs?wait=3600", b""),
    ]:
        client = either.client(service).begin(method, path, body=body)
        until(lambda: not can_wait(service), "the wait to begin")
        leave(client)
        until(lambda: open_files(service.daemon.pid) == before, "the connection to go")
        assert can_wait(service)
    assert service.get("/v1/jobs")["counts"]["queued"] == 3


def test_a_client_that_half_closes_still_gets_its_whole_reply(either):
    service = either.daemon()
    early = either.client(service).begin("POST", "/v1/run?format=json", body=SUM)
    early.half_close()
    until(lambda: service.get("/v1/jobs")["jobs"], "the job")
    late = either.waiter(service, "/v1/run?format=json")
    late.half_close()
    for size in range(2 * MIB, 2 * MIB + 20_000, 4000):  # These end as a buffer fills.
        upload = either.client(service)
        upload.begin("PUT", "/v1/data", body=npy_bytes(np.zeros(size, "uint8"))).half_close()
        assert upload.reply().json["shape"] == [size]
    service.start_pool(1)
    for client in (early, late):
        assert client.reply().json["values"] == 6 and client.is_closed()


def test_the_kernel_is_asked_to_find_clients_that_vanish(stage):
    service = stage.daemon()
    ours = stage.waiter(service).socket.getsockname()[1]
    ports = f":{address_of(service)[1]:04X} 0100007F:{ours:04X} "

    def has_keepalive_timer():
        (row,) = (row for row in Path("/proc/net/tcp").read_text().splitlines() if ports in row)
        kind, ticks = row.split()[5].split(":")
        return kind == "02" and int(ticks, 16) <= 60 * 100

    until(has_keepalive_timer, "the timer")


def trickle(client, piece):
    """Until the daemon speaks or hangs up."""
    watch = select.poll()
    watch.register(client.socket, select.POLLRDHUP)
    with contextlib.suppress(OSError):
        for _ in range(20 * PATIENCE_S):
            client.socket.sendall(piece)
            if watch.poll(50):
                return
        pytest.fail("the daemon puts up with it")


def test_a_head_or_a_body_that_trickles_is_ended_but_a_wait_is_not(either):
    service = either.daemon("--client-timeout", "1")
    waiter = either.waiter(service)
    silent, idle, slow_head = (either.client(service) for _ in range(3))
    assert idle.ask("/healthz").status == 200
    slow_head.socket.sendall(b"GET /healthz HTTP/1.1\r\nSlow: ")
    trickle(slow_head, b"x")
    assert slow_head.is_closed() and silent.is_closed() and idle.is_closed()

    slow_body = either.client(service).begin("POST", "/v1/data", {"Content-Length": 9 * MIB})
    slow_body.socket.sendall(b"1\n" * MIB)
    trickle(slow_body, b"1\n")
    assert "1024 bytes a second" in refusal(slow_body.reply(), 408)
    until(lambda: service.files() == [], "the file to go")

    service.expect(200, "POST", f"/v1/jobs/{service.get('/v1/jobs')['jobs'][0]['id']}/cancel")
    assert waiter.reply().json["state"] == "cancelled"


def test_clients_that_keep_up_the_least_rate_may_take_long_and_one_that_stalls_may_not(stage):
    service = stage.daemon("--client-timeout", "1")
    content = npy_bytes(np.arange(2 * MIB))
    path = f"/v1/data/{service.upload(content)['data']}/content"
    stalled = stage.client(service, small_window=True).begin("GET", path)
    reader = stage.client(service, small_window=True).begin("GET", path).response()
    writer = stage.client(service).begin("POST", "/v1/data", {"Transfer-Encoding": "chunked"})
    watch = select.poll()
    watch.register(stalled.socket, select.POLLRDHUP)
    got = b""
    for _ in range(40 * PATIENCE_S):
        got += reader.read(8192)
        writer.send_chunk(b"1\n" * 2048)
        if is_cut := watch.poll(25):
            break
    assert is_cut and got + reader.read() == content
    writer.send_chunk(b"")
    assert writer.reply().status == 201


@pytest.mark.parametrize("leave", [Client.__exit__, Client.reset], ids=["close", "reset"])
def test_a_cut_head_upload_or_download_leaves_nothing(either, leave):
    service = either.daemon("--client-timeout", "1h")
    before = open_files(service.daemon.pid)
    stored = service.upload(np.arange(2 * MIB))["data"]
    upload = either.client(service).begin("POST", "/v1/data", {"Content-Length": 9 * MIB})
    upload.socket.sendall(b"1\n" * MIB)
    until(lambda: len(service.files()) == 2, "the file")
    download = either.client(service).begin("GET", f"/v1/data/{stored}/content")
    download.socket.recv(1)
    head = either.client(service)
    for client in (upload, head):
        client.socket.sendall(b"GET /hea")
        leave(client)
    leave(download)
    until(
        lambda: len(service.files()) == 1 and open_files(service.daemon.pid) == before, "all to go"
    )


def test_a_crowd_that_waits_is_answered_each_when_its_own_jobs_have_ended(stage):
    service = stage.daemon("--max-waits", "300")
    ids = {part: service.submit({**SUM, "labels": {"run": "r", "part": part}}) for part in "abc"}
    paths = {
        "a": [f"/{ids['a']}?", "?label=part=a&", "?label=run=r&label=part=a&"],
        "b": [f"/{ids['b']}?", "?label=part=b&state=queued&", "?label=part=b&op=reduce&"],
        "c": [f"/{ids['c']}?", "?label=run=r&", "?", "?state=queued&"],
    }
    crowds = {
        part: [stage.client(service).begin("GET", f"/v1/jobs{p}wait=3600") for p in 30 * some]
        for part, some in paths.items()
    }
    until(lambda: not can_wait(service), "all to wait")
    for client in crowds["c"][:8]:  # The oldest of each kind leave.
        client.reset()
    del crowds["c"][:8]
    for part in "abc":
        waiting = [client.socket for crowd in crowds.values() for client in crowd]
        assert select.select(waiting, [], [], 0)[0] == []
        service.expect(200, "POST", f"/v1/jobs/{ids[part]}/cancel")
        for client in crowds.pop(part):
            reply = client.reply().json
            assert reply.get("state") == "cancelled" or reply["counts"]["queued"] == 0


def test_a_wait_does_not_outlast_its_token(stage):
    service = stage.daemon()
    ann = service.user("ann")
    waiter, other = stage.waiter(ann, "/v1/run"), stage.waiter(service.user("ann"))
    service.expect(200, "DELETE", f"/v1/tokens/{ann.token_id}")
    assert "revoked" in refusal(waiter.reply(), 401)
    assert select.select([other.socket], [], [], 0.1)[0] == []
