import pandas as pd
import pytest

from jaxbandit.cli.main import main
from jaxbandit.paper import xia2017


def test_the_command_writes_its_picture_and_tables(tmp_path, monkeypatch):
    # All 52 pairs of policy and panel would take minutes to compile.
    monkeypatch.setattr(xia2017, "POLICIES", ["m-ucb", "b-greedy"])
    monkeypatch.setattr(xia2017, "PANELS", {"a": xia2017.PANELS["a"]})
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        main(["paper", "--which", "2017", "--trials", "20"])
    folder = tmp_path / "xia2017-20-trials-seed-0"
    panel, summary = pd.read_csv(folder / "panel-a.csv"), pd.read_csv(folder / "regrets.csv")
    assert panel.budget.tolist() == xia2017.BUDGETS * 2 and panel.regret[:5].is_monotonic_increasing
    assert summary["10 Bernoulli"][1].startswith(f"{panel.regret[9]:.0f} ")
    assert (folder / "figure.png").stat().st_size > 10_000
