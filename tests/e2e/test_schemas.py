"""JSON Schema on topics: documents, payloads, versions, children and every way in."""

import json

import pytest
from observe import await_copies
from wire import HOUR_MS, KIB, MIB, SETTLED, payloads

ORDER = {"type": "object", "properties": {"kg": {"type": "integer"}}, "required": ["kg"]}
LOOSE_ORDER = {**ORDER, "properties": {"kg": {"type": "number"}}}
GOOD = {"kg": 4}
BAD = {"kg": "heavy"}


@pytest.fixture
def orders(make_topic):
    return make_topic(partitions=1, schema=ORDER, visibility_timeout_ms=HOUR_MS)


def patch(topic, schema, **fields):
    return topic.client.patch(topic.path, {"schema": schema, **fields})


def patch_verbatim(topic, text):
    return topic.client.patch(topic.path, b'{"schema":' + text + b"}")


def history(topic):
    answer = topic.get("schema").expect(200)
    numbers = [each["version"] for each in answer["versions"]]
    assert (answer["topic"], numbers) == (topic.name, list(range(1, answer["version"] + 1)))
    return [each["schema"] for each in answer["versions"]]


def refusal(topic, payload):
    return topic.post("produce", payload).error(400)


def report_on_bad(topic, version=1, wanted="integer"):
    return (
        "invalid argument: schema: jsonschema validation failed with "
        f"'dray://schema/{topic.name}/{version}#'\n- at '/kg': got string, want {wanted}"
    )


def post_batch(topic, contents):
    return topic.post("produce/batch", {"messages": [{"payload": each} for each in contents]})


def padded(maximum, size):
    return {"maximum": maximum, "description": "a" * size}


# Documents


def test_a_topic_without_a_schema_takes_any_bytes_and_says_it_has_none(topic):
    topic.produce(b"\xff not JSON")
    details = topic.details()
    assert (details["schema_version"], "schema" in details, history(topic)) == (0, False, [])


def test_a_schema_given_at_creation_is_version_1(orders):
    details = orders.details()
    assert (details["schema_version"], details["schema"], history(orders)) == (1, ORDER, [ORDER])


def test_the_schema_of_a_missing_topic_is_not_found(client, topic_name):
    assert client.topic(topic_name).get("schema").error(404) == "topic not found"


def test_a_schema_is_kept_as_written_but_for_whitespace(topic):
    patch_verbatim(topic, b'{ "enum" :\r\n[1e400, 9007199254740993, "a \\u0000"] }').expect(200)
    assert b'{"enum":[1e400,9007199254740993,"a \\u0000"]}' in topic.get("schema").body
    topic.produce(b"9007199254740993")
    topic.produce(b"10e399")
    topic.produce("a \0")
    assert "must be one of" in refusal(topic, b"9007199254740992")


