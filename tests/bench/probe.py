"""Times /healthz from a process of its own, until its input ends: probe.py HOST PORT

Each probe has a new connection, and is timed from when it was due. So a stall counts against every
probe that it kept from being sent, and not only against the one that met it."""

import contextlib
import json
import select
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

PERIOD_S = 0.005


def ask(host, port):
    with socket.create_connection((host, port), timeout=60) as connection:
        request = f"GET /healthz HTTP/1.1\r\nHost: {host}:{port}\r\nConnection: close\r\n\r\n"
        connection.sendall(request.encode())
        reply = b"".join(iter(lambda: connection.recv(4096), b""))
    assert reply.startswith(b"HTTP/1.1 200"), reply


def main(host, port):
    print(flush=True)
    samples, due = [], time.monotonic()
    while (left := due - time.monotonic()) <= 0 or not select.select([sys.stdin], [], [], left)[0]:
        ask(host, int(port))
        samples.append((due, time.monotonic() - due))
        due += PERIOD_S
    json.dump(samples, sys.stdout)


@contextlib.contextmanager
def probing(service):
    """Gives a list that afterwards holds, for each probe, when it was due and how long it took."""
    address = urlsplit(service.url)
    command = [sys.executable, __file__, address.hostname, str(address.port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        probe.stdout.readline()
        yield (samples := [])
        samples += json.loads(probe.communicate()[0])


if __name__ == "__main__":
    main(*sys.argv[1:])
