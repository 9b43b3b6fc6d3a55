"""A log is only a sample. Resampling each arm's rows shows how much that matters."""

from collections.abc import Mapping, Sequence
from typing import Protocol, SupportsIndex, TypedDict, cast

import numpy as np

from jaxbandit.problems.laws import Floats, Integers, Laws, are_paired
from jaxbandit.problems.plausible import has_spread, plausible_rates, plausible_ratios
from jaxbandit.problems.ratios import SAME_RATIO, ratio

# An arm is said to rest on a few rows when this many hold half of its reward or of its cost.
_FEW_ROWS = 5
# With fewer rows than this, an arm's own spread says little about its noise.
LEAST_ROWS = 10
# A sentence names this many arms and counts the rest, so that it stays readable.
ARMS_NAMED = 3
# The most draws give a chance to about 1%. A long log gets fewer, so that its weights take only a few seconds.
_LEAST_COPIES, _MOST_COPIES, _MOST_WEIGHTS = 100, 2000, 2 * 10**8


class NamedArms(Laws, Protocol):
    """What a summary reads of a `Problem`, which builds on this module."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def ratios(self) -> Floats: ...


class _ShownArms(NamedArms, Protocol):
    def shown(self, arm: SupportsIndex) -> str: ...


class _LogRecord(TypedDict):
    """A record in a log's `summary`, apart from its means."""

    arm: str
    rows: int
    ratio: float
    low: float
    high: float
    chance_best: float
    note: str


def row_counts(laws: Laws) -> Integers | None:
    """[K]: each arm's number of rows, if the laws come from one log."""
    both_replay = laws.reward.log_values is not None and laws.cost.log_values is not None
    if both_replay and not are_paired(laws.reward, laws.cost):
        return None
    return laws.reward.log_counts


def summary(problem: NamedArms, seed: int) -> list[dict[str, object]]:
    """A record for each arm, the best first."""
    counts = row_counts(problem)
    columns: dict[str, np.ndarray] = {"arm": np.array(problem.names, object)}
    if counts is not None:
        columns["rows"] = counts
    columns |= {"reward": problem.reward.mean, "cost": problem.cost.mean, "ratio": problem.ratios}
    if counts is not None:
        ratios, notes = _plausible(problem, counts, np.random.default_rng(seed))
        best = ratios.max(0)
        leads = ratios >= best * (1 - np.sign(best) * SAME_RATIO)
        columns["low"], columns["high"] = np.quantile(ratios, [0.025, 0.975], axis=1, method="nearest")
        columns["chance_best"] = (leads / leads.sum(0)).mean(1)
        columns["note"] = np.array(notes, object)
    order = np.argsort(-problem.ratios, kind="stable")
    in_order = [column[order].tolist() for column in columns.values()]
    return [dict(zip(columns, values, strict=True)) for values in zip(*in_order, strict=True)]


def log_summary(log: NamedArms, seed: int) -> list[_LogRecord]:
    """The `summary` of laws that are known to come from a log."""
    return cast(list[_LogRecord], summary(log, seed))


def _plausible(laws: Laws, counts: Integers, rng: np.random.Generator) -> tuple[Floats, list[str]]:
    """Draws [K, copies] of the ratios that the arms might truly have, and a note for each arm."""
    rewards, costs = laws.reward.log_values, laws.cost.log_values
    if rewards is None:
        successes = laws.reward.mean * counts
        rates = plausible_rates(successes, counts, _MOST_COPIES, rng)
        notes = [f"its successes are only {n:g}" if n <= 2 * _FEW_ROWS else "" for n in successes.round(6)]
        return ratio(rates, laws.cost.mean[:, None]), notes
    if costs is None:  # A cost that is not logged counts as its mean.
        costs = np.repeat(laws.cost.mean, counts)
    arms = np.split(np.stack([rewards, costs]), counts.cumsum()[:-1], axis=1)
    copies = int(np.clip(_MOST_WEIGHTS // len(rewards), _LEAST_COPIES, _MOST_COPIES))
    return plausible_ratios(arms, copies, rng), list(map(_note, arms))


def hidden_noise(problem: _ShownArms) -> str:
    """A sentence, if a log's two best arms have too few rows for a replay of them to show any risk."""
    if (counts := row_counts(problem)) is None:
        return ""
    for arm in np.argsort(-problem.ratios, kind="stable")[:2]:
        if counts[arm] < LEAST_ROWS:
            rows = "1 row" if counts[arm] == 1 else f"{counts[arm]} rows"
            advice = "; if a row sums yes/no pulls, read the log with count (--count)" if counts.max() == 1 else ""
            return (
                f"arm {problem.shown(arm)} has only {rows} in the log, too few to show its noise, "
                f"so these figures understate the risk{advice}"
            )
    return ""


def doubt(records: Sequence[Mapping[str, object]]) -> str:
    """Plain sentences, if a log's summary does not show which arm is the best, or some arm's figures rest on little."""
    arms = cast(Sequence[_LogRecord], records)
    return " ".join(filter(None, [_doubt_of_leaders(arms[0], arms[1]), _doubt_of_arms(arms)]))


def _doubt_of_leaders(first: _LogRecord, second: _LogRecord) -> str:
    if min(first["rows"], second["rows"]) < LEAST_ROWS:
        leaders = f"{first['arm']} and {second['arm']}"
        return f"This log cannot tell the leaders apart: {leaders} need at least {LEAST_ROWS} rows each."
    if first["chance_best"] < 0.9:
        chance = f"{first['chance_best']:.0%}"
        return f"This log cannot tell the leaders apart: the chance that {first['arm']} is the best is only {chance}."
    return ""


def _doubt_of_arms(records: Sequence[_LogRecord]) -> str:
    noted = [f"{record['arm']} ({record['note']})" for record in records if record["note"]]
    if len(noted) > ARMS_NAMED:
        noted[ARMS_NAMED:] = [f"and {len(noted) - ARMS_NAMED:,} more"]
    return f"More rows could change these arms a lot: {', '.join(noted)}." if noted else ""


def rests_on_few_rows(note: str) -> bool:
    """Whether an arm's note says that a few rows hold half of its reward or of its cost."""
    return "half of its" in note


def _note(rows: Floats) -> str:
    """Why the figures of an arm with these rewards and costs [2, rows] rest on little, if they do."""
    if not rows[0].any():
        return "no row has a reward"
    if not has_spread(rows):
        return "its rows show no spread"
    for role, values in zip(("reward", "cost"), abs(rows), strict=True):
        largest = np.sort(values)[::-1][:_FEW_ROWS]
        if (holds_half := largest.cumsum() >= values.sum() / 2).any():
            count = 1 + holds_half.argmax()
            return f"{'1 row holds' if count == 1 else f'{count} rows hold'} half of its {role}"
    return ""
