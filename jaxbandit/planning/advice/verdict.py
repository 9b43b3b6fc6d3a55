"""Whether a test may stop, and why not, in plain words.

The agent's test trusts each arm's sample variance, which heavy tails and a handful of rows understate. So it is made
only once every arm has enough rows, and the summary's intervals, which allow for unseen rows, have come apart.
"""

from typing import NamedTuple

from jaxbandit.logs.log import Log
from jaxbandit.planning.advice import totals
from jaxbandit.planning.advice.standings import Standing
from jaxbandit.planning.live.agent import Agent
from jaxbandit.problems import bootstrap
from jaxbandit.problems.laws import Counted
from jaxbandit.problems.ratios import SAME_RATIO

# A tolerance is suggested once the rivals' ratios lie within the first share of the leader's, and their intervals
# overlap its own by less than the second.
_CLOSE, _NARROW = 0.05, 0.2


class Verdict(NamedTuple):
    can_stop: bool
    leader: str | None  # None while the best ratio is shared, unless any of those arms will do
    headline: str
    reason: str
    wanting: list[str]  # the arms of which the verdict needs more rows, whatever the mechanism thinks of them


def judged(arms: list[Standing], log: Log, agent: Agent, delta: float, tolerance: float) -> Verdict:
    """`arms` has the best first, and the `agent` has been told the `log`."""
    first, *others = known = [one for one in arms if not one.is_new]
    # The tolerance is a share of the way down to 0, or to the worst ratio if that is surely negative.
    floor = min(0, *(one.high for one in known))
    rivals = [one for one in others if first.low <= (1 - tolerance) * one.high + tolerance * floor]
    wanting = [one.arm for one in arms if one is first or one in rivals or one.has_few_rows]
    reason = _too_little(arms) or _overlap(first, rivals, tolerance)
    if not reason and not agent.can_stop(delta, tolerance):
        closest = max(others, key=lambda one: one.high)
        unbeaten = totals.unbeaten(log, first.arm, delta, tolerance, floor) if totals.has_totals(log) else [closest.arm]
        if unbeaten:
            wanting += unbeaten
            reason = f"Its lead is not yet enough to keep the risk below {_percent(delta)} in a test checked every day."
    reason = reason or _unvouched(first, log)
    if not reason:
        return Verdict(True, first.arm, *_stop(first, delta, tolerance), [])
    level = [one.arm for one in known if _is_level(first, one)]
    if len(level) == 1:
        return Verdict(False, first.arm, f"Keep testing: {first.arm} leads so far.", reason, wanting)
    state = f"{_listed(level)} are level" if any(one.ratio for one in known) else "no arm is ahead yet"
    return Verdict(False, None, f"Keep testing: {state}.", reason, wanting)


def _is_level(first: Standing, other: Standing) -> bool:
    return abs(other.ratio - first.ratio) <= SAME_RATIO * abs(first.ratio)


def _too_little(arms: list[Standing]) -> str:
    if new := [one.arm for one in arms if one.is_new]:
        return f"There is nothing yet to judge {_listed(new)} by."
    if few := [one.arm for one in arms if one.has_few_rows]:
        who = "every arm has" if len(few) == len(arms) else f"{_listed(few)} {'have' if few[1:] else 'has'}"
        return f"It is too early to tell: {who} fewer than {bootstrap.LEAST_ROWS} rows."
    return ""


def _overlap(first: Standing, rivals: list[Standing], tolerance: float) -> str:
    if not rivals:
        return ""
    if not any(one.ratio for one in (first, *rivals)):
        return "They have earned nothing so far."
    margin = f" by more than {_percent(tolerance)}" if tolerance else ""
    reason = f"The log does not rule out that {_listed([one.arm for one in rivals], 'or')} is better{margin}."
    if _is_level(first, rivals[0]):
        reason = "The log does not show which is the best."
    gap, overlap = first.ratio - rivals[-1].ratio, max(one.high for one in rivals) - first.low
    if not tolerance and gap < _CLOSE * abs(first.ratio) and overlap < _NARROW * abs(first.ratio):
        reason += " They are close: if a small difference does not matter, set a tolerance."
    return reason


def _unvouched(first: Standing, log: Log) -> str:
    if not isinstance(log.reward, Counted):
        fault = first.note if bootstrap.rests_on_few_rows(first.note) else ""
    elif log.reward.design_effects is None:
        fault = "the log has too few rows to show how rates and prices move; give it a row for each arm and day"
    else:
        fault = ""
    return fault and f"Its lead looks clear, but cannot be vouched for, since {fault}."


def _stop(first: Standing, delta: float, tolerance: float) -> tuple[str, str]:
    claim = f"the best, or within {_percent(tolerance)} of it" if tolerance else "the best"
    reason = f"The evidence meets your limit of {_percent(delta)} on the risk of a wrong choice."
    if first.ratio < 0:
        reason += " Every arm has made a loss, this one included."
    return f"You may stop: {first.arm} is {claim}.", reason


def _listed(names: list[str], word: str = "and") -> str:
    """
    >>> _listed(["a", "b"]), _listed(["a", "b", "c", "d", "e"], "or")
    ('a and b', 'a, b or one of 3 others')
    """
    if len(names) > bootstrap.ARMS_NAMED:
        others = f"{len(names) - bootstrap.ARMS_NAMED + 1:,} others"
        names = [*names[: bootstrap.ARMS_NAMED - 1], others if word == "and" else f"one of {others}"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if names[1:] else names[0]


def _percent(share: float) -> str:
    return f"{100 * share:.6g}%"
