"""Messages on their way to a topic, and on their way back."""

import json
import threading
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypedDict, Unpack

from ._wire import (
    Duration,
    Json,
    Payload,
    base64_fields,
    key_fields,
    milliseconds,
    payload_bytes,
    present,
    text_or_bytes,
    unix_ms,
)


class MessageOptions(TypedDict, total=False):
    key: str | bytes | None
    id: str | None
    partition: int | None
    headers: Mapping[str, str] | None
    delay: Duration | None
    deliver_at: datetime | None
    ttl: Duration | None


def _fields(
    payload: Payload,
    *,
    key: str | bytes | None = None,
    id: str | None = None,
    partition: int | None = None,
    headers: Mapping[str, str] | None = None,
    delay: Duration | None = None,
    deliver_at: datetime | None = None,
    ttl: Duration | None = None,
) -> Json:
    fields = base64_fields("payload", payload_bytes(payload))
    return fields | present(
        **key_fields(key),
        id=id or None,
        partition=partition,
        headers=dict(headers) if headers else None,
        delay_ms=milliseconds(delay),
        deliver_at_ms=unix_ms(deliver_at),
        ttl_ms=milliseconds(ttl),
    )


class Outgoing:
    """A message of a batch, with the options of `produce`."""

    def __init__(self, payload: Payload, **options: Unpack[MessageOptions]) -> None:
        self.fields = _fields(payload, **options)


@dataclass(frozen=True)
class Produced:
    accepted: int
    duplicates: list[int]
    """The indexes of the messages whose own ids the topic had already seen."""

    @property
    def duplicate(self) -> bool:
        return bool(self.duplicates)


class Content:
    """`payload` is the exact bytes that were sent."""

    def __init__(self, fields: Json) -> None:
        self.payload = b64decode(fields.get("payload", ""))

    @property
    def text(self) -> str:
        return self.payload.decode()

    def json(self) -> Any:
        return json.loads(self.payload)


class Message(Content):
    """A stored message. Its `key` and its `id` are bytes only if they are not UTF-8.

    A scheduled message has a `deliver_at` in place of `stored_at`, and -1 as its `offset`.
    """

    def __init__(self, fields: Json) -> None:
        super().__init__(fields)
        self.topic: str = fields["topic"]
        self.partition: int = fields["partition"]
        self.offset: int = fields.get("offset", -1)
        self.key = text_or_bytes(fields, "key")
        self.id = text_or_bytes(fields, "id")
        self.headers: dict[str, str] = fields.get("headers", {})
        self.header_types: dict[str, str] = fields.get("header_types", {})
        self.stored_at = _moment(fields.get("timestamp_ms"))
        self.deliver_at = _moment(fields.get("deliver_at_ms"))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.topic} {self.partition}:{self.offset}>"


class Delivery(Message):
    """A leased message. `deliveries` is 1 the first time.

    A pool sets `cancelled` once the lease is lost or its grace is over: the handler should end.
    """

    def __init__(self, fields: Json) -> None:
        super().__init__(fields)
        self.receipt_handle: str = fields["receipt_handle"]
        self.deliveries: int = fields["deliveries"]
        self.cancelled = threading.Event()


@dataclass(frozen=True)
class Page:
    messages: list[Message]
    next_offset: int


def _moment(time_ms: int | None) -> datetime | None:
    return None if time_ms is None else datetime.fromtimestamp(time_ms / 1000, UTC)
