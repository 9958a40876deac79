"""Requests, with failover and retries.

Every call is written once, as a coroutine over a `Transport`. A `BlockingTransport` blocks where an
`AsyncTransport` would suspend, so the coroutine runs to its end in one step, with no event loop.
"""

import asyncio
import os
import random
import ssl
import time
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict, TypeVar
from urllib.parse import urlencode

import httpx

from ._errors import DrayError, UnavailableError, error_from, outcome_unknown
from ._nodes import DEFAULT_PORT, Nodes
from ._wire import Duration, Json, present, seconds

T = TypeVar("T")

FIRST_BACKOFF_S = 0.05
LONGEST_BACKOFF_S = 5.0

# A healthy node says these about another.
_FAULTS_ELSEWHERE = ("owner_down", "partition_moved", "unanswered")
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout)


class Options(TypedDict, total=False):
    user: str
    password: str
    tries: int
    timeout: Duration
    automatic_ids: bool
    tls: ssl.SSLContext


class Settings:
    """What a client's transports share."""

    def __init__(
        self,
        addresses: str | Iterable[str] | None,
        *,
        user: str | None = None,
        password: str | None = None,
        tries: int = 6,
        timeout: Duration = 10.0,
        automatic_ids: bool = True,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        if tries < 1 or seconds(timeout) <= 0:
            raise ValueError("`tries` and `timeout` must be more than 0")
        if addresses is None:
            addresses = os.environ.get("DRAY_ADDR") or f"127.0.0.1:{DEFAULT_PORT}"
        self.nodes = Nodes(addresses)
        self.tries = tries
        self.timeout = seconds(timeout)
        self.automatic_ids = automatic_ids

        headers = {"Content-Type": "application/json", "X-Dray-Client": "python"}
        user = os.environ.get("DRAY_USER") if user is None else user
        password = os.environ.get("DRAY_PASS", "") if password is None else password
        if user:
            headers["Authorization"] = f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"
        self.for_httpx: Json = {
            "headers": headers,
            "verify": tls or True,
            # With a cap, long polls could keep every other call waiting.
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=None),
        }


@dataclass
class Request:
    method: str
    path: str
    body: bytes | None = None
    query: Mapping[str, object] = field(default_factory=dict)
    wait: float = 0.0
    """How long the node may hold it, on top of the timeout."""
    is_change: bool = True
    """Whether the caller needs to know if a try that failed took effect. Never so for a GET."""
    is_repeatable: bool = True
    """Whether it may be sent again after a try that may have taken effect."""
    done_if: str | None = None
    """The code that, after such a try, shows that it did."""
    check: Callable[[Json], None] | None = None
    """Raises an error that a successful answer holds."""
    revise: Callable[[DrayError], Awaitable[bytes | None]] | None = None
    """May give another body, while no try can have taken effect."""


def backoff(failures: int) -> float:
    return random.uniform(0, min(FIRST_BACKOFF_S * 2 ** min(failures - 1, 20), LONGEST_BACKOFF_S))


def _refusal(response: httpx.Response) -> DrayError:
    try:
        body = response.json()
        code, message = str(body["code"]), str(body["error"])
    except (ValueError, KeyError, TypeError):
        code, message = (
            "unexpected_answer",
            f"HTTP {response.status_code}: {response.text[:200].strip()!r}",
        )
    error = error_from(response.status_code, code, message)
    # Only Dray's own 503 promises that nothing happened, and this may be a proxy's.
    error.uncertain |= (error.status, code) == (503, "unexpected_answer")
    retry_after = response.headers.get("Retry-After", "")
    error.retry_after = float(retry_after) if retry_after.isdecimal() else 0.0
    return error


def _read(response: httpx.Response) -> Json:
    if not response.content:
        return {}
    try:
        answer: Json = response.json()
    except ValueError as cause:
        error = DrayError(
            f"{response.url} did not answer in JSON", "unexpected_answer", response.status_code
        )
        error.uncertain = True
        raise error from cause
    return answer


class Transport(ABC):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @abstractmethod
    def finish(self, call: Coroutine[Any, Any, T]) -> T | Coroutine[Any, Any, T]:
        """What the client's user gets for a call."""

    @abstractmethod
    async def _send(
        self, method: str, url: str, body: bytes | None, timeout: float
    ) -> httpx.Response: ...

    @abstractmethod
    async def _sleep(self, duration: float) -> None: ...

    async def call(self, request: Request) -> Json:
        """Returns the answer's body, which is empty if it has none or if `done_if` applied."""
        tried: set[str] = set()
        uncertain = False
        failures = 0
        while True:
            try:
                return await self.try_once(request, tried)
            except DrayError as error:
                if uncertain and error.code == request.done_if:
                    return {}
                failures += 1
                uncertain = error.uncertain = uncertain or error.uncertain
                if (
                    not isinstance(error, UnavailableError)
                    or failures == self.settings.tries
                    or (uncertain and not request.is_repeatable)
                ):
                    if uncertain and request.is_change and request.method != "GET":
                        raise outcome_unknown(error) from error
                    raise
                if request.revise and not uncertain:
                    request.body = await request.revise(error) or request.body
                pause = self.pause(error, failures, tried)
            await self._sleep(pause)

    async def try_once(self, request: Request, tried: set[str], timeout: float = 0.0) -> Json:
        """Adds the node that it asks to `tried`."""
        nodes = self.settings.nodes
        node = nodes.choose(tried)
        tried.add(node)
        try:
            response = await self._ask(node, request, timeout or self.settings.timeout)
        except UnavailableError as error:
            if error.code not in _FAULTS_ELSEWHERE:
                nodes.bench(node)
            raise
        answer = _read(response)
        if request.check:
            request.check(answer)
        return answer

    def pause(self, error: DrayError, failures: int, tried: set[str]) -> float:
        """How long to wait before the next try."""
        asked_for = 0.0 if self.settings.nodes.fresh(tried) else error.retry_after
        return max(backoff(failures), asked_for)

    async def _ask(self, node: str, request: Request, timeout: float) -> httpx.Response:
        query = urlencode(present(**request.query))
        url = f"{node}{request.path}?{query}" if query else f"{node}{request.path}"
        try:
            response = await self._send(request.method, url, request.body, timeout + request.wait)
        except httpx.RequestError as cause:
            error = UnavailableError(
                f"{node}: {str(cause) or type(cause).__name__}", "connection_failed"
            )
            error.uncertain = not isinstance(cause, _NEVER_SENT)
            raise error from cause
        if not response.is_success:
            raise _refusal(response)
        return response


class BlockingTransport(Transport):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._http = httpx.Client(**settings.for_httpx)

    def close(self) -> None:
        self._http.close()

    def finish(self, call: Coroutine[Any, Any, T]) -> T:
        try:
            call.send(None)
        except StopIteration as end:
            result: T = end.value
            return result
        raise AssertionError("a blocking call awaited something other than its transport")

    async def _send(
        self, method: str, url: str, body: bytes | None, timeout: float
    ) -> httpx.Response:
        return self._http.request(method, url, content=body, timeout=timeout)

    async def _sleep(self, duration: float) -> None:
        time.sleep(duration)


class AsyncTransport(Transport):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._http = httpx.AsyncClient(**settings.for_httpx)

    async def aclose(self) -> None:
        await self._http.aclose()

    def finish(self, call: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        return call

    async def _send(
        self, method: str, url: str, body: bytes | None, timeout: float
    ) -> httpx.Response:
        return await self._http.request(method, url, content=body, timeout=timeout)

    async def _sleep(self, duration: float) -> None:
        await asyncio.sleep(duration)
