"""Runs the `stormtree` script of this Python environment."""

import subprocess
import sys
from pathlib import Path

from pyarrow import parquet

from benchmarks import peak_memory, streams
from benchmarks.timing import PASSES, best_seconds

SCRIPT = Path(sys.executable).with_name("stormtree")


def run(*arguments: str | Path) -> str:
    done = subprocess.run([SCRIPT, *arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, done.args))} failed:\n{done.stderr}")
    return done.stdout


def seconds(*arguments: str | Path) -> float:
    return best_seconds(lambda: run(*arguments))


def type_options(stream: str) -> list[str]:
    """Declare what the ARFF header tells MOA: some nominal columns are written as numbers."""
    nominal = streams.nominal_columns(parquet.read_schema(streams.path(stream, "parquet")))
    return [word for column in nominal for word in ("--type", f"{column}=categorical")]


def generate(name: str, rows: int, path: Path) -> None:
    with path.open("wb") as file:
        subprocess.run([SCRIPT, "generate", name, "--rows", str(rows)], stdout=file, check=True)


def seconds_and_peak_bytes(*arguments: str | Path) -> tuple[float, float]:
    """Both figures come from the faster pass, which did not have to compile."""
    command = [sys.executable, peak_memory.__file__, SCRIPT, *arguments]
    passes = [subprocess.check_output(command).split() for _ in range(PASSES)]
    return min((float(wall), float(peak)) for wall, peak in passes)
