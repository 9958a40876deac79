"""Backoff, the limit on deliveries, and dead letters."""

import pytest
from harness import WINDOW_MS, eventually, now_ms, outlast
from observe import events_about
from wire import DAY_MS, HOUR_MS, KIB, MIB, payloads


def test_each_nack_waits_its_step_of_the_backoff_and_the_last_repeats(make_topic):
    topic = make_topic(partitions=1, backoff_ms=[30, 120])
    topic.produce("parcel")
    message = topic.consume()

    for deliveries, wait_ms in [(2, 30), (3, 120), (4, 120)]:
        nacked_ms = now_ms()
        assert topic.settle(message, extend=0) == 204
        message = topic.take_one()
        assert now_ms() >= nacked_ms + wait_ms
        assert message["deliveries"] == deliveries


def test_a_message_that_backs_off_holds_up_nothing_and_takes_no_lease(make_topic):
    topic = make_topic(partitions=1, backoff_ms=[0, HOUR_MS], max_in_flight_per_partition=1)
    topic.produce_batch(["failing", "next"])
    topic.nack(topic.consume())
    second_try = topic.consume()
    topic.nack(second_try)

    assert second_try["payload"] == "failing"
    assert payloads(topic.drain()) == ["next"]
    assert topic.consumer().counts() == {"delayed": 1}
    assert topic.settle(second_try) == 410


def test_a_lapsed_lease_backs_off_too(make_topic):
    topic = make_topic(partitions=1, backoff_ms=[100, HOUR_MS])
    topic.produce("parcel")
    lapsed = topic.consume(lease="10ms")

    topic.take_one(lease="10ms")

    assert now_ms() >= lapsed["lease_expires_at_ms"] + 100
    eventually(lambda: topic.consumer().counts() == {"delayed": 1})


def test_a_nacks_own_delay_replaces_the_backoff(make_topic):
    topic = make_topic(partitions=1, backoff_ms=[HOUR_MS])
    topic.produce("parcel")
    assert topic.settle(topic.consume(), extend=0, delay="0") == 204
    topic.nack(topic.consume(), delay_ms=0)
    message = topic.consume()

    nacked_ms = now_ms()
    assert topic.settle(message, extend=0, delay="80ms") == 204

    assert topic.take_one()["deliveries"] == 4
    assert now_ms() >= nacked_ms + 80


def test_a_message_that_expires_while_it_backs_off_does_not_return(topic):
    topic.produce_batch(["expiring"], ttl_ms=WINDOW_MS)
    topic.nack(topic.consume(), delay_ms=WINDOW_MS)

    eventually(lambda: topic.consume() or topic.consumer().counts() == {})
    assert topic.client.metric("dray_expired_total", topic=topic.name) == 1
    assert topic.client.metric("dray_delivered_total", topic=topic.name) == 1


def test_a_limit_on_deliveries_brings_a_dead_letter_topic(make_topic):
    topic = make_topic(max_deliveries=3)
    dead = topic.dead_letters().details()

    assert topic.details()["dead_letter_topic"] == f"{topic.name}.dead"
    assert (dead["partitions"], dead["retention_policy"]) == (1, "acked")
    assert dead["max_deliveries"] == 0


def test_the_last_failure_makes_a_dead_letter_that_says_where_it_came_from(make_topic):
    topic = make_topic(partitions=3, max_deliveries=2)
    topic.produce("done", partition=2)
    topic.drain()
    topic.produce(b"\xff\0", partition=2, key="cart", id="a", headers={"X-Dray-Meta-N": "1"})
    topic.nack(topic.consume(), reason="the first reason")
    assert topic.dead_letters().stored() == []

    assert topic.settle(topic.consume(), extend=0, reason='scale "2"\nis offline: é') == 204

    (letter,) = topic.dead_letters().drain()
    assert {"payload": "/wA=", "key": "cart", "id": "a", "deliveries": 1}.items() <= letter.items()
    assert letter["headers"] == {
        "n": "1",
        "dray-source-topic": topic.name,
        "dray-source-consumer": "default",
        "dray-source-partition": "2",
        "dray-source-offset": "1",
        "dray-deliveries": "2",
        "dray-reason": 'scale "2"\nis offline: é',
    }
    assert topic.consumer().counts() == {}
    place = {"topic": topic.name, "consumer": "default", "partition": 2, "offset": 1}
    assert events_about(topic) == [{"type": "max_deliveries", **place}]


