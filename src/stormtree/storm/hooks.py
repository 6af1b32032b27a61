"""What `sparse submit` does first and last, through the project's tasks.py.

sparse itself reports success even for a topology whose tasks cannot start.
"""

import json
import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from streamparse.util import get_nimbus_host_port

from stormtree.base.credentials import refuse_password_in
from stormtree.base.environment import LOCAL, Environment, environment_of
from stormtree.base.errors import StormtreeError
from stormtree.jobs.serving.destinations import destination
from stormtree.kafka import clients
from stormtree.redis import activity
from stormtree.redis.claiming import claimed
from stormtree.redis.health import check_redis
from stormtree.redis.models import StoredModel, open_model

from . import nimbus
from .topology import CONFIG, JOB_OPTION, LEARNER_OPTION, MODEL_OPTION, model_name

WAIT_OPTION = "stormtree.wait"
_WAIT_SECONDS = 600
_VARIABLES = "topology.environment"


def pre_submit(
    topology_name: str, env_name: str, env_config: dict[str, Any], options: dict[str, Any]
) -> None:
    with _exiting_on_error():
        model_name(options)
        destination(options)
        if JOB_OPTION in options:
            refuse_password_in(str(options.get("stormtree.redis", "")))
            _check_nimbus(environment := _environment(env_config, options), topology_name, options)
            _check_model(open_model(model_name(options), environment), options)
    variables = _variables(env_config, options)
    if env_name == LOCAL:
        # Run the submitter's Python environment, whichever one started the cluster.
        variables.setdefault("PATH", os.pathsep.join([sysconfig.get_path("scripts"), os.defpath]))
    options[_VARIABLES] = variables


def post_submit(
    topology_name: str, env_name: str, env_config: dict[str, Any], options: dict[str, Any]
) -> None:
    seconds = float(options.get(WAIT_OPTION, _WAIT_SECONDS))
    if JOB_OPTION not in options or not seconds:
        return
    print("Waiting for the tasks to start. Ctrl-C leaves the topology running.", flush=True)
    with _exiting_on_error():
        model = open_model(model_name(options), _environment(env_config, options))
        deadline = time.monotonic() + seconds
        while _is_starting(model, topology_name, time.monotonic() > deadline):
            time.sleep(1)
    print(f"Every task of {topology_name} is running.")


@contextmanager
def _exiting_on_error() -> Iterator[None]:
    try:
        yield
    except StormtreeError as error:
        sys.exit(f"error: {error}")


def _environment(env_config: dict[str, Any], options: dict[str, Any]) -> Environment:
    host, port = get_nimbus_host_port(env_config)
    settings = env_config | {"nimbus": f"{host}:{port}", "options": options}
    return environment_of(settings, "The environment in config.json")


def _variables(env_config: dict[str, Any], options: dict[str, Any]) -> dict[str, str]:
    """Merge our variables, config.json's and those of `-o`. sparse would keep only one set."""
    ours, given = CONFIG[_VARIABLES], options.get(_VARIABLES, {})
    chosen = {name: value for name, value in given.items() if ours.get(name) != value}
    return ours | env_config.get("options", {}).get(_VARIABLES, {}) | chosen


def _check_nimbus(environment: Environment, topology_name: str, options: dict[str, Any]) -> None:
    with nimbus.connect(environment) as client:
        cluster = client.getClusterInfo()
        namesakes = [summary for summary in cluster.topologies if summary.name == topology_name]
        confs = [json.loads(client.getTopologyConf(summary.id)) for summary in namesakes]
    for conf in confs:
        if str(owner := conf.get(MODEL_OPTION)) != model_name(options):
            whose = "is not stormtree's" if owner is None else f"works for model {owner}"
            raise StormtreeError(
                f"a topology named {topology_name} is running, and {whose}. Name this one with -N"
            )
    if namesakes:  # Without the option, sparse goes on to call the name invalid.
        print(f"note: {topology_name} is running already, and only --force replaces it", flush=True)
    free = sum(host.num_workers - host.num_used_workers for host in cluster.supervisors)
    free += sum(summary.num_workers for summary in namesakes)
    if not free:
        raise StormtreeError(
            f"Storm has no free slot on its {len(cluster.supervisors)} supervisors"
        )
    if free < (wanted := options["topology.workers"]):
        print(f"warning: the topology wants {wanted} slots, and Storm has {free} free")


def _check_model(model: StoredModel, options: dict[str, Any]) -> None:
    for warning in check_redis(model.client):
        print(f"warning: {warning}")
    topic = model.topics_of(options[JOB_OPTION])[0]
    with closing(clients.consumer(model.environment)) as consumer, clients.explained("list topics"):
        clients.required_partitions(consumer, topic)
    claimed(model, options.get(LEARNER_OPTION))


def _is_starting(model: StoredModel, topology_name: str, is_late: bool) -> bool:
    """Raises, with the cause and the log's place, once a task is known to have failed."""
    running = nimbus.running_topologies(model.environment, model.name)
    topology = next((found for found in running if found["name"] == topology_name), None)
    if topology is None:
        raise StormtreeError(f"Nimbus no longer has {topology_name}")
    started = activity.read_loads(model).get(topology["id"], {})
    absent = [task for task in topology["tasks"] if task["task"] not in started]
    for task in sorted(absent, key=lambda task: not task["last_error"]):
        if task["last_error"] or is_late:
            raise StormtreeError(
                f"{task['component']} (task {task['task']}) has not started on {task['host']}: "
                f"{task['last_error'] or 'it has not said why'}\nIts log there is {task['log']}. "
                f"Storm keeps trying until `sparse kill -n {topology_name}`"
            )
    if is_late and not topology["tasks"]:
        raise StormtreeError(f"Nimbus has given {topology_name} no workers")
    return bool(absent) or not topology["tasks"]
