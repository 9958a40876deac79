"""Who may do what to a priority queue."""

import pytest
from priority_wire import Queue, await_waiting_pulls, list_queues

IS_SECURED = True
BROKER_FLAGS = ("--max-wait", "1h")

MESSAGES = {"messages": [{"id": "a"}]}
ROUTES = [
    ("produce", "POST", "/add", MESSAGES),
    ("consume", "POST", "/pull", {}),
    ("consume", "POST", "/ack", MESSAGES),
    ("consume", "POST", "/nack", MESSAGES),
    ("consume", "GET", "/messages", None),
    ("consume", "GET", "/messages/a", None),
    ("consume", "GET", "", None),
    ("produce", "POST", "/remove", {"ids": ["a"]}),
    ("produce", "PATCH", "", {"max_elements": 5}),
    ("produce", "DELETE", "", None),
]


def test_each_route_needs_its_own_grant_on_the_queues_name(broker, topic_name):
    path = Queue(broker.client(), f"{topic_name}::example.com/é").path
    users = {
        action: broker.client_as(broker.add_user(**{action: [f"{topic_name}::*"]}))
        for action in ("produce", "consume", "create")
    }
    users["other"] = broker.client_as(broker.add_user(produce=[topic_name], consume=[topic_name]))
    stranger = broker.client_as(None)

    for needed, method, route, body in ROUTES:
        stranger.request(method, path + route, body).error(401)
        for held, user in users.items():
            response = user.request(method, path + route, body)
            if held == needed:
                assert response.status in (200, 204), response
            else:
                assert f"no {needed} grant" in response.error(403)
    stranger.get("/v1/priority").error(401)


def test_listings_and_metrics_name_only_what_a_grant_covers(broker, client, topic_name):
    names = [f"{topic_name}-{each}" for each in ("hidden", "plain", "split::1", "split::2")]
    for name in names:
        Queue(client, name).add("a")
        Queue(client, name).ack("a")
    login = broker.add_user(consume=[names[1]], produce=[f"{topic_name}-split::*"])
    user, nobody = broker.client_as(login), broker.client_as(broker.add_user())

    assert [queue["name"] for queue in list_queues(user, limit=1)] == names[1:]
    assert nobody.get("/v1/priority", limit=1).json() == {"next_page_token": "", "queues": []}

    def prefixes(reader):
        return {sample.labels.get("queue") for sample in reader.metrics("deckard_")} - {None}

    assert prefixes(user) == {names[1], f"{topic_name}-split"}
    assert prefixes(nobody) == set()
    assert names[0] in prefixes(client)
    user.topic("_audit.priority").get("messages", partition=0, offset=0).error(403)


@pytest.mark.parametrize(("loss", "status"), [("grant", 403), ("user", 401)])
def test_a_waiting_pull_ends_when_it_loses_its_right(broker, client, topic_name, loss, status):
    login = broker.add_user(consume=[topic_name])
    poll = Queue(broker.client_as(login), topic_name).open_pull(broker)
    await_waiting_pulls(1, broker)

    if loss == "grant":
        client.set_grants(login.name, produce=[topic_name])
    else:
        client.delete(f"/v1/users/{login.name}").expect(204)

    poll.receive().error(status)
    queue = Queue(client, topic_name)
    queue.add("a")
    assert queue.counts() == {"waiting": 1}
