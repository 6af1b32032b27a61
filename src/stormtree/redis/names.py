"""What a model may be called. Its name goes into Redis keys, Kafka topics and commands."""

import re

from stormtree.base.errors import StormtreeError

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def checked_name(text: str) -> str:
    if not is_name(text):
        raise StormtreeError(
            f"{text!r} cannot name a model: use up to 100 letters, digits, '.', '_' and '-', "
            "starting with a letter or a digit"
        )
    return text
