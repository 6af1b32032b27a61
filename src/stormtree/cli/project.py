"""`stormtree init`: the streamparse project, for someone who installed the package."""

import hashlib
import json
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from stormtree.base.errors import StormtreeError
from stormtree.base.writing import replacing

_PACKAGES = Path(__file__).resolve().parents[2]
# A wheel carries the project's files beside the packages; pyproject.toml puts them there.
IN_CHECKOUT = not (_PACKAGES / "stormtree_project").is_dir()
_ORIGIN = _PACKAGES.parent if IN_CHECKOUT else _PACKAGES / "stormtree_project"

_USERS_OWN = ("config.json", ".gitignore")
# This lists each file that was written, with a hash that shows whether it was edited since.
_MANIFEST = ".stormtree-files.json"


def init(folder: Annotated[Path, typer.Argument(help="A new folder, or a project.")]) -> None:
    """Write the project that `sparse` runs, or refresh one after an upgrade."""
    existed = (folder / _MANIFEST).exists()
    for kept in write_project(folder):
        typer.echo(f"You had edited {kept.with_suffix('')}. Your version is now {kept}.")
    if existed:
        typer.echo(f"Refreshed {folder}, and kept its config.json. Submit the topologies again.")
        return
    typer.echo(
        f"Wrote the project to {folder}. There, with this Python environment active:\n"
        "  stormtree cluster up\n"
        "  stormtree create NAME --like FILE"
    )


def write_project(folder: Path) -> list[Path]:
    """Write the files, and return the new paths of those that the user had edited."""
    files = {name: path.read_bytes() for name, path in _sources()}
    hashes = {name: _hash(content) for name, content in files.items()}
    written = _written_before(folder)
    present = {
        name: _hash((folder / name).read_bytes())
        for name in files | written
        if (folder / name).is_file()
    }
    edited = [
        name for name in present if present[name] not in (written.get(name), hashes.get(name))
    ]
    if edited and not written:
        raise StormtreeError(
            f"{folder} has a {edited[0]} of its own, and `stormtree init` did not make it. "
            "Choose another folder"
        )
    aside = [(folder / name).rename(_free_name(folder / name)) for name in edited]
    for name in written.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
    own = {name: (_ORIGIN / name).read_bytes() for name in _USERS_OWN}
    files |= {name: content for name, content in own.items() if not (folder / name).exists()}
    for name, content in files.items():
        if name not in present or present[name] != hashes[name]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as file:
                file.write(content)
    with replacing(folder / _MANIFEST) as file:
        file.write(json.dumps(hashes, indent=1).encode())
    return aside


def _sources() -> Iterator[tuple[str, Path]]:
    """sparse packs src/ into the topology's jar, which is how stormtree reaches other hosts."""
    yield from ((name, _ORIGIN / name) for name in ("project.clj", "tasks.py"))
    folders = {name: _ORIGIN / name for name in ("jvm", "topologies", "virtualenvs")}
    folders |= {f"src/{name}": _PACKAGES / name for name in ("bolts", "spouts", "stormtree")}
    for name, source in folders.items():
        for path in sorted(source.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                yield f"{name}/{path.relative_to(source)}", path


def _written_before(folder: Path) -> dict[str, str]:
    if not (manifest := folder / _MANIFEST).exists():
        return {}
    try:
        written = dict(json.loads(manifest.read_bytes()))
    except (TypeError, ValueError) as error:
        raise StormtreeError(f"{manifest} is damaged: {error}") from None
    # The manifest may come from someone else, so paths outside the project are ignored.
    root = folder.resolve()
    return {name: written[name] for name in written if (root / name).resolve().is_relative_to(root)}


def _free_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.edited{number or ''}") for number in count())
    return next(name for name in names if not name.exists())


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
