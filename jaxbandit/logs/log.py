"""What a log holds, before it is asked to be a whole problem."""

from dataclasses import dataclass
from typing import cast

from jaxbandit.problems.laws import Floats, Integers, Law
from jaxbandit.problems.ratios import ratio


@dataclass(frozen=True)
class Log:
    """The laws of the arms that have a ratio. Unlike a `Problem`, it may have only one of those."""

    reward: Law
    cost: Law
    names: tuple[str, ...]  # [K]
    notes: tuple[str, ...]
    idle: tuple[str, ...] = ()  # the other arms, whose rows show no pull or no cost yet

    @property
    def counts(self) -> Integers:
        """[K]: each arm's rows, or the pulls that they count."""
        return cast(Integers, self.reward.log_counts)

    @property
    def ratios(self) -> Floats:
        return ratio(self.reward.mean, self.cost.mean)
