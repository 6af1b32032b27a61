"""Parquet, with the types that the same table has in Python."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from stormtree.data import columns
from stormtree.data.schema import CATEGORICAL, DATE, NUMERIC, TEXT

from .reader import Chunk, Reader
from .source import Source

_CHUNK_CELLS = 1_000_000
_CHUNK_BYTES = 16 << 20


class Parquet(Reader):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with self._file() as file:
            schema = file.schema_arrow
            fields = list(_flattened(pa.Table.from_batches([], schema)).schema)
            notes = schema.pandas_metadata or {}
            index = list(notes.get("index_columns", []))
            typed = {note["field_name"]: note["pandas_type"] for note in notes.get("columns", [])}
        # pandas stores its index last, where the target is looked for.
        fields.sort(key=lambda field: field.name not in index)
        fields = [field for field in fields if not field.name.startswith("__index_level_")]
        self.names = self._checked([field.name for field in fields])
        self.declared = {
            field.name: CATEGORICAL if typed.get(field.name) == "categorical" else _kind(field.type)
            for field in fields
        }
        self.verbatim = set(self.names)

    def chunks(self) -> Iterator[Chunk]:
        with self._file() as file:
            details, done = file.metadata, 0
            size = sum(details.row_group(i).total_byte_size for i in range(details.num_row_groups))
            by_cells = _CHUNK_CELLS // max(len(self.names), 1)
            by_bytes = _CHUNK_BYTES * details.num_rows // (size or 1)
            for batch in file.iter_batches(max(min(by_cells, by_bytes), 1), use_threads=False):
                table = _flattened(pa.Table.from_batches([batch]))
                table.validate(full=True)
                if len(table):
                    done += len(table)
                    cells = {name: _cells(table[name].chunk(0)) for name in self.names}
                    yield Chunk(cells, len(table), min(done / max(details.num_rows, 1), 1.0))

    @contextmanager
    def _file(self) -> Iterator[Any]:
        import pyarrow.parquet

        try:
            with pa.OSFile(os.fsencode(self.source.unpacked_path())) as file:
                # With a buffer, a row group is read a page at a time.
                yield pyarrow.parquet.ParquetFile(
                    file,
                    buffer_size=1 << 16,
                    pre_buffer=False,
                    page_checksum_verification=True,
                    coerce_int96_timestamp_unit="ms",  # Nanoseconds span only 1677 to 2262.
                )
        except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
            raise self.source.refusal(f"cannot be read as Parquet: {error}") from error


def _flattened(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _kind(kind: pa.DataType) -> str:
    types = pa.types
    if types.is_timestamp(kind) or types.is_date(kind):
        return DATE
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_duration)
    if any(test(kind) for test in (*numeric, types.is_time, types.is_null)):
        return NUMERIC
    return CATEGORICAL if types.is_dictionary(kind) else TEXT


def _cells(column: pa.Array) -> Any:
    """The column in types that JSON can carry, since `feed` sends these cells."""
    types, kind = pa.types, column.type
    if types.is_dictionary(kind):
        return _cells(column.dictionary_decode())
    if types.is_nested(kind):
        return [[] if present else None for present in column.is_valid().to_pylist()]
    if types.is_floating(kind):
        return column.cast(pa.float32()) if types.is_float16(kind) else column
    if types.is_integer(kind) or types.is_boolean(kind):
        return column
    if types.is_duration(kind) or types.is_time(kind):
        return columns.numbers(column)[0]
    if types.is_timestamp(kind):
        column = column.cast(pa.timestamp("ms"), safe=False)
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # bytes, such as a UUID
        cells = column.to_pylist()
        return [cell.hex() if type(cell) is bytes else cell and str(cell) for cell in cells]
