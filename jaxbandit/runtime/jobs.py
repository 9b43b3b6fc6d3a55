"""From a problem, a mechanism and its horizons to the inputs of the compiled program."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxbandit import checks
from jaxbandit.drivers import counts
from jaxbandit.drivers.batches import Batches
from jaxbandit.drivers.epochs import Epochs
from jaxbandit.drivers.merge import Merge
from jaxbandit.drivers.phases import Phases
from jaxbandit.drivers.scan import Scan
from jaxbandit.drivers.streaks import Streaks
from jaxbandit.drivers.turns import Turns
from jaxbandit.mechanisms.base import Mechanism, has_own
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.planned import BatchedMechanism, RetunedMechanism, ScheduledMechanism, TurnTakingMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.problems.problem import SMALLEST_MEAN, Problem, check_costs
from jaxbandit.pytree import pytree, static
from jaxbandit.scan.environment import Environment, ProposalMixture, flips_only, pull_work
from jaxbandit.scan.stopping import Horizon

Driver = Scan | Merge | Phases | Batches | Epochs

# Values × horizons × arms in one job: a bound on the memory of its narrowest tile.
_MOST_IN_A_JOB = 2**17


@pytree
class Program:
    """A pytree of everything that a run reads, apart from the seed and the trial numbers."""

    mechanisms: Mechanism  # leaves [V]
    arms: Environment
    driver: Driver
    top: int = static()


class Job(NamedTuple):
    """The rows of a study that share one run: V points of a mechanism's grid at H horizons."""

    problem: Problem
    given: list[Mechanism]  # as the user wrote them
    mechanisms: list[Mechanism]  # prepared
    points: range
    kind: str  # of horizon
    horizons: list[Any]
    driver: Driver
    top: int
    variants: ProposalMixture | None = None

    @property
    def outputs(self) -> int:
        return len(self.points) * len(self.horizons) * self.problem.arms

    @property
    def work(self) -> float:
        """Roughly how long one trial takes, in pulls of a Bernoulli block merge: a nanosecond or two each."""
        slower = pull_work(self.problem) if isinstance(self.driver, Merge | Epochs) else 1
        return (self.problem.arms + self.driver.work(self.problem.arms)) * len(self.points) * slower

    @property
    def draws_sums_at_once(self) -> bool:
        return isinstance(self.driver, Phases) and self.driver.draws.way != "pulls"

    @property
    def may_stop(self) -> bool:
        """Whether a user's code chooses each pull, and so may end a trial before its horizon."""
        return isinstance(self.driver, Scan) and has_own(self.mechanisms[0], "step", "stray")

    def on(self, variants: ProposalMixture) -> "Job":
        """The same job on variants of its problem. Their tables are larger, which can change the best way to draw."""
        if not isinstance(self.driver, Phases | Batches):
            return self._replace(variants=variants)
        tasks = [Task(self.problem.arms, rounds) for rounds in self.horizons]
        return self._replace(variants=variants, driver=_driver(self.problem, self.mechanisms[0], tasks, variants))

    def program(self) -> Program:
        driver = self.driver
        driver = driver.with_tables(self.variants or self.problem) if isinstance(driver, Phases | Batches) else driver
        stacked = jax.tree.map(_stack, *self.mechanisms)
        vars(stacked)["label"] = None  # A new label must not compile anything.
        return Program(stacked, Environment.of(self.problem, self.variants), driver, self.top)


def check_horizons(rounds: Any, budget: Any) -> tuple[str, list[Any]]:
    """The kind of horizon that was given, and its values."""
    if (rounds is None) == (budget is None):
        raise TypeError("give either rounds or budget, to say when a trial ends")
    if budget is not None:
        return "budget", [checks.positive("budget", one) for one in checks.as_list("budget", budget)]
    return "rounds", [checks.whole("rounds", n, 1, checks.MAX_ROUNDS) for n in checks.as_list("rounds", rounds)]


def check_mechanism(mechanism: Any) -> Mechanism:
    if isinstance(mechanism, type) and issubclass(mechanism, Mechanism):
        raise TypeError(f"{mechanism.__name__} is a class; call it, as in {mechanism.__name__}()")
    if not isinstance(mechanism, Mechanism):
        raise TypeError(f"expected a mechanism such as jb.RCB(), not {mechanism!r}")
    Mechanism.__post_init__(mechanism)  # in case a subclass has its own, and did not call this one
    return mechanism


