"""The counts in a topic's details."""

import random

from harness import eventually, now_ms


def ready_and_leased(topic):
    counts = topic.counts()
    return counts["ready"], counts["leased"]


def test_an_empty_topic_counts_nothing(topic):
    names = ["ready", "leased", "delayed", "blocked", "oldest_ready_age_ms"]
    assert topic.counts() == dict.fromkeys(names, 0)


def test_counts_follow_any_mix_of_produces_consumes_acks_and_nacks(make_topic):
    topic = make_topic(partitions=3, visibility_timeout_ms=3_600_000)
    generator = random.Random(3)
    ready, leased = 0, []

    for _ in range(200):
        action = generator.choice(["produce", "consume", "ack", "nack"])
        count = generator.randint(1, 8)
        if action == "produce":
            topic.produce_batch(range(count))
            ready += count
        elif action == "consume":
            messages = topic.consume_batch(count)
            assert len(messages) == min(count, ready)
            ready -= len(messages)
            leased += messages
        elif leased:
            generator.shuffle(leased)
            chosen, leased = leased[:count], leased[count:]
            statuses = topic.settle_batch(chosen, extend="0" if action == "nack" else "")
            assert statuses == [204] * len(chosen)
            ready += len(chosen) if action == "nack" else 0
        assert ready_and_leased(topic) == (ready, len(leased))


def test_a_lapsed_lease_counts_as_ready_without_a_poll(topic):
    topic.produce_batch(range(3))
    topic.consume(lease="1h")
    topic.consume(lease="20ms")

    eventually(lambda: ready_and_leased(topic) == (2, 1))


def test_the_age_is_that_of_the_oldest_ready_message(topic):
    def assert_age_is_that_of(offset):
        stored_ms = topic.consume(partition=0, offset=offset)["timestamp_ms"]
        before_ms = now_ms()
        age_ms = topic.counts()["oldest_ready_age_ms"]
        assert before_ms <= stored_ms + age_ms <= now_ms()

    topic.produce("old")
    eventually(lambda: topic.counts()["oldest_ready_age_ms"] > 1200)
    topic.produce("young")
    assert_age_is_that_of(0)

    old = topic.consume()
    assert_age_is_that_of(1)

    topic.settle(old, extend=0)
    assert_age_is_that_of(0)

    topic.consume_batch()
    assert topic.counts()["oldest_ready_age_ms"] == 0
