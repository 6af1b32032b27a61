"""The `tleaf`/`fleaf` table of a tree's nodes as CSV, from which the tree can be read back.

Beside the columns for people, `definition` has each node exactly, as JSON. The first record's
`model` has the columns, categories and classes.
"""

import csv
import json
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from stormtree.base.errors import StormtreeError
from stormtree.base.migrations import upgrade_codebook
from stormtree.data.cells import spreadsheet_safe
from stormtree.data.codebook import OTHER, Codebook

from . import explain
from .checks import check_tree
from .predictor import Predictor
from .tree import LEAF, NONE, TEST, Tree, left_codes

_HEADER = b"node,kind,"


def write(predictor: Predictor, output: TextIO) -> None:
    """Only a single tree whose leaves just count can be read back, so others get no definitions."""
    writer, lines = csv.writer(output, lineterminator="\n"), explain.nodes(predictor)
    readable = predictor.linear is None and len(predictor.roots) == 1
    writer.writerow(next(lines) + ["definition", "model"] * readable)
    for node, line in enumerate(lines):
        if readable:
            model = "" if node else json.dumps(predictor.codebook.to_json())
            line += json.dumps(_definition(predictor, node)), model
        writer.writerow(map(spreadsheet_safe, line))


def is_table(path: str | Path) -> bool:
    with open(path, "rb") as file:
        return _HEADER in file.read(3 + len(_HEADER))


def read(path: str | Path) -> Predictor:
    csv.field_size_limit(max(csv.field_size_limit(), Path(path).stat().st_size))
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        if "definition" not in (reader.fieldnames or ()):
            raise StormtreeError(f"{path} describes a model that only a model file can hold")
        try:
            return _from_records(reader)
        except (ValueError, TypeError, LookupError, OverflowError, csv.Error) as error:
            cause = f"{error} is unknown or missing" if isinstance(error, KeyError) else error
            raise StormtreeError(f"{path}, line {reader.line_num}: {cause}") from error


def _definition(predictor: Predictor, node: int) -> dict[str, Any]:
    tree, test = predictor.tree, predictor.tree.tests[node]
    if (feature := int(test["feature"])) == NONE:
        priors = {"priors": tree.priors[node].tolist()} if tree.priors[node].any() else {}
        return {"counts": tree.counts[node].tolist(), **priors}
    definition: dict[str, Any] = {"feature": predictor.codebook.schema.features[feature]}
    if test["codes"]:
        texts = {code: text for text, code in predictor.codebook.categories[feature].items()}
        texts_or_other = texts | {OTHER: None}  # null is any other category
        codes = left_codes(tree, node).tolist()
        definition["among"] = [texts_or_other[code] for code in codes if code in texts_or_other]
    else:
        definition["at_most"] = float(test["threshold"])
    missing = "left" if test["missing_left"] else "right"
    return definition | {"missing": missing, "missing_seen": bool(test["missing_seen"])}


def _from_records(records: csv.DictReader) -> Predictor:
    tests, counts, priors, subsets = [], [], [], bytearray()
    for node, record in enumerate(records):
        if not node:
            codebook = Codebook.from_json(stored := json.loads(record["model"]))
            features = {name: index for index, name in enumerate(codebook.schema.features)}
            nothing = [0.0] * (1 if codebook.schema.regression else len(codebook.classes))
        if int(record["node"]) != node:
            raise ValueError(f"node {node} should come here")
        definition, test = json.loads(record["definition"]), LEAF.copy()
        if {"tleaf": False, "fleaf": True}[record["kind"]]:
            test["feature"] = feature = features[definition["feature"]]
            test["left"], test["right"] = int(record["left"]), int(record["right"])
            test["missing_left"] = {"left": 1, "right": 0}[definition["missing"]]
            test["missing_seen"] = definition["missing_seen"]
            if feature in codebook.categories:
                codes = codebook.categories[feature]
                among = [OTHER if text is None else codes[text] for text in definition["among"]]
                bits = np.bincount(np.array(among, int), minlength=max(len(codes), 1)) > 0
                test["subset"], test["codes"] = len(subsets), len(bits)
                subsets += np.packbits(bits, bitorder="little").data
            else:
                test["threshold"] = definition["at_most"]
        elif not 0 < sum(map(abs, definition["counts"] + definition.get("priors", []))) < np.inf:
            raise ValueError("the leaf has no counts")
        tests.append(test)
        counts.append(definition.get("counts", nothing))
        priors.append(definition.get("priors", nothing))
    if not tests:
        raise ValueError("there is no node")
    leaves = np.array(counts, float), np.array(priors, float)
    tree = Tree(np.array(tests, TEST), np.frombuffer(subsets, np.uint8), *leaves)
    check_tree(codebook, tree)
    return Predictor(Codebook.from_json(upgrade_codebook(stored)), tree)
