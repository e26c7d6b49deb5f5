"""HTTPS. The tests of limits, of slow clients and of stopping run over it too."""

import json
import os
import signal
import socket
import ssl
import subprocess
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from clients import UNCHECKED, Client, Secure, address_of, make_certificate, openssl
from harness import BIN, NO_LEAK_CHECK, PATIENCE_S, Service, until
from plain_jobs import SUM
from usage import cpu_seconds


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with Secure(tmp_path_factory.mktemp("tls"), kind="rsa:2048") as service:
        service.start_pool(1)
        yield service


def test_jobs_uploads_forms_and_downloads_work(secure):
    assert secure.url.startswith("https://127.0.0.1:")
    assert secure.run(SUM)["outputs"]["out"]["values"] == 6
    x = np.random.default_rng(0).random(1_300_001)
    assert_array_equal(secure.compute("sort", x=x), np.sort(x))
    np.save(path := secure.folder / "x.npy", x)
    form = ["-F", "op=reduce", "-F", "how=max", "-F", f"x=@{path}", "--cacert", secure.cert]
    assert json.loads(secure.curl("/v1/run?format=json", *form))["values"] == x.max()


def test_requests_that_share_a_record_are_all_answered(secure):
    """The second lies inside the TLS library while the first waits."""
    body = json.dumps({**SUM, "labels": {"a": "b" * 1000}}).encode().ljust(9000)
    head = f"POST /v1/jobs?wait=60 HTTP/1.1\r\nAuthorization: Bearer {secure.token}\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body
    with Client(secure) as client:
        client.socket.sendall(8 * request + b"GET /healthz HTTP/1.0\r\n\r\n")
        replies = client.socket.makefile("rb").read()
    assert replies.count(b'"state":"succeeded"') == 8 and b'"status":"ok"' in replies


@pytest.mark.parametrize(("version", "works"), [("1_1", False), ("1_2", True), ("1_3", True)])
def test_tls_1_2_is_the_oldest(secure, version, works):
    command = ["openssl", "s_client", "-connect", "{}:{}".format(*address_of(secure))]
    command += [f"-tls{version}", "-cipher", "DEFAULT:@SECLEVEL=0"]
    done = subprocess.run(command, input=b"", capture_output=True, timeout=PATIENCE_S, check=False)
    assert (b"BEGIN CERTIFICATE" in done.stdout) == works


def test_plain_http_is_told_to_use_https(secure):
    with socket.create_connection(address_of(secure)) as plain:
        plain.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        reply = plain.recv(4096)
    assert reply.startswith(b"HTTP/1.1 400") and b"https://" in reply


@pytest.mark.parametrize("sent", [3, None], ids=["in its hello", "after its hello"])
def test_a_handshake_that_stalls_costs_no_cpu_and_is_ended(tmp_path, sent):
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        UNCHECKED.wrap_bio(ssl.MemoryBIO(), hello).do_handshake()
    with Secure(tmp_path, ["--client-timeout", "1"]) as service:
        before, began = cpu_seconds(service.daemon.pid), time.monotonic()
        with socket.create_connection(address_of(service), PATIENCE_S) as stalled:
            stalled.sendall(hello.read()[:sent])
            while stalled.recv(4096):
                pass
        assert cpu_seconds(service.daemon.pid) - before < 0.1 * (time.monotonic() - began)


def test_sighup_takes_a_renewed_certificate_but_not_a_broken_one(tmp_path):
    with Secure(tmp_path) as service, Client(service) as old:

        def is_serving_the_file():
            return ssl.get_server_certificate(address_of(service)) == service.cert.read_text()

        make_certificate(tmp_path)
        assert not is_serving_the_file()
        service.daemon.send_signal(signal.SIGHUP)
        until(is_serving_the_file, "the new certificate")
        assert old.ask("/v1/ops").status == 200

        service.key.write_text("half written")
        service.daemon.send_signal(signal.SIGHUP)
        until(lambda: "keeping the certificate in use" in service.log.read_text(), "the error")
        assert service.get("/v1/ops")


def test_the_url_has_a_name_that_the_certificate_has(tmp_path):
    with Secure(tmp_path, names="DNS:localhost") as service:
        assert service.url.startswith("https://localhost:") and service.get("/v1/ops")


@pytest.mark.parametrize(
    ("cert", "key", "cause"),
    [
        ("cert.pem", None, "--tls-cert needs --tls-key"),
        (None, "key.pem", "--tls-key needs --tls-cert"),
        ("absent", "key.pem", "cannot read --tls-cert absent: No such file"),
        ("cert.pem", "other", "cannot read --tls-key other: Is a directory"),
        ("cert.der", "key.pem", "--tls-cert cert.der holds no certificate in PEM form"),
        ("key.pem", "cert.pem", "--tls-cert key.pem holds no certificate"),
        ("cert.pem", "cert.pem", "--tls-key cert.pem holds no private key"),
        ("cert.pem", "other/key.pem", "does not match the first certificate in cert.pem"),
        ("cert.pem", "locked.pem", "--tls-key locked.pem is encrypted"),
    ],
)
def test_files_that_will_not_do_are_explained(tmp_path, cert, key, cause):
    good_cert, good_key = make_certificate(tmp_path)
    make_certificate(tmp_path / "other")
    openssl("x509", "-in", good_cert, "-outform", "der", "-out", tmp_path / "cert.der")
    lock = ["-aes128", "-passout", "pass:secret", "-out", tmp_path / "locked.pem"]
    openssl("pkey", "-in", good_key, *lock)
    command = [BIN / "warpqd", "--state", "state", "--listen", "127.0.0.1:0"]
    command += ["--tls-cert", cert] * bool(cert) + ["--tls-key", key] * bool(key)
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE_S, check=False
    )
    assert done.returncode == 1 and cause in done.stderr, done.stderr
    assert not (tmp_path / "state").exists()


def test_one_file_may_hold_the_key_and_the_chain_with_windows_line_ends(tmp_path):
    cert, key = make_certificate(tmp_path)
    both = tmp_path / "both.pem"
    both.write_bytes((key.read_bytes() + cert.read_bytes()).replace(b"\n", b"\r\n"))
    with Service(tmp_path, daemon_flags=["--tls-cert", both, "--tls-key", both]) as service:
        assert json.loads(service.curl("/healthz", "--cacert", cert))["status"] == "ok"


def test_up_passes_the_daemons_flags_on_and_env_gives_the_url(tmp_path):
    service = Secure(tmp_path, ["--max-upload", "1K"])
    command = [BIN / "warpq", "up", "--state", service.state, "--listen", "127.0.0.1:0"]
    command += ["--backend", "cpu", "--ranks", "1", *service.daemon_flags]
    env = {**NO_LEAK_CHECK, "OMPI_MCA_odls_base_sigkill_timeout": "0"}
    up = service.spawn(command, {**os.environ, **env})
    try:
        until((service.state / "client.json").exists, "the daemon")
        service.attach()
        assert service.run(SUM)["outputs"]["out"]["values"] == 6
        assert service.request("POST", "/v1/data", bytes(1025)).status == 413
        said = subprocess.check_output([BIN / "warpq", "env", "--state", service.state], text=True)
        assert f"WARPQ_URL='{service.url}'" in said and "https://" in said
    finally:
        up.terminate()
    assert up.wait(PATIENCE_S) == 0
