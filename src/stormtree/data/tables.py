"""Python's tables (numpy, pandas, Arrow, lists) as named columns."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from stormtree.base.errors import StormtreeError

from . import columns, records
from .kinds import SAMPLE_CELLS, are_measurements, date_types, kind_of_cells
from .schema import CATEGORICAL, DATE, MAX_FEATURES, NUMERIC

MAX_DENSE_CELLS = 500_000_000


def densified(table: Any) -> Any:
    """One of SciPy's sparse matrices with its zeros written out, and any other table as it is."""
    if not hasattr(type(table), "toarray"):
        return table
    if table.shape[-1] > MAX_FEATURES:
        raise StormtreeError(f"X has {table.shape[-1]:,} features; the limit is {MAX_FEATURES:,}")
    if math.prod(table.shape) > MAX_DENSE_CELLS:
        raise StormtreeError(
            f"a sparse X may have {MAX_DENSE_CELLS:,} cells, zeros included; give it in batches"
        )
    return table.toarray(order="F")


def split_columns(table: Any) -> tuple[list[str] | None, list[Any]]:
    """A table's column names, if it has any, and its columns."""
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        names = list(table.columns)
        named = all(isinstance(name, str) for name in names)
        return names if named else None, [as_column(series) for _, series in table.items()]
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns"):
        table = pa.table(table)
        return table.column_names, [as_column(column) for column in table.columns]
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    if isinstance(table, Mapping):
        return list(map(str, table)), [as_column(column) for column in table.values()]
    if isinstance(table, np.ma.MaskedArray):
        table = table.tolist()
    matrix = np.array(table, object) if isinstance(table, list | tuple) else np.asarray(table)
    if matrix.ndim != 2:
        raise StormtreeError(
            f"X must have rows of equal length, but its shape is {matrix.shape}. Reshape your data"
        )
    return None, [as_column(column) for column in matrix.T]


def as_records(table: Any) -> list[records.Record]:
    """The flat records of a list of dicts, and none for any other table."""
    if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping):
        return [records.flatten(dict(record)) for record in table]
    return []


def as_column(column: Any) -> Any:
    """A column of a type that `typed_rows` takes. A typed source gives an Arrow array."""
    column = as_cells(column)
    if isinstance(column, pa.TimestampArray | pa.Date32Array | pa.Date64Array):
        return column.cast(pa.timestamp("ms"), safe=False)
    return column


def as_cells(column: Any) -> Any:
    """Like `as_column`, but each cell still equals the one that was given."""
    if hasattr(column, "isna"):  # any of pandas' columns
        try:
            converted = pa.array(column, from_pandas=True)
        except pa.ArrowException, OverflowError, TypeError:  # mixed types
            converted = None
        if converted is None or _is_extension(converted.type):  # such as periods and intervals
            return np.where(column.isna(), None, np.asarray(column, object)).tolist()  # type: ignore[call-overload]
        column = converted
    elif hasattr(column, "__arrow_c_stream__"):
        column = pa.chunked_array(column)
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.Array):
        if pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
            with suppress(pa.ArrowException):  # Only this type of text has fast paths.
                return column.cast(pa.string())
        return column.to_pylist() if _is_extension(column.type) else column
    if isinstance(column, list | tuple):
        return column
    if isinstance(column, np.ma.MaskedArray):
        return column.tolist()
    column = np.asarray(column)
    if column.dtype.kind == "c":
        raise StormtreeError("Complex data not supported")
    if column.dtype.kind in "mM" and column.ndim == 1:
        in_arrow = np.datetime_data(column.dtype)[0] in ("s", "ms", "us", "ns")
        return pa.array(column if in_arrow else column.astype(f"{column.dtype.kind}8[ms]"))
    return column


def kind_of(column: Any, all_text: bool = False) -> str | None:
    """A column's type; None if it has none yet, since every cell is missing."""
    if isinstance(column, pa.TimestampArray):
        return DATE
    if isinstance(column, pa.StringArray):
        cells = columns.present_cells(column, SAMPLE_CELLS)
        return _date_type(column, cells) or (NUMERIC if are_measurements(cells) else CATEGORICAL)
    if isinstance(column, pa.Array) and not pa.types.is_null(column.type):
        types = pa.types
        tests = types.is_integer, types.is_floating, types.is_decimal, types.is_temporal
        return NUMERIC if any(test(column.type) for test in tests) else CATEGORICAL
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        return NUMERIC
    cells = columns.present_cells(column, SAMPLE_CELLS)
    return (_date_type(column, cells) or kind_of_cells(cells, all_text)) if cells else None


def is_text(column: Any) -> bool:
    """Is it from a source with no types, and has it only text?"""
    if isinstance(column, pa.Array):
        return False
    if isinstance(column, np.ndarray) and column.dtype.kind not in "UTO":
        return False
    return all(cell is None or isinstance(cell, str) for cell in column[:SAMPLE_CELLS])


def _is_extension(kind: pa.DataType) -> bool:
    return isinstance(getattr(kind, "value_type", kind), pa.BaseExtensionType)


def _date_type(column: Any, cells: list[Any]) -> str | None:
    if len(found := date_types(cells)) > 1:
        found = date_types(columns.distinct_cells(column))
    if len(found) > 1:
        raise StormtreeError(
            f"a column has dates such as {cells[0]!r}, and none shows which part is the day. "
            "Convert them first, as pandas.to_datetime does"
        )
    return found[0] if found else None
