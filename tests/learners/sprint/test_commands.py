import os
import pty
import subprocess
import sysconfig
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from stormtree import SprintClassifier
from stormtree.base.errors import StormtreeError
from stormtree.trees import node_table
from support import in_process, in_process_json, mixed_table


@pytest.fixture
def file(tmp_path):
    X, y = mixed_table(3_000)
    X["colour"] = X["colour"].replace("red", '=red, "dark"')
    X.assign(label=y).to_csv(path := tmp_path / "rows.csv", index=False)
    return path


def test_the_node_table_reads_back_as_the_same_tree(file, tmp_path):
    model, table = tmp_path / "model", tmp_path / "nodes.csv"
    in_process("train", file, "--learner", "sprint", "--set", "prune=false", "--save", model)
    table.write_text(in_process("show", model, "--format", "nodes"))
    assert {line.split(",")[1] for line in table.read_text().splitlines()[1:]} == {"tleaf", "fleaf"}
    answers = [in_process("predict", tree, file, "--explain") for tree in (model, table)]
    assert answers[0] == answers[1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\n2,", "\n7,", "line 4: node 2 should come here"),
        ("tleaf", "leaf", "'leaf' is unknown"),
        (",1,2,", ",0,2,", "points outside itself"),
        (",1,2,", ",1,1,", "branches meet again"),
        ('""missing"": ""', '""missing"": ""up', "unknown or missing"),
    ],
)
def test_a_damaged_node_table_is_refused(old, new, cause, tmp_path):
    with (path := tmp_path / "nodes.csv").open("w") as output:
        node_table.write(SprintClassifier().fit(*mixed_table(1_000))._model.predictor(), output)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(StormtreeError, match=cause):
        node_table.read(path)


@pytest.mark.parametrize("learner", ["sprint", "pht"])
def test_folds_score_every_row_once(file, learner):
    scores = in_process_json("evaluate", file, "--learner", learner, "--folds", 5)
    assert (scores["rows"], scores["folds"]) == (3_000, 5)
    assert 0.9 < scores["accuracy"] < 0.98
    assert sum(figures["rows"] for figures in scores["classes"].values()) == 3_000


def test_folds_never_score_a_row_that_was_learned(tmp_path):
    rows = np.random.default_rng(0).random((2_000, 2))
    (path := tmp_path / "noise.csv").write_text(
        "x,y\n" + "".join(f"{x},{'ab'[int(y < 0.5)]}\n" for x, y in rows)
    )
    scores = in_process_json("evaluate", path, "--learner", "sprint", "--set", "prune=false")
    assert abs(scores["accuracy"] - 0.5) < 0.05


def test_a_terminal_shows_a_progress_bar(file):
    terminal, device = pty.openpty()
    command = [Path(sysconfig.get_path("scripts"), "stormtree"), "train", file, "--learner=sprint"]
    process = subprocess.Popen(command, stderr=device, env=os.environ | {"TERM": "xterm"})
    os.close(device)
    shown = b""
    with suppress(OSError):
        while more := os.read(terminal, 4_096):
            shown += more
    assert process.wait() == 0
    assert b"pruning" in shown
    assert b"%" in shown
