"""Prints results as Markdown tables, and saves them as JSON with the hardware and versions."""

import json
import os
import platform
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path

import psutil

Row = dict[str, str | float]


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
        return f"## {self.title}\n\n" + "".join(f"| {line} |\n" for line in text)


def environment(packages: Iterable[str]) -> dict[str, str]:
    memory = psutil.virtual_memory().total / 2**30
    return {
        "Hardware": f"{_processor()}, {os.cpu_count()} logical cores, {memory:.0f} GiB",
        "System": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
        **{package: version(package) for package in packages},
    }


def publish(tables: Iterable[Table], setting: dict[str, str], out: Path | None) -> None:
    """Print and save each table as it comes, so that a failure loses no earlier one."""
    print("".join(f"- {name}: {value}\n" for name, value in setting.items()), flush=True)
    done = []
    for table in tables:
        print(table.markdown(), flush=True)
        done.append(asdict(table))
        if out:
            out.write_text(json.dumps({"environment": setting, "tables": done}, indent=2) + "\n")


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor()
