"""The audit trail and the log: what they hold, and what they never do."""

import json
import re
from urllib.parse import quote

import pytest
from harness import ROOT, eventually, now_ms, run_dray
from wire import HOUR_MS, Login, payloads

IS_SECURED = True

ADA = Login("ada", "ada's secret")


def trail(client):
    return payloads(client.topic("_audit").stored())


def summary(records):
    return [(each["user"], each["action"], each["target"], each["outcome"]) for each in records]


def await_trail(client, expected):
    """A refusal is answered before its record is synced, and so before that can be read."""

    def check():
        assert summary(trail(client))[-len(expected) :] == expected
        return True

    eventually(check)


def test_every_change_is_recorded_in_the_topic_and_in_the_log(start_broker):
    before_ms = now_ms()
    broker = start_broker(is_secured=True)
    root, ada = broker.client(), broker.client_as(ADA)
    root.create_user(ADA)
    root.set_grants("ada", create=["*"], produce=["*"], consume=["*"])
    topic, child = ada.create_topic("t"), ada.create_topic("u")
    topic.produce(1)
    topic.drain()
    topic.alter(retention_ms=HOUR_MS)
    consumer = topic.add_consumer("c")
    consumer.alter(max_deliveries=0)
    consumer.seek("latest")
    consumer.delete()
    topic.attach(child)
    topic.detach(child)
    topic.post("purge").expect(204)
    topic.delete()
    root.put("/v1/users/ada/password", {"new_password": "x"}).expect(204)
    root.delete("/v1/users/ada").expect(204)

    changes = [
        ("", "create_user", "admin"),
        *(("admin", action, "ada") for action in ("create_user", "set_grants")),
        *(("ada", "create_topic", name) for name in "tu"),
        ("ada", "alter_topic", "t"),
        *(("ada", f"{verb}_consumer", "t/c") for verb in ("create", "alter", "seek", "delete")),
        *(("ada", f"{verb}_child", "t/u") for verb in ("attach", "detach")),
        *(("ada", f"{verb}_topic", "t") for verb in ("purge", "delete")),
        *(("admin", action, "ada") for action in ("set_password", "delete_user")),
    ]
    await_trail(root, [(*change, "ok") for change in changes])
    records = trail(root)
    assert len(records) == len(changes)
    assert all(before_ms <= record["time_ms"] <= now_ms() for record in records)
    assert [json.loads(text) for text in re.findall(" audit (.*)", broker.log)] == records


def test_each_refusal_after_a_login_is_recorded_once(broker, client, topic):
    user = broker.client_as(broker.add_user())
    name = user.login.name
    user.delete(topic.path).error(403)
    broker.client_as(None).delete(topic.path).error(401)
    user.post(f"{topic.path}/produce", 1).error(403)
    user.post("/v1/topics", {"name": "mine"}).error(403)
    user.put(f"/v1/users/{name}/password", {"new_password": "x"}).error(403)
    client.post("/v1/topics", {"name": topic.name}).error(409)
    client.patch(topic.path, b"{").error(400)
    client.delete("/v1/users/admin").error(403)
    await_trail(
        client,
        [
            (name, "delete_topic", topic.name, "forbidden"),
            (name, "create_topic", "mine", "forbidden"),
            (name, "set_password", name, "forbidden"),
            ("admin", "create_topic", topic.name, "topic_exists"),
            ("admin", "alter_topic", topic.name, "invalid_json"),
            ("admin", "delete_user", "admin", "forbidden"),
        ],
    )


def test_not_even_root_can_rewrite_the_trail(client, topic):
    audit = client.topic("_audit")
    before = trail(client)
    forged = {"topic": "_audit", "payload": "forged"}
    topic.produce(1)
    assert topic.hand_off(topic.take_one(), forged)["status"] == 403
    for answer in (
        audit.post("produce", "forged"),
        audit.post("produce/batch", {"messages": [{"payload": "forged"}]}),
        audit.scheduled("PUT", "id", "forged", delay="1s"),
        audit.post("purge"),
        client.patch(audit.path, {"retention_ms": 1000}),
        client.delete(audit.path),
        audit.post("children", {"child": topic.name}),
        topic.post("children", {"child": "_audit"}),
        topic.post("redrive", {"to": "_audit"}),
        client.patch(topic.path, {"max_deliveries": 1, "dead_letter_topic": "_audit"}),
    ):
        assert answer.status in (400, 403, 409), answer
    audit.drain()
    assert trail(client)[: len(before)] == before
    assert "forged" not in trail(client)
    assert audit.details()["retention_ms"] == 30 * 24 * HOUR_MS


