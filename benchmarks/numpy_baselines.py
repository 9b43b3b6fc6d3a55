"""What a careful NumPy user would write: vectorised over a cache-sized batch of trials, in float32.

Each function returns the arm that each trial names. All assume that reward and cost are both random.
"""

import numpy as np

import jaxbandit as jb
from jaxbandit.mechanisms.stats import Task
from jaxbandit.problems.hardness import hardness

f32 = np.float32


def sampler(law, rng):
    """A function from an array of arms to one draw for each."""
    if isinstance(law, jb.Bernoulli):
        p = law.mean.astype(f32)
        return lambda arm: rng.random(arm.shape, f32) < p.take(arm)
    return lambda arm: rng.beta(law.a.take(arm), law.b.take(arm)).astype(f32)


def best(score, rng):
    """The arg max of each row. Noise breaks the ties, on the few rows that have any."""
    tied = score == score.max(1, keepdims=True)
    choice = tied.argmax(1)
    rows = np.flatnonzero(tied.sum(1) > 1)
    choice[rows] = (tied[rows] * (1 + rng.random((len(rows), score.shape[1]), f32))).argmax(1)
    return choice


def ratio(reward, cost):
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(reward == 0, 0, reward.astype(f32) / cost.astype(f32))


def rcb(problem, rounds, trials, seed, eta=16):
    """Only the pulled arm's index is recomputed. Each trial's arms are shuffled, so `argmax` favours none."""
    rng, arms = np.random.default_rng(seed), problem.arms
    alpha = f32(eta * rounds / hardness(problem).h1)
    draw_reward, draw_cost = sampler(problem.reward, rng), sampler(problem.cost, rng)

    def index(n, reward, cost):
        radius = np.sqrt(alpha * n)
        low = cost - radius
        return np.where(low > 0, (reward + radius) / np.maximum(low, f32(1e-9)), f32(1e30) / n)

    arm_at = rng.permuted(np.tile(np.arange(arms), (trials, 1)), axis=1).ravel()
    pulls, rewards, costs = np.ones(arm_at.shape, f32), draw_reward(arm_at).astype(f32), draw_cost(arm_at).astype(f32)
    cached, starts = index(pulls, rewards, costs), np.arange(trials) * arms
    for _ in range(rounds - arms):
        at = starts + cached.reshape(trials, arms).argmax(1)
        arm = arm_at.take(at)
        n, reward, cost = pulls.take(at) + 1, rewards.take(at) + draw_reward(arm), costs.take(at) + draw_cost(arm)
        pulls[at], rewards[at], costs[at], cached[at] = n, reward, cost, index(n, reward, cost)
    return arm_at[starts + best(ratio(rewards, costs).reshape(trials, arms), rng)]


def uniform(problem, rounds, trials, seed):
    """Bernoulli arms: one binomial draw for each arm and law. An arm at a time, so that NumPy reuses its set-up."""
    rng, arms = np.random.default_rng(seed), problem.arms
    pulls = [rounds // arms + (1 <= arm <= rounds % arms) for arm in range(arms)]
    reward, cost = (
        np.stack([rng.binomial(n, p, trials) for n, p in zip(pulls, law.mean, strict=True)], 1)
        for law in (problem.reward, problem.cost)
    )
    return best(ratio(reward, cost), rng)


def elimination(problem, rounds, trials, seed):
    """Bernoulli arms: one binomial draw for each phase, surviving arm and law."""
    rng, arms = np.random.default_rng(seed), problem.arms
    alive, (reward, cost) = np.ones((arms, trials), bool), np.zeros((2, arms, trials), f32)
    for _, pulls in jb.SuccessiveElimination().schedule(Task(arms, rounds)):
        for arm in range(arms):
            rows = np.flatnonzero(alive[arm])
            reward[arm, rows] += rng.binomial(pulls, problem.reward.mean[arm], len(rows))
            cost[arm, rows] += rng.binomial(pulls, problem.cost.mean[arm], len(rows))
        alive[best(np.where(alive, -ratio(reward, cost), np.nan_to_num(f32(-np.inf))).T, rng), np.arange(trials)] = (
            False
        )
    return alive.argmax(0)
