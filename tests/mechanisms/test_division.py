"""Equal ratios tie in a local index even where division is approximate, as it is on a GPU."""

from contextlib import contextmanager
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.interpreters.mlir import _lowerings, _platform_specific_lowerings
from jax.interpreters import mlir

import jaxbandit as jb
from jaxbandit.kernels.forms import gpu_form
from jaxbandit.mechanisms.division import rounded_divide
from jaxbandit.mechanisms.index import checked_index, safe_divide


@contextmanager
def rough_division():
    """On the CPU, each finite float32 quotient is now out by up to two ulps, as its denominator decides."""

    def spoil(quotient, bottom):
        ulps = lax.rem(lax.bitcast_convert_type(bottom, jnp.int32) & 2**31 - 1, jnp.int32(5)) - 2
        spoilt = lax.bitcast_convert_type(lax.bitcast_convert_type(quotient, jnp.int32) + ulps, jnp.float32)
        return jnp.where(jnp.isfinite(quotient) & (quotient != 0), spoilt, quotient)

    def lower(context, top, bottom):
        usual = _lowerings[lax.div_p].rule(context, top, bottom)
        if context.avals_out[0].dtype != jnp.float32:
            return usual
        both = context.replace(avals_in=[*context.avals_out, context.avals_in[1]])
        return mlir.lower_fun(spoil, multiple_results=False)(both, *usual, bottom)

    with mock.patch.dict(_platform_specific_lowerings["cpu"]):
        mlir.register_lowering(lax.div_p, lower, platform="cpu")
        yield


def test_division_is_correctly_rounded_whatever_the_numbers():
    random = np.random.default_rng(0)
    special = np.float32([0, -0.0, 1, -1, 3, 1 - 2**-24, 2 - 2**-23, 1e37, 2e-38, np.inf, -np.inf, np.nan])
    any_bits, whole = random.integers(2**32, size=(2, 10**5), dtype=np.uint32), random.integers(1, 5000, (2, 10**5))
    pairs = np.c_[np.reshape(np.meshgrid(special, special), (2, -1)), any_bits.view(np.float32), np.float32(whole)]
    with np.errstate(all="ignore"):
        exact = pairs[0] / pairs[1]
        # The CPU flushes subnormal numbers to zero.
        kept = ~((abs(np.r_[pairs, [exact]]) < 2**-126) & (np.r_[pairs, [exact]] != 0)).any(0)
    with rough_division():
        rough, rounded = jax.jit(lambda top, bottom: (top / bottom, rounded_divide(top, bottom)))(*pairs[:, kept])
    assert (rough != exact[kept]).mean() > 0.5
    np.testing.assert_array_equal(rounded, exact[kept])


def in_a_loop(stats):
    return lax.fori_loop(0, 2, lambda _, total: total + stats.reward_sum / stats.cost_sum, 0 * stats.pulls)


RATIOS = {
    "sums": lambda stats: stats.reward_sum / stats.cost_sum,
    "ratio": lambda stats: stats.ratio,
    "log ratio": lambda stats: stats.log_ratio,
    "one mean": lambda stats: stats.reward_mean,
    "two means": lambda stats: safe_divide(stats.reward_mean, stats.cost_mean),
    "jit": lambda stats: jax.nn.relu(jax.jit(jax.jit(safe_divide))(stats.reward_sum, stats.cost_sum)),
    "cond": lambda stats: lax.cond(stats.pulls.min() > 0, lambda: stats.ratio, lambda: stats.pulls),
    "loop": in_a_loop,
}


def local(formula):
    class Own(jb.RCB):
        def index(self, stats):
            return formula(stats)

    return Own(alpha=1)


@pytest.mark.parametrize("name", RATIOS)
def test_equal_ratios_have_one_index_in_the_gpus_form(name):
    def index(reward, cost, pulls, on_gpu):
        with gpu_form(on_gpu):
            stats = jb.Stats(pulls, reward, cost, reward / pulls, cost / pulls, True, True)
            return checked_index(local(RATIOS[name]), stats)

    times = np.arange(1, 200, dtype=np.float32)[:, None]
    sums = 3 * times, 7 * times, times * (11 if name == "one mean" else 7 + times % 5)
    with rough_division():
        rough, rounded = jax.jit(lambda *sums: (index(*sums, False), index(*sums, True)))(*sums)
    assert len(np.unique(rounded)) == 1 < len(np.unique(rough))
    np.testing.assert_allclose(rounded, rough, rtol=1e-5)


def test_a_greedy_index_makes_the_cpus_pulls_in_a_users_own_scan():
    def arms(on_gpu):
        def one_trial(trial):
            with gpu_form(on_gpu):
                return lax.scan(loop.step, loop.init(0, trial), length=20)[1].arm

        return jax.jit(jax.vmap(one_trial))(np.arange(100))

    greedy = local(lambda stats: (stats.reward_sum + 1) / (stats.cost_sum + 1))
    loop = jb.loop(jb.Problem(jb.Bernoulli([0.7] * 2), jb.Bernoulli([0.7] * 2)), greedy, rounds=20)
    expected = arms(on_gpu=False)
    with rough_division():
        np.testing.assert_array_equal(arms(on_gpu=True), expected)
