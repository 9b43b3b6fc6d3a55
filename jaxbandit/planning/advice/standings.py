"""Each arm's figures, as the log's summary gives them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from jaxbandit.logs.log import Log
from jaxbandit.problems import bootstrap
from jaxbandit.problems.laws import Counted, Integers


@dataclass(frozen=True)
class Standing:
    """An arm with no ratio yet has NaN for it and for the ends of its 95% interval."""

    arm: str
    rows: int = 0
    ratio: float = math.nan
    low: float = math.nan
    high: float = math.nan
    note: str = ""

    @property
    def is_new(self) -> bool:
        return math.isnan(self.ratio)

    @property
    def has_few_rows(self) -> bool:
        return self.rows < bootstrap.LEAST_ROWS


def standings(log: Log, evidence: Log, new: list[str], seed: int) -> list[Standing]:
    """The best ratio comes first, and the arms with none come last. The intervals are those of the `evidence`."""
    rows = dict(zip(log.names, _telling_rows(log).tolist(), strict=True))
    found = [
        Standing(one["arm"], rows[one["arm"]], one["ratio"], one["low"], one["high"], one["note"])
        for one in bootstrap.log_summary(evidence, seed)
    ]
    return found + [Standing(arm, note="it has cost nothing yet") for arm in log.idle] + list(map(Standing, new))


def discounted(log: Log) -> Log:
    """Counted pulls that are not independent, as the smaller number of independent ones that would tell as much."""
    rates = log.reward
    if not isinstance(rates, Counted) or rates.design_effects is None or (rates.design_effects == 1).all():
        return log
    note = (
        "an arm's rows differ more than independent pulls would, as when rates or prices move from day to day; "
        "the intervals are widened to allow for that"
    )
    counts = np.ceil(rates.counts / rates.design_effects)
    independent = Counted(rates.mean, counts, scale=rates.scale, design_effects=np.ones(len(counts)))
    return replace(log, reward=independent, notes=(*log.notes, note))


def _telling_rows(log: Log) -> Integers:
    """[K]: an export lists a paused arm with no reward and no cost, and such a row shows nothing."""
    counts, rewards, costs = log.counts, log.reward.log_values, log.cost.log_values
    if rewards is None or costs is None:
        return counts
    return np.add.reduceat((rewards != 0) | (costs != 0), counts.cumsum() - counts, dtype=np.int64)
