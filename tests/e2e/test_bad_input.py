"""Malformed and oversized requests get a clear refusal, and store nothing."""

import random
import socket

import pytest
from observe import peak_memory_bytes
from wire import KIB, MIB, payloads, request_bytes

BATCH = b'{"messages":[{"payload":1}]}'


def test_a_payload_over_1_mib_is_too_large(topic):
    topic.post("produce", bytes(MIB + 1)).error(413)
    assert topic.consume() is None


def test_a_batch_body_may_be_16_mib_and_no_more(topic):
    message = b'{"payload":"%s"}' % (b"x" * (MIB - 100))
    body = b'{"messages":[%s]}' % b",".join([message] * 16)

    topic.post("produce/batch", body.ljust(16 * MIB + 1)).error(413)
    assert topic.post("produce/batch", body.ljust(16 * MIB)).expect(202) == {"accepted": 16}
    assert len(topic.drain()) == 16


def test_a_settings_body_over_1_mib_is_too_large(client, topic):
    client.patch(topic.path, b'{"retention_ms":0}'.ljust(MIB + 1)).error(413)


def test_a_key_may_be_64_kib_and_no_more(topic):
    body = {"messages": [{"payload": 1, "key": "k" * (64 * KIB + 1)}]}
    assert topic.post("produce/batch", body).error(413).startswith("message 0: ")

    topic.produce_batch([1], key="k" * 64 * KIB)
    assert topic.consume()["key"] == "k" * 64 * KIB


@pytest.mark.parametrize("length", [16 * MIB + 1, 2**32 + 1, 2**63, 2**64 - 1])
@pytest.mark.parametrize("route", ["produce", "produce/batch", "ack"])
def test_a_huge_declared_length_is_refused_before_any_of_the_body(broker, topic, route, length):
    with broker.raw() as raw:
        head = request_bytes("POST", f"{topic.path}/{route}", None, {"Content-Length": length})
        raw.exchange(head).error(413)


def test_a_head_may_be_nearly_64_kib(client):
    client.get("/healthz", headers={"X-Padding": "x" * 63 * KIB}).expect(200)


@pytest.mark.parametrize(
    ("target", "headers"),
    [
        pytest.param("/healthz", {"X-Padding": "x" * 64 * KIB}, id="one header"),
        pytest.param("/healthz", {f"X-{n}": "" for n in range(10_000)}, id="many headers"),
        pytest.param("/healthz?" + "x" * 64 * KIB, {}, id="the target"),
    ],
)
def test_a_head_over_64_kib_is_a_plain_431(broker, target, headers):
    with broker.raw() as raw:
        response = raw.exchange(request_bytes("GET", target, None, headers))

    assert (response.status, response.headers.get_content_type()) == (431, "text/plain")


@pytest.mark.parametrize(
    "rest",
    [
        pytest.param(b"Content-Length: -1\r\n\r\nx", id="negative length"),
        pytest.param(b"Content-Length: 0x1\r\n\r\nx", id="hexadecimal length"),
        pytest.param(b"Content-Length: 18446744073709551617\r\n\r\nx", id="overflowing length"),
        pytest.param(b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nxy", id="two lengths"),
        pytest.param(b"Content-Length : 1\r\n\r\nx", id="space before the colon"),
        pytest.param(b"X-Note: a\rContent-Length: 1\r\n\r\nx", id="bare CR"),
        pytest.param(b"X-Note: a\0b\r\nContent-Length: 1\r\n\r\nx", id="zero byte"),
        pytest.param(b"no colon\r\nContent-Length: 1\r\n\r\nx", id="no colon"),
        pytest.param(
            b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
            id="length and chunks",
        ),
        pytest.param(b"Transfer-Encoding: chunked\r\n\r\nz\r\nx\r\n0\r\n\r\n", id="chunk size"),
        pytest.param(b"Transfer-Encoding: chunked\r\n\r\n1\r\nxyz0\r\n\r\n", id="long chunk"),
        pytest.param(b"Transfer-Encoding: chunky\r\n\r\n1\r\nx\r\n0\r\n\r\n", id="unknown coding"),
    ],
)
def test_doubtful_framing_is_refused_and_nothing_after_it_is_served(broker, topic, rest):
    unfinished_head = request_bytes("POST", f"{topic.path}/produce").removesuffix(b"\r\n")
    follower = request_bytes("POST", f"{topic.path}/produce", b"follower")
    with broker.raw() as raw:
        raw.exchange(unfinished_head + rest + follower).error(400)
        assert raw.read_until_closed() == b""

    assert topic.consume() is None


@pytest.mark.parametrize(
    "greeting",
    [
        pytest.param(b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03", id="TLS"),
        pytest.param(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", id="HTTP/2"),
        pytest.param(b"*1\r\n$4\r\nPING\r\n", id="Redis"),
        pytest.param(b"GET /a b HTTP/1.1\r\n\r\n", id="space in the target"),
    ],
)
def test_what_is_not_http_1_gets_a_400(broker, greeting):
    with broker.raw() as raw:
        raw.exchange(greeting).error(400)
        assert raw.read_until_closed() == b""


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda body: body[:-1], id="cut short"),
        pytest.param(lambda body: body + body, id="a second value"),
        pytest.param(lambda body: body + b"\0", id="a zero byte after"),
        pytest.param(lambda body: body[:-1] + b",}", id="trailing comma"),
        pytest.param(lambda body: body.replace(b'"', b"'"), id="single quotes"),
        pytest.param(lambda body: b"[" + body + b"]", id="an array"),
        pytest.param(lambda body: body[:-1] + b',"\xff\x1b":1}', id="bad UTF-8"),
        pytest.param(lambda body: body[:-1] + b',"%s":1}' % ("é" * 999).encode(), id="long name"),
        pytest.param(lambda body: body[:-1] + b',"deep":' + b"[" * 60_000, id="deep nesting"),
    ],
)
def test_every_json_body_is_read_strictly(client, topic, topic_name, spoil):
    requests = [
        ("POST", "/v1/topics", b'{"name":"%s"}' % topic_name.encode()),
        ("PATCH", topic.path, b'{"retention_ms":0}'),
        ("POST", f"{topic.path}/produce/batch", BATCH),
        ("POST", f"{topic.path}/ack", b'{"receipt_handles":["0:0:1"]}'),
    ]
    for method, path, body in requests:
        assert client.request(method, path, spoil(body)).error(400).startswith("invalid json")

    assert topic.consume() is None


