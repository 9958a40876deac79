"""Messages that are not due yet, and the routes that reach them by id."""

import random

import pytest
from harness import WINDOW_MS, eventually, now_ms, outlast
from wire import DAY_MS, HOUR_MS, KIB, MIB, payloads

YEAR_MS = 365 * DAY_MS


def produce_each(topic, *messages):
    return topic.post("produce/batch", {"messages": messages}).expect(202)


def test_a_delayed_message_is_counted_but_not_in_the_topic_yet(topic):
    topic.produce("later", delay="1h")
    details = topic.details()

    assert topic.consume() is None
    assert topic.stored() == []
    assert (details["scheduled"], details["partition_stats"][0]["next_offset"]) == (1, 0)
    assert topic.consumer().counts() == {"delayed": 1}


def test_a_delayed_message_wakes_a_poll_when_due_with_all_that_it_was_sent_with(topic):
    sent_ms = now_ms()
    topic.produce(b"\xff\0", delay="150ms", key="cart", id="a", headers={"X-Dray-Meta-N": "1"})
    message = topic.take_one()

    assert sent_ms + 150 <= message["timestamp_ms"] <= now_ms()
    expected = {"payload": "/wA=", "key": "cart", "id": "a", "headers": {"n": "1"}, "deliveries": 1}
    assert expected.items() <= message.items()
    assert topic.details()["scheduled"] == 0


def test_a_delayed_message_gets_its_offset_when_due_and_needs_no_poll_for_that(topic):
    produce_each(topic, {"payload": "late", "delay_ms": 100}, {"payload": "prompt"})

    eventually(lambda: len(topic.stored()) == 2)
    assert [(m["offset"], m["payload"]) for m in topic.drain()] == [(0, "prompt"), (1, "late")]


def test_a_short_delay_does_not_wait_behind_longer_ones(topic):
    topic.produce_batch(["distant"] * 1000, delay_ms=10 * YEAR_MS)
    topic.produce("near", delay="20ms")

    assert topic.take_one()["payload"] == "near"
    assert topic.details()["scheduled"] == 1000


def test_none_of_many_mixed_times_is_early_or_lost(make_topic):
    topic, generator, start_ms = make_topic(partitions=3), random.Random(1), now_ms()
    times = [start_ms + generator.randrange(400) for _ in range(1000)]
    produce_each(topic, *({"payload": time, "deliver_at_ms": time} for time in times))

    messages = topic.take(1000)

    assert sorted(payloads(messages)) == sorted(times)
    assert [m for m in messages if m["timestamp_ms"] < m["payload"]] == []


def test_messages_with_one_due_time_keep_their_order(topic):
    topic.produce_batch(range(300), deliver_at_ms=now_ms() + 100)
    assert payloads(topic.take(300)) == list(range(300))


def test_the_largest_payloads_can_all_fall_due_at_once(topic):
    due_ms = now_ms() + 300
    for number in range(20):
        topic.produce(str(number).ljust(MIB - 2), deliver_at_ms=due_ms)

    messages = topic.take(20)
    assert sorted(int(payload) for payload in payloads(messages)) == list(range(20))
    assert {len(payload) for payload in payloads(messages)} == {MIB - 2}


@pytest.mark.parametrize("timing", [{"delay": "0"}, {"deliver_at_ms": 1}], ids=str)
def test_no_delay_or_a_past_time_means_now_whatever_the_topics_delay(make_topic, timing):
    topic = make_topic(delay_ms=HOUR_MS)
    topic.produce("default")
    topic.produce("now", **timing)

    assert payloads(topic.drain()) == ["now"]
    assert topic.details()["scheduled"] == 1


def test_a_topics_delay_is_the_default_for_messages_sent_while_it_is_set(make_topic):
    topic = make_topic(partitions=1, delay_ms=HOUR_MS)
    topic.produce("in an hour")
    assert topic.alter(delay_ms=100)["delay_ms"] == 100
    sent_ms = now_ms()
    topic.produce("soon")

    message = topic.take_one()
    assert message["payload"] == "soon"
    assert message["timestamp_ms"] >= sent_ms + 100

    topic.alter(delay_ms=0)
    topic.produce("now")
    assert payloads(topic.drain()) == ["now"]


def test_a_time_to_live_counts_from_the_due_time(topic):
    topic.produce_batch(["kept"], delay_ms=WINDOW_MS + 100, ttl_ms=WINDOW_MS)
    assert topic.take_one()["payload"] == "kept"

    topic.produce("expired", delay="10ms", ttl="1ms")
    eventually(lambda: len(topic.stored()) == 2)
    outlast(1)
    assert topic.consume() is None


def test_retention_does_not_touch_what_is_not_yet_due(make_topic):
    topic = make_topic(partitions=1, retention_ms=1000)
    topic.produce("waiting", id="a", delay="1h")
    topic.produce("ageing")

    eventually(lambda: not topic.stored())
    assert topic.scheduled("GET", "a").expect(200)["payload"] == "waiting"


