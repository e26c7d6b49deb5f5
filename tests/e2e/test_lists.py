"""Many jobs at once: lists, idempotency keys, and waiting and cancelling by label."""

import json
import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import numpy as np
import pytest

from harness import freeze, thaw, until
from usage import peak_bytes, resident_bytes


def tiny(i, **fields):
    return {"op": "saxpy", "inputs": {"x": [i, 1], "y": [i, 2]}, **fields}


def counts(service, query=""):
    return {state: n for state, n in service.get(f"/v1/jobs?{query}")["counts"].items() if n}


def post(service, body, key, query=""):
    return service.request("POST", f"/v1/jobs{query}", body, {"Idempotency-Key": key})


def test_a_full_list_comes_back_in_order_each_job_with_its_own_answer_and_figures(cluster):
    jobs = cluster.run_all([tiny(i) for i in range(10000)])
    assert [job["outputs"]["out"]["values"] for job in jobs] == [[2 * i, 3] for i in range(10000)]
    for job in jobs:
        (kernel,) = job["metrics"]["kernels"]
        assert kernel["launches"] == 1 and kernel["seconds"] > 0 and job["attempts"] == 1
        assert job["submitted_at"] <= job["started_at"] <= job["finished_at"]
    assert cluster.job(jobs[-1]["id"]) == jobs[-1]


@pytest.mark.parametrize(
    ("last", "status", "field"),
    [
        ({"op": "saxby"}, 422, "/300/op"),
        ({"op": "reduce", "inputs": {"x": {"data": "0" * 24}}}, 404, "/300/inputs/x/data"),
        ([tiny(0)], 422, "/300"),
        (7, 422, "/300"),
        (None, 422, "/300"),
    ],
)
def test_one_wrong_job_refuses_its_whole_list_and_is_pointed_at(empty, last, status, field):
    jobs = [*(tiny(i, labels={"k": "v"}) for i in range(300)), last]
    error = empty.expect(status, "POST", "/v1/jobs", jobs)["error"]
    assert error["field"] == field and error["message"].startswith("job 300 of the list")
    assert counts(empty) == counts(empty, "label=k=v") == {}


@pytest.mark.parametrize("text", ["[J,]", "[J J]", "[J", "[J]]", "[,J]", "[J]\0", "[", "[J,\n{]"])
def test_a_list_that_is_not_json_is_refused_with_the_place(empty, text):
    error = empty.expect(400, "POST", "/v1/jobs", text.replace("J", json.dumps(tiny(0))))["error"]
    assert f"line {text.count(chr(10)) + 1}" in error["message"] and counts(empty) == {}


@pytest.mark.parametrize("text", ["[J, J J]", "[J,\n J,\n {]", "[J,\n J] x", '[J, {"é":\n ?}]'])
def test_the_place_of_a_fault_counts_from_the_start_of_the_list(empty, text):
    text = text.replace("J", json.dumps(tiny(0, labels={"é": "😀"}), ensure_ascii=False))
    with pytest.raises(json.JSONDecodeError) as fault:
        json.loads(text)
    message = empty.expect(400, "POST", "/v1/jobs", text.encode())["error"]["message"]
    place = re.search(r"line (\d+), column (\d+)", message)
    assert (int(place[1]), int(place[2])) == (fault.value.lineno, fault.value.colno)


def test_a_fault_at_the_end_of_a_list_makes_no_tree_of_the_whole(daemon):

    body = "[" + ("[" + "{}," * 2000 + "{}],") * 1000
    daemon.expect(422, "POST", "/v1/jobs", body + "{}]")
    before = peak_bytes(daemon.daemon.pid)
    daemon.expect(400, "POST", "/v1/jobs", body + "?]")
    assert peak_bytes(daemon.daemon.pid) - before < 30 * len(body)


