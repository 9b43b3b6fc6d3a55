"""Whether rows that count yes/no pulls differ by more than independent pulls would.

A keyword's rate and its price move from day to day, so its ten thousand clicks on three days say less than their
number suggests. Each row's ratio is taken to stray from its arm's by a share whose variance all the arms have in
common. That is estimated by the method of moments, from Pearson's statistic.
"""

import numpy as np
import pandas as pd

from jaxbandit.problems.laws import Floats

# Independent pulls put Pearson's statistic this many standard deviations above its mean in about one log in twenty.
_BEYOND_CHANCE = 1.8
# With fewer rows for each arm than this, on average, a log may well hide how far they stray.
_LEAST_ROWS = 4


def design_effects(rows: pd.DataFrame) -> Floats | None:
    """[K], in the order in which the arms appear: how many times as large the variance of each arm's ratio is as
    independent pulls would make it. `rows` has the columns arm, reward, count and any cost.

    Too few rows cannot show it. Pulls with no price, such as the visitors of an A/B test, are then taken to be
    independent. Prices do move, so for a log with costs the answer is None.
    """
    arm, counts = pd.factorize(rows.arm)[0], rows["count"].to_numpy()
    successes, costs = rows.reward.to_numpy(), rows.get("cost", rows["count"]).to_numpy()
    if "cost" in rows and np.count_nonzero(counts) < _LEAST_ROWS * (arm.max() + 1):
        return None

    def by_arm(values: Floats) -> Floats:
        return np.bincount(arm, values)

    pulls, paid = by_arm(counts), by_arm(successes)
    rate, miss = paid / pulls, np.maximum(pulls - paid, 1) / pulls
    variances = counts * (rate * miss)[arm]
    # In a row that expects less than one success, a single one would swamp the statistic.
    is_used = (counts * rate[arm] >= 1) & (costs > 0)
    used_pulls, used_cost = (np.maximum(by_arm(is_used * one), np.finfo(float).tiny) for one in (counts, costs))
    residuals = successes - costs * (by_arm(is_used * successes) / used_cost)[arm]
    pearson = (residuals[is_used] ** 2 / variances[is_used]).sum()
    freedom = np.maximum(by_arm(is_used) - 1, 0).sum()
    if not freedom or pearson <= freedom + _BEYOND_CHANCE * np.sqrt(2 * freedom):
        return np.ones(len(pulls))
    leverage = rate / miss * (used_pulls - by_arm(is_used * counts**2) / used_pulls)
    straying = (pearson - freedom) / leverage.sum()
    return 1 + straying * rate / miss * by_arm(counts**2) / pulls
