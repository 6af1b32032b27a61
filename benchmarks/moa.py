"""Fetches MOA and runs its command line. MOA is GPL, so it lives only in the cache."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.cache import CACHE, staged
from benchmarks.timing import best_seconds

CAPYMOA_VERSION = "0.15.1"


def java() -> str:
    path = shutil.which("java")
    if path is None:
        raise SystemExit("The benchmarks run MOA, which needs Java 25 on PATH.")
    return path


def java_home() -> str:
    command = [java(), "-XshowSettings:properties", "--version"]
    settings = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    return re.findall(r"java\.home = (.+)", settings)[0]


def jar() -> Path:
    """MOA's jar, taken from the capymoa wheel on first use."""
    folder = CACHE / f"capymoa-{CAPYMOA_VERSION}"
    if not folder.exists():
        uv = os.environ.get("UV") or shutil.which("uv")
        pip = [uv, "pip"] if uv else [sys.executable, "-m", "pip"]
        with staged(folder) as draft:
            options = ["--no-deps", "--target", draft, f"capymoa=={CAPYMOA_VERSION}"]
            subprocess.run([*pip, "install", *options], check=True, stdout=sys.stderr)
    return folder / "capymoa" / "jar" / "moa.jar"


def versions() -> dict[str, str]:
    java_version = subprocess.check_output([java(), "--version"], text=True).splitlines()[0]
    return {"Java": java_version, "MOA": f"{jar().name} of capymoa {CAPYMOA_VERSION}"}


def do_task(task: str, folder: Path) -> str:
    """Run a task in a new JVM and return what it prints. File names are relative to `folder`."""
    # Without -S, MOA polls the task to show progress, which rounds its time up to a second.
    command = [java(), "-cp", jar(), "moa.DoTask", f"{task} -S"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    # MOA exits with 0 after most failures.
    if done.returncode or "Exception" in done.stdout + done.stderr:
        raise RuntimeError(f"MOA failed on {task}:\n{done.stdout}\n{done.stderr}")
    return done.stdout


def write_stream(generator: str, rows: int, arff: Path) -> None:
    do_task(f"WriteStreamToARFFFile -s ({generator}) -f {arff.name} -m {rows}", arff.parent)


def evaluate_file(arff: Path, learner: str = "HoeffdingAdaptiveTree") -> str:
    """Test-then-train on a file with MOA's leanest task, and return its report."""
    stream = f'ArffFileStream -f "{arff.name}"'
    # MOA measures the model at every report, so ask for the last report only.
    task = f"EvaluateInterleavedTestThenTrain -l trees.{learner} -s ({stream}) -i -1 -f {2**31 - 1}"
    return do_task(task, arff.parent)


def command_line_seconds(arff: Path, learner: str = "HoeffdingAdaptiveTree") -> float:
    """Wall time of `evaluate_file`, with the JVM's start and the parsing counted."""
    return best_seconds(lambda: evaluate_file(arff, learner))
