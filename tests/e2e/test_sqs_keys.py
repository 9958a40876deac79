"""Access keys: their routes and commands, and how their secrets are kept."""

import json
import re
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cli_support import Cli
from cluster_harness import SECRET, audit_trail
from harness import ROOT, eventually
from sqs_support import AccessKey, create_queue, new_access_key, refused, sqs_client
from wire import Login

IS_SECURED = True
NEW_SECRET = "another secret for the cluster, 0123456789"


def keys_of(login):
    return f"/v1/users/{login.name}/access-keys"


def works(node, key):
    """Signed by hand, since a whole client takes long to make."""
    request = AWSRequest("POST", node.url, {"X-Amz-Target": "AmazonSQS.ListQueues"}, b"{}")
    SigV4Auth(Credentials(key.id, key.secret), "sqs", "us-east-1").add_auth(request)
    with node.client() as client:
        return client.post("/", b"{}", headers=dict(request.headers)).status == 200


def is_unknown(node, key):
    with refused("InvalidClientTokenId", 403):
        sqs_client(node, key=key).list_queues()
    return True


def test_a_user_makes_lists_and_deletes_its_own_keys(broker):
    login = broker.add_user()
    user = broker.client_as(login)
    assert user.get(keys_of(login)).expect(200) == []
    answer = user.post(keys_of(login))
    made = answer.expect(201)
    assert answer.headers["Cache-Control"] == "no-store"
    assert list(made) == ["access_key_id", "secret_access_key"]
    key = AccessKey(*made.values())
    assert re.fullmatch("[A-Z0-9]{20}", key.id)
    assert re.fullmatch("[A-Za-z0-9]{40}", key.secret)

    [listed] = user.get(keys_of(login)).expect(200)
    assert (list(listed), listed["access_key_id"]) == (["access_key_id", "created_at_ms"], key.id)
    assert works(broker, key)
    user.delete(f"{keys_of(login)}/{key.id}").expect(204)
    assert is_unknown(broker, key)
    user.delete(f"{keys_of(login)}/{key.id}").error(404)


def test_only_its_user_and_admins_reach_a_key(broker, client):
    owner, stranger, admin = broker.add_user(), broker.add_user(), broker.add_user(admin=[])
    key = new_access_key(broker, owner.name)
    other = broker.client_as(stranger)
    other.post(keys_of(owner)).error(403)
    other.get(keys_of(owner)).error(403)
    other.delete(f"{keys_of(owner)}/{key.id}").error(403)
    other.delete(f"{keys_of(stranger)}/{key.id}").error(404)
    assert works(broker, key)

    roots = f"{keys_of(ROOT)}/{new_access_key(broker).id}"
    assert "only the root" in broker.client_as(admin).post(keys_of(ROOT)).error(403)
    assert "only the root" in broker.client_as(admin).delete(roots).error(403)
    client.delete(roots).expect(204)
    broker.client_as(admin).delete(f"{keys_of(owner)}/{key.id}").expect(204)
    client.post("/v1/users/nobody/access-keys").error(404)
    client.get("/v1/users/nobody/access-keys").error(404)


def test_a_user_may_have_five_keys(broker, client):
    login = broker.add_user()
    keys = [new_access_key(broker, login.name) for _ in range(5)]
    assert "may have 5 access keys" in client.post(keys_of(login)).error(409)
    client.delete(f"{keys_of(login)}/{keys.pop(1).id}").expect(204)
    keys.append(new_access_key(broker, login.name))
    listed = client.get(keys_of(login)).expect(200)
    assert [each["access_key_id"] for each in listed] == [key.id for key in keys]
    assert all(works(broker, key) for key in keys)


def test_a_key_outlasts_a_password_but_not_its_user(broker, client):
    login = broker.add_user()
    key = new_access_key(broker, login.name)
    client.put(f"/v1/users/{login.name}/password", {"new_password": "other"}).expect(204)
    assert works(broker, key)
    client.delete(f"/v1/users/{login.name}").expect(204)
    client.create_user(login)
    assert client.get(keys_of(login)).expect(200) == []
    assert is_unknown(broker, key)


