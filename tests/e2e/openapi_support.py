"""Holds the server's answers against the OpenAPI description that it serves."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jsonschema_rs
import pytest
from harness import Broker
from wire import Client, Json, Response


def resolve(document: Json, node: Json) -> Json:
    if "$ref" not in node:
        return node
    _, _, kind, name = node["$ref"].split("/")
    return document["components"][kind][name]


def closed(document: Json) -> Json:
    """A copy whose objects admit no field that they do not list. The published ones must, so that
    a later release can add some; but a field that this release sends has to be described."""

    def members(schema: Json) -> Iterator[Json]:
        if "allOf" not in schema:
            yield schema
        for part in schema.get("allOf", ()):
            yield from members(resolve(document, part))

    def close(schema: Json) -> Json:
        parts = [part for part in members(schema) if "properties" in part]
        if not parts:
            return schema
        return {
            "type": "object",
            "properties": {
                name: each for part in parts for name, each in part["properties"].items()
            },
            "required": [name for part in parts for name in part.get("required", ())],
            "additionalProperties": False,
        }

    schemas = {name: close(each) for name, each in document["components"]["schemas"].items()}
    return {**document, "components": {**document["components"], "schemas": schemas}}


@dataclass
class Operation:
    document: Json
    method: str
    path: str

    @property
    def fields(self) -> Json:
        return self.document["paths"][self.path][self.method.lower()]

    @property
    def id(self) -> str:
        return self.fields["operationId"]

    def serves(self, method: str, target: str) -> bool:
        return method == self.method and bool(self._pattern.fullmatch(target.partition("?")[0]))

    def check(self, response: Response) -> None:
        declared = self.fields["responses"].get(str(response.status))
        assert declared, f"{self.id} does not declare {response!r}"
        content = resolve(self.document, declared).get("content", {})
        media_type = response.headers.get("Content-Type", "").partition(";")[0]
        assert media_type in (content or [""]), f"{self.id} does not declare {media_type!r}"
        if media_type == "application/json":
            schema = {**content[media_type]["schema"], "components": self.document["components"]}
            jsonschema_rs.validate(schema, response.json(), validate_formats=True)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"{\w+}", "[^/]+", self.path))


def operations(document: Json) -> list[Operation]:
    return [
        Operation(document, method.upper(), path)
        for path, item in document["paths"].items()
        for method in item
        if method != "parameters"
    ]


@pytest.fixture(autouse=True)
def described_answers(shared_broker: Broker, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Checks every answer that a Client gets, in a module that imports this. It is for tests that
    reach what generated requests cannot: remotes, children, and a cluster in trouble."""
    with shared_broker.client() as reader:
        known = operations(closed(reader.get("/openapi.json").expect(200)))
    send = Client.request
    mismatches: list[str] = []  # A failed assertion would mean "not yet" to `eventually`.

    def request(client: Client, method: str, path: str, *rest: Any, **options: Any) -> Response:
        response = send(client, method, path, *rest, **options)
        for operation in (each for each in known if each.serves(method, path)):
            try:
                operation.check(response)
            except (AssertionError, jsonschema_rs.ValidationError) as mismatch:
                mismatches.append(f"{method} {path}: {mismatch}")
        return response

    monkeypatch.setattr(Client, "request", request)
    yield
    assert not mismatches, mismatches[0]
