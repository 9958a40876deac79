"""Topics that get copies of another's messages."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import WINDOW_MS, eventually, outlast
from observe import await_copies, oldest_offset
from openapi_support import described_answers  # noqa: F401
from wire import DAY_MS, HOUR_MS, KIB, payloads

YEAR_MS = 365 * DAY_MS


@pytest.fixture
def parent(topic):
    return topic


@pytest.fixture
def child(make_topic):
    """Not attached yet."""
    return make_topic(partitions=1)


def link_fields(topic):
    names = {"role", "parent", "children", "attach_offsets", "fanout_delay_ms", "filter"}
    return {name: value for name, value in topic.details().items() if name in names}


def test_an_attach_shows_on_both_topics(make_topic):
    parent, first, second = (make_topic(partitions=2) for _ in range(3))
    parent.produce_batch(range(3), partition=1)

    parent.attach(second, delay_ms=HOUR_MS, filter="a.>")
    answer = parent.attach(first)

    assert (answer["name"], answer["children"]) == (parent.name, [second.name, first.name])
    assert link_fields(parent) == {"role": "parent", "children": answer["children"]}
    link = {"role": "child", "parent": parent.name, "attach_offsets": [0, 3]}
    assert link_fields(first) == link
    assert link_fields(second) == {**link, "fanout_delay_ms": HOUR_MS, "filter": "a.>"}
    assert re.fullmatch("[0-9a-f]{16}", first.details()["attach_epoch"])
    lag = {"lag_messages": 0, "lag_complete": True, "due_lag_ms": 0}
    assert parent.get("children").expect(200) == {
        "parent": parent.name,
        "parent_id": answer["id"],
        "children": [
            {"name": second.name, "delay_ms": HOUR_MS, "filter": "a.>", **lag},
            {"name": first.name, "delay_ms": 0, **lag},
        ],
    }


def test_each_child_gets_a_copy_of_what_comes_after_its_attach(make_topic, parent):
    parent.produce("before")
    children = [make_topic(parent=parent.name) for _ in range(3)]
    parent.produce(b"\xff\0", key="cart", id="a", headers={"X-Dray-Meta-N": "1"})
    assert len(parent.drain()) == 2

    for child in children:
        expected = {"topic": child.name, "offset": 0, "payload": "/wA=", "key": "cart", "id": "a"}
        assert {**expected, "headers": {"n": "1"}}.items() <= child.take_one().items()


def test_a_child_made_with_its_parent_has_its_partitions_and_copies_keep_theirs(make_topic):
    parent = make_topic(partitions=5)
    child = make_topic(parent=parent.name)
    for partition in range(5):
        parent.produce(partition, partition=partition, key="cart-9")

    assert child.details()["partitions"] == 5
    assert {m["partition"]: m["payload"] for m in child.take(5)} == {n: n for n in range(5)}


@pytest.mark.parametrize(("partitions", "ordered"), [(2, False), (6, True)])
def test_a_copy_goes_by_its_key_to_a_child_that_is_wider_or_ordered(
    make_topic, partitions, ordered
):
    parent = make_topic(partitions=partitions)
    child = make_topic(parent=parent.name, partitions=6, ordered=ordered)
    parent.produce_batch(range(50), key="cart-9", partition=0)

    await_copies(parent, child)
    assert payloads(child.stored(partition=5)) == list(range(50))


def test_a_partition_that_the_parent_gains_is_copied_from_its_start(parent, child):
    parent.attach(child)
    parent.alter(partitions=3)
    parent.produce_batch(range(3), partition=2)

    assert payloads(child.take(3)) == [0, 1, 2]


def test_an_attach_amid_produces_copies_exactly_from_its_offsets_on(broker, parent, child):
    def produce():
        with broker.client() as client:
            for start in range(0, 3000, 10):
                client.topic(parent.name).produce_batch(range(start, start + 10))

    with ThreadPoolExecutor(1) as pool:
        producer = pool.submit(produce)
        eventually(lambda: parent.counts()["ready"])
        parent.attach(child)
    producer.result()

    await_copies(parent, child)
    (start,) = child.details()["attach_offsets"]
    assert payloads(child.drain()) == list(range(start, 3000))


def test_a_mirror_first_copies_all_that_the_parent_holds(parent, child):
    for start in range(0, 5000, 1000):
        parent.produce_batch(range(start, start + 1000))
    parent.ack(*parent.consume_batch())

    parent.attach(child, **{"from": "earliest"})
    parent.produce(5000)

    await_copies(parent, child)
    assert payloads(child.drain()) == list(range(5001))


def test_a_filtered_child_gets_only_matching_keys(parent, child):
    parent.attach(child, filter="orders.*.paid")
    for key in ("orders.eu.paid", "orders.eu.sent", "", "orders.us.paid", "orders"):
        parent.produce(key, key=key)

    await_copies(parent, child)
    assert payloads(child.drain()) == ["orders.eu.paid", "orders.us.paid"]


def test_a_delay_childs_copies_are_never_early(make_topic, parent):
    child = make_topic(parent=parent.name, fanout_delay_ms=150)
    for number in range(5):
        parent.produce(number)
        outlast(10)

    copies = child.take(5)

    assert payloads(copies) == list(range(5))
    for original, copy in zip(parent.drain(), copies, strict=True):
        assert copy["timestamp_ms"] >= original["timestamp_ms"] + 150


def test_what_waits_for_its_delay_is_lag_but_not_overdue(make_topic, parent):
    late = make_topic(parent=parent.name, fanout_delay_ms=HOUR_MS)
    prompt = make_topic(parent=parent.name)
    parent.produce_batch(range(7))

    await_copies(parent, prompt)

    lag = {"lag_messages": 7, "lag_complete": True, "due_lag_ms": 0}
    assert lag.items() <= parent.link(late).items()
    assert late.stored() == []


def test_a_delayed_message_reaches_children_only_when_due(parent, child):
    parent.attach(child)
    parent.produce("cancelled", id="a", delay="1h")
    parent.produce("due", delay="50ms")

    assert child.take_one()["payload"] == "due"
    parent.scheduled("DELETE", "a").expect(204)
    assert child.consumer().counts() == {"leased": 1}


def test_a_copy_takes_the_childs_delay_and_no_remembered_id_stops_it(parent, child):
    child.produce("has the id", id="a")
    child.alter(delay_ms=HOUR_MS)
    parent.attach(child)
    parent.produce("copy", id="a")

    await_copies(parent, child)
    assert child.consumer().counts() == {"ready": 1, "delayed": 1}


@pytest.mark.parametrize("delay", ["fanout_delay_ms", "delay_ms"])
def test_neither_a_links_delay_nor_a_childs_uses_up_a_time_to_live(make_topic, parent, delay):
    child = make_topic(parent=parent.name, **{delay: WINDOW_MS + 100})
    parent.produce_batch(["parcel"], ttl_ms=WINDOW_MS)

    assert child.take_one()["payload"] == "parcel"
    assert parent.consume() is None


def test_an_expired_message_is_not_copied(parent, child):
    parent.produce("expired", ttl="1ms")
    parent.produce("lasting")
    outlast(2)
    parent.attach(child, **{"from": "earliest"})

    await_copies(parent, child)
    assert payloads(child.stored()) == ["lasting"]


@pytest.mark.parametrize("policy", ["age", "acked"])
def test_a_parent_keeps_what_a_child_has_yet_to_copy(make_topic, policy):
    parent, clock = (
        make_topic(partitions=1, retention_ms=1000, retention_policy=policy) for _ in range(2)
    )
    child = make_topic(parent=parent.name, fanout_delay_ms=HOUR_MS)
    for topic in (parent, clock):
        topic.produce("parcel")
        topic.drain()

    eventually(lambda: oldest_offset(clock) == 1)
    assert (payloads(parent.stored()), parent.link(child)["lag_messages"]) == (["parcel"], 1)

    parent.detach(child)
    eventually(lambda: oldest_offset(parent) == 1)


def test_a_parent_at_its_cap_refuses_produces_rather_than_drop_what_is_uncopied(make_topic):
    parent = make_topic(partitions=1, retention_bytes=200 * KIB)
    child = make_topic(parent=parent.name, fanout_delay_ms=HOUR_MS)
    statuses = [parent.post("produce", "x" * 20 * KIB).status for _ in range(20)]

    assert statuses[-1] == 507
    assert len(parent.stored()) == parent.link(child)["lag_messages"] == statuses.count(202)

    child.delete()
    eventually(lambda: parent.post("produce", "x" * 20 * KIB).status == 202)


def test_a_full_child_falls_behind_alone_and_catches_up_as_it_is_drained(make_topic, parent):
    full = make_topic(parent=parent.name, retention_policy="acked", retention_bytes=200 * KIB)
    roomy = make_topic(parent=parent.name)
    parcels = [str(number).ljust(10 * KIB) for number in range(30)]
    for parcel in parcels:
        parent.produce(parcel)

    await_copies(parent, roomy)
    eventually(lambda: parent.link(full)["due_lag_ms"] > 100)

    copies = []
    eventually(lambda: copies.extend(full.drain()) or len(copies) >= len(parcels))
    assert payloads(copies) == parcels


def test_copies_wait_while_a_childs_delayed_messages_fill_its_cap(make_topic, parent):
    child = make_topic(parent=parent.name, delay_ms=HOUR_MS, retention_bytes=100 * KIB)
    for number in range(5):
        parent.produce("x" * 40 * KIB, id=number)

    eventually(lambda: parent.link(child)["due_lag_ms"] > 100)
    assert parent.link(child)["lag_messages"] > 0

    for number in range(5):
        eventually(lambda number=number: child.scheduled("DELETE", str(number)).status == 204)
    assert parent.link(child)["lag_messages"] == 0


def test_a_purge_of_the_parent_drops_what_is_uncopied_and_spares_the_copies(make_topic, parent):
    late = make_topic(parent=parent.name, fanout_delay_ms=HOUR_MS)
    prompt = make_topic(parent=parent.name)
    parent.produce_batch(range(3))
    await_copies(parent, prompt)

    parent.post("purge").expect(204)
    parent.produce(3)

    assert parent.link(late)["lag_messages"] == 1
    assert payloads(prompt.take(4)) == [0, 1, 2, 3]


def test_a_purge_of_a_child_brings_no_second_copy(parent, child):
    parent.attach(child)
    parent.produce("purged")
    await_copies(parent, child)
    child.post("purge").expect(204)
    parent.produce("next")

    assert child.take_one()["payload"] == "next"


def test_a_detached_child_keeps_its_copies_and_a_new_attach_does_not_backfill(parent, child):
    parent.attach(child)
    epoch = child.details()["attach_epoch"]
    parent.produce("first link")
    await_copies(parent, child)

    parent.detach(child)
    assert link_fields(parent) == link_fields(child) == {"role": "standalone"}
    parent.produce("between")
    parent.attach(child)
    parent.produce("second link")

    assert payloads(child.take(2)) == ["first link", "second link"]
    assert child.details()["attach_epoch"] != epoch


def test_deleting_either_topic_ends_the_link(client, make_topic, parent):
    deleted, orphan = (make_topic(parent=parent.name) for _ in range(2))
    parent.produce("copied")
    await_copies(parent, orphan)

    deleted.delete()
    assert parent.details()["children"] == [orphan.name]
    parent.delete()
    client.create_topic(parent.name).produce("a namesake's")

    assert link_fields(orphan) == {"role": "standalone"}
    assert payloads(orphan.drain()) == ["copied"]


def test_only_a_delay_child_refuses_produces_and_only_while_it_is_linked(make_topic, parent):
    late = make_topic(parent=parent.name, fanout_delay_ms=1000)
    make_topic(parent=parent.name).produce("direct")

    for response in [
        late.post("produce", 1),
        late.post("produce/batch", {"messages": [{"payload": 1}]}),
        late.scheduled("PUT", "a", 1, delay="1h"),
    ]:
        text = response.error(409)
        assert text.startswith("direct produce to a delayed child topic is not allowed")

    parent.detach(late)
    late.produce("direct")
    assert parent.stored() == []


def test_a_bad_attach_is_named_and_links_nothing(parent, child):
    faults = [("child", None), ("child", ""), ("child", 7), ("child", parent.name)]
    faults += [("delay_ms", -1), ("delay_ms", YEAR_MS + 1), ("delay_ms", "1s")]
    faults += [("from", "newest"), ("filter", "a.>.b"), ("fanout_delay_ms", 1)]
    for field, value in faults:
        response = parent.post("children", {"child": child.name, field: value})
        assert field in response.error(400), (field, value)

    assert link_fields(parent) == link_fields(child) == {"role": "standalone"}
    parent.attach(child, delay_ms=YEAR_MS)


def test_a_link_needs_both_topics_and_a_detach_needs_the_link(client, make_topic, parent, child):
    assert "child" in parent.post("children", {"child": "absent"}).error(404)
    client.topic("absent").post("children", {"child": child.name}).error(404)
    make_topic().attach(child)

    for name in ("absent", child.name):
        client.delete(f"{parent.path}/children/{name}").error(404)
    assert parent.get("children").expect(200)["children"] == []
    assert child.details()["role"] == "child"


def test_a_family_has_two_generations_and_a_child_one_parent(make_topic, parent, child):
    other = make_topic()
    parent.attach(child)

    for above, below in [
        (parent, child),
        (other, child),
        (other, parent),
        (child, other),
        (child, parent),
    ]:
        assert above.post("children", {"child": below.name}).expect(409)["code"] == "conflict"

    assert link_fields(other) == {"role": "standalone"}
    assert parent.details()["children"] == [child.name]


def test_a_parent_has_at_most_108_children(client, make_topic, parent, child):
    children = [make_topic(parent=parent.name) for _ in range(108)]

    assert "108" in parent.post("children", {"child": child.name}).error(409)
    client.post("/v1/topics", {"name": f"{parent.name}-x", "parent": parent.name}).error(409)

    parent.produce("parcel")
    assert [each.take_one()["payload"] for each in children] == ["parcel"] * 108


def test_a_create_whose_link_is_refused_leaves_no_topic(client, parent, child):
    parent.attach(child)
    new = client.topic(f"{parent.name}-new")

    for status, fields in [
        (404, {"parent": "absent"}),
        (409, {"parent": child.name}),
        (400, {"parent": new.name}),
        (400, {"fanout_delay_ms": 1000}),
        (400, {"parent": parent.name, "fanout_delay_ms": -1}),
        (400, {"parent": parent.name, "fanout_delay_ms": YEAR_MS + 1}),
    ]:
        client.post("/v1/topics", {"name": new.name, "max_deliveries": 1, **fields}).error(status)
        client.get(new.path).error(404)
        client.get(new.dead_letters().path).error(404)


def test_a_link_cannot_be_patched(client, make_topic, parent):
    child = make_topic(parent=parent.name, fanout_delay_ms=1000)
    for body in ({"fanout_delay_ms": 5}, {"parent": make_topic().name}):
        assert next(iter(body)) in client.patch(child.path, body).error(400)
