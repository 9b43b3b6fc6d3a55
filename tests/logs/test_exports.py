"""Made-up logs in the layouts of real exports, from Python and from the command line."""

import shlex

import pandas as pd
import pytest
from scipy import stats

import jaxbandit as jb
from jaxbandit.cli.main import main
from tests.helpers import ROOT

EXPORTS = ROOT / "tests" / "data" / "exports"
TOYS, ADS = {"kites": 3, "yoyos": 1}, "Ad name/Results/Amount spent (USD)"
RIGHT = [
    ("totals-in-another-column.csv", "Device/Conversions/Cost", {}, {"Desktop": 0.3, "Phone": 0.2}, "2 rows of totals"),
    ("totals-by-day.csv", "Campaign/Clicks/Cost", {}, TOYS, "4 rows of totals"),
    ("totals-german.csv", "Kampagne/Klicks/Kosten", {}, {"Drachen": 2.5, "Kreisel": 1.5}, "1 row of totals"),
    ("totals-blank-arm.csv", "Campaign/Clicks/Cost", {}, TOYS, "2 rows of totals"),
    ("footer.csv", "Campaign/Clicks/Spend", {}, TOYS, "1 row of footer"),
    ("dot-thousands.csv", "Campanha/Cliques/Impr.", {}, {"piões": 0.05, "pipas": 0.02}, "'Custo' has a decimal comma"),
    ("rounded-ids.csv", "ad_id/clicks/spend", {}, {"4.51234E+17": 10 / 6, "4.51299E+17": 2}, "may have merged"),
    ("blank-means-zero.csv", ADS, {"blank": "zero"}, {"steady": 0.2, "lucky": 0.075}, "3 blank cells"),
    ("one-row-per-arm.csv", "variant/signups", {"count": "visitors"}, {"red": 0.05, "blue": 0.052, "green": 0.047}, ""),
    ("multiline-prompt.csv", "model/correct", {}, {"large": 1, "small": 0.5}, ""),
    ("free-arms.csv", "keyword/clicks/cost", {"drop_free": True}, {"tents": 2, "stoves": 1}, "4 of 6 rows"),
    ("true-false.csv", "group/returned", {}, {"new": 2 / 3, "old": 1 / 3}, ""),
    ("currency-letters.csv", "Campanha/Cliques/Custo", {}, {"pipas": 3, "piões": 0.5}, ""),
    ("percent.csv", "ad/ctr", {}, {"kites": 0.05, "yoyos": 0.025}, ""),
    ("utf16-tabs.csv", "Campaign/Clicks/Cost", {}, {"kites": 2.5, "yoyos": 1.5}, ""),
    ("workbook.xlsx", "ad/clicks/cost", {}, TOYS, ""),
    ("table.parquet", "ad/clicks/cost", {}, TOYS, ""),
    ("gzipped.csv.gz", "ad/clicks/cost", {}, TOYS, ""),
    ("wide.csv", "", {"reward": ["red", "blue", "green"]}, {"red": 0.75, "blue": 0.5, "green": 0.25}, ""),
]
REFUSED = [
    ("shifted-rows.csv", "region/clicks/spend", "line 5: its cells look shifted"),
    ("short-rows.csv", "region/clicks/spend", "line 5: it has too few cells"),
    ("blank-means-zero.csv", ADS, 'line 7: .*blank="zero".*drop_missing'),
    ("one-row-per-arm.csv", "variant/signups/visitors", "count='visitors'"),
    ("free-arms.csv", "keyword/clicks/cost", "4 arms, such as 'ropes', .*drop_free=True"),
]


def options_of(columns, more=()):
    return dict(zip(("arm", "reward", "cost"), filter(None, columns.split("/")), strict=False)) | dict(more)


def command(name, options, *more):
    words = ["error", "--log", str(EXPORTS / name), *shlex.split("-m uniform --rounds 30 --trials 64"), *more]
    for key, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            words += [f"--{key.replace('_', '-')}", *([] if item is True else [item])]
    with pytest.raises(SystemExit) as stop:
        main(words)
    return stop.value.code


def ratios(problem):
    return dict(zip(problem.names, problem.ratios, strict=True))


@pytest.mark.filterwarnings("ignore:arm .* too few to show")
@pytest.mark.parametrize(("name", "columns", "more", "right", "note"), RIGHT, ids=[one[0] for one in RIGHT])
def test_each_gives_its_right_result(name, columns, more, right, note, tmp_path, capsys):
    problem = jb.read_log(EXPORTS / name, **options_of(columns, more))
    assert ratios(problem) == pytest.approx(right)
    assert len(problem.notes) == bool(note) and note in "".join(problem.notes)
    assert command(name, options_of(columns, more), "--out", str(tmp_path / "r.json")) == 0
    assert ratios(jb.load(tmp_path / "r.json").rows[0].problem) == ratios(problem) and note in capsys.readouterr().err


@pytest.mark.parametrize(("name", "columns", "words"), REFUSED, ids=[one[0] for one in REFUSED])
def test_each_that_cannot_be_read_as_it_stands_says_why(name, columns, words, capsys):
    with pytest.raises(ValueError, match=words) as error:
        jb.read_log(EXPORTS / name, **options_of(columns))
    assert command(name, options_of(columns)) == 2 and capsys.readouterr().err == f"jaxbandit: {error.value}\n"


