"""Two ways to talk to a broker: a thin HTTP client, and a bare socket."""

import http.client
import json
import re
import select
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from email.message import Message
from typing import Any, Self
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

# How long anything may take before a test calls it a hang. It is not a promise of speed.
PATIENCE_S = 60.0

KIB = 1024
MIB = 1024 * KIB

Json = Any
Headers = Mapping[str, str | bytes | None]


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    def __repr__(self) -> str:
        return f"<{self.status} {self.body[:400]!r}>"

    def json(self) -> Json:
        return json.loads(self.body.decode())

    def expect(self, status: int) -> Json:
        """Checks the status, and returns the JSON body if there is one."""
        assert self.status == status, f"expected {status}, got {self!r}"
        return self.json() if self.body else None

    def error(self, status: int) -> str:
        """Checks the status and the shape of an error, and returns its text."""
        body = self.expect(status)
        assert self.headers["Content-Type"] == "application/json"
        assert re.fullmatch("[a-z_]+", body["code"]), body
        assert body["error"], body
        return str(body["error"])


class Client:
    """One kept-alive connection, for one thread. Keyword arguments become the query string.

    `request`, `get`, `post`, `patch` and `delete` return whatever comes back. The other methods
    insist on success.
    """

    def __init__(self, host: str, port: int) -> None:
        self._connection = http.client.HTTPConnection(host, port, timeout=PATIENCE_S)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def request(
        self,
        method: str,
        path: str,
        body: Json = None,
        headers: Headers | None = None,
        **query: object,
    ) -> Response:
        """Bytes are sent as they are, and any other body as JSON. A header of None is left out."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body, separators=(",", ":")).encode()
        merged = {"X-Dray-Client": "e2e", **(headers or {})}
        sent = {name: value for name, value in merged.items() if value is not None}
        if self._connection.sock and is_readable(self._connection.sock):
            self.close()  # The broker hung up since the last answer.
        try:
            target = f"{path}?{urlencode(query)}" if query else path
            self._connection.request(method, target, body, sent)
            answer = self._connection.getresponse()
            return Response(answer.status, answer.headers, answer.read())
        except (OSError, http.client.HTTPException):
            self.close()
            raise

    def get(self, path: str, **options: Any) -> Response:
        return self.request("GET", path, **options)

    def post(self, path: str, body: Json = None, **options: Any) -> Response:
        return self.request("POST", path, body, **options)

    def patch(self, path: str, body: Json = None, **options: Any) -> Response:
        return self.request("PATCH", path, body, **options)

    def delete(self, path: str, **options: Any) -> Response:
        return self.request("DELETE", path, **options)

    def topic(self, name: str) -> "Topic":
        return Topic(self, name)

    def create_topic(self, name: str, **settings: Json) -> "Topic":
        self.post("/v1/topics", {"name": name, **settings}).expect(201)
        return Topic(self, name)

    def metrics(self) -> list[Sample]:
        response = self.get("/metrics")
        assert response.status == 200, response
        families = text_string_to_metric_families(response.body.decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series of that name that have those labels. There must be one."""
        values = [
            sample.value
            for sample in self.metrics()
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        assert values, f"no series {name} with {labels}"
        return sum(values)


class Topic:
    """A topic's routes. `get` and `post` take the rest of the path, such as "consume"."""

    def __init__(self, client: Client, name: str) -> None:
        self.client = client
        self.name = name
        self.path = f"/v1/topics/{name}"

    def get(self, route: str, **options: Any) -> Response:
        return self.client.get(f"{self.path}/{route}", **options)

    def post(self, route: str, body: Json = None, **options: Any) -> Response:
        return self.client.post(f"{self.path}/{route}", body, **options)

    def details(self) -> Json:
        return self.client.get(self.path).expect(200)

    def counts(self) -> Json:
        return self.details()["counts"]

    def alter(self, **settings: Json) -> Json:
        return self.client.patch(self.path, settings).expect(200)

    def delete(self) -> None:
        self.client.delete(self.path).expect(204)

    def produce(self, payload: Json, **query: Any) -> None:
        self.post("produce", payload, **query).expect(202)

    def produce_batch(self, payloads: Sequence[Json], **fields: Json) -> None:
        """Each payload is a JSON value, and each message also gets `fields`."""
        messages = [{"payload": payload, **fields} for payload in payloads]
        answer = self.post("produce/batch", {"messages": messages}).expect(202)
        assert answer["accepted"] == len(messages)

    def consume(self, **query: Any) -> Json:
        """One message, or None."""
        response = self.get("consume", **query)
        return None if response.status == 204 else response.expect(200)

    def consume_batch(self, count: int = 1000, **query: Any) -> list[Json]:
        batch = self.consume(max=count, **query)
        return [] if batch is None else list(batch["messages"])

    def settle(self, message: Json, **query: Any) -> int:
        """Acks, or with `extend` nacks or extends. Returns the status."""
        return self.post("ack", receipt_handle=message["receipt_handle"], **query).status

    def settle_batch(self, messages: Sequence[Json], **query: Any) -> list[int]:
        handles = [message["receipt_handle"] for message in messages]
        answer = self.post("ack", {"receipt_handles": handles}, **query).expect(200)
        return [result["status"] for result in answer["results"]]

    def ack(self, *messages: Json) -> None:
        assert self.settle_batch(messages) == [204] * len(messages)

    def drain(self, **query: Any) -> list[Json]:
        """Consumes and acks until nothing is ready."""
        drained: list[Json] = []
        while messages := self.consume_batch(**query):
            self.ack(*messages)
            drained += messages
        return drained


class RawConnection:
    """A socket that sends exactly the bytes given, for what an HTTP library would not send."""

    def __init__(self, host: str, port: int) -> None:
        self.socket = socket.create_connection((host, port), timeout=PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = self.socket.makefile("rb")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()
        self.socket.close()

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def receive(self, has_body: bool = True) -> Response:
        """The next answer, even a 100. Pass False for the answer to a HEAD."""
        status_line = self._reader.readline()
        assert status_line.startswith(b"HTTP/1."), f"expected an answer, got {status_line!r}"
        headers = http.client.parse_headers(self._reader)
        size = int(headers.get("Content-Length", 0)) if has_body else 0
        return Response(int(status_line.split()[1]), headers, self._reader.read(size))

    def exchange(self, data: bytes) -> Response:
        self.send(data)
        return self.receive()

    def read_until_closed(self) -> bytes:
        """Waits for the broker to hang up, and returns what it sent first."""
        rest = b""
        try:
            while chunk := self._reader.read1():
                rest += chunk
        except ConnectionResetError:
            pass
        return rest


def is_readable(connection: socket.socket) -> bool:
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(0))


def request_bytes(
    method: str,
    target: str,
    body: bytes | None = None,
    headers: Mapping[str, object] | None = None,
    version: str = "1.1",
) -> bytes:
    """A request for a RawConnection. Text goes out as Latin-1. A header of None is left out."""
    fields = {
        "Host": "localhost",
        "X-Dray-Client": "e2e",
        "Content-Length": None if body is None else len(body),
        **(headers or {}),
    }
    lines = [f"{method} {target} HTTP/{version}"]
    lines += [f"{name}: {value}" for name, value in fields.items() if value is not None]
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + (body or b"")


def payloads(messages: Sequence[Json]) -> list[Json]:
    return [message["payload"] for message in messages]
