"""The command line on a secured node: logins, users and TLS."""

import json
import re
from pathlib import Path

import pytest
from cli_support import Cli, finish
from harness import ROOT, eventually
from wire import Login

IS_SECURED = True


@pytest.fixture
def guest(tmp_path, broker):
    with Cli(tmp_path, broker.url) as cli:
        yield cli


@pytest.fixture
def cli(guest):
    guest.environment |= variables(ROOT)
    return guest


@pytest.fixture
def name(topic_name):
    return f"user-{topic_name}"


def variables(login):
    return {"DRAY_USER": login.name, "DRAY_PASS": login.password}


def admits(broker, name, password):
    return broker.client_as(Login(name, password)).get("/v1/topics").status == 200


def test_a_refused_login_says_where_it_came_from(guest, broker):
    login = broker.add_user()
    guest.run("topic", "ls").expect(6, "--user", "DRAY_USER", "dray ctx add")
    guest.run("topic", "ls", "-u", login.name).expect(6, "No password", "--password-stdin")
    guest.ok("ctx", "add", "a", "-u", login.name, "-p", "hunter2")
    refusals = [guest.run("topic", "ls").expect(6, "selected context")]
    guest.environment["DRAY_PASS"] = "hunter2"
    refusals.append(guest.run("topic", "ls").expect(6, "comes from DRAY_PASS"))
    guest.ok("topic", "ls", "-p", login.password)
    assert not any("hunter2" in refusal.err for refusal in refusals)


def test_too_many_wrong_passwords_say_how_long_to_wait(tmp_path, start_broker):
    with Cli(tmp_path, start_broker(is_secured=True).url) as cli:
        outcomes = [cli.run("topic", "ls", "-u", "admin", "-p", f"no{i}") for i in range(6)]
    outcomes[0].expect(6)
    assert re.search(r"Wait \d+s", outcomes[-1].expect(5, "wrong passwords").err)


def test_a_missing_right_says_who_can_give_it(guest, broker, topic):
    guest.environment |= variables(broker.add_user(consume=[topic.name]))
    guest.run("pub", topic.name, "m").expect(6, "no produce grant", "dray user grant")
    guest.run("user", "ls").expect(6, "admin grant", "--user")


def test_a_user_is_added_shown_changed_and_deleted(cli, broker, name):
    grants = ("--grant", "produce:a, b*", "--grant", "create:x:y")
    added = cli.ok("user", "add", name, *grants, "--user-password", "hunter2")
    assert admits(broker, name, "hunter2")
    assert json.loads(cli.ok("user", "info", name, "--json"))["grants"] == [
        {"action": "produce", "patterns": ["a", "b*"]},
        {"action": "create", "patterns": ["x:y"]},
    ]
    for shown in (added, cli.ok("user", "ls"), cli.ok("user", "info", name)):
        assert b"produce:a,b* create:x:y" in shown
        assert b"hunter2" not in shown
    assert name.encode() in cli.ok("__complete", "user", "rm", "user-")
    cli.run("user", "add", name, "--user-password", "x").expect(4, "dray user info")

    changed = cli.run("user", "grant", name, "--grant", "admin").expect(0, "produce:a,b*")
    assert b"Grants: admin" in changed.out
    cli.run("user", "grant", name).expect(2, "--grant none")
    assert "grants" not in json.loads(cli.ok("user", "grant", name, "--grant", "none", "--json"))

    cli.ok("user", "rm", name)
    assert name not in [user["username"] for user in json.loads(cli.ok("user", "ls", "--json"))]
    cli.run("user", "rm", name).expect(3, "dray user ls")


@pytest.mark.parametrize("grant", ["", "produce", "produce:", "read:a", "admin:a", b"create:\xff"])
def test_a_malformed_grant_is_refused_with_the_right_form(cli, name, grant):
    cli.run("user", "add", name, "--grant", grant).expect(2, "consume:orders,jobs-*")


@pytest.mark.parametrize("form", ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n"])
def test_a_line_ending_is_no_part_of_a_password(cli, broker, name, form):
    cli.ok("user", "add", name, "--user-password-stdin", feed=form.format(" pä:ss ").encode())
    assert admits(broker, name, " pä:ss ")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"\n", "empty"),
        ("pw\n".encode("utf-16"), "UTF-16"),
        (b"p\xe4ss\n", "UTF-8"),
        (b"x" * 73, "72"),
        (b"x" * 5000, "too long"),
    ],
    ids=["empty", "utf-16", "latin-1", "long", "huge"],
)
def test_an_unusable_password_is_refused_rather_than_cut(cli, name, line, cause):
    cli.run("user", "add", name, "--user-password-stdin", feed=line).expect(2, cause)


def test_two_passwords_on_standard_input_are_the_login_and_then_the_new_one(guest, broker, name):
    flags = ("-u", ROOT.name, "--password-stdin", "--user-password-stdin")
    guest.ok("user", "add", name, *flags, feed=f"{ROOT.password}\r\nsecond\r\n".encode())
    assert admits(broker, name, "second")


@pytest.mark.parametrize("source", [(), ("--lines",), ("--file", "/dev/stdin")])
def test_standard_input_is_not_both_a_password_and_a_message(cli, topic, source):
    feed = f"{ROOT.password}\nmessage\n".encode()
    cli.run("pub", topic.name, "--password-stdin", *source, feed=feed).expect(2, "DRAY_PASS")
    cli.ok("pub", topic.name, "only", "--password-stdin", feed=feed)
    assert cli.ok("replay", topic.name, "--partition", 0, "--raw") == b"only\n"


