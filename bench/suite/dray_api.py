"""The few untimed calls that set Dray up for a workload, or check that it took place."""

import http.client
import json
import re
from contextlib import closing

from suite.process import LOOPBACK, BenchError

PATIENCE_S = 30


def is_ready(port: int) -> bool:
    try:
        return _request(port, "GET", "/readyz")[0] == http.HTTPStatus.OK
    except ConnectionError:
        return False


def create_topic(port: int, topic: str, **settings: int) -> None:
    _call(port, "POST", "/v1/topics", json.dumps({"name": topic, **settings}))


def change_topic(port: int, topic: str, **settings: int) -> None:
    _call(port, "PATCH", f"/v1/topics/{topic}", json.dumps(settings))


def delete_topic(port: int, topic: str) -> None:
    _call(port, "DELETE", f"/v1/topics/{topic}")


def oldest_offsets(port: int, topic: str) -> list[int]:
    """One for each partition."""
    details = json.loads(_call(port, "GET", f"/v1/topics/{topic}"))
    return [partition["oldest_offset"] for partition in details["partition_stats"]]


def scheduled_count(port: int, topic: str) -> int:
    return int(json.loads(_call(port, "GET", f"/v1/topics/{topic}"))["scheduled"])


def waiting_polls(port: int) -> int:
    gauge = re.search(r"^dray_waiting_polls (\d+)$", _call(port, "GET", "/metrics"), re.MULTILINE)
    if gauge is None:
        raise BenchError("/metrics has no dray_waiting_polls")
    return int(gauge[1])


def _call(port: int, method: str, path: str, body: str | None = None) -> str:
    status, text = _request(port, method, path, body)
    if status >= http.HTTPStatus.MULTIPLE_CHOICES:
        raise BenchError(f"{method} {path} answered {status}: {text!r}")
    return text


def _request(port: int, method: str, path: str, body: str | None = None) -> tuple[int, str]:
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=PATIENCE_S)) as connection:
        connection.request(method, path, body, {"X-Dray-Client": "bench"})
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
