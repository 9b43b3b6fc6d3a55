"""Budgeted policies as a careful NumPy user would write them: vectorised over trials, in float32.

Means and 1/√n are cached and updated for the pulled arm alone, and finished trials are dropped. Each trial's arms are
shuffled once, so that `argmax` favours none; that is cheaper than the fresh ties that jaxbandit draws.
"""

import math

import numpy as np

from benchmarks.numpy_baselines import f32, sampler


def _over(above, below):
    return above / np.maximum(below, f32(1e-12), out=below)


def _budget_ucb(policy, r, c, root, t):
    e = f32(policy.alpha * math.sqrt(math.log(t - 1))) * root
    return (r + e + e * _over(np.minimum(r + e, 1), c - e)) / np.maximum(c, f32(1e-12))


def _m_ucb(policy, r, c, root, t):
    e = f32(policy.alpha * math.sqrt(math.log(t - 1))) * root
    return _over(np.minimum(r + e, 1), c - e)


def _c_ucb(policy, r, c, root, t):
    return (r + f32(policy.alpha * math.sqrt(math.log(t - 1))) * root) / np.maximum(c, f32(1e-12))


def _omega_ucb(policy, r, c, root, t):
    k = f32(2 * policy.rho * math.log(t)) * root * root  # over n, like everything here
    upper, lower = (x + k / 2 + np.sqrt(k * (x * (1 - x) + k / 4)) for x in (r, c))
    return _over(upper * lower, (1 + k) * c * c)


INDICES = {"MUCB": _m_ucb, "CUCB": _c_ucb, "BudgetUCB": _budget_ucb, "OmegaUCB": _omega_ucb}


def regrets(problem, policy, budget, trials, seed):
    """Each trial's regret and rounds. Thompson sampling needs Bernoulli arms."""
    rng, arms, index = np.random.default_rng(seed), problem.arms, INDICES.get(policy.name)
    draw_reward, draw_cost = sampler(problem.reward, rng), sampler(problem.cost, rng)
    arm_at = rng.permuted(np.tile(np.arange(arms), (trials, 1)), axis=1)
    n, paid, charged, r, c, root = np.zeros((6, trials, arms), f32)
    spent, starts, done, t = np.zeros(trials), np.arange(trials) * arms, [], 0
    while len(spent):
        t += 1
        if index is None:
            slot = (rng.beta(1 + paid, 1 + n - paid) / rng.beta(1 + charged, 1 + n - charged)).argmax(1)
        else:
            slot = t - 1 if t <= arms else index(policy, r, c, root, t).argmax(1)
        at = starts[: len(spent)] + slot
        arm, live = arm_at.take(at), spent < budget
        cost = draw_cost(arm) * live
        pulls, rewards, costs = n.take(at) + live, paid.take(at) + draw_reward(arm) * live, charged.take(at) + cost
        n.ravel()[at], paid.ravel()[at], charged.ravel()[at] = pulls, rewards, costs
        if index is not None:
            r.ravel()[at], c.ravel()[at], root.ravel()[at] = rewards / pulls, costs / pulls, 1 / np.sqrt(pulls)
        spent += cost
        if live.mean() < 0.95:
            done.append(np.c_[(n * problem.shortfalls[arm_at]).sum(1), n.sum(1)][~live])
            spent, arm_at, n, paid, charged, r, c, root = (x[live] for x in (spent, arm_at, n, paid, charged, r, c, root))
    return np.concatenate(done).T
