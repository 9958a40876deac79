"""A real Celery worker, with security on, outlives its broker's `kill -9` and loses no task."""

import json
import os
import signal
import subprocess
from contextlib import closing

import pytest
from harness import eventually
from sqs_support import new_access_key
from sqs_tap import JSON, QUERY, SOURCES, aws_environment, python_of, tapping
from wire import PATIENCE_S

QUEUE = "tasks"
APPLICATION = SOURCES / "python" / "tasks.py"

# Each has a countdown, a number of failures, and a file without which it keeps failing. So however
# the processes are scheduled, some tasks are unfinished when the broker dies.
RESTARTED = "restarted"
TASKS = [(number % 2, number % 3, RESTARTED if number % 5 == 0 else ".") for number in range(60)]

# The old worker makes its receives by itself, at the queue's URL.
REQUESTS = {
    "current": {("POST", "/", JSON)},
    "old": {("POST", "/", QUERY), ("POST", f"/000000000000/{QUEUE}", QUERY)},
}


# This kombu takes a failed receive for an empty list, and then dies of treating that as a mapping.
KOMBU_FAULT = "Unrecoverable error: AttributeError(\"'list' object has no attribute 'get'\")"


class Worker:
    def __init__(self, python, folder, environment):
        self.command = [python, "-B", "-m", "celery", "--app=tasks", "worker", "--concurrency=2"]
        self.options = {"cwd": folder, "env": environment, "start_new_session": True}
        self.log = folder / "worker.log"
        self.start()

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)

    def revive(self):
        """As a supervisor would, but only after that one fault."""
        if KOMBU_FAULT in self.log.read_text():
            self.close()
            self.start()
        return True

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(self.log.read_text())


def runs_in(folder):
    return [json.loads(line) for line in (folder / "runs.jsonl").read_text().split("\n")[:-1]]


def finished_in(folder):
    return {run["number"] for run in runs_in(folder) if run["is_done"]}


def is_empty(queue):
    counts = queue.details()["counts"]
    return counts["ready"] == counts["leased"] == 0


@pytest.mark.parametrize("age", REQUESTS)
def test_a_worker_finishes_every_task_though_the_broker_is_killed(age, start_broker, tmp_path):
    python = python_of(age)
    broker = start_broker(is_secured=True)
    grants = dict.fromkeys(["create", "produce", "consume"], (QUEUE,))
    key = new_access_key(broker, broker.add_user(**grants).name)
    queue = broker.client().topic(QUEUE)
    (tmp_path / "runs.jsonl").touch()

    with tapping(broker) as tap:
        environment = aws_environment(tmp_path, key, tap.url) | {
            "SQS_BROKER_URL": f"sqs://{key.id}:{key.secret}@{tap.address}",
            "SQS_QUEUE": QUEUE,
            # Celery drops a task whose retry it cannot send, so the SDK must outlast the restart.
            "AWS_MAX_ATTEMPTS": "15",
            "PYTHONPATH": str(APPLICATION.parent),
        }
        sender = [python, APPLICATION, json.dumps(TASKS)]
        subprocess.run(sender, cwd=tmp_path, env=environment, timeout=PATIENCE_S, check=True)
        with closing(Worker(python, tmp_path, environment)) as worker:
            eventually(lambda: len(finished_in(tmp_path)) >= len(TASKS) // 4)
            broker.crash_and_restart()
            (tmp_path / RESTARTED).touch()
            everything = set(range(len(TASKS)))
            eventually(
                lambda: worker.revive() and finished_in(tmp_path) == everything, 2 * PATIENCE_S
            )
            eventually(lambda: worker.revive() and is_empty(queue))

    runs = runs_in(tmp_path)
    assert not [run for run in runs if run["is_early"]]
    for number, (_, failures, needs) in enumerate(TASKS):
        # An attempt may run twice, as on SQS, if the kill took the answer to its delete.
        attempts = {run["attempt"] for run in runs if run["number"] == number}
        assert attempts == set(range(len(attempts) if needs == RESTARTED else failures + 1))
    assert tap.requests() == REQUESTS[age]
