"""The plain driver: the loop's own step, again and again. It runs any mechanism."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers.base import Driver, Setup, share, while_fuelled
from jaxbandit.kernels.posteriors import RETRY
from jaxbandit.pytree import PyTree, leaf, pytree
from jaxbandit.scan.loop import Loop, TrialState
from jaxbandit.scan.runs import Runs

# The cost of one arm's draws from its posteriors.
_ATTEMPT_COST = 40


def step_cost(arms: int) -> int:
    """The cost of a step that compares all the arms."""
    return 10 + arms


@pytree
class Scan(Driver):
    @classmethod
    def plan(cls, setup: Setup) -> Self:
        return cls(leaf(cls.cost_of(setup), np.float32))

    @staticmethod
    def cost_of(setup: Setup) -> float:
        return setup.expected_rounds * step_cost(setup.arms)

    def start(self, loop: Loop) -> PyTree:
        return loop.init()

    def advance(self, loop: Loop, horizon: Array, state: PyTree, fuel: Array) -> tuple[PyTree, Array]:
        # Each trial ends in its own time, and waits there for the rest of the tile.
        return while_fuelled(
            lambda trial: share(loop, loop.is_going(trial)) > 0,
            lambda trial, fuel: self.step(loop, trial, fuel),
            state,
            fuel,
        )

    def step(self, loop: Loop, trial: TrialState, fuel: Array) -> tuple[TrialState, Array]:
        """One pull in each trial. A subclass may make more, or none."""
        return loop.step(trial)[0], fuel - step_cost(loop.environment.arms)

    def finish(self, loop: Loop, state: PyTree) -> Runs:
        return loop.finish(state)


@pytree
class Retries(Scan):
    """For a step that draws by rejection. A trial whose attempt fails sits this step out, and holds up no other."""

    @staticmethod
    def cost_of(setup: Setup) -> float:
        return setup.expected_rounds * _ATTEMPT_COST * setup.arms

    def step(self, loop: Loop, trial: TrialState, fuel: Array) -> tuple[TrialState, Array]:
        state, arm = loop.mechanism.attempt(trial.state, *loop.view(trial))  # type: ignore[attr-defined]
        asked, is_pulled = loop.accept(trial, (state, arm))
        asked = asked._replace(status=jnp.where(arm == RETRY, trial.status, asked.status))
        return loop.pull(asked, is_pulled)[0], fuel - _ATTEMPT_COST * loop.environment.arms
