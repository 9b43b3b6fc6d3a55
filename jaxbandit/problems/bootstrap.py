"""A log is only a sample. Resampling each arm's rows shows how much that matters."""

from typing import Any

import numpy as np

from jaxbandit.problems.laws import Counted, Floats, Sampled, are_paired
from jaxbandit.problems.plausible import has_spread, plausible_rates, plausible_ratios
from jaxbandit.problems.problem import SAME_RATIO, Problem, ratio

# An arm is said to rest on a few rows when this many hold half of its reward or of its cost.
_FEW_ROWS = 5
_LEAST_ROWS = 10
_ARMS_NAMED = 3
_MOST_COPIES = 2000


def rows_of(problem: Problem) -> Sampled | Counted | None:
    """The law that knows the log's rows, if the problem comes from one."""
    reward, cost = problem.reward, problem.cost
    if isinstance(reward, Counted):
        return reward
    replays = (
        isinstance(reward, Sampled)
        and reward.probs is None
        and (are_paired(reward, cost) or not isinstance(cost, Sampled))
    )
    return reward if replays and isinstance(reward, Sampled) else None


def resampled(problem: Problem, rows: Sampled | Counted, rng: np.random.Generator) -> Problem:
    """Another log that the same arms might have given."""
    if isinstance(rows, Counted):
        rates = rng.binomial(rows.counts, rows.mean) / rows.counts
        return Problem(Counted(rates, rows.counts, scale=rows.scale), problem.cost, problem.names)
    picks = np.repeat(rows.starts, rows.counts) + rng.integers(np.repeat(rows.counts, rows.counts))
    reward, cost = (
        Sampled(law.values[picks], law.starts, law.counts, scale=law.scale) if isinstance(law, Sampled) else law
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
        ratios, notes = _plausible(problem, rows, np.random.default_rng(seed))
        leads = ratios >= ratios.max(0) * (1 - SAME_RATIO)
        low, high = np.quantile(ratios, [0.025, 0.975], axis=1, method="nearest")
        columns = {"arm": None, "rows": rows.counts} | columns
        columns |= {"low": low, "high": high, "chance_best": (leads / leads.sum(0)).mean(1)}
        columns["note"] = np.array(notes, object)
    order = np.argsort(-problem.ratios, kind="stable")
    return [
        dict(zip(columns, values, strict=True))
        for values in zip(*(one[order].tolist() for one in columns.values()), strict=True)
    ]


def _plausible(problem: Problem, rows: Sampled | Counted, rng: np.random.Generator) -> tuple[Floats, list[str]]:
    """Draws [K, copies] of the ratios that the arms might truly have, and a note for each arm."""
    if isinstance(rows, Counted):
        successes = rows.mean * rows.counts
        rates = plausible_rates(successes, rows.counts, _MOST_COPIES, rng)
        notes = [f"its successes are only {n:g}" if n <= 2 * _FEW_ROWS else "" for n in successes.round(6)]
        return ratio(rates, problem.cost.mean[:, None]), notes
    arms, copies = _by_arm(problem, rows), int(np.clip(2e8 // len(rows.values), 100, _MOST_COPIES))
    return plausible_ratios(arms, copies, rng), list(map(_note, arms))


def hidden_noise(problem: Problem) -> str:
    """A sentence, if a log's two best arms have too few rows for a replay of them to show any risk."""
    if (rows := rows_of(problem)) is None:
        return ""
    for arm in np.argsort(-problem.ratios, kind="stable")[:2]:
        if (count := rows.counts[arm]) < _LEAST_ROWS:
            advice = "; if a row sums yes/no pulls, read the log with count (--count)" * bool(rows.counts.max() == 1)
            return (
                f"arm {problem.shown(arm)} has only {count} row{'s' * bool(count > 1)} in the log, too few to show its "
                f"noise, so these figures understate the risk{advice}"
            )
    return ""


def doubt(records: list[dict[str, Any]]) -> str:
    """Plain sentences, if a summary does not show which arm is the best, or some arm's figures rest on little."""
    return " ".join(filter(None, [_doubt_of_leaders(*records[:2]), _doubt_of_arms(records)]))


def _doubt_of_leaders(first: dict[str, Any], second: dict[str, Any]) -> str:
    if min(first["rows"], second["rows"]) < _LEAST_ROWS:
        leaders = f"{first['arm']} and {second['arm']}"
        return f"This log cannot tell the leaders apart: {leaders} need at least {_LEAST_ROWS} rows each."
    if first["chance_best"] < 0.9:
        chance = f"{first['chance_best']:.0%}"
        return f"This log cannot tell the leaders apart: the chance that {first['arm']} is the best is only {chance}."
    return ""


def _doubt_of_arms(records: list[dict[str, Any]]) -> str:
    noted = [f"{record['arm']} ({record['note']})" for record in records if record["note"]]
    if len(noted) > _ARMS_NAMED:
        noted[_ARMS_NAMED:] = [f"and {len(noted) - _ARMS_NAMED:,} more"]
    return f"More rows could change these arms a lot: {', '.join(noted)}." if noted else ""


def _by_arm(problem: Problem, rows: Sampled) -> list[Floats]:
    """Each arm's rewards and costs, [2, rows]. A cost that is not logged counts as its mean."""
    cost = problem.cost
    costs = cost.values if isinstance(cost, Sampled) else np.repeat(cost.mean, rows.counts)
    return np.split(np.stack([rows.values, costs]), rows.starts[1:], axis=1)


def _note(rows: Floats) -> str:
    """Why an arm's figures rest on little, if they do."""
    if not rows[0].any():
        return "no row has a reward"
    if not has_spread(rows):
        return "its rows show no spread"
    for role, values in zip(("reward", "cost"), rows, strict=True):
        largest = np.sort(values)[::-1][:_FEW_ROWS]
        for count in 1 + np.flatnonzero(largest.cumsum() >= values.sum() / 2)[:1]:
            return f"{'1 row holds' if count == 1 else f'{count} rows hold'} half of its {role}"
    return ""
