"""The health routes and /metrics."""

import math
from collections import Counter

import pytest
from harness import eventually
from wire import request_bytes


def series_of(client):
    return [(sample.name, tuple(sorted(sample.labels.items()))) for sample in client.metrics()]


@pytest.mark.parametrize(("path", "status"), [("/healthz", "ok"), ("/readyz", "ready")])
def test_a_probe_needs_no_header(client, path, status):
    response = client.get(path, headers={"X-Dray-Client": None})
    assert (response.status, response.body) == (200, b'{"status":"%s"}\n' % status.encode())


def test_metrics_are_prometheus_text_with_one_prefix_and_no_repeats(client, topic):
    response = client.get("/metrics")
    series = Counter(series_of(client))

    assert response.headers.get_content_type() == "text/plain"
    assert {name.split("_")[0] for name, _ in series} == {"dray"}
    assert [key for key, count in series.items() if count > 1] == []


def test_a_topics_metrics_count_what_happened_to_its_messages(client, topic):
    topic.produce_batch(range(20))
    messages = topic.consume_batch(10)
    topic.ack(*messages[:4])
    topic.settle_batch(messages[:4])  # refused, so not counted
    topic.settle_batch(messages[4:7], extend=0)
    topic.settle(messages[7], extend=1, lease="1ms")
    eventually(lambda: topic.counts()["leased"] == 2)

    expected = {
        "dray_produced_total": 20,
        "dray_delivered_total": 10,
        "dray_acked_total": 4,
        "dray_nacked_total": 3,
        "dray_lapsed_total": 1,
        "dray_dropped_total": 0,
        "dray_corrupt_total": 0,
        "dray_ready": 14,
        "dray_leased": 2,
        "dray_delayed": 0,
        "dray_blocked": 0,
    }
    assert {name: client.metric(name, topic=topic.name) for name in expected} == expected
    assert client.metric("dray_acked_total", topic=topic.name, consumer="default") == 4


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("dray_sync_duration_seconds", {}),
        ("dray_http_request_duration_seconds", {"route": "/v1/topics/{topic}/produce"}),
    ],
)
def test_each_produce_adds_to_the_latency_histograms(client, topic, name, labels):
    topic.produce("first")
    before = client.metric(f"{name}_count", **labels)
    for number in range(10):
        topic.produce(number)

    samples = [sample for sample in client.metrics() if labels.items() <= sample.labels.items()]
    buckets = {float(s.labels["le"]): s.value for s in samples if s.name == f"{name}_bucket"}
    (count,) = (sample.value for sample in samples if sample.name == f"{name}_count")

    assert count >= before + 10
    assert buckets[math.inf] == count
    assert [buckets[bound] for bound in sorted(buckets)] == sorted(buckets.values())


def test_no_label_comes_from_a_request(broker, client):
    def send_requests_about(word):
        with broker.raw() as raw:
            for target in (f"/{word}", f"/v1/topics/{word}", f"/v1/topics/{word}/consume?{word}"):
                raw.exchange(request_bytes("GET", target, None, {"X-Dray-Client": word}))
        return set(series_of(client))

    send_requests_about("warm-up%22%0a%ff")
    assert send_requests_about("first%22%0a%ff") == send_requests_about("second%22%0a%ff")