@pytest.mark.parametrize(
    "payload",
    [b"01", b"1.", b"+1", b"NaN", b"tru", b'"\\x"', b'"\n"', b'"\xc3"', b"[1,]", b"{1:2}"],
)
def test_a_batch_payload_must_be_json_throughout(topic, payload):
    body = b'{"messages":[{"payload":[%s]}]}' % payload
    assert "invalid json" in topic.post("produce/batch", body).error(400)


def test_a_batch_payload_may_nest_512_deep_and_no_deeper(topic):
    def post_nested(depth):
        body = b'{"messages":[{"payload":%s%s}]}' % (b"[" * depth, b"]" * depth)
        return topic.post("produce/batch", body)

    post_nested(512).expect(202)
    post_nested(513).error(400)
    post_nested(500_000).error(400)


def test_a_single_payload_may_nest_without_limit(topic):
    payload = "[" * (MIB // 2) + "]" * (MIB // 2)
    topic.produce(payload.encode())

    assert payloads(topic.drain()) == [payload]


def test_a_batch_stops_being_read_at_the_count_limit(topic):
    body = b'{"messages":[' + b'{"payload":1},' * 1002 + b"never reached"
    assert "too many messages" in topic.post("produce/batch", body).error(400)


@pytest.mark.parametrize(
    "name", ["%00", "a%0d%0aX-Added:%201", "%ff%fe", "%1b[31m", "%22%5c", "..%2f..", "n" * 5000]
)
def test_a_strange_name_in_the_path_gets_a_well_formed_error(client, name):
    for route in ("", "/consume"):
        response = client.get(f"/v1/topics/{name}{route}")

        assert response.status in (400, 404)
        assert response.error(response.status)
        assert "X-Added" not in response.headers


def test_a_zero_byte_does_not_cut_a_name_short(client, topic):
    assert client.delete(f"{topic.path}%00other").status in (400, 404)
    assert topic.details()["name"] == topic.name


@pytest.mark.parametrize("name", ["wait", "max", "partition", "lease", "encoding"])
def test_an_error_that_quotes_strange_bytes_is_still_json(topic, name):
    topic.get("consume", **{name: b'\0\xff"\\\n\x1b' + "é".encode() * 600}).error(400)


def test_mangled_requests_never_cause_a_server_error(broker, topic):
    generator = random.Random(4)
    chunked = {"Transfer-Encoding": "chunked"}
    samples = [
        request_bytes("POST", f"{topic.path}/produce?key=a%20b&partition=0", b"parcel"),
        request_bytes("POST", f"{topic.path}/produce", None, chunked) + b"2\r\nhi\r\n0\r\n\r\n",
        request_bytes("POST", f"{topic.path}/produce/batch", BATCH),
        request_bytes("GET", f"{topic.path}/consume?max=2&lease=1.5s&encoding=base64"),
        request_bytes("POST", f"{topic.path}/ack?extend=0", b'{"receipt_handles":["0:0:1"]}'),
    ]
    for _ in range(1000):
        request = bytearray(generator.choice(samples))
        position = generator.randrange(len(request))
        request[position] = generator.choice(b'\0\xff\r\n %"\\{[,:9-')
        with broker.raw() as raw:
            raw.send(bytes(request))
            raw.socket.shutdown(socket.SHUT_WR)
            assert b"HTTP/1.1 50" not in raw.read_until_closed(), request


def test_a_settings_body_of_many_small_values_is_refused_without_building_them(broker, client):
    peak_before = peak_memory_bytes(broker)
    nested = b'{"name":[%s]}' % b",".join([b"{}"] * 340_000)
    assert "name must be a string" in client.post("/v1/topics", nested).error(400)
    wide = b"{%s}" % b",".join(b'"%d":0' % number for number in range(90_000))
    assert "more than 64 fields" in client.post("/v1/topics", wide).error(400)
    assert peak_memory_bytes(broker) - peak_before < 32 * MIB


def test_a_handle_whose_lease_is_gone_is_told_what_to_do(topic):
    topic.produce(1)
    handle = topic.consume()["receipt_handle"]
    topic.post("ack", receipt_handle=handle).expect(204)
    assert "consume again" in topic.post("ack", receipt_handle=handle).error(410)
