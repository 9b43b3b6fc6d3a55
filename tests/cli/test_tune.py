import json

import jaxbandit as jb
from tests.helpers import reference_problem

TINY = "--reward-means .3,.6,.2 --cost-means .5,.4,.3 --format json"


def test_tune_prints_the_winner_and_sends_the_search_to_stderr(cli):
    status, out, err = cli(f"tune {TINY} -m epsilon-first --budget 30 --trials 256")
    tuned = jb.tune(reference_problem("tiny"), jb.EpsilonFirst, over="epsilon", budget=30, trials=256)
    assert (status, json.loads(out)) == (0, tuned.result.records) and "share_lost" in err
