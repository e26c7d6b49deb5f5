"""Who gets in at the workers' port."""

import json
import select
import socket
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from harness import PATIENCE_S, frame
from usage import open_files

MIB = 1 << 20


def workers_address(service):
    return "127.0.0.1", service.worker_access()["port"]


@pytest.mark.parametrize(
    ("change", "cause"), [({"key": "0" * 64}, "key"), ({"protocol": 99}, "protocol 99")]
)
def test_a_worker_with_the_wrong_key_or_protocol_is_turned_away(daemon, change, cause):
    access = daemon.worker_access()
    hello = {"type": "hello", "protocol": 1, "key": access["key"], "worker": {"backend": "cpu"}}
    for _ in range(3):
        with socket.create_connection((access["host"], access["port"])) as link:
            link.sendall(frame({**hello, **change}))
            reply = json.loads(link.makefile("rb").read()[8:])
        assert reply["type"] == "refused" and cause in reply["reason"]
    assert daemon.log.read_text().count(reply["reason"]) == 1
    assert daemon.workers() == []


def test_no_token_is_a_workers_key_nor_the_key_a_token(daemon):
    for token in (daemon.token, daemon.user("ann").token):
        with socket.create_connection(workers_address(daemon), PATIENCE_S) as link:
            link.sendall(frame({"type": "hello", "protocol": 1, "key": token, "worker": {}}))
            assert b"key is wrong" in link.makefile("rb").read()
    key = daemon.worker_access()["key"]
    assert daemon.request("GET", "/v1/ops", None, {"Authorization": f"Bearer {key}"}).status == 401


def test_the_workers_key_can_be_replaced(daemon):
    def restart(*flags):
        daemon.kill_daemon()
        daemon.daemon_flags = flags
        daemon.start_daemon()
        return daemon.worker_access()["key"]

    old = restart()
    daemon.start_pool(1)
    new = restart("--new-worker-key")
    assert new != old and restart() == new
    assert daemon.compute("reduce", x=[1, 2]) == 3


@pytest.mark.parametrize(
    "words",
    [
        struct.pack("<II", 16000, 100 * MIB) + bytes(1000),
        frame({"type": "beat"}),
        b"x" * 20000,
        b"GET /attempts HTTP/1.1\r\n\r\n",
        b"PUT /attempts HTTP/1.1\r\nContent-Length: 100\r\n\r\n",
    ],
    ids=["huge frame", "beat", "long line", "request", "no body"],
)
def test_a_stranger_at_the_workers_port_is_hung_up_on(empty, words):
    with socket.create_connection(workers_address(empty), PATIENCE_S) as stranger:
        stranger.sendall(words)
        watch = select.poll()
        watch.register(stranger, select.POLLRDHUP)
        assert watch.poll(1000 * PATIENCE_S)


def test_silent_strangers_keep_no_worker_out(stage):
    service = stage.daemon()
    service.kill_daemon()
    service.start_daemon(["prlimit", "--nofile=240"])
    before = open_files(service.daemon.pid)
    for words in [b"", b"GET /attem", b"\x10\0\0\0\0\0\0\0{"] * 20:
        stage.enter_context(socket.create_connection(workers_address(service))).sendall(words)
    assert service.get("/healthz") and open_files(service.daemon.pid) - before <= 21
    service.start_pool(1, "--remote-data")
    x = np.arange(100_000.0)
    assert_array_equal(service.compute("sort", x=x), x)
