"""Scores, thresholds and events on the command line, and the report in a browser."""

import io

import numpy as np
import pandas as pd
import pytest

from browsing import opened
from support import in_process, in_process_json, mixed_table, stormtree

COLUMN, CLASS = "<img src=x onerror=alert(1)>", "</td><script>alert(2)</script>"


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    X, y = mixed_table(30_000, drift_at=20_000)
    table = X.rename(columns={"amount": COLUMN}).assign(y=np.where(y == "yes", CLASS, y))
    table.to_csv(path := tmp_path_factory.mktemp("scores") / "<b>rows.csv", index=False)
    in_process("train", path, "--save", path.with_name("model"))
    return path


def test_the_report_has_the_scores_and_keeps_text_as_text(rows):
    report = rows.with_name("report.html")
    scores = in_process_json("evaluate", rows, "--delay", 10, "--report", report)
    assert 0.8 < scores["classes"][CLASS]["pr_auc"] < 1
    assert sum(sum(line.values()) for line in scores["confusion"].values()) == 30_000 - 11
    with opened(report.as_uri()) as page:
        assert page.locator("img, script").count() == 0
        assert page.inner_text("h1") == "<b>rows.csv"
        assert f"{scores['accuracy']:.1%}" in page.inner_text("#tiles")
        assert page.locator("#accuracy line.drift").count() == scores["drifts"] > 0
        assert page.locator("#classes polyline").count() == 1
        assert CLASS in page.inner_text("#classes")
        assert COLUMN in page.text_content("#tree")
    assert "overwrite" in stormtree("evaluate", rows, "--report", rows, check=False).stderr


def test_predict_takes_a_threshold(rows):
    model, options = rows.with_name("model"), ["--threshold", 0.97, "--positive"]
    table = pd.read_csv(io.StringIO(in_process("predict", model, rows, *options, "no")))
    assert ((table["prediction"] == "no") == (table["p(no)"] >= 0.97)).mean() > 0.9999
    assert ((table["prediction"] != "no") & (table["p(no)"] > 0.5)).any()
    assert "no such class" in stormtree("predict", model, rows, *options, "x", check=False).stderr


def test_a_model_file_has_its_events_and_importances(rows):
    model = rows.with_name("model")
    (drift,) = in_process_json("events", model, "--kind", "drift")["events"]
    assert 20_000 < drift["row"] <= 22_000
    assert "the window shrank" in in_process("events", model)
    assert COLUMN in stormtree("show", model).stderr
