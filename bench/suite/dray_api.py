"""The few untimed calls that set Dray up for a workload, or check that it took place."""

import base64
import http.client
import json
import re
import secrets
from contextlib import closing

from suite.process import LOOPBACK, BenchError

PATIENCE_S = 30

USER = "bench"
PASSWORD = secrets.token_urlsafe(18)
ROOT_PASSWORD = secrets.token_urlsafe(18)
LOGIN = f"{USER}:{PASSWORD}"
GRANTS = [
    {"action": action, "patterns": ["doomed*", "quiet", "load*"]}
    for action in ("create", "produce", "consume")
]


def is_ready(port: int) -> bool:
    try:
        return _request(port, "GET", "/readyz", login=None)[0] == http.HTTPStatus.OK
    except ConnectionError:
        return False


def add_user(port: int) -> None:
    """Also logs in as that user, so that no load pays for the first check of the password."""
    user = {"username": USER, "password": PASSWORD, "grants": GRANTS}
    _call(port, "POST", "/v1/users", json.dumps(user), login=f"admin:{ROOT_PASSWORD}")
    _call(port, "GET", "/v1/topics")
    if _request(port, "GET", "/v1/topics", login=None)[0] != http.HTTPStatus.UNAUTHORIZED:
        raise BenchError("security is off: Dray did not ask a stranger to log in")


def create_topic(port: int, topic: str, **settings: object) -> None:
    _call(port, "POST", "/v1/topics", json.dumps({"name": topic, **settings}))


def change_topic(port: int, topic: str, **settings: int) -> None:
    _call(port, "PATCH", f"/v1/topics/{topic}", json.dumps(settings))


def delete_topic(port: int, topic: str) -> None:
    _call(port, "DELETE", f"/v1/topics/{topic}")


def schema_refuses(port: int, topic: str, payload: object) -> bool:
    """Produces `payload` in a batch."""
    batch = json.dumps({"messages": [{"payload": payload}]})
    status, text = _request(port, "POST", f"/v1/topics/{topic}/produce/batch", batch)
    is_refused = status == http.HTTPStatus.BAD_REQUEST and "validation failed" in text
    if not is_refused and status != http.HTTPStatus.ACCEPTED:
        raise BenchError(f"producing to {topic} answered {status}: {text!r}")
    return is_refused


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


def _call(port: int, method: str, path: str, body: str | None = None, login: str = LOGIN) -> str:
    status, text = _request(port, method, path, body, login)
    if status >= http.HTTPStatus.MULTIPLE_CHOICES:
        raise BenchError(f"{method} {path} answered {status}: {text!r}")
    return text


def _request(
    port: int, method: str, path: str, body: str | None = None, login: str | None = LOGIN
) -> tuple[int, str]:
    headers = {"X-Dray-Client": "bench"}
    if login is not None:
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    with closing(http.client.HTTPConnection(LOOPBACK, port, timeout=PATIENCE_S)) as connection:
        connection.request(method, path, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
