"""Producers and consumers run flat out while the broker is killed again and again. Afterwards,
every message has to be accounted for."""

import http.client
import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually

PARTITIONS = 4
ROUNDS = 5

# So that a kill may land in a checkpoint, a compaction or the start of a segment.
BUSY_STORE = ["--segment-bytes", "32KiB", "--checkpoint-interval", "20ms"]


def payload_of(number):
    return {"number": number, "filler": f"{number:x}" * (number % 200)}


def number_of(message):
    number = message["payload"]["number"]
    assert message["payload"] == payload_of(number), "a payload was altered"
    return number


class Ledger:
    """What the clients know. Its methods run on many threads at once."""

    def __init__(self):
        self.sequence = itertools.count()
        self.batches = []  # of message numbers, whether or not they were answered
        self.confirmed = []
        self.deliveries = []  # (number, its place, when the consume began)
        self.acks = []  # (number, when the 204 had arrived)

    def produce(self, topic, size):
        numbers = [next(self.sequence) for _ in range(size)]
        self.batches.append(numbers)
        if size == 1:
            response = topic.post("produce", payload_of(numbers[0]))
        else:
            messages = [{"payload": payload_of(number)} for number in numbers]
            response = topic.post("produce/batch", {"messages": messages})
        if response.status != 503:
            response.expect(202)
            self.confirmed += numbers

    def consume(self, topic, size):
        began = time.monotonic()
        response = topic.get("consume", max=size, wait="50ms")
        if response.status in (204, 503):
            return
        messages = response.expect(200)["messages"]
        numbers = [number_of(message) for message in messages]
        for number, message in zip(numbers, messages, strict=True):
            self.deliveries.append((number, (message["partition"], message["offset"]), began))

        response = topic.post("ack", {"receipt_handles": [m["receipt_handle"] for m in messages]})
        if response.status == 503:
            return
        for number, result in zip(numbers, response.expect(200)["results"], strict=True):
            assert result["status"] in (204, 410, 503), result
            if result["status"] == 204:
                self.acks.append((number, time.monotonic()))

    def audit(self):
        delivered = {number for number, _, _ in self.deliveries}
        assert not set(self.confirmed) - delivered, "confirmed messages were lost"
        assert delivered <= set(itertools.chain(*self.batches)), "messages were invented"

        partial = [batch for batch in self.batches if len({n in delivered for n in batch}) > 1]
        assert not partial, "batches were stored in part"

        places = {(number, place) for number, place, _ in self.deliveries}
        assert len(places) == len(delivered), "a message was stored twice"
        assert len({place for _, place in places}) == len(places), "an offset was reused"

        acks = Counter(number for number, _ in self.acks)
        assert not [number for number in acks if acks[number] > 1], "messages were acked twice"
        acked_at = dict(self.acks)
        returned = [n for n, _, began in self.deliveries if began > acked_at.get(n, began)]
        assert not returned, "acked messages returned"


def keep_calling(broker, done, step, size):
    with broker.client() as client:
        while not done.is_set():
            try:
                step(client.topic("parcels"), size)
            except (ConnectionError, http.client.HTTPException):
                done.wait(0.01)


def await_acks(ledger, count, workers):
    """Gives up early if a worker has failed."""
    goal = len(ledger.acks) + count
    eventually(lambda: len(ledger.acks) >= goal or any(worker.done() for worker in workers))


@pytest.mark.parametrize(
    ("flags", "policy", "ending"),
    [
        pytest.param([], "age", "kill", id="kill -9"),
        pytest.param(BUSY_STORE, "acked", "kill", id="kill -9, busy store"),
        pytest.param(BUSY_STORE, "acked", "stop", id="SIGTERM, busy store"),
    ],
)
def test_nothing_confirmed_is_lost_and_nothing_acked_returns(start_broker, flags, policy, ending):
    broker = start_broker(*flags)
    topic = broker.client().create_topic(
        "parcels", partitions=PARTITIONS, retention_policy=policy, visibility_timeout_ms=1000
    )
    ledger, done, generator = Ledger(), threading.Event(), random.Random(5)
    roles = [(ledger.produce, size) for size in (1, 1, 7, 25)]
    roles += [(ledger.consume, size) for size in (1, 10, 50)]

    with ThreadPoolExecutor(len(roles)) as pool:
        workers = [pool.submit(keep_calling, broker, done, *role) for role in roles]
        try:
            for _ in range(ROUNDS):
                await_acks(ledger, generator.randint(100, 700), workers)
                getattr(broker, ending)()
                broker.start()
        finally:
            done.set()
    for worker in workers:
        worker.result()

    def is_drained():
        ledger.consume(topic, 1000)
        counts = topic.counts()
        return counts["ready"] == counts["leased"] == 0

    eventually(is_drained)
    ledger.audit()
    broker.crash_and_restart()
    assert is_drained()
    ledger.audit()