UNUSABLE = {
    "false": (False, "must be an object"),
    "string": ("{}", "must be an object"),
    "unknown type": ({"properties": {"a": {"type": "text"}}}, "at '/properties/a/type'"),
    "unknown draft": ({"$schema": "urn:draft-99"}, "is not draft 4, 6, 7"),
    "outside reference": ({"$defs": {"unused": {"$ref": "other.json"}}}, "outside the document"),
    "cycle": ({"$ref": "#"}, "never descends"),
    "bad pattern": ({"pattern": "("}, "at '/pattern'"),
    "too large": ({"title": "a" * (256 * KIB)}, "larger than 256 KiB"),
    "too deep": (json.loads('{"items":' * 65 + "true" + "}" * 65), "deeper than 64 levels"),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_schema_is_refused_and_changes_nothing(client, topic, case):
    schema, cause = UNUSABLE[case]
    name = f"{topic.name}-new"
    assert cause in client.post("/v1/topics", {"name": name, "schema": schema}).error(400)
    assert cause in patch(topic, schema, visibility_timeout_ms=5000).error(400)
    assert client.get(f"/v1/topics/{name}").status == 404
    assert (history(topic), topic.details()["visibility_timeout_ms"]) == ([], HOUR_MS)


def test_a_schema_may_fill_its_limits_of_size_and_depth(make_topic):
    largest = {"title": "a" * (256 * KIB - len('{"title":""}'))}
    deepest = json.loads('{"items":' * 64 + "true" + "}" * 64)
    for schema in (largest, deepest):
        assert history(make_topic(schema=schema)) == [schema]


# Payloads


def test_a_refusal_names_the_version_and_the_field_and_stores_nothing(orders):
    refused = orders.client.metric("dray_schema_refusals_total")
    assert refusal(orders, BAD) == report_on_bad(orders)
    assert refusal(orders, {}).endswith("\n- at '': missing property 'kg'")
    orders.produce(GOOD)
    assert payloads(orders.stored()) == [GOOD]
    assert orders.client.metric("dray_schema_refusals_total") == refused + 2


MALFORMED = {
    "byte-order mark": (b"\xef\xbb\xbf{}", "byte-order mark"),
    "trailing data": (b"{} {}", "invalid json"),
    "control character": (b'"a\nb"', "invalid json"),
    "not UTF-8": (b'"\xff"', "invalid json"),
    "too deep": (b"[" * 257 + b"]" * 257, "payload nests deeper than 256 levels"),
    "huge exponent": (b"1e1001", "exponent"),
    "empty": (b"", "message required"),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_even_the_schema_true_takes_only_one_json_value(make_topic, case):
    payload, cause = MALFORMED[case]
    assert cause in refusal(make_topic(schema=True), payload)


def test_the_last_of_duplicate_keys_counts_and_the_payload_is_not_altered(orders):
    payload = b'{"kg":"heavy", "kg":1.0}'
    orders.produce(payload)
    assert refusal(orders, b'{"kg":1,"kg":"heavy"}') == report_on_bad(orders)
    assert payload in orders.get("consume").body


def test_a_report_stays_within_2_kib_and_a_name_cannot_forge_a_line(make_topic):
    topic = make_topic(schema={"additionalProperties": {"type": "null"}})
    report = post_batch(topic, [{f"field\n{number}": 1 for number in range(20_000)}]).error(400)
    assert len(report.encode()) <= 2 * KIB
    assert all(line.startswith("- ") for line in report.split("\n")[1:])
    assert report.endswith("the full report would be too large")


@pytest.mark.parametrize("padding", [0, 200 * KIB], ids=["small", "large"])
def test_the_first_bad_message_refuses_its_whole_batch(orders, padding):
    good = {**GOOD, "note": "a" * padding}
    error = post_batch(orders, [good, good, {**good, **BAD}, {}]).error(400)
    assert error == f"message 2: {report_on_bad(orders)}"
    orders.produce_batch([good] * 3)
    assert payloads(orders.stored()) == [good] * 3


def test_every_message_of_a_batch_of_many_megabytes_is_checked(orders):
    good = [{"kg": number, "note": "a" * (MIB // 2)} for number in range(12)]
    assert post_batch(orders, [*good, {**good[0], **BAD}]).error(400).startswith("message 12: ")
    orders.produce_batch(good)
    assert payloads(orders.stored()) == good


# Other ways in


def test_a_refused_replacement_leaves_the_scheduled_message(orders):
    orders.scheduled("PUT", "a", GOOD, delay="1h").expect(202)
    assert orders.scheduled("PUT", "a", BAD, delay="1h").error(400) == report_on_bad(orders)
    assert orders.scheduled("GET", "a").expect(200)["payload"] == GOOD


@pytest.mark.parametrize("padding", [0, 200 * KIB], ids=["small", "large"])
def test_a_refused_hand_off_keeps_its_lease_and_spares_the_other_items(topic, orders, padding):
    topic.produce_batch(["first", "second"])
    first, second = topic.take(2)
    good = {"topic": orders.name, "payload": {**GOOD, "note": "a" * padding}}
    bad = {"topic": orders.name, "payload": {**BAD, "note": "a" * padding}}
    items = [
        {"receipt_handle": first["receipt_handle"], "produce": [good, bad]},
        {"receipt_handle": second["receipt_handle"], "produce": [good]},
        {"receipt_handle": first["receipt_handle"], "produce": [bad]},
    ]

    refused, settled, refused_too = topic.post("settle", {"settle": items}).expect(200)["results"]

    assert (refused["status"], settled, refused_too["status"]) == (400, SETTLED, 400)
    assert report_on_bad(orders) in refused["error"]
    assert len(orders.stored()) == 1
    assert topic.hand_off(first, good) == SETTLED


def test_a_redrive_to_another_topic_leaves_a_letter_that_it_refuses(make_topic, orders):
    source = make_topic(partitions=1, max_deliveries=1, visibility_timeout_ms=HOUR_MS)
    source.produce_batch([BAD, GOOD])
    source.reject(*source.take(2))
    dead = source.dead_letters()

    assert dead.redrive(to=orders.name) == (1, 1)
    assert report_on_bad(orders) in dead.post("redrive", {"to": orders.name}).error(400)

    assert (payloads(orders.stored()), payloads(dead.drain())) == ([GOOD], [BAD])


def test_no_schema_refuses_a_dead_letter_or_its_way_back(make_topic):
    source = make_topic(partitions=1, max_deliveries=1, visibility_timeout_ms=HOUR_MS)
    source.produce(BAD)
    for topic in (source, source.dead_letters()):
        topic.alter(schema=ORDER)
    source.reject(source.take_one())
    assert source.dead_letters().redrive() == (1, 0)
    assert payloads(source.drain()) == [BAD]


# Versions


def test_a_new_version_applies_at_once(orders):
    assert "want integer" in refusal(orders, {"kg": 1.5})
    orders.alter(schema=LOOSE_ORDER, schema_base_version=1)
    orders.produce({"kg": 1.5})
    details = orders.details()
    assert (details["schema_version"], details["schema"]) == (2, LOOSE_ORDER)
    assert refusal(orders, BAD) == report_on_bad(orders, 2, "number")
    assert history(orders) == [ORDER, LOOSE_ORDER]


def test_the_same_value_or_new_annotations_make_no_version(orders):
    for schema in (dict(reversed(ORDER.items())), {**ORDER, "title": "An order"}):
        orders.alter(schema=schema)
    assert history(orders) == [ORDER]


def test_a_refused_version_says_why_and_changes_nothing(orders):
    incompatible = "invalid argument: schema incompatible with previous version: "
    retyped = {**ORDER, "properties": {"kg": {"type": "string"}}}
    stricter = {**ORDER, "required": ["kg", "id"]}
    assert patch(orders, retyped).error(400).startswith(f"{incompatible}at /properties/kg: type")
    assert patch(orders, stricter).error(400).startswith(f"{incompatible}schema root: required")
    assert "schema must be an object" in patch(orders, None).error(400)
    for schema in (ORDER, LOOSE_ORDER):
        for base in (0, 2):
            error = patch(orders, schema, schema_base_version=base).error(409)
            assert error.startswith("schema version conflict: ")
    assert history(orders) == [ORDER]


def test_a_topic_has_at_most_1000_versions(topic):
    for maximum in range(1000):
        topic.alter(schema={"maximum": maximum})
    assert "1000 schema versions" in patch(topic, {"maximum": 1000}).error(409)
    topic.alter(schema={"maximum": 999})
    assert topic.details()["schema_version"] == 1000


def test_the_versions_of_a_topic_take_at_most_4_mib(topic):
    for maximum in range(16):
        topic.alter(schema=padded(maximum, 255 * KIB))
    assert "versions together may take" in patch(topic, padded(16, 255 * KIB)).error(409)
    topic.alter(schema=padded(16, 0))
    assert topic.details()["schema_version"] == 17


def test_a_recreated_topic_inherits_no_schema(client, orders):
    orders.produce(GOOD)
    orders.delete()
    client.create_topic(orders.name)
    orders.produce(BAD)
    assert history(orders) == []
    orders.delete()
    client.create_topic(orders.name, schema={"type": "string"})
    orders.produce("text")
    assert "want string" in refusal(orders, GOOD)


@pytest.mark.parametrize("ending", ["restart", "crash_and_restart"])
def test_versions_and_their_rules_outlast_the_process(start_broker, ending):
    broker = start_broker()
    client = broker.client()
    parent = client.create_topic("orders", schema=ORDER)
    child = client.create_topic("copies", parent="orders")
    twin = client.create_topic("twin", schema=ORDER)
    for topic in (parent, twin):
        topic.alter(schema=LOOSE_ORDER)

    getattr(broker, ending)()

    assert history(parent) == history(child) == [ORDER, LOOSE_ORDER]
    assert refusal(parent, BAD) == report_on_bad(parent, 2, "number")
    parent.produce({"kg": 1.5})
    assert "incompatible" in patch(parent, ORDER).error(400)
    parent.attach(twin)


# Children


def test_a_child_follows_its_parent_until_it_is_detached(make_topic, orders):
    child = make_topic(partitions=1)
    orders.alter(schema=LOOSE_ORDER)
    orders.attach(child)
    assert history(child) == [ORDER, LOOSE_ORDER]

    optional = {**LOOSE_ORDER, "required": []}
    assert orders.name in patch(child, optional).error(409)
    orders.alter(schema=optional)
    orders.produce({})
    await_copies(orders, child)
    assert payloads(child.stored()) == [{}]

    orders.detach(child)
    child.alter(schema={"properties": {"kg": True}})
    child.produce(BAD)
    assert history(child)[:-1] == history(orders) == [ORDER, LOOSE_ORDER, optional]


def test_a_child_with_a_schema_attaches_only_to_an_equal_history(make_topic):
    parent, twin = make_topic(schema={"maximum": 5}), make_topic(schema={"maximum": 5})
    parent.alter(schema={"maximum": 10})
    patch_verbatim(twin, b'{"maximum":1e1}').expect(200)
    latecomer = make_topic(schema={"maximum": 10})

    for other in (parent, make_topic()):
        assert "schema" in other.post("children", {"child": latecomer.name}).error(409)
    parent.attach(twin)
