"""What a date means: milliseconds since 1970 in UTC. One with no time zone is taken for UTC."""

import math
import re
from calendar import Month
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from .cells import BadCell, brief, number

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
FIRST, LAST = -62_135_596_800_000, 253_402_300_799_999  # the years 1 to 9999

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
_MONTHS = {month.name.lower()[:length]: month for month in Month for length in (3, 4, 9)}
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d.*)?|\d{8}T\d.*", re.ASCII)
_WRITTEN = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<gap>[-/]|\.\s?|\s+)
    (?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<second_gap>[-/]|\.\s?|,?\s+)(?P<c>\d{1,4})
    (?:(?:[t:]|,?\s+(?:at\s)?)(?P<hour>\d{1,2}):(?P<minute>\d\d)
       (?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?\s*(?P<half>[ap]m)?\s*(?:z|utc|gmt)?
       (?:(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?(?:\sutc)?)?""",
    re.VERBOSE | re.ASCII,
)


def parse(cell: Any, order: str = "") -> float:
    """The cell's time, NaN if it is missing. `order`, such as "dmy", settles 01/02/03."""
    if found := candidates(cell):
        if "" in found or order in found:
            return found["" if "" in found else order]
        if order:
            raise BadCell(f"{brief(cell)} is not a date in the order {order}")
        if len(set(found.values())) > 1:
            raise BadCell(f"{brief(cell)} may be {' or '.join(found)}; write it as 2024-01-31")
        return next(iter(found.values()))
    with suppress(ValueError):
        return _from_number(number(cell))
    raise BadCell(f"{brief(cell)} is not a date")


def candidates(cell: Any) -> dict[str, float]:
    """The cell's time in each order that fits it, or under "" if it needs no order."""
    if isinstance(cell, np.datetime64):
        cell = cell.astype("datetime64[ms]").item()
    if isinstance(cell, date):
        return {"": _milliseconds(cell)} if cell == cell else {}
    if not isinstance(cell, str) or len(cell) > 80:
        return {}
    if _ISO.fullmatch(text := cell.strip()):
        with suppress(ValueError):
            return {"": _milliseconds(datetime.fromisoformat(text))}
    found = {}
    if written := _WRITTEN.fullmatch(" ".join(text.lower().split())):
        for order, (year, month, day) in _days(written).items():
            with suppress(ValueError, KeyError):
                found[order] = _join(year, month, day, written)
    return found


def hour_and_weekday(times: Any) -> tuple[Any, Any]:
    """Takes one time or an array. Monday is 0, and 1970 began on a Thursday."""
    hours = times // 3_600_000
    return hours % 24, (hours // 24 + 3) % 7


def isoformat(milliseconds: float) -> str:
    """A time in ISO 8601."""
    return str(np.datetime64(math.floor(min(max(milliseconds, FIRST), LAST)), "ms"))


def _days(written: re.Match[str]) -> dict[str, tuple[str, str, str]]:
    """The year, month and day, by each order that could be meant."""
    a, b, c, gap = written.group("a", "b", "c", "gap")
    if a.isalpha():
        return {"": (c, a, b)}
    if b.isalpha():
        return {"": (a, b, c) if len(a) == 4 else (c, b, a)}
    if gap != written["second_gap"] or gap.isspace():
        return {}
    if len(a) == 4:
        return {"": (a, b, c)}
    if gap != "/" and len(c) != 4 and len(a + b + c) < 6:  # a version, such as 1.2.10
        return {}
    return {"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)}


def _join(year: str, month: str, day: str, time: re.Match[str]) -> float:
    hour, minute, second, hours, minutes = (
        int(part or 0) for part in time.group("hour", "minute", "second", "hours", "minutes")
    )
    if len(year) not in (2, 4) or len(day) > 2 or (time["half"] and hour > 12):
        raise ValueError
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"] == "pm")
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
    nth = int(month) if month.isdigit() else _MONTHS[month]
    local = _milliseconds(datetime(century + int(year), nth, int(day), hour, minute, second))
    ahead = (hours * 60 + minutes) * (-60_000 if time["sign"] == "-" else 60_000)
    return local + int((time["fraction"] or "")[:3].ljust(3, "0")) - ahead


def _from_number(count: float) -> float:
    """A number as a time: 20240131, or an epoch from 1973 on, in any unit down to nanoseconds."""
    if math.isnan(count):
        return count
    if 1e7 <= count < 1e8 and count.is_integer():
        return _milliseconds(date.fromisoformat(str(int(count))))
    for unit in range(4):
        if 1e8 <= count / 1000**unit < 1e11:
            return float(round(count * 1000) if not unit else count // 1000 ** (unit - 1))
    raise ValueError


def _milliseconds(day: date) -> float:
    time = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
    return float(((time if time.tzinfo else time.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND)
