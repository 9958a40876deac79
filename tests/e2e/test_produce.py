"""Producing one message or a batch: what is stored, and in which partition."""

import gzip
import json
import random
from base64 import b64decode, b64encode
from collections import Counter

import pytest
import zstandard
from wire import MIB, payloads


def stored(topic):
    """The exact bytes of every message, in order of delivery."""
    return [b64decode(payload) for payload in payloads(topic.drain(encoding="base64"))]


def as_base64(payload, **fields):
    return {"payload": b64encode(payload).decode(), "payload_encoding": "base64", **fields}


def fnv1a32(data):
    state = 2166136261
    for byte in data:
        state = (state ^ byte) * 16777619 % 2**32
    return state


def test_a_produce_is_accepted_with_an_empty_body(topic):
    response = topic.post("produce", b"parcel")

    assert (response.status, response.body) == (202, b"")
    assert stored(topic) == [b"parcel"]


@pytest.mark.parametrize(
    "payload",
    [
        pytest.param(b"\0", id="one zero byte"),
        pytest.param(bytes(range(256)), id="every byte"),
        pytest.param(b'\xef\xbb\xbf{"a":1}\r\n', id="byte order mark"),
        pytest.param(b' {"b" : 1.10, "a":1e400, "a":"\\u00e9"}\n', id="unusual JSON"),
        pytest.param(b'{"unfinished":', id="broken JSON"),
        pytest.param(random.Random(1).randbytes(MIB), id="the largest"),
    ],
)
def test_a_payload_keeps_its_bytes_whatever_its_content_type(topic, payload):
    content_types = [None, "application/json", "text/plain; charset=utf-16"]
    for content_type in content_types:
        topic.produce(payload, headers={"Content-Type": content_type})

    assert stored(topic) == [payload] * len(content_types)


def test_a_single_produce_is_never_decompressed(topic):
    payload = gzip.compress(b"parcel")
    topic.produce(payload, headers={"Content-Encoding": "gzip"})

    assert stored(topic) == [payload]


def test_an_empty_payload_is_refused(topic):
    assert "message required" in topic.post("produce", b"").error(400)


@pytest.mark.parametrize(
    "query",
    [
        "key=a&key=b",
        "partition=0&partition=0",
        "partition=",
        "partition=1",
        "partition=-1",
        "partition=zero",
        "partition=0.0",
        f"partition={2**32 - 1}",
        f"partition={2**32}",
        f"partition={2**64}",
    ],
)
def test_a_bad_query_stores_nothing(topic, query):
    topic.post(f"produce?{query}", b"parcel").error(400)
    assert stored(topic) == []


def test_the_documented_key_lands_in_partition_five_of_six(make_topic):
    topic = make_topic(partitions=6)
    topic.produce(1, key="cart-9")
    topic.produce_batch([2], key="cart-9")

    assert [(m["key"], m["partition"]) for m in topic.drain()] == [("cart-9", 5)] * 2


def test_any_key_is_placed_by_its_fnv1a_hash(make_topic):
    topic = make_topic(partitions=7)
    generator = random.Random(2)
    keys = [generator.randbytes(generator.randint(1, 12)) for _ in range(60)]
    for number, key in enumerate(keys):
        topic.produce(number, key=key)

    placed = {message["payload"]: message["partition"] for message in topic.drain()}
    assert placed == {number: fnv1a32(key) % 7 for number, key in enumerate(keys)}


def test_a_partition_wins_over_a_key(make_topic):
    topic = make_topic(partitions=6)
    topic.produce(1, key="cart-9", partition=2)
    topic.produce_batch([2], key="cart-9", partition=2)

    assert [(m["key"], m["partition"]) for m in topic.drain()] == [("cart-9", 2)] * 2


def test_messages_with_no_key_or_an_empty_one_rotate_and_stay_keyless(make_topic):
    topic = make_topic(partitions=4)
    for number in range(6):
        topic.produce(number)
        topic.produce(number, key="")
    messages = topic.drain()

    assert Counter(message["partition"] for message in messages) == dict.fromkeys(range(4), 3)
    assert not any("key" in message for message in messages)


def test_a_query_is_form_decoded_and_unknown_parameters_are_ignored(topic):
    topic.post("produce?colour=red&key=a+b%2Bc%26%c3%A9=&", b"parcel").expect(202)
    assert topic.consume()["key"] == "a b+c&é="


def test_a_batch_is_stored_in_order(topic):
    body = {"messages": [{"payload": number} for number in range(1000)]}

    assert topic.post("produce/batch", body).expect(202) == {"accepted": 1000}
    assert [(m["offset"], m["payload"]) for m in topic.drain()] == [(n, n) for n in range(1000)]


def test_a_batch_stores_each_payload_as_its_source_bytes(topic):
    sources = [
        b'{ "b" :\t[1.10, 1E+2, -0],\n"a": {} }',
        b'"caf\\u00e9 \\/ \\"\\\\"',
        '"café"'.encode(),
        b'""',
        b"null",
        b"false",
        b"123456789012345678901234567890.000",
        b'{"payload":"]}"}',
    ]
    messages = b",".join(b'{"payload": %s }' % source for source in sources)
    topic.post("produce/batch", b' {"messages":[%s]}\r\n' % messages).expect(202)

    assert stored(topic) == sources


def test_a_batch_decodes_base64_payloads_and_keys(topic):
    sizes = [1, 2, 3, 4, MIB]
    sent = [random.Random(size).randbytes(size) for size in sizes]
    messages = [as_base64(payload, key="Y2FydC05", key_encoding="base64") for payload in sent]
    topic.post("produce/batch", {"messages": messages}).expect(202)

    assert topic.consume(partition=0, offset=0)["key"] == "cart-9"
    assert stored(topic) == sent


