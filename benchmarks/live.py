"""The figures in docs/agent.md: `python -m benchmarks.live [seed] [experiments for each problem]`.

Each problem's budget is planned for a 5% error, pull by pull. An agent then spends it in equal batches, and learns the
results only after each. It fails if 14 batches err more than 8%.
"""

import sys
import time

import numpy as np

import jaxbandit as jb
from benchmarks.stopping import random_problem
from jaxbandit.results.intervals import counted

PROBLEMS, PLANNED, ALLOWED = 20, 0.05, 0.08
# An experiment that stops when it is sure spends a fourteenth of the planned budget a day, for at most this many days.
MOST_DAYS = 140


def spend_a_day(agent, problem, spend, rng):
    """Each arm is pulled until it has spent its part, which is rounded at random to a whole number of charges."""
    parts, arms = agent.ask(spend=spend).to_numpy(), np.arange(problem.arms)
    charged = np.diff(np.floor(np.r_[0, parts.cumsum()] + rng.random())).astype(int)
    free = np.where(charged > 0, rng.negative_binomial(np.maximum(charged, 1), problem.cost.mean), 0)
    for cost, pulls in ((1, charged), (0, free)):
        paid = rng.binomial(pulls, problem.reward.mean)
        yield arms, np.ones(len(arms)), np.full(len(arms), cost), paid
        yield arms, np.zeros(len(arms)), np.full(len(arms), cost), pulls - paid


def experiment(problem, daily, days, rng, stops_when_sure=False):
    """Whether the agent named a wrong arm, and after how many days."""
    agent, day = jb.Agent(jb.Auto(), problem.arms, seed=int(rng.integers(2**32))), 0
    while day < days and not (stops_when_sure and agent.can_stop(PLANNED)):
        *rows, times = np.hstack(list(spend_a_day(agent, problem, daily, rng)))
        agent.tell(*rows, times=times)
        day += 1
    return not problem.correct()[agent.best], day


def shown(errors):
    found = counted(int(errors.sum()), len(errors), 0.95)
    return f"{found['error']:.1%} of {len(errors):,} (95% interval {found['low']:.1%} to {found['high']:.1%})"


def errors(seed, each):
    rng, found = np.random.default_rng([seed, 17]), {14: [], 7: [], "sure": []}
    for _ in range(PROBLEMS):
        problem = random_problem("Bernoulli", rng)
        budget = jb.budget_needed(problem, jb.Auto(), error=PLANNED, seed=seed, precision=0.2, progress=False).budget
        for days in (14, 7):
            found[days] += [experiment(problem, budget / days, days, rng) for _ in range(each)]
        found["sure"] += [experiment(problem, budget / 14, MOST_DAYS, rng, True) for _ in range(-(-each // 10))]
    for days in (14, 7):
        print(f"{days} batches erred in {shown(np.array(found[days])[:, 0])}", flush=True)
    wrong, days = np.transpose(found["sure"])
    print(
        f"stopping when sure erred in {shown(wrong)}, after a median of {np.median(days):.0f} days; "
        f"{np.mean(days == MOST_DAYS):.1%} ran for all {MOST_DAYS}"
    )
    return np.mean(found[14], 0)[0]


def milliseconds(call, repeats):
    """The median of a call's CPU time."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1e3 * np.median(times)


def timings(seed):
    rng = np.random.default_rng(seed)
    problem, arm = random_problem("Bernoulli", rng), rng.integers(0, 10, 10**6)
    rows = arm, rng.random(len(arm)) < problem.reward.mean[arm], rng.random(len(arm)) < problem.cost.mean[arm]
    for mechanism in (jb.Auto(), jb.BudgetedThompson()):
        agent = jb.Agent(mechanism, 10, reward_bounds=(0, 1), cost_bounds=(0, 1))
        agent.tell(*(column[:1000] for column in rows))
        asks, tells = [], []
        for _ in range(500):
            asks.append(milliseconds(agent.ask, 1))
            tells.append(milliseconds(lambda agent=agent: agent.tell(agent.ask(), *rng.integers(0, 2, 2)), 1))
        splits = [milliseconds(lambda agent=agent, pulls=pulls: agent.ask(pulls=pulls), 21) for pulls in (10, 10**8)]
        print(
            f"{mechanism.name}, in ms: ask {np.median(asks):.2f}, tell {np.median(tells):.2f}, "
            f"can_stop {milliseconds(agent.can_stop, 21):.2f}, split of 10 pulls {splits[0]:.1f} and of 10^8 "
            f"{splits[1]:.1f}, tell of a million rows {milliseconds(lambda agent=agent: agent.tell(*rows), 1):,.0f}",
            flush=True,
        )


def main(seed=0, each=50):
    timings(seed)
    if (error := errors(seed, each)) > ALLOWED:
        sys.exit(f"An error of {error:.1%} in 14 batches is above {ALLOWED:.0%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
