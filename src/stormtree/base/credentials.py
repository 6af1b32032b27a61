"""How to log in to the servers. A configuration names its secrets, and never holds them."""

import os
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from .errors import StormtreeError

if TYPE_CHECKING:
    import ssl

OAUTH, AWS, KERBEROS = "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
# For each of Kafka's mechanisms, the options that it needs and those that it may have
_MECHANISMS = {
    **dict.fromkeys(("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"), (("user", "password"), ())),
    OAUTH: (("user", "password", "token_url"), ("scope", "audience", "extensions")),
    AWS: ((), ()),
    KERBEROS: ((), ("service",)),
}
_SASL = tuple(dict.fromkeys(part for parts in _MECHANISMS.values() for part in sum(parts, ())))
_SOURCES = ("env:", "file:")
_KAFKA_FILES = {"ca": "ssl_cafile", "certificate": "ssl_certfile", "key": "ssl_keyfile"}
_REDIS_FILES = {"ca": "ssl_ca_certs", "certificate": "ssl_certfile", "key": "ssl_keyfile"}
_PARTS = {
    "kafka": ("security", "mechanism", *_SASL, *_KAFKA_FILES),
    "redis": ("user", "password", *_REDIS_FILES),
    "registry": ("user", "password", *_REDIS_FILES),
}


@dataclass(frozen=True)
class Login:
    """The options that start with `stormtree.SERVER.`, for kafka, redis or registry."""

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
            if name in parts and parts[name] not in choices:
                raise StormtreeError(f"{prefix}{name} must be one of {', '.join(choices)}")
        if "token_url" in parts:
            check_web_address(parts["token_url"], f"{prefix}token_url", server)
        return cls(server, tuple(parts.items()))

    def for_kafka(self) -> dict[str, Any]:
        """Arguments for kafka-python. A login or a certificate turns TLS on by default."""
        parts = dict(self.parts)
        has_user = bool(parts.keys() & {"mechanism", *_SASL})
        protocol = parts.get(
            "security", "SASL_SSL" if has_user else "SSL" if parts else "PLAINTEXT"
        )
        arguments = {"security_protocol": protocol, **self._files(_KAFKA_FILES)}
        if not protocol.startswith("SASL"):
            return arguments
        mechanism = parts.get("mechanism", OAUTH if "token_url" in parts else "SCRAM-SHA-512")
        needed, optional = _MECHANISMS[mechanism]
        if absent := [part for part in needed if part not in parts]:
            raise StormtreeError(f"{mechanism} needs stormtree.kafka.{' and .'.join(absent)}")
        if unused := (parts.keys() & _SASL) - {*needed, *optional}:
            raise StormtreeError(f"{mechanism} takes no stormtree.kafka.{min(unused)}")
        if mechanism == AWS and protocol != "SASL_SSL":
            raise StormtreeError(f"{AWS} needs stormtree.kafka.security to be SASL_SSL")
        arguments["sasl_mechanism"] = mechanism
        if mechanism == KERBEROS:
            arguments["sasl_kerberos_service_name"] = parts.get("service", "kafka")
        elif mechanism not in (OAUTH, AWS):
            arguments["sasl_plain_username"] = parts["user"]
            arguments["sasl_plain_password"] = self.password()
        return arguments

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
            arguments |= {"username": parts.get("user"), "password": self.password()}
        return arguments

    def for_https(self) -> ssl.SSLContext:
        import ssl

        files = self._files({part: part for part in _REDIS_FILES})
        try:
            context = ssl.create_default_context(cafile=files.get("ca"))
            if "certificate" in files:
                context.load_cert_chain(files["certificate"], files.get("key"), password="")
        except ssl.SSLError as error:
            raise self.unavailable(" or .".join(files), f"not valid PEM: {error}") from None
        return context

    def _files(self, names: Mapping[str, str]) -> dict[str, Any]:
        paths = {part: path for part, path in self.parts if part in names}
        for part, path in paths.items():
            if not os.access(path, os.R_OK):
                raise self.unavailable(part, f"there is no readable file {path}")
        return {names[part]: path for part, path in paths.items()}

    def password(self) -> str:
        kind, _, name = dict(self.parts)["password"].partition(":")
        if kind == "env" and name not in os.environ:
            raise self.unavailable("password", f"${name} is not set")
        try:
            return os.environ[name] if kind == "env" else Path(name).read_text().rstrip("\r\n")
        except OSError as error:
            raise self.unavailable("password", f"{name}: {error.strerror}") from None

    def unavailable(self, part: str, cause: str) -> StormtreeError:
        return StormtreeError(f"stormtree.{self.server}.{part}, on {socket.gethostname()}: {cause}")


def refuse_password_in(url: str) -> None:
    parts = urlsplit(url)
    if parts.password or "password" in parse_qs(parts.query):
        raise StormtreeError(
            "stormtree.redis holds a password, which Nimbus would show to anyone. Take it out of "
            "the URL, and set stormtree.redis.password to env:VARIABLE or file:PATH"
        )


def check_web_address(url: str, option: str, server: str) -> None:
    """The errors do not quote the URL, since it may hold a secret."""
    if "@" in url or "?" in url:
        raise StormtreeError(
            f"{option} holds a login or a query, which anyone could read. Take that out of the "
            f"URL, and set stormtree.{server}.user, and .password to env:VARIABLE or file:PATH"
        )
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise StormtreeError(f"{option} must be a URL, such as https://HOST:PORT")


def registry_urls(text: str, option: str) -> str:
    """A Schema Registry's comma-separated URLs, checked and in one spelling."""
    urls = [url.strip().rstrip("/") for url in text.split(",")] if text else []
    for url in urls:
        check_web_address(url, option, "registry")
    return ",".join(urls)
