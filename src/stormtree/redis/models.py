"""A model's definition in Redis, and the keys that belong to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson
import redis

from stormtree.base.environment import Environment, load_environment
from stormtree.base.errors import StormtreeError
from stormtree.base.migrations import FORMAT, upgrade_definition
from stormtree.base.serialization import check_format, refusing_damage
from stormtree.data.schema import Schema
from stormtree.learners.registry import preset

from .names import checked_name, is_name
from .serving_settings import ServingSettings

TOPICS = ("train", "classify", "labels", "predictions", "rejected")
# These two jobs read Kafka, and each has a lease of its own.
TRAINING, SERVING = "training", "serving"

_CREATE = """
if redis.call('EXISTS', unpack(KEYS)) > 0 then return 0 end
redis.call('SET', KEYS[1], ARGV[1])
for index = 2, #KEYS do redis.call('HSET', KEYS[index], 'record', ARGV[2]) end
return 1
"""


@dataclass(frozen=True)
class StoredModel:
    """A model's definition, with a client for the Redis that holds it."""

    name: str
    schema: Schema
    settings: Any  # a BaseSettings, whose `family` is the learner's
    topics: dict[str, str]
    form: str  # the form of its messages: json or csv
    environment: Environment
    client: Any
    serving: ServingSettings = field(default_factory=ServingSettings)
    format: int = FORMAT  # the stored format in which the model was created
    registry: str = ""  # the URLs of its Schema Registry, if that is not the environment's
    answers: str = "json"  # the form of its answers in Kafka: json or avro

    def key(self, part: str) -> str:
        return _key(self.name, part)

    @property
    def joined_topic(self) -> str:
        """The topic for rows that have met their labels. It is never a topic of the user's own."""
        own = f"{self.name}.train"
        usable = self.topics["train"] == own != self.topics["classify"]
        return own if usable else f"{self.name}.joined"

    def topics_of(self, job: str) -> list[str]:
        """The topics that a job reads, its main one first."""
        if job == TRAINING:
            return list(dict.fromkeys([self.topics["train"], self.joined_topic]))
        return list(dict.fromkeys([self.topics["classify"], self.topics["labels"]]))

    def record(self, job: str) -> dict[str, Any]:
        """What a job last committed."""
        stored = self.client.hget(self.key(job), "record")
        if stored is None:
            raise StormtreeError(f"{self.key(job)} is missing from Redis")
        with refusing_damage(f"the record of {self.key(job)}"):
            return orjson.loads(stored)

    def check_columns(self, stored: Schema, or_fewer: bool = False) -> None:
        """Kernels would read past the rows of a task that has other columns than a stored tree."""
        if stored.kinds != self.schema.kinds[: len(stored.kinds) if or_fewer else None]:
            raise StormtreeError(f"model {self.name} has other columns now; submit it again")

    def definition(self) -> bytes:
        definition = {
            "format": self.format,
            "learner": self.settings.family,
            "schema": self.schema.to_json(),
            "settings": self.settings.to_json(),
            "topics": self.topics,
            "form": self.form,
            "serving": self.serving.to_json(),
            "registry": self.registry,
            "answers": self.answers,
        }
        return orjson.dumps(definition)

    def create(self, offsets: Mapping[str, Any] = {}) -> None:
        """`offsets` say where to start, if not at the earliest messages."""
        keys = [self.key(part) for part in ("model", TRAINING, SERVING)]
        record = orjson.dumps({"offsets": offsets} if offsets else {})
        if not self.client.eval(_CREATE, len(keys), *keys, self.definition(), record):
            raise name_in_use(self.name)


def name_in_use(name: str) -> StormtreeError:
    return StormtreeError(f"there is already a model named {name}; choose another name")


def connect(environment: Environment) -> Any:
    login = environment.redis_login.for_redis(url := environment.redis)
    client = redis.Redis.from_url(url, socket_connect_timeout=5, socket_timeout=30, **login)
    try:
        client.ping()
    except redis.AuthenticationError as error:
        raise StormtreeError(f"Redis refuses the login under stormtree.redis: {error}") from error
    except redis.RedisError as error:
        raise environment.unreachable("Redis", error) from error
    return client


def exists(client: Any, name: str) -> bool:
    return bool(client.exists(_key(checked_name(name), "model")))


def usual_topics(name: str) -> dict[str, str]:
    return {role: f"{checked_name(name)}.{role}" for role in TOPICS}


def model_names(client: Any) -> list[str]:
    keys = client.scan_iter(_key("*", "model"), count=10_000)
    names = {key.decode(errors="replace").split(":", 1)[1].rpartition(":")[0] for key in keys}
    return sorted(filter(is_name, names))


def open_model(name: str, environment: Environment | str | None) -> StoredModel:
    if not isinstance(environment, Environment):
        environment = load_environment(environment)
    client = connect(environment)
    stored = client.get(_key(checked_name(name), "model"))
    if stored is None:
        raise StormtreeError(f"Redis has no model named {name}; `stormtree create` makes one")
    definition = orjson.loads(stored)
    check_format(definition["format"], f"model {name}")
    definition = upgrade_definition(definition)
    return StoredModel(
        name,
        Schema.from_json(definition["schema"]),
        preset(definition["learner"]).changed(definition["settings"]),
        definition["topics"],
        definition["form"],
        environment,
        client,
        ServingSettings().changed(definition["serving"]),
        definition["format"],
        definition.get("registry", ""),
        definition.get("answers", "json"),
    )


def _key(name: str, part: str) -> str:
    return f"stormtree:{name}:{part}"
