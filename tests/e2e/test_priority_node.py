"""Priority queues and their node: long polls, audit records, metrics, crashes and the disk."""

import base64
import http.client
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from harness import eventually, now_ms
from priority_wire import Queue, await_waiting_pulls, ids_of, list_queues
from wire import HOUR_MS, MIB, is_readable, payloads

BROKER_FLAGS = ("--priority-audit", "--max-wait", "1h")


@pytest.fixture
def queue(client, topic_name):
    return Queue(client, topic_name)


def pulled_by(poll):
    return ids_of(poll.receive().expect(200)["messages"])


def test_a_waiting_pull_gets_the_first_message_within_its_bounds(broker, queue):
    with queue.open_pull(broker, min_score=10) as high, queue.open_pull(broker, max_score=5) as low:
        await_waiting_pulls(2, broker)
        queue.add_scored(middle=7, first=1)
        assert pulled_by(low) == ["first"]
        queue.ack("first", score=10)
        assert pulled_by(high) == ["first"]
    assert ids_of(queue.peek()) == ["middle"]


def test_a_waiting_pull_is_woken_by_a_deadline(queue):
    queue.add("a")
    queue.pull(lease_ms=100)
    assert ids_of(queue.pull(wait_ms=HOUR_MS)) == ["a"]


def test_a_pull_whose_client_leaves_takes_nothing(broker, queue):
    with queue.open_pull(broker):
        await_waiting_pulls(1, broker)
    await_waiting_pulls(0, broker)
    queue.add("a")
    assert queue.counts() == {"waiting": 1}


def test_an_answer_that_cannot_be_sent_is_given_back_with_its_rank(broker, queue):
    # Its escapes make the answer larger than the socket's buffers.
    payload = base64.b64encode(b"\x01" * MIB).decode()
    queue.add("a", payload=payload, payload_encoding="base64", score=5)
    with queue.open_pull(broker, lease_ms=HOUR_MS) as poll:
        eventually(lambda: is_readable(poll.socket))
    eventually(lambda: queue.counts() == {"waiting": 1})
    assert queue.find("a")["rank"] == 5


def test_pulls_are_under_the_caps_of_consumes_and_end_when_the_node_stops(start_broker):
    capped = start_broker("--max-wait", "50ms")
    response = Queue(capped.client(), "q").post("pull", {"wait_ms": HOUR_MS})
    assert response.expect(200) == {"messages": []}
    assert response.headers["X-Narad-Wait-Clamped"] == "50ms"

    capped.flags = ["--max-wait", "1h", "--max-open-consumes", "1"]
    capped.restart()
    queue = Queue(capped.client(), "q")
    topic = queue.client.create_topic("parcels")
    poll = queue.open_pull(capped)
    await_waiting_pulls(1, capped)
    assert "too many open consumes" in queue.post("pull").error(429)
    topic.get("consume").error(429)
    capped.stop()
    assert pulled_by(poll) == []


def live_a_whole_life(queue):
    queue.add("a", payload="secret")
    queue.add("a", payload="still secret")
    queue.pull(lease_ms=1)
    queue.take_one()
    queue.ack("a", lock_ms=1, reason="done", breakpoint="page=2")
    queue.take_one()
    queue.nack("a", lock_ms=1, reason='a "bad"\nday')
    queue.take_one()
    queue.ack("unknown")
    queue.remove("a", "unknown")
    queue.add("brief", ttl_ms=1)
    eventually(lambda: queue.counts() == {})
    assert queue.pull() == []
    queue.limit(1)
    queue.add("evicted", "kept")
    eventually(lambda: queue.counts() == {"waiting": 1})


def test_the_audit_topic_gets_a_record_of_each_signal_and_no_payload(client, topic_name):
    queue = Queue(client, f"{topic_name}::eu::1")
    began_ms = now_ms()
    live_a_whole_life(queue)

    everything = payloads(client.topic("_audit.priority").stored())
    records = [record for record in everything if record["queue"] == queue.name]
    assert [(record["signal"], record["id"], record["reason"]) for record in records] == [
        ("INSERT_CACHE", "a", ""),
        ("TIMEOUT", "a", ""),
        ("ACK", "a", "done"),
        ("UNLOCK", "a", "lock_ack"),
        ("NACK", "a", 'a "bad"\nday'),
        ("UNLOCK", "a", "lock_nack"),
        ("ACK", "unknown", ""),
        ("REMOVE", "a", "REQUEST"),
        ("REMOVE", "unknown", "REQUEST"),
        ("INSERT_CACHE", "brief", ""),
        ("REMOVE", "brief", "TTL"),
        ("INSERT_CACHE", "evicted", ""),
        ("INSERT_CACHE", "kept", ""),
        ("REMOVE", "evicted", "MAX_ELEMENTS"),
    ]
    assert began_ms <= records[2].pop("timestamp") <= now_ms()
    assert records[2] == {
        "id": "a",
        "queue": queue.name,
        "queue_prefix": topic_name,
        "queue_suffix": "eu::1",
        "signal": "ACK",
        "reason": "done",
        "breakpoint": "page=2",
        "lock_ms": 1,
        "last_score_subtract": 0,
    }


