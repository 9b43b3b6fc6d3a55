"""Mechanisms whose pulls are mostly known ahead. Each kind has a driver of its own."""

from typing import Any, ClassVar

from jax import Array

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.stats import Stats, Task


class ScheduledMechanism(Mechanism):
    """Pulls in phases whose lengths are known beforehand, so that the engine can draw a phase's sums at once.

    The first phase pulls every arm. After each phase `step` returns, in place of one arm, a mask [K, ...] of the
    arms to pull in the next.
    """

    plans_by = "rounds"

    eliminates: ClassVar[bool] = False
    """True if an arm that is left out never returns, and `step` then ignores it. The engine may take its row out of
    `stats`, and out of each leaf [K, T] of the state."""

    skips_empty_phases: ClassVar[bool] = False
    """True if `step` keeps `task.kept` arms, however many that drops."""

    def schedule(self, task: Task) -> list[tuple[int, int]]:
        """On the host. For each phase: how many arms it pulls, and how many times each."""
        raise TypeError(f"{type(self).__name__} must define schedule(self, task)")


class BatchedMechanism(Mechanism):
    """Each arm gets up to nine pulls to warm up. From then on, the arm that `step` names gets a batch of pulls."""

    plans_by = "rounds"

    def decisions(self, task: Task) -> int:
        """On the host: about how many batches there are to be."""
        raise TypeError(f"{type(self).__name__} must define decisions(self, task)")


class RetunedMechanism(Mechanism):
    """Follows a local index that it chooses anew, for each trial, at a few rounds fixed beforehand."""

    plans_by = "rounds"

    def epochs(self, task: Task) -> list[int]:
        """On the host: the round at which each epoch ends."""
        raise TypeError(f"{type(self).__name__} must define epochs(self, task)")

    def retune(self, stats: Stats, epoch: Array, task: Task) -> IndexMechanism:
        """The rule for this epoch, from 0. Its hyperparameters may have a value for each trial."""
        raise TypeError(f"{type(self).__name__} must define retune(self, stats, epoch, task)")


class TurnTakingMechanism(Mechanism):
    """Under a budget: sweeps over the arms again and again, and may then stay with one. Its `step` must do the same,
    one pull at a time, and must not count the pulls in its state."""

    plans_by = "budget"

    def sweeps_until(self, task: Task) -> Array:
        """The spend up to which it takes turns."""
        return task.budget

    def settled(self, state: Any) -> Array | None:
        """The arm [...] that it will pull for as long as it can afford to, or NO_ARM. None if it never settles."""
        return None
