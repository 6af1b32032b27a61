"""A model's status, with what Nimbus knows of its topologies."""

from typing import Any

from stormtree.jobs.status import gather_status
from stormtree.redis.models import StoredModel

from .nimbus import running_topologies


def status_of(model: StoredModel) -> dict[str, Any]:
    return gather_status(model, lambda: running_topologies(model.environment, model.name))
