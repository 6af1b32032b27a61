"""The benchmark streams, each cached as CSV, ARFF and Parquet with the same rows, target last."""

import argparse
import sys
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks import arff, moa
from benchmarks.cache import CACHE, staged

# Each real stream's nominal columns, the target among them.
REAL = {
    "elec2": ("day", "class"),
    "covertype": ("Cover_Type",),
    "noaa-weather": ("rain",),
    "flights-nyc-2013": ("day_of_week", "carrier", "flight", "origin", "dest", "status"),
}
# Categories written as numbers, which the peers get as numbers. Their trees split a nominal
# column into a branch per value, and thousands of flight numbers would ruin speed and accuracy.
NUMERIC_FOR_PEERS = {"elec2": "day", "flights-nyc-2013": "flight"}


def _drifting(generators: list[str], every: int, width: int) -> str:
    """MOA's stream that passes from each generator to the next over `width` rows."""
    first, *rest = generators
    if not rest:
        return f"generators.{first}"
    later = _drifting(rest, every, width)
    return f"ConceptDriftStream -s (generators.{first}) -d ({later}) -p {every} -w {width}"


GENERATED_ROWS = 1_000_000
GENERATED = {
    "agrawal": _drifting([f"AgrawalGenerator -f {f}" for f in (1, 4, 7)], 333_000, 50),
    "hyperplane": "generators.HyperplaneGenerator -a 10 -k 10 -t 0.001",
    "random-tree": "generators.RandomTreeGenerator -o 10 -u 10",
    "led": "generators.LEDGeneratorDrift -d 7",
    "rbf": "generators.RandomRBFGeneratorDrift -s 0.0001 -k 50 -a 10 -c 5",
    "sea": _drifting([f"SEAGenerator -f {f}" for f in (1, 3)], 500_000, 50),
}

# No default was chosen on these, so they show whether the defaults suit other streams.
HELD_OUT_ROWS = 300_000
HELD_OUT = {
    "waveform": "generators.WaveformGeneratorDrift -d 10 -n -i 11",
    "sine-abrupt": _drifting([f"SineGenerator -f {f} -i 1{f}" for f in (1, 2, 3, 4)], 75_000, 1),
    "agrawal-gradual": _drifting(
        [f"AgrawalGenerator -f {f} -i 2{f}" for f in (2, 5, 9)], 100_000, 20_000
    ),
    "tree-switch": _drifting(
        [f"RandomTreeGenerator -c 5 -r {seed} -i {seed}" for seed in (31, 32)], 150_000, 50
    ),
}

TEN = (*REAL, *GENERATED)
ALL = (*TEN, *HELD_OUT)


def path(name: str, suffix: str) -> Path:
    return CACHE / "streams" / f"{name}.{suffix}"


def prepare(name: str, data: Path | None = None) -> None:
    """Cache a stream unless it is there. Real streams come from `data`/NAME.csv.gz."""
    if path(name, "parquet").exists():
        return
    print(f"Preparing {name}", file=sys.stderr)
    with staged(path(name, "arff")) as draft:
        if name in REAL:
            table = _read_real(name, data)
            arff.write(for_peers(name, table), draft)
        else:
            rows = GENERATED_ROWS if name in GENERATED else HELD_OUT_ROWS
            moa.write_stream((GENERATED | HELD_OUT)[name], rows, draft)
            table = arff.read_generated(draft)
    with staged(path(name, "csv")) as draft, draft.open("wb") as file:
        file.write((",".join(table.column_names) + "\n").encode())
        csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))
    # Written last, because it marks the stream as complete.
    with staged(path(name, "parquet")) as draft:
        parquet.write_table(table, draft)


def load_table(name: str, data: Path | None = None) -> pa.Table:
    """Numeric columns are float64; nominal columns and the target are strings."""
    prepare(name, data)
    return parquet.read_table(path(name, "parquet")).combine_chunks()


def for_peers(name: str, table: pa.Table) -> pa.Table:
    """A stream's rows with the column types that MOA and River get."""
    column = NUMERIC_FOR_PEERS.get(name)
    if column is None:
        return table
    return table.set_column(table.column_names.index(column), column, table[column].cast("float64"))


def split_target(table: pa.Table) -> tuple[pa.Table, pa.Array]:
    return table.remove_column(table.num_columns - 1), table.columns[-1].combine_chunks()


def nominal_columns(schema: pa.Schema) -> list[str]:
    """The nominal features, without the target."""
    return [field.name for field in list(schema)[:-1] if field.type == pa.string()]


def _read_real(name: str, data: Path | None) -> pa.Table:
    source = data and data / f"{name}.csv.gz"
    if source is None or not source.exists():
        raise SystemExit(f"Pass --data with a folder that holds {name}.csv.gz.")
    table = csv.read_csv(source)
    types = [(c, pa.string() if c in REAL[name] else pa.float64()) for c in table.column_names]
    return table.cast(pa.schema(types))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, help="folder with the real streams as NAME.csv.gz")
    parser.add_argument(
        "--streams",
        nargs="+",
        default=["ten"],
        choices=["ten", "held-out", *ALL],
        metavar="NAME",
        help=f"ten (the default), held-out, or any of {', '.join(ALL)}",
    )


def prepare_selected(arguments: argparse.Namespace) -> list[str]:
    """Cache the streams that the command line chose, and return their names."""
    groups = {"ten": TEN, "held-out": HELD_OUT}
    names = [name for choice in arguments.streams for name in groups.get(choice, [choice])]
    for name in names:
        prepare(name, arguments.data)
    return list(dict.fromkeys(names))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    for stream in prepare_selected(parser.parse_args()):
        print(path(stream, "parquet"))
