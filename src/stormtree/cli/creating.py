"""`stormtree create`, which sets a model up on a cluster."""

import shlex
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from stormtree.base.credentials import registry_urls
from stormtree.base.environment import LOCAL, load_environment
from stormtree.base.errors import StormtreeError
from stormtree.learners.registry import learner_with, preset, warm_up

from . import options
from .output import note, print_json

if TYPE_CHECKING:
    from stormtree.redis.models import StoredModel

_YAML_WORDS = ("true", "false", "null", "yes", "no", "on", "off")


def create(
    name: options.Name,
    like: Annotated[
        str | None, typer.Option(help="A file with rows like those of the stream.")
    ] = None,
    from_topic: Annotated[
        str | None, typer.Option(help="A topic of rows, to look at and to learn from.")
    ] = None,
    start: Annotated[
        Literal["earliest", "latest"], typer.Option(help="Where to start in topics that exist.")
    ] = "earliest",
    learner: Annotated[
        str | None, typer.Option(help=options.LEARNERS, show_default="by the topology")
    ] = None,
    changes: options.Changes = None,
    target: options.Target = None,
    id_column: options.IdColumn = None,
    ignore: options.Ignore = None,
    types: options.Types = None,
    topic: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=TOPIC", help="Rename a topic, as in train=payments."),
    ] = None,
    partitions: Annotated[int, typer.Option(min=1, help="For each topic that is made.")] = 1,
    form: Annotated[
        Literal["json", "csv"], typer.Option("--format", help="What a message's lines are.")
    ] = "json",
    registry: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="A Schema Registry, for messages in Avro, Protobuf or framed JSON.",
            show_default="the environment's",
        ),
    ] = None,
    answers: Annotated[
        Literal["json", "avro"], typer.Option(help="What the answers in Kafka are.")
    ] = "json",
    read: options.Read = None,
    env: options.Env = None,
    as_json: options.AsJson = False,
) -> None:
    """Store a model's schema and settings in Redis, and make its Kafka topics."""
    from stormtree.data.registered.declarations import Declarations
    from stormtree.jobs.codecs import encoder_of
    from stormtree.kafka.registry import Registry
    from stormtree.kafka.sampling import write_sample
    from stormtree.redis import models
    from stormtree.redis.serving_settings import ServingSettings

    if (like is None) == (from_topic is None):
        raise StormtreeError("give either --like FILE or --from-topic TOPIC")
    if from_topic and form == "csv":
        raise StormtreeError("CSV messages do not name their columns; use --like and --topic")
    if registry and form == "csv":
        raise StormtreeError("a registry's messages are not CSV; leave out --format csv")
    registry = registry_urls(registry or "", "--registry")
    topics = models.usual_topics(name) | ({"train": from_topic} if from_topic else {})
    renamed = options.pairs("--topic", topic)
    if unknown := renamed.keys() - topics.keys():
        raise StormtreeError(f"--topic: {min(unknown)!r} is not one of {', '.join(topics)}")
    topics |= renamed
    inputs = {topics["train"], topics["classify"]}
    if {topics["predictions"], topics["rejected"]} & {*inputs, topics["labels"]}:
        raise StormtreeError("--topic: a topic that is written cannot also be read")
    if topics["labels"] in inputs:
        raise StormtreeError("--topic: labels need a topic of their own")
    given = options.pairs("--set", changes)
    served = {key: given.pop(key) for key in list(given) if key.lower() in ServingSettings.LIVE}
    learner = learner or learner_with(given)
    serving, settings = ServingSettings().changed(served), preset(learner).changed(given)
    environment = load_environment(env)
    reading, declarations = environment.with_registry(registry), Declarations()
    if registry:  # A wrong URL or login shows now, and not at the first framed message.
        Registry(reading).latest_id(f"{topics['train']}-value")
    with ExitStack() as stack:
        if like is None:
            like = f"{stack.enter_context(tempfile.TemporaryDirectory())}/sample.jsonl"
            with open(like, "wb") as file:
                declarations = write_sample(reading, str(from_topic), file)
        data = options.open_file(like, read)
        data.name = f"topic {from_topic}" if from_topic else data.name
        data.reader.declared |= declarations.types()
        data.reader.verbatim |= declarations.verbatim
        schema = options.schema_from(data, learner, target, id_column, ignore, types)
    client = models.connect(environment)
    if models.exists(client, name):
        raise models.name_in_use(name)
    model = models.StoredModel(name, schema, settings, topics, form, environment, client, serving)
    model = replace(model, registry=registry, answers=answers)
    encoder_of(model)  # This registers the answers' schema, so that consumers can be set up.
    set_up(model, partitions, start == "latest")
    if as_json:
        commands = _next_commands(model, env)
        print_json({"name": name, "schema": schema.to_json(), "topics": topics, "next": commands})
    else:
        made = dict.fromkeys([*topics.values(), model.joined_topic])
        typer.echo(f"Created {name}, with topics {', '.join(made)}.")
        print_next_steps(model, env)


def set_up(model: StoredModel, partitions: int = 1, from_latest: bool = False) -> None:
    from stormtree.kafka.backlog import present_ends
    from stormtree.kafka.batches import position_key
    from stormtree.kafka.clients import create_topics
    from stormtree.kafka.progress import first_offsets
    from stormtree.redis.health import check_redis
    from stormtree.redis.models import SERVING, TRAINING

    for warning in check_redis(model.client):
        note(f"warning: {warning}")
    topics = [*model.topics.values(), model.joined_topic]
    if absent := create_topics(model.environment, topics, partitions):
        raise StormtreeError(_access_needed(model, absent))
    ends = present_ends(model.environment, sorted(set(topics))) if from_latest else []
    if model.environment.name == LOCAL:
        warm_up(model.settings.family)
    offsets = first_offsets(model.environment, model.topics_of(TRAINING) + model.topics_of(SERVING))
    model.create(offsets | {position_key(topic, partition): end for topic, partition, end in ends})


def _access_needed(model: StoredModel, absent: list[str]) -> str:
    from stormtree.kafka.groups import group_name
    from stormtree.redis.models import SERVING, TRAINING

    read = dict.fromkeys([*model.topics_of(TRAINING), *model.topics_of(SERVING)])
    written = [model.topics["predictions"], model.topics["rejected"], model.joined_topic]
    lines = [
        "this account may not create topics. Ask for these, then run the command again:",
        f"the topics {', '.join(absent)}",
        f"Read on topics {', '.join(read)}",
        f"Write on topics {', '.join(written)}",
        f"Read on groups {', '.join(group_name(model.name, j) for j in (TRAINING, SERVING))}",
    ]
    return "\n  ".join(lines)


def print_next_steps(model: StoredModel, env: str | None) -> None:
    heading = "Start training and serving from the project's folder:"
    typer.echo("\n  ".join([heading, *_next_commands(model, env)]))


def _next_commands(model: StoredModel, env: str | None) -> list[str]:
    topologies = (model.settings.family, "classify")
    return [shlex.join(submit_command(topology, model.name, env)) for topology in topologies]


def submit_command(topology: str, name: str, env: str | None = None) -> list[str]:
    # sparse reads the value as YAML, and Storm takes no dot in a topology's name.
    value = name if name[0].isalpha() and name.lower() not in _YAML_WORDS else f'"{name}"'
    running = f"{topology}-{name}".replace(".", "_")
    command = ["sparse", "submit", "-n", topology, "-N", running, "-o", f"stormtree.model={value}"]
    return command + (["-e", env] if env else [])
