"""Dray against itself: what order, ids and the settle route do to the rate in batches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from suite import dray_api
from suite.comparison import Bound, Comparison, Figures, Setting, Target, ratio
from suite.load import BATCHES
from suite.speed import RATE, TITLES, figures_of
from suite.systems import DRAY

PLAIN = "plain"
KEYS = 10_000
# Shorter than a load, so that forgetting ids is paid for, and max_remembered_ids is never reached.
DEDUPE = {"dedupe_window_ms": 2000}


@dataclass(frozen=True)
class Variant:
    workload: str
    flags: Mapping[str, int] = field(default_factory=dict)
    topic_settings: Mapping[str, int] = field(default_factory=dict)
    least_rate_ratio: float | None = None


VARIANTS = {
    "ids-produce": Variant("produce", {"ids": True}, DEDUPE, least_rate_ratio=0.7),
    "ids-cycle": Variant("cycle", {"ids": True}, DEDUPE, least_rate_ratio=0.7),
    "ordered": Variant("cycle", {"keys": KEYS}, {"ordered": True}, least_rate_ratio=0.7),
    "settle": Variant("cycle", {"settle": True}),
}


def comparisons(names: Sequence[str], setting: Setting) -> list[Comparison]:
    """Variants of the same workload share its plain side."""
    by_workload: dict[str, dict[str, Variant]] = {}
    for name in names:
        workload = VARIANTS[name].workload
        by_workload.setdefault(workload, {PLAIN: Variant(workload)})[name] = VARIANTS[name]
    return [_comparison(workload, sides, setting) for workload, sides in by_workload.items()]


def _comparison(workload: str, sides: Mapping[str, Variant], setting: Setting) -> Comparison:
    return Comparison(
        f"options-{workload}",
        f"{TITLES[workload]}, {BATCHES}",
        {side: partial(_take_figures, variant, setting) for side, variant in sides.items()},
        [
            Target(f"Rate, {side} / {PLAIN}", ratio(RATE, side, PLAIN), Bound.AT_LEAST, limit)
            for side, variant in sides.items()
            if (limit := variant.least_rate_ratio) is not None
        ],
    )


def _take_figures(variant: Variant, setting: Setting) -> Figures:
    with setting.systems[DRAY].start() as server:
        dray_api.create_topic(server.port, "load", **variant.topic_settings)
        outcome = setting.generator.run(
            server, variant.workload, BATCHES, seconds=setting.seconds, **variant.flags
        )
    return figures_of(outcome)
