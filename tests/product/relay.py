"""A reverse proxy on loopback that puts a daemon under a prefix, and can answer in its place."""

import contextlib
import json
import threading
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

PREFIX = "/lab/gpus"


@contextlib.contextmanager
def relayed(service, replies):
    """`replies` maps paths to JSON, or to a status. It may change while the proxy runs."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError, HTTPException):  # Either end may go.
                status, headers, body = self.reply()
                self.send_response_only(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        def reply(self):
            path = self.path.removeprefix(PREFIX)
            own = replies.get(path) if path != self.path else 404
            if isinstance(own, int):
                return own, {}, b"<h1>An error page</h1>"
            if own:
                return 200, {}, json.dumps(own).encode()
            token = {"Authorization": self.headers["Authorization"]}
            reply = service.request("GET", path, headers=token)
            del reply.headers["Transfer-Encoding"]
            return reply.status, reply.headers, reply.body

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}{PREFIX}"
            yield SimpleNamespace(url=url, token=service.token)
        finally:
            server.shutdown()
