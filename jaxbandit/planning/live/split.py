"""Splitting a batch: run the rule forward on imagined pulls, with the means and variances frozen, and count its pulls.

However large the batch, the rule takes about a thousand steps. Each step then stands for a *stride* of equal pulls.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kernels import choose
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.kernels.lanes import tree_where
from jaxbandit.mechanisms.batched import WARM_UP, BatchedMechanism, interrupted
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.rationed import Rations
from jaxbandit.mechanisms.retuned import RetunedMechanism
from jaxbandit.mechanisms.scheduled import Schedule
from jaxbandit.mechanisms.structure import declares
from jaxbandit.planning.live import steps
from jaxbandit.planning.live.frozen import Frozen
from jaxbandit.planning.live.ledger import COST
from jaxbandit.planning.live.steps import Carried
from jaxbandit.problems.laws import Floats, Integers
from jaxbandit.pytree import leaf
from jaxbandit.scan.loop import Loop, TrialState
from jaxbandit.scan.stopping import ROUND_LIMIT, Clock

# A batch takes about this many steps, so each share is right to a few parts in a thousand.
_STEPS, _FEWEST_SWEEPS = 1000, 8
# Strides are rounded down and cut short at the ends of phases, so a batch may take more steps, but not this many times.
_OVERRUN = 4


class Request(NamedTuple):
    """The run ends at whichever limit it meets first."""

    pulls: Array  # []
    money: Array  # [], in scaled units
    quotas: Array  # [K, 1]: the most pulls of each arm

    @staticmethod
    def of(arms: int, pulls: float, money: float = math.inf, quotas: Integers | None = None) -> Request:
        quotas = np.full(arms, ROUND_LIMIT) if quotas is None else quotas
        return Request(leaf(pulls, np.int32), leaf(money, np.float32), leaf(quotas[:, None], np.int32))


class Imagined(NamedTuple):
    """A trial that has been run beyond its real results."""

    carried: Carried
    shown: Array  # [K, 1]: the pulls that the mechanism is shown, both real and imagined
    rounds: Array  # [1]
    spent: Array  # [1], in scaled units
    refusal: Array  # [1]: what the rule returned in place of an arm, or 0 if it has not stopped

    @staticmethod
    def of(carried: Carried, pulls: Integers, spent: float) -> Imagined:
        counts = leaf(pulls[:, None], np.int32), leaf([pulls.sum()], np.int32)
        return Imagined(carried, *counts, leaf([spent], np.float32), leaf([0], np.int32))


class _Progress(NamedTuple):
    now: Imagined
    made: Array  # [K, 1]
    step: Array  # []
    stride: Array  # []: that of the present sweep


def forward(loop: Loop, start: Imagined, frozen: Frozen, request: Request) -> tuple[Imagined, Array]:
    """Where the rule gets to, and the pulls [K, 1] that it makes on the way."""
    mechanism, arms, costs = loop.mechanism, loop.environment.arms, frozen.means[COST]
    planned_steps, marks = arms * max(-(-_STEPS // arms), _FEWEST_SWEEPS), _marks(loop)
    # A rule that chooses by the sums makes up for an uneven stride. One that takes turns or draws lots does not.
    goes_by_sums = isinstance(mechanism, BatchedMechanism | IndexMechanism) or isinstance(loop.plan, Rations)

    def trial_of(now: Imagined, step: Array) -> TrialState:
        shown, (state, memory, last_arm) = now.shown.astype(jnp.float32), now.carried
        squares = frozen.moments * jnp.maximum(shown - 1, 0)
        sums = steps.sums_from(loop.environment, now.shown, frozen.means * shown, squares, memory)
        # A rule may take turns by the round modulo K, so that advances by 1 at each step, whatever the stride.
        lag = 0 if goes_by_sums or marks is not None else (now.rounds - start.rounds - step) % arms
        spent = None if loop.stopping.start((1,)).spent is None else Compensated(now.spent, 0 * now.spent)
        return TrialState(state, sums, Clock(now.rounds - lag, spent), last_arm, jnp.zeros(1, jnp.int32))

    def left(made: Array) -> tuple[Array, Array]:
        return request.pulls - made.sum(dtype=jnp.int32), request.money - (made * costs).sum()

    def stride_at(progress: _Progress, price: Array) -> Array:
        """As many pulls at this price as would use up the request in the steps that are left."""
        (pulls, money), steps_left = left(progress.made), jnp.maximum(planned_steps - progress.step, arms)
        bought = jnp.minimum(money / (price * steps_left), ROUND_LIMIT).astype(jnp.int32)
        return jnp.maximum(jnp.minimum(pulls // steps_left, bought), 1)

    def stride_of(progress: _Progress, arm: Array) -> tuple[Array, Array]:
        """This step's stride, and that of its sweep."""
        made = progress.made + 1.0
        is_sweep_new = progress.step % arms == 0
        of_sweep = jnp.where(is_sweep_new, stride_at(progress, (made * costs).sum() / made.sum()), progress.stride)
        stride = stride_at(progress, costs[arm, 0]) if goes_by_sums else of_sweep
        pulls, money = left(progress.made)
        stride = jnp.minimum(stride, jnp.ceil(jnp.minimum(money / costs[arm, 0], ROUND_LIMIT)).astype(jnp.int32))
        stride = jnp.minimum(stride, jnp.minimum(pulls, (request.quotas - progress.made)[arm, 0]))
        if marks is not None:
            stride = jnp.minimum(stride, _to_next_mark(marks, progress.now.rounds[0]))
        return jnp.maximum(stride, 1), of_sweep

    def one_step(progress: _Progress) -> _Progress:
        now, made, step, _ = progress
        trial = trial_of(now, step)
        if isinstance(mechanism, BatchedMechanism):
            state, last_arm = interrupted(trial.state, trial.last_arm)
            trial = trial._replace(state=state, last_arm=last_arm)
        state, _, wanted = steps.decide(loop, trial)
        is_arm, room = (wanted >= 0) & (wanted < arms), (request.quotas - made)[:, 0]
        arm = jnp.where(is_arm[0] & (room[wanted[0]] > 0), wanted[0], room.argmax().astype(jnp.int32))
        stride, of_sweep = stride_of(progress, arm)

        is_it = choose.arm_numbers(made) == arm
        learnt = stride
        if declares(mechanism, "draws_from_posterior"):
            # Imagined pulls would narrow its beliefs around today's leader, so only those of a new arm are shown.
            learnt = (now.shown[arm, 0] < WARM_UP).astype(jnp.int32)

        def after(pulls: Array, shown: Array, carried: Carried) -> Imagined:
            spent = now.spent + pulls * costs[arm]
            return Imagined(carried, now.shown + is_it * shown, now.rounds + pulls, spent, now.refusal)

        # The mechanism observes the last pull of the stride.
        chosen = Carried(state, now.carried.memory, arm[None])
        before_last = trial_of(after(stride - 1, jnp.maximum(learnt - 1, 0), chosen), step)
        last = steps.record(loop, before_last, (frozen.means[0, arm], costs[arm]), (learnt > 0)[None])
        went_on = _Progress(after(stride, learnt, steps.carried_by(last)), made + is_it * stride, step + 1, of_sweep)
        stopped = progress._replace(now=now._replace(refusal=wanted))
        return tree_where(is_arm[0], went_on, stopped)

    def goes_on(progress: _Progress) -> Array:
        pulls, money = left(progress.made)
        has_steps = progress.step < _OVERRUN * planned_steps + (0 if marks is None else arms * len(marks))
        return (
            (progress.now.refusal[0] == 0)
            & (pulls > 0)
            & (money > 2**-20 * jnp.minimum(request.money, 1e30))
            & has_steps
        )

    end = lax.while_loop(goes_on, one_step, _Progress(start, 0 * start.shown, jnp.int32(0), jnp.int32(1)))
    return end.now, end.made


