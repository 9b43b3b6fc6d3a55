import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxbandit as jb
from jaxbandit.cli.main import main
from tests.helpers import ROOT

LOGS = ROOT / "tests" / "data" / "logs"
CLEAN = (LOGS / "clean.csv").read_text("utf-8")
RATIOS = {"shoes": 2, "boots": 1.5, "007": 1.5, "7": 0.5, "NA": 1.25, "=1+1": 0.25}


def read(source, **options):
    return jb.read_log(source, **{"arm": "keyword", "reward": "clicks", "cost": "spend"} | options)


def ratios(problem):
    return dict(zip(problem.names, problem.ratios.round(12), strict=True))


def written(folder, text, encoding="utf-8"):
    (folder / "log.csv").write_bytes(text.encode(encoding))
    return folder / "log.csv"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        (LOGS / "spreadsheet-export.csv").read_text("utf-8"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        "".join('"' + line.replace(",", '","').replace(".", ",") + '"\n' for line in CLEAN.splitlines()),
        "".join(f'"a, note\nin two lines",{line},x\n' for line in CLEAN.splitlines()).replace(
            '"a, note\nin two lines"', "n", 1
        ),
        "Clicks, by keyword\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("1.50", "$1.50"),
    ],
)
def test_ordinary_spellings_give_the_clean_files_result(text, tmp_path):
    assert ratios(read(written(tmp_path, text))) == RATIOS


