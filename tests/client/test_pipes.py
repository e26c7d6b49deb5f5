"""The standard input and output, whatever stands behind them."""

import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from command import Relay
from harness import until


def catches(process, number):
    """The command catches a signal only once."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (number - 1) & 1


def test_the_standard_input_is_read_from_where_it_stands(warpq):
    with warpq.write("x.txt", "100\n1\n2\n").open("rb", buffering=0) as file:
        for offset, want in (4, 3), (0, 103):
            file.seek(offset)
            assert (
                f"= {want}.0" in warpq.finish(warpq.start("run", "reduce", "x=@-", stdin=file)).out
            )


@pytest.mark.parametrize(
    ("words", "given"),
    [(["reduce", "x=@-"], b"1\n2\n"), (["-"], b'{"op": "reduce", "inputs": {"x": [1, 2]}}')],
)
def test_the_standard_input_may_be_a_socket(warpq, words, given):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(given)
        ours.shutdown(socket.SHUT_WR)
        assert "= 3.0" in warpq.finish(warpq.start("run", *words, stdin=theirs)).out


def test_a_pipe_that_is_wanted_twice_is_named(warpq):
    shown = warpq("run", "reduce", "x=@-", "-s", "x.columns=a,b", given=b"a,b\n1,2\n", code=1).out
    assert "out=1.0" in shown and "columns=b: invalid: - can be read only once" in shown


def test_an_interrupt_cancels_a_piped_job_whose_reply_is_still_to_come(daemon, command_for):
    with Relay(daemon) as relay:
        relay.may_reply.clear()
        warpq = command_for(relay)
        with subprocess.Popen(["echo", "1"], stdout=subprocess.PIPE) as echo:
            process = warpq.start("run", "reduce", "x=@-", stdin=echo.stdout)
        [job] = until(lambda: daemon.get("/v1/jobs")["jobs"], "the job")
        process.terminate()
        until(lambda: not catches(process, signal.SIGTERM), "the signal to arrive")
        relay.may_reply.set()
        warpq.finish(process, code=-signal.SIGTERM)
    assert daemon.job(job["id"])["state"] == "cancelled"
