from types import MappingProxyType

from contract import StreamContract
from stormtree import ForestClassifier


class TestForest(StreamContract):
    new = plain = ForestClassifier
    trees = 32
    rising_rows = 300_000  # Its trees are replaced many times over in this many rows.
    forgetful = MappingProxyType({"buffer": 500, "prune": 0})
    busy = MappingProxyType({"period": 300, "lag": 100, "buffer": 400})
    short_memory = MappingProxyType({"buffer": 1_000})
