"""A node that starts on a real file system with no free byte."""

import errno
import os
import subprocess

import pytest
from harness import eventually

MOUNT_AND_HOLD = 'mount -t tmpfs -o size=400m tmpfs "$0" && echo mounted && exec cat'


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs in a mount namespace of its own, reached through the process that holds it."""
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT_AND_HOLD, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if holder.stdout.readline() != b"mounted\n":
            pytest.skip("this machine does not let a user mount a tmpfs in a namespace")
        yield tmp_path.joinpath("/proc", str(holder.pid), "root", *tmp_path.parts[1:])


def fill(path):
    with path.open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    assert os.statvfs(path).f_bavail == 0


def test_a_node_starts_on_a_full_disk_and_takes_changes_once_there_is_room(
    small_disk, start_broker
):
    broker = start_broker("--min-free-bytes", "1MiB", data_dir=small_disk / "data")
    client = broker.client()
    topic = client.create_topic("parcels")
    topic.produce(b"kept")

    for _ in range(2):
        broker.stop()
        fill(small_disk / "ballast")
        broker.start()
    assert topic.consume()["payload"] == "kept"
    client.post("/v1/topics", {"name": "more"}).error(507)

    (small_disk / "ballast").unlink()
    eventually(lambda: client.post("/v1/topics", {"name": "more"}).status == 201)
