"""Numbers a build's categories and labels as they come. They get codes once all are counted."""

from itertools import repeat

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.data.codebook import OTHER, Codebook
from stormtree.data.hashed_codes import WAYS, HashedCodes, keys_of
from stormtree.data.rows import Rows
from stormtree.data.schema import Schema
from stormtree.learners.label_counts import STRAY, LabelCounts

from .entries import MAX_ROWS
from .recoding import MOST_NAMED, Coding


class RowEncoder:
    def __init__(self, schema: Schema) -> None:
        self.codebook, self.rows = Codebook(schema), 0
        self.labels = LabelCounts(self.codebook)

    def encode(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Replace the rows' categories by numbers, in place. Also returns their labels' numbers."""
        self.rows += len(rows)
        if self.rows > MAX_ROWS:
            raise StormtreeError(f"SPRINT takes at most {MAX_ROWS:,} rows")
        labels, codebook = self.labels.add(rows), self.codebook
        for (feature, named), texts in zip(
            codebook.categories.items(), rows.categories, strict=True
        ):
            indices = rows.values[feature].astype(np.intp)
            texts = codebook.spelled(feature, texts, indices)
            codebook.give_codes(feature, texts, indices, MOST_NAMED)
            numbers = np.append(np.fromiter(map(named.get, texts, repeat(-1)), float), np.nan)
            nameless = np.flatnonzero(numbers < 0)
            numbers[nameless] = keys_of([texts[at] for at in nameless.tolist()]) + float(MOST_NAMED)
            numbers.take(indices, out=rows.values[feature], mode="wrap")  # -1 takes the NaN
        return rows.values, labels

    def finish(self) -> tuple[np.ndarray, int]:
        """Returns the class code of each label's number, and how many rows have a class."""
        if not self.rows:
            raise StormtreeError("there is no row with a label and a weight above zero")
        if not self.codebook.schema.features:
            raise StormtreeError("there is no column to learn from")
        codes = self.labels.finish()
        return codes, int(self.labels.counts[codes != STRAY].sum())

    def recode(self, feature: int, coding: Coding) -> None:
        """Give a column's categories the codes that its shard has chosen."""
        texts = list(self.codebook.categories[feature])
        named = {texts[number]: code for code, number in enumerate(coding.own.tolist())}
        for label, leaning in zip(coding.labels.tolist(), coding.leanings.tolist(), strict=True):
            name = f"(rare ones, {leaning:.0%} towards {self.codebook.classes[label]})"
            while name in named:
                name += "'"
            named[name] = len(named)
        self.codebook.categories[feature] = named
        if len(coding.numbers):
            keys, has_text = coding.numbers - MOST_NAMED, coding.numbers < MOST_NAMED
            keys[has_text] = keys_of([texts[at] for at in coding.numbers[has_text].tolist()])
            self.codebook.hashed[feature] = _hashed(keys, coding.codes)


def _hashed(keys: np.ndarray, codes: np.ndarray) -> HashedCodes:
    """A bucket has two keys or fewer on average. One that overflows keeps those that come first."""
    shape = 1 << (len(keys) // 2).bit_length(), WAYS
    table = HashedCodes(np.zeros(shape, np.uint32), np.zeros(shape, np.uint16), OTHER)
    order = np.argsort(keys % shape[0], kind="stable")
    buckets = keys[order] % shape[0]
    ways = np.arange(len(keys)) - np.searchsorted(buckets, buckets)
    order, places = order[ways < WAYS], (buckets[ways < WAYS], ways[ways < WAYS])
    table.keys[places], table.codes[places] = keys[order], codes[order]
    return table
