"""How the command finds the daemon, shows progress, and ends when it or the daemon is stopped."""

import http.server
import os
import signal
import threading

import numpy as np
import pytest

from clients import Secure
from command import Relay, Terminal
from harness import npy_bytes, until


def counts(daemon):
    return {state: n for state, n in daemon.get("/v1/jobs")["counts"].items() if n}


def test_the_state_flag_wins_over_the_url_and_that_over_the_default_folder(empty, command_for):
    warpq = command_for(empty)
    warpq.env.update(WARPQ_URL=f" {empty.url}/\n", WARPQ_STATE="none", http_proxy="127.0.0.1:1")
    assert warpq.json("workers") == {"workers": []}
    assert warpq("env", "--dashboard").out == f"{empty.url}/#token={empty.token}\n"
    warpq.env.update(WARPQ_TOKEN="")
    assert "set WARPQ_TOKEN" in warpq("workers", code=2).err
    warpq.env.update(WARPQ_TOKEN="a\r\nHost: b")
    assert "odd character at byte 2" in warpq("workers", code=2).err
    assert warpq("show", "0" * 24, "1" * 24, code=2).err.count("\n") == 1
    warpq.env.update(WARPQ_URL="http://127.0.0.1:1", WARPQ_TOKEN="a", WARPQ_STATE=str(empty.state))
    assert "127.0.0.1:1 does not answer" in warpq("workers", code=3).err
    warpq("--state", empty.state, "--json", "workers")
    warpq.env.update(WARPQ_URL="")
    assert warpq.json("workers", code=2)["error"]["code"] == "unauthorized"
    warpq.env.update(WARPQ_TOKEN="")
    warpq("workers")
    assert "warpq up" in warpq("workers", "--state", "none", "--retry", "0", code=3).err


def test_another_server_is_not_taken_for_the_daemon(empty, command_for):
    warpq = command_for(empty)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as other:
        threading.Thread(target=other.handle_request, daemon=True).start()
        warpq.env["WARPQ_URL"] = f"http://127.0.0.1:{other.server_port}"
        assert "answered 501, and not as warpq does" in warpq("jobs", code=3).err


def test_https_is_verified(tmp_path, command_for):
    with Secure(tmp_path) as service:
        warpq = command_for(service)
        assert "WARPQ_CACERT" in warpq("jobs", code=3).err
        warpq.env["WARPQ_CACERT"] = str(service.cert)
        assert warpq.json("jobs")["jobs"] == []


def test_a_run_outlasts_the_daemons_start_and_its_restart(daemon, command_for):
    warpq = command_for(daemon)
    daemon.kill_daemon()
    process = warpq.start("run", "reduce", "x=1,2", "--state", daemon.state, "--retry", "100")
    assert b"trying for 100 s" in process.stderr.readline()
    daemon.start_daemon()
    assert b"waits: " in process.stderr.readline()
    daemon.kill_daemon()
    daemon.start_daemon()
    daemon.start_pool(1)
    assert "out: float64 [] = 3" in warpq.finish(process).out
    assert counts(daemon) == {"succeeded": 1}


def test_a_file_that_was_cut_off_goes_again_in_either_direction(daemon, command_for):
    content = npy_bytes(np.frombuffer(bytes(1 << 20) + b"cut!" * 64 + bytes(1 << 25), "uint8"))
    with Relay(daemon, cut_at=b"cut!") as relay:
        warpq = command_for(relay)
        warpq.write("x.npy", content)
        data = warpq("put", "x.npy", "--retry", "100").out.strip()
        assert [upload["id"] for upload in daemon.get("/v1/data")["data"]] == [data]
        assert not relay.cut_at
        relay.cut_at = b"cut!"
        warpq("get", data, "-o", "y.npy")
        assert np.array_equal(*(np.load(warpq.folder / name) for name in ("x.npy", "y.npy")))
        assert not relay.cut_at
        relay.cut_at = b"cut!"
        assert len(warpq("get", data, code=3).bytes) < 2 << 20


