"""Jobs that read other jobs' outputs."""

import numpy as np
import pytest

from harness import freeze, thaw

BLOCKED = {"op": "fill", "params": {"shape": [3], "value": 1}, "gpus": 9}


def ones(count, **fields):
    return {"op": "fill", "params": {"shape": [count], "value": 1}, **fields}


def total(parent, **more):
    return {"op": "reduce", "inputs": {"x": {"job": parent, **more}}}


def added(x, y):
    return {"op": "saxpy", "inputs": {"x": {"job": x}, "y": {"job": y}}}


@pytest.mark.parametrize("count", [5, 100000])
def test_a_diamond_waits_for_its_parents_and_survives_a_restart(service, count):
    root = service.submit(ones(count))
    left = service.submit(added(root, root))
    right = service.submit(added(root, left))
    last = service.submit({**added(left, right), "priority": 9})
    assert service.job(left)["reason"] == {
        "code": "dependency",
        "message": f"waiting for job {root}",
    }
    assert service.get("/v1/jobs")["jobs"][0]["reason"]["code"] == "dependency"
    service.kill_daemon()
    service.start_daemon()
    service.start_pool(2)
    assert np.array_equal(service.output(service.wait(last)), np.full(count, 5))
    assert service.run(total(last))["outputs"]["out"]["values"] == 5 * count


def test_a_waiting_job_holds_nobody_up(daemon):
    daemon.start_pool(1)
    parent = daemon.submit(ones(3, gpus=2))
    child = daemon.submit({**total(parent), "priority": 9})
    daemon.run(ones(3))
    daemon.start_pool(2)
    assert daemon.wait(child)["outputs"]["out"]["values"] == 3


def test_waiting_for_a_parent_uses_none_of_a_jobs_timeout(daemon):
    (worker,) = daemon.start_pool(1)
    freeze(worker)
    child = daemon.submit({**total(daemon.submit(ones(3))), "timeout_s": 2})
    assert daemon.get(f"/v1/jobs/{child}?wait=2.5")["state"] == "queued"
    thaw(worker)
    assert daemon.wait(child)["outputs"]["out"]["values"] == 3


def test_failure_and_cancellation_reach_every_descendant_and_those_that_come_later(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    for parent, word in [
        (service.submit(ones(3, timeout_s=0.5)), "failed"),
        (service.submit(BLOCKED), "was cancelled"),
    ]:
        child = service.submit(total(parent))
        grandchild = service.submit(total(child))
        if word == "was cancelled":
            service.expect(200, "POST", f"/v1/jobs/{parent}/cancel")
        assert service.wait(grandchild)["error"]["code"] == "dependency_failed"
        for job in (service.job(child), service.finish(total(parent))):
            assert (job["state"], job["attempts"], job["op"]) == ("failed", 0, "reduce")
            assert job["error"]["code"] == "dependency_failed"
            assert parent in job["error"]["message"] and word in job["error"]["message"]


def test_a_wrong_job_is_refused_whether_or_not_its_parent_has_already_failed(daemon):
    dead = daemon.submit(BLOCKED)
    daemon.expect(200, "POST", f"/v1/jobs/{dead}/cancel")
    for job, status, field in [
        (added(dead, "0" * 24), 404, "/inputs/y/job"),
        (added(dead, daemon.submit(ones(4))), 422, "/inputs/y"),
        ({**total(dead), "params": {"nothing": 1}}, 422, "/params/nothing"),
    ]:
        assert daemon.expect(status, "POST", "/v1/jobs", job)["error"]["field"] == field
    stillborn = daemon.finish(total(dead))
    assert stillborn["error"]["code"] == "dependency_failed"
    assert stillborn["id"] in daemon.finish(total(stillborn["id"]))["error"]["message"]


def test_a_parent_is_kept_while_a_live_job_needs_it(daemon):
    (worker,) = daemon.start_pool(1)
    freeze(worker)
    parent = daemon.submit(ones(3))
    child = daemon.submit(added(parent, daemon.submit(BLOCKED)))
    thaw(worker)
    assert daemon.wait(parent)["state"] == "succeeded"
    assert child in daemon.expect(409, "DELETE", f"/v1/jobs/{parent}")["error"]["message"]
    assert daemon.expect(200, "POST", f"/v1/jobs/{child}/cancel")["state"] == "cancelled"
    daemon.expect(200, "DELETE", f"/v1/jobs/{parent}")


def test_names_and_shapes_are_checked_before_the_parent_has_run(daemon):
    steps = [{"name": "a", **ones(3)}, {"name": "b", **ones(4)}]
    two = daemon.submit({"steps": steps, "keep": ["a.out", "out"]})
    none = daemon.submit(ones(3, keep=[]))
    for job, status, field, word in [
        (total("0" * 24), 404, "/inputs/x/job", "no job"),
        (total(two), 422, "/inputs/x/output", "2 outputs"),
        (total(two, output="a.ot"), 422, "/inputs/x/output", "a.out"),
        (total(none), 422, "/inputs/x/job", "keeps no output"),
        (added(daemon.submit(ones(3)), daemon.submit(ones(4))), 422, "/inputs/y", "[4]"),
    ]:
        error = daemon.expect(status, "POST", "/v1/jobs", job)["error"]
        assert error["field"] == field and word in error["message"]
    child = daemon.submit(total(two, output="a.out"))
    daemon.start_pool(1)
    assert daemon.wait(child)["outputs"]["out"]["values"] == 3
