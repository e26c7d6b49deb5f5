"""Graphs as data: how they come in, how their results are labelled, and how long they last."""

import csv
import io
import itertools
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import Service, until

ROADS = b"# from to km\n30 10 1.5\n10 20 2\n30 20 9\n20 9007199254740993 0.25\n"
LABELS = ["10", "20", "30", "9007199254740993"]
FROM_30 = [1.5, 3.5, 0, 3.75]
EDGES = [[30, 10, 1.5], [10, 20, 2], [30, 20, 9], [20, 9007199254740993, 0.25]]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    files = tmp_path_factory.mktemp("files")
    flags = ["--allow-path", files]
    with Service(tmp_path_factory.mktemp("graphs"), daemon_flags=flags) as service:
        service.start_pool(1)
        service.shared = files
        yield service


@pytest.fixture
def graphs(running):
    """Once a test's jobs and uploads are deleted, no file may be left."""
    yield running
    for kind in "jobs", "data":
        for item in running.get(f"/v1/{kind}?limit=1000")[kind]:
            running.expect(200, "DELETE", f"/v1/{kind}/{item['id']}")
    until(lambda: not running.files(), "the files to go")


def upload(service, body=ROADS, query=""):
    return {"data": service.expect(201, "POST", f"/v1/data?as=graph&{query}", body)["id"]}


def search(graph, source=30):
    return {"op": "sssp", "params": {"source": source}, "inputs": {"graph": graph}}


def rows(service, path):
    reply = service.request("GET", path)
    assert (reply.status, reply.headers["Content-Type"]) == (200, "text/csv"), reply.body
    return list(csv.reader(io.StringIO(reply.body.decode(), newline="")))


def distances(service, job, name="out"):
    header, *pairs = rows(service, f"/v1/jobs/{job['id']}/outputs/{name}?format=csv")
    assert header == ["vertex", "value"]
    vertices = service.get(f"/v1/data/{job['outputs'][name]['graph']}/vertices")
    assert [vertex for vertex, _ in pairs] == vertices
    return {vertex: float(value) for vertex, value in pairs}


def assert_from_30(service, job, name="out"):
    assert distances(service, job, name) == dict(zip(LABELS, FROM_30, strict=True))


def test_an_uploaded_graph_is_described_listed_and_given_back(graphs):
    made = graphs.expect(201, "PUT", "/v1/data?as=graph&directed=false&columns=2,1", ROADS)
    path = f"/v1/data/{made['id']}"
    assert made.items() >= {"kind": "graph", "vertices": 4, "edges": 8, "weighted": False}.items()
    assert made["bytes"] == (graphs.state / "arrays" / f"{made['id']}.graph").stat().st_size
    assert graphs.get("/v1/data")["data"] == [graphs.get(path)] == [made]
    assert graphs.get(f"{path}/vertices") == LABELS
    header, *edges = rows(graphs, f"{path}/content")
    pairs = [[str(a), str(b)] for a, b, _ in EDGES]
    assert header == ["source", "target"]
    assert sorted(edges) == sorted(pairs + [pair[::-1] for pair in pairs])
    for query, cause in [("format=npy", "in csv"), ("top=1", "this is a graph")]:
        assert cause in graphs.expect(422, "GET", f"{path}/content?{query}")["error"]["message"]


def test_a_graph_of_many_pieces_keeps_every_label_and_edge(graphs):
    ends = np.random.default_rng(0).integers(0, 40_000, (17_000, 2))
    edges = [[f"v{a}", f"v{b}", f"{i}.5"] for i, (a, b) in enumerate(ends)]
    graph = upload(graphs, "\n".join(map(",".join, edges)).encode())
    assert sorted(rows(graphs, f"/v1/data/{graph['data']}/content")[1:]) == sorted(edges)
    names = list(dict.fromkeys(name for edge in edges for name in edge[:2]))
    found = distances(graphs, graphs.run(search(graph, names[-1])))
    assert list(found) == names and [name for name in names if found[name] == 0] == names[-1:]


