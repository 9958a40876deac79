"""The rules of Deckard's ten methods, through grpcio."""

import base64
import math

import pytest
from deckard_wire import Deckard, pb, refusal
from google.protobuf.any_pb2 import Any
from google.protobuf.wrappers_pb2 import BytesValue
from grpc_wire import ADD, call, field
from harness import eventually, now_ms, outlast
from priority_wire import Queue
from wire import DAY_MS, HOUR_MS, MIB

BROKER_FLAGS = ("--grpc-port", "0")
IS_SECURED = True

MAX_SCORE = 2**53
MAX_INT64 = 2**63 - 1
CENTURY_MS = 36525 * DAY_MS
STATES = ("waiting", "pulled", "locked")
AWKWARD = 'nul\0 "quoted" \\ {braces} \n é 🐎'
EVERY_BYTE = bytes(range(256))


@pytest.fixture
def queue(broker, topic_name):
    with Deckard(broker, topic_name) as queue:
        yield queue


@pytest.fixture
def http(client, topic_name):
    """The same queue."""
    return Queue(client, topic_name)


def add_in_state(queue, state, **fields):
    queue.add("a", score=5, **fields)
    if state != "waiting":
        assert queue.pull_ids() == ["a"]
    if state == "locked":
        assert queue.settle("Ack", "a", lock_ms=HOUR_MS, score=5, breakpoint="kept")


# Contents


def test_a_pull_carries_diagnostics_and_a_get_the_description(queue):
    content = {
        "string_payload": AWKWARD,
        "metadata": {AWKWARD: AWKWARD, "": ""},
        "payload": {AWKWARD: Any(type_url="a/b.C", value=EVERY_BYTE), "empty": Any()},
        "score": 0.1,
    }
    assert queue.add(AWKWARD, queue=queue.name + AWKWARD, description="d\0", **content) == (1, 0)
    common = {"id": AWKWARD, "queue": queue.name + AWKWARD, **content}
    assert queue.get(AWKWARD, queue=common["queue"]) == pb.Message(description="d\0", **common)
    assert queue.pull(queue=common["queue"]) == [pb.Message(diagnostics={}, **common)]


def test_the_last_of_a_repeated_key_wins_and_a_missing_value_is_empty(queue, http):
    def entry(number, key, *value):
        return field(number, field(1, key) + b"".join(field(2, each) for each in value))

    maps = entry(11, b"k", b"old") + entry(11, b"bare") + entry(11, b"k", b"new")
    maps += entry(10, b"p", field(1, b"old")) + entry(10, b"p", field(2, b"x")) + entry(10, b"bare")
    message = pb.AddMessage(**queue.message("a")).SerializeToString() + maps
    call(queue.channel, ADD, field(1, message), metadata=queue.metadata)

    assert queue.get("a").metadata == {"k": "new", "bare": ""}
    assert dict(queue.get("a").payload) == {"p": Any(value=b"x"), "bare": Any()}
    assert b"old" not in http.get("messages/a").body


def test_what_grpc_adds_http_reads_exactly(queue, http):
    text = '{ "price" : 1.10, "big": 1e999 }'
    typed = {"p": Any(type_url="a/b.C", value=EVERY_BYTE)}
    queue.add("a", string_payload=text, payload=typed, metadata={"k": AWKWARD}, description="d")
    queue.add("b", string_payload=AWKWARD)

    found = http.find("a")
    assert found["typed_payloads"] == {
        "p": {"type_url": "a/b.C", "value": base64.b64encode(EVERY_BYTE).decode()}
    }
    assert (found["metadata"], found["description"]) == ({"k": AWKWARD}, "d")
    pulled = http.pull(encoding="base64")
    assert [base64.b64decode(each["payload"]).decode() for each in pulled] == [text, AWKWARD]
    assert queue.settle("Ack", "a")


