"""`jb.plot_needed`: each mechanism's error against its spend, and where that falls to the target."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
lazy from matplotlib import pyplot, ticker
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D

from jaxbandit import checks
from jaxbandit.planning.needed import BudgetNeeded, Needed, RoundsNeeded, in_money
lazy from jaxbandit.results.plots import style

_INCHES, _MOST_PANELS, _MOST_COLUMNS = (7, 4.5), 9, 3
# The curves are shown down to this share of the target, and back to this share of the least spend that is needed.
_LOWEST, _EARLIEST = 1 / 5, 1 / 30
# The answers' bars lie under the curves. Each has a row of this share of the height, unless they would fill half.
_ROW = 0.06
_PALE = 0.3


def plot_needed(answers: Needed | Sequence[Needed], *, ax: Axes | None = None) -> Axes:
    """Draw what `budget_needed` or `rounds_needed` found for one mechanism or a list of them, and return the axes.

    Each curve joins the errors that its search measured, in their 95% band. Under the curves, a dot marks each answer,
    a line its interval, and a pale bar its range over resampled logs. Rounds are shown as the mean that they spend.
    """
    listed = checks.as_list("answers", answers)
    if wrong := [one for one in listed if not isinstance(one, RoundsNeeded | BudgetNeeded)]:
        raise TypeError(f"plot_needed takes what budget_needed or rounds_needed returns, not {type(wrong[0]).__name__}")
    ax = ax or pyplot.figure(figsize=_INCHES, layout="constrained").add_subplot()
    colours = [style.COLOURS[place % len(style.COLOURS)] for place in range(len(listed))]
    legend = [entry for one, colour in zip(listed, colours, strict=True) for entry in _curve(ax, one, colour)]
    for target in sorted({one.tried.target for one in listed}):
        legend.append((ax.axhline(target, color="0.3", linestyle="--", linewidth=1), f"target, {100 * target:g}%"))
    row = min(_ROW, 0.5 / (len(listed) + 1))
    _frame(ax, listed, strip=row * (len(listed) + 1))
    for place, (one, colour) in enumerate(zip(listed, colours, strict=True)):
        _answer(ax, one, colour, height=row * (len(listed) - place))
    if any(one.resampled_low is not None for one in listed):
        legend.append((Line2D([], [], color="0.3", linewidth=7, alpha=_PALE), "range over resampled logs"))
    style.add_legend(ax, legend)
    return ax


def check_panels(problems: int) -> None:
    if problems > _MOST_PANELS:
        raise ValueError(f"a plan's plot has room for {_MOST_PANELS} problems, not {problems:,}; plot fewer at a time")


def panels(figure: Figure, found: Mapping[str | None, list[Needed]]) -> Figure:
    """A panel for each problem."""
    rows = math.ceil(len(found) / _MOST_COLUMNS)
    columns = math.ceil(len(found) / rows)
    figure.set_size_inches(columns * _INCHES[0], rows * _INCHES[1])
    for place, (name, answers) in enumerate(found.items(), 1):
        plot_needed(answers, ax=figure.add_subplot(rows, columns, place)).set_title(style.shown(name or ""))
    return figure


def _spends(needed: Needed) -> np.ndarray:
    return needed.tried.horizon if isinstance(needed, BudgetNeeded) else needed.tried.mean_spend


def _curve(ax: Axes, needed: Needed, colour: str) -> style.Legend:
    tried, spend = needed.tried, in_money(needed).answer
    is_seen = tried.error > 0  # A logarithmic axis has no place for the others.
    x = _spends(needed)[is_seen]
    (line,) = ax.plot(x, tried.error[is_seen], ".-", color=colour, markersize=4)
    ax.fill_between(x, tried.low[is_seen], tried.high[is_seen], color=colour, alpha=0.2, linewidth=0)
    outcome = "not reached" if spend is None else _figure(spend)
    return [(line, f"{style.shown(tried.mechanism)}{' (oracle)' * needed.oracle}: {outcome}")]


def _frame(ax: Axes, answers: list[Needed], strip: float) -> None:
    """Set the axes, with the share `strip` of the height left for the bars."""
    spends = np.concatenate([_spends(needed) for needed in answers])
    marked = [amount for needed in answers for amount in in_money(needed) if amount]
    left = max(spends[spends > 0].min(), min(marked, default=0) * _EARLIEST)
    floor = _LOWEST * min(needed.tried.target for needed in answers)
    errors = np.concatenate([needed.tried.error for needed in answers])
    right = max([spends[errors >= floor].max(initial=left), *marked])
    has_costs = any(needed.tried.has_costs for needed in answers)
    ax.set(xlabel="spend" if has_costs else "rounds", ylabel="chance of picking a wrong arm")
    ax.set(xlim=(min([left, *marked]) / 1.2, right * 1.5), ylim=(floor ** (1 / (1 - strip)), 1))
    style.log_axis(ax, "x")
    ax.set_yscale("log")
    ax.axhspan(ax.get_ylim()[0], floor, color="0.96", zorder=2.1)
    ticks = ticker.LogLocator(subs=(1, 2, 5) if floor >= 1e-3 else (1,), numticks=9).tick_values(floor, 1)
    ax.set_yticks([tick for tick in ticks if floor <= tick * 1.001 < 1.01])
    ax.set_yticks([], minor=True)
    ax.xaxis.set_major_formatter(lambda value, _: _figure(value))
    ax.yaxis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
    ax.grid(alpha=0.25)


def _answer(ax: Axes, needed: Needed, colour: str, height: float) -> None:
    """`height` is a share of the axes'. An end that was not found runs off to the right."""
    spend, low, high, resampled_low, resampled_high = in_money(needed)
    if spend is None:
        return
    y, edge = ax.get_ylim()[0] ** (1 - height), ax.get_xlim()[1]
    ax.plot([spend, spend], [y, needed.tried.target], ":", color=colour, linewidth=1, zorder=3)
    ax.plot([low or spend, high or edge], [y, y], color=colour, linewidth=2, zorder=3)
    ax.plot(spend, y, "o", color=colour, markersize=5, zorder=3)
    if resampled_low is not None:
        ax.hlines(y, resampled_low, resampled_high or edge, color=colour, linewidth=7, alpha=_PALE, zorder=3)


def _figure(amount: float) -> str:
    return f"{amount:,.0f}" if 1000 <= amount < 1e15 else f"{amount:.4g}"
