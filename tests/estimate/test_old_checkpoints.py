"""Checkpoints of built-in mechanisms from earlier releases resume, unless their figures have changed since."""

import shutil
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit.estimate.checkpoints import releases
from tests.data.saved.studies import TINY, Fewest, cents, run
from tests.helpers import ROOT, chunks_started


@pytest.fixture
def old(tmp_path):
    def copy(name, version=1):
        source = ROOT / "tests" / "data" / "saved" / f"checkpoint-{version}-{name}.json"
        return Path(shutil.copy(source, tmp_path))

    return copy


def assert_refused(path, words, name, **changes):
    before = path.read_bytes()
    with pytest.raises(ValueError, match=words):
        run(name, checkpoint=path, **changes)
    assert path.read_bytes() == before


@pytest.mark.optimised
@pytest.mark.parametrize(("name", "version"), [("error", 1), ("cents", 1), ("error", 2), ("cents", 2)])
@pytest.mark.usefixtures("unchanged_top_two")
def test_it_resumes_to_the_table_of_a_fresh_run(old, name, version):
    path, options = old(name, version), {"problem": cents(scale=1)} if (name, version) == ("cents", 1) else {}
    with chunks_started() as firsts:
        tables = [run(name, checkpoint=path, trials=trials, **options).table for trials in (64, 128, 192)]
    assert set(firsts) == {64, 128}
    for table in tables:
        # The first trials ran on another machine, which may round its sums differently.
        pd.testing.assert_frame_equal(table, run(name, trials=table.trials[0], **options).table, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cents", "a scale of 1 for the reward, where the scale is now 0.3; .* scale=1"),
        ("error", "0.4.0 changed the figures of TopTwo .* batches"),
        ("variances", "0.2.0 changed the figures of Auto .* variance"),
        ("constant", "0.2.0 changed the figures of BudgetedThompson .* Constant"),
    ],
)
def test_changed_figures_are_refused_with_the_reason(old, name, words):
    assert_refused(old(name), words, name)


@pytest.mark.parametrize("version", [1, 2])
def test_thompson_sampling_has_changed_since_either_release(old, version):
    assert_refused(old("regret", version), "0.3.0 changed the figures of BudgetedThompson .* random bits", "regret")


def test_another_study_is_still_refused(old):
    assert_refused(old("error"), "seeds differ", "error", seed=1)


@pytest.mark.parametrize(("version", "release"), [(1, "0.1.0"), (2, "0.2.0")])
def test_an_earlier_record_of_a_users_mechanism_is_refused_with_the_reason(old, version, release):
    assert_refused(old("own", version), rf"earlier jaxbandit \({release}\).* that Fewest is unchanged", "own")


def test_a_later_release_resumes_all_but_what_it_lists(tmp_path, monkeypatch):
    path, mechanisms = tmp_path / "c", [Fewest(), jb.SuccessiveElimination()]
    options = {"problem": TINY, "mechanisms": mechanisms, "baseline": None}
    expected = run("error", checkpoint=path, **options).records
    monkeypatch.setattr("jaxbandit.version.__version__", "0.10.0")
    for cls in (jb.Mechanism, jb.SuccessiveElimination):
        monkeypatch.setattr(cls, "new_method", lambda self: 0, raising=False)
    assert run("error", checkpoint=path, **options).records == expected
    with mock.patch(
        "jaxbandit.estimate.checkpoints.releases.CHANGES", [releases.Change("0.10.0", lambda job: True, "new ties")]
    ):
        assert_refused(path, "new ties", "error", **options)
    monkeypatch.setattr("jaxbandit.version.__version__", "0.1.9")
    assert_refused(path, "later than this one", "error", **options)


def test_auto_has_changed_under_delta_too_since_it_names_another_arm_at_the_cap(tmp_path, monkeypatch):
    path, problem = tmp_path / "sure.json", jb.Problem(jb.Bernoulli([0.5, 0.4]))
    options = {"delta": 0.1, "rounds": 20, "checkpoint": path}
    with monkeypatch.context() as patch:
        patch.setattr("jaxbandit.version.__version__", "0.4.0")
        jb.error_probability(problem, jb.Auto(), trials=64, **options)
    with pytest.raises(ValueError, match=r"0\.5\.0 changed the figures of Auto"):
        jb.error_probability(problem, jb.Auto(), trials=128, **options)
