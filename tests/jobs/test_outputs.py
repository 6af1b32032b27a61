"""A file of answers holds whole lines only, whatever happens to its writer."""

import resource

import pytest

from stormtree.jobs.serving.answers import Answers
from stormtree.jobs.serving.outputs import FileOutput
from stormtree.jobs.serving.sql import TableOutput

LINE = b'{"id":7,"prediction":"yes","version":1}'


def write(output, count=1):
    output.write(None, Answers(None, (LINE + b"\n") * count, None))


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


def test_a_database_that_is_away_is_named(tmp_path):
    with pytest.raises(OSError, match="cannot be written to table shop: unable to open"):
        TableOutput(f"sqlite:///{tmp_path}/absent/answers.db", "shop")
