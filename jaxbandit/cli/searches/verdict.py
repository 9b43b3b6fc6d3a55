"""What `jaxbandit plan` makes of its answers: the table's rows, the recommendation, and what to budget."""

import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, Context, Decimal

from jaxbandit.planning.needed import BudgetNeeded, Needed, Reach, in_money, in_rounds
from jaxbandit.problems import bootstrap
from jaxbandit.problems.problem import Problem
from jaxbandit.results.text import Record, Records, cell

_OF_ROUNDS = "rounds", "low", "high", "resampled_low", "resampled_high"
_OF_MONEY = "budget", "budget_low", "budget_high", "resampled_budget_low", "resampled_budget_high"
_READ_IN_MONEY = "problem", "mechanism", *_OF_MONEY, "rounds", "oracle", "note"
_READ_IN_ROUNDS = "problem", "mechanism", *_OF_ROUNDS, "mean_spend", "oracle", "note"


def in_brief(problem: str | None, needed: Needed) -> str:
    """What is said of a mechanism as soon as its search ends. The table has to wait for the others."""
    title = needed.tried.mechanism + ("" if problem is None else f" on {problem}")
    rounds, spend = in_rounds(needed).answer, cell("budget", in_money(needed).answer)
    if rounds is None:
        return f"{title}: {needed.note}"
    if isinstance(needed, BudgetNeeded):
        return f"{title}: a budget of {spend}, which buys about {rounds:,} rounds"
    return f"{title}: {rounds:,} rounds, which spend {spend}"


def records(found: Mapping[str | None, list[Needed]], kind: str, mechanisms: int, is_log: bool) -> Records:
    """A column has one unit whatever the `kind`, so money has columns of its own, after those of the rounds."""
    rows = []
    for name, answers in found.items():
        standings = _standings(answers) if len(answers) == mechanisms else [""] * len(answers)
        for needed, standing in zip(answers, standings, strict=True):
            row = ({} if name is None else {"problem": name}) | _record(needed, kind, standing)
            rows.append({column: value for column, value in row.items() if is_log or "resampled" not in column})
    return rows


def for_reading(rows: Records) -> Records:
    """A note may be long, so it comes last. In money, the intervals for the rounds would only repeat the budget's."""
    columns = _READ_IN_MONEY if "budget" in rows[0] else _READ_IN_ROUNDS
    return [{column: row[column] for column in columns if column in row} for row in rows]


def advice(name: str | None, problem: Problem, answers: list[Needed], kind: str, tolerance: float) -> list[str]:
    """What to do, in sentences."""
    opening, target = "" if name is None else f"On {name}: ", f"{100 * answers[0].tried.target:g}%"
    if flaw := _flaw_of_log(problem, tolerance):
        return [f"Do not plan on these figures: {flaw}."]
    if not (cheapest := _cheapest(answers)):
        if all(needed.oracle for needed in answers):
            return []
        return [
            f"{opening}No mechanism that you could run reached an error of {target}. Search further with "
            f"--max-{kind}, accept a larger --error, or count an arm that is nearly the best as right with --tolerance."
        ]
    needed = min(cheapest, key=lambda one: in_money(one).answer or 0)
    reach = in_money(needed) if kind == "budget" else in_rounds(needed)
    verb, unit = ("budget", "") if kind == "budget" else ("allow", " rounds")
    return [
        f"{opening}Run {needed.tried.mechanism}, and {verb} about {_rounded_up(reach.answer)}{unit}. "
        f"If it ends there, it picks a wrong arm at most about {target} of the time.",
        *_other_logs(reach, unit, tolerance),
        "A test that goes on until `jaxbandit next` says that you may stop usually takes several times as much.",
    ]


def _flaw_of_log(problem: Problem, tolerance: float) -> str:
    """Why a replay of this log would make any test look short, however many times it is resampled."""
    if bootstrap.row_counts(problem) is None:
        return ""
    if few_rows := bootstrap.hidden_noise(problem):
        return f"{few_rows}. Collect {bootstrap.LEAST_ROWS} rows an arm first, or leave such arms out with --min-rows"
    if not problem.reward.mean.any():
        return "no arm has earned anything yet, so every pick counts as right. Collect more rows first"
    if not tolerance and problem.correct().sum() > 1:
        return (
            "the log's best arms tie, so any of them counts as right. "
            "Collect more rows, or say with --tolerance how small a difference does not matter"
        )
    return ""


def _other_logs(reach: Reach, unit: str, tolerance: float) -> list[str]:
    if reach.resampled_low is None:
        return []
    opening = "That takes the log for the truth. Other logs that the same arms might have given"
    if reach.resampled_high is None:
        remedy = "a larger --tolerance" if tolerance else "--tolerance 0.05"
        return [
            f"{opening} have leaders too close to tell apart, so it could take far more. "
            f"If a near miss will do, try {remedy}."
        ]
    least, most = _rounded_up(reach.resampled_low), _rounded_up(reach.resampled_high)
    if least == most:
        return [f"{opening} need about as much."]
    return [f"{opening} need from {least} to {most}{unit}, so be ready for {most}."]


def _record(needed: Needed, kind: str, standing: str) -> Record:
    rounds, money = dict(zip(_OF_ROUNDS, in_rounds(needed), strict=True)), in_money(needed)
    own, converted = needed.tried.kind, ""
    spend = needed.tried.at(money.answer, needed.tried.mean_spend) if own == "budget" else money.answer
    if own != kind and money.answer is not None:
        converted = f"planned by {own}, so {'the budget is its mean spend' if own == 'rounds' else 'rounds is a mean'}"
    note = "; ".join(filter(None, [standing, converted, needed.note]))
    record: Record = {"mechanism": needed.tried.mechanism} | {name: rounds[name] for name in _OF_ROUNDS[:3]}
    record |= {"mean_spend": spend, "oracle": needed.oracle, "note": note} | rounds
    return record | dict(zip(_OF_MONEY, money, strict=True)) if kind == "budget" else record


def _cheapest(answers: list[Needed]) -> list[Needed]:
    """The mechanism that spends the least, or those that are level for that place."""
    # An oracle is a yardstick: nobody who needs the experiment could run it.
    usable = [(needed, money) for needed in answers if (money := in_money(needed)).answer and not needed.oracle]
    # An end that was not found is left open, and rounding alone can part two equal spends.
    ceiling = min((money.high or math.inf for _, money in usable), default=0) * (1 + 1e-6)
    return [needed for needed, money in usable if (money.low or 0) <= ceiling]


def _standings(answers: list[Needed]) -> list[str]:
    """How each mechanism compares with the others, if there are any."""
    cheapest, has_oracle = _cheapest(answers), any(needed.oracle for needed in answers)

    def standing(needed: Needed) -> str:
        if len(answers) == 1 or not any(one is needed for one in cheapest):
            return ""
        if rivals := [other.tried.mechanism for other in cheapest if other is not needed]:
            return f"level with {', '.join(rivals)}: their spends cannot be told apart"
        return "recommended: it spends the least" + ", apart from any oracle" * has_oracle

    return list(map(standing, answers))


def _rounded_up(amount: float | None) -> str:
    """To three digits, which is as well as an answer is known."""
    return f"{Context(prec=3, rounding=ROUND_CEILING).normalize(Decimal(f'{amount:.12g}')):,f}"
