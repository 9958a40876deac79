"""The Go library installs in each way that its README gives, and then runs the README's example."""

import pytest
from harness import PROJECT
from installing import readme_examples, require, run

# Should a recipe lead anywhere but to the local files, it fails.
OFFLINE = {"GOPROXY": "off", "GOTOOLCHAIN": "local"}
OFFLINE_GIT = '[protocol]\nallow = never\n[protocol "file"]\nallow = always\n'
WAYS = ["clone", "git URL", "package"]


@pytest.mark.parametrize("way", WAYS)
def test_the_go_library_installs_and_runs_its_example(way, repository, login, tmp_path):
    require("go")
    recipes = dict(zip(WAYS, readme_examples("go", "sh"), strict=True))
    (example,) = readme_examples("go", "go")
    project = tmp_path / "project"
    project.mkdir()
    (project / "main.go").write_text(example)
    (tmp_path / "gitconfig").write_text(OFFLINE_GIT)
    variables = OFFLINE | {
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "DRAY_CLONE": str(repository),
        "DRAY_GIT_URL": repository.as_uri(),
        "GOMODCACHE": str(tmp_path / "modules"),
        "GOFLAGS": "-modcacherw -buildvcs=false",
    }

    run(project, "go", "mod", "init", "project", **variables)
    run(project, "bash", "-euc", recipes[way], **variables)

    assert run(project, "go", "run", ".", **variables, **login) == "got hello\n"


def test_the_go_library_passes_its_own_tests_of_a_real_broker(login):
    require("go")
    command = ["go", "test", "-count=1", "-v", "-run=^TestLive"]
    variables = OFFLINE | login | {"DRAY_TEST_ADDR": login["DRAY_ADDR"]}
    output = run(PROJECT / "clients" / "go", *command, **variables)
    assert "--- PASS" in output
    assert "--- SKIP" not in output
