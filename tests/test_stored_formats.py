"""Models that a released stormtree saved must keep opening. Each format has some in formats/."""

import json
from pathlib import Path

import numpy as np
import pytest

from stormtree import load
from stormtree.base.migrations import FORMAT
from support import mixed_table

SAMPLES = sorted(Path(__file__).with_name("formats").glob("*.model"))


def test_each_format_has_a_sample():
    assert {int(path.stem.partition("-")[0]) for path in SAMPLES} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_stored_model_answers_as_it_did_and_goes_on_learning(path):
    expected, model = json.loads(path.with_suffix(".json").read_text()), load(path)
    np.testing.assert_allclose(model.predict_proba(expected["rows"]), expected["probabilities"])
    X, y = mixed_table(5_000, seed=1)
    if hasattr(model, "partial_fit"):
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.9
