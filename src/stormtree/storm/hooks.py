"""What `sparse submit` does first, through the project's tasks.py."""

import os
import sys
import sysconfig
from typing import Any

from stormtree.environment import LOCAL
from stormtree.errors import StormtreeError
from stormtree.storm.topology import model_name
from stormtree.transport.destinations import destination


def pre_submit(
    topology_name: str, env_name: str, env_config: dict[str, Any], options: dict[str, Any]
) -> None:
    # sparse reports success even for a topology whose tasks cannot start.
    try:
        model_name(options)
        destination(options)
    except StormtreeError as error:
        sys.exit(f"error: {error}")
    if env_name == LOCAL:
        # Run the submitter's Python environment, whichever one started the cluster.
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.defpath])
        options["topology.environment"] = {"PATH": path} | options.get("topology.environment", {})
