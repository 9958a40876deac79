"""When messages go, and that their disk space goes with them."""

import pytest
from harness import eventually, now_ms
from observe import segment_bytes, segment_files
from wire import KIB, MIB, payloads

BROKER_FLAGS = ["--segment-bytes", "256KiB", "--checkpoint-interval", "100ms"]


@pytest.fixture(autouse=True)
def _no_files_left_over(broker):
    eventually(lambda: not segment_files(broker))


def parcel(number):
    """10 KiB that say which message they are."""
    return str(number).ljust(10 * KIB)


def fill(topic, count):
    for start in range(0, count, 10):
        topic.produce_batch([parcel(number) for number in range(start, start + 10)])


def partition_stats(topic):
    return topic.details()["partition_stats"][0]


def dropped(topic):
    return topic.client.metric("dray_dropped_total", topic=topic.name)


def test_an_idle_topic_expires_on_time_and_reports_what_was_unacked(broker, make_topic):
    topic = make_topic(partitions=1, retention_ms=0)
    produced_ms = now_ms()
    topic.produce_batch(["acked", "leased", "ready"])
    acked, leased = topic.consume_batch(2, lease="1h")
    topic.ack(acked)
    eventually(lambda: segment_files(broker))

    topic.alter(retention_ms=1000)
    eventually(lambda: not segment_files(broker))

    assert now_ms() >= produced_ms + 1000
    assert topic.consume() is None
    assert topic.settle(leased) == 410
    assert dropped(topic) == 2
    assert topic.name in broker.log
    text = topic.get("consume", partition=0, offset=1).error(410)
    assert text.endswith("aged out of retention (oldest retained: 3)")

    topic.alter(retention_ms=0)
    topic.produce("next")
    assert [(m["offset"], m["payload"]) for m in topic.drain()] == [(3, "next")]


def test_a_slow_trickle_does_not_keep_old_messages_alive_or_lose_young_ones(make_topic):
    topic = make_topic(partitions=1, retention_ms=1000)
    produced_ms = []

    def oldest_offset_after_one_more():
        produced_ms.append(now_ms())
        topic.produce("drip")
        return partition_stats(topic)["oldest_offset"]

    oldest_offset = eventually(oldest_offset_after_one_more)
    assert produced_ms[oldest_offset - 1] + 1000 <= now_ms()


def test_only_the_age_policy_with_a_limit_lets_unacked_messages_expire(make_topic):
    forever = make_topic(retention_ms=0)
    until_acked = make_topic(retention_ms=1000, retention_policy="acked")
    clock = make_topic(retention_ms=1500)
    for topic in (forever, until_acked, clock):
        topic.produce("parcel")

    eventually(lambda: clock.counts()["ready"] == 0)

    assert payloads(forever.drain()) == payloads(until_acked.drain()) == ["parcel"]


def test_an_acked_topic_frees_its_disk_once_it_is_drained(broker, make_topic):
    topic = make_topic(retention_policy="acked")
    fill(topic, 300)
    eventually(lambda: segment_bytes(broker) > 3000 * KIB)
    assert topic.details()["holding"] == "default"

    assert len(topic.drain()) == 300

    eventually(lambda: segment_bytes(broker) == 0)
    assert "holding" not in topic.details()
    assert dropped(topic) == 0


def test_switching_to_the_acked_policy_frees_what_was_acked_before(broker, topic):
    fill(topic, 100)
    topic.ack(*topic.consume_batch(99))
    eventually(lambda: segment_bytes(broker) > 1000 * KIB)

    topic.alter(retention_policy="acked")

    eventually(lambda: segment_bytes(broker) < 300 * KIB)
    assert payloads(topic.drain()) == [parcel(99)]


def test_a_few_stragglers_pin_little_disk_and_stay_whole(broker, make_topic):
    topic = make_topic(partitions=1, retention_policy="acked")
    fill(topic, 600)
    eventually(lambda: segment_bytes(broker) > 6000 * KIB)
    stragglers = []
    while messages := topic.consume_batch(20, lease="1h"):
        stragglers.append(messages.pop(7))
        topic.ack(*messages)

    eventually(lambda: segment_bytes(broker) < MIB)
    topic.get("consume", partition=0, offset=8).error(410)
    broker.crash_and_restart()

    assert topic.settle_batch(stragglers, extend=0) == [204] * 30
    assert sorted(payloads(topic.drain())) == sorted(payloads(stragglers))
    eventually(lambda: segment_bytes(broker) == 0)


def test_at_its_size_cap_an_age_topic_drops_the_oldest_and_counts_them(broker, make_topic):
    topic = make_topic(partitions=1, retention_bytes=MIB)
    fill(topic, 400)

    eventually(lambda: partition_stats(topic)["size_bytes"] <= MIB)
    eventually(lambda: segment_bytes(broker) <= MIB)
    oldest = partition_stats(topic)["oldest_offset"]

    assert 400 - oldest >= 50, "less than half of the cap is in use"
    assert payloads(topic.drain()) == [parcel(number) for number in range(oldest, 400)]
    assert dropped(topic) == oldest


def test_a_size_cap_covers_all_partitions_even_when_smaller_than_a_segment(make_topic):
    topic = make_topic(partitions=4, retention_bytes=200 * KIB)
    fill(topic, 100)
    topic.produce("newest")

    def size_bytes():
        return sum(entry["size_bytes"] for entry in topic.details()["partition_stats"])

    eventually(lambda: size_bytes() <= 200 * KIB)
    kept = payloads(topic.drain())
    assert "newest" in kept
    assert len(kept) + dropped(topic) == 101


def test_at_its_size_cap_an_acked_topic_refuses_produces_until_it_is_drained(make_topic):
    topic = make_topic(partitions=1, retention_policy="acked", retention_bytes=MIB)
    statuses = [topic.post("produce", parcel(number)).status for number in range(120)]
    accepted = statuses.count(202)

    assert 90 <= accepted <= 103
    assert statuses == [202] * accepted + [507] * (120 - accepted)
    topic.post("produce/batch", {"messages": [{"payload": parcel(0)}]}).error(507)

    assert payloads(topic.drain()) == [parcel(number) for number in range(accepted)]
    eventually(lambda: topic.post("produce", parcel(0)).status == 202)
    assert dropped(topic) == 0


def test_a_purge_frees_the_disk_and_counts_what_was_unacked(broker, topic):
    fill(topic, 100)
    topic.ack(*topic.consume_batch(30))
    eventually(lambda: segment_files(broker))

    topic.post("purge").expect(204)

    eventually(lambda: not segment_files(broker))
    assert dropped(topic) == 70
