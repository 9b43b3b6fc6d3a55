"""The advice on one page: the verdict in words, each arm's ratio with its interval, and the split."""

import textwrap
import warnings
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxbandit.planning.advice.amounts import Amount
from jaxbandit.planning.advice.standings import Standing
from jaxbandit.planning.advice.verdict import Verdict
from jaxbandit.results.plots.style import COLOURS, log_axis, shown
from jaxbandit.results.text import printable, width

_BLUE, _GREEN, _GREY = COLOURS[0], COLOURS[2], COLOURS[7]
# Beyond this many rows, the arms that get the least share the last one.
_MOST_ROWS = 60
# These are inches. Long names widen the page. A few arms get taller rows, so that the panels have room for their axes.
_WIDTH, _LETTER, _ROW, _LEAST_PANEL, _AXES_TEXT = 10, 0.08, 0.23, 1.3, 1.1
# The characters of a name, and of a line of the headline and of the reason, that fit that width.
_NAME, _HEADLINE, _REASON = 44, 72, 118
# Ratios further apart than this factor need a logarithmic axis.
_WIDE = 30
_BOX = "□"


def draw(
    figure: Figure,
    arms: list[Standing],
    amounts: list[Amount],
    verdict: Verdict,
    ratio_label: str,
    split_title: str,
    in_percent: bool,
) -> None:
    fonts, missing = _fonts_for(ratio_label + "".join(one.arm for one in arms))
    if missing:
        warnings.warn(
            f"the plot has boxes for letters that no installed font has, such as {chr(min(missing))}", stacklevel=3
        )
    total, names = sum(amounts, Decimal()), _short_names([one.arm for one in arms], missing)
    by_amount = sorted(range(1, len(arms)), key=lambda row: -amounts[row])
    rows = sorted([0, *by_amount[: _MOST_ROWS - 1 - (len(arms) > _MOST_ROWS)]])
    labels, bars = [names[row] for row in rows], [amounts[row] for row in rows]
    if hidden := len(arms) - len(rows):
        labels, bars = [*labels, f"{hidden:,} other arms"], [*bars, Amount(total - sum(bars))]
    colours = [_GREY] * len(labels)
    if verdict.leader is not None:
        colours[0] = _GREEN if verdict.can_stop else _BLUE

    headline = _wrapped(verdict.headline, _HEADLINE, arms, names)
    reason = _wrapped(verdict.reason, _REASON, arms, names)
    top = 0.3 + 0.3 * len(headline) + 0.2 * len(reason)
    height = top + _AXES_TEXT + max(_LEAST_PANEL, _ROW * len(labels))
    figure.set_size_inches(_WIDTH + _LETTER * max(0, max(map(_length, labels)) - _NAME / 2), height)
    figure.set_layout_engine("constrained", rect=(0.005, 0, 0.985, 1 - top / height))
    style = {"va": "top", "family": fonts}
    colour = _GREEN if verdict.can_stop else "black"
    figure.text(0.015, 1 - 0.15 / height, shown("\n".join(headline)), style, size=15, weight="bold", color=colour)
    figure.text(0.015, 1 - (0.2 + 0.3 * len(headline)) / height, shown("\n".join(reason)), style, size=10.5)

    left, right = figure.subplots(1, 2, sharey=True, width_ratios=[3, 2])
    left.set_yticks(range(len(labels)), list(map(shown, labels)), family=fonts)
    left.set_ylim(len(labels) - 0.4, -0.6)
    _ratios(left, [arms[row] for row in rows], colours)
    left.set_xlabel(shown(_elided(printable(ratio_label))), family=fonts)
    _split(right, bars, total, colours, in_percent)
    right.set_title(split_title, loc="left", size=11)
    for ax in (left, right):
        ax.tick_params(left=False)
        ax.spines[["top", "right", "left"]].set_visible(False)
        for row in range(0, len(labels), 2):
            ax.axhspan(row - 0.5, row + 0.5, color="black", alpha=0.04, linewidth=0)


