"""What can be seen of a broker from outside: its polls, events, memory, descriptors and files."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from harness import Broker, eventually
from wire import KIB, Json, RawConnection, Topic, request_bytes

SYSTEM_TOPIC_IDS = ("0000000000000001", "0000000000000002")


def await_polls(topic: Topic, count: int) -> None:
    """Waits until the whole node has exactly `count` polls waiting."""
    eventually(lambda: topic.client.metric("dray_waiting_polls") == count)


def open_poll(broker: Broker, topic: Topic, **query: object) -> RawConnection:
    """Starts the longest poll that the broker allows, and returns once it is waiting."""
    waiting = int(topic.client.metric("dray_waiting_polls"))
    poll = broker.raw()
    target = f"{topic.path}/consume?{urlencode({'wait': '1h', **query})}"
    poll.send(request_bytes("GET", target, headers=topic.client.headers))
    await_polls(topic, waiting + 1)
    return poll


def await_copies(parent: Topic, *children: Topic) -> None:
    """Waits until the children have all that the parent has for them."""
    eventually(lambda: all(parent.link(child)["lag_messages"] == 0 for child in children))


def events_about(topic: Topic) -> list[Json]:
    events = (message["payload"] for message in topic.client.topic("_events").stored())
    return [event for event in events if event["topic"] == topic.name]


def oldest_offset(topic: Topic) -> int:
    return int(topic.details()["partition_stats"][0]["oldest_offset"])


def peak_memory_bytes(broker: Broker) -> int:
    status = Path(f"/proc/{broker.process.pid}/status").read_text()
    (kibibytes,) = re.findall(r"VmHWM:\s+(\d+) kB", status)
    return int(kibibytes) * KIB


def open_descriptors(broker: Broker) -> list[str]:
    """What each descriptor leads to."""
    targets = []
    for descriptor in Path(f"/proc/{broker.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(str(descriptor.readlink()))
    return targets


def segment_files(broker: Broker) -> list[Path]:
    """Those of every topic but the system topics."""
    paths = (broker.data_dir / "segments").iterdir()
    return sorted(path for path in paths if not path.name.startswith(SYSTEM_TOPIC_IDS))


def segment_bytes(broker: Broker) -> int:
    total = 0
    for path in segment_files(broker):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total
