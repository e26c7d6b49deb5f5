"""schemathesis finds no 5xx, and no reply that departs from the document or adds to it.

WARPQ_SCHEMA_SECONDS=600 makes it a long run of every phase, with a new seed or WARPQ_SCHEMA_SEED.
"""

import contextlib
import json
import os
import random
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from contract import Contract, nodes
from harness import ROOT, Service

pytest.importorskip("schemathesis", reason="the package schemathesis is not installed")

SECONDS = int(os.environ.get("WARPQ_SCHEMA_SECONDS", "0"))
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance,ignored_auth"
)
BOUNDS = ["--max-timeout", "2", "--quota-bytes", "256M", "--max-upload", "16M"]
HOPELESS = {"no_workers", "pool_too_small", "user_code_off"}


def cancel_hopeless_jobs(service, stop):
    """So that every wait ends, and /v1/run never has to answer 504."""
    while not stop.wait(0.05):
        page = {"next": ""}
        while page["next"] is not None:
            page = service.get(f"/v1/jobs?state=queued&after={page['next']}")
            for job in page["jobs"]:
                if job["reason"]["code"] in HOPELESS:
                    service.request("POST", f"/v1/jobs/{job['id']}/cancel")


@contextlib.contextmanager
def tended(service):
    stop = threading.Event()
    thread = threading.Thread(target=cancel_hopeless_jobs, args=(service, stop))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def show_the_way(service, contract):
    """Gives each operation an example that succeeds, so that no seed can miss one."""
    job, doomed = service.run_all([{"op": "reduce", "inputs": {"x": [1]}}] * 2)
    graph = service.expect(201, "POST", "/v1/data?as=graph", b"a b\n")["id"]
    ann = service.user("ann")
    examples = {
        "getJob cancelJob getTrace getOutput": {"id": job["id"]},
        "deleteJob": {"id": doomed["id"]},
        "getData getContent getVertices": {"id": graph},
        "deleteData": {"id": service.upload(b"1\n")["data"]},
        "revokeToken": {"id": ann.token_id},
        "setQuota": {"name": ann.name},
        "listJobs listData cancelJobs": {"user": ann.name},
    }
    by_id = {operation["operationId"]: operation for operation in contract.operations.values()}
    for names, values in examples.items():
        for operation in map(by_id.get, names.split()):
            operation["parameters"] = [
                {**found, "example": values[found["name"]]} if found["name"] in values else found
                for found in map(contract.resolve, operation["parameters"])
            ]


def thin_out_examples(document):
    """They would take half of a short run, and test_openapi_replies.py runs them all."""
    for node in list(nodes(document)):
        if isinstance(node.get("examples"), dict):
            node["examples"] = {"saxpy": node["examples"]["saxpy"]}
        elif "const" in node.get("properties", {}).get("op", {}):
            node.pop("examples", None)


def fuzz(service, document, *flags):
    """Gives how it ended, and the count of each method, path and status."""
    spare = service.user("spare")
    own_token = service.get("/v1/tokens")["tokens"][0]["id"]
    authorization = f"Bearer {service.token}"
    setting = {
        "url": service.url,
        "headers": {"Authorization": authorization},
        # It must neither revoke its own token, nor change the quota that bounds it.
        "stand_ins": {own_token: spare.token_id, "admin": spare.name},
    }
    (service.folder / "openapi.json").write_text(json.dumps(document))
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--no-color"]
    command += ["--url", service.url, "--header", f"Authorization: {authorization}"]
    command += ["--checks", CHECKS, "--request-timeout", "120", "--generation-database", "none"]
    command += ["--suppress-health-check", "all", *flags]
    env = {
        **os.environ,
        "WARPQ_FUZZ": json.dumps(setting),
        "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schemathesis_hooks.py")),
        "PYTHONPATH": str(ROOT / "tests"),
        "no_proxy": "*",
    }
    with tended(service):
        done = subprocess.run(
            command, cwd=service.folder, env=env, capture_output=True, text=True, check=False
        )
    print(done.stdout[-20000:], done.stderr[-2000:])
    lines = (service.folder / "statuses").read_text().splitlines()
    return done, Counter(tuple(line.split()) for line in lines)


def test_schemathesis_finds_nothing(tmp_path):
    seed = os.environ.get("WARPQ_SCHEMA_SEED", str(random.randrange(10**9) if SECONDS else 1))
    short = ["--phases", "examples,fuzzing,stateful", "--max-examples", "5", "--no-shrink"]
    flags = ["--max-time", str(SECONDS)] if SECONDS else short
    with Service(tmp_path, daemon_flags=BOUNDS) as service:
        service.start_pool(2, "--device-memory", "64M")
        contract = Contract(service.get("/openapi.json"))
        show_the_way(service, contract)
        if not SECONDS:
            thin_out_examples(contract.document)
        done, statuses = fuzz(service, contract.document, "--seed", seed, *flags)
        print(*(f"{' '.join(key)}: {n}" for key, n in sorted(statuses.items())), sep="\n")
        assert done.returncode == 0, f"the seed was {seed}"
        succeeded = {(method, path) for method, path, status in statuses if status < "300"}
        assert set(contract.operations) - succeeded == set()


def test_schemathesis_finds_a_schema_that_is_wrong(daemon):
    document = daemon.get("/openapi.json")
    document["components"]["schemas"]["Health"]["properties"]["version"]["type"] = "integer"
    document["paths"] = {"/healthz": document["paths"]["/healthz"]}
    done, _ = fuzz(daemon, document, "--phases", "fuzzing", "--max-examples", "1")
    assert done.returncode == 1 and "Response violates schema" in done.stdout
