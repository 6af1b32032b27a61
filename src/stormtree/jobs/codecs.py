"""How a model's messages are decoded and its answers encoded, where they are not plain text."""

from collections.abc import Callable

from stormtree.data.messages import Decoder
from stormtree.redis.models import StoredModel

# From each row's answer, as a line of JSON, to the value of a message for that row
type Encoder = Callable[[list[bytes]], list[bytes]]


def decoder_of(model: StoredModel) -> Decoder | None:
    """This is called for each batch."""
    return None


def encoder_of(model: StoredModel) -> Encoder | None:
    """This is called once, by the task that writes the answers to Kafka."""
    return None
