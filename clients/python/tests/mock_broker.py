"""An HTTP server on loopback that answers as a test tells it to."""

import json
import threading
from base64 import b64encode
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# How long anything may take before a test calls it a hang.
PATIENCE_S = 20

HANG_UP = object()
ACCEPTED = (202, {"accepted": 1})
DONE = {"status": 204}


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def refusal(status, code, headers=None):
    return status, {"error": f"refused with {code}", "code": code}, headers or {}


def failed(status, code):
    """One item's result."""
    return {"status": status, "error": f"refused with {code}", "code": code}


def settled(*results):
    return 200, {"results": results}


def message(payload, **fields):
    return {
        "topic": "jobs",
        "partition": 0,
        "offset": 0,
        "payload": b64encode(payload.encode()).decode(),
        "payload_encoding": "base64",
        "timestamp_ms": 1_790_000_000_000,
        "receipt_handle": payload,
        "deliveries": 1,
        # A clock that disagrees with any other.
        "lease_expires_at_ms": 1,
        **fields,
    }


class MockBroker:
    """Gives the answers of `script` in turn, and then asks `answer`.

    An answer is HANG_UP, or a status, a body and perhaps headers.
    """

    def __init__(self):
        self.seen = []
        self.script = deque()
        self.answer = lambda _: refusal(400, "unscripted")
        self.closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.broker = self
        self.address = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def will(self, *answers):
        self.script += answers

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def respond(self):
        broker = self.server.broker
        length = int(self.headers.get("Content-Length", 0))
        seen = Seen(self.command, self.path, self.headers, self.rfile.read(length))
        if len(seen.body) < length:
            raise ConnectionAbortedError
        broker.seen.append(seen)
        answer = broker.script.popleft() if broker.script else broker.answer(seen)
        if answer is HANG_UP:
            raise ConnectionAbortedError
        status, body, headers = (*answer, {})[:3]
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, *_):
        pass
