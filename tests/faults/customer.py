"""One user of the fault run, who submits, cancels and deletes, and remembers all they were told."""

import contextlib
import io
import json
import random
from collections import Counter

import numpy as np

from faults import orders
from harness import form, npy_bytes
from samples import integers

LIVE = ("queued", "running")
STATES = (*LIVE, "succeeded", "failed", "cancelled")
FINAL_FIELDS = ("state", "error", "attempts", "workers", "started_at", "finished_at", "outputs")


class Customer:
    """Only one thread acts as them, so what they see is in order."""

    def __init__(self, stage, name, seed):
        self.stage, self.name = stage, name
        self.user = stage.service.user(name)
        self.dice = random.Random(f"{seed} {name}")
        self.orders = {}  # By id: all that were acknowledged.
        self.recent = []
        self.uploads = {}
        self.repeatable = None
        self.requests = 0
        self.tally = Counter()
        self.others = []
        self.stock = orders.Stock(self.dice, self.upload, stage.service.backend)

    def ask(self, statuses, method, path, body=None, headers=None):
        reply = self.stage.ask(self.user, method, path, body, headers)
        assert reply.status in statuses, f"{method} {path}: {reply.status} {reply.body[:500]}"
        return reply

    def see(self, job):
        assert job["labels"]["user"] == self.name, f"saw another's job: {job}"
        assert job["id"] in self.orders, f"saw a job that no reply named: {job}"
        order = self.orders[job["id"]]
        assert not order.deleted, f"a deleted job is back: {job}"
        assert job["labels"] == order.job["labels"], f"not the job that was sent: {job}"
        end = None if job["state"] in LIVE else {key: job[key] for key in FINAL_FIELDS}
        assert order.end in (None, end), f"job {order.id} had ended as {order.end}, and is {job}"
        order.end = end
        return job

    def look_up(self, order, query=""):
        reply = self.ask((200, 404), "GET", f"/v1/jobs/{order.id}{query}")
        assert reply.status == 200, f"job {order.id} has vanished"
        return self.see(reply.json)

    def listing(self, query):
        return [self.see(job) for job in self.stage.every("jobs", self.user, query)]

    # Submitting

    def encode(self, batch, keyed):
        """The body and headers of a request for these orders."""
        self.requests += 1
        for index, order in enumerate(batch):
            labels = {"user": self.name, "request": str(self.requests), "index": str(index)}
            order.job["labels"] = labels | {"note": f"\n{orders.FORGERY}\n"}
        if batch[0].files:
            body, headers = form([("job", batch[0].job), *batch[0].files.items()])
        else:
            jobs = [order.job for order in batch]
            body, headers = json.dumps(jobs if len(jobs) > 1 else jobs[0]).encode(), {}
        # Every user has the same keys, which must not meet.
        return body, headers | ({"Idempotency-Key": f"key-{self.requests}"} if keyed else {})

    def accept(self, batch, jobs):
        assert len(jobs) == len(batch), f"{len(jobs)} jobs came of a request for {len(batch)}"
        for order, job in zip(batch, jobs, strict=True):
            order.id, order.files = job["id"], {}
            assert self.orders.setdefault(order.id, order) is order, f"id {order.id} came twice"
            self.see(job)
        self.recent = (self.recent + batch)[-40:]

    def send_and_leave(self, path, body, headers, share=1):
        """As if the network had failed after that share of the body."""
        self.ask((200,), "GET", "/healthz")
        headers = {**headers, "Authorization": f"Bearer {self.user.token}"}
        with contextlib.suppress(OSError), contextlib.closing(self.user.connect()) as connection:
            part = body[: int(share * len(body))]
            connection.request("POST", path, part, {**headers, "Content-Length": len(body)})

    def submit(self, batch):
        """With a key, which makes it safe to send again. At times nobody reads the first reply."""
        body, headers = self.encode(batch, keyed=True)
        if self.dice.random() < 0.1:
            self.send_and_leave("/v1/jobs", body, headers)
            self.tally["sent again under a key"] += 1
        path = self.dice.choice(["/v1/jobs"] * 9 + ["/v1/jobs?wait=0.05"])
        self.accept(batch, jobs_in(self.ask((201,), "POST", path, body, headers)))
        self.repeatable = (batch, body, headers)

    def submit_bare(self, batch):
        """With no key. If the reply is lost, its labels show that all of it was taken, or none."""
        body, headers = self.encode(batch, keyed=False)
        jobs = []
        while not jobs:
            if reply := self.stage.ask_once(self.user, "POST", "/v1/jobs", body, headers):
                assert reply.status == 201, reply.body
                jobs = jobs_in(reply)
            else:
                jobs = self.stage.every("jobs", self.user, f"&label=request={self.requests}")[::-1]
        self.accept(batch, jobs)

    def send(self, batch):
        self.dice.choice([self.submit, self.submit, self.submit_bare])(batch)

    # What a user does

    def order_one(self):
        self.send([orders.any_order(self.stock)])

    def order_list(self):
        self.send([orders.any_order(self.stock) for _ in range(self.dice.randrange(2, 9))])

    def order_sweep(self):
        self.send([orders.tiny(self.stock) for _ in range(self.dice.randrange(10, 40))])

    def order_by_form(self):
        self.send([orders.with_files(self.stock)])

    def order_dependant(self):
        if parents := [order for order in self.recent if order.is_vector and not order.deleted]:
            parent = self.dice.choice(parents[-3:])
            parent.children.append(child := orders.dependant(parent))
            self.send([child])
            self.tally["dependants"] += 1

    def order_and_fetch(self):
        order = self.dice.choice([orders.tiny, orders.saxpy])(self.stock)
        body, headers = self.encode([order], keyed=True)
        reply = self.ask((200, 503, 504), "POST", "/v1/run?wait=0.1", body, headers)
        job = self.ask((200,), "GET", f"/v1/jobs/{reply.headers['Warpq-Job']}").json
        self.accept([order], [job])
        if reply.status == 200:
            compare(order, "out", reply.array)

    def repeat(self):
        if self.repeatable and not any(order.deleted for order in self.repeatable[0]):
            batch, body, headers = self.repeatable
            jobs = jobs_in(self.ask((201,), "POST", "/v1/jobs", body, headers))
            assert [job["id"] for job in jobs] == [order.id for order in batch], "a key made twins"
            for job in jobs:
                self.see(job)

    def pick(self, among):
        kept = [order for order in among if not order.deleted]
        return self.dice.choice(kept) if kept else None

    def cancel(self):
        if order := self.pick(self.recent[-3:]):
            order.cancelled = True
            self.see(self.ask((200,), "POST", f"/v1/jobs/{order.id}/cancel").json)
            assert order.end, f"job {order.id} outlived its cancel"

    def cancel_last_request(self):
        label = str(self.requests)
        for order in self.recent:
            order.cancelled |= order.job["labels"]["request"] == label
        self.ask((200,), "POST", f"/v1/jobs/cancel?label=request={label}")
        for job in self.listing(f"&label=request={label}"):
            assert job["state"] not in LIVE, f"job {job['id']} outlived its cancel"

    def delete(self, order=None):
        order = order or self.pick(self.recent)
        if not order or (job := self.look_up(order))["state"] in LIVE:
            return
        self.judge(order, job)
        path, epoch = f"/v1/jobs/{order.id}", self.stage.epoch
        statuses = (200, 404, 409) if order.children else (200, 404)
        status = self.ask(statuses, "DELETE", path).status
        assert status != 404 or self.stage.restarted_since(epoch), f"job {order.id} has vanished"
        order.deleted = status != 409
        self.tally["deleted"] += order.deleted

    def browse(self):
        state = self.dice.choice(STATES)
        for job in self.stage.get(f"/v1/jobs?limit=20&state={state}", self.user)["jobs"]:
            assert self.see(job)["state"] == state, job

    def upload(self, content):
        body = npy_bytes(content) if isinstance(content, np.ndarray) else content
        made = self.ask((201,), "POST", "/v1/data", body).json
        self.uploads[made["id"]] = content
        return {"data": made["id"]}

    def upload_more(self):
        array = integers(seed=self.stock.seed(), shape=self.dice.choice([9, 40_000]))
        self.send_and_leave("/v1/data", npy_bytes(array), {}, share=0.9)
        self.upload(array)

    def pry(self):
        """Another's job and data are as unknown as if they did not exist."""
        other = self.dice.choice(self.others)
        data = other.stock.vectors[0][1]
        tries = [
            ("GET", f"/v1/data/{data['data']}/content"),
            ("DELETE", f"/v1/data/{data['data']}"),
        ]
        tries += [("POST", "/v1/jobs", {"op": "reduce", "inputs": {"x": data}})]
        for order in other.recent[-1:]:
            job = f"/v1/jobs/{order.id}"
            tries += [("GET", job), ("GET", f"{job}/outputs/out"), ("DELETE", job)]
            tries += [("POST", f"{job}/cancel")]
            tries += [("POST", "/v1/jobs", {"op": "reduce", "inputs": {"x": {"job": order.id}}})]
        self.ask((404,), *self.dice.choice(tries))
        self.tally["tries at another's"] += 1

    def act(self):
        habits = {self.order_one: 60, self.order_list: 20, self.order_sweep: 5}
        habits |= {self.order_by_form: 8, self.order_dependant: 15, self.order_and_fetch: 4}
        habits |= {self.repeat: 4, self.cancel: 8, self.cancel_last_request: 2, self.delete: 12}
        habits |= {self.browse: 10, self.upload_more: 2, self.pry: 8}
        (action,) = self.dice.choices(list(habits), list(habits.values()))
        with self.stage.noting(f"{self.name}, {action.__name__}"):
            action()

    # Judging

    def judge(self, order, job):
        """Whether what became of the order could have come of it."""
        code = job["error"]["code"] if job["state"] == "failed" else job["state"]
        parent = order.parent
        if parent and not parent.end:
            self.look_up(parent)
        if parent and (parent.end or {}).get("state") != "succeeded":
            allowed = {"dependency_failed"} if parent.end else set()
        else:
            allowed = {order.fails_as or "succeeded"}
        allowed |= {"cancelled"} if order.cancelled else set()
        allowed |= {"worker_lost"} if job["attempts"] >= 3 else set()
        summary = {key: job[key] for key in ("id", "op", "gpus", "error", "attempts")}
        assert code in allowed, f"a job is {code}, and should be one of {allowed}: {summary}"
        if code in ("succeeded", order.fails_as):
            assert order.log_has in job["log"], f"a job lacks its log: {summary}"
        if code == "succeeded":
            self.check_outputs(order, job["outputs"])

    def check_outputs(self, order, outputs):
        assert set(outputs) == set(order.wants), f"job {order.id} has the outputs {set(outputs)}"
        for name, output in outputs.items():
            if "values" in output:
                compare(order, name, np.array(output["values"], output["dtype"]))
            if "values" not in output or int(order.id, 16) % 8 == 0:
                path = f"/v1/jobs/{order.id}/outputs/{name}"
                compare(order, name, self.ask((200,), "GET", path).array)

    def audit(self):
        """Once nothing is live. Returns their jobs."""
        jobs = self.stage.every("jobs", self.user)
        for job in jobs:
            with self.stage.noting(f"{self.name}'s job"):
                self.see(job)
                self.judge(self.orders[job["id"]], job)
        with self.stage.noting(f"{self.name}'s jobs"):
            listed = Counter(job["id"] for job in jobs)
            kept = Counter(order.id for order in self.orders.values() if not order.deleted)
            assert not kept - listed, f"these have vanished: {list(kept - listed)}"
            assert not listed - kept, f"these are too many: {list(listed - kept)}"
        with self.stage.noting(f"{self.name}'s uploads"):
            self.check_uploads()
        return jobs

    def check_uploads(self):
        listed = {item["id"] for item in self.stage.every("data", self.user)}
        assert listed >= set(self.uploads), f"these have vanished: {set(self.uploads) - listed}"
        assert not any(listed & set(other.uploads) for other in self.others), "saw another's"
        # A restart can take the reply to one that was stored.
        assert len(listed) - len(self.uploads) <= self.stage.epoch // 2, "a cut one was kept"
        for data_id, content in self.uploads.items():
            if isinstance(content, np.ndarray):
                stored = self.ask((200,), "GET", f"/v1/data/{data_id}/content").body
                assert np.array_equal(np.load(io.BytesIO(stored)), content), f"{data_id} is wrong"

    def delete_everything(self):
        for collection in ("jobs", "data"):
            for item in self.stage.every(collection, self.user):
                self.ask((200,), "DELETE", f"/v1/{collection}/{item['id']}")


def jobs_in(reply):
    body = reply.json
    return body.get("jobs", [body])


def compare(order, name, got):
    want = np.asarray(order.wants[name]())
    is_right = (got.dtype, got.shape) == (want.dtype, want.shape) and (
        np.allclose(got, want, order.rtol, 0) if order.rtol else np.array_equal(got, want)
    )
    what = order.job.get("op", "steps")
    assert is_right, f"job {order.id} ({what}) has a wrong '{name}': {got!r}, not {want!r}"
