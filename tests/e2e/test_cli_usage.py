"""Help, completion, settings, contexts and errors."""

import base64
import json
import re
import shutil
import stat

import pytest
from cli_support import Cli, closed_port, finish, scripted_server
from harness import BINARY, PROJECT

NO_TOPICS = (200, b'{"topics":[],"next_page_token":""}')


@pytest.fixture
def cli(tmp_path):
    with closed_port() as address, Cli(tmp_path, address) as cli:
        yield cli


def commands(cli):
    listing = cli.ok("--help").decode().split("Commands:\n")[1].split("\n\n")[0]
    return [re.split(r"\s{2,}", line.strip())[0] for line in listing.splitlines()]


def login_of(request):
    header = request.headers.get("Authorization")
    return header and base64.b64decode(header.removeprefix("Basic ")).decode()


def test_every_command_has_help_with_an_example_and_is_in_the_manual(cli):
    manual = (PROJECT / "docs" / "cli.md").read_text()
    assert {"topic add", "pub", "help"} <= set(commands(cli))
    for words in (["topic", "add"], ["pub"], ["help"]):
        assert cli.ok("help", *words) == cli.ok(*words, "--help")
    for command in commands(cli):
        page = cli.ok(*command.split(), "--help").decode()
        assert re.search(rf"^Examples?:\n  .*dray {command}", page, re.MULTILINE)
        assert f"`dray {command}" in manual
        if "--data-dir" not in page:  # Settings have a page of their own.
            for flag in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", page, re.MULTILINE):
                assert flag in manual


def test_the_version_is_printed(cli):
    assert re.fullmatch(rb"dray \d+\.\d+\.\d+\n", cli.ok("version"))
    assert cli.ok("--version") == cli.ok("version")


def test_a_mistyped_command_gets_the_nearest(cli):
    assert cli.run("topci", "ls").expect(2, "Did you mean: dray topic").out == b""
    cli.run("sub", "t", "--peak").expect(2, "Did you mean: --peek")


def test_a_mistyped_flag_does_not_show_its_password(cli):
    assert "hunter2" not in cli.run("topic", "ls", "--pasword=hunter2").expect(2).err
    assert "hunter2" not in cli.run("topic", "ls", "-phunter2").expect(2, "needs a space").err


@pytest.mark.parametrize("words", ["topic ls", "pub t m", "sub t", "bench", "server report"])
def test_without_a_server_the_error_says_how_to_start_one(cli, words):
    address = cli.environment["DRAY_ADDR"]
    cli.run(*words.split()).expect(5, address, "dray serve --dev", "DRAY_ADDR")


def test_output_that_cannot_be_written_is_a_failure(cli):
    with open("/dev/full", "wb") as full:
        cli.run("version", stdout=full).expect(1, "No space left")


def test_config_shows_each_value_with_its_source(cli):
    cli.environment["DRAY_LOG_LEVEL"] = "warn"
    rows = json.loads(cli.ok("config", "--json", "--port", "81"))
    seen = {row["key"]: (row["value"], row["source"]) for row in rows}
    assert seen["port"] == ("81", "flag")
    assert seen["log_level"] == ("warn", "variable")
    assert re.search(rb"^port +81 +flag", cli.ok("config", "--port=81"), re.MULTILINE)
    cli.run("config", "--port", "many").expect(2, "many")


def test_server_start_runs_a_broker_and_refuses_wrong_settings(cli):
    flags = ("--port", 0, "--data-dir", "data")
    cli.run("server", "start", *flags, "--log-level", "loud").expect(2, "loud")
    terminal = cli.on_terminal("server", "start", "--dev", *flags)
    terminal.wait_for(b"Dray is ready")
    cli.run("serve", "--dev", *flags).expect(1)
    terminal.type(b"\x03")
    assert terminal.wait() == 0


def test_contexts_are_saved_privately_and_listed_without_passwords(cli):
    cli.environment["XDG_CONFIG_HOME"] = str(cli.home / "settings")
    cli.ok("ctx", "add", "a", "-s", "a.invalid", "-u", "ops", "--password-stdin", feed=b"pw1\r\n")
    path = cli.home / "settings" / "dray" / "contexts.json"
    path.chmod(0o644)
    cli.ok("ctx", "add", "b", "-s", "https://b.invalid")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(path.parent.iterdir()) == [path]
    assert json.loads(path.read_text())["contexts"]["a"]["password"] == "pw1"
    assert json.loads(cli.ok("ctx", "ls", "--json")) == [
        {"name": "a", "server": "http://a.invalid:7942", "user": "ops", "selected": True},
        {"name": "b", "server": "https://b.invalid:443", "selected": False},
    ]

    cli.ok("ctx", "select", "b")
    assert re.search(rb"^\* +b ", cli.ok("ctx", "ls"), re.MULTILINE)
    assert b"pw1" not in cli.ok("ctx", "ls")
    cli.ok("ctx", "rm", "b")
    assert [row["selected"] for row in json.loads(cli.ok("ctx", "ls", "--json"))] == [False]
    cli.run("ctx", "select", "b").expect(3, "dray ctx ls")


def test_contexts_added_at_once_are_all_kept(cli):
    for process in [cli.start("ctx", "add", f"c{i}") for i in range(8)]:
        finish(process).expect(0)
    assert len(json.loads(cli.ok("ctx", "ls", "--json"))) == 8


