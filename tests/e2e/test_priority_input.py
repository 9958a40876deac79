"""What the routes of priority queues refuse, and that a refusal changes nothing."""

import pytest
from priority_wire import Queue, ids_of
from wire import HOUR_MS, KIB, MIB


@pytest.fixture
def queue(client, topic_name):
    return Queue(client, topic_name)


@pytest.mark.parametrize(
    ("route", "fields", "cause"),
    [
        ("add", {"id": None}, "id required, in messages[1]"),
        ("add", {"id": 7}, "id must be a string"),
        ("add", {"id": "é" * 1025}, "2050 bytes"),
        ("add", {"queue": "other"}, 'unknown field "queue", in messages[1]'),
        ("add", {"score": "1"}, "score must be a number"),
        ("add", {"score": float("nan")}, "invalid json"),
        ("add", {"ttl_ms": 0}, "ttl_ms must be 1 or more"),
        ("add", {"ttl_ms": 1.5}, "ttl_ms must be a whole number"),
        ("add", {"rescore": 1}, "rescore must be true or false"),
        ("add", {"metadata": ["a"]}, "metadata must be an object"),
        ("add", {"metadata": {"a": 1}}, "metadata must be a string"),
        ("add", {"payload": "a", "payload_encoding": "hex"}, "unknown payload_encoding"),
        ("add", {"payload": "a", "payload_encoding": "base64"}, "payload is not valid base64"),
        ("add", {"typed_payloads": {"a": "b"}}, "type_url and value"),
        ("add", {"typed_payloads": {"a": {"value": "!"}}}, "not valid base64"),
        ("add", {"typed_payloads": {"a": {"type": "t"}}}, 'unknown field "type"'),
        ("ack", {"id": ""}, "id required"),
        ("ack", {"lock_ms": -1}, "lock_ms must be 0 or more"),
        ("ack", {"breakpoint": "b" * (16 * KIB + 1)}, "the breakpoint has 16385 bytes"),
        ("nack", {"remove": "yes"}, "remove must be true or false"),
        ("nack", {"delay_ms": 5}, 'unknown field "delay_ms"'),
    ],
    ids=lambda value: str(value)[:24],
)
def test_one_bad_message_refuses_its_whole_request(queue, route, fields, cause):
    queue.add("first")
    queue.pull()
    before = queue.find("first")
    first = {"id": "first", "payload": 1} if route == "add" else {"id": "first"}

    assert cause in queue.post(route, {"messages": [first, {"id": "second", **fields}]}).error(400)
    assert (queue.find("first"), queue.counts()) == (before, {"pulled": 1})


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("add", b"", "the body is empty"),
        ("add", {"messages": []}, "messages required"),
        ("add", {"id": "a"}, 'unknown field "id"'),
        ("add", b'{"messages":[{"id":"\xff"}]}', "invalid json"),
        ("add", b'{"messages":[{"id":"a"}],"messages":[]}', "twice"),
        ("ack", {}, "messages required"),
        ("ack", {"messages": ["a"]}, "messages[0]"),
        ("remove", {}, "ids required"),
        ("remove", {"ids": "a"}, "ids must be a list"),
        ("remove", {"ids": ["a", 1]}, "an id must be a string, in ids[1]"),
        ("pull", {"max": -1}, "max must be 0 or more"),
        ("pull", {"wait_ms": "5s"}, "wait_ms must be a whole number"),
        ("pull", {"lease_ms": -1}, "lease_ms must be 0 or more"),
        ("pull", {"amount": 5}, 'unknown field "amount"'),
        ("pull?wait=5s", {}, "wait does not go in the query"),
        ("ack?id=a", {"messages": []}, "id does not go in the query"),
    ],
)
def test_a_bad_body_is_told_its_cause(queue, route, body, cause):
    assert cause in queue.post(route, body).error(400)


def test_no_part_of_a_body_is_taken_for_the_whole(queue):
    bodies = {
        "add": b'{"messages":[{"id":"\\u0061","score":1.5,"metadata":{"k":"v"},"payload":[1]}]}',
        "pull": b'{"max":10,"min_score":1e0}',
        "ack": b'{"messages":[{"id":"a","remove":false,"score":12}]}',
        "remove": b'{"ids":["a","b"]}',
    }
    for route, body in bodies.items():
        before = queue.find("a")
        for size in range(1, len(body)):
            assert "invalid json" in queue.post(route, body[:size]).error(400)
        assert queue.find("a") == before
        queue.post(route, body).expect(200)
        assert queue.find("a") != before


