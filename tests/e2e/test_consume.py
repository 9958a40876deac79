"""What a consume returns, and how much may be out on lease."""

import re
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import now_ms
from wire import MIB, payloads


def test_an_empty_topic_has_no_content(topic):
    for query in ({}, {"max": 10}, {"wait": "0"}):
        response = topic.get("consume", **query)
        assert (response.status, response.body) == (204, b"")


def test_a_message_says_where_and_when_it_was_stored(make_topic):
    topic = make_topic(partitions=3, visibility_timeout_ms=60_000)
    before_produce = now_ms()
    topic.produce({"kg": 4}, key="cart-9", partition=2)
    before_consume = now_ms()
    message = topic.consume()

    assert (message["topic"], message["partition"], message["offset"]) == (topic.name, 2, 0)
    assert (message["key"], message["payload"], message["deliveries"]) == ("cart-9", {"kg": 4}, 1)
    assert before_produce <= message["timestamp_ms"] <= before_consume
    assert message["timestamp"] == message["timestamp_ms"] // 1000
    assert before_consume <= message["lease_expires_at_ms"] - 60_000 <= now_ms()
    assert 1 <= int(re.fullmatch(r"2:0:(\d+)", message["receipt_handle"])[1]) < 2**63
    assert not {"key_encoding", "payload_encoding"} & message.keys()


@pytest.mark.parametrize(
    "payload",
    [b'{"b" : 1.10,"a":[1E2, -0]}', b'"\\u00e9\\/"', b"null", b"1" * 40, b" [1]\r\n", b"1e999"],
)
def test_a_json_payload_is_returned_verbatim(topic, payload):
    topic.produce(payload)
    response = topic.get("consume")

    assert b'"payload":' + payload + b"," in response.body
    assert "payload_encoding" not in response.json()


@pytest.mark.parametrize(
    "text",
    [
        "plain",
        'é 📦 "quoted" \\ \u2028',
        "".join(map(chr, range(32))) + "\x7f",
        " ",
        '{"a":1}{"a":2}',
        '{"a":1,}',
        '1,"receipt_handle":"0:0:1"',
        '"raw\nnewline"',
        '"\\x"',
        "01",
        "NaN",
        "\ufeff{}",
    ],
)
def test_other_text_is_returned_as_a_string(topic, text):
    topic.produce(text.encode())
    message = topic.consume()

    assert message["payload"] == text
    assert "payload_encoding" not in message


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\x00\xff\x10", id="binary"),
        pytest.param(b'"\xff"', id="inside a JSON string"),
        pytest.param(b"caf\xc3", id="cut short"),
        pytest.param(b"\xc0\xaf", id="overlong"),
        pytest.param(b"\xed\xa0\x80", id="surrogate"),
        pytest.param(b"\xf4\x90\x80\x80", id="past the last code point"),
    ],
)
def test_a_payload_or_key_that_is_not_utf8_is_returned_as_base64(topic, data):
    topic.produce(data, key=data)
    message = topic.consume()

    assert message["payload"] == message["key"] == b64encode(data).decode()
    assert message["payload_encoding"] == message["key_encoding"] == "base64"


@pytest.mark.parametrize("key", ["123", '"\\', "".join(map(chr, range(32))), "📦"])
def test_a_key_of_any_text_is_returned_as_a_string(topic, key):
    topic.produce(1, key=key)
    message = topic.consume()

    assert message["key"] == key
    assert "key_encoding" not in message


def test_base64_on_request_tells_text_from_a_json_string(topic):
    topic.produce(b"hi")
    topic.produce(b'"hi"')
    messages = topic.consume_batch(encoding="base64")

    assert payloads(messages) == ["aGk=", "ImhpIg=="]
    assert [message["payload_encoding"] for message in messages] == ["base64"] * 2


