"""Pools of simulated workers (tests/simulator), which speak the real protocol to a real daemon."""

import contextlib
import json
import subprocess

from harness import BIN, PATIENCE_S, until


@contextlib.contextmanager
def simulated(service, *flags, pools=1, hosts=1, gpus=8):
    """Gives a dict with their `workers`, and once they have left, the simulator's report too."""
    command = [BIN / "simulator", "--access", service.state / "worker.json", *flags]
    command += ["--pools", pools, "--hosts", hosts, "--gpus", gpus]
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as simulator:

        def own():
            return [worker for worker in service.workers() if worker["pid"] == simulator.pid]

        def arrived():
            assert simulator.poll() is None, "the simulator failed"
            workers = [worker for worker in own() if worker["state"] != "starting"]
            return len(workers) == pools * hosts * gpus and workers

        try:
            seen = {"workers": until(arrived, "the simulated workers")}
            yield seen
        finally:
            simulator.terminate()
            report, _ = simulator.communicate(timeout=PATIENCE_S)
        assert simulator.returncode == 0, "the simulator failed"
        seen.update(json.loads(report))
        until(lambda: not own(), "the simulated workers to leave")
