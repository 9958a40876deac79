"""Topics and consumers. Settings and reports have the names and units of the HTTP API."""

from contextlib import suppress
from datetime import datetime
from typing import Any, Literal

from ._errors import AlreadyExistsError, NotFoundError
from ._operation import Operations, operation
from ._transport import Request, Transport
from ._wire import MAX_BATCH, Json, encode_json, key_fields, present, segment, topic_path, unix_ms

TOPICS = "/v1/topics"


def consumer_path(topic: str, name: str) -> str:
    return topic_path(topic, f"/consumers/{segment(name)}")


async def list_all(transport: Transport, path: str, field: str, **query: object) -> list[Json]:
    """Follows the page tokens, past any empty page."""
    listed: list[Json] = []
    query["limit"] = MAX_BATCH
    while True:
        page = await transport.call(Request("GET", path, query=query))
        listed += page[field]
        if not page["next_page_token"]:
            return listed
        query["page_token"] = page["next_page_token"]


async def _get(transport: Transport, parent: str, name: str) -> Json:
    return await transport.call(Request("GET", f"{parent}/{segment(name)}"))


async def _create(transport: Transport, parent: str, name: str | None, settings: Json) -> Json:
    body = encode_json(present(name=name, **settings))
    taken = "topic_exists" if parent == TOPICS else "consumer_exists"
    created = await transport.call(Request("POST", parent, body, done_if=taken))
    return created or await _get(transport, parent, name or "")


async def _ensure(transport: Transport, parent: str, name: str, settings: Json) -> Json:
    # It looks first, so that a user who may not create can still start up.
    with suppress(NotFoundError):
        return await _get(transport, parent, name)
    with suppress(AlreadyExistsError):
        return await _create(transport, parent, name, settings)
    return await _get(transport, parent, name)


class Admin(Operations):
    @operation
    async def create_topic(self, /, name: str, **settings: Any) -> Json:
        return await _create(self._transport, TOPICS, name, settings)

    @operation
    async def ensure_topic(self, /, name: str, **settings: Any) -> Json:
        """Creates it unless it exists, in which case its settings stay as they are."""
        return await _ensure(self._transport, TOPICS, name, settings)

    @operation
    async def describe_topic(self, name: str) -> Json:
        return await _get(self._transport, TOPICS, name)

    @operation
    async def list_topics(self) -> list[Json]:
        return await list_all(self._transport, TOPICS, "topics")

    @operation
    async def alter_topic(self, /, name: str, **settings: Any) -> Json:
        return await self._transport.call(Request("PATCH", topic_path(name), encode_json(settings)))

    @operation
    async def purge_topic(self, name: str) -> None:
        await self._transport.call(Request("POST", topic_path(name, "/purge"), is_repeatable=False))

    @operation
    async def delete_topic(self, name: str) -> None:
        await self._transport.call(Request("DELETE", topic_path(name), done_if="topic_not_found"))

    @operation
    async def redrive(
        self,
        dead_letter_topic: str,
        *,
        limit: int | None = None,
        key: str | bytes | None = None,
        to: str | None = None,
    ) -> Json:
        """Sends dead letters back. The report has `moved` and `remaining`."""
        body = encode_json(present(limit=limit, to=to, **key_fields(key)))
        path = topic_path(dead_letter_topic, "/redrive")
        return await self._transport.call(Request("POST", path, body, is_repeatable=False))

    @operation
    async def create_consumer(
        self, /, topic: str, name: str | None = None, **settings: Any
    ) -> Json:
        """Without a name it is ephemeral, and the report has the one that it was given."""
        return await _create(self._transport, topic_path(topic, "/consumers"), name, settings)

    @operation
    async def ensure_consumer(self, /, topic: str, name: str, **settings: Any) -> Json:
        """Creates it unless it exists, in which case its settings stay as they are."""
        return await _ensure(self._transport, topic_path(topic, "/consumers"), name, settings)

    @operation
    async def describe_consumer(self, topic: str, name: str) -> Json:
        return await self._transport.call(Request("GET", consumer_path(topic, name)))

    @operation
    async def list_consumers(self, topic: str) -> list[Json]:
        answer = await self._transport.call(Request("GET", topic_path(topic, "/consumers")))
        return list(answer["consumers"])

    @operation
    async def alter_consumer(self, /, topic: str, name: str, **settings: Any) -> Json:
        path = consumer_path(topic, name)
        return await self._transport.call(Request("PATCH", path, encode_json(settings)))

    @operation
    async def seek(
        self, topic: str, consumer: str, start: Literal["earliest", "latest"] | datetime
    ) -> None:
        """Moves the consumer, and ends its leases."""
        body = encode_json({"start": unix_ms(start) if isinstance(start, datetime) else start})
        path = f"{consumer_path(topic, consumer)}/seek"
        await self._transport.call(Request("POST", path, body, is_repeatable=start != "latest"))

    @operation
    async def delete_consumer(self, topic: str, name: str) -> None:
        path = consumer_path(topic, name)
        await self._transport.call(Request("DELETE", path, done_if="consumer_not_found"))
