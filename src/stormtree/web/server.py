"""Serves the page and /metrics on loopback. Nothing that it is asked can change anything."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl

import redis

from stormtree.base.environment import LOOPBACK, Environment
from stormtree.base.errors import StormtreeError
from stormtree.kafka.rejections import recent_rejections
from stormtree.redis.models import StoredModel, connect, model_names, open_model
from stormtree.redis.versions import served_snapshot

from . import prometheus
from .markup import POLICY, Html
from .page import SPANS, message_page, model_page
from .readings import Reading
from .tree import folded_tree

_FRESH_SECONDS = 1.0
_HTML, _TEXT = "text/html; charset=utf-8", "text/plain; charset=utf-8"


class Dashboard(ThreadingHTTPServer):
    """Shows one model, or all that Redis has."""

    def __init__(self, environment: Environment, name: str | None, port: int) -> None:
        self._environment, self._name = environment, name
        self._lock = threading.Lock()
        self._known: dict[tuple[str, str], tuple[Any, Any]] = {}
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise StormtreeError(
                f"port {port} cannot be used ({error.strerror}); choose another with --port"
            ) from error

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's own asks the DNS for this host's name.

    def page(self, query: dict[str, str]) -> tuple[HTTPStatus, str]:
        if not (names := self._names()):
            return HTTPStatus.OK, message_page("Redis has no model; `stormtree create` makes one.")
        if (name := query.get("model", names[0])) not in names:
            return HTTPStatus.NOT_FOUND, message_page(f"There is no model {name:.100}.", names)
        try:
            return HTTPStatus.OK, self._model_page(name, names, query.get("span", ""))
        except StormtreeError as error:
            return HTTPStatus.SERVICE_UNAVAILABLE, message_page(str(error), names)

    def _model_page(self, name: str, names: list[str], span: str) -> str:
        reading = self._reading(name)
        model, rejections, tree = reading.model, [], []
        if served := [(v["version"], v["time"]) for v in reading.versions if v["serving"]]:
            tree = self._kept(name, "tree", served, lambda: _tree(model))
        if reading.status["lag"] is not None:  # or Kafka does not answer, and the page says so
            rejections = self._kept(
                name,
                "rejected",
                reading.time,
                lambda: recent_rejections(model.environment, model.topics["rejected"]),
            )
        span = span if span in SPANS else "all"
        return model_page(reading, tree, rejections, names, span)

    def metrics(self) -> str:
        readings: dict[str, Reading | None] = dict.fromkeys(self._names())
        for name in readings:
            with suppress(StormtreeError):  # One damaged model must not hide the others.
                readings[name] = self._reading(name)
        return prometheus.exposition(readings)

    def explained(self, error: Exception) -> str:
        if isinstance(error, redis.RedisError):
            error = self._environment.unreachable("Redis", error)
        return str(error)

    def _names(self) -> list[str]:
        return [self._name] if self._name else model_names(connect(self._environment))

    def _reading(self, name: str) -> Reading:
        """However many watch, the servers are asked about a model once a second."""
        with self._lock:
            taken, reading = self._known.get((name, "reading"), (-_FRESH_SECONDS, None))
            if time.monotonic() >= taken + _FRESH_SECONDS:
                reading = Reading.of(open_model(name, self._environment))
                self._known[name, "reading"] = time.monotonic(), reading
            return reading

    def _kept(self, name: str, part: str, stamp: Any, make: Callable[[], Any]) -> Any:
        with self._lock:
            if self._known.get((name, part), [None])[0] != stamp:
                self._known[name, part] = stamp, make()
            return self._known[name, part][1]


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 30

    def do_GET(self) -> None:
        # Another site could point its own name at this address, and so read the page.
        host = self.headers.get("Host", "").lower().rsplit(":", 1)[0]
        if host not in (LOOPBACK, "localhost", "[::1]"):
            self._reply(
                HTTPStatus.FORBIDDEN, f"Open this page as {LOOPBACK} or localhost.\n", _TEXT
            )
            return
        path, _, query = self.path.partition("?")
        try:
            if path == "/":
                self._reply(*self.server.page(dict(parse_qsl(query))), _HTML)
            elif path == "/metrics":
                self._reply(HTTPStatus.OK, self.server.metrics(), prometheus.CONTENT_TYPE)
            else:
                self._reply(HTTPStatus.NOT_FOUND, "There are only / and /metrics.\n", _TEXT)
        except (StormtreeError, redis.RedisError) as error:
            words = self.server.explained(error)
            body = (message_page(words), _HTML) if path == "/" else (f"{words}\n", _TEXT)
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, *body)

    def log_message(self, format: str, *args: Any) -> None:
        """The page asks every two seconds, which would fill the terminal."""

    def _reply(self, status: HTTPStatus, text: str, content_type: str) -> None:
        body = text.encode(errors="replace")
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Security-Policy", f"{POLICY}; frame-ancestors 'none'")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)


def _tree(model: StoredModel) -> list[Html]:
    return folded_tree(served_snapshot(model)[1])
