import hashlib
import json
from pathlib import Path

import pytest

from stormtree.base.errors import StormtreeError
from stormtree.cli.project import write_project

ROOT = Path(__file__).parents[2]


def pretend_written(project, name, text):
    """Leave a file as an earlier release would have."""
    manifest = project / ".stormtree-files.json"
    (project / name).write_text(text)
    hashed = hashlib.sha256(text.encode()).hexdigest()
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {name: hashed}))


def test_a_refresh_updates_our_files_and_loses_none_of_the_users(tmp_path):
    assert write_project(tmp_path) == []
    pretend_written(tmp_path, "tasks.py", "old")
    pretend_written(tmp_path, "src/bolts/retired.py", "old")
    for name in ("config.json", "topologies/mine.py", "topologies/pht.py"):
        (tmp_path / name).write_text("mine")
    assert write_project(tmp_path) == [tmp_path / "topologies/pht.py.edited"]
    (tmp_path / "topologies/pht.py").write_text("mine again")
    assert write_project(tmp_path) == [tmp_path / "topologies/pht.py.edited1"]
    for name in ("config.json", "topologies/mine.py", "topologies/pht.py.edited"):
        assert (tmp_path / name).read_text() == "mine"
    for name in ("tasks.py", "topologies/pht.py"):
        assert (tmp_path / name).read_text() == (ROOT / name).read_text()
    assert not (tmp_path / "src/bolts/retired.py").exists()


def test_another_projects_folder_is_left_alone(tmp_path):
    (tmp_path / "tasks.py").write_text("mine")
    with pytest.raises(StormtreeError, match=r"has a tasks\.py of its own"):
        write_project(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_refresh_touches_nothing_outside_the_project(tmp_path):
    write_project(tmp_path / "project")
    pretend_written(tmp_path / "project", "../outside", "mine")
    write_project(tmp_path / "project")
    assert (tmp_path / "outside").read_text() == "mine"
