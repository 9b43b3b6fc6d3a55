"""A fixed share of the pulls for each arm."""

import dataclasses
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.scheduled import Phase, ScheduledMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.problems.laws import LARGEST, numbers
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import PyTree


class FixedAllocation(ScheduledMechanism):
    """Pulls each arm once, shares out the other rounds in proportion to `shares`, and names the best ratio.

    >>> import jaxbandit as jb
    >>> problem = jb.Problem(jb.Bernoulli([0.5, 0.4, 0.3]))
    >>> jb.simulate(problem, FixedAllocation([0.7, 0, 0.3]), rounds=103, trials=1).pulls.tolist()
    [[71, 1, 31]]
    """

    shares: Sequence[float] = dataclasses.field(kw_only=False)
    chooses_several = is_blind = eliminates = True

    def __post_init__(self) -> None:
        vars(self)["shares"] = tuple(numbers("shares", self.shares, 0, LARGEST).tolist())
        if not any(self.shares):
            raise ValueError("shares must not all be 0")
        super().__post_init__()

    def prepare(self, problem: Problem, task: Task) -> Mechanism:
        if len(self.shares) != task.arms:
            raise ValueError(f"there are {task.arms} arms but {len(self.shares)} shares; give one for each arm")
        return super().prepare(problem, task)

    def schedule(self, task: Task) -> list[tuple[int, int]]:
        # Each phase leaves out the arm with the next smallest share. The largest remainders get the odd rounds.
        quotas = np.sort(self.shares) / sum(self.shares) * (task.rounds - task.arms)
        pulls = 1 + quotas.astype(int)
        pulls[np.argsort(quotas % 1, kind="stable")[::-1][: task.rounds - pulls.sum()]] += 1
        return list(zip(range(task.arms, 0, -1), np.diff(pulls, prepend=0).tolist(), strict=True))

    def is_active(self, state: PyTree, arm: Array, phase: Phase) -> Array:
        rank_from_smallest = np.argsort(self.shares, kind="stable").argsort()
        return jnp.asarray(rank_from_smallest, jnp.int32)[arm] >= phase.number
