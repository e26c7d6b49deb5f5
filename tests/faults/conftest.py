"""The fault run's command line."""

import random

import pytest

from faults.trial import LONG, SHORT


def pytest_addoption(parser):
    group = parser.getgroup("the fault run")
    group.addoption("--long-faults", action="store_true", help="10,000 jobs and some 70 faults")
    group.addoption("--fault-jobs", type=int, help="another number of jobs")
    group.addoption("--fault-seed", type=int, help="repeats a run's plan [a new one]")


@pytest.fixture
def plan(request):
    option = request.config.getoption
    plan = LONG if option("long_faults") else SHORT
    seed = option("fault_seed")
    return plan._replace(
        jobs=option("fault_jobs") or plan.jobs,
        seed=random.randrange(10**9) if seed is None else seed,
    )
