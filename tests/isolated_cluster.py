"""A real cluster with its own ports, data and project folder. It shares only the installation."""

import json
import os
import random
import shutil
import signal
import subprocess
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path

from stormtree.base.environment import load_environment
from stormtree.cluster import processes, status
from stormtree.cluster.daemons import all_daemons
from stormtree.cluster.ports import is_listening
from support import wait_until

ROOT = Path(__file__).parent.parent
ONE_TASK, TWO_TASKS = {"STORMTREE_TASKS": "1"}, {"STORMTREE_TASKS": "2"}


def listening_hosts(family):
    return {host for host, _ in processes.listening_addresses(family)}


def isolate(monkeypatch, data):
    """Point this process and its children at a cluster in `data`, on ports that are free."""
    monkeypatch.setenv("STORMTREE_DATA", str(data))
    # These offsets keep the ports below those that the system gives to clients.
    for offset in random.SystemRandom().sample(range(10_000, 23_000, 25), 50):
        monkeypatch.setenv("STORMTREE_PORT_OFFSET", str(offset))
        if not any(is_listening(port) for d in all_daemons() for port in d.needed_ports()):
            break
    monkeypatch.setenv("STREAMPARSE_NIMBUS", load_environment().nimbus)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("LEIN_ROOT", "1")  # sparse refuses to run as root without it


class IsolatedCluster:
    """Commands run in `project`, a copy of the streamparse project that tests may add to.

    `options` go to every `sparse submit` and `sparse run` of `submitted` and `running`.
    """

    def __init__(self, project, options=()):
        self.project, self.options = project, options
        self.environment = load_environment()
        self.kafka = self.environment.kafka
        self.redis = self.environment.redis
        self.logs = Path(status()["logs"])
        for name in ("config.json", "project.clj", "tasks.py"):
            shutil.copy(ROOT / name, project)
        for name in ("jvm", "src", "topologies", "virtualenvs"):
            (project / name).mkdir()
            for path in (ROOT / name).glob("*"):
                (project / name / path.name).symlink_to(path)

    def stormtree(self, *args, **options):
        return self._run("stormtree", *args, **options)

    def stormtree_json(self, *args, **options):
        return json.loads(self.stormtree(*args, "--json", **options).stdout)

    def sparse(self, *args, **options):
        return self._run("sparse", *args, **options)

    @contextmanager
    def submitted(self, topology, model, *args, name=None, env=None, wait=False, workers=1):
        """`sparse submit`, and `sparse kill` afterwards. Yields the running topology's name.

        Starting a worker's JVM is much of a test's time, so tests ask for more only when needed.
        """
        name = name or f"{topology}-{model}"
        option, args = f"stormtree.model={model}", (*self.options, *args)
        if not wait:  # Two topologies start sooner side by side.
            args = ("-o", "stormtree.wait=0", *args)
        self.sparse(
            "submit", "-n", topology, "-N", name, "-o", option, "-w", workers, *args, env=env
        )
        try:
            yield name
        finally:
            self.sparse("kill", "-n", name, "--wait", "0")
            wait_until(lambda: name not in status()["topologies"], what=f"{name} to end")

    @contextmanager
    def running(self, topology, model, *args, env=None):
        """`sparse run`, and Ctrl-C afterwards. Yields the process; its output is in `.log`."""
        log, args = self.logs / f"run-{topology}-{model}.log", (*self.options, *args)
        with log.open("w") as output:
            process = subprocess.Popen(
                ["sparse", "run", "-n", topology, "-o", f"stormtree.model={model}", *args],
                cwd=self.project,
                env=os.environ | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        process.log = log
        try:
            # Until then, sparse has a folder in use that the next command would want too.
            wait_until(lambda: process.poll() is not None or "local mode" in log.read_text(), 300)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
            process.wait(30)
            print(log.read_text()[-5000:])  # pytest shows it if the test failed

    def worker_log(self, name):
        """All that the workers of a submitted topology have logged."""
        paths = self.logs.glob(f"workers-artifacts/{name}-*/*/worker.log")
        return "".join(path.read_text(errors="replace") for path in sorted(paths))

    def _run(self, *command, check=True, env=None, timeout=300):
        command = [str(part) for part in command]
        result = subprocess.run(
            command,
            cwd=self.project,
            env=os.environ | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        if check:
            assert result.returncode == 0, f"{' '.join(command)}\n{result.stdout}\n{result.stderr}"
        return result
