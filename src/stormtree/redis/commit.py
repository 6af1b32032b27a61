"""The commit protocol: a job's progress and its Kafka offsets take effect in one Redis write.

1. One topology at a time holds a job's lease, and one process at a time holds each task's lease.
2. The job runs in *epochs*. Each starts from the last commit; its spout numbers the batches, and
   they are taken in order.
3. Whoever starts, meets a failure or finds that a tuple was lost opens a new epoch. All that was
   not committed is dropped.
4. Large state goes into immutable chunks first, which nothing reads yet.
5. Answers and rejections are flushed.
6. The commit switches the record, offsets included, and deletes the chunks that it does not name.
   It is refused unless it comes from the present epoch's one writer, and all its chunks exist.
"""

import uuid
from collections.abc import Collection
from typing import Any, NamedTuple

import orjson

from stormtree.base.errors import StormtreeError
from stormtree.base.serialization import refusing_damage

from .models import StoredModel

LEASE_MS = 10_000

# Deletes the chunks whose names do not stand in some JSON text.
_SWEEP = """
local function sweep(json)
    local named = {}
    for text in json:gmatch('[^"]+') do named[text] = true end
    for _, chunk in ipairs(redis.call('HKEYS', KEYS[2])) do
        if not named[chunk] then redis.call('HDEL', KEYS[2], chunk) end
    end
end
"""

_FOLLOW = """
local me, task, process, action = unpack(ARGV)
local lease, seen, time = tonumber(ARGV[5]), tonumber(ARGV[6]), redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local record, owner, expiry, epoch, holder, held_until = unpack(redis.call(
    'HMGET', KEYS[1], 'record', 'owner', 'expiry', 'epoch', task, task .. ':expiry'))
if not record then return false end
expiry, epoch, held_until = tonumber(expiry) or 0, tonumber(epoch) or 0, tonumber(held_until) or 0
-- A Redis that loses its last writes brings back an old epoch, which must not go on.
local restart = action ~= 'follow' or epoch < seen
if owner ~= me then
    if expiry > now then return {0, record, owner} end
    for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
        if field:find(':') then redis.call('HDEL', KEYS[1], field) end
    end
    restart = true
elseif process ~= '' and holder ~= process then
    if action ~= 'join' and held_until > now then return {0, record, 'a newer task of ' .. me} end
    restart = true
end
if restart then
    -- Epochs follow the clock, so that a lost one is not repeated.
    epoch = math.max(epoch + 1, seen + 1, now)
    -- Drop what failed commits have left, unless the record is too damaged to tell.
    if pcall(cjson.decode, record) then sweep(record) end
end
if restart or math.min(expiry, process == '' and expiry or held_until) < now + lease * 0.8 then
    redis.call('HSET', KEYS[1], 'owner', me, 'expiry', now + lease, 'epoch', epoch)
    if process ~= '' then
        redis.call('HSET', KEYS[1], task, process, task .. ':expiry', now + lease)
    end
end
return {epoch, record, me}
"""

_COMMIT = """
local epoch, writer = unpack(redis.call('HMGET', KEYS[1], 'epoch', ARGV[2]))
if epoch ~= ARGV[1] or writer ~= ARGV[3] then return 0 end
for _, name in ipairs(cjson.decode(ARGV[5])) do
    if redis.call('HEXISTS', KEYS[2], name) == 0 then return 0 end
end
redis.call('HSET', KEYS[1], 'record', ARGV[4])
if ARGV[6] ~= '' then redis.call('SET', KEYS[3], ARGV[6]) end
sweep(ARGV[5])
return 1
"""

_WRITER = "task:writer"

# This stands for the epoch while another topology, or a newer task, has the job.
FENCED = 0


class JobState(NamedTuple):
    epoch: int
    record: dict[str, Any]
    owner: str


class Lease:
    """A process's hold on a job, through which it follows the epochs and commits.

    The one task that commits gives a unique `writer` id, and the others their `task` number. So a
    process that froze and was replaced finds itself fenced, and cannot disturb its replacement.
    """

    def __init__(
        self, model: StoredModel, job: str, topology: str, writer: str = "", task: int | None = None
    ) -> None:
        self._keys = [model.key(part) for part in (job, f"{job}:chunks", "model")]
        self._topology = topology
        self._task = _WRITER if writer else f"task:{task}"
        self._process = writer or ("" if task is None else uuid.uuid4().hex)
        self._newest_epoch = FENCED
        self._follow = model.client.register_script(_SWEEP + _FOLLOW)
        self._commit = model.client.register_script(_SWEEP + _COMMIT)

    def follow(self) -> JobState:
        """The present epoch and the last commit. Renews the leases, or takes any that ran out."""
        return self._job_state("follow")

    def join(self) -> JobState:
        """Open a new epoch as a task that has just started, in place of any earlier process."""
        return self._job_state("join")

    def restart(self) -> None:
        """Open a new epoch, unless fenced."""
        self._job_state("restart")

    def commit(
        self, epoch: int, record: dict[str, Any], chunks: Collection[str] = (), model: bytes = b""
    ) -> bool:
        """`model` is a new definition, to take effect in the same write."""
        stored = map(orjson.dumps, (record, list(chunks)))
        return bool(self._commit(self._keys, [epoch, _WRITER, self._process, *stored, model]))

    def _job_state(self, action: str) -> JobState:
        who = self._topology, self._task, self._process
        reply = self._follow(self._keys, [*who, action, LEASE_MS, self._newest_epoch])
        if not reply:
            raise StormtreeError(f"{self._keys[0]} is missing from Redis, so the job cannot go on")
        self._newest_epoch = max(self._newest_epoch, reply[0])
        with refusing_damage(f"the record of {self._keys[0]}"):
            return JobState(reply[0], orjson.loads(reply[1]), reply[2].decode())
