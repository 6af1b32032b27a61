"""A stream with every kind of dirt that could wear a model out."""

import numpy as np
import pandas as pd


def dirty_stream(rows, seed=0, regression=False):
    """Merchants come and go, a few of them frequent, and some labels and weights are junk."""
    rng, row = np.random.default_rng(seed), np.arange(rows)
    frequent = rng.random(rows) < 0.3
    merchant = np.where(
        frequent,
        row // 5_000 + rng.integers(0, 8, rows),
        100 + row // 50 + rng.integers(0, 300, rows),
    )
    amount = rng.random(rows).round(3)
    X = pd.DataFrame({"merchant": np.char.add("m", merchant.astype(str)), "amount": amount})
    X.loc[row % 97 == 5, "merchant"] = None
    risk = amount + np.random.default_rng(1).random(merchant.max() + 1)[merchant]
    junk = (row // 100 == 20) | (row % 5_000 == 1_234)
    if regression:
        y = np.where(junk, 1e12, risk)
    else:
        y = np.where(junk, np.char.add("junk", row.astype(str)), np.where(risk > 1, "yes", "no"))
        # A class that comes after the junk has a high code, which changes when the junk goes.
        y = np.where((row > 3_000) & (amount > 0.9) & ~junk, "check", y).astype(object)
    return X, y, np.where(row % 7_001 == 50, 1e12, rng.choice([1, 2.5], rows))
