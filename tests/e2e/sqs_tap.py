"""What the tests of whole SQS clients share: their programs, their settings, and a relay that shows
what they really send."""

import os
import re
import select
import socket
import socketserver
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import PROJECT, Broker, clean_environment
from sqs_support import AccessKey
from wire import KIB, PATIENCE_S

SOURCES = Path(__file__).parent / "sqs-clients"
TICK_S = 0.02

JSON = "application/x-amz-json-1.0"
QUERY = "application/x-www-form-urlencoded"

REQUEST_HEAD = re.compile(r"(GET|POST) (\S+) HTTP/1\.1\r\n(.*?)\r\n\r\n", re.DOTALL)
CONTENT_TYPE = re.compile(r"^content-type: *([^;\s]+)", re.IGNORECASE | re.MULTILINE)


def installed(name: str, tool: str) -> Path:
    path = PROJECT / "build" / "clients" / name
    if not path.exists():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"there is no {name}: `make test-clients` makes it where there is {tool}")
    return path


def python_of(age: str) -> Path:
    """The interpreter that has the "current" or the "old" boto3 and Celery."""
    return (
        installed("sqs-old-python/bin/python", "Python") if age == "old" else Path(sys.executable)
    )


def aws_environment(home: Path, key: AccessKey, endpoint: str) -> dict[str, str]:
    """With these, no client has a reason to look beyond this machine."""
    settings = {
        "AWS_ACCESS_KEY_ID": key.id,
        "AWS_SECRET_ACCESS_KEY": key.secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    return clean_environment(home, settings)


class Tap(socketserver.ThreadingTCPServer):
    """It stands in front of a broker's port, through any restarts."""

    request_queue_size = 64

    def __init__(self, broker: Broker) -> None:
        super().__init__(("127.0.0.1", 0), Passage)
        self.target = (broker.host, broker.port)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"http://{self.address}"
        self.records: list[bytearray] = []  # what the client has sent, for each connection
        self.is_closed = False

    def requests(self) -> set[tuple[str, str, str]]:
        """The method, the target and the content type of each."""
        return {
            (method, target, "".join(CONTENT_TYPE.findall(headers)))
            for record in self.records
            for method, target, headers in REQUEST_HEAD.findall(record.decode("latin-1"))
        }


class Passage(socketserver.BaseRequestHandler):
    server: Tap

    def handle(self) -> None:
        record = bytearray()
        self.server.records.append(record)
        with suppress(OSError), socket.create_connection(self.server.target, PATIENCE_S) as onward:
            other_end = {self.request: onward, onward: self.request}
            for end in other_end:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.server.is_closed:
                for end in select.select(other_end, [], [], TICK_S)[0]:
                    if not (data := end.recv(64 * KIB)):
                        return
                    if end is self.request:
                        record += data
                    other_end[end].sendall(data)


@contextmanager
def tapping(broker: Broker) -> Iterator[Tap]:
    with Tap(broker) as tap:
        threading.Thread(target=tap.serve_forever, args=[TICK_S]).start()
        try:
            yield tap
        finally:
            tap.is_closed = True
            tap.shutdown()