def test_metrics_are_by_prefix_and_the_audit_is_off_by_default(start_broker):
    client = start_broker().client()
    assert client.metrics("deckard_") == []
    prefix = 'odd "\\\n name'
    live_a_whole_life(Queue(client, f"{prefix}::1"))
    Queue(client, f"{prefix}::2").add("a", "b")

    for name, labels in [
        ("ack", {"reason": "done"}),
        ("nack", {"reason": 'a "bad"\nday'}),
        ("message_timeout", {}),
        ("message_unlock", {"lock_type": "lock_ack"}),
        ("message_unlock", {"lock_type": "lock_nack"}),
        ("messages_empty_queue", {}),
        ("ttl_messages_removed", {}),
        ("exceeding_messages_removed", {}),
    ]:
        assert client.metric(f"deckard_{name}_total", queue=prefix, **labels) == 1, name
    eventually(lambda: client.metric("deckard_total_messages", queue=prefix) == 3)
    assert client.metric("deckard_storage_latency_count", op="settle") == 3
    assert client.metric("dray_http_requests_total", route="/v1/priority/{queue}/nack") == 1
    assert client.topic("_audit.priority").stored() == []


@pytest.mark.parametrize("way", ["crash_and_restart", "restart"])
def test_every_state_outlasts_the_process(start_broker, way):
    broker = start_broker()
    queue, deleted = Queue(broker.client(), "q"), Queue(broker.client(), "deleted")
    ids = ("acked", "locked", "pulled", "removed", "updated")
    queue.add(*ids, payload={"n": 1}, metadata={"k": "v"}, score=0.1, ttl_ms=HOUR_MS)
    queue.pull(3)
    queue.ack("acked", breakpoint="here")
    queue.nack("locked", lock_ms=HOUR_MS, score=4)
    queue.remove("removed")
    queue.add("updated", description="new")
    queue.limit(9)
    deleted.add("a")
    deleted.delete()
    before = [queue.find(each) for each in ids], list_queues(queue.client)

    getattr(broker, way)()

    assert ([queue.find(each) for each in ids], list_queues(queue.client)) == before
    assert queue.ack("pulled") == [True]
    assert ids_of(queue.pull()) == ["updated", "acked", "pulled"]


def test_a_crash_under_load_loses_no_answered_add_or_ack(start_broker):
    broker = start_broker()
    rounds = dict.fromkeys(("q0", "q1", "q2"), 0)

    def work(name):
        queue = Queue(broker.client(), name)
        with suppress(OSError, http.client.HTTPException):
            while True:
                queue.add(f"{rounds[name]}a", f"{rounds[name]}b", payload=name)
                queue.ack(*ids_of(queue.pull()))
                rounds[name] += 1

    with ThreadPoolExecutor(len(rounds)) as pool:
        workers = [pool.submit(work, name) for name in rounds]
        try:
            eventually(lambda: min(rounds.values()) >= 20)
        finally:
            broker.kill()
    broker.start()

    for worker, (name, count) in zip(workers, rounds.items(), strict=True):
        worker.result()
        queue = Queue(broker.client(), name)
        assert sum(queue.counts().values()) in (2 * count, 2 * count + 2)
        for number in range(count):
            message = queue.find(f"{number}b")
            assert message["payload"] == name
            assert message["diagnostics"]["acks"] - (count - number) in (0, 1)


def test_a_full_disk_refuses_adds_and_nothing_else(start_broker):
    broker = start_broker()
    queue = Queue(broker.client(), "q")
    queue.add("a", "b", "c", payload="kept")
    broker.flags = ["--min-free-bytes", str(2 * shutil.disk_usage(broker.data_dir).total)]
    broker.restart()

    for message in ({"id": "new"}, {"id": "a", "payload": "changed"}):
        assert "disk" in queue.post("add", {"messages": [message]}).error(507)
    assert payloads(queue.pull()) == ["kept"] * 3
    assert queue.ack("a") + queue.nack("b") == [True, True]
    assert queue.remove("c") == 1
    queue.limit(5)
    queue.delete()

    broker.flags = []
    broker.restart()
    assert queue.add("a") == (1, 0)
