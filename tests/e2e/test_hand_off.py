"""The settle route: mixed actions, acks that produce, and the next messages in the same trip."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually, now_ms
from observe import await_polls
from wire import HOUR_MS, KIB, MIB, SETTLED, payloads, request_bytes, settlement


@pytest.fixture
def leased(topic):
    topic.produce("input")
    return topic.consume()


@pytest.fixture
def target(make_topic):
    return make_topic(partitions=1)


def output(target, payload="output", **fields):
    return {"topic": target.name, "payload": payload, **fields}


def statuses(answer):
    return [result["status"] for result in answer["results"]]


def start_settle(broker, topic, body):
    """Returns the connection once the settle's consume is waiting."""
    waiting = int(topic.client.metric("dray_waiting_polls"))
    connection = broker.raw()
    connection.send(request_bytes("POST", f"{topic.path}/settle", json.dumps(body).encode()))
    await_polls(topic, waiting + 1)
    return connection


def test_one_request_mixes_every_action(topic):
    topic.alter(max_deliveries=5)
    topic.produce_batch(["acked", "nacked", "delayed", "extended", "released", "rejected"])
    acked, nacked, delayed, extended, released, rejected = topic.consume_batch()
    before_ms = now_ms()
    items = [
        {"receipt_handle": acked["receipt_handle"]},
        settlement(nacked, "nack"),
        settlement(delayed, "nack", delay_ms=HOUR_MS, reason="later"),
        settlement(extended, "extend", lease_ms=2 * HOUR_MS),
        settlement(released, "release"),
        settlement(rejected, "reject"),
    ]

    assert topic.post("settle", {"settle": items}).expect(200)["results"] == [SETTLED] * 6

    again = {message["payload"]: message["deliveries"] for message in topic.drain()}
    assert again == {"nacked": 2, "released": 1}
    waiting, held = topic.consumer().pending()
    assert (waiting["offset"], waiting["state"], held["offset"]) == (2, "delayed", 3)
    assert held["next_attempt_at_ms"] >= before_ms + 2 * HOUR_MS
    assert payloads(topic.dead_letters().drain()) == ["rejected"]


def test_each_item_succeeds_or_fails_on_its_own(topic, target):
    topic.produce_batch(range(3))
    first, second, third = topic.consume_batch()
    items = [
        settlement(first, produce=[output(target, "first")]),
        settlement(first, produce=[output(target, "repeat")]),
        {"receipt_handle": "nonsense", "produce": [output(target, "nonsense")]},
        settlement(second, produce=[{"topic": "absent", "payload": 1}]),
        settlement(third, produce=[output(target, "third")]),
    ]
    answer = topic.post("settle", {"settle": items}).expect(200)

    assert statuses(answer) == [204, 410, 400, 404, 204]
    codes = [result["code"] for result in answer["results"][1:4]]
    assert codes == ["lease_gone", "invalid_request", "topic_not_found"]
    assert payloads(target.drain()) == ["first", "third"]
    topic.ack(second)


def test_a_release_skips_the_backoff_and_ends_the_handle(topic, leased):
    topic.alter(backoff_ms=[HOUR_MS])
    assert topic.settle_one(leased, "release") == SETTLED

    assert topic.consume()["deliveries"] == 1
    assert topic.settle(leased) == 410


def test_a_hand_off_acks_and_produces_to_several_topics_its_own_included(make_topic, topic, leased):
    wide, delayed = make_topic(partitions=6), make_topic(delay_ms=HOUR_MS)
    result = topic.hand_off(
        leased,
        output(wide, {"kg": 4}, key="cart-9", id="a", headers={"n": "1"}),
        output(wide, "/wA=", payload_encoding="base64", partition=1),
        output(wide, "later", id="b", delay_ms=HOUR_MS),
        output(delayed),
        output(topic, "again"),
    )

    assert result == SETTLED
    expected = {"payload": {"kg": 4}, "key": "cart-9", "id": "a", "headers": {"n": "1"}}
    assert expected.items() <= wide.consume(partition=5).items()
    assert wide.consume(partition=1)["payload_encoding"] == "base64"
    assert wide.scheduled("GET", "b").expect(200)["payload"] == "later"
    assert delayed.consumer().counts() == {"delayed": 1}
    assert payloads(topic.drain()) == ["again"]
    assert topic.consumer().counts() == {}


