"""A forest as plain parts, and back. Stored indices are checked, since kernels check none."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from stormtree.base.packing import digest
from stormtree.data.codebook import OTHER, Codebook
from stormtree.data.schema import CATEGORICAL
from stormtree.trees.checks import check_shapes, check_tree
from stormtree.trees.tree import TEST

from .budget import MAX_NODES
from .buffer import RECORD
from .ensemble import MEMBER, Ensemble, flat_form
from .forest import Forest
from .growing import GrowRequest
from .history import History
from .leaves import ANSWER
from .settings import MAX_CANDIDATES, MAX_TREES


def to_parts(forest: Forest) -> dict[str, Any]:
    """Trees that are still growing are not stored, since the request decides them."""
    outputs, trees = max(int(forest.clock["outputs"]), 1), forest.ensemble
    return {
        "codebook": forest.codebook.to_json(),
        "encoder": forest.encoder.to_parts(),
        "settings": forest.settings.to_json(),
        "ensemble": [trees.members, trees.gains, *trees.packed(outputs)],
        "buffer": forest.buffer.rows(),
        "history": forest.history.resized(outputs),
        "request": forest.request,
    }


def fingerprint(parts: Mapping[str, Any], codebook: Codebook) -> str:
    fields = [*parts["request"].sample, *parts["request"][1:]] if parts["request"] else []
    numbers = [field for field in fields if not isinstance(field, np.ndarray)]
    arrays = [field for field in fields if isinstance(field, np.ndarray)]
    text = np.frombuffer(orjson.dumps([codebook.texts(), codebook.class_keys(), numbers]), np.uint8)
    arrays += codebook.arrays()
    return digest([text, *parts["ensemble"], *parts["buffer"], *parts["history"], *arrays])


def restore(forest: Forest, parts: Mapping[str, Any]) -> None:
    """Fill a new forest, which already has the stored codebook and settings."""
    codebook, features = forest.codebook, len(forest.codebook.schema.features)
    outputs = 1 if forest.regression else max(len(codebook.classes), 1)
    expected = [(array.dtype, array.shape) for array in forest.history.resized(outputs)]
    check_shapes(parts["history"], expected)
    forest.history = History(*parts["history"])
    forest.encoder.restore(parts.get("encoder"))
    forest.ensemble = _ensemble(codebook, outputs, *parts["ensemble"])
    values, records = parts["buffer"]
    check_shapes([values, records], [(float, (features, len(records))), (RECORD, (len(records),))])
    _check_rows(codebook, outputs, values, records["target"])
    _require(*(_positive(records[field]) for field in ("weight", "bias", "priority")))
    forest.fill_buffer(values, records)
    forest.reserve_outputs(outputs)
    clock = forest.clock
    _require(
        clock["outputs"] == (outputs if clock["rows"] else 0),
        0 <= clock["period_start"] <= clock["rows"] < clock["period_end"] < 2**62,
        0 <= clock["intervals"] <= len(forest.history.errors),
        clock["alarm"] == 0 <= clock["serials"] < 2**62,
        0 <= clock["periods"] < 2**62,
    )
    serials, next_serial = forest.ensemble.members["serial"], clock["serials"]
    if parts["request"] is not None:
        forest.request = GrowRequest.from_list(parts["request"])
        _check_request(codebook, outputs, forest.request)
        _require(clock["rows"] < clock["join_at"] <= clock["period_end"])
        _require(forest.request.staying <= len(serials))
        next_serial -= forest.request.candidates
        _require(forest.request.first_serial == next_serial)
    # Shards tell trees apart by serial. A shared one would give a tree another's leaves.
    _require(len(np.unique(serials)) == len(serials), serials < next_serial)


def _require(*conditions: Any) -> None:
    if not all(map(np.all, conditions)):
        raise ValueError("its forest points outside itself")


def _positive(numbers: np.ndarray) -> np.ndarray:
    return np.isfinite(numbers) & (numbers > 0)


def _ensemble(codebook: Codebook, outputs: int, members: np.ndarray, *arrays: Any) -> Ensemble:
    check_shapes([members], [(MEMBER, (len(members),))])
    nodes, sizes, schema = members["nodes"], members["bytes"], codebook.schema
    _require(
        1 <= len(members) <= MAX_TREES, nodes > 0, nodes <= MAX_NODES, sizes >= 0, sizes < 2**21
    )
    expected: list[Any] = [
        (float, (len(members), len(schema.features))),
        (TEST, (nodes.sum(),)),
        (np.uint8, (sizes.sum(),)),
        (float, (nodes.sum(), ANSWER + outputs)),
    ]
    check_shapes(arrays, expected)
    ensemble = Ensemble.unpacked(members, *arrays)
    width = ANSWER + (1 if schema.regression else len(codebook.classes))
    for slot in range(len(members)):
        tests, subsets, leaves = ensemble.tree(slot)
        tree = tests.copy(), subsets, leaves[:, :width]
        check_tree(codebook, flat_form(members[slot : slot + 1], tree, schema.regression)[0])
    return ensemble


def _check_rows(codebook: Codebook, outputs: int, values: np.ndarray, targets: np.ndarray) -> None:
    codes = values[[feature for feature in codebook.schema.categorical if feature < len(values)]]
    _require(np.isnan(codes) | np.isin(codes, np.arange(OTHER + 1)), np.isfinite(targets))
    _require(codebook.schema.regression or np.isin(targets, np.arange(outputs)))


def _check_request(codebook: Codebook, outputs: int, request: GrowRequest) -> None:
    sample, schema = request.sample, codebook.schema
    features, rows = len(sample.cdf), len(sample.targets)
    check_shapes([sample.values], [(float, (features, rows))])
    check_shapes([sample.categorical, sample.cdf], [(bool, (features,)), (float, (features,))])
    check_shapes([sample.targets, request.weights], [(float, (rows,))] * 2)
    check_shapes([request.hard, request.usable], [(bool, (rows,))] * 2)
    for record in (sample, request):
        for field, kind in zip(record, type(record).__annotations__.values(), strict=True):
            _require(type(field) is kind or kind not in (int, float, bool))
    _require(
        sample.categorical.tolist() == [kind == CATEGORICAL for kind in schema.kinds[:features]],
        sample.regression == schema.regression,
        1 <= request.outputs <= outputs,
        3 <= request.max_nodes <= MAX_NODES,
        max(request.joining, 1) <= request.trees <= MAX_TREES,
        request.joining <= request.candidates <= MAX_CANDIDATES * request.joining,
        all(0 <= number < 2**62 for number in request if type(number) is int),
        request.usable.any() and _positive(request.weights),
    )
    _check_rows(codebook, request.outputs, sample.values, sample.targets)