def test_the_last_failure_waits_for_no_backoff_or_delay(make_topic):
    topic = make_topic(max_deliveries=1, backoff_ms=[HOUR_MS])
    topic.produce_batch(range(2))
    topic.nack(topic.consume())
    topic.nack(topic.consume(), delay_ms=HOUR_MS)

    letters = topic.dead_letters().drain()
    assert [letter["headers"]["dray-reason"] for letter in letters] == ["nacked"] * 2


def test_last_leases_that_lapse_become_dead_letters_once_each_without_a_poll(make_topic):
    topic = make_topic(partitions=3, max_deliveries=1)
    topic.produce_batch(range(1000))
    leased, extended_ms = topic.take(1000), now_ms()
    topic.settle_batch(leased, extend=1, lease="50ms")

    letters = topic.dead_letters().take(1000)

    assert sorted(payloads(letters)) == list(range(1000))
    assert {letter["headers"]["dray-reason"] for letter in letters} == {"lease_lapsed"}
    assert min(letter["timestamp_ms"] for letter in letters) >= extended_ms + 50
    assert (topic.consumer().counts(), topic.dead_letters().consume()) == ({}, None)


def test_the_last_delivery_can_still_be_released_extended_and_acked(make_topic):
    topic = make_topic(max_deliveries=1)
    topic.produce("parcel")
    assert topic.settle_one(topic.consume(), "release")["status"] == 204
    message = topic.consume()
    assert topic.settle(message, extend=1) == 204
    topic.ack(message)

    assert message["deliveries"] == 1
    assert topic.dead_letters().stored() == []


def test_a_lease_that_would_lapse_while_its_consume_looks_on_is_not_a_failure(topic):
    consumer = topic.add_consumer("billing", filter="mine", max_deliveries=1)
    topic.produce("wanted", key="mine")
    for _ in range(30):
        topic.produce_batch(["x" * 100] * 1000, key="other")

    (message,) = eventually(lambda: consumer.consume_batch(10, lease="10ms"))

    assert (message["payload"], message["deliveries"]) == ("wanted", 1)


def test_a_limit_set_later_applies_at_the_next_failure(topic):
    topic.produce("parcel")
    for _ in range(3):
        topic.nack(topic.consume())
    leased = topic.consume()
    topic.alter(max_deliveries=2)

    topic.nack(leased)

    assert topic.dead_letters().consume()["headers"]["dray-deliveries"] == "4"


def test_a_consumer_has_its_own_limit_and_dead_letter_topic(client, make_topic):
    topic = make_topic(max_deliveries=1)
    patient = topic.add_consumer("patient")
    strict = topic.add_consumer("strict", max_deliveries=2, dead_letter_topic=f"{topic.name}-x")
    topic.produce("parcel")
    for consumer in (patient, strict) * 2:
        topic.nack(consumer.consume())

    (letter,) = client.topic(f"{topic.name}-x").drain()
    assert letter["headers"]["dray-source-consumer"] == "strict"
    assert (strict.consume(), patient.consume()["deliveries"]) == (None, 3)
    assert topic.dead_letters().stored() == []


