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
            sweeps = int(np.clip((limit - spent[going].min()) / dearest, 1, draws.BLOCK / arms[going].size + 16))
            reward, cost = draw(arms[going], (sweeps, *arms[going].shape))
            made, each = sweeps, cost.sum(0, dtype=f32)
            if (last := np.flatnonzero(spent[going] + each.sum(1) >= limit)).size:
                ending = cost[:, last].swapaxes(0, 1)
                before = ending.reshape(len(last), -1).cumsum(1, dtype=f32).reshape(ending.shape) - ending
                live = before < (limit - spent[going[last]]).astype(f32)[:, None, None]
                made, reward[:, last] = np.full(each.shape, sweeps, f32), reward[:, last] * live.swapaxes(0, 1)
                made[last], each[last] = live.sum(1), (ending * live).sum(1, dtype=f32)
            sums[0, going] += made
            sums[1:, going] += reward.sum(0, dtype=f32), each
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
