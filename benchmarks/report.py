"""Prints results as Markdown tables, with the hardware and versions."""

import argparse
import os
import platform
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import psutil

Row = dict[str, str | float]
PERCENT, POINTS, COUNT, RATIO, SECONDS = ".2f", "+.2f", ",.0f", ".2f", ".2f"


@dataclass
class Table:
    title: str
    # Each column's heading and its format spec. Text has "", and is aligned to the left.
    columns: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    summaries: list[Row] = field(default_factory=list)

    def add(self, *cells: str | float) -> None:
        self.rows.append(dict(zip(self.columns, cells, strict=True)))

    def summarise(self, label: str, combine: Callable[[list], float], *columns: str) -> None:
        """Add a closing row that combines the values in each of `columns`."""
        if self.rows:
            cells = {column: combine([row[column] for row in self.rows]) for column in columns}
            self.summaries.append({next(iter(self.columns)): label, **cells})

    def markdown(self) -> str:
        specs = self.columns.items()
        body = [
            [format(row[column], spec) if column in row else "" for column, spec in specs]
            for row in self.rows + self.summaries
        ]
        lines = [list(self.columns), ["--:" if spec else "---" for _, spec in specs], *body]
        widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
        pads = [str.rjust if spec else str.ljust for _, spec in specs]
        text = [
            " | ".join(pad(cell, n) for cell, pad, n in zip(line, pads, widths, strict=True))
            for line in lines
        ]
        return "".join(f"| {line} |\n" for line in text)


def environment(packages: Iterable[str]) -> dict[str, str]:
    memory = psutil.virtual_memory().total / 2**30
    return {
        "Hardware": f"{_processor()}, {os.cpu_count()} logical cores, {memory:.0f} GiB",
        "System": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        **{package: version(package) for package in packages},
    }


def add_arguments(
    parser: argparse.ArgumentParser, sections: Iterable[str], page: Path | None = None
) -> None:
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--page", type=Path, default=page, help="a docs page whose tables to renew")


def publish(tables: Iterable[Table], setting: dict[str, str], page: Path | None) -> None:
    """Print each table as it comes. On the page, it replaces the table under its heading."""
    print("".join(f"- {name}: {value}\n" for name, value in setting.items()), flush=True)
    for table in tables:
        print(f"### {table.title}\n\n{table.markdown()}", flush=True)
        text = page.read_text() if page else ""
        if old := re.search(rf"^#+ {re.escape(table.title)}\n\n((\|.*\n)*)", text, re.MULTILINE):
            page.write_text(text[: old.start(1)] + table.markdown() + text[old.end(1) :])


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor()
