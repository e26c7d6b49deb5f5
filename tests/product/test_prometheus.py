"""What deploy/prometheus and deploy/grafana ask of the daemon, put to a real Prometheus."""

import contextlib
import itertools
import json
import math
import re
import shlex
import shutil
import string
import subprocess
import time
import urllib.request
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from harness import PATIENCE_S, ROOT, Service, until
from mixed_jobs import run_cancels, run_loss, run_successes
from scraping import MANUAL, documented_families, metrics_text
from simulation import simulated

SETTINGS = ROOT / "deploy/prometheus"
GRAFANA = ROOT / "deploy/grafana"
(GROUP,) = yaml.safe_load((SETTINGS / "alerts.yml").read_text())["groups"]
BOARD = json.loads((GRAFANA / "warpq.json").read_text())
PANELS = [panel for panel in BOARD["panels"] if panel["type"] != "row"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]

NEEDS_CARD = re.compile("warpq_gpu_(info|memory|peak)|warpq_kernel_occupancy")
NEEDS_REAL_CARD = re.compile("warpq_gpu_(memory_size|peak)")
SELECTOR = re.compile(r"\b(warpq_\w+|up\b)(\{[^}]*\})?")


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the PATH")


def promtool(*arguments, stdin=None):
    command = [program("promtool"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=SETTINGS)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    def __init__(self, service, address):
        self.service = service
        self.address = address
        self.instance = urlsplit(service.url).netloc

    def get(self, path, **query):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://{self.address}/api/v1/{path}?{urlencode(query)}"
        try:
            with opener.open(url, timeout=PATIENCE_S) as reply:
                return json.load(reply)["data"]
        except HTTPError as refusal:
            pytest.fail(f"{query}: {refusal.read()}")

    def expand(self, query, **chosen):
        """As Grafana fills in its variables. Here every window spans the whole test."""
        listed = BOARD["templating"]["list"]
        values = {v["name"]: v["allValue"] for v in listed if v.get("includeAll")}
        values |= {"instance": self.instance, "__rate_interval": "20m", "__range": "1h"}
        return string.Template(query).substitute(values | chosen)

    def values(self, query, **more):
        rows = self.get("query", query=query, **more)["result"]
        return [value for row in rows if math.isfinite(value := float(row["value"][1]))]

    def await_scrape(self):
        """Returns the time of a scrape that began after this call."""
        query = f"timestamp(warpq_build_info) > {time.time()}"
        return until(lambda: self.values(query), "a scrape")[0]

    def without_data(self, queries, **chosen):
        at = self.await_scrape()
        return {q for q in queries if not self.values(self.expand(q, **chosen), time=at)}

    def options(self, name, **chosen):
        (query,) = (v["query"] for v in BOARD["templating"]["list"] if v["name"] == name)
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        return self.get(f"label/{label}/values", **{"match[]": self.expand(selector, **chosen)})

    def alerts(self):
        return {alert["labels"]["alertname"]: alert for alert in self.get("alerts")["alerts"]}


@contextlib.contextmanager
def scraped(service):
    """By the shipped settings, but for the daemon's port and the intervals."""
    folder = shutil.copytree(SETTINGS, service.folder / "prometheus")
    settings = folder / "prometheus.yml"
    text = settings.read_text().replace("interval: 15s", "interval: 500ms")
    settings.write_text(text.replace("localhost:7700", urlsplit(service.url).netloc))
    assert "localhost" not in settings.read_text()
    command = [program("prometheus"), f"--config.file={settings}"]
    command += [f"--storage.tsdb.path={folder}/data", "--web.listen-address=127.0.0.1:0"]
    process = service.spawn(command)

    def address():
        log = service.log.read_text()
        assert process.poll() is None, log
        listening = re.search(r'"Listening on".* address=(127\.0\.0\.1:\d+)', log)
        return "ready to receive web requests" in log and listening

    try:
        yield Prometheus(service, until(address, "Prometheus")[1])
    finally:
        process.terminate()
        process.wait(PATIENCE_S)


@pytest.fixture(scope="module")
def prometheus(backend, tmp_path_factory):
    """It has seen each kernel twice, as a rate needs, and at least three deaths on one device."""
    program("prometheus")
    folder = tmp_path_factory.mktemp("scraped")
    with Service(folder, backend) as service, scraped(service) as prometheus:
        service.start_pool(2)
        prometheus.await_scrape()
        run_cancels(service)
        for _ in range(2):
            run_loss(service)
            run_successes(service)
            prometheus.await_scrape()
        yield prometheus


@pytest.mark.parametrize(
    "command",
    ["check config prometheus.yml", "check rules alerts.yml", "test rules alerts_test.yml"],
)
def test_promtool_passes_the_settings(command):
    promtool(*command.split())


def test_the_manuals_set_up_copies_all_that_prometheus_needs(tmp_path):
    (block,) = re.findall(r"```sh root\n(.*?)```", MANUAL.read_text(), re.S)
    (copy,) = (line for line in block.splitlines() if "/etc/prometheus/" in line)
    subprocess.run(
        shlex.split(copy.replace("/etc/prometheus", str(tmp_path))), cwd=ROOT, check=True
    )
    promtool("check", "config", tmp_path / "prometheus.yml")


def test_promtool_passes_the_metrics(prometheus):
    promtool("check", "metrics", stdin=metrics_text(prometheus.service))


def test_every_alert_has_advice_a_test_and_a_row_in_the_manual():
    names = {rule["alert"] for rule in GROUP["rules"]}
    tests = yaml.safe_load((SETTINGS / "alerts_test.yml").read_text())["tests"]
    assert {test["name"] for test in tests} == names
    assert all(set(rule["annotations"]) == {"summary", "description"} for rule in GROUP["rules"])
    rows = re.findall(r"^\| `(Warpq\w+)` \| (\w+) \|", MANUAL.read_text(), re.M)
    assert rows == [(rule["alert"], rule["labels"]["severity"]) for rule in GROUP["rules"]]


def test_the_rules_run_and_all_that_they_select_is_there(prometheus):
    (group,) = prometheus.get("rules")["groups"]
    health = {rule["name"]: rule["health"] for rule in group["rules"]}
    assert health == {rule["alert"]: "ok" for rule in GROUP["rules"]}
    selectors = {found[0] for rule in GROUP["rules"] for found in SELECTOR.finditer(rule["expr"])}
    assert selectors and not prometheus.without_data(selectors)


def test_the_first_failure_of_the_service_and_its_crashes_raise_alerts(prometheus):
    wanted = {"WarpqServiceFailsJobs", "WarpqExecutorsRestarting"}
    alerts = until(lambda: wanted <= set(found := prometheus.alerts()) and found, "the alerts")
    assert alerts["WarpqServiceFailsJobs"]["state"] == "firing"
    assert "worker_lost" in alerts["WarpqServiceFailsJobs"]["annotations"]["summary"]
    host = prometheus.service.workers()[0]["host"]
    assert host in alerts["WarpqExecutorsRestarting"]["annotations"]["summary"]


def test_the_dashboards_variables_offer_the_daemon_and_its_devices(prometheus):
    worker = prometheus.service.workers()[0]
    gpu = worker["gpu"]["uuid"] if worker["gpu"] else "cpu"
    assert prometheus.options("instance") == [prometheus.instance]
    assert worker["host"] in prometheus.options("host")
    assert gpu in prometheus.options("gpu", host=worker["host"])
    assert not prometheus.options("gpu", host="elsewhere")
    narrowed = {query for query in QUERIES if "$host" in query}
    for chosen in {"host": "elsewhere"}, {"gpu": "another"}:
        assert prometheus.without_data(narrowed, **chosen) == narrowed


def test_every_query_of_the_dashboard_has_data(prometheus):
    service = prometheus.service
    if service.backend == "cuda":
        assert not prometheus.without_data(QUERIES)
        return
    assert prometheus.without_data(QUERIES) == set(filter(NEEDS_CARD.search, QUERIES))
    with simulated(service, gpus=2):
        service.run({"op": "saxpy", "inputs": {"x": [1], "y": [2]}})
        assert prometheus.without_data(QUERIES) == set(filter(NEEDS_REAL_CARD.search, QUERIES))


def test_the_dashboard_names_only_metrics_and_labels_that_exist():
    """test_counters.py holds the manual's table to what the daemon exports."""
    known = {name: family.labels for name, family in documented_families().items()}
    known |= {f"{name}_bucket": labels | {"le"} for name, labels in known.items()}
    known["up"] = {"job"}
    for target in (target for panel in PANELS for target in panel["targets"]):
        query, at_hand = target["expr"], set()
        for name, matchers in SELECTOR.findall(query):
            assert set(re.findall(r"(\w+)=", matchers)) - {"instance"} <= known[name], query
            assert ("$host" in matchers) == ("$gpu" in matchers) == ("host" in known[name]), query
            at_hand |= known[name]
        groups = re.findall(r"\b(?:by|on|group_left) \(([^)]*)\)", query)
        legend = re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))
        assert set(re.findall(r"\w+", " ".join(groups + legend))) <= at_hand, query


def test_the_panels_are_described_and_tile_the_page():
    assert all(p["description"] and p["datasource"]["uid"] == "${datasource}" for p in PANELS)
    assert len({panel["id"] for panel in BOARD["panels"]}) == len(BOARD["panels"])
    cells = sorted(
        (y, x)
        for at in (panel["gridPos"] for panel in BOARD["panels"])
        for y in range(at["y"], at["y"] + at["h"])
        for x in range(at["x"], at["x"] + at["w"])
    )
    assert cells == list(itertools.product(range(cells[-1][0] + 1), range(24)))


def test_grafana_is_told_the_scrape_interval():
    sources = yaml.safe_load((GRAFANA / "provisioning/datasources/warpq.yml").read_text())
    interval = yaml.safe_load((SETTINGS / "prometheus.yml").read_text())["global"][
        "scrape_interval"
    ]
    assert [source["jsonData"]["timeInterval"] for source in sources["datasources"]] == [interval]
