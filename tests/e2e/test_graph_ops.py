"""PageRank and the path searches, against SciPy and against published results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import graphs
from reference import fill
from samples import assert_close, assert_same

AWKWARD = {
    "one vertex": graphs.from_edges(1, []),
    "a loop": graphs.from_edges(1, [[0, 0, 2]]),
    "no edges": graphs.from_edges(5, []),
    "one edge": graphs.from_edges(2, [[0, 1]]),
    "no weight": graphs.from_edges(4, [[0, 1, 0], [1, 0, 0], [1, 2, 0], [2, 2, 1], [3, 0, 5]]),
    "into a hub": graphs.from_edges(9001, [[i, 4000, i % 7] for i in range(9001)]),
    "out of a hub": graphs.from_edges(9001, [[0, i, i % 7] for i in range(9001)]),
}


def solve(cluster, op, graph, gpus=1, **params):
    job = cluster.run({"op": op, "params": params, "inputs": {"graph": graph}, "gpus": gpus})
    return cluster.output(job), job["info"]


def check_all(cluster, graph, gpus, source=0):
    stored = cluster.upload(graph.matrix_market())
    assert_same(solve(cluster, "sssp", stored, gpus, source=source + 1)[0], graph.distances(source))
    widths, _ = solve(cluster, "widest_path", stored, gpus, source=str(source + 1))
    assert_same(widths, graph.widths(source))
    for weighted in (False, True):
        params = {"iterations": 3, "tolerance": 0, "weighted": weighted}
        ranks, info = solve(cluster, "pagerank", stored, gpus, **params)
        assert_close(ranks, graph.ranks(3, weighted=weighted)[-1], "float32", 2e-6)
        assert (info["iterations"], info["converged"]) == (3, False)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs(cluster, gpus, name):
    check_all(cluster, AWKWARD[name], gpus)


def test_a_power_law_graph(cluster, gpus):
    graph = graphs.power_law(20_001, 70_003)
    check_all(cluster, graph, gpus, int(graph.sources[0]))


def test_a_mesh(cluster, gpus):
    check_all(cluster, graphs.mesh(45), gpus, 1000)


def test_a_gang_seldom_meets_on_a_road_network(cluster, gpus):
    mesh = graphs.mesh(100)
    kept = np.random.default_rng(0).random(len(mesh.sources)) < 0.8
    roads = graphs.Graph(mesh.count, mesh.sources[kept], mesh.targets[kept], mesh.weights[kept])
    inputs = {"graph": cluster.upload(roads.matrix_market())}
    job = cluster.run({"op": "sssp", "params": {"source": 205}, "inputs": inputs, "gpus": gpus})
    assert_same(cluster.output(job), roads.distances(204))
    assert np.isfinite(roads.distances(204)).mean() > 0.9
    assert max(k["launches"] for k in job["metrics"]["kernels"] if k["name"] == "sssp") < 30


def test_graphs_that_fill_a_card(cluster, gpus):
    if cluster.backend == "cpu":
        pytest.skip("the CPU takes every size alike")
    graph = graphs.power_law(300_001, 1_000_003)
    check_all(cluster, graph, gpus, int(graph.sources[0]))


def test_pagerank_stops_at_the_first_change_under_the_tolerance(cluster, gpus):
    graph = graphs.power_law(500, 3000)
    stored = cluster.upload(graph.matrix_market())
    want = graph.ranks(30, 0.6)
    changes = abs(np.diff(want, axis=0)).sum(1)
    tolerance = np.sqrt(changes[4] * changes[5])
    ranks, info = solve(cluster, "pagerank", stored, gpus, damping=0.6, tolerance=tolerance)
    assert_close(ranks, want[6], "float32", 2e-6)
    assert (info["iterations"], info["converged"]) == (6, True)
    assert info["change"] == pytest.approx(changes[5], rel=1e-2) and info["edges_per_second"] > 0
    ranks, info = solve(cluster, "pagerank", stored, gpus, iterations=0)
    assert_close(ranks, want[0], "float32", 1e-7)
    assert (info["iterations"], info["converged"], info["change"]) == (0, False, None)


def test_a_search_along_a_long_chain_goes_on_from_launch_to_launch(cluster):
    count = 30_000
    order = np.random.default_rng(0).permutation(count)
    chain = graphs.Graph(count, order[:-1], order[1:])
    got, info = solve(
        cluster, "sssp", cluster.upload(chain.matrix_market()), source=int(order[0]) + 1
    )
    assert_same(got[order], np.arange(count, dtype="float64"))
    assert (info["iterations"], info["converged"]) == (count, True)


def test_an_infinite_weight_is_no_way_or_a_boundless_one(cluster):
    stored = {"data": cluster.expect(201, "POST", "/v1/data?as=graph", b"a b inf\nb c 2\n")["id"]}
    assert solve(cluster, "sssp", stored, source="a")[0].tolist() == [0, np.inf, np.inf]
    assert solve(cluster, "widest_path", stored, source="a")[0].tolist() == [np.inf, np.inf, 2]


@pytest.mark.parametrize(
    ("weight", "word"), [("-1", "negative"), ("nan", "NaN"), ("inf", "infinite")]
)
def test_a_flawed_weight_is_refused_only_where_it_would_be_used(daemon, weight, word):
    text = f"1 2 1\n2 3 {weight}\n".encode()
    inputs = {"graph": {"data": daemon.expect(201, "POST", "/v1/data?as=graph", text)["id"]}}
    daemon.submit({"op": "pagerank", "inputs": inputs})
    users = [("pagerank", {"weighted": True})]
    users += [(op, {"source": 1}) for op in ("sssp", "widest_path") if weight != "inf"]
    for op, params in users:
        job = {"op": op, "params": params, "inputs": inputs}
        error = daemon.expect(422, "POST", "/v1/jobs", job)["error"]
        assert word in error["message"] and "line 2" in error["message"]
        assert error["field"] == "/inputs/graph"


def test_the_graph_stays_on_the_card_between_searches(cluster):
    graph = graphs.mesh(70)
    inputs = {"graph": cluster.upload(graph.matrix_market())}
    jobs = [{"op": "sssp", "params": {"source": v + 1}, "inputs": inputs} for v in range(12)]
    ended = cluster.run_all(jobs)
    for source, job in enumerate(ended):
        assert_same(cluster.output(job), graph.distances(source))
    readers = [job["workers"][0] for job in ended if job["metrics"]["cache"]["misses"]]
    assert len(readers) == len(set(readers)) > 0


def test_a_graph_ops_result_feeds_the_next_step(cluster, gpus):
    graph = graphs.power_law(300, 2000)
    inputs = {"graph": cluster.upload(graph.matrix_market())}
    steps = [
        {"name": "far", "op": "sssp", "params": {"source": 1}, "inputs": inputs},
        {"name": "ranks", "op": "pagerank", "params": {"iterations": 2}, "inputs": inputs},
        {"op": "reduce", "inputs": {"x": {"step": "ranks"}}},
    ]
    job = cluster.run({"steps": steps, "gpus": gpus, "keep": ["far.out", "out"]})
    assert cluster.output(job) == pytest.approx(1, abs=1e-6)
    assert_same(cluster.output(job, "far.out"), graph.distances(0))
    assert job["info"]["steps"]["ranks"]["iterations"] == 2


def test_a_profile_leaves_the_results_as_they_are(cluster, gpus):
    graph = graphs.power_law(300, 2000)
    inputs = {"graph": cluster.upload(graph.matrix_market())}
    steps = [
        {"name": "far", "op": "sssp", "params": {"source": 1}, "inputs": inputs},
        {"name": "j", "op": "jacobi", "inputs": {"grid": fill([90, 200])}},
        {"op": "pagerank", "params": {"iterations": 2}, "inputs": inputs},
    ]
    job = cluster.run({"steps": steps, "gpus": gpus, "keep": ["far.out", "out"], "profile": True})
    assert_same(cluster.output(job, "far.out"), graph.distances(0))
    assert_close(cluster.output(job), graph.ranks(2)[-1], "float32", 2e-6)
    counted = {k["name"] for k in job["metrics"]["kernels"] if k["counters"]}
    assert counted >= ({"sssp", "jacobi", "pagerank"} if cluster.backend == "cuda" else set())


def test_a_users_kernel_takes_a_graph_ops_result(gpu):
    graph = graphs.mesh(60)
    inputs = {"graph": gpu.upload(graph.matrix_market())}
    halve = {
        "source": "__global__ void halve(double *x) { x[blockIdx.x] /= 2; }",
        "block": [1],
        "grid": [graph.count],
        "args": ["half"],
        "outputs": {"half": {"from": "x"}},
    }
    jobs = [
        {
            "steps": [
                {"name": "far", "op": "sssp", "params": {"source": v + 1}, "inputs": inputs},
                {"op": "cuda", "params": halve, "inputs": {"x": {"step": "far"}}},
            ]
        }
        for v in range(4)
    ]
    for source, job in enumerate(gpu.run_all(jobs)):
        assert_same(gpu.output(job, "half"), graph.distances(source) / 2)


LDBC = "ldbc/example/example-"
TWICE = {"iterations": 2, "tolerance": 0}
PUBLISHED = [
    (LDBC + "directed.e", "true", "pagerank", TWICE, LDBC + "directed-PR"),
    (LDBC + "undirected.e", "false", "pagerank", TWICE, LDBC + "undirected-PR"),
    (LDBC + "directed.e", "true", "sssp", {"source": 1}, LDBC + "directed-SSSP"),
    (LDBC + "undirected.e", "false", "sssp", {"source": 2}, LDBC + "undirected-SSSP"),
    ("edgelist/karate.csv", "true", "pagerank", {}, "graph-expected/cugraph-karate.pagerank.txt"),
    (
        "edgelist/karate.csv",
        "true",
        "sssp",
        {"source": 1},
        "graph-expected/cugraph-karate.sssp.txt",
    ),
    ("mtx/karate.mtx", "true", "pagerank", {}, "graph-expected/lagraph-karate.pagerank.txt"),
]


@pytest.mark.parametrize("case", PUBLISHED, ids=lambda case: case[-1].split("/")[-1])
def test_published_results(cluster, public_data, gpus, case):
    file, directed, op, params, expected = case
    path = f"/v1/data?as=graph&directed={directed}"
    stored = cluster.expect(201, "POST", path, (public_data / file).read_bytes())["id"]
    labels, want = np.loadtxt(public_data / expected, unpack=True)
    assert cluster.get(f"/v1/data/{stored}/vertices") == [str(int(label)) for label in labels]
    got, _ = solve(cluster, op, {"data": stored}, gpus, **params)
    margins = {"rtol": 0, "atol": 1e-4} if "lagraph" in expected else {"rtol": 1e-4}
    assert_allclose(got, want, **margins, equal_nan=False)
