"""Python's tables (numpy, pandas, Arrow, lists) as named columns."""

from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from stormtree.base.errors import StormtreeError

from . import columns, records
from .kinds import SAMPLE_CELLS, date_types, kind_of_text
from .schema import CATEGORICAL, DATE, NUMERIC


def split_columns(table: Any) -> tuple[list[str] | None, list[Any]]:
    """A table's column names, if it has any, and its columns."""
    if hasattr(type(table), "toarray"):
        raise TypeError("sparse input is not supported; pass X.toarray()")
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        names = list(table.columns)
        named = all(isinstance(name, str) for name in names)
        return names if named else None, [as_column(series) for _, series in table.items()]
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns"):
        table = pa.table(table)
        return table.column_names, [as_column(column) for column in table.columns]
    if isinstance(table, list) and table and isinstance(table[0], Mapping):
        flat = [records.flatten(dict(record)) for record in table]
        table = records.to_columns(flat, records.names_in(flat))
    if isinstance(table, Mapping):
        return list(table), [as_column(column) for column in table.values()]
    matrix = np.array(table, object) if isinstance(table, list | tuple) else np.asarray(table)
    if matrix.ndim != 2:
        raise StormtreeError(
            f"X must have rows of equal length, but its shape is {matrix.shape}. Reshape your data"
        )
    return None, [as_column(column) for column in matrix.T]


def as_column(column: Any) -> Any:
    if hasattr(column, "iloc"):
        try:
            column = pa.array(column, from_pandas=True)
        except pa.ArrowException, OverflowError:  # mixed types
            return column.astype(object).where(column.notna(), None).tolist()
    elif hasattr(column, "__arrow_c_stream__"):
        column = pa.chunked_array(column)
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.Array):
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return column.cast(pa.timestamp("ms"), safe=False)
        if pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
            with suppress(pa.ArrowException):  # Only this type of text has fast paths.
                return column.cast(pa.string())
        return column
    if isinstance(column, list | tuple):
        return column
    column = np.asarray(column)
    if column.dtype.kind == "c":
        raise StormtreeError("Complex data not supported")
    return as_column(pa.array(column)) if column.dtype.kind == "M" else column


def kind_of(column: Any) -> str | None:
    """A column's type; None if it has none yet, since every cell is missing."""
    if isinstance(column, pa.TimestampArray):
        return DATE
    if isinstance(column, pa.StringArray):
        return _date_type(column, columns.present_cells(column, SAMPLE_CELLS)) or CATEGORICAL
    if isinstance(column, pa.Array) and not pa.types.is_null(column.type):
        tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        return NUMERIC if any(test(column.type) for test in tests) else CATEGORICAL
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return NUMERIC
    cells = columns.present_cells(column, SAMPLE_CELLS)
    if not cells:
        return None
    if kind := _date_type(column, cells):
        return kind
    if isinstance(column, np.ndarray) and column.dtype.kind == "U":  # numpy made text of it all
        return kind_of_text(cells)
    numbers = any(isinstance(cell, Real) and not isinstance(cell, bool) for cell in cells)
    return kind_of_text(cells) if numbers else CATEGORICAL


def _date_type(column: Any, cells: list[Any]) -> str | None:
    if len(found := date_types(cells)) > 1:
        found = date_types(columns.distinct_cells(column))
    if len(found) > 1:
        raise StormtreeError(
            f"a column has dates such as {cells[0]!r}, and none shows which part is the day. "
            "Convert them first, as pandas.to_datetime does"
        )
    return found[0] if found else None
