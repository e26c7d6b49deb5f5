"""A daemon with a long history and a long queue, in turns with one that has next to neither."""

import contextlib
from datetime import datetime

from harness import Service
from timing import encoded, in_turns, timed_client

LIST = 10000
ON_RECORD = 1_000_000
QUEUED = 100_000
LISTINGS = [
    "",
    "state=queued",
    "state=succeeded&op=reduce",
    "label=run=sweep",
    "label=run=first",
    "label=run=sweep&label=part=0",
]


def jobs(count, op="saxpy", **labels):
    inputs = {"x": [1, 2, 3]} | ({"y": [4, 5, 6]} if op == "saxpy" else {})
    return [{"op": op, "inputs": inputs, "labels": labels}] * count


def prepare(service, on_record, queued):
    """Both begin with enough jobs of each kind to fill a page."""
    service.start_pool(1, backend="cpu")
    service.run_all(jobs(200, "reduce", run="first") + jobs(200, run="sweep", part="0"))
    body = encoded(jobs(LIST, run="sweep"))
    for _ in range(on_record // LIST):
        assert service.request("POST", "/v1/jobs", body).status == 201
    assert service.get("/v1/jobs?limit=1&wait=3600")["counts"]["succeeded"] == on_record + 400
    service.stop_pools()
    service.submit_all(jobs(200, run="sweep"))
    for _ in range(queued // LIST):
        service.submit_all(jobs(LIST, run="sweep"))


def dispatch_seconds(service):
    """For each of a list's jobs, which go ahead of the rest of the queue."""
    ids = service.submit_all([job | {"priority": 1} for job in jobs(LIST, run="sweep")])
    service.start_pool(1)
    ends = [datetime.fromisoformat(service.wait(ids[i])["finished_at"]) for i in (500, -500)]
    service.stop_pools()
    return (ends[1] - ends[0]).total_seconds() / (LIST - 1000)


def history(full):
    def row(title, empty_s, full_s):
        times = f"{empty_s * 1e6:6.0f} us; {full_s * 1e6:6.0f} us"
        return f"{title:44} {times}: {full_s / empty_s:.2f} times"

    def compare(title, request, runs, each=1):
        times = in_turns(*(lambda a=ask: a(*request)[0] / each for ask in asks), runs=runs)
        return row(title, *times)

    with Service(full.folder / "empty", full.backend) as empty, contextlib.ExitStack() as stack:
        prepare(empty, 0, 0)
        prepare(full, ON_RECORD, QUEUED)
        asks = [stack.enter_context(timed_client(s.connect(), s.token)) for s in (empty, full)]
        yield f"next to empty; with {ON_RECORD} on record and {QUEUED} queued"
        for query in LISTINGS:
            yield compare(f"listing 100 of ?{query}", ("GET", f"/v1/jobs?{query}"), 51)
        yield compare("submitting one", ("POST", "/v1/jobs", encoded(jobs(1, run="sweep")[0])), 301)
        many = ("POST", "/v1/jobs", encoded(jobs(1000, run="sweep")))
        yield compare("submitting each of 1,000", many, 5, each=1000)
        yield row("dispatching and ending each", dispatch_seconds(empty), dispatch_seconds(full))
