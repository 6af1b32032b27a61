import gzip
import json

import pytest

from stormtree.data.files import DataFile
from stormtree.data.inference import infer_schema
from stormtree.errors import StormtreeError
from stormtree.pht.learner import Learner
from stormtree.pht.settings import Settings

ROWS = [[row % 7 + 0.5, ["red", "dark, green", None][row % 3], row % 2] for row in range(300)]
ROWS[5][0] = None


def table(separator=",", missing="", end="\n"):
    def cell(value):
        return missing if value is None else f'"{value}"' if "," in str(value) else str(value)

    return "".join(separator.join(map(cell, row)) + end for row in [["size", "hue", "y"], *ROWS])


def learn(path, content, **choices):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    file = DataFile(path)
    learner = Learner.new(infer_schema(file, **choices), Settings())
    for rows, _ in file.rows(learner.codebook.schema):
        learner.learn(rows.select(rows.labels >= 0))
    return learner


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("excel.csv", "\ufeff" + table(end="\r\n")),
        ("semicolons.csv", table(";")),
        ("tabs.tsv", table("\t")),
        ("marks.csv", table(missing="?")),
        ("spaces.csv", table(", ", missing="NA")),
        ("blank-lines.csv", "\n" + table(end="\n\n")),
        ("empty-rows.csv", table() + ",,\n,,\n"),
        ("zipped.csv.gz", gzip.compress(table().encode())),
        ("rows.jsonl", "\n".join(json.dumps({"size": s, "hue": h, "y": y}) for s, h, y in ROWS)),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_file_as_users_save_it_gives_the_clean_files_model(tmp_path, name, content):
    clean = learn(tmp_path / "clean.csv", table())
    assert clean.grower.rows == 300
    assert learn(tmp_path / name, content).fingerprint() == clean.fingerprint()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", table() + "1,red\n", r"a.csv, line 302: 2 cells, but the header has 3"),
        ("a.csv", table() + "\noops,red,1\n", r"line 303: column 'size': 'oops' is not a number"),
        ("a.csv.gz", gzip.compress(table().encode())[:-20], "a.csv.gz cannot be read to its end"),
        ("a.csv", table().encode("utf-16"), "not UTF-8"),
        ("a.csv", table().partition("\n")[2], "the first line looks like a row"),
        ("a.csv", table(";").replace(".5", ",5"), "column 'size' has numbers with a comma"),
        ("a.csv", "a,a,y\n1,2,3\n", "the header has 'a' twice"),
        ("a.csv", "a,y\n", "has no rows"),
        ("a.csv", "\n", "is empty"),
        ("a.csv", "y\n1\n", "no column to learn from"),
        ("a.jsonl", '{"a": 1, "y": 1}\n\n{"a": \n', "a.jsonl, line 3: invalid JSON"),
    ],
    ids=lambda value: value if len(value) < 60 and isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(tmp_path, name, content, cause):
    with pytest.raises(StormtreeError, match=cause):
        learn(tmp_path / name, content)


def test_types_are_inferred_and_can_be_chosen(tmp_path):
    rows = "".join(f"{n},{n % 3},00{n % 2},{n % 4 or '5more'},{n % 2},x\n" for n in range(100))
    content = "id,floor,zip,doors,y,note\n" + rows
    schema = learn(tmp_path / "a.csv", content, target="y", ignore=["note"]).codebook.schema
    assert schema.to_json()["features"] == {
        "floor": "numeric",
        "zip": "categorical",
        "doors": "categorical",
    }
    schema = learn(tmp_path / "a.csv", content, types={"floor": "categorical"}).codebook.schema
    assert (schema.target, schema.kinds[0]) == ("note", "categorical")
    with pytest.raises(StormtreeError, match="has no column 'Y'"):
        learn(tmp_path / "a.csv", content, target="Y")


def test_a_type_that_shows_late_is_found(tmp_path):
    content = "x,late,y\n" + "1.000000001,,1\n" * 400_000 + "2,word,0\n"
    assert learn(tmp_path / "a.csv", content).codebook.schema.kinds == ("numeric", "categorical")


def test_nested_objects_flatten_to_dotted_names(tmp_path):
    lines = ['{"card": {"kind": "a"}, "y": 1, "id": 1}', '{"card": {"limit": 5}, "y": 0, "id": 2}']
    schema = learn(tmp_path / "a.jsonl", "\n".join(lines)).codebook.schema
    assert (schema.features, schema.target) == (("card.kind", "card.limit"), "y")
