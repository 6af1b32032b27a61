"""A table of answers that a release made must keep its rows and take new ones."""

import json
import sqlite3
from contextlib import closing

import pytest

from formats.samples import Sample, for_each, samples_with
from stormtree.base.errors import StormtreeError
from stormtree.data.message_columns import Messages
from stormtree.jobs.serving.answering import Answering
from stormtree.jobs.serving.outputs import open_output
from stormtree.kafka.batches import Origin
from stormtree.redis.models import SERVING


@pytest.fixture
def database(sample, tmp_path):
    with closing(sqlite3.connect(tmp_path / "answers.db")) as database:
        database.row_factory = sqlite3.Row
        database.executescript(sample.file(".sql").read_text())
        yield database


@for_each(samples_with(".sql"))
def test_a_table_keeps_its_answers_and_takes_new_ones_with_rules(sample, model, database, tmp_path):
    def table():
        query = f"SELECT * FROM {model.name}_predictions ORDER BY source_offset, source_line"
        return list(map(dict, database.execute(query)))

    old, probes, topic = table(), sample.report["probes"], model.topics["classify"]
    assert len(old) == sample.report["status"]["classify"]["rows_classified"]
    model.client.set(model.key("explain"), "on")
    offset = model.record(SERVING)["offsets"][f"{topic}:0"]
    origin = Origin.of_range(topic, offset, offset + 1)
    written, _ = Answering(model).take(
        origin, Messages.of(["\n".join(map(json.dumps, probes)).encode()])
    )
    for _ in range(2):  # After a restart, the same batch is answered again.
        output = open_output(f"sqlite:///{tmp_path / 'answers.db'}", model)
        output.write(written)
    kept, new = table()[: len(old)], table()[len(old) :]
    assert kept == [{"rule": None} | row for row in old]
    expected = [(answer["id"], answer["prediction"]) for answer in sample.report["answers"]]
    assert [(row["id"], row["prediction"]) for row in new] == expected
    assert all(row["rule"] for row in new)


@for_each([Sample("1/renamed")])
def test_an_account_that_may_not_add_the_column_is_told_the_statement(model, database, tmp_path):
    read_only = f"sqlite:///file:{tmp_path / 'answers.db'}?mode=ro&uri=true"
    with pytest.raises(StormtreeError, match="ALTER TABLE renamed_predictions ADD rule TEXT"):
        open_output(read_only, model)
