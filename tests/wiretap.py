"""A proxy on loopback for the workers' port, which notes their transfers and can break them."""

import contextlib
import http.client
import re
import socket
import socketserver
import struct
import threading
from dataclasses import dataclass


@dataclass
class Transfer:
    """One request. Whoever meddles with it may set the last two."""

    rank: int
    method: str
    path: str
    headers: http.client.HTTPMessage
    moved: int = 0  # Bytes of either body that were let through.
    cut_request_at: int | None = None
    cut_reply_at: int | None = None

    @property
    def attempt(self):
        return self.path.split("/")[2]

    @property
    def range(self):
        text = self.headers["Range"] or self.headers["Content-Range"]
        first, last = map(int, re.findall(r"\d+", text))
        return range(first, last + 1)


def read_message(file):
    """Its first line, its headers, those two as bytes, and its body."""
    if not (line := file.readline()):
        raise ConnectionAbortedError
    headers = http.client.parse_headers(file)
    head = line + "".join(f"{k}: {v}\r\n" for k, v in headers.items()).encode() + b"\r\n"
    return line.decode().split(), headers, head, file.read(int(headers["Content-Length"] or 0))


def pipe(source, sink):
    with contextlib.suppress(OSError):
        while part := source.recv(1 << 16):
            sink.sendall(part)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        worker = self.request
        address = ("127.0.0.1", self.server.tap.daemon_port)
        with contextlib.suppress(OSError), socket.create_connection(address) as daemon:
            for end in (worker, daemon):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if b"\0" in worker.recv(4, socket.MSG_PEEK):
                threading.Thread(target=pipe, args=(daemon, worker), daemon=True).start()
                pipe(worker, daemon)
                return
            with worker.makefile("rb") as requests, daemon.makefile("rb") as replies:
                while self.relay(requests, daemon, replies):
                    pass
            worker.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def relay(self, requests, daemon, replies):
        (method, path, _), headers, head, body = read_message(requests)
        transfer = Transfer(self.server.rank, method, path, headers)
        self.server.tap.transfers.append(transfer)
        self.server.tap.meddle(transfer)
        if not self.forward(transfer, daemon, head, body, transfer.cut_request_at):
            return False
        _, _, head, body = read_message(replies)
        return self.forward(transfer, self.request, head, body, transfer.cut_reply_at)

    @staticmethod
    def forward(transfer, to, head, body, cut_at):
        """A cut at 0 loses the head too, and one beyond the body's end does nothing."""
        if cut_at == 0:
            return False
        transfer.moved += len(body[:cut_at])
        to.sendall(head + body[:cut_at])
        return cut_at is None or cut_at >= len(body)


class Wiretap(contextlib.ExitStack):
    """Each rank has a port of its own."""

    def __init__(self, daemon_port, ranks):
        super().__init__()
        self.daemon_port = daemon_port
        self.ports = []
        self.reset()
        for rank in range(ranks):
            server = self.enter_context(
                socketserver.ThreadingTCPServer(("127.0.0.1", 0), Connection)
            )
            server.daemon_threads, server.tap, server.rank = True, self, rank
            server.socket.listen(64)
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            self.callback(server.shutdown)
            self.ports.append(server.server_address[1])

    def reset(self):
        self.transfers = []
        self.meddle = lambda transfer: None

    def seen(self, method, rank=None):
        return [t for t in self.transfers if t.method == method and rank in (None, t.rank)]

    def moved(self, method, rank=None):
        return sum(transfer.moved for transfer in self.seen(method, rank))
