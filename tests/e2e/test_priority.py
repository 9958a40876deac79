"""The rules of priority queues, as a client of the HTTP routes sees them."""

import base64
import json
import random

import pytest
from harness import WINDOW_MS, eventually, now_ms
from priority_wire import Queue, ids_of, list_queues
from wire import HOUR_MS, KIB, MIB

MAX_SCORE = 2**53
NEVER_SETTLED = {"acks": 0, "nacks": 0, "consecutive_acks": 0, "consecutive_nacks": 0}


@pytest.fixture
def queue(client, topic_name):
    return Queue(client, topic_name)


def test_a_message_is_added_pulled_and_comes_round_again(queue):
    fields = {"payload": {"url": "/a"}, "metadata": {"depth": "1"}, "score": 5}
    assert queue.add("a", description="the front page", **fields) == (1, 0)

    assert queue.pull() == [{"id": "a", **fields, "breakpoint": "", "diagnostics": NEVER_SETTLED}]
    assert queue.pull() == []
    assert queue.counts() == {"pulled": 1}

    before = now_ms()
    assert queue.ack("a", breakpoint="page=2") == [True]
    (again,) = queue.pull()
    assert before <= again["score"] <= now_ms()
    assert (again["payload"], again["breakpoint"]) == ({"url": "/a"}, "page=2")


def test_the_lowest_score_leaves_first_and_ties_go_by_the_bytes_of_the_id(queue):
    queue.add_scored(late=9, b=2, é=2, a=2, B=2, first=1.5)
    assert ids_of(queue.pull(2)) == ["first", "B"]
    assert ids_of(queue.pull()) == ["a", "b", "é", "late"]


def test_bounds_are_included_and_a_future_score_is_no_delay(queue):
    queue.add_scored(a=1, b=2, c=3, d=4, future=now_ms() + HOUR_MS)
    assert queue.pull(min_score=3, max_score=2) == []
    assert queue.pull(max_score=-1) == []
    assert ids_of(queue.pull(min_score=2, max_score=3)) == ["b", "c"]
    assert ids_of(queue.pull(max_score=now_ms())) == ["a", "d"]
    assert ids_of(queue.pull(min_score=0, max_score=0)) == ["future"]


def test_a_pull_takes_one_by_default_and_at_most_a_thousand(queue):
    queue.add(*map(str, range(1200)))
    for body in (None, {}, {"max": 0}, {"max": None}):
        assert len(queue.post("pull", body).expect(200)["messages"]) == 1
    assert len(queue.pull(5000)) == 1000


def test_scores_are_clamped_and_zero_means_now(queue):
    before = now_ms()
    queue.add_scored(negative=-5, zero=0, huge=1e300)
    queue.post("add", b'{"messages":[{"id":"infinite","score":1e999}]}').expect(200)
    scores = {message["id"]: message["score"] for message in queue.pull()}
    assert before <= scores.pop("zero") <= now_ms()
    assert scores == {"negative": 0, "huge": MAX_SCORE, "infinite": MAX_SCORE}

    queue.ack("huge", score=-1)
    assert queue.find("huge")["score"] == 0


def test_scores_come_back_exactly(queue):
    chance = random.Random(6)
    scores = [0.1, 0.1 + 0.2, 5e-324, 1e15, 1e15 + 0.125, MAX_SCORE - 1, 1234567890.0987654]
    scores += [chance.random() * 10 ** chance.randint(-30, 15) for _ in range(500)]
    queue.add_scored(**{str(index): score for index, score in enumerate(scores)})

    assert ids_of(queue.peek(min_score=0.1 + 0.2, max_score=0.1 + 0.2)) == ["1"]
    assert b'"score":0.1,' in queue.get("messages/0").body
    assert b'"score":1000000000000000,' in queue.get("messages/3").body
    assert [message["score"] for message in queue.pull()] == sorted(scores)


@pytest.mark.parametrize("state", ["waiting", "pulled", "locked"])
def test_adding_an_id_again_replaces_the_parts_given_and_nothing_else(queue, state):
    queue.add("a", payload="old", metadata={"m": "1", "n": "2"}, description="kept", score=5)
    if state != "waiting":
        queue.pull()
    if state == "locked":
        queue.ack("a", lock_ms=HOUR_MS, score=7, breakpoint="here")
    before = queue.find("a")
    assert before["state"] == state

    assert queue.add("a", payload="old", score=99) == (0, 0)
    assert queue.add("a", payload="new", metadata={"m": "3"}, score=99) == (0, 1)
    assert queue.find("a") == {**before, "payload": "new", "metadata": {"m": "3"}}

    queue.add("a", score=99, rescore=True)
    assert queue.find("a")["score"] == (99 if state == "waiting" else before["score"])


def test_an_id_twice_in_one_add_makes_one_message(queue):
    messages = [{"id": "a", "payload": 1, "description": "first"}, {"id": "a", "payload": 2}]
    assert queue.post("add", {"messages": messages}).expect(200)["created"] == 1
    (message,) = queue.peek()
    assert (message["payload"], message["description"]) == (2, "first")


