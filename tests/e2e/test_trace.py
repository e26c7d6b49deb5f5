"""A job's timeline, in Chrome's trace format."""

import itertools
from collections import defaultdict

import numpy as np
import pytest

from reference import fill


def union_s(spans):
    seconds, end = 0, -np.inf
    for start, stop in sorted(spans):
        seconds += max(0, stop - max(start, end)) / 1e6
        end = max(end, stop)
    return seconds


def test_the_trace_holds_every_stage_and_agrees_with_the_metrics(cluster, gpus):
    x = np.ones((600, 600))
    inputs = {"a": cluster.upload(x), "b": cluster.upload(x[:, :64])}
    job = cluster.run({"steps": [{"name": "p", "op": "matmul", "inputs": inputs}], "gpus": gpus})
    events = cluster.get(f"/v1/jobs/{job['id']}/trace")["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]

    tracks = defaultdict(list)
    for span in spans:
        tracks[span["pid"], span["tid"]].append((span["ts"], span["ts"] + span["dur"]))
    assert set(tracks) == {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name"}
    for track in tracks.values():
        assert all(a[1] <= b[0] + 1e-6 for a, b in itertools.pairwise(track))
    ranks = [e["args"]["name"] for e in events if e["name"] == "process_name"]
    assert ranks == [f"rank {i} ({worker})" for i, worker in enumerate(job["workers"])]

    stages = {"read": "read_s", "h2d": "copy_in_s", "kernel": "kernels_s", "d2h": "copy_out_s"}
    for category, stage in {**stages, "write": "write_s"}.items():
        by_rank = defaultdict(list)
        for span in (span for span in spans if span["cat"] == category):
            by_rank[span["pid"]].append((span["ts"], span["ts"] + span["dur"]))
        assert len(by_rank) == gpus
        seconds = sum(map(union_s, by_rank.values()))
        assert seconds == pytest.approx(job["metrics"]["stages"][stage], rel=1e-5)
    assert sum(s["args"]["bytes"] for s in spans if s["cat"] == "h2d") == x.nbytes + 600 * 64 * 8
    assert any(span["cat"] == "peer" for span in spans) == (gpus > 1)
    kernels = {(s["name"], s["args"]["step"]) for s in spans if s["cat"] == "kernel"}
    assert kernels and kernels <= {(k["name"], "p") for k in job["metrics"]["kernels"]}


def test_a_very_long_trace_is_thinned_and_says_so(service):
    service.start_pool(1, "--chunk-size", "4K")
    x = np.ones(5000 << 10, "float32")
    job = service.run({"op": "reduce", "inputs": {"x": service.upload(x)}})
    events = service.get(f"/v1/jobs/{job['id']}/trace")["traceEvents"]
    reads = [event["args"] for event in events if event.get("cat") == "read"]
    assert len(reads) <= 4096 and sum(read["merged"] for read in reads) == 5000
    assert sum(read["bytes"] for read in reads) == x.nbytes


def test_a_job_that_has_not_run_has_no_trace_and_says_why(daemon):
    job_id = daemon.submit({"op": "reduce", "inputs": {"x": fill([3])}})
    assert "ended" in daemon.expect(409, "GET", f"/v1/jobs/{job_id}/trace")["error"]["message"]
    daemon.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")
    assert "not run" in daemon.expect(409, "GET", f"/v1/jobs/{job_id}/trace")["error"]["message"]
    daemon.expect(404, "GET", "/v1/jobs/nothing/trace")
