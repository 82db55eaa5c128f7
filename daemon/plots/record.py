"""An instrument's record, with its band, limits and levels: for `replay`, emails and reports."""

import math
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from alerts.findings import amount
from alerts.levels import Level
from alerts.rules.assess import Assessment
from daemon.config.instruments import Instrument
from daemon.history import History
from daemon.plots.style import BLUE, INK, dates_on
from daemon.plots.thinning import thin
from models.interface import Band
from models.record import Floats

_MARKS = {
    Level.UNKNOWN: ("#8a939c", "x"),
    Level.NORMAL: ("#256b3a", "."),
    Level.BLUE: ("#1f5fa8", "o"),
    Level.YELLOW: ("#d9ad00", "s"),
    Level.ORANGE: ("#e87511", "D"),
    Level.RED: ("#b3261e", "^"),
}
_MOST_POINTS = 2000
_LIMIT_REACH = 1.0
"""A limit further from the readings than this many times their range would flatten them."""
_LETTER, _LINE = 0.09, 0.18
_CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "Microsoft YaHei")


def draw_record(assessment: Assessment, instrument: Instrument, timezone: str) -> Figure:
    return draw_history(History.assessed(assessment, instrument), timezone, (13, 8.5), instrument.id)


def draw_history(history: History, timezone: str, size: tuple[float, float], title: str = "") -> Figure:
    """The readings; below them a dam's residuals, or a slope's velocity and its inverse; then the levels."""
    figure = Figure(figsize=size)
    if title:
        figure.suptitle(title, y=1 - 0.08 / size[1], fontweight="bold", **_as_text())
    unit, times = history.instrument.unit, history.readings.times
    panels = _panels(history)
    heights = (3, *(1.5 for _ in panels), 1.7)
    top, *middle, bottom = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    _draw_readings(top, history, timezone)
    _draw_limits(top, history.instrument)
    _label(top, "reading", unit)
    for axes, (name, (values, own_unit)) in zip(middle, panels.items(), strict=True):
        if name == "residual":
            band = history.expected
            around = Band(values * 0, band.lower - band.predicted, band.upper - band.predicted, band.outside)
            _draw_band(axes, times, around, timezone)
        shown = thin(values, _MOST_POINTS)
        axes.plot(dates_on(axes, times[shown], timezone), values[shown], ".", color=INK, markersize=3)
        axes.axhline(0, color=INK, linewidth=0.5)
        if name == "inverse velocity":
            _draw_failure_window(axes, history, timezone)
        _label(axes, name.replace(" ", "\n"), own_unit)
    _draw_levels(bottom, history, timezone)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e4e7ea", linewidth=0.6)
        axes.set_axisbelow(True)
    _set_margins(figure, titled=bool(title))
    return figure


def png_of(figure: Figure) -> bytes:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()


def _set_margins(figure: Figure, titled: bool) -> None:
    """From the labels' lengths, in inches. A layout engine would take as long again as the drawing."""
    (width, height), top = figure.get_size_inches(), figure.axes[0]
    ticks = [
        label
        for axes in figure.axes
        for label in axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    ]
    beside_ticks = 0.15 + _LETTER * max(map(len, ticks))
    left = beside_ticks + _LINE * max(axes.get_ylabel().count("\n") + 1 for axes in figure.axes) + 0.05
    right = 0.2 + _LETTER * max((len(limit.get_text()) for limit in top.texts), default=0)
    above = 0.35 + 0.3 * titled + _LINE * bool(top.get_title("left"))
    figure.subplots_adjust(left / width, 0.55 / height, 1 - right / width, 1 - above / height, hspace=0.12)
    for axes in figure.axes:
        axes.yaxis.set_label_coords(-beside_ticks / (width - left - right), 0.5)


def _panels(history: History) -> dict[str, tuple[Floats, str]]:
    unit = history.instrument.unit
    units = {"residual": unit, "velocity": f"{unit}/day", "inverse_velocity": f"days/{unit or 'unit'}"}
    return {
        name.replace("_", " "): (history.measures[name], own)
        for name, own in units.items()
        if name in history.measures and np.isfinite(history.measures[name]).any()
    }