def test_a_consume_can_choose_the_length_of_its_lease(topic):
    topic.produce(1)
    before = now_ms()
    message = topic.consume(lease="12h")

    assert before <= message["lease_expires_at_ms"] - 12 * 3_600_000 <= now_ms()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("max", value) for value in ("0", "-1", "1001", "many", "1.5", 2**32 + 1)],
        *[("partition", value) for value in ("1", "-1", "first", 2**32 - 1, 2**32)],
        *[("lease", value) for value in ("12h1ms", "1d", "30", "soon")],
        ("encoding", "hex"),
    ],
)
def test_a_bad_parameter_is_named_and_leases_nothing(topic, name, value):
    topic.produce(1)

    assert name in topic.get("consume", **{name: value}).error(400)
    assert topic.consume()["deliveries"] == 1


def test_a_pinned_consume_sees_only_its_partition(make_topic):
    topic = make_topic(partitions=3)
    topic.produce("zero", partition=0)
    topic.produce("two", partition=2)

    assert topic.consume(partition=1) is None
    assert payloads(topic.drain(partition=2)) == ["two"]
    assert payloads(topic.drain()) == ["zero"]


def test_a_deep_partition_does_not_starve_the_others(make_topic):
    topic = make_topic(partitions=3)
    for partition in range(3):
        topic.produce_batch(range(200), partition=partition)

    assert {topic.consume()["partition"] for _ in range(100)} == {0, 1, 2}


def test_any_max_selects_the_batch_shape(topic):
    topic.produce_batch(range(6))

    assert payloads(topic.get("consume", max=1).expect(200)["messages"]) == [0]
    assert payloads(topic.consume_batch(2)) == [1, 2]
    assert payloads(topic.consume_batch(1000, wait="10s")) == [3, 4, 5]


def test_a_batch_gathers_from_every_partition(make_topic):
    topic = make_topic(partitions=5)
    topic.produce_batch(range(20))

    assert sorted(payloads(topic.consume_batch())) == list(range(20))


@pytest.mark.parametrize("filler", ["x", "\x01"], ids=["plain", "six times larger as JSON"])
def test_an_answer_stays_within_8_mib_and_the_rest_is_not_leased(topic, filler):
    payload = filler * MIB
    for _ in range(9):
        topic.produce(payload.encode())

    received = []
    while (response := topic.get("consume", max=1000)).status != 204:
        assert len(response.body) <= 8 * MIB
        received += response.expect(200)["messages"]

    assert sorted((m["offset"], m["deliveries"]) for m in received) == [(n, 1) for n in range(9)]
    assert all(message["payload"] == payload for message in received)


def test_competing_workers_each_get_different_messages(broker, make_topic):
    topic = make_topic(partitions=4, visibility_timeout_ms=3_600_000)
    topic.produce_batch(range(1000))

    def work(batch_size):
        with broker.client() as client:
            return client.topic(topic.name).drain(count=batch_size)

    with ThreadPoolExecutor(4) as pool:
        shares = list(pool.map(work, [1, 3, 7, 20]))

    assert sorted(payload for share in shares for payload in payloads(share)) == list(range(1000))


def test_a_partition_at_its_lease_cap_delivers_nothing_until_one_is_settled(make_topic):
    topic = make_topic(partitions=2, max_in_flight_per_partition=3)
    topic.produce_batch(range(10), partition=0)
    leased = topic.consume_batch(lease="1h")

    assert payloads(leased) == [0, 1, 2]
    assert topic.consume() is None

    topic.produce("other partition", partition=1)
    assert payloads(topic.consume_batch(lease="1h")) == ["other partition"]

    topic.ack(leased[1])
    assert payloads(topic.consume_batch()) == [3]


def test_a_patched_lease_cap_applies_at_once(topic):
    topic.produce_batch(range(10))
    leased = topic.consume_batch(4)

    topic.alter(max_in_flight_per_partition=2)
    topic.ack(leased[0])
    assert topic.consume() is None

    topic.alter(max_in_flight_per_partition=5)
    assert payloads(topic.consume_batch()) == [4, 5]


def test_one_unacked_message_never_stalls_the_rest(make_topic):
    topic = make_topic(partitions=1, max_acked_ahead_per_partition=2)
    topic.produce("straggler")
    straggler = topic.consume(lease="1h")

    for _ in range(20):
        topic.produce_batch(range(1000))
        assert len(topic.drain()) == 1000

    assert topic.settle(straggler, extend=0) == 204
    assert payloads(topic.drain()) == ["straggler"]
