"""A message that is sent again with the same id is stored once."""

import http.client
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually
from wire import DAY_MS, KIB, payloads


def is_duplicate(topic, payload=1, **options):
    response = topic.post("produce", payload, **options)
    response.expect(202)
    return response.headers.get("X-Dray-Duplicate") == "true"


def send_batch(topic, ids):
    messages = [{"payload": number, "id": str(name)} for number, name in enumerate(ids)]
    return topic.post("produce/batch", {"messages": messages})


def test_a_repeat_is_confirmed_and_stores_nothing_even_after_the_ack(topic):
    assert not is_duplicate(topic, "first", id="a")
    assert is_duplicate(topic, "second", id="a")
    assert [(message["id"], message["payload"]) for message in topic.drain()] == [("a", "first")]

    assert is_duplicate(topic, "third", headers={"Idempotency-Key": "a"})
    assert topic.consume() is None
    assert topic.client.metric("dray_duplicates_total", topic=topic.name) == 2
    assert topic.client.metric("dray_produced_total", topic=topic.name) == 1


def test_a_batch_names_its_duplicates_even_among_themselves(topic):
    assert send_batch(topic, "ab").expect(202) == {"accepted": 2}
    assert send_batch(topic, "cacd").expect(202) == {"accepted": 4, "duplicates": [1, 2]}
    assert sorted(message["id"] for message in topic.drain()) == list("abcd")


def test_a_refused_batch_leaves_no_id_behind(topic):
    messages = [{"payload": 1, "id": "a"}, {"payload": 2, "partition": 99}]
    topic.post("produce/batch", {"messages": messages}).error(400)
    assert not is_duplicate(topic, id="a")


def test_an_id_is_forgotten_after_the_window_and_its_memory_is_freed(start_broker):
    topic = start_broker().client().create_topic("parcels", dedupe_window_ms=200)
    assert not is_duplicate(topic, id="a")
    eventually(lambda: topic.client.metric("dray_remembered_ids") == 0)
    assert not is_duplicate(topic, id="a")
    assert len(topic.drain()) == 2


def test_a_window_of_zero_keeps_ids_but_checks_none(make_topic):
    topic = make_topic(dedupe_window_ms=0)
    assert send_batch(topic, "aa").expect(202) == {"accepted": 2}
    assert [message["id"] for message in topic.drain()] == ["a", "a"]


def test_a_namesake_remembers_nothing_of_a_deleted_topic(start_broker):
    broker = start_broker()
    topic = broker.client().create_topic("parcels")
    send_batch(topic, range(500)).expect(202)
    broker.restart()
    topic.delete()
    broker.restart()

    assert topic.client.metric("dray_remembered_ids") == 0
    assert not is_duplicate(broker.client().create_topic("parcels"), id="7")


def test_ids_survive_in_checkpoints_and_in_the_journal(start_broker):
    broker = start_broker()
    topic = broker.client().create_topic("parcels")
    send_batch(topic, range(500)).expect(202)
    broker.restart()
    send_batch(topic, range(500, 900)).expect(202)
    broker.crash_and_restart()

    assert send_batch(topic, range(1000)).expect(202)["duplicates"] == list(range(900))
    assert len(topic.drain()) == 1000


def test_producers_that_retry_through_crashes_store_each_message_once(start_broker):
    broker = start_broker("--checkpoint-interval", "20ms")
    broker.client().create_topic("parcels")
    confirmed = []

    def is_confirmed(topic, number):
        try:
            return topic.post("produce", number, id=number).status == 202
        except (OSError, http.client.HTTPException):
            return False

    def send(numbers):
        with broker.client() as client:
            topic = client.topic("parcels")
            for number in numbers:
                eventually(lambda number=number: is_confirmed(topic, number))
                confirmed.append(number)

    with ThreadPoolExecutor(8) as pool:
        senders = [pool.submit(send, range(first, 2400, 8)) for first in range(8)]
        for mark in (200, 800, 1400):
            eventually(lambda mark=mark: len(confirmed) >= mark)
            broker.crash_and_restart()
        for sender in senders:
            sender.result()

    assert sorted(payloads(broker.client().topic("parcels").drain())) == list(range(2400))


def test_at_the_limit_new_ids_are_refused_but_repeats_are_answered(start_broker):
    topic = start_broker("--max-remembered-ids", "3").client().create_topic("parcels")
    send_batch(topic, "ab").expect(202)

    assert "max_remembered_ids" in send_batch(topic, "cd").error(429)
    assert send_batch(topic, "abc").expect(202)["duplicates"] == [0, 1]
    topic.produce("no id")
    assert len(topic.drain()) == 4


def test_an_id_from_a_longer_window_keeps_no_lapsed_ones_counted_against_the_limit(start_broker):
    client = start_broker("--max-remembered-ids", "1000").client()
    topic = client.create_topic("parcels", partitions=1, dedupe_window_ms=7 * DAY_MS)
    topic.produce("parcel", id="lasting")
    topic.alter(dedupe_window_ms=100)

    for start in range(0, 3000, 500):
        batch = {"messages": [{"payload": 1, "id": str(n)} for n in range(start, start + 500)]}
        eventually(lambda batch=batch: topic.post("produce/batch", batch).status == 202)


def test_a_repeat_is_answered_even_if_the_first_try_filled_the_topic(make_topic):
    topic = make_topic(retention_policy="acked", retention_bytes=10 * KIB)
    payload = b"x" * (9 * KIB)
    assert not is_duplicate(topic, payload, id="a")
    topic.post("produce", payload, id="b").error(507)
    assert is_duplicate(topic, payload, id="a")


def test_an_id_may_be_any_bytes(topic):
    topic.produce(1, id=b"\xff\x00")
    message = topic.consume()
    assert (message["id"], message["id_encoding"]) == ("/wA=", "base64")


@pytest.mark.parametrize(
    "options",
    [{"id": ""}, {"id": "x" * 257}, {"id": "a", "headers": {"Idempotency-Key": "b"}}],
)
def test_a_bad_id_is_refused_by_name(topic, options):
    assert topic.post("produce", 1, **options).error(400).startswith("id ")
    assert topic.consume() is None
