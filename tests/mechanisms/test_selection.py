"""Halving, accepts and rejects, adaptive RCB, top-two, Auto and RatioUCB."""

import itertools
import math
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxbandit as jb
from tests import oracle
from tests import oracle_selection as plain
from tests.helpers import assert_same_means, reference_problem, slow

BETA = reference_problem("dear-best", "beta", "beta")


@pytest.mark.parametrize(
    ("mechanism", "reference", "horizons"),
    [
        (jb.SequentialHalving(), plain.halving, [18, 400]),
        (jb.SequentialHalving(reuse=False), plain.halving, [400]),
        (jb.SuccessiveAcceptsRejects(top=3), plain.accepts_rejects, [7, 400]),
        (jb.AdaptiveRCB(), plain.adaptive_rcb, [401]),
        (jb.TopTwo(batches=5), plain.top_two, [100, 601]),
        (jb.Auto(), plain.auto, [30, 2001]),
        (jb.RatioUCB(), plain.ratio_ucb, [100]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_each_equals_its_scalar_reference(mechanism, reference, horizons):
    orders = oracle.tie_orders(BETA, 0, 32)
    for rounds in horizons:
        runs = jax.device_get(jb.simulate(BETA, mechanism, rounds=rounds, trials=32))
        found = [(n.tolist(), set(np.flatnonzero(mask))) for n, mask in zip(runs.pulls, runs.chosen, strict=True)]

        def one_trial(draws, trial, rounds=rounds, found=found):
            own = SimpleNamespace(eta=4, order=orders[trial]) if reference is plain.adaptive_rcb else mechanism
            assert found[trial] in plain.outcomes(reference, draws, rounds, own)
            return found[trial]

        oracle.assert_agrees(runs, BETA, 0, one_trial, at_least=1)


@pytest.mark.parametrize("arms", sorted({2**k + d for k in range(1, 11) for d in (-1, 0, 1)} - {1}))
def test_halvings_schedule(arms):
    halving, phases = jb.SequentialHalving(), math.ceil(math.log2(arms))
    for rounds in (arms * phases, 10**6 + 1):
        schedule = halving.schedule(jb.Task(arms, rounds))
        alive = [count for count, _ in schedule] + [1]
        assert alive[0] == arms and len(schedule) == phases
        assert all(after == math.ceil(before / 2) for before, after in itertools.pairwise(alive))
        assert min(pulls for _, pulls in schedule) >= 1 and sum(map(math.prod, schedule)) <= rounds
    with pytest.raises(ValueError, match=f"at least {arms * phases} rounds"):
        jb.simulate(jb.catalog.random(arms), halving, rounds=arms * phases - 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mechanism", "horizon"), [(jb.Auto(), {"rounds": 600}), (jb.RatioUCB(), {"budget": 100})], ids=repr
)
def test_the_units_of_cost_do_not_matter(mechanism, horizon):
    def outcomes(unit, seed):
        cost = jb.Discrete([0, 0.3 * unit, unit], [[0.2, 0.5, 0.3], [0.1, 0.5, 0.4], [0.5, 0.2, 0.3]])
        scaled = {name: value * (unit if name == "budget" else 1) for name, value in horizon.items()}
        runs = jb.simulate(
            jb.Problem(jb.Bernoulli([0.5, 0.55, 0.3]), cost), mechanism, trials=8000, seed=seed, **scaled
        )
        return np.c_[runs.chosen, runs.pulls]

    assert_same_means(outcomes(1, 0), outcomes(0.001, 1))


@pytest.mark.parametrize("mechanism", [jb.Uniform(), slow(jb.SuccessiveAcceptsRejects())], ids=repr)
def test_any_wrong_set_is_an_error_and_either_of_two_tied_arms_completes_it(mechanism):
    problem, options = jb.Problem(jb.Bernoulli([0.5, 0.8, 0.3, 0.5])), {"rounds": 40, "trials": 1024, "top": 2}
    record = jb.error_probability(problem, mechanism, workers=1, **options).records[0]
    chosen = np.asarray(jax.device_get(jb.simulate(problem, mechanism, **options)).chosen)
    assert chosen.shape == (1024, 4) and (chosen.sum(1) == 2).all()
    assert 0 < record["error"] == np.mean(~chosen[:, 1] | chosen[:, 2])
    assert record["simple_regret"] == pytest.approx(1 - (chosen @ problem.ratios).mean() / 1.3)


@pytest.mark.parametrize(
    ("mechanism", "top", "words"),
    [
        (jb.RCB(), 2, "names one arm"),
        (jb.SuccessiveAcceptsRejects(top=2), 3, "one value for top"),
        (jb.Uniform(), 6, "from 1 to 5"),
    ],
)
def test_a_top_that_cannot_be_is_refused(mechanism, top, words):
    with pytest.raises(ValueError, match=words):
        jb.error_probability(BETA, mechanism, rounds=100, top=top)


def test_only_mechanisms_that_read_the_truth_are_oracles():
    mechanisms = [jb.RCB(), jb.UCBBV1(), jb.RCB(alpha=1), jb.UCBBV1(min_cost=0.1), jb.AdaptiveRCB(), jb.Auto()]
    assert [one.oracle for one in mechanisms] == [True, True, False, False, False, False]
