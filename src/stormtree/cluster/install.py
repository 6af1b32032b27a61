"""Installs the cluster's programs. A part counts as installed only once it is complete."""

import shutil
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from stormtree.base import folders
from stormtree.base.errors import StormtreeError

from . import java, maven, versions

CONDA_PACKAGES = [
    f"openjdk={versions.JDK}",
    f"maven={versions.BOOTSTRAP_MAVEN}",
    f"leiningen={versions.LEININGEN}",
    f"redis-server={versions.REDIS}",
    # Supervisors run `kill` and `ps`, which a slim Linux lacks.
    *([f"procps-ng={versions.PROCPS}"] if sys.platform == "linux" else []),
]
STORM_DAEMON_JARS = [
    f"org.apache.storm:storm-server:{versions.STORM}",  # includes ZooKeeper
    f"org.xerial.snappy:snappy-java:{versions.SNAPPY}",  # ZooKeeper needs it but does not say so
]
KAFKA_JARS = [
    f"org.apache.kafka:kafka_2.13:{versions.KAFKA}",
    f"org.apache.logging.log4j:log4j-slf4j-impl:{versions.LOG4J}",
    f"org.apache.logging.log4j:log4j-core:{versions.LOG4J}",
]
_MARKER = ".installed"
AGENT_SOURCE = Path(__file__).with_name("LoopbackAgent.java")


@dataclass(frozen=True)
class Part:
    """Programs that `fill` installs into one folder, and again whenever `spec` changes."""

    title: str
    folder: Callable[[], Path]
    spec: list[str]
    fill: Callable[[Path], None]

    def is_installed(self) -> bool:
        marker = self.folder() / _MARKER
        return marker.exists() and marker.read_text() == "\n".join(self.spec)


def install(parts: list[Part], progress: folders.Progress) -> None:
    """Install what is missing. Downloads are cached, so an interrupted run loses little."""
    if all(part.is_installed() for part in parts):
        return
    with folders.locked(folders.home(), progress):
        for part in parts:
            if part.is_installed():
                continue
            progress(f"Installing {part.title} into {part.folder()}")
            _empty(part.folder())
            part.fill(part.folder())
            (part.folder() / _MARKER).write_text("\n".join(part.spec))


def _empty(folder: Path) -> None:
    """Clear an earlier attempt, but never a folder of the user's that has the same name."""
    ours = folder / ".stormtree"
    if ours.exists():
        for path in set(folder.iterdir()) - {ours}:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    elif folder.exists() and any(folder.iterdir()):
        raise StormtreeError(f"{folder} is not stormtree's. Give STORMTREE_HOME its own folder.")
    folder.mkdir(exist_ok=True)
    ours.touch()


def _fill_tools(folder: Path) -> None:
    import asyncio

    import rattler

    async def solve_and_install() -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            CONDA_PACKAGES,
            gateway=rattler.Gateway(cache_dir=folders.cache() / "conda-index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            packages, folder, cache_dir=folders.cache() / "conda", show_progress=False
        )

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no base class.
        message = f"Could not install {TOOLS.title} from conda-forge: {error}"
        raise StormtreeError(message) from error
    maven.install(folder)


def _fill_storm(folder: Path) -> None:
    # RocksDB is 70 MB, and only stores metrics for the Storm UI.
    maven.copy_all(STORM_DAEMON_JARS, folder / "lib", ["org.rocksdb:rocksdbjni"])
    maven.copy_all([f"org.apache.storm:storm-client:{versions.STORM}"], folder / "lib-worker")
    maven.copy_alone(f"org.apache.storm:flux-core:{versions.STORM}", folder / "lib-flux")


def _fill_kafka(folder: Path) -> None:
    maven.copy_all(KAFKA_JARS, folder / "lib")


def _fill_agent(folder: Path) -> None:
    command = [java.program("javac"), "-d", str(folder), str(AGENT_SOURCE)]
    java.run_logged(command, folders.home() / "install.log", "compile the loopback agent")
    with zipfile.ZipFile(folder / "loopback.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Premain-Class: stormtree.LoopbackAgent\n")
        jar.write(folder / "stormtree/LoopbackAgent.class", "stormtree/LoopbackAgent.class")


TOOLS = Part(
    "Java, Maven, Leiningen and Redis", folders.tools, [*CONDA_PACKAGES, maven.ARCHIVE], _fill_tools
)
AGENT = Part("the loopback agent", folders.agent, [AGENT_SOURCE.read_text()], _fill_agent)
STORM = Part(f"Storm {versions.STORM}", folders.storm, STORM_DAEMON_JARS, _fill_storm)
KAFKA = Part(f"Kafka {versions.KAFKA}", folders.kafka, KAFKA_JARS, _fill_kafka)
