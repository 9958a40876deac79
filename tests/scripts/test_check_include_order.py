import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "check_include_order.py"


def check(source, files):
    for name, text in files.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    command = [sys.executable, SCRIPT, source]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_folder_may_include_itself_lower_folders_and_the_system(tmp_path):
    text = '#include "store/disk.h"\n#include "base/error.h"\n#include <net/if.h>\n'
    result = check(tmp_path, {"store/journal.c": text})
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('#include "broker/broker.h"', "store/ may not include broker/broker.h"),
        (' #  include"broker/broker.h"', "store/ may not include broker/broker.h"),
        ("#include <broker/broker.h>", "store/ may not include broker/broker.h"),
        ('#include "../broker/broker.h"', "by its path from src/"),
        ('#include "base/../broker/broker.h"', "by its path from src/"),
    ],
)
def test_including_a_higher_folder_fails_however_it_is_spelled(tmp_path, line, complaint):
    result = check(tmp_path, {"store/deep/journal.h": f"\n{line}\n", "broker/broker.h": ""})
    assert result.returncode == 1
    assert "journal.h:2: " in result.stderr
    assert complaint in result.stderr


def test_a_new_folder_must_be_given_a_place(tmp_path):
    result = check(tmp_path, {"extras/thing.c": ""})
    assert result.returncode == 1
    assert "extras has no place" in result.stderr
