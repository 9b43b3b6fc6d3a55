"""What the estimators measure: one number for each trial, what else is tallied, and the figures made from that."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from jaxbandit.estimate.measures import resolution, unseen
from jaxbandit.estimate.tally import basics, binades, ceiling, moments, total, variance
from jaxbandit.problems.laws import Floats
from jaxbandit.problems.problem import SAME_RATIO, Problem, check_costs
from jaxbandit.results import intervals
from jaxbandit.results.result import Row
from jaxbandit.runtime.jobs import Job
from jaxbandit.runtime.ledger import Tally

Figures = dict[str, Any]


@dataclass(frozen=True)
class Errors:
    confidence: float
    tolerance: float = 0.0
    name: ClassVar[str] = "error"

    def check(self, job: Job) -> None:
        """Refuse a job whose figure would be decided by rounding."""
        resolution.check_rivals(job, self.tolerance)

    def values(self, problem: Problem, runs: Any) -> np.ndarray:
        if runs.several is None:
            return (~problem.correct(self.tolerance)).astype(np.int8)[runs.choice]
        # A set is right if no arm outside it is better than the worst inside.
        ratios = problem.ratios[:, None]
        worst, passed_over = np.where(runs.several, ratios, np.inf).min(2), np.where(runs.several, 0, ratios).max(2)
        return (worst < passed_over * (1 - self.tolerance - SAME_RATIO)).astype(np.int8)

    def tally(self, problem: Problem, runs: Any) -> Tally:
        errors = self.values(problem, runs).sum(-1, dtype=np.int64)
        return basics(runs) | {"errors": errors, "spend": binades(runs.cost_sum.sum(2, dtype=np.float64))}

    def figures(self, problem: Problem, tally: Tally) -> Figures:
        trials, errors = trials_in(tally), int(tally["errors"])
        top = int(tally["choices"].sum()) // trials
        unavoidable = np.sort(problem.losses)[:top].sum()
        lost = max(0.0, float((tally["choices"] @ problem.losses / trials - unavoidable) / (top - unavoidable)))
        return (
            {"trials": trials}
            | intervals.counted(errors, trials, self.confidence)
            | {"simple_regret": lost}
            | {"mean_spend": float(total(tally["spend"])) / trials}
        )

    def row_figures(self, row: Row, kind: str, tally: Tally) -> Figures:
        return self.figures(row.problem, tally)

    def difference(self, row: Row, kind: str, tally: Tally, base: Row, base_tally: Tally) -> Figures:
        worse, better = (int(total(tally[side][0])) for side in ("above", "below"))
        return intervals.paired_counts(worse, better, trials_in(tally), self.confidence)


@dataclass(frozen=True)
class Regret:
    confidence: float
    tolerance: ClassVar[float] = 0.0
    name: ClassVar[str] = "regret"

    def check(self, job: Job) -> None:
        check_costs(problem := job.problem)
        if unseen.is_blind(job.given[0]) or not problem.shortfalls.any():
            return
        # Mistaking an arm hardly moves the regret if another arm loses a thousand times as much.
        harmless = problem.losses.max() / 1000
        if not (problem.reward.variance.any() or problem.cost.variance.any()):
            # With no noise, the others may be pulled only once, and this one for the whole horizon.
            spend = job.horizons[-1] * (problem.cost.mean.max() if job.kind == "rounds" else 1)
            harmless = problem.shortfalls.sum() / (spend * problem.ratios.max()) / 1000
        resolution.check_rivals(job, harmless)

    def values(self, problem: Problem, runs: Any) -> Any:
        """In units of the worst pull, so that the squares fit; an arm at a time, so that the order is fixed."""
        weights = problem.shortfalls / (problem.shortfalls.max() or 1)
        return (weights[:, None] * runs.pulls).cumsum(2)[:, :, -1]

    def tally(self, problem: Problem, runs: Any) -> Tally:
        reward = binades(runs.reward_sum.sum(2, dtype=np.float64))
        return basics(runs) | {"regret": moments(self.values(problem, runs)), "reward": reward}

    def row_figures(self, row: Row, kind: str, tally: Tally) -> Figures:
        problem, trials, pulls = row.problem, trials_in(tally), mean_pulls(tally)
        mean = float(pulls @ problem.shortfalls)
        stderr = _stderr(problem, tally)
        low, high = unseen.interval(mean, stderr, trials, self.confidence, self._reach(row, kind, tally))
        # What the same spend would earn at the best ratio is the regret plus the reward that is expected.
        attainable = mean + float(pulls @ problem.reward.mean)
        return (
            {"trials": trials, "regret": mean, "stderr": stderr, "low": 0.0 if low < 0 else low, "high": high}
            | {"mean_reward": float(total(tally["reward"])) / trials}
            | {"mean_rounds": tally["pulls"].sum() / trials, "share_lost": mean / (attainable or 1)}
        )

    def difference(self, row: Row, kind: str, tally: Tally, base: Row, base_tally: Tally) -> Figures:
        trials, unit = trials_in(tally), float(row.problem.shortfalls.max())
        mean = unit * float(total(tally["above"][0]) - total(tally["below"][0])) / trials
        stderr = unit * (variance(trials, tally["above"], tally["below"]) / trials) ** 0.5
        # The difference rises when this row has a rare bad trial or the baseline a rare good one, and the reverse.
        own, other = self._reach(row, kind, tally), self._reach(base, kind, base_tally)
        reach = unseen.Reach(max(own.below, other.above), max(own.above, other.below))
        low, high = unseen.interval(mean, stderr, trials, self.confidence, reach)
        return {"difference": mean, "difference_low": low, "difference_high": high}

    def _reach(self, row: Row, kind: str, tally: Tally) -> unseen.Reach:
        worst_seen = ceiling(tally["regret"][0]) * row.problem.shortfalls.max()
        stderr, chance = _stderr(row.problem, tally), unseen.unseen_chance(trials_in(tally), self.confidence)
        return unseen.regret_reach(row, kind, mean_pulls(tally), tally["choices"] > 0, worst_seen, stderr, chance)


Measure = Errors | Regret


def trials_in(tally: Tally) -> int:
    return int(tally["trials"])


def mean_pulls(tally: Tally) -> Floats:
    return (tally["pulls"] / trials_in(tally)).astype(float)


def _stderr(problem: Problem, tally: Tally) -> float:
    """The standard error of a regret."""
    return float(problem.shortfalls.max()) * (variance(trials := trials_in(tally), tally["regret"]) / trials) ** 0.5
