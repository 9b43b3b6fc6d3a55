import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxbandit.kernels import choose, over_arms
from tests.helpers import assert_frequencies
from tests.oracle import bits_of

best = jax.jit(choose.best)


@pytest.mark.parametrize("arms", [2, 13, 33, 200])
def test_tied_arms_are_equally_likely_wherever_they_stand(arms):
    tied = np.random.default_rng(arms).random(arms) < 0.4
    tied[[0, -1]] = True
    score = jnp.broadcast_to(jnp.where(tied, -1.0, -2.0)[:, None], (arms, 20_000))
    assert_frequencies(np.bincount(best(score, bits_of(0, 20_000)), minlength=arms), tied / tied.sum())


@pytest.mark.parametrize(
    ("scores", "winners"),
    [
        ([1 / 3, np.nextafter(np.float32(1 / 3), 0), 0.33333], {0, 1}),
        ([np.inf, 1e38, np.inf], {0, 2}),
        ([-np.inf] * 3, {0, 1, 2}),
        ([0.0, -0.0, -1e-30], {0, 1}),
        ([1, np.nan, 2], {choose.NO_ARM}),
    ],
)
def test_what_counts_as_a_tie(scores, winners):
    assert set(best(jnp.tile(jnp.array(scores, "float32")[:, None], 200), bits_of(0, 200)).tolist()) == winners


@pytest.mark.parametrize("arms", [12, 13, 65, 97, 1000])
def test_highest_sees_every_arm(arms):
    assert (jax.jit(over_arms.max)(jnp.eye(arms, dtype=int)) == 1).all()


def test_every_order_of_four_arms_is_equally_likely():
    _, counts = np.unique(choose.random_order(4, bits_of(1, 50_000)), axis=1, return_counts=True)
    assert_frequencies(counts, np.full(24, 1 / 24))