def test_other_scripts_and_encodings(tmp_path):
    assert "靴" in read(written(tmp_path, CLEAN.replace("shoes", "靴"))).names
    path = written(tmp_path, CLEAN.replace("shoes", "café"), "cp1252")
    assert ratios(read(path, encoding="cp1252"))["café"] == 2
    assert ratios(read(path))["café"] == 2 and "as cp1252" in read(path).notes[0]
    with pytest.raises(ValueError, match="not utf-8 text"):
        read(path, encoding="utf-8")
    assert "靴" in read(written(tmp_path, CLEAN.replace("shoes", "靴"), "shift_jis"), encoding="Shift_JIS").names
    for encoding in ("utf-8-sig", "utf-16", "utf-32"):
        path = written(tmp_path, CLEAN, encoding)
        assert ratios(read(path)) == ratios(read(path, encoding=encoding)) == RATIOS and not read(path).notes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ((LOGS / "blank-reward.csv").read_text("utf-8"), "line 5: column 'clicks' is missing a value.*drop_missing"),
        ((LOGS / "refund.csv").read_text("utf-8"), "line 6: column 'spend' holds the negative value '-1.75'"),
        ((LOGS / "free-arm.csv").read_text("utf-8"), "'organic' never costs anything.*exclude"),
        (CLEAN.replace("spend", "cost"), "no column 'spend'; its columns are 'keyword', 'clicks', 'cost'"),
        (CLEAN.replace("2.25", "2,25"), "line 5: it has too many cells"),
        (CLEAN.replace("2.25", "5%"), "line 5: column 'spend' holds '5%'"),
        (CLEAN + "Total,1,1.5\n", "line 15.*could be a row of totals.*drop_totals"),
        (CLEAN.replace("2.25", "2\0.25"), "line 5: a NUL"),
        (CLEAN.replace("2.25", "2.2K"), "line 5: column 'spend' holds '2.2K'"),
        (CLEAN.replace("2.25", "2_25"), "line 5: column 'spend' holds '2_25'"),
        (CLEAN + "tents,3\n", "line 15: it has too few cells"),
        (CLEAN + "tents,,\n", "line 15: column 'clicks' is missing"),
        ('keyword,clicks,spend,note\na,1,1,"oops\na,9,1,x\nb,1,2,12"\nb,1,1,z\n', "line 2: a quote opens"),
        ('note,keyword,clicks,spend\n"two\nlines",a,1,1\nx,b,?,1\n', "line 4: column 'clicks'"),
        (
            "ad,keyword,views,clicks,spend,note\nx,a,9,1,1,\nx,b,9,1,1,\nx,a,big,9,1,1\n",
            "line 4: its cells look shifted",
        ),
        ('keyword,clicks,spend\na,1,"1,234"\nb,1,5\n', "'1,234' could have.*set decimal"),
        ("keyword;clicks;spend\na;1;1.234\nb;1;5\n", "'1.234' could have.*set decimal"),
        ("keyword,clicks,spend\na,1,$1\nb,1,€5\n", "not a number"),
        ("keyword;clicks;spend\na;1,5;0.125\nb;2,5;0.250\n", "'0.125', which is not a number"),
        ('keyword,clicks,spend,note\na,1,1,"oops\na,9,1,x\nb,1,2,"fine"\nb,1,1,z\n', "line 2: a quote opens"),
        ("keyword,clicks,spend,won\nn,3,2,1\ns,4,3,\n24,6,1,\ns,4,3,1\n", "line 4: its cells look shifted"),
        ("keyword,clicks,spend\na,1,Rp 15.000\nb,1,Rp 900\n", "'Rp 15.000' could have"),
        ("keyword;day;clicks;spend\na;01.05;9;1.200\nb;02.05;9;950\n", "'1.200' could have"),
        ("keyword,clicks,spend\n", "no rows"),
        ("", "no column"),
    ],
)
def test_trouble_is_named_with_its_line_and_its_fix(text, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        read(written(tmp_path, text))


def test_rows_are_dropped_only_when_asked_and_are_counted(tmp_path):
    problem = read([LOGS / "blank-reward.csv", LOGS / "free-arm.csv"], drop_missing=True, exclude="organic", min_rows=4)
    assert set(problem.names) == RATIOS.keys() - {"boots"}
    assert [note.split(" rows ")[0] for note in problem.notes] == [f"left out {n} of 28" for n in (2, 1, 3)]
    grouped = written(tmp_path, "keyword;clicks;spend\na;1;1.234\nb;1;5\n")
    assert read(grouped, decimal=",").cost.mean.tolist() == [1234, 5]


def test_names_that_differ_only_in_case_need_a_decision(tmp_path):
    path = written(tmp_path, CLEAN.replace("shoes", "SHOES", 1))
    with pytest.raises(ValueError, match="'shoes' and 'SHOES' may be the same"):
        read(path)
    assert ratios(read(path, merge_alike=True)) == RATIOS and read(path, merge_alike=False).arms == 7


def test_a_dataframe_with_two_arm_columns():
    log = pd.DataFrame({"keyword": ["a", "a", "b"], "device": [1, 2, 1], "clicks": [1, 2, 3]}, index=[9, 8, 7])
    assert ratios(read(log, arm=["keyword", "device"], cost=None)) == {"a / 1": 1, "a / 2": 2, "b / 1": 3}


@given(st.integers(0, len(CLEAN)), st.integers(0, 4), st.text(',;"\n\0.-e9 ', max_size=3))
def test_a_mutated_log_gives_an_answer_or_a_clear_error(tmp_path_factory, at, cut, insert):
    try:
        assert read(written(tmp_path_factory.mktemp("log"), CLEAN[:at] + insert + CLEAN[at + cut :])).arms >= 5
    except ValueError as error:
        assert "log.csv" in str(error) or "never cost" in str(error) or "may be the same" in str(error)


def test_a_pull_keeps_its_reward_and_cost_together():
    assert (
        jb.error_probability(read(LOGS / "paired.csv"), jb.Uniform(), rounds=1000, trials=100_000).table.error[0] == 0
    )


def test_the_summary_of_one_click_an_arm_is_unsure_and_says_why():
    summary = read(LOGS / "paired.csv").summary()
    assert summary.iloc[0, :5].tolist() == ["cheap", 20, 0.05, pytest.approx(0.04), pytest.approx(1.25)]
    assert summary.low[0] < summary.ratio[1] < summary.high[0] and 0.5 < summary.chance_best[0] < 0.9
    assert summary.note[0] == "its rows show no spread"


@pytest.mark.optimised
def test_plan_gives_a_range_and_says_when_the_log_cannot_tell(tmp_path, capsys):
    rng = np.random.default_rng(0)
    pd.DataFrame({"k": ["a", "b"] * 30, "r": rng.poisson([5, 5] * 30)}).to_csv(tmp_path / "log.csv")
    with pytest.raises(SystemExit, match="0"):
        main(f"plan --log {tmp_path}/log.csv --arm k --reward r -m uniform --error .2 --format json".split())
    out, err = capsys.readouterr()
    (row,) = json.loads(out)
    assert err.startswith("arm") and "cannot tell the leaders apart" in row["note"]
    assert row["resampled_low"] < row["rounds"] / 2
