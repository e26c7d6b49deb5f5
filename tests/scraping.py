"""Reads /metrics as Prometheus would."""

import re
from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from harness import ROOT

MANUAL = ROOT / "docs/monitoring.md"


def metrics_text(service):
    reply = service.request("GET", "/metrics", headers={"Authorization": None})
    assert reply.headers["Content-Type"].startswith("text/plain")
    return reply.body.decode()


def scrape(service):
    families = text_string_to_metric_families(metrics_text(service))
    return [sample for family in families for sample in family.samples]


def total(samples, name, **labels):
    return sum(
        s.value for s in samples if s.name == f"warpq_{name}" and labels.items() <= s.labels.items()
    )


def documented_families():
    """Each one's `type` and `labels`, by its name."""
    row = r"^\| `(\w+)` \| (counter|gauge|histogram) \|([^|]*)\|"
    return {
        f"warpq_{name}": SimpleNamespace(type=kind, labels=set(re.findall(r"\w+", labels)))
        for name, kind, labels in re.findall(row, MANUAL.read_text(), re.M)
    }
