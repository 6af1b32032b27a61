"""The commit protocol: a job's progress and its Kafka offsets take effect in one Redis write.

1. One topology at a time holds a job's lease. It runs in *epochs*.
2. An epoch starts from the last commit. Its spout numbers the batches, and they are taken in order.
3. Whoever starts, or finds that a tuple was lost, opens a new epoch. All else is dropped.
4. Large state goes into immutable chunks first, which nothing reads yet.
5. The commit switches the record, offsets included, and deletes the chunks that it does not name.
   It is refused unless it comes from the present epoch's one writer.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import orjson

from stormtree.errors import StormtreeError
from stormtree.packing import seal, unseal
from stormtree.store.models import StoredModel

LEASE_MS = 10_000

_FOLLOW = """
local me, writer, restart, lease = ARGV[1], ARGV[2], ARGV[3] == '1', tonumber(ARGV[4])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local record, owner, expiry, epoch, holder = unpack(
    redis.call('HMGET', KEYS[1], 'record', 'owner', 'expiry', 'epoch', 'writer'))
if not record then return false end
expiry, epoch = tonumber(expiry) or 0, tonumber(epoch) or 0
if owner ~= me then
    if expiry > now then return {0, record, owner} end
    restart, holder = true, false
end
if writer ~= '' and (restart or not holder) then holder = writer end
-- Epochs follow the clock, so that a Redis which lost its last writes does not repeat one.
if restart then epoch = math.max(epoch + 1, now) end
if restart or holder == writer or expiry < now + lease / 2 then
    redis.call('HSET', KEYS[1], 'owner', me, 'expiry', now + lease, 'epoch', epoch)
    if holder then redis.call('HSET', KEYS[1], 'writer', holder)
    else redis.call('HDEL', KEYS[1], 'writer') end
end
if writer ~= '' and holder ~= writer then return {0, record, 'a newer task of ' .. me} end
return {epoch, record, me}
"""

_COMMIT = """
local epoch, writer = unpack(redis.call('HMGET', KEYS[1], 'epoch', 'writer'))
if epoch ~= ARGV[1] or writer ~= ARGV[2] then return 0 end
local named = {}
for index = 4, #ARGV do
    if redis.call('HEXISTS', KEYS[2], ARGV[index]) == 0 then return 0 end
    named[ARGV[index]] = true
end
redis.call('HSET', KEYS[1], 'record', ARGV[3])
for _, chunk in ipairs(redis.call('HKEYS', KEYS[2])) do
    if not named[chunk] then redis.call('HDEL', KEYS[2], chunk) end
end
return 1
"""

# No epoch: another topology, or a newer task, has the job.
FENCED = 0


class Standing(NamedTuple):
    epoch: int
    record: dict[str, Any]
    owner: str


class Ledger:
    """`topology` is the running topology's id. The one task that commits also has a `writer` id."""

    def __init__(self, model: StoredModel, job: str, topology: str, writer: str = "") -> None:
        self._keys = [model.key(job), model.key(f"{job}:chunks")]
        self._topology, self._writer = topology, writer
        self._follow = model.client.register_script(_FOLLOW)
        self._commit = model.client.register_script(_COMMIT)

    def follow(self) -> Standing:
        """The present epoch and the last commit. Renews the lease, or takes one that ran out."""
        return self._standing(self._writer, restart=False)

    def join(self) -> Standing:
        """Open a new epoch as a task that has just started, in place of any earlier writer."""
        return self._standing(self._writer, restart=True)

    def restart(self) -> None:
        self._standing("", restart=True)

    def commit(self, epoch: int, record: dict[str, Any], chunks: Collection[str] = ()) -> bool:
        arguments = [epoch, self._writer, orjson.dumps(record), *chunks]
        return bool(self._commit(self._keys, arguments))

    def _standing(self, writer: str, restart: bool) -> Standing:
        reply = self._follow(self._keys[:1], [self._topology, writer, int(restart), LEASE_MS])
        if not reply:
            raise StormtreeError(f"{self._keys[0]} is missing from Redis, so the job cannot go on")
        return Standing(reply[0], orjson.loads(reply[1]), reply[2].decode())


class Chunks:
    """The large values that a job's record names."""

    def __init__(self, model: StoredModel, job: str) -> None:
        self._client, self._key = model.client, model.key(f"{job}:chunks")

    def write(self, name: str, value: Any) -> str:
        self._client.hset(self._key, name, seal(value))
        return name

    def read(self, name: str) -> Any:
        place = f"chunk {name} of {self._key}"
        if (sealed := self._client.hget(self._key, name)) is None:
            raise StormtreeError(f"{place} is missing from Redis")
        return unseal(sealed, place)
