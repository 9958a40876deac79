"""The Celery application of test_sqs_celery.py. Run as a program, it sends the tasks.

Each attempt appends a line to runs.jsonl in the working folder.
"""

import json
import os
import sys
import time
from pathlib import Path

from celery import Celery

# Without a host in its URL, kombu would turn to Amazon's.
app = Celery("tasks", broker=os.environ["SQS_BROKER_URL"])
app.conf.update(
    broker_transport_options={"region": "us-east-1", "visibility_timeout": 5},
    broker_connection_retry_on_startup=True,
    task_default_queue=os.environ["SQS_QUEUE"],
    task_acks_late=True,
)


@app.task(name="work", bind=True, max_retries=None)
def work(self, number, due, failures, needs):
    """It fails that many times, and then for as long as the file that it needs is missing."""
    attempt = self.request.retries
    is_done = attempt >= failures and Path(needs).exists()
    run = {"number": number, "attempt": attempt, "is_done": is_done, "is_early": time.time() < due}
    with Path("runs.jsonl").open("a") as runs:
        runs.write(json.dumps(run) + "\n")
    if not is_done:
        raise self.retry(args=[number, time.time() + 1, failures, needs], countdown=1)


if __name__ == "__main__":
    for number, (countdown, failures, needs) in enumerate(json.loads(sys.argv[1])):
        work.apply_async([number, time.time() + countdown, failures, needs], countdown=countdown)
