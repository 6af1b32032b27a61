"""The grower with its codebook: all of a P-HT model but the shards, and how it is stored."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import orjson

from stormtree.base.packing import digest
from stormtree.data.class_weights import unseen_classes, weights_by_class
from stormtree.data.codebook import Codebook
from stormtree.data.schema import Schema
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import NONE

from .arrays import MAIN
from .checks import check_arrays, check_window
from .decide import beyond_chance
from .grower import Grower, Learning
from .settings import Settings
from .tree_state import TreeState


class Trainer:
    def __init__(self, schema: Schema, settings: Settings) -> None:
        self.codebook = Codebook(schema)
        self.grower = Grower(len(schema.features), schema.categorical, settings)

    def learn(self, *arguments: Any) -> Learning:
        """`Grower.learn`, with a weight for each class that has a code by now."""
        self._weigh()
        return self.grower.learn(*arguments)

    def retune(self, settings: Settings) -> None:
        self.grower.settings = self.grower.settings.retuned(settings)
        self._weigh()

    def _weigh(self) -> None:
        grower = self.grower
        grower.class_weights = weights_by_class(grower.settings.classweights, self.codebook)

    def events(self, after: int = -1) -> list[dict[str, Any]]:
        """What has happened since that many rows were learned, in the user's words."""
        return [
            {"row": event["row"], "kind": event["kind"], "text": self._words(**event)}
            for event in self.grower.events
            if event["row"] > after
        ]

    def _words(self, kind: str, **facts: Any) -> str:
        if kind == "drift":
            return f"errors have risen since about row {facts['since']:,}"
        if kind == "retuning":
            return f"{facts['setting']} is now {facts['value']}"
        before, after = facts["before"], facts["after"]
        if kind == "window":
            change = f"shrank from {before:,} to" if after < before else "has grown to its limit of"
            return f"the window {change} {after:,} rows"
        column = self.codebook.schema.features[facts["feature"]]
        place = f"the subtree that tested {column} at depth {facts['depth']}"
        place = place if facts["depth"] else "the whole tree"
        return f"an alternate replaced {place}; its leaves went from {before:,} to {after:,}"

    def predictor(self) -> Predictor:
        state = self.grower.state
        return Predictor.cut_from(self.codebook, state.tree, state.linear)

    def fingerprint(self, attribute_digests: Iterable[str]) -> str:
        """A hash of all that was learned, given `Shard.digest` of each attribute in turn."""
        codebook, held = self.codebook, self.grower.window.view()
        text = orjson.dumps([codebook.texts(), codebook.class_keys(), list(attribute_digests)])
        arrays = [array for _, array in sorted(self.grower.state.arrays.items())]
        window = [*held.values, held.labels, held.weights, *held.leaves]
        return digest([np.frombuffer(text, np.uint8), *arrays, *window])

    def summary(self) -> dict[str, Any]:
        state, rows = self.grower.state, self.grower.rows
        clock, in_use = state.clock, state.nodes["lane"] == MAIN
        summary = {
            "accuracy": int(clock["hits"]) / rows if rows else None,
            "recent_accuracy": float(clock["recent_accuracy"]) if rows else None,
            "leaves": int(np.count_nonzero(state.is_leaf() & in_use)),
            "depth": int(state.nodes["depth"][in_use].max()),
            "alternates": int(np.count_nonzero(state.nodes["alternate"] != NONE)),
            "window": len(self.grower.window),
            "drifts": int(clock["drifts"]),
            "swaps": int(clock["swaps"]),
            **unseen_classes(self.grower.settings.classweights, self.codebook),
        }
        return summary | ({"unsplit": self._why_unsplit()} if summary["leaves"] == 1 else {})

    def _why_unsplit(self) -> str:
        state = self.grower.state
        best, runner_up = state.clock["root_merits"]
        if np.count_nonzero(state.tree.counts[0]) < 2:
            return "fewer than two classes have been seen"
        if not state.nodes["tried_at"][0]:
            return (
                f"no split is tried until there are over nmin ({self.grower.settings.nmin:,}) rows"
            )
        if not beyond_chance(best, state.nodes["rows"][0], state.classes, self.grower.bound):
            return "no column says more about the class than chance would"
        return (
            f"the two best columns gain {best:.2g} and {runner_up:.2g} bits, which does not yet "
            "pass the bound; more rows, or a larger delta or tau, would split sooner"
        )

    def to_parts(self) -> dict[str, Any]:
        """All but the window's rows, which are stored apart since they never change."""
        return {
            "codebook": self.codebook.to_json(),
            "settings": self.grower.settings.to_json(),
            "arrays": self.grower.state.arrays,
            "leaves": self.grower.window.view().leaves,
            "events": list(self.grower.events),
        }

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], segments: Iterable[Any]) -> Trainer:
        """`segments` are the window's rows in order, each as `Window.segment` gave them."""
        codebook = Codebook.from_json(parts["codebook"])
        trainer = cls(codebook.schema, Settings().changed(parts["settings"]))
        trainer.codebook = codebook
        check_arrays(codebook, parts["arrays"])
        state = trainer.grower.state = TreeState(parts["arrays"])
        window = trainer.grower.window
        for segment in segments:
            window.append(*segment)
        window.drop(max(len(window) - parts["leaves"].shape[1], 0))
        window.view().leaves[:] = parts["leaves"]
        check_window(state, window)
        trainer.grower.events.extend(parts["events"])
        trainer._weigh()
        return trainer
