"""The join by id, against a plain dict that is never saved."""

import random
from collections import Counter
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stormtree.base.packing import pack, unpack
from stormtree.data.message_columns import ByteStrings
from stormtree.jobs.serving import waiting as module
from stormtree.jobs.serving.segments import LABEL, ROW, Entries
from stormtree.jobs.serving.waiting import Waiting

NO_BOUND = 10**12


class Shelf(dict):
    """Chunks as a commit leaves them: only those that it names."""

    names = map(str, count())

    def write(self, value):
        self[name := next(self.names)] = pack(value)
        return name

    def save(self, waiting):
        saved = waiting.save(self.write)
        for name in self.keys() - dict(saved).keys():
            del self[name]
        return saved

    def reopened(self, waiting):
        saved, fresh = self.save(waiting), Waiting(waiting.counts)
        fresh.load(saved, lambda name: unpack(self[name]))
        return fresh


def keys(ids):
    return ByteStrings.of_texts([f"é{i}" + "\n" * (i == 3) for i in ids])


def rows(waiting, ids, now=0, size=0):
    texts = [b"row %d" % i + random.Random(i).randbytes(size) for i in ids]
    return waiting.add(Entries.of(keys(ids), ROW, ByteStrings.of(texts)), now)


def labels(waiting, ids, now=0):
    texts = [b"=%d" % i for i in ids]
    return waiting.add(Entries.of(keys(ids), LABEL, ByteStrings.of(texts)), now)


def test_labels_may_come_in_any_order_twice_early_or_never():
    waiting = Waiting({})
    rows(waiting, [1, 2, 3])
    assert labels(waiting, [3, 1, 1, 9, 4]) == [(b"row 3", b"=3"), (b"row 1", b"=1")]
    assert rows(waiting, [4, 3], now=5) == [(b"row 4", b"=4")]
    waiting.expire(1, NO_BOUND, NO_BOUND)
    assert +waiting.counts == {
        "rows_joined": 3,
        "rows_repeated": 1,
        "labels_repeated": 1,
        "rows_expired": 1,
        "labels_expired": 1,
    }
    assert waiting.size == 0


steps = st.one_of(
    st.tuples(st.sampled_from(["rows", "labels"]), st.lists(st.integers(0, 25), max_size=8)),
    st.tuples(st.sampled_from(["save", "restart"]), st.none()),
    st.tuples(st.just("expire"), st.tuples(st.integers(1, 30), st.integers(1, 20))),
)


@settings(max_examples=120)
@given(st.lists(steps, min_size=20, max_size=60), st.sampled_from([500, 3_000, 10**6]))
def test_saves_and_restarts_at_any_moment_change_nothing(script, segment_bytes):
    waiting, shelf, held, counts = Waiting({}), Shelf(), {}, Counter()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_SEGMENT_BYTES", segment_bytes)
        for now, (action, argument) in enumerate(script):
            if action == "save":
                shelf.save(waiting)
            elif action == "restart":
                size, waiting = waiting.size, shelf.reopened(waiting)
                assert waiting.size == size
            elif action == "expire":
                age, most = argument
                waiting.expire(now - age, most, NO_BOUND)
                for key, (kind, came) in list(held.items()):
                    if came <= now - age or sum(k != "done" for k, _ in held.values()) > most:
                        counts[f"{kind}_expired"] += kind != "done"
                        del held[key]
            else:
                expected = []
                for key in argument:
                    if key not in held:
                        held[key] = action, now
                    elif held[key][0] in (action, "done"):
                        counts[f"{action}_repeated"] += 1
                    else:
                        held[key] = "done", held[key][1]
                        expected.append((b"row %d" % key, b"=%d" % key))
                counts["rows_joined"] += len(expected)
                assert (rows if action == "rows" else labels)(waiting, argument, now) == expected
            live = Counter(f"{kind}_waiting" for kind, _ in held.values() if kind != "done")
            assert +waiting.counts == counts + live


def test_memory_and_what_is_stored_stay_bounded():
    waiting, shelf = Waiting({}), Shelf()
    for second in range(2_000):
        rows(waiting, range(10 * second, 10 * second + 10), second, size=1_000)
        waiting.expire(-1, NO_BOUND, 1 << 20)
        shelf.save(waiting)
        assert waiting.size <= 1 << 20
        assert len(shelf) <= 15
        assert sum(map(len, shelf.values())) < 2 << 20
    assert waiting.counts["rows_waiting"] + waiting.counts["rows_expired"] == 20_000
    assert len(labels(waiting, range(20_000))) == 20_000 - waiting.counts["rows_expired"] > 800


def test_joined_rows_leave_the_store():
    waiting, shelf = Waiting({}), Shelf()
    rows(waiting, range(1_000), size=1_000)
    shelf.save(waiting)
    labels(waiting, range(1_000))
    for _ in range(3):
        shelf.save(waiting)
    assert sum(map(len, shelf.values())) < 50_000
