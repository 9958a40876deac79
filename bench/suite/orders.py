"""A typical schema of ten fields, orders that it admits, and orders that it must refuse."""

import json
import random
import uuid
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path

Order = Mapping[str, object]

COUNT = 8192
SEED = 7942
STATES = ("placed", "paid", "packed", "shipped", "returned")

ITEM_FIELDS = {
    "sku": {"type": "string", "pattern": "^[A-Z]{2}-[0-9]{4}$"},
    "quantity": {"type": "integer", "minimum": 1, "maximum": 100},
}
FIELDS = {
    "seq": {"type": "string"},  # the load generator adds it
    "id": {"type": "string", "format": "uuid"},
    "placed_at": {"type": "string", "format": "date-time"},
    "customer": {"type": "integer", "minimum": 1},
    "name": {"type": "string", "minLength": 1, "maxLength": 100},
    "country": {"type": "string", "pattern": "^[A-Z]{2}$"},
    "state": {"enum": STATES},
    "total": {"type": "number", "minimum": 0, "maximum": 100_000},
    "gift": {"type": "boolean"},
    "items": {
        "type": "array",
        "minItems": 1,
        "maxItems": 50,
        "items": {
            "type": "object",
            "properties": ITEM_FIELDS,
            "required": list(ITEM_FIELDS),
            "additionalProperties": False,
        },
    },
}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": FIELDS,
    "required": [name for name in FIELDS if name != "gift"],
    "additionalProperties": False,
}

# Each breaks one rule.
FAULTS: tuple[Order, ...] = (
    {"id": "not-a-uuid"},
    {"placed_at": "2026-02-30T12:00:00Z"},
    {"customer": 1.5},
    {"customer": 0},
    {"name": ""},
    {"name": "n" * 101},
    {"country": "Portugal"},
    {"state": "lost"},
    {"total": -0.01},
    {"total": 100_000.01},
    {"gift": "yes"},
    {"items": []},
    {"items": [{"sku": "AB-1234", "quantity": 1}] * 51},
    {"items": [{"sku": "ab-1234", "quantity": 1}]},
    {"items": [{"sku": "AB-1234", "quantity": 101}]},
    {"items": [{"sku": "AB-1234"}]},
    {"items": [{"sku": "AB-1234", "quantity": 1, "colour": "red"}]},
    {"coupon": "SPRING"},
)


def invent() -> list[Order]:
    """The same on every call, and of about 256 bytes once they are numbered."""
    chance = random.Random(SEED)
    return [_invent_one(chance) for _ in range(COUNT)]


def numbered(orders: Iterable[Order]) -> list[Order]:
    """As the load generator sends them."""
    return [{"seq": f"{number:010}", **order} for number, order in enumerate(orders)]


def spoil(order: Order) -> list[Order]:
    lacking = {name: value for name, value in order.items() if name != "state"}
    return [lacking, *({**order, **fault} for fault in FAULTS)]


def write_lines(path: Path, values: Iterable[object]) -> Path:
    path.write_text("".join(f"{json.dumps(value, separators=(',', ':'))}\n" for value in values))
    return path


def _invent_one(chance: random.Random) -> Order:
    def letters(count: int) -> str:
        return "".join(chance.choices("ABCDEFGHIJKLMNOPQRSTUVWXYZ", k=count))

    placed_at = datetime.fromtimestamp(chance.randrange(1_700_000_000, 1_800_000_000), UTC)
    return {
        "id": str(uuid.UUID(int=chance.getrandbits(128), version=4)),
        "placed_at": f"{placed_at:%Y-%m-%dT%H:%M:%SZ}",
        "customer": chance.randrange(1, 10_000_000),
        "name": letters(chance.randint(4, 12)).title(),
        "country": letters(2),
        "state": chance.choice(STATES),
        "total": chance.randrange(500_000) / 100,
        "gift": chance.random() < 0.5,
        "items": [
            {
                "sku": f"{letters(2)}-{chance.randrange(10_000):04}",
                "quantity": chance.randint(1, 20),
            }
            for _ in range(chance.randint(1, 2))
        ],
    }
