"""Models that a released stormtree saved must keep opening. Each format has one in formats/."""

import json
from pathlib import Path

import numpy as np
import pytest

from stormtree import load
from stormtree.packing import FORMAT
from support import mixed_table

FORMATS = Path(__file__).with_name("formats")


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_model_answers_as_it_did_and_goes_on_learning(version):
    expected = json.loads((FORMATS / f"{version}.json").read_text())
    model = load(FORMATS / f"{version}.model")
    np.testing.assert_allclose(model.predict_proba(expected["rows"]), expected["probabilities"])
    X, y = mixed_table(5_000, seed=1)
    assert model.partial_fit(X, y).score(X, y) > 0.9
