"""Crawls one site, and keeps coming back to it. docs/guides/crawler.md walks through it.

A worker keeps no state. Each page is a message in a priority queue, with its path for an id, the
time of its next visit for a score, and its ETag for a breakpoint. So run as many workers as you
like, and stop them in any way.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection, IncompleteRead
from typing import Any
from urllib.parse import SplitResult, quote, urljoin, urlsplit

Json = dict[str, Any]

TIMEOUT_S = 20
POLL_MS = 5000
MAX_BACKOFF_MS = 24 * 3600 * 1000
MAX_PAGE_BYTES = 4 << 20
# These keep what a site sends within Dray's limits on an id, a breakpoint and an add.
MAX_PATH_BYTES = 2048
MAX_ETAG_LENGTH = 1024
MAX_PATHS_PER_ADD = 1000


@dataclass(frozen=True)
class Response:
    status: int
    headers: HTTPMessage
    body: bytes


def request(
    server: SplitResult, method: str, path: str, headers: dict[str, str], body: str | None = None
) -> Response:
    """Reaches no one but `server`: unlike urlopen, it follows no redirect."""
    connect = HTTPSConnection if server.scheme == "https" else HTTPConnection
    with closing(connect(server.netloc, timeout=TIMEOUT_S)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        content = response.read(MAX_PAGE_BYTES)
        if response.length and len(content) < MAX_PAGE_BYTES:
            raise IncompleteRead(content, response.length)
        return Response(response.status, response.headers, content)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Frontier:
    """The priority queue that holds one site's pages."""

    def __init__(self, dray: SplitResult, name: str) -> None:
        self.dray = dray
        self.route = f"/v1/priority/{quote(name, safe='')}"

    def add(self, paths: Iterable[str]) -> None:
        """A known page stays as it is. A new one is scored by its depth, which as a time is long
        past: so it goes before every revisit, and before deeper pages."""
        pages = [{"id": path, "score": path.count("/")} for path in paths]
        for start in range(0, len(pages), MAX_PATHS_PER_ADD):
            self.post("add", {"messages": pages[start : start + MAX_PATHS_PER_ADD]})

    def pull(self, lease_ms: int, wait_ms: int) -> Json | None:
        """The most urgent page that is due, which is ours until the lease ends."""
        options = {"max_score": now_ms(), "lease_ms": lease_ms, "wait_ms": wait_ms}
        return next(iter(self.post("pull", options)["messages"]), None)

    def ack(self, path: str, **fields: object) -> None:
        self.post("ack", {"messages": [{"id": path, **fields}]})

    def nack(self, path: str, **fields: object) -> None:
        self.post("nack", {"messages": [{"id": path, **fields}]})

    def post(self, action: str, body: Json) -> Json:
        """Tries until Dray answers. No action loses a page by being repeated."""
        route, headers = f"{self.route}/{action}", {"Content-Type": "application/json"}
        while True:
            try:
                response = request(self.dray, "POST", route, headers, json.dumps(body))
            except (OSError, HTTPException) as error:
                problem = str(error)
            else:
                if response.status == HTTPStatus.OK:
                    return dict(json.loads(response.body))
                problem = f"{response.status} {response.body.decode().strip()}"
                if response.status < 500 and response.status != HTTPStatus.TOO_MANY_REQUESTS:
                    sys.exit(f"Dray refused to {action}: {problem}")
            print(f"Waiting for Dray at {self.dray.netloc}: {problem}", file=sys.stderr)
            time.sleep(1)


class LinkParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.links: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (link := dict(attrs).get("href")):
            self.links.append(link.strip())


def links_in(response: Response) -> list[str]:
    """A redirect counts as a page with one link."""
    if "Location" in response.headers:
        return [response.headers["Location"]]
    parser = LinkParser()
    if response.headers.get_content_type() == "text/html":
        with suppress(AssertionError):  # How HTMLParser gives up on some bad markup.
            parser.feed(response.body.decode(errors="replace"))
    return parser.links