def test_bad_paths_queries_and_limits_are_told_their_cause(client, queue):
    assert "UTF-8" in client.get("/v1/priority/%ff").error(400)
    assert "%25" in client.get("/v1/priority/100%").error(400)
    assert "2049 bytes" in client.get(f"/v1/priority/{'q' * 2049}").error(400)
    assert "UTF-8" in queue.get("messages/%ff").error(400)
    for score in ("nan", "inf", "", "1x", '"1"'):
        assert "min_score must be a number" in queue.get("messages", min_score=score).error(400)
    assert "1 to 1000" in queue.get("messages", max=1001).error(400)
    assert "limit" in client.get("/v1/priority", limit=0).error(400)
    assert "max_elements required" in client.patch(queue.path, {}).error(400)
    assert "whole number" in client.patch(queue.path, {"max_elements": "5"}).error(400)
    assert queue.get("pull").headers["Allow"] == "POST"


def test_requests_are_taken_up_to_their_limits_and_no_further(queue):
    ids = [f"{n:060}" for n in range(10_001)]
    assert "at most 10000" in queue.post("remove", {"ids": ids}).error(400)
    assert queue.add(*ids[1:]) == (10_000, 0)
    assert queue.remove(*ids[1:]) == 10_000

    payload = "x" * (MIB - 2)
    too_large = {"id": "a", "payload": payload, "description": "d"}
    assert "1048577 bytes" in queue.post("add", {"messages": [too_large]}).error(413)
    assert queue.add("i" * 2048, payload=payload) == (1, 0)
    assert queue.find("i" * 2048)["payload"] == payload


def test_the_longest_spans_do_not_wrap_round(queue):
    longest = 2**63 - 1
    queue.add("a", ttl_ms=longest)
    assert len(queue.pull(lease_ms=longest, wait_ms=longest)) == 1
    assert queue.ack("a", lock_ms=longest) == [True]
    assert (queue.pull(), queue.counts()) == ([], {"locked": 1})


def test_a_long_queue_name_counts_with_each_message_of_an_add(client, topic_name):
    queue = Queue(client, topic_name.ljust(2048, "x"))
    messages = [{"id": str(number), "payload": "x" * 1500} for number in range(10_000)]
    assert "send fewer" in queue.post("add", {"messages": messages}).error(413)
    assert queue.post("add", {"messages": messages[:4000]}).expect(200)["created"] == 4000
    queue.delete()


def test_an_add_does_not_write_the_breakpoints_of_its_messages_again(queue):
    """Together they are more than the journal takes at once."""
    ids = [str(number) for number in range(2500)]
    queue.add(*ids)
    for _ in range(5):
        pulled = ids_of(queue.pull(500))
        assert all(queue.ack(*pulled, breakpoint="x" * 16 * KIB, lock_ms=HOUR_MS))
    assert queue.add(*ids, ttl_ms=HOUR_MS) == (0, len(ids))
    assert queue.find("7")["breakpoint"] == "x" * 16 * KIB
    queue.delete()


def test_no_topic_route_reaches_the_queues_own_topic(client, queue):
    queue.add("a", payload="kept")
    hidden = client.topic("_priority")
    answers = [
        client.get(hidden.path),
        client.patch(hidden.path, {"retention_ms": 1000}),
        client.delete(hidden.path),
        hidden.post("purge"),
        hidden.post("produce", "x"),
        hidden.post("consumers", {"name": "c"}),
        hidden.get("consume"),
        hidden.get("messages", partition=0, offset=0),
        hidden.get("stream", peek="true"),
        client.post("/v1/topics", {"name": "_priority"}),
        client.post("/v1/topics", {"name": queue.name, "parent": "_priority"}),
        client.post("/v1/topics", {"name": queue.name, "dead_letter_topic": "_priority"}),
    ]
    assert [answer for answer in answers if answer.status not in (400, 403, 404)] == []

    listed = client.get("/v1/topics", system="true", limit=1000).expect(200)["topics"]
    assert "_priority" not in [topic["name"] for topic in listed]
    assert b'topic="_priority"' not in client.get("/metrics").body
    assert queue.pull()[0]["payload"] == "kept"
