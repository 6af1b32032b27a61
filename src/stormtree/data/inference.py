"""A file's schema, from its first rows and the user's choices."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from stormtree.base.errors import StormtreeError

from . import kinds
from .cells import is_no_value, number
from .files import DataFile
from .formats import Delimited
from .matching import own_name
from .profile import Profile
from .schema import CATEGORICAL, DATE, NUMERIC, UNKNOWN_TYPE, Schema, usual_id

MAX_NUMBERED_CLASSES = 100


def infer_schema(
    file: DataFile,
    target: str | None = None,
    id_column: str | None = None,
    ignore: Sequence[str] = (),
    types: Mapping[str, str] = {},
    can_regress: bool = False,
) -> Schema:
    if set(types.values()) - {NUMERIC, CATEGORICAL, DATE}:
        raise StormtreeError(UNKNOWN_TYPE)
    reader = file.reader
    if isinstance(reader, Delimited):
        reader.refuse_unclear_header()
    names = list(reader.all_names())
    target = reader.target if target is None else target
    own = partial(own_name, names=names, file=file.name)
    target, id_column = (None if name is None else own(name) for name in (target, id_column))
    ignore, types = list(map(own, ignore)), {own(name): kind for name, kind in types.items()}
    id_column = id_column or usual_id(names)
    profile = file.profile([name for name in names if name not in (id_column, *ignore)])
    if not profile.has_rows or not names:
        raise StormtreeError(f"{file.name} has no rows")
    while names[1:] and names[-1] in reader.unnamed - {target} and not profile.samples[names[-1]]:
        names.pop()  # Each row ends with a separator.
    ignored = [*ignore, *(n for n in _unlearnable(names, profile) if n not in (*types, target))]
    if target is None:
        target = _last_column(file, profile, [name for name in names if name != id_column] or names)
    left_out = {target, id_column, *ignored}
    found = {name: profile.kind(name, types.get(name)) for name in names if name not in left_out}
    if not found:
        raise StormtreeError(f"{file.name} has no column to learn from besides {target!r}")
    _refuse_unclear_words(file, profile, found, types)
    guessed = [name for name, kind in found.items() if kind == NUMERIC and name not in types]
    file.guessed_whole = set(filter(profile.is_whole, guessed))
    regression = can_regress and (
        types[target] == NUMERIC if target in types else _is_quantity(file, profile, target)
    )
    schema = Schema((), (), target, id_column, tuple(ignored), tuple(names), regression)
    texts = [name for name in found if found[name] == CATEGORICAL] + [target] * (not regression)
    return replace(schema.with_columns(found), verbatim=frozenset(reader.verbatim & set(texts)))


def _last_column(file: DataFile, profile: Profile, names: list[str]) -> str:
    known = set(names)
    last = next((name for name in reversed(file.reader.names) if name in known), names[-1])
    most = max(map(len, profile.samples.values()), default=0)
    is_rare = len(profile.samples.get(last, [])) < most / 10
    if file.is_json and is_rare and last not in file.reader.declared:
        raise StormtreeError(
            f"{file.name}: the first object ends with {last!r}, which few others have. "
            "Give --target COLUMN"
        )
    return last


def _unlearnable(names: list[str], profile: Profile) -> list[str]:
    """The row numbers that pandas and R write, lists, and objects that are sometimes null."""
    parents = {name[:at] for name in names for at, letter in enumerate(name) if letter == "."}
    return [
        name
        for name in names
        if name in profile.wanted
        if not name
        or set(map(type, profile.samples[name])) == {list}
        or (name in parents and not profile.samples[name])
    ]


def _is_quantity(file: DataFile, profile: Profile, name: str) -> bool:
    """Is the target a number to predict? Classes may be numbers too, but few and whole."""
    if file.reader.declared.get(name, NUMERIC) != NUMERIC or name not in profile.samples:
        return False
    if kinds.kind_of_text(cells := profile.plain_cells(name)) != NUMERIC:
        return False
    distinct = {number(cell) for cell in cells if kinds.looks_numeric(cell)}
    return len(distinct) > MAX_NUMBERED_CLASSES or not all(map(float.is_integer, distinct))


def _refuse_unclear_words(
    file: DataFile, profile: Profile, found: dict[str, str], chosen: Mapping[str, str]
) -> None:
    """A word such as None that marks missing numbers may mark missing categories too."""

    def words_in(name: str) -> set[str]:
        cells = {cell for cell in profile.samples[name] if isinstance(cell, str)}
        return {cell.strip() for cell in cells if is_no_value(cell)}

    @cache  # Most files never need it, and it is slow on a wide one.
    def gaps() -> set[str]:
        return set().union(*(words_in(name) for name in names if found[name] != CATEGORICAL))

    names = [name for name in found if name not in file.reader.declared]
    for name in names:
        words = words_in(name) if found[name] == CATEGORICAL and name not in chosen else set()
        if both := words and words & gaps():
            raise StormtreeError(
                f"{file.name}: {min(both)!r} in column {name!r} may be a category or, as in other "
                f"columns, a missing value. Give --type {name}={CATEGORICAL} or "
                f"--read missing={shlex.quote(min(both))}"
            )
