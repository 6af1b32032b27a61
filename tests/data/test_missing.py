import numpy as np
import pandas as pd
import pytest

from reading import rows_of, written


@pytest.mark.parametrize(
    ("code", "cell", "other"),
    [
        ("-200", "-200,0", "1,5"),
        ("-200", " -200.00", "1.5"),
        ("-200", "-200.000", "1.5"),
        ("-200", "-2e2", "1.5"),
        ("-200", "−200", "1.5"),
        ("-200", "($200.00)", "$1.5"),
        ("-200.0", "-200", "1.5"),
        ("n/k,9999", "9.999", "1,5"),
        ("9999", "9,999.0", "1.5"),
        ("1e30", "1.0E+30", "1.5"),
    ],
)
def test_a_number_is_missing_however_it_is_spelled(tmp_path, code, cell, other):
    file = written(tmp_path, f"x\ty\n{other}\ta\n{cell}\tb\n{other}\ta\n", {"missing": code})
    assert rows_of(file) == [[1.5, "a"], [None, "b"], [1.5, "a"]]


def test_it_is_missing_among_categories_dates_and_labels_too(tmp_path):
    content = "hue;day;y\nred;1970-01-01;a\n-9,0;-9.0;b\nred;1970-01-01;-9.00\n"
    assert rows_of(written(tmp_path, content, {"missing": "-9"})) == [
        ["red", 0, 0, "Thu", "a"],
        [None, None, None, None, "b"],
    ]


def test_another_number_that_looks_like_it_stays(tmp_path):
    content = "x;code;y\n1.000;001;a\n2,5;002;a\n1,0;1;a\n"
    assert rows_of(written(tmp_path, content, {"missing": "1"})) == [
        [1000, "001", "a"],
        [2.5, "002", "a"],
        [None, None, "a"],
    ]


def test_typed_files_have_codes_too(tmp_path):
    frame = pd.DataFrame({"x": np.float32([-999.9, 2]), "n": [3, -1], "y": ["a", "b"]})
    lines = '{"x": -999.90, "n": 3, "y": "a"}\n{"x": 2, "n": "-1.0", "y": "b"}\n'
    for content in (frame.to_parquet(), lines):
        file = written(tmp_path, content, {"missing": "-999.9,-1"})
        assert rows_of(file) == [[None, 3, "a"], [2, None, "b"]]
