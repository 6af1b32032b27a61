"""How the installed JDK is run."""

import os
import ssl
import subprocess
import warnings
from hashlib import sha256
from pathlib import Path

from stormtree.base import folders
from stormtree.base.errors import StormtreeError

LOG_SETTINGS = Path(__file__).with_name("log4j2")

# A dozen JVMs share a laptop and mostly move bytes, so the quick compiler and the serial
# collector save CPU time and most of their memory.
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
    from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12
    from cryptography.x509 import load_der_x509_certificate

    certificates = ssl.create_default_context().get_ca_certs(binary_form=True)
    if not certificates:
        return []
    path = folders.cache() / f"authorities-{sha256(b''.join(certificates)).hexdigest()[:12]}.p12"
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):  # Some old authorities have serial number 0.
            entries = [
                pkcs12.PKCS12Certificate(load_der_x509_certificate(certificate), b"%d" % number)
                for number, certificate in enumerate(certificates)
            ]
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pkcs12.serialize_java_truststore(entries, NoEncryption()))
        partial.replace(path)
    return [f'"-Djavax.net.ssl.trustStore={path}"']
