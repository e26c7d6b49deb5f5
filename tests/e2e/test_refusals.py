"""A wrong request gets a 4xx that names the cause, and leaves nothing behind."""

import pytest

from reference import fill
from user_jobs import cuda, typed

X = [1, 2, 3]


def saxpy(x=X, y=X, **more):
    return {"op": "saxpy", "inputs": {"x": x, "y": y}, **more}


def made(**params):
    return {"op": "fill", "params": {"shape": [2], **params}}


def image(op, shape, dtype="uint8", **params):
    return {"op": op, "params": params, "inputs": {"image": fill(shape, dtype)}}


def convolution(shape, mask):
    return {"op": "convolve", "inputs": {"image": fill(shape), "mask": fill(mask)}}


def histogram(dtype="float64", **params):
    return {"op": "histogram", "params": params, "inputs": {"x": fill([3], dtype)}}


def voronoi(sites):
    return {"op": "voronoi", "params": {"width": 2, "height": 2}, "inputs": {"sites": fill(sites)}}


def step(name, **more):
    return {"name": name, **made(), **more}


# The body; the status; the JSON Pointer; words that the message must hold.
CASES = [
    (b"", 400, None, ["not valid JSON"]),
    (b'{"op": "fill",\n "params": }', 400, None, ["line 2"]),
    (b'{"op": "fill", "op": "fill"}', 400, None, ["duplicate"]),
    (b'{"op": "\xff"}', 400, None, ["UTF-8"]),
    (b"[" * 100000, 413, None, ["depth", "2048"]),
    (b'{"a":' * 100000, 413, None, ["depth", "2048"]),
    (b'{"op": "fill", "params": {"shape": [1\0]}}', 400, None, ["NUL", "column 38"]),
    (saxpy(x=[float("nan")]), 400, None, ["'NaN'", "in quotes"]),
    (saxpy(x=[float("-inf")]), 400, None, ["in quotes"]),
    (saxpy(x=[2**63]), 400, None, ["too big", "in quotes"]),
    (saxpy(params={"alpha": None}), 422, "/params/alpha", ["null"]),
    (b"3", 422, None, ["object", "a number"]),
    ({}, 422, "/op", ["needs an 'op'"]),
    ({"op": 3}, 422, "/op", ["string"]),
    ({"op": "saxpi"}, 422, "/op", ["'saxpi'", "did you mean 'saxpy'"]),
    ({"op": "é" * 300}, 422, "/op", ["unknown op"]),
    (saxpy(gpu=2), 422, "/gpu", ["'gpu'", "did you mean 'gpus'"]),
    (saxpy(**{"a/b~": 1}), 422, "/a~1b~0", ["unknown field"]),
    (saxpy(gpus=100000), 422, "/gpus", ["100000", "256"]),
    (saxpy(gpus=0), 422, "/gpus", ["from 1"]),
    (saxpy(gpus=1.5), 422, "/gpus", ["whole"]),
    (saxpy(gpus="2"), 422, "/gpus", ["a string"]),
    (saxpy(timeout_s=0), 422, "/timeout_s", ["timeout_s"]),
    (saxpy(backend="gpu"), 422, "/backend", ["'gpu'", "cuda"]),
    (saxpy(profile="yes"), 422, "/profile", ["true or false"]),
    (saxpy(labels={"run": 1}), 422, "/labels/run", ["string"]),
    (saxpy(labels={"a=b": ""}), 422, "/labels/a=b", ["'='"]),
    (saxpy(params={"alhpa": 2}), 422, "/params/alhpa", ["did you mean 'alpha'"]),
    (saxpy(params={"alpha": "two"}), 422, "/params/alpha", ["'two'"]),
    (saxpy(params=[2]), 422, "/params", ["object", "a list"]),
    ({"op": "saxpy", "inputs": {"x": X}}, 422, "/inputs/y", ["needs the input 'y'"]),
    ({"op": "reduce", "inputs": {"x": X, "y": X}}, 422, "/inputs/y", ["unknown input"]),
    (image("blur", [2, 2], "bool"), 422, "/inputs/image", ["bool", "cast"]),
    (image("blur", [2, 2, 2, 2]), 422, "/inputs/image", ["[2, 2, 2, 2]", "channels"]),
    (image("blur", [2, 2, 1025]), 422, "/inputs/image", ["1025", "1024"]),
    (image("blur", [1, 2**29, 3]), 422, "/inputs/image", [str(2**30)]),
    (image("blur", [2, 2], radius=1, sigma=1), 422, "/params/sigma", ["not both"]),
    (image("blur", [2, 2], radius=401), 422, "/params/radius", ["401", "400"]),
    (image("blur", [2, 2], sigma=-1), 422, "/params/sigma", ["-1"]),
    (image("greyscale", [2, 2, 5]), 422, "/inputs/image", ["5 channels"]),
    (image("greyscale", [2, 2, 3], weights=[1, 2]), 422, "/params/weights", ["3 numbers"]),
    (image("greyscale", [2, 2, 3], weights=[1, "a", 2]), 422, "/params/weights/1", ["a string"]),
    (image("resize", [2, 2], width=3), 422, "/params/height", ["required"]),
    (image("resize", [0, 2], width=3, height=3), 422, "/inputs/image", ["empty"]),
    (convolution([9, 9], [3, 4]), 422, "/inputs/mask", ["[3, 4]", "odd"]),
    (convolution([9, 9], [65, 1]), 422, "/inputs/mask", ["63"]),
    (convolution([9, 9], [3]), 422, "/inputs/mask", ["[[1, 2, 1]]"]),
    (convolution([9], [3, 3]), 422, "/inputs/mask", ["vector"]),
    (histogram(bins=3, min=2, max=1), 422, "/params/max", ["less than"]),
    (histogram("float16", bins=9000, min=0, max=1), 422, "/params/bins", ["float16", "9000"]),
    (histogram("float32", bins=2, min=0, max=1e39), 422, "/params/bins", ["float32", "cast"]),
    ({"op": "sort", "inputs": {"x": [X, X]}}, 422, "/inputs/x", ["vector", "[2, 3]"]),
    ({"op": "scan", "inputs": {"x": [X, X]}}, 422, "/inputs/x", ["vector", "[2, 3]"]),
    ({"op": "transpose", "inputs": {"x": X}}, 422, "/inputs/x", ["matrix", "[3]"]),
    (voronoi([4, 3]), 422, "/inputs/sites", ["[4, 3]", "n x 2"]),
    (voronoi([0, 2]), 422, "/inputs/sites", ["[0, 2]"]),
    (saxpy(y=[1, 2]), 422, "/inputs/y", ["[3]", "[2]"]),
    (saxpy(y=typed(X, "float32")), 422, "/inputs/y", ["float64", "float32", "cast"]),
    (saxpy(typed([1], "bool"), typed([1], "bool")), 422, "/inputs/x", ["bool", "cast"]),
    (
        saxpy(typed(X, "int8"), typed(X, "int8"), params={"alpha": 0.5}),
        422,
        "/params/alpha",
        ["whole", "cast"],
    ),
    (saxpy(x=[[1, 2], [3]]), 422, "/inputs/x/1", ["ragged"]),
    (saxpy(x=[1, None]), 422, "/inputs/x/1", ["null"]),
    (saxpy(x=typed([1, 300], "uint8")), 422, "/inputs/x/values/1", ["300", "255"]),
    (saxpy(x=typed([1.5], "int32")), 422, "/inputs/x/values/0", ["1.5", "int32"]),
    (saxpy(x=typed([1e6], "float16")), 422, "/inputs/x/values/0", ["range of float16"]),
    (saxpy(x=typed(X, "flaot32")), 422, "/inputs/x/dtype", ["did you mean 'float32'"]),
    (saxpy(x={"values": X, "shape": [2, 2]}), 422, "/inputs/x/shape", ["[2, 2]"]),
    (saxpy(x={"dtype": "int8", "valus": X}), 422, "/inputs/x/valus", ["did you mean 'values'"]),
    (saxpy(x={"data": None}), 422, "/inputs/x/data", ["null"]),
    (saxpy(x="x.npy"), 422, "/inputs/x", ["a string"]),
    (saxpy(x={"dat": "0"}), 422, "/inputs/x/dat", ["did you mean 'data'"]),
    (saxpy(x={"data": "nothing"}), 404, "/inputs/x/data", ["no data 'nothing'"]),
    (saxpy(x={"step": "a"}), 422, "/inputs/x/step", ["earlier step"]),
    (saxpy(x=fill([-1])), 422, "/inputs/x/fill/shape/0", ["-1"]),
    ({"op": "fill"}, 422, "/params/shape", ["required"]),
    (made(shape=[1 << 40, 1 << 40]), 422, "/params/shape", ["too large"]),
    (made(shape=[1] * 33), 422, "/params/shape", ["33", "32"]),
    (made(dtype="int8", value=200), 422, "/params/value", ["200", "127"]),
    (made(dtype="int8", pattern="normal"), 422, "/params/pattern", ["int8", "cast"]),
    (made(pattern="uniform", value=3), 422, "/params/value", ["constant"]),
    ({"op": "reduce", "params": {"how": "min"}, "inputs": {"x": []}}, 422, "/inputs/x", ["empty"]),
    (
        {"op": "matmul", "inputs": {"a": fill([2, 3]), "b": fill([4, 5])}},
        422,
        "/inputs/b",
        ["[2, 3]", "[4, 5]"],
    ),
    ({"op": "matmul", "inputs": {"a": fill([2, 2, 2]), "b": X}}, 422, "/inputs/a", ["[2, 2, 2]"]),
    (
        {"op": "matmul", "params": {"precision": "tf32"}, "inputs": {"a": X, "b": X}},
        422,
        "/params/precision",
        ["float64", "cast"],
    ),
    ({"steps": []}, 422, "/steps", ["0 steps"]),
    ({"steps": [made()] * 257}, 422, "/steps", ["257", "256"]),
    ({"steps": [made()], "op": "fill"}, 422, "/op", ["in each step"]),
    ({"steps": [step("a"), step("a")]}, 422, "/steps/1/name", ["two steps"]),
    ({"steps": [step("a b")]}, 422, "/steps/0/name", ["identifier"]),
    ({"steps": [step("a", gpus=2)]}, 422, "/steps/0/gpus", ["unknown step field"]),
    ({"steps": [{"name": "a", **saxpy(x={"step": "a"})}]}, 422, "/steps/0/inputs/x/step", ["'a'"]),
    ({"steps": [step("a")], "keep": ["b.out"]}, 422, "/keep/0", ["step 'b'"]),
    ({"steps": [step("a")], "keep": ["a"]}, 422, "/keep/0", ["'a.out'"]),
    (saxpy(keep=["out", "out"]), 422, "/keep/1", ["twice"]),
    (saxpy(keep=["y"]), 422, "/keep/0", ["output 'y'"]),
]


