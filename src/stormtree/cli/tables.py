"""Tables for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import typer

from .options import plain

# A wider confusion matrix is left to the JSON.
_MOST_COLUMNS = 12


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], gap: bool = True) -> None:
    """Prints nothing if there are no rows. A column named `time` holds seconds since 1970."""
    lines = [[_text(name, cell) for name, cell in zip(header, row, strict=True)] for row in rows]
    if not lines:
        return
    lines.insert(0, [_text("", name) for name in header])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    typer.echo("\n" * gap + text)


def print_figures(title: str, figures: Mapping[str, Any]) -> None:
    flat = {name: value for name, value in figures.items() if not isinstance(value, dict | list)}
    print_table([title, ""], [[name.replace("_", " "), value] for name, value in flat.items()])


def print_classes(scores: Mapping[str, Any]) -> None:
    """Each class's scores, and the confusion matrix, from what `Scores.to_json` gives."""
    classes, fields = scores.get("classes", {}), ["rows", "precision", "recall", "pr_auc"]
    rows = [[name, *map(figures.get, fields)] for name, figures in classes.items()]
    print_table(["class", "rows", "precision", "recall", "PR-AUC"], rows)
    if 0 < len(classes) <= _MOST_COLUMNS:
        confusion = scores["confusion"]
        rows = [[truth, *(confusion[truth].get(name, 0) for name in classes)] for truth in classes]
        print_table(["true class", *(f"as {name}" for name in classes)], rows)


def _text(column: str, cell: Any) -> str:
    if column == "time" and cell is not None:
        return datetime.fromtimestamp(cell).astimezone().isoformat(" ", "seconds")
    if column == "port" and cell is not None:
        return str(cell)
    # Users' text must not steer the terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in plain(cell))
