"""Attaching to secured servers, and to a topic that is already there."""

import json
import os
import sysconfig
import time
import zipfile
from contextlib import closing

import pytest

from schema_registry import SchemaRegistry
from secured import PASSWORDS, PAYMENT, Secured, TokenServer, avro_payment, payment
from stormtree.base.environment import environment_of
from stormtree.base.errors import StormtreeError
from stormtree.jobs.status import gather_status
from stormtree.kafka import clients
from stormtree.kafka.reading import TopicReader
from stormtree.redis.models import TRAINING, connect, open_model
from stormtree.storm import nimbus
from support import wait_until


@pytest.fixture(scope="module")
def secured(cluster, tmp_path_factory):
    with Secured(tmp_path_factory.mktemp("secured"), cluster.environment.nimbus).running() as team:
        yield team


@pytest.fixture(scope="module")
def payments(secured):
    secured.send("payments", [b"{bad", *map(payment, range(999))])
    return "payments"


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256"])
def test_a_topic_of_nested_events_gives_the_schema(secured, payments, mechanism):
    arguments = "create", mechanism, "--from-topic", payments, "--json"
    result = secured.stormtree(*arguments, **{"kafka.mechanism": mechanism})
    schema = json.loads(result.stdout)["schema"]
    assert schema["target"] == "fraud"
    assert list(schema["features"]) == [
        "at",
        "hour(at)",
        "weekday(at)",
        "card.country",
        "card.amount",
    ]
    assert "Redis has no persistence" in result.stderr


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kafka.password": "admin-sesame"}, "must be env:VARIABLE or file:PATH"),
        ({"kafka.password": "env:NOT_SET_ANYWHERE"}, "$NOT_SET_ANYWHERE is not set"),
        ({"kafka.password": "env:HOME"}, "login and certificates under stormtree.kafka"),
        ({"kafka.ca": "stranger.pem"}, "login and certificates under stormtree.kafka"),
        ({"kafka.pasword": "env:HOME"}, "stormtree.kafka.pasword is unknown"),
        ({"redis.password": "env:HOME"}, "Redis refuses the login"),
        ({"redis.ca": "stranger.pem"}, "certificate verify failed"),
    ],
)
def test_a_bad_login_is_explained(secured, payments, changes, cause):
    refusal = secured.stormtree("create", "no", "--from-topic", payments, check=False, **changes)
    assert cause in refusal.stderr


def test_oauth_logs_in_and_renews_its_token_while_reading(secured, payments):
    with TokenServer(f"client:{PASSWORDS['admin']}", secured.certificate) as tokens:

        def environment(**changes):
            oauth = {"user": "client", "token_url": f"{tokens.url}/token", "scope": "kafka"}
            changes = {f"kafka.{name}": value for name, value in (oauth | changes).items()}
            return environment_of(secured.settings(**changes), "the test")

        tokens.seconds, read = 3, []
        with closing(TopicReader(environment(extensions="a=b"), [payments], 1, print)) as reader:
            reader.seek({})
            end = time.monotonic() + 2 * tokens.seconds
            wait_until(lambda: read.extend(reader.poll(500)) or time.monotonic() > end, interval=0)
            assert (sum(batch.messages.size for batch in read), reader.problem) == (1_000, "")
        assert 2 <= len(tokens.requests) <= 6
        with pytest.raises(StormtreeError, match="HTTP 401, invalid_client"):
            clients.admin(environment(user="stranger"))
        with pytest.raises(StormtreeError, match="Kafka at"):
            clients.admin(environment(scope="other"))


def test_an_account_that_may_not_create_topics_is_told_what_to_ask_for(secured, payments):
    (secured.folder / "rows.csv").write_text("x,y\n1,a\n")
    guest = {"kafka.user": "guest", "kafka.password": "file:guest", "kafka.mechanism": "PLAIN"}
    refusal = secured.stormtree("create", "mine", "--like", "rows.csv", check=False, **guest).stderr
    assert "the topics mine.classify, mine.labels, mine.predictions, mine.rejected" in refusal
    assert "Write on topics mine.predictions, mine.rejected, mine.train" in refusal