def assert_refused(service, reply, status, words):
    error = reply.json["error"]
    assert reply.status == status, error
    assert all(word in error["message"] for word in words), error
    assert (
        service.get("/v1/jobs")["jobs"] == service.get("/v1/data")["data"] == service.files() == []
    )


@pytest.mark.parametrize(("body", "status", "field", "words"), CASES, ids=range(len(CASES)))
def test_a_wrong_job_is_refused(empty, body, status, field, words):
    reply = empty.request("POST", "/v1/jobs", body)
    assert_refused(empty, reply, status, words)
    assert reply.json["error"]["field"] == field


@pytest.mark.parametrize(
    ("method", "path", "status", "words"),
    [
        ("POST", "/v1/jobs?wait=soon", 422, ["'soon'"]),
        ("POST", "/v1/jobs?wait=-1", 422, ["'-1'"]),
        ("POST", "/v1/jobs?wiat=1", 422, ["did you mean 'wait'"]),
        ("POST", "/v1/jobs?format=%ff", 422, ["format", "text"]),
        ("GET", "/v1/jobs?state=done", 422, ["'done'", "succeeded"]),
        ("GET", "/v1/jobs?limit=1001", 422, ["1001", "1000"]),
        ("GET", "/v1/jobs?after=x", 422, ["'next'"]),
        ("GET", "/v1/jobs?label=run", 422, ["KEY=VALUE"]),
        ("GET", "/v1/jobs/nothing", 404, ["no job 'nothing'"]),
        ("POST", "/v1/jobs/nothing/cancel", 404, ["no job"]),
        ("DELETE", "/v1/jobs/nothing", 404, ["no job"]),
        ("GET", "/v1/jobs/nothing/outputs/out", 404, ["no job"]),
        ("GET", "/v1/data/nothing/content", 404, ["no data"]),
        ("GET", "/v1/data/nothing/content?format=xml", 422, ["'xml'", "npy"]),
        ("GET", "/v2/jobs", 404, ["no route /v2/jobs"]),
        ("PUT", "/v1/jobs", 405, ["POST, GET"]),
        ("GET", "/v1/jobs/cancel?label=a=b", 405, ["takes POST, not GET"]),
    ],
)
def test_a_wrong_route_or_query_is_refused(empty, method, path, status, words):
    assert_refused(
        empty, empty.request(method, path, saxpy() if method == "POST" else None), status, words
    )


