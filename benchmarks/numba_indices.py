"""The ln t indices for the Numba baselines, in float32 and with no branch, so that LLVM vectorises them across arms.

Each reads one arm's cached mean reward r, mean cost c, 1/√n and ln n; then the round's level, and the policy's floor.
"""

import numpy as np

import jaxbandit as jb
from benchmarks.numba_draws import inlined

f32 = np.float32
INFINITE = f32(1e30)  # Fast arithmetic may assume that nothing is truly infinite.
_ZERO, _HALF, _ONE = f32(0), f32(0.5), f32(1)


@inlined
def _over(above, below):
    return above / below if below > _ZERO else INFINITE


@inlined
def _i_ucb(r, c, root, log_n, level, floor):
    return _over(r + level * root * c, c)


@inlined
def _c_ucb(r, c, root, log_n, level, floor):
    return _over(r + level * root, c)


@inlined
def _m_ucb(r, c, root, log_n, level, floor):
    return _over(min(r + level * root, _ONE), c - level * root)


@inlined
def _budget_ucb(r, c, root, log_n, level, floor):
    e = level * root
    low = max(c - e, floor)
    return _over((r + e) * low + e * min(r + e, _ONE), c * low)


@inlined
def _ucb_bv1(r, c, root, log_n, level, floor):
    e = level * root
    low = max(floor - e, _ZERO) * floor
    return _over(r * low + (floor + _ONE) * e * c, c * low)


@inlined
def _ucb_sc(r, c, root, log_n, level, floor):
    a = max(level - log_n, _ZERO) * root * root * _HALF
    slope = np.sqrt(a * max(r * r + c * c - a, _ZERO))
    # This is (r + g·c)/(c − g·r) with the root cleared from its denominator.
    return _over(r * c + slope, c * c - a)


@inlined
def _omega_ucb(r, c, root, log_n, level, floor):
    half = level * root * root
    reward = r + half + np.sqrt(half * ((r + r) * (_ONE - r) + half))
    cost = c + half + np.sqrt(half * ((c + c) * (_ONE - c) + half))
    return _over(reward * cost, (_ONE + half + half) * c * c)


def _radii(policy, t):
    return policy.alpha * np.sqrt(np.log(t - 1))


INDICES = {
    jb.IUCB: (_i_ucb, _radii),
    jb.CUCB: (_c_ucb, _radii),
    jb.MUCB: (_m_ucb, _radii),
    jb.BudgetUCB: (_budget_ucb, _radii),
    jb.FractionalKUBE: (_c_ucb, lambda policy, t: np.sqrt(2 * np.log(t))),
    jb.UCBBV1: (_ucb_bv1, lambda policy, t: np.sqrt(np.log(t - 1))),
    jb.UCBSC: (_ucb_sc, lambda policy, t: np.log(t - 1)),
    jb.OmegaUCB: (_omega_ucb, lambda policy, t: policy.rho * np.log(t)),
}
"""For each policy, its index and a function from rounds to their levels."""
