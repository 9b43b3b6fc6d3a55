"""Laws that come from a log: they replay its rows, or have the rates that it counted."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxbandit.checks import MAX_ARMS, MAX_LOG_ROWS
from jaxbandit.problems.laws import LARGEST, Bernoulli, Floats, Law, numbers


class Sampled(Law):
    """Arm i gives one of the `counts[i]` values from `starts[i]` on: each as likely, or by `probs[i]`.

    Two such laws that share their `starts` array draw the same row, which keeps a reward with its cost.
    """

    values: Floats
    starts: NDArray[np.int64]
    counts: NDArray[np.int64]
    probs: Floats | None

    def __init__(
        self,
        values: Floats,
        starts: NDArray[np.int64],
        counts: NDArray[np.int64],
        probs: Floats | None = None,
        *,
        scale: float | None = None,
    ) -> None:
        vars(self).update(values=values, starts=starts, counts=counts)
        if probs is None:
            mean, square = (np.add.reduceat(power, starts) / counts for power in (values, values**2))
            largest = np.maximum.reduceat(values, starts)
        else:
            rows = self.by_arm()
            mean, square = ((probs * power).sum(1) for power in (rows, rows**2))
            largest = rows.max(1, where=probs > 0, initial=0)
        moments = {"mean": mean, "variance": np.maximum(square - mean**2, 0), "largest": largest}
        super().__init__(scale, values=values, starts=starts, counts=counts, probs=probs, **moments)

    def by_arm(self) -> Floats:
        """[arms, the most rows of any arm], with an arm's last value repeated to fill its row."""
        return self.values[self.starts[:, None] + np.minimum(np.arange(self.counts.max()), self.counts[:, None] - 1)]

    def __repr__(self) -> str:
        return f"Sampled({len(self.values):,} rows of {len(self.counts):,} arms)"


class Counted(Bernoulli):
    """Bernoulli arms whose rates `p` were seen in `counts` pulls, and so are only estimates."""

    counts: NDArray[np.int64]

    def __init__(self, p: ArrayLike, counts: ArrayLike, *, scale: float | None = None) -> None:
        super().__init__(p, scale=scale)
        vars(self)["counts"] = numbers("a count", counts, 1, LARGEST).astype(np.int64)

    def __repr__(self) -> str:
        return self._show(self.mean, self.counts)


def are_paired(reward: Law, cost: Law) -> bool:
    return isinstance(reward, Sampled) and isinstance(cost, Sampled) and reward.starts is cost.starts


def group_rows(arm: ArrayLike, reward: ArrayLike, cost: ArrayLike | None) -> tuple[Law, Law | None, list[str]]:
    """The two laws and the arms' names, in the order in which the arms first appear."""
    import pandas as pd

    labels = np.asarray(arm, object)
    if labels.ndim != 1 or len(labels) > MAX_LOG_ROWS:
        raise ValueError(f"arm must be a list with one name for each row, and at most {MAX_LOG_ROWS:,} rows")
    given = {"reward": reward} | ({} if cost is None else {"cost": cost})
    columns = [numbers(name, column, 0, LARGEST, ("row",)) for name, column in given.items()]
    for name, column in zip(given, columns, strict=True):
        if len(column) != len(labels):
            raise ValueError(f"arm has {len(labels):,} rows but {name} has {len(column):,}")
    codes, names = pd.factorize(labels)
    for row in np.flatnonzero(codes < 0)[:1]:
        raise ValueError(f"row {row} has no arm")
    if len(names) > MAX_ARMS:
        raise ValueError(f"the rows name {len(names):,} arms; the limit is {MAX_ARMS:,}")
    order, counts = codes.argsort(kind="stable"), np.bincount(codes)
    starts = counts.cumsum() - counts
    laws = [Sampled(column[order], starts, counts) for column in columns]
    return laws[0], None if cost is None else laws[1], list(map(str, names))
