"""A log is only a sample. Resampling each arm's rows shows how much that matters."""

from typing import Any

import numpy as np

from jaxbandit.problems.laws import Floats, Law
from jaxbandit.problems.problem import Problem, ratio
from jaxbandit.problems.samples import Sampled, are_paired

_DRAWS_AT_ONCE = 2**18


def rows_of(problem: Problem) -> Sampled | None:
    """The law that knows the log's rows, if the problem replays one."""
    reward, cost = problem.reward, problem.cost
    replays = (
        isinstance(reward, Sampled)
        and reward.probs is None
        and (are_paired(reward, cost) or not isinstance(cost, Sampled))
    )
    return reward if replays and isinstance(reward, Sampled) else None


def resampled(problem: Problem, rows: Sampled, rng: np.random.Generator) -> Problem:
    """Another log that the same arms might have given."""
    picks = np.repeat(rows.starts, rows.counts) + rng.integers(np.repeat(rows.counts, rows.counts))
    reward, cost = (
        Sampled(law.values[picks], law.starts, law.counts) if isinstance(law, Sampled) else law
        for law in (problem.reward, problem.cost)
    )
    return Problem(reward, cost, problem.names)


def summary(problem: Problem, seed: int) -> list[dict[str, Any]]:
    """A record for each arm, the best first."""
    columns: dict[str, Any] = {
        "arm": np.array(problem.names, object),
        "reward": problem.reward.mean,
        "cost": problem.cost.mean,
        "ratio": problem.ratios,
    }
    if rows := rows_of(problem):
        ratios = _ratios(problem, rows, int(np.clip(2e8 // len(rows.values), 100, 2000)), np.random.default_rng(seed))
        leads = ratios >= ratios.max(0) * (1 - 1e-12)
        low, high = np.quantile(ratios, [0.025, 0.975], axis=1, method="nearest")
        columns = {"arm": None, "rows": rows.counts} | columns
        columns |= {"low": low, "high": high, "chance_best": (leads / leads.sum(0)).mean(1)}
    order = np.argsort(-problem.ratios, kind="stable")
    return [
        dict(zip(columns, values, strict=True))
        for values in zip(*(one[order].tolist() for one in columns.values()), strict=True)
    ]


def doubt(records: list[dict[str, Any]]) -> str:
    """A plain sentence, if a summary does not show which arm is the best."""
    first, second, *_ = records
    if min(first["rows"], second["rows"]) < 10:
        return f"This log cannot tell the leaders apart: {first['arm']} and {second['arm']} need at least 10 rows each."
    if first["chance_best"] < 0.9:
        share = f"{first['chance_best']:.0%}"
        return f"This log cannot tell the leaders apart: {first['arm']} is best in only {share} of resampled logs."
    return ""


def _ratios(problem: Problem, rows: Sampled, copies: int, rng: np.random.Generator) -> Floats:
    """[K, copies]"""
    ratios = np.empty((problem.arms, copies))
    for arm, (start, count) in enumerate(zip(rows.starts, rows.counts, strict=True)):

        def means(law: Law, picks: np.ndarray, arm: int = arm) -> Floats:
            return law.values.take(picks).mean(1) if isinstance(law, Sampled) else law.mean[arm]

        for part in np.array_split(np.arange(copies), min(copies, 1 + copies * count // _DRAWS_AT_ONCE)):
            picks = rng.integers(start, start + count, (len(part), count))
            ratios[arm, part] = ratio(means(problem.reward, picks), means(problem.cost, picks))
    return ratios
