"""SIGTERM: everybody is answered, what was promised is stored, and nothing else is left."""

import contextlib
import gzip
import http.client
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import folders
from clients import address_of, refusal
from harness import npy_bytes, until
from plain_jobs import SUM

MIB = 1 << 20


def stop(service):
    folders.stop(service)
    assert not any((service.state / "incoming").iterdir())


def test_waiting_sending_and_stalled_clients_are_all_dealt_with(either):
    service = either.daemon("--max-waits", "4", "--client-timeout", "1h")
    stored = service.upload(np.arange(2 * MIB))["data"]
    stalled = either.client(service, small_window=True).begin("GET", f"/v1/data/{stored}/content")
    stalled.socket.recv(1)
    silent = either.client(service)
    upload = either.client(service).begin("POST", "/v1/data", {"Content-Length": 9 * MIB})
    upload.socket.sendall(b"1\n" * MIB)
    submission, run = either.waiter(service), either.waiter(service, "/v1/run")
    ids = [job["id"] for job in service.get("/v1/jobs")["jobs"]]
    job = either.client(service).begin("GET", f"/v1/jobs/{ids[0]}?wait=3600")
    listing = either.client(service).begin("GET", "/v1/jobs?wait=3600")
    until(lambda: service.request("GET", "/v1/jobs?wait=1&op=scan").status == 429, "the waits")
    until(lambda: len(service.files()) == 2, "the upload's file")

    service.daemon.terminate()
    reply = submission.reply()
    assert (reply.status, reply.json["id"], reply.json["state"]) == (201, ids[1], "queued")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address_of(service))
    stop(service)
    assert "stopping" in refusal(reply := run.reply(), 503) and reply.headers["Warpq-Job"] == ids[0]
    assert job.reply().json["state"] == "queued" and listing.reply().json["counts"]["queued"] == 2
    assert all("stopping" in refusal(client.reply(), 503) for client in (upload, silent))
    service.start_daemon()
    assert service.get("/v1/jobs")["counts"]["queued"] == 2 and len(service.files()) == 1


def test_exactly_the_jobs_that_got_their_201_are_stored(daemon):
    told = []

    def submit_until_refused(count):
        with contextlib.suppress(OSError, http.client.HTTPException):
            while (reply := daemon.request("POST", "/v1/jobs", [SUM] * count)).status == 201:
                told.extend(job["id"] for job in reply.json["jobs"])

    with ThreadPoolExecutor() as threads:
        clients = [threads.submit(submit_until_refused, count) for count in (1, 1, 3, 300, 300)]
        until(lambda: len(told) > 1000, "a stream of jobs")
        stop(daemon)
    for client in clients:
        client.result()
    daemon.start_daemon()
    assert daemon.get("/v1/jobs")["counts"]["queued"] == len(set(told))


def test_long_conversions_keep_neither_another_user_nor_the_stop_waiting(stage):
    service = stage.daemon()
    ann, bob = service.user("ann"), service.user("bob")
    endless = gzip.compress(npy_bytes(np.ones(3))) + gzip.compress(bytes(1 << 24)) * 200
    clients = [stage.client(ann).begin("PUT", "/v1/data", body=endless) for _ in range(8)]
    until(lambda: len(service.files()) >= 8 + 6, "six conversions to begin")
    bob.upload(np.arange(20_000))
    stop(service)
    assert all("stopping" in refusal(client.reply(), 503) for client in clients)
