"""Sending dead letters back, or on to another topic."""

import pytest
from observe import await_copies, open_poll
from wire import HOUR_MS, KIB, payloads


@pytest.fixture
def source(make_topic):
    return make_topic(partitions=1, max_deliveries=1, visibility_timeout_ms=HOUR_MS)


@pytest.fixture
def dead(source):
    return source.dead_letters()


def fail(topic, contents, **fields):
    topic.produce_batch(contents, **fields)
    topic.reject(*topic.take(len(contents)))


def test_a_redriven_message_is_as_it_was_with_a_fresh_count(broker, source, dead):
    fail(source, [{"kg": 4}], key="cart", id="a", headers={"n": "1"})
    poll = open_poll(broker, source)

    assert dead.redrive() == (1, 0)

    message = poll.receive().expect(200)
    expected = {"payload": {"kg": 4}, "key": "cart", "id": "a", "headers": {"n": "1"}}
    assert {**expected, "deliveries": 1}.items() <= message.items()
    assert dead.consumer().counts() == {}
    assert dead.redrive() == (0, 0)


def test_a_message_can_fail_and_be_redriven_again_and_again(source, dead):
    source.produce("parcel", id="a")
    for _ in range(3):
        source.nack(source.consume())
        assert dead.redrive() == (1, 0)
    assert payloads(source.drain()) == ["parcel"]


def test_only_the_consumer_that_failed_a_message_gets_it_again(make_topic, source, dead):
    child = make_topic(parent=source.name)
    billing = source.add_consumer("billing", max_deliveries=1)
    source.produce("parcel")
    source.drain()
    source.nack(billing.consume())

    assert dead.redrive() == (1, 0)

    assert payloads(billing.drain()) == ["parcel"]
    assert source.consume() is None
    assert payloads(source.add_consumer("later").drain()) == ["parcel"]
    await_copies(source, child)
    assert payloads(child.drain()) == ["parcel"]


def test_letters_of_several_topics_each_go_home(make_topic, source, dead):
    other = make_topic(partitions=3, dead_letter_topic=dead.name)
    fail(source, ["first"])
    fail(other, ["second"], key="cart")

    assert dead.redrive() == (2, 0)
    assert (payloads(source.drain()), payloads(other.drain())) == (["first"], ["second"])


def test_a_limit_takes_the_oldest(source, dead):
    fail(source, range(5))

    assert dead.redrive(limit=2) == (2, 3)
    assert payloads(source.drain()) == [0, 1]
    assert payloads(dead.drain()) == [2, 3, 4]


def test_a_key_takes_its_own_and_leaves_the_rest_untouched(source, dead):
    for number, key in enumerate("abab"):
        fail(source, [number], key=key)

    assert dead.redrive(key="b") == (2, 2)
    assert payloads(source.drain()) == [1, 3]
    assert [(m["payload"], m["deliveries"]) for m in dead.drain()] == [(0, 1), (2, 1)]


def test_one_call_moves_ten_thousand_in_order(source, dead):
    for start in range(0, 11_000, 1000):
        fail(source, range(start, start + 1000))

    assert dead.redrive() == (10_000, 1000)
    assert payloads(source.drain()) == list(range(10_000))


def test_letters_that_a_worker_has_in_hand_stay(source, dead):
    fail(source, ["leased", "backing off", "nacked", "untouched"])
    leased, backing_off, nacked = dead.consume_batch(3)
    dead.nack(backing_off, delay_ms=HOUR_MS)
    dead.nack(nacked)

    assert dead.redrive() == (2, 2)
    assert payloads(source.drain()) == ["nacked", "untouched"]
    dead.ack(leased)


def test_what_has_no_consumer_to_go_back_to_stays_until_it_is_given_a_topic(source, dead):
    billing = source.add_consumer("billing", max_deliveries=1, start="latest")
    source.produce("orphan")
    source.drain()
    source.nack(billing.consume())
    billing.delete()
    dead.produce("no dead letter")
    fail(source, ["ordinary"])

    assert dead.redrive() == (1, 2)
    assert payloads(source.drain()) == ["ordinary"]
    assert dead.redrive(to=source.name) == (2, 0)
    assert payloads(source.drain()) == ["orphan", "no dead letter"]


def test_letters_sent_to_a_topic_are_ordinary_messages_there(make_topic, source, dead):
    target = make_topic(partitions=1)
    child, audit = make_topic(parent=target.name), target.add_consumer("audit")
    target.produce("has the id", id="a")
    fail(source, ["parcel"], id="a")

    assert dead.redrive(to=target.name) == (1, 0)

    for reader in (target, audit, child):
        messages = reader.take(2)
        assert payloads(messages) == ["has the id", "parcel"]
        assert "headers" not in messages[1]
    assert source.consume() is None


def test_a_topics_delay_applies_only_to_letters_that_are_sent_to_it(source, dead):
    fail(source, ["sent back", "sent on"])
    source.alter(delay_ms=HOUR_MS)

    assert dead.redrive(limit=1) == (1, 1)
    assert dead.redrive(to=source.name) == (1, 0)

    assert payloads(source.drain()) == ["sent back"]
    assert source.details()["scheduled"] == 1


def test_a_letter_that_could_never_fit_its_target_holds_up_no_other(make_topic, source, dead):
    target = make_topic(partitions=1, retention_policy="acked", retention_bytes=100 * KIB)
    fail(source, ["x" * 200 * KIB, "small"])

    assert dead.redrive(to=target.name) == (1, 1)
    assert payloads(target.drain()) == ["small"]


def test_a_filter_on_the_dead_letters_own_consumer_loses_none_in_a_redrive(source, dead):
    dead.consumer().alter(filter="other")
    fail(source, ["parcel"], key="mine")

    assert dead.redrive() == (1, 0)
    assert payloads(source.drain()) == ["parcel"]


def test_a_childs_copy_of_a_letter_cannot_be_sent_back_as_well(make_topic, source, dead):
    archive = make_topic(parent=dead.name)
    fail(source, ["parcel"])
    await_copies(dead, archive)

    assert (archive.redrive(), dead.redrive()) == ((0, 1), (1, 0))
    assert payloads(source.drain()) == ["parcel"]


def test_a_redrive_needs_no_body(source, dead):
    fail(source, ["parcel"])
    assert dead.post("redrive").expect(200) == {"moved": 1, "remaining": 0}


def test_a_refused_redrive_moves_nothing(make_topic, source, dead):
    delay_child = make_topic(parent=make_topic().name, fanout_delay_ms=1000)
    fail(source, ["parcel"])

    for body in [{"limit": -1}, {"limit": "all"}, {"key": 7}, {"to": dead.name}, {"colour": 1}]:
        assert next(iter(body)) in dead.post("redrive", body).error(400)
    assert dead.post("redrive", {"to": "absent"}).error(404).startswith("to: ")
    dead.post("redrive", {"to": "_events"}).error(403)
    dead.post("redrive", {"to": delay_child.name}).error(409)
    assert dead.consumer().counts() == {"ready": 1}

    dead.consumer().delete()
    assert dead.post("redrive", {}).expect(404)["code"] == "consumer_not_found"