def test_a_dead_letter_has_no_time_to_live_and_nothing_refuses_or_delays_it(make_topic):
    dead = make_topic(partitions=1, retention_policy="acked", retention_bytes=100 * KIB)
    dead.produce("has the id", id="a")
    while dead.post("produce", "x" * 40 * KIB).status == 202:
        pass
    dead.consume_batch(lease="1h")
    dead.alter(ttl_ms=1, delay_ms=HOUR_MS)
    topic = make_topic(dead_letter_topic=dead.name)
    topic.produce_batch(["y" * 40 * KIB], id="a", ttl_ms=WINDOW_MS)

    topic.reject(topic.consume())
    outlast(WINDOW_MS)

    assert payloads(dead.drain()) == ["y" * 40 * KIB]


def test_a_message_at_every_limit_still_becomes_a_dead_letter(make_topic):
    topic = make_topic(max_deliveries=1)
    headers = {f"{number:02}": "v" * 254 for number in range(64)}
    topic.produce_batch(["x" * (MIB - 2)], id="i" * 256, key="k" * 64 * KIB, headers=headers)
    original = topic.consume()

    topic.nack(original, reason="r" * 1024)

    (letter,) = topic.dead_letters().stored()
    assert [field for field in ("payload", "key", "id") if letter[field] != original[field]] == []
    assert {**headers, "dray-reason": "r" * 1024}.items() <= letter["headers"].items()
    assert topic.dead_letters().redrive() == (1, 0)
    assert topic.consume()["headers"] == headers


def test_many_large_dead_letters_have_all_moved_by_the_answer(topic):
    topic.alter(max_deliveries=1)
    for _ in range(16):
        topic.produce("x" * (MIB - 2))

    topic.reject(*topic.take(16))

    assert topic.dead_letters().consumer().counts() == {"ready": 16}


def test_a_dead_letter_that_fails_again_names_only_its_latest_source(make_topic):
    topic = make_topic(max_deliveries=1)
    dead = topic.dead_letters()
    dead.alter(max_deliveries=1)
    topic.produce("parcel")
    topic.nack(topic.consume(), reason="first")
    dead.nack(dead.consume(), reason="second")

    response = dead.dead_letters().get("consume")

    assert response.body.count(b"dray-reason") == 1
    expected = {"dray-source-topic": dead.name, "dray-reason": "second"}
    assert expected.items() <= response.json()["headers"].items()


def test_a_dropped_message_leaves_only_an_event(client, make_topic):
    topic = make_topic(partitions=1, max_deliveries=1, on_exhausted="drop")
    topic.produce("parcel")
    topic.nack(topic.consume())

    assert topic.consumer().counts() == {}
    assert "dead_letter_topic" not in topic.details()
    client.get(topic.dead_letters().path).error(404)
    place = {"topic": topic.name, "consumer": "default", "partition": 0, "offset": 0}
    assert events_about(topic) == [{"type": "max_deliveries", **place}]


def test_a_reject_makes_a_dead_letter_at_once_and_no_event(make_topic):
    dead = make_topic(partitions=1)
    topic = make_topic(dead_letter_topic=dead.name)
    topic.produce_batch(range(2))
    topic.reject(topic.consume())
    topic.reject(topic.consume(), reason="malformed")

    assert [m["headers"]["dray-reason"] for m in dead.drain()] == ["rejected", "malformed"]
    assert (topic.consumer().counts(), events_about(topic)) == ({}, [])


@pytest.mark.parametrize("settings", [{}, {"max_deliveries": 5, "on_exhausted": "drop"}], ids=str)
def test_a_reject_with_nowhere_to_go_is_refused_and_the_lease_stays(make_topic, settings):
    topic = make_topic(**settings)
    topic.produce("parcel")
    message = topic.consume()

    result = topic.settle_one(message, "reject")

    assert result["status"] == 409
    assert "dead_letter_topic" in result["error"]
    topic.ack(message)


