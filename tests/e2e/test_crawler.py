"""examples/crawler.py keeps the promises of its guide, against a site that the test controls."""

import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import PROJECT, clean_environment, eventually, now_ms
from priority_wire import Queue, await_waiting_pulls, ids_of
from wire import HOUR_MS, PATIENCE_S

CRAWLER = PROJECT / "examples" / "crawler.py"


@dataclass
class Page:
    links: list[str] = field(default_factory=list)
    etag: str = '"1"'
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    failures: int = 0
    gate: threading.Event | None = None  # Requests get no answer until it is set.


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.pages = {}
        self.visits = []

    def take_visits(self):
        """The paths and statuses since the last call, in order."""
        visits, self.visits = self.visits, []
        return visits


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path, Page(status=404))
        status = page.status
        if page.failures:
            page.failures -= 1
            status = 503
        elif status == 200 and self.headers["If-None-Match"] == page.etag:
            status = 304
        self.server.visits.append((self.path, status))
        if page.gate:
            page.gate.wait(PATIENCE_S)
        with suppress(ConnectionError):
            self.send_response(status)
            headers = {"Content-Type": "text/html", "ETag": page.etag, **page.headers}
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            if status == 200:
                self.wfile.write("".join(f'<a href="{to}">' for to in page.links).encode())


@contextmanager
def serving():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=(0.01,)).start()
        try:
            yield site
        finally:
            site.shutdown()


@pytest.fixture
def site():
    with serving() as site:
        yield site


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def queue(broker, site):
    return Queue(broker.client(), f"crawl::{site.address}")


@pytest.fixture
def start_worker(broker, site, tmp_path):
    """Unless the flags say otherwise, its leases, locks and revisits outlast the test."""
    with ExitStack() as workers:

        def start(*flags, **options):
            command = [sys.executable, CRAWLER, f"http://{site.address}", "--backoff", "3600"]
            environment = clean_environment(tmp_path, {"DRAY_ADDR": broker.url})
            worker = subprocess.Popen([*command, *flags], env=environment, text=True, **options)
            workers.enter_context(worker)
            workers.callback(worker.kill)
            return worker

        yield start


@pytest.fixture
def crawl(start_worker, site):
    """Runs one worker until nothing is due, and returns its visits."""

    def run():
        assert start_worker("--once").wait(PATIENCE_S) == 0
        return site.take_visits()

    return run


def make_due(queue, *paths):
    queue.add(*paths, score=1, rescore=True)


def await_acks(queue, paths, count):
    expected = dict.fromkeys(paths, count)
    eventually(lambda: {m["id"]: m["diagnostics"]["acks"] for m in queue.peek()} == expected)


def test_several_workers_fetch_each_page_once_a_round(broker, site, queue, start_worker):
    paths = ["/", *(f"/{number}" for number in range(30))]
    site.pages = {path: Page(paths) for path in paths}
    site.pages["/"].gate = threading.Event()
    for _ in range(3):
        start_worker()
    await_waiting_pulls(2, broker)
    site.pages["/"].gate.set()

    await_acks(queue, paths, 1)
    assert Counter(site.take_visits()) == {(path, 200): 1 for path in paths}

    for round_number in (2, 3):
        make_due(queue, *paths)
        await_acks(queue, paths, round_number)
        assert Counter(site.take_visits()) == {(path, 304): 1 for path in paths}


def test_shallow_pages_go_first_and_revisits_last(site, queue, crawl):
    site.pages = {"/": Page(["/a/b/c", "/m/n", "/z"])}
    site.pages |= {path: Page() for path in ("/a/b/c", "/m/n", "/z", "/due")}
    queue.add("/due", score=now_ms() - HOUR_MS)

    began_ms = now_ms()
    assert [path for path, _ in crawl()] == ["/", "/z", "/m/n", "/a/b/c", "/due"]

    assert all(began_ms <= page["score"] - HOUR_MS <= now_ms() for page in queue.peek())
    assert crawl() == []


def test_a_page_comes_round_by_itself(site, start_worker):
    site.pages = {"/": Page()}
    start_worker("--revisit", "0.001")
    eventually(lambda: site.visits[:2] == [("/", 200), ("/", 304)])


