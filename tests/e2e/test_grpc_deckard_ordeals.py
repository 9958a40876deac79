"""Deckard's methods with long requests, full replies, lost clients, crashes and clusters."""

from contextlib import ExitStack, closing
from functools import partial

import pytest
from cluster_harness import paused
from deckard_wire import Deckard, pb, refusal
from google.protobuf.any_pb2 import Any
from grpc_wire import CANCEL, RawChannel, framed
from harness import eventually
from hyperframe import frame as frames
from priority_wire import Queue
from wire import HOUR_MS, KIB, MIB, payloads

BROKER_FLAGS = ("--grpc-port", "0")
IS_SECURED = True


@pytest.fixture
def queue(broker, topic_name):
    with Deckard(broker, topic_name) as queue:
        yield queue


def begin(raw, door, method, timeout=None, **fields):
    """Sends a whole call, which only the server will time, and returns its stream."""
    head = dict(door.metadata) | ({"grpc-timeout": timeout} if timeout else {})
    request = framed(door.request(method, **fields).SerializeToString())
    return raw.begin(f"/blipai.deckard.Deckard/{method}", request, head, ends=True)


def cancel(raw, *streams):
    """Once the server has begun on them."""
    raw.catch_up()
    raw.send(*(frames.RstStreamFrame(stream, CANCEL) for stream in streams))
    raw.catch_up()


# Long requests


def test_an_add_may_span_many_queues(queue):
    names = [f"{queue.name}::{number}" for number in range(300)]
    queue.add("a", queue=names[7], ttl_minutes=-1)
    messages = [queue.message(i, queue=name, string_payload=name) for i in "ab" for name in names]
    assert queue.add_all(messages) == (599, 1)
    for name in names[::23]:
        pulled = queue.pull(queue=name)
        assert {each.id: each.string_payload for each in pulled} == {"a": name, "b": name}


def test_an_add_or_a_remove_may_be_longer_than_one_command(queue):
    ids = [str(number) for number in range(20_001)]
    messages = [queue.message(each, string_payload="first") for each in ids]
    assert queue.add_all([*messages, queue.message("0", string_payload="last")]) == (len(ids), 1)
    assert (queue.count(), queue.get("0").string_payload) == (len(ids), "last")

    assert "message 20001: the id has" in refusal(queue.remove, *ids, "x" * 3000)
    assert queue.remove(*ids[1:]) == len(ids) - 1
    assert queue.pull_ids() == ["0"]


def test_an_add_may_have_more_bytes_than_one_command(start_broker):
    broker = start_broker(*BROKER_FLAGS, "--grpc-max-request-bytes", "20MiB", is_secured=True)
    with Deckard(broker, "q") as queue:
        assert queue.add(*"abcdefghijklmnopq", string_payload="x" * MIB) == (17, 0)
        assert queue.get("q").string_payload == "x" * MIB


def test_an_add_that_fails_in_part_says_so(queue):
    queue.add("a", description="x" * (MIB - KIB))
    other = queue.message("a", queue=f"{queue.name}-other")
    status = refusal(queue.add_all, [queue.message("a", string_payload="x" * 2 * KIB), other])
    assert status.startswith("RESOURCE_EXHAUSTED: one part of the request failed")
    assert (queue.get("a").string_payload, queue.count(queue=other["queue"])) == ("", 1)


# Full replies


def test_a_pull_of_large_messages_takes_fewer(queue):
    for name in "abcdef":
        queue.add(name, score=1, string_payload=name * MIB)
    assert [queue.pull_ids() for _ in range(3)] == [list("abc"), list("def"), []]


def test_what_a_reply_has_no_room_for_waits_again_in_its_place(start_broker):
    broker = start_broker(*BROKER_FLAGS, "--grpc-max-reply-bytes", "4KiB", is_secured=True)
    with Deckard(broker, "q" * 1300) as queue:  # every message repeats the name
        queue.add_scored(lapsed=99)
        queue.pull(ack_deadline_ms=-1)
        queue.add_scored(a=1, b=2, c=3, d=4)
        assert queue.pull_ids() == ["a", "b", "lapsed"]
        assert [(each.id, each.score) for each in eventually(queue.pull)] == [("c", 3), ("d", 4)]

        queue.add("large", score=7, string_payload="x" * 4 * KIB)
        assert "grpc.max_reply_bytes" in refusal(queue.pull)
        (waiting,) = eventually(Queue(broker.client(), queue.name).peek)
        assert (waiting["id"], waiting["rank"]) == ("large", 7)


# Lost clients


def test_a_pull_whose_deadline_passes_midway_gives_its_messages_back(broker, client, queue):
    ids = [f"{number:03}" for number in range(1000)]

    def is_cut_short():
        queue.remove(*ids)
        queue.add(*ids, score=5, string_payload="x" * 3 * KIB)
        queue.pull(max_score=1)
        decided = client.metric("deckard_cache_latency_count", op="pull")
        with closing(RawChannel(broker, window=4 * MIB)) as raw:
            raw.open_window(0, 4 * MIB)
            stream = begin(raw, queue, "Pull", "1m", amount=1000, ack_deadline_ms=HOUR_MS)
            assert raw.answer(stream).status == "DEADLINE_EXCEEDED"
        return client.metric("deckard_cache_latency_count", op="pull") > decided

    eventually(is_cut_short)
    assert eventually(lambda: queue.pull_ids(min_score=5)) == ids


# Crashes


