"""Looking jobs up, listing them and deleting them."""

import json
from datetime import datetime
from urllib.parse import quote

from harness import until
from plain_jobs import SUM

FILL = {"op": "fill", "params": {"shape": [30000]}}


def test_the_reply_repeats_the_request_and_tells_the_jobs_story(cluster):
    labels = {"who": 'Zoë "Z" <b>\n\'; DROP TABLE jobs; --'}
    job = cluster.run({**SUM, "priority": -3, "labels": labels, "profile": False})
    assert {
        "op": "reduce",
        "gpus": 1,
        "priority": -3,
        "labels": labels,
        "attempts": 1,
        "reason": None,
        "error": None,
        "info": {},
        "log": "",
        "backend": cluster.backend,
    }.items() <= job.items()
    assert job["workers"][0] in [worker["id"] for worker in cluster.workers()]
    submitted, started, finished = (
        datetime.strptime(job[f"{event}_at"], "%Y-%m-%dT%H:%M:%S.%f%z")
        for event in ("submitted", "started", "finished")
    )
    assert job["metrics"]["queue_s"] == (started - submitted).total_seconds()
    assert job["metrics"]["run_s"] == (finished - started).total_seconds()
    assert cluster.job(job["id"]) == job
    assert job in cluster.get(f"/v1/jobs?label=who={quote(labels['who'])}")["jobs"]


def test_a_job_file_saved_on_windows_is_read(cluster):
    body = json.dumps(SUM, indent=2).replace("\n", "\r\n").encode("utf-8-sig")
    assert cluster.run(body)["outputs"]["out"]["values"] == 6


def test_a_wait_that_runs_out_returns_the_job_as_it_is(daemon):
    job = daemon.expect(201, "POST", "/v1/jobs?wait=0.05", SUM)
    assert (job["state"], job["metrics"], job["started_at"]) == ("queued", None, None)
    assert daemon.get(f"/v1/jobs/{job['id']}?wait=0.05") == job
    assert (
        b"no worker is connected" in daemon.request("GET", f"/v1/jobs/{job['id']}?format=text").body
    )


def test_lists_filter_count_and_page_newest_first(daemon):
    ids = [
        daemon.submit({**(FILL if i % 2 else SUM), "labels": {"third": str(i % 3), "all": "a=b"}})
        for i in range(12)
    ]
    for job_id in ids[:3]:
        daemon.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")

    def listed(query):
        found, after = [], ""
        while after is not None:
            page = daemon.get(f"/v1/jobs?limit=2&after={after}&{query}")
            found += [ids.index(job["id"]) for job in page["jobs"]]
            after = page["next"]
        return found, {state: n for state, n in page["counts"].items() if n}

    assert listed("") == (list(range(11, -1, -1)), {"queued": 9, "cancelled": 3})
    assert listed("state=cancelled") == ([2, 1, 0], {"cancelled": 3})
    assert listed("op=fill") == ([11, 9, 7, 5, 3, 1], {"queued": 5, "cancelled": 1})
    assert listed("label=third=0&label=all=a=b") == ([9, 6, 3, 0], {"queued": 3, "cancelled": 1})
    assert listed("label=third=0&op=fill&state=queued") == ([9, 3], {"queued": 2})
    assert listed("label=third=0&label=third=1") == ([], {})


def test_deleting_a_job_takes_its_outputs_unless_a_live_job_needs_them(daemon):
    daemon.start_pool(1)
    job = daemon.run(FILL)
    output = job["outputs"]["out"]["data"]
    assert daemon.get(f"/v1/data/{output}")["job"] == job["id"]
    assert (
        "did you mean 'out'"
        in daemon.expect(404, "GET", f"/v1/jobs/{job['id']}/outputs/oat")["error"]["message"]
    )
    assert (
        "delete the job" in daemon.expect(409, "DELETE", f"/v1/data/{output}")["error"]["message"]
    )

    reader = daemon.submit({"op": "reduce", "gpus": 2, "inputs": {"x": {"data": output}}})
    assert reader in daemon.expect(409, "DELETE", f"/v1/jobs/{job['id']}")["error"]["message"]
    daemon.expect(200, "POST", f"/v1/jobs/{reader}/cancel")
    daemon.expect(200, "DELETE", f"/v1/jobs/{job['id']}")
    daemon.expect(404, "GET", f"/v1/jobs/{job['id']}")
    daemon.expect(404, "GET", f"/v1/data/{output}")
    assert daemon.get("/v1/jobs")["counts"]["succeeded"] == 0
    until(lambda: not daemon.files(), "the output's file to go")
