"""Mechanisms that take turns under a budget, and may then stay with one arm."""

from jax import Array

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import PyTree


class TurnTakingMechanism(Mechanism):
    """What a step must tell a driver if it declares `Structure.TURNS`. Its state must not count the pulls."""

    def sweeps_until(self, task: Task) -> Array:
        """The spend up to which it pulls every arm once, again and again."""
        return task.budget

    def settled(self, state: PyTree) -> Array | None:
        """The arm [T] that it will pull for as long as it can afford to, or NO_ARM. None if it never settles."""
        return None
