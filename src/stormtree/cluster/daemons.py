"""The cluster's daemons: how each is started, found again and known to be ready."""

import json
import os
import shutil
import socket
import subprocess
import sysconfig
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from stormtree.base import folders
from stormtree.base.environment import LOOPBACK, load_environment
from stormtree.base.errors import StormtreeError

from . import java, processes, settings
from .ports import SUPERVISORS, Ports, is_listening

KAFKA_CLUSTER_ID = "c3Rvcm10cmVlLWxvY2FsIQ"  # any 16 bytes, in base64
ZOOKEEPER_PACKAGE = "org.apache.storm.shade.org.apache.zookeeper"  # the copy that Storm ships


class Daemon(ABC):
    """A server with its own folder and log. `needs` names the one that must be ready first."""

    needs: str | None = None

    def __init__(self, name: str, port: int) -> None:
        self.name, self.port, self.ports = name, port, Ports.chosen()
        self.folder = folders.data() / name
        self.log = folders.logs() / f"{name}.log"
        self.pid_file = self.folder / "pid"

    @abstractmethod
    def prepare(self) -> list[str]:
        """Write the configuration, and return the command that runs the daemon."""

    def variables(self) -> dict[str, str]:
        return {}

    def needed_ports(self) -> list[int]:
        return [self.port]

    def is_ready(self) -> bool:
        return is_listening(self.port)

    def process(self) -> psutil.Process | None:
        if not self.pid_file.exists():
            return None
        return processes.find(self.pid_file.read_text(), self.folder)

    def workers(self) -> list[psutil.Process]:
        """Processes that the daemon started and that outlive it."""
        return []

    def start(self) -> None:
        self.folder.mkdir(exist_ok=True)
        self.log.parent.mkdir(exist_ok=True)
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                self.prepare(),
                cwd=self.folder,
                env=os.environ | self.variables(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid_file.write_text(str(process.pid))

    def _write(self, name: str, values: dict[str, Any], separator: str = "=") -> str:
        path = self.folder / name
        path.write_text("".join(f"{key}{separator}{value}\n" for key, value in values.items()))
        return str(path)

    def _java(self, heap_mb: int, *classpath: Path) -> list[str]:
        return [
            java.program(),
            *java.server_options(heap_mb),
            f"-Dlog4j.configurationFile={java.LOG_SETTINGS / 'daemon.xml'}",
            f"-Dstormtree.log={self.log}",
            "-cp",
            os.pathsep.join(map(str, classpath)),
        ]


class Redis(Daemon):
    def prepare(self) -> list[str]:
        config = self._write("redis.conf", settings.redis(self.ports), separator=" ")
        return [str(folders.tools() / "bin" / "redis-server"), config]

    def is_ready(self) -> bool:
        # Redis listens while it still loads its data.
        with suppress(OSError), socket.create_connection((LOOPBACK, self.port), 1) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(16).startswith(b"+PONG")
        return False


class Kafka(Daemon):
    def prepare(self) -> list[str]:
        values = settings.kafka(self.ports)
        config = self._write("server.properties", values)
        jvm = self._java(512, folders.kafka() / "lib" / "*")
        if not (self.folder / values["log.dirs"] / "meta.properties").exists():
            command = ["kafka.tools.StorageTool", "format", "-t", KAFKA_CLUSTER_ID, "-c", config]
            java.run_logged(jvm + command, self.log, "format Kafka's storage", self.folder)
        return [*jvm, "kafka.Kafka", config]

    def needed_ports(self) -> list[int]:
        return [self.port, self.ports.kafka_controller]


class ZooKeeper(Daemon):
    def prepare(self) -> list[str]:
        config = self._write("zoo.cfg", settings.zookeeper(self.ports))
        jvm = self._java(128, folders.storm() / "lib" / "*")
        # Unlike ZooKeeperServerMain, this entry point also purges old snapshots.
        return [*jvm, f"{ZOOKEEPER_PACKAGE}.server.quorum.QuorumPeerMain", config]


class StormDaemon(Daemon):
    def _storm(self, main_class: str, values: dict[str, Any]) -> list[str]:
        conf = self.folder / "conf"
        conf.mkdir(exist_ok=True)
        (conf / "storm.yaml").write_text(json.dumps(values, indent=2))  # JSON is valid YAML.
        return [
            *self._java(256, folders.storm() / "lib" / "*", conf),
            f"-Dstorm.home={folders.storm()}",
            f"-Dstorm.log.dir={folders.logs()}",
            main_class,
        ]


class Nimbus(StormDaemon):
    needs = "zookeeper"

    def prepare(self) -> list[str]:
        values = settings.storm(self.ports, self.folder)
        return self._storm("org.apache.storm.daemon.nimbus.Nimbus", values)

    def is_ready(self) -> bool:
        summary = cluster_summary()
        return summary is not None and any(nimbus.isLeader for nimbus in summary.nimbuses)


class Supervisor(StormDaemon):
    needs = "nimbus"

    def __init__(self, number: int) -> None:
        super().__init__(f"supervisor-{number}", Ports.chosen().supervisor(number))
        self.slots = self.ports.slots(number)

    def prepare(self) -> list[str]:
        values = settings.storm(self.ports, self.folder) | {
            "supervisor.thrift.port": self.port,
            "supervisor.slots.ports": self.slots,
        }
        command = self._storm("org.apache.storm.daemon.supervisor.Supervisor", values)
        shutil.copy(java.LOG_SETTINGS / "worker.xml", self.folder / "conf")
        launcher = self.folder / "bin" / "java"
        launcher.parent.mkdir(exist_ok=True)
        launcher.write_text(settings.worker_launcher())
        launcher.chmod(0o755)
        return command

    def variables(self) -> dict[str, str]:
        path = [sysconfig.get_path("scripts"), *os.get_exec_path(), str(folders.tools() / "bin")]
        return {
            "JAVA_HOME": str(self.folder),  # Storm looks here for bin/java.
            "STORM_CONF_DIR": str(self.folder / "conf"),
            "PATH": os.pathsep.join(path),
            "MALLOC_ARENA_MAX": "2",  # glibc would keep a pool for each of a worker's threads
        }

    def needed_ports(self) -> list[int]:
        ours = {port for _, port in processes.listening_addresses(self.workers())}
        return [self.port, *(port for port in self.slots if port not in ours)]

    def workers(self) -> list[psutil.Process]:
        # Storm records each worker, and each of its Python processes, as a file named by the id.
        records = self.folder.glob("workers/*/pids/*")
        return [found for record in records if (found := processes.find(record.name, self.folder))]


def all_daemons() -> list[Daemon]:
    ports = Ports.chosen()
    return [
        ZooKeeper("zookeeper", ports.zookeeper),
        Redis("redis", ports.redis),
        Kafka("kafka", ports.kafka),
        Nimbus("nimbus", ports.nimbus),
        *(Supervisor(number) for number in range(1, SUPERVISORS + 1)),
    ]


def cluster_summary() -> Any | None:
    """Nimbus's view of the local cluster, or None while it does not answer."""
    from stormtree.storm.nimbus import connect

    with suppress(StormtreeError), connect(load_environment()) as nimbus:
        return nimbus.getClusterInfo()
    return None
