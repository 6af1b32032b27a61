"""The options that several commands share, and how their values are opened and checked."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stormtree.base.environment import Environment
from stormtree.base.errors import StormtreeError
from stormtree.redis.names import is_name

from .output import note

if TYPE_CHECKING:
    from stormtree.data.files import DataFile
    from stormtree.data.schema import Schema
    from stormtree.redis.models import StoredModel

_FORMATS = "CSV, JSON, Parquet, Excel, ARFF or LIBSVM, packed or not; - is standard input."
File = Annotated[str, typer.Argument(help=_FORMATS)]
Name = Annotated[str, typer.Argument(help="The model's name.")]
OptionalName = Annotated[str | None, typer.Argument(help="One model.", show_default="all")]
Model = Annotated[
    str, typer.Argument(help="A model file, a node table, or a model's name in Redis.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Env = Annotated[
    str | None, typer.Option(help="An environment of config.json.", show_default="local cluster")
]
LEARNERS = "pht, cvfdt, vfdt, sprint or forest."
LearnerName = Annotated[str, typer.Option(help=LEARNERS)]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting.")
]
Target = Annotated[str | None, typer.Option(help="The column to predict.", show_default="the last")]
IdColumn = Annotated[
    str | None, typer.Option("--id", help="The column that names a row.", show_default="id")
]
Ignore = Annotated[list[str] | None, typer.Option(help="A column to leave out.")]
Types = Annotated[
    list[str] | None,
    typer.Option(
        "--type", metavar="COLUMN=TYPE", help="Make a column numeric, categorical or date."
    ),
]
Read = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="Settle how the file is read: header=yes|no, skip=LINES, footer=LINES, "
        "delimiter=CHARACTER, quotes=no, decimal=.|, dates=dmy|mdy|ymd, missing=WORD,WORD, "
        "encoding=NAME, sheet=NAME, member=NAME.",
    ),
]


def open_file(path: str, read: list[str] | None = None) -> DataFile:
    from stormtree.data.files import DataFile

    return DataFile(path, pairs("--read", read))


def open_model(name: str, env: Environment | str | None) -> StoredModel:
    from stormtree.redis import models

    return models.open_model(name, env)


def is_file(model: str) -> bool:
    """Does MODEL stand for a file, and not for a name in Redis?"""
    return Path(model).is_file() or not is_name(model)


def check_output(option: str, path: Path | None, data: str = "") -> None:
    """Refuse a bad output path before the work is done."""
    if path and (path.is_dir() or not path.resolve().parent.is_dir()):
        raise StormtreeError(f"{option} {path}: that is a folder, or its folder does not exist")
    if path and path.resolve() == Path(data).resolve():
        raise StormtreeError(f"{option} {path} would overwrite the data")


def schema_from(
    file: DataFile,
    learner: str,
    target: str | None,
    id_column: str | None,
    ignore: list[str] | None,
    types: list[str] | None,
) -> Schema:
    """Infer a file's schema, and show it on stderr."""
    from stormtree.data.inference import infer_schema

    kinds = pairs("--type", types)
    schema = infer_schema(file, target, id_column, ignore or [], kinds, learner == "forest")
    note("\n".join(schema_lines(schema, file.reader.notes())))
    return schema


def schema_lines(schema: Schema, notes: Sequence[str] = ()) -> Iterator[str]:
    from stormtree.data.schema import DATE_ORDERS

    target = f"{schema.target} (a number)" if schema.regression else schema.target
    lines = {"target": [target], "numeric": [], "categorical": [], "dates": []}
    for name, kind in schema.inputs.items():
        order = DATE_ORDERS.get(kind)
        lines[kind if order is None else "dates"].append(f"{name} ({order})" if order else name)
    lines["left out"] = [name or "the index" for name in schema.order if name not in schema.used]
    lines["read with"] = list(notes)
    for label, names in lines.items():
        if names:
            more = f" and {len(names) - 30:,} more" if len(names) > 30 else ""
            yield f"{label:<12} {', '.join(names[:30])}{more}"


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    pairs = {}
    for text in texts or []:
        name, equals, value = text.partition("=") if option == "--read" else text.rpartition("=")
        if not equals:
            raise StormtreeError(f"{option} takes NAME=VALUE, not {text!r}")
        pairs[name] = value
    return pairs