def test_lists_have_stated_limits_and_may_be_empty(empty):
    assert empty.expect(201, "POST", "/v1/jobs?wait=60", " [ ] ") == {"jobs": []}
    error = empty.expect(413, "POST", "/v1/jobs", [tiny(0)] * 10001)["error"]
    assert "10000" in error["message"]
    # The limit falls in space, between values, and at each byte of a character.
    for long in [" " * (8 << 20), '"x":[' + "1," * (4 << 20) + "1],"] + [
        " " * shift + '"x":"' + "😀" * (2 << 20) + '",' for shift in range(4)
    ]:
        body = f"[{json.dumps(tiny(0))},{{{long}{json.dumps(tiny(0))[1:]}]".encode()
        error = empty.expect(413, "POST", "/v1/jobs", body)["error"]
        assert error["field"] == "/1" and str(8 << 20) in error["message"]
    assert counts(empty) == {}


def test_a_sweep_over_the_same_small_arrays_holds_them_once(daemon):

    x, y = np.arange(8192.0), np.arange(8192.0) ** 2
    inputs = {"x": daemon.upload(x), "y": daemon.upload(y)}
    before = resident_bytes(daemon.daemon.pid)
    ids = daemon.submit_all(
        [{"op": "saxpy", "params": {"alpha": i}, "inputs": inputs} for i in range(8000)]
    )
    # ASan keeps 256 MiB of freed memory aside.
    assert resident_bytes(daemon.daemon.pid) - before < len(ids) * (x.nbytes + y.nbytes) / 2
    daemon.expect(200, "POST", f"/v1/jobs/{ids[0]}/cancel")
    daemon.start_pool(1)
    for i in (1, 200):
        assert np.array_equal(daemon.output(daemon.wait(ids[i])), i * x + y)


def test_a_list_saved_on_windows_is_read_and_can_be_reported_as_text(cluster):
    body = json.dumps([tiny(1), tiny(20)], indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    text = cluster.request("POST", "/v1/jobs?wait=60&format=text", body).body.decode()
    assert text.count("succeeded") == 2 and "40" in text


def test_a_wait_that_runs_out_shows_each_job_as_it_stands(daemon):
    daemon.start_pool(1)
    done = daemon.run(tiny(1))
    body = [tiny(1, gpus=2), {"op": "reduce", "inputs": {"x": {"job": done["id"]}}}]

    def states():
        jobs = daemon.expect(201, "POST", "/v1/jobs?wait=0.5", body)["jobs"]
        return [job["state"] for job in jobs]

    until(lambda: states() == ["queued", "succeeded"], "a second job that ends within the wait")


def test_a_repeated_key_gives_the_same_jobs_across_a_restart_and_a_race(daemon):
    body = [tiny(i) for i in range(50)]
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda _: post(daemon, body, "run 'é' 1"), range(8)))
    assert {reply.status for reply in replies} == {201}
    (ids,) = {tuple(job["id"] for job in reply.json["jobs"]) for reply in replies}

    daemon.kill_daemon()
    daemon.start_daemon()
    daemon.start_pool(1)
    respelt = json.dumps(body, indent=1, sort_keys=True)
    jobs = post(daemon, respelt, "run 'é' 1", "?wait=60").json["jobs"]
    assert tuple(job["id"] for job in jobs) == ids
    assert counts(daemon) == {"succeeded": 50} == Counter(job["state"] for job in jobs)


def test_a_key_with_another_body_is_a_conflict_and_a_refusal_uses_no_key(daemon):
    assert post(daemon, {"op": "saxby"}, "k").status == 422
    first = post(daemon, tiny(1), "k").json
    for other in (tiny(2), [tiny(1)], [tiny(1), tiny(1)], {"op": "saxby"}):
        reply = post(daemon, other, "k")
        assert reply.status == 409 and first["id"] in reply.json["error"]["message"]
    assert post(daemon, tiny(1), "other").json["id"] != first["id"]
    assert "255" in post(daemon, tiny(1), "k" * 256).json["error"]["message"]
    assert counts(daemon) == {"queued": 2}


