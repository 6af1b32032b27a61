"""Where the servers are: the environments of config.json, and the local cluster."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .credentials import Login, registry_urls
from .errors import StormtreeError

LOCAL = "local"
LOOPBACK = "127.0.0.1"
KAFKA_PORT = 9092
REDIS_PORT = 6379
NIMBUS_PORT = 6627
MAX_PORT_OFFSET = 50_000
# This is the largest Kafka message that is read or written, and that the local broker takes.
MAX_MESSAGE_BYTES = 8 * 2**20
_NO_KAFKA_LOGIN, _NO_REDIS_LOGIN, _NO_REGISTRY_LOGIN = map(Login, ("kafka", "redis", "registry"))


@dataclass(frozen=True)
class Environment:
    """The addresses and logins of one cluster's servers."""

    name: str
    kafka: str  # host:port, comma-separated
    redis: str  # URL
    nimbus: str  # host:port
    kafka_login: Login = _NO_KAFKA_LOGIN
    redis_login: Login = _NO_REDIS_LOGIN
    ssh: tuple[str, ...] = ()  # the arguments of ssh, if Nimbus is reached that way
    registry: str = ""  # a Schema Registry's URLs, comma-separated
    registry_login: Login = _NO_REGISTRY_LOGIN

    def with_registry(self, urls: str) -> Environment:
        """With a model's own registry, if it has one. No other registry's login goes to it."""
        if not urls:
            return self
        is_same = not self.registry or set(urls.split(",")) <= set(self.registry.split(","))
        login = self.registry_login if is_same else _NO_REGISTRY_LOGIN
        return replace(self, registry=urls, registry_login=login)

    def unreachable(self, server: str, cause: object) -> StormtreeError:
        address = {"Kafka": self.kafka, "Nimbus": self.nimbus, "Redis": self.redis}[server]
        address = address.rpartition("@")[2].partition("?")[0]  # A URL may hold a password.
        advice = " `stormtree cluster up` starts it." if self.name == LOCAL else ""
        if server == "Kafka" and self.name != LOCAL:  # Its client cannot tell these causes apart.
            advice = " Check the address, and the login and certificates under stormtree.kafka."
        return StormtreeError(f"{server} at {address} does not answer ({cause}).{advice}")

    @classmethod
    def from_storm_conf(cls, conf: Mapping[str, Any]) -> Environment:
        """The environment that `sparse -e` chose, as a spout or bolt sees it."""
        nimbus = f"{conf['nimbus.seeds'][0]}:{conf['nimbus.thrift.port']}"
        return _from_options(conf, nimbus, "The topology's environment in config.json")


def load_environment(name: str | None = None) -> Environment:
    """An environment of the nearest config.json, or the local cluster if `name` is None."""
    if name is None:
        return _local_cluster()
    folders = [Path.cwd(), *Path.cwd().parents]
    path = next((f / "config.json" for f in folders if (f / "config.json").is_file()), None)
    if path is None:
        if name == LOCAL:
            return _local_cluster()
        raise StormtreeError(f"No config.json in or above {Path.cwd()} to find {name!r} in.")
    return environment_of(_read_settings(path, name), f"Environment {name!r} in {path}")


def environment_of(settings: Mapping[str, Any], place: str) -> Environment:
    """Read one of config.json's "envs". `place` names it in errors."""
    nimbus = settings.get("nimbus")
    if not nimbus:
        raise StormtreeError(f'{place} has no "nimbus".')
    nimbus = nimbus if ":" in nimbus else f"{nimbus}:{NIMBUS_PORT}"
    environment = _from_options(settings.get("options", {}), nimbus, place)
    if not settings.get("use_ssh_for_nimbus", True):
        return environment
    flags = {"-l": settings.get("user"), "-p": settings.get("ssh_port")}
    ssh = [str(word) for flag in flags.items() if flag[1] for word in flag]
    return replace(environment, ssh=(*ssh, "--", nimbus.rpartition(":")[0]))


def port_offset() -> int:
    """What is added to every port of the local cluster."""
    text = os.environ.get("STORMTREE_PORT_OFFSET") or "0"
    if not text.isdecimal() or int(text) > MAX_PORT_OFFSET:
        raise StormtreeError(
            f"STORMTREE_PORT_OFFSET is {text!r}, not a whole number from 0 to {MAX_PORT_OFFSET}."
        )
    return int(text)


def _local_cluster() -> Environment:
    offset = port_offset()
    return Environment(
        name=LOCAL,
        kafka=f"{LOOPBACK}:{KAFKA_PORT + offset}",
        redis=f"redis://{LOOPBACK}:{REDIS_PORT + offset}/0",
        nimbus=f"{LOOPBACK}:{NIMBUS_PORT + offset}",
    )


def _read_settings(path: Path, name: str) -> dict[str, Any]:
    try:
        config = json.loads(path.read_text())
    except ValueError as error:
        raise StormtreeError(f"{path} is not valid JSON: {error}") from error
    environments = config.get("envs", {})
    if name in environments:
        return environments[name]
    if name in config.get("example_envs", {}):
        raise StormtreeError(
            f'{path} has {name!r} only as an example. Fill it in and move it to "envs".'
        )
    known = ", ".join(environments) or "none"
    raise StormtreeError(f"{path} has no environment {name!r}. It has: {known}.")


def _from_options(options: Mapping[str, Any], nimbus: str, place: str) -> Environment:
    keys = ("stormtree.environment", "stormtree.kafka", "stormtree.redis")
    if missing := [key for key in keys if not options.get(key)]:
        raise StormtreeError(f'{place} lacks {", ".join(missing)} under "options".')
    name, kafka, redis = (options[key] for key in keys)
    if name == LOCAL and port_offset():
        environment = _local_cluster()  # config.json knows only the usual ports.
    else:
        logins = Login.from_options(options, "kafka"), Login.from_options(options, "redis")
        environment = Environment(name, kafka, redis, nimbus, *logins)
    urls = registry_urls(str(options.get("stormtree.registry") or ""), "stormtree.registry")
    login = Login.from_options(options, "registry")
    return replace(environment, registry=urls, registry_login=login)