@pytest.mark.parametrize(("again", "status"), [(b"hunter2\n", 0), (b"hunter3\n", 2)])
def test_a_terminal_asks_for_passwords_and_does_not_show_them(guest, broker, name, again, status):
    terminal = guest.on_terminal("user", "add", name, "-u", ROOT.name)
    for question, answer in [
        (b"Password: ", f"{ROOT.password}\n".encode()),
        (b"New password: ", b"hunter2\n"),
        (b"again: ", again),
    ]:
        terminal.wait_for(question)
        terminal.type(answer)
    assert terminal.wait() == status
    assert b"hunter" not in terminal.screen
    assert ROOT.password.encode() not in terminal.screen
    assert admits(broker, name, "hunter2") == (status == 0)


def test_a_password_in_the_wrong_place_is_not_repeated(cli, name):
    cli.run("user", "add", name).expect(2, "--user-password-stdin")
    for words in (["user", "add", name], ["topic", "ls", "--password-stdin"]):
        assert "hunter2" not in cli.run(*words, "hunter2").expect(2, "unexpected").err


@pytest.mark.parametrize("flag", [("-p", ROOT.password), (f"--password={ROOT.password}",)])
def test_a_password_flag_is_hidden_from_ps(guest, topic, flag):
    process = guest.start("sub", topic.name, "-u", ROOT.name, *flag, "-n", 1, "--raw")
    arguments = Path(f"/proc/{process.pid}/cmdline")
    eventually(lambda: re.search(rb"(-p|--password=)\0\0+-n", arguments.read_bytes()))
    guest.ok("pub", topic.name, "m", "-u", ROOT.name, *flag)
    assert finish(process).expect(0).out == b"m\n"


def test_changing_ones_own_password_keeps_the_context_working(guest, broker):
    login = broker.add_user()
    guest.ok("ctx", "add", "other", "-s", "other.invalid", "-u", login.name, "-p", "kept")
    guest.ok("ctx", "add", "own", "-u", login.name, "-p", login.password)
    guest.ok("ctx", "select", "own")
    guest.ok("user", "passwd", "--user-password", "renewed")
    guest.ok("topic", "ls")
    saved = json.loads((guest.home / ".config/dray/contexts.json").read_text())["contexts"]
    assert (saved["own"]["password"], saved["other"]["password"]) == ("renewed", "kept")
    assert not admits(broker, login.name, login.password)


def test_an_admin_sets_the_password_of_another_user(cli, broker):
    login = broker.add_user()
    cli.ok("user", "passwd", login.name, "--user-password-stdin", feed=b"renewed\n")
    assert admits(broker, login.name, "renewed")


def test_topic_info_shows_the_owner(cli, topic):
    assert re.search(rb"^Owner +admin$", cli.ok("topic", "info", topic.name), re.MULTILINE)


def test_every_kind_of_verb_works_over_tls_with_a_certificate_as_its_login(
    tmp_path, start_tls_broker, certificates
):
    broker = start_tls_broker("--tls-client-ca", certificates.ca)
    certificates.issue("admin")
    with Cli(certificates.folder, f"{broker.host}:{broker.port}") as cli:
        files = "--server-ca ca.pem --client-cert admin.pem --client-key admin.key"
        cli.ok("ctx", "add", "secure", *files.split())
        del cli.environment["DRAY_ADDR"]
        cli.home = tmp_path  # Where relative paths would no longer work.
        cli.ok("topic", "add", "t", "--partitions", 1)
        cli.ok("pub", "t", "m")
        assert cli.ok("sub", "t", "--peek", "--from", "earliest", "-n", 1, "--raw") == b"m\n"
        assert cli.ok("sub", "t", "-n", 1, "--raw") == b"m\n"
        assert b"Verified" in cli.ok("bench", "-n", 8, "--workers", 2, "--consume")


def test_each_failure_of_tls_says_how_to_put_it_right(
    tmp_path, start_tls_broker, certificates, broker
):
    flags = ("--tls-client-ca", certificates.ca, "--tls-client-auth", "required")
    secure = start_tls_broker(*flags, tls=certificates.client_context("probe"))
    certificate, key = certificates.issue("nobody")
    with Cli(tmp_path, secure.url) as cli:
        cli.run("topic", "ls").expect(5, "--server-ca")
        cli.run("topic", "ls", "--server-ca", "absent.pem").expect(3, "absent.pem")
        cli.run("topic", "ls", "--server-ca", key).expect(2, "PEM certificates")
        cli.run("topic", "ls", "-s", f"127.0.0.1:{secure.port}").expect(2, "https://")

        cli.environment["DRAY_SERVER_CA"] = certificates.ca
        cli.run("topic", "add", "t").expect(6, "--client-cert")
        cli.run("topic", "ls", "--client-key", key).expect(2, "--client-cert")
        cli.run("topic", "ls", "--client-cert", certificate).expect(2, "--client-key")
        cli.run("topic", "ls", "-s", f"127.0.0.1:{broker.port}").expect(5, "with http://")
        cli.run("topic", "ls", "-s", broker.url, "--server-ca", key).expect(2, "plain HTTP")

        cli.environment |= {"DRAY_CLIENT_CERT": certificate, "DRAY_CLIENT_KEY": key}
        cli.run("topic", "ls").expect(6, "common name")
        cli.ok("topic", "ls", "-u", ROOT.name, "-p", ROOT.password)
