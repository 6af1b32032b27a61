"""Asks Nimbus what is running."""

import json
import logging
import re
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from streamparse.thrift import Nimbus, NotAliveException
from thriftpy2.protocol import TBinaryProtocolFactory
from thriftpy2.thrift import TClient, TException
from thriftpy2.transport import TFramedTransportFactory, TSocket, TTransportException

from stormtree.base import folders
from stormtree.base.environment import LOCAL, Environment

from .topology import MODEL_OPTION

TIMEOUT_SECONDS, SSH_TIMEOUT_SECONDS = 3, 30
SAME_FAILURE_SECONDS = 5
JAVA_FRAME = re.compile(r"^\s+(at \S+\(.*\).*|\.\.\. \d+ more)\n?", re.MULTILINE)
# A Python error comes as the task's own report, or as the stderr of a process that ended.
PYTHON_ERROR = re.compile(
    r"(?:Shell Process Exception: |errorString:|The Python process ended\.\n)"
    r"(\w.*?)(?:\n\tat |\Z)",
    re.DOTALL,
)

logging.getLogger("thriftpy2").addHandler(logging.NullHandler())  # It logs what it also raises.


@contextmanager
def connect(environment: Environment) -> Iterator[Any]:
    """A Thrift client. streamparse's own would import Fabric, which is slow and prints warnings."""
    host, port = environment.nimbus.rsplit(":", 1)
    try:
        with (
            _through_ssh(environment.ssh, port)
            if environment.ssh
            else socket.create_connection((host, int(port)), TIMEOUT_SECONDS)
        ) as connection:
            (wire := TSocket()).set_handle(connection)
            transport = TFramedTransportFactory().get_transport(wire)
            yield TClient(Nimbus, TBinaryProtocolFactory().get_protocol(transport))
    except (TException, OSError) as error:
        raise environment.unreachable("Nimbus", getattr(error, "message", None) or error) from error


@contextmanager
def _through_ssh(arguments: Sequence[str], port: str) -> Iterator[socket.socket]:
    """Unlike sparse's tunnel, this opens no port that the host's other users could reach."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs:
            command, end = ["ssh", "-W", f"localhost:{port}", *arguments], theirs.fileno()
            ssh = subprocess.Popen(command, stdin=end, stdout=end, stderr=subprocess.PIPE)
        ours.settimeout(SSH_TIMEOUT_SECONDS)
        try:
            yield ours
        except (TTransportException, OSError) as error:
            ssh.kill()
            raise OSError(ssh.communicate()[1].decode(errors="replace").strip() or error) from error
        finally:
            ssh.kill()
            ssh.communicate()


def running_topologies(environment: Environment, model_name: str) -> list[dict[str, Any]]:
    """The model's topologies, each with its spout and bolt tasks."""
    found, logs = [], folders.logs() if environment.name == LOCAL else "$STORM_LOG_DIR"
    with connect(environment) as nimbus:
        for summary in nimbus.getClusterInfo().topologies:
            with suppress(NotAliveException):  # The topology may have ended just now.
                conf = json.loads(nimbus.getTopologyConf(summary.id))
                if MODEL_OPTION in conf and str(conf[MODEL_OPTION]) == model_name:
                    found.append(_describe(nimbus, summary, conf, logs))
    return sorted(found, key=lambda topology: topology["name"])


def _describe(nimbus: Any, summary: Any, conf: dict[str, Any], logs: object) -> dict[str, Any]:
    info = nimbus.getTopologyInfo(summary.id)
    workers = nimbus.getTopologyPageInfo(summary.id, ":all-time", False).workers or []
    supervisors = {(worker.host, worker.port): worker.supervisor_id for worker in workers}
    tasks = [
        {
            "component": executor.component_id,
            "task": task,
            "host": executor.host,
            "port": executor.port,
            "supervisor": supervisors.get((executor.host, executor.port)),
            "uptime": executor.uptime_secs,
            "log": f"{logs}/workers-artifacts/{summary.id}/{executor.port}/worker.log",
            **_last_error(info.errors.get(executor.component_id, []), executor.port),
        }
        for executor in info.executors
        if not executor.component_id.startswith("__")
        for task in range(executor.executor_info.task_start, executor.executor_info.task_end + 1)
    ]
    return {
        "name": summary.name,
        "id": summary.id,
        "topology": conf.get("topology.original_name", summary.name),
        "status": summary.status.lower(),
        "uptime": summary.uptime_secs,
        "workers": summary.num_workers,
        "tasks": sorted(tasks, key=lambda task: task["task"]),
    }


def _last_error(component_errors: list[Any], port: int) -> dict[str, Any]:
    """Nimbus files errors by component and worker, not by task."""
    errors = [error for error in component_errors if error.port == port]
    if not errors:
        return {"last_error": None, "last_error_time": None}
    latest = max(error.error_time_secs for error in errors)
    recent = [error for error in errors if latest - error.error_time_secs <= SAME_FAILURE_SECONDS]
    recent.sort(key=lambda error: error.error_time_secs, reverse=True)
    # Java goes on to report that the pipe broke, which explains nothing.
    messages = (found[1] for error in recent if (found := PYTHON_ERROR.search(error.error)))
    message = next(messages, None) or JAVA_FRAME.sub("", recent[0].error)
    return {"last_error": message.strip(), "last_error_time": latest}