def test_every_way_of_giving_a_graph_gives_the_same_labelled_result(graphs):
    (graphs.shared / "roads").write_bytes(ROADS)
    ways = [upload(graphs), {"path": f"{graphs.shared}/roads"}, EDGES, {"values": EDGES}]
    jobs = graphs.run_all([search(way, source) for way in ways for source in (30, "30", 30.0)])
    fields = [("op", "sssp"), ("source", "30"), ("graph", ROADS)]
    jobs.append(graphs.post_form("/v1/jobs?wait=60", fields).json)
    for job in jobs:
        assert_from_30(graphs, job)
        output = job["outputs"]["out"]
        assert graphs.get(f"/v1/data/{output['data']}")["graph"] == output["graph"]
    assert len({job["outputs"]["out"]["graph"] for job in jobs}) == 4
    assert [item["id"] for item in graphs.get("/v1/data")["data"]] == [ways[0]["data"]]


def test_options_stand_beside_a_path_a_file_or_edges(graphs):
    (graphs.shared / "both").write_bytes(ROADS)
    by_path = {"path": f"{graphs.shared}/both", "directed": False, "columns": [1, 2]}
    by_edges = {"values": [edge[:2] for edge in EDGES], "directed": False}
    jobs = graphs.run_all([search(by_path, 20), search(by_edges, 20)])
    options = [("graph.directed", "false"), ("graph.columns", "1,2")]
    fields = [("job", search(None, 20)), ("graph", ROADS), *options]
    jobs.append(graphs.post_form("/v1/jobs?wait=60", fields).json)
    assert [job["outputs"]["out"]["values"] for job in jobs] == [[1, 0, 1, 1]] * 3


def test_an_option_without_its_file_is_told_the_fields_name(graphs):
    for graph, advice in (ROADS, "call the field 'graph.directed'"), (EDGES, "no input file"):
        fields = [("op", "pagerank"), ("directed", "false"), ("graph", graph)]
        error = graphs.post_form("/v1/jobs", fields).json["error"]
        assert error["field"] == "/directed" and advice in error["message"]


def test_steps_share_a_graph_and_pass_its_values_on(graphs):
    steps = [{"name": "a", **search(EDGES)}, {"name": "b", **search([["x", "y"]], "y")}]
    steps += [search(EDGES, 10), {"op": "reduce", "inputs": {"x": {"step": "a"}}}]
    job = graphs.run({"steps": steps, "keep": ["a.out", "b.out", "step2.out", "out"]})
    assert_from_30(graphs, job, "a.out")
    assert distances(graphs, job, "b.out") == {"x": np.inf, "y": 0}
    outputs = job["outputs"]
    assert outputs["step2.out"]["graph"] == outputs["a.out"]["graph"]
    assert outputs["out"]["values"] == sum(FROM_30) and "graph" not in outputs["out"]


def test_one_curl_ranks_the_vertices_of_a_file(graphs):
    (graphs.shared / "star").write_text("a hub\nb hub\nc hub\nhub b\n")
    fields = ["-F", "op=pagerank", "-F", f"graph=@{graphs.shared}/star"]
    assert [row["vertex"] for row in json.loads(graphs.curl("/v1/run?top=2", *fields))] == [
        "hub",
        "b",
    ]


def test_the_text_report_says_whether_a_solver_converged(graphs):
    rank = {
        "name": "a",
        "op": "pagerank",
        "params": {"iterations": 2},
        "inputs": {"graph": EDGES},
    }
    job = graphs.run({"steps": [rank, {"name": "b", **search(EDGES)}], "keep": ["a.out", "out"]})
    text = graphs.request("GET", f"/v1/jobs/{job['id']}?format=text").body.decode()
    info = job["info"]["steps"]["a"]
    figures = f"change {info['change']:.3g}, {info['edges_per_second']:.3g} edges a second"
    assert f"a: NOT CONVERGED after 2 iterations, {figures}\n" in text
    assert re.search(r"b: converged after \d+ iterations, \S+ edges a second\n", text)


def test_names_survive_as_json_and_are_no_formulas_as_csv(graphs):
    names = ["#a", '=HYPERLINK("x")', "b,c", "Zürich Hbf", "-1+1", "1.50", "true", "@z", "target"]
    chain = list(itertools.pairwise(names))
    job = graphs.run(search(chain, "#a"))
    output = job["outputs"]["out"]
    assert job["warnings"] == []
    assert graphs.get(f"/v1/data/{output['graph']}/vertices") == names
    cells = [row[0] for row in rows(graphs, f"/v1/data/{output['data']}/content?format=csv")[1:]]
    assert cells == ["'" * (name[0] in "=-@") + name for name in names]
    best = graphs.get(f"/v1/jobs/{job['id']}/outputs/out?top=2")
    assert best == [{"vertex": "target", "value": 8}, {"vertex": "@z", "value": 7}]
    for source in "1.50", "true":
        fields = [("op", "sssp"), ("source", source), ("graph", chain)]
        table = graphs.post_form("/v1/run?top=9&format=csv", fields).body.decode().splitlines()
        assert (table[0], table[-1]) == ("vertex,value", f"{source},0.0")


