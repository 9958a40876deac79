"""The Python library installs outside the checkout, and its README's examples run."""

import sys

import pytest
from installing import readme_examples, run


def built_package(repository, folder):
    """It is built from the source distribution, so that is tested too."""
    run(folder, sys.executable, "-m", "build", "--outdir", "dist", repository / "clients/python")
    return folder / "dist/dray_client-0.1.0-py3-none-any.whl"


def git_url(repository, _):
    return f"git+{repository.as_uri()}#subdirectory=clients/python"


@pytest.mark.parametrize("source", [built_package, git_url])
def test_the_readmes_examples_run_after_an_install(source, repository, login, tmp_path):
    python = tmp_path / "venv/bin/python"
    run(tmp_path, sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(tmp_path, *pip, "install", "--no-compile", source(repository, tmp_path))

    examples = readme_examples("python", "python")
    assert [run(tmp_path, python, "-c", example, **login) for example in examples] == [
        "got tea\n",
        "got cake\n",
        "replayed b'\\x00\\xff'\npolled https://example.com/feed\n",
    ]
    assert list(tmp_path.glob("venv/lib/*/site-packages/dray/py.typed"))