@pytest.mark.parametrize("policy", ["age", "acked"])
def test_delayed_messages_cannot_grow_past_a_size_cap(make_topic, policy):
    topic = make_topic(partitions=1, retention_policy=policy, retention_bytes=100 * KIB)

    def schedule(number):
        return topic.post("produce", "x" * 40 * KIB, id=number, delay="1h").status

    assert [schedule(number) for number in range(3)] == [202, 202, 507]
    topic.produce("not delayed")
    topic.scheduled("DELETE", "0").expect(204)
    eventually(lambda: schedule(2) == 202)


def test_a_delayed_message_is_stored_once_for_its_id(topic):
    topic.produce("first", id="a", delay="1h")
    repeat = topic.post("produce", "second", id="a")

    assert (repeat.status, repeat.headers["X-Dray-Duplicate"]) == (202, "true")
    assert topic.scheduled("GET", "a").expect(200)["payload"] == "first"
    assert topic.consume() is None


def test_a_scheduled_message_can_be_read_by_its_id_and_key(make_topic):
    topic, due_ms = make_topic(partitions=6), now_ms() + HOUR_MS
    topic.produce_batch([{"kg": 4}], id="a", key="cart-9", deliver_at_ms=due_ms, headers={"n": "1"})
    message = topic.scheduled("GET", "a", key="cart-9").expect(200)

    expected = {"topic": topic.name, "partition": 5, "id": "a", "key": "cart-9"}
    expected |= {"payload": {"kg": 4}, "headers": {"n": "1"}, "deliver_at_ms": due_ms}
    assert expected.items() <= message.items()
    assert not {"offset", "receipt_handle"} & message.keys()


@pytest.mark.parametrize("method", ["GET", "DELETE"])
@pytest.mark.parametrize(("message_id", "key"), [("b", "k"), ("a", "other"), ("a", "")])
def test_another_id_or_key_names_no_scheduled_message(topic, method, message_id, key):
    topic.produce(1, id="a", key="k", delay="1h")

    topic.scheduled(method, message_id, key=key).error(404)
    assert topic.details()["scheduled"] == 1


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_a_message_is_out_of_reach_from_its_due_time_on(topic, method):
    topic.produce("parcel", id="a", delay="20ms")
    outlast(21)

    topic.scheduled(method, "a").error(404)
    assert topic.take_one()["payload"] == "parcel"


@pytest.mark.parametrize("message_id", ["a/b", "a b+c%", "é?#", "..", "i" * 256])
def test_any_id_can_be_named_in_the_path(topic, message_id):
    topic.produce("parcel", id=message_id, delay="1h")

    assert topic.scheduled("GET", message_id).expect(200)["id"] == message_id
    topic.scheduled("DELETE", message_id).expect(204)


def test_a_cancelled_message_never_comes_and_its_id_is_forgotten(topic):
    due_ms = now_ms() + WINDOW_MS
    topic.produce("cancelled", id="a", deliver_at_ms=due_ms)
    topic.scheduled("DELETE", "a").expect(204)
    topic.scheduled("DELETE", "a").error(404)
    topic.produce("second try", id="a", deliver_at_ms=due_ms + 1)

    assert topic.take_one()["payload"] == "second try"
    assert topic.consumer().counts() == {"leased": 1}


def test_of_many_puts_only_the_last_is_delivered(topic):
    for number in range(20):
        topic.scheduled("PUT", "a", number, delay="1h").expect(202)
    assert topic.details()["scheduled"] == 1

    sent_ms = now_ms()
    topic.scheduled("PUT", "a", "last", delay="50ms").expect(202)
    message = topic.take_one()

    assert (message["id"], message["payload"]) == ("a", "last")
    assert message["timestamp_ms"] >= sent_ms + 50
    assert topic.consumer().counts() == {"leased": 1}


def test_a_put_can_postpone_a_message(topic):
    due_ms = now_ms() + WINDOW_MS
    topic.produce("original", id="a", deliver_at_ms=due_ms)
    topic.scheduled("PUT", "a", "postponed", deliver_at_ms=due_ms + HOUR_MS).expect(202)
    topic.produce("marker", deliver_at_ms=due_ms + 1)

    assert topic.take_one()["payload"] == "marker"
    assert topic.scheduled("GET", "a").expect(200)["deliver_at_ms"] == due_ms + HOUR_MS


def test_a_put_without_a_delay_delivers_now_in_place_of_the_waiting_one(topic):
    topic.produce("waiting", id="a", delay="1h")
    topic.scheduled("PUT", "a", "now").expect(202)

    assert payloads(topic.drain()) == ["now"]
    assert topic.details()["scheduled"] == 0


def test_a_put_ignores_remembered_ids_but_adds_to_them(topic):
    topic.produce("delivered", id="a")
    for message_id in "ab":
        response = topic.scheduled("PUT", message_id, "put", delay="1h")
        assert (response.status, response.headers["X-Dray-Duplicate"]) == (202, None)

    assert produce_each(topic, {"payload": 1, "id": "b"})["duplicates"] == [0]
    assert topic.details()["scheduled"] == 2


