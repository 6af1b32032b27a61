"""Seeded fuzzing of the parsers: what is written is read back, and damage is only ever refused."""

import csv
import gzip
import io
import os
import random
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reading import written
from stormtree.base.errors import StormtreeError
from stormtree.data import columns
from stormtree.data.formats import source
from stormtree.data.inference import infer_schema
from stormtree.data.numerals import Style

ROUNDS = int(os.environ.get("STORMTREE_FUZZ_ROUNDS", 60))
PIECES = [
    *(bytes([letter]) for letter in b"\"',;\t \r\n{}[]%@#?\\.-/:0a\0\xff"),
    *(
        b"\xef\xbb\xbf",
        b"1e999",
        b"9" * 400,
        b"null",
        b"@data\n",
        b"\xd9\xa3",
        b"\xc2\xb2",
        b"\\ud800",
    ),
]
FRAME = pd.DataFrame(
    {
        "x": np.arange(24) * 100.5,
        "when": pd.date_range("2024-01-10", periods=24),
        "hue": ["red", 'dark, "green"', None] * 8,
        "y": [0, 1] * 12,
    }
)
ARFF = """@relation r
@attribute x numeric
@attribute 'the day' date "yyyy-MM-dd"
@attribute y {a,'b c'}
@data
"""
SEEDS = {
    "csv": FRAME.to_csv(index=False).encode(),
    "headerless": FRAME.to_csv(index=False, header=False).encode(),
    "german": b"Title;;;\n" + FRAME.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y").encode(),
    "tiny": b"x,y\n1,a\n",
    "json": FRAME.assign(card=[{"a": 1}] * 24)
    .to_json(orient="records", lines=True, date_format="iso")
    .encode(),
    "arff": (ARFF + "1,2024-01-31,a,\n" * 9).encode(),
    "sparse": (ARFF + "{0 1, 2 'b c'}\n{}\n" * 5).encode(),
    "array": FRAME.to_json(orient="records", indent=1, date_format="iso").encode(),
    "libsvm": b"+1 qid:1 1:0.5 12:-3e2 # a\n-1\n" * 9,
    "r": FRAME.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC).encode(),
    "gzip": gzip.compress(FRAME.to_csv().encode(), mtime=0),
    "parquet": FRAME.to_parquet(compression=None),
}
OPTIONS = [{"header": "no"}, {"header": "yes"}, {"skip": "2"}, {"footer": "3"}, {"quotes": "no"}]
OPTIONS += [{"delimiter": "space"}, {"decimal": ","}, {"dates": "ymd"}, {"missing": "(,\\ é"}]


