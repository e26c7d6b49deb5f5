"""Kills and freezes the service's processes, each while it has a job under way."""

import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from typing import NamedTuple

from faults import orders
from faults.customer import LIVE
from faults.stage import FROZEN_AFTER_S
from harness import is_alive, until

LINK_SILENCE_S = 8
MOST_HELD = 2
MOST_TRIES = 10


class Fault(NamedTuple):
    victim: str
    how: str  # A pause is shorter than its victim's heartbeat allows, and a freeze is longer.

    def __str__(self):
        return f"{self.victim} {self.how}"

    @property
    def restarts_daemon(self):
        return self.victim == "daemon" and self.how in SIGNALS


SIGNALS = {"killed": signal.SIGKILL, "stopped": signal.SIGTERM}
PID_FIELDS = {"rank": "pid", "executor": "executor_pid", "guest": "guest_pid"}

# How often each comes before the last stretch of a long run.
FAULTS = {
    Fault("daemon", "killed"): 7,
    Fault("daemon", "stopped"): 3,
    Fault("daemon", "paused"): 2,
    Fault("daemon", "frozen"): 1,
    Fault("rank", "killed"): 5,
    Fault("rank", "stopped"): 2,
    Fault("rank", "paused"): 4,
    Fault("rank", "frozen"): 3,
    Fault("executor", "killed"): 14,
    Fault("executor", "paused"): 4,
    Fault("executor", "frozen"): 4,
    Fault("guest", "killed"): 5,
    Fault("guest", "paused"): 2,
    Fault("guest", "frozen"): 2,
}


def faults_of(backend):
    return [fault for fault in FAULTS if backend == "cuda" or fault.victim != "guest"]


def deal(dice, backend, is_long):
    """The faults in their order. The last stretch has one of each but no restart of the daemon,
    whose sweep would hide what they leave behind."""
    faults = faults_of(backend)
    first = [fault for fault in faults for _ in range(FAULTS[fault])]
    if not is_long:
        first = [fault for fault in faults if fault.restarts_daemon or fault.how == "killed"]
    last = [fault for fault in faults if not fault.restarts_daemon]
    return dice.sample(first, len(first)) + dice.sample(last, len(last))


