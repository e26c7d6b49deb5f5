"""Runs the `warpq` command against a service, as a person or a script would."""

import contextlib
import json
import os
import pty
import select
import socket
import socketserver
import subprocess
import threading
from urllib.parse import urlsplit

from harness import BIN, PATIENCE_S


class Warpq:
    """Its calls take words, and are run in `folder`."""

    def __init__(self, service, folder):
        self.service, self.folder = service, folder
        self.env = {"WARPQ_URL": service.url, "WARPQ_TOKEN": service.token, "TERM": "xterm"}

    def start(self, *words, **options):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {**os.environ, **self.env}
        command = [BIN / "warpq", *words]
        return subprocess.Popen(command, cwd=self.folder, env=env, **{**streams, **options})

    @staticmethod
    def finish(process, code=0, given=None):
        """Returns it with `out` and `err` as text, and `bytes`."""
        process.bytes, err = process.communicate(given, timeout=PATIENCE_S)
        process.out, process.err = (
            b.decode(errors="replace") for b in (process.bytes or b"", err or b"")
        )
        assert process.returncode == code, (process.out, process.err)
        assert "Sanitizer" not in process.err
        return process

    def __call__(self, *words, code=0, given=None):
        return self.finish(self.start(*words), code, given)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).out)

    def jobs_of(self, *words):
        """What `run` would submit."""
        return [json.loads(line) for line in self("run", "--dry-run", *words).out.splitlines()]

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def files(self, under="."):
        return sorted(path.name for path in (self.folder / under).iterdir())


class Terminal(contextlib.AbstractContextManager):
    """Give a program `fd`. What it has drawn so far is `shown`."""

    def __init__(self):
        self.ours, self.fd = pty.openpty()
        self.shown = b""
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self):
        with contextlib.suppress(OSError):
            while more := os.read(self.ours, 4096):
                self.shown += more

    def __exit__(self, *failure):
        os.close(self.fd)
        self.reader.join(PATIENCE_S)
        os.close(self.ours)


class Relay(socketserver.ThreadingTCPServer):
    """Stands for a service, behind a network that does what a test tells it to.

    It holds final replies back unless `may_reply` is set. It drops one connection, at the first
    piece in either direction that holds `cut_at`, and tells the client its `last_words`.
    """

    daemon_threads = True

    def __init__(self, service, cut_at=None, last_words=b""):
        super().__init__(("127.0.0.1", 0), None)
        self.url, self.token = f"http://127.0.0.1:{self.server_address[1]}", service.token
        self.port, self.cut_at = urlsplit(service.url).port, cut_at
        self.last_words = last_words
        self.may_reply = threading.Event()
        self.may_reply.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, client, _address):
        with socket.create_connection(("127.0.0.1", self.port)) as daemon:
            other = {client: daemon, daemon: client}
            with contextlib.suppress(ConnectionError):
                while piece := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
                    if self.cut_at and self.cut_at in piece:
                        self.cut_at = None
                        client.sendall(self.last_words)
                        return
                    if source is daemon and piece.startswith(b"HTTP/1.1 2"):
                        self.may_reply.wait(PATIENCE_S)
                    other[source].sendall(piece)

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()
