"""Grows the tree level by level. It yields calls for the shards, and gets their replies."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numpy as np

from stormtree.trees.tree import Tree, pack_subsets

from .assembly import assemble
from .branching import branch, first_level
from .encoding import RowEncoder
from .interactions import InteractionSearch, sample_rows
from .levels import SPLIT, Marks, merge_candidates, merge_marks
from .pruning import prune
from .recoding import Coding, pool_code
from .settings import Settings
from .shard import Sorted

# A callback that takes the stage, and how much of it is done, from 0 to 1
Report = Callable[[str, float], None]


class Call(NamedTuple):
    method: str  # of `Shard`
    arguments: tuple[Any, ...]


def grow(
    encoder: RowEncoder, class_codes: np.ndarray, rows: int, settings: Settings, report: Report
) -> Generator[Call, list[Any], Tree]:
    """The tree of the rows that the shards hold. `encoder.finish` gives the next two arguments."""
    categories, features = encoder.codebook.categories, len(encoder.codebook.schema.features)
    sampled = sample_rows(rows, features) if settings.prune else np.zeros(0, np.int64)
    named, codes = np.full(features, -1), np.zeros(features, np.int64)
    named[list(categories)] = list(map(len, categories.values()))
    report("sorting", 0)
    sample = np.empty((features, len(sampled)))
    for reply in (yield Call("sort", (class_codes, named, sampled))):
        totals, scales, labels, own, values, codings = Sorted(*reply)
        sample[own] = values
        for feature, coding in zip(own.tolist(), codings, strict=True):
            if coding:
                encoder.recode(feature, Coding(*coding))
    codes[list(categories)] = [pool_code(len(texts)) for texts in categories.values()]
    yield Call("prepare", (codes, len(totals)))
    search = InteractionSearch(sampled, sample, labels, codes, settings.min_samples_leaf)
    return (yield from _grow_levels(codes, totals, scales, rows, search, settings, report))


def _grow_levels(
    codes: np.ndarray,
    totals: np.ndarray,
    scales: np.ndarray,
    rows: int,
    search: InteractionSearch,
    settings: Settings,
    report: Report,
) -> Generator[Call, list[Any], Tree]:
    subset_bytes = np.append((codes + 7) // 8, 0)  # by feature, and last for NONE
    scales = scales if settings.prune else scales[:0]
    level, ids = first_level(totals[None], scales, rows), np.zeros(1, np.int32)
    splits, counts, subsets = bytearray(), bytearray(totals.data), bytearray()
    depth, open_rows = 0, rows
    while len(level.nodes) and depth < settings.max_depth:
        depth += 1
        report(f"growing level {depth}", 1 - open_rows / rows)
        candidates = merge_candidates((yield Call("search", tuple(level))))
        left_codes = search.overrule(level, ids, depth - 1, candidates)
        given = _subsets(subset_bytes[candidates["feature"]], left_codes)
        marks = merge_marks([Marks(*part) for part in (yield Call("mark", (candidates, given)))])
        limits = 2 * settings.min_samples_leaf, len(codes), scales
        first_id = len(counts) // totals.nbytes
        new_splits, new_counts, level, ids, open_rows = branch(
            level, ids, candidates, marks, first_id, *limits
        )
        search.follow(new_splits["node"], first_id, level.table, ids)
        splits += new_splits.view(np.uint8).data
        counts += new_counts.data
        subsets += marks.subsets.data
    report("pruning", 1)
    grown, nodes = np.frombuffer(splits, SPLIT), np.frombuffer(counts).reshape(-1, len(totals))
    kept = prune(grown, nodes, codes, scales) if settings.prune else np.ones(len(grown), bool)
    features = grown["feature"][kept]
    sides = np.column_stack([grown["low_row"][kept], grown["high_row"][kept]])
    parts = yield Call("look_up", (np.where(codes[features], -1, features), sides))
    tree = assemble(grown, kept, nodes, codes, np.sum(parts, axis=0))
    return tree._replace(subsets=pack_subsets(tree.tests, np.frombuffer(subsets, np.uint8)))


def _subsets(sizes: np.ndarray, left_codes: dict[int, np.ndarray]) -> np.ndarray:
    """The bits of a level's subsets, which have these sizes in bytes, with some filled in."""
    subsets = np.zeros(sizes.sum(), np.uint8)
    for index, codes in left_codes.items():
        bits = (1 << codes % 8).astype(np.uint8)
        np.bitwise_or.at(subsets, sizes[:index].sum() + codes // 8, bits)
    return subsets
