import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxbandit.kernels import ranks
from tests.helpers import assert_frequencies
from tests.oracle import bits_of

several = jax.jit(ranks.top_k_mask)


@pytest.mark.parametrize("count", [5, 12, 13, 30])
def test_several_takes_the_highest_and_a_fair_share_of_those_that_tie(count):
    rng, trials = np.random.default_rng(count), 8000
    third = np.float32(1 / 3)
    score = rng.permutation(
        [np.inf, 2, 2, *[third] * 20, *[np.nextafter(third, 0)] * 20, *[0.3, 0, -np.inf] * 9, 9, third]
    )
    among, tied = np.arange(len(score)) != score.tolist().index(9), abs(score - third) < 1e-6
    found = several(
        jnp.tile(score.astype("f")[:, None], trials), count, bits_of(0, trials), np.tile(among[:, None], trials)
    )
    found = np.asarray(found)
    assert (found.sum(0) == count).all() and ((among & (score > 1))[~tied] == found[~tied].T).all()
    # Each set is as likely as the next, so every pattern over four of the tied arms has a known chance.
    ones, n, k = np.bitwise_count(np.arange(16)).astype(int), tied.sum(), count - 3
    chances = [np.prod([*(k - np.arange(j)), *(n - k - np.arange(4 - j))]) / np.prod(n - np.arange(4)) for j in ones]
    assert_frequencies(np.bincount(2 ** np.arange(4) @ found[tied][[0, 1, 20, -1]], minlength=16), np.abs(chances))


def test_ranked_is_the_sorted_score():
    score = np.random.default_rng(0).choice([-np.inf, -2.5, -1e-30, 0, 0.1, 0.2, 7, np.inf], (27, 50)).astype("f")
    for rank in (1, 2, 14, 27):
        np.testing.assert_array_equal(jax.jit(ranks.ranked)(score, rank), np.sort(score, 0)[-rank])
