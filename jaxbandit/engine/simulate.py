"""`simulate`: every trial's outcome, as JAX arrays."""

from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit import checks
from jaxbandit.engine.chunk import compiled, tiling, trial_words
from jaxbandit.engine.jobs import Job, check_horizons, check_mechanism, check_top, make_jobs
from jaxbandit.engine.tile import Runs
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.problem import Problem, check_problem


def simulate(
    problem: Problem,
    mechanism: Mechanism,
    *,
    rounds: Any = None,
    budget: Any = None,
    trials: int = 1024,
    seed: Any = 0,
    top: int | None = None,
) -> Runs:
    """Run `trials` trials, to `rounds` or to `budget`, and return how each ended. These are what the estimators count.

    It works inside `jax.jit` and `jax.vmap`: `seed` and real hyperparameters may be traced. A swept mechanism adds
    a leading axis, and a list of horizons adds one after that.

    >>> import jaxbandit as jb
    >>> runs = simulate(jb.catalog.xia2016(), jb.RCB(eta=[4, 16]), rounds=500, trials=100)
    >>> runs.choice.shape, runs.pulls.shape
    ((2, 100), (2, 100, 10))
    """
    problem, mechanism = check_problem(problem), check_mechanism(mechanism)
    kind, horizons = check_horizons(rounds, budget)
    trials = checks.whole("trials", trials, 1, checks.MAX_TRIALS)
    if (size := trials * problem.arms * len(mechanism.grid()) * len(horizons)) > checks.MAX_SIMULATED:
        raise ValueError(
            f"simulate would return {size:,} values of trials x arms, and its limit is {checks.MAX_SIMULATED:,}; "
            "use fewer trials, or an estimator such as jb.error_probability, whose memory does not grow"
        )
    seed = _seed(seed)
    parts: dict[int, list[Runs]] = {n: [] for n in horizons}
    for job in make_jobs(problem, mechanism, kind, horizons, check_top(top, [mechanism])):
        runs = _run(job, seed, trials)
        for h, n in enumerate(job.horizons):
            parts[n].append(jax.tree.map(itemgetter((slice(None), h)), runs))
    by_horizon = [jax.tree.map(lambda *x: jnp.concatenate(x), *parts[n]) for n in horizons]
    axes = slice(None) if mechanism.swept else 0, slice(None) if checks.is_list(rounds) or checks.is_list(budget) else 0
    return jax.tree.map(lambda *x: jnp.stack(x, 1)[axes], *by_horizon)


def _seed(seed: Any) -> Any:
    if not isinstance(seed, jax.core.Tracer):
        return np.uint32(checks.whole("seed", seed, 0, checks.MAX_SEED))
    if seed.shape or not jnp.issubdtype(seed.dtype, jnp.integer):
        raise TypeError(f"a traced seed must be one integer, not {seed.dtype} of shape {seed.shape}")
    return seed.astype(jnp.uint32)


def _run(job: Job, seed: Any, trials: int) -> Runs:
    """Outputs [V, H, trials, ...]."""
    program, platform = job.program(), jax.default_backend()
    tiles, width = tiling(job, platform, trials)
    # Under a user's jit even a sum of constants is traced.
    traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((program, seed, jnp.add(0, 0))))
    run = compiled(None if traced else platform)
    runs = run(program, seed, trial_words(0), None, tiles=tiles, width=width)
    by_trial = jax.tree.map(lambda x: jnp.moveaxis(x, (0, -1), (2, 3)), runs)
    return jax.tree.map(lambda x: x.reshape(*x.shape[:2], -1, *x.shape[4:])[:, :, :trials], by_trial)
