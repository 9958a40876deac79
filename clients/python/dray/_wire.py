"""How values are written in the HTTP API, and its limits."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from math import ceil
from typing import Any
from urllib.parse import quote

from ._errors import InvalidRequestError, TooLargeError

Json = dict[str, Any]
Duration = float | timedelta
"""A number is seconds."""
Payload = bytes | bytearray | memoryview | str | Mapping[str, Any] | list[Any]
"""Bytes are sent as they are, text as UTF-8, and a mapping or a list as JSON."""

MAX_BATCH = 1000
MAX_BODY_BYTES = 16 << 20
MAX_PAYLOAD_BYTES = 1 << 20
MAX_REASON_BYTES = 1024

_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def encode_json(value: object) -> bytes:
    return _encoder.encode(value).encode()


def encode_body(value: object) -> bytes:
    body = encode_json(value)
    if len(body) > MAX_BODY_BYTES:
        message = f"the request has {len(body)} bytes once encoded; the limit is {MAX_BODY_BYTES}"
        raise TooLargeError(message, "too_large")
    return body


def check_count(items: Sequence[object], limit: int = MAX_BATCH) -> None:
    if len(items) > limit:
        message = f"the request has {len(items)} messages; the limit is {limit}"
        raise InvalidRequestError(message, "invalid_request")


def present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def payload_bytes(payload: Payload) -> bytes:
    if isinstance(payload, bytes | bytearray | memoryview):
        data = bytes(payload)
    elif isinstance(payload, str):
        data = payload.encode()
    elif isinstance(payload, Mapping | list):
        data = encode_json(payload if isinstance(payload, list) else dict(payload))
    else:
        raise TypeError(f"a payload is bytes, text, a mapping or a list, not {type(payload)}")
    if len(data) > MAX_PAYLOAD_BYTES:
        message = f"the payload has {len(data)} bytes; the limit is {MAX_PAYLOAD_BYTES}"
        raise TooLargeError(message, "too_large")
    return data


def base64_fields(name: str, data: bytes) -> Json:
    return {name: b64encode(data).decode(), f"{name}_encoding": "base64"}


def key_fields(key: str | bytes | None) -> Json:
    return base64_fields("key", key) if isinstance(key, bytes) else present(key=key)


def text_or_bytes(fields: Json, name: str) -> str | bytes | None:
    """A key or an id, which comes as base64 only if it is not UTF-8."""
    return b64decode(fields[name]) if f"{name}_encoding" in fields else fields.get(name)


def seconds(duration: Duration) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def milliseconds(duration: Duration | None) -> int | None:
    """Rounded up, since 0 often means "none"."""
    return None if duration is None else ceil(round(seconds(duration) * 1000, 6))


def unix_ms(moment: datetime | None) -> int | None:
    return None if moment is None else round(moment.timestamp() * 1000)


def segment(name: str) -> str:
    """A name as one segment of a path."""
    if not name:
        raise InvalidRequestError("a name or an id cannot be empty", "invalid_request")
    # httpx would resolve "." and "..", and so ask for something else.
    return "%2E" * len(name) if name in (".", "..") else quote(name, safe="")


def topic_path(topic: str, route: str = "") -> str:
    return f"/v1/topics/{segment(topic)}{route}"
