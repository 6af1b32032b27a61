"""What the registered schemas of a topic's messages say about its columns, in any version."""

from collections.abc import Iterable
from typing import Any

from stormtree.data.schema import CATEGORICAL, DATE, NUMERIC, TEXT

from .contract import LIST, OBJECT


class Declarations:
    def __init__(self) -> None:
        self._types: dict[str, set[str]] = {}
        self.verbatim: set[str] = set()  # the columns in which text such as NA is a value

    def add(self, columns: Iterable[tuple[str, str]], is_verbatim: bool) -> None:
        for name, kind in columns:
            self._types.setdefault(name, set()).add(kind)
            if is_verbatim:
                self.verbatim.add(name)

    def types(self) -> dict[str, str]:
        """Where versions or a union's branches disagree, the values are left to decide."""
        agreed = {name: min(kinds) for name, kinds in self._types.items() if len(kinds) == 1}
        return {n: kind for n, kind in agreed.items() if kind in (NUMERIC, CATEGORICAL, DATE, TEXT)}

    def blank_row(self) -> dict[str, Any]:
        """A row that names every column. What is no single value is a list, and so is left out."""
        return {
            name: [] if kinds <= {LIST, OBJECT} else None for name, kinds in self._types.items()
        }
