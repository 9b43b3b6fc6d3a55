"""The `Scan` driver: the loop's own step, again and again. It runs any mechanism."""

from collections.abc import Callable
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers.base import BLOCK, Driver, Setup, mean_over_sweep, while_fuelled
from jaxbandit.drivers.until_sure.packing import until_all_end
from jaxbandit.kernels.draws.posteriors import RETRY
from jaxbandit.kernels.forms import fixed_loop
from jaxbandit.mechanisms.structure import Structure
from jaxbandit.pytree import PyTree, leaf, pytree, static
from jaxbandit.scan.loop import Loop, TrialState
from jaxbandit.scan.runs import Runs

# How many times as long as one comparison of the arms these kinds of step take on a CPU. On a GPU they differ
# little, since most of any step's time goes to reading the arms from memory.
_STEP_WEIGHTS: dict[Structure | None, int] = {
    Structure.REJECTION: 25,
    Structure.BATCHES: 4,
    Structure.SCHEDULE: 2,
    Structure.RATIONS: 4,
}
# Each horizon wastes the rest of its last block, so horizons that lie less than a block apart get this shorter one.
_SHORT_BLOCK = 8


@pytree
class Scan(Driver):
    step_cost: Array  # of one block of the loop's steps
    block: int = static()  # how many steps are made before it asks whether any trial is still going

    @classmethod
    def plan(cls, setup: Setup) -> Self:
        weight = 1 if setup.on_gpu else _STEP_WEIGHTS.get(setup.structure, 1)
        step_cost, block = weight * (10 + setup.arms), _block(setup)
        return cls(leaf(cls.trial_cost(setup, step_cost), np.float32), leaf(block * step_cost, np.float32), block)

    @staticmethod
    def trial_cost(setup: Setup, step_cost: float) -> float:
        return setup.expected_rounds * step_cost

    def start(self, loop: Loop) -> PyTree:
        return loop.init()

    def advance(self, loop: Loop, horizon_index: Array, state: PyTree, fuel: Array) -> tuple[PyTree, Array]:
        if loop.stopping.sureness is not None:
            return until_all_end(loop, lambda _: jnp.bool_(True), loop.is_going, self.step, state, fuel)
        # Each trial ends in its own time, and waits there for the rest of the tile.
        return while_fuelled(
            lambda trial: mean_over_sweep(loop, loop.is_going(trial)) > 0,
            lambda trial, fuel: self.step(loop, trial, fuel),
            state,
            fuel,
        )

    def step(self, loop: Loop, trial: TrialState, fuel: Array) -> tuple[TrialState, Array]:
        """A block of steps, which each make one pull in each trial. A subclass may make more, or none."""
        return self.in_a_block(lambda trial: loop.step(trial)[0], trial), fuel - self.step_cost

    def in_a_block(self, step: Callable[[TrialState], TrialState], trial: TrialState) -> TrialState:
        """It needs no mask, since a step leaves a trial that has ended as it is."""
        return fixed_loop(self.block, lambda _, trial: step(trial), trial)

    def finish(self, loop: Loop, state: PyTree) -> Runs:
        return loop.finish(state)


@pytree
class Retries(Scan):
    """For a step that draws by rejection. A trial whose attempt fails sits this step out, and holds up no other."""

    def step(self, loop: Loop, trial: TrialState, fuel: Array) -> tuple[TrialState, Array]:
        def attempt(trial: TrialState) -> TrialState:
            state, arm = loop.mechanism.attempt(trial.state, *loop.view(trial))  # type: ignore[attr-defined]
            asked, is_pulled = loop.accept(trial, (state, arm))
            asked = asked._replace(status=jnp.where(arm == RETRY, trial.status, asked.status))
            return loop.pull(asked, is_pulled)[0]

        return self.in_a_block(attempt, trial), fuel - self.step_cost


def _block(setup: Setup) -> int:
    if not setup.on_gpu:
        return 1
    if setup.expected_rounds < BLOCK * (len(setup.rounds) - 1):
        return _SHORT_BLOCK
    # With many arms, a good share of the attempts are rejected and make no pull.
    return 2 * BLOCK if setup.structure is Structure.REJECTION else BLOCK
