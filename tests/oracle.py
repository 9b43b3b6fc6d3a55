"""The paper's algorithms as plain float64 loops over one trial. They share only the samples with the loop.

Each returns the pulls of each arm and the arms that it may name. Where the outcome hangs on a tie that the loop
breaks with its own bits, or on a difference too small for float32, it raises `TooClose`.
"""

import math
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np

import jaxbandit as jb
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.choose import random_order
from jaxbandit.scan.environment import Environment
from jaxbandit.scan.streams import INIT


class TooClose(Exception):
    pass


def bits_of(seed, trials):
    return Bits(jnp.uint32(seed), jnp.zeros(trials, jnp.uint32), jnp.arange(trials, dtype=jnp.uint32))


@jax.jit
def _draw(arms, bits, pulls):
    start, arm = arms.unpulled(bits), jnp.arange(arms.arms)[:, None]
    return jax.vmap(lambda n: arms.draw(start._replace(pulls=start.pulls + n), bits, arm, 1)[0])(pulls)


def samples(problem, seed, trials, pulls):
    """[trial, arm, pull, reward or cost], in scaled units."""
    return np.array(_draw(Environment.of(problem), bits_of(seed, trials), jnp.arange(pulls)), float).T


def tie_orders(problem, seed, trials):
    return np.asarray(random_order(problem.arms, bits_of(seed, trials).on(INIT))).T


def ratio(reward, cost):
    return 0.0 if reward == 0 else math.inf if cost == 0 else reward / cost


def near(a, b):
    return a == b or math.isclose(a, b, rel_tol=1e-5)


def best_ratios(draws, pulls):
    ratios = [ratio(*draws[arm, :n].sum(0)) for arm, n in enumerate(pulls)]
    return {arm for arm, value in enumerate(ratios) if near(value, max(ratios))}


def uniform(draws, rounds):
    pulls = [0] * len(draws)
    for t in range(1, rounds + 1):
        pulls[t % len(draws)] += 1
    return pulls, best_ratios(draws, pulls)


def elimination(draws, rounds):
    arms = len(draws)
    harmonic = Fraction(1, 2) + sum(Fraction(1, i) for i in range(2, arms + 1))
    alive, pulls = set(range(arms)), [0] * arms
    for k in range(1, arms):
        for arm in alive:
            pulls[arm] = math.ceil(Fraction(rounds - arms, arms + 1 - k) / harmonic)
        (lowest, worst), (second, _), *_ = sorted((ratio(*draws[arm, : pulls[arm]].sum(0)), arm) for arm in alive)
        if near(lowest, second):
            raise TooClose
        alive.remove(worst)
    return pulls, alive


def rcb(draws, rounds, alpha, problem, order):
    arms, pulls, totals = range(len(draws)), [1] * len(draws), draws.cumsum(1)
    random = [not isinstance(law, jb.Constant) for law in (problem.reward, problem.cost)]
    for _ in range(rounds - len(draws)):
        states = [(pulls[arm], *totals[arm, pulls[arm] - 1]) for arm in arms]
        upper = [reward / n + random[0] * math.sqrt(alpha / n) for n, reward, _ in states]
        lower = [cost / n - random[1] * math.sqrt(alpha / n) for n, _, cost in states]
        if any(0 < abs(bound) < 1e-5 for bound in lower):
            raise TooClose
        if unsure := [arm for arm in arms if lower[arm] <= 0]:
            chosen = max(unsure, key=lambda arm: (-pulls[arm], order[arm]))
        else:
            index = [upper[arm] / lower[arm] for arm in arms]
            chosen = max(arms, key=lambda arm: (index[arm], order[arm]))
            if any(near(index[arm], index[chosen]) and index[arm] and states[arm] != states[chosen] for arm in arms):
                raise TooClose
        pulls[chosen] += 1
    return pulls, best_ratios(draws, pulls)


def assert_agrees(runs, problem, seed, one_trial, at_least):
    """`one_trial(draws, trial)` against `runs`, on the share `at_least` of the trials or more."""
    runs = jax.device_get(runs)
    draws, compared = samples(problem, seed, len(runs.choice), 2 ** int(runs.pulls.sum(1).max()).bit_length()), 0
    for trial, own in enumerate(draws):
        try:
            pulls, choices = one_trial(own, trial)
        except TooClose:
            continue
        compared += 1
        assert runs.ok[trial]
        assert runs.pulls[trial].tolist() == pulls
        assert runs.choice[trial] in choices
        sums = np.array([own[arm, :n].sum(0) for arm, n in enumerate(pulls)])
        np.testing.assert_allclose(runs.reward_sum[trial], sums[:, 0] * problem.reward.scale, rtol=1e-6)
        np.testing.assert_allclose(runs.cost_sum[trial], sums[:, 1] * problem.cost.scale, rtol=1e-6)
    assert compared >= at_least * len(draws)
    return compared
