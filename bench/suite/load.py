"""Runs dray_load against a server."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from suite import dray_api
from suite.process import BenchError, Process, running
from suite.systems import DRAY, Server

TICK_S = 0.25


@dataclass(frozen=True)
class Shape:
    connections: int
    batch: int

    def __str__(self) -> str:
        requests = "one message a request" if self.batch == 1 else f"batches of {self.batch}"
        return f"{requests}, {self.connections} connection{'s' if self.connections > 1 else ''}"


LONE = Shape(connections=1, batch=1)
SINGLES = Shape(connections=64, batch=1)
BATCHES = Shape(connections=16, batch=100)


@dataclass(frozen=True)
class Outcome:
    rate: float
    p50_ms: float
    p99_ms: float
    max_ms: float
    server_cpu_us: float  # for each message
    generator_cpu_us: float  # for each message


@dataclass(frozen=True)
class Generator:
    """`flags` are dray_load's own, without their dashes. A switch is True or False."""

    program: Path

    @contextmanager
    def start(
        self, server: Server, workload: str, shape: Shape, **flags: str | float | Path
    ) -> Iterator[Process]:
        flags |= {
            "protocol": server.protocol,
            "port": server.port,
            "connections": shape.connections,
            "batch": shape.batch,
        }
        environment = {}
        if server.protocol == DRAY:
            flags["user"] = dray_api.USER
            environment["DRAY_PASSWORD"] = dray_api.PASSWORD
        elif server.access_key is not None:
            flags["user"], environment["DRAY_PASSWORD"] = server.access_key
        words = [_word(name, value) for name, value in flags.items() if value is not False]
        log_path = server.folder / f"{workload}.log"
        with running([self.program, workload, *words], log_path, environment) as load:
            yield load

    def run(
        self,
        server: Server,
        workload: str,
        shape: Shape,
        each_tick: Callable[[], object] = lambda: None,
        /,
        **flags: str | float | Path,
    ) -> Outcome:
        os.sync()  # so that this run pays for no earlier one's writes
        cpu_before = server.cpu_seconds()
        with self.start(server, workload, shape, **flags) as load:
            while not _ends_within(load, TICK_S):
                each_tick()
        server.process.require_running()
        if server.peers:
            server.process.wait_until(
                lambda: dray_api.gauge(server.port, "dray_outbox_messages") == 0,
                "all messages have reached their owners",
            )
        server_cpu_s = server.cpu_seconds() - cpu_before
        if load.child.returncode != 0:
            raise BenchError(
                f"{workload} ({shape}) failed over {server.protocol}:\n{load.log_tail()}\n"
                f"The server's log ends:\n{server.process.log_tail()}"
            )
        report = json.loads(load.log_tail())
        return Outcome(
            rate=report["rate"],
            p50_ms=report["p50_us"] / 1000,
            p99_ms=report["p99_us"] / 1000,
            max_ms=report["max_us"] / 1000,
            server_cpu_us=server_cpu_s * 1e6 / report["messages"],
            generator_cpu_us=report["cpu_us"] / report["messages"],
        )


def _word(name: str, value: str | float | Path) -> str:
    flag = f"--{name.replace('_', '-')}"
    return flag if value is True else f"{flag}={value}"


def _ends_within(process: Process, seconds: float) -> bool:
    try:
        process.child.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True
