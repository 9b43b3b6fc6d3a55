"""A measure that the package has never heard of works with the estimator, baselines, checkpoints and `tune`."""

import math
from unittest import mock

import numpy as np
import pytest

import jaxbandit as jb
from jaxbandit.estimate import plain
from jaxbandit.estimate.accumulator import exact_sum_and_squares, sample_variance, to_fraction
from jaxbandit.estimate.measures import resolution, unseen
from jaxbandit.estimate.measures.base import Estimate, Measure
from jaxbandit.estimate.measures.registry import MEASURES
from jaxbandit.estimate.study import plan_study
from jaxbandit.planning import curve
from jaxbandit.results import intervals
from jaxbandit.runtime.settings import Settings
from tests.helpers import reference_problem

TINY, SE = reference_problem("tiny"), jb.SuccessiveElimination()


class WrongPulls(Measure):
    name = "wrong_pulls"

    def weights(self, job):
        return ~job.problem.correct()

    def values(self, weights, runs):
        return runs.xp.einsum("pk,pvhkt->pvht", weights, runs.pulls)

    def tally(self, weights, runs):
        return {"wrong": exact_sum_and_squares(self.values(weights, runs))}

    def estimate(self, row, kind, tally):
        trials = int(tally["trials"])
        mean = float(to_fraction(tally["wrong"][0])) / trials
        stderr = math.sqrt(sample_variance(trials, tally["wrong"]) / trials)
        low, high = intervals.student(mean, stderr, trials, self.confidence)
        return Estimate(row, tally, {"trials": trials, self.name: mean, "stderr": stderr, "low": low, "high": high})


def test_a_new_measure_gets_rows_paired_differences_and_checkpoints(tmp_path):
    study = plan_study(TINY, SE, 30, None, baseline=jb.Uniform())
    for trials in (64, 128):
        settings = Settings.checked(trials, 0, chunk_size=64, checkpoint=tmp_path / "c")
        result = plain.estimate(study, WrongPulls(0.95), settings)
    uniform, elimination = result.figures
    assert result.measure == "wrong_pulls" and uniform["wrong_pulls"] == 20
    assert elimination["wrong_pulls"] == result.pulls[1, ~TINY.correct()].sum() < 20
    assert elimination["difference"] == elimination["wrong_pulls"] - 20
    assert elimination["difference_high"] == pytest.approx(elimination["high"] - 20)


def test_a_registered_measure_can_be_tuned():
    with mock.patch.dict(MEASURES, wrong_pulls=WrongPulls):
        tuned = jb.tune(TINY, jb.RCB, over="eta", rounds=30, measure="wrong_pulls", trials=256)
    finalists = tuned.search[tuned.search.trials == 256]
    assert finalists.wrong_pulls[finalists.eta == tuned.best.eta].item() == finalists.wrong_pulls.min()


def test_a_job_is_checked_once_however_many_batches_it_runs():
    with mock.patch.object(resolution, "check_rivals", wraps=resolution.check_rivals) as checked:
        result = jb.error_probability(TINY, SE, rounds=30, precision=1e-3, max_trials=8192, chunk_size=64)
    assert result.figures[0]["trials"] == 8192 and checked.call_count == 1


def test_a_rows_allowance_is_worked_out_once_with_a_baseline():
    with mock.patch.object(unseen, "regret_reach", wraps=unseen.regret_reach) as reached:
        jb.regret(TINY, SE, rounds=30, trials=64, chunk_size=64, baseline=jb.Uniform())
    assert reached.call_count == 2


def test_a_search_plans_each_horizon_once():
    with mock.patch.object(curve, "plan_study", wraps=plan_study) as planned:
        jb.rounds_needed(TINY, jb.Uniform(), error=0.2, precision=0.2)
    horizons = [call.args[2] for call in planned.call_args_list]
    assert len(horizons) == len(np.unique(horizons)) > 3
