"""The X, y and sample_weight of a call from Python, checked and typed."""

from dataclasses import replace
from typing import Any

import numpy as np

from stormtree.base.errors import StormtreeError

from .columns import typed_rows
from .rows import Rows
from .schema import Schema, usual_id
from .tables import as_column, kind_of, split_columns

MAX_WEIGHT = 1e300
_BLOCK_CELLS = 32_768


class Samples:
    def __init__(self, X: Any) -> None:
        self._names, self._columns = split_columns(X)
        self._matrix = X if type(X) is np.ndarray and X.dtype.kind in "iuf" else None
        # A record may leave out what is missing; a table's absent column is a mistake.
        self._records = isinstance(X, list) and self._names is not None
        lengths = {len(X)} if self._records else set(map(len, self._columns))
        if not lengths:
            shape = getattr(X, "shape", (0, 0))
            # scikit-learn's checks look for this wording.
            raise StormtreeError(
                f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
            )
        if len(lengths) > 1:
            raise StormtreeError("X must have columns of one length")
        if self._names and len(set(self._names)) < len(self._names):
            raise StormtreeError("X has two columns of the same name")
        (self._length,) = lengths

    def schema(self, y: Any, old: Schema | None, regression: bool = False) -> Schema:
        """The old schema or an empty one, plus each new column that has shown its type."""
        table = self._table(old)
        if old is None:
            name = getattr(y, "name", None)
            target = name if isinstance(name, str) else "target"
            while target in table:
                target += "_"
            old = Schema((), (), target, usual_id(table), regression=regression)
        kinds = {name: kind_of(table[name]) for name in table if name not in old.known}
        typed = {name: kind for name, kind in kinds.items() if kind}
        return replace(old.with_columns(typed), order=tuple(dict.fromkeys((*old.order, *table))))

    def rows(self, schema: Schema, y: Any = ..., view: bool = False) -> Rows:
        """With `view`, the values of a numeric matrix are that matrix, in its own layout."""
        table = self._table(schema)
        if not self._records and (absent := [n for n in schema.inputs if n not in table]):
            raise StormtreeError(f"X lacks the model's columns {', '.join(absent[:10])}")
        table.pop(schema.target, None)
        whole = tuple(table) == schema.features and not (schema.categorical or schema.ignored)
        if y is not ...:
            table[schema.target] = self._labels(y)
        if whole and self._matrix is not None:
            rows, problems = typed_rows(replace(schema, features=(), kinds=()), table, self._length)
            rows.values = self._matrix.T if view else _transposed(self._matrix)
        else:
            rows, problems = typed_rows(schema, table, self._length)
        if y is not ... and len(unlabelled := np.flatnonzero(~rows.labelled)):
            problems.setdefault(int(unlabelled[0]), "the label is missing")
        if problems:
            raise StormtreeError(f"row {min(problems)}: {problems[min(problems)]}")
        return rows

    def _labels(self, y: Any) -> Any:
        if y is None:
            raise StormtreeError("learning requires y to be passed, but the target y is None")
        labels = as_column(np.asarray(y)[:, 0] if getattr(y, "shape", ())[1:] == (1,) else y)
        if getattr(labels, "ndim", 1) != 1 or len(labels) != self._length:
            raise StormtreeError(f"y must be one label for each of X's {self._length:,} rows")
        return labels

    def _table(self, schema: Schema | None) -> dict[str, Any]:
        names = self._names or [f"x{place}" for place in range(len(self._columns))]
        if self._names is None and schema is not None:
            names = [name for name in schema.order if name != schema.target]
            if len(self._columns) != len(names):
                names = list(schema.inputs)
            if len(self._columns) != len(names):
                raise StormtreeError(
                    f"X has {len(self._columns)} features, but stormtree is expecting "
                    f"{len(names)} features as input"
                )
        return dict(zip(names, self._columns, strict=True))


def _transposed(matrix: np.ndarray) -> np.ndarray:
    """Copies in blocks that fit the processor's cache, so that the matrix is read only once."""
    values = np.empty(matrix.shape[::-1])
    step = max(_BLOCK_CELLS // matrix.shape[1], 64) if matrix.flags.c_contiguous else len(matrix)
    for start in range(0, len(matrix), step or 1):
        values[:, start : start + step] = matrix[start : start + step].T
    return values


def checked_weights(sample_weight: Any, length: int) -> np.ndarray:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (length,)):
        raise StormtreeError(f"sample_weight must be one number for each of X's {length:,} rows")
    if not np.all((weights >= 0) & (weights <= MAX_WEIGHT)):
        raise StormtreeError(f"a weight must be a number from 0 to {MAX_WEIGHT:g}")
    return np.broadcast_to(weights, (length,))
