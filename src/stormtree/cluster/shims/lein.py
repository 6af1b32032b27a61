"""`lein`: runs Leiningen, and caches its results until project.clj or jvm/ changes.

A build takes many seconds, and usually only the Python files differ. They are added to the jar.
"""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stormtree.base import folders
from stormtree.base.errors import StormtreeError
from stormtree.cluster import install, java, maven, versions

from . import command, report

# project.clj and sparse fix these names.
PROJECT = Path("project.clj")
JAVA_SOURCES = Path("jvm")
PYTHON_SOURCES = Path("src")
TARGET = Path("_build")


@command
def main(arguments: list[str]) -> int:
    match arguments if PROJECT.exists() and JAVA_SOURCES.exists() else None:
        case ["clean"]:
            pass  # Each jar is made anew, and another command may still be sending the last.
        case ["deps", ":tree"]:
            print(_cached("deps.txt", _list_dependencies).read_text())
        case ["jar"]:
            print(f"Created {_package('jar', 'topology.jar')}")
        case ["uberjar"]:
            print(f"Created {_package('uberjar', 'topology-standalone.jar')}")
        case _:
            return _leiningen(arguments).returncode
    return 0


def _package(task: str, name: str) -> Path:
    """Pack src/ itself, since another sparse command may delete sparse's copy of it."""
    TARGET.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=TARGET) as scratch:
        built = _cached(name, lambda project: _build_jar(project, task))
        with zipfile.ZipFile(shutil.copy(built, scratch), "a", strict_timestamps=False) as jar:
            for path in _python_files():
                jar.write(path, "resources" / path.relative_to(PYTHON_SOURCES))
        return Path(scratch, name).replace(TARGET / name)


def _python_files() -> list[Path]:
    """Folders are listed too, since Storm finds a jar's resources by them."""
    walked = os.walk(PYTHON_SOURCES, followlinks=True)
    paths = (Path(folder, name) for folder, _, names in walked for name in ("", *names))
    return sorted(path for path in paths if "__pycache__" not in path.parts)


def _cached(name: str, make: Callable[[Path], Path]) -> Path:
    """The file that `make` produces from a copy of the project's Java side."""
    found = JAVA_SOURCES.rglob("*", recurse_symlinks=True)
    sources = [PROJECT, *sorted(path for path in found if path.is_file())]
    key = hashlib.sha256(repr([(str(path), path.read_bytes()) for path in sources]).encode())
    cached = folders.cache() / "builds" / key.hexdigest()[:16] / name
    if cached.exists():
        return cached
    with (
        folders.locked(cached.parent, report),
        tempfile.TemporaryDirectory(dir=cached.parent) as project,
    ):
        if not cached.exists():  # Another command may have made it meanwhile.
            shutil.copy(PROJECT, project)
            shutil.copytree(JAVA_SOURCES, project / JAVA_SOURCES)
            make(Path(project)).replace(cached)
    return cached


def _list_dependencies(project: Path) -> Path:
    listing = project / "deps.txt"
    listing.write_text(_output_of(["deps", ":tree"], project))
    return listing


def _build_jar(project: Path, task: str) -> Path:
    lines = _output_of([task], project).splitlines()
    created = [line for line in lines if line.startswith("Created ")]
    return Path(created[-1].removeprefix("Created "))


def _output_of(arguments: list[str], project: Path) -> str:
    run = _leiningen(arguments, cwd=project, capture_output=True)
    if run.returncode:
        raise StormtreeError(f"`lein {' '.join(arguments)}` failed.\n{run.stdout}{run.stderr}")
    return run.stdout


def _leiningen(arguments: list[str], **options: Any) -> subprocess.CompletedProcess[str]:
    install.install([install.TOOLS], report)
    variables = java.build_environment() | {"LEIN_VERSION": versions.LEININGEN}
    if "LEIN_HOME" not in os.environ:
        # Share the jars that the cluster's installation downloaded.
        home = folders.cache() / "leiningen"
        home.mkdir(parents=True, exist_ok=True)
        repository = json.dumps(str(maven.repository()))
        (home / "profiles.clj").write_text(f"{{:user {{:local-repo {repository}}}}}")
        variables["LEIN_HOME"] = str(home)
    # Leiningen's own script breaks on a space in its path.
    jars = folders.tools() / "lib" / "leiningen" / "libexec" / "*"
    lein = [java.program(), "-cp", str(jars), "clojure.main", "-m", "leiningen.core.main"]
    return subprocess.run(lein + arguments, env=variables, text=True, **options)
