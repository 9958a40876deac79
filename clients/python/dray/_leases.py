"""The leases that a pool holds, and the requests that take, extend and settle them.

Three requests can be under way at once, so that none waits behind another:

- an *exchange* settles what is finished, and fetches what is ready without waiting;
- a *poll* waits for messages, and settles nothing;
- a *renewal* extends the leases that are due.

Every consume and extension names the lease's length, so only this machine's clock is needed.
"""

import asyncio
import random
import time
from collections import deque
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, Protocol

from ._errors import (
    DrayError,
    InvalidRequestError,
    LeaseLostError,
    UnavailableError,
    error_from,
    outcome_unknown,
)
from ._messages import Delivery
from ._settlement import extend_item, item_error, nack_item
from ._transport import Request, Transport, backoff
from ._wire import MAX_BATCH, MAX_BODY_BYTES, Json, encode_body, encode_json, topic_path

POLL_WAIT_S = 10
# For a broker that is set to shorten every wait to nothing.
SHORTEST_EMPTY_POLL_S = 0.05
SHORTEST_RENEWAL_TIMEOUT_S = 1.0
# It leaves room for the rest of a body.
MAX_ITEMS_BYTES = MAX_BODY_BYTES - 4096
# An answer's `consume_error` has a code but no status.
_LASTING_CONSUME_ERRORS = {
    "invalid_request": 400,
    "forbidden": 403,
    "consumer_not_found": 404,
    "topic_not_found": 404,
}


@dataclass
class Settlement:
    item: Json
    encoded: bytes
    is_last_resort: bool
    send_at: float = 0.0
    failures: int = 0
    uncertain: bool = False
    goes_alone: bool = False


@dataclass(eq=False)
class Lease:
    message: Delivery
    taken_at: float
    renew_at: float
    ends_at: float
    is_finished: bool = False
    is_given_up: bool = False
    """Under SQS's rules, an extension that came after its nack would lease the message again."""


Finished = tuple[Lease, Settlement]


class Holder(Protocol):
    def take(self, lease: Lease) -> None: ...
    def lose(self, lease: Lease) -> None: ...
    def report(self, error: Exception, message: Delivery | None = None) -> None: ...
    def fail(self, error: BaseException) -> None: ...
    def wake(self) -> None: ...


