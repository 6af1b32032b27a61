"""Another host, in a network namespace of its own, tries every port of the cluster."""

import json
import os
import random
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from stormtree.cluster import processes
from stormtree.cluster.daemons import Supervisor, all_daemons
from support import wait_until

CONNECT = """
import errno, json, socket, sys

def connect(host, port):
    try:
        socket.create_connection((host, port), timeout=10).close()
    except OSError as error:
        return errno.errorcode.get(error.errno, str(error))
    return "open"

print(json.dumps([connect(*address) for address in json.loads(sys.argv[1])]))
"""


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout


@contextmanager
def other_host():
    """Yields this host's addresses as the other sees them, and a prefix for commands there.

    The namespace, and the pair of devices with it, ends with the process that holds it.
    """
    holder = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as host:
        host.stdout.readline()
        there, device = ["nsenter", "--target", host.pid, "--net"], f"probe{host.pid}"
        run(*f"ip link add name {device} type veth peer name {device} netns {host.pid}".split())
        subnet = random.SystemRandom().randrange(256)
        networks = [(f"198.18.{subnet}.", "/30", [])]  # This range is reserved for tests.
        no_ipv6 = Path(f"/proc/sys/net/ipv6/conf/{device}/disable_ipv6")
        if no_ipv6.exists() and no_ipv6.read_text().strip() == "0":
            networks.append((f"2001:db8:{subnet}::", "/64", ["nodad"]))
        for number, side in [(1, []), (2, there)]:
            for prefix, size, flags in networks:
                run(*side, "ip", "address", "add", f"{prefix}{number}{size}", "dev", device, *flags)
            run(*side, "ip", "link", "set", device, "up")
        yield [f"{prefix}1" for prefix, _, _ in networks], there


def listening_ports():
    """The ports of all the cluster's processes, or None until each supervisor has a worker."""
    daemons = all_daemons()
    tops = [process for daemon in daemons for process in (daemon.process(), *daemon.workers())]
    ports = {port for _, port in processes.listening_addresses(processes.with_descendants(tops))}
    slots = [d.slots for d in daemons if isinstance(d, Supervisor)]
    return sorted(ports) if all(map(ports.intersection, slots)) else None


def test_the_cluster_admits_no_other_host(cluster, request):
    (cluster.project / "access.csv").write_text("x,y\n1,a\n")
    cluster.stormtree("create", "access", "--like", "access.csv")
    with cluster.submitted("classify", "access", env={"STORMTREE_TASKS": "1"}, workers=4):
        if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode == 0:
            return assert_refused_from_outside(wait_until(listening_ports))
    # Only root may add devices to the host's network, so others run the test again in a namespace.
    # All that it would have to download is here by now.
    script = 'ip link set lo up && exec "$@"'
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", script, "sh"]
    assert "STORMTREE_OWN_NETWORK" not in os.environ, "this system allows no network namespace"
    again = [*alone, sys.executable, "-m", "pytest", "-q", str(request.path)]
    subprocess.run(again, env=os.environ | {"STORMTREE_OWN_NETWORK": "1"}, check=True)


def assert_refused_from_outside(ports):
    assert len(ports) >= 9 + 4
    with other_host() as (addresses, there):
        for address in addresses:
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            with socket.create_server((address, 0), family=family) as control:
                targets = [(address, port) for port in (control.getsockname()[1], *ports)]
                found = json.loads(run(*there, sys.executable, "-c", CONNECT, json.dumps(targets)))
            assert found == ["open"] + ["ECONNREFUSED"] * len(ports), targets
