"""`jb.advise`: what to do next, from nothing but the log of a running test."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
lazy import pandas as pd
lazy from matplotlib import pyplot
lazy from matplotlib.figure import Figure

from jaxbandit import checks
from jaxbandit.logs import overlap
from jaxbandit.logs.log import Log
from jaxbandit.logs.request import names_in
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.best_arm.auto import Auto
from jaxbandit.planning.advice.amounts import Amount, amounts, money_step
from jaxbandit.planning.advice.briefing import briefed, shares
from jaxbandit.planning.advice.standings import Standing, discounted, standings
from jaxbandit.planning.advice.verdict import Verdict, judged
from jaxbandit.problems import bootstrap
from jaxbandit.problems.laws import Counted
from jaxbandit.problems.problem import Problem, check_tolerance
from jaxbandit.results import text
lazy from jaxbandit.logs.names import alike, name_in
lazy from jaxbandit.planning.advice.plot import draw

# With no amount to split, the advice is in percent, for a batch that is this share of the log so far.
_USUAL_BATCH = 0.1
# The verdict is wrapped to fit a terminal.
_COLUMNS = 100


@dataclass(frozen=True, repr=False)
class Advice:
    """What `advise` found. Print it to read it."""

    _arms: list[Standing]
    _amounts: list[Amount]
    _unit: str  # "spend", "pulls" or "percent"
    _verdict: Verdict
    notes: tuple[str, ...]
    """What was left out of the log, or allowed for in it."""

    @property
    def leader(self) -> str | None:
        """The arm with the best ratio so far, or None while several are level."""
        return self._verdict.leader

    @property
    def can_stop(self) -> bool:
        """Whether the log settles that the `leader` is the best arm, or within the tolerance of it."""
        return self._verdict.can_stop

    @property
    def verdict(self) -> str:
        """Whether to stop or go on, and why, in words."""
        return f"{self._verdict.headline} {self._verdict.reason}"

    @property
    def records(self) -> text.Records:
        """The rows of the `table`, as dicts."""
        number = int if self._unit == "pulls" else float
        return self._records(map(number, self._amounts))

    @property
    def shown_records(self) -> text.Records:
        """The same for printing, with exact amounts, and blanks for the figures of a new arm."""
        records = self._records(self._amounts)
        for record, arm in zip(records, self._arms, strict=True):
            figures = {name: getattr(arm, name) for name in ("ratio", "low", "high")}
            record |= {name: None if arm.is_new else _four_digits(value) for name, value in figures.items()}
            if not any(one.note for one in self._arms):
                del record["note"]
        return records

    @property
    def table(self) -> pd.DataFrame:
        """Each arm's rows, its ratio with a 95% interval, and its part of the next batch. The best comes first."""
        return pd.DataFrame(self.records)

    @property
    def split(self) -> pd.Series:
        """Each arm's part of the next batch, by name. Once you may stop, the leader gets it all."""
        return self.table.set_index("arm")[self._unit]

    def plot(self, label: str = "reward per cost", figure: Figure | None = None) -> Figure:
        """The verdict, the ratios and the split on one page. `label` says what a ratio measures."""
        figure, total = figure or pyplot.figure(), Amount(sum(self._amounts))
        batch = {"spend": f"the next {total!s}", "pulls": f"the next {total!s} pulls", "percent": "the next batch"}
        title = f"{'Where to put' if self.can_stop else 'How to split'} {batch[self._unit]}"
        draw(figure, self._arms, self._amounts, self._verdict, label, title, self._unit == "percent")
        return figure

    def __repr__(self) -> str:
        headline, reason = map(text.printable, (self._verdict.headline, self._verdict.reason))
        lines = textwrap.wrap(reason, _COLUMNS, break_long_words=False, break_on_hyphens=False)
        return "\n".join([text.aligned(self.shown_records), "", headline, *lines])

    def _records(self, parts: Iterable[object]) -> text.Records:
        return [
            {"arm": one.arm, "rows": one.rows, "ratio": one.ratio, "low": one.low, "high": one.high}
            | {self._unit: part, "note": one.note}
            for one, part in zip(self._arms, parts, strict=True)
        ]


