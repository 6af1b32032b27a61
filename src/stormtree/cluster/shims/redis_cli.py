"""`redis-cli`, with the local cluster's port as its default."""

import os

from stormtree.base import folders
from stormtree.cluster import install
from stormtree.cluster.ports import Ports

from . import command, report


@command
def main(arguments: list[str]) -> int:
    install.install([install.TOOLS], report)
    names_a_server = {"-h", "-p", "-s", "-u"} & set(arguments)
    port = [] if names_a_server else ["-p", str(Ports.chosen().redis)]
    os.execv(folders.tools() / "bin" / "redis-cli", ["redis-cli", *port, *arguments])
