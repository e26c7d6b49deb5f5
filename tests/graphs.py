"""Graphs to test on, and what the graph ops should give, worked out another way."""

import heapq
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph


@dataclass
class Graph:
    """Its vertices are counted from 0. Edges may repeat."""

    count: int
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None

    def matrix_market(self):
        """That form keeps isolated vertices. Its labels count from 1."""
        field = "pattern" if self.weights is None else "real"
        columns = [self.sources + 1, self.targets + 1] + [self.weights] * (field == "real")
        rows = zip(*(column.tolist() for column in columns), strict=True)
        head = f"%%MatrixMarket matrix coordinate {field} general\n"
        head += f"{self.count} {self.count} {len(self.sources)}\n"
        return (head + "".join(" ".join(map(repr, row)) + "\n" for row in rows)).encode()

    def worths(self):
        return np.ones(len(self.sources)) if self.weights is None else self.weights

    def lightest_edges(self):
        """As a matrix. SciPy would add repeated edges up."""
        order = np.lexsort((self.worths(), self.targets, self.sources))
        pairs = self.sources[order].astype("int64") * self.count + self.targets[order]
        kept = order[np.diff(pairs, prepend=-1) != 0]
        places = (self.sources[kept], self.targets[kept])
        return sparse.csr_array((self.worths()[kept], places), (self.count, self.count))

    def distances(self, source):
        return csgraph.dijkstra(self.lightest_edges(), indices=source)

    def widths(self, source):
        edges = [[] for _ in range(self.count)]
        for start, *edge in zip(self.sources, self.targets, self.worths(), strict=True):
            edges[start].append(edge)
        widths = np.zeros(self.count)
        waiting = [(-np.inf, source)]
        while waiting:
            less, vertex = heapq.heappop(waiting)
            if -less > widths[vertex]:
                widths[vertex] = -less
                for target, weight in edges[vertex]:
                    heapq.heappush(waiting, (max(less, -weight), target))
        return widths

    def transitions(self, weighted=False):
        """The matrix that carries ranks along the edges, and which vertices are sinks."""
        worths = self.worths() if weighted else np.ones(len(self.sources))
        totals = np.bincount(self.sources, worths, self.count)
        shares = worths / np.where(totals > 0, totals, 1)[self.sources]
        size = (self.count, self.count)
        return sparse.csr_array((shares, (self.targets, self.sources)), size), totals == 0

    def ranks(self, iterations, damping=0.85, weighted=False):
        """After each iteration, from none on."""
        matrix, sinks = self.transitions(weighted)
        ranks = [np.full(self.count, 1 / self.count)]
        for _ in range(iterations):
            ranks.append(next_ranks(matrix, sinks, ranks[-1], damping))
        return ranks


def next_ranks(matrix, sinks, ranks, damping=0.85):
    return damping * (matrix @ ranks) + (1 - damping + damping * ranks[sinks].sum()) / len(ranks)


def from_edges(count, edges):
    sources, targets, *weights = np.array(edges or np.empty((0, 2)), "float64").T
    return Graph(count, sources.astype("int64"), targets.astype("int64"), *weights)


def power_law(count, edges, seed=0):
    """It has hubs, sinks, isolated vertices, loops, repeated edges and weights of zero."""
    random = np.random.default_rng(seed)
    sources, targets = random.permutation(count)[
        (count * random.random((2, edges)) ** 5).astype(int)
    ]
    return Graph(count, sources, targets, random.random(edges) * (random.random(edges) > 0.02))


def mesh(side, seed=0):
    """Neighbours are joined both ways, by a weight for each way."""
    cells = np.arange(side * side).reshape(side, side)
    one = np.concatenate([cells[:, :-1].ravel(), cells[:-1].ravel()])
    other = np.concatenate([cells[:, 1:].ravel(), cells[1:].ravel()])
    weights = np.random.default_rng(seed).integers(1, 1000, 2 * len(one)).astype("float64")
    return Graph(side * side, np.concatenate([one, other]), np.concatenate([other, one]), weights)