def test_one_id_names_a_message_for_each_key(topic):
    for key in ("north", "south"):
        topic.scheduled("PUT", "a", key, key=key, delay="1h").expect(202)
    topic.scheduled("DELETE", "a", key="north").expect(204)

    assert topic.scheduled("GET", "a", key="south").expect(200)["payload"] == "south"


def test_a_name_passes_to_a_later_message_and_the_earlier_still_falls_due(make_topic):
    topic = make_topic(partitions=1, dedupe_window_ms=0)
    earlier = {"payload": "earlier", "id": "a", "delay_ms": 100}
    produce_each(topic, earlier, {"payload": "later", "id": "a", "delay_ms": HOUR_MS})

    assert topic.take_one()["payload"] == "earlier"
    assert topic.scheduled("GET", "a").expect(200)["payload"] == "later"


def test_scheduled_messages_stay_in_reach_after_partitions_are_added(make_topic):
    topic = make_topic(partitions=2)
    names = [(f"id-{number}", f"key-{number}" if number % 2 else "") for number in range(12)]
    for message_id, key in names:
        topic.produce("old", id=message_id, key=key, delay="1h")
    topic.alter(partitions=7)

    for message_id, key in names:
        assert topic.scheduled("GET", message_id, key=key).expect(200)["payload"] == "old"
    for message_id, key in names[:6]:
        topic.scheduled("DELETE", message_id, key=key).expect(204)
    for message_id, key in names[6:]:
        topic.scheduled("PUT", message_id, "new", key=key).expect(202)

    assert payloads(topic.drain()) == ["new"] * 6
    assert topic.details()["scheduled"] == 0


def test_a_message_scheduled_for_a_chosen_partition_is_in_reach(make_topic):
    topic = make_topic(partitions=3)
    for partition in range(3):
        topic.produce(1, id="a", partition=partition, delay="1h")
        assert topic.scheduled("GET", "a").expect(200)["partition"] == partition
        topic.scheduled("DELETE", "a").expect(204)


def test_a_purge_drops_what_is_scheduled(topic):
    topic.produce("purged", id="a", delay="1h")
    topic.post("purge").expect(204)

    topic.scheduled("GET", "a").error(404)
    assert topic.details()["scheduled"] == 0
    topic.produce("after", delay="1ms")
    assert topic.take_one()["payload"] == "after"


@pytest.mark.parametrize("method", ["POST", "PUT"])
@pytest.mark.parametrize(
    ("query", "culprit"),
    [
        ({"delay": "1s", "deliver_at_ms": 1}, "deliver_at_ms"),
        ({"delay": "soon"}, "delay"),
        ({"delay": "5"}, "delay"),
        ({"delay": "-1s"}, "delay"),
        ({"delay": "3654d"}, "delay"),
        ({"deliver_at_ms": "noon"}, "deliver_at_ms"),
        ({"deliver_at_ms": -1}, "deliver_at_ms"),
        ({"deliver_at_ms": 10**15}, "deliver_at_ms"),
        ({"deliver_at_ms": 10**30}, "deliver_at_ms"),
    ],
    ids=str,
)
def test_a_bad_time_is_named_and_changes_nothing(topic, method, query, culprit):
    topic.produce("kept", id="a", delay="1h")
    path = f"{topic.path}/{'produce' if method == 'POST' else 'scheduled/a'}"

    assert culprit in topic.client.request(method, path, "refused", **query).error(400)
    assert topic.consumer().counts() == {"delayed": 1}
    assert topic.scheduled("GET", "a").expect(200)["payload"] == "kept"


@pytest.mark.parametrize(
    "fields",
    [
        {"delay_ms": 1, "deliver_at_ms": 1},
        {"delay_ms": -1},
        {"delay_ms": "1s"},
        {"delay_ms": 11 * YEAR_MS},
        {"deliver_at_ms": 1.5},
        {"deliver_at_ms": 10**15},
    ],
    ids=str,
)
def test_a_bad_time_in_a_batch_is_named_and_nothing_is_scheduled(topic, fields):
    messages = [{"payload": 0, "delay_ms": HOUR_MS}, {"payload": 1, **fields}]
    text = topic.post("produce/batch", {"messages": messages}).error(400)

    assert "message 1: " in text or text.startswith("invalid json")
    assert [field for field in fields if field not in text] == []
    assert topic.consumer().counts() == {}


def test_a_put_needs_a_payload_and_one_id_of_a_valid_length(topic):
    topic.scheduled("PUT", "a", b"", delay="1h").error(400)
    assert "id" in topic.scheduled("PUT", "i" * 257, 1, delay="1h").error(400)
    assert "id" in topic.scheduled("PUT", "a", 1, id="b", delay="1h").error(400)
    assert topic.consumer().counts() == {}
