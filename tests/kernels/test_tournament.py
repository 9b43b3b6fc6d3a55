import jax
import numpy as np
import pytest

from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.tournament import Tournament
from tests.oracle import bits_of


@pytest.mark.parametrize("arms", [50, 51, 3301])
def test_the_leader_is_the_highest_key_and_of_those_the_first_in_order(arms):
    rng, trials = np.random.default_rng(arms), np.arange(8)
    keys = rng.choice([over_arms.LEAST, -3, 0, 5], (arms, 8), p=[1 - 30 / arms, *[10 / arms] * 3]).astype(np.int32)
    order = np.asarray(choose.random_order(arms, bits_of(0, 8)))
    tournament, replay, leader = (
        jax.jit(Tournament.of)(keys, order),
        jax.jit(Tournament.replay),
        jax.jit(Tournament.leader),
    )
    for _ in range(200):
        arm = np.lexsort((order, keys), 0)[-1]
        np.testing.assert_array_equal(leader(tournament), order[arm, trials])
        keys[arm, trials] = rng.choice([over_arms.LEAST, over_arms.LEAST, -3, 5, over_arms.MOST], 8)
        tournament = replay(tournament, keys[arm, trials], order[arm, trials])
