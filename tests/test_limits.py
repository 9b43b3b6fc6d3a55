"""Each stated limit is accepted, and the next value refused before anything compiles."""

import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit.estimate.study import plan_study
from jaxbandit.runtime.settings import Settings
from tests.helpers import compilations

TWO = jb.Problem(jb.Bernoulli([0.5, 0.4]), jb.Constant([0.5, 1]))


def log_of(rows):
    return pd.DataFrame({"arm": pd.Categorical.from_codes(np.arange(rows) % 2, ["a", "b"]), "reward": np.ones(rows)})


@pytest.mark.parametrize(
    ("limit", "attempt"),
    [
        (10_000, lambda n: jb.Problem(jb.Bernoulli(np.full(n, 0.5)))),
        (10_000, lambda n: jb.Problem.from_samples(np.arange(n), np.ones(n))),
        (10**9, lambda n: plan_study(TWO, jb.RCB(), n, None)),
        (10**9, lambda n: plan_study(TWO, jb.MUCB(), None, n / 2)),
        (10**12, lambda n: Settings.checked(n, 0)),
        (2**32 - 1, lambda n: Settings.checked(1, n)),
        (100_000, lambda n: plan_study(TWO, jb.MUCB(alpha=np.arange(1, 11)), np.arange(-(-n // 10)) + 2, None)),
        (10**7, lambda n: jb.read_log(log_of(n), arm="arm", reward="reward")),
    ],
    ids=["arms", "logged arms", "rounds", "budget", "trials", "seed", "rows", "logged rows"],
)
def test_the_limit_is_accepted_and_one_more_refused(limit, attempt):
    with compilations(or_traces=False) as seen:
        attempt(limit)
        with pytest.raises(ValueError, match=f"{limit:,}"):
            attempt(limit + 1)
    assert not seen


@pytest.mark.parametrize("mechanism", [jb.Uniform(), jb.TopTwo()], ids=repr)
def test_counts_are_exact_and_sums_right_at_four_hundred_million_rounds(mechanism):
    """Each arm has one value, but it is sampled as a random law."""
    law, rounds = jb.Discrete([0.1, 0.7], np.eye(2)), 4 * 10**8 + 1
    runs = jb.simulate(jb.Problem(law, law), mechanism, rounds=rounds, trials=16)
    pulls = np.asarray(runs.pulls, np.int64)
    assert (pulls.sum(1) == rounds).all()
    np.testing.assert_allclose([runs.reward_sum, runs.cost_sum], [pulls * [0.1, 0.7]] * 2, rtol=1e-6)
