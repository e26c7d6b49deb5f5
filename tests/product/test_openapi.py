"""The document is sound, and says what the daemon's tables and the daemon itself do."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from contract import Checked, Contract, nodes
from harness import ROOT
from user_jobs import SCALE, cuda, scale

NO_TOKEN = {"Authorization": None}
NO_ID = "0" * 24


@pytest.fixture(scope="module")
def document(store):
    return store.get("/openapi.json")


@pytest.fixture(scope="module")
def api(store):
    return Checked(store)


def url_of(path):
    return re.sub(r"\{\w+\}", NO_ID, path)


def test_the_first_requests_need_no_token_and_get_one_document(daemon):
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(
            lambda _: daemon.request("GET", "/openapi.json", None, NO_TOKEN), range(8)
        )
    ((status, body),) = {(reply.status, reply.body) for reply in replies}
    assert status == 200
    assert json.loads(body)["info"]["version"] == daemon.get("/healthz")["version"]


def test_it_is_valid_openapi(document):
    validator = pytest.importorskip(
        "openapi_spec_validator", reason="the package openapi-spec-validator is not installed"
    )
    validator.OpenAPIV31SpecValidator(document).validate()


def test_every_component_and_link_leads_somewhere_and_is_used(document, api):
    used = {node["$ref"] for node in nodes(document) if "$ref" in node}
    assert used == {
        f"#/components/{section}/{name}"
        for section, components in document["components"].items()
        for name in components
        if section != "securitySchemes"
    }
    named = {node["operationId"] for node in nodes(document) if "operationId" in node}
    assert named == {operation["operationId"] for operation in api.contract.operations.values()}


def test_the_operations_are_the_routes(api):
    table = (ROOT / "server" / "http" / "routes.c").read_text()
    routes = set(re.findall(r'\{"([A-Z]+)",\s*"(/[^"]*)"', table))
    operations = api.contract.operations
    assert {(method, re.sub(r"\{\w+\}", "*", path)) for method, path in operations} == routes
    written = json.loads((ROOT / "server" / "web" / "spec" / "operations.json").read_text())
    assert {" ".join(key) for key in operations} == set(written)


def test_every_query_parameter_is_taken_and_no_other(api):
    contract = api.contract
    queries = {key: contract.parameters(op, "query") for key, op in contract.operations.items()}
    names = set().union(*queries.values())
    for (method, path), query in queries.items():
        # The refusal names the first that is unknown, so nothing is carried out.
        for name in names:
            reply = api.service.request(method, f"{url_of(path)}?{name}=&zzz=")
            assert reply.status == 422
            assert ("'zzz'" in reply.json["error"]["message"]) == (name in query), (path, name)


def edges_of(schema):
    """Values, each with whether the schema allows it."""
    for key, step in (("minimum", -1), ("maximum", 1)):
        if key in schema:
            yield schema[key], True
            yield schema[key] + step * max(1, abs(schema[key]) // 10**15), False
    yield from ((choice, True) for choice in schema.get("enum", []))


def test_query_parameters_have_the_bounds_and_choices_that_it_gives(api):
    data = api.upload(b"1\n2\n")["data"]
    urls = ["/v1/jobs?op=none&", "/v1/occupancy?arch=sm_90&", f"/v1/data/{data}/content?"]
    for url in urls:
        query = api.contract.parameters(api.contract.operation("GET", url), "query")
        for name, parameter in query.items():
            for value, is_allowed in edges_of(api.contract.resolve(parameter["schema"])):
                reply = api.request("GET", f"{url}{name}={value}")
                is_refused = reply.status == 422 and f"{value}'" in reply.json["error"]["message"]
                assert is_refused != is_allowed, (url, name, value, reply.body)


def test_a_quota_has_the_bounds_that_it_gives(api, document):
    api.user("ann")
    for name, schema in document["components"]["schemas"]["QuotaRequest"]["properties"].items():
        for value, is_allowed in edges_of(schema):
            api.expect(200 if is_allowed else 422, "PUT", "/v1/users/ann/quota", {name: value})


def test_each_operation_admits_the_roles_that_it_lists(api):
    holders = {role: Checked(api.user(role, role)) for role in ("viewer", "user", "admin")}
    for (method, path), operation in api.contract.operations.items():
        url = url_of(path) + "?zzz="
        is_public = operation.get("security") == []
        assert api.request(method, url, None, NO_TOKEN).status == (422 if is_public else 401)
        for role, holder in holders.items():
            holder.expect(422 if is_public or role in operation["x-roles"] else 403, method, url)


def test_the_published_replies_may_grow(document):
    components = document["components"]
    reached = set()
    pending = [op["responses"] for path in document["paths"].values() for op in path.values()]
    while pending:
        for node in nodes(pending.pop()):
            assert node.get("additionalProperties") is not False, node
            assert "enum" not in node or node == components["schemas"]["JobState"], node
            if "$ref" in node and node["$ref"] not in reached:
                reached.add(node["$ref"])
                section, name = node["$ref"].split("/")[2:]
                pending.append(components[section][name])
    assert "#/components/schemas/Counters" in reached


@pytest.mark.parametrize("omitted", ["a member", "a value"])
def test_the_tests_refuse_a_reply_with_what_the_document_omits(store, omitted):
    document = store.get("/openapi.json")
    token = document["components"]["schemas"]["Token"]
    if omitted == "a member":
        del token["properties"]["created_at"]
    else:
        token["properties"]["role"]["x-extensible-enum"].remove("admin")
    with pytest.raises(AssertionError, match=r"created_at|admin"):
        Contract(document).check("GET", "/v1/tokens", None, store.request("GET", "/v1/tokens"))


def test_each_op_is_described_as_its_descriptor_has_it(api):
    schemas = api.contract.document["components"]["schemas"]
    ops = api.get("/v1/ops")["ops"]
    jobs = schemas["OpJob"]["discriminator"]["mapping"]
    assert list(jobs) == [op["name"] for op in ops]
    for op in ops:
        job = api.contract.resolve({"$ref": jobs[op["name"]]})
        params, inputs = (api.contract.resolve(job["properties"][k]) for k in ("params", "inputs"))
        assert (job["examples"], job["description"]) == ([op["example"]], op["summary"])
        assert inputs.get("required", []) == op["inputs"]
        assert list(params["properties"]) == [row["name"] for row in op["params"]]
        for row in op["params"]:
            schema = params["properties"][row["name"]]
            assert (row["name"] in params["required"]) == row["required"]
            assert [schema.get(key) for key in ("description", "default", "enum")] == [
                row.get(key) for key in ("help", "default", "choices")
            ]
            # An object or a list needs its insides described, as cuda.json does.
            insides = {"$ref", "items", "properties", "additionalProperties"}
            assert row["type"] not in ("object", "list", "any") or insides & set(schema), row


def test_every_example_fits_its_schema(api):
    for schema in nodes(api.contract.document["components"]):
        for example in schema.get("examples", []):
            api.contract.validate(example, schema)


def blur(**params):
    return {"op": "blur", "params": params, "inputs": {"image": [[1, 2], [3, 4]]}}


def test_a_kernel_may_use_every_nested_form(api):
    fields = ["x", {"float32": [1, 2, 3, "NaN"]}, {"struct": [{"int8": 1}]}, {"texture": "t"}]
    job = cuda(
        SCALE,
        {"x": [1, 2], "t": {"values": [[1]], "dtype": "float32"}, "want": 6},
        headers={"lib/a.h": ""},
        defines={"N": 4, "T": "float", "FAST": True},
        options=["--use_fast_math", "-O3", "--fmad=false", "--maxrregcount=32", "--std=c++17"],
        kernel="scale",
        arch="sm_90a",
        block=32,
        threads=["$x.shape[0]", 1],
        args=["x", 2.5, True, "-Infinity", "$first_row", {"int64": "$x.size"}, {"struct": fields}],
        outputs={
            "a": {"from": "x"},
            "b": {"like": "x", "dtype": "float64"},
            "n": {"dtype": "uint64", "shape": [], "combine": "sum"},
        },
        split=["x", "a", "b"],
        constants={"ns::table": "want"},
        swap=[["a", "b"]],
        expect={"on_mismatch": "report", "b": {"input": "want", "rtol": 0, "on_mismatch": "fail"}},
        benchmark={"launches": 3},
        bytes="$x.size",
        flops=1e9,
    )
    assert api.job(api.submit(job))["state"] == "queued"


WRONG_JOBS = {
    "op": {"op": "blurr"},
    "field": {**blur(), "gpu": 1},
    "gpus": {**blur(), "gpus": 0},
    "label": {**blur(), "labels": {"a=b": "c"}},
    "parameter": blur(radios=1),
    "range": blur(radius=-1),
    "no input": {"op": "blur"},
    "input": {"op": "reduce", "inputs": {"x": {"values": [1], "dtype": "int"}}},
    "fill": {"op": "reduce", "inputs": {"x": {"fill": {}}}},
    "graph": {"op": "pagerank", "inputs": {"graph": {"fill": {"shape": [2, 2]}}}},
    "steps": {"steps": [{**blur(), "gpus": 1}]},
    "no source": scale(None),
    "two launches": scale(grid=[1]),
    "block": scale(block=[1, 1, 1, 1]),
    "size": scale(threads=["$x.size + 1"]),
    "typed": scale(args=[{"float": 1}]),
    "struct": scale(args=[{"struct": [1]}]),
    "output": scale(outputs={"y": {"from": "x", "dtype": "int8"}}),
    "expect": scale(expect={"y": {"rtol": 1}}),
    "option": scale(options=["-G"]),
    "benchmark": scale(benchmark={"launches": 0}),
}


@pytest.mark.parametrize("job", WRONG_JOBS.values(), ids=WRONG_JOBS)
def test_it_refuses_the_jobs_that_the_daemon_does(api, job):
    api.expect(422, "POST", "/v1/jobs", job)
    with pytest.raises(AssertionError):
        api.contract.validate(job, "JobRequest")


def test_an_encoded_byte_cannot_make_a_request_mean_another(daemon):
    api = Checked(daemon)
    job = api.submit({**blur(), "labels": {"run": "a", "folder": "b/c"}})
    for method, url, status, cause in [
        ("POST", "/v1/jobs/cancel?label=run=a%00b", 422, "NUL"),
        ("GET", "/v1/jobs/%00", 404, "NUL"),
        ("GET", f"/v1/jobs/{job}%2ftrace", 404, "slash"),
    ]:
        assert cause in api.expect(status, method, url)["error"]["message"]
    assert api.get("/v1/jobs?label=folder=b%2Fc")["counts"]["queued"] == 1
