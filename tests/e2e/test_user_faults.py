"""A user's kernel harms no other job, on a GPU."""

import re

import numpy as np
import pytest

from harness import is_alive, until
from reference import fill
from user_jobs import SCALE, cuda, endless, failure, scale, start_user_pool, user_row

SUM = {"op": "reduce", "inputs": {"x": [1, 2]}}


def writing(statement, **params):
    return scale(SCALE.replace("if (i < n) y[i] = a * x[i];", statement), **params)


RECURSING = """__device__ __noinline__ float deep(int n) {
    volatile float frame[16];
    frame[n % 16] = n;
    return n ? 3 * deep(n - 1) + frame[n % 16] : 0;
}""" + SCALE.replace("a * x[i]", "deep(n)")

FAULTS = {
    "illegal": (writing("y[1LL << 40] = 1;", iterations=500), "illegal memory access"),
    "misaligned": (writing("*(float *)((char *)y + n / 1000) = 1;"), "misaligned"),
    "assert": (
        writing("assert(i != 7);"),
        "source.cu:3: void scale(const float *, float *, float, int): "
        "block: [0,0,0], thread: [7,0,0] Assertion `i != 7` failed",
    ),
    "no_bounds_check": (writing("y[i] = x[i];"), "stray write, out of bounds at y[1000]"),
    "one_byte": (writing("((char *)y)[4 * n] = 0;"), "y[1000], where 'y' has 1000 elements"),
    "before": (writing("y[-1] = 0;"), "y[-1]"),
    "past_an_input": (writing("((float *)x)[n + 5] = 0;"), "x[1005]"),
    "trap": (writing("if (i == 7) __trap();"), "may have reached a __trap()"),
    "no_shared_bytes": (
        writing("extern __shared__ float s[]; s[threadIdx.x] = x[0]; *y = s[n % 7];"),
        "'shared_bytes' gives that no room",
    ),
    "deep_recursion": (scale(RECURSING), "may have outgrown a thread's stack"),
    "far": (writing("y[n + 200000] = 0;"), "y[201000]"),
}


