"""Dray against itself, as the backlog, the topics, the waiting clients or the upkeep grow."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from suite import dray_api
from suite.comparison import Bound, Comparison, Figures, Round, Setting, Target, figure, ratio
from suite.load import BATCHES, LONE, SINGLES, Shape
from suite.process import BenchError
from suite.systems import DRAY, Server, fresh_folder

KIB = 1024
MIB = 1024 * KIB
BULK_PATIENCE_S = 600

MANY_TOPICS = 1000
FIRST_MESSAGES = 10 * MANY_TOPICS
USUAL_DESCRIPTOR_LIMIT = 1024
PARKED_POLLS = 10_000
IDLE_S = 2
DOOMED_TOPICS = 12
DOOMED_TOPIC_MESSAGES = 50_000
SHORTEST_RETENTION_MS = 1000
UPKEEP_LEAST_S = 4

PEAK_MEMORY = "Peak memory MiB"
MEMORY = "Memory MiB"
RESTART = "Restart ms"
DRAIN_RATE = "Drained/s"
RATE = "Produced/s"
BATCH_RATE = "Produced/s in batches"
P99 = "Produce p99 ms"
PARTITIONS = "Partitions"
DESCRIPTORS = "Peak descriptors"
IDLE_CPU = "Idle CPU %"


def backlog(name: str, setting: Setting) -> Comparison:
    sizes = {f"{size:,}": size for size in (setting.backlog // 10, setting.backlog)}
    small, large = sizes
    return Comparison(
        name,
        f"A backlog of {small} messages, then {large}",
        {side: partial(_backlog_figures, setting, size) for side, size in sizes.items()},
        [
            Target(f"Peak MiB at {small}", figure(small, PEAK_MEMORY), Bound.AT_MOST, 64),
            Target(f"Peak MiB at {large}", figure(large, PEAK_MEMORY), Bound.AT_MOST, 64),
            Target("Restart time, large / small", ratio(RESTART, large, small), Bound.AT_MOST, 1.5),
            Target(
                "Drain rate, small / large", ratio(DRAIN_RATE, small, large), Bound.AT_MOST, 1.5
            ),
        ],
    )


def _backlog_figures(setting: Setting, size: int) -> Figures:
    """Both sides drain the same number of messages: all of the small backlog."""
    dray, generator = setting.systems[DRAY], setting.generator
    with fresh_folder() as folder:
        with dray.start_in(folder) as server:
            fill = generator.run(server, "fill", BATCHES, count=size, seconds=BULK_PATIENCE_S)
            filling_peak = server.process.peak_resident_bytes()
        os.sync()
        started = time.monotonic()
        with dray.start_in(folder) as server:
            restart_s = time.monotonic() - started
            count = setting.backlog // 10
            drain = generator.run(
                server, "drain", BATCHES, count=count, backlog=size, seconds=BULK_PATIENCE_S
            )
            draining_peak = server.process.peak_resident_bytes()
    return {
        BATCH_RATE: fill.rate,
        PEAK_MEMORY: max(filling_peak, draining_peak) / MIB,
        RESTART: restart_s * 1000,
        DRAIN_RATE: drain.rate,
    }


def topics(name: str, setting: Setting) -> Comparison:
    counts = {"1 topic": 1, f"{MANY_TOPICS:,} topics": MANY_TOPICS}
    one, many = counts

    def partition_kib(round_: Round) -> float:
        return _added_kib(round_, many, one) / (round_[many][PARTITIONS] - round_[one][PARTITIONS])

    return Comparison(
        name,
        f"{one}, then {many} in use at once",
        {side: partial(_topics_figures, setting, count) for side, count in counts.items()},
        [
            Target("Produce rate, one / many", ratio(RATE, one, many), Bound.AT_MOST, 1.5),
            Target("Batch rate, one / many", ratio(BATCH_RATE, one, many), Bound.AT_MOST, 1.5),
            Target("KiB for each idle partition", partition_kib, Bound.AT_MOST, 8),
            Target(DESCRIPTORS, figure(many, DESCRIPTORS), Bound.AT_MOST, USUAL_DESCRIPTOR_LIMIT),
        ],
    )


def _topics_figures(setting: Setting, count: int) -> Figures:
    """An untimed fill comes first, so that making the topics and their files is not measured."""
    with setting.systems[DRAY].start() as server:
        setting.generator.run(
            server, "fill", SINGLES, topics=count, count=FIRST_MESSAGES, seconds=BULK_PATIENCE_S
        )
        descriptors: list[int] = []

        def sample() -> None:
            descriptors.append(server.process.descriptor_count())

        singles, batches = (
            setting.generator.run(
                server, "produce", shape, sample, topics=count, seconds=setting.seconds
            )
            for shape in (SINGLES, BATCHES)
        )
        sample()
        time.sleep(1)
        partitions = len(dray_api.oldest_offsets(server.port, "load-0" if count > 1 else "load"))
        return {
            RATE: singles.rate,
            BATCH_RATE: batches.rate,
            PARTITIONS: count * partitions,
            MEMORY: server.process.resident_bytes() / MIB,
            DESCRIPTORS: max(descriptors),
        }


def polls(name: str, setting: Setting) -> Comparison:
    counts = {"no polls": 0, f"{PARKED_POLLS:,} polls": PARKED_POLLS}
    none, parked = counts

    def poll_kib(round_: Round) -> float:
        return _added_kib(round_, parked, none) / PARKED_POLLS

    return Comparison(
        name,
        f"{PARKED_POLLS:,} parked long polls",
        {side: partial(_polls_figures, setting, count) for side, count in counts.items()},
        [
            Target("KiB for each poll", poll_kib, Bound.AT_MOST, 8),
            Target(IDLE_CPU, figure(parked, IDLE_CPU), Bound.AT_MOST, 1),
            Target("Produce rate, without / with", ratio(RATE, none, parked), Bound.AT_MOST, 1.1),
        ],
    )


def _polls_figures(setting: Setting, count: int) -> Figures:
    with setting.systems[DRAY].start() as server, ExitStack() as holding:
        if count > 0:
            shape = Shape(connections=count, batch=1)
            holder = holding.enter_context(
                setting.generator.start(server, "hold", shape, topic="quiet", seconds=3600)
            )
            holder.wait_until(
                lambda: dray_api.gauge(server.port, "dray_waiting_polls") == count, "polls park"
            )
        cpu_before = server.process.cpu_seconds()
        time.sleep(IDLE_S)
        idle_cpu_s = server.process.cpu_seconds() - cpu_before
        memory = server.process.resident_bytes()
        outcome = setting.generator.run(server, "produce", SINGLES, seconds=setting.seconds)
        if count > 0:
            holder.require_running()
    return {MEMORY: memory / MIB, IDLE_CPU: 100 * idle_cpu_s / IDLE_S, RATE: outcome.rate}


def upkeep(name: str, setting: Setting) -> Comparison:
    return Comparison(
        name,
        "Retention and deletes under load",
        {
            "without": partial(_upkeep_figures, setting, removes=False),
            "with": partial(_upkeep_figures, setting, removes=True),
        },
        [Target("Produce p99, with / without", ratio(P99, "with", "without"), Bound.AT_MOST, 3)],
    )


def _upkeep_figures(setting: Setting, *, removes: bool) -> Figures:
    """Both sides start with the same full topics. On one, they go while the load runs."""
    generator = setting.generator
    with setting.systems[DRAY].start() as server:
        generator.run(server, "fill", LONE, count=1)
        generator.run(
            server,
            "fill",
            BATCHES,
            topic="doomed",
            topics=DOOMED_TOPICS,
            count=DOOMED_TOPICS * DOOMED_TOPIC_MESSAGES,
            seconds=BULK_PATIENCE_S,
        )
        chores = _removals(server) if removes else []

        def do_next_chore() -> None:
            if chores:
                chores.pop(0)()

        seconds = max(setting.seconds, UPKEEP_LEAST_S)
        outcome = generator.run(server, "produce", SINGLES, do_next_chore, seconds=seconds)
        if removes and (chores or not any(dray_api.oldest_offsets(server.port, "doomed-0"))):
            raise BenchError("the load ended before the removals did: raise --seconds")
    return {RATE: outcome.rate, P99: outcome.p99_ms, "Produce max ms": outcome.max_ms}


def _removals(server: Server) -> list[Callable[[], None]]:
    """Shortens the retention of the loaded topic and of half the full ones; deletes the rest."""
    expire = partial(dray_api.change_topic, server.port, retention_ms=SHORTEST_RETENTION_MS)
    delete = partial(dray_api.delete_topic, server.port)
    return [
        partial(expire, "load"),
        *(partial(delete if n % 2 else expire, f"doomed-{n}") for n in range(DOOMED_TOPICS)),
    ]


def _added_kib(round_: Round, side: str, base: str) -> float:
    return (round_[side][MEMORY] - round_[base][MEMORY]) * MIB / KIB


COMPARISONS = {"backlog": backlog, "topics": topics, "polls": polls, "upkeep": upkeep}
