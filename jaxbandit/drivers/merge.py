"""The block merge: the pulls of a local index, at a cost per pull that does not grow with the arms.

Let M(s) be the lowest index that an arm has shown before its pull s. Always pulling the largest index takes the
pulls in falling order of M. So look a block of b pulls ahead on every arm, commit the block whose M is highest, and
look further on that arm alone. At that moment each rival has at most b − 1 uncommitted pulls that rank higher, so
with L rounds left, ⌊(L − (K − 1)(b − 1)) / b⌋ commits are certain to lie inside the true run. Smaller and smaller
blocks, down to single pulls, then end on exactly the loop's state.

A GPU has only a few sizes of block. Each is unrolled and compiled separately, so that a commit takes a few launches.
"""

from functools import partial
from typing import NamedTuple, Self, cast

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from jaxbandit.drivers import fronts
from jaxbandit.drivers.base import Driver, Setup, pull_cost, steps_within, while_fuelled
from jaxbandit.drivers.fronts import Front
from jaxbandit.drivers.indices import Indices
from jaxbandit.drivers.unrolled import commit_unrolled
from jaxbandit.kernels.lanes import STRIDE, tree_where
from jaxbandit.kernels.over_arms import LEAST
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.pytree import PyTree, leaf, pytree, static
from jaxbandit.scan.environment import is_binary
from jaxbandit.scan.loop import Loop
from jaxbandit.scan.runs import Runs

# Block sizes after the first, which is chosen for the horizon. Each divides those before, so blocks stay aligned.
_SIZES = 2048, 512, 128, 32, 8, 4, 2, 1
_FIRST_SIZES = [STRIDE << doublings for doublings in range(10)]
# A GPU's sizes. Compiling takes about a tenth of a second for each pull of a block, and longer for real values.
_UNROLLED_BINARY, _UNROLLED_REAL = (64, 16, 4, 1), (32, 8, 1)


class State(NamedTuple):
    """A *level* is a run of commits with one block size."""

    own: PyTree  # the mechanism's state
    done: Front  # the committed pulls
    ahead: Front | None  # a block further on each arm, kept in case a level is paused
    shared: Front | None  # after the level of the largest blocks, from which a later horizon goes on
    ok: Array  # [T]
    level: Array
    looked: Array  # how far this level has looked ahead on every arm
    committed: Array  # how many blocks it has committed

    def ahead_so_far(self) -> Front:
        return self.done if self.ahead is None else tree_where(self.looked == 0, self.done, self.ahead)


class Progress(NamedTuple):
    """The fields of `State` that a level changes, and the fuel that is left."""

    done: Front
    ahead: Front
    looked: Array
    committed: Array
    fuel: Array