def damaged(content, rng):
    for _ in range(rng.randint(1, 4)):
        at = rng.randint(0, len(content))
        removed = rng.choice([0, 0, 1, 1, 1, 1, 5, len(content)])
        piece = rng.choice([b"", content[at // 2 : at], *rng.choices(PIECES, k=6)])
        content = content[:at] + piece + content[at + removed :]
    return content


def cells_of(file):
    tables = ([columns.cells(c) for c in chunk.columns.values()] for chunk in file.reader.chunks())
    return [
        [cell.strip(" ") for cell in row] for table in tables for row in zip(*table, strict=True)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, monkeypatch, seed):
    rng, outcomes = random.Random(seed), set()
    for _ in range(ROUNDS):
        monkeypatch.setattr(source, "BLOCK_BYTES", rng.choice([100, 100_000]))
        content, read = damaged(SEEDS[seed], rng), rng.choice(OPTIONS + [{}] * 20)
        try:
            file = written(tmp_path, content, read)
            schema = infer_schema(file, can_regress=rng.random() < 0.2)
            assert sum(len(rows) for rows, _ in file.rows(schema)) == sum(
                chunk.length for chunk in file.chunks()
            )
            outcomes.add("read")
        except StormtreeError as error:
            assert str(error).startswith(str(tmp_path))
            outcomes.add("refused")
    assert "refused" in outcomes
    assert "read" in outcomes or seed == "gzip"


def random_cell(rng):
    return "".join(rng.choices("ab1é,;\t\"'%{}\\ \r\n", k=rng.randint(0, 4)))


def test_any_csv_is_read_back_wherever_its_blocks_end(tmp_path, monkeypatch):
    rng = random.Random(0)
    for _ in range(ROUNDS):
        monkeypatch.setattr(source, "BLOCK_BYTES", rng.randint(20, 200))
        rows = [[random_cell(rng) for _ in "xzy"] for _ in range(rng.randint(1, 30))]
        delimiter, end = rng.choice(",;\t"), rng.choice(["\n", "\r\n", "\r"])
        lines = []
        for row in [list("xzy"), *rows]:
            quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
            csv.writer(line := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow(row)
            padded = quoting == csv.QUOTE_ALL and rng.random() < 0.2
            lines.append(" " * padded + line.getvalue()[:-2] + end * rng.randint(1, 2))
        file = written(tmp_path, "".join(lines), {"delimiter": delimiter, "header": "yes"})
        assert cells_of(file) == [[cell.strip(" ") for cell in row] for row in rows]


def test_any_arff_is_read_back_dense_or_sparse(tmp_path, monkeypatch):
    def quoted(cell):
        escapes = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"}
        return cell if cell.isalnum() else f"'{cell.translate(str.maketrans(escapes))}'"

    rng = random.Random(0)
    for _ in range(ROUNDS):
        monkeypatch.setattr(source, "BLOCK_BYTES", rng.randint(20, 200))
        rows = [[rng.choice(["0", "-1.5", "?"]), random_cell(rng)] for _ in range(20)]
        text = "@relation r\n@attribute x real\n@attribute y string\n@data\n"
        for x, y in rows:
            sparse = f"{{{f'0 {x},' * (x != '0')}1 {quoted(y)}}}"
            text += rng.choice([sparse, f"{x},{quoted(y)}", f"{x},{quoted(y)},"]) + "\n"
        assert cells_of(written(tmp_path, text)) == [[x, y.strip(" ")] for x, y in rows]


def test_a_row_of_data_is_never_taken_for_a_header_in_silence(tmp_path):
    rng, makers = random.Random(0), [
        lambda: str(rng.randint(0, 3)),
        lambda: str(rng.randint(0, 5_000)),
        lambda: f"{rng.gauss(0, 9):.2f}",
        lambda: rng.choice(["red", "blue", "grey", "?"]),
        lambda: f"2024-01-{rng.randint(10, 28)}",
    ]  # fmt: skip
    read = 0
    for _ in range(ROUNDS):
        kinds = rng.choices(makers, k=rng.randint(2, 6))
        content = "".join(",".join(make() for make in kinds) + "\n" for _ in range(60))
        try:
            infer_schema(file := written(tmp_path, content))
        except StormtreeError as error:
            assert "--read header=no" in str(error)
        else:
            assert len(cells_of(file)) == 60, content
            read += 1
    assert read > 0.7 * ROUNDS


def test_arrow_and_python_agree_on_every_date_and_number():
    rng = random.Random(0)
    seeds = [b"2024-02-29", b"1969-12-31T23:59:59.9999", b"0001-01-01 00:00+05:30", b"-1.5e3"]
    seeds += [b"2024-01-31T10:20:30Z", b"2024-01-31T24", b"2024-01-31T10:20:30-0800", b"nan"]
    for _ in range(20 * ROUNDS):
        text = bytearray(rng.choice(seeds))
        for _ in range(rng.randint(0, 2)):
            at = rng.randrange(len(text))
            text[at : at + rng.randint(0, 1)] = [rng.choice(b"012369:-+.TZ _()x")]
        cells = [text.decode()]
        for read in (columns.numbers, lambda column: columns.timestamps(column, "")):
            assert repr(read(pa.array(cells))) == repr(read(cells)), cells


@given(st.datetimes(datetime(1969, 1, 1), datetime(2068, 1, 1)), st.permutations("dmy"), st.data())
def test_any_written_date_is_read_back(time, letters, data):
    order = "".join(letters) if "".join(letters) in ("dmy", "mdy", "ymd") else "dmy"
    fields = {"d": "%d", "m": "%m", "y": data.draw(st.sampled_from(["%y", "%Y"]))}
    clock = data.draw(st.sampled_from([" %H:%M:%S", " %I:%M:%S %p", "T%H:%M:%SZ"]))
    text = time.strftime(data.draw(st.sampled_from("/-.")).join(map(fields.get, order)) + clock)
    expected = time.replace(tzinfo=UTC, microsecond=0).timestamp() * 1000
    assert columns.timestamps([text], order)[0].tolist() == [expected]


@settings(max_examples=120)
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "\xa0,", "'."]))
def test_any_grouped_number_is_read_back(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    for column in ([text], pa.array([text])):
        assert columns.numbers(Style(marks[1]).rewrite(column)[0])[0].tolist() == [cents / 100]
