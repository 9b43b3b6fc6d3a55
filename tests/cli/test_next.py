import csv
import json
from dataclasses import fields
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import jaxbandit as jb
from jaxbandit.cli.groups import LogSource
from jaxbandit.logs.overlap import overlap_notes
from jaxbandit.logs.request import Request
from tests.planning.test_advice import clicks, read

NEXT = "next --log ads.csv --arm arm --reward reward --cost cost"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(frame):
    frame.to_csv("ads.csv", index=False)


@pytest.mark.parametrize("spend", ["1234567.89", "0.0007"])
def test_it_prints_what_python_does_and_the_amounts_add_up(cli, spend):
    saved(clicks([1.05, 1, 0.95]))
    status, out, _ = cli(f"{NEXT} --spend {spend}")
    assert status == 0 and out == f"{jb.advise(read('ads.csv'), spend=float(spend))}\n"
    assert sum(Decimal(line.split()[5].replace(",", "")) for line in out.splitlines()[1:4]) == Decimal(spend)


def test_every_format_carries_the_verdict_and_names_stay_text(cli, tmp_path):
    name = "=$a_1\x1b[2J$"
    saved(clicks([2, 1, 0.5]).replace("a", name))
    records = json.loads(cli(f"{NEXT} --spend 200 --format json --plot today.svg")[1])
    assert [(one["leader"], one["can_stop"], one["spend"]) for one in records] == [(name, True, x) for x in (200, 0, 0)]
    assert "You may stop" in (tmp_path / "today.svg").read_text("utf-8")
    first, *_ = csv.DictReader(cli(f"{NEXT} --format csv")[1].splitlines())
    assert first["can_stop"] == "True" and first["arm"] == first["leader"] == r"'=$a_1\x1b[2J$"
    for form in ("table", "markdown", "latex"):
        out = cli(f"{NEXT} --format {form}")[1]
        assert "You may stop" in out and "\x1b" not in out


def test_day_one_may_have_a_single_arm_with_a_cost(cli):
    saved(pd.DataFrame({"arm": ["a", "a", "b"], "reward": [3, 0, 1], "cost": [2.5, 1, 0]}))
    _, out, err = cli(f"{NEXT} --spend 90 --new c --format json")
    records = json.loads(out)
    assert "such as 'b', counts as new" in err and "--drop-free" in err
    assert [(one["arm"], one["ratio"]) for one in records] == [("a", 3 / 3.5), ("b", None), ("c", None)]
    assert min(one["spend"] for one in records) >= 15 and not records[0]["can_stop"]
    assert "at least 2 arms" in cli(f"{NEXT} --drop-free")[2]


def test_a_loss_is_named_and_another_mechanism_makes_its_own_split(cli):
    frame = clicks([2, 1, 0.5])
    saved(frame.assign(reward=frame.reward - 3 * frame.cost))
    assert "Every arm has made a loss" in cli(NEXT)[1]
    saved(clicks([1.05, 1, 0.2]))
    assert [one["pulls"] for one in json.loads(cli(f"{NEXT} --pulls 300 -m uniform --format json")[1])] == [100] * 3


def test_it_takes_every_option_of_read_log():
    assert {one.name for one in fields(LogSource)} == {"log", *(one.name for one in fields(Request))}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("next --spend 5", "--log ads.csv"),
        ("next --log ads.csv", "names of its columns"),
        (f"{NEXT} --spend $200", "--spend needs a number"),
        (f"{NEXT} --plot ads.csv", ".png, .pdf or .svg"),
        (f"{NEXT} -m rcb", "RCB"),
        (f"{NEXT} --reward-scale 0.1", "scale"),
        (f"{NEXT} --exclude a --new a", "both"),
    ],
)
def test_a_mistake_is_one_line(cli, line, message):
    saved(clicks([1, 1, 1], rows=5))
    status, out, err = cli(line)
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_exports_that_overlap_are_refused_since_they_would_end_the_test_too_soon(cli):
    tuesday = clicks([1.2, 1, 0.5], rows=40).sample(frac=1, random_state=0)
    monday = tuesday[:90].copy()
    monday.iloc[-6:, 1] += 1  # The latest rows were revised overnight.
    saved(tuesday)
    monday.to_csv("monday.csv", index=False)
    status, out, err = cli(f"{NEXT} --log monday.csv")
    assert (status, out) == (2, "") and "files 1 and 2 of the log seem to hold the same rows" in err
    with pytest.raises(ValueError, match="give only the latest export"):
        jb.advise(read([monday, tuesday]))


@pytest.mark.parametrize(("arms", "rows", "values"), [(3, 40, 2), (3, 10, 10), (20, 2, 2), (20, 1, 3), (5, 4, 4)])
def test_separate_days_with_equal_rows_are_not_taken_to_overlap(arms, rows, values):
    rng, arm = np.random.default_rng(0), np.arange(arms).repeat(rows)
    days = [pd.DataFrame({"arm": arm, "reward": rng.integers(values, size=len(arm)), "cost": 50}) for _ in range(30)]
    assert not overlap_notes(days)
