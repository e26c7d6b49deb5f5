"""How a pool comes, and how it goes in good order."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BIN, MPIRUN, NO_LEAK_CHECK, PATIENCE_S, frame, freeze, is_alive, thaw, until
from plain_jobs import SUM
from pools import (
    assert_gang_works,
    await_attempt,
    cancel,
    endless,
    ids_of,
    start_endless,
    start_shipped_pool,
)

pytestmark = pytest.mark.usefixtures("logged")


def await_states(service, *states):
    until(lambda: sorted(w["state"] for w in service.workers()) == sorted(states), states)


def await_exit(workers):
    pids = [worker[key] for worker in workers for key in ("pid", "executor_pid")]
    until(lambda: not any(map(is_alive, pids)), "the pool's processes to end")


def launch_apart(service, *flags_by_rank):
    """Starts one pool whose ranks have different flags, and does not wait for it."""
    command = [*MPIRUN, "--mca", "odls_base_sigkill_timeout", "0"]
    for flags in flags_by_rank:
        command += ["-np", "1", BIN / "warpq-worker", "--backend", "cpu", *flags, ":"]
    pool = service.spawn(command[:-1], {**os.environ, **NO_LEAK_CHECK})
    service.pools.append(pool)
    return pool


def test_ranks_take_the_cards_that_they_are_shown(cuda_service):
    service = cuda_service
    shown = os.environ.get("CUDA_VISIBLE_DEVICES")
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    cards = subprocess.check_output(query + ["-i", shown] * bool(shown), text=True).split()

    def taken(*showings):
        """Each rank is shown one of these."""
        show = 'shift "$OMPI_COMM_WORLD_RANK"; echo "$1"'
        listed = " ".join(showings)
        line = f'CUDA_VISIBLE_DEVICES=$(set -- {listed}; {show}) exec "$@"'
        workers = service.start_pool(len(showings), wrapper=["sh", "-c", line, "sh"])
        assert_gang_works(service, len(showings))
        service.stop_pools()
        return [worker["gpu"]["uuid"] for worker in workers]

    first, last = cards[0], cards[-1]
    backwards = cards[::-1]
    assert taken(last, first[:16]) == [last, first]
    assert taken(",".join(backwards), ",".join(backwards)) == (2 * backwards)[:2]
    assert taken(",".join(cards), first) == [(2 * cards)[1], first]

    command = [*MPIRUN, "-np", "2", "env", f"CUDA_VISIBLE_DEVICES={first}", BIN / "warpq-worker"]
    refused = subprocess.run(
        [*command, "--state", service.state], capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert refused.returncode != 0 and f"would both use {first}" in refused.stderr, refused


def test_a_draining_worker_finishes_its_job_and_takes_no_other(service):
    (worker,) = service.start_pool(1, "--drain-for", str(PATIENCE_S))
    freeze(worker)
    running, lined_up = service.submit(SUM), service.submit(SUM)
    for pid in (worker["pid"], worker["executor_pid"]):
        os.kill(pid, signal.SIGTERM)
    await_states(service, "draining")
    os.kill(worker["pid"], signal.SIGTERM)
    late = service.submit(SUM)
    thaw(worker)
    job = service.wait(running)
    assert (job["outputs"]["out"]["values"], job["attempts"]) == (6, 1), job
    assert service.pools[0].wait(PATIENCE_S) == 0
    for job in map(service.job, (lined_up, late)):
        assert (job["state"], job["attempts"]) == ("queued", 0)


def test_a_gang_is_handed_from_one_draining_pool_to_the_next_without_charge(service):
    """As many losses would fail it."""
    job_id = None
    for _ in range(3):
        workers = service.start_pool(2, "--drain-for", "0")
        job_id = job_id or start_endless(service, 2)[0]
        assert sorted(await_attempt(service, job_id, 1)["workers"]) == ids_of(workers)
        for worker in workers:
            os.kill(worker["pid"], signal.SIGTERM)
        await_exit(workers)
        job = service.job(job_id)
        assert (job["state"], job["attempts"]) == ("queued", 0)
    assert [pool.wait(PATIENCE_S) for pool in service.pools] == [0, 0, 0]


def test_one_cuda_rank_drains_alone(cuda_service):
    _, workers = start_shipped_pool(cuda_service, 3)
    job_id, (leaver, _) = start_endless(cuda_service, 2)
    os.kill(leaver["pid"], signal.SIGTERM)
    await_exit([leaver])
    rest = ids_of(w for w in workers if w["id"] != leaver["id"])
    until(lambda: sorted(cuda_service.job(job_id)["workers"] or []) == rest, "the others")
    await_attempt(cuda_service, job_id, 1)
    cancel(cuda_service, job_id)
    assert_gang_works(cuda_service, 2)


@pytest.mark.parametrize("signals", [1, 2])
def test_a_pool_drains_when_mpirun_is_told_to_stop(service, signals):
    launcher, workers = start_shipped_pool(service, 2)
    job_id, _ = start_endless(service, 2)
    launcher.terminate()
    if signals == 2:
        status = f"/proc/{launcher.pid}/status"
        until(lambda: "ShdPnd:\t" + 16 * "0" in Path(status).read_text(), "the first to arrive")
        launcher.terminate()
    await_exit(workers)
    until(lambda: service.job(job_id)["state"] == "queued", "the job to go back")
    assert service.job(job_id)["attempts"] == 0


def test_an_idle_pool_ends_whole_and_a_busy_rank_keeps_its_own_pool_alive(service):
    job_id = service.submit(endless(1))
    busy = service.start_pool(2, "--idle-exit", "1")
    await_attempt(service, job_id, 1)
    idle = service.start_pool(2, "--idle-exit", "2")
    os.kill(idle[0]["pid"], signal.SIGSTOP)  # Even that does not hold it.
    assert service.pools[1].wait(PATIENCE_S) == 0
    await_exit(idle)
    assert ids_of(service.workers()) == ids_of(busy)
    await_states(service, "busy", "idle")
    cancel(service, job_id)
    assert service.pools[0].wait(PATIENCE_S) == 0
    await_exit(busy)


def test_a_pool_that_has_lost_a_rank_ends_in_a_lull_if_asked_to(service):
    launcher, workers = start_shipped_pool(service, 2, "--degraded-exit", "0.5", "--drain-for", "0")
    assert_gang_works(service, 2)
    os.kill(workers[0]["pid"], signal.SIGKILL)
    launcher.wait(PATIENCE_S)
    await_exit(workers)
    assert "the pool is idle" in service.log.read_text()


def test_a_pool_ends_without_its_daemon_but_not_while_any_rank_has_a_link(daemon):
    job_id = daemon.submit(endless(1))
    cut_off = ["--access", daemon.folder / "missing.json", "--idle-exit", "0.5"]
    half = launch_apart(daemon, cut_off, ["--state", daemon.state, "--idle-exit", "0.5"])
    await_attempt(daemon, job_id, 1)
    assert launch_apart(daemon, cut_off, cut_off).wait(PATIENCE_S) == 0
    assert "without its daemon" in daemon.log.read_text()
    assert half.poll() is None
    await_states(daemon, "busy")
    cancel(daemon, job_id)
    assert half.wait(PATIENCE_S) == 0


def test_a_worker_that_is_turned_away_says_why_and_joins_once_it_may(daemon):
    reason = "the worker speaks protocol 5 and the daemon 6"
    access = daemon.folder / "access.json"
    real = (daemon.state / "worker.json").read_text()
    with socket.create_server(("127.0.0.1", 0)) as newer:
        newer.settimeout(PATIENCE_S)
        access.write_text(json.dumps({**json.loads(real), "port": newer.getsockname()[1]}))
        launch_apart(daemon, ["--access", access])
        with newer.accept()[0] as link:
            link.sendall(frame({"type": "refused", "reason": reason}))
            until(lambda: reason in daemon.log.read_text(), "the worker's complaint")
    access.write_text(real)
    daemon.pids.update(worker["pid"] for worker in daemon.settled_workers(1))
