"""All that the results so far add up to, in float64 and in the user's units. Their order does not matter."""

from typing import NamedTuple

import numpy as np

from jaxbandit.problems.laws import Floats, Integers

REWARD, COST = 0, 1
# The two sides whose product makes each of the centred squares.
_FIRST, _SECOND = [REWARD, COST, REWARD], [REWARD, COST, COST]


class Results(NamedTuple):
    """N rows, each of which stands for some equal pulls."""

    arm: Integers  # [N]: the arms' numbers
    values: Floats  # [2, N]: the reward and the cost of one pull
    times: Integers  # [N], at least 1


class Ledger(NamedTuple):
    pulls: Integers  # [K]
    sums: Floats  # [2, K]: of the rewards and the costs
    squares: Floats  # [3, K]: the centred squares of the rewards and of the costs, and their product
    lowest: Floats  # [2]: the least reward and the least cost
    largest: Floats  # [2]: their greatest sizes
    finest: Floats  # [2]: their least sizes above 0

    @staticmethod
    def empty(arms: int) -> Ledger:
        none = np.full(2, np.inf)
        return Ledger(np.zeros(arms, np.int64), np.zeros((2, arms)), np.zeros((3, arms)), none, np.zeros(2), none)

    @property
    def rounds(self) -> int:
        return int(self.pulls.sum())

    @property
    def spent(self) -> float:
        return float(self.sums[COST].sum())

    @property
    def means(self) -> Floats:
        """[2, K], and 0 for an arm with no pull."""
        return self.sums / np.maximum(self.pulls, 1)

    def plus(self, results: Results) -> Ledger:
        """The squares are centred within the new rows first, and then joined to the old by Chan's formula."""
        arm, values, times = results

        def by_arm(rows: Floats) -> Floats:
            return np.array([np.bincount(arm, row * times, len(self.pulls)) for row in rows])

        pulls, sums = np.bincount(arm, times, len(self.pulls)).astype(np.int64), by_arm(values)
        means = sums / np.maximum(pulls, 1)
        within = by_arm(products(values - means[:, arm]))
        between = products(means - self.means) * (self.pulls * pulls / np.maximum(self.pulls + pulls, 1))
        sizes = abs(values)
        return Ledger(
            self.pulls + pulls,
            self.sums + sums,
            self.squares + within + between,
            np.minimum(self.lowest, values.min(1)),
            np.maximum(self.largest, sizes.max(1)),
            np.minimum(self.finest, sizes.min(1, where=sizes > 0, initial=np.inf)),
        )


def products(sides: Floats) -> Floats:
    """From a reward and a cost [2, ...]: the square of each, and their product [3, ...]."""
    return sides[_FIRST] * sides[_SECOND]
