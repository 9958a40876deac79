"""Fixtures for the end-to-end tests.

Most tests need only `topic`, `make_topic` or `client`, which share one broker. A module that sets
BROKER_FLAGS shares one that has those flags. A test that stops a broker or looks at the whole node
takes its own from `start_broker`.
"""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("harness", "wire")

from harness import BINARY, Broker  # noqa: E402
from wire import Client, Json, Topic  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def binary() -> Path:
    """The program under test."""
    if not BINARY.is_file():
        pytest.exit(f"{BINARY} does not exist: run `make`, or set DRAY_BINARY", returncode=1)
    return BINARY


@contextmanager
def running_broker(folder: Path, flags: Sequence[str] = ()) -> Iterator[Broker]:
    with closing(Broker(folder, flags)) as broker:
        broker.start()
        yield broker


@pytest.fixture(scope="session")
def shared_broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Broker]:
    with running_broker(tmp_path_factory.mktemp("shared-broker")) as broker:
        yield broker


@pytest.fixture(scope="module")
def module_broker(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Broker]:
    if flags := getattr(request.module, "BROKER_FLAGS", None):
        with running_broker(tmp_path_factory.mktemp("module-broker"), flags) as broker:
            yield broker
    else:
        yield request.getfixturevalue("shared_broker")


@pytest.fixture
def broker(module_broker: Broker) -> Iterator[Broker]:
    """The shared broker. Leave it running, and touch no topic of another test."""
    yield module_broker
    module_broker.check_alive()


@pytest.fixture
def client(broker: Broker) -> Iterator[Client]:
    with broker.client() as client:
        yield client


@pytest.fixture
def topic_name() -> str:
    """A name that no topic has."""
    return f"t-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def make_topic(client: Client, topic_name: str) -> Iterator[Callable[..., Topic]]:
    """Makes topics with the given settings on the shared broker, and deletes them afterwards."""
    topics: list[Topic] = []

    def make(**settings: Json) -> Topic:
        topics.append(client.create_topic(f"{topic_name}-{len(topics)}", **settings))
        return topics[-1]

    yield make
    for topic in topics:
        assert client.delete(topic.path).status in (204, 404)


@pytest.fixture
def topic(make_topic: Callable[..., Topic]) -> Topic:
    """A new topic with one partition, whose leases outlast any test."""
    return make_topic(partitions=1, visibility_timeout_ms=3_600_000)


@pytest.fixture
def make_broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Broker]]:
    """`make_broker(*flags, environment=, data_dir=)` is a broker that has yet to be started."""
    with ExitStack() as brokers:

        def make(*flags: str, **options: Any) -> Broker:
            folder = tmp_path_factory.mktemp("broker")
            return brokers.enter_context(closing(Broker(folder, flags, **options)))

        yield make


@pytest.fixture
def start_broker(make_broker: Callable[..., Broker]) -> Callable[..., Broker]:
    """Like `make_broker`, but the broker is ready."""

    def start(*flags: str, **options: Any) -> Broker:
        broker = make_broker(*flags, **options)
        broker.start()
        return broker

    return start


@pytest.fixture(scope="session")
def test_data() -> Path:
    """The folder that holds webhooks.jsonl."""
    folder = os.environ.get("DRAY_TEST_DATA")
    if not folder:
        pytest.skip("DRAY_TEST_DATA does not name the folder of sample data")
    return Path(folder).resolve()
