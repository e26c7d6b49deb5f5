"""Loaded by schemathesis, in its own process. test_openapi_fuzz.py sets the environment."""

import json
import os
import urllib.request
import zlib
from pathlib import Path

import schemathesis

from harness import until

SETTING = json.loads(os.environ["WARPQ_FUZZ"])


def is_settled():
    """Then no job can time out, and so make a worker start again."""

    def get(path):
        request = urllib.request.Request(SETTING["url"] + path, headers=SETTING["headers"])
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)

    get("/v1/jobs?wait=120&limit=1")
    return any(worker["state"] == "idle" for worker in get("/v1/workers")["workers"])


def is_short_wait(wait):
    try:
        return wait is not None and 0 <= float(wait[0] if isinstance(wait, list) else wait) < 600
    except (IndexError, TypeError, ValueError):
        return False


def ease_submission(case):
    """Else nearly all are refused for their key or their query, before the job is read."""
    mark = zlib.crc32(repr(case.body).encode())
    if mark % 8 == 0:
        return
    if "Idempotency-Key" in case.headers:
        case.headers["Idempotency-Key"] = f"{case.headers['Idempotency-Key']}{mark}"
    for name in ("output", "top"):
        case.query.pop(name, None)


@schemathesis.hook
def before_call(context, case, kwargs):
    for name, value in case.path_parameters.items():
        case.path_parameters[name] = SETTING["stand_ins"].get(str(value), value)
    if case.body:
        ease_submission(case)
    if case.path == "/v1/run" and is_short_wait(case.query.get("wait")):
        case.query["wait"] = 600
    if case.path == "/readyz":
        until(is_settled, "an idle worker")


@schemathesis.hook
def after_call(context, case, response):
    with Path("statuses").open("a") as statuses:
        print(case.method, case.path, response.status_code, file=statuses)
