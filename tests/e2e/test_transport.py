"""HTTP/1.1 as clients really speak it."""

import json
import socket

import pytest
from observe import open_poll
from wire import KIB, MIB, payloads, request_bytes

HEALTH = request_bytes("GET", "/healthz")
CHUNKED = {"Transfer-Encoding": "chunked"}


@pytest.fixture
def raw(broker):
    with broker.raw() as connection:
        yield connection


def produce_bytes(topic, payload=None, headers=None, **options):
    return request_bytes("POST", f"{topic.path}/produce", payload, headers, **options)


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def test_a_json_answer_is_compact_and_ends_with_a_newline(client, topic):
    topic.produce(1)
    for response in (client.get(topic.path), topic.get("consume"), topic.get("consume", max=0)):
        compact = json.dumps(response.json(), separators=(",", ":"), ensure_ascii=False)
        assert response.body.decode() == compact + "\n"
        assert response.headers["Content-Type"] == "application/json"
        assert int(response.headers["Content-Length"]) == len(response.body)


@pytest.mark.parametrize("path", ["/v1", "/v2/topics", "/v1/topics/a/b", "/v1/topics/a/ack/b"])
def test_an_unknown_path_is_a_plain_404(client, path):
    response = client.get(path)

    assert (response.status, response.body.strip()) == (404, b"404 page not found")
    assert response.headers.get_content_type() == "text/plain"


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("PUT", "/v1/topics", {"GET", "POST"}),
        ("POST", "/v1/topics/a", {"GET", "PATCH", "DELETE"}),
        ("GET", "/v1/topics/a/produce", {"POST"}),
        ("POST", "/v1/topics/a/consume", {"GET"}),
    ],
)
def test_a_wrong_method_is_a_plain_405_that_lists_the_right_ones(client, method, path, allowed):
    response = client.request(method, path)

    assert response.status == 405
    assert set(response.headers["Allow"].split(", ")) - {"HEAD"} == allowed
    assert response.headers.get_content_type() == "text/plain"


def test_a_head_request_gets_no_body_and_takes_no_lease(raw, topic):
    topic.produce("parcel")
    for path in ("/healthz", f"{topic.path}/consume"):
        raw.send(request_bytes("HEAD", path))
        raw.receive(has_body=False)

    assert raw.exchange(request_bytes("GET", f"{topic.path}/consume")).json()["deliveries"] == 1


def test_a_connection_outlasts_successes_and_errors(raw, topic):
    requests = [
        (produce_bytes(topic, b"1"), 202),
        (produce_bytes(topic, b""), 400),
        (request_bytes("POST", "/nowhere", HEALTH), 404),
        (produce_bytes(topic, b"2", {"X-Dray-Client": None}), 415),
        (request_bytes("GET", f"{topic.path}/consume", b"a body that nobody wants"), 200),
        (request_bytes("GET", f"{topic.path}/consume"), 204),
    ]
    for request, status in requests * 2:
        assert raw.exchange(request).status == status


def test_connection_close_is_honoured(raw, topic):
    raw.send(produce_bytes(topic, b"1", {"Connection": "close"}) + produce_bytes(topic, b"2"))

    assert raw.receive().status == 202
    assert raw.read_until_closed() == b""
    assert payloads(topic.drain()) == [1]


def test_pipelined_requests_are_served_in_order(raw, topic):
    consume = request_bytes("GET", f"{topic.path}/consume")
    raw.send(b"".join(produce_bytes(topic, b"%d" % n) + consume + HEALTH for n in range(100)))

    for number in range(100):
        assert raw.receive().status == 202
        assert raw.receive().json()["payload"] == number
        assert raw.receive().json() == {"status": "ok"}


def test_a_request_pipelined_behind_a_poll_waits_its_turn(broker, topic):
    with open_poll(broker, topic) as poll:
        poll.send(HEALTH)
        topic.produce("parcel")

        assert poll.receive().json()["payload"] == "parcel"
        assert poll.receive().json() == {"status": "ok"}


def test_a_request_may_arrive_a_byte_at_a_time(raw, client, topic):
    for byte in request_bytes("POST", f"{topic.path}/produce?key=a%20b", b"parcel"):
        raw.send(bytes([byte]))
        client.get("/healthz")  # so that the broker reads this byte before the next is sent

    assert raw.receive().status == 202
    assert [(m["key"], m["payload"]) for m in topic.drain()] == [("a b", "parcel")]