def test_what_http_adds_grpc_reads_exactly(queue, http):
    text = '{ "price" : 1.10, "big": 1e999 }'
    typed = {"p": {"type_url": "a/b.C", "value": base64.b64encode(EVERY_BYTE).decode()}}
    http.post("add", b'{"messages":[{"id":"a","payload":%s}]}' % text.encode()).expect(200)
    http.add("a", metadata={"k": AWKWARD}, typed_payloads=typed)

    (message,) = queue.pull()
    assert (message.string_payload, message.metadata) == (text, {"k": AWKWARD})
    assert dict(message.payload) == {"p": Any(type_url="a/b.C", value=EVERY_BYTE)}
    assert http.ack("a") == [True]


@pytest.mark.parametrize(
    ("taken", "key"), [([], "payload"), (["payload", "payload_"], "payload__")]
)
def test_a_payload_that_is_not_text_comes_as_a_bytes_value(queue, http, taken, key):
    typed = {name: {"type_url": "a/b.C", "value": ""} for name in taken}
    encoded = base64.b64encode(EVERY_BYTE).decode()
    http.add("a", payload=encoded, payload_encoding="base64", typed_payloads=typed)

    for message in (queue.get("a"), *queue.pull()):
        wrapped = BytesValue()
        assert set(message.payload) == {*taken, key}
        assert message.payload[key].Unpack(wrapped)
        assert (wrapped.value, message.string_payload) == (EVERY_BYTE, "")


def test_a_get_shows_each_typed_payload_as_text(queue):
    order = pb.AckRequest(id='é\x1b"', lock_ms=-12, score=2.5).SerializeToString()
    values = {"order": order, "float": b"\x0d\0\0\xc0\x3f", "junk": b"\xffok", "none": b""}
    queue.add("a", payload={key: Any(type_url="t", value=value) for key, value in values.items()})
    assert queue.call("GetById", id="a").human_readable_payload == {
        "order": r'[t] 1: "é\x1b\x22" 6: -12 10: 2.5',
        "float": "[t] 1: 1.5",
        "junk": r'[t] "\xffok"',
        "none": "[t]",
    }