def test_small_arrays_that_would_not_fit_a_workers_message_are_refused(daemon):
    outputs = {f"y{o}": {"dtype": "uint8", "shape": [1 << 16]} for o in range(16)}
    kernel = cuda("__global__ void k() {}", grid=[1], outputs=outputs)

    def making(mebibytes):
        steps = [{"name": f"s{s}", **kernel} for s in range(mebibytes)]
        return {"steps": steps, "keep": [f"{s['name']}.{o}" for s in steps for o in outputs]}

    def reading(sources):
        steps = [
            cuda(
                "__global__ void k() {}", {o: {"job": job, "output": f"s{s}.{o}"} for o in outputs}
            )
            for job, mebibytes in sources
            for s in range(mebibytes)
        ]
        return {"steps": [{**step, "params": kernel["params"] | {"outputs": {}}} for step in steps]}

    most, one = daemon.submit_all([making(96), making(1)])
    daemon.submit(reading([(most, 96), (most, 1)]))
    for job, what in (making(97), "outputs"), (reading([(most, 96), (one, 1)]), "inputs"):
        message = daemon.expect(413, "POST", "/v1/jobs", job)["error"]["message"]
        assert what in message and str(96 << 20) in message


def test_a_body_past_the_limit_is_refused_however_it_is_sent(empty):
    announced = empty.request(
        "POST", "/v1/jobs", b"", {"Content-Length": str(65 << 20), "Expect": "100-continue"}
    )
    assert_refused(
        empty, empty.request("POST", "/v1/jobs", b" " * (30 << 20)), 413, [str(30 << 20)]
    )
    assert_refused(empty, announced, 413, [str(64 << 20), "/v1/data"])
    chunked = empty.request("POST", "/v1/jobs", iter([b" " * (1 << 20)] * 9))
    assert_refused(empty, chunked, 413, [str(8 << 20)])


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer " + "0" * 64, "Basic YTpi"])
def test_no_token_no_entry(empty, header):
    for method, path in [
        ("POST", "/v1/jobs"),
        ("GET", "/v1/jobs"),
        ("PUT", "/v1/data"),
        ("GET", "/v1/workers"),
        ("GET", "/v1/ops"),
        ("GET", "/v1/x"),
    ]:
        reply = empty.request(method, path, headers={"Authorization": header})
        assert_refused(empty, reply, 401, ["warpq env"])
        assert reply.headers["WWW-Authenticate"] == "Bearer"
    open_routes = [
        empty.request("GET", path, headers={"Authorization": header})
        for path in ("/healthz", "/readyz", "/metrics")
    ]
    assert [reply.status for reply in open_routes] == [200, 503, 200]
