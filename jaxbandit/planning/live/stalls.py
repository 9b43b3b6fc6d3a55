"""Two ways in which a real experiment could go on for ever, where a simulation does not."""

import numpy as np

from jaxbandit.mechanisms.batched import BatchedMechanism
from jaxbandit.mechanisms.rationed import RationedMechanism
from jaxbandit.mechanisms.stats import Verdict
from jaxbandit.planning.live.ledger import COST
from jaxbandit.planning.live.position import Position
from jaxbandit.problems.laws import Integers

# An arm is starved if a rival that is already beaten has had this many times its pulls.
_STARVED = 10
# With this many pulls the rule and the test judge an arm alike, so the rule may be left to itself.
_PLENTY = 50
# An arm that is charged for one pull in a thousand gets this far unpaid with a chance of 1 in 22,000.
_MOST_FREE_PULLS = 10_000


def pulls_for_the_test(position: Position, verdict: Verdict) -> Integers:
    """[K]: twice the pulls of each arm that holds up the test of sureness if they are all starved, and otherwise 0.

    A simulation with `delta` aims a top-two rule at the test. An agent's rule knows no `delta`, so it may write an arm
    off after too few pulls for the test to do the same.
    """
    pulls, is_open = position.told.pulls, np.asarray(verdict.is_open)[:, 0]
    is_beaten = ~is_open & (np.arange(len(pulls)) != int(verdict.leader[0]))
    most = pulls.max(where=is_open, initial=0)
    are_starved = most < _PLENTY and _STARVED * most <= pulls.max(where=is_beaten, initial=0)
    return 2 * pulls * (is_open & are_starved & isinstance(position.experiment.mechanism, BatchedMechanism))


def check_not_free(position: Position, arm: int) -> None:
    """A rule that shares out money pulls an arm until it has cost something. A simulation refuses one that cannot."""
    experiment, pulls = position.experiment, position.told.pulls[arm]
    shares_money = experiment.rounds is None and isinstance(experiment.mechanism, BatchedMechanism | RationedMechanism)
    if shares_money and pulls >= _MOST_FREE_PULLS and not position.told.sums[COST, arm]:
        raise ValueError(
            f"arm {experiment.arms.names[arm]!r} has cost nothing in {pulls:,} pulls, and {experiment.mechanism!r} "
            "would ask for it until it does; make an agent without it, or with rounds= to count pulls and not money"
        )
