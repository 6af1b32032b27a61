"""The X, y and sample_weight of a call from Python, checked and typed."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from stormtree.base.errors import StormtreeError

from .columns import cells, typed_rows
from .records import names_in, to_columns
from .rows import Rows
from .schema import CATEGORICAL, Schema, usual_id
from .tables import as_cells, as_records, densified, is_text, kind_of, split_columns

MAX_WEIGHT = 1e300
_BLOCK_CELLS = 32_768


class Samples:
    """`names` is None for a table that has none. `records` is empty unless X is a list of dicts."""

    def __init__(self, X: Any) -> None:
        # A record may leave out what is missing; a table's absent column is a mistake.
        self.records = as_records(X)
        X = to_columns(self.records, names_in(self.records)) if self.records else densified(X)
        self.names, self._columns = split_columns(X)
        self._matrix = X if type(X) is np.ndarray and X.dtype.kind in "iuf" else None
        lengths = {len(self.records)} if self.records else set(map(len, self._columns))
        if not lengths:
            shape = getattr(X, "shape", (0, 0))
            # scikit-learn's checks look for this wording.
            raise StormtreeError(
                f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
            )
        if len(lengths) > 1:
            raise StormtreeError("X must have columns of one length")
        if self.names and len(set(self.names)) < len(self.names):
            raise StormtreeError("X has two columns of the same name")
        (self._length,) = lengths

    def is_all_text(self) -> bool:
        """Is it like the rows of a CSV file, whose numbers are text too?"""
        return bool(self._columns) and all(map(is_text, self._columns))

    def schema(
        self, y: Any, old: Schema | None, regression: bool = False, all_text: bool | None = None
    ) -> Schema:
        """The old schema or an empty one, plus each new column that has shown its type."""
        table = self._table(old)
        if old is None:
            name = getattr(y, "name", None)
            target = name if isinstance(name, str) and name else "target"
            while target in table:
                target += "_"
            verbatim = frozenset(() if isinstance(y, list | tuple) or regression else [target])
            old = Schema((), (), target, usual_id(table), regression=regression, verbatim=verbatim)
        all_text = self.is_all_text() if all_text is None else all_text
        kinds = {name: kind_of(table[name], all_text) for name in table if name not in old.known}
        typed = {name: kind for name, kind in kinds.items() if kind}
        categorical = (name for name, kind in typed.items() if kind == CATEGORICAL)
        return replace(
            old.with_columns(typed),
            order=tuple(dict.fromkeys((*old.order, *table))),
            verbatim=old.verbatim | {n for n in categorical if isinstance(table[n], pa.Array)},
        )

    def require_known_columns(self, schema: Schema) -> None:
        """Refuse a record that is meant for another model."""
        if self.records and not schema.known.issuperset(self.names or ()):
            for row, record in enumerate(self.records):
                require_known_column(schema, record, f"row {row}")

    def labels(self, y: Any) -> list[Any]:
        return cells(label_column(y, self._length))

    def rows(self, schema: Schema, y: Any = ..., view: bool = False) -> Rows:
        """The rows, with their classes as they were given.

        With `view`, the values of a numeric matrix are that matrix, in its own layout.
        """
        table = self._table(schema)
        if not self.records and (absent := [n for n in schema.inputs if n not in table]):
            raise StormtreeError(_mismatch(absent, table.keys() - schema.known))
        table.pop(schema.target, None)
        whole = tuple(table) == schema.features and not (schema.categorical or schema.ignored)
        if y is not ...:
            table[schema.target] = label_column(y, self._length)
        if whole and self._matrix is not None:
            only_target = replace(schema, features=(), kinds=())
            rows, problems = typed_rows(only_target, table, self._length, _as_given)
            rows.values = self._matrix.T if view else _transposed(self._matrix)
        else:
            rows, problems = typed_rows(schema, table, self._length, _as_given)
        if y is not ... and len(unlabelled := np.flatnonzero(~rows.labelled)):
            problems.setdefault(int(unlabelled[0]), "the label is missing")
        if problems:
            raise StormtreeError(f"row {min(problems)}: {problems[min(problems)]}")
        return rows

    def _table(self, schema: Schema | None) -> dict[str, Any]:
        names = self.names or numbered_names(len(self._columns))
        if self.names is None and schema is not None:
            names = list(schema.table_columns)
            if len(self._columns) != len(names):
                names = list(schema.inputs)
            if len(self._columns) != len(names):
                raise StormtreeError(
                    f"X has {len(self._columns)} features, but stormtree is expecting "
                    f"{len(names)} features as input"
                )
        return dict(zip(names, self._columns, strict=True))


def numbered_names(count: int) -> list[str]:
    return [f"x{place}" for place in range(count)]


def label_column(y: Any, length: int) -> Any:
    if y is None:
        raise StormtreeError("learning requires y to be passed, but the target y is None")
    if getattr(y, "shape", ())[1:] == (1,):
        y = split_columns(y)[1][0]
    labels = as_cells(y)
    if getattr(labels, "ndim", 1) != 1 or len(labels) != length:
        raise StormtreeError(f"y must be one label for each of X's {length:,} rows")
    return labels


def require_known_column(schema: Schema, names: Collection[str], place: str = "the row") -> None:
    """A record may leave out every column, but not have others in their place."""
    if schema.inputs and schema.inputs.keys().isdisjoint(names):
        own = {*schema.known, *schema.order}
        if unknown := [name for name in names if name not in own]:
            raise StormtreeError(
                f"{place} has none of the model's columns {', '.join(list(schema.inputs)[:10])}; "
                f"it has {', '.join(unknown[:10])}"
            )


def _mismatch(absent: list[str], unknown: Collection[str]) -> str:
    """The lines after the first are in scikit-learn's words, which its tools look for."""
    lines = [
        f"X lacks the model's columns {', '.join(absent[:10])}.",
        "The feature names should match those that were passed during fit.",
    ]
    if unknown:
        lines += ["Feature names unseen at fit time:", *(f"- {n}" for n in sorted(unknown)[:5])]
    lines += ["Feature names seen at fit time, yet now missing:"]
    return "\n".join([*lines, *(f"- {name}" for name in sorted(absent)[:5]), ""])


def _as_given(label: Any) -> Any:
    return label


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
