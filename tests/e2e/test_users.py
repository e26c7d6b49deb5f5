"""Tokens and their roles, and that one user never reaches what is another's."""

import contextlib
import hashlib
import json
import os
import re
import sqlite3
from types import SimpleNamespace

import numpy as np
import pytest

from harness import ROOT, Service, npy_bytes, until
from plain_jobs import summing

SECRET = 8675309.0
NOBODYS = "0" * 24


def waiting(**more):
    """No test here has a CUDA worker."""
    return summing([1], backend="cuda", **more)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Ann has one of everything. No test may change that."""
    folder = tmp_path_factory.mktemp("lab")
    (folder / "files").mkdir()
    (folder / "files" / "x.npy").write_bytes(npy_bytes(np.arange(4.0)))
    (folder / "files" / "links.txt").write_text("a b\nb c\n")
    (folder / "files" / "bad.csv").write_text(f"1,2\n3,{SECRET}x\n")
    with Service(folder, daemon_flags=["--allow-path", folder / "files"]) as admin:
        admin.start_pool(1)
        ann = admin.user("ann")
        array = ann.upload(np.array([SECRET]))["data"]
        graph = ann.expect(201, "POST", "/v1/data?as=graph", b"a b\nb c\n")["id"]
        ended = ann.run(summing({"data": array}, labels={"run": "a"}))
        ranks = ann.run({"op": "pagerank", "inputs": {"graph": [["p", "q"]]}})
        yield SimpleNamespace(
            admin=admin,
            ann=ann,
            bob=admin.user("bob"),
            viewer=admin.user("board", "viewer"),
            files=folder / "files",
            ids={
                "ended": ended["id"],
                "live": ann.submit(waiting(labels={"run": "a"})),
                "array": array,
                "graph": graph,
                "output": ended["outputs"]["out"]["data"],
                "copy": ranks["outputs"]["out"]["graph"],
            },
        )


JOB_ROUTES = [
    ("GET", "/v1/jobs/*"),
    ("GET", "/v1/jobs/*?wait=60&format=text"),
    ("GET", "/v1/jobs/*/trace"),
    ("GET", "/v1/jobs/*/outputs/out"),
    ("POST", "/v1/jobs/*/cancel"),
    ("DELETE", "/v1/jobs/*"),
]
DATA_ROUTES = [
    ("GET", "/v1/data/*"),
    ("GET", "/v1/data/*/content"),
    ("GET", "/v1/data/*/vertices"),
    ("DELETE", "/v1/data/*"),
]
ADMIN_ROUTES = [
    ("POST", "/v1/tokens"),
    ("GET", "/v1/tokens"),
    ("DELETE", "/v1/tokens/*"),
    ("PUT", "/v1/users/*/quota"),
]


def shipped_routes():
    table = (ROOT / "server" / "http" / "routes.c").read_text()
    return set(re.findall(r'\{"([A-Z]+)",\s*"(/v1/[^"]*)"', table))


def test_every_route_with_an_id_is_tried_here():
    tried = {(m, path.split("?")[0]) for m, path in JOB_ROUTES + DATA_ROUTES + ADMIN_ROUTES}
    with_id = {route for route in shipped_routes() if route[1].count("*")}
    assert with_id - tried == {("GET", "/v1/jobs/*/outputs/*"), ("PUT", "/v1/data/*")}


def test_every_route_needs_a_token(lab):
    key = lab.admin.worker_access()["key"]
    near = lab.ann.token[:-1] + ("0" if lab.ann.token[-1] != "0" else "1")
    digest = hashlib.sha256(lab.ann.token.encode()).hexdigest()
    for method, path in sorted(shipped_routes()):
        for wrong in [None, "", key, near, digest, lab.ann.token_id, lab.ann.token + "0"]:
            headers = {"Authorization": None if wrong is None else f"Bearer {wrong}"}
            assert lab.admin.request(method, path, headers=headers).status == 401, (method, path)


def assert_like_nothing(ask, real_id):
    """Not even the wording tells that it exists."""
    hidden, absent = ask(real_id), ask(NOBODYS)
    assert (hidden.status, hidden.body.replace(real_id.encode(), b"")) == (
        404,
        absent.body.replace(NOBODYS.encode(), b""),
    )


@pytest.mark.parametrize(
    ("routes", "things"),
    [(JOB_ROUTES, ["ended", "live"]), (DATA_ROUTES, ["array", "graph", "output", "copy"])],
    ids=["jobs", "data"],
)
def test_what_is_anothers_is_not_found_by_any_route(lab, routes, things):
    for method, path in routes:
        for thing in things:
            assert_like_nothing(
                lambda id_, m=method, p=path: lab.bob.request(m, p.replace("*", id_)),
                lab.ids[thing],
            )
    for thing in things:
        assert lab.ann.get(routes[0][1].replace("*", lab.ids[thing]))["user"] == "ann"
    assert lab.ann.job(lab.ids["live"])["state"] == "queued"


def kernel_reading(x):
    params = {"source": "__global__ void k(double *x) {}", "grid": [1], "args": ["x"]}
    return {"op": "cuda", "params": params, "inputs": {"x": x}}


WAYS_TO_SEND = {
    "job": lambda user, job: user.request("POST", "/v1/jobs", job),
    "run": lambda user, job: user.request("POST", "/v1/run", job),
    "list": lambda user, job: user.request("POST", "/v1/jobs", [summing([1]), job]),
    "steps": lambda user, job: user.request("POST", "/v1/jobs", {"steps": [summing([1]), job]}),
    "form": lambda user, job: user.post_form("/v1/jobs", [("job", job)]),
    "keyed": lambda user, job: user.request("POST", "/v1/jobs", job, {"Idempotency-Key": "k"}),
}
INPUTS = [
    ("array", lambda id_: summing({"data": id_})),
    ("output", lambda id_: summing({"data": id_})),
    ("graph", lambda id_: summing({"data": id_})),
    ("ended", lambda id_: summing({"job": id_})),
    ("live", lambda id_: summing({"job": id_, "output": "typo"})),
    ("graph", lambda id_: {"op": "pagerank", "inputs": {"graph": {"data": id_}}}),
    ("copy", lambda id_: {"op": "pagerank", "inputs": {"graph": {"data": id_}}}),
    ("array", lambda id_: kernel_reading({"data": id_})),
]


@pytest.mark.parametrize("way", WAYS_TO_SEND)
def test_what_is_anothers_is_not_found_through_any_input(lab, way):
    for thing, job in INPUTS:
        assert_like_nothing(lambda id_, j=job: WAYS_TO_SEND[way](lab.bob, j(id_)), lab.ids[thing])
    assert lab.bob.get("/v1/jobs")["jobs"] == []


def test_listings_counts_and_cancelling_cover_only_ones_own(lab):
    for query in ["", "state=queued", "op=reduce", "label=run=a&wait=60", "user=bob"]:
        listing = lab.bob.get(f"/v1/jobs?{query}")
        assert listing["jobs"] == [] and not any(listing["counts"].values())
    assert lab.bob.get("/v1/data")["data"] == []
    assert lab.bob.expect(200, "POST", "/v1/jobs/cancel?label=run=a") == {"cancelled": 0}
    assert [user["name"] for user in lab.bob.get("/v1/users")["users"]] == ["bob"]
    for name in ["ann", "nobody"]:
        for method, path in [("GET", "jobs"), ("GET", "data"), ("POST", "jobs/cancel")]:
            lab.bob.expect(403, method, f"/v1/{path}?user={name}")
    assert lab.ann.get("/v1/jobs?label=run=a")["counts"]["queued"] == 1


def test_a_key_is_one_users(lab):
    users = [lab.admin.user(name) for name in ("cy", "di")]
    jobs = [
        user.request("POST", "/v1/jobs", summing([n]), {"Idempotency-Key": "same"}).json
        for n, user in enumerate(users)
    ]
    assert [job["user"] for job in jobs] == ["cy", "di"]


def test_two_tokens_of_one_user_reach_the_same(lab):
    assert lab.admin.user("ann").job(lab.ids["ended"])["outputs"]["out"]["values"] == SECRET


def test_an_admin_reaches_everything(lab):
    admin, eve = lab.admin, lab.admin.user("eve")
    assert admin.download(f"/v1/jobs/{lab.ids['ended']}/outputs/out") == SECRET
    assert {job["user"] for job in admin.get("/v1/jobs?user=ann")["jobs"]} == {"ann"}
    assert len(admin.get("/v1/data?user=ann")["data"]) == 2
    assert admin.get("/v1/data?user=bob")["data"] == []
    own = admin.run(summing({"job": lab.ids["ended"]}))
    assert (own["user"], own["outputs"]["out"]["values"]) == ("admin", SECRET)
    lab.ann.expect(404, "GET", f"/v1/jobs/{own['id']}")

    first, second = eve.submit_all([waiting(), waiting()])
    assert admin.expect(200, "POST", f"/v1/jobs/{first}/cancel")["state"] == "cancelled"
    assert admin.expect(200, "POST", "/v1/jobs/cancel?user=eve") == {"cancelled": 1}
    admin.expect(200, "DELETE", f"/v1/jobs/{second}")
    assert [job["id"] for job in eve.get("/v1/jobs")["jobs"]] == [first]


def test_an_admins_job_that_reads_a_users_survives_a_restart(daemon):
    ann = daemon.user("ann")
    parent = ann.submit(summing(ann.upload(np.arange(5.0))))
    child = daemon.submit(summing({"job": parent}))
    daemon.kill_daemon()
    daemon.start_daemon()
    daemon.start_pool(1)
    assert daemon.wait(child)["outputs"]["out"]["values"] == 10


def test_a_viewer_sees_states_and_metrics_but_no_content(lab):
    viewer = lab.viewer
    failed = lab.admin.finish(summing({"path": str(lab.files / "bad.csv")}))
    assert str(SECRET) in failed["error"]["message"]
    seen = viewer.job(lab.ids["ended"])
    assert (seen["state"], seen["user"], seen["outputs"]) == ("succeeded", "ann", {})
    assert seen["metrics"] == lab.ann.job(lab.ids["ended"])["metrics"]
    assert viewer.job(failed["id"])["error"]["code"] == "bad_input"
    assert viewer.job(lab.ids["live"])["reason"]["code"] == "no_workers"
    paths = ["/v1/jobs", f"/v1/jobs/{lab.ids['ended']}/trace", "/v1/workers", "/v1/users"]
    for id_ in (failed["id"], lab.ids["ended"]):
        paths += [f"/v1/jobs/{id_}", f"/v1/jobs/{id_}?format=text"]
    for path in paths:
        reply = viewer.request("GET", path)
        assert reply.status == 200 and str(int(SECRET)).encode() not in reply.body, path


def test_a_viewer_who_waits_for_a_job_sees_no_content_either(daemon):
    viewer = daemon.user("board", "viewer")
    job = daemon.submit(summing([SECRET]))
    with contextlib.closing(viewer.connect()) as connection:
        headers = {"Authorization": f"Bearer {viewer.token}"}
        connection.request("GET", f"/v1/jobs/{job}?wait=120", headers=headers)
        daemon.start_pool(1)
        seen = json.load(connection.getresponse())
    assert (seen["state"], seen["outputs"]) == ("succeeded", {})


def test_a_viewer_may_do_nothing_else(lab):
    looks = ["jobs", "jobs/*", "jobs/*/trace", "ops", "occupancy", "workers", "users", "me"]
    for method, path in shipped_routes() - {("GET", f"/v1/{path}") for path in looks}:
        lab.viewer.expect(403, method, path.replace("*", lab.ids["ended"]))


def test_only_an_admin_manages_tokens_and_quotas(lab):
    for method, path in ADMIN_ROUTES:
        target = lab.ann.token_id if "tokens" in path else "bob"
        lab.bob.expect(403, method, path.replace("*", target), {"user": "bob", "role": "admin"})


def test_paths_are_for_admins(lab):
    reads = [
        summing({"path": str(lab.files / "x.npy")}),
        {"op": "pagerank", "inputs": {"graph": {"path": str(lab.files / "links.txt")}}},
    ]
    lab.admin.run_all(reads)
    for job in [*reads, summing({"path": str(lab.files / "absent.npy")})]:
        for send in WAYS_TO_SEND.values():
            reply = send(lab.bob, job)
            assert reply.status == 403 and "--users-read-paths" in reply.json["error"]["message"]


def test_the_operator_may_let_users_read_paths_though_never_the_state(tmp_path):
    (tmp_path / "x.npy").write_bytes(npy_bytes(np.arange(4.0)))
    with Service(tmp_path, daemon_flags=["--allow-path", tmp_path, "--users-read-paths"]) as admin:
        admin.start_pool(1)
        bob = admin.user("bob")
        assert bob.compute("reduce", x={"path": str(tmp_path / "x.npy")}) == 6
        admin.user("ann").upload(np.zeros(100_000))
        (stored,) = (admin.state / "arrays").iterdir()
        (tmp_path / "link.npy").symlink_to(stored)
        for path in (stored, tmp_path / "link.npy"):
            bob.expect(403, "POST", "/v1/jobs", summing({"path": str(path)}))


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        ({}, "/user", "user"),
        ({"user": ""}, "/user", "from 1 to 64"),
        ({"user": "é" * 33}, "/user", "66 bytes"),
        ({"user": "ann "}, "/user", "blank"),
        ({"user": "ann\r"}, "/user", "0x0d"),
        ({"user": "a/b"}, "/user", "'/'"),
        ({"user": 7}, "/user", "string"),
        ({"user": "ann", "role": "admn"}, "/role", "admin"),
        ({"user": "ann", "rol": "admin"}, "/rol", "role"),
        ([{"user": "ann"}], None, "object"),
    ],
)
def test_a_wrong_request_for_a_token_is_explained(lab, body, field, cause):
    before = lab.admin.get("/v1/tokens")
    error = lab.admin.expect(422, "POST", "/v1/tokens", body)["error"]
    assert error["field"] == field and cause in error["message"]
    assert lab.admin.get("/v1/tokens") == before


def test_a_users_name_stays_text(lab):
    name = 'José "O\'Neil" \\ %s; --\u2028x'
    user = lab.admin.user(name)
    assert user.run(summing([1]))["user"] == name
    assert user.get("/v1/users")["users"][0]["name"] == name
    assert all(
        re.match(r"\d{4}-\S+Z \w+ ", line) for line in lab.admin.log.read_text().splitlines()
    )


def test_tokens_are_listed_and_revoked_for_good(daemon):
    ann, other = daemon.user("ann"), daemon.user("ann", "viewer")
    job = ann.submit(waiting())
    listed = daemon.get("/v1/tokens")["tokens"]
    assert [(t["user"], t["role"]) for t in listed] == [
        ("admin", "admin"),
        ("ann", "user"),
        ("ann", "viewer"),
    ]
    assert all(set(token) == {"id", "user", "role", "created_at"} for token in listed)
    daemon.expect(200, "DELETE", f"/v1/tokens/{ann.token_id}")
    daemon.expect(404, "DELETE", f"/v1/tokens/{ann.token_id}")
    for _ in range(2):
        ann.expect(401, "GET", "/v1/jobs")
        assert other.job(job)["state"] == "queued"
        daemon.kill_daemon()
        daemon.start_daemon()


def test_an_upload_does_not_outlast_its_token(daemon):
    ann = daemon.user("ann")
    file = npy_bytes(np.zeros(1 << 20))

    def body():
        yield file[:-8]
        until(daemon.files, "the upload to begin")
        daemon.expect(200, "DELETE", f"/v1/tokens/{ann.token_id}")
        yield file[-8:]

    reply = ann.request("POST", "/v1/data", body(), {"Content-Length": str(len(file))})
    assert reply.status == 401
    until(lambda: not daemon.files(), "its file to go")


def holders(service, token):
    files = (path for path in service.folder.rglob("*") if path.is_file())
    forms = (token.encode(), bytes.fromhex(token))
    return {path.name for path in files if any(form in path.read_bytes() for form in forms)}


def test_no_token_is_stored_or_logged(daemon):
    ann = daemon.user("ann")
    ann.submit(waiting())
    ann.expect(404, "GET", f"/v1/jobs/{ann.token}")
    assert ann.token not in str(daemon.expect(404, "DELETE", f"/v1/tokens/{ann.token}"))
    daemon.expect(200, "DELETE", f"/v1/tokens/{ann.token_id}")
    ann.expect(401, "GET", "/v1/jobs")
    assert holders(daemon, ann.token) == set()
    assert holders(daemon, daemon.token) == {"client.json", "admin.token"}
    assert (daemon.state / "admin.token").stat().st_mode & 0o777 == 0o600


def test_a_token_that_an_earlier_format_kept_plain_is_hashed_and_still_works(daemon):
    daemon.kill_daemon()
    token = os.urandom(32).hex()
    (daemon.state / "admin.token").unlink()
    with contextlib.closing(sqlite3.connect(daemon.state / "warpq.db")) as database, database:
        database.execute("DELETE FROM tokens")
        database.execute("INSERT INTO secrets VALUES ('first token', ?)", [token])
    for _ in range(2):
        daemon.start_daemon()
        assert daemon.token == token and len(daemon.get("/v1/tokens")["tokens"]) == 1
        assert holders(daemon, token) == {"client.json", "admin.token"}
        daemon.kill_daemon()
    daemon.start_daemon()


def test_a_restart_replaces_a_first_token_that_was_revoked(daemon):
    old = daemon.token
    (first,) = daemon.get("/v1/tokens")["tokens"]
    daemon.expect(200, "DELETE", f"/v1/tokens/{first['id']}")
    daemon.kill_daemon()
    daemon.start_daemon()
    assert len(daemon.get("/v1/tokens")["tokens"]) == 1
    assert daemon.request("GET", "/v1/jobs", None, {"Authorization": f"Bearer {old}"}).status == 401
