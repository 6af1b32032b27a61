import json
import re
from dataclasses import replace
from importlib.metadata import requires

import pytest

from isolated_cluster import ROOT
from stormtree.base.environment import Environment, load_environment
from stormtree.base.errors import StormtreeError
from stormtree.cluster import versions
from stormtree.storm import hooks
from stormtree.storm.topology import CONFIG


@pytest.fixture(autouse=True)
def usual_ports(monkeypatch):
    monkeypatch.delenv("STORMTREE_PORT_OFFSET", raising=False)
    monkeypatch.chdir(ROOT)


def test_config_json_describes_the_local_cluster():
    assert load_environment("local") == load_environment(None)


def test_a_variable_of_the_command_line_wins_over_config_json_and_that_over_ours():
    key = "topology.environment"
    stated = {"options": {key: {"A": "file", "B": "file", "MALLOC_ARENA_MAX": "2"}}}
    for given, expected in (CONFIG[key], "file"), ({"A": "flag"}, "flag"):
        hooks.pre_submit("t", "prod", stated, options := {"stormtree.model": "m", key: given})
        assert options[key] == CONFIG[key] | stated["options"][key] | {"A": expected}


def test_the_example_works_once_it_is_moved_to_envs(monkeypatch, tmp_path):
    with pytest.raises(StormtreeError, match='move it to "envs"'):
        load_environment("prod")

    config = json.loads((ROOT / "config.json").read_text())
    config["envs"] |= config.pop("example_envs")
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.chdir(tmp_path)
    prod = load_environment("prod")
    assert prod.redis == "rediss://redis.example.com:6379/0"
    assert prod.ssh == ("-l", "storm", "--", "nimbus.example.com")

    nimbus = {"nimbus.seeds": ["nimbus.example.com"], "nimbus.thrift.port": 6627}
    assert Environment.from_storm_conf(config["envs"]["prod"]["options"] | nimbus) == replace(
        prod, ssh=()
    )


def test_project_clj_names_the_installed_storm():
    named = re.findall(r'org\.apache\.storm/\S+ "(.+?)"', (ROOT / "project.clj").read_text())
    assert set(named) == {versions.STORM}


@pytest.mark.parametrize("topology", [path.stem for path in sorted(ROOT.glob("topologies/*.py"))])
def test_virtualenvs_pin_every_dependency(topology):
    text = (ROOT / "virtualenvs" / f"{topology}.txt").read_text()
    pinned = set(re.findall(r"^([\w-]+)==", text, re.MULTILINE))
    needed = {re.match(r"[\w-]+", line)[0] for line in requires("stormtree") if ";" not in line}
    assert needed - pinned <= {"psutil", "py-rattler", "rich", "scikit-learn", "typer"}
