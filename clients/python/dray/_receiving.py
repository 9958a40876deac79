"""Leasing and settling by hand, and reading without leases."""

from datetime import datetime

from ._messages import Delivery, Message, Page
from ._operation import Operations, operation
from ._settlement import (
    HandOff,
    ack_item,
    extend_item,
    item_error,
    nack_item,
    reject_item,
    release_item,
)
from ._transport import Request, Transport
from ._wire import (
    MAX_BATCH,
    Duration,
    Json,
    encode_body,
    milliseconds,
    present,
    seconds,
    topic_path,
    unix_ms,
)


def _check_item(answer: Json) -> None:
    if error := item_error(answer["results"][0]):
        # As for a whole request, so that the tries outlast a node's restart.
        error.retry_after = 1.0 if error.status == 503 else 0.0
        raise error


async def _settle(transport: Transport, message: Delivery, item: Json) -> None:
    is_extension = item.get("action") == "extend"
    # A lease that is gone may have lapsed. A lost ack costs a redelivery, which is allowed, but
    # a hand-off's caller would take messages for produced that are not.
    ends_alike = not is_extension and "produce" not in item
    request = Request(
        "POST",
        topic_path(message.topic, "/settle"),
        encode_body({"settle": [{"receipt_handle": message.receipt_handle, **item}]}),
        is_change=not is_extension,
        done_if="lease_gone" if ends_alike else None,
        check=_check_item,
    )
    await transport.call(request)


class Receiving(Operations):
    @operation
    async def receive(
        self,
        topic: str,
        *,
        max: int = 1,
        wait: Duration = 0,
        consumer: str | None = None,
        lease: Duration | None = None,
        partition: int | None = None,
        max_per_key: int | None = None,
    ) -> list[Delivery]:
        """Leases up to `max` messages, waiting up to `wait` for the first. Settle each."""
        query = present(
            max=max,
            wait=f"{milliseconds(wait)}ms",
            consumer=consumer,
            lease=None if lease is None else f"{milliseconds(lease)}ms",
            partition=partition,
            max_per_key=max_per_key,
            encoding="base64",
        )
        request = Request("GET", topic_path(topic, "/consume"), query=query, wait=seconds(wait))
        answer = await self._transport.call(request)
        return [Delivery(fields) for fields in answer.get("messages", ())]

    @operation
    async def ack(self, message: Delivery, *hand_offs: HandOff) -> None:
        """The message is done, and any hand-offs are produced in the same write."""
        await _settle(self._transport, message, ack_item(hand_offs))

    @operation
    async def nack(
        self, message: Delivery, reason: str = "", *, delay: Duration | None = None
    ) -> None:
        """The message comes again after `delay`, or else the consumer's backoff."""
        await _settle(self._transport, message, nack_item(reason, milliseconds(delay)))

    @operation
    async def extend(self, message: Delivery, lease: Duration | None = None) -> None:
        """The lease starts again, for that long or else the consumer's length."""
        await _settle(self._transport, message, extend_item(milliseconds(lease)))

    @operation
    async def release(self, message: Delivery) -> None:
        """The message is ready again at once, and this delivery is not counted."""
        await _settle(self._transport, message, release_item())

    @operation
    async def reject(self, message: Delivery, reason: str = "") -> None:
        """The message becomes a dead letter at once."""
        await _settle(self._transport, message, reject_item(reason))

    @operation
    async def browse(
        self,
        topic: str,
        partition: int,
        *,
        offset: int | None = None,
        since: datetime | None = None,
        max: int = MAX_BATCH,
    ) -> Page:
        """One page of a partition, with no leases. `replay` reads them all."""
        query = present(
            partition=partition, offset=offset, since_ms=unix_ms(since), max=max, encoding="base64"
        )
        path = topic_path(topic, "/messages")
        answer = await self._transport.call(Request("GET", path, query=query))
        return Page([Message(fields) for fields in answer["messages"]], answer["next_offset"])
