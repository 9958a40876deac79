"""Delays, consumers, retries, hand-offs, order and children across a `kill -9`, whether the next
start finds them in the journal or in a checkpoint."""

import itertools

import pytest
from harness import eventually, now_ms, outlast
from observe import await_copies, events_about
from wire import HOUR_MS, SETTLED, payloads

NO_CHECKPOINTS = ["--checkpoint-interval", "1h"]
BROKER_FLAGS = NO_CHECKPOINTS


@pytest.fixture(params=["journal", "checkpoint"])
def crash(request, broker, client):
    """`crash(down_ms=0)` kills the broker, and starts it again after that long."""
    has_checkpoints = request.param == "checkpoint"
    broker.flags = ["--checkpoint-interval", "10ms"] if has_checkpoints else NO_CHECKPOINTS
    broker.restart()
    crashes = itertools.count()

    def kill_and_start(down_ms=0):
        if has_checkpoints:
            eventually(lambda: client.metric("dray_journal_used_bytes") == 0)
        else:
            # Only a start that has replayed something takes one.
            assert client.metric("dray_checkpoints_total") <= min(next(crashes), 1)
        broker.kill()
        outlast(down_ms)
        broker.start()

    return kill_and_start


def counted(messages):
    return [(message["payload"], message["deliveries"]) for message in messages]


def test_scheduled_replaced_and_cancelled_messages_stay_so(crash, topic):
    for name in ("kept", "replaced", "cancelled"):
        topic.produce(name, id=name, key="k", delay="1h", headers={"X-Dray-Meta-N": "1"})
    topic.scheduled("PUT", "replaced", "new", key="k", delay="2h").expect(202)
    topic.scheduled("DELETE", "cancelled", key="k").expect(204)

    def read():
        return [topic.scheduled("GET", name, key="k").expect(200) for name in ("kept", "replaced")]

    before = read()
    crash()

    assert read() == before
    assert topic.consumer().counts() == {"delayed": 2}
    repeats = [{"payload": name, "id": name, "key": "k"} for name in ("kept", "cancelled")]
    assert topic.post("produce/batch", {"messages": repeats}).expect(202)["duplicates"] == [0]
    topic.scheduled("PUT", "kept", "now", key="k").expect(202)
    crash()
    assert payloads(topic.drain()) == ["cancelled", "now"]
    assert topic.details()["scheduled"] == 1


def test_what_falls_due_before_during_or_after_the_outage_comes_once_and_never_early(crash, topic):
    topic.produce(0, delay="1ms")
    eventually(topic.stored)
    times = [now_ms() + step for step in range(0, 600, 5)]
    messages = [{"payload": time, "deliver_at_ms": time} for time in times]
    topic.post("produce/batch", {"messages": messages}).expect(202)

    crash(down_ms=100)
    crash()

    messages = topic.take(1 + len(times))
    assert payloads(messages) == [0, *times]
    assert [m for m in messages if m["timestamp_ms"] < m["payload"]] == []
    topic.ack(*messages)
    crash()
    assert topic.consumer().counts() == {}


def test_a_purged_schedule_stays_empty(crash, topic):
    topic.produce("purged", id="a", delay="1h")
    topic.post("purge").expect(204)
    topic.produce("after", id="b", delay="1h")

    crash()

    assert [topic.scheduled("GET", name).status for name in "ab"] == [404, 200]


def test_each_consumer_keeps_its_settings_place_and_leases(crash, topic):
    topic.produce_batch(range(4), key="a")
    topic.produce("other", key="b")
    filtered = topic.add_consumer("filtered", filter="a", backoff_ms=[5], max_deliveries=9)
    latest = topic.add_consumer("latest", start="latest", paused=True)
    ephemeral = topic.add_consumer(inactive_ms=HOUR_MS)
    acked, leased = filtered.consume_batch(2)
    ephemeral.drain()
    topic.ack(acked)
    topic.produce("new")

    def settings():
        listed = topic.get("consumers").expect(200)["consumers"]
        return [{**each, "counts": 0, "last_poll_at_ms": 0, "stalled_by": 0} for each in listed]

    before = settings()
    crash()

    assert settings() == before
    assert payloads(filtered.drain()) == [2, 3]
    topic.ack(leased)
    assert latest.consume() is None
    latest.alter(paused=False)
    assert payloads(latest.drain()) == payloads(ephemeral.drain()) == ["new"]
    assert len(topic.drain()) == 6


def test_a_seek_takes_effect_once(crash, topic):
    topic.produce_batch(range(3))
    rewound, skipping = topic.consumer(), topic.add_consumer("skipping")
    rewound.drain()
    rewound.seek("earliest")
    topic.ack(rewound.consume())
    skipping.seek("latest")
    topic.produce(3)

    crash()

    assert (payloads(rewound.drain()), payloads(skipping.drain())) == ([1, 2, 3], [3])


def test_deleted_consumers_stay_deleted_and_namesakes_stay_new(crash, topic):
    topic.produce("parcel")
    old = topic.add_consumer("billing")
    leased = old.consume()
    old.delete()
    namesake = topic.add_consumer("billing")
    topic.consumer().delete()

    crash()

    assert topic.consumer_names() == ["billing"]
    assert topic.settle(leased) == 410
    assert counted(namesake.drain()) == [("parcel", 1)]


def test_an_unused_consumer_still_expires(crash, topic):
    topic.add_consumer(inactive_ms=1000)
    crash()
    eventually(lambda: topic.consumer_names() == ["default"])


