"""Users' kernels that are queued on the card behind one another keep their own fates."""

import pytest

from user_jobs import SCALE, SPIN, cuda, endless, failure, scale, spinning, user_row

QUICK = scale()
SLOW = spinning(2) | {"timeout_s": 5}


def behind_a_slow_one(gpu, *jobs):
    """The guest has seen only brief kernels, and so takes the slow one for another."""
    gpu.run_all([spinning(0), QUICK, QUICK])
    slow, *others = gpu.submit_all([SLOW, *jobs])
    gpu.await_start(slow)
    assert gpu.get(f"/v1/jobs/{others[0]}?wait=0.5")["state"] == "queued"
    return slow, *others


def test_failed_checks_in_a_list_fail_exactly_their_jobs_and_spare_the_guest(gpu):
    gpu.run(QUICK)
    guest = gpu.workers()[0]["guest_pid"]
    wants = [6, 7, 6, 6, 8, 9, 6] * 4
    jobs = gpu.finish([scale(inputs={"want": want}) for want in wants])["jobs"]
    for want, job in zip(wants, jobs, strict=True):
        assert user_row(job)["seconds"] > 0
        assert job["info"]["check"]["outputs"]["y"]["max_abs_error"] == want - 6
        if want == 6:
            assert job["outputs"]["y"]["values"] == [6] * 1000
        else:
            assert f"which is 6 and should be {want}" in failure(job, "check_failed")
    assert gpu.workers()[0]["guest_pid"] == guest


def test_no_step_runs_after_a_failed_check_in_a_list(gpu):
    wrong = scale(inputs={"want": 7}) | {"name": "wrong"}
    total = {"op": "reduce", "inputs": {"x": {"step": "wrong"}}}
    for job in gpu.finish([{"steps": [wrong, total]}] * 4)["jobs"]:
        assert failure(job, "check_failed")
        assert {kernel["op"] for kernel in job["metrics"]["kernels"]} == {"fill", "cuda"}


@pytest.mark.parametrize("launches", [1, 5000])
def test_a_job_behind_a_slow_kernel_is_charged_none_of_its_time(gpu, launches):
    ids = behind_a_slow_one(gpu, spinning(0, iterations=launches) | {"timeout_s": 1.5}, QUICK)
    slow, *others = map(gpu.wait, ids)
    for job in others:
        assert job["state"] == "succeeded" and job["attempts"] == 1
        assert job["metrics"]["queue_s"] > 0.9 * user_row(slow)["seconds"]
        assert job["metrics"]["run_s"] >= user_row(job)["seconds"]


def test_an_urgent_job_overtakes_those_behind_a_slow_kernel(gpu):
    ids = [*behind_a_slow_one(gpu, QUICK, QUICK), gpu.submit(QUICK | {"priority": 1})]
    jobs = [gpu.wait(job_id) for job_id in ids]
    kernels = [gpu.spans(job, "kernel")[-1] for job in jobs]
    assert sorted(range(4), key=kernels.__getitem__) == [0, 3, 1, 2]
    assert {job["attempts"] for job in jobs} == {1}


def test_cancelling_an_endless_kernel_behind_a_slow_one_harms_neither_neighbour(gpu):
    slow, cancelled, after = behind_a_slow_one(gpu, endless(), QUICK)
    assert gpu.expect(200, "POST", f"/v1/jobs/{cancelled}/cancel")["attempts"] == 0
    for job_id in (slow, after):
        job = gpu.get(f"/v1/jobs/{job_id}?wait=15")
        assert (job["state"], job["attempts"]) == ("succeeded", 1)


def variant(number):
    return scale(SCALE.replace("i < n", f"i < n && i != -{number}"))


WITH_A_VARIABLE = SCALE.replace("a * x[i]", "a * x[i] + z").replace("__g", "__device__ int z; __g")
WAITING_FOR_THE_CARD = {
    "new code": (endless(), variant(99)),
    "variables": (endless(), scale(WITH_A_VARIABLE)),
    "a full queue": (endless(), spinning(0, iterations=5000)),
    "its own launches": (spinning(20, iterations=5000), QUICK),
    "its own new code": (cuda(SPIN.replace("< ns", "<= ns"), grid=1, args=[20 * 10**9]), QUICK),
}


@pytest.mark.parametrize(
    ("second", "third"), WAITING_FOR_THE_CARD.values(), ids=WAITING_FOR_THE_CARD
)
def test_a_slow_kernel_is_reported_though_the_driver_waits_for_an_endless_one(gpu, second, third):
    gpu.run_all([variant(i + 1) for i in range(8)])  # Each new module now displaces another.
    ids = behind_a_slow_one(gpu, second | {"timeout_s": 4}, third)
    slow, stuck, last = map(gpu.wait, ids)
    assert slow["state"] == "succeeded" and user_row(slow)["seconds"] > 1.9, slow
    assert "timeout_s of 4" in failure(stuck, "timeout")
    assert (last["state"], last["attempts"]) == ("succeeded", 1)


def test_an_endless_kernel_in_a_list_holds_no_earlier_report_back_and_times_out_alone(gpu):
    quick = scale(expect=None)
    gpu.run(quick)
    ids = gpu.submit_all([quick | {"timeout_s": 1}, endless() | {"timeout_s": 2}, quick, quick])
    before, stuck, *after = map(gpu.wait, ids)
    assert user_row(before)["seconds"] > 0 and before["finished_at"] < stuck["finished_at"]
    assert "timeout_s of 2" in failure(stuck, "timeout")
    assert [(job["state"], job["attempts"]) for job in after] == [("succeeded", 1)] * 2
