"""`simulate`: every trial's outcome, as JAX arrays."""

from functools import partial
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit import checks
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.problems.problem import Problem, check_problem
from jaxbandit.runtime.jobs import Job, check_horizons, check_mechanism, check_top, make_jobs
from jaxbandit.runtime.programs import calling, compiled, trial_words
from jaxbandit.runtime.tiling import cores, local_devices, must_listen, tiling
from jaxbandit.scan.runs import Runs

_WORTH_SHARING = 2e7  # in `Job.work`'s units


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
    # Under a user's jit even a sum of constants is traced. Outside one, NumPy arranges the outputs without compiling.
    traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((mechanism, seed, jnp.add(0, 0))))
    xp: Any = jnp if traced else np
    parts: dict[int, list[Runs]] = {n: [] for n in horizons}
    for job in make_jobs(problem, mechanism, kind, horizons, check_top(top, [mechanism])):
        runs = jax.tree.map(partial(_trials_first, xp, trials), *_run(job, seed, trials, traced))
        for h, n in enumerate(job.horizons):
            parts[n].append(jax.tree.map(itemgetter((slice(None), h)), runs))
    by_horizon = [jax.tree.map(lambda *x: xp.concatenate(x) if len(x) > 1 else x[0], *parts[n]) for n in horizons]
    axes = slice(None) if mechanism.swept else 0, slice(None) if checks.is_list(rounds) or checks.is_list(budget) else 0
    return jax.device_put(jax.tree.map(lambda *x: (xp.stack(x, 1) if len(x) > 1 else x[0][:, None])[axes], *by_horizon))


def _seed(seed: Any) -> Any:
    if not isinstance(seed, jax.core.Tracer):
        return np.uint32(checks.whole("seed", seed, 0, checks.MAX_SEED))
    if seed.shape or not jnp.issubdtype(seed.dtype, jnp.integer):
        raise TypeError(f"a traced seed must be one integer, not {seed.dtype} of shape {seed.shape}")
    return seed.astype(jnp.uint32)


def _run(job: Job, seed: Any, trials: int, traced: bool) -> list[Runs]:
    """The outputs of one chunk for each core, or of a single one under a user's transformation."""
    program, device = job.program(), local_devices()[0]
    shares = 1 if traced or device.platform != "cpu" or trials * job.work < _WORTH_SHARING else min(cores(), trials)
    tiles, width = tiling(job, device.platform, -(-trials // shares))
    if traced:
        return [compiled(None)(program, seed, trial_words(0), None, tiles=tiles, width=width)]
    program, listen = jax.device_put(program, device), must_listen(job, device.platform, tiles * width)
    with calling(device.platform, seed, shares) as (pool, call):
        return list(pool.map(lambda first: call(program, first, tiles, width, listen), range(0, trials, tiles * width)))


def _trials_first(xp: Any, trials: int, *chunks: Any) -> Any:
    """From chunks [tiles, V, H, ..., T] to [V, H, trials, ...]."""
    joined = xp.concatenate([xp.moveaxis(chunk, (0, -1), (2, 3)) for chunk in chunks], 2)
    return joined.reshape(*joined.shape[:2], -1, *joined.shape[4:])[:, :, :trials]
