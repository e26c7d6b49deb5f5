"""A large edge list from upload to durable reply, with its peak memory. It needs no GPU."""

import importlib
import importlib.util
import os
import sys

import numpy as np

from alone import run_alone
from timing import timed_client
from usage import peak_bytes

SCALE, EDGES = 22, 84_000_000
RUNS = 3
WEIGHT_DECIMALS = 6
BLOCK_EDGES = 1 << 22


def rmat(scale, edges, seed, xp=np):
    """Sources and targets as Graph500 draws them: a, b, c = .57, .19, .19, and shuffled labels."""
    random = xp.random.default_rng(seed)
    sources, targets = xp.zeros((2, edges), xp.uint32)
    for _ in range(scale):
        draw = random.random(edges, dtype=xp.float32)
        lower = draw >= 0.76
        sources += sources + lower
        targets += targets + ((draw >= 0.57) ^ lower ^ (draw >= 0.95))
    labels = xp.asarray(np.random.default_rng(seed).permutation(1 << scale).astype(np.uint32))
    return labels[sources], labels[targets]


def characters(numbers, after, xp, least=1):
    """Columns of characters, with NULs for the zeros before a number's last `least` digits."""
    columns = []
    for power in reversed(range(max(least, len(str(int(numbers.max())))))):
        head = numbers // numbers.dtype.type(10**power)
        digit = (head % 10).astype(xp.uint8) + ord("0")
        columns.append(digit if power < least else digit * (head > 0))
    return [*columns, xp.full(len(numbers), ord(after), xp.uint8)]


def block_text(sources, targets, weights, xp):
    columns = characters(sources, " ", xp)
    columns += characters(targets, "\n" if weights is None else " ", xp)
    if weights is not None:
        units = xp.rint(weights.astype(xp.float64) * 10**WEIGHT_DECIMALS).astype(xp.uint64)
        columns += characters(units // 10**WEIGHT_DECIMALS, ".", xp)
        columns += characters(units % 10**WEIGHT_DECIMALS, "\n", xp, WEIGHT_DECIMALS)
    text = xp.stack(columns, axis=1).ravel()
    return text[text != 0].tobytes()


def edge_list_text(sources, targets, weights=None, xp=np):
    """A line for each edge. Nothing is negative, and weights are rounded to WEIGHT_DECIMALS."""
    blocks = (slice(at, at + BLOCK_EDGES) for at in range(0, len(sources), BLOCK_EDGES))
    return b"".join(
        block_text(sources[b], targets[b], None if weights is None else weights[b], xp)
        for b in blocks
    )


def upload(service, body, vertices, edges):
    """Seconds, and the stored file's size."""
    with timed_client(service.connect(), service.token) as ask:
        seconds, graph = ask("PUT", "/v1/data?as=graph", body)
        assert (graph["vertices"], graph["edges"]) == (vertices, edges), graph
        (stored,) = (service.state / "arrays").glob(graph["id"] + "*")
        size = stored.stat().st_size
        ask("DELETE", f"/v1/data/{graph['id']}")
    return seconds, size


def graph_files(service, scale=SCALE, edges=EDGES):
    """The smaller case comes first, since a process has only one peak."""
    xp = importlib.import_module("cupy") if importlib.util.find_spec("cupy") else np
    sources, targets = rmat(scale, edges, 0, xp)
    used = xp.zeros(1 << scale, bool)
    used[sources] = used[targets] = True
    vertices = int(used.sum())
    cores = len(os.sched_getaffinity(0))
    yield f"R-MAT scale {scale}: {vertices} vertices, {edges} edges; {cores} cores; {RUNS} runs"
    for title, weights in ("no weights", None), ("weights", xp.random.default_rng(1).random(edges)):
        body = edge_list_text(sources, targets, weights, xp)
        times, sizes = np.transpose([upload(service, body, vertices, edges) for _ in range(RUNS)])
        peak = peak_bytes(service.daemon.pid)
        yield (
            f"{title}, {len(body) / 1e6:.0f} MB of text: median {np.median(times):.2f} s "
            f"({min(times):.2f} to {max(times):.2f}); stored {sizes[0] / 1e6:.0f} MB; "
            f"peak memory {peak / 1e6:.0f} MB, {peak / sizes[0]:.2f} times that"
        )


if __name__ == "__main__":
    run_alone(graph_files, *map(int, sys.argv[1:]))
