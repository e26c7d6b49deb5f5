"""With --no-auth, other sites' pages must not get at the daemon through a browser."""

import pytest

from clients import refusal
from harness import Service
from plain_jobs import SUM


@pytest.fixture(scope="module")
def unlocked(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("origins"), daemon_flags=["--no-auth"]) as service:
        yield service


FOREIGN_HOSTS = ["evil.example", "localhost.evil.example:7700", "127.0.0.1.evil.example", "[::2]"]
FOREIGN_HOSTS += ["128.0.0.1", "localhost:7700@evil.example", "[::1", "[::1]x", "x" * 300]
FOREIGN_ORIGINS = ["null", "http://evil.example:7700", "http://localhost:3000", "http://localhost"]
FOREIGN_ORIGINS += ["https://localhost:7700", "http://localhost:77000", "file://"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("Host", host) for host in FOREIGN_HOSTS]
    + [("Origin", origin) for origin in FOREIGN_ORIGINS]
    + [("Sec-Fetch-Site", "cross-site"), ("Sec-Fetch-Site", "same-site")],
    ids=lambda text: text[:30],
)
def test_a_foreign_request_is_refused_with_the_reason(unlocked, name, value):
    headers = {"Host": "localhost:7700", name: value}
    for method, path, body in [("POST", "/v1/jobs", SUM), ("GET", "/metrics", None)]:
        message = refusal(unlocked.request(method, path, body, headers), 403)
        assert name in message and "--no-auth" in message
    assert unlocked.get("/v1/jobs")["jobs"] == []


@pytest.mark.parametrize("host", ["localhost", "LocalHost:9000", "127.8.9.10:1", "[::1]:9000"])
def test_this_machine_is_served_at_any_port_as_through_a_tunnel(unlocked, host):
    own_page = {"Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    for headers in ({}, own_page, {"Sec-Fetch-Site": "none"}):
        reply = unlocked.request("GET", "/v1/jobs", None, {"Host": host, **headers})
        assert reply.status == 200


def test_another_sites_link_leads_only_to_public_pages(unlocked):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert unlocked.request("GET", "/healthz", None, link).status == 200
    assert unlocked.request("GET", "/v1/jobs", None, link).status == 403


def test_with_tokens_any_host_and_origin_will_do(empty):
    headers = {"Host": "gpus.example", "Origin": "https://notebook.example"}
    assert empty.request("GET", "/v1/jobs", None, headers).status == 200
