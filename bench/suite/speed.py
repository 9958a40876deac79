"""Dray against its peers, each on a fresh server."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from suite.comparison import Bound, Comparison, Figures, Setting, Target, ratio
from suite.load import BATCHES, LONE, SINGLES, Outcome, Shape
from suite.systems import DRAY, RACERS, REDIS, System

RATE = "Messages/s"
SERVER_CPU = "Server CPU µs/message"
P99 = "p99 ms"
TITLES = {"produce": "Produce", "cycle": "Produce, consume and ack"}


@dataclass(frozen=True)
class Race:
    workload: str
    shape: Shape
    least_rate_ratio: float | None = None
    most_p99_ratio: float | None = None
    sends_webhooks: bool = False


RACES = {
    "produce-1": Race("produce", LONE, least_rate_ratio=1.0),
    "produce-64": Race("produce", SINGLES, least_rate_ratio=1.3, most_p99_ratio=1.5),
    "produce-batch": Race("produce", BATCHES, least_rate_ratio=2.5),
    "cycle-64": Race("cycle", SINGLES, least_rate_ratio=1.3),
    "cycle-batch": Race("cycle", BATCHES, least_rate_ratio=3.0),
    "webhooks-produce": Race("produce", SINGLES, sends_webhooks=True),
    "webhooks-cycle": Race("cycle", BATCHES, sends_webhooks=True),
}


def comparison(name: str, setting: Setting) -> Comparison:
    race = RACES[name]
    title = f"{TITLES[race.workload]}, {race.shape}"
    if race.sends_webhooks:
        title += ", webhook payloads"
    racers = (DRAY, REDIS) if race.sends_webhooks else RACERS
    systems = {side: system for side, system in setting.systems.items() if side in racers}
    return Comparison(
        name,
        title,
        {side: partial(_take_figures, race, system, setting) for side, system in systems.items()},
        _targets(race) if DRAY in systems and REDIS in systems else [],
    )


def _targets(race: Race) -> list[Target]:
    limits = [
        ("Rate", RATE, Bound.AT_LEAST, race.least_rate_ratio),
        ("p99", P99, Bound.AT_MOST, race.most_p99_ratio),
    ]
    return [
        Target(f"{title}, Dray / Redis", ratio(heading, DRAY, REDIS), bound, limit)
        for title, heading, bound, limit in limits
        if limit is not None
    ]


def _take_figures(race: Race, system: System, setting: Setting) -> Figures:
    flags: dict[str, float | Path] = {"seconds": setting.seconds}
    if race.sends_webhooks:
        assert setting.webhooks is not None
        flags["payloads"] = setting.webhooks
    with system.start() as server:
        outcome = setting.generator.run(server, race.workload, race.shape, **flags)
    return figures_of(outcome)


def figures_of(outcome: Outcome) -> Figures:
    return {
        RATE: outcome.rate,
        "p50 ms": outcome.p50_ms,
        P99: outcome.p99_ms,
        "Max ms": outcome.max_ms,
        SERVER_CPU: outcome.server_cpu_us,
        "Generator CPU µs/message": outcome.generator_cpu_us,
    }
