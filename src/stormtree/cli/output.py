"""What the commands print: figures, tables, notes and a progress bar."""

import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from typing import Any

import typer

from stormtree.base.writing import naming

# A bar is called with the stage, and the share of it that is done.
Bar = Callable[[str, float], None]
# A wider confusion matrix is left to the JSON.
_MOST_COLUMNS = 12


class _Stdout(io.FileIO):
    def write(self, data: Any) -> int:
        with naming("standard output"):
            return super().write(data)


@contextmanager
def named_stdout() -> Iterator[None]:
    """Have an error in writing standard output say so, even if it comes with the last flush."""
    raw = _Stdout(1, "w", closefd=False)
    with (
        io.TextIOWrapper(
            io.BufferedWriter(raw), sys.stdout.encoding, sys.stdout.errors, None, raw.isatty()
        ) as stream,
        redirect_stdout(stream),
    ):
        yield


def note(message: str) -> None:
    typer.echo(message, err=True)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_details(details: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(details)
    scalars = _scalars(details)
    width = max(map(len, scalars))
    for name, value in scalars.items():
        typer.echo(f"{name:<{width}}  {_formatted(value)}")


def print_table(header: Sequence[str], rows: Iterable[Iterable[Any]], gap: bool = True) -> None:
    """Print nothing if there are no rows. A column named `time` holds seconds since 1970."""
    lines = [[_text(name, cell) for name, cell in zip(header, row, strict=True)] for row in rows]
    if not lines:
        return
    lines.insert(0, [_text("", name) for name in header])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    typer.echo("\n" * gap + text)


def print_figures(title: str, figures: Mapping[str, Any]) -> None:
    print_table([title, ""], _scalars(figures).items())


def print_classes(scores: Mapping[str, Any]) -> None:
    """Print each class's scores, and the confusion matrix, from what `Scores.to_json` gives."""
    classes, fields = scores.get("classes", {}), ["rows", "precision", "recall", "pr_auc"]
    rows = [[name, *map(figures.get, fields)] for name, figures in classes.items()]
    print_table(["class", "rows", "precision", "recall", "PR-AUC"], rows)
    if 0 < len(classes) <= _MOST_COLUMNS:
        confusion = scores["confusion"]
        rows = [[truth, *(confusion[truth].get(name, 0) for name in classes)] for truth in classes]
        print_table(["true class", *(f"as {name}" for name in classes)], rows)


@contextmanager
def progress_bar() -> Iterator[Bar]:
    if not sys.stderr.isatty():
        yield lambda stage, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = "{task.description:<32}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        # At a share of 1, rich would stop the clock.
        yield lambda stage, share: bar.update(task, description=stage, completed=min(share, 0.999))


def _scalars(details: Mapping[str, Any]) -> dict[str, Any]:
    return {k.replace("_", " "): v for k, v in details.items() if not isinstance(v, dict | list)}


def _formatted(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return "-" if value is None else f"{value:,}" if type(value) is int else str(value)


def _text(column: str, cell: Any) -> str:
    if column == "time" and cell is not None:
        return datetime.fromtimestamp(cell).astimezone().isoformat(" ", "seconds")
    if column == "port" and cell is not None:
        return str(cell)
    # Control characters in the data must not reach the terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in _formatted(cell))