@pytest.mark.parametrize("count", [1, 4000])
def test_that_text_is_cut_short_so_that_the_largest_message_can_be_read(queue, count):
    value = Any(value=field(1, bytes(MIB // count - 16)))
    queue.add("a", payload={str(key): value for key in range(count)})
    reply = queue.call("GetById", id="a")
    assert list(reply.message.payload.values()) == [value] * count
    assert all(text.endswith('..."') for text in reply.human_readable_payload.values())


# Add


def test_scores_are_clamped_and_zero_means_now(queue):
    before = now_ms()
    queue.add_scored(a=-5, b=-math.inf, c=0.5, d=0, e=1e300, f=math.inf)
    scores = [message.score for message in queue.pull()]
    assert before <= scores.pop(3) <= now_ms()
    assert scores == [0, 0, 0.5, MAX_SCORE, MAX_SCORE]


@pytest.mark.parametrize("state", STATES)
def test_adding_again_replaces_the_parts_given_and_the_expiry(queue, http, state):
    old = {"string_payload": "old", "description": "old", "metadata": {"old": "1"}}
    add_in_state(queue, state, payload={"old": Any()}, **old)
    before = http.find("a")

    assert queue.add("a", score=9, metadata={"new": "2"}, ttl_minutes=5) == (0, 1)
    after = http.find("a")
    assert after["expires_at_ms"] > before["expires_at_ms"]
    assert after == before | {"metadata": {"new": "2"}, "expires_at_ms": after["expires_at_ms"]}

    assert queue.add("a", string_payload="s", description="d", payload={"new": Any()}) == (0, 1)
    message = queue.get("a")
    assert (message.string_payload, message.description) == ("s", "d")
    assert (list(message.payload), message.metadata) == (["new"], {"new": "2"})


def test_a_new_id_twice_in_one_add_makes_one_message(queue):
    first = queue.message("a", score=1, string_payload="first", description="kept")
    assert queue.add_all([first, queue.message("a", score=2, string_payload="last")]) == (1, 0)
    message = queue.get("a")
    assert (message.score, message.string_payload, message.description) == (1, "last", "kept")


@pytest.mark.parametrize(
    ("minutes", "timeless", "life_ms"),
    [
        (5, False, 300_000),
        (0, True, CENTURY_MS),
        (-60, True, CENTURY_MS - HOUR_MS),
        (MAX_INT64, True, 365_000 * DAY_MS),
    ],
)
def test_a_life_is_its_minutes_and_a_century_if_timeless(queue, http, minutes, timeless, life_ms):
    before = now_ms()
    queue.add("a", ttl_minutes=minutes, timeless=timeless)
    assert before <= http.find("a")["expires_at_ms"] - life_ms <= now_ms()


@pytest.mark.parametrize(("minutes", "timeless"), [(-1, False), (-MAX_INT64 - 1, True)])
def test_a_message_with_a_negative_life_is_never_pulled(queue, minutes, timeless):
    assert queue.add("a", ttl_minutes=minutes, timeless=timeless) == (1, 0)
    assert queue.pull() == []
    eventually(lambda: queue.count() == 0)


def test_a_message_with_no_life_given_lasts_a_second(queue):
    before = now_ms()
    queue.add("a", timeless=False)
    eventually(lambda: queue.count() == 0)
    assert now_ms() >= before + 1000


# Pull


def test_the_lowest_score_leaves_first_and_ties_go_by_id(queue):
    queue.add_scored(late=2, é=1, b=1, B=1, ab=1, a=1)
    assert [queue.pull_ids(1)[0] for _ in range(6)] == ["B", "a", "ab", "b", "é", "late"]
    assert queue.pull() == []


def test_a_pull_takes_one_to_a_thousand(queue):
    queue.add(*map(str, range(1010)))
    assert [len(queue.pull(amount)) for amount in (0, -(2**31), 3, 2**31 - 1)] == [1, 1, 3, 1000]


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({}, "zero ten old future top"),
        ({"min_score": 10, "max_score": 10}, "ten"),
        ({"min_score": 11, "max_score": 10}, ""),
        ({"min_score": -math.inf, "max_score": -1}, "zero"),
        ({"min_score": math.inf, "max_score": 1e300}, "top"),
        ({"score_filter": 1}, "zero ten old"),
        ({"score_filter": 2 * HOUR_MS}, "zero ten"),
        ({"score_filter": MAX_INT64}, "zero"),
        ({"score_filter": -1}, "zero ten old future top"),
        ({"score_filter": 1, "max_score": 10}, "zero ten"),
    ],
    ids=str,
)
def test_bounds_are_included_and_clamped(queue, bounds, expected):
    now = now_ms()
    queue.add_scored(zero=-1, ten=10, old=now - HOUR_MS, future=now + HOUR_MS, top=MAX_SCORE)
    assert queue.pull_ids(**bounds) == expected.split()


@pytest.mark.parametrize(
    ("asked_ms", "lease_ms"), [(0, 300_000), (HOUR_MS, HOUR_MS), (MAX_INT64, 365_000 * DAY_MS)]
)
def test_a_deadline_is_five_minutes_unless_one_is_given(queue, http, asked_ms, lease_ms):
    queue.add("a")
    before = now_ms()
    queue.pull(ack_deadline_ms=asked_ms)
    assert before <= http.find("a")["until_ms"] - lease_ms <= now_ms()


@pytest.mark.parametrize("deadline_ms", [20, -1, -MAX_INT64 - 1])
def test_past_its_deadline_a_message_has_rank_zero_and_its_old_score(queue, deadline_ms):
    queue.add_scored(a=50)
    assert queue.pull_ids(ack_deadline_ms=deadline_ms) == ["a"]
    outlast(20)
    assert not queue.settle("Ack", "a")
    queue.add_scored(b=1, c=2)
    pulled = queue.pull(2)
    assert [(message.id, message.score) for message in pulled] == [("b", 1), ("a", 50)]
    assert pulled[1].diagnostics == pb.MessageDiagnostics()


# Ack and Nack

NOW = "now"


@pytest.mark.parametrize(
    ("method", "fields", "rank", "offset"),
    [
        ("Ack", {}, NOW, 0),
        ("Ack", {"score_subtract": HOUR_MS}, NOW, -HOUR_MS),
        ("Ack", {"score_subtract": -HOUR_MS}, NOW, HOUR_MS),
        ("Ack", {"score_subtract": math.inf}, 0, 0),
        ("Ack", {"score_subtract": 3, "score": 7}, 7, 0),
        ("Ack", {"score": -7}, 0, 0),
        ("Ack", {"lock_ms": -1}, NOW, 0),
        ("Ack", {"lock_ms": 100, "score_subtract": HOUR_MS}, NOW, 100),
        ("Ack", {"lock_ms": 100, "score": 7}, 7, 0),
        ("Nack", {"score_subtract": -3}, 0, 0),
        ("Nack", {"score": math.inf}, MAX_SCORE, 0),
        ("Nack", {"lock_ms": 100}, 0, 0),
        ("Nack", {"lock_ms": 100, "score": 7}, 7, 0),
    ],
    ids=str,
)
def test_a_settle_gives_the_next_score_after_any_lock(queue, method, fields, rank, offset):
    add_in_state(queue, "pulled")
    before = now_ms()
    assert queue.call(method, id="a", **fields) == pb.AckResponse(success=True)
    after = now_ms()
    shown = queue.get("a").score
    (message,) = eventually(queue.pull)
    assert now_ms() >= before + fields.get("lock_ms", 0)
    assert message.score == shown
    assert before <= shown - offset <= after if rank == NOW else shown == rank


def test_the_longest_lock_does_not_wrap_round(queue, http):
    add_in_state(queue, "pulled")
    assert queue.settle("Nack", "a", lock_ms=MAX_INT64)
    assert (queue.pull(), http.counts()) == ([], {"locked": 1})


def test_diagnostics_count_settles_and_only_an_ack_writes_the_breakpoint(queue):
    add_in_state(queue, "pulled")
    for method, given, kept, counts in [
        ("Ack", "one", "one", (1, 0, 1, 0)),
        ("Ack", "two", "two", (2, 0, 2, 0)),
        ("Nack", "ignored", "two", (2, 1, 0, 1)),
        ("Nack", "", "two", (2, 2, 0, 2)),
        ("Ack", "", "", (3, 2, 1, 0)),
    ]:
        assert queue.settle(method, "a", breakpoint=given)
        (message,) = queue.pull()
        seen = message.diagnostics
        assert (seen.acks, seen.nacks, seen.consecutive_acks, seen.consecutive_nacks) == counts
        assert message.breakpoint == kept


@pytest.mark.parametrize("state", ["waiting", "locked"])
def test_a_settle_of_what_is_not_pulled_fails_and_changes_nothing(queue, http, state):
    add_in_state(queue, state)
    before = http.find("a")
    for method in ("Ack", "Nack"):
        assert queue.call(method, id="a", score=9, breakpoint="new") == pb.AckResponse()
        assert queue.call(method, id="unknown") == pb.AckResponse()
    assert http.find("a") == before


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("method", ["Ack", "Nack"])
def test_a_settle_that_removes_always_succeeds(queue, method, state):
    add_in_state(queue, state)
    for count in (1, 0):
        removal = {"cacheRemoved": count, "storageRemoved": count}
        reply = queue.call(method, id="a", removeMessage=True)
        assert reply == pb.AckResponse(success=True, removal_response=removal)
    assert queue.get("a") is None


# The other methods


@pytest.mark.parametrize("state", STATES)
def test_a_message_is_counted_read_and_removed_in_any_state(queue, http, state):
    add_in_state(queue, state)
    assert (queue.count(), queue.get("a").score, http.counts()) == (1, 5, {state: 1})
    assert queue.remove() == 0
    assert queue.remove("unknown", "", "a", "a") == 1
    assert queue.count() == 0


def test_a_suffix_makes_another_queue(queue):
    queue.add("a", "b", queue=f"{queue.name}::1")
    queue.add("a", queue=f"{queue.name}::2")
    assert [queue.count(queue=queue.name + suffix) for suffix in ("", "::1", "::2")] == [0, 2, 1]
    assert queue.pull() == []


@pytest.mark.parametrize("name", ["never used", ""])
def test_an_unknown_queue_is_an_empty_one(queue, name):
    assert queue.pull(queue=name) == []
    assert queue.remove("a", queue=name) == 0
    assert queue.call("GetQueue", queue=name) == pb.GetQueueResponse(queue=name, configuration={})
    assert queue.call("GetById", id="a") == pb.GetByIdResponse()


def test_a_limit_is_set_by_a_positive_number_and_cleared_by_a_negative_one(queue):
    for given, limit in [(7, 7), (0, 7), (MAX_INT64, MAX_INT64), (-1, 0), (3, 3)]:
        assert queue.set_limit(given) == pb.EditQueueResponse(queue=queue.name, success=True)
        assert queue.limit() == limit
    assert queue.call("EditQueue") == pb.EditQueueResponse(queue=queue.name)
    assert queue.limit() == 3


def test_a_limit_evicts_the_earliest_expiry_in_any_state(queue):
    queue.set_limit(2)
    add_in_state(queue, "pulled", ttl_minutes=1, timeless=False)
    lives = {"b": 4, "c": 2, "d": 3}
    messages = [queue.message(name, ttl_minutes=lives[name], timeless=False) for name in lives]
    assert queue.add_all(messages) == (3, 0)
    eventually(lambda: queue.count() == 2)
    assert queue.pull_ids() == ["b", "d"]


def test_an_ack_does_not_renew_a_life(queue, http):
    http.add("a", ttl_ms=HOUR_MS)
    assert queue.pull_ids() == ["a"]
    expires_ms = http.find("a")["expires_at_ms"]
    assert queue.settle("Ack", "a")
    assert http.find("a")["expires_at_ms"] == expires_ms


def test_flush_does_nothing_without_dev(queue):
    queue.add("a")
    assert not queue.call("Flush").success
    assert queue.count() == 1


def test_flush_with_dev_wipes_every_queue_and_limit_for_good(start_broker):
    broker = start_broker(*BROKER_FLAGS)
    with Deckard(broker, "q0", login=None) as queue:
        assert queue.call("Flush").success
        queue.add_all([queue.message("a", queue=f"q{number}") for number in range(50)])
        queue.set_limit(5)
        assert queue.count(queue="") == 50
        assert queue.call("Flush").success
    broker.crash_and_restart()
    with Deckard(broker, "q0", login=None) as queue:
        assert (queue.count(queue=""), queue.limit()) == (0, 0)


# Bad input

LONG = "x" * 2049


@pytest.mark.parametrize(
    ("method", "fields", "cause"),
    [
        ("Add", {}, "no messages"),
        ("Ack", {"id": ""}, "the id is empty"),
        ("Nack", {"id": "a", "queue": ""}, "the queue's name is empty"),
        ("Ack", {"id": "a", "score": math.nan}, "not a number"),
        ("Ack", {"id": "a", "score_subtract": math.nan}, "not a number"),
        ("Ack", {"id": "a", "breakpoint": "x" * 16385}, "the most is 16384"),
        ("Pull", {"min_score": math.nan}, "not a number"),
        ("Pull", {"max_score": math.nan, "score_filter": 1}, "not a number"),
        ("Pull", {"queue": LONG}, "the most is 2048"),
        ("GetById", {"id": ""}, "the id is empty"),
        ("GetById", {"id": "a", "queue": ""}, "the queue's name is empty"),
        ("Remove", {"ids": ["a", "", LONG]}, "message 2: the id has 2049 bytes"),
        ("EditQueue", {"queue": "", "configuration": {"max_elements": 1}}, "name is empty"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_an_invalid_argument_and_changes_nothing(queue, http, method, fields, cause):
    add_in_state(queue, "pulled")
    status = refusal(queue.call, method, **fields)
    assert status.startswith("INVALID_ARGUMENT")
    assert cause in status
    assert http.counts() == {"pulled": 1}


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"id": ""}, "INVALID_ARGUMENT: message 2: the id is empty"),
        ({"id": LONG}, "INVALID_ARGUMENT: message 2: the id has 2049 bytes"),
        ({"queue": ""}, "INVALID_ARGUMENT: message 2: the queue's name is empty"),
        ({"score": math.nan}, "INVALID_ARGUMENT: message 2: a score is not a number"),
        ({"description": "x" * (MIB + 1)}, "RESOURCE_EXHAUSTED: message 2: payload, description"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_one_bad_message_refuses_the_whole_add(queue, fault, expected):
    other = f"a-{queue.name}"
    messages = [queue.message("a"), queue.message("a", queue=other), queue.message("b") | fault]
    assert refusal(queue.add_all, messages).startswith(expected)
    assert (queue.count(), queue.count(queue=other)) == (0, 0)


def test_names_take_2048_bytes(queue):
    name = queue.name.ljust(2048, "x")
    assert queue.add(name, queue=name) == (1, 0)
    assert queue.pull_ids(queue=name) == [name]


# Rights

NEEDS = {
    "produce": [
        ("Remove", {}),
        ("Remove", {"ids": ["a"]}),
        ("EditQueue", {}),
        ("EditQueue", {"configuration": {"max_elements": 5}}),
    ],
    "consume": [
        ("Pull", {}),
        ("Ack", {"id": "a"}),
        ("Nack", {"id": "a", "removeMessage": True}),
        ("Count", {}),
        ("GetById", {"id": "a"}),
        ("GetQueue", {}),
    ],
}


@pytest.mark.parametrize("grant", NEEDS)
def test_each_method_needs_its_grant_for_its_queue(broker, topic_name, grant):
    login = broker.add_user(**{grant: [f"{topic_name}::*"]})
    with Deckard(broker, f"{topic_name}::mine", login) as user:
        adding = [("Add", {"messages": [user.message("a")]})]
        for need, calls in NEEDS.items():
            for method, fields in calls + (adding if need == "produce" else []):
                if need == grant:
                    user.call(method, **fields)
                else:
                    assert refusal(user.call, method, **fields).startswith("PERMISSION_DENIED")
        for method, fields in NEEDS[grant]:
            status = refusal(user.call, method, queue=topic_name, **fields)
            assert status.startswith("PERMISSION_DENIED")


def test_no_method_answers_without_a_login(broker):
    with Deckard(broker, "q", login=None) as nobody:
        for method in pb.DESCRIPTOR.services_by_name["Deckard"].methods:
            assert refusal(nobody.call, method.name).startswith("UNAUTHENTICATED")


def test_one_forbidden_queue_refuses_the_whole_add(broker, queue):
    with Deckard(broker, queue.name, broker.add_user(produce=[queue.name])) as user:
        messages = [user.message("a"), user.message("a", queue="zone")]
        assert refusal(user.add_all, messages).startswith("PERMISSION_DENIED")
    assert queue.count() == 0


def test_a_count_of_everything_covers_the_callers_own_queues(broker, queue):
    for suffix in ("::1", "::2", "-hidden"):
        queue.add("a", "b", queue=queue.name + suffix)
    with Deckard(broker, "", broker.add_user(consume=[f"{queue.name}::*"])) as user:
        assert user.count() == 4
    assert queue.count(queue="") >= 6
