"""The keys of `--read`. Each settles something that is otherwise found from the file."""

import codecs
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from stormtree.base.errors import StormtreeError

_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _one_of(choices: dict[str, Any]) -> tuple[str, Callable[[str], Any]]:
    return " or ".join(map(repr, choices)), lambda text: choices[text.lower()]


def _delimiter(text: str) -> str:
    mark = _NAMED_DELIMITERS.get(text, text)
    if len(mark.encode()) != 1 or mark in '"\r\n\0':
        raise ValueError
    return mark


def _lines(text: str) -> int:
    if not 0 <= int(text) <= 1_000:
        raise ValueError
    return int(text)


def _encoding(text: str) -> str:
    "".encode(text)  # refuses a codec that is not for text
    return codecs.lookup(text).name


# What each key takes, and how that is parsed
_KEYS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "header": _one_of({"yes": True, "no": False}),
    "skip": ("a number of lines up to 1,000", _lines),
    "footer": ("a number of lines up to 1,000", _lines),
    "delimiter": ("one ASCII character, tab or space", _delimiter),
    "quotes": _one_of({"yes": True, "no": False}),
    "decimal": _one_of({".": ".", ",": ","}),
    "dates": _one_of({order: order for order in ("dmy", "mdy", "ymd")}),
    "missing": ("words", lambda text: tuple(word.strip() for word in text.split(","))),
    "sheet": ("a name", str),
    "member": ("a name", str),
    "encoding": ("an encoding, such as cp1252 or utf-16", _encoding),
}


@dataclass(frozen=True)
class ReadOptions:
    header: bool | None = None
    skip: int | None = None
    footer: int | None = None
    delimiter: str = ""
    quotes: bool = True
    decimal: str = ""
    dates: str = ""
    missing: tuple[str, ...] = ()
    sheet: str = ""
    member: str = ""
    encoding: str = "utf-8"

    @classmethod
    def parse(cls, texts: Mapping[str, str]) -> ReadOptions:
        values = {}
        for key, text in texts.items():
            if key not in _KEYS:
                raise StormtreeError(f"--read has no key {key!r}; its keys are {', '.join(_KEYS)}")
            wanted, parse = _KEYS[key]
            try:
                values[key] = parse(text)
            except LookupError, ValueError:
                raise StormtreeError(f"--read {key} takes {wanted}, not {text!r}") from None
        return cls(**values)
