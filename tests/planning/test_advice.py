"""`jb.advise`. Nearly every log has three arms and random costs, so that the tests share a few programs."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import jaxbandit as jb
from benchmarks import daily
from jaxbandit.logs.scatter import design_effects
from jaxbandit.planning.advice import plot
from jaxbandit.planning.advice.amounts import Amount, amounts, money_step
from jaxbandit.planning.advice.standings import Standing
from jaxbandit.planning.advice.verdict import Verdict


def clicks(rates, rows=200, seed=0, size=1.5):
    rng = np.random.default_rng(seed)
    arm = np.repeat(list("abc")[: len(rates)], rows)
    cost = rng.gamma(2, size, len(arm))
    return pd.DataFrame({"arm": arm, "reward": rng.poisson(cost * np.repeat(rates, rows)) * 1.0, "cost": cost})


def read(frame, **more):
    return jb.read_log(frame, arm="arm", reward="reward", cost="cost", **more)


def told(frame):
    agent = jb.Agent(jb.Auto(), list("abc"))
    agent.tell(frame.arm, frame.reward, frame.cost)
    return agent


def test_the_figures_are_the_summarys_and_the_split_is_the_agents():
    frame = clicks([1.05, 1, 0.3])
    advice, figures = jb.advise(read(frame), spend=2000), ["arm", "rows", "ratio", "low", "high"]
    pd.testing.assert_frame_equal(advice.table[figures], read(frame).summary()[figures])
    assert not advice.can_stop and advice.leader == advice.table.arm[0] and "does not rule out" in advice.verdict
    assert advice.split.to_dict() == pytest.approx(told(frame).ask(spend=2000).to_dict(), abs=0.011)
    assert jb.advise(read(frame), pulls=7).split.sum() == 7 and jb.advise(read(frame)).split.sum() == pytest.approx(100)


def test_a_clear_winner_gets_everything_and_no_more_testing_is_urged():
    advice = jb.advise(read(clicks([1, 2, 0.5])), spend=19.99)
    assert advice.can_stop and advice.split.to_dict() == {"b": 19.99, "a": 0, "c": 0}
    assert advice.verdict.startswith("You may stop: b is the best.") and "test" not in advice.verdict


def test_a_smaller_delta_needs_more_evidence():
    log = read(clicks([1.5, 1, 1], size=0.4))
    assert jb.advise(log).can_stop
    strict = jb.advise(log, delta=1e-9)
    assert not strict.can_stop and "below 1e-07%" in strict.verdict


def test_tied_arms_have_no_leader_until_a_tolerance_lets_either_do():
    one = clicks([1], rows=1500)
    log = read(pd.concat([one, one.assign(arm="b"), one.assign(arm="c", reward=one.reward / 2)]))
    advice = jb.advise(log, spend=300)
    assert advice.leader is None and "a and b are level" in advice.verdict and "tolerance" in advice.verdict
    assert advice.split["a"] == pytest.approx(advice.split["b"], abs=0.011)
    assert jb.advise(log, tolerance=0.15).verdict.startswith("You may stop: a is the best, or within 15% of it.")


def test_an_arm_with_few_rows_or_none_holds_up_the_verdict_and_gets_money():
    frame = clicks([2, 1, 0.5])
    paused = pd.DataFrame({"arm": "c", "reward": [0] * 20, "cost": 0})
    few = jb.advise(read(pd.concat([frame[:409], paused])), spend=200)
    assert not few.can_stop and "c has fewer than 10 rows" in few.verdict and few.split["c"] >= 50
    new = jb.advise(read(frame[:400]), spend=200, new=["c", "a"])
    assert not new.can_stop and new.leader == "a" and new.split["c"] >= 50 and np.isnan(new.table.ratio[2])


def test_a_lead_that_rests_on_a_few_rows_is_not_vouched_for():
    frame = clicks([30, 1, 0.5])
    frame.loc[:2, "reward"] *= 300
    advice = jb.advise(read(frame), delta=0.5, tolerance=0.9)
    assert told(frame).can_stop(0.5, 0.9) and not advice.can_stop
    assert "cannot be vouched for" in advice.verdict and "half of its reward" in advice.verdict


def test_daily_totals_can_stop_although_the_rivals_rows_are_small():
    rng, cost = np.random.default_rng(0), np.repeat([1000.0, 100, 100], 20)
    cost *= rng.uniform(0.8, 1.2, 60)
    reward = rng.poisson(cost * np.repeat([1, 0.7, 0.6], 20))
    frame = pd.DataFrame({"arm": np.repeat(list("abc"), 20), "reward": reward, "cost": cost})
    assert not told(frame).can_stop() and jb.advise(read(frame)).can_stop
    strict = jb.advise(read(frame), spend=1200, delta=1e-30)
    assert not strict.can_stop and strict.split.min() >= 200


def counted(seed, days, straying):
    rng, count = np.random.default_rng(seed), np.tile([4000, 2000, 500], days)
    rate = np.tile([0.06, 0.045, 0.045], days) * daily.lognormal(rng, len(count), straying)
    return pd.DataFrame({"arm": list("abc") * days, "reward": rng.binomial(count, rate), "n": count, "cost": count / 2})


def test_design_effects_match_the_true_variance_of_a_rate():
    def found(seed, straying):
        return design_effects(counted(seed, 30, straying).rename(columns={"n": "count"}))

    effects = np.array([found(seed, 0.2) for seed in range(100)])
    rate, count = np.array([0.06, 0.045, 0.045]), np.array([4000, 2000, 500])
    true = 1 + (count - 1) * rate * np.expm1(0.2**2) / (1 - rate)
    assert (abs(effects.mean(0) - true) < 4 * effects.std(0) / 10).all()
    # One log in twenty of independent pulls is flagged by chance, and 14 is four standard errors above that.
    assert sum((found(seed, 0) > 1).any() for seed in range(100)) < 14


def test_counted_rows_that_stray_widen_the_intervals_and_a_single_day_is_not_vouched_for():
    steady, straying = (read(counted(1, 20, sigma), count="n") for sigma in (0, 0.4))
    assert jb.advise(steady).can_stop and not jb.advise(steady).notes
    advice, summary = jb.advise(straying), straying.summary()
    assert not advice.can_stop and "widened" in advice.notes[0]
    assert advice.table.ratio.tolist() == summary.ratio.tolist()
    assert (advice.table.high - advice.table.low > 1.5 * (summary.high - summary.low)).all()
    one_day = pd.DataFrame({"arm": list("abc"), "reward": [9e8, 5e7, 4e7], "n": 10**9, "cost": 5e3})
    assert "cannot be vouched for" in jb.advise(read(one_day, count="n")).verdict
    assert jb.advise(jb.read_log(one_day, arm="arm", reward="reward", count="n")).can_stop


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spend": 5, "pulls": 5}, "not both"),
        ({"spend": 0}, "spend must be positive"),
        ({"spend": float("nan")}, "spend must be finite"),
        ({"pulls": 2.5}, "whole number"),
        ({"delta": 5}, "delta must lie between 0 and 1"),
        ({"tolerance": 1}, "tolerance is a share"),
        ({"new": "A"}, "looks like the log's 'a'"),
        ({"new": [" "]}, "needs a name"),
        ({"mechanism": jb.KUBE()}, "which a log does not record"),
        ({"mechanism": jb.SuccessiveElimination()}, "which a log does not record"),
        ({"mechanism": jb.RCB()}, "is an oracle"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jb.advise(read(clicks([1, 1, 1], rows=3)), **options)


def test_only_a_log_is_advised_on_and_a_spend_needs_its_costs():
    with pytest.raises(ValueError, match="does not come from a log"):
        jb.advise(jb.catalog.xia2016())
    with pytest.raises(TypeError, match="read_log"):
        jb.advise("ads.csv")
    with pytest.raises(ValueError, match="without the log's costs"):
        jb.advise(jb.Problem.from_samples(["a", "b"], [1, 2]), spend=5)


@given(st.floats(1e-12, 1e20), st.lists(st.floats(0, 1), min_size=1, max_size=60))
def test_amounts_add_up_to_exactly_the_spend(spend, weights):
    shares = np.array([1, *weights]) / (1 + sum(weights))
    step = money_step(spend, len(shares))
    parts = amounts(spend, step, shares, np.random.default_rng(0))
    assert sum(Decimal(str(part).replace(",", "")) for part in parts) == Decimal(repr(spend))
    assert np.array(parts, float) == pytest.approx(spend * shares, abs=10.0**step, rel=1e-12)


def test_a_crowded_plot_keeps_its_names_apart_and_inside_and_its_amounts_whole():
    names = [f"$x^{{ {'WIDE ' * 20}{number}{' tail' * 20}\n\x1b" for number in range(70)]
    arms = [Standing(name, 20, 70 - place, 60 - place, 1e9 if place == 3 else 80) for place, name in enumerate(names)]
    verdict, figure = Verdict(False, names[0], f"Keep testing: {names[0]} leads so far.", "Why.", []), Figure()
    plot.draw(figure, arms, [Amount("1.00")] * 70, verdict, "a $ per $", "Split", False)
    figure.draw_without_rendering()
    ratios, split = figure.axes
    labels = ratios.get_yticklabels()
    assert len({label.get_text() for label in labels}) == 60 and labels[-1].get_text() == "11 other arms"
    assert sum(bar.get_width() for bar in split.containers[0]) == pytest.approx(1) and ratios.get_xlim()[1] < 300
    for words in (*figure.texts, *labels, *split.texts, split._left_title):
        assert figure.bbox.containsx(words.get_window_extent().x0) and words.get_window_extent().x1 < figure.bbox.x1


def test_a_name_that_no_font_can_draw_gets_its_rows_number():
    arms, figure = [Standing("a\u0378", 20, 2, 1, 3), Standing("b")], Figure()
    with pytest.warns(UserWarning, match="no installed font"):
        plot.draw(figure, arms, [Amount(1)] * 2, Verdict(False, None, "Go on.", "Why.", []), "", "Split", False)
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["a□ (row 1)", "b"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", daily.KINDS.values(), ids=list(daily.KINDS))
def test_daily_runs_seldom_stop_on_a_wrong_arm(kind):
    # At a true rate of 5%, more than 5 wrong stops in 40 has a chance of 1.4%.
    assert sum(daily.one_test(kind, seed).is_wrong for seed in range(40)) <= 5


def test_the_first_days_are_split_evenly():
    assert jb.advise(read(clicks([3, 1, 0], rows=4)), spend=90).split.tolist() == [30] * 3


def test_an_arm_that_surely_earns_nothing_does_not_take_the_money():
    frame = clicks([1.05, 1, 0], rows=200)[:440]
    assert jb.advise(read(frame), spend=200).split["c"] < 200 / 3
