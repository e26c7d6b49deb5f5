"""What a worker writes after the daemon has given it up."""

import os
import re
import signal
from pathlib import Path

import numpy as np

from harness import freeze, npy_bytes, thaw, until

FILL = {"op": "fill", "params": {"shape": [100_000], "value": 3}}


def bytes_written(worker):
    return int(re.search(r"wchar: (\d+)", Path(f"/proc/{worker['pid']}/io").read_text())[1])


def test_its_files_go_when_it_returns_and_those_of_live_writers_stay(daemon):
    incoming = daemon.state / "incoming"
    (stale,) = daemon.start_pool(1)
    freeze(stale)
    before = bytes_written(stale)
    lost = daemon.submit(FILL)
    daemon.await_start(lost)
    until(lambda: bytes_written(stale) > before + 200, "its task to reach the executor")
    os.kill(stale["pid"], signal.SIGSTOP)
    daemon.kill_daemon()
    daemon.start_daemon()
    _, slow = daemon.start_pool(2)
    daemon.settled_workers(2)
    assert daemon.wait(lost)["state"] == "succeeded"

    freeze(slow)
    gang = daemon.submit({**FILL, "gpus": 2})
    body, upload = npy_bytes(np.ones(1 << 20)), daemon.connect()
    headers = {"Authorization": f"Bearer {daemon.token}", "Content-Length": len(body)}
    upload.request("POST", "/v1/data", body[:-1], headers)
    until(lambda: len(os.listdir(incoming)) == 2, "the files of the gang and the upload")
    live = set(os.listdir(incoming))

    thaw(stale)
    until(lambda: len(os.listdir(incoming)) == 3, "the stale attempt's file")
    os.kill(stale["pid"], signal.SIGCONT)
    until(lambda: set(os.listdir(incoming)) == live, "only that file to go")
    thaw(slow)
    assert (daemon.output(daemon.wait(gang)) == 3).all()
    upload.send(body[-1:])
    assert upload.getresponse().status == 201
    upload.close()
