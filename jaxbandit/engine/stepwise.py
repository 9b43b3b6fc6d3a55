"""The plain driver: one pull a step. It runs any mechanism, and the faster drivers are tested against it."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.engine.arms import INIT, STEP, Sums
from jaxbandit.engine.tile import Runs, Tile
from jaxbandit.lanes import put, settle, take
from jaxbandit.mechanisms.stats import Task
from jaxbandit.pytree import pytree

Carry = tuple[Any, Sums, Array]


@pytree
class Stepwise:
    rounds: Any  # [H], rising

    @staticmethod
    def plan(horizons: list[int]) -> "Stepwise":
        return Stepwise(np.array(horizons, np.int32))

    def work(self, arms: int) -> float:
        return float(self.rounds[-1]) * (10 + arms)

    def run(self, tile: Tile) -> Runs:
        mechanism, arms, bits = tile.mechanism, tile.arms, tile.bits
        task = Task(arms.count, self.rounds[-1])

        def run_to(carry: Carry, span: tuple[Array, Array]) -> tuple[Carry, Runs]:
            def step(i: Array, carry: Carry) -> Carry:
                state, sums, ok = carry
                t = span[0] + i + 1
                state, wanted = mechanism.step(state, arms.stats(sums, t), bits.fork(STEP).at(t), task)
                arm = settle(jnp.clip(wanted, 0, arms.count - 1).astype(jnp.int32))
                return state, put(sums, arm, settle(arms.pull(take(sums, arm), bits, arm))), ok & (arm == wanted)

            carry = tile.repeat(span[1] - span[0], 10 + arms.count, step, carry)
            return carry, tile.finish(*carry)

        start = mechanism.init(task, bits.fork(INIT)), arms.unpulled(bits), jnp.ones(bits.shape, bool)
        return lax.scan(run_to, start, (jnp.pad(self.rounds[:-1], (1, 0)), self.rounds))[1]
