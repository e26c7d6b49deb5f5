"""A service whose daemon and pools come and go: how to reach it, and how to keep it whole."""

import contextlib
import http.client
import os
import signal
import subprocess
import threading
import traceback
from dataclasses import dataclass, field
from pathlib import Path

from harness import NO_LEAK_CHECK, PATIENCE_S, is_alive, until
from pools import SCRIPT_ENV, script

FROZEN_AFTER_S = 3

# Little enough that the cache turns over, and that a job can spill.
MEMORY_BYTES = {"cpu": 16 << 20, "cuda": 128 << 20}

# Their ranks and flags.
POOLS = [(3, []), (2, ["--remote-data"])]


@dataclass
class Pool:
    size: int
    flags: list
    launcher: subprocess.Popen
    ranks: set = field(default_factory=set)  # The pids of those that were seen to join.


class Stage:
    def __init__(self, service):
        self.service = service
        self.up = threading.Event()
        self.up.set()
        self.epoch = 0  # Moves whenever `up` does.
        self.pools = []
        self.retired = []
        self.held = set()  # The pids of ranks that are stopped, or have a child that is.
        self.lost_replies = 0
        self.findings = []

    @contextlib.contextmanager
    def noting(self, what):
        """A check that fails in here is a finding, and the run goes on to make the others."""
        try:
            yield
        except AssertionError as failure:
            self.findings.append(f"{what}: {str(failure)[:1500]}")
        except Exception:
            self.findings.append(f"{what}: {traceback.format_exc(-3)}")

    def ask_once(self, user, method, path, body=None, headers=None):
        """The reply, or None if a restart of the daemon took it."""
        assert self.up.wait(PATIENCE_S), "the daemon did not come back"
        epoch, daemon = self.epoch, self.service.daemon
        assert daemon.poll() is None or self.restarted_since(epoch), f"it died: {daemon}"
        try:
            reply = user.request(method, path, body, headers)
        except (OSError, http.client.HTTPException) as failure:
            assert self.restarted_since(epoch), f"{method} {path}: {failure!r}"
            self.lost_replies += 1
            return None
        return None if reply.status == 503 and self.restarted_since(epoch) else reply

    def ask(self, user, method, path, body=None, headers=None):
        while not (reply := self.ask_once(user, method, path, body, headers)):
            pass
        return reply

    def get(self, path, user=None):
        reply = self.ask(user or self.service, "GET", path)
        assert reply.status == 200, f"GET {path}: {reply.status} {reply.body}"
        return reply.json

    def every(self, collection, user=None, query=""):
        """All the pages of a listing."""
        items, after = [], ""
        while True:
            page = self.get(f"/v1/{collection}?limit=1000{query}{after}", user)
            items += page[collection]
            if not page["next"]:
                return items
            after = f"&after={page['next']}"

    def live_jobs(self):
        counts = self.get("/v1/jobs?limit=1")["counts"]
        return counts["queued"] + counts["running"]

    def workers(self):
        return self.get("/v1/workers")["workers"]

    def restarted_since(self, epoch):
        return not self.up.is_set() or self.epoch != epoch

    def restart_daemon(self, number):
        self.up.clear()
        self.epoch += 1
        self.service.daemon.send_signal(number)
        code = self.service.daemon.wait(PATIENCE_S)
        self.service.start_daemon()
        self.epoch += 1
        self.up.set()
        assert code == (0 if number == signal.SIGTERM else -number), f"the daemon ended with {code}"

    def is_ours(self, pid):
        """Every process of the service names its state folder, and a reused pid would not."""
        try:
            words = Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
        except OSError:
            return False
        return bytes(self.service.state) in words

    def processes(self):
        """Orphans too."""
        return set(filter(self.is_ours, (int(p) for p in os.listdir("/proc") if p.isdigit())))

    def signal(self, pid, number):
        """False if it has gone."""
        with contextlib.suppress(ProcessLookupError):
            if self.is_ours(pid):
                os.kill(pid, number)
                return True
        return False

    def start_pool(self, size, flags):
        """By the shipped script, under which the other ranks outlive a dead one."""
        service = self.service
        env = {"SLURM_GPUS_ON_NODE": str(size), "SLURM_SUBMIT_DIR": str(service.folder)}
        command = [script("mpirun"), "--state", service.state, "--backend", service.backend]
        command += ["--share-gpu", "--readers", "3", "--frozen-after", str(FROZEN_AFTER_S)]
        command += ["--device-memory", str(MEMORY_BYTES[service.backend]), *flags]
        env |= {**SCRIPT_ENV, **NO_LEAK_CHECK}
        return Pool(size, flags, service.spawn(command, {**os.environ, **env}))

    def start_pools(self):
        self.pools = [self.start_pool(*pool) for pool in POOLS]
        return self.settle()

    def retire(self, pool):
        for pid in pool.ranks:
            self.signal(pid, signal.SIGTERM)
        self.retired.append(pool)

    def mend_pools(self):
        """Replaces each pool that has lost a rank. Returns the workers of those that are whole."""
        workers = self.workers()
        launchers = {worker["pid"]: launcher_of(worker["pid"]) for worker in workers}
        for index, pool in enumerate(self.pools):
            pool.ranks |= {pid for pid in launchers if launchers[pid] == pool.launcher.pid}
            assert pool.ranks or pool.launcher.poll() is None, "a pool ended as it started"
            if not all(map(is_alive, pool.ranks)) and not pool.ranks & self.held:
                self.retire(pool)
                self.pools[index] = self.start_pool(pool.size, pool.flags)
        whole = {pid for pool in self.pools if len(pool.ranks) == pool.size for pid in pool.ranks}
        return [worker for worker in workers if worker["pid"] in whole]

    def settle(self):
        """The workers, once every pool is whole and idle."""

        def settled():
            workers = self.mend_pools()
            states = [worker["state"] for worker in workers]
            return states == ["idle"] * sum(size for size, _ in POOLS) and workers

        return until(settled, "whole, idle pools")

    def stop_pools(self):
        while self.pools:
            self.retire(self.pools.pop())
        until(lambda: all(p.launcher.poll() is not None for p in self.retired), "the pools to end")

    def close(self):
        """Leaves only the daemon, whatever state the run was in."""
        self.service.daemon.send_signal(signal.SIGCONT)
        for pid in self.processes() - {self.service.daemon.pid}:
            self.signal(pid, signal.SIGKILL)
        for pool in self.pools + self.retired:
            pool.launcher.kill()
            pool.launcher.wait()


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[1])


def launcher_of(rank):
    """The script puts a shell between them."""
    with contextlib.suppress(OSError):
        return parent_of(parent_of(rank))
