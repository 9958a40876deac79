"""The system topic in which the broker says what it gave up on."""

import pytest
from harness import eventually
from observe import events_about
from wire import DAY_MS, payloads


@pytest.fixture
def events(client):
    return client.topic("_events")


def test_a_new_broker_has_the_topic_and_lists_it_only_when_asked(start_broker):
    client = start_broker().client()
    audit, listed = client.get("/v1/topics", system="true").expect(200)["topics"]

    expected = {"name": "_events", "system": True, "partitions": 1, "retention_ms": 30 * DAY_MS}
    assert expected.items() <= listed.items()
    assert audit["name"] == "_audit"
    assert client.get("/v1/topics").expect(200)["topics"] == []
    assert client.topic("_events").consume() is None
    assert "system" in client.get("/v1/topics", system="yes").error(400)


def test_events_reach_consumers_and_children_and_can_be_purged(events, make_topic):
    child = make_topic(parent="_events")
    watcher = events.add_consumer(start="latest")
    topic = make_topic(max_deliveries=1, on_exhausted="drop")
    topic.produce("parcel")
    topic.nack(topic.consume())
    (event,) = events_about(topic)

    for reader in (watcher, child):
        eventually(lambda reader=reader: event in payloads(reader.drain()))

    watcher.delete()
    events.post("purge").expect(204)
    assert events_about(topic) == []
    assert events.alter(retention_ms=30 * DAY_MS)["system"] is True


def test_an_event_that_fails_in_a_child_begets_no_event(make_topic):
    child, topic = (
        make_topic(parent=parent, max_deliveries=1, on_exhausted="drop")
        for parent in ("_events", None)
    )
    topic.produce("parcel")
    topic.nack(topic.consume())

    child.nack(child.take_one())

    assert events_about(child) == []


def test_only_the_broker_writes_to_the_topic_or_ends_it(client, events, topic):
    topic.produce("parcel")

    events.post("produce", 1).error(403)
    events.post("produce/batch", {"messages": [{"payload": 1}]}).error(403)
    events.scheduled("PUT", "a", 1, delay="1h").error(403)
    assert topic.hand_off(topic.consume(), {"topic": "_events", "payload": 1})["status"] == 403
    client.delete(events.path).error(403)
    assert client.patch(events.path, {"partitions": 2}).status in (400, 403)
    assert topic.post("children", {"child": "_events"}).status in (400, 403, 409)
    assert (events.details()["partitions"], "parent" in events.details()) == (1, False)


@pytest.mark.parametrize("name", ["_events", "_audit", "_audit.priority"])
def test_the_names_of_system_topics_are_reserved(client, name):
    assert "reserved" in client.post("/v1/topics", {"name": name}).error(400)


def test_what_retention_takes_unsettled_is_summed_up_for_each_consumer(make_topic):
    topic = make_topic(partitions=1, retention_ms=0)
    topic.add_consumer("idle")
    done = topic.add_consumer("done")
    topic.produce_batch(range(10))
    topic.ack(*topic.consume_batch(3))
    done.drain()

    topic.alter(retention_ms=1000)

    eventually(lambda: len(events_about(topic)) >= 2)
    summary = [(e["consumer"], e["type"], e["partition"], e["count"]) for e in events_about(topic)]
    assert sorted(summary) == [
        ("default", "retention_drop", 0, 7),
        ("idle", "retention_drop", 0, 10),
    ]


def test_a_purge_leaves_no_event(make_topic):
    purged, clock = make_topic(), make_topic(retention_ms=1000)
    purged.produce("parcel")
    purged.post("purge").expect(204)
    clock.produce("parcel")

    eventually(lambda: events_about(clock))
    assert events_about(purged) == []
