"""The sparse option that says where the classify topology's answers go."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from stormtree.base.errors import StormtreeError

OUTPUT_OPTION = "stormtree.output"
KAFKA = "kafka"
VARIABLE = "env:"

_PASSWORD = re.compile(r"://[^/@]*:[^/@]*@|[?&;](password|pwd)=", re.IGNORECASE)
_RELATIVE_SQLITE = re.compile(r"sqlite[^:]*://(?!//)")


def destination(options: Mapping[str, Any]) -> str:
    text = str(options.get(OUTPUT_OPTION, KAFKA))
    if _PASSWORD.search(text):
        raise StormtreeError(
            f"{OUTPUT_OPTION} holds a password, which Nimbus would show to anyone. Put the URL in "
            f"a variable on the supervisors, and give {OUTPUT_OPTION}={VARIABLE}VARIABLE."
        )
    is_file = text != KAFKA and not text.startswith(VARIABLE) and "://" not in text
    if (is_file and not os.path.isabs(text)) or _RELATIVE_SQLITE.match(text):
        raise StormtreeError(
            f"{OUTPUT_OPTION} is {text!r}. It takes {KAFKA}, a database URL or an absolute path; "
            "a worker's own folder is deleted with its topology."
        )
    return text


@contextmanager
def writing_to(place: object, *failures: type[Exception]) -> Iterator[None]:
    """Turn a destination's failures into an OSError, which a task waits out."""
    try:
        yield
    except failures as error:
        cause = getattr(error, "orig", None) or getattr(error, "strerror", None) or error
        raise OSError(f"answers cannot be written to {place}: {cause}") from error
