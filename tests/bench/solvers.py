"""The ops that iterate, beside cuSPARSE, SciPy, a device copy and launches from the host."""

import ctypes
from functools import partial

import cupy as cp
import numpy as np
from cupyx import cusparse
from cupyx.scipy import sparse
from scipy.sparse import csgraph

import card
import graph_files
import graphs
import reference
import timing
from contest import COPY_BYTES, Contest, copier
from harness import BIN
from reference import fill

RANK_ITERATIONS = 20
MESH_SIDE = 2048


class Uploaded:
    """A graph in the service and on the card, with its vertices counted in the labels' order."""

    def __init__(self, service, sources, targets, weights):
        text = graph_files.edge_list_text(sources, targets, weights, cp)
        self.input = {"data": service.expect(201, "POST", "/v1/data?as=graph", text)["id"]}
        self.labels = cp.unique(cp.concatenate([cp.unique(sources), cp.unique(targets)]))
        self.sources = cp.searchsorted(self.labels, sources).astype("int32")
        self.targets = cp.searchsorted(self.labels, targets).astype("int32")
        self.weights = weights
        self.size = (len(self.labels), len(self.labels))

    def transitions(self):
        degrees = cp.bincount(self.sources, minlength=self.size[0])
        entries = (1 / degrees[self.sources], (self.targets, self.sources))
        return sparse.coo_matrix(entries, self.size).tocsr(), degrees == 0

    def lightest_edges(self):
        pairs = self.sources.astype("int64") * self.size[0] + self.targets
        order = cp.lexsort(cp.stack([self.weights, pairs.astype("float64")]))
        kept = order[cp.diff(pairs[order], prepend=-1) != 0]
        entries = (self.weights[kept], (self.sources[kept], self.targets[kept]))
        return sparse.coo_matrix(entries, self.size).tocsr().get()


def random_weights(count):
    """Between 0 and 1, with as many digits as the file gets."""
    scale = 10**graph_files.WEIGHT_DECIMALS
    return cp.random.default_rng(1).integers(1, scale, count) / scale


def rmat(service, weighted):
    sources, targets = graph_files.rmat(graph_files.SCALE, graph_files.EDGES, 0, cp)
    return Uploaded(service, sources, targets, random_weights(len(sources)) if weighted else None)


def mesh(service):
    graph = graphs.mesh(MESH_SIDE)
    sources, targets = (cp.asarray(ends, "uint32") for ends in (graph.sources, graph.targets))
    return Uploaded(service, sources, targets, random_weights(len(sources)))


def pagerank(service):
    service.start_pool(1)
    graph = rmat(service, weighted=False)
    matrix, sinks = graph.transitions()
    want = cp.full(graph.size[0], 1 / graph.size[0])
    for _ in range(RANK_ITERATIONS):
        want = graphs.next_ranks(matrix, sinks, want)
    params = {"iterations": RANK_ITERATIONS, "tolerance": 0}
    contest = Contest(service, "pagerank", params, graph=graph.input)
    assert bool((abs(contest.result() - want) <= 1e-5 * want).all())

    matrix, ranks = matrix.astype("float32"), want.astype("float32")
    times = contest.against(partial(cusparse.spmv, matrix, ranks, cp.empty_like(ranks)))
    on_host = partial(graphs.next_ranks, matrix.get(), sinks.get(), ranks.get())
    (host_s,) = timing.in_turns(partial(timing.wall_seconds, on_host), runs=3)
    ours_s = times.ours_s / RANK_ITERATIONS
    edges = len(graph.sources)
    yield f"{card.name()}; {graph.size[0]:,} vertices, {edges:,} edges, {matrix.nnz:,} distinct"
    yield f"a whole iteration    {ours_s * 1e3:8.3f} ms, {edges / ours_s / 1e9:.0f} G edges/s"
    for peer, seconds in ("cuSPARSE's bare SpMV", times.peer_s), ("SciPy's iteration", host_s):
        yield f"{peer:20} {seconds * 1e3:8.3f} ms, {seconds / ours_s:.2f} times as long"


def search_row(service, title, graph, source):
    matrix = graph.lightest_edges()
    found = []
    peer_s = timing.wall_seconds(lambda: found.append(csgraph.dijkstra(matrix, indices=source)))
    params = {"source": int(graph.labels[source])}
    contest = Contest(service, "sssp", params, graph=graph.input)
    assert np.array_equal(contest.result().get(), found[0])
    widest = Contest(service, "widest_path", params, graph=graph.input)
    ours_s, widest_s = timing.in_turns(contest.seconds, widest.seconds, runs=5)
    return (
        f"{title:22} {ours_s * 1e3:7.2f} ms; Dijkstra {peer_s * 1e3:6.0f} ms, "
        f"{peer_s / ours_s:.0f} times as long; widest_path {widest_s * 1e3:.2f} ms"
    )


def sssp(service):
    service.start_pool(1)
    yield card.name()
    graph = rmat(service, weighted=True)
    yield search_row(service, "R-MAT", graph, int(graph.sources[0]))
    yield search_row(service, "mesh, from a corner", mesh(service), 0)


def checked_jacobi(service, shape, iterations):
    grid = reference.uniform(shape[0] * shape[1], 0, "float32", cp).reshape(shape)
    contest = Contest(service, "jacobi", {"iterations": iterations}, grid=fill(shape))
    want = reference.jacobi(grid, iterations)
    assert cp.array_equal(contest.result(), want)
    return contest, grid, want


def large_jacobi_row(service, shape, iterations=96):
    contest, grid, _ = checked_jacobi(service, shape, iterations)
    params = {"iterations": iterations, "tolerance": 1e-30}
    testing = Contest(service, "jacobi", params, grid=fill(shape))
    plain_s, testing_s, copy_s = timing.in_turns(contest.seconds, testing.seconds, copier())
    copies_s = iterations * copy_s * grid.nbytes / COPY_BYTES
    return (
        f"{shape[0]} x {shape[1]}: {plain_s / iterations * 1e6:.0f} us an iteration, "
        f"{copies_s / plain_s:.0%} of the copy rate; with a tolerance {copies_s / testing_s:.0%}"
    )


def small_jacobi_row(service, side=512, iterations=1000):
    contest, grid, want = checked_jacobi(service, [side, side], iterations)
    spare = cp.empty_like(grid)
    arguments = [ctypes.c_void_p(array.data.ptr) for array in (grid, spare)]
    peer = partial(ctypes.CDLL(BIN / "libjacobi_peer.so").peer_jacobi, *arguments, side, iterations)
    assert peer() == 0 and cp.array_equal(grid, want)
    times = contest.against(peer)
    return (
        f"{side} x {side}: {times.ours_s / iterations * 1e6:.2f} us an iteration; a launch each "
        f"{times.peer_s / iterations * 1e6:.2f} us, {times.peer_s / times.ours_s:.2f} times as long"
    )


def jacobi(service):
    service.start_pool(1)
    yield card.name()
    for shape in [16384, 16384], [16381, 16383]:
        yield large_jacobi_row(service, shape)
    yield small_jacobi_row(service)