@pytest.mark.parametrize(("job", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_fails_its_job_alone_and_with_its_cause(gpu, job, cause):
    executor = gpu.workers()[0]["executor_pid"]
    ids = [gpu.submit(one) for one in (scale(), job, SUM, scale())]
    before, bad, built_in, after = map(gpu.wait, ids)
    message = failure(bad, "kernel_fault")
    assert message.startswith("the kernel scale failed") and cause in message
    assert before["info"]["check"]["passed"] and after["info"]["check"]["passed"]
    assert built_in["outputs"]["out"]["values"] == 3 and after["log"] == ""
    assert [ended["attempts"] for ended in (before, bad, built_in, after)] == [1] * 4
    assert gpu.workers()[0]["executor_pid"] == executor


@pytest.mark.parametrize("place", [-1, 21, 37, 64])
def test_a_stray_byte_is_found_beside_any_of_many_arrays_of_odd_lengths(gpu, place):
    inputs = {f"x{i}": fill([21], "int8") for i in range(30)}
    outputs = {f"y{i}": {"dtype": "int8", "shape": [21]} for i in range(16)}
    source = "__global__ void k(char *to, int at) { to[at] = 1; }"

    def writing_to(name, at):
        return cuda(source, inputs, grid=1, block=1, args=[name, at], outputs=outputs)

    gpu.run_all([writing_to("y15", 0), writing_to("y15", 20)])
    for name in ("x0", "y15"):
        assert f"{name}[{place}]" in failure(gpu.finish(writing_to(name, place)), "kernel_fault")


def test_a_fault_is_not_blamed_on_what_the_launch_provides(gpu):
    job = writing("extern __shared__ float s[]; y[1LL << 40] = s[0];", shared_bytes=4)
    assert failure(gpu.finish(job), "kernel_fault").endswith("(cudaErrorIllegalAddress)")


def test_a_grid_sync_in_a_plain_launch_is_named_as_the_cause(cuda_service):
    """In a new guest: after a cooperative launch, the driver may let it pass."""
    start_user_pool(cuda_service, 1)
    job = writing("cooperative_groups::this_grid().sync();")
    job["params"]["source"] = "#include <cooperative_groups.h>\n" + job["params"]["source"]
    ended = cuda_service.finish({**job, "timeout_s": 20})
    assert 'needs "cooperative": true' in failure(ended, "kernel_fault")


def test_a_job_that_times_out_keeps_its_warnings(gpu):
    job = endless()
    job["params"]["source"] += "__device__ void f() { int unused; }"
    ended = gpu.finish({**job, "timeout_s": 2})
    assert failure(ended, "timeout") and '"unused"' in ended["log"]
    assert gpu.run(scale())["log"] == ""


def test_an_endless_kernel_times_out_or_is_cancelled(gpu):
    gpu.run(scale())
    guest = gpu.workers()[0]["guest_pid"]
    assert "timeout_s of 1" in failure(gpu.finish({**endless(), "timeout_s": 1}), "timeout")
    assert not is_alive(guest)
    guest = until(lambda: gpu.workers()[0]["guest_pid"], "a new guest")
    job_id = gpu.submit(endless())
    assert gpu.get(f"/v1/jobs/{job_id}?wait=0.3")["state"] == "running"
    assert gpu.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")["state"] == "cancelled"
    gpu.run(scale())
    assert not is_alive(guest)


@pytest.mark.parametrize("count", [1000, 1 << 20], ids=["in_the_database", "in_a_file"])
def test_a_kernel_that_overwrites_its_input_changes_nothing_else(gpu, count):
    x = gpu.upload(np.full(count, 3, "float32"))
    spoil = "if (i < n) { y[i] = a * x[i]; ((float *)x)[i] = 6; }"
    for _ in range(2):
        gpu.run(writing(spoil, inputs={"x": x}))
    for want, name in ((x, "want"), (6, "x")):
        job = writing(spoil, inputs={"x": x, "want": want}, expect={"y": {"input": name}})
        assert "which is 6 and should be 3" in failure(gpu.finish(job), "check_failed")
    assert gpu.compute("reduce", x=x) == 3 * count
    assert (gpu.download(f"/v1/data/{x['data']}/content") == 3).all()


def test_what_a_kernel_takes_from_the_heap_is_there_for_the_next(gpu):
    source = "__global__ void k(bool *got) { *got = malloc(5 << 20); }"
    job = cuda(
        source, grid=1, block=1, args=["got"], outputs={"got": {"dtype": "bool", "shape": []}}
    )
    assert [gpu.run(job)["outputs"]["got"]["values"] for _ in range(2)] == [True, True]


def test_the_two_executors_share_the_cards_memory(cuda_service):
    """Each job needs over half of it."""
    (worker,) = start_user_pool(cuda_service, 1, share_gpu=False)
    count = worker["gpu"]["memory_bytes"] * 55 // 100
    outputs = {"y": {"dtype": "int8", "shape": [count]}}
    user = {**cuda("__global__ void k() {}", grid=1, outputs=outputs), "keep": []}
    built_in = {"op": "fill", "params": {"shape": [count], "dtype": "int8"}, "keep": []}
    for job in (built_in, user, built_in, user):
        cuda_service.run(job)


def test_a_guest_can_start_though_the_last_job_filled_the_card(cuda_service):
    (worker,) = start_user_pool(cuda_service, 1, share_gpu=False)
    params = {"shape": [worker["memory_bytes"] - (16 << 20)], "dtype": "int8"}
    filled = cuda_service.run({"op": "fill", "params": params, "keep": []})
    assert filled["metrics"]["kernels"][0]["launches"] == 1
    cuda_service.run(scale(count=1 << 28) | {"keep": []})


def test_and_one_allowance_of_it(cuda_service):
    start_user_pool(cuda_service, 1, "--device-memory", "100M")
    built_in = {"op": "reduce", "inputs": {"x": fill([20 << 20])}}
    for job in (built_in, {**scale(count=10 << 20), "keep": []}) * 2:
        cuda_service.run(job)
    message = failure(cuda_service.finish(scale(count=13 << 20)), "out_of_memory")
    needed, allowed = map(int, re.findall(r"\d+", message))
    assert needed > 2 * 4 * (13 << 20) and allowed == 100 << 20 and "cannot stream" in message


def test_a_guest_keeps_inputs_and_outputs_and_leaves_the_executors_cache_alone(gpu):
    x = gpu.upload(np.full((1 << 20) + 1, 3, "float32"))
    total = {"op": "reduce", "inputs": {"x": x}}
    gpu.run(total)
    first, second = (gpu.run(scale(inputs={"x": x})) for _ in range(2))
    third = gpu.run(scale(inputs={"x": {"job": second["id"]}, "want": 12}))
    assert [job["metrics"]["cache"]["hits"] for job in (first, second, third)] == [0, 1, 1]
    # All that is copied in is the one value that it expects.
    assert second["metrics"]["transfers"]["h2d"]["bytes"] == 8
    assert gpu.run(total)["metrics"]["transfers"]["h2d"]["bytes"] == 0


def tell_a_block(service):
    """The address of a block that the next array of 8 MiB will get, being of the same size."""
    outputs = {"y": {"dtype": "int8", "shape": [15 << 19]}, "at": {"dtype": "int64", "shape": []}}
    source = "__global__ void k(char *y, long long *at) { *at = (long long)y; }"
    telling = cuda(source, grid=1, block=1, args=["y", "at"], outputs=outputs) | {"keep": ["at"]}
    return service.run(telling)["outputs"]["at"]["values"]


def spoil_first_element(address):
    """The block starts a guard's width before the address that was told."""
    source = "__global__ void k(long long at) { ((float *)at)[-16384] = 5; }"
    return cuda(source, grid=1, args=[address])


def test_a_stray_write_into_a_guests_cache_never_reaches_a_later_job(cuda_service):
    service = cuda_service
    start_user_pool(service, 1)
    address = tell_a_block(service)
    job = scale(inputs={"x": service.upload(np.full(2 << 20, 3, "float32"))}) | {"keep": []}
    assert [service.run(job)["metrics"]["cache"]["hits"] for _ in range(2)] == [0, 1]

    service.run(
        cuda("__global__ void k(long long at) { *(float *)at = 5; }", grid=1, args=[address])
    )
    assert [service.run(job)["metrics"]["cache"]["hits"] for _ in range(2)] == [0, 1]

    # Nobody waits for these jobs' kernels, so their digests are looked at only afterwards.
    source = "__global__ void k(const float *x, float *y) { *y = x[0]; }"
    first = {"y": {"dtype": "float32", "shape": []}}
    reading = cuda(source, job["inputs"], grid=1, block=1, args=["x", "y"], outputs=first)
    _, *readers = service.run_all([spoil_first_element(address), *[reading] * 4])
    assert [ended["outputs"]["y"]["values"] for ended in readers] == [3] * 4
    assert readers[0]["metrics"]["cache"]["hits"] == 0


@pytest.mark.parametrize(
    "ending",
    ["__trap();", "for (int i = 0; i < 20000; i++) __nanosleep(1000000);"],
    ids=["fault", "hang"],
)
def test_a_kernel_is_not_blamed_for_an_input_that_another_job_spoilt(cuda_service, ending):
    service = cuda_service
    start_user_pool(service, 1)
    address = tell_a_block(service)
    source = (
        f"__global__ void k(const float *x, float *y) {{ if (*x != 3) {{ {ending} }} *y = *x; }}"
    )
    x = service.upload(np.full(2 << 20, 3, "float32"))
    first = {"y": {"dtype": "float32", "shape": []}}
    picky = cuda(source, {"x": x}, grid=1, block=1, args=["x", "y"], outputs=first)
    picky["timeout_s"] = 5
    assert [service.run(picky)["metrics"]["cache"]["hits"] for _ in range(2)] == [0, 1]
    _, *readers = service.run_all([spoil_first_element(address), *[picky] * 4])
    assert [ended["outputs"]["y"]["values"] for ended in readers] == [3] * 4
    assert readers[0]["metrics"]["cache"]["hits"] == 0


@pytest.mark.parametrize("checked", [True, False], ids=["checked", "unchecked"])
def test_a_list_with_faults_in_it_fails_exactly_those(gpu, checked):
    def unchecked(job):
        return job if checked else cuda(inputs=job["inputs"], **job["params"] | {"expect": None})

    x = gpu.upload(np.arange(1000, dtype="float32"))
    good = unchecked(scale(inputs={"x": x, "want": list(range(0, 2000, 2))}))
    bad = {3: FAULTS["misaligned"], 9: FAULTS["before"], 10: FAULTS["trap"], 15: FAULTS["assert"]}
    jobs = gpu.finish([unchecked(bad[i][0]) if i in bad else good for i in range(20)])["jobs"]
    for i, job in enumerate(jobs):
        assert job["attempts"] == 1
        if i in bad:
            message = failure(job, "kernel_fault")
            assert message.startswith("the kernel scale failed") and bad[i][1] in message
        else:
            assert job["outputs"]["y"]["values"] == list(range(0, 2000, 2))
            assert user_row(job)["seconds"] > 0 and job["log"] == ""