def test_a_key_has_its_users_grants(broker, sqs, make_queue):
    url = make_queue()
    sender = sqs_client(broker, key=new_access_key(broker, broker.add_user(produce=["q-*"]).name))
    sender.send_message(QueueUrl=url, MessageBody="parcel")
    with refused("AccessDenied", 403, "no consume grant"):
        sender.receive_message(QueueUrl=url)
    assert sqs.receive_message(QueueUrl=url)["Messages"][0]["Body"] == "parcel"


def test_deleting_a_key_ends_its_polls_on_any_node_and_no_others(start_cluster):
    cluster = start_cluster(is_secured=True)
    doomed, spared = new_access_key(cluster[0]), new_access_key(cluster[1])
    sqs = sqs_client(cluster[0], key=spared)
    url = create_queue(sqs)
    with ThreadPoolExecutor() as pool, cluster[2].client() as watcher:
        ended, served = [
            pool.submit(client.receive_message, QueueUrl=url, WaitTimeSeconds=20)
            for client in [sqs_client(cluster[2], key=key) for key in (doomed, spared)]
        ]
        eventually(lambda: watcher.metric("dray_waiting_polls") == 2)
        cluster[0].client().delete(f"{keys_of(ROOT)}/{doomed.id}").expect(204)
        with refused("InvalidClientTokenId", 403):
            ended.result()
        sqs.send_message(QueueUrl=url, MessageBody="parcel")
        assert served.result()["Messages"][0]["Body"] == "parcel"
    assert all(is_unknown(node, doomed) for node in cluster.nodes)


def test_keys_are_audited_and_no_secret_is_written_anywhere(start_broker):
    broker = start_broker("--log-level", "debug", is_secured=True)
    root = broker.client()
    root.create_user(Login("ada", "password"))
    key = new_access_key(broker, "ada")
    assert works(broker, key)
    assert is_unknown(broker, AccessKey(key.secret, key.id))
    broker.client_as(Login("ada", "password")).post(keys_of(ROOT)).error(403)
    paths = ("/v1/users/ada", "/v1/users/ada/access-keys", "/metrics")
    answers = [root.get(path) for path in paths]
    answers += [root.delete(f"/v1/users/ada/access-keys/{given}") for given in (key.secret, key.id)]

    assert [record for record in audit_trail(broker) if "key" in record[0]] == [
        ("create_access_key", f"ada/{key.id}", "ok"),
        ("create_access_key", "admin", "forbidden"),
        ("delete_access_key", "ada", "not_found"),
        ("delete_access_key", f"ada/{key.id}", "ok"),
    ]
    broker.stop()
    stored = b"".join(path.read_bytes() for path in (broker.data_dir / "catalog").iterdir())
    assert key.id.encode() in stored
    for text in (stored, broker.log.encode(), *(answer.body for answer in answers)):
        assert key.secret.encode() not in text


def test_a_lone_node_makes_a_private_file_and_its_keys_survive_a_crash(start_broker):
    broker = start_broker(is_secured=True)
    file = broker.data_dir / "sealing-key"
    assert not file.exists()
    with ThreadPoolExecutor() as pool:
        keys = list(pool.map(lambda _: new_access_key(broker), range(3)))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    broker.crash_and_restart()
    assert all(works(broker, key) for key in keys)


def test_no_key_is_made_if_the_file_cannot_be_written(start_broker):
    broker = start_broker(is_secured=True)
    obstacle = broker.data_dir / "sealing-key"
    obstacle.mkdir()
    assert "sealing-key" in broker.client().post(keys_of(ROOT)).error(500)
    assert broker.client().get(keys_of(ROOT)).expect(200) == []
    obstacle.rmdir()
    assert works(broker, new_access_key(broker))


