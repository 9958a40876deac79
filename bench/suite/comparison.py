"""A comparison takes the same figures from each of its sides in turn, for several rounds."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from suite.load import Generator
from suite.process import Command
from suite.systems import System

Figures = Mapping[str, float]  # by column heading
Round = Mapping[str, Figures]  # by side


@dataclass(frozen=True)
class Setting:
    """What the command line chose."""

    systems: Mapping[str, System]
    binary: Path
    generator: Generator
    seconds: float
    backlog: int
    webhooks: Path | None
    validator: Path
    ajv_modules: Path | None  # None if Ajv is not needed or cannot be had
    client_programs: Mapping[str, Command]  # by library; empty if they are not needed


class Bound(Enum):
    AT_LEAST = "at least"
    AT_MOST = "at most"


@dataclass(frozen=True)
class Target:
    title: str
    value: Callable[[Round], float]
    bound: Bound
    limit: float

    def is_met_by(self, value: float) -> bool:
        return value >= self.limit if self.bound is Bound.AT_LEAST else value <= self.limit


@dataclass(frozen=True)
class Comparison:
    name: str
    title: str
    sides: Mapping[str, Callable[[], Figures]]
    targets: Sequence[Target]
    runs_once: bool = False  # however many rounds the others have


@dataclass(frozen=True)
class Spread:
    median: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        return cls(statistics.median(values), min(values), max(values))


@dataclass(frozen=True)
class Result:
    comparison: Comparison
    rounds: Sequence[Round]

    def spread(self, value: Callable[[Round], float]) -> Spread:
        """A ratio is taken within each round, so that a slow minute touches both its terms."""
        return Spread.of([value(round_) for round_ in self.rounds])


def figure(side: str, heading: str) -> Callable[[Round], float]:
    return lambda round_: round_[side][heading]


def ratio(heading: str, side: str, base: str) -> Callable[[Round], float]:
    return lambda round_: round_[side][heading] / round_[base][heading]


def measure(comparison: Comparison, round_count: int) -> Result:
    """Every other round runs backwards, so that no side always follows the same one."""
    sides = list(comparison.sides.items())
    rounds = [
        {name: take() for name, take in (sides if number % 2 == 0 else reversed(sides))}
        for number in range(1 if comparison.runs_once else round_count)
    ]
    return Result(comparison, rounds)
