"""What one user may have in the queue, and for how long a job may run."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import Service, freeze
from plain_jobs import SUM


def refusal(reply):
    assert reply.status == 429 and int(reply.headers["Retry-After"]) >= 1, reply.body
    assert reply.json["error"]["code"] == "quota"
    return reply.json["error"]["message"]


def account(user):
    return user.get("/v1/users")["users"][0]


@pytest.fixture
def ten_each(tmp_path):
    with Service(tmp_path, daemon_flags=["--quota-jobs", "10"]) as service:
        yield service


def test_a_full_queue_refuses_that_user_alone_until_a_job_ends(ten_each):
    ann, bob = ten_each.user("ann"), ten_each.user("bob")
    ids = ann.submit_all([SUM] * 9)
    message = refusal(ann.request("POST", "/v1/jobs", [SUM] * 2))
    assert "has 9 jobs" in message and "quota of 10" in message
    ann.submit(SUM)
    refusal(ann.request("POST", "/v1/run", SUM))
    refusal(ann.post_form("/v1/jobs", [("op", "reduce"), ("x", b"1\n" * 100_000)]))
    assert ann.get("/v1/jobs")["counts"]["queued"] == account(ann)["used"]["jobs"] == 10
    bob.submit_all([SUM] * 10)

    ten_each.kill_daemon()
    ten_each.start_daemon()
    refusal(ann.request("POST", "/v1/jobs", SUM))
    ann.expect(200, "POST", f"/v1/jobs/{ids[0]}/cancel")
    ann.submit(SUM)


def test_requests_at_once_cannot_add_up_past_it(ten_each):
    ann = ten_each.user("ann")
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda _: ann.request("POST", "/v1/jobs", [SUM] * 2), range(32)))
    assert sorted(reply.status for reply in replies) == [201] * 5 + [429] * 27


def test_a_repeat_is_answered_though_the_queue_is_full(ten_each):
    def send(key):
        return ten_each.request("POST", "/v1/jobs", [SUM] * 10, {"Idempotency-Key": key})

    first = send("a")
    assert (first.status, send("a").json) == (201, first.json)
    refusal(send("b"))


def test_what_is_refused_for_another_reason_uses_none_of_it(ten_each):
    for _ in range(3):
        missing = {"op": "reduce", "inputs": {"x": {"data": "0" * 24}}}
        ten_each.expect(404, "POST", "/v1/jobs", [SUM] * 5 + [missing])
    ten_each.submit_all([SUM] * 10)


def test_an_admin_gives_a_user_a_quota_of_their_own(ten_each):
    ann = ten_each.user("ann")
    changed = ten_each.expect(200, "PUT", "/v1/users/ann/quota", {"jobs": 12, "run_s": 1.5})
    assert changed["quota"] == {"jobs": 12, "stored_bytes": 0, "run_s": 1.5}
    ten_each.kill_daemon()
    ten_each.start_daemon()
    assert account(ann)["quota"] == changed["quota"]
    ann.submit_all([SUM] * 12)
    refusal(ann.request("POST", "/v1/jobs", SUM))
    ten_each.expect(200, "PUT", "/v1/users/ann/quota", {"jobs": 0})
    ann.submit(SUM)
    assert ten_each.expect(200, "PUT", "/v1/users/ann/quota", {})["quota"]["jobs"] == 10

    ten_each.expect(404, "PUT", "/v1/users/anne/quota", {})
    for wrong in [{"jobs": -1}, {"job": 1}, {"stored_bytes": "1G"}, [1]]:
        ten_each.expect(422, "PUT", "/v1/users/ann/quota", wrong)


def test_a_users_live_jobs_cannot_take_the_daemons_memory(tmp_path):
    large = {"op": "reduce", "inputs": {"x": [1] * 100_000}}
    with Service(tmp_path, daemon_flags=["--max-queue-memory", "1M"]) as service:
        ann, bob = service.user("ann"), service.user("bob")
        ids = ann.submit_all([large] * 3)
        assert "1048576 bytes" in refusal(ann.request("POST", "/v1/jobs", large))
        bob.submit(large)
        ann.expect(200, "POST", f"/v1/jobs/{ids[0]}/cancel")
        ann.submit(large)


def test_small_uploads_count_as_that_memory_once_each(stage):
    ann = stage.daemon("--max-queue-memory", "1M").user("ann")
    jobs = [{"op": "reduce", "inputs": {"x": ann.upload(np.zeros(8192))}} for _ in range(20)]
    assert "1048576 bytes" in refusal(ann.request("POST", "/v1/jobs", jobs))
    ann.submit_all(jobs[:10] * 10)


def test_no_job_runs_longer_than_the_operator_allows(tmp_path):
    with Service(tmp_path, daemon_flags=["--max-timeout", "0.5"]) as service:
        error = service.expect(422, "POST", "/v1/jobs", {**SUM, "timeout_s": 60})["error"]
        assert error["field"] == "/timeout_s" and "at most 0.5 s" in error["message"]
        freeze(*service.start_pool(1))
        assert service.finish(SUM)["error"]["code"] == "timeout"
