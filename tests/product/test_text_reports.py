"""`format=text`: what plain curl shows of each listing."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from harness import Service

LISTINGS = ["jobs", "workers", "data", "ops", "tokens", "users"]


def total(x, **more):
    return {"op": "reduce", "inputs": {"x": x}, **more}


def text_of(service, path):
    reply = service.request("GET", f"{path}{'&' if '?' in path else '?'}format=text")
    assert (reply.status, reply.headers["Content-Type"]) == (200, "text/plain; charset=utf-8")
    return reply.body.decode()


def row_of(text, key):
    """The cells of the one line that starts so."""
    (line,) = (line for line in text.splitlines() if line.startswith(key + " "))
    return re.split(r" {2,}", line)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("reports")) as admin:
        (worker,) = admin.start_pool(1)
        ann = admin.user("ann")
        admin.expect(200, "PUT", "/v1/users/ann/quota", {"jobs": 50})
        yield SimpleNamespace(
            admin=admin,
            ann=ann,
            worker=worker,
            array=ann.upload(np.zeros((2, 3), np.int16))["data"],
            graph=admin.expect(201, "POST", "/v1/data?as=graph", b"a b\nb c\n")["id"],
            done=admin.run(total([1e19, 1e22], labels={"run": "7"}))["id"],
            waiting=ann.submit(total([1], backend="cuda", labels={"note": "a\x1b[2J\nb"})),
        )


def test_jobs_are_a_table_with_the_counts(lab):
    text = text_of(lab.admin, "/v1/jobs")
    assert row_of(text, lab.done)[1:4] == ["succeeded", "reduce", "admin"]
    assert row_of(text, lab.done)[-1] == "run=7"
    assert row_of(text, lab.waiting)[1:4] == ["queued: no_workers", "reduce", "ann"]
    assert "1 queued, 0 running, 1 succeeded" in text and "after=" not in text


def test_a_label_neither_steers_the_terminal_nor_starts_a_row(lab):
    text = text_of(lab.ann, "/v1/jobs")
    assert "\x1b" not in text and row_of(text, lab.waiting)[-1].endswith("b")


def test_the_printed_cursor_leads_to_the_next_page(lab):
    for listing, ids in (("jobs", [lab.waiting, lab.done]), ("data", [lab.graph, lab.array])):
        first = text_of(lab.admin, f"/v1/{listing}?limit=1")
        second = text_of(lab.admin, f"/v1/{listing}?limit=1&{re.search('after=[0-9]+', first)[0]}")
        assert [re.findall(r"\b[0-9a-f]{24}\b", page) for page in (first, second)] == [
            [one] for one in ids
        ]


def test_filters_and_waits_apply(lab):
    text = text_of(lab.admin, "/v1/jobs?label=run=7&wait=60")
    assert lab.done in text and lab.waiting not in text


def test_the_other_listings(lab):
    texts = {listing: text_of(lab.admin, f"/v1/{listing}") for listing in LISTINGS}
    assert row_of(texts["workers"], lab.worker["pool"])[1:3] == ["0", lab.worker["host"]]
    assert row_of(texts["data"], lab.array)[1] == "int16 [2, 3]"
    assert row_of(texts["data"], lab.graph)[1] == "graph, 3 vertices, 2 edges"
    for op in lab.admin.get("/v1/ops")["ops"]:
        assert row_of(texts["ops"], op["name"])[1:] == [op["summary"]]
    assert row_of(texts["tokens"], lab.ann.token_id)[1:3] == ["ann", "user"]
    assert lab.ann.token not in texts["tokens"]
    assert row_of(texts["users"], "ann")[1] == "1 of 50"


def test_a_report_shows_only_what_its_role_may_see(lab):
    assert lab.done not in text_of(lab.ann, "/v1/jobs")
    assert lab.graph not in text_of(lab.ann, "/v1/data")
    assert "admin" not in text_of(lab.ann, "/v1/users")
    lab.ann.expect(403, "GET", "/v1/tokens?format=text")


@pytest.mark.parametrize("listing", LISTINGS)
def test_the_format_is_json_or_text(empty, listing):
    assert text_of(empty, f"/v1/{listing}").endswith("\n")
    assert empty.get(f"/v1/{listing}?format=json") == empty.get(f"/v1/{listing}")
    assert "text" in empty.expect(422, "GET", f"/v1/{listing}?format=txt")["error"]["message"]
