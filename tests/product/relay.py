"""A reverse proxy on loopback that puts a daemon under a prefix, and can answer in its place."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

PREFIX = "/lab/gpus"


@contextlib.contextmanager
def relayed(service, replies):
    """`replies` maps paths to JSON, or to a status. It may change while the proxy runs."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.removeprefix(PREFIX)
            own = replies.get(path) if path != self.path else 404
            if isinstance(own, int):
                return self.send_error(own)
            if own:
                return self.answer(200, {}, json.dumps(own).encode())
            token = {"Authorization": self.headers["Authorization"]}
            reply = service.request("GET", path, headers=token)
            del reply.headers["Transfer-Encoding"]
            return self.answer(reply.status, reply.headers, reply.body)

        def answer(self, status, headers, body):
            with contextlib.suppress(ConnectionError):
                self.send_response_only(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *words):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64
        daemon_threads = False

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}{PREFIX}"
            yield SimpleNamespace(url=url, token=service.token)
        finally:
            server.shutdown()
