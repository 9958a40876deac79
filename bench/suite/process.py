"""Child processes that never outlive their `with` block, and what Linux knows about them."""

import ctypes
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

LOOPBACK = "127.0.0.1"
START_PATIENCE_S = 120
LOG_TAIL_BYTES = 3000

Command = Sequence[str | int | float | Path]


class BenchError(Exception):
    """The run cannot give an honest result."""


@dataclass(frozen=True)
class Process:
    child: subprocess.Popen[bytes]
    log_path: Path

    def log_tail(self) -> str:
        return self.log_path.read_bytes()[-LOG_TAIL_BYTES:].decode(errors="replace")

    def require_running(self) -> None:
        if self.child.poll() is not None:
            raise BenchError(
                f"{self.log_path.stem} exited with {self.child.returncode}:\n{self.log_tail()}"
            )

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        """Checks every millisecond or two, because restarts are timed with this."""
        deadline = time.monotonic() + START_PATIENCE_S
        while not condition():
            self.require_running()
            if time.monotonic() > deadline:
                raise BenchError(f"gave up waiting until {what}:\n{self.log_tail()}")
            time.sleep(0.001)

    def cpu_seconds(self) -> float:
        """User and system time of all threads. /proc counts it too coarsely for an idle server."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.child.pid, ctypes.byref(clock)) != 0:
            raise BenchError(f"{self.log_path.stem} has gone:\n{self.log_tail()}")
        return time.clock_gettime(clock.value)

    def resident_bytes(self) -> int:
        return self._status_bytes("VmRSS")

    def peak_resident_bytes(self) -> int:
        return self._status_bytes("VmHWM")

    def disk_read_bytes(self) -> int:
        """What the page cache did not have."""
        counters = Path(f"/proc/{self.child.pid}/io").read_text()
        return int(re.findall(r"^read_bytes: (\d+)", counters, re.MULTILINE)[0])

    def descriptor_count(self) -> int:
        return len(os.listdir(f"/proc/{self.child.pid}/fd"))

    def _status_bytes(self, field: str) -> int:
        self.require_running()
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(re.findall(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)[0]) * 1024


@contextmanager
def running(
    command: Command, log_path: Path, environment: Mapping[str, str] | None = None
) -> Iterator[Process]:
    """Runs `command` in the log's folder without the user's settings, and ends it with SIGKILL."""
    with log_path.open("wb") as log:
        child = subprocess.Popen(
            [str(word) for word in command],
            cwd=log_path.parent,
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(log_path.parent),
                "LANG": "C.UTF-8",
                **(environment or {}),
            },
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield Process(child, log_path)
    finally:
        # Until the child is reaped, its id cannot have passed to another process.
        if child.returncode is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