@pytree
class Merge(Driver):
    sizes: Array  # [H, levels]
    commits: Array  # [H, levels]. The levels that have none come last, and there is always one such.
    largest: Array  # the size of block with which each horizon goes on from the one before
    is_aligned: bool = static()  # whether every block begins where a stride does
    unrolled: tuple[int, ...] = static()  # in the GPU's form, all the sizes that a block may have

    # It touches one arm at a time, so the others need not be in the cache.
    fewest_lanes = 160
    # Its work is known beforehand, and its large state is dear to copy.
    calls_without_pausing = 2

    @classmethod
    def plan(cls, setup: Setup) -> Self:
        unrolled = unrolled_sizes(setup)
        sizes, commits, cost = plan_levels(setup.arms, np.array(setup.rounds) - setup.arms, unrolled)
        sizes_of, commits_of = used_first(commits, sizes)
        return cls(
            leaf(cost * pull_cost(setup.laws), np.float32),
            sizes_of,
            commits_of,
            leaf(sizes[0]),
            is_aligned=True,
            unrolled=unrolled,
        )

    def rule(self, loop: Loop, own: PyTree) -> tuple[Indices, Array]:
        """The index to follow, and the order [K, T] that breaks its ties."""
        return Indices(cast(IndexMechanism, loop.mechanism), loop.environment), own

    def begin_level(self, loop: Loop, state: State) -> State:
        return state

    def start(self, loop: Loop) -> State:
        trial, environment, zero = loop.init(), loop.environment, jnp.int32(0)
        front = Front.at(loop.add_all(trial.sums, environment.draw(trial.sums, loop.bits, environment.every_arm, 1)))
        shared = front if len(self.commits) > 1 else None
        ahead = front if self.may_pause else None
        return State(trial.state, front, ahead, shared, jnp.ones(loop.bits.shape, bool), zero, zero, zero)

    def advance(self, loop: Loop, horizon_index: Array, state: State, fuel: Array) -> tuple[State, Array]:
        sizes, commits = self.sizes[horizon_index], self.commits[horizon_index]

        def level(state: State, fuel: Array) -> tuple[State, Array]:
            size, state = sizes[state.level], self.begin_level(loop, state)
            run = self._run_unrolled if self.unrolled else self._run
            done, ahead, looked, committed, fuel = run(loop, state, size, commits, fuel)
            goes_on = committed < commits[state.level]
            shared = None if state.shared is None else tree_where(size == self.largest, done, state.shared)
            # A finished level moves on to the next, with both counters back at 0.
            place = state.level + ~goes_on, looked * goes_on, committed * goes_on
            return State(state.own, done, ahead if self.may_pause else None, shared, state.ok, *place), fuel

        return while_fuelled(lambda state: commits[state.level] > 0, level, state, fuel)

    def finish(self, loop: Loop, state: State) -> Runs:
        indices, _ = self.rule(loop, state.own)
        # A NaN ranks last, so an arm that reaches one stays there, unless it is committed and so enters M.
        is_sound = (state.done.lowest != LEAST) & indices.are_local(state.done.sums)
        return loop.report(state.own, state.done.sums, state.ok & is_sound.all(0))

    def rewind(self, loop: Loop, state: State) -> State:
        assert state.shared is not None
        return state._replace(done=state.shared, level=jnp.int32(0))

    def _run(self, loop: Loop, state: State, size: Array, commits: Array, fuel: Array) -> Progress:
        """Go on with a level: look ahead on all the arms at once, and then commit."""
        (indices, order), arms = self.rule(loop, state.own), loop.environment.arms
        look_ahead = partial(fronts.look_ahead, loop, indices, self.is_aligned)

        pulls = jnp.minimum(size - state.looked, STRIDE * jnp.minimum(steps_within(fuel, STRIDE * arms), size))
        ahead = look_ahead(pulls, state.ahead_so_far(), loop.environment.every_arm)
        looked, fuel = state.looked + pulls, fuel - pulls.astype(jnp.float32) * arms

        cost = (size + _commit_cost(arms)).astype(jnp.float32)
        count = (looked == size) * jnp.minimum(commits[state.level] - state.committed, steps_within(fuel, cost))
        done, ahead = fronts.commit(partial(look_ahead, size), order, state.done, ahead, count)
        return Progress(done, ahead, looked, state.committed + count, fuel - count.astype(jnp.float32) * cost)

    def _run_unrolled(self, loop: Loop, state: State, size: Array, commits: Array, fuel: Array) -> Progress:
        """The same on a GPU. An arm that has not looked ahead goes first, and commits an empty block. So each size
        of block is compiled only once, and `looked` counts those arms."""
        (indices, order), arms = self.rule(loop, state.own), loop.environment.arms
        cost, made = (size + _commit_cost(arms)).astype(jnp.float32), state.looked + state.committed
        count = jnp.minimum(arms + commits[state.level] - made, steps_within(fuel, cost))
        branches = [partial(commit_unrolled, loop, indices, self.is_aligned, one, order) for one in self.unrolled]
        which = (size < np.array(self.unrolled)).sum(dtype=jnp.int32)
        done, ahead = lax.switch(which, branches, state.done, state.ahead_so_far(), count)
        looked = jnp.minimum(made + count, arms)
        return Progress(done, ahead, looked, made + count - looked, fuel - count.astype(jnp.float32) * cost)


def unrolled_sizes(setup: Setup) -> tuple[int, ...]:
    if not setup.on_gpu:
        return ()
    return _UNROLLED_BINARY if is_binary(setup.laws) else _UNROLLED_REAL


def plan_levels(
    arms: int, pulls: NDArray[np.int64], unrolled: tuple[int, ...] = ()
) -> tuple[NDArray[np.int32], NDArray[np.int32], float]:
    """The cheapest block sizes [levels] and commits [H, levels] that make each of these rising numbers of pulls, and
    their cost. The first level goes on from the horizon before, and the others finish a copy of it."""

    def starting_with(largest: int) -> tuple[NDArray[np.int32], NDArray[np.int32], float]:
        sizes = np.array([largest, *(unrolled or _SIZES)], np.int32)
        left, commits = pulls, np.zeros((len(pulls), len(sizes)), np.int32)
        for level, size in enumerate(sizes.tolist()):
            if level == 0 or size < largest:
                commits[:, level] = np.maximum(0, (left - (arms - 1) * (size - 1)) // size)
                left = left - commits[:, level] * size
        commits[:, 0] = np.diff(commits[:, 0], prepend=0)
        looking_ahead = np.where(commits > 0, arms * (sizes + 4.0), 0)
        return sizes, commits, float((looking_ahead + commits * (sizes + float(_commit_cost(arms)))).sum())

    return min(map(starting_with, unrolled[:1] or _FIRST_SIZES), key=lambda plan: plan[2])


def used_first(commits: NDArray[np.int32], *others: NDArray[np.int32]) -> list[Array]:
    """The `others` and then the `commits` [H, levels], with the levels that commit nothing last, and one more such."""
    order = np.argsort(commits == 0, axis=1, kind="stable")
    moved = (np.take_along_axis(np.broadcast_to(table, order.shape), order, 1) for table in (*others, commits))
    return [leaf(np.pad(table, [(0, 0), (0, 1)]), np.int32) for table in moved]


def _commit_cost(arms: int) -> int:
    """The cost of choosing and storing one block."""
    return 12 + min(arms // 5, 3 * arms.bit_length())