class Leases:
    def __init__(
        self, transport: Transport, topic: str, consume: Json, lease_ms: int, holder: Holder
    ) -> None:
        self.length = lease_ms / 1000
        self.held: set[Lease] = set()
        self._transport = transport
        self._path = topic_path(topic, "/settle")
        self._consume = {**consume, "lease_ms": lease_ms, "encoding": "base64"}
        self._extension = extend_item(lease_ms)
        self._holder = holder
        self._finished: deque[Finished] = deque()
        self._postponed: list[Finished] = []
        self._renewing: set[Lease] = set()
        self._requests: dict[str, asyncio.Task[None]] = {}
        self._fetch_at = 0.0
        self._fetch_failures = 0

    @property
    def is_idle(self) -> bool:
        return not self.held and not self._requests.keys() & {"exchange", "poll"}

    def finish(self, lease: Lease, item: Json) -> None:
        """Queues a settlement, unless the lease is lost or has one. Raises if it cannot be sent."""
        if lease in self.held and not lease.is_finished:
            self._queue(lease, item)

    def advance(self, room: int) -> None:
        """Sends what can be sent, when the holder could soon start `room` more messages."""
        if "exchange" in self._requests:
            return
        may_fetch = "poll" not in self._requests and time.monotonic() >= self._fetch_at
        # A broker that takes no settlements must not make them pile up.
        room = min(room, MAX_BATCH - len(self._postponed)) if may_fetch else 0
        if self._finished:
            batch = self._take_finished()
            # A fetch that is refused takes the settlements with it.
            room = 0 if self._fetch_failures or batch[0][1].goes_alone else room
            self._start("exchange", self._exchange(batch, room, wait=0))
        elif room > 0:
            self._start("poll", self._exchange([], room, wait=POLL_WAIT_S))

    def tick(self) -> None:
        """Does what has fallen due."""
        now = time.monotonic()
        for lease in [each for each in self.held if each.ends_at <= now and not each.is_finished]:
            self._lose(lease, LeaseLostError("the lease could not be extended", "lease_gone"))
        self._resume_postponed(now)
        # Those that are nearly due share the request.
        soon = now + self.length / 6
        due = [each for each in self.held if each.renew_at <= soon and not each.is_given_up]
        if "renewal" not in self._requests and any(each.renew_at <= now for each in due):
            due = sorted(due, key=lambda each: each.ends_at)[:MAX_BATCH]
            self._renewing = set(due)
            self._start("renewal", self._renew(due))

    def end_poll(self) -> None:
        """A poll whose client leaves takes no message."""
        if "poll" in self._requests:
            self._requests["poll"].cancel()

    def abandon(self) -> list[asyncio.Task[None]]:
        """Cancels the requests, and returns them."""
        for request in self._requests.values():
            request.cancel()
        return list(self._requests.values())

    def _start(self, name: str, request: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            del self._requests[name]
            if not task.cancelled() and (error := task.exception()):
                self._holder.fail(error)
            self._holder.wake()

        self._requests[name] = asyncio.create_task(request)
        self._requests[name].add_done_callback(ended)

    def _lose(self, lease: Lease, error: DrayError) -> None:
        self.held.discard(lease)
        self._holder.lose(lease)
        self._holder.report(error, lease.message)

    def _complain(self, error: DrayError) -> None:
        """About a whole request."""
        if isinstance(error, UnavailableError):
            self._holder.report(error)
        else:
            self._holder.fail(error)

    # Settling and fetching

    def _queue(self, lease: Lease, item: Json, is_last_resort: bool = False) -> None:
        encoded = encode_body({"receipt_handle": lease.message.receipt_handle, **item})
        lease.is_finished = True
        lease.is_given_up = "action" in item
        must_wait = lease.is_given_up and lease in self._renewing
        queue = self._postponed if must_wait else self._finished
        queue.append((lease, Settlement(item, encoded, is_last_resort)))

    def _take_finished(self) -> list[Finished]:
        """As many as one request may hold."""
        batch: list[Finished] = []
        count = size = 0
        while self._finished:
            settlement = self._finished[0][1]
            count += 1 + len(settlement.item.get("produce", ()))
            size += 1 + len(settlement.encoded)
            is_full = count > MAX_BATCH or size > MAX_ITEMS_BYTES
            if batch and (is_full or settlement.goes_alone or batch[0][1].goes_alone):
                break
            batch.append(self._finished.popleft())
        return batch

    def _request(self, batch: list[Finished], room: int, wait: int) -> Request:
        members = []
        if batch:
            members.append(b'"settle":[%b]' % b",".join(each.encoded for _, each in batch))
        if room > 0:
            consume = {**self._consume, "max": room, "wait_ms": wait * 1000}
            members.append(b'"consume":%b' % encode_json(consume))
        return Request("POST", self._path, b"{%b}" % b",".join(members), wait=wait)

    async def _exchange(self, batch: list[Finished], room: int, wait: int) -> None:
        began = time.monotonic()
        tried: set[str] = set()
        try:
            answer = await self._transport.try_once(self._request(batch, room, wait), tried)
        except DrayError as error:
            self._exchange_failed(batch, room > 0, error, tried)
            return
        for finished, result in zip(batch, answer.get("results", ()), strict=True):
            self._settled(finished, item_error(result))
        if failure := answer.get("consume_error"):
            status = _LASTING_CONSUME_ERRORS.get(failure["code"], 503)
            self._fetch_failed(error_from(status, failure["code"], failure["error"]), tried)
        elif room > 0:
            self._fetched(answer["messages"])
            if wait and not answer["messages"]:
                self._fetch_at = began + SHORTEST_EMPTY_POLL_S

    def _fetched(self, messages: list[Json]) -> None:
        self._fetch_failures = 0
        now = time.monotonic()
        for fields in messages:
            lease = Lease(Delivery(fields), now, now + self.length / 3, now + self.length)
            self.held.add(lease)
            self._holder.take(lease)

    def _fetch_failed(self, error: DrayError, tried: set[str]) -> None:
        self._fetch_failures += 1
        pause = self._transport.pause(error, self._fetch_failures, tried)
        self._fetch_at = time.monotonic() + pause
        self._complain(error)

    def _exchange_failed(
        self, batch: list[Finished], was_fetching: bool, error: DrayError, tried: set[str]
    ) -> None:
        if batch and isinstance(error, InvalidRequestError):
            self._find_culprit(batch, error)
            return
        if was_fetching:
            self._fetch_failed(error, tried)
        else:
            self._complain(error)
        if isinstance(error, UnavailableError):
            failures = 1 + max((each.failures for _, each in batch), default=0)
            self._postpone(batch, error, self._transport.pause(error, failures, tried))
        elif was_fetching:
            # The pool is now stopping, and the refusal may have been of the fetch alone.
            self._finished += batch
        else:
            self.held -= {lease for lease, _ in batch}

    def _find_culprit(self, batch: list[Finished], error: DrayError) -> None:
        """One bad item fails its whole request, so each gets a request of its own."""
        if batch[0][1].goes_alone:
            self._settled(batch[0], error)
            return
        for _, settlement in batch:
            settlement.goes_alone = True
        self._finished += batch

    def _settled(self, finished: Finished, error: DrayError | None) -> None:
        lease, settlement = finished
        is_hand_off = "produce" in settlement.item
        if isinstance(error, UnavailableError):
            self._postpone([finished], error, backoff(settlement.failures + 1))
        elif isinstance(error, LeaseLostError) and settlement.uncertain:
            self.held.discard(lease)
            error = outcome_unknown(error) if is_hand_off else None
        elif error is None or isinstance(error, LeaseLostError) or settlement.is_last_resort:
            self.held.discard(lease)
        else:
            # A refused item keeps its lease, and counts as a failure of the handler.
            self._queue(lease, nack_item(str(error)), is_last_resort=True)
        if error:
            self._holder.report(error, lease.message)

    def _postpone(self, batch: list[Finished], error: DrayError, pause: float) -> None:
        for _, settlement in batch:
            settlement.failures += 1
            settlement.uncertain |= error.uncertain
            settlement.send_at = time.monotonic() + pause
        self._postponed += batch

    def _resume_postponed(self, now: float) -> None:
        postponed, self._postponed = self._postponed, []
        for lease, settlement in postponed:
            if lease.ends_at <= now:
                error = LeaseLostError("the lease ended before it could be settled", "lease_gone")
                self._lose(lease, outcome_unknown(error) if settlement.uncertain else error)
            elif settlement.send_at <= now and not (lease.is_given_up and lease in self._renewing):
                self._finished.append((lease, settlement))
            else:
                self._postponed.append((lease, settlement))

    # Extending

    async def _renew(self, leases: list[Lease]) -> None:
        began = time.monotonic()
        items = [{"receipt_handle": e.message.receipt_handle, **self._extension} for e in leases]
        request = Request("POST", self._path, encode_json({"settle": items}))
        # A node that hangs must leave time to ask another.
        timeout = max(self.length / 3, SHORTEST_RENEWAL_TIMEOUT_S)
        try:
            answer = await self._transport.try_once(
                request, set(), min(timeout, self._transport.settings.timeout)
            )
        except DrayError as error:
            self._complain(error)
        else:
            for lease, result in zip(leases, answer["results"], strict=True):
                self._renewed(lease, item_error(result), began)
        self._renewing.clear()
        # For those that failed.
        again_at = time.monotonic() + self.length / 12 * random.uniform(0.5, 1)
        for lease in leases:
            lease.renew_at = max(lease.renew_at, again_at)

    def _renewed(self, lease: Lease, error: DrayError | None, sent_at: float) -> None:
        if error is None:
            lease.renew_at = sent_at + self.length / 3
            lease.ends_at = sent_at + self.length
        elif lease.is_finished or lease not in self.held:
            pass  # Its settlement may have got there first, and has a result of its own.
        elif isinstance(error, LeaseLostError):
            self._lose(lease, error)
        else:
            self._holder.report(error, lease.message)