def _draw_readings(axes: Axes, history: History, timezone: str) -> None:
    readings = history.readings[thin(history.readings.values, _MOST_POINTS)]
    dates = dates_on(axes, readings.times, timezone)
    axes.plot(dates, readings.values, ".", color=INK, markersize=4, label="observed", zorder=3)
    if np.isfinite(history.expected.predicted).any():
        _draw_band(axes, history.readings.times, history.expected, timezone, "expected, 95% band")
    if len(history.forecast_times):
        dates, ahead = dates_on(axes, history.forecast_times, timezone), history.forecast
        axes.plot(dates, ahead.predicted, "--", color=INK, linewidth=1, label="forecast, 95% band")
        axes.fill_between(dates, ahead.lower, ahead.upper, color=INK, alpha=0.1, linewidth=0)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderaxespad=0)


def _draw_band(axes: Axes, times: Floats, band: Band, timezone: str, label: str = "") -> None:
    shown = np.union1d(thin(band.lower, _MOST_POINTS // 2), thin(band.upper, _MOST_POINTS // 2))
    dates = dates_on(axes, times[shown], timezone)
    axes.fill_between(dates, band.lower[shown], band.upper[shown], color=BLUE, alpha=0.2, linewidth=0)
    axes.plot(dates, band.predicted[shown], color=BLUE, linewidth=1, label=label)


def _draw_limits(axes: Axes, instrument: Instrument) -> None:
    low, high = axes.get_ylim()
    reach = _LIMIT_REACH * (high - low)
    far: dict[str, list[str]] = {}
    for name, bounds in instrument.limits.items():
        for bound in filter(math.isfinite, bounds):
            if not low - reach <= bound <= high + reach:
                far.setdefault(name, []).append(amount(bound, ""))
                continue
            axes.axhline(bound, color=_MARKS[Level.named(name)][0], linestyle="--", linewidth=1.2)
            where: dict[str, Any] = {
                "xy": (1, bound),
                "xycoords": axes.get_yaxis_transform(),
                "xytext": (3, 0),
            }
            style: dict[str, Any] = {"textcoords": "offset points", "va": "center", "fontsize": "small"}
            axes.annotate(f"{name} {amount(bound, '')}", **where, **style)
    if far:
        said = "; ".join(f"{name} {', '.join(bounds)}" for name, bounds in far.items())
        axes.set_title(f"Limits off the plot: {said}", loc="left", fontsize="small", y=1, pad=22)


def _draw_failure_window(axes: Axes, history: History, timezone: str) -> None:
    """As the newest reading foretells it. Its far end may be too distant to show."""
    times = history.readings.times
    window = np.array([history.measures[f"failure_{end}"][-1] for end in ("earliest", "latest")])
    furthest = times[-1] + (times[-1] - times[0]) / 2
    if window[0] < furthest:
        earliest, latest = dates_on(axes, np.fmin(window, furthest), timezone)
        red = _MARKS[Level.RED][0]
        axes.axvspan(earliest, latest, facecolor="none", edgecolor=red, hatch="///", label="failure window")
        axes.legend(loc="lower left", fontsize="small")


def _draw_levels(axes: Axes, history: History, timezone: str) -> None:
    """Each level has its own row and shape, so that the plot reads without colour."""
    for level, (colour, shape) in _MARKS.items():
        times = history.readings.times[history.levels == level]
        if len(times) > _MOST_POINTS:
            slots = (times - times[0]) * (_MOST_POINTS / (times[-1] - times[0]))
            times = times[np.unique(slots.astype(int), return_index=True)[1]]
        axes.plot(dates_on(axes, times, timezone), np.full(len(times), level), shape, color=colour, ms=4)
    axes.set_yticks(list(_MARKS), [str(level) for level in _MARKS], fontsize="small")
    axes.set_ylim(Level.UNKNOWN - 0.7, Level.RED + 0.7)
    axes.set_xlabel(f"time, {timezone}", fontsize="small", **_as_text())


def _label(axes: Axes, name: str, unit: str) -> None:
    axes.set_ylabel(f"{name}\n{unit}".strip(), **_as_text())
    axes.ticklabel_format(axis="y", useOffset=False)


def _as_text() -> dict[str, Any]:
    """For people's own words, in which a dollar sign is no formula."""
    return {"parse_math": False, "fontfamily": _fonts()}


@cache
def _fonts() -> list[str]:
    installed = fontManager.get_font_names()
    return ["DejaVu Sans", *(name for name in _CHINESE_FONTS if name in installed)]