def test_counted_arms_are_bernoulli_and_keep_their_noise(tmp_path):
    problem = jb.read_log(EXPORTS / "one-row-per-arm.csv", arm="variant", reward="signups", count="visitors")
    exact = jb.theory.uniform_error(jb.Problem(jb.Bernoulli([0.05, 0.052, 0.047])), 3000)
    result = jb.error_probability(problem, jb.Uniform(), rounds=3000)
    assert abs(result.table.error[0] - exact) < 4 * 0.005
    blue = problem.summary().iloc[0]
    assert blue.arm == "blue" and blue.rows == 1000 and 0.35 < blue.chance_best < 0.6
    # Each end is a quantile of 2,000 draws from a law close to Beta(52.5, 948.5).
    assert stats.beta.cdf([blue.low, blue.high], 52.5, 948.5) == pytest.approx([0.025, 0.975], abs=4 * 0.0035)
    result.save(tmp_path / "r.json")
    assert jb.load(tmp_path / "r.json").rows[0].problem.summary().equals(problem.summary())


def test_counted_rows_add_up_and_share_out_their_cost():
    log = pd.DataFrame({"ad": list("abab"), "won": [3, 1, 5, 0], "seen": [10, 30, 30, 10], "spend": [4, 1, 4, 1.0]})
    options = {"arm": "ad", "reward": "won", "count": "seen"}
    problem = jb.read_log(log, cost="spend", **options)
    assert (problem.reward.mean.tolist(), problem.cost.mean.tolist()) == ([0.2, 0.025], [0.2, 0.05])
    needed = jb.rounds_needed(jb.read_log(log, **options), jb.Uniform(), error=0.1, precision=0.1)
    assert needed.resampled_low < needed.rounds
    for change, words in (
        ({"won": 11}, "more than the row's count"),
        ({"won": 0.05}, "a rate"),
        ({"seen": 20.5}, "whole"),
    ):
        with pytest.raises(ValueError, match=f"row 0: .*{words}"):
            jb.read_log(log.assign(**change), **options)


def test_a_log_too_short_to_show_noise_never_gives_no_error_in_silence():
    problem = jb.read_log(EXPORTS / "footer.csv", arm="Campaign", reward="Clicks", cost="Spend")
    with pytest.warns(UserWarning, match="kites has only 1 row.*count"):
        result = jb.error_probability(problem, jb.Uniform(), rounds=30, trials=64)
    assert result.table.error[0] == 0 and "WARNING: arm kites has only 1 row" in repr(result)
    assert problem.summary().chance_best[0] < 1 and problem.summary().note[0]


def test_a_column_for_each_arm_may_have_costs_gaps_and_totals():
    log = pd.DataFrame({"a": [2, 4, 3, 1, 10], "b": [1, None, 2, 3, 6], "pa": [1, 1, 1, 1, 4], "pb": [2, 2, 2, 2, 8]})
    options = {"reward": ["a", "b"], "cost": ["pa", "pb"]}
    assert ratios(jb.read_log(log, drop_missing=True, **options)) == {"a": 2.5, "b": 1}
    assert ratios(jb.read_log(log, blank="zero", **options)) == {"a": 2.5, "b": 0.75}
    with pytest.raises(ValueError, match=r"several reward columns .* and no arm"):
        jb.read_log(log, arm="a", **options)


def test_a_workbook_is_searched_for_its_sheet(tmp_path):
    log, options = pd.DataFrame({"ad": ["007", "NA", 7], "won": [1, 2.5, "4,5"]}), {"arm": "ad", "reward": "won"}
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"Report": ["March"]}).to_excel(book, sheet_name="Cover")
        log.to_excel(book, sheet_name="March", startrow=2)
    assert ratios(jb.read_log(tmp_path / "log.xlsx", **options)) == {"007": 1, "NA": 2.5, "7": 4.5}
    with pd.ExcelWriter(tmp_path / "log.xlsx", mode="a") as book:
        log.assign(won=[1, "x", 3]).to_excel(book, sheet_name="April")
    with pytest.raises(ValueError, match="'March' and 'April'; set sheet"):
        jb.read_log(tmp_path / "log.xlsx", **options)
    with pytest.raises(ValueError, match="sheet 'April', row 3: column 'won' holds 'x'"):
        jb.read_log(tmp_path / "log.xlsx", sheet="april", **options)


@pytest.mark.parametrize("name", ["workbook.xlsx", "table.parquet", "gzipped.csv.gz"])
def test_a_file_cut_short_is_called_damaged(name, tmp_path):
    (tmp_path / name).write_bytes((EXPORTS / name).read_bytes()[:-20])
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        jb.read_log(tmp_path / name, arm="ad", reward="clicks")


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_a_frames_text_columns_may_have_any_type(dtype):
    log = pd.DataFrame({"ad": ["a", "b", "a"], "won": ["$1\u00a0000", None, "0" * 18 + "5"]}).astype(dtype)
    log["tags"], log["pairs"] = [[1], [2], []], [(1, 2), (3, 4), (5, 6)]
    assert ratios(jb.read_log(log, arm="ad", reward="won", blank="zero")) == {"a": 502.5, "b": 0}


def test_a_bad_row_is_named_far_down_a_long_file(tmp_path):
    (tmp_path / "log.csv").write_text("ad,won\n" + "a,1\nb,2\n" * 131_071 + '"a\n",1\n' + "b,2,5\n")
    with pytest.raises(ValueError, match="line 262146: it has too many cells"):
        jb.read_log(tmp_path / "log.csv", arm="ad", reward="won")