def _ratios(ax: Axes, arms: list[Standing], colours: list[str]) -> None:
    known = [one for one in arms if not one.is_new]
    least, most = min(one.low for one in known), max(one.high for one in known)
    if least > 0 and known[0].ratio > _WIDE * known[-1].ratio:
        ax.set_xscale("log")
        ax.set_xlim(least / 1.3, most * 1.3)
        log_axis(ax, "x")
    else:
        # One interval from a heavy tail must not squeeze all the others into a corner.
        reach = 2 * max(abs(one.ratio) for one in known) or most - least
        least, most = max(least, known[-1].ratio - reach), min(most, known[0].ratio + reach)
        margin = 0.04 * (most - least) or 1
        ax.set_xlim(least - margin, most + margin)
        ax.xaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
        if least < 0 < most:
            ax.axvline(0, color="black", linewidth=0.8)
    for row, (one, colour) in enumerate(zip(arms, colours, strict=False)):
        if one.is_new:
            place = ax.get_yaxis_transform()
            ax.text(0.02, row, "no data yet", transform=place, va="center", style="italic", color="dimgrey")
            continue
        ax.plot([max(one.low, least), min(one.high, most)], [row, row], color=colour, linewidth=2.5)
        ax.plot(one.ratio, row, "o", color=colour if colour != _GREY else "dimgrey", markersize=7)
        for is_cut, end, arrow in ((one.low < least, least, "<"), (one.high > most, most, ">")):
            if is_cut:
                ax.plot(end, row, arrow, color=colour)
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.grid(axis="x", alpha=0.25)
    ax.tick_params(labeltop=len(arms) > _MOST_ROWS / 2)
    ax.set_title("So far, with the likely range (95%)", loc="left", size=11)


def _split(ax: Axes, amounts: list[Amount], total: Decimal, colours: list[str], in_percent: bool) -> None:
    shares = [float(amount / total) for amount in amounts]
    bars = ax.barh(range(len(shares)), shares, height=0.6, color=colours)

    def label(amount: Amount, share: float) -> str:
        if not amount:
            return "0"
        return f"{amount!s}%" if in_percent else f"{amount!s}  ({share:.{int(share < 0.01)}%})"

    ax.bar_label(bars, list(map(label, amounts, shares, strict=True)), padding=4, size=9)
    ax.set_xlim(0, 1.6 * max(shares))
    ax.set_xticks([])
    ax.spines["bottom"].set_visible(False)


def _short_names(names: Sequence[str], missing: set[int]) -> list[str]:
    """Long names lose their middles, and `missing` letters become boxes. Any name that is then in doubt gets its row's
    number in the table."""
    short = [_elided(printable(name)).translate(dict.fromkeys(missing, _BOX)) for name in names]
    uses = Counter(short)
    return [f"{name} (row {row})" if uses[name] > 1 or _BOX in name else name for row, name in enumerate(short, 1)]


def _elided(name: str) -> str:
    if _length(name) <= _NAME:
        return name
    kept = _fitting(name, _NAME) // 2
    return f"{name[:kept]}…{name[1 - kept :]}"


def _wrapped(words: str, most: int, arms: list[Standing], names: list[str]) -> list[str]:
    """The lines of a paragraph, in which the arms have their short names."""
    for one, name in sorted(zip(arms, names, strict=True), key=lambda pair: -len(pair[0].arm)):
        words = words.replace(one.arm, name)
    return textwrap.wrap(words, _fitting(words, most))


def _length(words: str) -> float:
    """About how many ordinary letters would take as much room. Capitals are wider, and M and W the widest."""
    return width(words) + sum(0.3 * letter.isupper() + 0.6 * (letter in "MWmw") for letter in words)


def _fitting(words: str, room: int) -> int:
    """How many of these letters fit in the room of so many ordinary ones."""
    return int(room * len(words) / max(_length(words), len(words)))


def _fonts_for(words: str) -> tuple[list[str], set[int]]:
    """The usual font and any installed ones that supply letters which it lacks; and the letters that none has."""
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    fonts, missing = [usual.family_name], set(map(ord, printable(words))) - usual.get_charmap().keys()
    for entry in font_manager.fontManager.ttflist:
        if not missing:
            break
        # Matplotlib's own last resort has a box for every letter.
        if entry.name.startswith("Last Resort"):
            continue
        if supplied := missing & font_manager.get_font(entry.fname).get_charmap().keys():
            fonts.append(entry.name)
            missing -= supplied
    return fonts, missing
