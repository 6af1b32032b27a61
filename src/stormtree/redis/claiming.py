"""A model that has learned nothing yet goes to whichever learner is first given it."""

from dataclasses import replace

from stormtree.base.errors import StormtreeError
from stormtree.learners.registry import preset

from .models import TRAINING, StoredModel

_CLAIM = """
if redis.call('GET', KEYS[1]) == ARGV[1] then return 1 end
local record, expiry = unpack(redis.call('HMGET', KEYS[2], 'record', 'expiry'))
local leased = (tonumber(expiry) or 0) > 1000 * redis.call('TIME')[1]
local has_jobs = redis.call('EXISTS', KEYS[3]) == 1
if cjson.decode(record).rows_learned or leased or has_jobs then return 0 end
redis.call('SET', KEYS[1], ARGV[1])
return 1
"""


def claimed(model: StoredModel, family: str | None) -> StoredModel:
    """Switch the model to this learner, if nothing has trained it. None accepts any learner."""
    old = model.settings
    if family in (None, old.family):
        return model
    refusal = StormtreeError(
        f"model {model.name} is a {old.family} model; for {family}, create another with "
        f"--learner {family}"
    )
    usual, new = preset(old.family).to_json(), preset(str(family))
    chosen = {name: value for name, value in old.to_json().items() if value != usual[name]}
    if model.schema.regression or chosen.keys() - new.to_json().keys():
        raise refusal
    model = replace(model, settings=new.changed(chosen))
    keys = [model.key(part) for part in ("model", TRAINING, "jobs")]
    if not model.client.eval(_CLAIM, len(keys), *keys, model.definition()):
        raise refusal
    return model