def test_a_graphs_own_csv_has_no_formulas_and_keeps_its_numbers(graphs):
    graph = upload(graphs, b'=from,@to,w\n"=1+1",+b,-2.5\n@c,a-b,1\n"-d,""e",7,-3\n')["data"]
    header, *edges = rows(graphs, f"/v1/data/{graph}/content")
    assert header == ["source", "target", "weight"]
    want = [("'=1+1", "'+b", -2.5), ("'@c", "a-b", 1), ("'-d,\"e", "7", -3)]
    assert [(source, target, float(weight)) for source, target, weight in edges] == want


def test_no_listed_name_is_taken_for_a_header(graphs):
    names = ["sep=;", "%%MatrixMarket", "abc1AY&SY", "source"]
    jobs = graphs.run_all(
        [search([[name, "to", 1.234], [1, 2, 1], [2, 3, 1]], 1) for name in names]
    )
    for name, job in zip(names, jobs, strict=True):
        assert distances(graphs, job) == {name: np.inf, "to": np.inf, "1": 0, "2": 1, "3": 2}


def test_a_graph_stays_on_the_worker_until_it_is_deleted_and_its_labels_stay_longer(graphs):
    graph = upload(graphs)
    path = f"/v1/data/{graph['data']}"
    first, second = graphs.run(search(graph, 10)), graphs.run(search(graph))
    assert first["metrics"]["cache"]["hits"] == second["metrics"]["cache"]["misses"] == 0
    assert second["metrics"]["cache"]["hits"] == first["metrics"]["cache"]["misses"] > 1
    graphs.expect(200, "DELETE", path)
    for method in "GET", "DELETE":
        graphs.expect(404, method, path)
    graphs.expect(404, "POST", "/v1/jobs", search(graph))
    assert graphs.get("/v1/data")["data"] == []
    graphs.expect(200, "DELETE", f"/v1/jobs/{first['id']}")
    assert_from_30(graphs, second)
    graphs.expect(200, "DELETE", f"/v1/jobs/{second['id']}")
    graphs.expect(404, "GET", f"{path}/vertices")


def test_a_forms_graph_outlasts_its_job_for_another_jobs_result(graphs):
    first = graphs.post_form("/v1/jobs?wait=60", [("job", search(None)), ("graph", ROADS)]).json
    second = graphs.run(search({"data": first["outputs"]["out"]["graph"]}))
    graphs.expect(200, "DELETE", f"/v1/jobs/{first['id']}")
    assert_from_30(graphs, second)


def test_a_path_is_converted_again_only_once_it_has_changed_or_its_graph_has_gone(graphs):
    file = graphs.shared / "changing"
    file.write_bytes(ROADS)
    jobs = []

    def graph_of_another_job():
        jobs.append(graphs.run(search({"path": str(file)})))
        return jobs[-1]["outputs"]["out"]["graph"]

    until(lambda: graph_of_another_job() == graph_of_another_job(), "the graph to be shared")
    while jobs:
        graphs.expect(200, "DELETE", f"/v1/jobs/{jobs.pop()['id']}")
    assert graph_of_another_job() == graph_of_another_job()
    file.write_bytes(ROADS.replace(b"1.5", b"2.5"))
    graph_of_another_job()
    assert [job["outputs"]["out"]["values"][0] for job in jobs] == [1.5, 1.5, 2.5]