def test_a_key_lasts_as_long_as_its_jobs_and_longer_than_their_inputs(daemon):
    daemon.start_pool(1)
    source = daemon.run(tiny(1))
    body = [{"op": "reduce", "inputs": {"x": {"job": source["id"]}}}] * 2
    jobs = post(daemon, body, "k", "?wait=60").json["jobs"]
    daemon.expect(200, "DELETE", f"/v1/jobs/{source['id']}")
    assert post(daemon, body, "k").json["jobs"] == jobs

    daemon.expect(200, "DELETE", f"/v1/jobs/{jobs[0]['id']}")
    assert "only 1" in post(daemon, body, "k").json["error"]["message"]
    daemon.expect(200, "DELETE", f"/v1/jobs/{jobs[1]['id']}")
    assert post(daemon, tiny(5), "k").status == 201


def test_a_wait_by_label_ends_with_its_last_match_even_one_that_came_later(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    service.submit(tiny(0, gpus=2, labels={"run": "b"}))
    service.submit_all([tiny(i, labels={"run": "a"}) for i in range(500)])
    assert counts(service, "label=run=a&wait=0.05") == {"queued": 499, "running": 1}
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(counts, service, "label=run=a&wait=600")
        none_queued = threads.submit(counts, service, "label=run=a&state=queued&wait=600")
        late = service.submit(tiny(0, gpus=2, labels={"run": "a"}))
        thaw(worker)
        until(lambda: counts(service, "label=run=a").get("succeeded") == 500)
        assert not waiter.done() and not none_queued.done()
        service.expect(200, "POST", f"/v1/jobs/{late}/cancel")
        assert waiter.result(60) == {"succeeded": 500, "cancelled": 1}
        assert none_queued.result(60) == {}
    assert counts(service, "label=run=nothing&wait=600") == {}


def test_cancel_by_label_takes_exactly_its_matches_wherever_they_are(service):
    (worker,) = service.start_pool(1)
    odd = 'a "b",=\\'
    freeze(worker)
    service.submit_all([tiny(i, labels={"run": [odd, "a"][i % 2], "k": "v"}) for i in range(5000)])
    cancel = f"/v1/jobs/cancel?label=k=v&label={quote('run=' + odd)}"
    assert service.expect(200, "POST", cancel) == {"cancelled": 2500}
    assert service.expect(200, "POST", cancel) == {"cancelled": 0}
    assert "label" in service.expect(422, "POST", "/v1/jobs/cancel")["error"]["message"]
    assert counts(service, "label=run=a&wait=60") == {"succeeded": 2500}
    assert counts(service) == {"succeeded": 2500, "cancelled": 2500}


def test_every_mix_of_filters_lists_and_counts_what_a_plain_search_would(daemon):
    rng = random.Random(0)
    daemon.start_pool(1)
    ops = [{"op": "reduce", "inputs": {"x": [1]}}, tiny(0), tiny(0)]
    bodies = [
        {
            **rng.choice(ops),
            "gpus": rng.choice([1, 1, 2]),
            "labels": {key: rng.choice("xxy") for key in "abc" if rng.random() < 0.7},
        }
        for _ in range(400)
    ]
    ids = daemon.submit_all(bodies)
    daemon.run_all([tiny(0, priority=-1)])
    daemon.expect(200, "POST", "/v1/jobs/cancel?label=a=y")
    until(lambda: "running" not in counts(daemon))
    for job_id in ids[::7]:
        daemon.request("DELETE", f"/v1/jobs/{job_id}")
    everything = daemon.get("/v1/jobs?limit=1000")["jobs"]

    for _ in range(60):
        state = rng.choice(["", "queued", "succeeded", "cancelled", "failed"])
        op = rng.choice(["", "reduce", "saxpy"])
        labels = {key: rng.choice("xy") for key in "abc" if rng.random() < 0.4}
        want = [
            job
            for job in everything
            if state in ("", job["state"])
            and op in ("", job["op"])
            and labels.items() <= job["labels"].items()
        ]
        query = f"state={state}&op={op}" + "".join(f"&label={k}={v}" for k, v in labels.items())
        got, page = [], {"next": ""}
        while page["next"] is not None:
            page = daemon.get(f"/v1/jobs?{query}&limit=37&after={page['next']}")
            got += page["jobs"]
        assert got == want
        assert counts(daemon, query) == Counter(job["state"] for job in want)
    assert counts(daemon, "label==") == {}
