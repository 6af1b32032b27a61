"""The words and numbers that `--read missing=` names."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa

# Zeros in front make a code, as in 007, and not a number.
_NUMBER = r"(?:[-+][0-9]+|0|[1-9][0-9]*|[-+]?[0-9]*\.[0-9]+)\.?(?:[eE][-+]?[0-9]+)?"
# Until a column's decimal mark is known, 1,000 and 1.000 may be one or a thousand.
_UNCLEAR = r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}"


class MissingCodes:
    """A word matches as it is written. A number matches by its value, so -200,0 is -200."""

    def __init__(self, words: Collection[str]) -> None:
        self._words = set(words)
        plain = (word.replace("−", "-") for word in words)
        self._numbers = [float(word) for word in plain if re.fullmatch(_NUMBER, word)]

    def blank(self, column: Any, is_plain: bool = False) -> Any:
        """The column without the codes. `is_plain` says that its decimal mark is the point."""
        if not (self._numbers if is_plain else self._words):
            return column
        if isinstance(column, np.ndarray):
            return np.where(np.isin(column, self._numbers), np.nan, column)
        if not isinstance(column, pa.Array):
            texts = [None if cell is None else str(cell) for cell in column]
            found = self._in_text(pa.array(texts, pa.string()), is_plain).to_pylist()
            return [None if is_code else cell for cell, is_code in zip(column, found, strict=True)]
        import pyarrow.compute as pc

        if pa.types.is_floating(column.type):  # -999.9 is another number in 32 bits.
            codes = pa.array(self._numbers, pa.float64()).cast(column.type).cast(pa.float64())
            found = pc.is_in(column.cast(pa.float64()), codes)
        else:
            found = self._in_text(column.cast(pa.string()), is_plain)
        return pc.if_else(found, pa.nulls(len(column), column.type), column)

    def _in_text(self, texts: pa.Array, is_plain: bool) -> pa.Array:
        import pyarrow.compute as pc

        texts = pc.utf8_trim_whitespace(texts)
        found = pc.is_in(texts, pa.array(self._words, pa.string()))
        if not self._numbers:
            return found
        texts = pc.replace_substring(texts, "−", "-")
        texts = texts if is_plain else pc.replace_substring(texts, ",", ".")
        clear = pc.match_substring_regex(texts, f"^{_NUMBER}$")
        if not is_plain:
            clear = pc.and_not(clear, pc.match_substring_regex(texts, f"^{_UNCLEAR}$"))
        numbers = pc.if_else(clear, texts, None).cast(pa.float64())
        return pc.or_(found, pc.is_in(numbers, pa.array(self._numbers)))
