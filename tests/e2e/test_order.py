"""Topics that deliver each key's messages in order."""

import random
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import eventually, now_ms
from observe import open_poll
from wire import HOUR_MS, SETTLED, payloads, settlement


@pytest.fixture
def topic(make_topic):
    return make_topic(partitions=1, ordered=True, visibility_timeout_ms=HOUR_MS)


def produce_named(topic, names):
    """A message for each word, such as "a1", with its first letter as the key."""
    messages = [{"payload": name, "key": name[0]} for name in names.split()]
    topic.post("produce/batch", {"messages": messages}).expect(202)


def counted(messages):
    return [(message["payload"], message["deliveries"]) for message in messages]


def test_a_key_has_one_message_out_at_a_time(broker, topic):
    produce_named(topic, "a1 a2 b1 a3 b2")
    a1, b1 = topic.consume_batch()
    assert payloads([a1, b1]) == ["a1", "b1"]
    assert topic.consumer().counts() == {"leased": 2, "blocked": 3}
    poll = open_poll(broker, topic)

    topic.ack(b1)

    assert poll.receive().expect(200)["payload"] == "b2"
    assert topic.consume() is None


def test_other_keys_flow_past_the_backlog_of_a_blocked_one(topic):
    for _ in range(20):
        topic.produce_batch(range(1000), key="stuck")
    produce_named(topic, "a1 a2")
    topic.nack(topic.consume(), delay_ms=HOUR_MS)

    assert payloads(topic.drain()) == ["a1", "a2"]
    assert topic.consumer().counts() == {"delayed": 1, "blocked": 19_999}


@pytest.mark.parametrize(
    "failure", [{"extend": 0}, {"extend": 1, "lease": "1ms"}], ids=["nacked", "lapsed"]
)
def test_a_failed_message_keeps_its_place_through_its_backoff(topic, failure):
    topic.alter(backoff_ms=[50])
    produce_named(topic, "a1 a2")
    assert topic.settle(topic.consume(), **failure) == 204

    assert counted([topic.take_one()]) == [("a1", 2)]


def test_a_dead_letter_unblocks_its_key_and_a_redrive_puts_it_last(topic):
    topic.alter(max_deliveries=1)
    produce_named(topic, "a1 a2 a3")
    topic.nack(topic.consume())
    assert topic.dead_letters().redrive() == (1, 0)

    assert payloads(topic.drain()) == ["a2", "a3", "a1"]


def test_an_expired_message_does_not_block_its_key(topic):
    topic.produce("a1", key="a")
    topic.produce("expired", key="a", ttl="1ms")
    topic.produce("a3", key="a")
    first = topic.consume()
    eventually(lambda: now_ms() > topic.stored()[1]["timestamp_ms"] + 2)
    topic.ack(first)

    assert payloads(topic.drain()) == ["a3"]


def test_keyless_messages_block_nothing(topic):
    topic.produce_batch(range(5))
    assert payloads(topic.consume_batch()) == list(range(5))


def test_each_consumer_keeps_order_on_its_own(topic):
    produce_named(topic, "a1 a2")
    topic.consume()
    assert payloads(topic.add_consumer("billing").drain()) == ["a1", "a2"]
    assert topic.consume() is None


def test_a_seek_unblocks_keys_and_starts_them_again_in_order(topic):
    produce_named(topic, "a1 a2 a3")
    topic.ack(topic.consume())
    topic.consume_batch()

    topic.consumer().seek("earliest")

    assert payloads(topic.drain()) == ["a1", "a2", "a3"]


def test_a_batch_may_hold_a_run_of_each_key_which_stays_blocked_until_all_is_settled(topic):
    produce_named(topic, "a1 b1 a2 a3 a4 a5 b2")
    run = defaultdict(list)
    for message in topic.consume_batch(max_per_key=3):
        run[message["key"]].append(message)
    assert (payloads(run["a"]), payloads(run["b"])) == (["a1", "a2", "a3"], ["b1", "b2"])

    for message in run["a"]:
        assert topic.consume_batch(max_per_key=3) == []
        topic.ack(message)

    assert payloads(topic.consume_batch(max_per_key=3)) == ["a4", "a5"]


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("nack", [("a2", 2), ("a3", 1), ("a4", 1)]),
        ("release", [("a2", 1), ("a3", 1), ("a4", 1)]),
        ("reject", [("a3", 1), ("a4", 1)]),
    ],
)
def test_when_one_of_a_run_fails_the_later_ones_are_released_uncounted(topic, action, expected):
    topic.alter(max_deliveries=5)
    produce_named(topic, "a1 a2 a3 a4")
    a1, a2, a3, a4 = topic.consume_batch(max_per_key=4)

    assert topic.settle_one(a2, action) == SETTLED

    assert topic.consume() is None
    assert topic.settle_batch([a3, a4, a1]) == [410, 410, 204]
    assert counted(topic.consume_batch(max_per_key=4)) == expected