def test_an_ack_goes_to_the_back_and_a_nack_to_the_front_unless_they_give_a_score(queue):
    queue.add_scored(acked=1, nacked=2, acked_to=3, nacked_to=4, untouched=50)
    queue.pull(4)
    queue.ack("acked")
    queue.nack("nacked")
    queue.ack("acked_to", score=20)
    queue.nack("nacked_to", score=60)
    assert ids_of(queue.pull()) == ["nacked", "acked_to", "untouched", "nacked_to", "acked"]


def test_diagnostics_count_settles_and_only_an_ack_writes_the_breakpoint(queue):
    queue.add("a")
    steps = [
        (queue.ack, "one", "one", (1, 0, 1, 0)),
        (queue.ack, "two", "two", (2, 0, 2, 0)),
        (queue.nack, "ignored", "two", (2, 1, 0, 1)),
        (queue.ack, None, "", (3, 1, 1, 0)),
    ]
    queue.pull()
    for settle, given, kept, counts in steps:
        assert settle("a", breakpoint=given) == [True]
        (message,) = queue.pull()
        assert message["breakpoint"] == kept
        assert message["diagnostics"] == dict(zip(NEVER_SETTLED, counts, strict=True))


def test_a_settle_of_what_is_not_pulled_fails_and_changes_nothing(queue):
    queue.add_scored(locked=1, pulled=2, waiting=3)
    queue.pull(2)
    queue.ack("locked", lock_ms=HOUR_MS)
    before = [queue.find("locked"), queue.find("waiting")]

    ids = ("locked", "pulled", "pulled", "waiting", "unknown")
    assert queue.ack(*ids, score=9, breakpoint="b") == [False, True, False, False, False]
    assert queue.nack("locked", "waiting") == [False, False]
    assert [queue.find("locked"), queue.find("waiting")] == before
    assert queue.ack() == []


@pytest.mark.parametrize("way", ["remove", "ack", "nack"])
def test_a_message_is_removed_in_any_state(queue, way):
    queue.add_scored(locked=1, pulled=2, waiting=3, kept=4)
    queue.pull(2)
    queue.nack("locked", lock_ms=HOUR_MS)
    ids = ("locked", "pulled", "waiting", "unknown")
    if way == "remove":
        assert queue.remove(*ids, "waiting") == 3
    else:
        assert getattr(queue, way)(*ids, remove=True) == [True] * 4
    assert queue.counts() == {"waiting": 1}


def test_past_its_deadline_a_message_waits_at_rank_zero_and_keeps_its_score(queue):
    queue.add_scored(slow=7)
    queue.pull(lease_ms=20)
    queue.add_scored(other=1)
    eventually(lambda: queue.counts() == {"waiting": 2})

    assert queue.ack("slow") == [False]
    assert [(each["rank"], each["score"]) for each in queue.peek()] == [(0, 7), (1, 1)]
    (message,) = queue.pull(1)
    assert (message["id"], message["diagnostics"]) == ("slow", NEVER_SETTLED)
    assert 240_000 < queue.find("slow")["until_ms"] - now_ms() <= 300_000


@pytest.mark.parametrize("way", ["ack", "nack"])
@pytest.mark.parametrize("score", [None, 12])
def test_a_lock_never_ends_early_and_then_gives_its_rank(queue, way, score):
    queue.add("a")
    queue.pull()
    unlock_ms = now_ms() + 150
    getattr(queue, way)("a", lock_ms=150, score=score)

    message = queue.take_one()
    assert now_ms() >= unlock_ms
    if score is None and way == "ack":
        assert unlock_ms <= message["score"] <= now_ms()
    else:
        assert message["score"] == (score or 0)


def test_a_message_expires_in_any_state_unless_it_is_added_again(queue):
    queue.add("locked", "pulled", "renewed", "waiting", ttl_ms=WINDOW_MS)
    queue.pull(2)
    queue.ack("locked", lock_ms=HOUR_MS)
    assert queue.find("renewed")["expires_at_ms"] <= now_ms() + WINDOW_MS
    assert queue.add("renewed") == (0, 1)

    eventually(lambda: queue.counts() == {"waiting": 1})
    assert ids_of(queue.pull()) == ["renewed"]
    assert "expires_at_ms" not in queue.find("renewed")


def test_a_limit_evicts_the_earliest_expiry_whatever_the_score(queue):
    queue.add("forever", score=9)
    queue.add("late", score=8, ttl_ms=3 * HOUR_MS)
    queue.add("soon", score=1, ttl_ms=HOUR_MS)
    assert queue.limit(2)["max_elements"] == 2
    eventually(lambda: ids_of(queue.peek()) == ["late", "forever"])

    assert queue.add("new", score=10) == (1, 0)
    eventually(lambda: ids_of(queue.peek()) == ["forever", "new"])
    for none in (0, -1):
        queue.limit(2)
        assert queue.limit(none)["max_elements"] == 0


