"""A column with many categories. Those that are frequent now have codes, and the rest groups."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stormtree.data.codebook import OTHER, Codebook
from stormtree.data.hashed_codes import WAYS, HashedCodes, canonical, keys_of
from stormtree.trees.checks import check_shapes

from .recoding import ColumnChange, new_codes
from .target_statistics import (
    CLASS_LEVELS,
    ENTRY,
    FIRST_GROUP,
    NEW,
    NUMBER_LEVELS,
    STATE,
    Table,
    age,
    learn_column,
    mark_codes,
)

SLOT_BYTES = ENTRY.itemsize + 6
_FIRST_SLOTS = 4_096
# At each review. These halve `recent` in about 65,000 rows, and `rows` in about 500,000.
_FAST_FADE, _SLOW_FADE = 0.84, 0.977
# A category that came once is forgotten after about 650,000 rows.
_FORGOTTEN = 2.0**-10
# With fewer rows than this, its group says more about a category than a code of its own would.
_FREQUENT_ROWS = 128
# A table grows only if this share of the rows finds its category there. Ids never do.
_KNOWN_SHARE = 0.002
_NO_KEYS, _NO_CODES, _FIRST_INDEX = np.zeros(0, np.uint32), np.zeros(0), np.zeros(1, np.intp)


class Needs(NamedTuple):
    """What suits a learner."""

    share: float  # of the rows, from which a category is worth a code of its own
    low_codes: bool  # whether a high code costs it memory, so that new categories avoid OTHER


class LongTail:
    def __init__(self, codebook: Codebook, feature: int, needs: Needs) -> None:
        self._codebook, self._feature, (self._share, self._low_codes) = codebook, feature, needs
        self._regression = codebook.schema.regression
        self._levels = NUMBER_LEVELS if self._regression else CLASS_LEVELS
        self._nominees: set[str] = set()
        self._reviewed_rows = self._named = 0
        self._one_row = np.zeros(1, np.uint32), np.zeros(1), np.zeros(1)

    def start(self) -> None:
        """Take over a column in which each category so far has a code."""
        names = self._names
        state, taken = np.zeros(1, STATE), np.arange(OTHER) < len(names)
        state["step"], state["frequent"] = 1, _FREQUENT_ROWS
        entries = np.zeros(len(names), ENTRY)
        entries["classes"], entries["own"] = -1, 1
        keys, first = np.unique(keys_of(list(names)), return_index=True)
        by_key = keys, first.astype(np.uint16), entries[first]
        group_codes = np.array([OTHER, -1], np.int16)
        self._use(Table(*by_key, state, np.zeros(0), group_codes, taken))
        self._resize(max(_FIRST_SLOTS, 4 << len(names).bit_length()))
        self._fit_classes()
        self._leave_other()

    @property
    def slots(self) -> int:
        return self._table.keys.size

    def learn(
        self,
        keys: np.ndarray,
        targets: np.ndarray,
        codes: np.ndarray,
        texts: Sequence[Any],
        indices: np.ndarray,
        asked_keys: np.ndarray = _NO_KEYS,
        asked_codes: np.ndarray = _NO_CODES,
    ) -> None:
        """See `learn_column`. A row's category is the text at its index."""
        self._fit_classes()
        table, frequent = self._table, np.empty(len(keys), np.int64)
        asked = asked_keys, asked_codes
        if found := learn_column(table, self._regression, keys, targets, codes, *asked, frequent):
            _, first = np.unique(keys[frequent[:found]], return_index=True)
            self._nominees.update(canonical(texts[at]) for at in indices[frequent[first]].tolist())
        if self._groups_with_codes.item() != self._named:
            self._name_groups()

    def learn_one(self, key: int, target: float, text: str | None) -> float:
        keys, targets, codes = self._one_row
        keys[0], targets[0] = key, target
        self.learn(keys, targets, codes, (text,), _FIRST_INDEX)
        return codes.item()

    def review(self, stored: Callable[[], np.ndarray], spare_slots: int) -> ColumnChange | None:
        """Move codes to where the rows are. `stored` gives the values of the learner's rows."""
        self._age(spare_slots)
        table, state = self._table, self._table.state[0]
        recent, own = table.entries["recent"], table.entries["own"]
        holders = np.nonzero(own)
        rare = (
            recent[holders] + 3 * np.sqrt(recent[holders]) + 3 < self._share * state["recent"] / 2
        )
        demoted = holders[0][rare], holders[1][rare]
        own[demoted], table.codes[demoted] = 0, table.group_codes[NEW]

        used = np.zeros(OTHER + 1, bool)
        used[table.codes[holders]] = used[table.group_codes[table.group_codes >= 0]] = True
        for text in [text for text, code in self._names.items() if not used[code]]:
            del self._names[text]
        if self._nominees or (table.taken & ~used[:OTHER]).any():
            mark_codes(stored()[self._feature], used)
        freed = np.flatnonzero(table.taken & ~used[:OTHER])
        table.taken[freed] = False
        self._leave_other()
        promoted, groups = self._promote()
        state["frequent"] = max(_FREQUENT_ROWS, self._share * state["recent"])
        if not len(freed) and not len(promoted):
            return None
        used[:OTHER], unknown = table.taken, int(table.group_codes[NEW])
        codes = max(int(np.flatnonzero(used)[-1]), unknown) + 1
        return ColumnChange(self._feature, codes, unknown, freed, promoted, groups)

    def keep_classes(self, kept: np.ndarray) -> None:
        """Drop the other classes' groups. A later review frees their codes."""
        self._fit_classes()
        table = self._table
        classes = table.entries["classes"]
        classes[:] = np.where(classes < 0, -1, new_codes(kept).take(classes, mode="clip"))
        by_class = table.group_codes[FIRST_GROUP:].reshape(-1, len(self._levels))
        dropped = np.delete(by_class, kept, axis=0)
        table.codes[np.isin(table.codes, dropped)] = table.group_codes[NEW]
        table.state["groups"] -= np.count_nonzero(dropped >= 0)
        self._named = table.state[0]["groups"]
        group_codes = np.concatenate([table.group_codes[:FIRST_GROUP], by_class[kept].ravel()])
        self._use(table._replace(class_rows=table.class_rows[kept], group_codes=group_codes))

    def to_parts(self) -> dict[str, Any]:
        """The keys and their codes are stored with the codebook."""
        self._fit_classes()
        parts = {"table": self._table[2:], "nominees": sorted(self._nominees)}
        return parts | {"reviewed_rows": self._reviewed_rows}

    def restore(self, parts: Mapping[str, Any]) -> None:
        hashed, classes = self._codebook.hashed[self._feature], len(self._codebook.classes)
        table = Table(hashed.keys, hashed.codes, *parts["table"])
        expected = [
            (ENTRY, hashed.keys.shape),
            (STATE, (1,)),
            (np.float64, (classes,)),
            (np.int16, (self._groups(),)),
            (bool, (OTHER,)),
        ]
        check_shapes(table[2:], expected)
        if not (
            table.entries["classes"].max() < max(classes, 1)
            and 0 <= table.group_codes[NEW] <= table.group_codes.max() <= OTHER
            and 0 <= table.state[0]["rows"] < 2**62
        ):
            raise ValueError("its statistics of categories point outside themselves")
        self._use(table)
        self._nominees, self._named = set(map(str, parts["nominees"])), table.state[0]["groups"]
        self._reviewed_rows = int(parts["reviewed_rows"])

    @property
    def _names(self) -> dict[str, int]:
        return self._codebook.categories[self._feature]

    def _use(self, table: Table) -> None:
        """The codebook shares the arrays, so it answers by all that has been counted."""
        self._table, unknown = table, int(table.group_codes[NEW])
        self._groups_with_codes = table.state["groups"]
        self._codebook.hashed[self._feature] = HashedCodes(table.keys, table.codes, unknown)

    def _groups(self) -> int:
        sides = 2 if self._regression else len(self._codebook.classes)
        return FIRST_GROUP + sides * len(self._levels)

    def _fit_classes(self) -> None:
        table = self._table
        if (more := self._groups() - len(table.group_codes)) > 0:
            group_codes = np.pad(table.group_codes, (0, more), constant_values=-1)
            class_rows = np.pad(table.class_rows, (0, len(self._codebook.classes)))
            class_rows = class_rows[: len(self._codebook.classes)]
            self._use(table._replace(class_rows=class_rows, group_codes=group_codes))

    def _name_groups(self) -> None:
        names, codes = self._names, self._table.group_codes
        named = {*names.values(), OTHER}
        for group in sorted(np.flatnonzero(codes >= 0).tolist(), key=codes.__getitem__):
            if codes[group] not in named:
                name = self._group_name(group)
                while name in names:
                    name += "'"
                names[name] = int(codes[group])
        self._named = self._table.state[0]["groups"]

    def _group_name(self, group: int) -> str:
        if group < FIRST_GROUP:
            return "(new ones)" if group == NEW else "(rare ones, as usual)"
        side, level = divmod(group - FIRST_GROUP, len(self._levels))
        if self._regression:
            return f"(rare ones, {self._levels[level]:g} sd {'above' if side else 'below'})"
        return f"(rare ones, {self._levels[level]:.0%} towards {self._codebook.classes[side]})"

    def _age(self, spare_slots: int) -> None:
        table, state = self._table, self._table.state[0]
        entries = age(table, _FAST_FADE, _SLOW_FADE, _FORGOTTEN)
        table.class_rows[:] /= state["step"]
        state["mass"], state["step"] = state["mass"] / state["step"], 1
        state["recent"] *= _FAST_FADE
        useful = state["known"] > _KNOWN_SHARE * (state["rows"] - self._reviewed_rows)
        state["known"], self._reviewed_rows = 0, int(state["rows"])
        for factor, full in ((4, 0.9), (2, 0.5)):
            if useful and entries > full * self.slots and (factor - 1) * self.slots <= spare_slots:
                return self._resize(factor * self.slots)
        if entries < self.slots / 8 and self.slots > _FIRST_SLOTS:
            self._resize(self.slots // 2)
        return None

    def _resize(self, slots: int) -> None:
        """If a bucket overflows, its rarest categories go."""
        held = self._table.keys != 0
        arrays = keys, _, entries = [array[held] for array in self._table[:3]]
        buckets = keys % (slots // WAYS)
        order = np.lexsort((keys, -entries["recent"], -entries["own"], buckets))
        buckets = buckets[order]
        ways = np.arange(len(order)) - np.searchsorted(buckets, buckets)
        fit, resized = ways < WAYS, [np.zeros((slots // WAYS, WAYS), old.dtype) for old in arrays]
        for old, new in zip(arrays, resized, strict=True):
            new[buckets[fit], ways[fit]] = old[order[fit]]
        self._use(Table(*resized, *self._table[3:]))  # type: ignore[call-arg]

    def _leave_other(self) -> None:
        """Give new categories a low code, as soon as one is free."""
        table = self._table
        lowest = int(table.taken.argmin())
        if self._low_codes and table.group_codes[NEW] == OTHER and not table.taken[lowest]:
            table.taken[lowest], table.group_codes[NEW] = True, lowest
            table.codes[table.codes == OTHER] = lowest
            self._use(table)
            self._name_groups()

    def _promote(self) -> Sequence[np.ndarray]:
        """Give the nominees codes, the most frequent first. Returns those, and their old ones."""
        table, names = self._table, self._names
        texts, self._nominees = sorted(self._nominees - names.keys()), set()
        buckets, ways = self._codebook.hashed[self._feature].places(keys_of(texts))
        order = np.argsort(-table.entries["recent"][buckets, ways], kind="stable")
        free, changes = np.flatnonzero(~table.taken).tolist()[::-1], []
        for at in order.tolist():
            place = buckets[at], ways[at]
            if free and ways[at] >= 0 and not table.entries[place]["own"]:
                changes.append((code := free.pop(), table.codes[place]))
                names[texts[at]] = table.codes[place] = code
                table.taken[code], table.entries[place]["own"] = True, 1
        return list(np.array(changes, np.int64).reshape(-1, 2).T.copy())
