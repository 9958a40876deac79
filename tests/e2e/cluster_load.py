"""Clients that work through every node of a cluster, and an account of each of their messages.

There are two kinds of message. A parcel is a plain one, sent once. An order is for an ordered topic
and has an id, so it is sent until it is accepted. Every ack hands off a receipt that names its
lease. The stored receipts therefore tell which acks took effect, also where the answer was lost.
"""

import http.client
import itertools
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import Any

from cluster_harness import Cluster
from harness import Broker, eventually
from wire import HOUR_MS, Client, Json, Response, Topic, settlement

PARCELS, ORDERS, RECEIPTS = TOPICS = ("parcels", "orders", "receipts")
PARTITIONS = 5
KEYS_PER_PRODUCER = 8
LEASE_MS = 2000
PAUSE_S = 0.02  # between a client's requests, so that the nodes get their share of a small machine

# What a node that is up may answer while another is not. Parcels and consumes never fail.
OWNER_DOWN = {(action, status) for action in ("order", "ack") for status in (502, 503)}


class Outcome(Enum):
    DONE = "it took effect"
    REFUSED = "it took no effect"
    UNSURE = "it may have taken effect"


def outcome_of(status: int) -> Outcome:
    if status in (202, 204):
        return Outcome.DONE
    if status in (410, 421, 503):
        return Outcome.REFUSED
    assert status == 502, f"no outcome has the status {status}"
    return Outcome.UNSURE


@dataclass
class Batch:
    topic: str
    messages: list[Json]
    outcome: Outcome = Outcome.REFUSED

    @property
    def numbers(self) -> list[int]:
        return [message["payload"]["number"] for message in self.messages]


@dataclass
class Delivery:
    """The times are the client's own."""

    message: Json
    asked_at: float
    received_at: float
    ack: Outcome = Outcome.REFUSED


def number_of(message: Json) -> int:
    return int(message["payload"]["number"])


def place_of(message: Json) -> tuple[str, int, int]:
    return message["topic"], message["partition"], message["offset"]


def repeated(items: Any) -> list[Any]:
    return [item for item, count in Counter(items).items() if count > 1]


def by_key(messages: list[Json]) -> list[list[int]]:
    """The numbers of each key's orders, or of their receipts, as they come."""
    numbers = defaultdict(list)
    for message in messages:
        if message.get("key", "").startswith("customer"):
            numbers[message["key"]].append(number_of(message))
    return list(numbers.values())


@dataclass
class Ledger:
    """What the clients saw, and what the topics held in the end."""

    batches: list[Batch] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    stored: list[Json] = field(default_factory=list)
    receipts: list[Json] = field(default_factory=list)

    def audit(self) -> None:
        self._audit_produces()
        self._audit_deliveries()
        self._audit_acks()
        self._audit_order()

    def _audit_produces(self) -> None:
        assert not repeated(map(number_of, self.stored)), "stored twice"
        stored = {number_of(message): message for message in self.stored}
        for batch in self.batches:
            found = [stored.pop(number, None) for number in batch.numbers]
            if batch.outcome is Outcome.DONE:
                assert all(found), f"accepted and lost: {batch.numbers}"
            if batch.outcome is Outcome.REFUSED:
                assert not any(found), f"refused and stored: {batch.numbers}"
            if any(found):
                assert all(found), f"stored in part: {batch.numbers}"
                contents = [(each["topic"], each.get("key"), each["payload"]) for each in found]
                sent = [(batch.topic, each.get("key"), each["payload"]) for each in batch.messages]
                is_intact = contents == sent
                assert is_intact, f"altered: {batch.numbers}"
        assert not stored, "never sent"

    def _audit_deliveries(self) -> None:
        stored = {place_of(message): message["payload"] for message in self.stored}
        for delivery in self.deliveries:
            message = delivery.message
            is_stored = stored.get(place_of(message)) == message["payload"]
            assert is_stored, f"delivered and then replaced: {place_of(message)}"

    def _audit_acks(self) -> None:
        assert not repeated(map(number_of, self.receipts)), "acked twice"
        unacked = set(map(number_of, self.stored)) - set(map(number_of, self.receipts))
        assert not unacked, "never acked"

        winners = self._winners()
        for delivery in self.deliveries:
            number = number_of(delivery.message)
            winner = winners[number]
            if delivery is winner:
                assert delivery.ack is not Outcome.REFUSED, f"a refused ack took effect: {number}"
            else:
                assert delivery.ack is not Outcome.DONE, f"a confirmed ack was lost: {number}"
                # A lease that came after the winner's would have put an end to that one.
                assert delivery.asked_at < winner.received_at, f"returned after its ack: {number}"

    def _audit_order(self) -> None:
        """One thread draws all of a key's numbers, so they rise in the order of their produces."""
        for numbers in by_key(self.stored):
            assert numbers == sorted(numbers), "stored out of order"
        for numbers in by_key(self.receipts):
            assert numbers == sorted(numbers), "handed off out of order"

        winners = self._winners()
        earlier = {b: a for numbers in by_key(self.stored) for a, b in itertools.pairwise(numbers)}
        for delivery in self.deliveries:
            number = number_of(delivery.message)
            if number in earlier:
                is_in_turn = winners[earlier[number]].received_at < delivery.received_at
                assert is_in_turn, f"delivered out of order: {number}"

    def _winners(self) -> dict[int, Delivery]:
        """For each message, the delivery whose ack took effect."""
        leases = {(number_of(d.message), d.message["receipt_handle"]): d for d in self.deliveries}
        return {
            number_of(receipt): leases[number_of(receipt), receipt["payload"]["lease"]]
            for receipt in self.receipts
        }


