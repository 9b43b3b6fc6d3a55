"""Taking turns and ε-first under a budget, for a careful NumPy user: many pulls at a time, cut by a running sum."""

import numpy as np

from benchmarks import numpy_draws as draws
from benchmarks.numpy_baselines import best, ratio, shuffled
from benchmarks.numpy_draws import f32


def regrets(problem, policy, budget, trials, seed):
    """Each trial's regret and rounds. ε-first needs random costs, and a budget whose first part buys a sweep."""
    rng, rows, budget = np.random.default_rng(seed), np.arange(trials), budget / problem.cost.scale
    draw, arm_at, spent = draws.pulls(problem, rng), shuffled(problem.arms, trials, rng), np.zeros(trials)

    def sweep_until(limit, arms):
        """The pulls, rewards and costs [trials, arms] of going round `arms` until `limit` is spent."""
        sums, dearest = np.zeros((3, *arms.shape), f32), problem.cost.mean[arms].sum(1).max() / problem.cost.scale
        while (going := np.flatnonzero(spent < limit)).size:
            sweeps = int(np.clip((limit - spent[going].min()) / dearest, 1, draws.BLOCK / arms[going].size + 1))
            block = np.broadcast_to(arms[going, None], (len(going), sweeps, arms.shape[1]))
            reward, cost = draw(block)
            made, each = sweeps, cost.sum(1, dtype=f32)
            if (spent[going] + each.sum(1) >= limit).any():
                before = cost.reshape(len(going), -1).cumsum(1, dtype=f32).reshape(cost.shape) - cost
                live = before < (limit - spent[going]).astype(f32)[:, None, None]
                made, reward, each = live.sum(1, dtype=f32), reward * live, (cost * live).sum(1, dtype=f32)
            sums[0, going] += made
            sums[1:, going] += reward.sum(1, dtype=f32), each
            spent[going] += each.sum(1)
        return sums

    pulls, rewards, costs = sweep_until(getattr(policy, "epsilon", 1) * budget, arm_at)
    if hasattr(policy, "epsilon"):
        ratios = ratio(rewards, costs)
        while (free := np.flatnonzero(((ratios == np.inf) & (spent < budget)[:, None]).any(1))).size:
            at = free, best(ratios[free], rng)
            reward, cost = draw(arm_at[at])
            pulls[at], rewards[at], costs[at] = pulls[at] + 1, rewards[at] + reward, costs[at] + cost
            ratios[at], spent[free] = ratio(rewards[at], costs[at]), spent[free] + cost
        slot = best(ratios, rng)
        pulls[rows, slot] += sweep_until(budget, arm_at[rows, slot, None])[0, :, 0]
    return (pulls * problem.shortfalls[arm_at]).sum(1), pulls.sum(1)
