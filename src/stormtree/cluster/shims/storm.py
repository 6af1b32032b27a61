"""`storm`, as far as `sparse run` needs it.

sparse asks Flux for `--local`, which Storm 2 ignores, submitting to a real cluster instead.
This command runs Flux inside Storm's LocalCluster.
"""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import psutil

from stormtree.base import folders
from stormtree.base.environment import LOOPBACK
from stormtree.base.errors import StormtreeError
from stormtree.cluster import install, java, processes, settings, versions

from . import command, report

FLUX = "org.apache.storm.flux.Flux"
HEAP_MB = 1024
FOREVER_SECONDS = 10**9  # sparse's own "forever" overflows in Storm
SHELLS = {"sh", "dash", "bash"}


@command
def main(arguments: list[str]) -> int:
    match arguments:
        case ["version"]:
            print(f"Storm {versions.STORM}")
            return 0
        case ["jar", jar, flux, "--local", "--no-splash", "--sleep", seconds, definition] if (
            flux == FLUX
        ):
            install.install([install.TOOLS, install.AGENT, install.STORM], report)
            with tempfile.TemporaryDirectory(prefix="stormtree-run-") as scratch:
                return _supervise(_local_mode(jar, definition, int(seconds), Path(scratch)))
    raise StormtreeError(
        "This `storm` only serves `sparse run`. Use `sparse submit`, `sparse list`, "
        "`sparse kill` and `stormtree cluster`."
    )


def _local_mode(jar: str, definition: str, seconds: int, scratch: Path) -> list[str]:
    # A later build replaces the jar, and sparse never deletes the definition.
    own_jar = shutil.copy(jar, scratch)
    own_definition = shutil.move(definition, scratch)
    values = settings.QUICK_START | {"storm.local.hostname": LOOPBACK}
    (scratch / "storm.yaml").write_text(json.dumps(values))
    storm = folders.storm()
    # Flux bundles older copies of some of Storm's libraries, so it comes last.
    classpath = [storm / "lib" / "*", scratch, own_jar, storm / "lib-flux" / "*"]
    return [
        java.program(),
        *java.server_options(HEAP_MB),
        f"-Dlog4j.configurationFile={java.LOG_SETTINGS / 'console.xml'}",
        f"-Djava.io.tmpdir={scratch}",
        f"-Dstorm.home={scratch}",
        f"-Dstorm.jar={own_jar}",
        f"-Dstorm.local.sleeptime={min(seconds, FOREVER_SECONDS)}",
        "-cp",
        os.pathsep.join(map(str, classpath)),
        "org.apache.storm.LocalCluster",
        FLUX,
        "--no-splash",
        "--no-detail",
        str(own_definition),
    ]


def _supervise(storm_command: list[str]) -> int:
    """Run Storm until it ends, we are told to stop or sparse is gone. Leave no process behind."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    caller = next((p for p in psutil.Process().parents() if p.name() not in SHELLS), None)
    report("Starting Storm in local mode. Ctrl-C stops it.")
    storm = subprocess.Popen(storm_command, stdin=subprocess.DEVNULL)
    family = {psutil.Process(storm.pid)}
    while not stopping.wait(0.5) and storm.poll() is None:
        if caller and not processes.is_alive(caller):
            break
        family |= processes.with_descendants([psutil.Process(storm.pid)])
    code = 0 if stopping.is_set() else storm.poll() or 0
    processes.stop(family, timeout=2)
    return code
