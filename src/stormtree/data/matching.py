"""Which of a file's columns are which of a model's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from stormtree.base.errors import StormtreeError

from .formats import Delimited, JsonLines, Reader
from .schema import Schema


def model_names(reader: Reader, schema: Schema) -> dict[str, str]:
    """The model's name for each column. JSON's fields keep theirs, as in a message."""
    if isinstance(reader, JsonLines):
        return {}
    reader.expect(schema)
    if not isinstance(reader, Delimited):
        return _by_spelling(reader.names, schema.known)
    by_order = reader.options.header is False or reader.unnamed & schema.used
    if by_order and not reader.has_header and (renamed := _by_order(reader.names, schema)):
        return renamed
    spare = reader.unnamed - schema.known - {reader.names[i] for i in reader.layout.filled}
    return _by_spelling([name for name in reader.names if name not in spare], schema.known)


def require_columns(reader: Reader, schema: Schema) -> None:
    present = set(model_names(reader, schema).values())
    absent = [name for name in schema.inputs if name not in present]
    # A JSON object may leave out what is missing.
    inputs = schema.inputs.keys()
    if isinstance(reader, JsonLines) and (inputs & reader.names or inputs & reader.all_names()):
        return
    if absent:
        by_order = isinstance(reader, Delimited) and len(absent) == len(schema.inputs)
        hint = ". If it has no header and their order, give --read header=no" if by_order else ""
        raise reader.source.refusal(f"lacks the model's columns {', '.join(absent[:10])}{hint}")


def own_name(given: str, names: Sequence[str], file: str) -> str:
    """The file's name for a column that the user named, as `ANSWER` is for `answer`."""
    alike = [given] if given in names else [n for n in names if _letters(n) == _letters(given)]
    if len(alike) == 1:
        return alike[0]
    shown = alike or names
    listed = ", ".join(shown if len(shown) <= 50 else [*shown[:49], "...", shown[-1]])
    raise StormtreeError(f"{file} has no column {given!r}; it has {listed}")


def _by_spelling(names: list[str], known: frozenset[str]) -> dict[str, str]:
    """`Loan Amount` stands in for `loan_amount`, unless another column could too."""
    present = set(names)
    absent, spare = known - present, present - known
    counts = Counter(map(_letters, absent | spare))
    wanted = {_letters(name): name for name in absent}
    pairs = {name: wanted.get(_letters(name)) for name in spare}
    pairs = {old: new for old, new in pairs.items() if new and counts[_letters(old)] == 2}
    return {name: pairs.get(name) or name for name in names}


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def _by_order(names: list[str], schema: Schema) -> dict[str, str]:
    """Match a file with no header by column order. It may leave out the target."""
    for order in (schema.order, [name for name in schema.order if name != schema.target]):
        if len(order) == len(names):
            return dict(zip(names, order, strict=True))
    return {}
