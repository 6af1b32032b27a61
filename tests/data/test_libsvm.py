import bz2

import pytest

from reading import rows_of, written
from stormtree.base.errors import StormtreeError
from stormtree.data.inference import infer_schema

TEXT = "+1 1:0.5 3:2\n-1\n1 3:-1e3\n"
ROWS = [[0.5, 0, 2, "1"], [0, 0, 0, "-1"], [0, 0, -1000, "1"]]


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        bz2.compress(TEXT.encode()),
        "# Made today\n1.0 qid:4 3:2 1:.5 # a: 7\r\n-1 qid:4\r\n\r\n1\tqid:5\t3:-1000 \r\n",
        "1 0:0.5 2:2\n-1\n1 2:-1000",
    ],
)
def test_rows_are_read_and_what_they_omit_is_zero(tmp_path, content):
    assert rows_of(written(tmp_path, content)) == ROWS


def test_a_test_file_may_have_fewer_or_more_indices(tmp_path):
    schema = infer_schema(written(tmp_path, TEXT))
    assert rows_of(written(tmp_path, "1 1:4\n"), schema) == [[4, 0, 0, "1"]]
    assert rows_of(written(tmp_path, "1 2:4 900000:1\n"), schema) == [[0, 4, 0, "1"]]
    with pytest.raises(StormtreeError, match="from 0, but the model counts from 1"):
        rows_of(written(tmp_path, "1 0:4\n"), schema)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2:x", "line 301: '2:x' is not INDEX:VALUE"),
        ("1 2:1 4:1 2:3", "line 301: the index 2 comes twice"),
        ("Done", "line 301: 'Done' is not INDEX:VALUE"),
        ("1,2 2:1", "line 301: a row has several labels"),
    ],
)
def test_a_bad_row_is_refused(tmp_path, small_blocks, line, cause):
    with pytest.raises(StormtreeError, match=cause):
        written(tmp_path, TEXT * 100 + line)
