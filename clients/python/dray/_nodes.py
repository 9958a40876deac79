"""Which node to ask next."""

import itertools
import time
from collections.abc import Collection, Iterable
from urllib.parse import urlsplit

DEFAULT_PORT = 7942
BENCH_S = 2.0


def _url(address: str) -> str:
    has_scheme = "://" in address
    parts = urlsplit(address if has_scheme else f"http://{address}")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise ValueError(f"{address!r} is not HOST, HOST:PORT or an http or https URL")
    port = f":{DEFAULT_PORT}" if parts.port is None and not has_scheme else ""
    return f"{parts.scheme}://{parts.netloc}{port}{parts.path.rstrip('/')}"


class Nodes:
    """Threads may share it: the worst that a race can do is to ask a benched node."""

    def __init__(self, addresses: str | Iterable[str]) -> None:
        joined = addresses if isinstance(addresses, str) else ",".join(addresses)
        if "@" in joined:
            # It comes first, as other errors quote the address and would show the password.
            raise ValueError("an address cannot hold a login: give `user` and `password`")
        listed = joined.split(",")
        self._benched_until = {_url(each.strip()): 0.0 for each in listed if each.strip()}
        if not self._benched_until:
            raise ValueError("there is no address")
        self._turns = itertools.count()

    def fresh(self, tried: Collection[str]) -> list[str]:
        """Those that are neither tried nor benched."""
        now = time.monotonic()
        return [
            url for url, until in self._benched_until.items() if until <= now and url not in tried
        ]

    def choose(self, tried: Collection[str]) -> str:
        choices = self.fresh(tried) or self.fresh(()) or list(self._benched_until)
        return choices[next(self._turns) % len(choices)]

    def bench(self, url: str) -> None:
        self._benched_until[url] = time.monotonic() + BENCH_S
