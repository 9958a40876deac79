"""The user routes, and root's first and lost passwords."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, now_ms, run_dray
from wire import MIB, Login, grants

IS_SECURED = True


def admits(broker, login):
    status = broker.client_as(login).get("/v1/topics").status
    assert status in (200, 401)
    return status == 200


def set_password(client, name, new, **fields):
    return client.put(f"/v1/users/{name}/password", {"new_password": new, **fields})


def test_a_user_is_created_shown_listed_and_deleted(broker, client):
    login = Login("depot", "tulip")
    before_ms = now_ms()
    user = client.create_user(login, produce=["parcels*"])
    assert before_ms <= user["created_at_ms"] <= now_ms()
    assert user == {
        "username": "depot",
        "grants": [{"action": "produce", "patterns": ["parcels*"]}],
        "created_at_ms": user["created_at_ms"],
        "updated_at_ms": user["created_at_ms"],
    }
    assert client.get("/v1/users/depot").expect(200) == user
    listed = client.get("/v1/users").expect(200)
    assert user in listed
    assert listed == sorted(listed, key=lambda each: each["username"])
    assert [each["username"] for each in listed if each.get("root")] == ["admin"]

    client.post("/v1/users", {"username": "depot", "password": "other"}).error(409)
    assert "grants" not in client.set_grants("depot")
    assert admits(broker, login)
    client.delete("/v1/users/depot").expect(204)
    assert not admits(broker, login)


USER_ROUTES = [
    ("GET", "", None),
    ("PUT", "/grants", {"grants": []}),
    ("PUT", "/password", {"new_password": "x"}),
    ("DELETE", "", None),
]


def test_a_missing_user_is_404_to_an_admin_and_no_different_to_others(broker, client):
    user = broker.client_as(broker.add_user(produce=["*"], consume=["*"], create=["*"]))
    other = broker.add_user()
    for method, route, body in USER_ROUTES:
        client.request(method, f"/v1/users/absent{route}", body).error(404)
        for name in ("absent", other.name):
            user.request(method, f"/v1/users/{name}{route}", body).error(403)
    for method, route, body in USER_ROUTES[:2]:
        user.request(method, f"/v1/users/{user.login.name}{route}", body).error(403)
    user.get("/v1/users").error(403)
    user.post("/v1/users", {"username": "friend", "password": "x"}).error(403)


@pytest.mark.parametrize(
    "fields",
    [
        *({"username": name} for name in ("", ".", "..", "../x", "a b", "a:b", "é", "n" * 65, 7)),
        *({"password": password} for password in ("", None, "p" * 73, "é" * 37, "a\0b", 7)),
        {"grants": {"action": "admin"}},
        {"grants": grants(read=["*"])},
        {"grants": grants(produce=[])},
        {"grants": grants(admin=["*"])},
        *({"grants": grants(consume=[bad])} for bad in ("", "a**", "*a", "a/b", "p" * 256)),
        {"root": True},
    ],
    ids=lambda fields: json.dumps(fields)[:60],
)
def test_a_bad_user_is_refused_and_not_stored(client, fields):
    before = client.get("/v1/users").expect(200)
    client.post("/v1/users", {"username": "new", "password": "tulip", **fields}).error(400)
    assert client.get("/v1/users").expect(200) == before


def test_a_body_over_the_limit_is_a_400(client):
    assert "too large" in client.post("/v1/users", b" " * (MIB + 1)).error(400)


def test_the_longest_name_and_any_password_log_in_and_only_when_exact(broker, client):
    login = Login("N" * 64, ' :é"\\\n' + "p" * 65)
    client.create_user(login, consume=["p" * 255])
    assert admits(broker, login)
    assert not admits(broker, Login(login.name, login.password[:-1]))
    assert not admits(broker, Login(login.name, login.password + "p"))
    assert not admits(broker, Login(login.name.lower(), login.password))


def test_no_name_leads_outside_its_own_files(start_broker):
    broker = start_broker(is_secured=True)
    root = broker.client()
    root.create_topic("parcels").produce(1)
    root.post("/v1/topics", {"name": "PARCELS"}).error(409)
    for name in (".", "..", "../escaped", "/escaped"):
        root.post("/v1/topics", {"name": name}).error(400)
        root.post("/v1/users", {"username": name, "password": "x"}).error(400)
    for path in ("/v1/topics/..", "/v1/users/..", "/v1/users/%2E%2E%2Fadmin"):
        root.delete(path).error(404)
    root.create_topic("..parcels").produce(1)
    root.create_user(Login("..parcels", "x"))
    broker.stop()
    assert sorted(path.name for path in broker.folder.iterdir()) == ["data", "dray-1.log"]
    assert not list(broker.data_dir.rglob("*parcels*"))


def test_only_root_makes_admins_and_nobody_touches_root_or_their_own_rights(broker, client):
    admin, user = broker.client_as(broker.add_user(admin=[])), broker.add_user()
    promotion = {"grants": grants(admin=[])}
    admin.post("/v1/users", {"username": "new", "password": "x", **promotion}).error(403)
    admin.put(f"/v1/users/{user.name}/grants", promotion).error(403)
    set_password(admin, ROOT.name, "mine", current_password=ROOT.password).error(403)
    for caller, name in ((admin, admin.login.name), (admin, ROOT.name), (client, ROOT.name)):
        caller.put(f"/v1/users/{name}/grants", {"grants": []}).error(403)
        caller.delete(f"/v1/users/{name}").error(403)

    admin.set_grants(user.name, produce=["*"])
    client.set_grants(user.name, admin=[])
    set_password(admin, user.name, "chosen").expect(204)
    assert admits(broker, Login(user.name, "chosen"))
    admin.delete(f"/v1/users/{user.name}").expect(204)


def test_setting_ones_own_password_needs_the_present_one(broker):
    login = broker.add_user()
    user = broker.client_as(login)
    set_password(user, login.name, "new").error(403)
    set_password(user, login.name, "new", current_password="wrong").error(403)
    set_password(user, login.name, "new", current_password=login.password).expect(204)
    assert not admits(broker, login)
    assert admits(broker, Login(login.name, "new"))


def test_a_password_change_that_races_a_revocation_brings_no_grant_back(broker, client):
    with ThreadPoolExecutor() as pool:
        for _ in range(3):
            login = broker.add_user(produce=["*"])
            user = broker.client_as(login)
            user.get("/v1/topics").expect(200)
            change = pool.submit(
                set_password, user, login.name, "new", current_password=login.password
            )
            client.set_grants(login.name)
            change.result().expect(204)
            assert "grants" not in client.get(f"/v1/users/{login.name}").expect(200)
            assert admits(broker, Login(login.name, "new"))


@pytest.mark.parametrize("ending", ["crash_and_restart", "restart"])
def test_users_passwords_grants_and_owners_outlast_the_process(start_broker, ending):
    broker = start_broker(is_secured=True)
    root = broker.client()
    owner, deleted = broker.add_user(create=["*"]), broker.add_user()
    broker.client_as(owner).create_topic("t")
    root.set_grants(owner.name, consume=["t"])
    set_password(root, owner.name, "second").expect(204)
    root.delete(f"/v1/users/{deleted.name}").expect(204)
    users = root.get("/v1/users").expect(200)

    getattr(broker, ending)()
    assert root.get("/v1/users").expect(200) == users
    assert not admits(broker, owner)
    assert not admits(broker, deleted)
    broker.client_as(Login(owner.name, "second")).topic("t").delete()


def reset_password(broker, *flags, stdin=""):
    words = ["server", "reset-password", "--data-dir", broker.data_dir, *flags]
    result = run_dray(broker.folder, *words, stdin=stdin)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_the_password_variable_counts_only_once(start_broker):
    broker = start_broker(is_secured=True)
    assert not (broker.data_dir / "admin-password").exists()
    broker.environment["DRAY_ADMIN_PASSWORD"] = "x" * 73
    broker.restart()
    assert admits(broker, ROOT)


def test_a_first_password_that_is_too_long_stops_start_up(make_broker):
    broker = make_broker(is_secured=True, environment={"DRAY_ADMIN_PASSWORD": "x" * 73})
    broker.launch()
    assert broker.wait() == 2
    assert "DRAY_ADMIN_PASSWORD" in broker.log
    assert "x" * 73 not in broker.log


def test_a_generated_password_is_in_a_private_file_whose_path_is_logged(start_broker):
    broker = start_broker(is_secured=True, environment={"DRAY_ADMIN_PASSWORD": ""})
    path = broker.data_dir / "admin-password"
    password = path.read_text().strip()
    assert path.stat().st_mode & 0o777 == 0o600
    assert str(path) in broker.log
    assert password not in broker.log
    broker.crash_and_restart()
    assert admits(broker, Login(ROOT.name, password))


def test_a_reset_takes_effect_at_sighup_and_only_its_hash_is_stored(start_broker):
    broker = start_broker(is_secured=True)
    assert reset_password(broker, "--password-stdin", stdin="\ufeffchosen anew\r\n") == ""
    (waiting,) = broker.data_dir.glob("admin-password*")
    assert waiting.stat().st_mode & 0o777 == 0o600
    assert "chosen" not in waiting.read_text()
    assert admits(broker, ROOT)

    broker.hang_up("reset the password")
    assert admits(broker, Login(ROOT.name, "chosen anew"))
    assert not admits(broker, ROOT)


def test_a_reset_takes_effect_at_the_next_start_and_never_again(start_broker):
    broker = start_broker(is_secured=True)
    broker.stop()
    generated = Login(ROOT.name, reset_password(broker))
    broker.start()
    assert not admits(broker, ROOT)
    set_password(broker.client_as(generated), ROOT.name, "later").expect(204)
    broker.crash_and_restart()
    assert admits(broker, Login(ROOT.name, "later"))


def test_a_reset_refuses_a_folder_that_is_not_a_nodes(tmp_path):
    result = run_dray(tmp_path, "server", "reset-password", "--data-dir", ".")
    assert (result.returncode, result.stdout) == (2, "")
    assert "not a Dray data folder" in result.stderr
