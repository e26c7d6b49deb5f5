"""The kernel times that jobs report, against Nsight Compute's for the same jobs in another run."""

import csv
import shutil
import statistics

import card
import kernels

RUNS = 5
TIME = "gpu__time_duration.sum"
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


def ncu_seconds(log):
    """Each kernel's time, in the order of their launches."""
    rows = csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"'))
    return [
        float(row["Metric Value"].replace(",", "")) / 1e9
        for row in rows
        if row["Metric Name"] == TIME
    ]


def against_ncu(service):
    if not shutil.which("ncu"):
        yield "skipped: ncu is not installed"
        return
    service.start_pool(1)
    ours = run_all(service)
    service.stop_pools()

    log = service.folder / "ncu.csv"
    options = [
        "--clock-control",
        "none",
        "--target-processes",
        "all",
        "--metrics",
        TIME,
        "--csv",
        "--print-units",
        "base",
    ]
    service.start_pool(1, wrapper=["ncu", *options, "--log-file", log])
    watched = run_all(service)
    service.stop_pools()

    # Every kernel here is launched once, so the two runs pair up in order.
    theirs = ncu_seconds(log)
    launched = [k for jobs in ours.values() for job in jobs for k in job["metrics"]["kernels"]]
    assert len(theirs) == len(launched) == sum(k["launches"] for k in launched), log.read_text()
    for kernel, seconds in zip(launched, theirs, strict=True):
        kernel["ncu_s"] = seconds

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