def path_of(url: SplitResult) -> str:
    """With the query, and without the fragment."""
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    return quote(path, safe="%/?:@!$&'()*+,;=")


def paths_on(site: SplitResult, page: str, links: Iterable[str]) -> set[str]:
    """Where the links of `page` lead, if that is on the site."""
    paths = set()
    for link in links:
        with suppress(ValueError):
            url = urlsplit(urljoin(f"{site.scheme}://{site.netloc}{page}", link))
            if (url.scheme, url.netloc.lower()) == (site.scheme, site.netloc.lower()):
                paths.add(path_of(url))
    return {path for path in paths if len(path) <= MAX_PATH_BYTES}


@dataclass(frozen=True)
class Crawler:
    site: SplitResult
    frontier: Frontier
    revisit_ms: int
    backoff_ms: int

    def visit(self, page: Json) -> None:
        path, etag = page["id"], page["breakpoint"]
        try:
            response = request(self.site, "GET", path, {"If-None-Match": etag} if etag else {})
        except (OSError, HTTPException, ValueError) as error:
            self.back_off(page, type(error).__name__)
            return

        if response.status == HTTPStatus.NOT_MODIFIED:
            report(path, "unchanged")
            self.come_back(path, etag)
        elif response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            report(path, "gone")
            self.frontier.ack(path, remove=True)
        elif response.status < 400:
            # The ack comes last, so that a worker that dies here leaves the whole visit to another.
            report(path, "fetched")
            self.frontier.add(paths_on(self.site, path, links_in(response)))
            self.come_back(path, response.headers.get("ETag", ""))
        else:
            self.back_off(page, f"status {response.status}")

    def come_back(self, path: str, etag: str) -> None:
        kept = etag if len(etag) <= MAX_ETAG_LENGTH else ""
        self.frontier.ack(path, score=now_ms() + self.revisit_ms, breakpoint=kept)

    def back_off(self, page: Json, reason: str) -> None:
        failures = page["diagnostics"]["consecutive_nacks"]
        lock_ms = min(self.backoff_ms * 2**failures, MAX_BACKOFF_MS)
        report(page["id"], f"failed ({reason}), next try in {lock_ms / 1000:g} s")
        self.frontier.nack(page["id"], lock_ms=lock_ms, reason=reason)


def report(path: str, outcome: str) -> None:
    """In one write, so that the lines of several workers do not mix."""
    print(f"{path} {outcome}\n", end="", flush=True)


def http_url(text: str) -> SplitResult:
    url = urlsplit(text if "://" in text else f"http://{text}")
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError(text)
    return url


def seconds(text: str) -> int:
    """In milliseconds."""
    if not 0.001 <= float(text) < math.inf:
        raise ValueError(text)
    return round(float(text) * 1000)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=http_url, help="the URL of the first page")
    parser.add_argument("--once", action="store_true", help="stop when no page is due")
    dray = os.environ.get("DRAY_ADDR", "localhost:7942")
    parser.add_argument("--dray", type=http_url, default=dray, help="HOST:PORT (%(default)s)")
    for flag, default, meaning in (
        ("--revisit", "3600", "between visits to a page"),
        ("--backoff", "60", "after a first failure; it doubles with each further one"),
        ("--lease", "120", "until a visit that has not ended goes to another worker"),
    ):
        parser.add_argument(
            flag, type=seconds, default=default, help=f"seconds {meaning} ({default})"
        )
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    frontier = Frontier(options.dray, f"crawl::{options.site.netloc.lower()}")
    crawler = Crawler(options.site, frontier, options.revisit, options.backoff)
    frontier.add([path_of(options.site)])
    while True:
        if page := frontier.pull(options.lease, wait_ms=0 if options.once else POLL_MS):
            crawler.visit(page)
        elif options.once:
            return


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
