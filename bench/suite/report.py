"""Results as Markdown, which also reads well in a terminal, and as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from suite.comparison import Result, Spread, figure, ratio
from suite.speed import RATE
from suite.systems import DRAY


def facts_section(facts: Mapping[str, str]) -> str:
    lines = "".join(f"- {name}: {text}\n" for name, text in facts.items())
    return f"# Benchmarks\n\nEach figure is the median of the rounds (least to most).\n\n{lines}"


def result_section(result: Result) -> str:
    sides = result.comparison.sides
    headings = list(next(iter(result.rounds[0].values())))
    rows = [
        [side, *(_spread_text(result.spread(figure(side, heading))) for heading in headings)]
        for side in sides
    ]
    if DRAY in sides and len(sides) > 1:
        headings.insert(0, "Dray's rate / this")
        for side, row in zip(sides, rows, strict=True):
            lead = result.spread(ratio(RATE, DRAY, side))
            row.insert(1, "" if side == DRAY else _spread_text(lead))
    comparison = result.comparison
    return f"## {comparison.name}: {comparison.title}\n\n{_table(['', *headings], rows)}"


def targets_section(results: Sequence[Result]) -> str:
    rows = []
    for result in results:
        for target in result.comparison.targets:
            spread = result.spread(target.value)
            rows.append(
                [
                    result.comparison.name,
                    target.title,
                    _spread_text(spread),
                    f"{target.bound.value} {target.limit:,g}",
                    "holds" if target.is_met_by(spread.median) else "MISSED",
                ]
            )
    if not rows:
        return "No target applies to this choice of workloads and systems.\n"
    return f"## Targets\n\n{_table(['Workload', 'Figure', 'Measured', 'Target', ''], rows)}"


def as_markdown(facts: Mapping[str, str], results: Sequence[Result]) -> str:
    sections = [facts_section(facts), *map(result_section, results), targets_section(results)]
    return "\n".join(sections)


def as_json(facts: Mapping[str, str], results: Sequence[Result]) -> str:
    workloads = {result.comparison.name: _result_json(result) for result in results}
    return json.dumps({"facts": facts, "workloads": workloads}, indent=2, ensure_ascii=False) + "\n"


def _result_json(result: Result) -> dict[str, object]:
    targets = []
    for target in result.comparison.targets:
        spread = result.spread(target.value)
        targets.append(
            {
                "title": target.title,
                **asdict(spread),
                "bound": target.bound.value,
                "limit": target.limit,
                "holds": target.is_met_by(spread.median),
            }
        )
    return {"title": result.comparison.title, "rounds": result.rounds, "targets": targets}


def _number_text(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.2f}"


def _spread_text(spread: Spread) -> str:
    median, least, most = map(_number_text, (spread.median, spread.least, spread.most))
    return median if least == most else f"{median} ({least} to {most})"


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    lines = [headings, ["-" * width for width in widths], *rows]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)
