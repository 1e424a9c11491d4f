"""Where the lines and ticks of a plot go. The report's template draws them as SVG."""

import math
from collections.abc import Mapping
from typing import NamedTuple

_LEFT, _RIGHT, _TOP, _BOTTOM = 36, 346, 10, 200  # In the template's 360 by 240 view box.

Curve = Mapping[int, float]
Spans = Mapping[int, tuple[float, float]]


class Plot(NamedTuple):
    title: str
    x_label: str
    x_ticks: dict[int, float]  # Value -> position.
    y_ticks: dict[int, float]
    lines: dict[int | None, list[tuple[float, float]]]  # By system number; None: the references.
    whiskers: dict[int | None, list[tuple[float, float, float]]]  # x, and the ends of an interval.


def line_plot(
    title: str,
    x_label: str,
    curves: Mapping[int | None, Curve],
    spans: Mapping[int | None, Spans] | None = None,
) -> Plot:
    """Plots percentages against whole numbers."""
    spans = spans or {}
    xs = [x for curve in curves.values() for x in curve] or [1]
    ys = [y for curve in curves.values() for y in curve.values()]
    ys += [high for own in spans.values() for _, high in own.values()]
    x_ticks, y_ticks = _ticks(min(xs), max(xs)), _ticks(0, max(ys, default=0))

    def place(value: float, ticks: range, start: int, end: int) -> float:
        return round(start + (end - start) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    def point(x: float, y: float) -> tuple[float, float]:
        return place(x, x_ticks, _LEFT, _RIGHT), place(y, y_ticks, _BOTTOM, _TOP)

    return Plot(
        title=title,
        x_label=x_label,
        x_ticks={x: point(x, 0)[0] for x in x_ticks},
        y_ticks={y: point(0, y)[1] for y in y_ticks},
        lines={key: [point(*xy) for xy in sorted(curve.items())] for key, curve in curves.items()},
        whiskers={
            key: [(*point(x, low), point(x, high)[1]) for x, (low, high) in own.items()]
            for key, own in spans.items()
        },
    )


def _ticks(low: int, high: float) -> range:
    """Two to eight round numbers that cover low..high."""
    span = max(high - low, 1)
    steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    step = next(step for step in steps if span <= 6 * step)
    return range(low // step * step, math.ceil((low + span) / step) * step + 1, step)
