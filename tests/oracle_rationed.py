"""Elimination, halving, and accepts and rejects under a budget, as float64 loops in the manner of `tests/oracle.py`."""

import math

import numpy as np

from tests.oracle import TooClose, ratio
from tests.oracle_selection import ranked


class Trial:
    """Spends a budget on one trial's `draws` [arm, pull, reward or cost]. A tie goes to the higher `priority`."""

    def __init__(self, draws, budget, priority):
        self.draws, self.budget, self.priority = draws, budget, priority
        self.pulls, self.sums = [0] * len(draws), np.zeros((len(draws), 2))

    def spend_up_to(self, ration, alive):
        """Whether every survivor reached the ration with some of the budget still left."""
        while self.sums[:, 1].sum() < self.budget * (1 - 1e-9):
            arm = min(alive, key=lambda arm: (self.sums[arm, 1], -self.priority[arm]))
            if self.sums[arm, 1] >= ration * (1 - 1e-9):
                return True
            self.sums[arm] += self.draws[arm, self.pulls[arm]]
            self.pulls[arm] += 1
        return False

    def ratio(self, arm, since=(0, 0)):
        own = self.sums[arm] - since
        return ratio(*(own if own[1] else self.sums[arm])) if self.pulls[arm] else -math.inf

    def best(self, arms, count, score):
        """The best `count` of the arms. Only a tie at the cut matters."""
        order = sorted(arms, key=score, reverse=True)
        if 0 < count < len(order):
            ranked(order[count - 1 : count + 1], score)
        return order[:count]

    def elimination_rations(self):
        arms = len(self.draws)
        harmonic = 0.5 + sum(1 / i for i in range(2, arms + 1))
        return [self.budget / harmonic / alive for alive in range(arms, 2, -1)] + [math.inf]


def elimination(trial, mechanism):
    alive = list(range(len(trial.pulls)))
    for ration in trial.elimination_rations():
        if trial.spend_up_to(ration, alive):
            alive = trial.best(alive, len(alive) - 1, trial.ratio)
    return set(trial.best(alive, 1, trial.ratio))


def halving(trial, mechanism):
    alive, ration, before = list(range(len(trial.pulls))), 0, 0 * trial.sums
    phases = math.ceil(math.log2(len(alive)))

    def score(arm):
        return trial.ratio(arm, before[arm])

    while trial.spend_up_to(
        ration := ration + trial.budget / phases / len(alive) if len(alive) > 2 else math.inf, alive
    ):
        alive = trial.best(alive, math.ceil(len(alive) / 2), score)
        before = before if mechanism.reuse else trial.sums.copy()
    return set(trial.best(alive, 1, score))


def accepts_rejects(trial, mechanism):
    active, accepted = list(range(len(trial.pulls))), set()
    for ration in trial.elimination_rations():
        if not trial.spend_up_to(ration, active):
            break
        active, places = ranked(active, trial.ratio), mechanism.top - len(accepted)
        values = [*map(trial.ratio, active), -math.inf]
        if places and math.isclose(values[0] - values[places], values[places - 1] - values[-2], rel_tol=1e-5):
            raise TooClose
        if places and values[0] - values[places] > values[places - 1] - values[-2]:
            accepted.add(active.pop(0))
        else:
            active.pop()
    return accepted | set(trial.best(active, mechanism.top - len(accepted), trial.ratio))