def test_a_redis_that_may_evict_is_refused(secured, payments):
    client = connect(secured.environment)
    client.config_set("maxmemory-policy", "allkeys-lru")
    try:
        refusal = secured.stormtree("create", "frail", "--from-topic", payments, check=False)
    finally:
        client.config_set("maxmemory-policy", "noeviction")
    assert "maxmemory-policy allkeys-lru" in refusal.stderr


@pytest.fixture
def registry(secured):
    with SchemaRegistry(f"reader:{PASSWORDS['registry']}", secured.certificate) as server:
        yield server


def test_a_topology_learns_json_and_avro_from_the_latest_offset_and_leaks_no_secret(
    cluster, secured, payments, registry
):
    secured.stormtree("create", "fraud", "--from-topic", payments, "--start", "latest")
    secured.stormtree("create", "second", "--from-topic", payments)
    serialize = registry.avro_serializer(PAYMENT, payments)
    secured.send(payments, map(payment, range(1_000, 1_200)))
    avro = [serialize(avro_payment(number)) for number in range(1_200, 1_500)]
    registry.stop()
    login = {"registry.user": "reader", "registry.password": f"file:{secured.folder / 'registry'}"}
    environment, config = secured.environment, cluster.project / "team.json"
    project = json.loads((cluster.project / "config.json").read_text())
    team = secured.settings(registry=registry.url, **login, **{"registry.ca": secured.certificate})
    team["options"]["topology.environment"] = {
        "PATH": f"{sysconfig.get_path('scripts')}:{os.defpath}"
    }
    config.write_text(json.dumps(project | {"envs": {"team": team}}))
    one, attach = {"STORMTREE_TASKS": "1"}, ("--config", config, "-e", "team")
    with cluster.submitted("pht", "fraud", *attach, env=one, wait=True):
        model = open_model("fraud", environment)
        secured.send(payments, avro)
        outage = f"The Schema Registry at {registry.url} does not answer"
        wait_until(lambda: outage in str(gather_status(model, list)["problems"]), interval=1)
        registry.start()
        wait_until(lambda: model.record(TRAINING).get("rows_learned") == 500)
        assert not model.record(TRAINING).get("rows_rejected")
        wait_until(lambda: secured.group_offset("stormtree.fraud.training", payments) == 1_500)
        with nimbus.connect(environment) as storm:
            (summary,) = [t for t in storm.getClusterInfo().topologies if t.name == "pht-fraud"]
            assert "sesame" not in storm.getTopologyConf(summary.id)
        other = "submit", "-f", "-n", "pht", "-N", "pht-fraud", "-o", "stormtree.model=second"
        assert "works for model fraud" in cluster.sparse(*other, *attach, check=False).stderr
    assert "sesame" not in cluster.worker_log("pht-fraud")
    jars = [zipfile.ZipFile(path) for path in cluster.project.glob("_build/*.jar")]
    assert jars
    assert not any(b"sesame" in jar.read(name) for jar in jars for name in jar.namelist())


def test_a_submit_says_what_is_missing_before_and_after(cluster):
    submit = "submit", "-n", "pht", "-N", "broken", "-o", "stormtree.model=broken"
    assert "no model named broken" in cluster.sparse(*submit, check=False).stderr
    (cluster.project / "rows.csv").write_text("x,y\n1,a\n")
    cluster.stormtree("create", "broken", "--like", "rows.csv")
    leak = "-o", "stormtree.redis=redis://:sesame@127.0.0.1"
    assert "holds a password" in cluster.sparse(*submit, *leak, check=False).stderr
    (folder := cluster.project / "shadow").mkdir()
    (folder / "orjson.py").write_text("raise ImportError('orjson is not installed here')")
    shadow = "-o", f'topology.environment={{PYTHONPATH: "{folder}"}}', "-w", "1"
    try:
        failure = cluster.sparse(*submit, *shadow, check=False, env={"STORMTREE_TASKS": "1"})
    finally:
        cluster.sparse("kill", "-n", "broken", "--wait", "0", check=False)
    assert failure.returncode
    assert "orjson is not installed here" in failure.stderr
    assert "worker.log" in failure.stderr
