"""The daemon alone, under a large cluster of simulated workers. It needs no GPU."""

import time
from concurrent.futures import ThreadPoolExecutor

from alone import run_alone
from simulation import simulated
from timing import encoded

LOAD_S = 10  # Longer than the silence after which either end gives a link up.
CLIENTS = 4
LIST_JOBS = 2000
WANTED_JOBS_PER_S = 5000

THOUSAND = {"pools": 5, "hosts": 25, "gpus": 8}
TINY = {"op": "saxpy", "params": {"alpha": 2}, "inputs": {"x": [1, 2, 3], "y": [4, 5, 6]}}

# A title, the cluster, the simulator's flags, and the sizes of gang that the jobs take in turn.
CASES = [
    ("8 workers, jobs of no time", {"gpus": 8}, [], [1]),
    ("1,000 workers, jobs of no time", THOUSAND, [], [1]),
    ("1,000 workers, jobs of 50 ms", THOUSAND, ["--task-ms", 50], [1]),
    (
        "1,000 workers, 1 in 10 a gang",
        THOUSAND,
        [],
        [n for g in (2, 4, 8, 16) for n in [g] + [1] * 9],
    ),
]


def submit_until(service, deadline, body):
    """One list after another, each once the last has ended. Returns how many jobs that made."""
    count = 0
    while time.monotonic() < deadline:
        reply = service.request("POST", "/v1/jobs?wait=600", body)
        # Decoding it would take the cores that the daemon needs.
        assert reply.body.count(b'"state":"succeeded"') == LIST_JOBS, reply.body[:2000]
        count += LIST_JOBS
    return count


def watch_until(service, deadline):
    """As Prometheus and an operator would, but more often."""
    while time.monotonic() < deadline - 1:
        time.sleep(1)
        assert service.request("GET", "/metrics").status == 200
        assert service.request("GET", "/v1/workers").status == 200


def measure(service, cluster, flags, gangs):
    """Jobs a second, from the first request to the last reply, and what the workers saw."""
    body = encoded([{**TINY, "gpus": gangs[i % len(gangs)]} for i in range(LIST_JOBS)])
    before = service.get("/v1/jobs?limit=1")["counts"]["succeeded"]
    with simulated(service, *flags, **cluster) as seen, ThreadPoolExecutor(CLIENTS) as threads:
        start = time.monotonic()
        clients = [
            threads.submit(submit_until, service, start + LOAD_S, body) for _ in range(CLIENTS)
        ]
        watch_until(service, start + LOAD_S)
        count = sum(client.result() for client in clients)
        seconds = time.monotonic() - start
        assert len(service.workers()) == len(seen["workers"])
    assert service.get("/v1/jobs?limit=1")["counts"]["succeeded"] == before + count
    # A recall may reach a worker too late, and then the job runs twice.
    assert seen["finished"] >= count
    return count / seconds, seen


def fleet(service):
    yield f"{CLIENTS} clients, lists of {LIST_JOBS:,} tiny jobs, each durable; {LOAD_S} s a row"
    for title, *case in CASES:
        rate, seen = measure(service, *case)
        due = seen["beats"] + seen["beats_missed"]
        holds = rate >= WANTED_JOBS_PER_S and seen["beats_missed"] == 0
        yield (
            f"{title:31} {rate:6,.0f} jobs a second; {seen['beats_missed']} of {due:,} "
            f"heartbeats missed, longest gap {seen['longest_gap_s']:.2f} s"
            + ("" if holds else f"  (short of {WANTED_JOBS_PER_S:,} with none missed)")
        )


if __name__ == "__main__":
    run_alone(fleet)