def test_a_damaged_context_file_is_named_and_left_alone(cli):
    cli.ok("ctx", "add", "a")
    path = cli.home / ".config" / "dray" / "contexts.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert b"a" in cli.ok("ctx", "ls")
    path.write_text('{\n"password": hunter2')
    assert "hunter2" not in cli.run("ctx", "add", "b").expect(1, str(path), "line 2").err
    assert path.read_text() == '{\n"password": hunter2'


def test_a_saved_login_is_sent_to_its_own_server_only(cli):
    with (
        scripted_server(lambda _: NO_TOPICS) as (own, own_requests),
        scripted_server(lambda _: NO_TOPICS) as (other, other_requests),
    ):
        cli.ok("ctx", "add", "own", "-s", own, "-u", "ops", "-p", "secret")
        cli.ok("topic", "ls", "-s", other)
        cli.environment |= {"DRAY_ADDR": other, "http_proxy": f"http://{other}"}
        cli.ok("topic", "ls")
        del cli.environment["DRAY_ADDR"]
        cli.ok("topic", "ls")
        cli.environment |= {"DRAY_USER": "ci", "DRAY_PASS": "from-variable"}
        cli.ok("topic", "ls")
        cli.ok("-p", "from-flag", "topic", "ls")
    assert list(map(login_of, other_requests)) == [None, None]
    assert list(map(login_of, own_requests)) == ["ops:secret", "ci:from-variable", "ci:from-flag"]


def test_a_typed_password_is_not_shown(cli):
    with scripted_server(lambda _: NO_TOPICS) as (address, requests):
        terminal = cli.on_terminal("topic", "ls", "-s", address, "-u", "ops", "--password-stdin")
        terminal.wait_for(b"Password: ")
        terminal.type(b"hunter2\n")
        assert terminal.wait() == 0
    assert b"hunter2" not in terminal.screen
    assert login_of(requests[0]) == "ops:hunter2"


@pytest.mark.parametrize(
    ("status", "exit_code"), [(400, 2), (401, 6), (403, 6), (500, 7), (503, 5), (507, 8), (302, 1)]
)
def test_a_refusal_has_its_exit_code_and_no_control_codes(cli, status, exit_code):
    body = json.dumps({"error": "no\x1b[2J\nway\x9b"}).encode()
    with scripted_server(lambda _: (status, body)) as (address, _):
        cli.run("topic", "ls", "-s", address).expect(exit_code, r"no\x1b[2J\x0away\xc2\x9b")


@pytest.mark.parametrize("words", ["topic ls", "topic ls --json", "topic info t", "server report"])
def test_listings_carry_no_control_codes(cli, words):
    name = "a\x1b[2J\x7f\x9b"
    body = json.dumps({"name": name, "topics": [{"name": name}]}).encode()
    with scripted_server(lambda _: (200, body)) as (address, _):
        listing = cli.ok(*words.split(), "-s", address).decode()
    assert "[2J" in listing
    assert listing.replace("\n", "").isprintable()


@pytest.mark.parametrize("words", ["topic ls", "pub t m", "sub t", "bench t"])
def test_a_server_that_is_not_dray_is_never_taken_for_a_success(cli, words):
    with scripted_server(lambda _: (200, b"<html>")) as (address, _):
        cli.run(*words.split(), "-s", address).expect(1, "Dray")


def test_a_batch_that_got_no_answer_is_not_sent_again(cli):
    answers = iter([(200, b"{}"), (202, b'{"accepted":1000}'), None])
    with scripted_server(lambda _: next(answers)) as (address, requests):
        outcome = cli.run("pub", "t", "--lines", "-s", address, feed=b"1\n" * 1500)
    outcome.expect(7, "Stored 1,000 messages, up to line 1000; 500 more may or may not be stored")
    assert len(requests) == 3


def test_bench_fails_if_a_message_comes_back_changed(cli):
    sent = []

    def reply(request):
        if request.path.endswith("/produce"):
            sent.append(request.body.replace(b"note", b"nose"))
            return 202, b""
        message = b'{"receipt_handle":"0:0:1","payload":%s}' % (sent[0] if sent else b"0")
        return 200, b'{"messages":[%s]}' % message

    with scripted_server(reply) as (address, _):
        outcome = cli.run("bench", "t", "-n", 1, "--consume", "-s", address)
    outcome.expect(1, "came back changed")


SHELLS = {
    "bash": (["--norc"], b"source <(dray completion bash)"),
    "zsh": (["-f"], b"autoload compinit; compinit -uD; source <(dray completion zsh)"),
    "fish": (["--no-config"], b"dray completion fish | source"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_real_shell_completes_commands_flags_topics_and_files(cli, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    flags, setup = SHELLS[shell]
    (cli.home / "payload.json").write_text("{}")
    page = json.dumps({"topics": [{"name": "orders"}, {"name": "or$(true)"}]}).encode()
    with scripted_server(lambda _: (200, page)) as (address, requests):
        path = f"{BINARY.parent}:{cli.environment['PATH']}"
        cli.environment |= {"PATH": path, "TERM": "dumb"}
        terminal = cli.on_terminal(*flags, program=shell)
        terminal.type(setup + b"\ndray -s %s pu\tor\t--fi\tpayl\t\nexit\n" % address.encode())
        terminal.wait()
    assert (requests[-1].path, requests[-1].body) == (
        "/v1/topics/orders/produce/batch",
        b'{"messages":[{"payload":{}}]}',
    ), terminal.screen