def test_a_chunked_body_is_joined_and_its_extensions_and_trailers_ignored(raw, topic):
    body = b"3;note=1\r\npar\r\n" + chunk(b"cel" * 50_000) + b"0\r\nX-Checksum: none\r\n\r\n"

    assert raw.exchange(produce_bytes(topic, headers=CHUNKED) + body).status == 202
    assert raw.exchange(HEALTH).status == 200
    assert payloads(topic.drain()) == ["par" + "cel" * 50_000]


@pytest.mark.parametrize(("size", "status"), [(MIB, 202), (MIB + 1, 413)])
def test_a_chunked_body_has_the_same_limit(raw, topic, size, status):
    body = chunk(b"x" * (size - KIB)) + chunk(b"x" * KIB) + chunk(b"")
    assert raw.exchange(produce_bytes(topic, headers=CHUNKED) + body).status == status


def test_a_client_that_expects_100_is_told_to_go_on(raw, topic):
    head = produce_bytes(topic, headers={"Expect": "100-Continue", "Content-Length": 6})

    assert raw.exchange(head).status == 100
    assert raw.exchange(b"parcel").status == 202
    assert payloads(topic.drain()) == ["parcel"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [({"Content-Length": MIB + 1}, 413), ({"Content-Length": 6, "X-Dray-Client": None}, 415)],
)
def test_a_client_that_expects_100_is_refused_before_it_uploads(raw, topic, headers, status):
    raw.exchange(produce_bytes(topic, headers={"Expect": "100-continue", **headers})).error(status)


def test_http_1_0_needs_no_host_and_closes_after_one_answer(raw, topic):
    assert raw.exchange(produce_bytes(topic, b"1", {"Host": None}, version="1.0")).status == 202
    assert raw.read_until_closed() == b""


def test_http_1_0_can_ask_for_keep_alive(raw, topic):
    for _ in range(2):
        request = produce_bytes(topic, b"1", {"Connection": "Keep-Alive"}, version="1.0")
        response = raw.exchange(request)
        assert (response.status, response.headers["Connection"].lower()) == (202, "keep-alive")


def test_an_offer_to_upgrade_to_http_2_is_passed_over(raw, topic):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}

    assert raw.exchange(produce_bytes(topic, b"parcel", offer)).status == 202
    assert raw.exchange(HEALTH).status == 200
    assert payloads(topic.drain()) == ["parcel"]


def test_a_target_may_be_a_whole_url(broker, raw, topic):
    response = raw.exchange(request_bytes("GET", f"{broker.url}{topic.path}?partition=0"))
    assert response.expect(200)["name"] == topic.name


def test_a_client_that_has_finished_sending_still_gets_every_answer(raw, topic):
    raw.send(produce_bytes(topic, b"1") + produce_bytes(topic, b"2") + HEALTH)
    raw.socket.shutdown(socket.SHUT_WR)

    assert [raw.receive().status for _ in range(3)] == [202, 202, 200]
    assert raw.read_until_closed() == b""
    assert payloads(topic.drain()) == [1, 2]


def test_a_client_that_has_finished_sending_still_gets_a_ready_message(raw, topic):
    topic.produce("parcel")
    raw.send(request_bytes("GET", f"{topic.path}/consume"))
    raw.socket.shutdown(socket.SHUT_WR)

    assert raw.receive().expect(200)["payload"] == "parcel"


@pytest.mark.parametrize(
    ("headers", "part"), [({"Content-Length": 6}, b"par"), (CHUNKED, chunk(b"parcel"))]
)
def test_a_body_that_is_cut_short_stores_nothing(raw, topic, headers, part):
    raw.send(produce_bytes(topic, headers=headers) + part)
    raw.socket.shutdown(socket.SHUT_WR)

    assert b" 202 " not in raw.read_until_closed()
    assert topic.consume() is None


def test_the_broker_serves_on_the_ipv6_loopback(start_broker):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError as error:
        pytest.skip(f"this machine has no IPv6 loopback: {error}")
    broker = start_broker("--addr", "::1")
    topic = broker.client().create_topic("parcels")
    topic.produce("parcel")

    assert broker.host == "::1"
    assert payloads(topic.drain()) == ["parcel"]
