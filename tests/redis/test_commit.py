"""The commit protocol against a real Redis, with a failure at each step."""

import json
import uuid

import pytest

from stormtree.base.errors import StormtreeError
from stormtree.base.serialization import serialize
from stormtree.data.schema import NUMERIC, Schema
from stormtree.learners.pht.settings import Settings
from stormtree.redis import commit
from stormtree.redis.chunks import Chunks
from stormtree.redis.commit import FENCED, Lease
from stormtree.redis.lifecycle import reset
from stormtree.redis.models import TRAINING, StoredModel, connect
from stormtree.redis.pht_checkpoints import Checkpoints
from stormtree.redis.tuning import created_tuning, read_tuning
from support import wait_until


@pytest.fixture
def model(cluster):
    schema, environment = Schema(("x",), (NUMERIC,), "y"), cluster.environment
    model = StoredModel(
        uuid.uuid4().hex, schema, Settings(), {}, "json", environment, connect(environment)
    )
    model.create()
    yield model
    model.client.unlink(*model.client.scan_iter(model.key("*")))  # Other tests list every model.


def test_a_commit_switches_the_record_and_drops_the_chunks_that_it_does_not_name(model):
    writer, chunks = Lease(model, TRAINING, "one", "w"), Chunks(model, TRAINING)
    epoch = writer.join().epoch
    chunks.write("old", 1), chunks.write("new", 2)
    assert writer.follow().record == {}
    assert writer.commit(epoch, {"offsets": {"t:0": 5}}, ["new"])
    assert (writer.follow().record, chunks.read("new")) == ({"offsets": {"t:0": 5}}, 2)
    with pytest.raises(StormtreeError, match=r"chunk old .* is missing"):
        chunks.read("old")
    assert not writer.commit(epoch, {}, ["old"])


def test_a_commit_from_an_earlier_epoch_is_refused(model):
    writer = Lease(model, TRAINING, "one", "w")
    epoch = writer.join().epoch
    Lease(model, TRAINING, "one").restart()
    assert not writer.commit(epoch, {"rows": 1})
    assert writer.commit(writer.follow().epoch, {"rows": 2})


def test_a_replaced_writer_cannot_commit(model):
    old, new = Lease(model, TRAINING, "one", "old"), Lease(model, TRAINING, "one", "new")
    old.join()
    epoch = new.join().epoch
    assert old.follow().epoch == FENCED
    assert not old.commit(epoch, {"by": "old"})
    assert new.commit(epoch, {"by": "new"})


def test_a_replaced_task_is_fenced_and_cannot_disturb_the_epoch(model):
    old, new = (Lease(model, TRAINING, "one", task=3) for _ in range(2))
    old.join()
    epoch = new.join().epoch
    old.restart()
    assert (old.follow().epoch, new.follow().epoch) == (FENCED, epoch)


def test_a_task_gets_its_lease_back_from_a_process_that_has_died(model, monkeypatch):
    living, other = Lease(model, TRAINING, "one", "living"), Lease(model, TRAINING, "one")
    before = living.join().epoch
    monkeypatch.setattr(commit, "LEASE_MS", 300)
    Lease(model, TRAINING, "one", "thawed, then killed").join()
    monkeypatch.undo()
    other.follow()
    epoch = wait_until(lambda: living.follow().epoch)
    assert epoch > before
    assert living.commit(epoch, {})


def test_an_epoch_that_redis_brings_back_is_not_taken_up_again(model):
    writer, spout = Lease(model, TRAINING, "one", "w"), Lease(model, TRAINING, "one", task=1)
    spout.join()
    first = writer.join().epoch
    earlier = model.client.dump(model.key(TRAINING))
    spout.restart()
    lost = spout.follow().epoch
    model.client.restore(model.key(TRAINING), 0, earlier, replace=True)
    assert spout.follow().epoch > lost > first
    assert not writer.commit(first, {})


def test_a_new_epoch_drops_the_chunks_of_commits_that_failed(model):
    writer, chunks = Lease(model, TRAINING, "one", "w"), Chunks(model, TRAINING)
    record = {"error": 'a " in some text', "checkpoint": {"learner": chunks.write("named", 1)}}
    model.client.hset(model.key(TRAINING), "record", json.dumps(record))
    chunks.write("left over", 2)
    writer.restart()
    assert model.client.hkeys(model.key("training:chunks")) == [b"named"]
    model.client.hset(model.key(TRAINING), "record", '{"offs')
    with pytest.raises(StormtreeError, match="damaged"):
        writer.restart()
    assert chunks.read("named") == 1


def test_a_second_topology_is_fenced_until_the_first_falls_silent(model, monkeypatch):
    first, second = Lease(model, TRAINING, "one", "a"), Lease(model, TRAINING, "two", "b")
    epoch = first.join().epoch
    assert second.join() == (FENCED, {}, "one")
    assert first.commit(epoch, {"by": "one"})
    monkeypatch.setattr(commit, "LEASE_MS", 1)
    epoch = first.join().epoch
    monkeypatch.undo()
    taken = wait_until(lambda: second.follow().epoch)
    assert first.follow().epoch == FENCED
    assert not first.commit(epoch, {})
    assert second.commit(taken, {"by": "two"})


def test_lost_state_stops_training_instead_of_starting_afresh(model):
    with pytest.raises(StormtreeError, match="missing from Redis"):
        Checkpoints(model).load_trainer({"trainer": "gone", "segments": []})
    model.client.hset(model.key("training:chunks"), "torn", serialize({"arrays": bytes(99)})[:-3])
    with pytest.raises(StormtreeError, match="cut short or damaged"):
        Checkpoints(model).load_trainer({"trainer": "torn", "segments": []})
    model.client.hset(model.key(TRAINING), "record", '{"offs')
    with pytest.raises(StormtreeError, match="cut short or damaged"):
        Lease(model, TRAINING, "one").follow()
    model.client.delete(model.key(TRAINING))
    with pytest.raises(StormtreeError, match="missing from Redis"):
        Lease(model, TRAINING, "one").follow()


def test_a_bad_value_keeps_the_last_good_one_and_a_deleted_key_the_created_one(model):
    key = model.key("nmin")
    model.client.set(key, 500)
    tuning = read_tuning(model, created_tuning(model))
    for bad in (b"-3", b"1.5", b"nan", b"\xff"):
        model.client.set(key, bad)
        tuning = read_tuning(model, tuning)
        assert tuning["nmin"]["value"] == 500
        assert f"key {key}: nmin must be a whole number" in tuning["nmin"]["error"]
    model.client.delete(key)
    assert read_tuning(model, tuning)["nmin"] == {"value": Settings().nmin, "key": None}


@pytest.mark.parametrize("record", [None, '{"offs'])
def test_the_user_can_start_afresh_when_the_record_is_lost(model, record):
    key = model.key(TRAINING)
    model.client.hset(key, "record", record) if record else model.client.delete(key)
    reset(model, keep_offsets=False)
    assert Lease(model, TRAINING, "one").follow().record == {}
