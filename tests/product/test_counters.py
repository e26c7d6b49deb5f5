"""/metrics agrees with the jobs' own replies, series by series, and with its page of the manual."""

import re
import time
from collections import Counter
from datetime import datetime
from types import SimpleNamespace

import pytest

from harness import ROOT, Service, freeze, thaw, until
from mixed_jobs import ENDLESS, run_cancels, run_loss, run_successes
from scraping import documented_families, metrics_text, scrape, total
from user_jobs import SCALE, failure, faulting, scale


def run_users_kernels(service):
    source = SCALE.replace("scale", "secret_kernel")
    service.run({**scale(source), "profile": True})
    failure(service.finish(scale(source, inputs={"want": 7})), "check_failed")
    failure(service.finish(scale("secret")), "compile_error")
    failure(service.finish(faulting()), "kernel_fault")


@pytest.fixture(scope="module")
def history(backend, tmp_path_factory):
    """The jobs of a daemon's whole life, with a scrape from before them and one from after."""
    with Service(tmp_path_factory.mktemp("counters"), backend) as service:
        workers = service.start_pool(2)
        before = scrape(service)
        kills = run_loss(service)
        after_kills = scrape(service)
        run_successes(service)
        run_cancels(service)
        failure(service.finish({**ENDLESS, "timeout_s": 0.05}), "timeout")
        if backend == "cuda" and not workers[0]["user_code_off"]:
            run_users_kernels(service)
        service.settled_workers(2)
        yield SimpleNamespace(
            service=service,
            workers=workers,
            jobs=[service.job(job["id"]) for job in service.get("/v1/jobs")["jobs"]],
            kills=kills,
            before=before,
            after_kills=after_kills,
            after=scrape(service),
        )


def sums(samples, name, *labels):
    """By those labels, without the zeros."""
    found = Counter()
    for sample in samples:
        if sample.name == f"warpq_{name}":
            found[tuple(sample.labels[label] for label in labels)] += sample.value
    return dict(+found)


def device_of(worker):
    return worker["host"], worker["gpu"]["uuid"] if worker["gpu"] else "cpu"


def op_of(job):
    return job["op"] or "steps"


def code_of(job):
    return {"succeeded": "ok", "cancelled": "cancelled"}.get(job["state"]) or job["error"]["code"]


def seconds_between(job, start, end):
    first, last = (datetime.strptime(job[at], "%Y-%m-%dT%H:%M:%S.%fZ") for at in (start, end))
    return (last - first).total_seconds()


def measured(history):
    return [job for job in history.jobs if job["metrics"]]


def test_ends_are_counted_by_state_op_and_code(history):
    ends = Counter((job["state"], op_of(job), code_of(job)) for job in history.jobs)
    assert sums(history.after, "jobs_finished_total", "state", "op", "code") == ends
    assert sums(history.after, "jobs", "state") == Counter((job["state"],) for job in history.jobs)


@pytest.mark.parametrize("figure", ["launches", "seconds", "bytes", "flops"])
def test_kernels_are_summed_by_device_op_and_name(history, figure):
    devices = {worker["id"]: device_of(worker) for worker in history.workers}
    wanted = Counter()
    for job in measured(history):
        for row in job["metrics"]["kernels"]:
            name = "user" if "secret" in row["name"] else row["name"]
            wanted[(*devices[job["workers"][row["rank"]]], row["op"], name)] += row[figure] or 0
    found = sums(history.after, f"kernel_{figure}_total", "host", "gpu", "op", "kernel")
    assert found and found == pytest.approx(dict(+wanted))


@pytest.mark.parametrize("figure", ["bytes", "seconds"])
def test_transfers_are_summed_by_direction(history, figure):
    wanted = Counter()
    for job in measured(history):
        for direction, moved in job["metrics"]["transfers"].items():
            wanted[(direction,)] += moved[figure] or 0
    found = sums(history.after, f"transfer_{figure}_total", "direction")
    assert found == pytest.approx(dict(+wanted))
    assert len(found) == {"cpu": 1, "cuda": 3}[history.service.backend]


