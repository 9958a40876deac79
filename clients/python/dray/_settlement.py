"""The ways in which a lease can end, as items of POST /settle."""

import inspect
from collections.abc import Sequence
from typing import Unpack

from ._errors import DrayError, error_from
from ._messages import MessageOptions, Outgoing
from ._wire import MAX_REASON_BYTES, Duration, Json, Payload, check_count, milliseconds, present


class HandOff:
    """A message that is produced in the same write as an ack, so both happen or neither."""

    def __init__(self, topic: str, payload: Payload, **options: Unpack[MessageOptions]) -> None:
        self.fields = {"topic": topic, **Outgoing(payload, **options).fields}


class Retry(Exception):  # noqa: N818 - It is a choice, not an error.
    """A handler raises it to have the message again after `delay`, or the consumer's backoff."""

    def __init__(self, reason: str = "", *, delay: Duration | None = None) -> None:
        super().__init__(reason)
        self.delay_ms = milliseconds(delay)


class Reject(Exception):  # noqa: N818 - Likewise.
    """A handler raises it, with a reason, to make the message a dead letter at once."""


def _reason(text: str) -> str | None:
    return text.encode(errors="replace")[:MAX_REASON_BYTES].decode(errors="ignore") or None


def ack_item(hand_offs: Sequence[HandOff] = ()) -> Json:
    check_count(hand_offs)
    return {"produce": [each.fields for each in hand_offs]} if hand_offs else {}


def nack_item(reason: str, delay_ms: int | None = None) -> Json:
    return present(action="nack", reason=_reason(reason), delay_ms=delay_ms)


def reject_item(reason: str) -> Json:
    return present(action="reject", reason=_reason(reason))


def release_item() -> Json:
    return {"action": "release"}


def extend_item(lease_ms: int | None) -> Json:
    return present(action="extend", lease_ms=lease_ms)


def item_for_result(result: object) -> Json:
    """For a handler that returned. It raises if that cannot count as a success."""
    if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
        raise TypeError(f"the handler returned {result!r}, so its work was never done")
    returned = result if isinstance(result, list | tuple) else [result]
    hand_offs = [each for each in returned if isinstance(each, HandOff)]
    if 0 < len(hand_offs) < len(returned):
        raise TypeError("the handler returned a list of hand-offs with something else in it")
    return ack_item(hand_offs)


def item_for_error(error: BaseException) -> Json:
    """For a handler that raised."""
    if isinstance(error, Reject):
        return reject_item(str(error))
    if isinstance(error, Retry):
        return nack_item(str(error), error.delay_ms)
    return nack_item(str(error) or type(error).__name__)


def item_error(result: Json) -> DrayError | None:
    """Why the broker refused an item, if it did."""
    if result["status"] < 300:
        return None
    return error_from(result["status"], result.get("code", ""), result.get("error", ""))