def test_a_dead_letter_topic_cannot_be_deleted_while_anything_names_it(client, make_topic):
    dead = make_topic()
    topic, other = make_topic(dead_letter_topic=dead.name), make_topic()
    consumer = other.add_consumer("billing", dead_letter_topic=dead.name)

    client.delete(dead.path).error(409)
    consumer.delete()
    assert topic.name in client.delete(dead.path).error(409)
    assert "dead_letter_topic" not in topic.alter(dead_letter_topic="")
    dead.delete()


def test_dead_letters_outlive_their_source(make_topic):
    topic = make_topic(max_deliveries=1)
    topic.produce("parcel")
    topic.nack(topic.consume())
    topic.delete()

    assert payloads(topic.dead_letters().drain()) == ["parcel"]


def test_patches_move_between_a_named_topic_the_default_one_and_dropping(make_topic):
    dead = make_topic()
    topic = make_topic(max_deliveries=2, dead_letter_topic=dead.name)

    assert topic.alter(dead_letter_topic="")["dead_letter_topic"] == topic.dead_letters().name
    assert "dead_letter_topic" not in topic.alter(on_exhausted="drop")
    topic.dead_letters().delete()
    assert topic.alter(on_exhausted="dead_letter")["dead_letter_topic"] == topic.dead_letters().name
    assert topic.dead_letters().stored() == []


def test_a_name_too_long_for_the_default_dead_letter_topic_asks_for_another(client, topic_name):
    body = {"name": topic_name.ljust(200, "n"), "max_deliveries": 1}
    assert "dead_letter_topic" in client.post("/v1/topics", body).error(400)


def test_bad_retry_settings_are_named_and_create_or_change_nothing(client, topic):
    def faults(name):
        yield from ({"backoff_ms": bad} for bad in (5, ["1s"], [-1], [1.5], [4000 * DAY_MS]))
        yield {"backoff_ms": [1] * 10_000}
        yield from ({"max_deliveries": bad} for bad in (-1, "3", 2**40))
        yield {"on_exhausted": "retry"}
        yield from ({"dead_letter_topic": bad} for bad in (name, "_events", "_audit", "a/b", 7))
        yield {"dead_letter_topic": f"{topic.name}-x", "on_exhausted": "drop", "max_deliveries": 1}

    before, new_name = topic.details(), f"{topic.name}-new"
    for fault in faults(new_name):
        response = client.post("/v1/topics", {"name": new_name, **fault})
        assert next(iter(fault)) in response.error(400)
    for fault in faults(topic.name):
        assert next(iter(fault)) in client.patch(topic.path, fault).error(400)
        assert next(iter(fault)) in topic.post("consumers", {"name": "a", **fault}).error(400)

    assert (topic.details(), topic.consumer_names()) == (before, ["default"])
    for name in (new_name, f"{topic.name}-x"):
        client.get(client.topic(name).path).error(404)


def test_naming_a_dead_letter_topic_contradicts_an_earlier_drop(client, make_topic):
    topic = make_topic(max_deliveries=1, on_exhausted="drop")
    text = client.patch(topic.path, {"dead_letter_topic": f"{topic.name}-x"}).error(400)
    assert "dead_letter_topic" in text
    assert "on_exhausted" in text


@pytest.mark.parametrize(
    ("query", "culprit"),
    [
        ({"delay": "1s"}, "delay"),
        ({"extend": 1, "delay": "1s"}, "delay"),
        ({"extend": 0, "delay": "soon"}, "delay"),
        ({"extend": 0, "delay": "4000d"}, "delay"),
        ({"extend": 0, "lease": "1s"}, "lease"),
        ({"reason": "why"}, "reason"),
        ({"extend": 0, "reason": "r" * 1025}, "reason"),
        ({"extend": 0, "reason": b"\xff"}, "reason"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_option_that_does_not_fit_the_ack_is_named_and_settles_nothing(topic, query, culprit):
    topic.produce("parcel")
    message = topic.consume()

    response = topic.post("ack", receipt_handle=message["receipt_handle"], **query)

    assert culprit in response.error(400)
    topic.ack(message)
