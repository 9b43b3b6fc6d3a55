"""The obvious JAX program: `vmap` of a `scan` over one trial, with `jax.random` and `.at[arm].add`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit.problems.hardness import hardness


@partial(jax.jit, static_argnames="rounds")
def _rcb(means, alpha, keys, rounds):
    arms = means.shape[1]

    def trial(key):
        shuffle, key = jax.random.split(key)
        arm_at = jax.random.permutation(shuffle, arms)

        def step(sums, t):
            pulls, reward, cost = sums
            radius = jnp.sqrt(alpha * pulls)
            at = jnp.where(cost > radius, (reward + radius) / (cost - radius), 1e30 / (pulls + 0.5)).argmax()
            drawn = jax.random.bernoulli(jax.random.fold_in(key, t), means[:, arm_at[at]])
            return (pulls.at[at].add(1), reward.at[at].add(drawn[0]), cost.at[at].add(drawn[1])), None

        _, reward, cost = jax.lax.scan(step, (jnp.zeros(arms),) * 3, jnp.arange(rounds))[0]
        return arm_at[(reward / (cost + 1e-12)).argmax()]

    return jax.vmap(trial)(keys)


def choices(problem, mechanism, rounds, trials, seed):
    """RCB on Bernoulli arms."""
    alpha = mechanism.eta * rounds / hardness(problem).h1
    means, keys = jnp.array([problem.reward.mean, problem.cost.mean]), jax.random.split(jax.random.key(seed), trials)
    return np.asarray(_rcb(means, alpha, keys, rounds))
