"""Several users' jobs, while the daemon, ranks and executors are killed and frozen at random."""

import re

import pytest

from faults import leftovers, orders
from faults.trial import MOST_FINDINGS, SHORT, Trial


def report(service, findings):
    """The log's end, and then each finding with the lines about the jobs that it names."""
    lines = service.log.read_text(errors="replace").splitlines()
    print(*lines[-25:], sep="\n")
    for finding in findings[:MOST_FINDINGS]:
        names = re.findall(r"[0-9a-f]{24}", finding)[:3]
        told = [line for line in lines if any(f"job {name}" in line for name in names)]
        print(f"FINDING {finding}", *told[-8:], sep="\n    ")


def test_every_job_ends_once_and_rightly_and_nothing_is_left(service, plan):
    trial = Trial(service, plan)
    try:
        trial.prepare()
        trial.storm()
        trial.judge()
        if trial.stage.findings:
            pytest.fail(f"see the findings; --fault-seed {plan.seed}", pytrace=False)
    except BaseException:
        report(service, trial.stage.findings)
        raise
    finally:
        trial.stage.close()


def test_the_checks_notice_what_they_are_for(daemon):
    """Each harm is done behind the user's back, and must be found."""
    daemon.start_pool(1)
    trial = Trial(daemon, SHORT)
    ann = trial.crowd[0]
    batch = [orders.saxpy(ann.stock) for _ in range(4)]
    ann.submit(batch)
    spoilt, _, changed, unfailing = [ann.look_up(order, "?wait=120") for order in batch]
    trial.check_jobs()
    trial.check_folder()
    trial.check(trial.check_log)
    assert not trial.stage.findings

    with (daemon.state / "arrays" / f"{spoilt['outputs']['out']['data']}.npy").open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"\xff" * 4)
    daemon.expect(200, "DELETE", f"/v1/jobs/{batch[1].id}")
    batch[2].end = {**batch[2].end, "state": "cancelled"}
    batch[3].fails_as = "timeout"
    twin = ann.user.run(batch[0].job)
    (daemon.state / "incoming" / "stray").touch()
    (daemon.state / "arrays" / "stray.npy").touch()
    with daemon.log.open("a") as log:
        print(orders.FORGERY, file=log)

    trial.check_jobs()
    trial.check_folder(grace_s=0)
    trial.check(trial.check_log)
    findings = "\n".join(trial.stage.findings)
    for words in (
        f"job {spoilt['id']} (saxpy) has a wrong 'out'",
        f"these have vanished: ['{batch[1].id}']",
        f"job {changed['id']} had ended as",
        f"should be one of {{'timeout'}}: {{'id': '{unfailing['id']}'",
        f"no reply named: {{'id': '{twin['id']}'",
        "left in incoming/: ['stray']",
        "not in the catalogue: {'stray'}",
        "forged: ",
    ):
        assert words in findings
    with pytest.raises(AssertionError, match="rows"):
        leftovers.check_no_rows(daemon)
