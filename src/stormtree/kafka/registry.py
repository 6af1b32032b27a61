"""A Schema Registry's client. It speaks Confluent's API, which other registries have too."""

import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import orjson
import urllib3

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError, Unavailable
from stormtree.data.records import BadRecord
from stormtree.data.registered.contract import AVRO, PROTOBUF, Source

_MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"
_TIMEOUT = urllib3.Timeout(connect=3, read=10)
# The registry's codes for a subject, a version and a schema that it lacks. A 404 without one may
# come from a proxy or a wrong URL, and must not get sound messages rejected.
_NOT_FOUND = (40401, 40402, 40403)
_MAX_REFERENCES = 1_000
_MAX_ID = 2**31 - 1
_MAX_UNKNOWN_IDS = 100_000


class _NotFound(Exception):
    pass


class _Refused(Unavailable):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Registry:
    def __init__(self, environment: Environment) -> None:
        login, self._urls = environment.registry_login, environment.registry.split(",")
        parts = dict(login.parts)
        if ("user" in parts) != ("password" in parts):
            raise StormtreeError("a login needs both stormtree.registry.user and .password")
        is_plain = any(url.startswith("http:") for url in self._urls)
        if is_plain and parts.keys() - {"user", "password"}:
            raise StormtreeError(
                "stormtree.registry has certificates, so it must start with https://"
            )
        self._login, self._user = login, parts.get("user")
        # One retry replaces a connection that the registry has closed meanwhile.
        retries = urllib3.Retry(
            1, redirect=False, allowed_methods=None, respect_retry_after_header=False
        )
        self._pool = urllib3.PoolManager(ssl_context=login.for_https(), retries=retries)
        self._unknown_until: dict[int, float] = {}

    def schema(self, number: int) -> Source:
        """Raises BadRecord if the registry has no such id."""
        if 0 < number <= _MAX_ID and time.monotonic() >= self._unknown_until.get(number, 0):
            try:
                found = self._schema_at(f"schemas/ids/{number}")
            except _NotFound:
                self._remember_unknown(number)
            else:
                references: dict[str, str] = {}
                self._add_references(found, references, set())
                return Source(found.get("schemaType", AVRO), found["schema"], references)
        raise BadRecord(f"unknown schema id {number}: the registry does not have it")

    def latest_id(self, subject: str) -> int | None:
        with suppress(_NotFound):
            return self._call("GET", f"subjects/{quote(subject, safe='')}/versions/latest", "id")[
                "id"
            ]
        return None

    def register(self, subject: str, avro_schema: Any) -> int:
        """The schema's id. If it is there already, an account that may only read is enough."""
        path = f"subjects/{quote(subject, safe='')}"
        body = orjson.dumps({"schema": orjson.dumps(avro_schema).decode()})
        try:
            return self._call("POST", path, "id", body)["id"]
        except _NotFound:
            pass
        try:
            return self._call("POST", f"{path}/versions", "id", body)["id"]
        except _NotFound:
            raise Unavailable(f"The Schema Registry does not take the subject {subject}") from None

    def _remember_unknown(self, number: int) -> None:
        """For a second, or longer when there are many, so that garbage floods no registry."""
        now, known = time.monotonic(), self._unknown_until
        known.pop(number, None)
        while known and (known[oldest := next(iter(known))] < now or len(known) > _MAX_UNKNOWN_IDS):
            del known[oldest]
        known[number] = now + min(1 + len(known) / 4, 600)

    def _schema_at(self, path: str, query: str = "") -> dict[str, Any]:
        found = self._call("GET", f"{path}?{query}".rstrip("?"), "schema")
        if found.get("schemaType") == PROTOBUF:
            try:  # The registry's own descriptor is best, since it takes text that protoc refuses.
                return self._call("GET", f"{path}?format=serialized&{query}".rstrip("&"), "schema")
            except _Refused as refusal:
                if refusal.status not in (400, 422, 500, 501):
                    raise
        return found

    def _add_references(self, schema: Any, texts: dict[str, str], seen: set[str]) -> None:
        for reference in schema.get("references") or ():
            name, subject = reference["name"], reference["subject"]
            if name in seen:
                continue
            seen.add(name)
            if len(seen) > _MAX_REFERENCES:
                raise BadRecord(f"its schema refers to more than {_MAX_REFERENCES:,} others")
            path = f"subjects/{quote(subject, safe='')}/versions/{reference['version']}"
            try:
                found = self._schema_at(path, "deleted=true")
            except _NotFound:
                raise BadRecord(f"its schema refers to {path}, which the registry lacks") from None
            self._add_references(found, texts, seen)
            texts[name] = found["schema"]

    def _call(
        self, method: str, path: str, field: str, body: bytes | None = None
    ) -> dict[str, Any]:
        """The answer, which has `field`. After a failure, the next URL is tried and kept."""
        for _ in self._urls[1:]:
            with suppress(Unavailable):
                return self._call_first(method, path, field, body)
            self._urls.append(self._urls.pop(0))
        return self._call_first(method, path, field, body)

    def _call_first(self, method: str, path: str, field: str, body: bytes | None) -> dict[str, Any]:
        url, headers = self._urls[0], {"Accept": f"{_MEDIA_TYPE}, application/json"}
        if body:
            headers["Content-Type"] = _MEDIA_TYPE
        if self._user:  # The password is read each time, so that it can be changed.
            secret = f"{self._user}:{self._login.password()}"
            headers |= urllib3.make_headers(basic_auth=secret, basic_auth_encoding="utf-8")
        place = f"The Schema Registry at {url}"
        try:
            response = self._pool.request(
                method,
                f"{url}/{path}",
                body=body,
                headers=headers,
                timeout=_TIMEOUT,
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise Unavailable(f"{place} does not answer ({cause.__cause__ or cause}).") from error
        answer: dict[str, Any] = {}
        with suppress(ValueError, TypeError):
            answer |= orjson.loads(response.data)
        if response.status == 200 and field in answer:
            return answer
        if response.status == 404 and answer.get("error_code") in _NOT_FOUND:
            raise _NotFound
        if response.status in (401, 403):
            advice = "Check the login under stormtree.registry, and what it may do"
        else:
            advice = f"{answer.get('message', 'That is not how a registry answers')!s:.300}"
        message = (
            f"{place} answers {method} /{path} with HTTP {response.status}. {advice.rstrip('.')}."
        )
        raise _Refused(message, response.status)
