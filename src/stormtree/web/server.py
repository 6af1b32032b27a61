"""Serves the page and /metrics on loopback. No request changes anything."""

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
from stormtree.kafka.sampling import recent_rejections
from stormtree.redis.models import StoredModel, connect, model_names, open_model
from stormtree.redis.versions import served_snapshot

from . import prometheus
from .markup import POLICY, Html
from .overview import Overview
from .page import SPANS, message_page, model_page
from .tree import foldable_tree

_FRESH_SECONDS = 1.0
_HTML, _TEXT = "text/html; charset=utf-8", "text/plain; charset=utf-8"


class Dashboard(ThreadingHTTPServer):
    """Shows one model, or all that Redis has."""

    def __init__(self, environment: Environment, name: str | None, port: int) -> None:
        self.environment, self._name = environment, name
        self._lock = threading.Lock()
        self._cache: dict[tuple[str, str], tuple[Any, Any]] = {}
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
        overview = self._overview(name)
        model, rejections, tree = overview.model, [], []
        if served := [(v["version"], v["time"]) for v in overview.versions if v["serving"]]:
            tree = self._cached(_tree, model, served)
        if overview.status["lag"] is not None:  # Otherwise Kafka does not answer.
            rejections = self._cached(_rejections, model, overview.time)
        return model_page(overview, tree, rejections, names, span if span in SPANS else "all")

    def metrics(self) -> str:
        overviews: dict[str, Overview | None] = dict.fromkeys(self._names())
        for name in overviews:
            with suppress(StormtreeError):  # One damaged model must not hide the others.
                overviews[name] = self._overview(name)
        return prometheus.exposition(overviews)

    def _names(self) -> list[str]:
        return [self._name] if self._name else model_names(connect(self.environment))

    def _overview(self, name: str) -> Overview:
        """The servers are asked once a second, however many browsers have the page open."""
        with self._lock:
            taken, overview = self._cache.get((name, "overview"), (-_FRESH_SECONDS, None))
            if time.monotonic() >= taken + _FRESH_SECONDS:
                overview = Overview.of(open_model(name, self.environment))
                self._cache[name, "overview"] = time.monotonic(), overview
            return overview

    def _cached(self, make: Callable[[StoredModel], Any], model: StoredModel, stamp: Any) -> Any:
        """Call `make` for a model again only when `stamp` has changed."""
        key = model.name, make.__name__
        with self._lock:
            if self._cache.get(key, [None])[0] != stamp:
                self._cache[key] = stamp, make(model)
            return self._cache[key][1]


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 30

    def do_GET(self) -> None:
        # Another site could point its own name at this address, and so read the page.
        host = self.headers.get("Host", "").lower().rsplit(":", 1)[0]
        if host not in (LOOPBACK, "localhost", "[::1]"):
            advice = f"Open this page as {LOOPBACK} or localhost.\n"
            return self._reply(HTTPStatus.FORBIDDEN, advice)
        path, _, query = self.path.partition("?")
        try:
            if path == "/":
                self._reply(*self.server.page(dict(parse_qsl(query))), _HTML)
            elif path == "/metrics":
                self._reply(HTTPStatus.OK, self.server.metrics(), prometheus.CONTENT_TYPE)
            else:
                self._reply(HTTPStatus.NOT_FOUND, "There are only / and /metrics.\n")
        except (StormtreeError, redis.RedisError) as error:
            if isinstance(error, redis.RedisError):
                error = self.server.environment.unreachable("Redis", error)
            body = (message_page(str(error)), _HTML) if path == "/" else (f"{error}\n", _TEXT)
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, *body)

    def log_message(self, format: str, *args: Any) -> None:
        """The page asks every two seconds, which would fill the terminal."""

    def _reply(self, status: HTTPStatus, text: str, content_type: str = _TEXT) -> None:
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
    return foldable_tree(served_snapshot(model)[1])


def _rejections(model: StoredModel) -> list[dict[str, Any]]:
    return recent_rejections(model.environment, model.topics["rejected"])
