"""One worker of a pipeline, which runs until it or its parent is killed.

    pipeline_worker.py HOST PORT SOURCE TARGET

It hands each message of SOURCE on to TARGET, with SOURCE's name added. It keeps no state and gives
its messages no ids, so only the hand-off stands between it and a repeat.
"""

import http.client
import os
import sys
import time

from wire import Client, Topic, settlement

BATCH = 50


def work(source: Topic, target: str) -> None:
    items, parent = [], os.getppid()
    while os.getppid() == parent:
        try:
            body = {"settle": items, "consume": {"max": BATCH, "wait_ms": 1000}}
            response = source.post("settle", body)
        except (ConnectionError, http.client.HTTPException):
            response = None
        if response is None or response.status == 503:
            time.sleep(0.01)
            continue  # with the same items, which may or may not have been settled

        answer = response.expect(200)
        assert {result["status"] for result in answer["results"]} <= {204, 410}, answer
        items = [
            settlement(m, produce=[{"topic": target, "payload": [*m["payload"], source.name]}])
            for m in answer["messages"]
        ]
        time.sleep(0.05)  # the work itself, so that most kills find leases held


if __name__ == "__main__":
    host, port, source_name, target_name = sys.argv[1:]
    work(Client(host, int(port)).topic(source_name), target_name)