def test_a_hand_off_keeps_a_payloads_exact_bytes(topic, leased, target):
    payload = b'{ "kg" : 4.0,\n"n":1e400 }'
    body = json.dumps({"settle": [settlement(leased, produce=[output(target, "HERE")])]}).encode()
    topic.post("settle", body.replace(b'"HERE"', payload)).expect(200)

    assert payload in target.get("consume").body


def test_a_worker_whose_lease_has_lapsed_hands_nothing_off(topic, target):
    topic.produce("input")
    slow = topic.consume(lease="1ms")
    current = topic.take_one()

    assert topic.hand_off(slow, output(target, "slow", id="a"))["status"] == 410
    assert topic.hand_off(current, output(target, "current", id="a")) == SETTLED
    assert payloads(target.drain()) == ["current"]


def test_of_racing_hand_offs_for_one_lease_exactly_one_happens(broker, topic, leased, target):
    def hand_off(number):
        with broker.client() as client:
            return client.topic(topic.name).hand_off(leased, output(target, number))["status"]

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(hand_off, range(8)))

    assert sorted(results) == [204] + [410] * 7
    assert payloads(target.drain()) == [results.index(204)]


def test_one_refused_message_stops_the_ack_and_the_others(make_topic, topic, leased, target):
    full = make_topic(partitions=1, retention_policy="acked", retention_bytes=100 * KIB)
    while full.post("produce", "x" * 40 * KIB).status == 202:
        pass
    refusals = [
        (404, {"topic": "absent", "payload": 1}),
        (400, output(target, partition=1)),
        (400, output(target, headers={"dray-reason": "mine"})),
        (400, output(make_topic(ordered=True), delay_ms=1)),
        (409, output(make_topic(parent=make_topic().name, fanout_delay_ms=1))),
        (507, output(full, "x" * 40 * KIB)),
    ]

    for status, message in refusals:
        result = topic.hand_off(leased, output(target, id="a"), message)
        assert result["status"] == status, result
        assert target.stored() == []

    assert topic.hand_off(leased, output(target, id="a")) == SETTLED


def test_a_hand_off_with_a_repeated_id_acks_and_stores_the_rest(topic, leased, target):
    target.produce("first", id="a")
    messages = [output(target, number, id=name) for number, name in enumerate("bab")]

    assert topic.hand_off(leased, *messages) == {"status": 204, "duplicates": [1, 2]}
    assert payloads(target.drain()) == ["first", 0]
    assert topic.consumer().counts() == {}


def test_a_thousand_hand_offs_fit_in_one_request_and_no_more(topic, target):
    topic.produce_batch(range(1000))
    items = [settlement(m, produce=[output(target, m["payload"])]) for m in topic.consume_batch()]
    one_more = {**items[0], "produce": [output(target)] * 2}

    topic.post("settle", {"settle": [*items, {"receipt_handle": "0:0:1"}]}).error(400)
    topic.post("settle", {"settle": [one_more, *items[1:]]}).error(400)
    assert statuses(topic.post("settle", {"settle": items}).expect(200)) == [204] * 1000
    assert payloads(target.drain()) == list(range(1000))


def test_a_hand_off_may_hold_payloads_of_the_largest_size(topic, leased, target):
    assert topic.hand_off(leased, *[output(target, "x" * (MIB - 2))] * 3) == SETTLED
    assert [len(payload) for payload in payloads(target.drain())] == [MIB - 2] * 3


def test_a_settle_makes_room_for_its_own_consume(topic):
    consumer = topic.add_consumer("billing", max_in_flight_per_partition=2)
    topic.produce_batch(range(5))
    messages, seen = consumer.consume_batch(), []

    while messages:
        seen.append(payloads(messages))
        items = [settlement(message) for message in messages]
        body = {"settle": items, "consume": {"max": 10, "consumer": "billing"}}
        answer = topic.post("settle", body).expect(200)
        assert statuses(answer) == [204] * len(items)
        messages = answer["messages"]

    assert seen == [[0, 1], [2, 3], [4]]
    assert topic.consumer().counts() == {"ready": 5}


