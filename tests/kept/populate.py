"""Drives a release to store one of everything, and archives its folder with what it replied.

`make` runs this; tests/e2e/test_kept_folders.py reads the archive."""

import hashlib
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np

from folders import format_of
from harness import DAEMON, Service, freeze, npy_bytes, until
from plain_jobs import SUM

SMALL = np.arange(12, dtype="int16").reshape(3, 4)
LARGE = (np.arange(20000) % 251).astype("float32")
ROADS = b"from,to,km\nx,y,2\ny,z,3\nx,z,9\n"
KERNEL = "__global__ void set(float *y) { y[threadIdx.x] = 1; }"
NOT_KEPT = {"client.json", "worker.json", "lock", "reserve"}


class Keeper:
    """Makes one user's things, and notes what a later release must say of them."""

    def __init__(self, user):
        self.user = user
        self.data, self.repeats, self.results = [], [], {}

    def upload(self, body, query=""):
        made = self.user.expect(201, "POST", f"/v1/data{query}", body)
        self.data.append(made)
        return {"data": made["id"]}

    def keyed(self, key, body):
        reply = self.user.request("POST", "/v1/jobs", body, {"Idempotency-Key": key})
        ids = [job["id"] for job in reply.json["jobs"]]
        self.repeats.append({"key": key, "body": body, "ids": ids})
        return ids

    def queue(self, job, result):
        job_id = self.user.submit(job)
        self.results[job_id] = result
        return {"job": job_id}

    def make_ended(self):
        user = self.user
        self.small, self.large = self.upload(npy_bytes(SMALL)), self.upload(npy_bytes(LARGE))
        self.graph = self.upload(ROADS, "?as=graph")
        self.upload(b"a,b\n1,2\n3,\n")
        self.doubled = user.run({"op": "saxpy", "inputs": {"x": self.large, "y": self.large}})
        steps = [
            {"name": "t", "op": "transpose", "inputs": {"x": self.small}},
            {"name": "s", "op": "reduce", "inputs": {"x": {"step": "t"}}},
        ]
        user.run({"steps": steps, "keep": ["t.out", "out"], "labels": {"run": "é"}, "priority": 3})

        # A deleted graph stays for the output that it labels.
        deleted = {"data": user.expect(201, "POST", "/v1/data?as=graph", ROADS)["id"]}
        user.run({"op": "sssp", "params": {"source": "x"}, "inputs": {"graph": deleted}})
        user.expect(200, "DELETE", f"/v1/data/{deleted['data']}")

        form = [("op", "reduce"), ("x", npy_bytes(LARGE))]
        assert user.post_form("/v1/jobs?wait=60", form).json["state"] == "succeeded"
        for job_id in self.keyed("ended", [SUM, SUM]):
            user.wait(job_id)
        cancelled = user.submit({**SUM, "gpus": 9})
        failed = user.submit({"op": "reduce", "inputs": {"x": {"job": cancelled}}})
        user.expect(200, "POST", f"/v1/jobs/{cancelled}/cancel")
        assert user.wait(failed)["state"] == "failed"

    def make_live(self):
        total = float(LARGE.sum(dtype="float64"))
        parent = self.queue({"op": "sort", "inputs": {"x": self.large}}, None)
        self.queue({"op": "reduce", "inputs": {"x": parent}}, total)
        self.queue({"op": "reduce", "inputs": {"x": {"job": self.doubled["id"]}}}, 2 * total)
        self.queue({"op": "transpose", "inputs": {"x": self.small}}, SMALL.T.tolist())
        search = {"op": "sssp", "params": {"source": "x"}, "inputs": {"graph": self.graph}}
        self.queue(search, [0, 2, 5])
        edges = [[0, 1, 4], [1, 2, 4]]
        self.queue({"op": "sssp", "params": {"source": 0}, "inputs": {"graph": edges}}, [0, 4, 8])
        form = self.user.post_form("/v1/jobs", [("op", "reduce"), ("x", npy_bytes(LARGE))])
        self.results[form.json["id"]] = total
        self.results |= dict.fromkeys(self.keyed("queued", [SUM, SUM]), 6)
        outputs = {"y": {"dtype": "float32", "shape": [32]}}
        params = {"source": KERNEL, "threads": [32], "args": ["y"], "outputs": outputs}
        self.cuda_job = self.user.submit({"op": "cuda", "backend": "cuda", "params": params})

    def paths(self):
        yield from ("/v1/data", "/v1/jobs?state=succeeded", "/v1/jobs?label=run=%C3%A9")
        for data in self.data:
            yield f"/v1/data/{data['id']}"
            yield f"/v1/data/{data['id']}/{'vertices' if data['kind'] == 'graph' else 'content'}"
        for job in self.user.get("/v1/jobs")["jobs"]:
            path = f"/v1/jobs/{job['id']}"
            if job["finished_at"]:
                yield path
            if job["state"] == "succeeded":
                yield f"{path}/trace"
            for name, output in job["outputs"].items():
                yield f"{path}/outputs/{name}" + "?format=csv" * ("graph" in output)

    def reply_to(self, path):
        reply = self.user.request("GET", path)
        assert reply.status == 200, reply.body
        if reply.headers["Content-Type"].startswith("application/json"):
            return {"json": reply.json}
        return {"sha256": hashlib.sha256(reply.body).hexdigest()}

    def describe(self):
        return {
            "token": self.user.token,
            "replies": {path: self.reply_to(path) for path in self.paths()},
            "repeats": self.repeats,
            "results": self.results,
            "cuda_job": self.cuda_job,
        }


def add_users(service, keepers):
    keepers.append(Keeper(service.user("ann")))
    service.user("vic", "viewer")
    service.expect(200, "PUT", "/v1/users/ann/quota", {"jobs": 77})
    revoked = service.user("bob")
    service.expect(200, "DELETE", f"/v1/tokens/{revoked.token_id}")
    return {"revoked": revoked.token, "tokens": service.get("/v1/tokens"), "ann_jobs": 77}


def populate(service):
    keepers = [Keeper(service)]
    has_users = service.request("GET", "/v1/tokens").status == 200
    manifest = add_users(service, keepers) if has_users else {}
    (worker,) = service.start_pool(1)
    for keeper in keepers:
        keeper.make_ended()
    freeze(worker)
    for keeper in keepers:
        keeper.make_live()
    until(lambda: service.get("/v1/jobs")["counts"]["running"], "a job to start")
    manifest["users"] = [keeper.describe() for keeper in keepers]
    manifest["worker_key"] = service.worker_access()["key"]
    return manifest


def kept(member):
    member.uname = member.gname = ""
    return None if Path(member.name).name in NOT_KEPT else member


def main(commit, scratch):
    # The folder remembers this, and so is whole in any year.
    flags = ["--keep-for", "0"] * (b"--keep-for" in subprocess.check_output([DAEMON, "--help"]))
    service = Service(scratch, daemon_flags=flags)
    service.start_daemon()
    try:
        manifest = {"commit": commit, **populate(service)}
    finally:
        # As after a crash: the latest commits are in the log, and a job is running.
        service.kill_daemon()
        service.stop_pools()
    (scratch / "manifest.json").write_text(json.dumps(manifest, indent=1))
    path = Path(__file__).with_name(f"format-{format_of(service.state)}.tar.xz")
    with tarfile.open(path, "x:xz") as archive:
        for name in ("manifest.json", "state"):
            archive.add(scratch / name, name, filter=kept)
    print(f"made {path}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
