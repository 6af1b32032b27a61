import gzip
import io
import tarfile
import zipfile

import pytest

from reading import rows_of, written
from stormtree.base.errors import StormtreeError
from stormtree.data.formats import source

TABLE = b"x,y\n" + b"1,a\n2,b\n" * 500
ROWS = [[1, "a"], [2, "b"]] * 500


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def tarred(name, member):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        (entry := tarfile.TarInfo(name)).size = len(member)
        archive.addfile(entry, io.BytesIO(member))
    return content.getvalue()


PACKED = {
    "alone": zipped({"a.csv": TABLE}),
    "stored": zipped({"a.txt": TABLE}, zipfile.ZIP_STORED),
    "macOS": zipped({"d/": "", "d/a.csv": TABLE, "d/.DS_Store": "x", "__MACOSX/d/._a.csv": "x"}),
    "notes": zipped({"README": "x", "a.names": "x", "about.txt": "x", "a.data": TABLE}),
    "gzip inside": zipped({"a.csv.gz": gzip.compress(TABLE)}),
    "zip inside": zipped({"a.zip": zipped({"a.csv": TABLE})}),
    "tar": tarred("d/a.csv", TABLE),
}


@pytest.mark.parametrize("way", PACKED)
def test_the_one_table_is_read(tmp_path, small_blocks, way):
    assert rows_of(written(tmp_path, PACKED[way])) == ROWS


def test_one_of_several_tables_is_chosen_by_name(tmp_path):
    both = zipped({"d/train.csv": TABLE, "d/test.csv": "x\n1\n"})
    assert rows_of(written(tmp_path, both, {"member": "train.csv"})) == ROWS
    with pytest.raises(StormtreeError, match=r"several tables.*member=NAME.*'d/test.csv'"):
        written(tmp_path, both)


REFUSED = {
    "has no table": zipped({"README.md": "x"}),
    "may be cut short": PACKED["alone"][:-30],
    "Bad CRC": PACKED["stored"].replace(b"2,b", b"3,b", 1),
    "line 1002: 1 cells": zipped({"a.csv": TABLE + b"1\n"}),
    r"^\S+ unpacks to over 500 times": zipped({"a.csv": b"0" * 9_000_000}),
    "packed more than 4 times": zipped({"a": gzip.compress(zipped({"b": PACKED["zip inside"]}))}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_archive_is_refused(tmp_path, monkeypatch, cause):
    monkeypatch.setattr(source, "_ALWAYS_UNPACKED", 1 << 20)
    with pytest.raises(StormtreeError, match=cause):
        rows_of(written(tmp_path, REFUSED[cause]))
