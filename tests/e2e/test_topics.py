"""Creating, listing, reading, changing, purging and deleting topics."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli_support import Cli
from wire import payloads

DEFAULTS = {
    "partitions": 3,
    "retention_ms": 604_800_000,
    "retention_policy": "age",
    "visibility_timeout_ms": 30_000,
    "max_in_flight_per_partition": 1024,
    "max_acked_ahead_per_partition": 1024,
    "max_age_ms": 0,
    "max_message_bytes": 0,
}

BAD_SETTINGS = [
    ("partitions", 109),
    ("partitions", -1),
    ("partitions", 2**32 + 4),
    ("partitions", "4"),
    ("partitions", 4.5),
    ("retention_ms", 999),
    ("retention_ms", -1),
    ("retention_ms", 10**30),
    ("retention_policy", "forever"),
    ("retention_policy", 1),
    ("retention_bytes", -1),
    ("visibility_timeout_ms", -1),
    ("visibility_timeout_ms", True),
    ("max_in_flight_per_partition", -1),
    ("max_acked_ahead_per_partition", -1),
    ("max_age_ms", 999),
    ("max_message_bytes", 2**20 + 1),
    ("dedupe_by_key", "key"),
    ("delivery_rules", "kafka"),
    ("colour", "red"),
]


def settings_of(topic):
    return {name: topic[name] for name in DEFAULTS}


def test_a_new_topic_has_the_default_settings(client, topic_name):
    before = int(time.time())
    created = client.post("/v1/topics", {"name": topic_name}).expect(201)

    assert created["name"] == topic_name
    assert settings_of(created) == DEFAULTS
    assert re.fullmatch("[0-9a-f]{16}", created["id"])
    assert before <= created["created_at"] <= time.time()
    assert "owner" not in created
    assert "role" not in created


def test_a_topic_keeps_the_settings_it_was_given(make_topic):
    settings = {
        "partitions": 108,
        "retention_ms": 1000,
        "retention_policy": "acked",
        "retention_bytes": 5_000_000_000,
        "visibility_timeout_ms": 1234,
        "max_in_flight_per_partition": 7,
        "max_acked_ahead_per_partition": 9,
        "max_age_ms": 60_000,
        "max_message_bytes": 2048,
        "dedupe_by_key": True,
        "delivery_rules": "sqs",
    }
    details = make_topic(**settings).details()

    assert {name: details[name] for name in settings} == settings
    assert [entry["index"] for entry in details["partition_stats"]] == list(range(108))


def test_delivery_rules_are_fixed_and_no_child_inherits_them(client, make_topic):
    limits = {"max_age_ms": 60_000, "max_message_bytes": 2048, "dedupe_by_key": True}
    parent = make_topic(delivery_rules="sqs", **limits)
    child = make_topic(parent=parent.name).details()

    assert [child[name] for name in ("delivery_rules", *limits)] == ["dray", 0, 0, False]
    assert "fixed" in client.patch(f"/v1/topics/{parent.name}", {"delivery_rules": "dray"}).error(
        400
    )


def test_the_command_line_reaches_the_settings_that_queues_have(
    tmp_path, broker, client, topic_name
):
    def settings():
        details = client.topic(topic_name).details()
        return [details[name] for name in ("max_age_ms", "max_message_bytes", "dedupe_by_key")]

    with Cli(tmp_path, broker.url) as cli:
        limits = ["--max-age", "4d", "--max-message-bytes", "2KiB", "--dedupe-by", "key"]
        cli.ok("topic", "add", topic_name, "--delivery-rules", "sqs", *limits)
        assert settings() == [345_600_000, 2048, True]
        shown = b" ".join(cli.ok("topic", "info", topic_name).split())
        assert b"Dedupe by key Max age 4d Max message 2 KiB Delivery rules sqs" in shown

        limits = ["--max-age", "none", "--max-message-bytes", "none", "--dedupe-by", "topic"]
        cli.ok("topic", "edit", topic_name, *limits)
        assert settings() == [0, 0, False]


def test_zero_selects_the_default_except_in_retention(make_topic):
    zeros = {name: 0 for name in DEFAULTS if name != "retention_policy"}
    assert settings_of(make_topic(**zeros).details()) == {**DEFAULTS, "retention_ms": 0}


def test_null_counts_as_absent(make_topic):
    assert settings_of(make_topic(**dict.fromkeys(DEFAULTS)).details()) == DEFAULTS


def test_field_names_match_in_any_case_and_the_owner_is_ignored(client, topic_name):
    body = {"NAME": topic_name, "Partitions": 2, "owner": "depot"}
    created = client.post("/v1/topics", body).expect(201)

    assert (created["name"], created["partitions"]) == (topic_name, 2)
    assert "owner" not in created


@pytest.mark.parametrize(("field", "value"), BAD_SETTINGS)
def test_a_bad_setting_creates_nothing(client, topic_name, field, value):
    client.post("/v1/topics", {"name": topic_name, field: value}).error(400)
    client.get(f"/v1/topics/{topic_name}").error(404)


@pytest.mark.parametrize(
    "name", [None, "", ".", "..", "a/b", "../up", "a b", "é", "a\0b", "a\n", "a*", "n" * 201, 7]
)
def test_a_bad_name_is_refused(client, name):
    client.post("/v1/topics", {"name": name}).error(400)


@pytest.mark.parametrize("name", ["q", "...", "-", ".Az_09-", "consume", "n" * 200])
def test_an_unusual_but_valid_name_works(client, name):
    topic = client.create_topic(name)
    topic.produce(1)

    assert topic.consume()["topic"] == name
    topic.delete()


def test_a_taken_name_is_a_conflict_and_changes_nothing(client, topic):
    before = topic.details()
    text = client.post("/v1/topics", {"name": topic.name, "partitions": 9}).error(409)

    assert "topic already exists" in text
    assert "differs only in letter case" not in text
    assert topic.details() == before


def test_a_name_that_differs_only_in_case_is_a_conflict(client, topic):
    text = client.post("/v1/topics", {"name": topic.name.upper()}).error(409)

    assert "differs only in letter case" in text
    assert topic.name in text
    client.get(f"/v1/topics/{topic.name.upper()}").error(404)


def test_exactly_one_of_many_racing_creates_wins(broker, topic_name):
    def create(_):
        with broker.client() as client:
            return client.post("/v1/topics", {"name": topic_name}).status

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(create, range(8))) == [201] + [409] * 7


def test_topics_are_listed_in_name_order_a_page_at_a_time(start_broker):
    client = start_broker().client()
    assert client.get("/v1/topics").expect(200) == {"next_page_token": "", "topics": []}
    names = [f"topic-{number:03}" for number in range(105)]
    for name in reversed(names):
        client.create_topic(name, partitions=1)

    def page(**query):
        body = client.get("/v1/topics", **query).expect(200)
        return [topic["name"] for topic in body["topics"]], body["next_page_token"]

    assert page() == (names[:100], names[99])
    assert page(page_token=names[99]) == (names[100:], "")
    assert page(limit=2, page_token=names[4]) == (names[5:7], names[6])
    assert page(limit=5000) == (names, "")
    assert page(page_token="zebra") == ([], "")

    client.topic(names[4]).delete()
    assert page(limit=1, page_token=names[4]) == ([names[5]], names[5])
    assert client.get("/v1/topics").expect(200)["topics"][0]["role"] == "standalone"


@pytest.mark.parametrize("limit", ["0", "-1", "ten", "1.5"])
def test_a_page_limit_must_be_a_positive_integer(client, limit):
    assert "limit" in client.get("/v1/topics", limit=limit).error(400)


def test_details_describe_each_partition(make_topic):
    topic = make_topic(partitions=2)
    before = int(time.time())
    topic.produce_batch(["a", "b", "c"], partition=1)
    details = topic.details()
    empty, used = details["partition_stats"]

    assert (details["role"], details["schema_version"]) == ("standalone", 0)
    assert "partial" not in details
    assert (empty["index"], empty["next_offset"], empty["high_watermark"]) == (0, 0, 0)
    assert (used["oldest_offset"], used["next_offset"], used["high_watermark"]) == (0, 3, 3)
    assert used["segments"] == 1
    assert used["size_bytes"] >= len('"a""b""c"')
    assert before <= used["oldest_segment_at"] <= time.time()
    assert used["status"] == "ok"
    assert used["owner_node"]


def test_details_can_be_narrowed_to_one_partition(client, make_topic):
    topic = make_topic(partitions=3)
    stats = client.get(topic.path, partition=2).expect(200)["partition_stats"]

    assert [entry["index"] for entry in stats] == [2]
    for missing in (3, -1, "two"):
        client.get(topic.path, partition=missing).error(400)


def test_a_topic_without_a_schema_has_an_empty_history(topic):
    assert topic.get("schema").expect(200) == {"topic": topic.name, "version": 0, "versions": []}


@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("GET", "", None),
        ("PATCH", "", {"retention_ms": 0}),
        ("DELETE", "", None),
        ("POST", "/purge", None),
        ("POST", "/produce", b"x"),
        ("POST", "/produce/batch", {"messages": [{"payload": 1}]}),
        ("GET", "/consume?wait=10s", None),
        ("GET", "/consume?partition=0&offset=0", None),
        ("GET", "/messages?partition=0&offset=0", None),
        ("POST", "/ack?receipt_handle=0:0:1", None),
    ],
)
def test_a_missing_topic_is_not_found(client, topic_name, method, route, body):
    response = client.request(method, f"/v1/topics/{topic_name}{route}", body)

    assert "topic not found" in response.error(404)
    assert response.json()["code"] == "topic_not_found"


def test_a_patch_changes_only_what_it_names(make_topic):
    topic = make_topic(max_in_flight_per_partition=7, max_acked_ahead_per_partition=9)
    before = topic.details()
    changes = {"retention_ms": 0, "visibility_timeout_ms": 5000, "retention_policy": "acked"}
    answer = topic.alter(**changes)

    assert answer["id"] == before["id"]
    assert settings_of(answer) == settings_of(topic.details()) == {**settings_of(before), **changes}


def test_patching_a_cap_to_zero_restores_its_default(make_topic):
    topic = make_topic(max_in_flight_per_partition=7, max_acked_ahead_per_partition=9)
    answer = topic.alter(max_in_flight_per_partition=0)

    assert answer["max_in_flight_per_partition"] == 1024
    assert answer["max_acked_ahead_per_partition"] == 9


@pytest.mark.parametrize("body", [{}, {"retention_ms": None}, {"name": "other"}])
def test_a_patch_must_change_a_setting(client, topic, body):
    client.patch(topic.path, body).error(400)


@pytest.mark.parametrize(("field", "value"), [*BAD_SETTINGS, ("partitions", 2), ("partitions", 3)])
def test_a_patch_with_one_bad_setting_changes_nothing(client, make_topic, field, value):
    topic = make_topic(partitions=3)
    good = {"retention_ms": 5000, "max_in_flight_per_partition": 5}

    client.patch(topic.path, {**good, field: value}).error(400)
    assert settings_of(topic.details()) == DEFAULTS


def test_added_partitions_take_messages_and_old_leases_stand(topic):
    topic.produce("old")
    leased = topic.consume()

    assert topic.alter(partitions=4)["partitions"] == 4
    topic.produce("new", partition=3)
    message = topic.consume()

    assert (message["payload"], message["partition"], message["offset"]) == ("new", 3, 0)
    topic.ack(leased, message)


def test_a_purge_drops_every_message_and_ends_their_leases(make_topic):
    topic = make_topic()
    topic.produce_batch(range(30))
    leased = topic.consume()

    topic.post("purge").expect(204)

    assert topic.consume() is None
    assert topic.settle(leased) == 410
    assert (topic.counts()["ready"], topic.counts()["leased"]) == (0, 0)
    topic.get("consume", partition=leased["partition"], offset=leased["offset"]).error(410)


def test_offsets_go_on_after_a_purge(topic):
    topic.produce_batch(range(5))
    topic.post("purge").expect(204)
    topic.post("purge").expect(204)
    topic.produce("after")

    assert [(m["offset"], m["payload"]) for m in topic.drain()] == [(5, "after")]


def test_a_deleted_topic_is_gone_and_others_are_untouched(client, make_topic):
    doomed, kept = make_topic(), make_topic()
    doomed.produce("doomed")
    kept.produce("kept")

    doomed.delete()

    client.get(doomed.path).error(404)
    client.delete(doomed.path).error(404)
    assert payloads(kept.drain()) == ["kept"]


def test_a_recreated_topic_inherits_nothing(client, topic):
    topic.produce_batch(["acked", "leased", "ready"])
    acked, leased = topic.consume_batch(2)
    topic.ack(acked)
    old_id = topic.details()["id"]

    topic.delete()
    client.create_topic(topic.name, partitions=1)

    assert topic.details()["id"] != old_id
    assert topic.details()["visibility_timeout_ms"] == DEFAULTS["visibility_timeout_ms"]
    assert topic.consume() is None

    topic.produce_batch(["first", "second"])
    messages = topic.consume_batch()

    assert [(m["offset"], m["payload"], m["deliveries"]) for m in messages] == [
        (0, "first", 1),
        (1, "second", 1),
    ]
    assert topic.settle(leased) == 410
    topic.ack(*messages)
