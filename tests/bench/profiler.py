"""The figures that jobs report, against Nsight Compute's for the same jobs in another run."""

import csv
import re
import shutil
import statistics

import card
import kernels
from user_jobs import example, example_names

RUNS = 5
TIME = "gpu__time_duration.sum"
WARPS = "sm__warps_active.avg.pct_of_peak_sustained_active"
COMPARED = ["answer", "slow", "tiled", "fast", "reduce"]
JOBS = {
    "saxpy": kernels.saxpy_job(),
    "reduce": kernels.reduce_job(),
    **{
        f"matmul {dtype} {precision}": kernels.matmul_job(dtype, precision)
        for dtype, precision, _ in kernels.PRODUCTS[:3]
    },
}


def run_all(service):
    return {title: [service.run(job) for _ in range(RUNS)] for title, job in JOBS.items()}


def ncu_figures(log, metric):
    """Each kernel's name and figure, in the order of their launches."""
    rows = csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"'))
    return [
        (row["Kernel Name"], float(row["Metric Value"].replace(",", "")))
        for row in rows
        if row["Metric Name"] == metric
    ]


def under_ncu(service, metrics, run, *more):
    """What `run` gives with a pool under ncu, then ncu's figures for each metric."""
    log = service.folder / "ncu.csv"
    options = "--clock-control none --target-processes all --csv --print-units base --metrics"
    wrapper = ["ncu", *options.split(), ",".join(metrics), *more, "--log-file", log]
    service.start_pool(1, wrapper=wrapper)
    result = run(service)
    service.stop_pools()
    return result, *(ncu_figures(log, metric) for metric in metrics)


def against_ncu(service):
    if not shutil.which("ncu"):
        yield "skipped: ncu is not installed"
        return
    service.start_pool(1)
    ours = run_all(service)
    service.stop_pools()

    watched, theirs = under_ncu(service, [TIME], run_all)

    # But for the fills, each kernel needs the one before and is launched once, so they pair up.
    rows = (k for jobs in ours.values() for job in jobs for k in job["metrics"]["kernels"])
    launched = [row for row in rows if row["op"] != "fill"]
    theirs = [(name, ns) for name, ns in theirs if "Fill<" not in name]
    assert len(theirs) == len(launched) == sum(k["launches"] for k in launched), theirs
    for kernel, (_, ns) in zip(launched, theirs, strict=True):
        kernel["ncu_s"] = ns / 1e9

    yield f"{card.name()}; under ncu, jobs say: {watched['saxpy'][0]['metrics']['unmeasured']}"
    for title, jobs in ours.items():
        assert all(
            k["seconds"] is None for job in watched[title] for k in job["metrics"]["kernels"]
        )
        assert watched[title][0]["outputs"]["out"].get("values") == jobs[0]["outputs"]["out"].get(
            "values"
        )
        timed = [
            max(
                (
                    k
                    for k in job["metrics"]["kernels"]
                    if k["step"] == "timed" and k["op"] != "fill"
                ),
                key=lambda k: k["seconds"],
            )
            for job in jobs
        ]
        ours_s, ncu_s = (statistics.median(k[key] for k in timed) for key in ("seconds", "ncu_s"))
        times = f"reported {ours_s * 1e6:8.1f} us, ncu {ncu_s * 1e6:8.1f} us"
        yield f"{title:22} {times}: {ours_s / ncu_s - 1:+.1%}"


def pop_figure(figures, word):
    """ncu's for the next launch of a kernel with that word in its name."""
    index = next(i for i, (name, _) in enumerate(figures) if re.search(rf"\b{word}\b", name))
    return figures.pop(index)[1]


def achieved_occupancy(service):
    if not shutil.which("ncu"):
        yield "skipped: ncu is not installed"
        return
    jobs = {name: example(name) for name in example_names()}
    for step in (step for job in jobs.values() for step in job["steps"]):
        step.get("params", {}).pop("benchmark", None)

    def run(service):
        return {name: service.run(job)["metrics"]["kernels"] for name, job in jobs.items()}

    service.start_pool(1)
    ours = run(service)
    service.stop_pools()
    yield f"{card.name()}; achieved occupancy, and the time of the plain pass"
    names = f"regex:^({'|'.join(COMPARED)})$"
    _, warps = under_ncu(service, [WARPS], run, "--kernel-name", names)
    # The counters start with a cold cache, but the plain pass with what the step before left there.
    _, times = under_ncu(service, [TIME], run, "--kernel-name", names, "--cache-control", "none")
    for title, rows in ours.items():
        for row in rows:
            if (word := row["name"].split("<")[0]) in COMPARED:
                figure, achieved = pop_figure(warps, word), 100 * row["occupancy"]["achieved"]
                both = f"reported {achieved:5.1f}%, ncu {figure:5.1f}%"
                excess = row["seconds"] * 1e9 / pop_figure(times, word) - 1
                gaps = f"{achieved - figure:+.1f} points; time {excess:+.1%}"
                yield f"{title:10} {row['name']:9} {both}: {gaps}"
