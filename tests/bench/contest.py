"""One op's kernels beside its peers and a device copy, after a check of its whole result."""

import functools
from dataclasses import dataclass

import cupy as cp
import numpy as np

import card
import timing
from kernels import step_seconds

COPY_BYTES = 1 << 30


@dataclass
class Times:
    ours_s: float
    peer_s: float  # The fastest peer's.
    copy_rate: float

    def row(self, what, nbytes, peer):
        share = nbytes / self.ours_s / self.copy_rate
        return (
            f"{what:34} {self.ours_s * 1e3:7.3f} ms {share:6.1%} of the copy rate; "
            f"{peer} {self.peer_s * 1e3:7.3f} ms, {self.peer_s / self.ours_s:5.2f} times as long"
        )


@functools.cache
def copier():
    return card.copier(cp.empty(COPY_BYTES, "uint8"))


class Contest:
    def __init__(self, service, op, params=None, **inputs):
        self.service, self.op = service, op
        self.steps = [{"name": "timed", "op": op, "params": params or {}, "inputs": inputs}]

    def result(self):
        job = self.service.run({"steps": self.steps})
        name = job["outputs"]["out"]["data"]
        path = self.service.state / "arrays" / f"{name}.npy"  # A small array has no file.
        result = cp.asarray(np.load(path, "r") if path.exists() else self.service.output(job))
        assert self.service.request("DELETE", f"/v1/jobs/{job['id']}").status < 300
        return result

    def seconds(self):
        return step_seconds(self.service.run({"steps": self.steps, "keep": []}), self.op)

    def against(self, *peers):
        timed = [functools.partial(card.device_seconds, peer) for peer in peers]
        ours_s, copy_s, *peers_s = timing.in_turns(self.seconds, copier(), *timed)
        return Times(ours_s, min(peers_s, default=np.nan), 2 * COPY_BYTES / copy_s)


def assert_near(got, want, margin):
    assert got.shape == want.shape
    error = float(abs(got.astype("float32") - want).max())
    assert error <= margin, error
