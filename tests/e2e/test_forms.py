"""Files that come with their options or their job: the upload's query, and forms."""

import contextlib
import io
import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.ndimage import convolve

from harness import form, npy_bytes, until
from user_jobs import SCALE

SMALL = np.arange(6.0)
LARGE = np.random.default_rng(1).integers(-1000, 1000, 700_001)
X, BIG = npy_bytes(SMALL), npy_bytes(LARGE)
REDUCE = [("op", "reduce"), ("x", BIG)]


def run(service, fields, query=""):
    return service.post_form(f"/v1/run?{query}", fields).array


def assert_nothing_is_left(service):
    assert service.get("/v1/jobs")["jobs"] == service.get("/v1/data")["data"] == []
    until(lambda: not service.files(), "the files to go")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("as=graph", "edge"),
        ("directed=false", "is for graphs"),
        ("directed=fasle", "'false'"),
        ("as=graph&as=array", "given twice"),
        ("as=aray", "'array'"),
        ("dtype=flaot32", "'float32'"),
        ("colums=a", "'columns'"),
        ("columns=a&columns=b", "given twice"),
    ],
)
def test_an_upload_with_a_wrong_option_is_refused(empty, query, cause):
    assert cause in empty.expect(422, "POST", f"/v1/data?{query}", X)["error"]["message"]
    assert_nothing_is_left(empty)


