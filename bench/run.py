"""Races Dray against its peers and against itself, and says which targets hold.

The exit status is 0 if every workload ran cleanly, whether or not its target holds.
"""

import argparse
import os
import platform
import resource
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from suite import (
    clients,
    cluster,
    delayed,
    growth,
    install,
    options,
    priority,
    report,
    schemas,
    speed,
    sqs,
    systems,
)
from suite.comparison import Comparison, Result, Setting, measure
from suite.load import Generator
from suite.process import BenchError, output_of

STUDIES = {
    **growth.COMPARISONS,
    "delayed": delayed.comparison,
    **priority.COMPARISONS,
    **schemas.COMPARISONS,
    sqs.CYCLE: sqs.comparison,
    **cluster.COMPARISONS,
    clients.NAME: clients.comparison,
}
WORKLOADS = (*speed.RACES, *STUDIES, *options.VARIANTS)
MEMORY_FILE_SYSTEMS = ("tmpfs", "ramfs")


def names_among(known: Sequence[str]) -> Callable[[str], list[str]]:
    """Parses a list with commas, in which a name may be cut short to stand for several."""

    def parse(text: str) -> list[str]:
        starts = tuple(start.strip() for start in text.split(","))
        for start in starts:
            if not start or not any(name.startswith(start) for name in known):
                raise argparse.ArgumentTypeError(f"{start!r} is none of {', '.join(known)}")
        return [name for name in known if name.startswith(starts)]

    return parse


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Example: bench/run.py --workloads cycle-batch --systems dray,redis --seconds 2",
    )
    for flag, known in (("--workloads", WORKLOADS), ("--systems", systems.NAMES)):
        parser.add_argument(
            flag,
            type=names_among(known),
            default=known,
            help=f"names or their beginnings, with commas: {', '.join(known)} (all)",
        )
    parser.add_argument("--rounds", type=int, default=3, help="of each workload (3)")
    parser.add_argument("--seconds", type=float, default=3, help="of each timed load (3)")
    parser.add_argument(
        "--backlog", type=int, default=10_000_000, help="the larger backlog (10000000)"
    )
    parser.add_argument(
        "--binary", type=Path, default=install.PROJECT / "build" / "dray", help="(build/dray)"
    )
    parser.add_argument(
        "--generator", type=Path, default=install.WORK / "dray_load", help="(build/bench/dray_load)"
    )
    arguments = parser.parse_args()
    if arguments.rounds < 1 or not arguments.seconds > 0 or arguments.backlog < 10:
        parser.error("--rounds and --seconds must be above 0, and --backlog at least 10")
    return arguments


def require_program(path: Path) -> Path:
    if not path.is_file():
        raise BenchError(f"{path} does not exist: `make bench` builds it")
    return path.resolve()


def describe_machine() -> str:
    file_system = output_of("df", "--output=fstype", install.WORK).split()[-1]
    if file_system in MEMORY_FILE_SYSTEMS:
        raise BenchError(f"{install.WORK} is in memory, where a sync is free: work on a disk")
    cores = len(os.sched_getaffinity(0))
    return f"{cores} {platform.machine()} cores, Linux {platform.release()}, {file_system}"


def find_ajv(facts: dict[str, str]) -> Path | None:
    try:
        modules = install.ajv()
    except install.UnavailableError as reason:
        facts["ajv"] = f"skipped, because {reason}"
        return None
    facts["ajv"] = f"{', '.join(install.AJV_PACKAGES)}, Node.js {output_of('node', '--version')}"
    return modules


def needed_systems(workloads: Sequence[str]) -> set[str]:
    peers = {
        **dict.fromkeys(speed.RACES, systems.RACERS),
        priority.CYCLE: [systems.REDIS],
        sqs.CYCLE: [systems.ELASTICMQ],
    }
    return {systems.DRAY}.union(*(peers.get(name, ()) for name in workloads))


def make_setting(arguments: argparse.Namespace, facts: dict[str, str]) -> Setting:
    """Adds each system's version to `facts`, or why it is skipped."""
    generator = Generator(require_program(arguments.generator))
    needed = needed_systems(arguments.workloads)
    if systems.DRAY in arguments.systems:
        require_program(arguments.binary)
    found = {}
    for name in arguments.systems:
        try:
            if name in needed:
                found[name] = systems.find(name, arguments.binary.resolve())
                facts[name] = found[name].version
        except install.UnavailableError as reason:
            facts[name] = f"skipped, because {reason}"
    data = os.environ.get("DRAY_TEST_DATA")
    webhooks = Path(data, "webhooks.jsonl").resolve() if data else None
    validator = generator.program.with_name("dray_validate")
    ajv_modules = None
    if schemas.VALIDATE in arguments.workloads and systems.DRAY in found:
        require_program(validator)
        ajv_modules = find_ajv(facts)
    runs_clients = clients.NAME in arguments.workloads and systems.DRAY in found
    return Setting(
        found,
        arguments.binary.resolve(),
        generator,
        arguments.seconds,
        arguments.backlog,
        webhooks,
        validator,
        ajv_modules,
        clients.find_programs(facts) if runs_clients else {},
    )


def make_comparisons(
    names: Sequence[str], setting: Setting, facts: dict[str, str]
) -> list[Comparison]:
    """Adds to `facts` why any is skipped."""
    comparisons = []
    variants = []
    for name in names:
        if name not in speed.RACES and systems.DRAY not in setting.systems:
            facts[name] = "skipped, because it runs only on Dray"
        elif name in STUDIES:
            comparisons.append(STUDIES[name](name, setting))
        elif name in options.VARIANTS:
            variants.append(name)
        elif speed.RACES[name].sends_webhooks and setting.webhooks is None:
            facts[name] = "skipped, because DRAY_TEST_DATA does not name webhooks.jsonl's folder"
        elif (race := speed.comparison(name, setting)).sides:
            comparisons.append(race)
        else:
            facts[name] = "skipped, because it runs on none of these systems"
    return comparisons + options.comparisons(variants, setting)


def run(arguments: argparse.Namespace) -> None:
    install.WORK.mkdir(parents=True, exist_ok=True)
    facts = {
        "Machine": describe_machine(),
        "Rounds": f"{arguments.rounds}, with loads of {arguments.seconds:g} s",
    }
    setting = make_setting(arguments, facts)
    comparisons = make_comparisons(arguments.workloads, setting, facts)
    print(report.facts_section(facts), flush=True)
    if not comparisons:
        raise BenchError("nothing is left to run")

    results: list[Result] = []
    for comparison in comparisons:
        results.append(measure(comparison, arguments.rounds))
        print(report.result_section(results[-1]), flush=True)
        (install.WORK / "results.json").write_text(report.as_json(facts, results))
        (install.WORK / "results.md").write_text(report.as_markdown(facts, results))
    print(report.targets_section(results))
    print(f"Written to results.md and results.json in {install.WORK}")


def main() -> None:
    arguments = parse_arguments()
    # An exit unwinds the `with` blocks that stop the servers and remove their data.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    # Each parked poll takes a descriptor in the generator and another in the server.
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    try:
        run(arguments)
    except BenchError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
