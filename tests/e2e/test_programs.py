"""The three programs as an operator meets them."""

import os
import signal
import subprocess

import pytest

from harness import BIN, MPIRUN, NO_LEAK_CHECK, PATIENCE_S, Service, gpu_count, is_alive, until
from plain_jobs import SUM


def refusal(*command):
    ended = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE_S, env=os.environ | NO_LEAK_CHECK
    )
    assert ended.returncode in (1, 2), ended
    return ended.stderr


def test_the_access_files_are_private(daemon):
    for name in ("client.json", "worker.json", "warpq.db"):
        assert (daemon.state / name).stat().st_mode & 0o777 == 0o600
    assert daemon.token not in daemon.log.read_text()


def test_no_auth_works_on_loopback_and_is_refused_beyond_it(tmp_path):
    with Service(tmp_path, daemon_flags=["--no-auth"]) as service:
        assert service.request("GET", "/v1/jobs", headers={"Authorization": None}).status == 200
    said = refusal(BIN / "warpqd", "--state", service.state, "--no-auth", "--listen", "0.0.0.0:0")
    assert "only loopback" in said


def test_a_folder_or_a_port_that_is_in_use_is_refused(daemon):
    assert "another warpqd" in refusal(
        BIN / "warpqd", "--state", daemon.state, "--listen", "127.0.0.1:0"
    )
    address = daemon.url.removeprefix("http://")
    assert "in use" in refusal(
        BIN / "warpqd", "--state", daemon.folder / "other", "--listen", address
    )
    daemon.attach()
    assert daemon.get("/healthz")["status"] == "ok"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["warpqd", "--listen", "7700"], "'7700' is not an address"),
        (["warpq-worker", "--device-memory", "lots"], "'lots' is not a size"),
        (["warpq-worker", "--backend", "cude"], "did you mean 'cuda'"),
        (["warpq-worker", "--idle-exit", "10y"], "'10y' is not a number of seconds"),
        (["warpq-worker", "--frozen-after", "1"], "'1' is not a number of seconds from 2"),
        (["warpq", "up", "--ranks", "0"], "'0' is not a whole number"),
        (["warpq", "upp"], "did you mean 'up'"),
        (["warpq", "env"], "start the daemon with `warpq up`"),
    ],
)
def test_a_wrong_command_line_is_explained(tmp_path, command, cause):
    assert cause in refusal(BIN / command[0], *command[1:], "--state", tmp_path)


def test_without_a_gpu_auto_says_why_it_took_the_cpu_and_cuda_fails(daemon):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    (worker,) = daemon.start_pool(1, backend="auto", env=hidden)
    assert (worker["backend"], worker["gpu"]) == ("cpu", None)
    # The line comes through mpirun, so the worker's joining can overtake it.
    until(lambda: "using the CPU back end, because" in daemon.log.read_text(), "the reason")
    assert daemon.get("/readyz")["status"] == "ok"
    command = [*MPIRUN, "-np", "2", "env", "CUDA_VISIBLE_DEVICES=", BIN / "warpq-worker"]
    assert "cannot use the CUDA back end" in refusal(
        *command, "--backend", "cuda", "--state", daemon.state
    )


def test_a_rank_escapes_mpiruns_default_binding_but_keeps_one_that_was_asked_for(daemon):
    ours = os.sched_getaffinity(0)
    if len(ours) < 2 or "4.1" not in subprocess.check_output(["mpirun", "--version"], text=True):
        pytest.skip("needs two cores, and Open MPI 4.1")
    (free,) = daemon.start_pool(1)
    (bound,) = daemon.start_pool(1, wrapper=["--bind-to", "hwthread"])
    assert os.sched_getaffinity(free["executor_pid"]) == ours
    assert len(os.sched_getaffinity(bound["executor_pid"])) == 1


@pytest.fixture
def up(tmp_path, backend):
    service = Service(tmp_path / "it's a folder", backend)
    service.folder.mkdir()
    flags = ["--backend", "cpu"] if backend == "cpu" else []
    command = [BIN / "warpq", "up", "--listen", "127.0.0.1:0", *flags]
    env = {**os.environ, **NO_LEAK_CHECK, "WARPQ_STATE": str(service.state)}
    service.daemon = service.spawn(command, env)
    until((service.state / "client.json").exists, "the daemon")
    service.attach()
    yield service
    service.daemon.terminate()
    service.daemon.wait(PATIENCE_S)


def test_up_serves_replaces_a_killed_pool_and_stops_on_ctrl_c(up):
    ranks = 2 if up.backend == "cpu" else gpu_count()
    first = up.settled_workers(ranks)
    script = 'eval "$("$0" env --state "$1")"; '
    script += 'curl -sS -H "Authorization: Bearer $WARPQ_TOKEN" "$WARPQ_URL/v1/workers"'
    assert first[0]["id"] in subprocess.check_output(
        ["sh", "-c", script, BIN / "warpq", up.state], text=True
    )

    os.kill(first[0]["pid"], signal.SIGKILL)
    job = up.run({**SUM, "gpus": ranks})
    assert (job["backend"], job["outputs"]["out"]["values"]) == (up.backend, 6)

    pids = [w[key] for w in up.settled_workers(ranks) for key in ("pid", "executor_pid")]
    up.daemon.send_signal(signal.SIGINT)
    assert up.daemon.wait(PATIENCE_S) == 0
    until(lambda: not any(map(is_alive, pids)), "the workers to end")
    with pytest.raises(ConnectionRefusedError):
        up.get("/healthz")


@pytest.mark.parametrize("backend", ["cpu"])
def test_up_outlives_a_worker_that_is_stopped_just_after_the_start(up):
    first = up.settled_workers(2)
    os.kill(first[0]["pid"], signal.SIGTERM)
    until(lambda: not is_alive(first[1]["pid"]), "the pool to end")
    assert up.run({**SUM, "gpus": 2})["outputs"]["out"]["values"] == 6


def test_up_gives_up_when_the_daemon_cannot_start(daemon):
    said = refusal(
        BIN / "warpq",
        "up",
        "--backend",
        "cpu",
        "--state",
        daemon.folder / "other",
        "--listen",
        daemon.url.removeprefix("http://"),
    )
    assert "in use" in said and "the daemon ended" in said
