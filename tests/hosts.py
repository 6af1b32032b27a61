"""Nimbus and four supervisors on hosts of their own, and the workstation that reaches them by ssh.

A host is a set of namespaces. It sees the system read-only, has its own /home, /run and /tmp, and
cannot see the workstation's files. Its processes and its network end with its first process.
"""

import json
import os
import random
import shlex
import shutil
import subprocess
import sysconfig
from contextlib import ExitStack, contextmanager
from pathlib import Path

from isolated_cluster import ROOT
from stormtree.base import folders
from stormtree.base.environment import cache_home
from stormtree.cluster import install, java
from support import wait_until

NIMBUS, SUPERVISORS = "nimbus", ("storm1", "storm2", "storm3", "storm4")
HOME, STORM_USER = Path("/home/storm"), 4321
_PACKAGES_PORT = 8000
# Only what this Storm, which has no RocksDB and no cgroups, needs. Its timeouts are Storm's own.
_STORM = {
    "storm.zookeeper.servers": [NIMBUS],
    "nimbus.seeds": [NIMBUS],
    "storm.local.dir": f"{HOME}/state",
    "storm.log4j2.conf.dir": f"{HOME}/conf",
    "storm.metricstore.class": "org.apache.storm.metricstore.NoOpMetricStore",
    "storm.daemon.metrics.reporter.plugins": [],
    "worker.metrics": {},
    "worker.childopts": [*java.LEAN, "-Xmx512m"],
}


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, **options)


