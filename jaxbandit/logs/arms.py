"""From a log's pulls to a problem: which arms stay, and their laws."""

import re
from dataclasses import dataclass

import pandas as pd

from jaxbandit.logs import names
from jaxbandit.logs.log import Log
from jaxbandit.logs.scatter import design_effects
from jaxbandit.problems.laws import Constant, Counted, as_laws
from jaxbandit.problems.laws.sampled import group_rows
from jaxbandit.problems.problem import Problem

# These words in a column's name say that it counts people or trials.
_COUNTS = re.compile(
    r"visit|user|session|impr|view|click|trial|sample|sent\b|recipient|customer|exposure|count\b|^n$|"
    r"besuch|nutzer|klick|usuari|utilisateur|utenti",
    re.IGNORECASE,
)
# Fewer than this are unlikely to be all of an arm's visitors.
_LEAST_COUNT = 20


@dataclass
class Pulls:
    """The rows that are still in, with the columns arm, reward, and any cost and count."""

    rows: pd.DataFrame
    notes: list[str]

    def __post_init__(self) -> None:
        self.total = len(self.rows)
        self.idle: list[str] = []

    def leave_out(self, unwanted: pd.Series, why: str) -> None:
        if unwanted.any():
            self.notes.append(f"left out {unwanted.sum():,} of {self.total:,} rows {why}")
            self.rows = self.rows[~unwanted]

    def drop_missing(self) -> None:
        unpaid = self.rows.reward.isna() & (self.rows.get("cost", 1) > 0)
        warning = '; if a blank reward means 0, this flatters its arm, and blank="zero" (--blank zero) is right'
        self.leave_out(self.rows.isna().any(axis=1), "with a missing value" + warning * bool(unpaid.any()))

    def merge_alike(self, allowed: bool) -> None:
        self.rows = self.rows.assign(arm=names.merged(self.rows.arm, allowed))

    def set_aside_idle(self) -> None:
        """An arm that has had no pull or no cost yet has no ratio, but is still a part of the test."""
        sizes = self.rows.groupby("arm", sort=False)[self.rows.columns.intersection(["cost", "count"])].max()
        self.idle = sizes.index[(sizes == 0).any(axis=1)].tolist()
        if self.idle:
            self.rows = self.rows[~self.rows.arm.isin(self.idle)]
            self.notes.append(
                f"an arm that has cost nothing yet, such as {self.idle[0]!r}, counts as new; "
                "leave out any that are paused or free with --drop-free or --exclude"
            )

    def drop_small(self, min_rows: int) -> None:
        """A row with a count stands for that many."""
        weights = self.rows["count"] if "count" in self.rows else pd.Series(1, self.rows.index)
        sizes = weights.groupby(self.rows.arm, sort=False).transform("sum")
        self.leave_out(sizes == 0, "of arms with a count of 0")
        self.leave_out(sizes[sizes > 0] < min_rows, f"of arms with fewer than {min_rows} rows")

    def drop_free(self, allowed: bool) -> None:
        spent = self.rows.groupby("arm", sort=False).cost.max()
        free = spent.index[spent == 0].tolist()
        if free and not allowed:
            arms = (
                f"{len(free):,} arms, such as {free[0]!r}, never cost" if free[1:] else f"arm {free[0]!r} never costs"
            )
            raise ValueError(
                f"{arms} anything, so reward per cost is undefined; leave such arms out with drop_free=True "
                "(--drop-free), or by name with exclude (--exclude)"
            )
        self.leave_out(self.rows.arm.isin(free), f"of arms that never cost anything, of which there are {len(free):,}")

    def check_for_counts(self, cost: str) -> None:
        """One row for each arm, with successes out of visitors, would be replayed as if it had no noise."""
        rows = self.rows
        are_counts = (rows.cost % 1 == 0) & (rows.reward % 1 == 0) & (rows.cost >= rows.reward.clip(_LEAST_COUNT))
        are_counts &= rows.reward >= 0
        if not (are_counts.all() and rows.arm.is_unique):
            return
        advice = (
            f"each arm has one row, so the log shows no noise; if {cost!r} counts yes/no pulls, "
            f"give count={cost!r} (--count) in place of cost"
        )
        if _COUNTS.search(cost):
            raise ValueError(advice)
        self.notes.append(advice)

    def log(self) -> Log:
        rows = self.rows
        if rows.empty:
            unused = ["no arm has had a pull that cost anything yet, so begin with an even split"] * bool(self.idle)
            raise ValueError("; ".join(["the log has no rows to use", *unused, *self.notes]))
        if "count" in rows:
            sums = rows.groupby("arm", sort=False).sum()
            rates = Counted(sums.reward / sums["count"], sums["count"], design_effects=design_effects(rows))
            laws, arms = as_laws(rates, Constant(sums.cost / sums["count"]) if "cost" in rows else None), sums.index
        else:
            reward, cost, arms = group_rows(rows.arm, rows.reward, rows.get("cost"))
            laws = as_laws(reward, cost)
        return Log(*laws, tuple(map(str, arms)), tuple(self.notes), tuple(self.idle))

    def problem(self) -> Problem:
        log = self.log()
        if len(log.names) == 1:
            raise ValueError(
                "; ".join([f"a problem needs at least 2 arms, but the log has only {log.names[0]!r}", *self.notes])
            )
        problem = Problem(log.reward, log.cost, log.names)
        vars(problem)["notes"] = tuple(self.notes)
        return problem
