"""A priority queue's routes, for the tests that use them."""

import json
from typing import Any
from urllib.parse import quote

from harness import Broker, eventually
from wire import Client, Json, RawConnection, Response, request_bytes


class Queue:
    """`get` and `post` return whatever comes back. The other methods insist on success."""

    def __init__(self, client: Client, name: str) -> None:
        self.client = client
        self.name = name
        self.path = f"/v1/priority/{quote(name, safe='')}"

    def via(self, node: Broker) -> "Queue":
        """The same queue, on a new connection to that node."""
        return Queue(node.client(), self.name)

    def get(self, route: str, **options: Any) -> Response:
        return self.client.get(f"{self.path}/{route}", **options)

    def post(self, route: str, body: Json = None, **options: Any) -> Response:
        return self.client.post(f"{self.path}/{route}", body, **options)

    def add(self, *ids: str, **fields: Json) -> tuple[int, int]:
        """Each message gets `fields`. Returns how many were created, and how many updated."""
        answer = self.post("add", {"messages": [{"id": each, **fields} for each in ids]})
        return answer.expect(200)["created"], answer.json()["updated"]

    def add_scored(self, **scores: float) -> None:
        messages = [{"id": name, "score": score} for name, score in scores.items()]
        assert self.post("add", {"messages": messages}).expect(200)["created"] == len(scores)

    def pull(self, count: int = 1000, **fields: Json) -> list[Json]:
        return list(self.post("pull", {"max": count, **fields}).expect(200)["messages"])

    def take_one(self, **fields: Json) -> Json:
        """Waits for it."""
        return eventually(lambda: self.pull(1, wait_ms=5000, **fields))[0]

    def ack(self, *ids: str, **fields: Json) -> list[bool]:
        return self._settle("ack", ids, fields)

    def nack(self, *ids: str, **fields: Json) -> list[bool]:
        return self._settle("nack", ids, fields)

    def remove(self, *ids: str) -> int:
        return int(self.post("remove", {"ids": ids}).expect(200)["removed"])

    def find(self, message_id: str, **query: Any) -> Json:
        """The message, or None."""
        response = self.get(f"messages/{quote(message_id, safe='')}", **query)
        return None if response.status == 404 else response.expect(200)

    def peek(self, **query: Any) -> list[Json]:
        return list(self.get("messages", **query).expect(200)["messages"])

    def details(self) -> Json:
        return self.client.get(self.path).expect(200)

    def counts(self) -> dict[str, int]:
        """Those that are not 0."""
        details = self.details()
        return {name: details[name] for name in ("waiting", "pulled", "locked") if details[name]}

    def limit(self, max_elements: int) -> Json:
        return self.client.patch(self.path, {"max_elements": max_elements}).expect(200)

    def delete(self) -> None:
        self.client.delete(self.path).expect(204)

    def open_pull(self, node: Broker, **fields: Json) -> RawConnection:
        """Starts the longest pull that the node allows, and waits for nothing."""
        body = json.dumps({"wait_ms": 3_600_000, **fields}).encode()
        poll = node.raw()
        poll.send(request_bytes("POST", f"{self.path}/pull", body, self.client.headers))
        return poll

    def _settle(self, route: str, ids: tuple[str, ...], fields: Json) -> list[bool]:
        answer = self.post(route, {"messages": [{"id": each, **fields} for each in ids]})
        return [result["success"] for result in answer.expect(200)["results"]]


def ids_of(messages: list[Json]) -> list[str]:
    return [message["id"] for message in messages]


def list_queues(client: Client, **query: Any) -> list[Json]:
    """From all pages."""
    queues: list[Json] = []
    token = ""
    while True:
        page = client.get("/v1/priority", page_token=token, **query).expect(200)
        queues += page["queues"]
        if not (token := page["next_page_token"]):
            return queues


def await_waiting_pulls(count: int, *nodes: Broker) -> None:
    """Waits until those nodes together have exactly `count` polls waiting."""
    clients = [node.client() for node in nodes]
    eventually(lambda: sum(client.metric("dray_waiting_polls") for client in clients) == count)
