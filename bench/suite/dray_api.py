"""The few calls that set Dray up for a workload, or check that it took place."""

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
ROOT_LOGIN = f"admin:{ROOT_PASSWORD}"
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
    user = {"username": USER, "password": PASSWORD, "grants": GRANTS}
    _call(port, "POST", "/v1/users", json.dumps(user), login=ROOT_LOGIN)
    log_in(port)


def log_in(port: int) -> None:
    """So that no load pays for the first check of the password."""
    _call(port, "GET", "/v1/topics")
    if _request(port, "GET", "/v1/topics", login=None)[0] != http.HTTPStatus.UNAUTHORIZED:
        raise BenchError("security is off: Dray did not ask a stranger to log in")


def add_access_key(port: int) -> tuple[str, str]:
    """Its id and its secret."""
    key = json.loads(_call(port, "POST", f"/v1/users/{USER}/access-keys", login=ROOT_LOGIN))
    return key["access_key_id"], key["secret_access_key"]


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


def unsettled_count(port: int, topic: str) -> int:
    counts = json.loads(_call(port, "GET", f"/v1/topics/{topic}"))["counts"]
    return sum(int(counts[state]) for state in ("ready", "leased", "delayed", "blocked"))


def gauge(port: int, name: str) -> int:
    line = re.search(rf"^{name} (\d+)$", _call(port, "GET", "/metrics"), re.MULTILINE)
    if line is None:
        raise BenchError(f"/metrics has no {name}")
    return int(line[1])


def owners(port: int, topic: str) -> list[str]:
    details = json.loads(_call(port, "GET", f"/v1/topics/{topic}"))
    return [partition["owner_node"] for partition in details["partition_stats"]]


def voter_count(port: int) -> int:
    members = json.loads(_call(port, "GET", "/v1/cluster/members", login=ROOT_LOGIN))["members"]
    return sum(member["voter"] for member in members)


def start_move(port: int, topic: str, partition: int, node: str) -> None:
    move = {"topic": topic, "partition": partition, "to": node}
    _call(port, "POST", "/v1/cluster/moves", json.dumps(move), login=ROOT_LOGIN)


def is_moving(port: int) -> bool:
    return bool(json.loads(_call(port, "GET", "/v1/cluster/moves", login=ROOT_LOGIN))["moves"])


class Connection:
    """One that stays open. Except in `receive_any`, any answer but success is an error."""

    def __init__(self, port: int, login: str | None = LOGIN, patience_s: int = PATIENCE_S) -> None:
        self._http = http.client.HTTPConnection(LOOPBACK, port, timeout=patience_s)
        self._headers = {"X-Dray-Client": "bench"}
        if login is not None:
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        self._asked = ""

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, body: str | None = None) -> None:
        self._asked = f"{method} {path}"
        self._http.request(method, path, body, self._headers)

    def receive_any(self) -> tuple[int, str]:
        answer = self._http.getresponse()
        return answer.status, answer.read().decode()

    def receive(self) -> str:
        status, text = self.receive_any()
        if status >= http.HTTPStatus.MULTIPLE_CHOICES:
            raise BenchError(f"{self._asked} answered {status}: {text!r}")
        return text

    def call(self, method: str, path: str, body: str | None = None) -> str:
        self.send(method, path, body)
        return self.receive()


def _call(port: int, method: str, path: str, body: str | None = None, login: str = LOGIN) -> str:
    with closing(Connection(port, login)) as connection:
        return connection.call(method, path, body)


def _request(
    port: int, method: str, path: str, body: str | None = None, login: str | None = LOGIN
) -> tuple[int, str]:
    with closing(Connection(port, login)) as connection:
        connection.send(method, path, body)
        return connection.receive_any()
