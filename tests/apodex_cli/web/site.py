"""A web site and a search service on a loopback port."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.apodex_cli.scripted import call, say


@dataclass
class Page:
    body: object = b""
    """Bytes, a text, or an iterable of pieces, which is sent without a length."""
    kind: str = "text/plain"
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Visit:
    path: str
    headers: object
    body: bytes


def html(title, *paragraphs, head=""):
    menu = '<nav><a href="/">Home</a> <a href="/login">Sign in</a></nav>'
    text = "".join(each if each.startswith("<") else f"<p>{each}</p>" for each in paragraphs)
    body = f"{menu}<article><h1>{title}</h1>{text}</article><script>track()</script>"
    return f"<!DOCTYPE html><html><head>{head}<title>{title}</title></head><body>{body}</body></html>"


def moved(location):
    return Page(status=302, headers={"Location": location})


def answer(**fields):
    return Page(json.dumps(fields), "application/json")


def fetch(url, **arguments):
    return call("web_fetch", url=url, **arguments)


def results(user, site, *calls, flags=("--yes",)):
    """What the model is told of each call, with this site alone named as reachable."""
    done = user.task(*calls, say("Done."), flags=("--web", "--web-private", site.host, *flags))
    assert done["exit_code"] == 0
    return user.server.results


class Site(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"
        self.pages, self.visits = {}, []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def serve(self, path, *page, **options):
        self.pages[path] = page[0] if isinstance(page[0], Page) else Page(*page, **options)
        return self.url + path

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.visits.append(Visit(self.path, self.headers, sent))
        page = self.server.pages.get(self.path.partition("?")[0], Page(status=404))
        body = page.body.encode() if isinstance(page.body, str) else page.body
        length = {"Content-Length": len(body)} if isinstance(body, bytes) else {}
        self.send_response(page.status)
        for name, value in {"Content-Type": page.kind, **length, **page.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            for piece in [body] if length else body:
                self.wfile.write(piece)

    do_POST = do_GET
