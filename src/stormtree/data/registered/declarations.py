"""What the registered schemas of a topic's messages say about its columns, in any version."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from stormtree.data.schema import CATEGORICAL, DATE, NUMERIC, TEXT, Schema

from .contract import LIST


class Declarations:
    def __init__(self) -> None:
        self._types: dict[str, set[str]] = {}
        self._verbatim: set[str] = set()

    def add(self, columns: Iterable[tuple[str, str]], is_verbatim: bool) -> None:
        for name, kind in columns:
            self._types.setdefault(name, set()).add(kind)
            if is_verbatim:
                self._verbatim.add(name)

    def types(self) -> dict[str, str]:
        """Where versions or a union's branches disagree, the values are left to decide."""
        agreed = {name: min(kinds) for name, kinds in self._types.items() if len(kinds) == 1}
        return {n: kind for n, kind in agreed.items() if kind in (NUMERIC, CATEGORICAL, DATE, TEXT)}

    def blank_row(self) -> dict[str, Any]:
        """A row that names every column, and has no value."""
        return {name: [] if kinds == {LIST} else None for name, kinds in self._types.items()}

    def with_verbatim(self, schema: Schema) -> Schema:
        names = {name for name, kind in schema.inputs.items() if kind == CATEGORICAL}
        names |= set() if schema.regression else {schema.target}
        return replace(schema, verbatim=schema.verbatim | (names & self._verbatim))