def test_curl_uploads_a_form_with_options_in_it_or_in_the_query(daemon, tmp_path):
    (tmp_path / "x.npy").write_bytes(BIG)
    for query, more in [("?dtype=int16&as=array", []), ("", ["-F", "dtype=int16"])]:
        stored = json.loads(daemon.curl(f"/v1/data{query}", "-F", f"any=@{tmp_path}/x.npy", *more))
        got = daemon.download(f"/v1/data/{stored['id']}/content")
        assert_array_equal(got, LARGE.astype("int16"), strict=True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([("file", "x.npy")], "-F file=@PATH"),
        ([("a", BIG), ("b", X)], "'a' and 'b'"),
        ([("file", BIG), ("dtyp", "int8")], "did you mean 'dtype'"),
        ([("file", BIG), ("as", "graph")], "edge"),
        ([("file", b"")], "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_form_that_is_not_one_upload_is_refused(empty, fields, cause):
    reply = empty.post_form("/v1/data", fields)
    assert reply.status == 422 and cause in reply.json["error"]["message"]
    assert_nothing_is_left(empty)


def test_one_curl_runs_a_job_on_two_files(cluster, tmp_path):
    (tmp_path / "x.npy").write_bytes(BIG)
    (tmp_path / "y.npy").write_bytes(npy_bytes(LARGE[::-1]))
    fields = ["op=saxpy", "alpha=3", "gpus=2", f"x=@{tmp_path}/x.npy", f"y=@{tmp_path}/y.npy"]
    body = cluster.curl("/v1/run", *(word for field in fields for word in ("-F", field)))
    assert_array_equal(np.load(io.BytesIO(body)), 3 * LARGE + LARGE[::-1], strict=True)


def test_one_curl_goes_from_a_photograph_to_its_blurred_copy(cluster, tmp_path):
    photograph, soft = tmp_path / "cat.jpg", tmp_path / "soft.png"
    Image.fromarray(np.random.default_rng(2).integers(0, 256, (201, 303, 3), "u1")).save(photograph)
    fields = ["-F", "op=blur", "-F", "radius=3", "-F", f"image=@{photograph}"]
    cluster.curl("/v1/run?format=png", *fields, "-o", soft)
    pixels, box = np.asarray(Image.open(photograph), float), np.ones((7, 7, 1))
    sums, counts = (convolve(x, box, mode="constant") for x in (pixels, np.ones_like(pixels)))
    got = np.asarray(Image.open(soft))
    assert got.dtype == np.uint8 and got.shape == pixels.shape
    assert np.abs(got - sums / counts).max() <= 0.5


def test_fields_come_in_any_order(cluster):
    fields = [("op", "reduce"), ("how", "max"), ("x", X), ("x.dtype", "int8")]
    for order in itertools.permutations(fields):
        assert_array_equal(run(cluster, order), np.int8(5), strict=True)


def test_a_field_is_read_as_the_type_of_its_place(cluster):
    fields = {
        "op": b"saxpy",
        "params.alpha": "0.12345678901234568",
        "inputs.x": X,
        "y": '{"fill": {"shape": [6], "dtype": "float64"}}',
        "priority": "-3",
        "backend": cluster.backend,
        "keep": '["out"]',
        "labels": '{"a": "b"}',
        "labels.number": "7",
        "labels.empty": "",
        "labels.text": '"\\\r\né',
    }
    job = cluster.post_form("/v1/jobs?wait=100", fields.items()).json
    assert_array_equal(cluster.output(job), 0.12345678901234568 * SMALL)
    assert job["priority"] == -3
    assert job["labels"] == {"a": "b", "number": "7", "empty": "", "text": '"\\\r\né'}
    assert np.isnan(run(cluster, [("op", "fill"), ("shape", "[2]"), ("value", "NaN")])).all()


def test_files_add_to_the_json_in_a_job_field(cluster):
    job = {"op": "saxpy", "params": {"alpha": 2}, "inputs": {"y": [1] * 6}}
    as_notepad_saves_it = json.dumps(job, indent=1).replace("\n", "\r\n").encode("utf-8-sig")
    for text in (job, as_notepad_saves_it):
        assert_array_equal(run(cluster, [("x", X), ("job", text)]), 2 * SMALL + 1)


def test_a_field_goes_to_the_step_that_it_names_or_else_to_all_that_lack_it(cluster):
    steps = [
        {"name": "a", "op": "saxpy"},
        {"name": "b", "op": "saxpy", "inputs": {"y": {"step": "a"}}},
        {"op": "saxpy", "inputs": {"y": {"step": "b"}}},
    ]
    fields = [("job", {"steps": steps}), ("alpha", "10"), ("x", X), ("y", [1] * 6)]
    fields += [("b.alpha", "1000"), ("step2.inputs.x", npy_bytes(-SMALL[::-1]))]
    for order in (fields, fields[::-1]):
        assert_array_equal(run(cluster, order), 1010 * SMALL + 1 - 10 * SMALL[::-1])


def test_a_users_kernel_takes_its_source_and_its_inputs_from_files(daemon):
    params = {"threads": ["$x.size"], "args": ["x", "y", 2, "$x.size"]}
    params["outputs"] = {"y": {"like": "x"}}
    plain = [("op", "cuda"), *params.items()]
    second = {"threads": [1], "args": ["y", "x"], "outputs": {"x": {"like": "y"}}}
    steps = [
        {"op": "cuda", "params": params},
        {"op": "cuda", "params": second, "inputs": {"y": {"step": "step0"}}},
    ]
    for fields in (plain, [("steps", steps)]):
        files = [("x", X), ("source", SCALE.encode())]
        assert daemon.post_form("/v1/jobs", files + fields).json["state"] == "queued"


def test_a_source_file_reaches_the_compiler(compiler):
    fields = [("op", "cuda"), ("compile_only", "true"), ("source", SCALE.encode("utf-8-sig"))]
    job = compiler.post_form("/v1/jobs?wait=100", fields).json
    assert [kernel["name"] for kernel in job["info"]["kernels"]] == ["scale"]


def test_a_body_reads_the_same_wherever_it_is_divided(daemon):
    """Each chunk of a chunked body reaches the parser alone."""
    near_misses = np.frombuffer(b"\r\n--boundar\r\r\n-\r\n--\r\n--boundarY--\r\n\r", "u1")
    body, headers = form(
        [("columns", ""), ("file", npy_bytes(near_misses)), ("dtype", "int16")], "boundary"
    )
    ways = [[body[:at], body[at:]] for at in range(1, len(body))]
    ways += [[body[at : at + size] for at in range(0, len(body), size)] for size in range(1, 17)]
    for chunks in ways:
        reply = daemon.request("POST", "/v1/data", iter(chunks), headers)
        assert reply.status == 201, (chunks, reply.body)
        got = daemon.download(f"/v1/data/{reply.json['id']}/content")
        assert_array_equal(got, near_misses.astype("int16"), strict=True)


REFUSED = [
    ([("x", BIG)], 422, "'op'", "/op"),
    ([("op", "reduse"), ("x", BIG)], 422, "did you mean 'reduce'", "/op"),
    ([*REDUCE, ("hwo", "max")], 422, "unknown field 'hwo'", "/hwo"),
    ([*REDUCE, ("params.x", "1")], 422, "unknown parameter 'x'", "/params/x"),
    ([*REDUCE, ("inputs.how", X)], 422, "unknown input 'how'", "/inputs/how"),
    ([*REDUCE, ("dtype", "int8")], 422, "'x.dtype'", "/dtype"),
    ([*REDUCE, ("x.dtype", "int7")], 422, "unknown dtype 'int7'", None),
    ([*REDUCE, ("how", b"max"), ("how.dtype", "int8")], 422, "is no input", None),
    ([*REDUCE, ("x", X)], 422, "given twice", "/inputs/x"),
    ([*REDUCE, ("job", {"op": "cast"})], 422, "given twice", "/op"),
    ([*REDUCE, ("job", "{")], 400, "in the field 'job'", None),
    ([*REDUCE, ("job", [])], 422, "'job' is a list", None),
    ([*REDUCE, ("inputs", "3")], 422, "must be an object", "/inputs"),
    ([*REDUCE, ("gpus", "")], 422, "'gpus' is empty", "/gpus"),
    ([*REDUCE, ("gpus", "two")], 422, "'two'", "/gpus"),
    ([*REDUCE, ("gpus", "0")], 422, "from 1 to", "/gpus"),
    ([*REDUCE, ("how", b"m\xe4x")], 422, "UTF-8", "/params/how"),
    ([*REDUCE, ("how", b"max\0")], 422, "UTF-8", "/params/how"),
    ([*REDUCE, ("how", bytes(9 << 20))], 413, "8388608", "/params/how"),
    ([*REDUCE, ("how", " " * (9 << 20))], 413, "8388608", None),
    ([*REDUCE, *[("y", b"")] * 1023], 413, "1024 fields", None),
    ([("op", "reduce"), ("x", "x.npy")], 422, "-F x=@PATH", "/inputs/x"),
    ([("op", "reduce"), ("x", b"")], 422, "empty", "/inputs/x"),
    ([("op", "saxpy"), ("x", BIG), ("y", BIG[:-1])], 422, "y: the .npy file is cut", "/inputs/y"),
    ([("op", "saxpy"), ("x", BIG), ("y", npy_bytes(LARGE[1:]))], 422, "700000", "/inputs/y"),
    ([("steps", [{"op": "reduce"}]), ("x", BIG[:-1])], 422, "cut off", "/steps/0/inputs/x"),
]


@pytest.mark.parametrize(("fields", "status", "cause", "at"), REFUSED, ids=[r[2] for r in REFUSED])
def test_a_wrong_form_is_refused_by_its_cause_and_leaves_nothing(empty, fields, status, cause, at):
    reply = empty.post_form("/v1/jobs", fields)
    error = reply.json["error"]
    assert cause in error["message"] and (reply.status, error["field"]) == (status, at)
    assert_nothing_is_left(empty)


def test_a_run_that_is_refused_for_its_output_leaves_no_file(empty):
    assert empty.post_form("/v1/run?output=sum", REDUCE).status == 422
    assert_nothing_is_left(empty)


def test_a_body_that_is_no_whole_form_is_a_400(empty):
    body, headers = form(REDUCE, "boundary")
    encoded = body.replace(b'"f"', b'"f"\r\nContent-Transfer-Encoding: base64', 1)
    for broken, cause in [
        (body[:-16], "closing boundary"),
        (body.replace(b"boundary", b"another"), "no fields"),
        (b"", "no fields"),
        (body.replace(b'name="x"', b"", 1), "no name"),
        (body.replace(b"boundary--", b"boundary?"), "garbled"),
        (encoded, "Content-Transfer-Encoding"),
    ]:
        reply = empty.request("POST", "/v1/jobs", broken, headers)
        assert reply.status == 400 and cause in reply.json["error"]["message"]
    assert_nothing_is_left(empty)


def test_a_form_that_is_cut_leaves_nothing(empty):
    body, headers = form([("op", "saxpy"), ("x", BIG), ("y", BIG)])
    headers |= {"Authorization": f"Bearer {empty.token}", "Content-Length": str(len(body))}
    with contextlib.closing(empty.connect()) as connection:
        connection.request("POST", "/v1/run", body[:-1000], headers)
        until(lambda: len(empty.files()) == 2, "both files to begin")
    assert_nothing_is_left(empty)


def test_a_forms_files_outlive_a_restart_and_go_with_their_job(daemon):
    fields = [("op", "saxpy"), ("x", BIG + b"tail"), ("y", BIG)]
    large = daemon.post_form("/v1/jobs", fields).json
    small = daemon.post_form("/v1/jobs", [("op", "reduce"), ("x", X)]).json
    assert daemon.get("/v1/data")["data"] == []
    daemon.kill_daemon()
    daemon.start_daemon()
    daemon.start_pool(1)
    assert_array_equal(daemon.output(daemon.wait(large["id"])), 2 * LARGE)
    assert daemon.output(daemon.wait(small["id"])) == 15
    assert daemon.job(large["id"])["warnings"] == large["warnings"] != []
    assert (
        daemon.request("GET", f"/v1/jobs/{large['id']}/outputs/x")
        .json["error"]["message"]
        .endswith("known: out")
    )
    assert len(daemon.files()) == 3
    for job in (large, small):
        daemon.expect(200, "DELETE", f"/v1/jobs/{job['id']}")
    assert_nothing_is_left(daemon)


def test_a_files_warnings_are_in_the_job_and_in_a_header(cluster):
    reply = cluster.post_form("/v1/run", [("op", "reduce"), ("x", X + b"tail")])
    [warning] = json.loads(reply.headers["Warpq-Warnings"])
    assert warning.startswith("x: 4 bytes follow the array")
    assert cluster.job(reply.headers["Warpq-Job"])["warnings"] == [warning]


def test_a_table_in_a_form_takes_its_columns_and_tells_of_its_gaps(cluster):
    table = "town;Höhe\r\nUlm;1,5\r\nBonn;\r\nKiel;2,25\r\n".encode("utf-8-sig")
    fields = [("op", "cast"), ("dtype", "float32"), ("x", table), ("x.columns", "Höhe")]
    reply = cluster.post_form("/v1/run", fields)
    assert_array_equal(reply.array, np.float32([1.5, np.nan, 2.25]), strict=True)
    assert "x: 1 cell was empty" in reply.headers["Warpq-Warnings"]


def test_a_files_text_stays_text_in_the_header(daemon):
    table = '"Höhe \\ \x1b\r\nX-Set: 1"\na,b\n1,2\n3,4\n'.encode()
    reply = daemon.post_form("/v1/run?wait=0", [("op", "reduce"), ("x", table)])
    header = reply.headers["Warpq-Warnings"]
    assert header.isascii() and header.isprintable() and "X-Set" not in reply.headers
    assert json.loads(header) == daemon.job(reply.headers["Warpq-Job"])["warnings"]
    assert "Höhe" in json.loads(header)[0]


def test_a_header_holds_as_many_warnings_as_fit(daemon):
    steps = [{"op": "reduce"}] * 200
    files = [(f"step{i}.x", X + b"tail") for i in range(200)]
    reply = daemon.post_form("/v1/run?wait=0", [("steps", steps), *files])
    *shown, rest = json.loads(reply.headers["Warpq-Warnings"])
    assert daemon.job(reply.headers["Warpq-Job"])["warnings"][: len(shown)] == shown != []
    assert rest == f"the job lists {200 - len(shown)} more"


def test_a_repeated_key_knows_the_same_form_under_another_boundary(daemon):
    def send(fields):
        return daemon.post_form("/v1/jobs", fields, {"Idempotency-Key": "k"})

    fields = [*REDUCE, ("how", "max"), ("gpus", "1")]
    first = send(fields).json["id"]
    daemon.kill_daemon()
    daemon.start_daemon()
    assert send(fields).json["id"] == send(fields[::-1]).json["id"] == first
    for other in [
        [*REDUCE, ("how", "min"), ("gpus", "1")],
        [*fields, ("x.dtype", "int16")],
        [("op", "reduce"), ("x", BIG[:-1] + b"\1"), *fields[2:]],
        [("op", "reduce"), ("x", [1]), *fields[2:]],
    ]:
        assert send(other).status == 409
    assert len(daemon.get("/v1/jobs")["jobs"]) == 1
    until(lambda: len(daemon.files()) == 1, "the repeats' files to go")
