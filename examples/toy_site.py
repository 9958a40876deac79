"""A few pages on loopback, to try crawler.py on."""

import argparse
import zlib
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LINKS = {
    "/": ["/news", "/about", "/busy"],
    "/about": ["/", "/news", "/about/1999"],
    "/news": ["/", "/about#contact", "/news/today"],
    "/news/today": ["/", "/news"],
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/busy":
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
        elif self.path in LINKS:
            self.send_page("".join(f'<a href="{to}">{to}</a>\n' for to in LINKS[self.path]))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def send_page(self, page: str) -> None:
        etag = f'"{zlib.crc32(page.encode()):08x}"'
        is_known = self.headers["If-None-Match"] == etag
        self.send_response(HTTPStatus.NOT_MODIFIED if is_known else HTTPStatus.OK)
        self.send_header("Content-Type", "text/html")
        self.send_header("ETag", etag)
        self.end_headers()
        if not is_known:
            self.wfile.write(page.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="0 for any (%(default)s)")
    with ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), Handler) as server:
        print(f"Serving http://localhost:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
