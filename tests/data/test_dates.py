import json
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest

from reading import decoded, rows_of, written
from stormtree import PHTClassifier, load
from stormtree.base.errors import StormtreeError
from stormtree.base.migrations import upgrade_definition
from stormtree.data.codebook import Codebook
from stormtree.data.inference import infer_schema
from stormtree.data.messages import parse
from stormtree.data.samples import Samples
from stormtree.data.schema import Schema
from stormtree.jobs.feeding import lines_of

TIMES = [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=437 * n) for n in range(150)]
ROWS = [[time.timestamp() * 1000, time.hour, f"{time:%a}", "a"] for time in TIMES]
ROWS.append([None, None, None, "a"])
INDIA = timezone(timedelta(hours=5, minutes=30))
SPELLINGS = [
    "%Y-%m-%dT%H:%M:%S%z",
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y-%m-%d %H:%M",
    "%Y-%m-%d %H:%M:%S UTC",
    "%Y%m%dT%H%M%S",
    "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M",
    "%d.%m.%Y %H:%M:%S",
    "%-m/%-d/%y %-I:%M %p",
    "%d-%b-%y %H:%M",
    "%B %-d, %Y %-I:%M%p",
    "%a, %d %b %Y %H:%M:%S %z",
    "%d/%b/%Y:%H:%M:%S %z",
]


def spelled(form):
    return [*(t.astimezone(INDIA if "%z" in form else UTC).strftime(form) for t in TIMES), None]


def csv_of(cells):
    return pd.DataFrame({"when": cells, "y": "a"}).to_csv(index=False)


def from_python(X):
    samples, y = Samples(X), ["a"] * len(ROWS)
    schema = samples.schema(y, None)
    return decoded(schema, [samples.rows(schema, y)])


@pytest.mark.parametrize("form", SPELLINGS)
def test_a_date_means_the_same_in_files_tables_and_messages(tmp_path, form):
    cells = spelled(form)
    file = written(tmp_path, csv_of(cells))
    schema = Schema.from_json(infer_schema(file).to_json())
    assert schema.features == ("when", "hour(when)", "weekday(when)")
    assert rows_of(file, schema) == ROWS
    assert from_python(pd.DataFrame({"when": cells})) == from_python({"when": cells}) == ROWS
    messages = [json.dumps({"when": cell, "y": "a"}).encode() for cell in cells]
    assert decoded(schema, [parse(messages, schema, "json", True).rows]) == ROWS
    assert decoded(schema, [parse([line], schema, "json", True).rows for line in messages]) == ROWS
    singly = [Codebook(schema).encode_one({"when": cell})[:2] for cell in cells[:-1]]
    assert singly == [row[:2] for row in ROWS[:-1]]


def test_timestamps_mean_what_their_text_does(tmp_path):
    frame = pd.DataFrame({"when": [*TIMES, None]})
    local = frame.assign(when=frame["when"].dt.tz_convert("Asia/Kolkata"))
    naive = frame["when"].dt.tz_localize(None).to_numpy()
    for X in (frame, local, pl.from_pandas(local), {"when": naive}, frame.to_dict("records")):
        assert from_python(X) == ROWS
    assert rows_of(written(tmp_path, local.assign(y="a").to_parquet())) == ROWS


@pytest.mark.parametrize("per_second", [1, 1_000, 10**6, 10**9])
def test_epoch_numbers_are_dates_on_request(tmp_path, per_second):
    cells = [*(str(int(time.timestamp()) * per_second) for time in TIMES), None]
    assert rows_of(written(tmp_path, csv_of(cells)), types={"when": "date"}) == ROWS


def test_an_unclear_order_is_asked_for_or_taken_from_the_model(tmp_path):
    content = csv_of(["01/02/1970"])
    with pytest.raises(StormtreeError, match=r"'01/02/1970'.*dates=dmy or --read dates=mdy"):
        infer_schema(written(tmp_path, content))
    with pytest.raises(StormtreeError, match="none shows which part is the day"):
        PHTClassifier().fit({"when": ["01/02/1970"]}, ["a"])
    schema = infer_schema(written(tmp_path, content, {"dates": "mdy"}))
    assert rows_of(written(tmp_path, content), schema) == [[86_400_000, 0, "Fri", "a"]]
    (rejection,) = parse([b'{"when": "31/01/1970"}'], schema, "json", False).rejections
    assert "not a date in the order mdy" in rejection[2]
    (chunk,) = written(tmp_path, csv_of(spelled("%d/%m/%Y %H:%M"))).chunks(schema)
    sent = parse(lines_of(chunk, schema, "json"), schema, "json", True)
    assert decoded(schema, [sent.rows]) == ROWS


def test_a_bad_date_names_its_line_and_versions_are_no_dates(tmp_path):
    with pytest.raises(StormtreeError, match="line 153: column 'when': '2024-02-30' is not a date"):
        rows_of(written(tmp_path, csv_of([*spelled("%F"), "2024-02-30"])))
    assert not infer_schema(written(tmp_path, csv_of(["1.2.10", "3.11.4"]))).dates


def test_older_models_keep_a_column_of_dates_as_text_or_numbers(tmp_path):
    def of_first_release(kind):
        stored = {"features": {"when": kind}, "target": "y", "id": "id", "ignored": []}
        definition = upgrade_definition({"schema": stored | {"order": ["when"]}})
        return Schema.from_json(definition["schema"])

    as_text, as_number = of_first_release("categorical"), of_first_release("numeric")
    assert rows_of(written(tmp_path, csv_of(["31/01/2024"])), as_text) == [["31/01/2024", "a"]]
    values = Samples(pd.DataFrame({"when": TIMES})).rows(as_number).values
    assert values.tolist() == [[row[0] for row in ROWS[:-1]]]


def test_a_saved_model_knows_the_weekends_to_come(tmp_path):
    minutes = np.random.default_rng(0).integers(0, 500_000, 6_000)
    when = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"))
    PHTClassifier().fit({"when": when}, when.dt.day_of_week > 4).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.predict({"when": ["2030-01-04", "2030-01-05"]}).tolist() == [False, True]
    assert model.predict_one({"when": datetime(2030, 1, 6, 12)})
