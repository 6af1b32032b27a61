"""Which file in a zip or tar archive is the table."""

import re
import tarfile
import zipfile
from collections.abc import Mapping
from typing import IO, Any

_NOT_A_TABLE = re.compile(
    r"""(?:^|/)(?:__MACOSX/.* | \.[^/]* | thumbs\.db | desktop\.ini | index
    | (?:read[-_ ]?me|licen[cs]e|copying|citation|changelog)[^/]*
    | [^/]*\.(?:names|info|md|rst|rtf|pdf|docx?|html?|xml|ya?ml|png|jpe?g|gif|svg|py|ipynb|r|sh))$
    """,
    re.IGNORECASE | re.VERBOSE,
)


class ArchiveError(ValueError):
    """What is wrong with an archive, as the rest of a sentence that starts with its name."""


def is_zip(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_tar(start: bytes) -> bool:
    return start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start[100:157]


def zip_sizes(path: str) -> dict[str, int]:
    with zipfile.ZipFile(path) as archive:
        return {item.filename: item.file_size for item in archive.filelist if not item.is_dir()}


def tar_sizes(path: str) -> dict[str, int]:
    with tarfile.open(path, "r:") as archive:
        return {item.name: item.size for item in archive if item.isfile()}


def open_in_zip(member: str, file: IO[bytes]) -> Any:
    archive = zipfile.ZipFile(file)
    if archive.getinfo(member).flag_bits & 1:
        raise ArchiveError("has a password; unpack it")
    return archive.open(member)


def open_in_tar(member: str, file: IO[bytes]) -> Any:
    return tarfile.open(fileobj=file, mode="r:").extractfile(member)


def is_workbook(sizes: Mapping[str, int]) -> bool:
    names = set(map(str.lower, sizes))
    return (
        bool(names & {"xl/workbook.xml", "xl/workbook.bin"}) or {"mimetype", "content.xml"} <= names
    )


def table_among(sizes: Mapping[str, int], chosen: str) -> str:
    tables = [name for name in sizes if sizes[name] and not _NOT_A_TABLE.search(name)]
    if chosen:
        found = [name for name in sizes if name.endswith(f"/{chosen}")]
        found = [chosen] if chosen in sizes else found
    else:
        # A text file beside a larger file of another kind only describes it.
        largest = max((sizes[n] for n in tables if not n.lower().endswith(".txt")), default=0)
        found = [n for n in tables if sizes[n] >= largest or not n.lower().endswith(".txt")]
    if len(found) == 1:
        return found[0]
    names = tables or list(sizes)
    listed = ", ".join(map(repr, names[:20])) + ", ..." * (len(names) > 20)
    cause = "several tables" if found else f"no member {chosen!r}" if chosen else "no table"
    raise ArchiveError(f"has {cause}" + f". Give --read member=NAME, one of {listed}" * bool(names))
