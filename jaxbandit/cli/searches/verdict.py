"""What `jaxbandit plan` makes of its answers: the table's rows, the recommendation, and what to budget."""

import math
from collections.abc import Mapping
from decimal import ROUND_CEILING, Context, Decimal

from jaxbandit.planning.needed import BudgetNeeded, Needed, in_money, in_rounds
from jaxbandit.results.text import Record, Records, cell

_OF_ROUNDS = "rounds", "low", "high", "resampled_low", "resampled_high"
_OF_MONEY = "budget", "budget_low", "budget_high", "resampled_budget_low", "resampled_budget_high"
_READ_IN_MONEY = "problem", "mechanism", *_OF_MONEY, "rounds", "oracle", "note"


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
        cheapest = _cheapest(answers) if len(answers) == mechanisms else []
        for needed in answers:
            row = ({} if name is None else {"problem": name}) | _record(needed, kind, _standing(needed, cheapest))
            rows.append({column: value for column, value in row.items() if is_log or "resampled" not in column})
    return rows


def for_reading(rows: Records) -> Records:
    """A table in money leaves out the intervals for the rounds, which would only repeat those for the budget."""
    if "budget" not in rows[0]:
        return rows
    return [{column: row[column] for column in _READ_IN_MONEY if column in row} for row in rows]


def advice(problem: str | None, answers: list[Needed], kind: str) -> list[str]:
    """What to do, in sentences."""
    opening, target = "" if problem is None else f"On {problem}: ", answers[0].tried.target
    if not (cheapest := _cheapest(answers)):
        if all(needed.oracle for needed in answers):
            return []
        return [
            f"{opening}No mechanism that you could run reached an error of {100 * target:g}%. Search further with "
            f"--max-{kind}, accept a larger --error, or count an arm that is nearly the best as right with --tolerance."
        ]
    needed = min(cheapest, key=lambda one: in_money(one).answer or 0)
    reach, verb, unit = (
        (in_money(needed), "budget", "") if kind == "budget" else (in_rounds(needed), "allow", " rounds")
    )
    lines = [
        f"{opening}Run {needed.tried.mechanism}, and {verb} about {_rounded_up(reach.answer)}{unit}. "
        f"It then picks a wrong arm about {100 * target:g}% of the time."
    ]
    if reach.resampled_high is not None:
        least, most = _rounded_up(reach.resampled_low), _rounded_up(reach.resampled_high)
        lines.append(
            f"That takes the log for the truth. Other logs that the same arms might have given need from {least} to "
            f"{most}{unit}, so to be on the safe side, {verb} {most}."
        )
    elif reach.resampled_low is not None:
        lines.append(
            "That takes the log for the truth. In other logs that the same arms might have given, the leaders are too "
            "close to tell apart, so it could take far more. If a near miss will do, try --tolerance 0.05."
        )
    return lines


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


def _standing(needed: Needed, cheapest: list[Needed]) -> str:
    rivals = [other.tried.mechanism for other in cheapest if other is not needed]
    if len(rivals) == len(cheapest):
        return ""
    if rivals:
        return f"level with {', '.join(rivals)}: their spends cannot be told apart"
    return "recommended: it spends the least"


def _rounded_up(amount: float | None) -> str:
    """To three digits, which is as well as an answer is known."""
    return f"{Context(prec=3, rounding=ROUND_CEILING).normalize(Decimal(f'{amount:.12g}')):,f}"
