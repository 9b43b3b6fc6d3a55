"""An agent that has been told a whole log, and the shares of the next batch that follow from it."""

import numpy as np

from jaxbandit import checks
from jaxbandit.logs.log import Log
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.sureness.evidence import FEWEST_PULLS
from jaxbandit.planning.live.agent import Agent
from jaxbandit.problems.laws import Floats

# A day's spend may buy only one row of each arm, and so few pulls would go to one or two arms. So the rule is asked for
# at least this many pulls an arm, and the batch is split as those are.
_PULLS_AHEAD = 10
# The arms that hold up the verdict get at least even parts of this share. The rule alone may starve one whose interval
# is wide for what it has not shown yet. Where rows are days, it also mistakes a larger row for a dearer pull.
_EVENLY_SHARED = 0.5


def briefed(mechanism: Mechanism, log: Log, unseen: list[str], seed: int) -> Agent:
    """Its arms are those of the log, and then the `unseen` ones."""
    reward, cost, counts = log.reward, log.cost, log.counts
    prices = np.r_[cost.mean, np.full(len(unseen), np.median(cost.mean))]
    try:
        agent = Agent(
            mechanism,
            [*log.names, *unseen],
            seed=seed,
            reward_bounds=(-reward.scale if reward.is_signed else 0, reward.scale),
            cost_bounds=(0, cost.scale),
            known_costs=prices if cost.log_values is None else None,
        )
    except ValueError as refusal:
        # The agent's own advice is to give it a horizon, which cannot be done here.
        if "plans by its horizon" not in str(refusal):
            raise
        raise ValueError(
            f"{mechanism.name} plans by its horizon, which a log does not record; "
            "use a mechanism that needs none, such as Auto, TopTwo or Uniform"
        ) from None
    names = np.array(log.names, object)
    if reward.log_values is not None:
        agent.tell(names.repeat(counts), reward.log_values, cost.log_values)
        return agent
    # An agent counts to a billion. Showing it fewer pulls at the same rates can only make it less sure.
    counts = np.ceil(counts * min(1, checks.MAX_ROUNDS / 2 / counts.sum()))
    successes = np.round(reward.mean * counts)
    agent.tell(np.tile(names, 2), np.repeat([1, 0], len(names)), times=np.r_[successes, counts - successes])
    return agent


def shares(agent: Agent, log: Log, wanting: list[str], spend: float = 0, pulls: int = 0) -> dict[str, float]:
    """Each arm's share of the `pulls`, or else of the `spend`. The `wanting` arms get no less than a floor."""
    arms = list(map(str, agent.arms))
    if wanting and log.counts.max() < FEWEST_PULLS:
        # So few rows show nothing of the arms' noise, by which the rule would share out a whole day's money.
        return dict.fromkeys(arms, 1 / len(arms))
    if pulls:
        asked = agent.ask(pulls=pulls)
    else:
        asked = agent.ask(spend=max(spend, _PULLS_AHEAD * len(arms) * log.cost.mean.mean()))
    # The rule breaks a tie once and keeps to that, but arms with the same results deserve the same share.
    asked = asked.groupby([agent.table[total] for total in ("pulls", "reward", "cost")]).transform("mean")
    least = np.isin(arms, wanting) * _EVENLY_SHARED / max(len(wanting), 1)
    return dict(zip(arms, _at_least(asked.to_numpy() / asked.sum(), least).tolist(), strict=True))


def _at_least(shares: Floats, least: Floats) -> Floats:
    """Shares that fall short are raised, and the others pay in proportion to what they can spare.

    >>> _at_least(np.array([0.75, 0.25, 0, 0]), np.array([0, 0.25, 0.125, 0])).tolist()
    [0.625, 0.25, 0.125, 0.0]
    """
    spare = np.maximum(shares - least, 0)
    return least + spare * (1 - least.sum()) / spare.sum()
