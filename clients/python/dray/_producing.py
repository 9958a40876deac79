"""Producing, and scheduled messages."""

import random
import secrets
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Unpack

from ._errors import DrayError
from ._messages import Message, MessageOptions, Outgoing, Produced
from ._operation import Operations, operation
from ._transport import Request, Transport
from ._wire import (
    Duration,
    Json,
    Payload,
    check_count,
    encode_body,
    milliseconds,
    payload_bytes,
    segment,
    topic_path,
    unix_ms,
)


def _is_movable(message: Json) -> bool:
    """Whether nothing but an automatic id would tie it to a partition."""
    return not ("id" in message or "partition" in message or message.get("key"))


async def _live_partition(transport: Transport, topic: str) -> int | None:
    """Draws one whose owner is up. If it learns of none, new ids must find one by chance."""
    try:
        described = await transport.try_once(Request("GET", topic_path(topic)), set())
    except DrayError:
        return None
    live = [each["index"] for each in described["partition_stats"] if each["status"] == "ok"]
    return random.choice(live) if live else None


async def _produce(transport: Transport, topic: str, messages: list[Json]) -> Produced:
    check_count(messages)
    if not messages:
        return Produced(0, [])
    is_automatic = transport.settings.automatic_ids

    def encode(partition: int | None = None) -> bytes:
        if not is_automatic:
            return encode_body({"messages": messages})
        named = [{"id": secrets.token_urlsafe(16), **message} for message in messages]
        if partition is not None:
            for copy, message in zip(named, messages, strict=True):
                if _is_movable(message):
                    copy["partition"] = partition
        return encode_body({"messages": named})

    async def avoid_owner(error: DrayError) -> bytes | None:
        if is_automatic and error.code == "owner_down" and any(map(_is_movable, messages)):
            return encode(await _live_partition(transport, topic))
        return None

    answer = await transport.call(
        Request(
            "POST",
            topic_path(topic, "/produce/batch"),
            encode(),
            is_repeatable=is_automatic or all("id" in message for message in messages),
            revise=avoid_owner,
        )
    )
    # A repeat of an automatic id is only this call's own earlier try.
    duplicates = [index for index in answer.get("duplicates", ()) if "id" in messages[index]]
    return Produced(answer["accepted"], duplicates)


def _scheduled_path(topic: str, id: str) -> str:
    return topic_path(topic, f"/scheduled/{segment(id)}")


def _duration_text(duration: Duration | None) -> str | None:
    return None if duration is None else f"{milliseconds(duration)}ms"


class Producing(Operations):
    @operation
    async def produce(
        self, topic: str, payload: Payload, **options: Unpack[MessageOptions]
    ) -> Produced:
        """Stores one message, and returns once it is on disk."""
        # Only a batch carries every header unchanged.
        return await _produce(self._transport, topic, [Outgoing(payload, **options).fields])

    @operation
    async def produce_batch(self, topic: str, messages: Iterable[Outgoing | Payload]) -> Produced:
        """Stores up to 1,000 messages, of up to 16 MiB in base64, with one request."""
        if isinstance(messages, str | bytes | Mapping):
            raise TypeError("a batch is a list of messages, not one payload")
        outgoing = (each if isinstance(each, Outgoing) else Outgoing(each) for each in messages)
        return await _produce(self._transport, topic, [each.fields for each in outgoing])

    @operation
    async def schedule(
        self,
        topic: str,
        id: str,
        payload: Payload,
        *,
        key: str | bytes | None = None,
        delay: Duration | None = None,
        deliver_at: datetime | None = None,
        ttl: Duration | None = None,
    ) -> None:
        """Stores a delayed message in place of any that waits under that id and key."""
        query = {
            "key": key,
            "delay": _duration_text(delay),
            "deliver_at_ms": unix_ms(deliver_at),
            "ttl": _duration_text(ttl),
        }
        path = _scheduled_path(topic, id)
        await self._transport.call(Request("PUT", path, payload_bytes(payload), query))

    @operation
    async def get_scheduled(
        self, topic: str, id: str, *, key: str | bytes | None = None
    ) -> Message:
        """Raises NotFoundError once it is due."""
        query = {"key": key, "encoding": "base64"}
        return Message(
            await self._transport.call(Request("GET", _scheduled_path(topic, id), query=query))
        )

    @operation
    async def cancel_scheduled(
        self, topic: str, id: str, *, key: str | bytes | None = None
    ) -> None:
        """Raises NotFoundError once it is due."""
        path = _scheduled_path(topic, id)
        await self._transport.call(Request("DELETE", path, query={"key": key}, done_if="not_found"))
