"""Topics in a Schema Registry's framing, from `create` to the answers, with real servers."""

import json
import uuid
from dataclasses import replace

import pytest
from google.protobuf import json_format, message_factory

from kafka_clients import send
from schema_registry import SchemaRegistry
from secured import PAYMENT, avro_payment, payment
from stored import Epoch
from stormtree.base.errors import StormtreeError
from stormtree.data.message_columns import Messages
from stormtree.data.registered import descriptors
from stormtree.data.registered.contract import Source
from stormtree.data.rows import Rows
from stormtree.jobs.codecs import encoder_of
from stormtree.jobs.training.batches import typed_batch
from stormtree.jobs.training.build_input import read_job
from stormtree.kafka.backlog import present_ends
from stormtree.kafka.batches import Origin
from stormtree.kafka.clients import create_topics
from stormtree.learners.registry import learner_class
from stormtree.redis.lifecycle import import_learner
from stormtree.redis.models import open_model
from support import in_process

PROTO = """
syntax = "proto3"; import "google/protobuf/timestamp.proto";
message Payment { string id = 1; google.protobuf.Timestamp at = 2; Card card = 3; bool fraud = 4; }
message Card { string country = 1; int32 amount = 2; }
"""
ROWS = range(600)


@pytest.fixture(scope="module")
def registry():
    with SchemaRegistry() as server:
        yield server


def created(cluster, registry, messages, *options, topic=None):
    name = f"m{uuid.uuid4().hex}"
    create_topics(cluster.environment, [topic := topic or name], 1)
    send(cluster, topic, messages)
    in_process("create", name, "--from-topic", topic, "--registry", registry.url, *options)
    return open_model(name, cluster.environment)


def learned(model):
    """A learner of the topic, which is read as SPRINT reads it, and the rejections."""
    job = {"ends": present_ends(model.environment, [model.topics["train"]])}
    learner, rejections = learner_class("pht").new(model.schema, model.settings), []
    for batch in read_job(model, job):
        if batch and "rows" in batch:
            learner.learn(Rows(*batch["rows"]))
            rejections += batch["rejections"]
    return learner, rejections


def test_every_format_gives_the_columns_and_the_fingerprint_of_json(cluster, registry):
    kind = message_factory.GetMessageClass(descriptors.load(Source("PROTOBUF", PROTO))[0][0])
    rows = list(map(payment, ROWS))
    protos = [json_format.ParseDict(row, kind()) for row in rows]
    forms = [
        rows,
        list(map(registry.avro_serializer(PAYMENT, "avro"), map(avro_payment, ROWS))),
        list(map(registry.protobuf_serializer(kind, "protobuf"), protos)),
        list(map(registry.json_serializer({"title": "Any", "type": "object"}, "json"), rows)),
    ]
    mixed = [b"\0\0\0\3\xe7?", forms[1][0][:-3], *(forms[n % 4][n] for n in ROWS)]
    results = []
    for messages in (*forms, mixed):
        model = created(cluster, registry, messages)
        learner, rejections = learned(model)
        results.append(
            (model.schema.inputs, model.schema.target, learner.rows, learner.fingerprint())
        )
    assert results == [results[0]] * 5
    assert results[0][:3] == (
        {"at": "date", "card.country": "categorical", "card.amount": "numeric"},
        "fraud",
        len(ROWS),
    )
    assert [reason.partition(":")[0] for _, _, reason, _ in rejections] == [
        "unknown schema id 999",
        "damaged Avro",
    ]


@pytest.mark.parametrize("count", [0, 30])
def test_the_schema_gives_the_types_that_no_value_shows(cluster, registry, count):
    types = {
        "zip": "string",
        "rare": ["null", "double"],
        "card": ["null", PAYMENT["fields"][2]["type"]],
    }
    types |= {"tags": {"type": "array", "items": "int"}}
    types |= {"notes": ["null", {"type": "map", "values": "int"}], "y": "int"}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    serialize = registry.avro_serializer(
        {"type": "record", "name": "R", "fields": fields}, f"t{count}"
    )
    messages = [serialize({"zip": str(1_000 + n), "tags": [], "y": n % 2}) for n in range(30)]
    schema = created(cluster, registry, messages[:count], topic=f"t{count}").schema
    assert schema.inputs == {
        "zip": "categorical",
        "rare": "numeric",
        "card.country": "categorical",
        "card.amount": "numeric",
    }
    assert (schema.target, schema.ignored) == ("y", ("card", "tags", "notes"))
    assert "card.country" in schema.verbatim  # NA is Namibia.
    with pytest.raises(StormtreeError, match="give --registry URL" if count else "holds no row"):
        in_process("create", "blind", "--from-topic", f"t{count}")


def test_avro_rows_meet_avro_labels_by_avro_keys_and_are_answered_in_avro(cluster, registry):
    rows = list(map(payment, ROWS))
    model = created(cluster, registry, rows, "--answers", "avro", "--id", "id")
    import_learner(model, learned(model)[0], "a test", overwrite=False)
    epoch, fields = Epoch(model), PAYMENT["fields"]
    asked = registry.avro_serializer(PAYMENT | {"fields": fields[1:3]}, "asked")
    told = registry.avro_serializer(PAYMENT | {"fields": fields[3:]}, "told")
    key = registry.avro_serializer(
        {"type": "record", "name": "Key", "fields": fields[:1]}, "k", "key"
    )
    some = range(90, 100)
    keys = [key(payment(n)) for n in some]
    answers = epoch.take("classify", [asked(avro_payment(n)) for n in some], keys)
    assert [answer["id"] for answer in answers] == [f"payment-{n}" for n in some]
    epoch.take("labels", [told(payment(n)) for n in some], keys)
    epoch.commit()

    def typed(topic, messages):
        batch = typed_batch(model, Origin.of_range(topic, 0, len(messages)), Messages.of(messages))
        return str(batch["rows"]), batch["rejections"]

    direct = [json.dumps(payment(n)).encode() for n in some]
    assert typed(model.joined_topic, list(epoch.sent)) == typed("direct", direct)

    answers += [answers[0] | {"id": cell, "prediction": cell} for cell in (7, -0.5, "7", None)]
    deserialize = registry.avro_deserializer(model.topics["predictions"])
    written = encoder_of(model)([json.dumps(answer).encode() for answer in answers])
    assert list(map(deserialize, written)) == [answer | {"rule": None} for answer in answers]

    with SchemaRegistry() as other:
        model = replace(model, registry=other.url)
    with pytest.raises(OSError, match="does not answer"):  # A key is not taken for mere bytes.
        Epoch(model).take("classify", [{"card": {"amount": 1}}], keys[:1])