def advise(
    log: Problem | Log,
    mechanism: Mechanism | None = None,
    *,
    spend: float | None = None,
    pulls: int | None = None,
    new: str | Iterable[str] = (),
    delta: float = 0.05,
    tolerance: float = 0.0,
    seed: int = 0,
) -> Advice:
    """From what `read_log` gave: the leader, whether the test may stop, and how to split the next `spend` or `pulls`.

    `new` names arms that have no rows yet. `delta` is the risk of stopping on a wrong arm, and an arm within the share
    `tolerance` of the best ratio is not wrong. The split is that of the `mechanism`, by default `Auto()`.

    >>> import jaxbandit as jb
    >>> log = jb.Problem.from_samples(["a", "b"] * 100, reward=[3, 1, 5, 2] * 50, cost=[2, 2, 3, 2] * 50)
    >>> advice = advise(log, spend=200)
    >>> advice.leader, advice.can_stop, advice.split.to_dict()
    ('a', True, {'a': 200.0, 'b': 0.0})
    """
    log = _checked_log(log)
    unit, total = _checked_batch(log, spend, pulls)
    delta, tolerance = checks.share("delta", delta, "0.05"), check_tolerance(tolerance)
    seed, fresh = checks.whole("seed", seed, 0, checks.MAX_SEED), _checked_new(log, new)

    mechanism, evidence = Auto() if mechanism is None else mechanism, discounted(log)
    agent = briefed(mechanism, evidence, [*log.idle, *fresh], seed)
    arms = standings(log, evidence, fresh, seed)
    verdict = judged(arms, evidence, agent, delta, tolerance)
    # Whoever names another mechanism wants its own split.
    wanting = verdict.wanting if isinstance(mechanism, Auto) else []
    if verdict.can_stop:
        by_arm = {one.arm: float(one.arm == verdict.leader) for one in arms}
    elif unit == "pulls":
        by_arm = shares(agent, evidence, wanting, pulls=int(total))
    else:
        by_arm = shares(agent, evidence, wanting, spend=total if unit == "spend" else _USUAL_BATCH * agent.spent)
    step = money_step(total, len(arms)) if unit == "spend" else 0 if unit == "pulls" else -1
    parts = amounts(
        total, step, np.array([by_arm[one.arm] for one in arms]), np.random.default_rng([seed, agent.pulls])
    )
    return Advice(arms, parts, unit, verdict, evidence.notes)


def _checked_log(log: object) -> Log:
    if not isinstance(log, Log | Problem):
        raise TypeError(f"advise takes what jb.read_log returns, not {type(log).__name__}")
    # Rows that count twice would pass for more evidence, and end the test too soon.
    if repeated := [note for note in log.notes if note.endswith(overlap.ADVICE)]:
        raise ValueError(repeated[0])
    if isinstance(log, Log):
        return log
    if bootstrap.row_counts(log) is None:
        raise ValueError("this problem does not come from a log, so there are no results to go by; use jb.read_log")
    return Log(log.reward, log.cost, log.names, log.notes)


def _checked_batch(log: Log, spend: object, pulls: object) -> tuple[str, float]:
    """What is to be split, and how much of it."""
    if spend is not None and pulls is not None:
        raise ValueError("give either spend (--spend) or pulls (--pulls), not both")
    if pulls is not None:
        return "pulls", checks.whole("pulls", pulls, 1, checks.MAX_ROUNDS)
    if spend is None:
        return "percent", 100
    # Rows that grew with their arm's spend would pass for better pulls.
    if log.cost.log_values is None and not isinstance(log.reward, Counted):
        raise ValueError(
            "a spend cannot be split without the log's costs; give cost (--cost), or split pulls (--pulls)"
        )
    return "spend", checks.positive("spend", spend)


def _checked_new(log: Log, new: object) -> list[str]:
    """A daily script may go on naming an arm after its first rows have come, so that is no mistake."""
    known = {name: name for name in (*log.names, *log.idle)}
    spellings, fresh = {alike(name): name for name in known}, []
    listed = list(new) if checks.is_list(new) else [new]
    for given in names_in("new", listed or None):
        if (name := name_in(given)) is None:
            raise ValueError(f"a new arm needs a name, not {given!r}")
        if name in known or name in fresh:
            continue
        if (other := spellings.get(alike(name))) is not None:
            raise ValueError(f"the new arm {name!r} looks like the log's {other!r}; spell it as the log does")
        fresh.append(name)
    if len(known) + len(fresh) < 2:
        raise ValueError(f"a test needs at least 2 arms, but the log has only {log.names[0]!r}; add one with --new")
    return fresh


def _four_digits(value: float) -> Amount:
    """With final zeros, so that a ratio and the ends of its interval can be compared by eye."""
    return Amount(f"{Decimal(value):.0f}" if abs(value) >= 1000 else f"{value:#.4g}")
