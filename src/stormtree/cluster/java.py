"""How the installed JDK is run."""

import hashlib
import os
import ssl
import struct
import subprocess
from pathlib import Path

from stormtree.cluster import folders
from stormtree.errors import StormtreeError

LOG_SETTINGS = Path(__file__).with_name("log4j2")
TRUST_STORE_PASSWORD = "changeit"  # Java's default; the store holds no secret

# A dozen JVMs share a laptop and mostly move bytes: the quick compiler and the one-thread
# collector save their warm-up CPU and most of their memory.
LEAN = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]


def server_options(heap_mb: int) -> list[str]:
    """Options for a JVM that listens: lean, and reachable from this machine only."""
    return [
        *LEAN,
        "-Xms24m",
        f"-Xmx{heap_mb}m",
        "-XX:+ExitOnOutOfMemoryError",
        "-Djava.awt.headless=true",
        "-Djava.net.preferIPv4Stack=true",
        f"-javaagent:{folders.agent() / 'loopback.jar'}",
    ]


def program(name: str = "java") -> str:
    return str(folders.java_home() / "bin" / name)


def build_environment() -> dict[str, str]:
    """The variables under which Maven and Leiningen find our JDK and can download."""
    options = [os.environ.get("JAVA_TOOL_OPTIONS", ""), *LEAN, *_trust_options()]
    return os.environ | {
        "JAVA_HOME": str(folders.java_home()),
        "JAVA_CMD": program(),
        "JAVA_TOOL_OPTIONS": " ".join(options),
        "PATH": os.pathsep.join([str(folders.tools() / "bin"), *os.get_exec_path()]),
    }


def run_logged(command: list[str], log: Path, purpose: str, folder: Path | None = None) -> None:
    """Run a Java tool to its end, with its output in `log`."""
    with log.open("ab") as output:
        result = subprocess.run(
            command,
            env=build_environment(),
            cwd=folder or log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    if result.returncode:
        raise StormtreeError(f"Could not {purpose}. See {log}")


def _trust_options() -> list[str]:
    """Make Java trust the authorities that this machine trusts, a company's own included.

    The JDK brings its own list, and reads only key stores, so the machine's list is written as one.
    """
    certificates = ssl.create_default_context().get_ca_certs(binary_form=True)
    if not certificates:
        return []
    store = struct.pack(">III", 0xFEEDFEED, 2, len(certificates))  # JKS, version 2
    for number, certificate in enumerate(certificates):
        alias = b"%08d" % number
        store += struct.pack(">IH8sQH5sI", 2, 8, alias, 0, 5, b"X.509", len(certificate))
        store += certificate
    seal = hashlib.sha1(TRUST_STORE_PASSWORD.encode("utf-16-be") + b"Mighty Aphrodite" + store)
    path = folders.cache() / f"authorities-{seal.hexdigest()[:12]}.jks"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(store + seal.digest())
        partial.replace(path)
    return [
        f'"-Djavax.net.ssl.trustStore={path}"',
        f"-Djavax.net.ssl.trustStorePassword={TRUST_STORE_PASSWORD}",
    ]
