"""The contract. A mechanism only decides; the engine draws the samples and keeps the statistics."""

from typing import Any, ClassVar

from jax import Array

from jaxbandit.kernels import choose, ranks
from jaxbandit.kernels.bits import Bits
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
        """The fewest rounds that it can work with."""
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
        return ranks.top_k_mask(stats.ratio, top, bits)


def has_own(mechanism: Mechanism, *methods: str) -> bool:
    """Whether a user wrote any of these methods, so that what is known of the built-in ones may not hold."""
    found = (getattr(mechanism, name) for name in methods if hasattr(mechanism, name))
    return any(not getattr(method, "__module__", "").startswith("jaxbandit.") for method in found)