def test_a_batch_reads_escapes_any_field_case_and_nulls(topic):
    body = (
        rb'{"Messages":[{"KEY":"caf\u00e9\ud83d\udce6\n","Payload_Encoding":"base64",'
        rb'"p\u0061yload":"\/\/8=","partition":null,"key_encoding":null}]}'
    )
    topic.post("produce/batch", body).expect(202)
    message = topic.consume()

    assert (message["key"], message["payload"]) == ("café📦\n", "//8=")


@pytest.mark.parametrize(
    ("bad", "status"),
    [
        pytest.param({}, 400, id="no payload"),
        pytest.param(as_base64(b""), 400, id="empty payload"),
        pytest.param({"payload": 1, "partition": 3}, 400, id="missing partition"),
        pytest.param({"payload": 1, "partition": -1}, 400, id="negative partition"),
        pytest.param({"payload": 1, "partition": 2**32 - 1}, 400, id="huge partition"),
        pytest.param({"payload": "00", "payload_encoding": "hex"}, 400, id="payload encoding"),
        pytest.param({"payload": 1, "key": "0", "key_encoding": "hex"}, 400, id="key encoding"),
        pytest.param({"payload": 1, "key": "!", "key_encoding": "base64"}, 400, id="key base64"),
        pytest.param({"payload": 1234, "payload_encoding": "base64"}, 400, id="not a string"),
        pytest.param({"payload": "aGk", "payload_encoding": "base64"}, 400, id="unpadded"),
        pytest.param({"payload": "a-k_", "payload_encoding": "base64"}, 400, id="URL alphabet"),
        pytest.param({"payload": "aG=k", "payload_encoding": "base64"}, 400, id="inner padding"),
        pytest.param({"payload": "x" * (MIB - 1)}, 413, id="too large with its quotes"),
        pytest.param(as_base64(bytes(MIB + 1)), 413, id="too large once decoded"),
    ],
)
def test_the_first_bad_message_refuses_the_whole_batch(make_topic, bad, status):
    topic = make_topic(partitions=3)
    body = {"messages": [{"payload": 0}, {"payload": 1}, bad, {"payload": 3, "partition": 50}]}

    assert topic.post("produce/batch", body).error(status).startswith("message 2: ")
    assert stored(topic) == []


def test_a_missing_partition_is_reported_before_a_later_bad_message(topic):
    body = {"messages": [{"payload": 0, "partition": 50}, as_base64(bytes(MIB + 1))]}
    assert topic.post("produce/batch", body).error(400).startswith("message 0: ")


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ({}, "messages required"),
        ({"messages": None}, "messages required"),
        ({"messages": []}, "messages required"),
        ({"messages": [as_base64(b"")]}, "message required"),
        ({"messages": [{"payload": 1}] * 1001}, "too many messages"),
        ({"messages": {"payload": 1}}, "invalid json"),
        ({"messages": [1]}, "invalid json"),
        ({"messages": [{"payload": 1, "key": 7}]}, "invalid json"),
        ({"messages": [{"payload": 1, "partition": "0"}]}, "invalid json"),
        ({"messages": [{"payload": 1, "colour": "red"}]}, "invalid json"),
        ({"messages": [{"payload": 1}], "colour": "red"}, "invalid json"),
    ],
)
def test_a_batch_of_the_wrong_shape_says_what_is_wrong(topic, body, text):
    assert text in topic.post("produce/batch", body).error(400)
    assert stored(topic) == []


@pytest.mark.parametrize("query", [{"key": "a"}, {"partition": 0}])
def test_a_batch_takes_no_key_or_partition_in_the_query(topic, query):
    topic.post("produce/batch", {"messages": [{"payload": 1}]}, **query).error(400)


def zstd_stream(data):
    """A frame that does not say how large it will be."""
    return zstandard.ZstdCompressor(write_content_size=False, write_checksum=True).compress(data)


def in_two_parts(compress):
    return lambda data: compress(data[:100]) + compress(data[100:])


def post_encoded(topic, encoding, body):
    return topic.post("produce/batch", body, headers={"Content-Encoding": encoding})


@pytest.mark.parametrize("payload_bytes", [10, 100_000])
@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        pytest.param("identity", bytes, id="identity"),
        pytest.param("gzip", gzip.compress, id="gzip"),
        pytest.param("gzip", in_two_parts(gzip.compress), id="gzip members"),
        pytest.param("zstd", zstandard.compress, id="zstd"),
        pytest.param("zstd", zstd_stream, id="zstd stream"),
        pytest.param("zstd", in_two_parts(zstandard.compress), id="zstd frames"),
    ],
)
def test_a_compressed_batch_stores_the_same_messages(topic, encoding, compress, payload_bytes):
    sent = [str(number).ljust(payload_bytes) for number in range(20)]
    body = json.dumps({"messages": [{"payload": payload} for payload in sent]}).encode()

    assert post_encoded(topic, encoding, compress(body)).expect(202) == {"accepted": 20}
    assert payloads(topic.drain()) == sent


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd_stream)])
def test_a_batch_that_does_not_decompress_stores_nothing(topic, encoding, compress):
    plain = b'{"messages":[{"payload":"parcel"}]}'
    whole = compress(plain)
    bad_checksum = whole[:-1] + bytes([whole[-1] ^ 1])

    for body in (plain, b"", whole[:-1], whole[:12], bad_checksum, whole + b"trailing junk"):
        post_encoded(topic, encoding, body).error(400)
    assert stored(topic) == []


@pytest.mark.parametrize("encoding", ["br", "deflate", "gzip, zstd"])
def test_an_unknown_content_encoding_is_unsupported(topic, encoding):
    assert "zstd" in post_encoded(topic, encoding, {"messages": [{"payload": 1}]}).error(415)
