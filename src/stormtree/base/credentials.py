"""How to log in to Kafka and Redis. A configuration names its secrets, and never holds them."""

import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .errors import StormtreeError

_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")
_SOURCES = ("env:", "file:")
_KAFKA_FILES = {"ca": "ssl_cafile", "certificate": "ssl_certfile", "key": "ssl_keyfile"}
_REDIS_FILES = {"ca": "ssl_ca_certs", "certificate": "ssl_certfile", "key": "ssl_keyfile"}
_PARTS = {
    "kafka": ("security", "mechanism", "user", "password", *_KAFKA_FILES),
    "redis": ("user", "password", *_REDIS_FILES),
}


@dataclass(frozen=True)
class Login:
    """The options that start with `stormtree.kafka.`, or with `stormtree.redis.`."""

    server: str
    parts: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_options(cls, options: Mapping[str, Any], server: str) -> Login:
        prefix = f"stormtree.{server}."
        parts = {k.removeprefix(prefix): str(v) for k, v in options.items() if k.startswith(prefix)}
        if unknown := parts.keys() - _PARTS[server]:
            known = ", ".join(_PARTS[server])
            raise StormtreeError(f"{prefix}{min(unknown)} is unknown; {prefix} takes {known}")
        if not parts.get("password", _SOURCES[0]).startswith(_SOURCES):
            raise StormtreeError(
                f"{prefix}password must be env:VARIABLE or file:PATH. Nimbus would show the "
                "password itself to anyone"
            )
        for name, choices in (("security", _PROTOCOLS), ("mechanism", _MECHANISMS)):
            if parts.get(name, choices[0]) not in choices:
                raise StormtreeError(f"{prefix}{name} must be one of {', '.join(choices)}")
        return cls(server, tuple(parts.items()))

    def for_kafka(self) -> dict[str, Any]:
        """Arguments for kafka-python. A login or a certificate turns TLS on by default."""
        parts = dict(self.parts)
        has_user = bool(parts.keys() & {"user", "password", "mechanism"})
        protocol = parts.get(
            "security", "SASL_SSL" if has_user else "SSL" if parts else "PLAINTEXT"
        )
        arguments = {"security_protocol": protocol, **self._files(_KAFKA_FILES)}
        if not protocol.startswith("SASL"):
            return arguments
        if not parts.keys() >= {"user", "password"}:
            raise StormtreeError(f"{protocol} needs stormtree.kafka.user and .password")
        return arguments | {
            "sasl_mechanism": parts.get("mechanism", _MECHANISMS[0]),
            "sasl_plain_username": parts["user"],
            "sasl_plain_password": self._password(),
        }

    def for_redis(self, url: str) -> dict[str, Any]:
        """Arguments for redis-py."""
        parts, arguments = dict(self.parts), self._files(_REDIS_FILES)
        if url.startswith("rediss://"):
            arguments["ssl_check_hostname"] = True
        elif arguments:
            raise StormtreeError(
                "stormtree.redis has certificates, so it must start with rediss://"
            )
        if "password" in parts:
            arguments |= {"username": parts.get("user"), "password": self._password()}
        return arguments

    def _files(self, names: Mapping[str, str]) -> dict[str, Any]:
        paths = {part: path for part, path in self.parts if part in names}
        for part, path in paths.items():
            if not os.access(path, os.R_OK):
                raise self._unavailable(part, f"there is no readable file {path}")
        return {names[part]: path for part, path in paths.items()}

    def _password(self) -> str:
        kind, _, name = dict(self.parts)["password"].partition(":")
        if kind == "env" and name not in os.environ:
            raise self._unavailable("password", f"${name} is not set")
        try:
            return os.environ[name] if kind == "env" else Path(name).read_text().rstrip("\r\n")
        except OSError as error:
            raise self._unavailable("password", f"{name}: {error.strerror}") from None

    def _unavailable(self, part: str, cause: str) -> StormtreeError:
        return StormtreeError(f"stormtree.{self.server}.{part}, on {socket.gethostname()}: {cause}")


def refuse_password_in(url: str) -> None:
    parts = urlsplit(url)
    if parts.password or "password" in parse_qs(parts.query):
        raise StormtreeError(
            "stormtree.redis holds a password, which Nimbus would show to anyone. Take it out of "
            "the URL, and set stormtree.redis.password to env:VARIABLE or file:PATH"
        )
