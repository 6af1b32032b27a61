"""A team's first week, as docs/deploying.md tells it. It needs root, so it runs only by name."""

import gzip
import json
import zipfile

import pytest
from kafka import TopicPartition

from hosts import HOME, NIMBUS, SUPERVISORS, five_hosts
from secured import PASSWORDS, Secured, payment
from stormtree import PHTClassifier, load
from stormtree.kafka import clients
from support import stormtree, wait_until

WEIGHTS = "true:20"


class Team:
    def __init__(self, site, servers):
        self.site, self.servers = site, servers
        stormtree("init", site.project)
        self.config = site.project / "config.json"
        config = json.loads(self.config.read_text())
        prod = config["envs"]["prod"] = config.pop("example_envs")["prod"]
        secrets = {
            "environment": "prod",
            "kafka.password": "file:/run/secrets/admin",
            "redis.password": "env:REDIS_PASSWORD",
            **dict.fromkeys(["kafka.ca", "redis.ca"], "/run/secrets/server.pem"),
        }
        prod["options"] = servers.settings(**secrets)["options"]
        prod |= {"nimbus": NIMBUS, "virtualenv_name": "stormtree"}
        self.config.write_text(json.dumps(config))

    def stormtree(self, *arguments, check=True):
        return self.site.command("stormtree", *arguments, "--env", "prod", check=check)

    def sparse(self, *arguments, check=True):
        return self.site.command("sparse", *arguments, "-e", "prod", check=check)

    def submit(self, topology, model, *options):
        naming = "-n", topology, "-N", f"{topology}-{model}", "-o", f"stormtree.model={model}"
        printed = self.sparse("submit", *naming, *options).stdout
        assert f"Every task of {topology}-{model} is running" in printed

    def status(self, model, condition):
        def check():
            status = json.loads(self.stormtree("status", model, "--json").stdout)
            return condition(status) and status

        return wait_until(check, timeout=300, interval=2)

    def last_answer(self):
        consumer = clients.consumer(self.servers.environment)
        consumer.assign([part := TopicPartition("fraud.predictions", 0)])
        consumer.seek(part, consumer.end_offsets([part])[part] - 1)
        return json.loads(wait_until(lambda: consumer.poll(500))[part][0].value)


@pytest.fixture
def team(tmp_path):
    with five_hosts(tmp_path) as site:
        (tmp_path / "servers").mkdir()
        servers = Secured(tmp_path / "servers", f"{NIMBUS}:6627", site.address)
        files = [servers.certificate, servers.folder / "admin"]
        site.boot(files, {"REDIS_PASSWORD": PASSWORDS["redis"]})
        site.start_servers()
        with servers.running():
            yield Team(site, servers)


def test_the_first_week(team):
    site, send = team.site, lambda events: team.servers.send("payments", events)
    unlabelled = [payment(number) | {"fraud": None} for number in range(20_000, 20_100)]
    send([*(events := list(map(payment, range(20_000)))), b"{bad", *unlabelled])
    attach = "--from-topic", "payments", "--target", "fraud"
    both = "--topic", "classify=payments", "--set", f"classweights={WEIGHTS}"
    assert "dates        at" in team.stormtree("create", "fraud", *attach, *both).stderr
    assert "already a model" in team.stormtree("create", "fraud", *attach, check=False).stderr
    team.submit("pht", "fraud")
    team.submit("classify", "fraud")

    status = team.status("fraud", lambda s: s["classify"]["rows_classified"] == 20_100)
    counts = [status[f"rows_{name}"] for name in ("learned", "rejected", "without_label")]
    assert counts == [20_000, 1, 100]
    assert status["classify"]["rows_scored"] == 0  # They had all been learned by then.
    assert {task["host"] for task in status["tasks"]} == set(SUPERVISORS)
    labels = [event.pop("fraud") for event in events]
    local = PHTClassifier(classweights=WEIGHTS).partial_fit(events, labels)
    assert status["fingerprint"] == local.fingerprint_
    wait_until(lambda: team.servers.group_offset("stormtree.fraud.training", "payments") == 20_101)

    # A second model, from now on, with settings of its own
    team.stormtree("create", "young", *attach, "--start", "latest", "--set", "windowsize=5000")
    clash = "submit", "-f", "-n", "pht", "-N", "pht-fraud", "-o", "stormtree.model=young"
    assert "works for model fraud" in team.sparse(*clash, check=False).stderr
    team.submit("pht", "young")
    send([*map(payment, range(21_000, 22_000)), payment(97 * 300 - 1) | {"fraud": None}])
    young = team.status("young", lambda s: s["rows_learned"] == 1_000)
    status = team.status("fraud", lambda s: s["classify"]["rows_classified"] == 21_101)
    assert [s["settings"]["windowsize"]["value"] for s in (young, status)] == [5_000, 200_000]
    assert team.last_answer()["prediction"] is True
    assert "sparse kill" in team.stormtree("models", "delete", "young", "-y", check=False).stderr

    # New columns, and an upgrade, while more events come
    for name in ("pht-young", "pht-fraud", "classify-fraud"):
        team.sparse("kill", "-n", name, "--wait", "0")
    send(payment(number) | {"shop": "north"} for number in range(22_000, 23_000))
    change = "--add", "shop=categorical", "--ignore", "card.country"
    wait_until(lambda: "pht-" not in team.sparse("list").stdout)
    team.stormtree("models", "columns", "fraud", *change)
    config = team.config.read_text()
    stormtree("init", site.project)
    assert team.config.read_text() == config
    team.submit("pht", "fraud")
    status = team.status("fraud", lambda s: s["rows_learned"] >= 22_000)
    assert (status["rows_learned"], status["unknown_fields"], status["lag"]) == (22_000, 0, 0)
    team.stormtree("models", "export", "fraud", "fraud.model")
    assert load(site.project / "fraud.model").score(events, labels) > 0.999
    team.stormtree("models", "delete", "young", "--yes")

    for name in SUPERVISORS:
        assert (site.hosts[name].home / "virtualenvs/stormtree/bin/streamparse_run").exists()
    # Nimbus keeps each topology's configuration and jar in its state.
    kept = [path for host in site.hosts.values() for path in host.home.glob("[ls]*/**/*")]
    assert any(path.name == "worker.log" for path in kept), f"no logs under {HOME}"
    for path in filter(lambda path: path.is_file(), kept):
        assert b"sesame" not in _unpacked(path), path


def _unpacked(path):
    if zipfile.is_zipfile(path):
        return b"".join(map((jar := zipfile.ZipFile(path)).read, jar.namelist()))
    return gzip.decompress(data) if (data := path.read_bytes())[:2] == b"\x1f\x8b" else data
