"""Clients that take a request a step at a time, and daemons that speak TLS."""

import contextlib
import http.client
import json
import socket
import ssl
import struct
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from harness import PATIENCE_S, Reply, Service, until
from plain_jobs import SUM

UNCHECKED = ssl.create_default_context()
UNCHECKED.check_hostname, UNCHECKED.verify_mode = False, ssl.CERT_NONE


def openssl(*arguments):
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)


def make_certificate(folder, names="IP:127.0.0.1", kind="ec"):
    """A self-signed one, and its key."""
    folder.mkdir(parents=True, exist_ok=True)
    cert, key = folder / "cert.pem", folder / "key.pem"
    new_key = ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"] if kind == "ec" else [kind]
    subject = ["-subj", "/CN=warpq", "-addext", f"subjectAltName={names}"]
    openssl("req", "-x509", "-nodes", "-newkey", *new_key, *subject, "-keyout", key, "-out", cert)
    return cert, key


class Secure(Service):
    def __init__(self, folder, daemon_flags=(), **certificate):
        self.cert, self.key = make_certificate(Path(folder), **certificate)
        flags = ["--tls-cert", self.cert, "--tls-key", self.key, *daemon_flags]
        super().__init__(folder, daemon_flags=flags)

    def connect(self):
        trust = ssl.create_default_context(cafile=self.cert)
        return http.client.HTTPSConnection(
            urlsplit(self.url).netloc, timeout=PATIENCE_S, context=trust
        )


def address_of(service):
    return "127.0.0.1", urlsplit(service.url).port


def refusal(reply, status):
    """Its message."""
    assert reply.status == status, reply.body[:500]
    assert status != 429 or int(reply.headers["Retry-After"]) >= 1
    return reply.json["error"]["message"]


class Client(contextlib.AbstractContextManager):
    """One connection, with the token of `service`."""

    def __init__(self, service, small_window=False):
        self.token = service.token
        self.socket = socket.socket()
        if small_window:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect(address_of(service))
        if service.url.startswith("https"):
            self.socket = UNCHECKED.wrap_socket(self.socket)

    def __exit__(self, *failure):
        self.socket.close()

    def begin(self, method, path, headers=None, body=b""):
        """A header given as None is left out."""
        body = json.dumps(body).encode() if isinstance(body, dict | list) else body
        usual = {"Host": "localhost", "Authorization": f"Bearer {self.token}"}
        headers = {**usual, "Content-Length": len(body) or None, **(headers or {})}
        lines = "".join(f"{k}: {v}\r\n" for k, v in headers.items() if v is not None)
        self.socket.sendall(f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body)
        return self

    def send_chunk(self, chunk):
        self.socket.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def response(self):
        """Its body is still unread."""
        response = http.client.HTTPResponse(self.socket)
        response.begin()
        return response

    def reply(self):
        with self.response() as response:
            return Reply(response.status, response.headers, response.read())

    def ask(self, path):
        return self.begin("GET", path).reply()

    def half_close(self):
        socket.socket.shutdown(self.socket, socket.SHUT_WR)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def is_closed(self):
        """Waits for the daemon's next byte, or its hang-up."""
        try:
            return self.socket.recv(1) == b""
        except (ConnectionError, ssl.SSLError):
            return True


class Stage(contextlib.ExitStack):
    """Starts daemons and clients, and ends them with the test."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.has_tls = folder, False

    def daemon(self, *flags):
        kind = Secure if self.has_tls else Service
        return self.enter_context(kind(self.folder, daemon_flags=flags))

    def client(self, service, **options):
        return self.enter_context(Client(service, **options))

    def waiter(self, service, path="/v1/jobs?wait=3600"):
        """Submits a job, and returns once it is stored and its client waits."""
        with Client(service) as asker:
            before = asker.ask("/v1/jobs").json["counts"]
            client = self.client(service).begin("POST", path, body=SUM)
            until(lambda: asker.ask("/v1/jobs").json["counts"] != before, "the job")
        return client
