"""Priority queues on three nodes."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import eventually
from priority_wire import Queue, await_waiting_pulls, ids_of, list_queues
from wire import HOUR_MS

BROKER_FLAGS = ("--max-wait", "1h")
IS_SECURED = True

PARTITIONS = 24
NAMES = [f"q{number:02}" for number in range(48)]


def owner_of(cluster, queue):
    """The node that counts its acks."""
    queue.ack("no such message")

    def counts_it(node):
        samples = node.client().metrics("deckard_ack_total")
        return any(sample.labels["queue"] == queue.name for sample in samples)

    (owner,) = filter(counts_it, cluster.running())
    return owner


def test_any_node_serves_any_queue(cluster, topic_name):
    clients = [node.client() for node in cluster.nodes]
    names = [f"{topic_name}-{name}" for name in NAMES[:12]]
    for name in names:
        first, second, third = (Queue(client, name) for client in clients)
        fields = {"payload": {"q": name}, "metadata": {"k": "v"}, "score": 0.1}
        assert first.add("a", "b", description="d", **fields) == (2, 0)
        assert fields.items() <= second.pull(1)[0].items()
        assert third.ack("a", "b", lock_ms=HOUR_MS, breakpoint="here") == [True, False]
        assert first.find("a") == second.find("a") == third.find("a")
        assert ids_of(second.peek()) == ["b"]
        assert third.remove("b") == 1
        assert first.limit(3)["locked"] == 1
    Queue(clients[1], names.pop()).delete()

    counts = {"waiting": 0, "pulled": 0, "locked": 1, "max_elements": 3}
    for client in clients:
        listed = list_queues(client, prefix=topic_name, limit=5)
        assert listed == [{"name": name, **counts} for name in names]


def test_a_pull_waits_through_one_node_and_is_woken_through_another(cluster, topic_name):
    queue = Queue(cluster[0].client(), topic_name)
    owner = owner_of(cluster, queue)
    near, far = cluster.others(owner)

    with queue.open_pull(near):
        await_waiting_pulls(1, owner)
    await_waiting_pulls(0, owner)

    login = owner.add_user(consume=[topic_name])
    with Queue(near.client_as(login), topic_name).open_pull(near) as revoked:
        await_waiting_pulls(1, owner)
        far.client().set_grants(login.name)
        revoked.receive().error(403)
    await_waiting_pulls(0, owner)

    with queue.open_pull(near) as poll:
        await_waiting_pulls(1, owner)
        queue.via(far).add("a")
        assert ids_of(poll.receive().expect(200)["messages"]) == ["a"]


def test_while_an_owner_is_down_only_its_queues_wait(start_cluster):
    cluster = start_cluster(3, *BROKER_FLAGS)
    client = cluster[0].client()
    queues = [Queue(client, name) for name in NAMES]
    for queue in queues:
        queue.add("a", payload=queue.name)
    lost = next(queue for queue in queues if owner_of(cluster, queue) is cluster[2])
    poll = lost.open_pull(cluster[0], max_score=1)
    await_waiting_pulls(1, cluster[2])

    cluster[2].kill()
    cluster.await_absence(cluster[2])

    assert poll.receive().status in (502, 503)
    assert {client.get(queue.path).status for queue in queues} == {200, 503}
    refused = lost.post("add", {"messages": [{"id": "refused"}]})
    assert refused.expect(503)["code"] == "owner_down"
    client.get("/v1/priority").error(503)

    cluster.revive(cluster[2])
    for queue in queues:
        assert [(each["id"], each["payload"]) for each in queue.pull()] == [("a", queue.name)]


@contextmanager
def cycling(nodes):
    """Workers add to queues of their own, and ack all that waits. No request may fail. Yields how
    many rounds each queue has had."""
    rounds = Counter()
    stop = threading.Event()

    def work(node, names):
        client = node.client()
        while not stop.is_set():
            for name in names:
                queue = Queue(client, name)
                assert queue.add(str(rounds[name]), payload=[name, rounds[name]]) == (1, 0)
                pulled = ids_of(queue.pull())
                assert queue.ack(*pulled) == [True] * (rounds[name] + 1)
                rounds[name] += 1

    with ThreadPoolExecutor(len(nodes)) as pool:
        workers = [pool.submit(work, node, NAMES[i :: len(nodes)]) for i, node in enumerate(nodes)]
        try:
            eventually(lambda: len(rounds) == len(NAMES) or any(each.done() for each in workers))
            yield rounds
        finally:
            stop.set()
        for worker in workers:
            worker.result()


def check_every_round(node, rounds):
    client = node.client()
    for name in NAMES:
        found = {
            int(each["id"]): (each["payload"], each["diagnostics"]["acks"])
            for each in Queue(client, name).peek(max=1000)
        }
        assert found == {n: ([name, n], rounds[name] - n) for n in range(rounds[name])}


def test_moves_and_a_decommission_under_load_lose_nothing(start_cluster):
    cluster = start_cluster(3, *BROKER_FLAGS)
    first, second, leaving = cluster.nodes
    admin = first.client()
    idle = next(
        queue
        for queue in (Queue(admin, f"idle-{name}") for name in NAMES)
        if owner_of(cluster, queue) is leaving
    )
    idle.add("leased", payload="kept")
    idle.pull(lease_ms=HOUR_MS)
    poll = idle.open_pull(first)
    await_waiting_pulls(1, leaving)

    with cycling([first, second]) as rounds:
        answers = [
            admin.post("/v1/cluster/moves", {"topic": "_priority", "partition": n, "to": "n1"})
            for n in range(PARTITIONS // 4)
        ]
        assert 202 in [answer.status for answer in answers], answers
        eventually(lambda: not cluster.moves())
        cluster.grow()
        admin.post("/v1/cluster/members/n2/decommission").expect(204)
        eventually(lambda: "n2" not in cluster.members(first))

    leaving.stop()
    assert idle.nack("leased") == [True]
    assert poll.receive().expect(200)["messages"][0]["payload"] == "kept"
    check_every_round(second, rounds)

    for node in cluster.running():
        node.kill()
    cluster.revive(first, second, cluster[3])
    check_every_round(first, rounds)
