"""Describes trees as rules, as a table of nodes, for Graphviz and as JSON."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from stormtree.data.codebook import OTHER
from stormtree.data.dates import isoformat

from .importance import importances
from .leaves import CLIP, COUNTS, OWN, SHARED, Linear
from .predictor import Predictor
from .tree import NONE, left_codes

OTHER_TEXT = "(any other)"


@dataclass(frozen=True)
class _Condition:
    """All that a path says about one column."""

    above: float = -math.inf
    at_most: float = math.inf
    among: frozenset[int] | None = None
    outside: frozenset[int] = frozenset()
    or_missing: bool = True
    missing_seen: bool = False


def rules(predictor: Predictor, complete: bool = False) -> Mapping[int, str]:
    """Each leaf's rule: tree by tree, and those that have counted most rows first.

    Unless `complete`, a rule says where missing values go only for columns that had some.
    """
    return _Rules(predictor, complete)


class _Rules(Mapping[int, str]):
    """A rule is worded when it is first asked for, since a forest has tens of thousands."""

    def __init__(self, predictor: Predictor, complete: bool) -> None:
        self._predictor, self._unknown = predictor, _Condition(missing_seen=complete)
        tests = predictor.tree.tests
        inner = np.flatnonzero(tests["feature"] != NONE)
        self._parents = np.full(len(tests), NONE)
        self._parents[tests["left"][inner]] = self._parents[tests["right"][inner]] = inner
        self._texts: dict[int, str] = {}
        # This has the conditions at each node of the last path, which the next path may share.
        self._paths: dict[int, dict[int, _Condition]] = {}

    def __getitem__(self, leaf: int) -> str:
        if leaf not in self._texts:
            self._texts[leaf] = self._rule(leaf)
        return self._texts[leaf]

    def __iter__(self) -> Iterator[int]:
        weights = self._predictor.tree.counts.sum(axis=1)
        for root in self._predictor.roots.tolist():
            leaves = list(self._leaves_under(root))
            for leaf in leaves:  # Neighbours share most of their paths, so word them in turn.
                self[leaf]
            yield from sorted(leaves, key=lambda leaf: -weights[leaf])

    def __len__(self) -> int:
        return int(np.count_nonzero(self._predictor.tree.tests["feature"] == NONE))

    def _leaves_under(self, root: int) -> Iterator[int]:
        tests, stack = self._predictor.tree.tests, [root]
        while stack:
            if (test := tests[node := stack.pop()])["feature"] == NONE:
                yield node
            else:
                stack += int(test["right"]), int(test["left"])

    def _rule(self, leaf: int) -> str:
        predictor, nodes = self._predictor, [leaf]
        while self._parents[nodes[-1]] != NONE:
            nodes.append(int(self._parents[nodes[-1]]))
        paths: dict[int, dict[int, _Condition]] = {nodes[-1]: {}}
        for node, child in pairwise(reversed(nodes)):
            if not (path := self._paths.get(child)):
                test = predictor.tree.tests[node]
                feature = int(test["feature"])
                left, right = _narrow(predictor, node, paths[node].get(feature, self._unknown))
                path = paths[node] | {feature: left if child == test["left"] else right}
            paths[child] = path
        self._paths = paths
        tests = " and ".join(_describe(predictor, *test) for test in paths[leaf].items())
        rule = f"{f'if {tests} then' if tests else 'always'} {_prediction(predictor, leaf)}"
        return rule if len(predictor.roots) == 1 else f"{_tree_name(predictor, nodes[-1])}: {rule}"


def feature_importances(predictor: Predictor) -> dict[str, float]:
    shares = zip(predictor.codebook.schema.features, importances(predictor).tolist(), strict=True)
    return dict(sorted(shares, key=lambda pair: -pair[1]))


def importance_line(predictor: Predictor, most: int = 10) -> str:
    ranked = list(feature_importances(predictor).items())[:most]
    named = ", ".join(f"{name} {share:.0%}" for name, share in ranked if share >= 0.005)
    return f"feature importance: {named or 'none, as there is no split'}"


def nodes(predictor: Predictor) -> Iterator[list[Any]]:
    """A table with a header: `tleaf` marks a leaf, and `fleaf` a node that is not one."""
    yield ["node", "kind", "test", "left", "right", "prediction"]
    for node, test in enumerate(predictor.tree.tests):
        if test["feature"] == NONE:
            yield [node, "tleaf", "", "", "", _prediction(predictor, node)]
        else:
            left, _ = _narrow(predictor, node, _Condition(missing_seen=True))
            text = _describe(predictor, int(test["feature"]), left)
            yield [node, "fleaf", text, test["left"], test["right"], ""]


def dot(predictor: Predictor) -> Iterator[str]:
    yield "digraph stormtree {"
    yield "  node [shape=box];"
    yield f'  label="{_escaped(importance_line(predictor))}";'
    for root in predictor.roots.tolist() if len(predictor.roots) > 1 else ():
        yield f'  tree{root} [label="{_tree_name(predictor, root)}", shape=plain];'
        yield f"  tree{root} -> {root};"
    for node, kind, test, left, right, prediction in list(nodes(predictor))[1:]:
        label = _escaped(test or prediction)
        yield f'  {node} [label="{label}"{", style=rounded" * (kind == "tleaf")}];'
        if kind == "fleaf":
            yield f'  {node} -> {left} [label="yes"];\n  {node} -> {right} [label="no"];'
    yield "}"


def to_json(predictor: Predictor) -> dict[str, Any]:
    """All that a prediction depends on; see docs/pht.md and docs/forest.md."""
    codebook, linear = predictor.codebook, predictor.linear
    names = codebook.schema.features
    described = {
        "schema": codebook.schema.to_json(),
        "classes": codebook.classes,
        "importances": feature_importances(predictor),
        "roots": predictor.roots.tolist(),
        "votes": predictor.votes.tolist(),
        "nodes": [_node_json(predictor, node) for node in range(len(predictor.tree.tests))],
    }
    if linear is None:
        return described
    effects = {
        names[feature]: {
            text: linear.effects[first + code, : len(codebook.classes)].tolist()
            for text, code in (codebook.categories[feature] | {OTHER_TEXT: OTHER}).items()
            if code < lines
        }
        for feature, first, lines in linear.spans.tolist()
    }
    inputs = [
        {"feature": names[feature], "centre": centre, "factor": factor, "clip": CLIP}
        for feature, (centre, factor) in zip(linear.numeric, linear.scale.T.tolist(), strict=True)
    ]
    return described | {"inputs": inputs, "shared": _weights(linear, 0), "effects": effects}


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")


def _tree_name(predictor: Predictor, root: int) -> str:
    member = int(np.argmax(predictor.roots == root))
    return f"tree {member + 1} ({predictor.votes[member]:.1%} of the vote)"


def _node_json(predictor: Predictor, node: int) -> dict[str, Any]:
    tree, test = predictor.tree, predictor.tree.tests[node]
    feature = int(test["feature"])
    if feature == NONE and predictor.codebook.schema.regression:
        return {"prediction": float(tree.priors[node, 0]), "rows": float(tree.counts[node, 0])}
    if feature == NONE:
        shares = predictor.by_leaf[node]
        leaf = {
            "prediction": predictor.codebook.classes[shares.argmax()],
            "counts": tree.counts[node].tolist(),
            "shares": shares.tolist(),
        }
        if predictor.linear is not None:
            blend = predictor.linear.blend[node].tolist()
            leaf["blend"] = {"shares": blend[COUNTS], "own": blend[OWN], "shared": blend[SHARED]}
            leaf["own"] = _weights(predictor.linear, 1 + node)
        return leaf
    limit = float(np.clip(test["threshold"], -np.finfo(float).max, np.finfo(float).max))
    codes = left_codes(tree, node).tolist()
    return {
        "feature": predictor.codebook.schema.features[feature],
        **({"among": _texts(predictor, feature, codes)} if test["codes"] else {"at_most": limit}),
        "missing": "left" if test["missing_left"] else "right",
        "left": int(test["left"]),
        "right": int(test["right"]),
    }


def _weights(linear: Linear, model: int) -> list[list[float]]:
    return linear.weights[model, :, : len(linear.numeric) + 1].tolist()


def _narrow(predictor: Predictor, node: int, known: _Condition) -> tuple[_Condition, _Condition]:
    test = predictor.tree.tests[node]
    known = replace(known, missing_seen=known.missing_seen or bool(test["missing_seen"]))
    left = replace(known, or_missing=known.or_missing and bool(test["missing_left"]))
    right = replace(known, or_missing=known.or_missing and not test["missing_left"])
    if not test["codes"]:
        left = replace(left, at_most=min(known.at_most, float(test["threshold"])))
        return left, replace(right, above=max(known.above, float(test["threshold"])))
    codes = frozenset(left_codes(predictor.tree, node).tolist())
    if known.among is None:
        right = replace(right, outside=known.outside | codes)
        return replace(left, among=codes - known.outside), right
    return replace(left, among=known.among & codes), replace(right, among=known.among - codes)


def _describe(predictor: Predictor, feature: int, condition: _Condition) -> str:
    schema, low, high = predictor.codebook.schema, condition.above, condition.at_most
    name = schema.features[feature]
    spell = isoformat if name in dict(schema.dates) else repr
    if condition.among == frozenset() or low >= high:
        return f"{name} is missing"
    if codes := condition.among or condition.outside:
        texts = ", ".join(named := sorted(_texts(predictor, feature, codes)))
        one, several = ("=", "in") if condition.among else ("!=", "not in")
        words = f"{name} {one} {texts}" if len(named) == 1 else f"{name} {several} {{{texts}}}"
    elif high < math.inf:
        words = f"{name} <= {spell(high)}"
        words = f"{spell(low)} < {words}" if low > -math.inf else words
    else:
        words = f"{name} > {spell(low)}" if low > -math.inf else f"{name} is present"
    return f"{words} (or missing)" if condition.or_missing and condition.missing_seen else words


def _texts(predictor: Predictor, feature: int, codes: Any) -> list[str]:
    """A code that a stream learner has taken back names nothing."""
    texts = {code: text for text, code in predictor.codebook.categories[feature].items()}
    texts |= {} if feature in predictor.codebook.hashed else {OTHER: OTHER_TEXT}
    return [texts[code] for code in codes if code in texts]


def _prediction(predictor: Predictor, leaf: int) -> str:
    shares, rows = predictor.by_leaf[leaf], predictor.tree.counts[leaf].sum()
    if predictor.codebook.schema.regression:
        return f"{shares[0]:.6g} ({rows:,.0f} rows)"
    figures = f"{shares.max():.0%} of {rows:,.0f} rows"
    if predictor.linear is not None:
        own = predictor.linear.blend[leaf, COUNTS]
        # Where the counts alone carry the vote, the linear models cannot overturn it.
        lead = shares.max() - np.sort(shares)[-2] if len(shares) > 1 else 1
        if own * lead < 1 - own:
            figures += f"; linear models have {1 - own:.0%} of the vote"
    return f"{predictor.codebook.classes[shares.argmax()]} ({figures})"
