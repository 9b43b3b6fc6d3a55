import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import jaxbandit as jb
from tests.helpers import reference, reference_problem


@pytest.mark.parametrize(
    "row",
    [row for row in reference("errors") if row["mechanism"] == "uniform"],
    ids=lambda row: f"{row['problem']}-{row['rounds']}",
)
def test_the_exact_reference_rows(row):
    found = jb.theory.uniform_error(reference_problem(row["problem"]), int(row["rounds"]))
    assert found == pytest.approx(float(row["error"]), rel=1e-6, abs=0)


MEANS = st.lists(st.sampled_from([0.5, 0.3, 0.6, 0, 1]), min_size=3, max_size=3)


@given(MEANS, MEANS, st.booleans(), st.integers(3, 7), st.sampled_from([0, 0.3]))
def test_it_equals_brute_force_with_ties_zeros_and_constants(rewards, costs, constant, rounds, tolerance):
    problem = jb.Problem(jb.Bernoulli(rewards), (jb.Constant if constant else jb.Bernoulli)(costs))

    def outcomes(arm):
        n = sum(t % 3 == arm for t in range(1, rounds + 1))
        paid, charged = (stats.binom.pmf(range(n + 1), n, means[arm]) for means in (rewards, costs))
        spends = [(n * Fraction(str(costs[arm])), 1)] if constant else list(enumerate(charged))
        return [(r and (Fraction(r) / c if c else np.inf), p * q) for r, p in enumerate(paid) for c, q in spends]

    expected, wrong = 0, ~problem.correct(tolerance)
    for outcome in itertools.product(*map(outcomes, range(3))):
        ratios, masses = zip(*outcome, strict=True)
        expected += np.prod(masses) * wrong[[ratio == max(ratios) for ratio in ratios]].mean()
    assert jb.theory.uniform_error(problem, rounds, tolerance=tolerance) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("problem", "rounds", "words"),
    [(reference_problem("tiny", "beta"), 30, "not Beta"), (reference_problem("tiny"), 10**9, "too many outcomes")],
)
def test_what_cannot_be_enumerated_is_refused(problem, rounds, words):
    with pytest.raises(ValueError, match=words):
        jb.theory.uniform_error(problem, rounds)