class Caller:
    """One thread's connections. It sends each request to a node of its own random choice."""

    def __init__(self, load: "Load", seed: int) -> None:
        self.load = load
        self.random = random.Random(seed)
        self._clients: dict[tuple[Broker, str, int], Client] = {}

    def call(self, action: str, request: Callable[[Client], Response]) -> Response | Outcome:
        """The answer if it is a success, and otherwise what is known."""
        nodes = [node for node in self.load.cluster.running() if node.port]
        if not nodes:
            return Outcome.REFUSED
        node = self.random.choice(nodes)
        address = (node, node.host, node.port)
        if address not in self._clients:
            self._clients[address] = node.client()
        began_at = time.monotonic()
        try:
            response = request(self._clients[address])
        except (ConnectionError, http.client.HTTPException) as error:
            self.load.note_failure(node, began_at, action, type(error).__name__, repr(error))
            return Outcome.REFUSED if isinstance(error, ConnectionRefusedError) else Outcome.UNSURE
        if response.status < 300:
            return response
        assert response.status in (502, 503), f"{action}: {response!r}"
        self.load.note_failure(node, began_at, action, response.status, repr(response))
        return outcome_of(response.status)


class Load:
    """Use `running`. `failures` has an example of each kind that a node gave while it was up."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.ledger = Ledger()
        self.failures: dict[tuple[str, int | str], str] = {}
        self._numbers = itertools.count()
        self._progress: Counter[str] = Counter()
        self._up_since: dict[Broker, float] = dict.fromkeys(cluster.running(), 0.0)
        self._stop = threading.Event()
        self._workers: list[Future[None]] = []
        self._unsent: dict[str, Batch] = {}

    @classmethod
    @contextmanager
    def running(cls, cluster: Cluster, may_fail: Any = frozenset()) -> Iterator["Load"]:
        """Makes the topics and keeps the clients busy. At the end, with all members up, it drains
        the topics and audits. `may_fail` is the kinds of failure that are allowed."""
        load = cls(cluster)
        load._create_topics()
        steps = [load._send_parcels, load._send_parcels]
        steps += [partial(load._send_orders, producer) for producer in range(2)]
        steps += [partial(load._work, topic) for topic in (PARCELS, ORDERS) for _ in range(2)]
        with ThreadPoolExecutor(len(steps)) as pool:
            load._workers = [pool.submit(load._repeat, *each) for each in enumerate(steps)]
            try:
                load.flow()
                yield load
                load.flow()
            finally:
                load._stop.set()
        for worker in load._workers:
            worker.result()
        load._drain()
        load.ledger.audit()
        assert not {kind: text for kind, text in load.failures.items() if kind not in may_fail}

    def topic(self, name: str) -> Topic:
        return self.cluster.running()[0].client().topic(name)

    def flow(self, count: int = 20) -> None:
        """Waits until that many more messages of each kind have been accepted, and acked."""
        kinds = [f"{topic} {step}" for topic in (PARCELS, ORDERS) for step in ("accepted", "acked")]
        goals = {kind: self._progress[kind] + count for kind in kinds}

        def has_flowed() -> bool:
            if any(worker.done() for worker in self._workers):
                return True
            assert not [kind for kind in kinds if self._progress[kind] < goals[kind]], self.failures
            return True

        eventually(has_flowed)
        for worker in self._workers:
            if worker.done():
                worker.result()

    @contextmanager
    def outage(self, *nodes: Broker) -> Iterator[None]:
        """Requests still go to these nodes, and are accounted for, but may fail in any way."""
        for node in nodes:
            self._up_since.pop(node, None)
        yield
        self._up_since |= dict.fromkeys(nodes, time.monotonic())

    def note_failure(
        self, node: Broker, began_at: float, action: str, status: int | str, text: str
    ) -> None:
        if began_at > self._up_since.get(node, float("inf")):
            self.failures[action, status] = f"{self.cluster.name(node)}: {text}"

    def add_ballast(self, partition: int, count: int, size: int) -> None:
        """Parcels of that size, which make the partition slow to move."""
        messages = [self._new_message(size, partition=partition) for _ in range(count)]
        self.topic(PARCELS).post("produce/batch", {"messages": messages}).expect(202)
        self.ledger.batches.append(Batch(PARCELS, messages, Outcome.DONE))

    def _create_topics(self) -> None:
        settings = {"partitions": PARTITIONS, "visibility_timeout_ms": LEASE_MS}
        with self.cluster.running()[0].client() as client:
            client.create_topic(PARCELS, **settings)
            client.create_topic(ORDERS, ordered=True, dedupe_window_ms=HOUR_MS, **settings)
            client.create_topic(RECEIPTS, ordered=True, **settings)

    def _repeat(self, seed: int, step: Callable[[Caller], None]) -> None:
        caller = Caller(self, seed)
        while not self._stop.wait(PAUSE_S):
            step(caller)

    def _new_message(self, size: int = 0, **fields: Json) -> Json:
        number = next(self._numbers)
        filler = f"{number:x}".ljust(size or number % 50, "-")
        return {"payload": {"number": number, "filler": filler}, **fields}

    def _send(self, caller: Caller, action: str, batch: Batch) -> None:
        body = {"messages": batch.messages}
        answer = caller.call(action, lambda via: via.topic(batch.topic).post("produce/batch", body))
        if isinstance(answer, Response):
            repeats = len(answer.expect(202).get("duplicates", []))
            possible = (0, len(batch.messages)) if batch.outcome is Outcome.UNSURE else (0,)
            assert repeats in possible, f"refused and stored, or stored in part: {batch}"
            batch.outcome = Outcome.DONE
            self._progress[f"{batch.topic} accepted"] += len(batch.messages)
        elif answer is Outcome.UNSURE:
            batch.outcome = answer

    def _send_parcels(self, caller: Caller) -> None:
        keys = caller.random.choices(["", *"abcdefghij"], k=caller.random.choice([1, 1, 6]))
        batch = Batch(PARCELS, [self._new_message(**{"key": key} if key else {}) for key in keys])
        self.ledger.batches.append(batch)
        self._send(caller, "parcel", batch)

    def _send_orders(self, producer: int, caller: Caller) -> None:
        key = f"customer-{producer}-{caller.random.randrange(KEYS_PER_PRODUCER)}"
        if key not in self._unsent:
            messages = [self._new_message(key=key) for _ in range(caller.random.choice([1, 1, 2]))]
            for message in messages:
                message["id"] = str(number_of(message))
            self._unsent[key] = Batch(ORDERS, messages)
            self.ledger.batches.append(self._unsent[key])
        self._send(caller, "order", self._unsent[key])
        if self._unsent[key].outcome is Outcome.DONE:
            del self._unsent[key]

    def _work(self, topic: str, caller: Caller) -> None:
        """Takes messages through one node, and acks them through another."""
        asked_at = time.monotonic()
        query = {"max": 100, "wait": "100ms"}
        answer = caller.call("consume", lambda via: via.topic(topic).get("consume", **query))
        if isinstance(answer, Outcome) or answer.status == 204:
            return
        received_at = time.monotonic()
        deliveries = [Delivery(each, asked_at, received_at) for each in answer.json()["messages"]]
        self.ledger.deliveries.extend(deliveries)

        items = [settlement(d.message, produce=[receipt_for(d.message)]) for d in deliveries]
        answer = caller.call("ack", lambda via: via.topic(topic).post("settle", {"settle": items}))
        if isinstance(answer, Outcome):
            outcomes = [answer] * len(items)
        else:
            results = answer.expect(200)["results"]
            outcomes = [outcome_of(result["status"]) for result in results]
            for result in results:
                if result["status"] not in (204, 410):
                    self.failures["ack", result["status"]] = str(result)
        for delivery, outcome in zip(deliveries, outcomes, strict=True):
            delivery.ack = outcome
        self._progress[f"{topic} acked"] += outcomes.count(Outcome.DONE)

    def _drain(self) -> None:
        self.cluster.await_empty_outboxes()
        caller = Caller(self, 0)

        def is_drained(topic: Topic) -> bool:
            self._work(topic.name, caller)
            return "partial" not in topic.details() and not topic.consumer().counts()

        for name in (PARCELS, ORDERS):
            eventually(partial(is_drained, self.topic(name)))
        self.cluster.await_empty_outboxes()
        self.ledger.stored = everything_in(self.topic(PARCELS)) + everything_in(self.topic(ORDERS))
        self.ledger.receipts = everything_in(self.topic(RECEIPTS))


def receipt_for(message: Json) -> Json:
    payload = {"number": number_of(message), "lease": message["receipt_handle"]}
    return {"topic": RECEIPTS, "key": message.get("key", ""), "payload": payload}


def everything_in(topic: Topic) -> list[Json]:
    return [message for partition in range(PARTITIONS) for message in topic.stored(partition)]
