"""A fault run from start to verdict. The seed fixes its plan, but not how the processes race."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from faults import leftovers
from faults.customer import STATES, Customer
from faults.havoc import Havoc, deal, faults_of
from faults.stage import Stage
from harness import until
from scraping import scrape, total

USERS = ("ann", "bob", "cho")
MOST_FINDINGS = 30


class Plan(NamedTuple):
    jobs: int
    is_long: bool
    seed: int = 0


SHORT = Plan(600, is_long=False)
LONG = Plan(10_000, is_long=True)


class Trial:
    def __init__(self, service, plan):
        self.service, self.plan = service, plan
        self.stage = Stage(service)
        self.began = time.monotonic()
        self.over = False
        self.customers = [Customer(self.stage, name, plan.seed) for name in (*USERS, "dee")]
        for customer in self.customers:
            customer.others = [other for other in self.customers if other is not customer]
        *self.crowd, baiter = self.customers
        self.dice = random.Random(plan.seed)
        self.havoc = Havoc(self.stage, self.dice, baiter)

    def say(self, text):
        print(f"{time.monotonic() - self.began:6.1f} s  {text}", flush=True)

    def prepare(self):
        self.say(f"--fault-seed {self.plan.seed}")
        self.daemon_descriptors = leftovers.descriptors(self.service.daemon.pid)
        self.card_mebibytes = leftovers.card_mebibytes() if self.service.backend == "cuda" else 0
        workers = self.stage.start_pools()
        self.rank_descriptors = max(leftovers.descriptors(w["pid"]).total() for w in workers)
        if self.service.backend == "cuda":
            assert not workers[0]["user_code_off"], workers[0]["user_code_off"]
        iterations = self.havoc.calibrate()
        for customer in self.crowd:
            customer.stock.slow_iterations = iterations

    def is_hopeless(self):
        return self.over or len(self.stage.findings) >= MOST_FINDINGS

    def work(self, customer, jobs):
        while len(customer.orders) < jobs and not self.is_hopeless():
            customer.act()

    def await_backlog(self, most, at_work=()):
        """Whatever the machine's speed, the faults are thus spread over the jobs."""

        def is_short():
            self.stage.mend_pools()
            time.sleep(0.03)
            return all(work.done() for work in at_work) and self.stage.live_jobs() <= most

        try:
            until(is_short, "jobs to end")
        except AssertionError as failure:
            live = self.stage.get("/v1/jobs?state=running")["jobs"][:5]
            live += self.stage.get("/v1/jobs?state=queued")["jobs"][-5:]
            raise AssertionError(f"{failure}\n{live}\n{self.stage.workers()}") from None
        for work in at_work:
            work.result()

    def storm(self):
        """In each round the users order their share of the jobs, and a fault comes amid that."""
        faults = deal(self.dice, self.service.backend, self.plan.is_long)
        delays = [self.dice.uniform(0, 0.05) for _ in faults]
        share = self.plan.jobs / len(faults)
        with ThreadPoolExecutor(len(self.crowd)) as threads:
            try:
                for index, (fault, delay) in enumerate(zip(faults, delays, strict=True), 1):
                    each = index * share / len(self.crowd)
                    self.havoc.aim(fault)  # So that it can strike while the requests still come.
                    at_work = [threads.submit(self.work, c, each) for c in self.crowd]
                    time.sleep(delay)
                    self.havoc.strike(fault)
                    self.say(f"{index:2} of {len(faults)}: {fault}")
                    self.await_backlog(2 * share, at_work)
                    if self.is_hopeless():
                        break
            finally:
                self.over = True
                self.stage.up.set()
        self.await_backlog(0)
        self.havoc.finish()
        self.await_backlog(0)

    def check_faults(self):
        hits, strikes = self.havoc.hits, self.havoc.strikes
        faults = faults_of(self.service.backend)
        self.say("hit a running job: " + ", ".join(f"{f} {hits[f]}/{strikes[f]}" for f in faults))
        assert all(hits[fault] for fault in faults), "some kind of fault never hit a job"

    def check_outcomes(self):
        """A service could not pass by failing everything."""
        ends = [o.end for c in self.customers for o in c.orders.values() if o.end]
        codes = Counter(end["error"]["code"] if end["error"] else end["state"] for end in ends)
        again = sum(end["attempts"] > 1 for end in ends)
        self.say(f"{len(ends)} jobs: {dict(codes.most_common())}; {again} were started again")
        tally = sum((customer.tally for customer in self.customers), Counter())
        self.say(f"users: {dict(tally)}; {self.stage.lost_replies} replies lost to restarts")
        assert len(ends) >= self.plan.jobs, f"only {len(ends)} jobs ended"
        assert codes["worker_lost"] <= 3 + len(ends) // 200, codes
        assert codes["succeeded"] >= 0.7 * len(ends), codes
        assert again, "no job was started again"

    def check_counts(self, user, jobs):
        def check(query, matching):
            counts = self.stage.get(f"/v1/jobs?limit=1{query}", user)["counts"]
            sums = {state: sum(job["state"] == state for job in matching) for state in STATES}
            assert counts == sums, f"the counts of '{query}' are {counts}, not {sums}"

        check("", jobs)
        for op in {job["op"] for job in jobs} - {None}:
            check(f"&op={op}", [job for job in jobs if job["op"] == op])
        for index in "01":
            check(f"&label=index={index}", [j for j in jobs if j["labels"]["index"] == index])

    def check_metrics(self, jobs):
        samples = scrape(self.service)
        gauges = Counter({state: total(samples, "jobs", state=state) for state in STATES})
        assert gauges == Counter(job["state"] for job in jobs), f"/metrics counts {gauges}"

    def check_jobs(self):
        everyones = []
        for customer in self.customers:
            everyones += (jobs := customer.audit())
            self.check(self.check_counts, customer.user, jobs)
        self.check(self.check_counts, self.service, everyones)
        self.check(self.check_metrics, everyones)

    def check(self, function, *arguments):
        with self.stage.noting(function.__name__):
            function(*arguments)

    def check_folder(self, grace_s=leftovers.GRACE_S):
        self.check(leftovers.check_incoming, self.service, grace_s)
        self.check(leftovers.check_arrays, self.service, grace_s)
        self.check(leftovers.check_database, self.service)

    def check_log(self):
        job_ids = {job_id for customer in self.customers for job_id in customer.orders}
        tokens = [self.service.token] + [customer.user.token for customer in self.customers]
        leftovers.check_log(self.service, job_ids, tokens)

    def check_only_the_daemon_is_left(self):
        daemon = self.service.daemon.pid
        self.stage.stop_pools()
        leftovers.assert_none(lambda: self.stage.processes() - {daemon}, "processes")
        leftovers.assert_none(
            lambda: leftovers.descriptors(daemon) - self.daemon_descriptors,
            "descriptors that the daemon did not have at the start",
        )

    def check_card(self):
        # A context takes some hundreds.
        most = self.card_mebibytes + 64
        leftovers.assert_none(lambda: max(leftovers.card_mebibytes() - most, 0), "MiB of the card")
        self.say(f"the card holds {leftovers.card_mebibytes()} MiB, and held {self.card_mebibytes}")

    def judge(self):
        workers = self.stage.settle()
        self.check(self.check_faults)
        self.check_jobs()
        self.check(self.check_outcomes)
        self.check_folder()
        for customer in self.customers:
            self.check(customer.delete_everything)
        self.check(leftovers.check_no_rows, self.service)
        self.check(leftovers.check_arrays, self.service)
        self.check(leftovers.check_database, self.service)
        self.check(leftovers.check_workers, self.stage, workers, self.rank_descriptors)
        self.check(self.check_only_the_daemon_is_left)
        self.check(self.check_log)
        if self.service.backend == "cuda":
            self.check(self.check_card)
        self.say(f"{len(self.stage.findings)} findings")
