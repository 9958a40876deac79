"""Runs the command line for its tests, always aimed at a server or a port of the test's own."""

import fcntl
import os
import select
import socket
import subprocess
import termios
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from harness import BINARY, SANITIZER_REPORT, clean_environment
from wire import PATIENCE_S

Word = str | bytes | int | Path


@dataclass
class Outcome:
    status: int
    out: bytes
    err: str

    def expect(self, status: int, *parts: str) -> "Outcome":
        """Checks the exit code, and that standard error holds each part."""
        assert self.status == status, self.err
        for part in parts:
            assert part in self.err
        return self


class Terminal:
    """A command on a pseudo-terminal, which it has as its own."""

    def __init__(self, process: subprocess.Popen[bytes], keyboard: int) -> None:
        self.process = process
        self.screen = b""
        self._keyboard = keyboard

    def type(self, keys: bytes) -> None:
        os.write(self._keyboard, keys)

    def wait_for(self, text: bytes) -> None:
        while text not in self.screen:
            assert self._read(), self.screen

    def wait(self) -> int:
        while self._read():
            pass
        assert not SANITIZER_REPORT.search(self.screen.decode(errors="replace")), self.screen
        return self.process.wait(PATIENCE_S)

    def _read(self) -> bool:
        assert select.select([self._keyboard], [], [], PATIENCE_S)[0], self.screen
        try:
            self.screen += os.read(self._keyboard, 65536)
        except OSError:  # How Linux says that the other side has closed.
            return False
        return True


class Cli(ExitStack):
    """`dray` with DRAY_ADDR and a home of its own. Closing it ends whatever it left running."""

    def __init__(self, home: Path, address: str) -> None:
        super().__init__()
        self.home = home
        self.environment = clean_environment(home, {"DRAY_ADDR": address})

    def start(
        self, *words: Word, program: Word = BINARY, **options: Any
    ) -> subprocess.Popen[bytes]:
        command = [word if isinstance(word, bytes) else str(word) for word in (program, *words)]
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
        process = subprocess.Popen(command, env=self.environment, cwd=self.home, **options)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *words: Word, feed: bytes | None = None, **options: Any) -> Outcome:
        return finish(self.start(*words, **options), feed)

    def ok(self, *words: Word, feed: bytes | None = None, **options: Any) -> bytes:
        """Standard output, of a command that must succeed."""
        return self.run(*words, feed=feed, **options).expect(0).out

    def on_terminal(self, *words: Word, program: Word = BINARY) -> Terminal:
        keyboard, device = os.openpty()
        self.callback(os.close, keyboard)
        process = self.start(
            *words,
            program=program,
            stdin=device,
            stdout=device,
            stderr=device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(device)
        return Terminal(process, keyboard)


def finish(process: subprocess.Popen[bytes], feed: bytes | None = None) -> Outcome:
    out, err = process.communicate(feed, timeout=PATIENCE_S)
    text = err.decode()
    assert not SANITIZER_REPORT.search(text), text
    return Outcome(process.returncode, out or b"", text)


@contextmanager
def closed_port() -> Iterator[str]:
    """An address that refuses connections, and that nobody else can take meanwhile."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@dataclass
class Seen:
    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes


Reply = tuple[int, bytes] | None


@contextmanager
def scripted_server(reply: Callable[[Seen], Reply]) -> Iterator[tuple[str, list[Seen]]]:
    """For what a broker would not do. Yields its address and its requests. None hangs up."""
    requests: list[Seen] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def serve(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(Seen(self.command, self.path, dict(self.headers), body))
            answer = reply(requests[-1])
            self.close_connection = answer is None
            if answer is not None:
                self.send_response_only(answer[0])
                self.send_header("Content-Length", str(len(answer[1])))
                self.end_headers()
                self.wfile.write(answer[1])

        def do_GET(self) -> None:
            self.serve()

        def do_POST(self) -> None:
            self.serve()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
