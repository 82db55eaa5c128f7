"""The figures of `analyze` and `compare`."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from daemon.plots.style import BLUE, INK, RED, dates_on
from models.backtest import Backtest
from models.published.analysis import Analysis
from models.published.comparison import convergence_of


def analysis_figure(analysis: Analysis, title: str, timezone: str) -> Figure:
    figure = _figure(title, height=10)
    above, below = np.asarray(figure.subfigures(2, 1, height_ratios=(1, 2.6)))
    lags, dimensions, steps = above.subplots(1, 3)
    lags.plot(analysis.autocorrelation, color=BLUE)
    lags.axhline(1 / np.e, color=INK, linestyle=":")
    lags.axvline(analysis.delay, color=RED)
    lags.set(title=f"Delay: {analysis.delay}", xlabel="lag, steps", ylabel="autocorrelation")
    shares = 100 * analysis.false_neighbours
    dimensions.plot(np.arange(len(shares)) + 1, shares, "o-", color=BLUE)
    dimensions.axvline(analysis.dimension, color=RED)
    dimensions.set(title=f"Dimension: {analysis.dimension}", xlabel="dimension", ylabel="false neighbours, %")
    divergence = analysis.divergence
    fitted = np.arange(divergence.fitted_steps + 1)
    line = divergence.curve[fitted].mean() + divergence.exponent * (fitted - fitted.mean())
    steps.plot(divergence.curve, "o", color=BLUE, markersize=4)
    steps.plot(fitted, line, color=RED)
    steps.set(title=f"Exponent: {divergence.exponent:.3g} a step", xlabel="steps", ylabel="mean log distance")
    for axes in (lags, dimensions, steps):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    curves = {"reading": analysis.readings.values, **analysis.parts}
    for axes, (name, values) in zip(below.subplots(len(curves), sharex=True), curves.items(), strict=True):
        axes.plot(dates_on(axes, analysis.readings.times, timezone), values, color=BLUE, linewidth=0.8)
        axes.set_ylabel(name)
    below.suptitle(f"Causal wavelet parts, db{analysis.wavelet_order}")
    return figure


def comparison_figure(results: Mapping[str, Backtest], title: str, timezone: str) -> Figure:
    """A row for each model: its predictions, its residuals, and the convergence of its searches."""
    figure = _figure(title, height=0.6 + 2.1 * len(results))
    rows = figure.subplots(len(results), 3, squeeze=False, width_ratios=(3, 2, 1.5))
    for (forecasts, residuals, searches), (name, result) in zip(rows, results.items(), strict=True):
        band, observed = result.band, result.readings.values
        dates = dates_on(forecasts, result.readings.times, timezone)
        forecasts.fill_between(dates, band.lower, band.upper, color=BLUE, alpha=0.2, lw=0, label="95% band")
        forecasts.plot(dates, band.predicted, color=BLUE, linewidth=1, label="predicted")
        forecasts.plot(dates, observed, ".", color=INK, markersize=3, label="observed")
        forecasts.set_title(name, loc="left", fontweight="bold")
        residuals.axhline(0, color=INK, linewidth=0.5)
        dates = dates_on(residuals, result.readings.times, timezone)
        residuals.plot(dates, observed - band.predicted, ".", color=RED, markersize=3)
        residuals.set_title("residuals", loc="left")
        if residuals is not rows[0, 1]:
            residuals.sharey(rows[0, 1])
        _draw_convergence(searches, convergence_of(result.summary.settings))
    rows[0, 0].legend(fontsize="small", ncols=3)
    return figure


def _figure(title: str, height: float) -> Figure:
    figure = Figure(figsize=(13, height), layout="constrained")
    figure.suptitle(title, fontweight="bold", parse_math=False)
    return figure


def _draw_convergence(axes: Axes, searches: Mapping[str, list[float]]) -> None:
    if not searches:
        axes.set_axis_off()
        return
    for name, costs in searches.items():
        axes.plot(np.divide(costs, costs[0] or 1), drawstyle="steps-post", label=name)
    axes.set_title("search: error / first error", loc="left")
    axes.set_xlabel("iteration")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend(fontsize="x-small", ncols=1 + len(searches) // 5)
