"""All of a P-HT model except for the shards: how it is described, and how it is stored."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from stormtree.base.packing import digest
from stormtree.data.class_weights import unseen_classes, weights_by_class
from stormtree.data.codebook import Codebook
from stormtree.learners.encoding.encoder import Encoder
from stormtree.learners.encoding.long_tail import Needs
from stormtree.learners.encoding.recoding import Recoding
from stormtree.trees.predictor import Predictor
from stormtree.trees.tree import NONE

from .arrays import MAIN
from .checks import check_arrays, check_window
from .grower import Grower, Learning
from .hoeffding import is_significant
from .recoding import recode
from .row_loop import Batch
from .settings import Settings
from .tree_state import TreeState, new_arrays

_NEEDS = Needs(share=0.001, low_codes=True)


class Trainer:
    """A grower with the codebook that names its classes and columns. PHTBolt holds one."""

    def __init__(self, codebook: Codebook, settings: Settings, arrays: Any = None) -> None:
        self.state = TreeState(arrays or new_arrays(codebook.schema, settings), settings)
        self.codebook, self.grower = codebook, Grower(self.state)
        self.encoder = Encoder(codebook, _NEEDS, settings.memory)

    def learn(self, batch: Batch) -> Learning:
        self._weigh_classes()  # The batch may have brought new ones.
        return self.grower.learn(batch)

    def recode(self, recoding: Recoding) -> None:
        """The shards must follow."""
        recode(self.state, recoding)
        self._weigh_classes()

    def stored_rows(self) -> tuple[np.ndarray, np.ndarray]:
        return self.state.window.view()[:2]

    def retune(self, settings: Settings) -> None:
        self.state.settings = self.state.settings.retuned(settings)
        self._weigh_classes()

    def _weigh_classes(self) -> None:
        self.state.class_weights = weights_by_class(self.state.settings.classweights, self.codebook)

    def events(self, after: int = -1) -> list[dict[str, Any]]:
        """What has happened since that many rows were learned, in the user's words."""
        return [
            {"row": event["row"], "kind": event["kind"], "text": self._describe(**event)}
            for event in self.grower.events
            if event["row"] > after
        ]

    def _describe(self, kind: str, **details: Any) -> str:
        if kind == "drift":
            return f"errors have risen since about row {details['since']:,}"
        if kind == "retuning":
            return f"{details['setting']} is now {details['value']}"
        before, after = details["before"], details["after"]
        if kind == "window":
            change = f"shrank from {before:,} to" if after < before else "has grown to its limit of"
            return f"the window {change} {after:,} rows"
        column = self.codebook.schema.features[details["feature"]]
        place = f"the subtree that tested {column} at depth {details['depth']}"
        place = place if details["depth"] else "the whole tree"
        return f"an alternate replaced {place}; its leaves went from {before:,} to {after:,}"

    def predictor(self) -> Predictor:
        predictor = Predictor.from_growing_tree(self.codebook, self.state.tree, self.state.linear)
        return replace(predictor, strays=self.encoder.classes.strays())

    def fingerprint(self, digests: Iterable[tuple[int, str]]) -> str:
        """A hash of all that was learned, given the `digests` of all shards."""
        codebook, rows = self.codebook, self.state.window.view()
        counts = [hashed for _, hashed in sorted(digests)]
        text = orjson.dumps([codebook.texts(), codebook.class_keys(), counts])
        arrays = [array for _, array in sorted(self.state.arrays.items())]
        window = [*rows.values, rows.labels, rows.weights, *rows.leaves]
        return digest([np.frombuffer(text, np.uint8), *arrays, *window, *codebook.arrays()])

    def summary(self) -> dict[str, Any]:
        state, rows = self.state, self.state.rows
        clock, in_use = state.clock, state.nodes["role"] == MAIN
        summary = {
            "accuracy": int(clock["hits"]) / rows if rows else None,
            "recent_accuracy": float(clock["recent_accuracy"]) if rows else None,
            "leaves": int(np.count_nonzero(state.is_leaf() & in_use)),
            "depth": int(state.nodes["depth"][in_use].max()),
            "alternates": int(np.count_nonzero(state.nodes["alternate"] != NONE)),
            "window": len(state.window),
            "drifts": int(clock["drifts"]),
            "swaps": int(clock["swaps"]),
            **unseen_classes(state.settings.classweights, self.codebook),
            **self.encoder.summary(),
        }
        return summary | ({"unsplit": self._why_unsplit()} if summary["leaves"] == 1 else {})

    def _why_unsplit(self) -> str:
        state = self.state
        best, runner_up = state.clock["root_merits"]
        if np.count_nonzero(state.tree.counts[0]) < 2:
            return "fewer than two classes have been seen"
        if not state.nodes["tried_at"][0]:
            return f"no split is tried until there are over nmin ({state.settings.nmin:,}) rows"
        if not is_significant(best, state.nodes["rows"][0], state.classes, state.bound):
            return "no column says more about the class than chance would"
        return (
            f"the two best columns gain {best:.2g} and {runner_up:.2g} bits, which does not yet "
            "pass the bound; more rows, or a larger delta or tau, would split sooner"
        )

    def to_parts(self) -> dict[str, Any]:
        """All but the window's rows, which are stored apart since they never change."""
        return {
            "codebook": self.codebook.to_json(),
            "encoder": self.encoder.to_parts(),
            "settings": self.state.settings.to_json(),
            "arrays": self.state.arrays,
            "leaves": self.state.window.view().leaves,
            "events": list(self.grower.events),
        }

    @classmethod
    def from_parts(cls, parts: Mapping[str, Any], segments: Iterable[Any]) -> Trainer:
        """`segments` are the window's rows in order, each as `Window.segment` gave them."""
        codebook = Codebook.from_json(parts["codebook"])
        check_arrays(codebook, parts["arrays"])
        trainer = cls(codebook, Settings().changed(parts["settings"]), parts["arrays"])
        trainer.encoder.restore(parts.get("encoder"))
        window = trainer.state.window
        for segment in segments:
            window.append(*segment)
        window.drop(max(len(window) - parts["leaves"].shape[1], 0))
        window.view().leaves[:] = parts["leaves"]
        check_window(trainer.state)
        trainer.grower.events.extend(parts["events"])
        trainer.events()  # This raises if an event is malformed.
        trainer._weigh_classes()
        return trainer
