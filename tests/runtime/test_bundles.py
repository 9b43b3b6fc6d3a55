"""Problems of one shape share tiles when their trials are few, and that changes no trial."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import jax.numpy as jnp
import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.problems.laws.discrete import DiscreteSampler
from jaxbandit.pytree import pytree
from tests.helpers import as_on_a_gpu, compilations, slow, teams_of

ARMS = 4


@pytest.fixture(autouse=True)
def with_short_cuts(monkeypatch):
    monkeypatch.setattr("jaxbandit.runtime.small._SMALL", 0)


def family(kind, count=5):
    """Problems whose means, scales and sizes differ."""

    def one(rng):
        reward, cost = rng.uniform(0.2, 0.9, (2, ARMS))
        if kind == "log":
            arm = np.arange(rng.integers(20, 60)) % ARMS
            return jb.Problem.from_samples(arm, rng.exponential(reward[arm]), 0.1 + rng.exponential(cost[arm]))
        return {
            "bernoulli": lambda: jb.Problem(jb.Bernoulli(reward), jb.Bernoulli(cost)),
            "constant": lambda: jb.Problem(jb.Beta(1 + reward, 2 - reward), jb.Constant(3 * cost)),
            "discrete": lambda: jb.Problem(jb.Discrete([0, 1, 4], rng.dirichlet([2] * 3, ARMS)), jb.Bernoulli(cost)),
            "pair": lambda: jb.Problem(jb.BernoulliPair(reward, cost, correlation=0.1)),
        }[kind]()

    return {f"{kind} {seed}": one(np.random.default_rng(seed)) for seed in range(count)}


def team_sizes(*study, **options):
    return [len(team.groups) for team in teams_of(*study, **options)]


def assert_same_as_alone(estimator, problems, mechanisms, teams, **options):
    together = estimator(problems, mechanisms, workers=1, **options)
    assert team_sizes(estimator, problems, mechanisms, workers=1, **options) == teams
    for name, problem in problems.items():
        alone = estimator({name: problem}, mechanisms, workers=1, **options)
        assert together.where(problem=name).records == alone.records
        np.testing.assert_array_equal(together.where(problem=name).pulls, alone.pulls)


@pytest.mark.parametrize(
    ("kind", "mechanism", "horizon"),
    [
        ("bernoulli", jb.RCB(eta=[1, 16]), {"rounds": 300}),
        ("constant", jb.BudgetUCB(), {"budget": [40, 150]}),
        slow("discrete", jb.EpsilonFirst(), {"budget": 100}),
        slow("log", jb.Auto(), {"rounds": 300}),
        slow("log", jb.SuccessiveElimination(), {"budget": 150}),
        slow("pair", jb.BudgetedThompson(), {"rounds": 60}),
    ],
    ids=str,
)
def test_a_problem_gets_the_figures_that_it_gets_alone(kind, mechanism, horizon):
    assert_same_as_alone(jb.regret, family(kind), mechanism, [5], trials=3, **horizon)


def test_on_a_gpu_ten_thousand_trials_of_each_share_one_chunk():
    assert team_sizes(jb.regret, family("bernoulli", 20), jb.MUCB(), rounds=100) == [1] * 20
    with as_on_a_gpu():
        assert team_sizes(jb.regret, family("bernoulli", 20), jb.MUCB(), rounds=100) == [20]


def test_baselines_and_sets_of_arms_keep_to_their_own_problems():
    options = {"rounds": 60, "trials": 3, "top": 2, "baseline": jb.Uniform()}
    assert_same_as_alone(jb.error_probability, family("constant"), jb.SuccessiveAcceptsRejects(), [5], **options)


class Wary(jb.IndexMechanism):
    c: float = 1.0

    def prepare(self, problem, task):
        return Wary(c=1 + (problem.reward.mean[0] > 0.5))

    def index(self, stats):
        return stats.reward_mean + jnp.full(stats.pulls.shape, self.c.reshape(())) / stats.pulls


def test_a_users_hyperparameters_stay_scalars():
    problems = family("bernoulli", 6)
    lucky = sum(problem.reward.mean[0] > 0.5 for problem in problems.values())
    assert 1 < lucky < 5
    assert_same_as_alone(jb.regret, problems, Wary(), [lucky, 6 - lucky], rounds=40, trials=2)


def test_only_problems_of_one_shape_share():
    problems = family("bernoulli", 3) | family("discrete", 2)
    problems["other values"] = jb.Problem(jb.Discrete([0, 2, 4], [[0.2, 0.3, 0.5]] * ARMS), jb.Bernoulli([0.5] * ARMS))
    problems["other arms"] = jb.catalog.random(ARMS + 1)
    sizes = team_sizes(jb.regret, problems, [jb.MUCB(), jb.SuccessiveElimination()], rounds=1000, trials=2, workers=1)
    # Elimination draws its sums from tables that are each for one problem.
    assert sorted(sizes) == [1] * 9 + [2, 3]


def test_a_subclass_of_a_sampler_does_not_inherit_the_right_to_share():
    @pytree
    class Prized(DiscreteSampler):
        prizes: object = None

    class Lottery(jb.Discrete):
        def build_sampler(self):
            return Prized(**vars(super().build_sampler()), prizes=self.mean)

    problems = {str(p): jb.Problem(Lottery([0, 1], [[p, 1 - p], [0.5, 0.5]])) for p in (0.1, 0.2)}
    assert team_sizes(jb.regret, problems, jb.MUCB(), rounds=9, trials=2, workers=1) == [1, 1]


def test_a_problem_with_far_longer_trials_holds_up_no_others():
    problems = family("bernoulli") | {"cheap": jb.Problem(jb.Bernoulli([0.5] * ARMS), jb.Bernoulli([0.001] * ARMS))}
    assert team_sizes(jb.regret, problems, jb.MUCB(), budget=100, trials=2, workers=1) == [5, 1]


def test_a_spoiled_trial_is_named_by_its_own_number():
    class Careless(jb.IndexMechanism):
        def index(self, stats):
            return stats.reward_sum / stats.reward_sum

    problems = {name: jb.Problem(jb.Bernoulli([1, p])) for name, p in {"a": 1, "b": 1, "c": 0}.items()}
    with pytest.raises(ValueError, match="NaN index in trial 0"):
        jb.regret(problems, Careless(), rounds=9, trials=2, workers=1)


@pytest.mark.parametrize("where", ["checkpoint", "executor"])
def test_a_checkpoint_and_an_executor_change_no_figure(where, tmp_path):
    problems, options = family("bernoulli"), {"rounds": 100, "workers": 1}
    expected = jb.regret(problems, jb.MUCB(), trials=3, **options)
    with ThreadPoolExecutor(1) if where == "executor" else nullcontext(tmp_path / "c") as place:
        jb.regret(problems, jb.MUCB(), trials=1, **options, **{where: place})
        with compilations(or_traces=False) as compiled:
            found = jb.regret(problems, jb.MUCB(), trials=3, **options, **{where: place})
    assert found.records == expected.records and not compiled
