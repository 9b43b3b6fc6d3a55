"""The contract. A mechanism only decides; the loop draws the samples and keeps the statistics."""

from typing import TYPE_CHECKING, ClassVar

from jax import Array

from jaxbandit.kernels import choose, ranks
from jaxbandit.kernels.bits import Bits
from jaxbandit.mechanisms.hyperparameters import Hyperparameters
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.mechanisms.structure import Structure, still_holds
from jaxbandit.mechanisms.sureness.rule import TESTS_PER_DOUBLING, is_on_grid
from jaxbandit.problems.laws import Law
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import PyTree

if TYPE_CHECKING:
    from jaxbandit.mechanisms.index import IndexMechanism


class Mechanism(Hyperparameters):
    """Chooses one arm at each step. The methods from `init` to `recommend_top` are pure, and run on the device."""

    plans_by: ClassVar[str | None] = None
    """The kind of horizon that it needs, "rounds" or "budget", if it cannot do with either."""

    chooses_several: ClassVar[bool] = False
    """Whether it can be judged on `top` arms, by `recommend_top`."""

    is_blind: ClassVar[bool] = False
    """True if its pulls never depend on the rewards."""

    tests_itself: ClassVar[bool] = False
    """True if `step` makes the test of sureness and returns `choose.SURE`, so that the loop need not make it too."""

    needs_0_to_1: ClassVar[bool] = False
    """True if its rule holds only for rewards and costs from 0 to 1, so that it must refuse other laws."""

    is_unit_free: ClassVar[bool] = False
    """True if its rule is the same in any units and its state holds no amounts, so that a live agent may rescale."""

    draws_from_posterior: ClassVar[bool] = False
    """True if it explores by random draws from its beliefs, so that a live agent splits a batch by their chances."""

    @property
    def oracle(self) -> bool:
        """True if `prepare` reads from the problem what a real experiment would not know."""
        return False

    @property
    def anytime(self) -> bool:
        """True if a list of horizons may share one run. They still do not if its code reads the horizon."""
        return False

    def prepare(self, problem: Problem, task: Task) -> Mechanism:
        """On the host, once for each row of a study: refuse a task that it cannot do, or return what is to run."""
        given = "budget" if task.rounds is None else "rounds"
        if self.plans_by is not None and task.sureness is not None:
            raise needs_a_horizon(self)
        if self.plans_by not in (None, given):
            raise ValueError(f"{self.name} plans by {self.plans_by}, so give it {self.plans_by}= in place of {given}=")
        if fault := self.unfit_for(problem):
            raise ValueError(fault)
        if task.top > 1 and not self.chooses_several:
            raise ValueError(f"{self.name} names one arm; for top={task.top} use Uniform or SuccessiveAcceptsRejects")
        if task.rounds is not None and task.rounds < (least := self.least_rounds(task.arms)):
            raise ValueError(f"{self.name} needs at least {least} rounds for {task.arms} arms, not {task.rounds}")
        return self

    def unfit_for(self, problem: Problem) -> str | None:
        """A sentence that says why its rule does not hold for the problem's laws, or None if it does."""
        if not self.needs_0_to_1:
            return None
        return self.unless_from_0_to_1("reward", problem.reward) or self.unless_from_0_to_1("cost", problem.cost)

    def unless_from_0_to_1(self, role: str, law: Law) -> str | None:
        """For `unfit_for`: the sentence for a "reward" or a "cost" that no scale brings between 0 and 1."""
        if law.is_from_0_to_1:
            return None
        fault = "can be negative" if law.is_signed else "has no upper bound"
        return f"{self.name} needs {role}s from 0 to 1, but the {law.name} {role} {fault}"

    def least_rounds(self, arms: int) -> int:
        """The fewest rounds that it can work with."""
        return arms

    def make_plan(self, task: Task) -> PyTree:
        """On the host, after `prepare`: arrays worked out from the horizon, which the device gets as `task.plan`."""
        return None

    def init(self, task: Task, bits: Bits) -> PyTree:
        """The mechanism's own state: a pytree whose arrays end in `bits.shape`."""
        return ()

    def step(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        """The next state, and the arm [T] to pull."""
        raise TypeError(f"{type(self).__name__} must define step(self, state, stats, bits, task)")

    def observe(self, state: PyTree, arm: Array, reward: Array, cost: Array, bits: Bits) -> PyTree:
        """The state after seeing a pull, for what `stats` does not keep."""
        return state

    def after_pull(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> PyTree:
        """The state once `stats` include the pull, for conclusions that must be drawn after the last pull too."""
        return state

    def init_arm(self) -> PyTree:
        """What it remembers of each arm besides the statistics: a pytree of numbers, read as `stats.memory`."""
        return ()

    def observe_arm(self, memory: PyTree, reward: Array, cost: Array) -> PyTree:
        """An arm's memory after it is pulled. This works entry by entry, on arrays of any one shape."""
        return memory

    def recommend(self, state: PyTree, stats: Stats, bits: Bits) -> Array:
        """The arm [T] that it names at the end: by default, the best plain ratio."""
        return choose.best(stats.standing, bits)

    def recommend_top(self, state: PyTree, stats: Stats, bits: Bits, top: int) -> Array:
        """A mask [K, T] of the `top` arms that it names."""
        return ranks.top_k_mask(stats.standing, top, bits)

    def is_tested(self, pulls: Array, task: Task) -> Array:
        """Whether a trial that stops when it is sure is tested after this many pulls [T]. By default that is after
        every K pulls at first, and later 64 times while the pulls double."""
        return (pulls % task.arms == 0) & is_on_grid(pulls // task.arms, TESTS_PER_DOUBLING)

    def step_structure(self, problem: Problem, task: Task) -> Structure | None:
        """Declares the shape of `step`, for the drivers. With None, the step may do anything."""
        return None

    def cautious_index(self) -> IndexMechanism | None:
        """An index of one arm that explores no more than this does. It bounds the chance of giving up on the best."""
        return None

    def pulls_before_ranking(self, task: Task, even_share: float) -> float:
        """About how often it pulls each arm before it first ranks them for good, given an even share of the pulls."""
        return even_share

    def pulls_before_dropping(self, ranked_at: float) -> float:
        """The same, before it may drop an arm that has paid next to nothing. For a greedy policy that is sooner."""
        return ranked_at


def needs_a_horizon(mechanism: Mechanism) -> ValueError:
    """The refusal of `delta` for a mechanism whose pulls depend on when the trial is to end."""
    return ValueError(
        f"{mechanism!r} plans by its horizon, so it cannot stop when it is sure; "
        "leave out delta, or use a mechanism that needs no horizon, such as Auto, TopTwo or Uniform"
    )


def structure_of(mechanism: Mechanism, problem: Problem, task: Task) -> Structure | None:
    """What the mechanism declares of its step, or None if a subclass has replaced that step."""
    return mechanism.step_structure(problem, task) if still_holds(mechanism, "step_structure") else None


def check_mechanism_type(mechanism: object) -> Mechanism:
    """What the user gave as a mechanism, or an error that says what to give."""
    if isinstance(mechanism, type) and issubclass(mechanism, Mechanism):
        raise TypeError(f"{mechanism.__name__} is a class; call it, as in {mechanism.__name__}()")
    if not isinstance(mechanism, Mechanism):
        raise TypeError(f"expected a mechanism such as jb.RCB(), not {mechanism!r}")
    # A subclass may have its own __post_init__ that does not call this one.
    Mechanism.__post_init__(mechanism)
    return mechanism
