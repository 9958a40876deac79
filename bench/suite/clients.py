"""The client libraries' rates with their default settings, each through its scenario program."""

import json
import os
import sys
from functools import partial
from subprocess import TimeoutExpired

from suite import dray_api, install
from suite.comparison import Comparison, Figures, Setting
from suite.growth import BULK_PATIENCE_S
from suite.load import BATCHES
from suite.process import LOOPBACK, BenchError, Command, running
from suite.systems import DRAY, Server

NAME = "clients"
TOPIC = "load"
HEADINGS = {"produce": "Produced singly/s", "batch": "In batches/s", "consume": "Consumed/s"}

# A program that gets through this sooner stops there, so its rate is still right.
BACKLOG_FOR_EACH_SECOND = 200_000
# A program's clock may run for a little less than it was told.
LEAST_SHARE_CONFIRMED = 0.95


def find_programs(facts: dict[str, str]) -> dict[str, Command]:
    """Builds them, and adds to `facts` why any is skipped."""
    python = install.PROJECT / "clients" / "python" / "scenarios.py"
    programs: dict[str, Command] = {
        f"python-{style}": [sys.executable, python, style] for style in ("sync", "asyncio")
    }
    for library, runner, file in (
        ("go", [], "scenarios"),
        ("typescript", ["node"], "scenarios.js"),
    ):
        try:
            programs[library] = [*runner, install.library_program(library, file)]
        except install.UnavailableError as reason:
            facts[library] = f"skipped, because {reason}"
    return dict(sorted(programs.items()))


def comparison(name: str, setting: Setting) -> Comparison:
    sides = {
        library: partial(_take_figures, setting, program)
        for library, program in setting.client_programs.items()
    }
    return Comparison(name, "Messages a second through each library, with its defaults", sides, [])


def _take_figures(setting: Setting, program: Command) -> Figures:
    return {heading: _measure(setting, program, load) for load, heading in HEADINGS.items()}


def _measure(setting: Setting, program: Command, load: str) -> float:
    with setting.systems[DRAY].start() as server:
        dray_api.create_topic(server.port, TOPIC)
        backlog = round(BACKLOG_FOR_EACH_SECOND * setting.seconds) if load == "consume" else 0
        if backlog > 0:
            setting.generator.run(
                server, "fill", BATCHES, topic=TOPIC, count=backlog, seconds=BULK_PATIENCE_S
            )
        before = dray_api.unsettled_count(server.port, TOPIC)
        rate = _run(server, [*program, "rate", load, setting.seconds])
        after = dray_api.unsettled_count(server.port, TOPIC)

    confirmed = before - after if load == "consume" else after - before
    has_drained = load == "consume" and after == 0
    if not has_drained and confirmed <= LEAST_SHARE_CONFIRMED * rate * setting.seconds:
        raise BenchError(
            f"{' '.join(map(str, program))} claims {rate:,.0f} a second for {load}, "
            f"but Dray counts {confirmed:,} in {setting.seconds:g} s"
        )
    return rate


def _run(server: Server, command: Command) -> float:
    environment = {
        "DRAY_ADDR": f"{LOOPBACK}:{server.port}",
        "DRAY_USER": dray_api.USER,
        "DRAY_PASS": dray_api.PASSWORD,
        "DRAY_TOPIC": TOPIC,
    }
    os.sync()  # so that this run pays for no earlier one's writes
    with running(command, server.folder / "client.log", environment) as client:
        try:
            status = client.child.wait(BULK_PATIENCE_S)
        except TimeoutExpired as error:
            raise BenchError(f"{error}:\n{client.log_tail()}") from None
    if status != 0:
        raise BenchError(f"{' '.join(map(str, command))} failed:\n{client.log_tail()}")
    return float(json.loads(client.log_tail().splitlines()[-1])["rate"])
