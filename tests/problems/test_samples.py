import jax
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.problems.laws.sampled import SampledSampler
from tests.helpers import assert_frequencies


def test_a_pull_is_one_whole_row_of_its_arm_in_the_users_units():
    problem = jb.Problem.from_samples(["007", 7, "007", "NA", "007"], [10, 2, 0, 3, 30], [1, 2, 0, 6, 3])
    assert problem.names == ("007", "7", "NA") and problem.ratios.tolist() == pytest.approx([10, 1, 0.5])
    runs = jax.device_get(jb.simulate(problem, jb.Uniform(), rounds=3, trials=30_000))
    np.testing.assert_allclose(runs.reward_sum, runs.cost_sum * [10, 1, 0.5], rtol=1e-6)
    assert_frequencies(np.unique(runs.cost_sum[:, 0], return_counts=True)[1], [1 / 3] * 3)


@pytest.mark.parametrize("count", [1, 3, 65_537, 10**7])
def test_a_word_picks_its_share_of_the_rows(count):
    words = np.r_[0, 2**32 - 1, np.random.default_rng(0).integers(0, 2**32, 1000)].astype(np.uint64)
    rows = jax.device_put(
        SampledSampler(np.arange(count, dtype=np.float32), np.zeros(1, np.int32), np.array([count], np.uint32))
    )
    np.testing.assert_array_equal(
        jax.jit(rows.draw)(words.astype(np.uint32), np.zeros(1002, np.int32)), words * count >> 32
    )


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ((["a", "b"], [1, 2], [1]), "arm has 2 rows but cost has 1"),
        ((["a", "b"], [1, -2], [1, 1]), "-2.0 for row 1"),
        ((["a", None], [1, 2], [1, 1]), "row 1 has no arm"),
        ((["a", "organic"], [1, 2], [1, 0]), "arm organic never costs"),
    ],
)
def test_bad_rows_are_named(columns, words):
    with pytest.raises(ValueError, match=words):
        jb.Problem.from_samples(*columns)


def test_a_bernoulli_pair_has_its_means_and_its_correlation():
    problem = jb.Problem(jb.BernoulliPair([0.5, 0.2], [0.4, 0.5], correlation=[0.8, -0.5]))
    runs = jax.device_get(jb.simulate(problem, jb.Uniform(), rounds=2, trials=100_000))
    for arm, (p, q, rho) in enumerate([(0.5, 0.4, 0.8), (0.2, 0.5, -0.5)]):
        both = p * q + rho * (p * (1 - p) * q * (1 - q)) ** 0.5
        counts = np.bincount((2 * runs.reward_sum + runs.cost_sum)[:, arm].astype(int), minlength=4)
        assert_frequencies(counts, np.round([1 - p - q + both, q - both, p - both, both], 12))
    with pytest.raises(ValueError, match=r"arm 1's means allow a correlation from -0\.500 to 0\.500"):
        jb.BernoulliPair([0.5, 0.2], [0.4, 0.5], correlation=0.6)
