"""Builds HTML. Whatever is not an `Html` is text, and is escaped."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import Any

_STYLE, _SCRIPT = (
    files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js")
)


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


# Nothing loads or runs but the page's own style and script.
POLICY = (
    f"default-src 'none'; style-src {_hash(_STYLE)}; script-src {_hash(_SCRIPT)}; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
)


class Html(str):
    """Markup that is not escaped again."""


def tag(name: str, /, *children: Any, **attributes: Any) -> Html:
    """`class_` stands for class, and `aria_label` for aria-label. None is left out."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    closing = "" if name in ("meta", "link") else f"</{name}>"
    return Html(f"<{name}{listed}>{''.join(_texts(children))}{closing}")


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], empty: str = "None.") -> Html:
    """Numbers are formatted, and set to the right."""
    if not (rows := list(rows)):
        return tag("p", empty, class_="quiet")
    numeric = [
        "number" if all(type(cell) in (int, float, type(None)) for cell in column) else None
        for column in zip(*rows, strict=True)
    ]

    def line(name: str, cells: Iterable[Any]) -> Html:
        pairs = zip(cells, numeric, strict=True)
        return tag("tr", (tag(name, formatted(cell), class_=kind) for cell, kind in pairs))

    head = tag("thead", line("th", header)) if header else None
    body = tag("tbody", (line("td", row) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll")


def formatted(value: Any) -> Any:
    if type(value) is float:
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    return "–" if value is None else f"{value:,}" if type(value) is int else value


def document(title: str, *body: Any, live: bool) -> str:
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", f"{title} · stormtree"),
        tag("style", Html(_STYLE)),
    ]
    script = tag("script", Html(_SCRIPT)) if live else None
    page = tag("html", tag("head", head), tag("body", tag("main", body), script), lang="en")
    return f"<!doctype html>\n{page}\n"


def _texts(children: Iterable[Any]) -> Iterator[str]:
    for child in children:
        if isinstance(child, list | tuple | Iterator):
            yield from _texts(child)
        elif child is not None:
            yield child if isinstance(child, Html) else escape(str(child))
