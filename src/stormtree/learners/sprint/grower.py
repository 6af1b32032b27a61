"""Growing the tree level by level, without the lists.

`grow` is a generator. It yields what every shard is to do, and is resumed with their replies.
"""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numpy as np

from stormtree.data.codebook import OTHER, Codebook
from stormtree.trees.tree import Tree

from .assembly import assemble
from .branching import FORK, branch, first_level, subset_bytes
from .levels import Marks, merge_findings, merge_marks
from .pruning import prune
from .settings import Settings

# Is told the stage, and how much of it is done, from 0 to 1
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
    report("sorting", 0)
    yield Call("sort", (codes, len(totals)))
    level, ids = first_level(totals[None], rows), np.zeros(1, np.int32)
    forks, counts, subsets = bytearray(), bytearray(totals.data), bytearray()
    depth, open_rows = 0, rows
    while len(level.nodes) and depth < settings.max_depth:
        depth += 1
        report(f"growing level {depth}", 1 - open_rows / rows)
        findings = merge_findings((yield Call("search", tuple(level))))
        parts = yield Call("mark", (findings, subset_bytes(findings, codes)))
        marks = merge_marks([Marks(*part) for part in parts])
        limits = 2 * settings.min_samples_leaf, len(codes) * settings.prune
        first_id = len(counts) // totals.nbytes
        new_forks, new_counts, level, ids, open_rows = branch(
            level, ids, findings, marks, first_id, *limits
        )
        forks += new_forks.view(np.uint8).data
        counts += new_counts.data
        subsets += marks.subsets.data
    report("pruning", 1)
    grown, nodes = np.frombuffer(forks, FORK), np.frombuffer(counts).reshape(-1, len(totals))
    stays = prune(grown, nodes, codes) if settings.prune else np.ones(len(grown), bool)
    features = grown["feature"][stays]
    sides = np.column_stack([grown["low_row"][stays], grown["high_row"][stays]])
    parts = yield Call("look_up", (np.where(codes[features], -1, features), sides))
    neighbours = np.sum(parts, axis=0)
    return assemble(grown, stays, nodes, np.frombuffer(subsets, np.uint8), codes, neighbours)
