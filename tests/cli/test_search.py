import json

import jaxbandit as jb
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
