"""A file of answers holds whole lines only, whatever happens to its writer."""

import resource
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from stormtree.jobs.serving.answers import Answers, Written
from stormtree.jobs.serving.outputs import FileOutput
from stormtree.jobs.serving.predictions import Predictions, write_answers
from stormtree.jobs.serving.sql import TableOutput
from stormtree.kafka.batches import Origin

LINE = b'{"id":7,"prediction":"yes","version":1}'


def write(output, count=1):
    output.write(Written(None, Answers(None, (LINE + b"\n") * count, None), []))


@pytest.mark.parametrize("cut", [1, 5, 6, len(LINE) - 1])
@pytest.mark.parametrize("before", [b"", LINE + b"\n"])
def test_an_answer_that_was_cut_short_is_taken_back(tmp_path, before, cut):
    (path := tmp_path / "answers.jsonl").write_bytes(before + LINE[:cut])
    write(FileOutput(path))
    assert path.read_bytes() == before + LINE + b"\n"


@pytest.mark.parametrize("last", [b"the user's own note", LINE])
def test_any_other_last_line_is_kept(tmp_path, last):
    (path := tmp_path / "answers.jsonl").write_bytes(last)
    write(FileOutput(path))
    assert path.read_bytes().splitlines() == [last, LINE]


def test_a_full_disk_is_named_and_leaves_whole_lines(tmp_path):
    output = FileOutput(path := tmp_path / "answers.jsonl")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        with pytest.raises(OSError, match=r"cannot be written to .*answers\.jsonl: File too large"):
            write(output, 5)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert path.read_bytes() == (LINE + b"\n") * 2
    write(output)
    assert path.read_bytes() == (LINE + b"\n") * 3


def test_a_table_has_each_row_once_with_its_exact_id(tmp_path):
    output, ids = TableOutput(f"sqlite:///{tmp_path}/a.db", "shop", "txn"), [2**70, 2**70 + 1, "a"]
    origin = Origin("t", np.array([0, 1, 0]), np.array([5, 6, 7]), {})
    for rows in ([0, 1, 2], [0, 2]):  # A replay may bring other batches.
        part = origin._replace(partitions=origin.partitions[rows], offsets=origin.offsets[rows])
        places = np.array([(message, 1) for message in range(len(rows))])
        predictions = Predictions(np.zeros(len(rows)))
        answers = write_answers(part, places, [ids[row] for row in rows], predictions, 1, "txn")
        output.write(Written(part, answers, []))
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        found = database.execute("SELECT id FROM shop ORDER BY source_offset").fetchall()
    assert found == [(str(cell),) for cell in ids]


def test_a_database_that_is_away_is_named(tmp_path):
    with pytest.raises(OSError, match="cannot be written to table shop: unable to open"):
        TableOutput(f"sqlite:///{tmp_path}/absent/answers.db", "shop")
