import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import jaxbandit as jb
from tests.helpers import reference_problem

TINY, SE = reference_problem("tiny"), jb.SuccessiveElimination()


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def study():
    return jb.error_probability(TINY, [jb.Uniform(), SE, jb.RCB(eta=[1, 16])], rounds=[60, 30, 4000], trials=64)


def legend(ax):
    ax.figure.savefig(io.BytesIO())
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_several_horizons_give_lines_and_a_zero_count_is_an_upper_limit(study, ax):
    assert study.plot(ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_yscale()) == ("rounds", "log")
    assert legend(ax) == ["Uniform", "SuccessiveElimination", "RCB, η = 1 (oracle)", "RCB, η = 16 (oracle)"]
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), [*study.table.error[[1, 0]], np.nan])
    assert ax.containers[0].lines[0].get_xydata().tolist() == [[4000, study.table.high[2]]]
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {*study.table.low[:2], *study.table.high[:2]}


def test_one_horizon_gives_the_hyperparameter_with_level_lines_for_the_rest(study, ax):
    one = study.where(rounds=30)
    one.plot(ax=ax)
    assert (ax.get_xlabel(), legend(ax)) == ("η", ["Uniform", "SuccessiveElimination", "RCB (oracle)"])
    assert list(ax.lines[0].get_ydata()) == [one.table.error[0]] * 2
    assert ax.lines[2].get_xydata().tolist() == one.table[["eta", "error"]][2:].values.tolist()


def test_two_hyperparameters_give_a_heat_map(ax):
    class Two(jb.IndexMechanism):
        c: float = 1
        d: float = 1

        def index(self, stats):
            return (stats.reward_mean + self.c / stats.pulls) / (stats.cost_mean + self.d)

    result = jb.error_probability(TINY, Two(c=[3, 0.1, 1], d=[0.1, 2]), rounds=12, trials=64)
    result.plot(ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "d")
    np.testing.assert_array_equal(ax.images[0].get_array(), result.table.pivot(index="d", columns="c", values="error"))


def test_nothing_swept_gives_a_point_for_each_row_on_a_new_figure():
    ax = jb.error_probability(TINY, [jb.Uniform(label=r"$\oops$"), SE], rounds=30, trials=64).plot()
    ax.figure.savefig(io.BytesIO())
    assert len(ax.containers) == len(ax.get_yticks()) == 2
    pyplot.close(ax.figure)


def test_pulls_run_from_the_best_arm_to_the_worst(study, ax):
    study.plot("pulls", ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "0"]
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), study.pulls[5, [1, 2, 0]])


def test_theory_curves_are_the_bounds_and_missing_ones_are_explained(study, ax):
    study.plot(theory=True, ax=ax)
    assert {"RCB, η = 16 (oracle): no bound applies", "slope D*, the steepest possible"} < set(legend(ax))
    x, y = next(line for line in ax.lines if line.get_label() == "Uniform: upper bound").get_data()
    np.testing.assert_allclose(y, jb.theory.upper_bound(TINY, jb.Uniform(), x))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda study: study.plot("puls"), "Did you mean 'pulls'"),
        (lambda study: study.plot("heat"), "one problem and one mechanism"),
        (lambda study: study.plot("eta", theory=True), "run along the rounds"),
        (lambda study: study.where(rounds=31), "no row has rounds=31"),
    ],
)
def test_a_view_that_does_not_fit_is_refused(study, call, words):
    with pytest.raises(ValueError, match=words):
        call(study)
