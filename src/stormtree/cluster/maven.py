"""Fetches jars with Maven."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from stormtree.base import folders

from . import java, versions

# Later versions insist on a jar's parent POM, which mirrors do not always have for Flux.
PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:2.8"
ARCHIVE = f"org.apache.maven:apache-maven:{versions.MAVEN}:tar.gz:bin"
_LAUNCHER = f"apache-maven-{versions.MAVEN}/bin/mvn"


def repository() -> Path:
    return folders.cache() / "maven"


def install(folder: Path) -> None:
    """Have conda-forge's Maven download the current one, so that the user's mirrors apply."""
    copy_alone(ARCHIVE, folder, launcher="bin/mvn")
    shutil.unpack_archive(folder / f"apache-maven-{versions.MAVEN}-bin.tar.gz", folder)


def copy_all(artifacts: Sequence[str], target: Path, without: Sequence[str] = ()) -> None:
    """Put `artifacts` (group:name:version) and all they need to run into `target`."""
    exclusions = "".join(_element("exclusion", name) for name in without)
    dependencies = "".join(
        _element("dependency", artifact, f"<exclusions>{exclusions}</exclusions>")
        for artifact in artifacts
    )
    body = f"<modelVersion>4.0.0</modelVersion><dependencies>{dependencies}</dependencies>"
    with tempfile.TemporaryDirectory() as scratch:
        pom = Path(scratch, "pom.xml")
        pom.write_text(_element("project", "stormtree:jars:1", body))
        goal = [f"{PLUGIN}:copy-dependencies", f"--file={pom}", "-DincludeScope=runtime"]
        _run(goal, target, artifacts[0])


def copy_alone(artifact: str, target: Path, launcher: str = _LAUNCHER) -> None:
    _run([f"{PLUGIN}:copy", f"-Dartifact={artifact}"], target, artifact, launcher)


def _element(tag: str, coordinates: str, body: str = "") -> str:
    fields = zip(("groupId", "artifactId", "version"), coordinates.split(":"), strict=False)
    return f"<{tag}>{''.join(f'<{key}>{value}</{key}>' for key, value in fields)}{body}</{tag}>"


def _run(goal: list[str], target: Path, artifact: str, launcher: str = _LAUNCHER) -> None:
    command = [
        str(folders.tools() / launcher),
        "--batch-mode",
        "--strict-checksums",
        "--update-snapshots",  # or a download that failed is not tried again for a day
        f"-Dmaven.repo.local={repository()}",
        f"-DoutputDirectory={target}",
        *goal,
    ]
    java.run_logged(command, folders.home() / "install.log", f"download {artifact}")
