"""Answers in a SQL table, one for each row however often it is answered."""

import numpy as np
import sqlalchemy as sql

from stormtree.base.migrations import upgrade_table
from stormtree.data import records

from .answers import Written
from .destinations import writing_to

# These mean that the database is away, full or locked.
_OUTAGES = sql.exc.OperationalError, sql.exc.InterfaceError
_AS_THEY_ARE = "probabilities", "version", "rule"


class TableOutput:
    def __init__(self, url: str, name: str, id_name: str = "id") -> None:
        self._id_name = id_name
        self._engine = sql.create_engine(url, pool_pre_ping=True, hide_parameters=True)
        self._table = sql.Table(
            name,
            sql.MetaData(),
            sql.Column("source_topic", sql.String(249), primary_key=True),
            sql.Column("source_partition", sql.Integer, primary_key=True),
            sql.Column("source_offset", sql.BigInteger, primary_key=True),
            sql.Column("source_line", sql.Integer, primary_key=True),
            sql.Column("id", sql.Text),
            sql.Column("prediction", sql.Text),
            sql.Column("probabilities", sql.JSON),
            sql.Column("version", sql.BigInteger),
            sql.Column("rule", sql.Text),
        )
        with writing_to(f"table {name}", *_OUTAGES):
            self._table.create(self._engine, checkfirst=True)
            upgrade_table(self._engine, self._table)

    def write(self, batch: Written) -> None:
        origin, answers, *_ = batch
        assert answers
        rows = [
            {name: answer[name] for name in _AS_THEY_ARE if name in answer}
            | {
                "id": str(answer[self._id_name]),
                "prediction": None if answer["prediction"] is None else str(answer["prediction"]),
                "source_topic": origin.topic,
                "source_partition": int(origin.partitions[message]),
                "source_offset": int(origin.offsets[message]),
                "source_line": line,
            }
            for (message, line), answer in zip(
                answers.places.tolist(), map(records.loads, answers.lines()), strict=True
            )
        ]
        if not rows:
            return
        column = self._table.c
        with writing_to(f"table {self._table.name}", *_OUTAGES), self._engine.begin() as connection:
            for partition in np.unique(origin.partitions).tolist():
                first, last = origin.offsets[origin.partitions == partition][[0, -1]].tolist()
                earlier = self._table.delete().where(
                    column.source_topic == origin.topic,
                    column.source_partition == partition,
                    column.source_offset.between(first, last),
                )
                connection.execute(earlier)
            connection.execute(self._table.insert(), rows)

    def flush(self) -> None:
        """Each write is its own transaction."""
