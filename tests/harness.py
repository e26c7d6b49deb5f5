"""Runs the shipped programs on loopback, for the end-to-end tests and the benchmarks."""

import contextlib
import functools
import http.client
import io
import json
import os
import signal
import struct
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("WARPQ_BUILD", ROOT / "build")).resolve() / "bin"
DAEMON = Path(os.environ.get("WARPQ_DAEMON", BIN / "warpqd")).resolve()
PATIENCE_S = 120
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe"]
# Open MPI leaks by design, so only the daemon is checked for leaks.
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}


@functools.cache
def gpu_count():
    return int(subprocess.check_output([BIN / "warpq-worker", "--count-gpus"]))


def until(condition, what="a condition"):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return found


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def process_tree(pid):
    """It and all its descendants."""
    children = (path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(p for some in children for child in some for p in process_tree(int(child)))]


def freeze(worker):
    """A frozen executor stands for a kernel that never ends."""
    os.kill(worker["executor_pid"], signal.SIGSTOP)


def thaw(worker):
    os.kill(worker["executor_pid"], signal.SIGCONT)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version=version)
    return file.getvalue()


def form(fields, boundary=None):
    """A body and its headers, from (name, value) pairs. A value that is bytes is sent as a file."""
    boundary = boundary or os.urandom(12).hex()
    body = bytearray()
    for name, value in fields:
        is_file = isinstance(value, bytes)
        text = value if isinstance(value, str | bytes) else json.dumps(value)
        body += f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"'.encode()
        body += b'; filename="f"\r\n\r\n' + text if is_file else b"\r\n\r\n" + text.encode()
        body += b"\r\n"
    body += f"--{boundary}--\r\n".encode()
    return bytes(body), {"Content-Type": f"multipart/form-data; boundary={boundary}"}


def frame(head, blob=b""):
    """A message between a worker and the daemon."""
    text = json.dumps(head).encode()
    return struct.pack("<II", len(text), len(blob)) + text + blob


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        def refuse(word):
            raise ValueError(f"{word} is not JSON")

        return json.loads(self.body, parse_constant=refuse)

    @property
    def array(self):
        assert self.status == 200, self.body
        return np.load(io.BytesIO(self.body))


