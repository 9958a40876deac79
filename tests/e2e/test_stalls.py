"""What a consumer says about why it is not moving."""

import pytest
from harness import eventually, now_ms
from observe import open_poll
from wire import HOUR_MS, payloads

BROKER_FLAGS = ["--max-unsettled", "1000"]


def test_a_consumer_shows_its_last_poll(topic):
    consumer = topic.add_consumer("billing")
    assert "last_poll_at_ms" not in consumer.details()

    before_ms = now_ms()
    consumer.consume()

    assert before_ms <= consumer.details()["last_poll_at_ms"] <= now_ms()
    assert "last_poll_at_ms" not in topic.consumer().details()


def test_a_pause_is_a_stall_only_while_there_is_work(topic):
    consumer = topic.add_consumer("billing", paused=True)
    topic.produce("not due", delay="1h")
    assert consumer.stalled_by() is None

    topic.produce("parcel")
    assert consumer.stalled_by() == "paused"


def test_a_backlog_that_nobody_polls_for_five_seconds_has_no_workers(topic):
    topic.produce_batch(range(3))
    consumer = topic.consumer()
    assert consumer.stalled_by() == "no_workers"
    polled_ms = now_ms()
    leased = topic.consume()

    assert eventually(consumer.stalled_by) == "no_workers"
    assert now_ms() >= polled_ms + 5000

    topic.ack(leased)
    assert consumer.stalled_by() is None


def test_a_full_window_of_leases_is_a_stall(broker, topic):
    consumer = topic.add_consumer("billing", max_in_flight_per_partition=2)
    topic.produce_batch(range(2))
    first, _ = consumer.consume_batch()
    assert consumer.stalled_by() is None

    topic.produce("waiting")
    poll = open_poll(broker, topic, consumer="billing")
    assert consumer.stalled_by() == "in_flight_cap"

    topic.ack(first)
    assert poll.receive().expect(200)["payload"] == "waiting"
    assert consumer.stalled_by() is None


def test_a_backlog_wholly_behind_busy_keys_is_a_stall(make_topic):
    topic = make_topic(ordered=True)
    topic.produce_batch(range(3), key="a")
    first = topic.consume()
    assert topic.consumer().stalled_by() == "blocked_keys"

    topic.ack(first)
    assert topic.consumer().stalled_by() is None


def test_a_consumer_at_its_bound_takes_nothing_new_until_one_is_settled(topic):
    topic.produce_batch(range(1000))
    topic.produce("beyond")
    last, *others = topic.consume_batch()
    assert topic.settle_batch(others, extend=0, delay="1h") == [204] * 999

    assert topic.consume() is None
    assert topic.consumer().stalled_by() == "unsettled_cap"

    topic.nack(last)
    assert payloads(topic.drain()) == [0, "beyond"]


def test_a_redrive_that_cannot_get_past_the_letters_that_stay_says_so(topic):
    topic.alter(max_deliveries=1)
    for key, count in [("stays", 1000), ("stays", 1), ("wanted", 1)]:
        topic.produce_batch(range(count), key=key)
        topic.reject(*topic.take(count))

    assert "max_unsettled" in topic.dead_letters().post("redrive", {"key": "wanted"}).error(409)

    assert topic.dead_letters().redrive() == (1002, 0)


def test_pending_lists_each_tracked_message_with_its_state(make_topic):
    topic = make_topic(partitions=1, ordered=True)
    for key in [b"acked", b"leased", b"backing off", b"\xff", b"leased"]:
        topic.produce("parcel", key=key)
    acked, leased, backing_off, nacked = topic.consume_batch()
    topic.ack(acked)
    nacked_ms = now_ms()
    topic.nack(backing_off, delay_ms=HOUR_MS)
    topic.nack(nacked)

    pending = topic.consumer().pending()

    assert pending[0].pop("next_attempt_at_ms") == leased["lease_expires_at_ms"]
    assert nacked_ms <= pending[1].pop("next_attempt_at_ms") - HOUR_MS <= now_ms() + 1
    assert pending[2].pop("key_encoding") == "base64"
    assert pending == [
        {"partition": 0, "offset": 1, "key": "leased", "state": "leased", "deliveries": 1},
        {"partition": 0, "offset": 2, "key": "backing off", "state": "delayed", "deliveries": 1},
        {"partition": 0, "offset": 3, "key": "/w==", "state": "ready", "deliveries": 1},
        {"partition": 0, "offset": 4, "key": "leased", "state": "blocked", "deliveries": 0},
    ]
    assert topic.consumer().counts() == {"ready": 1, "leased": 1, "delayed": 1, "blocked": 1}


def test_pending_gives_the_oldest_and_leaves_out_the_untouched_backlog(topic):
    topic.produce_batch(range(200))
    topic.consume_batch(150)

    def offsets(**query):
        return [message["offset"] for message in topic.consumer().pending(**query)]

    assert offsets() == list(range(100))
    assert offsets(max=2) == [0, 1]
    assert offsets(max=1000) == list(range(150))


def test_pending_finds_the_oldest_in_any_partition(make_topic):
    topic = make_topic(partitions=3)
    for partition in (2, 0, 1):
        topic.produce("parcel", partition=partition)
        stored_ms = topic.consume()["timestamp_ms"]
        eventually(lambda stored_ms=stored_ms: now_ms() > stored_ms)

    assert [message["partition"] for message in topic.consumer().pending(max=2)] == [2, 0]


@pytest.mark.parametrize("count", [0, -1, 1001, "all"])
def test_pending_refuses_a_bad_max(topic, count):
    assert "max" in topic.get("consumers/default/pending", max=count).error(400)
