"""Line charts as inline SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from .markup import Html, tag

Points = Sequence[tuple[float, Any]]
Axis = Callable[[float, float], list[tuple[float, str]]]

_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 22, 10, 24
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 10_800, 21_600, 43_200)


def numbers(low: float, high: float) -> list[tuple[float, str]]:
    return [(tick, _short(tick)) for tick in _ticks(low, high, _round_step(high - low))]


def percents(low: float, high: float) -> list[tuple[float, str]]:
    return [(tick, f"{100 * tick:.6g}%") for tick in _ticks(low, high, _round_step(high - low))]


def times(low: float, high: float) -> list[tuple[float, str]]:
    days = math.ceil((high - low) / 5 / 86_400)
    step = next((step for step in _CLOCK_STEPS if step >= (high - low) / 5), days * 86_400)
    form = "%H:%M:%S" if step < 60 else "%H:%M" if high - low < 86_400 else "%d %b %H:%M"
    return [(t, datetime.fromtimestamp(t).strftime(form)) for t in _ticks(low, high, step)]


def chart(
    title: str,
    lines: Mapping[str, Points],
    x_axis: Axis,
    y_axis: Axis = numbers,
    marks: Sequence[tuple[float, str]] = (),
    size: tuple[int, int] = (560, 190),
) -> Html:
    """Draw named lines. `marks` has the x and the tooltip of each drift."""
    drawn = {
        name: (series, known)
        for series, (name, points) in enumerate(lines.items())
        if (known := [(x, y) for x, y in points if y is not None and math.isfinite(y)])
    }
    if not drawn:
        return tag("p", "Nothing to draw yet.", class_="quiet")
    xs, ys = zip(*(point for _, points in drawn.values() for point in points), strict=True)
    first, last = (min(xs), max(xs)) if min(xs) < max(xs) else (xs[0] - 1, xs[0] + 1)
    low = max(min(*ys, 0.95) - 0.02, 0) if y_axis is percents else 0
    high = 1 if y_axis is percents else (1.05 * max(ys) or 1)
    width, height = size
    right, bottom = width - _RIGHT, height - _BOTTOM

    def x_of(x: float) -> float:
        return round(_LEFT + (x - first) / (last - first) * (right - _LEFT), 1)

    def y_of(y: float) -> float:
        return round(bottom - (y - low) / (high - low) * (bottom - _TOP), 1)

    parts = []
    for y, text in y_axis(low, high):
        parts.append(tag("line", x1=_LEFT, x2=right, y1=y_of(y), y2=y_of(y), class_="grid"))
        parts.append(tag("text", text, x=_LEFT - 6, y=y_of(y) + 4, text_anchor="end"))
    for x, text in x_axis(first, last):
        parts.append(tag("text", text, x=x_of(x), y=height - 6, text_anchor="middle"))
    marks = [(x_of(x), text) for x, text in marks if first <= x <= last]
    for x, text in marks:
        tooltip = tag("title", text)
        parts.append(tag("line", tooltip, x1=x, x2=x, y1=_TOP, y2=bottom, class_="drift"))
    for name, (series, points) in drawn.items():
        path = " ".join(f"{x_of(x)},{y_of(y)}" for x, y in points)
        parts.append(tag("polyline", tag("title", name), points=path, class_=f"series-{series}"))
        x, y = points[-1]
        parts.append(tag("circle", cx=x_of(x), cy=y_of(y), r=2.5, class_=f"series-{series}"))
    keys = [tag("span", name, class_=f"key series-{series}") for name, (series, _) in drawn.items()]
    keys += [tag("span", "drift", class_="key drift")] * bool(marks)
    image = tag("svg", parts, viewBox=f"0 0 {width} {height}", role="img", aria_label=title)
    return tag("figure", image, tag("figcaption", keys))


def _round_step(span: float) -> float:
    power = 10.0 ** math.floor(math.log10(span / 5))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= span / 5)


def _ticks(low: float, high: float, step: float) -> list[float]:
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]


def _short(number: float) -> str:
    for size, letter in ((1e12, ""), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size:
            return f"{number / size:.6g}{letter}" if letter else f"{number:.2g}"
    return f"{number:.4g}"
