"""Budgeted policies as a careful NumPy user would write them: vectorised over trials, in float32.

Means and 1/√n are cached and updated for the pulled arm alone, and finished trials are dropped. Each trial's arms are
shuffled once, so that `argmax` favours none.
"""

import math

import numpy as np

from benchmarks.numpy_baselines import f32, sampler

_TINY = f32(1e-20)


def _over(above, below):
    with np.errstate(divide="ignore"):
        return above / np.maximum(below, 0)


def _radius(root, t, alpha=1):
    return f32(alpha * math.sqrt(math.log(t - 1))) * root


def _m_ucb(policy, r, c, root, t):
    e = _radius(root, t, policy.alpha)
    return _over(np.minimum(r + e, 1), c - e)


def _budget_ucb(policy, r, c, root, t):
    e = _radius(root, t, policy.alpha)
    return _over(r + e + e * _over(np.minimum(r + e, 1), c - e), c)


def _omega_ucb(policy, r, c, root, t):
    k = f32(2 * policy.rho * math.log(t)) * root * root  # over n, like everything here
    upper, lower = (x + k / 2 + np.sqrt(k * (x * (1 - x) + k / 4)) for x in (r, c))
    return _over(upper * lower, (1 + k) * c * c)


def _ucb_bv1(policy, r, c, root, t):
    e = _radius(root, t)
    return _over(r + _TINY, c) + _over(f32(1 + 1 / policy.min_cost) * e, f32(policy.min_cost) - e)


def _ucb_sc(policy, r, c, root, t):
    per_pull = root * root
    a = np.log(f32(t - 1) * per_pull) * per_pull / 2
    g = np.sqrt(a / np.maximum(r * r + c * c - a, _TINY))
    return np.where(c * c <= a, np.inf, _over(r + g * c + _TINY, c - g * r))


def _ratio_ucb(policy, r, c, root, t, both):
    per_pull = root * root
    level = f32(policy.rho * math.log(t)) * per_pull
    with np.errstate(all="ignore"):
        v = np.maximum((r + c - 2 * both * per_pull) / (r * c * (1 - per_pull + _TINY)), 0)
        bound = r / c * np.exp(np.sqrt(2 * level * np.where(c > 0, v, 0)) + 3 * level)
    return np.where(r > 0, bound, np.where(per_pull**2 * t > 1.00001, np.inf, f32(0)))


INDICES = {
    "RatioUCB": _ratio_ucb,
    "IUCB": lambda policy, r, c, root, t: _over(r + _TINY, c) + _radius(root, t, policy.alpha),
    "CUCB": lambda policy, r, c, root, t: _over(r + _radius(root, t, policy.alpha), c),
    "FractionalKUBE": lambda policy, r, c, root, t: _over(r + _radius(root, t + 1, 2**0.5), c),
    "MUCB": _m_ucb,
    "BudgetUCB": _budget_ucb,
    "OmegaUCB": _omega_ucb,
    "UCBBV1": _ucb_bv1,
    "UCBSC": _ucb_sc,
}


def _largest(index, starts, rng):
    """Ties between finite indices go by the trial's order. Infinite ones last long, so they are broken afresh."""
    slot = index.argmax(1)
    rows = np.flatnonzero(index.take(starts + slot) == np.inf)
    slot[rows] = ((index[rows] == np.inf) + rng.random((len(rows), index.shape[1]), f32)).argmax(1)
    return slot


def regrets(problem, policy, budget, trials, seed):
    """Each trial's regret and rounds. Thompson sampling and RatioUCB need Bernoulli arms."""
    rng, arms, index = np.random.default_rng(seed), problem.arms, INDICES.get(policy.name)
    draw_reward, draw_cost = sampler(problem.reward, rng), sampler(problem.cost, rng)
    arm_at = rng.permuted(np.tile(np.arange(arms), (trials, 1)), axis=1)
    n, paid, charged, r, c, root, both = np.zeros((7, trials, arms), f32)
    spent, starts, done, t = np.zeros(trials), np.arange(trials) * arms, [], 0
    joint = index is _ratio_ucb
    while len(spent):
        t += 1
        if index is None:
            slot = (rng.beta(1 + paid, 1 + n - paid) / rng.beta(1 + charged, 1 + n - charged)).argmax(1)
        else:
            slot = (
                t - 1
                if t <= arms
                else _largest(index(policy, r, c, root, t, *[both] * joint), starts[: len(spent)], rng)
            )
        at = starts[: len(spent)] + slot
        arm, live = arm_at.take(at), spent < budget
        reward, cost = draw_reward(arm) * live, draw_cost(arm) * live
        if joint:
            both.ravel()[at] += reward * cost
        pulls, rewards, costs = n.take(at) + live, paid.take(at) + reward, charged.take(at) + cost
        n.ravel()[at], paid.ravel()[at], charged.ravel()[at] = pulls, rewards, costs
        if index is not None:
            r.ravel()[at], c.ravel()[at], root.ravel()[at] = rewards / pulls, costs / pulls, 1 / np.sqrt(pulls)
        spent += cost
        if live.mean() < 0.95:
            done.append(np.c_[(n * problem.shortfalls[arm_at]).sum(1), n.sum(1)][~live])
            state = spent, arm_at, n, paid, charged, r, c, root, both
            spent, arm_at, n, paid, charged, r, c, root, both = (x[live] for x in state)
    return np.concatenate(done).T