class Host:
    def __init__(self, name, folder, stack):
        self.name, self.disk, self._stack = name, folder / name, stack
        self.home = self.disk / "home" / HOME.name
        for part in (
            self.home / ".ssh",
            *(self.disk / name for name in ("etc", "run/sshd", "tmp")),
        ):
            part.mkdir(parents=True)
        (self.disk / "tmp").chmod(0o1777)

    def boot(self, hidden):
        programs = {"jdk": folders.tools(), "storm": folders.storm()}
        script = [["hostname", self.name], ["ip", "link", "set", "lo", "up"]]
        for name, source in programs.items():
            (self.disk / "run" / name).mkdir()
            script.append(["mount", "--bind", "-o", "ro", source, self.disk / "run" / name])
        script += [
            ["mount", "--bind", file, f"/etc/{file.name}"] for file in self.disk.glob("etc/*")
        ]
        script.append(["cd", self.disk])
        script += [["mount", "-c", "--rbind", part, f"/{part}"] for part in ("run", "home", "tmp")]
        script += [["mount", "-t", "tmpfs", "-o", "ro", "none", path] for path in hidden]
        script.append(["mount", "-t", "tmpfs", "none", "/dev/shm"])
        script += [["mount", "-o", "remount,bind,ro", "/"], ["cd", "/"], ["echo"], ["cat"]]
        spaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
        text = "\n".join(shlex.join(map(str, line)) for line in script)
        holder = subprocess.Popen(
            ["unshare", *spaces, "sh", "-ec", text], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._stack.enter_context(holder)
        assert holder.stdout.readline(), f"{self.name} did not boot"
        self.pid = Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().strip()
        self.enter = ["nsenter", "--target", self.pid, "--net", "--mount", "--uts", "--pid"]

    def start(self, *command, user=STORM_USER, **variables):
        variables |= {"PATH": os.defpath, "HOME": HOME, "JAVA_HOME": "/run/jdk/lib/jvm"}
        become = [f"--setuid={user}", f"--setgid={user}", "env", "-i", "-C", HOME]
        command = [*self.enter, *become, *(f"{k}={v}" for k, v in variables.items()), *command]
        with (self.disk / "console.log").open("a") as log:
            subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def start_storm(self, main_class, *arguments, **variables):
        properties = {
            "storm.home": "/run/storm",
            "storm.log.dir": HOME / "logs",
            "log4j.configurationFile": HOME / "conf/daemon.xml",
            "stormtree.log": HOME / f"logs/{main_class.rpartition('.')[2]}.log",
        }
        jvm = ["/run/jdk/lib/jvm/bin/java", *java.LEAN, "-Xmx256m"]
        jvm += [f"-D{name}={value}" for name, value in properties.items()]
        jvm += ["-cp", f"/run/storm/lib/*:{HOME}/conf", f"org.apache.storm.{main_class}"]
        self.start(*jvm, *arguments, STORM_CONF_DIR=HOME / "conf", **variables)


class Site:
    """This process is on the workstation, at `address`, as are the team's other servers."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self._subnet = f"198.18.{random.SystemRandom().randrange(256)}."  # set aside for tests
        self.address, self.project = f"{self._subnet}1", folder / "project"
        self.hosts = {name: Host(name, folder, stack) for name in (NIMBUS, *SUPERVISORS)}
        self._own, self._variables = folder / "workstation", {}
        (self._own / ".ssh").mkdir(parents=True)

    def boot(self, secret_files, variables):
        """Each host, and the workstation, gets its own copy of the secrets, under /run/secrets."""
        self._variables = variables
        names = "".join(f"{self._subnet}{n} {name}\n" for n, name in enumerate(self.hosts, 2))
        (self._own / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        users = Path("/etc/passwd").read_text().partition("\n")[2]
        (self._own / "passwd").write_text(f"root:x:0:0::{self._own}:/bin/sh\n{users}")
        self._make_key(key := self._own / ".ssh/id_ed25519")
        for disk in (self._own, *(host.disk for host in self.hosts.values())):
            (disk / "run/secrets").mkdir(parents=True)
            for file in secret_files:
                shutil.copy(file, disk / "run/secrets")
        for host in self.hosts.values():
            self._furnish(host, key.with_suffix(".pub"))
        private = {ROOT, Path.home(), self.folder}
        hidden = [path for path in private if path.parts[1] not in ("home", "run", "tmp")]
        for host in self.hosts.values():
            host.boot(sorted(hidden, reverse=True))
        self._wire()

    def start_servers(self):
        packages = ["-m", "http.server", "-b", self.address, "-d", _wheels(), str(_PACKAGES_PORT)]
        index = subprocess.Popen(["python3", *packages], stderr=subprocess.DEVNULL)
        self._stack.enter_context(index)
        self._stack.callback(index.kill)
        nimbus, zookeeper = self.hosts[NIMBUS], "shade.org.apache.zookeeper.server"
        nimbus.start_storm(f"{zookeeper}.ZooKeeperServerMain", HOME / "conf/zoo.cfg")
        nimbus.start_storm("daemon.nimbus.Nimbus")
        for name in SUPERVISORS:
            self.hosts[name].start_storm("daemon.supervisor.Supervisor", **self._variables)
        for host in self.hosts.values():
            host.start("/usr/sbin/sshd", "-D", "-e", "-f", "/run/sshd_config", user=0)
        logs = [self.hosts[name].home / "logs/Supervisor.log" for name in SUPERVISORS]
        wait_until(
            lambda: all(
                p.exists() and "Starting supervisor with id" in p.read_text() for p in logs
            ),
            180,
        )

    def command(self, *command, check=True):
        """Run in the project's folder, as a user of the workstation."""
        mounts = {"/etc/hosts": "hosts", "/etc/passwd": "passwd", "/run": "run"}
        script = [
            shlex.join(["mount", "--bind", f"{self._own}/{own}", to]) for to, own in mounts.items()
        ]
        variables = self._variables | {
            "HOME": str(self._own),
            "STORMTREE_HOME": str(folders.home()),
            "XDG_CACHE_HOME": str(cache_home().parent),
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]),
            "LEIN_ROOT": "1",
        }
        result = subprocess.run(
            ["unshare", "--mount", "sh", "-ec", "\n".join([*script, 'exec "$@"']), "sh", *command],
            cwd=self.project,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1_200,
        )
        assert (result.returncode == 0) == check, result.stdout[-5_000:] + result.stderr[-5_000:]
        return result

    def _furnish(self, host, public_key):
        self._make_key(host_key := host.disk / "run/host_key")
        with (self._own / ".ssh/known_hosts").open("a") as known:
            known.write(f"{host.name} {host_key.with_suffix('.pub').read_text()}")
        (conf := host.home / "conf").mkdir()
        user = f"storm:*:{STORM_USER}:{STORM_USER}::{HOME}:/bin/bash\n"
        index = (
            f"find-links = http://{self.address}:{_PACKAGES_PORT}/\ntrusted-host = {self.address}"
        )
        (host.home / ".pip").mkdir()
        for path, text in {
            host.disk / "etc/hosts": (self._own / "hosts").read_text(),
            host.disk / "etc/passwd": Path("/etc/passwd").read_text() + user,
            host.disk / "run/sshd_config": "HostKey /run/host_key\nSubsystem sftp internal-sftp\n",
            host.home / ".ssh/authorized_keys": public_key.read_text(),
            host.home / ".pip/pip.conf": f"[global]\nno-index = true\n{index}\n",
            conf / "storm.yaml": json.dumps(_STORM),
            conf
            / "zoo.cfg": f"dataDir={HOME}/zookeeper\nclientPort=2181\nadmin.enableServer=false",
            **{conf / file.name: file.read_text() for file in java.LOG_SETTINGS.iterdir()},
        }.items():
            path.write_text(text)
        run("chown", "-R", f"{STORM_USER}:{STORM_USER}", host.home)

    def _make_key(self, path):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path)

    def _wire(self):
        """The switch is on the Nimbus host, whose own port the workstation cannot reach."""
        nimbus = self.hosts[NIMBUS]
        hub = ["nsenter", "--target", nimbus.pid, "--net", "ip"]
        run(*hub, "link", "add", "switch", "type", "bridge")
        ends = [(["ip"], f"team{nimbus.pid}"), (hub, "switch")]
        ends += [
            (["nsenter", "--target", self.hosts[n].pid, "--net", "ip"], "eth0") for n in SUPERVISORS
        ]
        for number, (ip, device) in enumerate(ends, 1):
            if ip is not hub:
                peer = ["peer", "name", f"port{number}", "netns", nimbus.pid]
                run(*ip, "link", "add", device, "type", "veth", *peer)
                run(*hub, "link", "set", f"port{number}", "master", "switch", "up")
            run(*ip, "address", "add", f"{self._subnet}{number}/24", "dev", device)
            run(*ip, "link", "set", device, "up")
        run(*hub, "rule", "add", "to", self.address, "ipproto", "tcp", "sport", 6627, "prohibit")


def _wheels():
    """What virtualenvs/ names, for the package index of hosts that have no internet."""
    folder, requirements = cache_home() / "test-wheels", ROOT / "virtualenvs/pht.txt"
    receipt = folder / requirements.name
    if not receipt.exists() or receipt.read_text() != requirements.read_text():
        run("virtualenv", "-q", builder := folder / "builder", env={"PATH": os.defpath})
        for wanted in (
            ["-r", requirements],
            ["pip", "setuptools==69.5.1"],
        ):  # sparse asks for these
            run(builder / "bin/pip", "wheel", "-q", "-w", folder, *wanted)
        shutil.rmtree(builder)
        shutil.copy(requirements, receipt)
    return folder


@contextmanager
def five_hosts(folder):
    assert os.geteuid() == 0, "namespaces with users of their own need root"
    install.install([install.TOOLS, install.AGENT, install.STORM, install.KAFKA], print)
    with ExitStack() as stack:
        yield Site(folder, stack)