def test_a_slow_consumer_still_holds_an_acked_topics_messages(crash, make_topic):
    topic = make_topic(partitions=1, retention_policy="acked")
    slow = topic.add_consumer("slow")
    topic.produce_batch(range(5))
    topic.drain()

    crash()

    assert topic.details()["holding"] == "slow"
    assert payloads(slow.drain()) == list(range(5))


def test_backoffs_keep_their_ends_and_failures_their_count(crash, make_topic):
    topic = make_topic(partitions=1, backoff_ms=[HOUR_MS], max_deliveries=2)
    topic.produce_batch(["long", "short"])
    long, short = topic.consume_batch()
    topic.nack(long)
    nacked_ms = now_ms()
    topic.nack(short, delay_ms=300)
    before = topic.consumer().pending()[0]

    crash()

    again = topic.take_one()
    assert now_ms() >= nacked_ms + 300
    assert counted([again]) == [("short", 2)]
    topic.nack(again)
    assert payloads(topic.dead_letters().drain()) == ["short"]
    assert topic.consumer().pending() == [before]


def test_a_dead_letter_and_its_event_are_there_once(crash, make_topic):
    topic = make_topic(partitions=1, max_deliveries=1)
    topic.produce_batch(["nacked", "rejected", "lapsing"])
    nacked, rejected, lapsing = topic.consume_batch()
    topic.nack(nacked, reason="why")
    topic.reject(rejected)
    assert topic.settle(lapsing, extend=1, lease="150ms") == 204

    crash(down_ms=150)
    eventually(lambda: topic.consumer().counts() == {})
    crash()

    letters = topic.dead_letters().drain()
    assert [(letter["payload"], letter["headers"]["dray-reason"]) for letter in letters] == [
        ("nacked", "why"),
        ("rejected", "rejected"),
        ("lapsing", "lease_lapsed"),
    ]
    assert [event["offset"] for event in events_about(topic)] == [0, 2]
    assert topic.consumer().counts() == {}


def test_a_letter_knows_its_consumer_and_a_redrive_is_neither_undone_nor_repeated(crash, topic):
    billing, dead = topic.add_consumer("billing", max_deliveries=1), topic.dead_letters()
    topic.produce_batch(range(3))
    topic.drain()
    topic.reject(*billing.consume_batch())
    assert dead.redrive(limit=1) == (1, 2)

    crash()

    assert dead.redrive() == (2, 0)
    assert counted(billing.drain()) == [(0, 1), (1, 1), (2, 1)]
    assert topic.consume() is None


def test_a_hand_off_that_is_sent_again_adds_nothing(crash, make_topic, topic):
    target = make_topic(partitions=1)
    outputs = [
        {"topic": target.name, "payload": "now"},
        {"topic": target.name, "payload": "later", "delay_ms": HOUR_MS},
    ]
    topic.produce_batch(["before", "after"])
    before, after = topic.consume_batch()
    assert topic.hand_off(before, *outputs) == SETTLED

    crash()

    assert topic.hand_off(before, *outputs)["status"] == 410
    assert target.consumer().counts() == {"ready": 1, "delayed": 1}
    assert topic.hand_off(after, *outputs) == SETTLED
    assert topic.consumer().counts() == {}


def test_a_key_stays_blocked_by_its_very_last_lease_or_its_backoff(crash, make_topic):
    topic = make_topic(partitions=1, ordered=True, visibility_timeout_ms=HOUR_MS)
    for name in ["a1", "a2", "b1", "b2", "b3", "b4"]:
        topic.produce(name, key=name[0])
    topic.nack(topic.consume(), delay_ms=HOUR_MS)
    b1, b2, b3 = topic.consume_batch(max_per_key=3)

    crash()

    assert topic.consume() is None
    topic.ack(b1)
    topic.nack(b2)
    crash()
    assert topic.settle(b3) == 410
    assert counted(topic.drain()) == [("b2", 2), ("b3", 1), ("b4", 1)]
    assert topic.consumer().counts() == {"delayed": 1, "blocked": 1}


def test_children_get_no_gap_and_no_repeat(crash, make_topic):
    parent = make_topic(partitions=2)
    parent.produce_batch(range(1000), key="old")
    prompt, late = make_topic(parent=parent.name), make_topic(partitions=1)
    mirror, filtered = make_topic(partitions=3), make_topic()
    parent.attach(late, delay_ms=300)
    parent.attach(filtered, filter="key.1")
    parent.attach(mirror, **{"from": "earliest"})

    for number in range(2):
        parent.produce_batch(range(1000 + 500 * number, 1500 + 500 * number), key=f"key.{number}")
        crash()

    await_copies(parent, prompt, late, mirror, filtered)
    for child, start in [(mirror, 0), (prompt, 1000), (filtered, 1500)]:
        assert sorted(payloads(child.drain())) == list(range(start, 2000))
    stored_ms = {message["payload"]: message["timestamp_ms"] for message in parent.drain()}
    copies = late.drain()
    assert sorted(payloads(copies)) == list(range(1000, 2000))
    assert [m for m in copies if m["timestamp_ms"] < stored_ms[m["payload"]] + 300] == []


def test_a_new_link_does_not_resume_an_old_one(crash, make_topic, topic):
    child = make_topic(parent=topic.name, fanout_delay_ms=HOUR_MS)
    topic.produce("never copied")
    crash()
    assert topic.link(child)["lag_messages"] == 1
    topic.detach(child)
    topic.attach(child)

    crash()

    topic.produce("copied")
    assert child.take_one()["payload"] == "copied"
