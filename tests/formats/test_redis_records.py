"""What a release kept in Redis must open whole, and training and serving must go on from it."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing

import msgpack
import pytest

from formats.samples import Sample, for_each, learn, predict, run, run_json, samples_with
from formats.training import resume_training
from formats.write_samples import labels_of, model_facts, restore_redis, unlabelled
from stored import Epoch
from stormtree import PHTClassifier, load
from stormtree.jobs.serving.record import read_scoreboard
from stormtree.kafka.clients import admin, create_topics
from stormtree.redis.models import SERVING, TRAINING, connect, open_model
from stormtree.storm.status import status_of
from support import mixed_table, wait_until

STORED = ("--env", "stored")
MODELS = samples_with(".redis")
STREAM_MODELS = samples_with(".redis", ".jsonl")


def reporting(part):
    return [sample for sample in MODELS if part in sample.report]


def as_message(rows):
    return "\n".join(map(json.dumps, rows)).encode()


def exported(model, folder):
    run("models", "export", model.name, folder / "exported.model", *STORED)
    return load(folder / "exported.model")


def served_scores(model):
    return read_scoreboard(model, model.record(SERVING)).to_json()


def only(reported, details):
    """The details that a release knew of. Later ones may report more."""
    if not (isinstance(reported, dict) and isinstance(details, dict)):
        return details
    return {name: only(reported[name], details[name]) for name in reported if name in details}


@pytest.fixture(scope="module")
def statuses(project_with):
    """A status waits some seconds for the Kafka that is not there, so all are gathered at once."""
    models = []
    for database, sample in enumerate(MODELS, 1):
        with chdir(project_with(sample, database)):
            models.append(open_model(sample.name, "stored"))
    with ThreadPoolExecutor(len(models)) as threads:
        return dict(zip(MODELS, threads.map(status_of, models), strict=True))


@for_each(MODELS)
def test_the_status_is_what_the_release_reported(sample, statuses):
    reported, status = sample.report["status"], model_facts(statuses[sample])
    # Only a topology that runs has shards in use.
    for details in (reported, status):
        details["settings"].get("Pnum", {}).pop("in_use", None)
    assert only(reported, status) == reported


@for_each(reporting("versions"))
def test_the_versions_and_events_are_those_that_the_release_listed(sample, model):
    versions = run_json("models", "list", model.name, *STORED)["snapshots"]
    assert versions == sample.report["versions"]
    assert run_json("events", model.name, *STORED)["events"] == sample.report["events"]


@for_each(MODELS)
def test_the_served_version_answers_as_it_did(sample, model, tmp_path):
    report = sample.report
    assert predict(model.name, report["probes"], tmp_path, *STORED) == report["answers"]


@for_each(MODELS)
def test_every_version_can_be_served(sample, model, tmp_path):
    versions = run_json("models", "list", model.name, *STORED)["snapshots"]
    assert len(versions) == sample.report["status"]["version"]
    probes = sample.report["probes"]
    for version in versions:
        run("models", "rollback", model.name, version["version"], *STORED)
        answers = Epoch(model).take("classify", probes)
        assert [answer["version"] for answer in answers] == [version["version"]] * len(probes)
        assert len(predict(model.name, probes, tmp_path, "--explain", *STORED)) == len(probes)


@for_each(MODELS)
def test_the_checkpoint_is_exported_whole(sample, model, tmp_path):
    estimator = exported(model, tmp_path)
    assert estimator.fingerprint_ == sample.report["status"]["fingerprint"]
    if sample in STREAM_MODELS:
        learn(estimator, sample.further_rows)
        assert estimator.fingerprint_ == sample.report["further_fingerprint"]


@for_each(STREAM_MODELS)
def test_training_resumes_where_the_release_stopped(sample, model, tmp_path):
    topic, before, rows = model.topics["train"], model.record(TRAINING), sample.further_rows
    events = run_json("events", model.name, *STORED)["events"]
    # After the first of two restarts, the checkpoint has chunks of both formats.
    for part in (rows[:10], rows[10:]):
        resume_training(model, topic, [as_message(part)])
    after, position = model.record(TRAINING), f"{topic}:0"
    assert after["fingerprint"] == sample.report["further_fingerprint"]
    assert after["offsets"] == before["offsets"] | {position: before["offsets"][position] + 2}
    assert after["rows_learned"] == before["rows_learned"] + len(rows)
    assert after["retunings"] == before["retunings"]
    assert after["snapshots"][:-2] == before["snapshots"]
    assert run_json("events", model.name, *STORED)["events"][: len(events)] == events
    assert exported(model, tmp_path).fingerprint_ == after["fingerprint"]


@for_each([sample for sample in MODELS if sample not in STREAM_MODELS])
def test_the_next_build_follows_those_of_the_release(sample, model, tmp_path):
    (rows := tmp_path / "rows.jsonl").write_bytes(as_message(sample.report["probes"]))
    job = run_json("build", model.name, rows, *STORED)["job"]
    assert job == sample.report["status"]["build"]["job"] + 1


@for_each([sample for sample in MODELS if sample.report["status"]["classify"].get("accuracy")])
def test_served_scores_go_on_from_those_of_the_release(sample, model):
    reported, rows = sample.report["status"]["classify"], sample.further_rows
    scored, hits = reported["rows_scored"], reported["rows_scored"] * reported["accuracy"]
    for part in (rows[:100], rows[100:]):  # A restart must not add the old scores again.
        epoch = Epoch(model)
        answers = zip(epoch.take("classify", part), part, strict=True)
        hits += sum(answer["prediction"] == row["outcome"] for answer, row in answers)
        scored += len(part)
        epoch.commit()
        scores = served_scores(model)
        assert (scores["rows"], scores["accuracy"]) == (scored, pytest.approx(hits / scored))
    totals = model.record(SERVING)["totals"]
    assert totals["rows_classified"] == reported["rows_classified"] + len(rows)
    assert totals["rows_scored"] == scored


@for_each([Sample("1/renamed")])
def test_the_totals_of_a_long_served_stream_become_its_accuracy(model):
    record = model.record(SERVING)
    record["totals"] |= {"rows_scored": 1_000_000, "hits": 900_000}
    model.client.hset(model.key(SERVING), "record", json.dumps(record))
    assert served_scores(model)["accuracy"] == 0.9


@for_each(reporting("rows_waiting"))
def test_waiting_rows_meet_their_labels_and_are_learned_once(sample, model, tmp_path):
    report, status = sample.report, sample.report["status"]
    rows, labels = report["rows_waiting"], report.get("labels_waiting", [])
    joined = report.get("rows_joined", [])
    expected, epoch = learn(exported(model, tmp_path), rows + labels), Epoch(model)
    # The release had learned these, and stopped before it knew that they were safely sent.
    resent = [json.loads(line) for message in epoch.sent for line in message.splitlines()[1:]]
    assert resent == joined
    epoch.take("labels", labels_of(rows + joined))
    epoch.take("classify", unlabelled(labels or rows[:1]))
    epoch.commit()
    before, counts = status["labels"], model.record(SERVING)["labels"]
    assert counts["rows_joined"] == before["rows_joined"] + len(rows + labels)
    assert counts["rows_waiting"] == before["rows_waiting"] - len(rows)
    assert (counts["labels_waiting"], counts["labels_repeated"]) == (0, len(joined))
    assert served_scores(model)["rows"] == status["classify"]["rows_scored"] + len(rows + labels)
    resume_training(model, model.joined_topic, epoch.sent)
    training = model.record(TRAINING)
    assert training["rows_learned"] == status["rows_learned"] + len(rows + labels)
    assert training["fingerprint"] == expected.fingerprint_


@for_each(STREAM_MODELS)
def test_a_stored_model_takes_a_new_column(sample, model, tmp_path):
    run("models", "columns", model.name, "--add", "weight=numeric", *STORED)
    model = open_model(model.name, "stored")
    rows = [row | {"weight": 1.5} for row in sample.further_rows]
    resume_training(model, model.topics["train"], [as_message(rows)])
    learned = sample.report["status"]["rows_learned"] + len(rows)
    assert model.record(TRAINING)["rows_learned"] == learned
    assert len(Epoch(model).take("classify", rows)) == len(rows)


def test_a_first_checkpoint_is_the_model_that_its_rows_give_today(project_with, monkeypatch):
    """This checkpoint of format 1 learned `mixed_table`, and had 6 hits in 8 scored rows."""
    monkeypatch.chdir(project := project_with(Sample("mixed_table/released")))
    model = open_model("released", "stored")
    fresh = PHTClassifier(windowsize=400).fit(*mixed_table(3_000, drift_at=1_500))
    stored = model.record(TRAINING)["fingerprint"]
    assert exported(model, project).fingerprint_ == fresh.fingerprint_ == stored
    epoch = Epoch(model)
    (answer,) = epoch.take("classify", [{"id": 1, "amount": 0.9, "target": "no"}])
    assert answer["prediction"] == "no"
    epoch.commit()
    classified = model.record(SERVING)["totals"]["rows_classified"]
    assert (classified, served_scores(model)["accuracy"]) == (11, 7 / 9)


def test_serving_creates_the_topic_for_joined_rows_that_format_1_lacked(cluster):
    sample = Sample("1/renamed")
    dump = msgpack.unpackb(sample.file(".redis").read_bytes())
    restore_redis(client := connect(cluster.environment), dump)
    client.hset("stormtree:renamed:serving", mapping={"expiry": 0, "record": "{}"})
    create_topics(cluster.environment, sample.report["status"]["topics"].values(), 1)
    with closing(admin(cluster.environment)) as kafka:
        assert "renamed.joined" not in kafka.list_topics()
        with cluster.submitted("classify", "renamed", env={"STORMTREE_TASKS": "1"}):
            wait_until(lambda: "renamed.joined" in kafka.list_topics(), 180, what="the new topic")