def check_top(top: Any, mechanisms: list[Mechanism]) -> int:
    """How many arms are to be named: as given, or else as the first mechanism with an opinion says."""
    own = [one.top for one in mechanisms if one.chooses_several and getattr(one, "top", None)]  # type: ignore[attr-defined]
    return checks.whole("top", [*own, 1][0] if top is None else top, 1, checks.MAX_ARMS)


def make_jobs(problem: Problem, mechanism: Mechanism, kind: str, horizons: list[Any], top: int = 1) -> list[Job]:
    """Jobs that cover every point of the grid at every horizon. Whatever the mechanism refuses is raised here."""
    problem.check_resolution()
    checks.whole("top", top, 1, problem.arms - 1)
    grid, distinct = mechanism.grid(), sorted(set(horizons))
    if kind == "budget":
        _check_budgets(problem, distinct)
    tasks = [Task(problem.arms, top=top, **{kind: horizon}) for horizon in distinct]
    first = grid[0].prepare(problem, tasks[0])
    stand_in = not isinstance(first, type(mechanism)) and not has_own(mechanism, "prepare")
    if stand_in and has_own(mechanism, "init", "step", "observe", "index", "recommend"):
        raise TypeError(
            f"under a budget the base class of {type(mechanism).__name__} runs other code, which would pass over your "
            "methods; subclass jb.Mechanism or jb.IndexMechanism instead"
        )
    # Sums drawn at once cost about the same at any horizon, and sharing them would tie a row to its neighbours.
    at_once = isinstance(first, ScheduledMechanism) and (flips_only(problem) or counts.places_for(problem, False, 1))
    shares = mechanism.anytime and first.anytime and not at_once
    together = min(len(distinct), _MOST_IN_A_JOB // problem.arms) if shares else 1
    values = _MOST_IN_A_JOB // (together * problem.arms)
    jobs = []
    for h in range(0, len(distinct), together):
        prepared = [point.prepare(problem, tasks[h]) for point in grid]
        driver = _driver(problem, prepared[0], tasks[h : h + together])
        for v in range(0, len(grid), values):
            part, shared = slice(v, v + values), distinct[h : h + together]
            jobs.append(Job(problem, grid[part], prepared[part], range(len(grid))[part], kind, shared, driver, top))
    return jobs


def _check_budgets(problem: Problem, budgets: list[float]) -> None:
    check_costs(problem)
    cheapest = problem.cost.mean.argmin()
    if (rounds := budgets[-1] / problem.cost.mean[cheapest]) > checks.MAX_ROUNDS * (1 + 1e-12):
        raise ValueError(
            f"a budget of {budgets[-1]:g} buys {rounds:.3g} pulls of arm {problem.shown(cheapest)}, "
            f"and the limit is {checks.MAX_ROUNDS:,} rounds a trial"
        )
    if budgets[0] < SMALLEST_MEAN * problem.cost.scale:
        raise ValueError(f"a budget of {budgets[0]:g} is too small for 32-bit arithmetic")


def _driver(
    problem: Problem, mechanism: Mechanism, tasks: list[Task], variants: ProposalMixture | None = None
) -> Driver:
    if isinstance(mechanism, ScheduledMechanism):
        return Phases.plan(variants or problem, mechanism, tasks)
    if isinstance(mechanism, BatchedMechanism):
        return Batches.plan(variants or problem, mechanism, tasks[0])
    if isinstance(mechanism, RetunedMechanism):
        return Epochs.plan(mechanism, tasks[0])
    # The short cuts below pass over steps.
    may_skip, horizons = not has_own(mechanism, "init", "step", "observe"), Horizon.of(problem, tasks)
    if may_skip and isinstance(mechanism, IndexMechanism):
        if mechanism.local and tasks[0].budget is None and type(mechanism).stray is IndexMechanism.stray:
            return Merge.plan(problem.arms, [task.rounds for task in tasks])
        if mechanism.local or mechanism.grows_with_t:
            return Streaks(horizons)
    return Turns(horizons) if may_skip and isinstance(mechanism, TurnTakingMechanism) else Scan(horizons)


def _stack(*values: Any) -> Any:
    traced = any(isinstance(value, jax.core.Tracer) for value in values)
    return (jnp if traced else np).array(values, np.float32)
