"""A web page cannot use its visitor's browser against the broker."""

import pytest

NO_CLIENT = {"X-Dray-Client": None}
FORM = "application/x-www-form-urlencoded"

FROM_ANOTHER_SITE = [
    {"Sec-Fetch-Site": "cross-site"},
    {"Sec-Fetch-Site": "same-site"},
    {"Origin": "https://shop.example"},
    {"Origin": "http://localhost.shop.example"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "null"},
]


@pytest.mark.parametrize(
    "content_type",
    [None, FORM, "text/plain", "multipart/form-data", "text/plain; x=application/json"],
)
def test_a_post_that_a_form_could_send_is_refused_with_the_header_to_add(topic, content_type):
    response = topic.post("produce", b"a=1", headers={**NO_CLIENT, "Content-Type": content_type})

    assert "X-Dray-Client" in response.error(415)
    assert topic.consume() is None


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Dray-Client": "curl", "Content-Type": FORM},
        {"X-Narad-Client": "narad-go/3"},
        {"x-narad-client": "narad-go/3"},
        {"Content-Type": "application/json"},
        {"Content-Type": "Application/JSON; charset=utf-8"},
        {"Content-Type": "application/octet-stream"},
    ],
)
def test_a_client_header_or_a_content_type_that_no_form_sends_is_enough(topic, headers):
    assert topic.post("produce", b"1", headers={**NO_CLIENT, **headers}).status == 202


def test_an_empty_client_header_is_not_enough(topic):
    topic.post("produce", b"1", headers={"X-Dray-Client": ""}).error(415)


@pytest.mark.parametrize(
    ("method", "route"),
    [("POST", "/purge"), ("PATCH", ""), ("PUT", ""), ("POST", "/no-such-route")],
)
def test_the_header_is_checked_before_the_route_even_without_a_body(client, topic, method, route):
    client.request(method, topic.path + route, headers=NO_CLIENT).error(415)


def test_of_reads_and_deletes_only_a_batch_consume_needs_the_header(client, topic):
    topic.produce_batch(range(2))

    assert "X-Dray-Client" in topic.get("consume", max=1, headers=NO_CLIENT).error(400)
    assert topic.consume(headers=NO_CLIENT)["payload"] == 0
    assert topic.consume_batch(headers={**NO_CLIENT, "X-Narad-Client": "go"})[0]["payload"] == 1
    client.delete(topic.path, headers=NO_CLIENT).expect(204)


@pytest.mark.parametrize("headers", FROM_ANOTHER_SITE)
def test_a_request_from_another_site_is_forbidden_and_does_nothing(client, topic, headers):
    topic.produce("parcel")

    topic.get("consume", headers=headers).error(403)
    topic.post("produce", b"1", headers=headers).error(403)
    client.get("/v1/topics", headers=headers).error(403)
    client.delete(topic.path, headers=headers).error(403)

    assert [(m["payload"], m["deliveries"]) for m in topic.drain()] == [("parcel", 1)]


def test_the_address_bar_and_the_brokers_own_origin_are_allowed(broker, client):
    own_page = {"Sec-Fetch-Site": "same-origin", "Origin": broker.url}
    for headers in ({"Sec-Fetch-Site": "none"}, {"Origin": broker.url}, own_page):
        client.get("/v1/topics", headers=headers).expect(200)


@pytest.mark.parametrize(
    "host",
    [
        "shop.example",
        "shop.example:7942",
        "localhost.shop.example",
        "127.0.0.1.shop.example",
        "notlocalhost",
        "192.0.2.1",
        "[2001:db8::1]:7942",
    ],
)
def test_a_host_header_that_is_not_local_is_forbidden(topic, host):
    topic.produce("parcel")

    topic.get("consume", headers={"Host": host}).error(403)
    assert topic.counts()["ready"] == 1


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:7942", "127.0.0.1", "[::1]:7942"])
def test_a_local_host_header_is_allowed(client, host):
    client.get("/v1/topics", headers={"Host": host}).expect(200)


def test_no_preflight_is_approved(client, topic):
    headers = {
        **NO_CLIENT,
        "Origin": "https://shop.example",
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "x-dray-client",
    }
    response = client.request("OPTIONS", f"{topic.path}/produce", headers=headers)

    assert response.status in (403, 405)
    assert not [name for name in response.headers if name.lower().startswith("access-control")]