class Havoc:
    def __init__(self, stage, dice, baiter):
        self.stage, self.dice, self.baiter = stage, dice, baiter
        self.strikes, self.hits = Counter(), Counter()
        self.threads = ThreadPoolExecutor(MOST_HELD)
        self.holds = []
        self.baits = {}

    def calibrate(self):
        """Makes a slow job take its time on this back end. Returns its iterations."""
        stock = self.baiter.stock
        for _ in range(3):
            self.baiter.submit([order := orders.slow(stock)])
            job = self.baiter.look_up(order, "?wait=120")
            assert job["state"] == "succeeded", job
            factor = min(orders.SLOW_S / job["metrics"]["run_s"], 30)
            stock.slow_iterations = max(round(factor * stock.slow_iterations), 5000)
        return stock.slow_iterations

    def bait(self, fault):
        kind = orders.slow_kernel if fault.victim == "guest" else orders.slow
        last = self.baits.get(kind)
        if not last or self.baiter.look_up(last)["state"] not in LIVE:
            self.baits[kind] = kind(self.baiter.stock)
            self.baiter.submit([self.baits[kind]])

    def aim(self, fault):
        """A worker that has such a process, and a job that is running on it."""

        def sighted():
            workers = {w["id"]: w for w in self.stage.mend_pools() if w["state"] == "busy"}
            targets = [
                (workers[name], job)
                for job in self.stage.get("/v1/jobs?state=running")["jobs"]
                for name in job["workers"]
                if name in workers and self.may_strike(fault, workers[name], job)
            ]
            return self.dice.choice(targets) if targets else self.bait(fault)

        until(lambda: len(self.stage.held) < MOST_HELD, "a thaw")
        return until(sighted, f"a job to catch with its {fault}")

    def may_strike(self, fault, worker, job):
        child = "guest" if job["op"] == "cuda" else "executor"
        if fault.victim == "daemon":
            return True
        return (
            fault.victim in ("rank", child)
            and worker[PID_FIELDS[fault.victim]]
            and worker["pid"] not in self.stage.held
        )

    def outlasted(self, job, moment):
        """Whether the job, which was running before that moment, had not ended by then."""
        reply = self.stage.ask(self.stage.service, "GET", f"/v1/jobs/{job['id']}")
        if reply.status == 404:
            return False
        ended = reply.json["finished_at"]
        return not ended or datetime.fromisoformat(ended).timestamp() > moment

    def strike(self, fault):
        """Tries until it has hit a job. A worker's process is held in the background."""
        for _ in range(MOST_TRIES):
            worker, job = self.aim(fault)
            self.strikes[fault] += 1
            if fault.how in SIGNALS:
                is_hit = self.end(fault, worker, job)
            else:
                is_hit = self.stop(fault, worker, job)
            if is_hit:
                return

    def pid_of(self, fault, worker):
        is_daemon = fault.victim == "daemon"
        return self.stage.service.daemon.pid if is_daemon else worker[PID_FIELDS[fault.victim]]

    def end(self, fault, worker, job):
        if fault.restarts_daemon:
            moment = time.time()
            self.stage.restart_daemon(SIGNALS[fault.how])
        elif self.stage.signal(self.pid_of(fault, worker), SIGNALS[fault.how]):
            moment = time.time()
        else:
            return False
        is_hit = self.outlasted(job, moment + 0.002)
        self.hits[fault] += is_hit
        return is_hit

    def stop(self, fault, worker, job):
        pid = self.pid_of(fault, worker)
        limit_s = LINK_SILENCE_S if fault.victim in ("daemon", "rank") else FROZEN_AFTER_S
        more_s = self.dice.uniform(0.05, 0.4 if fault.how == "paused" else 0.1) * limit_s
        if not self.stage.signal(pid, signal.SIGSTOP):
            return False
        moment = time.time() + 0.002
        if fault.victim == "daemon":
            self.hold(fault, worker, pid, more_s)
            is_hit = self.outlasted(job, moment)
            self.hits[fault] += is_hit
            return is_hit
        time.sleep(0.02)  # For a report that was already on its way.
        if not self.outlasted(job, moment + 0.02):
            self.stage.signal(pid, signal.SIGCONT)
            return False
        self.stage.held.add(worker["pid"])
        self.holds.append((fault, self.threads.submit(self.hold, fault, worker, pid, more_s)))
        return True

    def hold(self, fault, worker, pid, more_s):
        """False if it was to be given up for its silence, and something else came first."""
        try:
            is_whole = fault.how == "paused" or self.await_verdict(fault, worker, pid)
            time.sleep(more_s)
            return is_whole
        finally:
            self.stage.signal(pid, signal.SIGCONT)
            if fault.victim != "daemon":
                self.stage.held.discard(worker["pid"])

    def await_verdict(self, fault, worker, pid):
        verdict = {
            "daemon": "no link to the daemon: its heartbeat stopped",
            "rank": f"worker {worker['id']} left: its heartbeat stopped",
        }.get(fault.victim, f"the {fault.victim} ended with a kill, since its heartbeat")
        is_linked = fault.victim in ("daemon", "rank")
        epoch, told = self.stage.epoch, []
        with self.stage.service.log.open(errors="replace") as log:
            log.seek(0, 2)

            def is_given():
                told.append(log.read())
                return verdict in "".join(told) and (is_linked or not is_alive(pid))

            until(
                lambda: is_given() or not is_alive(pid) or self.stage.restarted_since(epoch),
                f"'{verdict}'",
            )
            # A rank speaks once it has reaped its child, whose GPU context takes a while to die.
            deadline = time.monotonic() + 3
            while not (is_linked or is_given()) and time.monotonic() < deadline:
                time.sleep(0.05)
            return is_given()

    def finish(self):
        """Waits for every thaw, and repeats the faults that have not had their full effect."""
        for _ in range(MOST_TRIES):
            while self.holds:
                fault, hold = self.holds.pop()
                self.hits[fault] += hold.result()
            missed = [f for f in self.strikes if not self.hits[f] and not f.restarts_daemon]
            if not missed:
                return
            self.stage.settle()
            self.strike(missed[0])
