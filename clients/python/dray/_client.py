"""The two clients. Only what cannot be written once for both is here."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from datetime import datetime
from typing import Self, Unpack

from ._admin import Admin
from ._messages import Delivery, Message
from ._pool import Pool, PoolOptions
from ._priority import Priority
from ._producing import Producing
from ._receiving import Receiving
from ._threads import run_pool
from ._transport import AsyncTransport, BlockingTransport, Options, Settings


class Client(Producing, Receiving, Admin, Priority):
    """A blocking client, which threads may share. It connects when it is first used.

    `addresses`, `user` and `password` default to DRAY_ADDR, DRAY_USER and DRAY_PASS.
    """

    _transport: BlockingTransport

    def __init__(
        self, addresses: str | Iterable[str] | None = None, **options: Unpack[Options]
    ) -> None:
        self._transport = BlockingTransport(Settings(addresses, **options))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def consume(
        self, topic: str, handler: Callable[[Delivery], object], **options: Unpack[PoolOptions]
    ) -> None:
        """Calls `handler` in threads until `stop` is set or Ctrl-C is pressed, and then drains.

        A handler that returns acks its message, with any `HandOff` or list of them that it
        returns. One that raises nacks it. See also `Retry`, `Reject` and `Delivery.cancelled`.
        """
        if inspect.iscoroutinefunction(handler):
            raise TypeError("an async handler needs an AsyncClient")
        run_pool(self._transport.settings, topic, handler, options)

    def replay(
        self,
        topic: str,
        partition: int,
        *,
        offset: int | None = None,
        since: datetime | None = None,
    ) -> Iterator[Message]:
        """Reads a partition to its end with no leases, acked messages too."""
        page = self.browse(topic, partition, offset=offset, since=since)
        while page.messages:
            yield from page.messages
            page = self.browse(topic, partition, offset=page.next_offset)


class AsyncClient(Producing, Receiving, Admin, Priority):
    """Like `Client`, with every call awaited. It belongs to one event loop."""

    _transport: AsyncTransport

    def __init__(
        self, addresses: str | Iterable[str] | None = None, **options: Unpack[Options]
    ) -> None:
        self._transport = AsyncTransport(Settings(addresses, **options))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def consume(
        self,
        topic: str,
        handler: Callable[[Delivery], Awaitable[object]],
        **options: Unpack[PoolOptions],
    ) -> None:
        """Like `Client.consume`, with a task for each handler. Cancelling it makes it drain too."""
        await Pool(self._transport, topic, handler, **options).run()

    async def replay(
        self,
        topic: str,
        partition: int,
        *,
        offset: int | None = None,
        since: datetime | None = None,
    ) -> AsyncIterator[Message]:
        """Reads a partition to its end with no leases, acked messages too."""
        page = await self.browse(topic, partition, offset=offset, since=since)
        while page.messages:
            for message in page.messages:
                yield message
            page = await self.browse(topic, partition, offset=page.next_offset)
