"""How a model's messages are decoded and its answers encoded, where they are not plain text."""

from collections.abc import Callable
from functools import lru_cache

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError
from stormtree.data.messages import Decoder
from stormtree.data.registered.contract import Source
from stormtree.data.registered.decoder import FramedDecoder, header
from stormtree.data.registered.values import numeric_columns
from stormtree.data.schema import Schema
from stormtree.kafka.registry import Registry
from stormtree.redis.models import StoredModel

# From each row's answer, as a line of JSON, to the value of a message for that row
type Encoder = Callable[[list[bytes]], list[bytes]]


def decoder_of(model: StoredModel) -> Decoder | None:
    """This is called for each batch."""
    environment = model.environment.with_registry(model.registry)
    return _decoder(environment, model.schema) if environment.registry else None


def encoder_of(model: StoredModel) -> Encoder | None:
    """Register the answers' schema, if they are to be Avro, under the topic's usual subject."""
    if model.answers == "json":
        return None
    from stormtree.data.registered.answers import AnswerEncoder

    from .serving.predictions import id_name

    environment = model.environment.with_registry(model.registry)
    if not environment.registry:
        raise StormtreeError("answers in Avro need --registry URL, or stormtree.registry")
    encoder = AnswerEncoder(id_name(model.schema), model.schema.regression)
    subject = f"{model.topics['predictions']}-value"
    start = header(Registry(environment).register(subject, encoder.schema))
    return lambda lines: encoder.encode(start, lines)


@lru_cache(16)
def _decoder(environment: Environment, schema: Schema) -> Decoder:
    registry = Registry(environment)

    def lookup(number: int) -> Source:
        try:
            return registry.schema(number)
        except StormtreeError as error:  # As a ValueError, it could be taken for a bad message.
            raise ConnectionError(str(error)) from error

    return FramedDecoder(lookup, numeric_columns(schema))
