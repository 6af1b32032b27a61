"""Grows the tree level by level. It yields calls for the shards, and gets their replies."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numpy as np

from stormtree.data.codebook import OTHER, Codebook
from stormtree.trees.tree import Tree, pack_subsets

from .assembly import assemble
from .branching import branch, first_level
from .levels import SPLIT, Marks, merge_candidates, merge_marks
from .pruning import prune
from .settings import Settings

# A callback that takes the stage, and how much of it is done, from 0 to 1
Report = Callable[[str, float], None]


class Call(NamedTuple):
    method: str  # of `Shard`
    arguments: tuple[Any, ...]


def grow(
    codebook: Codebook, totals: np.ndarray, rows: int, settings: Settings, report: Report
) -> Generator[Call, list[Any], Tree]:
    """`totals` is the weight of each class."""
    codes = np.zeros(len(codebook.schema.features), np.int64)
    for feature, categories in codebook.categories.items():
        codes[feature] = max(len(categories), 1) + (len(categories) == OTHER)
    subset_bytes = np.append((codes + 7) // 8, 0)  # by feature, and last for NONE
    report("sorting", 0)
    yield Call("sort", (codes, len(totals)))
    level, ids = first_level(totals[None], rows), np.zeros(1, np.int32)
    splits, counts, subsets = bytearray(), bytearray(totals.data), bytearray()
    depth, open_rows = 0, rows
    while len(level.nodes) and depth < settings.max_depth:
        depth += 1
        report(f"growing level {depth}", 1 - open_rows / rows)
        candidates = merge_candidates((yield Call("search", tuple(level))))
        parts = yield Call("mark", (candidates, int(subset_bytes[candidates["feature"]].sum())))
        marks = merge_marks([Marks(*part) for part in parts])
        limits = 2 * settings.min_samples_leaf, len(codes) * settings.prune
        first_id = len(counts) // totals.nbytes
        new_splits, new_counts, level, ids, open_rows = branch(
            level, ids, candidates, marks, first_id, *limits
        )
        splits += new_splits.view(np.uint8).data
        counts += new_counts.data
        subsets += marks.subsets.data
    report("pruning", 1)
    grown, nodes = np.frombuffer(splits, SPLIT), np.frombuffer(counts).reshape(-1, len(totals))
    kept = prune(grown, nodes, codes) if settings.prune else np.ones(len(grown), bool)
    features = grown["feature"][kept]
    sides = np.column_stack([grown["low_row"][kept], grown["high_row"][kept]])
    parts = yield Call("look_up", (np.where(codes[features], -1, features), sides))
    tree = assemble(grown, kept, nodes, codes, np.sum(parts, axis=0))
    return tree._replace(subsets=pack_subsets(tree.tests, np.frombuffer(subsets, np.uint8)))
