"""The load generator's figures count only if its checks can fail."""

import json
import subprocess

import pytest
from harness import eventually
from wire import PATIENCE_S, request_bytes


@pytest.fixture
def load(binary, broker, topic):
    """Runs a workload on `topic`. Keyword arguments become flags."""

    def run(workload, **flags):
        flags = {"port": broker.port, "topic": topic.name, "seconds": PATIENCE_S, **flags}
        command = [binary.parent / "bench" / "dray_load", workload]
        command += [f"--{name}={value}" for name, value in flags.items()]
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)

    return run


def report_of(run):
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def failure_of(run):
    assert (run.returncode, run.stdout) == (1, "")
    return run.stderr


@pytest.mark.parametrize("batch", [1, 30])
def test_a_cycle_reports_what_it_produced_and_acked(load, topic, batch):
    report = report_of(load("cycle", connections=4, batch=batch, count=500))

    assert report["messages"] == 500
    assert 0 < report["p50_us"] <= report["p99_us"] <= report["max_us"]
    details = topic.details()
    assert details["partition_stats"][0]["high_watermark"] == 500
    assert (details["counts"]["ready"], details["counts"]["leased"]) == (0, 0)


def test_a_cycle_fails_when_a_message_goes_missing(load, broker, client, topic):
    with broker.raw() as thief:
        thief.send(request_bytes("GET", f"{topic.path}/consume?wait=10s"))
        eventually(lambda: client.metric("dray_waiting_polls") > 0)
        run = load("cycle", connections=4, count=4, patience=3)
        taken = int(thief.receive().expect(200)["payload"]["seq"])

    assert f"1 of 4 messages never arrived; the first is number {taken}" in failure_of(run)


def test_a_drain_finds_every_message_of_a_fill(load, topic):
    report_of(load("fill", connections=3, batch=40, count=1000))

    assert report_of(load("drain", connections=3, batch=70, count=1000))["messages"] == 1000
    assert topic.consume() is None


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ((b"", b""), "message 0 arrived twice"),
        ((b"order", b"odder"), "arrived altered"),
        ((b'"seq":"0', b'"seq":"1'), "never sent"),
    ],
)
def test_a_drain_fails_on_a_message_that_should_not_be_there(load, topic, change, complaint):
    report_of(load("fill", count=2))
    first = topic.consume(partition=0, offset=0)["payload"]
    topic.produce(json.dumps(first, separators=(",", ":")).encode().replace(*change))

    assert complaint in failure_of(load("drain", batch=10, count=2))


def test_a_refused_produce_fails_the_run(load, topic):
    topic.alter(retention_policy="acked", retention_bytes=1024 * 1024)

    assert "HTTP/1.1 507" in failure_of(load("fill", batch=1000, count=100_000))


def test_payloads_come_from_a_file_however_it_was_saved(load, topic, tmp_path):
    path = tmp_path / "payloads.jsonl"
    path.write_bytes(b'\xef\xbb\xbf{"payload":"a"}\r\n\r\n{ }\r\n{"receipt_handle":"b"}')

    report_of(load("cycle", batch=3, count=3, payloads=path))

    assert [topic.consume(partition=0, offset=offset)["payload"] for offset in range(3)] == [
        {"seq": "0000000000", "payload": "a"},
        {"seq": "0000000001"},
        {"seq": "0000000002", "receipt_handle": "b"},
    ]