def test_submissions_that_arrive_together_share_one_conversion(graphs):
    """Some name the files in the other order, and some are refused once they have converted."""
    files = [graphs.shared / name for name in ("first", "second")]
    for file in files:
        file.write_bytes(ROADS + b"1 2 3\n" * 5_000)
    changed = file.stat().st_ctime
    until(lambda: time.time() > changed + (0.03 if changed % 1 else 2), "the files' times to tell")

    def together(status_and_jobs):
        with ThreadPoolExecutor(len(status_and_jobs)) as pool:
            post = "POST", "/v1/jobs?wait=60"
            return list(pool.map(lambda s: graphs.expect(s[0], *post, s[1]), status_and_jobs))

    first, second = ({"path": str(file)} for file in files)
    for _ in "new", "its graph has gone":
        jobs = together([(422, search(first, 31))] * 2 + [(201, search(first))] * 6)[2:]
        assert len({job["outputs"]["out"]["graph"] for job in jobs}) == 1
        assert jobs[-1]["outputs"]["out"]["values"][2:] == FROM_30
        for job in jobs:
            graphs.expect(200, "DELETE", f"/v1/jobs/{job['id']}")
    pair = [search(first), search(second)]
    for reply in together([(201, pair), (201, pair[::-1])]):
        assert [job["outputs"]["out"]["values"][2:] for job in reply["jobs"]] == [FROM_30] * 2


def test_a_list_may_have_edges_before_and_after_a_path(graphs):
    (graphs.shared / "between").write_bytes(ROADS)
    ways = [EDGES, {"path": f"{graphs.shared}/between"}, EDGES[::-1]]
    for headers in {}, {"Idempotency-Key": "edges and a path"}:
        reply = graphs.request("POST", "/v1/jobs?wait=60", list(map(search, ways)), headers=headers)
        assert [job["outputs"]["out"]["values"] for job in reply.json["jobs"]] == [FROM_30] * 3


def test_what_is_wrong_is_named_and_leaves_nothing(graphs):
    graph, array = upload(graphs), graphs.upload(np.ones((3, 2)))
    (graphs.shared / "m.mtx").write_text(
        "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n"
    )
    sparse = {"path": f"{graphs.shared}/m.mtx"}
    kernel = {"source": "__global__ void k(float *x) {}", "grid": [1], "args": ["x"]}
    for job, field, cause in [
        (search(graph, 31), "/params/source", "'31'"),
        (search(EDGES, "Bern"), "/params/source", "'Bern'"),
        (search(sparse, 0), "/params/source", "'0'"),
        (search(graph, 1.5), "/params/source", "1.5"),
        ([search(EDGES), search(graph, [30])], "/1/params/source", "a list"),
        (search(array), "/inputs/graph/data", "as=graph"),
        (search({"fill": {"shape": [2, 2]}}), "/inputs/graph", "as=graph"),
        (search([]), "/inputs/graph", "an empty list"),
        (search([["a", "a "]]), "/inputs/graph/0/1", "a blank at one end"),
        (search([0, 1]), "/inputs/graph/0", "[source, target]"),
        (search([[0, 1], [1, 2, 3]]), "/inputs/graph/1", "the first has none"),
        (search({"values": [[0, 0.5]]}), "/inputs/graph/values/0/1", "0.5"),
        (search({"values": EDGES, "directed": 0}), "/inputs/graph/directed", "true or false"),
        (search([[30, 1, 1], [1, 2, -1]]), "/inputs/graph", "line 2"),
        ({"op": "reduce", "inputs": {"x": graph}}, "/inputs/x/data", "takes an array"),
        ({"op": "reduce", "inputs": {"x": sparse}}, "/inputs/x/path", "takes an array"),
        ({"op": "cuda", "params": kernel, "inputs": {"x": graph}}, "/inputs/x/data", "an array"),
    ]:
        error = graphs.expect(422, "POST", "/v1/jobs", job)["error"]
        assert error["field"] == field and cause in error["message"], (json.dumps(job), error)
    assert "is an array" in str(graphs.expect(422, "GET", f"/v1/data/{array['data']}/vertices"))
    assert graphs.get("/v1/jobs")["jobs"] == []
    until(lambda: graphs.files() == [f"{graph['data']}.graph"], "the other files to go")


def test_queued_searches_hold_their_graphs_and_run_after_a_restart(daemon):
    graph = upload(daemon)
    jobs = daemon.submit_all([search(graph), search(EDGES)])
    daemon.expect(409, "DELETE", f"/v1/data/{graph['data']}")
    kept = daemon.files()
    daemon.kill_daemon()
    (daemon.state / "arrays" / f"{'0' * 24}.graph").write_bytes(b"stranded")
    daemon.start_daemon()
    assert daemon.files() == kept
    daemon.start_pool(1)
    for job in jobs:
        assert_from_30(daemon, daemon.wait(job))
