import asyncio
import inspect
from contextlib import ExitStack, closing

import pytest
from mock_broker import MockBroker

import dray
from dray import _transport


@pytest.fixture(autouse=True)
def no_defaults(monkeypatch):
    for name in ("DRAY_ADDR", "DRAY_USER", "DRAY_PASS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def make_broker():
    with ExitStack() as brokers:
        yield lambda: brokers.enter_context(closing(MockBroker()))


@pytest.fixture
def broker(make_broker):
    return make_broker()


@pytest.fixture
def pauses(monkeypatch):
    """The waits between a call's tries, which take no time."""
    asked = []

    async def sleep(_, duration):
        asked.append(duration)

    monkeypatch.setattr(_transport.BlockingTransport, "_sleep", sleep)
    monkeypatch.setattr(_transport.AsyncTransport, "_sleep", sleep)
    return asked


class Awaiting:
    """An AsyncClient that looks like a Client."""

    def __init__(self, client, runner):
        self._client = client
        self._runner = runner

    def close(self):
        self.aclose()

    def __getattr__(self, name):
        async def collect(iterator):
            return [each async for each in iterator]

        def call(*args, **options):
            result = getattr(self._client, name)(*args, **options)
            return self._runner.run(collect(result) if inspect.isasyncgen(result) else result)

        return call


@pytest.fixture(params=["sync", "asyncio"])
def connect(request, pauses):
    """Makes clients of either kind, whose calls block."""
    with ExitStack() as stack:
        runner = stack.enter_context(asyncio.Runner())

        def make(*args, **options):
            if request.param == "sync":
                return stack.enter_context(dray.Client(*args, **options))
            return stack.enter_context(
                closing(Awaiting(dray.AsyncClient(*args, **options), runner))
            )

        yield make


@pytest.fixture
def client(connect, broker):
    return connect(broker.address)
