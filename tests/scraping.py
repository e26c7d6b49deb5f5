"""Reads /metrics as Prometheus would."""

from prometheus_client.parser import text_string_to_metric_families


def scrape(service):
    reply = service.request("GET", "/metrics", headers={"Authorization": None})
    assert reply.headers["Content-Type"].startswith("text/plain")
    return [
        s for family in text_string_to_metric_families(reply.body.decode()) for s in family.samples
    ]


def total(samples, name, **labels):
    return sum(
        s.value for s in samples if s.name == f"warpq_{name}" and labels.items() <= s.labels.items()
    )
