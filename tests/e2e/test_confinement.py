"""What the compiler may read and use up. No GPU is needed."""

import os
import signal
from pathlib import Path

import pytest

from harness import BIN, is_alive, process_tree, until
from user_jobs import SCALE, cuda, failure, start_user_pool

# Each level doubles the work.
SLOW = "".join(f"#define A{i + 1} A{i} A{i}\n" for i in range(40)) + "#define A0\nA40"
GREEDY = "__device__ char big[1 << 29] = {1};"


def compile_only(source, **params):
    return cuda(source, compile_only=True, **params)


@pytest.mark.parametrize("host_code", ["", "#include <iostream>\n"], ids=["nvrtc", "nvcc"])
def test_private_files_cannot_be_included(compiler, host_code):
    secret = compiler.folder / "private.h"
    secret.write_text("the_secret_word")
    rank = compiler.workers()[0]["pid"]
    paths = [
        compiler.state / "client.json",
        compiler.state / "worker.json",
        secret,
        f"../../../../../..{secret}",
        f"/usr/include/../..{secret}",
        f"/proc/{rank}/root{secret}",
        "/proc/self/environ",
        "/etc/passwd",
    ]
    for path in paths:
        job = compiler.finish(compile_only(f'{host_code}#include "{path}"\n{SCALE}'))
        assert str(path) in failure(job, "compile_error")
        assert "Permission denied" in job["log"] or "cannot open" in job["log"], job["log"]
        assert not any(word in str(job) for word in (compiler.token, "the_secret_word", "root:"))


def test_nor_can_a_line_directive_make_a_message_quote_one(compiler):
    path = compiler.state / "client.json"
    lines = "".join(f'#line {line} "{path}"\nint a{line} = b;\n' for line in range(1, 5))
    for job in (compile_only(lines), compile_only("#include <vector>\n" + lines)):
        ended = compiler.finish(job)
        assert "client.json" in failure(ended, "compile_error") and compiler.token not in str(ended)


def test_no_text_of_the_users_reaches_a_command_line(compiler, daemon):
    """The worker's nvcc is a script that quotes its arguments as its error."""
    nvcc = daemon.folder / "toolkit" / "bin" / "nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text('#!/bin/sh\necho "$0 $*"; export -p; exit 1\n')
    nvcc.chmod(0o755)
    daemon.start_pool(1, "--toolkit", nvcc.parents[1], env={"MARK": "environment"})
    params = {
        "kernel": "MARK",
        "defines": {"MARK": "$(MARK)"},
        "headers": {"MARK.h": "MARK"},
        "options": ["---maxrregcount= +040", "-O3"],
        "arch": "sm_80",
    }
    job = daemon.finish(compile_only("MARK", **params))
    assert " --maxrregcount=40" in job["log"] and "MARK" not in job["log"]


def test_without_landlock_user_code_waits_until_the_operator_allows_it(compiler, daemon):
    wrapper = [BIN / "without_landlock"]
    (worker,) = daemon.start_pool(1, wrapper=wrapper)
    assert "--allow-unconfined" in worker["user_code_off"]
    waiting = daemon.submit({**compile_only(SCALE), "priority": 5})
    daemon.run({"op": "fill", "params": {"shape": [1]}})
    assert daemon.job(waiting)["reason"]["code"] == "user_code_off"

    (allowed,) = daemon.start_pool(1, "--allow-unconfined", wrapper=wrapper)
    ended = daemon.wait(waiting)
    assert ended["state"] == "succeeded" and ended["workers"] == [allowed["id"]]


@pytest.fixture
def limited(daemon, request):
    """A rank with the test's limit. Afterwards nothing may be left, and it must still compile."""
    scratch = daemon.folder / "scratch"
    scratch.mkdir()
    flags = getattr(request, "param", [])
    (worker,) = start_user_pool(daemon, 1, *flags, wrapper=["env", f"TMPDIR={scratch}"])
    daemon.run(compile_only(SCALE))
    processes = process_tree(worker["pid"])
    yield worker
    until(lambda: len(process_tree(worker["pid"])) == len(processes), "the compilers to end")
    until(lambda: not list(scratch.glob("warpq-compile-*")), "their files to go")
    assert not daemon.run(compile_only(SCALE + "//"))["info"]["compile"]["cached"]


@pytest.mark.parametrize("limited", [["--compile-seconds", "2"]], indirect=True)
@pytest.mark.parametrize("host_code", ["", "#include <iostream>\n"], ids=["nvrtc", "nvcc"])
def test_a_compilation_has_a_time_limit(daemon, limited, host_code):
    job = daemon.finish(compile_only(host_code + SLOW))
    assert "after 2 s, the worker's --compile-seconds" in failure(job, "compile_error")


@pytest.mark.parametrize("limited", [["--compile-memory", "300M"]], indirect=True)
def test_a_compilation_has_a_memory_limit(daemon, limited):
    assert "--compile-memory is 314572800" in failure(
        daemon.finish(compile_only(GREEDY)), "compile_error"
    )


def test_cancelling_stops_the_compiler_and_spares_the_guest(daemon, limited):
    before = process_tree(limited["pid"])
    job_id = daemon.submit(compile_only(SLOW))
    (new,) = until(lambda: set(process_tree(limited["pid"])) - set(before), "the compiler")
    assert daemon.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")["state"] == "cancelled"
    daemon.run(compile_only(SCALE))
    until(lambda: not is_alive(new))
    assert all(map(is_alive, before))


@pytest.mark.parametrize("victim", ["warpq-guest", "warpq-compiler"])
def test_a_job_runs_again_when_a_child_is_killed_under_it(daemon, victim):
    (worker,) = start_user_pool(daemon, 1)
    daemon.run(compile_only(SCALE))
    before = process_tree(worker["pid"])
    # The header takes a second or so, which leaves time for the kill.
    job_id = daemon.submit(compile_only("#include <cuda/atomic>\n" + SCALE))
    until(lambda: set(process_tree(worker["pid"])) - set(before), "the compiler")
    (pid,) = (p for p in before if Path(f"/proc/{p}/comm").read_text().strip() == victim)
    os.kill(pid, signal.SIGKILL)
    ended = daemon.wait(job_id)
    assert (ended["state"], ended["attempts"]) == ("succeeded", 2)
    assert daemon.workers()[0]["executor_pid"] == worker["executor_pid"]


def test_a_guest_starts_when_needed_holds_no_token_and_serves_one_owner(daemon):
    (worker,) = start_user_pool(daemon, 1, env={"WARPQ_TOKEN": daemon.token})
    assert len(process_tree(worker["pid"])) == 2
    daemon.run(compile_only(SCALE))
    guest = daemon.workers()[0]["guest_pid"]
    daemon.run(compile_only(SCALE + "//"))
    assert daemon.workers()[0]["guest_pid"] == guest
    assert daemon.token.encode() not in Path(f"/proc/{guest}/environ").read_bytes()

    daemon.user("ann").run(compile_only(SCALE))
    assert daemon.workers()[0]["guest_pid"] not in (None, guest)
    assert not is_alive(guest)
