import errno
import os
import stat

import pytest

from stormtree.base.writing import replacing


def write(path, private=False):
    with replacing(path, private) as file:
        file.write(b"new")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o444])
def test_a_file_keeps_its_mode_and_its_link(tmp_path, mode):
    (old := tmp_path / "old").write_bytes(b"old")
    old.chmod(mode)
    (tmp_path / "link").symlink_to(old)
    write(tmp_path / "link", private=True)
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (b"new", mode)
    assert (tmp_path / "link").is_symlink()


def test_a_new_file_is_private_or_has_the_usual_mode(tmp_path):
    write(tmp_path / "private", private=True)
    write(tmp_path / "public")
    (tmp_path / "usual").touch()
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600
    assert (tmp_path / "public").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_failure_names_the_file_and_leaves_the_old_one_alone(tmp_path):
    (old := tmp_path / "old").write_bytes(b"old")
    with pytest.raises(OSError, match=f"full: '{old}'"), replacing(old) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "full")
    assert (list(tmp_path.iterdir()), old.read_bytes()) == ([old], b"old")


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)
