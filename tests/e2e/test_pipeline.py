"""Three stages joined by hand-offs, while their workers and the broker are killed."""

import random
import signal
import subprocess
import sys
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from harness import eventually
from wire import payloads

STAGES = ["weigh", "label", "load"]
WORKERS_PER_STAGE = 2
MESSAGES = 10_000
ROUNDS = 20

# So that a kill may land in a checkpoint, a compaction or the start of a segment.
BUSY_STORE = ["--segment-bytes", "32KiB", "--checkpoint-interval", "100ms"]


class Crew:
    """The worker processes."""

    def __init__(self, broker):
        program = [sys.executable, Path(__file__).with_name("pipeline_worker.py")]
        steps = list(pairwise([*STAGES, "results"])) * WORKERS_PER_STAGE
        self.commands = [[*program, broker.host, str(broker.port), *step] for step in steps]
        self.processes = [subprocess.Popen(command) for command in self.commands]

    def replace(self, index):
        self.processes[index].kill()
        assert self.processes[index].wait() == -signal.SIGKILL, "a worker failed by itself"
        self.processes[index] = subprocess.Popen(self.commands[index])

    def wait_until(self, condition):
        """Gives up early if a worker has failed."""
        eventually(lambda: self.has_failed() or condition())
        assert not self.has_failed(), "a worker failed by itself"

    def has_failed(self):
        return any(process.poll() is not None for process in self.processes)

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()


def test_each_result_comes_exactly_once_whoever_is_killed(start_broker, tmp_path):
    broker = start_broker(*BUSY_STORE, data_dir=tmp_path / "data")
    client, generator = broker.client(), random.Random(7)
    settings = {"retention_policy": "acked", "visibility_timeout_ms": 1000}
    stages = [client.create_topic(name, **settings) for name in STAGES]
    results = client.create_topic("results")
    share, lapses = MESSAGES // ROUNDS, 0

    def lapses_so_far():
        return client.metric("dray_lapsed_total")

    with closing(Crew(broker)) as crew:
        # Each round brings its own input, so the workers cannot finish ahead of the kills.
        for start in range(0, MESSAGES, share):
            stages[0].produce_batch([[number] for number in range(start, start + share)])
            goal = start - generator.randrange(share)
            crew.wait_until(lambda goal=goal: results.counts()["ready"] >= goal)
            crew.replace(generator.randrange(len(crew.processes)))
            if start // share % 2 == 1:
                lapses += lapses_so_far()
                broker.crash_and_restart()

        crew.wait_until(lambda: not any(stage.consumer().counts() for stage in stages))

    assert lapses + lapses_so_far() > 0, "no kill caught a worker with messages in hand"
    broker.crash_and_restart()
    assert sorted(payloads(results.drain())) == [[number, *STAGES] for number in range(MESSAGES)]
    assert [stage.consumer().counts() for stage in stages] == [{}] * len(STAGES)
