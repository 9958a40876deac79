"""The guides' commands print what the guides show.

All `console` blocks of a page run in one shell, against a new broker. A line that begins with `$ `
is a command, which goes on for as long as its lines end with a backslash or leave a single quote
open. The lines after it are its output, in which `...` stands for any text within the line. A page
that names the toy site's address gets that site too.
"""

import re
import subprocess
import sys
from dataclasses import dataclass, field

import pytest
from harness import BINARY, PROJECT, SANITIZER_REPORT, clean_environment
from wire import PATIENCE_S

GUIDES = sorted((PROJECT / "docs" / "guides").glob("*.md"))
DEFAULT_ADDRESS = "localhost:7942"
TOY_SITE_ADDRESS = "localhost:8000"
SEPARATOR = "\x1e"


@dataclass
class Step:
    command: str
    output: list[str] = field(default_factory=list)

    def is_unfinished(self):
        return self.command.endswith("\\") or self.command.count("'") % 2 == 1

    def shows(self, printed):
        pattern = re.escape("\n".join(self.output)).replace(re.escape("..."), ".*")
        return re.fullmatch(pattern, "\n".join(line.rstrip() for line in printed.splitlines()))


def steps_of(page):
    steps = []
    for block in re.findall(r"^```console\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        for line in block.splitlines():
            if steps and steps[-1].is_unfinished():
                steps[-1].command += f"\n{line}"
            elif line.startswith("$ "):
                steps.append(Step(line.removeprefix("$ ")))
            else:
                steps[-1].output.append(line)
    return steps


@pytest.fixture
def toy_site():
    """Its address."""
    command = [sys.executable, PROJECT / "examples" / "toy_site.py", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as site:
        yield site.stdout.readline().strip().removeprefix("Serving http://")
        site.terminate()


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guides_commands_print_what_it_shows(guide, start_broker, tmp_path, request):
    page, broker = guide.read_text(), start_broker()
    if TOY_SITE_ADDRESS in page:
        page = page.replace(TOY_SITE_ADDRESS, request.getfixturevalue("toy_site"))
    assert set(re.findall(r"^```(\w+)", page, re.MULTILINE)) == {"console"}, "a block is not run"
    steps = steps_of(page.replace(DEFAULT_ADDRESS, f"{broker.host}:{broker.port}"))
    (tmp_path / "dray").symlink_to(BINARY)
    (tmp_path / "examples").symlink_to(PROJECT / "examples")
    environment = clean_environment(tmp_path, {"DRAY_ADDR": broker.url})
    environment["PATH"] = f"{tmp_path}:{environment['PATH']}"
    script = "".join(f"{step.command}\nprintf {SEPARATOR}\n" for step in steps)

    # Unlike Python's own time-out, this one also ends whatever the shell has started.
    transcript = subprocess.run(
        ["timeout", str(PATIENCE_S), "bash", "-c", script],
        cwd=tmp_path,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    ).stdout

    assert not SANITIZER_REPORT.search(transcript), transcript
    outputs = transcript.split(SEPARATOR)[:-1]
    assert len(outputs) == len(steps), f"the commands did not finish:\n{transcript}"
    wrong = [
        f"$ {step.command}\n{printed}"
        for step, printed in zip(steps, outputs, strict=True)
        if not step.shows(printed)
    ]
    assert not wrong, "the guide shows something else for:\n" + "\n".join(wrong)