@pytest.mark.parametrize("figure", ["hits", "misses"])
def test_the_cache_is_summed(history, figure):
    wanted = sum(job["metrics"]["cache"][figure] for job in measured(history))
    assert total(history.after, f"cache_{figure}_total") == wanted > 0


@pytest.mark.parametrize(
    ("name", "start", "end"),
    [("queue", "submitted_at", "started_at"), ("run", "started_at", "finished_at")],
)
def test_histograms_hold_every_job_that_started(history, name, start, end):
    name = f"job_{name}_seconds"
    times = [(op_of(j), seconds_between(j, start, end)) for j in history.jobs if j["started_at"]]
    assert sums(history.after, f"{name}_count", "op") == Counter((op,) for op, _ in times)
    for op in {op for op, _ in times}:
        own = [seconds for other, seconds in times if other == op]
        assert total(history.after, f"{name}_sum", op=op) == pytest.approx(sum(own))
    bounds = {sample.labels["le"] for sample in history.after if "le" in sample.labels}
    within = Counter((op, le) for op, seconds in times for le in bounds if seconds <= float(le))
    assert sums(history.after, f"{name}_bucket", "op", "le") == within


def test_each_death_is_a_restart_and_each_lost_attempt_a_loss(history):
    assert total(history.after_kills, "executor_restarts_total") == history.kills
    (lost,) = (job for job in history.jobs if code_of(job) == "worker_lost")
    assert sums(history.after, "job_losses_total", "op") == {("jacobi",): lost["attempts"]}


def test_only_a_kernels_series_appear_with_their_first_count(history):
    def keys(samples):
        return {(s.name, *sorted(s.labels.items())) for s in samples if "kernel" not in s.labels}

    assert keys(history.before) == keys(history.after)


def test_no_label_holds_an_id_or_a_users_text(history):
    text = metrics_text(history.service)
    assert not [word for word in ["secret", *(job["id"] for job in history.jobs)] if word in text]


def test_devices_are_as_their_workers_describe_them(history):
    ranks = Counter(map(device_of, history.workers))
    assert sums(history.after, "gpu_workers", "host", "gpu") == ranks
    cards = {device_of(worker): worker["gpu"] for worker in history.workers if worker["gpu"]}
    for name, field in [
        ("gpu_memory_size_bytes", "memory_bytes"),
        ("gpu_peak_bandwidth_bytes_per_second", "peak_bytes_per_s"),
    ]:
        assert sums(history.after, name, "host", "gpu") == {d: c[field] for d, c in cards.items()}
    models = {(card["uuid"], card["name"], card["arch"]): 1 for card in cards.values()}
    assert sums(history.after, "gpu_info", "gpu", "name", "arch") == models


def test_the_manual_has_every_family_with_its_type_and_labels(history):
    documented = documented_families()
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)$", metrics_text(history.service), re.M))
    assert types == {name: family.type for name, family in documented.items()}
    for sample in history.after:
        family = documented[re.sub("_(bucket|sum|count)$", "", sample.name)]
        assert set(sample.labels) - {"le"} == family.labels, sample
    version = re.search(r"project\(warpq VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert sums(history.after, "build_info", "version") == {(version,): 1}


def test_the_daemons_start_lies_between_its_launch_and_its_first_reply(daemon):
    daemon.kill_daemon()
    launched = time.time()
    daemon.start_daemon()
    assert launched < total(scrape(daemon), "daemon_start_time_seconds") < time.time()


def test_busy_time_grows_during_a_job_and_outlasts_the_worker(service):
    def busy_s():
        return total(scrape(service), "worker_busy_seconds_total")

    (worker,) = service.start_pool(1)
    assert busy_s() == 0
    freeze(worker)
    began = time.monotonic()
    job_id = service.submit({"op": "fill", "params": {"shape": [9]}})
    until(lambda: busy_s() > 0.1, "the busy time to grow")
    thaw(worker)
    service.wait(job_id)
    assert 0.1 < busy_s() == busy_s() < time.monotonic() - began

    present = {sample.name for sample in scrape(service) if "host" in sample.labels}
    service.stop_pools()
    until(lambda: not service.workers(), "the worker to leave")
    left = {sample.name for sample in scrape(service) if "host" in sample.labels}
    assert left == {name for name in present if name.endswith("_total")} != present