def test_a_refused_hand_off_ends_the_rest_of_its_run_so_outputs_stay_in_order(make_topic, topic):
    target = make_topic(ordered=True)
    produce_named(topic, "a1 a2 a3")
    run = topic.consume_batch(max_per_key=3)
    items = [
        settlement(message, produce=[{"topic": name, "key": "a", "payload": message["payload"]}])
        for message, name in zip(run, [target.name, "absent", target.name], strict=True)
    ]

    results = topic.post("settle", {"settle": items}).expect(200)["results"]

    assert [result["status"] for result in results] == [204, 404, 410]
    assert payloads(target.drain()) == ["a1"]
    topic.ack(run[1])
    assert counted(topic.drain()) == [("a3", 1)]


def test_a_run_that_lapses_counts_against_its_first_message_only(topic):
    topic.alter(max_deliveries=1)
    produce_named(topic, "a1 a2 a3")
    run = topic.consume_batch(max_per_key=3)
    assert topic.settle_batch(run, extend=1, lease="20ms") == [204] * 3

    assert counted(topic.take(2, max_per_key=3)) == [("a2", 1), ("a3", 1)]
    assert payloads(topic.dead_letters().stored()) == ["a1"]


def test_a_settle_can_ack_a_run_and_take_the_next(topic):
    produce_named(topic, "a1 a2 a3 a4 a5")
    items = [settlement(message) for message in topic.consume_batch(max_per_key=2)]
    body = {"settle": items, "consume": {"max": 10, "max_per_key": 2}}

    assert payloads(topic.post("settle", body).expect(200)["messages"]) == ["a3", "a4"]


def test_a_topics_own_delay_keeps_order_even_when_it_is_shortened(make_topic):
    topic = make_topic(ordered=True, delay_ms=300)
    sent_ms = now_ms()
    produce_named(topic, "a1 a2")
    topic.alter(delay_ms=0)
    produce_named(topic, "a3")

    messages = []
    while len(messages) < 3:
        messages.append(topic.take_one())
        topic.ack(messages[-1])
    assert payloads(messages) == ["a1", "a2", "a3"]
    assert messages[0]["timestamp_ms"] >= sent_ms + 300


def test_a_keyless_message_does_not_queue_behind_delayed_ones(make_topic):
    topic = make_topic(partitions=1, ordered=True, delay_ms=HOUR_MS)
    produce_named(topic, "a1")
    topic.produce("a2", key="a", delay="0")
    topic.produce("keyless", delay="0")

    assert payloads(topic.drain()) == ["keyless"]


def test_racing_workers_that_fail_at_random_finish_each_key_in_order(broker, make_topic):
    topic = make_topic(partitions=3, ordered=True, backoff_ms=[0, 2], visibility_timeout_ms=HOUR_MS)
    keys, length = [f"key-{number}" for number in range(20)], 50
    messages = [{"payload": number, "key": key} for number in range(length) for key in keys]
    topic.post("produce/batch", {"messages": messages}).expect(202)
    finished, stop = defaultdict(list), threading.Event()

    def work(seed):
        generator = random.Random(seed)
        with broker.client() as client:
            own = client.topic(topic.name)
            while not stop.is_set():
                failed_keys, items = set(), []
                for message in own.consume_batch(8, max_per_key=seed, wait="20ms"):
                    if message["key"] in failed_keys:
                        continue
                    if generator.random() < 0.2:
                        failed_keys.add(message["key"])
                        items.append(settlement(message, generator.choice(["nack", "release"])))
                    else:
                        finished[message["key"]].append(message["payload"])
                        items.append(settlement(message))
                if items:
                    results = own.post("settle", {"settle": items}).expect(200)["results"]
                    assert results == [SETTLED] * len(items)

    with ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work, seed) for seed in range(1, 5)]
        try:
            eventually(lambda: not topic.consumer().counts() or any(w.done() for w in workers))
        finally:
            stop.set()
    for worker in workers:
        worker.result()
    assert finished == {key: list(range(length)) for key in keys}


def test_what_would_break_a_keys_order_is_refused(client, make_topic):
    topic = make_topic(partitions=6, ordered=True)

    assert "delay" in topic.post("produce", 1, key="a", delay="1s").error(400)
    assert "deliver_at_ms" in topic.post("produce", 1, key="a", deliver_at_ms=1).error(400)
    assert "delay" in topic.scheduled("PUT", "a", 1, delay="1s").error(400)
    batch = {"messages": [{"payload": 1}, {"payload": 2, "delay_ms": 1}]}
    assert topic.post("produce/batch", batch).error(400).startswith("message 1: ")
    assert "partition" in topic.post("produce", 1, key="cart-9", partition=0).error(400)
    assert "partitions" in client.patch(topic.path, {"partitions": 7}).error(409)
    assert topic.consumer().counts() == {}

    topic.produce("allowed", key="cart-9", partition=5, delay="0")
    assert topic.consume()["payload"] == "allowed"


@pytest.mark.parametrize("ordered", [False, True])
def test_order_is_fixed_for_a_topics_life(client, make_topic, ordered):
    topic = make_topic(ordered=ordered)
    response = client.patch(topic.path, {"ordered": not ordered})

    assert response.status in (400, 409)
    assert "ordered" in response.json()["error"]
    assert topic.details()["ordered"] is ordered


def test_a_run_needs_an_ordered_topic_and_a_valid_length(make_topic, topic):
    assert "max_per_key" in make_topic().get("consume", max=5, max_per_key=2).error(400)
    for length in (0, -1, 1001, "all"):
        assert "max_per_key" in topic.get("consume", max=5, max_per_key=length).error(400)
