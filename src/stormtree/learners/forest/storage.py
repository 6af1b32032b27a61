"""A forest as plain parts, and back. Nothing stored reaches a kernel unchecked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from stormtree.base.packing import digest
from stormtree.data.codebook import OTHER, Codebook
from stormtree.data.schema import CATEGORICAL
from stormtree.trees.checks import check_shapes, check_tree
from stormtree.trees.tree import TEST

from .budget import MOST_NODES, buffer_rows
from .buffer import KEPT, Buffer
from .ensemble import MEMBER, Stand, flat_form
from .forest import Forest
from .growing import Order
from .leaves import ANSWER
from .settings import MOST_CANDIDATES, MOST_TREES, Settings
from .state import Memory


def to_parts(forest: Forest) -> dict[str, Any]:
    """Trees that are on order are not stored, since the order decides them."""
    outputs, stand = max(int(forest.clock["outputs"]), 1), forest.stand
    return {
        "codebook": forest.codebook.to_json(),
        "settings": forest.settings.to_json(),
        "ensemble": [stand.members, stand.gains, *stand.packed(outputs)],
        "buffer": forest.buffer.rows(),
        "history": forest.memory.sized(outputs),
        "request": forest.order,
    }


def fingerprint(parts: Mapping[str, Any], codebook: Codebook) -> str:
    """A hash of all that was learned, given `to_parts`."""
    order = [*parts["request"].sample, *parts["request"][1:]] if parts["request"] else []
    numbers = [field for field in order if not isinstance(field, np.ndarray)]
    text = np.frombuffer(orjson.dumps([codebook.texts(), codebook.class_keys(), numbers]), np.uint8)
    ordered = [field for field in order if isinstance(field, np.ndarray)]
    return digest([text, *parts["ensemble"], *parts["buffer"], *parts["history"], *ordered])


def from_parts(parts: Mapping[str, Any]) -> Forest:
    codebook = Codebook.from_json(parts["codebook"])
    forest = Forest(codebook, Settings().changed(parts["settings"]))
    features = len(codebook.schema.features)
    outputs = 1 if codebook.schema.regression else max(len(codebook.classes), 1)
    check_shapes(
        parts["history"], [(array.dtype, array.shape) for array in forest.memory.sized(outputs)]
    )
    forest.memory = Memory(*parts["history"])
    forest.stand = _stand(codebook, outputs, *parts["ensemble"])
    values, kept = parts["buffer"]
    check_shapes([values, kept], [(np.float64, (features, len(kept))), (KEPT, (len(kept),))])
    _check_rows(codebook, outputs, values, kept["target"])
    _require(*(_positive(kept[field]) for field in ("weight", "favour", "priority")))
    forest.buffer = Buffer.of(buffer_rows(forest.settings, features), values, kept)
    forest.make_room(outputs)
    clock = forest.clock
    _require(
        clock["outputs"] == (outputs if clock["rows"] else 0),
        0 <= clock["period_start"] <= clock["rows"] < clock["period_end"] < 2**62,
        0 <= clock["intervals"] <= len(forest.memory.errors),
        clock["alarm"] == 0 <= clock["serials"] < 2**62,
    )
    if parts["request"] is not None:
        forest.order = _order(codebook, outputs, Order.from_list(parts["request"]))
        _require(
            clock["rows"] < clock["join_at"] <= clock["period_end"],
            forest.order.staying <= len(forest.stand.members),
        )
    return forest


def _require(*conditions: Any) -> None:
    if not all(map(np.all, conditions)):
        raise ValueError("its forest points outside itself")


def _positive(numbers: np.ndarray) -> np.ndarray:
    return np.isfinite(numbers) & (numbers > 0)


def _stand(codebook: Codebook, outputs: int, members: np.ndarray, *arrays: np.ndarray) -> Stand:
    check_shapes([members], [(MEMBER, (len(members),))])
    nodes, sizes = members["nodes"], members["bytes"]
    _require(
        1 <= len(members) <= MOST_TREES, nodes >= 1, nodes <= MOST_NODES, sizes >= 0, sizes < 2**21
    )
    expected: list[tuple[Any, tuple[int, ...]]] = [
        (np.float64, (len(members), len(codebook.schema.features))),
        (TEST, (nodes.sum(),)),
        (np.uint8, (sizes.sum(),)),
        (np.float64, (nodes.sum(), ANSWER + outputs)),
    ]
    check_shapes(arrays, expected)
    stand, regression = Stand.unpacked(members, *arrays), codebook.schema.regression
    width = ANSWER + (1 if regression else len(codebook.classes))
    for slot in range(len(members)):
        tests, subsets, leaves = stand.tree(slot)
        alone = members[slot : slot + 1], tests.copy(), subsets, leaves[:, :width]
        check_tree(codebook, flat_form(*alone, regression)[0])
    return stand


def _check_rows(codebook: Codebook, outputs: int, values: np.ndarray, targets: np.ndarray) -> None:
    codes = values[[feature for feature in codebook.schema.categorical if feature < len(values)]]
    _require(np.isnan(codes) | np.isin(codes, np.arange(OTHER + 1)), np.isfinite(targets))
    _require(codebook.schema.regression or np.isin(targets, np.arange(outputs)))


def _order(codebook: Codebook, outputs: int, order: Order) -> Order:
    sample, schema = order.sample, codebook.schema
    features, rows = len(sample.odds), len(sample.targets)
    arrays = (*sample[:4], order.weights, order.hard, order.usable)
    by_row: list[tuple[Any, tuple[int, ...]]] = [
        (kind, (rows,)) for kind in (float, float, bool, bool)
    ]
    check_shapes(
        arrays,
        [
            (float, (features, rows)),
            by_row[0],
            (bool, (features,)),
            (float, (features,)),
            *by_row[1:],
        ],
    )
    for record in (sample, order):
        kinds = type(record).__annotations__.values()
        _require(
            [
                type(field) is kind
                for field, kind in zip(record, kinds, strict=True)
                if kind in (int, float, bool)
            ]
        )
    _require(
        sample.categorical.tolist() == [kind == CATEGORICAL for kind in schema.kinds[:features]],
        sample.regression == schema.regression,
        1 <= order.outputs <= outputs,
        3 <= order.most_nodes <= MOST_NODES,
        0 <= order.wanted <= order.trees <= MOST_TREES,
        order.trees > 0 and order.wanted <= order.candidates <= MOST_CANDIDATES * order.wanted,
        all(0 <= number < 2**62 for number in order if type(number) is int),
        order.usable.any() and _positive(order.weights),
    )
    _check_rows(codebook, order.outputs, sample.values, sample.targets)
    return order
