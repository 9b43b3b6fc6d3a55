"""The contract. A mechanism only decides; the engine draws the samples and keeps the statistics."""

from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from jaxbandit.mechanisms import choose
from jaxbandit.mechanisms.bits import Bits
from jaxbandit.mechanisms.hyperparameters import Hyperparameters
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.problems.problem import Problem


class Mechanism(Hyperparameters):
    """Chooses one arm at each step. `init`, `step` and `recommend` are pure, and run on the device."""

    plans_by: ClassVar[str | None] = None
    """The kind of horizon that it needs, "rounds" or "budget", if it cannot do with either."""

    chooses_several: ClassVar[bool] = False
    """Whether it can be judged on `top` arms, by `recommend_top`."""

    @property
    def oracle(self) -> bool:
        """True if `prepare` reads from the problem what a real experiment would not know."""
        return False

    @property
    def anytime(self) -> bool:
        """True if it ignores the horizon, so that a list of horizons can share one run."""
        return False

    def prepare(self, problem: Problem, task: Task) -> "Mechanism":
        """On the host, once for each row of a study: refuse a task that it cannot do, or return what is to run."""
        given = "budget" if task.rounds is None else "rounds"
        if self.plans_by not in (None, given):
            raise ValueError(f"{self.name} plans by {self.plans_by}, so give it {self.plans_by}= in place of {given}=")
        if task.top > 1 and not self.chooses_several:
            raise ValueError(f"{self.name} names one arm; for top={task.top} use Uniform or SuccessiveAcceptsRejects")
        if task.rounds is not None and task.rounds < (least := self.least_rounds(task.arms)):
            raise ValueError(f"{self.name} needs at least {least} rounds for {task.arms} arms, not {task.rounds}")
        return self

    def least_rounds(self, arms: int) -> int:
        return arms

    def init(self, task: Task, bits: Bits) -> Any:
        """The mechanism's own state: a pytree whose arrays end in `bits.shape`."""
        return ()

    def step(self, state: Any, stats: Stats, bits: Bits, task: Task) -> tuple[Any, Array]:
        """The next state, and the arm to pull [...]."""
        raise TypeError(f"{type(self).__name__} must define step(self, state, stats, bits, task)")

    def observe(self, state: Any, arm: Array, reward: Array, cost: Array, bits: Bits) -> Any:
        """The state after seeing a pull, for what `stats` does not keep."""
        return state

    def recommend(self, state: Any, stats: Stats, bits: Bits) -> Array:
        """The arm that it names at the end [...]: by default, the best plain ratio."""
        return choose.best(stats.ratio, bits)

    def recommend_top(self, state: Any, stats: Stats, bits: Bits, top: int) -> Array:
        """A mask [K, ...] of the `top` arms that it names."""
        return choose.several(stats.ratio, top, bits)


class IndexMechanism(Mechanism):
    """Pulls each arm once, in random order, and from then on the arm with the largest `index`.

    Set `local = True` if an arm's index reads only that arm's statistics and not `stats.t`. The engine can then
    take pulls in blocks, with the same result and many times faster. If it does read `stats.t`, but never falls as
    t grows, `grows_with_t = True` allows a smaller shortcut.

    >>> class Optimist(IndexMechanism):
    ...     c: float = 1.0
    ...     local = True
    ...     def index(self, stats):
    ...         return (stats.reward_mean + self.c / jnp.sqrt(stats.pulls)) / stats.cost_mean
    >>> Optimist(c=[1, 2]).grid()
    [Optimist(c=1.0), Optimist(c=2.0)]
    """

    local = False
    grows_with_t = False

    @property
    def anytime(self) -> bool:
        # Only `prepare` can tell an index the horizon.
        return type(self).prepare is Mechanism.prepare

    def index(self, stats: Stats) -> Array:
        """[K, ...]: how much it wants each arm. Infinities are fine; a NaN spoils the trial."""
        raise TypeError(f"{type(self).__name__} must define index(self, stats)")

    def checked_index(self, stats: Stats) -> Array:
        index = jnp.asarray(self.index(stats), jnp.float32)
        if index.shape != stats.pulls.shape:
            raise ValueError(
                f"{type(self).__name__}.index must return one value for each arm and trial, in the shape of "
                f"stats.pulls, {stats.pulls.shape}, but it returned the shape {index.shape}"
                + (". A local index sees one arm at a time, so it cannot use a value for each arm" * self.local)
            )
        return index

    def init(self, task: Task, bits: Bits) -> Any:
        return choose.random_order(task.arms, bits) if self.local else ()

    def step(self, state: Any, stats: Stats, bits: Bits, task: Task) -> tuple[Any, Array]:
        index = self.checked_index(stats)
        # The block merge needs a strict order, which near ties would break.
        tied = choose.leaders(index, ulps=0) if self.local else choose.leaders(index)
        wanted = jnp.where(stats.t <= task.arms, stats.pulls == 0, tied)
        return state, choose.first_of(wanted, state) if self.local else choose.any_of(wanted, bits)


class ScheduledMechanism(Mechanism):
    """Pulls in phases whose lengths are known beforehand, so that the engine can draw a phase's sums at once.

    The first phase pulls every arm. After each phase `step` returns, in place of one arm, a mask [K, ...] of the
    arms to pull in the next.
    """

    plans_by = "rounds"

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


def over(above: Array, below: Array) -> Array:
    """For an index: the quotient, or +∞ where the cost estimate `below` is 0 or less."""
    return jnp.where(below <= 0, jnp.inf, above / below)
