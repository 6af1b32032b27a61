import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from reading import decoded, rows_of, written
from stormtree.base.errors import StormtreeError
from stormtree.data.formats.source import MAX_ROW_BYTES
from stormtree.data.inference import infer_schema
from stormtree.data.messages import parse
from stormtree.jobs.feeding import lines_of
from support import stormtree, stormtree_json

pytestmark = pytest.mark.usefixtures("small_blocks")

NAMES = ["size", "hue", "y"]
ROWS = [
    [row * 13 % 7 * 700 - 700.5, ["red", "dark, green", None][row % 3], str(row % 2)]
    for row in range(300)
]
ROWS[5][0] = None
FRAME = pd.DataFrame(ROWS, columns=NAMES)


def table(separator=",", missing="", end="\n", number=str, header=True):
    def cell(value):
        text = missing if value is None else number(value) if type(value) is float else value
        return f'"{text}"' if separator.strip(" ") in text else text

    return "".join(separator.join(map(cell, row)) + end for row in [NAMES] * header + ROWS)


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def accountant(number):
    return f"(${-number:,})" if number < 0 else f"${number:,}"


def r_table(separator):
    def cell(value):
        return "NA" if value is None else str(value) if type(value) is float else f'"{value}"'

    rows = [NAMES, *([str(number), *row] for number, row in enumerate(ROWS, 1))]
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows)