def test_nothing_is_made_twice_when_its_reply_is_lost(daemon, command_for):
    with Relay(daemon, cut_at=b"HTTP/1.1 201") as relay:
        warpq = command_for(relay)
        warpq.write("x.npy", npy_bytes([1]))
        warpq("run", "reduce", "x=@x.npy", "--detach", "--retry", "100")
        assert not relay.cut_at and counts(daemon) == {"queued": 1}
        relay.cut_at = b"HTTP/1.1 201"
        warpq("put", "x.npy", "--retry", "100", code=3)
        assert len(daemon.get("/v1/data")["data"]) == 1


def test_a_wait_gives_a_frozen_daemon_up(daemon, command_for):
    job = daemon.submit({"op": "reduce", "inputs": {"x": 1}})
    os.kill(daemon.daemon.pid, signal.SIGSTOP)
    try:
        assert "does not answer" in command_for(daemon)("wait", job, code=3).err
    finally:
        os.kill(daemon.daemon.pid, signal.SIGCONT)


def test_a_job_whose_daemon_stays_away_is_named(daemon, command_for):
    warpq = command_for(daemon)
    process = warpq.start("run", "reduce", "x=1", "--retry", "0")
    job = process.stderr.readline().split()[2].decode()
    daemon.kill_daemon()
    assert f"`warpq wait {job}`" in warpq.finish(process, code=3).err
    daemon.start_daemon()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "term"])
@pytest.mark.parametrize("sweep", [[], ["-s", "how=min,max,sum"]], ids=["one", "batch"])
def test_an_interrupt_cancels_what_was_submitted(daemon, command_for, number, sweep):
    warpq = command_for(daemon)
    warpq.write("x.npy", npy_bytes([1]))
    other = daemon.submit({"op": "reduce", "inputs": {"x": 1}})
    # CI may have started us with the signal ignored.
    heed = {"preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    process = warpq.start("run", "reduce", "x=@x.npy", *sweep, **heed)
    jobs = 3 if sweep else 1
    until(lambda: counts(daemon) == {"queued": 1 + jobs})
    process.send_signal(number)
    assert warpq.finish(process, code=-number).out.count("cancelled") == jobs
    assert counts(daemon) == {"queued": 1, "cancelled": jobs}
    assert daemon.job(other)["state"] == "queued" and daemon.get("/v1/data")["data"] == []


def test_a_terminal_shows_an_uploads_bar_and_an_interrupt_stores_nothing(daemon, command_for):
    warpq = command_for(daemon)
    warpq.write("big.npy", npy_bytes(np.zeros(1 << 23)))
    os.kill(daemon.daemon.pid, signal.SIGSTOP)
    with Terminal() as terminal:
        process = warpq.start("run", "reduce", "x=@big.npy", stderr=terminal.fd)
        try:
            until(lambda: b"%" in terminal.shown and b"/s: big.npy" in terminal.shown, "the bar")
            process.terminate()
            warpq.finish(process, code=-signal.SIGTERM)
        finally:
            os.kill(daemon.daemon.pid, signal.SIGCONT)
    assert counts(daemon) == {}
    until(lambda: daemon.files() == [])


def test_a_batchs_bar_says_what_it_waits_for_and_is_erased(daemon, command_for):
    warpq = command_for(daemon)
    with Terminal() as terminal:
        process = warpq.start("run", "reduce", "x=1", "-s", "gpus=1,2", stderr=terminal.fd)
        daemon.start_pool(1)
        until(lambda: b"[############------------]  50% 1 of 2" in terminal.shown, "the bar")
        daemon.start_pool(2)
        assert "\033" not in warpq.finish(process).out
    assert terminal.shown.endswith(b"\r\033[K")
    assert max(len(line) for line in terminal.shown.split(b"\r\033[K")) + len("^C") < 80