def test_all_that_was_answered_survives_a_kill(start_broker):
    broker = start_broker(*BROKER_FLAGS, is_secured=True)
    content = {"string_payload": "s", "metadata": {"k": "v"}, "payload": {"p": Any(value=b"\xff")}}
    with Deckard(broker, "q") as queue:
        queue.add("acked", "locked", "pulled", "removed", score=1, **content)
        queue.set_limit(9)
        assert len(queue.pull(ack_deadline_ms=HOUR_MS)) == 4
        assert queue.settle("Ack", "acked", score=3, breakpoint="page 2")
        assert queue.settle("Nack", "locked", lock_ms=HOUR_MS)
        assert queue.remove("removed") == 1
        queue.add_all([queue.message("a", queue=f"other-{number}") for number in range(100)])
        broker.crash_and_restart()

    with Deckard(broker, "q") as queue:
        acked = pb.Message(id="acked", queue="q", score=3, breakpoint="page 2", **content)
        acked.diagnostics.acks = acked.diagnostics.consecutive_acks = 1
        assert queue.pull() == [acked]
        assert (queue.count(), queue.count(queue=""), queue.limit()) == (3, 103, 9)
        assert (queue.settle("Ack", "pulled"), queue.settle("Ack", "locked")) == (True, False)


def test_a_settles_reason_reaches_the_audit_trail_and_the_metrics(start_broker):
    broker = start_broker(*BROKER_FLAGS, "--priority-audit", is_secured=True)
    with Deckard(broker, "site::1") as queue:
        queue.add("a", string_payload="secret")
        queue.pull()
        queue.settle("Nack", "a", reason="503", breakpoint="b", score_subtract=2.5, lock_ms=HOUR_MS)
        queue.settle("Ack", "a", removeMessage=True)

    records = payloads(broker.client().topic("_audit.priority").stored())
    assert [each["signal"] for each in records] == ["INSERT_CACHE", "NACK", "ACK", "REMOVE"]
    assert records[1] == {
        "id": "a",
        "queue": "site::1",
        "queue_prefix": "site",
        "queue_suffix": "1",
        "signal": "NACK",
        "reason": "503",
        "breakpoint": "b",
        "lock_ms": HOUR_MS,
        "last_score_subtract": 2.5,
        "timestamp": records[1]["timestamp"],
    }
    assert broker.client().metric("deckard_nack_total", queue="site", reason="503") == 1


# Clusters


def test_any_node_serves_any_queue(cluster, topic_name):
    login = cluster[0].add_user(produce=[f"{topic_name}*"], consume=[f"{topic_name}*"])
    names = [f"{topic_name}::{number}" for number in range(12)]
    content = {"string_payload": "s", "metadata": {"k": "v"}, "payload": {"p": Any(value=b"\xff")}}
    with ExitStack() as stack:
        doors = [stack.enter_context(Deckard(node, "", login)) for node in cluster.nodes]
        messages = [doors[0].message("a", queue=name, score=4, **content) for name in names]
        assert doors[1].add_all(messages) == (len(names), 0)
        assert [door.count() for door in doors] == [len(names)] * 3

        for name in names:
            first, second, third = doors = [*doors[1:], doors[0]]
            expected = pb.Message(id="a", queue=name, score=4, diagnostics={}, **content)
            assert first.pull(queue=name) == [expected]
            assert second.settle("Ack", "a", queue=name, breakpoint="b")
            assert third.get("a", queue=name).breakpoint == "b"
            assert first.set_limit(3, queue=name).success
            assert second.call("GetQueue", queue=name).configuration.max_elements == 3
            assert (third.count(queue=name), first.remove("a", queue=name)) == (1, 1)


def find_queue_of(owner, door, stem):
    """Only a queue's owner counts its empty pulls."""
    for name in (f"{stem}-{number}" for number in range(200)):
        door.pull(queue=name)
        samples = owner.client().metrics("deckard_messages_empty_queue_total")
        if any(sample.labels["queue"] == name and sample.value for sample in samples):
            return name
    raise AssertionError("the node owns no queue")


@pytest.mark.parametrize("timeout", ["300m", None], ids=["deadline", "reset"])
def test_a_pull_given_up_while_its_owner_hangs_is_given_back(cluster, topic_name, timeout):
    with Deckard(cluster[0], "") as door, closing(RawChannel(cluster[0])) as raw:
        door.name = find_queue_of(cluster[1], door, topic_name)
        door.add_scored(a=5)
        pulls = partial(cluster[1].client().metric, "deckard_cache_latency_count", op="pull")
        before = pulls()
        with paused(cluster[1]):
            stream = begin(raw, door, "Pull", timeout, ack_deadline_ms=HOUR_MS)
            if timeout:
                assert raw.answer(stream).status == "DEADLINE_EXCEEDED"
            else:
                cancel(raw, stream)
        eventually(lambda: pulls() > before)
        assert eventually(lambda: door.pull_ids(min_score=5)) == ["a"]


def test_an_add_has_few_commands_out_and_stops_when_it_is_cancelled(cluster, topic_name):
    login = cluster[0].add_user(produce=[f"{topic_name}*"])
    with Deckard(cluster[0], "", login) as door, closing(RawChannel(cluster[0])) as raw:
        door.add("a", queue=topic_name)
        messages = [door.message("a", queue=f"{topic_name}::{number}") for number in range(900)]
        with paused(cluster[1]), paused(cluster[2]):
            cancel(raw, begin(raw, door, "Add", messages=messages))
        # Each of its 64 lanes goes on only until it meets another node's queue.
        assert 1 < door.count() < 300