def _marks(loop: Loop) -> Array | None:
    """The numbers of pulls at which a plan by rounds does something, so that no stride may pass over them."""
    if isinstance(loop.plan, Schedule):
        return jnp.cumsum(loop.plan.live[:-1] * loop.plan.lengths, dtype=jnp.int32)
    return loop.plan if isinstance(loop.mechanism, RetunedMechanism) else None


def _to_next_mark(marks: Array, rounds: Array) -> Array:
    return jnp.where(marks > rounds, marks - rounds, ROUND_LIMIT).min()


def apportioned(total: int, weights: Floats, rng: np.random.Generator) -> Integers:
    """Whole numbers in proportion to the weights, that add up to the total. The largest remainders get the odd ones.

    >>> apportioned(10, np.array([1.0, 0.0, 2.0]), np.random.default_rng(0)).tolist()
    [3, 0, 7]
    """
    # In Python's whole numbers no rounding can lose a unit.
    parts = [int(weight) for weight in np.ldexp(weights, 62 - np.frexp(weights.max())[1])]
    whole = sum(parts)
    shares, remainders = zip(*(divmod(total * part, whole) for part in parts), strict=True)
    by_remainder = sorted(rng.permutation(len(parts)).tolist(), key=lambda arm: -remainders[arm])
    result = np.array(shares, np.int64)
    result[by_remainder[: total - sum(shares)]] += 1
    return result