def test_a_lost_file_is_reported_and_its_return_mends_the_keys(start_broker):
    broker = start_broker(is_secured=True)
    key = new_access_key(broker)
    file, aside = broker.data_dir / "sealing-key", broker.folder / "aside"
    file.rename(aside)
    broker.restart()
    assert "access keys that cannot be used" in broker.log
    assert broker.client().get(keys_of(ROOT)).expect(200)[0]["unreadable"]
    with refused("ServiceUnavailable", 503, "this node lacks"):
        sqs_client(broker, key=key).list_queues()
    aside.rename(file)
    broker.restart()
    assert works(broker, key)


def test_a_lone_nodes_keys_work_on_the_nodes_that_later_join_it(start_cluster):
    cluster = start_cluster(0, is_secured=True)
    first = cluster.prepare()
    del first.environment["DRAY_CLUSTER_SECRET"]
    first.start()
    keys = [new_access_key(first, name) for name in (ROOT.name, ROOT.name, first.add_user().name)]
    first.environment["DRAY_CLUSTER_SECRET"] = SECRET
    first.restart()
    assert "resealed access keys: 3" in first.log
    assert not (first.data_dir / "sealing-key").exists()
    cluster.grow(1)
    assert all(works(node, key) for node in cluster.nodes for key in keys)


def restart_with(cluster, node, secret, previous=None):
    node.stop()
    node.environment["DRAY_CLUSTER_SECRET"] = secret
    node.environment.pop("DRAY_CLUSTER_SECRET_PREVIOUS", None)
    if previous:
        node.environment["DRAY_CLUSTER_SECRET_PREVIOUS"] = previous
    cluster.revive(node)


def test_every_key_works_on_every_node_at_every_step_of_a_rotation(start_cluster):
    cluster = start_cluster(is_secured=True)
    users = [cluster[0].add_user().name for _ in range(6)]
    keys = [new_access_key(cluster[0])]
    for previous in (SECRET, None):
        for restarted in cluster.nodes:
            restart_with(cluster, restarted, NEW_SECRET, previous)
            user = users.pop()
            keys += [new_access_key(node, user) for node in cluster.nodes]
            for node in cluster.nodes:
                assert all(works(node, key) for key in [keys[0], *keys[-6:]])
    assert all(works(cluster[0], key) for key in keys)


def test_a_key_from_a_node_that_never_gets_the_new_secret_is_resealed_by_another(start_cluster):
    cluster = start_cluster(2, is_secured=True)
    restart_with(cluster, cluster[0], NEW_SECRET, SECRET)
    new_access_key(cluster[1])
    eventually(lambda: "resealed access keys: 1" in cluster[0].log)


@pytest.fixture
def cli(tmp_path, broker):
    with Cli(tmp_path, broker.url) as cli:
        cli.environment |= {"DRAY_USER": ROOT.name, "DRAY_PASS": ROOT.password}
        yield cli


def test_the_command_line_adds_lists_and_removes_keys(cli, broker):
    name = broker.add_user().name
    lines = cli.ok("user", "key", "add", name).decode().splitlines()
    variables = dict(line.split("=") for line in lines)
    key = AccessKey(variables["AWS_ACCESS_KEY_ID"], variables["AWS_SECRET_ACCESS_KEY"])
    assert works(broker, key)
    assert key.id in cli.ok("user", "key", "list", name).decode()
    cli.ok("user", "key", "rm", name, key.id)
    assert json.loads(cli.ok("user", "key", "ls", name, "--json")) == []
    assert "dray user key ls" in cli.run("user", "key", "rm", name, key.id).err


def test_the_command_line_leads_to_the_key_commands(cli):
    assert b"user key add" in cli.ok("user", "--help")
    assert b"user passwd" not in cli.ok("user", "key", "--help")
    assert "Did you mean: dray user key" in cli.run("user", "keys").err
    assert "Did you mean: dray user key add" in cli.run("user", "key", "ad").err