def test_a_worker_can_begin_with_a_settle_that_only_consumes(topic):
    topic.produce("parcel")
    answer = topic.post("settle", {"settle": [], "consume": {"max": 5}}).expect(200)
    assert (answer["results"], payloads(answer["messages"])) == ([], ["parcel"])


def test_settles_take_effect_while_the_consume_still_waits(broker, topic, leased, target):
    item = settlement(leased, produce=[output(target)])
    connection = start_settle(broker, topic, {"settle": [item], "consume": {"wait_ms": 10_000}})
    assert target.take_one()["payload"] == "output"

    topic.produce("next")

    answer = connection.receive().expect(200)
    assert (answer["results"], payloads(answer["messages"])) == ([SETTLED], ["next"])


def test_a_client_that_leaves_during_the_wait_has_settled_and_takes_nothing(broker, topic, leased):
    body = {"settle": [settlement(leased)], "consume": {"wait_ms": 10_000}}
    start_settle(broker, topic, body).close()
    eventually(lambda: topic.consumer().details()["waiting_polls"] == 0)
    topic.produce("next")

    assert topic.consumer().counts() == {"ready": 1}


def test_a_consumer_deleted_during_the_wait_does_not_hide_the_results(broker, topic, leased):
    consumer = topic.add_consumer("billing", start="latest")
    body = {"settle": [settlement(leased)], "consume": {"wait_ms": 10_000, "consumer": "billing"}}
    connection = start_settle(broker, topic, body)

    consumer.delete()

    answer = connection.receive().expect(200)
    assert (answer["results"], answer["messages"]) == ([SETTLED], [])


def test_a_consume_for_a_missing_consumer_settles_nothing(topic, leased):
    body = {"settle": [settlement(leased)], "consume": {"consumer": "absent"}}
    assert topic.post("settle", body).expect(404)["code"] == "consumer_not_found"
    topic.ack(leased)


@pytest.mark.parametrize(
    ("fields", "culprit"),
    [
        ({"action": "finish"}, "action"),
        ({"action": "nack", "produce": [{"topic": "t", "payload": 1}]}, "produce"),
        ({"action": "ack", "delay_ms": 5}, "delay_ms"),
        ({"action": "reject", "delay_ms": 5}, "delay_ms"),
        ({"action": "release", "delay_ms": 5}, "delay_ms"),
        ({"action": "nack", "delay_ms": -1}, "delay_ms"),
        ({"action": "nack", "lease_ms": 5}, "lease_ms"),
        ({"action": "extend", "lease_ms": 13 * HOUR_MS}, "lease_ms"),
        ({"action": "extend", "reason": "why"}, "reason"),
        ({"action": "nack", "reason": "r" * 1025}, "reason"),
        ({"produce": [{"payload": 1}]}, "topic"),
        ({"produce": {"topic": "t", "payload": 1}}, "produce"),
        ({"colour": "red"}, "colour"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_contradictory_item_is_named_and_its_lease_stays(topic, leased, fields, culprit):
    response = topic.post("settle", {"settle": [{**settlement(leased), **fields}]})

    (refusal,) = response.json().get("results", [{"status": response.status, **response.json()}])
    assert refusal["status"] == 400
    assert culprit in refusal["error"]
    topic.ack(leased)


def test_a_bad_request_settles_nothing(topic, leased):
    for consume in [{"max": 1001}, {"max": -1}, {"wait_ms": "1s"}, {"consumer": 7}, {"colour": 1}]:
        response = topic.post("settle", {"settle": [settlement(leased)], "consume": consume})
        assert next(iter(consume)) in response.error(400)
    for body in [b"", b"[]", b"{", {}, {"settle": {}}, {"settle": [7]}]:
        topic.post("settle", body).error(400)
    topic.ack(leased)
