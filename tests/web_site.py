"""A web server on this machine, which fails as it is told."""

import re
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rarefind.processors import retries
from rarefind.processors.trees import close_all

PAGE = b"<html>Down for maintenance</html>"


@dataclass
class Site:
    url: str = ""
    files: dict = field(default_factory=dict)
    ranges: bool = True
    headers: dict = field(default_factory=dict)
    fault: Callable = lambda _request: None
    """Gives a status, a fault that `Handler` knows, or None for a sound answer."""
    requests: int = 0
    sent: int = 0

    def fail(self, fault, first, count=1):
        """Spoil this many requests, which are counted from now on."""
        self.requests = 0
        self.fault = lambda request: fault if first <= request.number < first + count else None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server.site
        with self.server.counting:
            self.number, site.requests = site.requests, site.requests + 1
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        self.start = int(asked[1]) if asked else 0
        content, fault = site.files.get(self.path), site.fault(self)
        if content is None or isinstance(fault, int):
            self.send_error(fault or 404)
        elif fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif fault == "page":
            self.answer(200, PAGE, {"Content-Type": "text/html"})
        elif fault == "message":
            self.answer(200, b"Try later", {"Content-Type": "text/plain", "ETag": "m"})
        elif fault == "nothing":
            self.answer(200, b"", {})
        elif asked and site.ranges:
            part = content[self.start : int(asked[2]) + 1]
            span = f"bytes {self.start}-{self.start + len(part) - 1}/{len(content)}"
            self.answer(206, part, site.headers | {"Content-Range": span}, fault)
        else:
            self.answer(200, content, site.headers, fault)

    def answer(self, status, content, headers, fault=None):
        self.send_response(status)
        stated = {} if fault == "cut, of no stated length" else {"Content-Length": len(content)}
        for name, value in (stated | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if fault in {"cut", "cut, of no stated length"}:
            content = content[: len(content) // 2]
        elif fault == "noise":
            content = b"\xff" * len(content)
        step = len(content) // 10 + 1 if fault == "slow" else len(content) + 1
        for start in range(0, len(content), step):
            time.sleep({"slow": 0.1, "silent": 2}.get(fault, 0))
            self.server.site.sent += len(content[start : start + step])
            self.wfile.write(content[start : start + step])

    def log_message(self, *_):
        pass


@pytest.fixture
def site(few_attempts):  # noqa: ARG001
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.site = Site(f"http://127.0.0.1:{server.server_port}")
        server.counting = threading.Lock()
        server.handle_error = lambda *_: None  # A client may hang up on a whole file.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.site
        server.shutdown()


@pytest.fixture
def few_attempts(monkeypatch):
    """Three attempts without a pause, in this process."""
    monkeypatch.setattr(retries, "_PAUSES", (0, 0))
    yield
    close_all()
