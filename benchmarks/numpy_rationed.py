"""Elimination and halving under a budget, for a careful NumPy user.

It is let off the order of the last few pulls: once the money is short, the survivors simply split what is left.
"""

from itertools import pairwise

import numpy as np

import jaxbandit as jb
from benchmarks import numpy_draws as draws
from benchmarks.numpy_baselines import best, keep_best, ratio, shuffled
from benchmarks.numpy_draws import f32

# Arms that need more pulls than this are drawn apart, since the cheap ones need many more than the others.
_FEW_PULLS = 16


def choices(problem, mechanism, budget, trials, seed):
    """The arm that each trial names. The arrays hold only the survivors."""
    rng, budget = np.random.default_rng(seed), budget / problem.cost.scale
    spend, alive, left = _spender(problem, rng), shuffled(problem.arms, trials, rng), np.full(trials, budget)
    sums, rations = np.zeros((2, *alive.shape), f32), mechanism.rations(problem.arms)
    for (count, share), (kept, _) in pairwise(rations):
        spend(alive, sums, np.minimum(share * budget, left / count))
        spent = sums[1].sum(1)
        alive, sums = keep_best(alive, sums, kept, rng)
        left -= spent - sums[1].sum(1)
    spend(alive, sums, left / 2)
    return alive[np.arange(trials), best(ratio(*sums), rng)]


def _spender(problem, rng):
    """A function that adds pulls to the sums [2, trials, arms] until each arm's cost reaches its trial's level."""
    reward, cost, draw = problem.reward, problem.cost, draws.pulls(problem, rng)
    prices = (cost.mean / cost.scale).astype(f32)

    def at_once(arm, owed):
        if isinstance(cost, jb.Bernoulli):
            paid = np.ceil(owed)
            pulls = paid + rng.negative_binomial(paid, cost.mean.take(arm))
        else:
            pulls = np.ceil(owed / prices.take(arm))
            paid = pulls * prices.take(arm)
        if isinstance(reward, jb.Gaussian):
            noise = np.sqrt(pulls) * reward.sd.take(arm) * rng.standard_normal(len(arm), f32)
            return pulls * reward.mean.take(arm) + noise, paid
        return rng.binomial(pulls.astype(int), reward.mean.take(arm)), paid

    def in_blocks(arm, owed):
        """Blocks that nearly all the arms can use whole, and a running sum only where one cannot."""
        found, going = np.zeros((2, len(arm)), f32), np.arange(len(arm))
        while going.size:
            rest, arms = owed[going] - found[1, going], arm[going]
            needed = (rest / prices.take(arms)).mean()
            count = int(np.clip(max(needed - 3 * np.sqrt(needed), min(needed + 1, 8)), 2, draws.BLOCK / going.size + 8))
            rewards, costs = draw(arms, (count, going.size))
            added = np.array([rewards.sum(0, dtype=f32), costs.sum(0, dtype=f32)])
            is_done = added[1] >= rest
            if (last := np.flatnonzero(is_done)).size:
                ending = costs[:, last]
                made = ending.cumsum(0, dtype=f32) - ending < rest[last]
                added[:, last] = (rewards[:, last] * made).sum(0, dtype=f32), (ending * made).sum(0, dtype=f32)
            found[:, going] += added
            going = going[~is_done]
        return found

    is_at_once = isinstance(cost, jb.Bernoulli | jb.Constant) and isinstance(reward, jb.Bernoulli | jb.Gaussian)

    def spend(alive, sums, level):
        owed = (level[:, None].astype(f32) - sums[1]).ravel()
        short, flat = np.flatnonzero(owed > 0), np.zeros((2, owed.size), f32)
        arm = alive.take(short)
        is_long = not is_at_once and short.size and owed.mean() > _FEW_PULLS * prices.mean()
        for at in [short[arm == one] for one in range(problem.arms)] if is_long else [short]:
            flat[:, at] = (at_once if is_at_once else in_blocks)(alive.take(at), owed[at])
        sums += flat.reshape(sums.shape)

    return spend
