"""A file's schema, from its first rows and the user's choices."""

import shlex
from collections.abc import Mapping, Sequence
from functools import cache

from stormtree.base.errors import StormtreeError
from stormtree.data.formats.delimited import Delimited

from . import kinds
from .cells import is_no_value, number
from .files import DataFile
from .schema import CATEGORICAL, DATE, NUMERIC, Schema, usual_id
from .survey import Survey

MOST_NUMBERED_CLASSES = 100


def infer_schema(
    file: DataFile,
    target: str | None = None,
    id_column: str | None = None,
    ignore: Sequence[str] = (),
    types: Mapping[str, str] = {},
    can_regress: bool = False,
) -> Schema:
    if set(types.values()) - {NUMERIC, CATEGORICAL, DATE}:
        raise StormtreeError(f"a column's type is {NUMERIC}, {CATEGORICAL} or {DATE}")
    reader = file.reader
    if isinstance(reader, Delimited):
        reader.refuse_doubtful_header()
    names = list(reader.all_names())
    for name in (target, id_column, *ignore, *types):
        if name is not None and name not in names:
            listed = ", ".join(names if len(names) <= 50 else [*names[:49], "...", names[-1]])
            raise StormtreeError(f"{file.name} has no column {name!r}; it has {listed}")
    id_column = id_column or usual_id(names)
    survey = file.survey([name for name in names if name not in (id_column, *ignore)])
    if not survey.has_rows or not names:
        raise StormtreeError(f"{file.name} has no rows")
    if isinstance(reader, Delimited):
        while (
            names[1:] and names[-1] in reader.unnamed - {target} and not survey.samples[names[-1]]
        ):
            names.pop()  # a separator at the end of each row
    ignored = [*ignore, *(n for n in _unlearnable(names, survey) if n not in (*types, target))]
    if target is None:
        target = _last_column(file, survey, [name for name in names if name != id_column] or names)
    left_out = {target, id_column, *ignored}
    found = {
        name: survey.date_type(name)
        if types.get(name) == DATE
        else types.get(name) or survey.kind(name)
        for name in names
        if name not in left_out
    }
    if not found:
        raise StormtreeError(f"{file.name} has no column to learn from besides {target!r}")
    _refuse_doubtful_words(file, survey, found, types)
    file.guessed_whole = {
        name
        for name in found.keys() - types.keys()
        if found[name] == NUMERIC and survey.is_whole(name)
    }
    regression = can_regress and (
        types[target] == NUMERIC if target in types else _is_quantity(file, survey, target)
    )
    schema = Schema((), (), target, id_column, tuple(ignored), tuple(names), regression)
    return schema.with_columns(found)


def _last_column(file: DataFile, survey: Survey, names: list[str]) -> str:
    known = set(names)
    last = next((name for name in reversed(file.first_names()) if name in known), names[-1])
    most = max(map(len, survey.samples.values()), default=0)
    if file.is_json and len(survey.samples.get(last, [])) < most / 10:
        raise StormtreeError(
            f"{file.name}: the first object ends with {last!r}, which few others have. "
            "Give --target COLUMN"
        )
    return last


def _unlearnable(names: list[str], survey: Survey) -> list[str]:
    """The row numbers that pandas and R write, lists, and objects that are sometimes null."""
    parents = {name[:at] for name in names for at, letter in enumerate(name) if letter == "."}
    return [
        name
        for name in names
        if name in survey.wanted
        if not name
        or set(map(type, survey.samples[name])) == {list}
        or (name in parents and not survey.samples[name])
    ]


def _is_quantity(file: DataFile, survey: Survey, name: str) -> bool:
    """Classes are often written as numbers too, but as a few whole ones."""
    if file.reader.declared.get(name, NUMERIC) != NUMERIC or name not in survey.samples:
        return False
    if kinds.kind_of_text(cells := survey.plain_cells(name)) != NUMERIC:
        return False
    distinct = {number(cell) for cell in cells if kinds.looks_numeric(cell)}
    return len(distinct) > MOST_NUMBERED_CLASSES or not all(map(float.is_integer, distinct))


def _refuse_doubtful_words(
    file: DataFile, survey: Survey, found: dict[str, str], chosen: Mapping[str, str]
) -> None:
    """A word such as None, if it marks gaps among numbers, may do so among categories too."""

    def words_in(name: str) -> set[str]:
        cells = set(filter(_is_text, survey.samples[name]))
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


def _is_text(cell: object) -> bool:
    return isinstance(cell, str)
