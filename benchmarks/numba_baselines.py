"""A scalar Numba loop for each trial, with the trials spread over all cores."""

import numba
import numpy as np

from jaxbandit.problems.hardness import hardness


@numba.njit(inline="always", fastmath=True, error_model="numpy")
def _index(alpha, n, reward, cost):
    radius = np.sqrt(alpha * n)
    return (reward + radius) / (cost - radius) if cost > radius else 1e30 / n


@numba.njit(parallel=True, fastmath=True, error_model="numpy")
def _rcb(reward_means, cost_means, alpha, rounds, trials, seed):
    arms, choices = len(reward_means), np.empty(trials, np.int64)
    for trial in numba.prange(trials):
        np.random.seed(seed * trials + trial)
        arm_at = np.random.permutation(arms)
        reward_p, cost_p = reward_means[arm_at], cost_means[arm_at]
        pulls, rewards, costs, cached = np.zeros(arms), np.zeros(arms), np.zeros(arms), np.zeros(arms)
        for t in range(rounds):
            at = t
            if t >= arms:
                at, top = 0, cached[0]
                for other in range(1, arms):
                    if cached[other] > top:
                        at, top = other, cached[other]
            pulls[at] += 1
            rewards[at] += np.random.random() < reward_p[at]
            costs[at] += np.random.random() < cost_p[at]
            cached[at] = _index(alpha, pulls[at], rewards[at], costs[at])
        choices[trial] = arm_at[(rewards / (costs + 1e-12)).argmax()]
    return choices


def choices(problem, mechanism, rounds, trials, seed):
    """RCB on Bernoulli arms."""
    alpha = mechanism.eta * rounds / hardness(problem).h1
    return _rcb(problem.reward.mean, problem.cost.mean, alpha, rounds, trials, seed)
