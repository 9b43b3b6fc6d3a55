import pandas as pd
import pytest

from jaxbandit.cli.main import main
from jaxbandit.runtime.programs import compiled


def test_the_command_redoes_every_panel_without_compiling_for_each_horizon(tmp_path, capsys):
    before = compiled("cpu")._cache_size()
    with pytest.raises(SystemExit, match="0"):
        main(["paper", "--trials", "500", "--out", str(tmp_path / "new")])
    assert compiled("cpu")._cache_size() - before <= 13  # three mechanisms on four problems, and the sweep
    assert (tmp_path / "new" / "figure.png").read_bytes().startswith(b"\x89PNG")
    tables = {path.stem: pd.read_csv(path, dtype={"confirmed": str}) for path in (tmp_path / "new").glob("*.csv")}
    assert [len(tables[f"panel-{panel}"]) for panel in "abcdef"] == [16, 30, 30, 30, 30, 50]
    assert tables["panel-f"].RCB.sum() == pytest.approx(35_000)
    assert tables["comparison"].printed.tolist() == [0.28, 0.22, 0.16, 0.72, 0.64, 0.63]
    verdicts = tables["findings"].set_index("claim").confirmed
    assert verdicts["eta = 16 beats eta = 9/16, 1 and 2"] == verdicts["eta = 16 beats eta = 2^10 and 2^20"] == "all"
    assert "printed" in capsys.readouterr().out