def test_a_crash_neither_loses_nor_repeats_a_changes_record(start_broker):
    broker = start_broker(is_secured=True)
    root = broker.client()
    expected = [("", "create_user", "admin", "ok")]
    for name in ("a", "b", "c"):
        root.create_user(Login(name, "secret"))
        broker.crash_and_restart()
        expected.append(("admin", "create_user", name, "ok"))
    broker.restart()
    await_trail(root, expected)
    assert len(trail(root)) == len(expected)


def test_no_secret_is_shown_or_stored_anywhere(start_broker):
    broker = start_broker("--log-level", "debug", is_secured=True)
    root, ada = broker.client(), broker.client_as(Login("ada", "hush-1"))
    password = "/v1/users/ada/password"
    answers = [
        root.post("/v1/users", {"username": "ada", "password": "hush-1"}),
        root.post("/v1/users", {"username": "ada", "password": "hush-2"}),
        root.post("/v1/users", {"username": "bob", "password": "hush-3" * 20}),
        root.post("/v1/users", {"username": "bob", "password": ["hush-4"]}),
        root.post("/v1/users", {"username": "bob", "hush-5": "password"}),
        root.post("/v1/users", b'{"username":"bob","password":hush-6}'),
        root.post("/v1/users", b"username=bob&password=hush-7"),
        broker.client_as(Login("hush-8", "ada")).get("/v1/topics"),
        broker.client_as(Login("ada", "hush-9")).get("/v1/topics"),
        root.get("/v1/topics", headers={"Authorization": "Bearer hush-10"}),
        ada.put(password, {"new_password": "hush-11", "current_password": "hush-12"}),
        ada.put(password, {"new_password": "hush-13", "current_password": "hush-1"}),
    ]
    statuses = [201, 409, 400, 400, 400, 400, 400, 401, 401, 401, 403, 204]
    assert [answer.status for answer in answers] == statuses
    await_trail(root, [("ada", "set_password", "ada", "ok")])
    answers += [root.get(path) for path in ("/v1/users", "/v1/users/ada", "/metrics")]
    config = run_dray(broker.folder, "config", environment=broker.environment)
    assert "data_dir" in config.stdout
    shown = [*(answer.body.decode() for answer in answers), str(trail(root)), config.stdout]
    broker.stop()

    secrets = ["hush-", ROOT.password, *(each.headers["Authorization"][6:] for each in (root, ada))]
    for text in (*shown, config.stderr, broker.log):
        assert not [secret for secret in (*secrets, "$scrypt$") if secret in text], text
    for path in broker.data_dir.rglob("*"):
        if path.is_file():
            stored = path.read_bytes()
            assert not [secret for secret in secrets if secret.encode() in stored], path


FORGERIES = [
    b"x\n2031-01-01T00:00:00.000000Z error forged",
    b'x"}\r\n{"level":"error","message":"forged"}',
    b'x","outcome":"ok","user":"forged',
    "x\x1b[2K\x7f\x85\u2028\u202e\0 forged".encode(),
    b"x\xff\xc3 forged\\",
]


def messages_in(log, log_format):
    lines = log.splitlines()
    assert all(line.isprintable() for line in lines), log
    if log_format == "json":
        entries = [json.loads(line) for line in lines]
        return [(entry["level"], entry["message"]) for entry in entries]
    return [tuple(line.split(maxsplit=2)[1:]) for line in lines]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_users_text_forges_no_log_line_and_no_field_of_a_record(start_broker, log_format):
    broker = start_broker("--log-format", log_format, "--log-level", "debug", is_secured=True)
    root = broker.client()
    for forgery in FORGERIES:
        text = forgery.decode(errors="replace")
        broker.client_as(Login(text, "x")).get("/v1/topics").error(401)
        root.delete(f"/v1/topics/{quote(forgery, safe='')}").error(404)
        root.delete(f"/v1/users/{quote(forgery, safe='')}").error(404)
        root.post("/v1/topics", {"name": text}).error(400)
    root.create_topic("last")
    await_trail(root, [("admin", "create_topic", "last", "ok")])

    messages = messages_in(broker.log, log_format)
    assert {level for level, _ in messages} <= {"debug", "info", "warn"}
    logged = [json.loads(text[6:]) for _, text in messages if text.startswith("audit ")]
    assert logged == trail(root)
    refusals = logged[1:-1]
    assert len(refusals) == 3 * len(FORGERIES)
    assert all(each["user"] == "admin" and each["outcome"] != "ok" for each in refusals)
