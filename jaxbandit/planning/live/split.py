"""Sharing out a batch of pulls, or of money, among the arms."""

import math
from dataclasses import replace

import numpy as np

from jaxbandit.kernels import choose
from jaxbandit.mechanisms.batched import BatchedMechanism
from jaxbandit.mechanisms.structure import declares
from jaxbandit.planning.live.experiment import ENDLESS
from jaxbandit.planning.live.forward import Imagined, Request, forward
from jaxbandit.planning.live.frozen import Frozen, estimates, with_one_leader
from jaxbandit.planning.live.ledger import COST
from jaxbandit.planning.live.position import Position
from jaxbandit.problems.laws import Floats, Integers
from jaxbandit.scan.stopping import ROUND_LIMIT, Budget

# A spend that is meant to be all that is left may pass it by this share, since the user has added up other floats.
_ROUNDING = 1e-9


def split_pulls(position: Position, pulls: int, pending: Integers, owed: Integers) -> Integers:
    """[K], which add up to `pulls`. The `pending` pulls [K] come before the batch, and the `owed` ones first in it."""
    if 0 < (left := _rounds_left(position, pending)) < pulls:
        raise ValueError(f"the agent has {left:,} rounds left, so it cannot share out {pulls:,} pulls; ask for fewer")
    return apportioned(pulls, _weights(position, pending, owed, pulls=pulls), _rng(position))


def split_spend(position: Position, spend: float, pending: Integers, owed: Integers) -> Floats:
    """[K], which add up to `spend` in any order, since each is a whole multiple of its last bit."""
    budget, spent = position.experiment.budget or math.inf, position.told.spent
    if spent < budget < (spent + spend) * (1 - _ROUNDING):
        raise ValueError(
            f"the agent has {budget - spent:.9g} of its budget left, so it cannot share out {spend:.9g}; ask for less"
        )
    unit = math.ulp(spend)
    units = apportioned(int(spend / unit), _weights(position, pending, owed, spend=spend), _rng(position))
    return units.astype(np.float64) * unit


def _rounds_left(position: Position, pending: Integers) -> int:
    return (position.experiment.rounds or ROUND_LIMIT) - position.told.rounds - int(pending.sum())


def _weights(
    position: Position, pending: Integers, owed: Integers, pulls: int | None = None, spend: float | None = None
) -> Floats:
    """[K]: in proportion to each arm's part of the batch. If the horizon comes first, that is its part until then."""
    experiment, told, fed, sides = position.experiment, position.told, position.fed, position.sides
    arms, budget, room = len(experiment.arms), experiment.budget or math.inf, _rounds_left(position, pending)
    if room <= 0 or told.spent >= budget:
        raise experiment.refusal(choose.STOP)
    means, moments = estimates(experiment, sides, told)
    is_top_two = isinstance(experiment.mechanism, BatchedMechanism)
    beliefs = Frozen.of(with_one_leader(means, moments, _rng(position)) if is_top_two else means, moments)
    loop, scale = experiment.loop(sides, told), sides.cost.scale
    weights = np.ones(arms) if spend is None else means[COST]
    if not told.spent and experiment.stated[COST].known is None:
        # Nothing says what a pull costs, and so how many the money will buy.
        if spend is not None:
            return np.ones(arms)
        budget = math.inf
        loop = loop if experiment.budget is None else replace(loop, stopping=Budget.scaled(ENDLESS, 0))
    # With no result, a rule that went on past its first sweep would only favour the arms that won its ties.
    if not told.rounds and not declares(loop.mechanism, "is_blind") and (pulls is None or pulls > arms):
        return weights
    size, owed_parts = pulls or (spend or 0) / scale, owed * weights
    if owed.any() and owed_parts.sum() >= size:
        return owed_parts

    now = Imagined.of(position.carried, fed.pulls, told.spent / scale)
    if pending.any():
        now, _ = experiment.run(forward, sides, loop, now, beliefs, Request.of_pending(pending))
    money = min((spend or math.inf) / scale, budget / scale - float(now.spent[0]))
    request = Request.of(pulls or room, np.clip(money, 1 / ENDLESS, ENDLESS), position.held_counts)
    now, made = experiment.run(forward, sides, loop, now, beliefs, request)
    if not made.any() or now.refusal[0] not in (0, choose.STOP):
        raise experiment.refusal(int(now.refusal[0]) or choose.STOP)
    parts = np.asarray(made)[:, 0] * weights
    if is_top_two:
        parts = _evened(parts, np.vstack([told.pulls, pending, means, moments]))
    return owed_parts + parts * (size - owed_parts.sum()) / parts.sum() if owed.any() else parts


def _evened(parts: Floats, traits: Floats) -> Floats:
    """Arms that are alike in all their traits [n, K] get the same part, whichever of them was made the leader."""
    kind = np.unique(traits, axis=1, return_inverse=True)[1]
    return (np.bincount(kind, parts) / np.bincount(kind))[kind]


def _rng(position: Position) -> np.random.Generator:
    return np.random.default_rng([position.experiment.seed, position.told.rounds])


def apportioned(total: int, weights: Floats, rng: np.random.Generator) -> Integers:
    """Whole numbers in proportion to the weights, that add up to the total. The largest remainders get the odd ones,
    with ties broken at random.

    >>> apportioned(10, np.array([1.0, 0.0, 2.0]), np.random.default_rng(0)).tolist()
    [3, 0, 7]
    """
    # In Python's whole numbers no rounding can lose a unit.
    parts = [int(weight) for weight in np.ldexp(weights, 62 - np.frexp(weights.max())[1])]
    whole = sum(parts)
    floors, remainders = zip(*(divmod(total * part, whole) for part in parts), strict=True)
    by_remainder = sorted(rng.permutation(len(parts)).tolist(), key=lambda arm: -remainders[arm])
    shares = np.array(floors, np.int64)
    shares[by_remainder[: total - sum(floors)]] += 1
    return shares