SAVED = {
    "clean": (table(), {}),
    "excel": ("\ufeff" + table(end="\r\n"), {}),
    "old mac": (table(end="\r"), {}),
    "no last line end": (table().rstrip(), {}),
    "semicolons": (table(";"), {}),
    "tabs": (table("\t"), {}),
    "bars": (table("|"), {}),
    "separator hint": ("sep=;\n" + table(";"), {}),
    "question marks": (table(missing="?"), {}),
    "spaces": (table(" , ", missing="NA"), {}),
    "blank lines": ("\n" + table(end="\n\n  \n"), {}),
    "empty rows": (table(end="\n,,\n"), {}),
    "trailing separators": (table(end=",\n"), {}),
    "trailing separators below the header": ("size,hue,y\n" + table(end=",\n", header=False), {}),
    "title": ("Sizes in 2024\n\n" + table(), {}),
    "padded title": ("Sizes;;\n;;\n" + table(";"), {}),
    "comments": ("# Exported today\n# By size, hue, class\n" + table(), {}),
    "groups above the header": ("Details,,Result\n" + table(), {}),
    "no header": (table(header=False), {}),
    "no header but comments": ("# Exported today\n" + table(header=False), {}),
    "pandas index": (FRAME.to_csv(), {}),
    "decimal commas": (table(";", number=lambda n: str(n).replace(".", ",")), {}),
    "thousands points": (table(";", number=german), {}),
    "thousands points and no header": (table(";", number=german, header=False), {}),
    "thousands commas": (table(number="{:,}".format), {}),
    "money": (table(number=accountant), {}),
    "minus signs and units": (table(number=lambda n: f"{n}%".replace("-", "−")), {}),
    "spreadsheet error": (table().replace("\n,", "\n#DIV/0!,"), {}),
    "gzip": (gzip.compress(table().encode()), {}),
    "bzip2": (bz2.compress(table().encode()), {}),
    "json lines": (FRAME.to_json(orient="records", lines=True), {}),
    "json array": (FRAME.to_json(orient="records"), {}),
    "pretty json array": ("\ufeff" + json.dumps(FRAME.to_dict("records"), indent=2), {}),
    "pretty json objects": ("".join(json.dumps(r, indent=1) for r in FRAME.to_dict("records")), {}),
    "json lines below a title": (
        "Export\n" + FRAME.to_json(orient="records", lines=True),
        {"skip": "1"},
    ),
    "json array below a title": ("Export\n" + FRAME.to_json(orient="records"), {"skip": "1"}),
    "xz": (lzma.compress(table().encode()), {}),
    "R's write.table": (r_table(" "), {}),
    "R's write.table with tabs": (r_table("\t"), {}),
    "R's write.table with decimal commas": (r_table(";").replace(".", ","), {}),
    "R's write.table with spare separators": (r_table("\t").replace("\n", "\t\n"), {}),
    "R's write.csv": ('"",' + r_table(","), {}),
    "parquet": (FRAME.to_parquet(), {}),
    "gzipped parquet": (gzip.compress(FRAME.to_parquet()), {}),
    "utf-16": (table().encode("utf-16"), {"encoding": "utf-16"}),
    "None": (table(missing="None"), {"missing": "None"}),
    "-999": (FRAME.fillna({"size": -999}).to_parquet(), {"missing": "-999"}),
    "totals": (table() + "Total,,150\n", {"footer": "1"}),
    "title and no header": ("Sizes,,\n" + table(header=False), {"skip": "1"}),
    "runs of spaces": (
        table(missing="?").replace(",", "  ").replace("k  ", "k,"),
        {"delimiter": "space"},
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_users_save_it_gives_the_clean_rows_also_through_kafka(tmp_path, way):
    file = written(tmp_path, *SAVED[way])
    schema = infer_schema(file)
    assert rows_of(file, schema) == ROWS
    for form, known in [("json", schema), ("csv", schema), ("json", None)]:
        fresh = written(tmp_path, *SAVED[way])
        messages = (lines_of(chunk, schema, form) for chunk in fresh.chunks(known))
        assert (
            decoded(schema, (parse(lines, schema, form, True).rows for lines in messages)) == ROWS
        )


REFUSED = {
    "a.csv, line 302: 2 cells, but the header has 3": table() + "1,red\n",
    "line 302: 4 cells, but the header has 3": table(end="\r\n") + "1,dark, red,\n",
    "line 303: column 'size': 'oops' is not a number": table() + "\noops,red,1\n",
    "line 5: column 'size': 'oops'": 'size,hue,y\n1,"a\nb",1\n2,a,1\noops,a,1\n3,a,1\n',
    "line 2: column 'size': 'cm'": table().replace("\n", "\ncm,,\n", 1),
    "line 302: column 'size': '1.5' is not a number with a decimal comma": (
        table(";", number=german) + "1.5;red;1\n"
    ),
    "line 30[012]: cannot be read to its end": gzip.compress(table().encode())[:-4],
    "line 1: not UTF-8.*--read encoding": table().encode("utf-16"),
    "line 302: not UTF-8": (table() + "1,rosé,1\n").encode("cp1252"),
    "line 302: a quote is not closed": table() + '1,red,"1\n2,red,1\n',
    "line 2: a quote is not closed": 'size,hue,y\n1,"red,1\n2,"red",0\n',
    "line 302: the header again": table() * 2,
    "line 302: this looks like totals.*footer=1": table() + "Total,,150\n,,\n",
    "line 1: column 2 has no name.*skip=": "Sizes,,\n" + table(header=False),
    "line 1: this may be the header or a row": "2019,2020,2021\n" + "5,7,1\n3,1,0\n" * 9,
    "header=yes or --read header=no": "oops,1.5,a\n" + "2.5,7.5,a\n1,2,b\n" * 9,
    "'None' in column 'hue'.*--read missing=None": table(missing="None"),
    "such as '1,234'.*--read decimal=": 'x,y\n"1,234",a\n12,b\n',
    "such as '1.234'.*--read decimal=": "x;y\n1.234;a\n12;b\n",
    "also '05'.*--type x=numeric": "x,y\n05,a\n" + "".join(f"{n},b\n" for n in range(50)),
    "line 3002: column 'x' has numbers, but also '007'": "x,y\n"
    + "0,a\n70,b\n" * 1_500
    + "007,a\n",
    "ends with 'note'.*--target": '{"a": 1, "y": 1, "note": 1}\n' + '{"a": 1, "y": 1}\n' * 20,
    "the header has 'a' twice": "a,a,y\n1,2,3\n",
    "has no rows": "a,y\n",
    "is empty": "\n",
    "no column to learn from": "y\n1\n",
    "line 3: invalid JSON": '{"a": 1, "y": 1}\n\n{"a": \n',
    "line 4: column 'a': 'x'": '{"a": 1, "y": 1}\n' * 3 + '{"a": "x", "y": 1}',
    "line 1: invalid JSON.*skip=1": 'Export, today\n{"a": 1, "y": 1}\n{"a": 2, "y": 1}\n',
    "line 1: expected a JSON object": '["a", "y"]\n{"a": 1, "y": 1}\n',
    "line 3: expected a JSON object, found 5": '[{"a": 1, "y": 1},\n\n5]',
    "line 4: invalid JSON: Expecting value": '[\n{"a": 1, "y": 1},\n{"a": 1,\n"y": }]',
    "line 501: column 'a': 'z'": "[" + '{"a": 1, "y": 1},\n' * 500 + '{"a": "z", "y": 1}]',
    "no closing ]": '[{"a": 1, "y": 1},',
    "a list in 'data'": json.dumps({"page": 1, "data": [{"a": 1, "y": 1}] * 5}, indent=1),
    "JSON by columns": FRAME.to_json(),
    "line 2: 3 cells, but the header has 2": "size,hue\n1.5,red,1\n2.5,red,0\n",
    "cannot be unpacked": b"PK\x03\x04 and so on",
    "cannot be read as Parquet": FRAME.to_parquet()[:-20],
    "more than 20,000 columns": "".join(f'{{"k{n}": 1}}\n' for n in range(20_001)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_or_unclear_file_is_refused_with_the_place_and_the_cause(tmp_path, cause):
    with pytest.raises(StormtreeError, match=cause):
        rows_of(written(tmp_path, REFUSED[cause]))


def test_an_endless_row_is_refused(tmp_path, monkeypatch):
    monkeypatch.undo()
    with pytest.raises(StormtreeError, match="line 302: a row is longer than 8 MB"):
        rows_of(written(tmp_path, table() + "x" * 2 * MAX_ROW_BYTES))


@pytest.mark.parametrize(
    ("content", "read", "first"),
    [
        ("2019,2020,2021\n5,7,1\n", {"header": "yes"}, [5, 7, "1"]),
        ("2019,2020,2021\n5,7,1\n", {"header": "no"}, [2019, 2020, "2021"]),
        ("0,1,2\n5.5,7,1\n", {}, [5.5, 7, "1"]),
        ("place,2019,2020,y\n" + "a,5,7,1\n" * 2, {}, ["a", 5, 7, "1"]),
        ("a,x,p\nb,x,q\na,z,p\n", {}, ["a", "x", "p"]),
        (",2.5,p\n1,3,q\n2,2,p\n", {}, [None, 2.5, "p"]),
        ("x;y\n1.234;a\n", {"decimal": ","}, [1234, "a"]),
        ("x;y\n1.234;a\n", {"decimal": "."}, [1.234, "a"]),
        ("x;z;y\n1,234;0,5;1,0\n", {}, [1.234, 0.5, "1"]),
        ('x,z,y\n"1,234",0.5,a\n', {}, [1234, 0.5, "a"]),
        ('x\ty\n"big\t1\n', {"quotes": "no"}, ['"big', "1"]),
        ('x,y\n5" nail,1\n', {}, ['5" nail', "1"]),
        ("x,y\n007,1.0\n7,1\n", {}, ["007", "1"]),
        ("ID,x,y\n1,Cafe\u0301\xa0noir,1\n", {}, ["Café noir", "1"]),
        ('"a" "y"\n"Fiat 128" "a \\"b\\" c" 1\n"Valiant" "d" 0\n', {}, ['a "b" c', "1"]),
        ("a b y\n1 2.5 x p\n2 3.5 z q\n", {}, [2.5, "x", "p"]),
        ('x,y\n"a \\"b\\", c",1\n"d",0\n', {}, ['a "b", c', "1"]),
        ('x,y\n"C:\\",1\n"a\\""b",0\n', {}, ["C:\\", "1"]),
        ("x,y\n" + "1,2024-01-31 12:30\n" * 3, {}, [1, "2024-01-31 12:30"]),
        ('x\ty\n[{"a": 1}]\t1\n', {}, ['[{"a": 1}]', "1"]),
        ("x,y\nTotal,1\n", {"footer": "0"}, ["Total", "1"]),
    ],
)
def test_the_first_row_is_read_as_meant(tmp_path, content, read, first):
    assert rows_of(written(tmp_path, content, read))[0] == first


@pytest.mark.parametrize("read", [{"head": "no"}, {"header": "maybe"}, {"encoding": "zip"}])
def test_reading_options_are_checked(tmp_path, read):
    with pytest.raises(StormtreeError, match=f"--read .*{min(read)}"):
        written(tmp_path, table(), read)


def test_types_are_inferred_and_can_be_chosen(tmp_path):
    rows = "".join(f"{n},{n % 3},00{n % 2},{n % 4 or '5more'},{n % 2},x\n" for n in range(100))
    file = written(tmp_path, "id,floor,zip,doors,y,note\n" + rows)
    schema = infer_schema(file, target="y", ignore=["note"])
    assert schema.inputs == {"floor": "numeric", "zip": "categorical", "doors": "categorical"}
    schema = infer_schema(file, types={"floor": "categorical"})
    assert (schema.target, schema.kinds[0]) == ("note", "categorical")
    with pytest.raises(StormtreeError, match="has no column 'z'"):
        infer_schema(file, target="z")


def test_options_name_columns_in_any_case_unless_two_fit(tmp_path):
    file = written(tmp_path, "Key,ANSWER,Zip Code,Note,x,X,a b,a_b\n1,a,5,n,1,2,3,4\n")
    schema = infer_schema(file, "answer", "key", ["note", "X"], {"zip_code": "categorical"})
    assert (schema.target, schema.id, schema.ignored) == ("ANSWER", "Key", ("Note", "X"))
    assert schema.inputs["Zip Code"] == "categorical"
    with pytest.raises(StormtreeError, match=r"no column 'AB'; it has a b, a_b$"):
        infer_schema(file, target="AB")


@pytest.mark.parametrize(
    ("early", "late", "kind"),
    [
        ("", "word", "categorical"),
        ("", "{}.5", "numeric"),
        ("pending", "{}", "numeric"),
        ("", "13/01/2024", "dmy"),
        ("01/02/2024", "01/13/2024", "mdy"),
    ],
)
def test_a_type_that_shows_late_is_found(tmp_path, early, late, kind):
    rows = [early] * 3_000 + [late.format(n) for n in range(100)]
    content = "x,late,y\n" + "".join(f"1,{cell},1\n" for cell in rows)
    assert infer_schema(written(tmp_path, content)).inputs["late"] == kind


def test_nested_objects_flatten_and_a_late_field_is_found(tmp_path):
    lines = ['{"card": {"kind": "a"}, "tags": [1], "y": 1, "id": 1}'] * 3_000
    lines += ['{"card": null, "y": 1}', '{"card": {"limit": 5}, "y": 0}']
    schema = infer_schema(written(tmp_path, "\n".join(lines)))
    assert (schema.features, schema.target) == (("card.kind", "card.limit"), "y")
    assert schema.ignored == ("tags", "card")


def test_parquet_keeps_its_types_and_flattens(tmp_path):
    frame = pd.DataFrame(
        {
            "zip": ["10", "20"],
            "card": [{"limit": 5}, None],
            "tags": [[1], []],
            "level": pd.Categorical([1, 2]),
            "flag": [True, False],
            "y": [1.0, 2.0],
        },
        index=pd.Index([7, 9], name="id"),
    )
    assert rows_of(written(tmp_path, frame.to_parquet())) == [
        ["10", 5, "1", "true", "1"],
        ["20", None, "2", "false", "2"],
    ]


def test_parquet_keeps_far_dates_short_durations_and_the_text_na(tmp_path):
    days = [datetime(1, 1, 1), datetime(9999, 12, 31)]
    waits = pa.array([1_500, None], pa.duration("us"))
    cells = pa.table({"day": days, "wait": waits, "land": ["NA", None], "y": ["null", "a"]})
    pq.write_table(cells, content := io.BytesIO(), use_deprecated_int96_timestamps=True)
    file = written(tmp_path, content.getvalue())
    schema = infer_schema(file)
    expected = [
        [-62_135_596_800_000, 0, "Mon", 1.5, "NA", "null"],
        [253_402_214_400_000, 0, "Fri", None, None, "a"],
    ]
    assert rows_of(file, schema) == expected
    for form in ("json", "csv"):
        lines = lines_of(next(file.chunks(schema)), schema, form)
        assert decoded(schema, [parse(lines, schema, form, True).rows]) == expected


def test_at_prediction_columns_match_by_name(tmp_path):
    schema = infer_schema(written(tmp_path, table()))
    shuffled = FRAME.assign(extra="x")[["y", "extra", "hue", "size"]].rename(columns=str.upper)
    assert rows_of(written(tmp_path, shuffled.to_csv(index=False)), schema) == ROWS
    assert written(tmp_path, "Y,Hue,SIZE,Z\n").names_for(schema) == ["y", "hue", "size", "Z"]
    assert rows_of(written(tmp_path, table(header=False), {"header": "no"}), schema) == ROWS
    with pytest.raises(StormtreeError, match=r"lacks the model's columns size, hue.*header=no"):
        rows_of(written(tmp_path, table(header=False)), schema)
    with pytest.raises(StormtreeError, match=r"lacks the model's columns hue$"):
        rows_of(written(tmp_path, "size,y\n1,1\n"), schema)


def test_a_short_file_is_read_by_the_models_types(tmp_path):
    schema = infer_schema(written(tmp_path, table()))
    assert rows_of(written(tmp_path, "size,hue,y\n5 kg,7,1\n"), schema) == [[5, "7", "1"]]
    (labels,) = written(tmp_path, "id,Y\n4,1\n").chunks(schema)
    assert lines_of(labels, schema, "json") == [b'{"id":"4","y":"1"}']


def test_the_share_read_rises_to_one(tmp_path):
    shares = [chunk.share for chunk in written(tmp_path, table(end=" " * 900 + "\n")).chunks()]
    assert shares == sorted(shares)
    assert (shares[0] < 0.5, shares[-1]) == (True, 1)


def test_a_headerless_file_with_its_label_first_is_learned_and_predicted(tmp_path):
    rows = "".join(f"{'ab'[n % 2]},{n % 2}.5,0.{n % 7}\n" for n in range(1_000))
    details = stormtree_json("train", "-", "--target", "x0", "--save", tmp_path / "m", stdin=rows)
    output = stormtree("predict", tmp_path / "m", "-", stdin="1.5,0.2\n0.5,0.2\n").stdout
    assert details["rows"] == 1_000
    assert pd.read_csv(io.StringIO(output))["prediction"].tolist() == ["b", "a"]


def test_reading_files_does_not_import_pandas(tmp_path):
    dated = "when,x,y\n2024-01-31,,a\n,1,b\n"
    arff = "@relation r\n@attribute x real\n@attribute y {a}\n@data\n1,a\n"
    for number, content in enumerate([dated, arff, *(c for c, read in SAVED.values() if not read)]):
        written(tmp_path, content, name=str(number))
    program = """
import sys
from stormtree.data.inference import DataFile, infer_schema
for file in map(DataFile, sys.argv[1:]):
    assert list(file.rows(infer_schema(file))) and "pandas" not in sys.modules, file.name
"""
    assert not subprocess.run([sys.executable, "-c", program, *tmp_path.iterdir()]).returncode
