"""`stormtree build`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stormtree.base.environment import LOCAL
from stormtree.base.errors import StormtreeError

from . import options
from .output import note, print_details, progress_bar

if TYPE_CHECKING:
    from stormtree.redis.models import StoredModel


def build(
    name: options.Name,
    file: Annotated[
        str | None,
        typer.Argument(help="A file that the cluster can read.", show_default="the train topic"),
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Follow the job to its end.")] = False,
    read: options.Read = None,
    env: options.Env = None,
    as_json: options.AsJson = False,
) -> None:
    """Have the sprint topology build a tree from a file, or from all that Kafka now holds."""
    from stormtree.kafka.backlog import present_ends
    from stormtree.redis import builds
    from stormtree.redis.claiming import claimed
    from stormtree.redis.models import TRAINING

    model = options.open_model(name, env)
    if file is not None:
        job = _file_job(model, file, read)
    elif ends := present_ends(model.environment, model.topics_of(TRAINING)):
        job = {"source": model.topics["train"], "ends": ends}
    else:
        raise StormtreeError(f"topic {model.topics['train']} is empty; feed it, or name a file")
    model = claimed(model, "sprint")
    details: dict[str, Any] = {"job": builds.submit(model, job), "source": job["source"]}
    if wait:
        _follow(model, details["job"])
        record = model.record(TRAINING)
        details |= {name: record[name] for name in ("rows_learned", "version", "fingerprint")}
    else:
        note(f"The job is queued. `stormtree status {name}` shows its progress.")
    print_details(details, as_json)


def _file_job(model: StoredModel, file: str, read: list[str] | None) -> dict[str, Any]:
    path = Path(file).absolute()
    if file == "-" or (path.exists() and not path.is_file()):
        raise StormtreeError(f"the cluster cannot read {file}; save it as a file, or feed it")
    # On a remote cluster the file need only be on the host that reads it.
    if path.exists() or model.environment.name == LOCAL:
        data = options.open_file(file, read)
        if model.schema.target not in data.names_for(model.schema) and not data.is_json:
            raise StormtreeError(f"{file} lacks the target column {model.schema.target!r}")
    return {"source": str(path), "file": str(path), "read": options.pairs("--read", read)}


def _follow(model: StoredModel, number: int) -> None:
    from stormtree.redis import activity, builds
    from stormtree.redis.models import TRAINING

    loads = [load for tasks in activity.read_loads(model).values() for load in tasks.values()]
    if not any(load["job"] == TRAINING for load in loads):
        note("Waiting for the model's sprint topology, which is not running yet.")
    with progress_bar() as report:
        while not (outcome := builds.outcome(record := model.record(TRAINING), number)):
            build = builds.build_status(model, record) or {}
            report(f"job {build['job']}: {build['state']}", build.get("progress", 0))
            time.sleep(0.1)
    if outcome["state"] == builds.FAILED:
        raise StormtreeError(f"job {number} failed: {outcome['error']}")
