import pytest

from reading import rows_of, written
from stormtree.base.errors import StormtreeError

HEADER = "@relation r\n@attribute x numeric\n@attribute c {1,0}\n@attribute y {a,b,}\n@data\n"
ROWS = [[1.5, "1", "a"], [None, "0", "b"], [0, "1", "a"]]


@pytest.mark.parametrize(
    "rows",
    [
        "1.5,1,a\n?,0,b\n0,1,a",
        "\n1.5,1,a,\n?,0,b,\n0,1,a,\n",
        "1.5, '1', \"a\" % first\r\n% caf\u00e9\r\n?\t0\tb\r\n0,1,a,{1}\r\n",
        "{0 1.5}\n{0 ?,1 0, 2 'b'}\n{}\n",
    ],
)
def test_dense_and_sparse_rows_are_read(tmp_path, rows):
    assert rows_of(written(tmp_path, (HEADER + rows).encode("cp1252"))) == ROWS


def test_a_header_may_have_quotes_wrapped_lines_and_capitals(tmp_path):
    file = written(
        tmp_path,
        """% A comment with a ' in it
@RELATION 'my data'
@ATTRIBUTE\t'the \\'best\\' size'\tREAL [0,10]
@Attribute "a note" STRING
@attribute day DATE "dd.MM.yyyy'T'HH:mm"
@attribute class {'it\\'s 5%', % the first
    "b, c"}
@DATA
1,'12',01.01.1970T02:00,'it\\'s 5%'
?,?,?,"b, c"
""",
    )
    assert file.reader.names == ["the 'best' size", "a note", "day", "class"]
    assert rows_of(file) == [[1, "12", 7_200_000, 2, "Thu", "it's 5%"], [*[None] * 5, "b, c"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "1,1,a\n1,1\n", "line 7: 2 cells, but the header has 3"),
        (HEADER + "1,1,a\n1,1,\n", "line 7: 2 cells"),
        (HEADER + "1,1,a\n\n1,2,a\n", "line 8: column 'c': '2' is not among the values"),
        (HEADER + "x,1,a\n", "line 6: column 'x': 'x' is not a number"),
        (HEADER + "1,1,'a\n", "line 6: a stray '"),
        (HEADER + "{3 1}\n", "line 6: '3' is not an index from 0 to 2"),
        (HEADER + "{0 1, 0 2}\n", "line 6: a sparse row has an index twice"),
        (HEADER + "1,1,a,{5}\n", "line 6: a row has a weight"),
        (HEADER.replace("numeric", "relational"), "line 2: 'x' has the type 'relational'"),
        (HEADER.replace("{1,0}", "{1,0"), "line 3: the values of 'c' do not end"),
        (HEADER.replace("@data", ""), "has no @data line"),
    ],
)
def test_a_bad_file_is_refused_with_the_line_and_the_cause(tmp_path, content, cause):
    with pytest.raises(StormtreeError, match=cause):
        rows_of(written(tmp_path, content))


def test_other_programs_leave_out_quotes_and_question_marks(tmp_path):
    content = """# From a script
@relation r
@attribute loan size real
@attribute birth date date
@attribute home town {New York, NA}
@attribute rate {5%,10%}
@data
1, 1970-01-01, New York, 5%
,?,NA,10% % a comment
2,,?,5%
"""
    file = written(tmp_path, content)
    assert file.reader.names == ["loan size", "birth date", "home town", "rate"]
    assert rows_of(file) == [
        [1, 0, 0, "Thu", "New York", "5%"],
        [None, None, None, None, "NA", "10%"],
        [2, None, None, None, None, "5%"],
    ]


def test_keel_names_its_target(tmp_path):
    header = "@relation r\n@attribute x integer[0,9]\n@attribute y{a,b}\n@attribute c {p, q}\n"
    content = header + "@inputs x, c\n@outputs y\n@data\n1,a,p\n<null>,b,<null>\n"
    assert rows_of(written(tmp_path, content)) == [[1, "p", "a"], [None, None, "b"]]


@pytest.mark.parametrize("kind", ["unknown", "0,1,2"])
def test_opensmile_declares_classes_without_braces(tmp_path, kind):
    content = f"@relation r\n@attribute x numeric\n@attribute y {kind}\n@data\n5e-1,2\n"
    assert rows_of(written(tmp_path, content)) == [[0.5, "2"]]
