import json
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import jaxbandit as jb
from jaxbandit.cli.searches import plan
from jaxbandit.planning.needed import BudgetNeeded, RoundsNeeded
from jaxbandit.planning.search import Tried
from tests.helpers import reference_problem

TINY = "--reward-means .3,.6,.2 --cost-means .5,.4,.3 --format json"
THREE = "-m uniform -m uniform -m uniform"
OF_ROUNDS = ["mechanism", "rounds", "low", "high", "mean_spend", "oracle", "note"]


def tried(name, kind, cost):
    """A round costs `cost`, and the error halves as the horizon grows tenfold."""
    horizon, error = 10.0 ** np.arange(6), 0.5 ** np.arange(6)
    rounds, spend = (horizon, horizon * cost) if kind == "rounds" else (horizon / cost, horizon)
    return Tried(name, kind, 0.05, True, horizon, error, error * 0.9, error * 1.1, rounds, spend)


def rounds(name, answer, low, high, cost=1):
    return RoundsNeeded(answer, low, high, answer * cost, False, "", None, None, tried(name, "rounds", cost))


def budget(name, answer, low, high, resampled=(None, None), note=""):
    return BudgetNeeded(answer, low, high, answer and answer / 2, False, note, *resampled, tried(name, "budget", 2))


def answering(answers):
    return mock.patch.multiple(plan, answer=mock.Mock(side_effect=answers), compile_together=mock.Mock())


def planned(cli, *answers, options=THREE):
    """The command's status, rows and stderr, if the searches gave these answers."""
    with answering(answers):
        status, out, err = cli(f"plan {TINY} {options}")
    return status, json.loads(out), err


def standings(rows):
    return [row["note"].partition(":")[0] for row in rows]


def test_with_costs_the_plan_is_in_money_even_for_a_mechanism_that_plans_by_rounds(cli, tmp_path):
    status, out, err = cli(f"plan {TINY} -m uniform -m rcb --error 0.1 --precision 0.1 --plot {tmp_path}/plan.png")
    uniform, rcb = json.loads(out)
    needed = jb.budget_needed(reference_problem("tiny"), jb.Uniform(), error=0.1, precision=0.1)
    assert status == 0 and list(uniform) == [*OF_ROUNDS, "budget", "budget_low", "budget_high"]
    assert list(uniform.values())[-3:] == [needed.budget, needed.low, needed.high]
    assert uniform["low"] < uniform["rounds"] == round(needed.mean_rounds) < uniform["high"]
    assert rcb["oracle"] and rcb["budget_low"] < rcb["budget"] == rcb["mean_spend"] < rcb["budget_high"]
    assert uniform["note"].startswith("recommended") and rcb["note"].startswith("planned by rounds")
    assert f"Run Uniform, and budget about {needed.budget:.0f}." in err
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("option", ["--by rounds", "--max-rounds 1e4"])
def test_rounds_can_still_be_asked_for(cli, option):
    (row,) = json.loads(cli(f"plan {TINY} -m se --error 0.1 --precision 0.1 {option}")[1])
    needed = jb.rounds_needed(reference_problem("tiny"), jb.SuccessiveElimination(), error=0.1, precision=0.1)
    assert list(row) == OF_ROUNDS and row["mechanism"] == "SuccessiveElimination"
    assert list(row.values())[1:5] == [needed.rounds, needed.low, needed.high, pytest.approx(needed.mean_spend)]


def test_without_costs_the_plan_is_in_rounds_and_equal_spends_are_level(cli):
    rows = json.loads(cli("plan --reward-means 1,0 -m uniform -m se --format json")[1])
    assert list(rows[0]) == OF_ROUNDS and standings(rows) == ["level with SuccessiveElimination", "level with Uniform"]


def test_plan_gives_each_answer_before_it_starts_on_the_next(cli, capsys):
    said = []

    def answer(*study, **options):
        said.append(capsys.readouterr().err)
        return budget("A", 2400.0, 2300.0, 2500.0)

    with answering(answer):
        cli(f"plan {TINY} -m uniform -m uniform")
    assert said == ["", "A: a budget of 2,400, which buys about 1,200 rounds\n"]


def test_plan_recommends_only_a_mechanism_that_surely_spends_less(cli):
    def verdicts(*answers):
        return standings(planned(cli, *answers, options=f"{THREE} --by rounds")[1])

    near, far = rounds("near", 100, 95, 105), rounds("far", 200, 190, 210)
    assert verdicts(far, near, rounds("C", 104, 99, 109)) == ["", "level with C", "level with near"]
    assert verdicts(far, near, rounds("C", 104, 99, 109, cost=0.5)) == ["", "", "recommended"]
    assert verdicts(far, rounds("open", 100, 95, None), rounds("C", 900, 800, 990))[0].startswith("level")


def test_plan_never_recommends_an_oracle(cli):
    oracle = replace(budget("A", 10, 9, 11), oracle=True)
    _, rows, err = planned(cli, oracle, budget("B", 90, 85, 95), options="-m uniform -m uniform")
    assert standings(rows) == ["", "recommended"] and "Run B" in err
    assert rows[1]["note"].endswith("the least, apart from any oracle")


def test_a_single_mechanism_wins_no_contest(cli):
    _, rows, err = planned(cli, budget("A", 90, 85, 95), options="-m uniform")
    assert standings(rows) == [""] and "Run A" in err


