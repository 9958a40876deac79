"""Consumes that wait."""

import time

import pytest
from harness import eventually
from observe import await_polls, open_poll
from wire import MIB, is_readable, payloads, request_bytes

# Polls outlast the tests' patience, so a lost wake-up cannot hide behind the end of a wait.
BROKER_FLAGS = ["--max-wait", "1h"]

CLAMPED = "X-Narad-Wait-Clamped"


@pytest.fixture(autouse=True)
def _no_polls_left_over(topic):
    await_polls(topic, 0)


def delivered(poll):
    return poll.receive().expect(200)


@pytest.mark.parametrize("wait", ["120ms", "0.12s", "0m0.1s20ms", "120000us", "120000µs", ".002m"])
def test_an_empty_poll_lasts_as_long_as_it_asked(topic, wait):
    started = time.monotonic()
    response = topic.get("consume", wait=wait)

    assert response.status == 204
    assert time.monotonic() - started >= 0.115  # the broker's timers count whole milliseconds
    assert CLAMPED not in response.headers


@pytest.mark.parametrize("wait", ["0", "0s", "-1h", "1ns"])
def test_a_wait_of_nothing_or_less_ends_by_itself(topic, wait):
    assert topic.consume(wait=wait) is None


@pytest.mark.parametrize("wait", ["5", "1.5", "s", "1x", "1 s", "1s5", "1S", "1..5s", "1e3s"])
def test_a_wait_outside_the_grammar_is_refused(topic, wait):
    assert "wait" in topic.get("consume", wait=wait).error(400)


def test_a_wait_is_clamped_to_ten_seconds_by_default(shared_broker, topic_name):
    topic = shared_broker.client().create_topic(topic_name)
    topic.produce_batch(range(3))

    clamps = [topic.get("consume", wait=wait).headers[CLAMPED] for wait in ("10s", "10001ms", "7d")]
    assert clamps == [None, "10s", "10s"]


def test_a_clamped_poll_ends_at_the_cap(start_broker):
    topic = start_broker("--max-wait", "50ms").client().create_topic("parcels")
    response = topic.get("consume", wait="1h")

    assert (response.status, response.headers[CLAMPED]) == (204, "50ms")


def test_a_replay_never_waits(topic):
    assert topic.consume(partition=0, offset=0, wait="1h") is None


def test_a_batch_poll_wakes_for_one_message_and_does_not_wait_to_fill(broker, topic):
    poll = open_poll(broker, topic, max=100)
    topic.produce("parcel")

    assert payloads(delivered(poll)["messages"]) == ["parcel"]


def test_one_message_wakes_one_poll(broker, topic):
    polls = [open_poll(broker, topic) for _ in range(5)]
    topic.produce("parcel")
    (woken,) = eventually(lambda: [poll for poll in polls if is_readable(poll.socket)])

    assert delivered(woken)["payload"] == "parcel"
    await_polls(topic, 4)


def test_a_batch_wakes_a_poll_for_each_message(broker, make_topic):
    topic = make_topic(partitions=3)
    polls = [open_poll(broker, topic) for _ in range(20)]
    topic.produce_batch(range(20))

    assert sorted(delivered(poll)["payload"] for poll in polls) == list(range(20))


def test_no_wake_up_is_lost_when_a_poll_races_a_produce(broker, topic):
    with broker.raw() as poll:
        for number in range(200):
            poll.send(request_bytes("GET", f"{topic.path}/consume?wait=1h"))
            topic.produce(number)
            assert delivered(poll)["payload"] == number


def test_a_poll_pinned_to_another_partition_blocks_nobody(broker, make_topic):
    topic = make_topic(partitions=2)
    first_pinned = open_poll(broker, topic, partition=0)
    free = open_poll(broker, topic)
    last_pinned = open_poll(broker, topic, partition=0)

    topic.produce("one", partition=1)
    assert delivered(free)["payload"] == "one"

    topic.produce_batch(["zero", "zero"], partition=0)
    assert payloads([delivered(first_pinned), delivered(last_pinned)]) == ["zero", "zero"]


def test_a_poll_wakes_for_a_nack_and_for_a_lapse(broker, topic):
    topic.produce("parcel")
    message = topic.consume()

    for deliveries, ending in [(2, {"extend": 0}), (3, {"extend": 1, "lease": "20ms"})]:
        poll = open_poll(broker, topic)
        assert topic.settle(message, **ending) == 204
        message = delivered(poll)
        assert message["deliveries"] == deliveries


def test_a_poll_wakes_when_the_lease_cap_makes_room(broker, make_topic):
    topic = make_topic(partitions=1, max_in_flight_per_partition=1, visibility_timeout_ms=3_600_000)
    topic.produce_batch(range(3))
    first = topic.consume()

    poll = open_poll(broker, topic)
    topic.ack(first)
    assert delivered(poll)["payload"] == 1

    poll = open_poll(broker, topic)
    topic.alter(max_in_flight_per_partition=2)
    assert delivered(poll)["payload"] == 2


def test_a_poll_sees_a_partition_added_while_it_waits(broker, topic):
    poll = open_poll(broker, topic)
    topic.alter(partitions=3)
    topic.produce("parcel", partition=2)

    assert delivered(poll)["partition"] == 2


def test_deleting_a_topic_ends_its_polls(broker, topic):
    polls = [open_poll(broker, topic), open_poll(broker, topic, partition=0, max=5)]
    topic.delete()

    assert {poll.receive().status for poll in polls} <= {204, 404}


def test_a_poll_whose_client_has_left_takes_nothing(broker, topic):
    open_poll(broker, topic).close()
    await_polls(topic, 0)
    topic.produce("parcel")

    assert topic.consume()["deliveries"] == 1


def test_messages_are_released_when_the_client_leaves_before_they_are_sent(broker, topic):
    topic.produce(b"\x01" * MIB)  # 6 MiB as JSON, which is more than the sockets hold
    with broker.raw() as leaver:
        leaver.send(request_bytes("GET", f"{topic.path}/consume"))
        eventually(lambda: topic.counts()["leased"] == 1)

    assert topic.consume(wait="1h")["deliveries"] == 1


def test_polls_past_the_cap_are_refused_until_one_ends(start_broker):
    broker = start_broker("--max-wait", "1h", "--max-open-consumes", "2")
    topic = broker.client().create_topic("parcels")
    leaver = open_poll(broker, topic, max=1000)
    open_poll(broker, topic, max=1000)

    topic.get("consume").error(429)

    leaver.close()
    await_polls(topic, 1)
    assert topic.consume() is None