def test_a_revisit_follows_changes_and_forgets_gone_pages(site, queue, crawl):
    site.pages = {"/": Page(["/kept", "/old"]), "/kept": Page(), "/old": Page()}
    crawl()
    site.pages |= {"/": Page(["/new"], etag='"2"'), "/new": Page(), "/old": Page(status=410)}
    make_due(queue, "/", "/kept", "/old")

    assert crawl() == [("/", 200), ("/kept", 304), ("/new", 200), ("/old", 410)]

    etags = {page["id"]: page["breakpoint"] for page in queue.peek()}
    assert etags == {"/": '"2"', "/kept": '"1"', "/new": '"1"'}


@pytest.mark.parametrize(("earlier_failures", "hours"), [(0, 1), (1, 2), (3, 8), (5, 24)])
def test_the_lock_doubles_with_each_failure_up_to_a_day(
    site, queue, crawl, earlier_failures, hours
):
    site.pages = {"/": Page(status=503)}
    queue.add("/", score=1)
    for _ in range(earlier_failures):
        assert queue.nack(queue.take_one()["id"]) == [True]

    began_ms = now_ms()
    assert crawl() == [("/", 503)]

    assert began_ms <= queue.find("/")["until_ms"] - hours * HOUR_MS <= now_ms()


def test_a_page_that_recovers_has_its_etag_and_a_clean_slate(site, queue, crawl, start_worker):
    site.pages = {"/": Page()}
    crawl()
    site.pages["/"].failures = 3
    make_due(queue, "/")

    start_worker("--backoff", "0.01")

    await_acks(queue, ["/"], 2)
    assert site.take_visits() == [("/", 503)] * 3 + [("/", 304)]
    assert queue.find("/")["diagnostics"]["consecutive_nacks"] == 0


def test_nothing_is_lost_when_a_worker_and_the_broker_are_killed(broker, site, queue, start_worker):
    gate = threading.Event()
    site.pages = {
        "/": Page(["/a", "/b", "/c"]),
        "/a": Page(["/a/child"], gate=gate),
        "/b": Page(["/b/child"], gate=gate),
        **{path: Page() for path in ("/c", "/a/child", "/b/child")},
    }
    survivor = start_worker(stderr=subprocess.PIPE)
    eventually(lambda: ("/a", 200) in site.visits)
    victim = start_worker("--lease", "0.5")
    eventually(lambda: ("/b", 200) in site.visits)

    victim.kill()
    victim.wait()
    broker.kill()
    gate.set()
    assert survivor.stderr.readline().startswith("Waiting for Dray")
    broker.start()

    await_acks(queue.via(broker), site.pages, 1)
    assert Counter(path for path, _ in site.visits) == dict.fromkeys(site.pages, 1) | {"/b": 2}


def test_no_link_or_redirect_leads_off_the_site(site, queue, crawl):
    with serving() as other:
        away = [f"http://{other.address}/", f"//{other.address}/"]
        away += [f"http://{site.address}@{other.address}/", f"https://{site.address}/tls"]
        site.pages = {
            "/": Page([*away, "/leave", "/moved"]),
            "/leave": Page(status=302, headers={"Location": away[0]}),
            "/moved": Page(status=301, headers={"Location": f"http://{site.address}/here"}),
            "/here": Page(),
        }

        assert crawl() == [("/", 200), ("/leave", 302), ("/moved", 301), ("/here", 200)]

        assert other.visits == []


def test_odd_pages_stop_no_worker(site, queue, crawl):
    links = ["/caf\u00e9 au lait?a=1#top", "http://[", "/" + "x" * 2048, "/cut", '"><![odd[']
    site.pages = {
        "/": Page(links, etag="e" * 20_000),
        "/caf%C3%A9%20au%20lait?a=1": Page(),
        "/cut": Page(["/unseen"], headers={"Content-Length": "1000"}),
    }

    assert [path for path, _ in crawl()] == list(site.pages)

    assert sorted(ids_of(queue.peek())) == ["/", "/caf%C3%A9%20au%20lait?a=1"]
    assert queue.find("/cut")["state"] == "locked"