def test_a_tolerance_is_not_suggested_to_someone_who_gave_one(cli):
    err = planned(cli, budget("A", 30, 20, 40, (10, None)), options="-m uniform --tolerance 0.05")[2]
    assert "try a larger --tolerance." in err


@pytest.mark.parametrize(
    ("rows", "options", "flaw"),
    [
        ("a,100,0\nb,100,0", "--tolerance 0.1", "no arm has earned anything"),
        ("a,1000,50\nb,1000,50", "", "the log's best arms tie"),
        ("a,3,2\nb,1000,50", "", "has only 3 rows"),
        ("a,1000,50\nb,1000,50", "--tolerance 0.1", None),
        ("a,1000,50\nb,1000,51", "", None),
    ],
)
def test_no_budget_is_advised_from_a_log_that_makes_every_test_look_short(cli, tmp_path, rows, options, flaw):
    (tmp_path / "log.csv").write_text(f"arm,visitors,signups\n{rows}\n")
    log = f"--log {tmp_path}/log.csv --arm arm --reward signups --count visitors"
    with answering([rounds("A", 2, 2, 4)]):
        status, out, err = cli(f"plan {log} -m uniform {options}")
    assert status == 0 and out.splitlines()[0].endswith("note")
    assert ("Run A" in err, "Do not plan" in err) == (not flaw, bool(flaw)) and (flaw or "") in err


@pytest.mark.parametrize(("signups", "is_noted"), [([150, 450] * 2, True), ([295, 305] * 2, False)])
def test_a_plan_says_when_counted_pulls_are_not_independent(signups, is_noted):
    days = pd.DataFrame({"arm": list("aaaabbbbcccc"), "visitors": 1000, "signups": signups + [100] * 8})
    log = jb.read_log(days, arm="arm", reward="signups", count="visitors")
    note = jb.rounds_needed(log, jb.Uniform(), error=0.2, resamples=0).note
    assert ("a real test may need more" in note) == is_noted


def test_rounds_and_budgets_are_compared_by_what_they_spend(cli):
    _, rows, _ = planned(cli, budget("A", 90, 85, 95), rounds("B", 300, 290, 310, cost=0.2), budget("C", 80, 75, 85))
    assert standings(rows) == ["", "recommended", ""]
    assert list(rows[1].values())[-3:] == pytest.approx([60, 58, 62])


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (budget("A", 0.0012341, 0.001, 0.002), "Run A, and budget about 0.00124. If it ends there, it picks"),
        (budget("A", 3e9, 2e9, 4e9, (1e9, 7.001e9)), "so be ready for 7,010,000,000."),
        (budget("A", 30, 20, 40, (30, 30)), "need about as much."),
        (budget("A", 30, 20, 40), "until `jaxbandit next` says that you may stop usually takes several times as much"),
        (budget("A", 30, 20, 40, (10, None)), "it could take far more"),
        (budget("A", None, 40, None, note="not reached"), "No mechanism that you could run reached an error of 5%"),
    ],
)
def test_plan_says_what_to_budget(cli, answer, words):
    assert words in planned(cli, answer, options="-m uniform")[2]


@pytest.mark.parametrize(("failure", "status"), [(ValueError("refused"), 2), (KeyboardInterrupt, 130)])
def test_plan_prints_the_rows_that_it_finished(cli, failure, status):
    ended, rows, err = planned(cli, budget("A", 100, 95, 105), budget("B", 200, 190, 210), failure)
    assert (ended, standings(rows)) == (status, ["", ""]) and "Run A" not in err


def test_a_plot_that_fails_does_not_lose_the_table(cli, tmp_path):
    with mock.patch.object(Figure, "savefig", side_effect=OSError("the disk is full")):
        status, rows, err = planned(cli, budget("A", 100, 95, 105), options=f"-m uniform --plot {tmp_path}/plan.svg")
    assert (status, rows[0]["budget"]) == (2, 100) and "Run A" in err and "the disk is full" in err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--plot plan.txt", ".png, .pdf or .svg"),
        ("--plot no/such/plan.png", "no folder"),
        ("--max-rounds 100 --max-budget 100", "give only --max-budget"),
        ("--by rounds --max-budget 100", "give --max-rounds"),
        ("--error 5", "between 0 and 1"),
        ("--max-budget -1", "--max-budget must be positive"),
        ("--max-budget 0.5", "at least 2"),
    ],
)
def test_a_mistake_is_refused_before_any_work(cli, options, words):
    with mock.patch.object(plan, "compile_together", side_effect=AssertionError):
        status, out, err = cli(f"plan {TINY} {options}")
    assert (status, out) == (2, "") and words in err and err.count("\n") == 1


def test_the_picture_shows_each_curve_the_target_and_the_answers_in_money():
    answers = [
        budget("$a^$", 300, 280, 320, (100, 900)),
        rounds("B", 1000, 900, 1100, cost=0.5),
        budget("C", None, 9, None),
    ]
    ax = jb.plot_needed(answers, ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert labels == [r"\$a^\$: 300", "B: 500", "C: not reached", "target, 5%", "range over resampled logs"]
    drawn = [np.asarray(line.get_xdata()).tolist() for line in ax.lines]
    assert drawn[1] == answers[1].tried.mean_spend.tolist() and [280, 320] in drawn and [450, 550] in drawn
    assert ax.collections[-1].get_segments()[0][:, 0].tolist() == [100, 900]
    with pytest.raises(TypeError, match="what budget_needed or rounds_needed returns"):
        jb.plot_needed(0.05)
