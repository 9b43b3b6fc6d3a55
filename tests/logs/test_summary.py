import numpy as np
import pytest
from scipy import stats

import jaxbandit as jb
from benchmarks.coverage_summary import ARMS, KINDS, measure
from jaxbandit.problems import bootstrap


def log_of(**rewards):
    arm = [name for name, rows in rewards.items() for _ in rows]
    return jb.Problem.from_samples(arm, np.concatenate(list(rewards.values())))


def converting(events, rows):
    return np.arange(rows) < events


@pytest.mark.parametrize(
    "kind", ["8% convert, Pareto(1.6) revenue", "about 2 sales, lognormal revenue", "clicks, 3 rows"]
)
def test_intervals_hold_on_awkward_logs(kind):
    logs = 80
    held, *_ = measure(KINDS[kind], range(500, 500 + logs))
    assert held >= 0.92 - 3 * (0.92 * 0.08 / (logs * ARMS)) ** 0.5


def test_an_ordinary_interval_is_about_as_wide_as_students():
    rewards = np.random.default_rng(0).gamma(8, 1, (20, 200))
    summary = log_of(**{f"arm {i}": row for i, row in enumerate(rewards)}).summary()
    student = 2 * stats.t.ppf(0.975, 199) * stats.sem(rewards, axis=1)
    assert 0.97 < (summary.high - summary.low).mean() / student.mean() < 1.15
    assert not any(summary.note)


@pytest.mark.parametrize("events", [0, 1, 5, 99, 100])
def test_conversions_get_the_mid_p_interval(events):
    summary = log_of(a=converting(events, 100), b=converting(50, 100)).summary().set_index("arm")

    def confidence_below(p):
        return stats.binom.sf(events, 100, p) + stats.binom.pmf(events, 100, p) / 2

    noise = 4 * (0.025 * 0.975 / 2000) ** 0.5
    assert summary.low["a"] == 0 if events == 0 else abs(confidence_below(summary.low["a"]) - 0.025) < noise
    assert summary.high["a"] == 1 if events == 100 else abs(confidence_below(summary.high["a"]) - 0.975) < noise


def test_an_arm_with_no_spread_has_a_width_and_a_note():
    summary = log_of(flat=[5] * 12, idle=[0] * 12, varied=[4, 5] * 6).summary()
    assert summary.note.tolist() == ["its rows show no spread", "", "no row has a reward"]
    assert (summary.low < summary.high).all() and summary.chance_best[0] < 0.9
    assert "flat (its rows show no spread), idle (no row has a reward)" in bootstrap.doubt(summary.to_dict("records"))


@pytest.mark.parametrize(
    "rewards",
    [([0], [0]), ([1], [2]), ([0, 0], [0, 1e15]), ([1 + 1e-11] + [1] * 10**4, [1, 2]), ([0.1, 0.2, 0.3], [1])],
)
def test_degenerate_logs_get_finite_intervals_and_a_doubt(rewards):
    records = bootstrap.summary(log_of(a=rewards[0], b=rewards[1]), 0)
    assert all(0 <= one["low"] <= one["ratio"] <= one["high"] < np.inf and one["low"] < one["high"] for one in records)
    assert sum(one["chance_best"] for one in records) == pytest.approx(1) and bootstrap.doubt(records)


def test_the_summary_says_when_a_few_rows_carry_an_arm():
    ordinary = np.random.default_rng(0).gamma(2, 1, 300)
    costs = np.r_[np.ones(600), 200, 200, np.ones(298)]
    problem = jb.Problem.from_samples(
        np.repeat(["a", "b", "c"], 300), np.r_[900, ordinary[1:], ordinary, ordinary], costs
    )
    assert problem.summary().note.tolist() == ["1 row holds half of its reward", "", "2 rows hold half of its cost"]
    assert "a (1 row holds half of its reward), c (" in bootstrap.doubt(bootstrap.summary(problem, 0))


def test_a_change_of_units_changes_no_chance():
    rewards, costs = KINDS["about 2 sales, lognormal revenue"].draw(np.random.default_rng(0), np.full(1000, 0.005))
    arm = np.arange(1000) % 5
    given, other = (jb.Problem.from_samples(arm, rewards * r, costs * c).summary() for r, c in [(1, 1), (1e-5, 30)])
    np.testing.assert_allclose(other[["low", "high"]] * 3e6, given[["low", "high"]], rtol=1e-9)
    assert other.chance_best.tolist() == given.chance_best.tolist()


def test_a_resampled_log_keeps_the_logs_units():
    problem, rng = log_of(a=[1000, *range(9)], b=range(10)), np.random.default_rng(0)
    copies = [problem.resampled(rng).reward for _ in range(20)]
    assert min(copy.values.max() for copy in copies) < 1000 and {copy.scale for copy in copies} == {1000}
