from itertools import combinations

import numpy as np
import pytest

from stormtree.trees import interactions
from stormtree.trees.interactions import Table, ample_budget, find_interaction, halve_classes


def search(values, labels, categorical=(), delta=1e-4, seed=0):
    features, rows = map(np.arange, values.shape)
    table = Table(values * 1.0, np.isin(features, categorical))
    halves = halve_classes(labels.astype(int), seed)
    return find_interaction(table, rows, halves, features, ample_budget(len(values)), delta, seed)


@pytest.mark.parametrize("size", [2, 3, 4, 5])
def test_the_parity_screen_is_that_of_a_brute_force_search(size):
    flags = np.random.default_rng(size).integers(0, 2, (9, 192), np.uint8)
    bits = np.packbits(flags, axis=1, bitorder="little").view(np.uint64)

    def nats(members):
        agreeing = (flags[list(members)].sum(axis=0) % 2 == np.arange(192) % 2).sum()
        return 2 * (agreeing - 96) ** 2 / 192

    found, members = interactions._best_set(size, flags, bits, 192)
    assert found == pytest.approx(nats(members))
    assert nats(members) == max(map(nats, combinations(range(9), size)))


def test_noise_passes_less_often_than_delta_allows():
    rng = np.random.default_rng(0)
    finds = 0
    for seed in range(100):
        values = np.vstack([rng.random((4, 400)), rng.integers(0, [[2], [9], [300]], (3, 400))])
        finds += search(values, rng.integers(0, 3, 400), [4, 5, 6], 0.05, seed) is not None
    assert finds <= 5


def test_a_column_that_speaks_alone_is_no_interaction():
    values = np.random.default_rng(0).random((5, 4_000))
    assert search(values, values[2] > 0.5) is None


def test_the_threshold_is_where_the_concept_turns():
    values = np.random.default_rng(0).normal(1e9, 1, (20, 4_000))
    found = search(values, (values[3] > 1e9) ^ (values[17] > 1e9))
    assert set(found.features) == {3, 17}
    assert found.threshold == pytest.approx(1e9, abs=0.01)


def test_categories_that_act_alike_go_together():
    values = np.random.default_rng(0).integers(0, 30, (6, 4_000))
    found = search(values, (values[1] + values[4]) % 2, range(6))
    assert set(found.features) == {1, 4}
    assert found.left_codes.size == 15
    assert len(set(found.left_codes % 2)) == 1


def test_being_missing_can_be_the_signal():
    rng = np.random.default_rng(0)
    values, missing = rng.random((4, 2_000)), rng.random((4, 2_000)) < 0.5
    found = search(np.where(missing, np.nan, values), missing[0] ^ missing[1])
    assert (set(found.features), found.threshold, found.missing_left) == ({0, 1}, np.inf, False)
