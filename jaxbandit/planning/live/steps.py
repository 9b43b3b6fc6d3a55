"""The halves of the loop's step that lie before and after the draw, as programs for a tile of one trial."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.compiling import compiled
from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.kernels.lanes import take, tree_where, where_any
from jaxbandit.mechanisms.batched import BatchedMechanism
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.stats import Sureness, Verdict, affordable
from jaxbandit.mechanisms.sureness.rule import judge
from jaxbandit.problems.laws import RunningSum, Sampler
from jaxbandit.problems.laws.constant import ConstantSampler
from jaxbandit.pytree import PyTree
from jaxbandit.runtime.devices import on_the_host
from jaxbandit.scan import contract, streams
from jaxbandit.scan.environment import Environment, Sample, SufficientStats
from jaxbandit.scan.loop import Loop, TrialState


class Carried(NamedTuple):
    """The part of a trial that its sums do not give."""

    state: PyTree
    memory: PyTree
    last_arm: Array  # [1]


class Decision(NamedTuple):
    state: PyTree  # the mechanism's, once it has chosen
    wanted: Array  # [1]: what its step returned, or STOP at the horizon
    arm: Array  # [1]: the same, unless an arm has missed its opening pulls


class Rows(NamedTuple):
    """Results in scaled units, with a queue of them for each arm. They are padded to N, so that few sizes compile."""

    arm: Array  # [N]
    values: Array  # [2, N]
    next_of_arm: Array  # [N]: the next row of the same arm, or N after its last
    first_of_arm: Array  # [K]


class _Replay(NamedTuple):
    trial: TrialState
    decision: Decision  # the latest
    heads: Array  # [K]: each arm's next row
    goes_on: Array  # []


def run[Output](function: Callable[..., Output], *arguments: PyTree, digest: str = "", **statics: int) -> Output:
    """A card would only slow so small a program. JAX's caches must not take a user's changed code for the old."""
    with on_the_host():
        program = compiled(_call, arguments, "cpu", None, program=function, digest=digest, **statics)
        return jax.tree.map(np.asarray, program(*arguments))


def _call[Output](*arguments: PyTree, program: Callable[..., Output], digest: str, **statics: int) -> Output:
    return program(*arguments, **statics)


def sums_from(environment: Environment, pulls: Array, totals: Array, squares: Array, memory: PyTree) -> SufficientStats:
    """From the pulls [K, 1], the sums [2, K, 1] and the centred squares [3, K, 1], on the host or the device."""

    def exactly(total: Array) -> Compensated:
        return Compensated(total, 0 * total)

    def running(sampler: Sampler, total: Array) -> RunningSum:
        return sampler.values[:, None] if isinstance(sampler, ConstantSampler) else exactly(total)

    reward, cost = running(environment.reward, totals[0]), running(environment.cost, totals[1])
    return SufficientStats(pulls, reward, cost, tuple(map(exactly, squares)), None, memory)


def start(loop: Loop) -> Carried:
    return carried_by(loop.init())


def carried_by(trial: TrialState) -> Carried:
    return Carried(trial.state, trial.sums.memory, trial.last_arm)


def decide(loop: Loop, trial: TrialState) -> Decision:
    """A rule's opening pulls go by the round. Where other arms were told in those rounds, they are made up first."""
    state, wanted = contract.checked_step(loop.mechanism, loop.decide(trial), trial.state, loop.bits)
    is_going, (stats, bits, task) = loop.is_going(trial), loop.view(trial)
    state, wanted = tree_where(is_going, (state, wanted), (trial.state, jnp.int32(choose.STOP)))

    opening = loop.mechanism.warm_up(task) if isinstance(loop.mechanism, BatchedMechanism) else 1
    has_opening = isinstance(loop.mechanism, BatchedMechanism | IndexMechanism)
    is_late = is_going & ((wanted == choose.NO_ARM) | has_opening & (stats.round > opening * task.arms))
    behind = stats.pulls < opening
    if task.budget is not None:
        behind &= affordable(stats, task)
    arm = where_any(is_late & over_arms.any(behind), lambda: choose.best(-stats.pulls, bits, among=behind), wanted)
    return Decision(state, wanted, arm)


def record(loop: Loop, trial: TrialState, sample: Sample, is_made: Array) -> TrialState:
    """The trial after its `last_arm` has given this sample."""
    return loop.record(trial, take(trial.sums, trial.last_arm), sample, is_made)[0]


def replay(loop: Loop, trial: TrialState, rows: Rows, waits: Array) -> tuple[Carried, Decision, Array]:
    """Step through the results in their order. If it `waits`, each step takes the next result of the arm that it
    wants, until there is none. It also gives the decision that comes next, and each arm's first row [K] not taken."""
    size, environment = len(rows.arm), loop.environment

    def one_pull(so_far: _Replay) -> _Replay:
        trial, heads = so_far.trial, so_far.heads
        decision = decide(loop, trial)
        (wanted,) = decision.arm
        of_wanted = jnp.where((wanted >= 0) & (wanted < environment.arms), heads[wanted], size)
        row = jnp.where(waits, of_wanted, heads.min())
        arm, (reward, cost), is_made = rows.arm[row], rows.values[:, row, None], row < size
        sample = _as_drawn(reward, environment.reward, environment), _as_drawn(cost, environment.cost, environment)
        state, last_arm = tree_where(is_made, (decision.state, arm[None]), (trial.state, trial.last_arm))
        trial = record(loop, trial._replace(state=state, last_arm=last_arm), sample, is_made[None])
        return _Replay(trial, decision, jnp.where(is_made, heads.at[arm].set(rows.next_of_arm[row]), heads), is_made)

    first = _Replay(trial, Decision(trial.state, trial.last_arm, trial.last_arm), rows.first_of_arm, jnp.bool(True))
    end = lax.while_loop(lambda so_far: so_far.goes_on, one_pull, first)
    return carried_by(end.trial), end.decision, end.heads


def _as_drawn(value: Array, sampler: Sampler, environment: Environment) -> Array:
    return value.astype(jnp.int32) if environment.is_binary and sampler.random else value


def recommend(loop: Loop, trial: TrialState) -> Array:
    """[1]: the arm that the mechanism names, or the best ratio so far if that arm has never been pulled."""
    named, stats = loop.report(trial.state, trial.sums, jnp.ones(1, bool)).choice, loop.view(trial)[0]
    is_pulled = stats.pulls > 0
    is_known = over_arms.any(is_pulled & (choose.arm_numbers(is_pulled) == named))
    return jnp.where(is_known, named, choose.best(stats.standing, loop.bits.on(streams.RECOMMEND), among=is_pulled))


def verdict(environment: Environment, sums: SufficientStats, bits: Bits, sureness: Sureness, top: int) -> Verdict:
    stats = environment.stats(sums)
    # Nothing says that a random cost is independent of its reward, so their covariance must be estimated.
    stats = replace(stats, is_bernoulli=stats.is_bernoulli and not (stats.cost_is_random and stats.reward_is_random))
    return judge(stats, bits, sureness, top)
