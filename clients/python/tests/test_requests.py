from base64 import b64decode
from datetime import UTC, datetime, timedelta

import pytest
from mock_broker import ACCEPTED, DONE, message, refusal, settled

import dray
from dray._nodes import Nodes


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("node", "http://node:7942"),
        (" node:80 ,", "http://node:80"),
        ("[::1]", "http://[::1]:7942"),
        ("https://node/dray/", "https://node/dray"),
    ],
)
def test_an_address_is_completed(address, url):
    assert Nodes(address).choose(()) == url


@pytest.mark.parametrize("address", ["", ",", "ftp://node", "node:port", "me:secret,x@node"])
def test_a_bad_address_is_refused_at_once(address):
    with pytest.raises(ValueError, match=r"(?i)address|URL|port") as raised:
        Nodes(address)
    assert "secret" not in str(raised.value)


def test_the_environment_gives_the_defaults(connect, broker, monkeypatch):
    monkeypatch.setenv("DRAY_ADDR", broker.address)
    monkeypatch.setenv("DRAY_USER", "me")
    monkeypatch.setenv("DRAY_PASS", "pä:ss")
    broker.will(ACCEPTED)
    connect().produce("jobs", "x")
    token = broker.seen[0].headers["Authorization"].removeprefix("Basic ")
    assert b64decode(token).decode() == "me:pä:ss"


def test_a_messages_options_are_sent(client, broker):
    broker.will(ACCEPTED)
    moment = datetime.fromtimestamp(1_790_000_000.25, UTC)
    options = {"partition": 0, "delay": 0, "ttl": timedelta(microseconds=1), "deliver_at": moment}
    client.produce("jobs", {"é": [1]}, key=b"\xff", id="a", headers={"A": " b"}, **options)
    (sent,) = broker.seen[0].json["messages"]
    assert b64decode(sent.pop("payload")).decode() == '{"é":[1]}'
    assert sent == {
        "payload_encoding": "base64",
        "key": "/w==",
        "key_encoding": "base64",
        "id": "a",
        "headers": {"A": " b"},
        "partition": 0,
        "delay_ms": 0,
        "ttl_ms": 1,
        "deliver_at_ms": 1_790_000_000_250,
    }


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        (lambda client: client.produce_batch("jobs", ["x"] * 1001), dray.InvalidRequestError),
        (lambda client: client.produce_batch("jobs", [bytes(2**20)] * 12), dray.TooLargeError),
        (lambda client: client.produce("jobs", bytes(2**20 + 1)), dray.TooLargeError),
        (lambda client: client.priority_remove("q", *["x"] * 10_001), dray.InvalidRequestError),
        (lambda client: client.delete_consumer("jobs", ""), dray.InvalidRequestError),
        (lambda client: client.produce_batch("jobs", "text"), TypeError),
        (lambda client: client.produce("jobs", 7), TypeError),
        (lambda client: client.produce("jobs", "x", dealy=1), TypeError),
    ],
)
def test_a_bad_call_is_refused_before_it_is_sent(client, broker, call, kind):
    with pytest.raises(kind):
        call(client)
    assert broker.seen == []


@pytest.mark.parametrize(("name", "sent"), [("a/b?é%", "a%2Fb%3F%C3%A9%25"), ("..", "%2E%2E")])
def test_a_name_stays_one_segment(client, broker, name, sent):
    broker.will((204, b""))
    client.cancel_scheduled("jobs", name, key=b"\xff &+")
    assert broker.seen[0].target == f"/v1/topics/jobs/scheduled/{sent}?key=%FF+%26%2B"


def test_a_key_that_is_not_text_comes_as_bytes(client, broker):
    broker.will((200, {"messages": [message("a", key="/w==", key_encoding="base64", id="é")]}))
    (received,) = client.receive("jobs")
    assert (received.key, received.id, received.payload) == (b"\xff", "é", b"a")


def test_a_long_reason_is_cut_between_characters(client, broker):
    broker.will(settled(DONE))
    client.nack(dray.Delivery(message("a")), "\ud800" + "é" * 600)
    assert broker.seen[0].json["settle"][0]["reason"] == "?" + "é" * 511


def test_a_listing_goes_past_an_empty_page(client, broker):
    broker.will(
        (200, {"topics": [], "next_page_token": "m"}),
        (200, {"topics": [{"name": "z"}], "next_page_token": ""}),
    )
    assert client.list_topics() == [{"name": "z"}]
    assert "page_token=m" in broker.seen[1].target


def test_a_replay_goes_on_from_where_its_time_led(client, broker):
    broker.will(
        (200, {"messages": [message("a", offset=4)], "next_offset": 9}),
        (200, {"messages": [], "next_offset": 9}),
    )
    assert [m.offset for m in client.replay("jobs", 0, since=datetime.fromtimestamp(5, UTC))] == [4]
    assert [seen.target.split("&")[1] for seen in broker.seen] == ["since_ms=5000", "offset=9"]


def test_ensuring_survives_a_race_to_create(client, broker):
    broker.will(refusal(404, "topic_not_found"), refusal(409, "topic_exists"), (200, {"id": "x"}))
    assert client.ensure_topic("jobs") == {"id": "x"}


def test_a_score_of_zero_is_not_sent_as_none(client, broker):
    broker.will((200, {"created": 2}), (200, {"messages": []}))
    client.priority_add("q", dray.PriorityItem("a", score=0), dray.PriorityItem("b"))
    client.priority_pull("q", max_score=0)
    assert broker.seen[0].json == {"messages": [{"id": "a", "score": -1}, {"id": "b"}]}
    assert broker.seen[1].json["max_score"] == -1
