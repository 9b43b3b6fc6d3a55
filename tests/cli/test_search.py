import json
from unittest import mock

import pytest

import jaxbandit as jb
from jaxbandit.planning.needed import RoundsNeeded
from tests.helpers import reference_problem

TINY = "--reward-means .3,.6,.2 --cost-means .5,.4,.3 --format json"


def test_plan_gives_a_row_for_each_mechanism(cli):
    status, out, _ = cli(f"plan {TINY} -m uniform -m se --error 0.1")
    needed = jb.rounds_needed(reference_problem("tiny"), jb.SuccessiveElimination(), error=0.1)
    assert status == 0 and [row["mechanism"] for row in json.loads(out)] == ["Uniform", "SuccessiveElimination"]
    assert json.loads(out)[1]["rounds"] == needed.rounds


def test_tune_prints_the_winner_and_sends_the_search_to_stderr(cli):
    status, out, err = cli(f"tune {TINY} -m epsilon-first --budget 30 --trials 256")
    tuned = jb.tune(reference_problem("tiny"), jb.EpsilonFirst, over="epsilon", budget=30, trials=256)
    assert (status, json.loads(out)) == (0, tuned.result.records) and "share_lost" in err


def test_plan_never_recommends_an_oracle(cli):
    rows = json.loads(cli(f"plan {TINY} -m uniform -m rcb --error 0.1 --precision 0.05")[1])
    assert rows[1]["oracle"] and rows[1]["mean_spend"] < rows[0]["mean_spend"]
    assert [row["note"][:11] for row in rows] == ["recommended", ""]


def planned(cli, *answers):
    with mock.patch.object(jb, "rounds_needed", side_effect=answers):
        status, out, _ = cli(f"plan {TINY} -m uniform -m se -m auto")
    return status, [row["note"].partition(":")[0] for row in json.loads(out)]


def needs(rounds, low, high, cost=1):
    return RoundsNeeded(rounds, low, high, rounds * cost, False, "", None, None, None)


def test_plan_gives_each_answer_before_it_starts_on_the_next(cli, capsys):
    said = []

    def answer(*study, **options):
        said.append(capsys.readouterr().err)
        return needs(1200, 1100, 1300, cost=2)

    with mock.patch.object(jb, "rounds_needed", answer):
        cli(f"plan {TINY} -m uniform -m se")
    assert said == ["", "Uniform: 1,200 rounds, which spend 2,400\n"]


def test_plan_says_that_mechanisms_which_spend_the_same_are_level(cli):
    rows = json.loads(cli("plan --reward-means 1,0 -m uniform -m se --format json")[1])
    assert [row["note"].partition(":")[0] for row in rows] == ["level with SuccessiveElimination", "level with Uniform"]


def test_plan_recommends_only_a_mechanism_that_surely_spends_less(cli):
    near, far = needs(100, 95, 105), needs(200, 190, 210)
    assert planned(cli, far, near, needs(104, 99, 109))[1] == [
        "",
        "level with Auto",
        "level with SuccessiveElimination",
    ]
    assert planned(cli, far, near, needs(104, 99, 109, cost=0.5))[1] == ["", "", "recommended"]
    assert planned(cli, far, needs(100, 95, None), needs(900, 800, 990))[1][0].startswith("level")


@pytest.mark.parametrize(("failure", "status"), [(ValueError("refused"), 2), (KeyboardInterrupt, 130)])
def test_plan_prints_the_rows_that_it_finished(cli, failure, status):
    assert planned(cli, needs(100, 95, 105), needs(200, 190, 210), failure) == (status, ["", ""])
