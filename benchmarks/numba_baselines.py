"""A skilled user's scalar Numba loop for each trial on Bernoulli arms, with the trials spread over all cores.

One word gives a pull's reward and cost, by integer thresholds. Each trial's arms are shuffled once, so that taking the
last of equal indices favours none. The number of arms is compiled in, so that LLVM unrolls the loops over them.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numba
import numpy as np

import jaxbandit as jb
from benchmarks.numba_draws import below, gamma, inlined, u64, word
from benchmarks.numba_indices import INDICES, INFINITE, f32
from benchmarks.numpy_baselines import best, ratio, shuffled
from jaxbandit.runtime.devices import cores

# Threads that release the GIL are as fast as `prange`, and compile in a fraction of its time.
_compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")


@inlined
def _pull(state, arm, thresholds, sums):
    state, bits = word(state)
    sums[0, arm] += f32(1)
    sums[1, arm] += f32(bits >> u64(32) < thresholds[arm, 0])
    sums[2, arm] += f32(bits & u64(2**32 - 1) < thresholds[arm, 1])
    return state


@inlined
def _key(score, arm):
    """The bits of a score of at least 0, above the arm's number. LLVM vectorises a maximum, but not an arg max."""
    return np.int64(f32(score).view(np.int32)) << 32 | np.int64(arm)


@inlined
def _leader(keys, arms):
    top = 0
    for i in range(arms):
        top = max(top, keys[i])
    return u64(top & 2**32 - 1)


@cache
def _rcb(arms):
    @_compiled
    def loop(states, thresholds, found, rounds, alpha):
        keys = np.empty(arms, np.int64)
        for trial, state in enumerate(states):
            own, sums = thresholds[trial], np.zeros((3, arms), f32)
            for i in range(arms):
                keys[i] = _key(2 * INFINITE, i)
            for _ in range(rounds):
                arm = _leader(keys, arms)
                state = _pull(state, arm, own, sums)
                radius = np.sqrt(alpha * sums[0, arm])
                low = sums[2, arm] - radius
                keys[arm] = _key((sums[1, arm] + radius) / low if low > 0 else INFINITE / sums[0, arm], arm)
            found[trial] = sums

    return loop


@cache
def _index_policy(arms, index):
    @_compiled
    def loop(states, thresholds, found, levels, roots, logs, floor):
        r, c, root = np.empty(arms, f32), np.empty(arms, f32), np.empty(arms, f32)
        log_n, indices, tied = np.empty(arms, f32), np.empty(arms, f32), np.empty(arms, u64)
        for trial, state in enumerate(states):
            own, sums = thresholds[trial], np.zeros((3, arms), f32)
            for made, level in enumerate(levels):
                arm = u64(made)
                if made >= arms:
                    top = 0
                    for i in range(arms):
                        indices[i] = index(r[i], c[i], root[i], log_n[i], level, floor)
                        top = max(top, _key(indices[i], i))
                    arm = u64(top & 2**32 - 1)
                    if indices[arm] == INFINITE:
                        # These ties last long, so they are broken afresh.
                        count = u64(0)
                        for i in range(arms):
                            tied[count] = i
                            count += u64(indices[i] == INFINITE)
                        state, place = below(state, count)
                        arm = tied[place]
                before = np.uint32(sums[0, arm])
                state = _pull(state, arm, own, sums)
                r[arm], c[arm] = sums[1, arm] / sums[0, arm], sums[2, arm] / sums[0, arm]
                root[arm], log_n[arm] = roots[before], logs[before]
            found[trial] = sums

    return loop


@_compiled
def _thompson(states, thresholds, found, rounds):
    arms = found.shape[2]
    keys = np.empty(arms, np.int64)
    for trial, state in enumerate(states):
        own, sums = thresholds[trial], np.zeros((3, arms), f32)
        for _ in range(rounds):
            for i in range(arms):
                state, paid = gamma(state, 1.0 + sums[1, i])
                state, unpaid = gamma(state, 1.0 + sums[0, i] - sums[1, i])
                state, charged = gamma(state, 1.0 + sums[2, i])
                state, free = gamma(state, 1.0 + sums[0, i] - sums[2, i])
                keys[i] = _key(paid * (charged + free) / (charged * (paid + unpaid)), i)
            state = _pull(state, _leader(keys, arms), own, sums)
        found[trial] = sums


def _loop_and_settings(mechanism, arms, rounds):
    if isinstance(mechanism, jb.RCB):
        return _rcb(arms), rounds, f32(mechanism.alpha)
    if isinstance(mechanism, jb.BudgetedThompson):
        return _thompson, rounds
    (index, levels_at), counts = INDICES[type(mechanism)], np.arange(1, rounds + 1)
    tables = np.array([levels_at(mechanism, counts.clip(2)), counts**-0.5, np.log(counts)], f32)
    return _index_policy(arms, index), *tables, f32(getattr(mechanism, "min_cost", 0))


def _simulate(problem, mechanism, rounds, trials, rng):
    """Each trial's order of the arms [trials, K], and in that order their pulls, rewards and costs [trials, 3, K]."""
    arms = problem.arms
    loop, *settings = _loop_and_settings(mechanism.prepare(problem, jb.Task(arms, rounds)), arms, rounds)
    arm_at, states = shuffled(arms, trials, rng), rng.integers(2**64, size=trials, dtype=u64)
    thresholds = (np.c_[problem.reward.mean, problem.cost.mean] * 2**32).astype(u64)[arm_at]
    found = np.empty((trials, 3, arms), f32)
    parts = zip(*(np.array_split(each, cores()) for each in (states, thresholds, found)), strict=True)
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(lambda part: loop(*part, *settings), parts))
    return arm_at, found


def choices(problem, mechanism, rounds, trials, seed):
    """The arm that each trial names."""
    arm_at, sums = _simulate(problem, mechanism, rounds, trials, rng := np.random.default_rng(seed))
    return arm_at[np.arange(trials), best(ratio(sums[:, 1], sums[:, 2]), rng)]


def regrets(problem, mechanism, rounds, trials, seed):
    """Each trial's regret."""
    arm_at, sums = _simulate(problem, mechanism, rounds, trials, np.random.default_rng(seed))
    return (sums[:, 0] * problem.shortfalls[arm_at]).sum(1)
