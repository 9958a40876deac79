"""Priority queues."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

from ._admin import list_all
from ._messages import Content
from ._operation import Operations, operation
from ._transport import Request, Transport
from ._wire import (
    Duration,
    Json,
    Payload,
    base64_fields,
    check_count,
    encode_body,
    milliseconds,
    payload_bytes,
    present,
    seconds,
    segment,
)

QUEUES = "/v1/priority"
MAX_PRIORITY_BATCH = 10_000


def _path(queue: str, route: str = "") -> str:
    return f"{QUEUES}/{segment(queue)}{route}"


def _score(score: float | None) -> float | None:
    """In a request 0 means none, and a negative score means 0."""
    return -1 if score == 0 else score


@dataclass(frozen=True)
class PriorityItem:
    """A message to add, or to update if its id is there. The default score is the time."""

    id: str
    payload: Payload | None = None
    _: KW_ONLY
    score: float | None = None
    metadata: Mapping[str, str] | None = None
    description: str | None = None
    ttl: Duration | None = None
    rescore: bool = False

    def fields(self) -> Json:
        payload = self.payload
        return present(
            id=self.id,
            **({} if payload is None else base64_fields("payload", payload_bytes(payload))),
            score=_score(self.score),
            metadata=dict(self.metadata) if self.metadata else None,
            description=self.description,
            ttl_ms=milliseconds(self.ttl),
            rescore=self.rescore or None,
        )


@dataclass(frozen=True)
class PriorityOutcome:
    """What an ack or a nack does with a pulled message."""

    id: str
    _: KW_ONLY
    score: float | None = None
    lock: Duration | None = None
    remove: bool = False
    breakpoint: str | None = None
    reason: str | None = None

    def fields(self) -> Json:
        return present(
            id=self.id,
            score=_score(self.score),
            lock_ms=milliseconds(self.lock),
            remove=self.remove or None,
            breakpoint=self.breakpoint,
            reason=self.reason,
        )


class PriorityMessage(Content):
    """A pull leaves out `description`, `rank`, `until_ms` and `expires_at_ms`."""

    def __init__(self, fields: Json) -> None:
        super().__init__(fields)
        self.id: str = fields["id"]
        self.score: float = fields["score"]
        self.metadata: dict[str, str] = fields["metadata"]
        self.breakpoint: str = fields["breakpoint"]
        self.diagnostics: dict[str, int] = fields["diagnostics"]
        self.state: str = fields.get("state", "pulled")
        self.description: str | None = fields.get("description")
        self.rank: float | None = fields.get("rank")
        self.until_ms: int | None = fields.get("until_ms")
        self.expires_at_ms: int | None = fields.get("expires_at_ms")

    def __repr__(self) -> str:
        return f"<PriorityMessage {self.id!r} at {self.score}>"


def _batch(path: str, field: str, items: Sequence[object], is_repeatable: bool = True) -> Request:
    check_count(items, MAX_PRIORITY_BATCH)
    return Request("POST", path, encode_body({field: items}), is_repeatable=is_repeatable)


async def _put_back(
    transport: Transport, path: str, given: Sequence[PriorityOutcome | str]
) -> list[bool]:
    if not given:
        return []
    outcomes = [PriorityOutcome(each) if isinstance(each, str) else each for each in given]
    # There is no receipt, so a repeat could settle the pull of the next worker.
    is_repeatable = all(outcome.remove for outcome in outcomes)
    items = [outcome.fields() for outcome in outcomes]
    answer = await transport.call(_batch(path, "messages", items, is_repeatable))
    return [result["success"] for result in answer["results"]]


class Priority(Operations):
    @operation
    async def priority_add(self, queue: str, *items: PriorityItem) -> Json:
        """The report has `created` and `updated`."""
        if not items:
            return {"created": 0, "updated": 0}
        fields = [item.fields() for item in items]
        return await self._transport.call(_batch(_path(queue, "/add"), "messages", fields))

    @operation
    async def priority_pull(
        self,
        queue: str,
        *,
        max: int = 1,
        wait: Duration = 0,
        lease: Duration | None = None,
        min_score: float | None = None,
        max_score: float | None = None,
    ) -> list[PriorityMessage]:
        """Takes the waiting messages of lowest rank."""
        options = present(
            max=max,
            wait_ms=milliseconds(wait),
            lease_ms=milliseconds(lease),
            min_score=min_score,
            max_score=_score(max_score),
            encoding="base64",
        )
        request = Request(
            "POST", _path(queue, "/pull"), encode_body(options), wait=seconds(wait), is_change=False
        )
        return [PriorityMessage(each) for each in (await self._transport.call(request))["messages"]]

    @operation
    async def priority_ack(self, queue: str, *outcomes: PriorityOutcome | str) -> list[bool]:
        """Puts messages back, by id or by outcome. Says of each whether it was pulled."""
        return await _put_back(self._transport, _path(queue, "/ack"), outcomes)

    @operation
    async def priority_nack(self, queue: str, *outcomes: PriorityOutcome | str) -> list[bool]:
        """Like `priority_ack`, but they count as failed, and their default score is 0."""
        return await _put_back(self._transport, _path(queue, "/nack"), outcomes)

    @operation
    async def priority_remove(self, queue: str, *ids: str) -> int:
        """Returns how many the last try found."""
        if not ids:
            return 0
        answer = await self._transport.call(_batch(_path(queue, "/remove"), "ids", ids))
        return int(answer["removed"])

    @operation
    async def priority_get(self, queue: str, id: str) -> PriorityMessage:
        path = _path(queue, f"/messages/{segment(id)}")
        return PriorityMessage(
            await self._transport.call(Request("GET", path, query={"encoding": "base64"}))
        )

    @operation
    async def priority_peek(
        self,
        queue: str,
        *,
        max: int | None = None,
        min_score: float | None = None,
        max_score: float | None = None,
    ) -> list[PriorityMessage]:
        """Shows the waiting messages by rank, and takes none."""
        query = present(
            max=max, min_score=min_score, max_score=_score(max_score), encoding="base64"
        )
        answer = await self._transport.call(Request("GET", _path(queue, "/messages"), query=query))
        return [PriorityMessage(each) for each in answer["messages"]]

    @operation
    async def priority_describe(self, queue: str) -> Json:
        return await self._transport.call(Request("GET", _path(queue)))

    @operation
    async def priority_list(self, prefix: str | None = None) -> list[Json]:
        return await list_all(self._transport, QUEUES, "queues", prefix=prefix)

    @operation
    async def priority_limit(self, queue: str, max_elements: int) -> Json:
        """0 takes the limit away."""
        body = encode_body({"max_elements": max_elements})
        return await self._transport.call(Request("PATCH", _path(queue), body))

    @operation
    async def priority_delete(self, queue: str) -> None:
        await self._transport.call(Request("DELETE", _path(queue), is_repeatable=False))