def test_an_unknown_queue_is_an_empty_one_and_a_delete_makes_it_so(queue):
    empty = {"name": queue.name, "waiting": 0, "pulled": 0, "locked": 0, "max_elements": 0}
    assert (queue.details(), queue.pull(), queue.peek(), queue.remove("a")) == (empty, [], [], 0)
    assert "no message" in queue.get("messages/a").error(404)
    queue.delete()

    queue.add("a", "b", payload="old")
    queue.pull(1)
    queue.limit(5)
    queue.delete()
    assert queue.details() == empty
    assert list_queues(queue.client, prefix=queue.name) == []
    assert queue.add("a") == (1, 0)
    assert queue.find("a")["payload"] == ""


def test_a_peek_shows_what_waits_and_touches_nothing(queue):
    queue.add_scored(**{f"m{score}": score for score in range(1, 151)})
    queue.pull(1)
    assert len(queue.peek()) == 100
    assert ids_of(queue.peek(max=2)) == ["m2", "m3"]
    assert ids_of(queue.peek(min_score=148.5)) == ["m149", "m150"]
    assert queue.counts() == {"waiting": 149, "pulled": 1}


def test_queues_are_listed_by_name_in_pages(client, topic_name):
    names = sorted(f"{topic_name}::{suffix}" for suffix in [*map(str, range(40)), "é &+/?"])
    for name in [*names, f"{topic_name}-outside"]:
        Queue(client, name).add("a")

    listed = list_queues(client, prefix=f"{topic_name}::", limit=7)
    assert listed == [Queue(client, name).details() for name in names]
    assert list_queues(client, prefix=names[-1], limit=99999) == listed[-1:]
    page = client.get("/v1/priority", prefix=f"{topic_name}::", limit=len(names)).expect(200)
    assert page == {"next_page_token": "", "queues": listed}


@pytest.mark.parametrize(
    "text", ["a/b/../c", "100% + ?#&", "{x}", "日本語🚚", '"\\\n\0\x1b', "..", "add", "é" * 1000]
)
def test_names_and_ids_may_be_any_text(client, topic_name, text):
    queue = Queue(client, topic_name + text)
    queue.add(text, metadata={text: text}, description=text)
    assert queue.details()["name"] == queue.name
    assert queue.pull()[0]["metadata"] == {text: text}
    assert queue.ack(text, breakpoint=text, reason=text) == [True]
    found = queue.find(text)
    assert (found["id"], found["description"], found["breakpoint"]) == (text, text, text)
    assert queue.remove(text) == 1


@pytest.mark.parametrize(
    "payload", [b'{ "n": 1.10,\n"big":123456789012345678901234567890}', b"null", b'"\\u0041"']
)
def test_a_json_payload_keeps_its_bytes(queue, payload):
    queue.post("add", b'{"messages":[{"id":"a","payload":' + payload + b"}]}").expect(200)
    assert b'"payload":' + payload + b"," in queue.get("messages/a").body
    assert base64.b64decode(queue.pull(encoding="base64")[0]["payload"]) == payload


@pytest.mark.parametrize("payload", [b"\xff\x00\x01", b"plain text", b'{"a": 1}'])
def test_a_base64_payload_is_shown_as_a_topic_shows_it(queue, topic, payload):
    fields = {"payload": base64.b64encode(payload).decode(), "payload_encoding": "base64"}
    queue.add("a", **fields)
    topic.post("produce/batch", {"messages": [fields]}).expect(202)

    assert fields.items() <= queue.find("a", encoding="base64").items()
    pulled, consumed = queue.pull()[0], topic.consume()
    assert [pulled.get(name) for name in fields] == [consumed.get(name) for name in fields]


def test_typed_payloads_and_metadata_stay_with_their_own_messages(queue):
    messages = [
        {
            "id": f"{n:03}",
            "metadata": {f"k{k}": "v" * n for k in range(n % 3)},
            "typed_payloads": {
                f"t{k}": {"type_url": f"example/{n}", "value": "/wAB"} for k in range(1 + n % 2)
            },
        }
        for n in range(300)
    ]
    queue.post("add", {"messages": messages}).expect(200)
    assert [{name: each[name] for name in messages[0]} for each in queue.pull()] == messages


def test_what_does_not_fit_an_answer_goes_on_waiting(queue):
    escapes = base64.b64encode(b"\x01" * 500 * KIB).decode()
    queue.add(*"abcdefg", payload=escapes, payload_encoding="base64", score=5)

    response = queue.post("pull", {"max": 10})
    assert len(response.body) <= 8 * MIB
    assert ids_of(json.loads(response.body)["messages"]) == ["a", "b"]
    eventually(lambda: queue.counts() == {"waiting": 5, "pulled": 2})
    assert queue.find("c")["rank"] == 5