class Service:
    """One daemon with its state folder, and the pools that serve it."""

    def __init__(self, folder, backend="cpu", daemon_flags=()):
        self.folder = Path(folder)
        self.state = self.folder / "state"
        self.log = self.folder / "log"
        self.backend = backend
        self.daemon_flags = daemon_flags
        self.daemon = None
        self.pools = []
        self.pids = set()

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.start_daemon()
        return self

    def __exit__(self, *failure):
        self.stop_pools()
        self.daemon.terminate()
        code = self.daemon.wait(PATIENCE_S)
        log = self.log.read_text(errors="replace")
        print(log[-6000:] if failure[0] or code else "", end="")
        assert code == 0, "the daemon did not stop cleanly"
        assert "Sanitizer:" not in log and "runtime error:" not in log, log[-6000:]

    def spawn(self, command, env=None):
        with self.log.open("a") as log:
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env
            )

    def start_daemon(self, wrapper=()):
        access = self.state / "client.json"
        access.unlink(missing_ok=True)
        flags = ["--state", self.state, "--listen", "127.0.0.1:0", *self.daemon_flags]
        self.daemon = self.spawn([*wrapper, DAEMON, *flags])
        until(lambda: access.exists() or self.daemon.poll() is not None, "the daemon")
        assert access.exists(), self.log.read_text()
        self.attach()

    def attach(self):
        access = json.loads((self.state / "client.json").read_text())
        self.url, self.token = access["url"], access["token"]

    def worker_access(self):
        return json.loads((self.state / "worker.json").read_text())

    def user(self, name, role="user"):
        """The service as the holder of a new token sees it."""
        return User(self, self.expect(201, "POST", "/v1/tokens", {"user": name, "role": role}))

    def kill_daemon(self):
        self.daemon.kill()
        self.daemon.wait()

    def start_pool(self, ranks, *flags, backend=None, wrapper=(), env=None, share_gpu=True):
        """Returns the new pool's workers, once all can take jobs."""
        command = [*MPIRUN, "-np", str(ranks), *wrapper, BIN / "warpq-worker"]
        command += ["--frozen-after", "3600"]  # See `freeze`.
        command += ["--backend", backend or self.backend, *flags] + ["--share-gpu"] * share_gpu
        if "--access" not in flags:
            command += ["--state", self.state]
        if (backend or self.backend) == "cpu":
            # Else mpirun sleeps for two seconds after its ranks have gone.
            env = {"OMPI_MCA_odls_base_sigkill_timeout": "0", **(env or {})}
        return self.launch_pool(command, ranks, env)

    def launch_pool(self, command, ranks, env=None):
        """The same, from a whole command line."""
        known = {worker["pool"] for worker in self.workers()}
        pool = self.spawn(command, {**os.environ, **NO_LEAK_CHECK, **(env or {})})
        self.pools.append(pool)

        def arrived():
            assert pool.poll() is None, self.log.read_text()
            new = [w for w in self.workers() if w["pool"] not in known and w["executor_pid"]]
            return len(new) == ranks and new

        workers = until(arrived, "the pool")
        self.pids.update(worker["pid"] for worker in workers)
        return workers

    def stop_pools(self):
        for pid in filter(is_alive, self.pids):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
                os.kill(pid, signal.SIGCONT)
        for pool in self.pools:
            try:
                pool.wait(30)
            except subprocess.TimeoutExpired:
                pool.terminate()
                pool.wait(PATIENCE_S)
        self.pools, self.pids = [], set()

    def connect(self):
        return http.client.HTTPConnection(
            urlsplit(self.url).netloc, timeout=5 * PATIENCE_S, blocksize=1 << 20
        )

    def request(self, method, path, body=None, headers=None):
        """A header given as None is left out."""
        if isinstance(body, dict | list):
            body = json.dumps(body)
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body, {k: v for k, v in headers.items() if v})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def post_form(self, path, fields, headers=None):
        body, its_headers = form(fields)
        return self.request("POST", path, body, {**its_headers, **(headers or {})})

    def curl(self, path, *arguments):
        """The body of a reply that must be a success."""
        command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", *arguments]
        command += ["-H", f"Authorization: Bearer {self.token}", self.url + path]
        done = subprocess.run(command, capture_output=True, timeout=PATIENCE_S, check=False)
        assert done.returncode == 0, (done.stdout, done.stderr)
        return done.stdout

    def expect(self, status, method, path, body=None):
        reply = self.request(method, path, body)
        assert reply.status == status, reply.body
        return reply.json

    def get(self, path):
        return self.expect(200, "GET", path)

    def workers(self):
        return self.get("/v1/workers")["workers"]

    def settled_workers(self, count):
        def settled():
            workers = self.workers()
            return [w["state"] for w in workers] == ["idle"] * count and workers

        return until(settled, "idle workers")

    def upload(self, content):
        """Takes an array, a file's bytes or an open file. Returns an input that names it."""
        body = npy_bytes(content) if isinstance(content, np.ndarray | np.generic) else content
        return {"data": self.expect(201, "POST", "/v1/data", body)["id"]}

    def submit(self, job):
        return self.expect(201, "POST", "/v1/jobs", job)["id"]

    def submit_all(self, jobs):
        return [job["id"] for job in self.expect(201, "POST", "/v1/jobs", jobs)["jobs"]]

    def run_all(self, jobs):
        ended = self.finish(jobs)["jobs"]
        assert not (failed := [job for job in ended if job["state"] != "succeeded"]), failed[0]
        return ended

    def spans(self, job, category):
        """From its trace: when that stage was at work, in Unix microseconds."""
        trace = self.get(f"/v1/jobs/{job['id']}/trace")
        origin = trace["otherData"]["origin_unix_us"]
        events = (event for event in trace["traceEvents"] if event.get("cat") == category)
        return [(origin + event["ts"], origin + event["ts"] + event["dur"]) for event in events]

    def job(self, job_id):
        return self.get(f"/v1/jobs/{job_id}")

    def await_start(self, job_id):
        until(lambda: self.job(job_id)["state"] == "running", "the job to start")
        return job_id

    def wait(self, job_id):
        return self.get(f"/v1/jobs/{job_id}?wait={PATIENCE_S}")

    def finish(self, job):
        return self.expect(201, "POST", f"/v1/jobs?wait={PATIENCE_S}", job)

    def run(self, job):
        ended = self.finish(job)
        assert ended["state"] == "succeeded", ended
        return ended

    def download(self, path):
        return self.request("GET", path).array

    def output(self, job, name="out"):
        return self.download(f"/v1/jobs/{job['id']}/outputs/{name}")

    def compute(self, op, params=None, gpus=1, **inputs):
        """Runs one op on arrays or inputs, and returns its result as an array."""
        inputs = {k: v if isinstance(v, dict | list) else self.upload(v) for k, v in inputs.items()}
        return self.output(self.run({"op": op, "params": params, "inputs": inputs, "gpus": gpus}))

    def files(self):
        return sorted(p.name for d in ("arrays", "incoming") for p in (self.state / d).iterdir())


class User(Service):
    """Makes requests with a token of its own. All else is the service's, also after a restart."""

    def __init__(self, service, made):
        self.service = service
        self.name, self.token, self.token_id = made["user"], made["token"], made["id"]

    def __getattr__(self, name):
        return getattr(self.service, name)
