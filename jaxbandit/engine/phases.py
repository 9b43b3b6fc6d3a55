"""The driver for scheduled mechanisms, which need only the sums of each phase."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.engine.arms import INIT, PHASE_SUMS, STEP, Sums
from jaxbandit.engine.binomial import Binomials, cut
from jaxbandit.engine.tile import Runs, Tile
from jaxbandit.lanes import paired, put, settle, take
from jaxbandit.mechanisms import choose
from jaxbandit.mechanisms.planned import ScheduledMechanism
from jaxbandit.mechanisms.stats import Task
from jaxbandit.problems.laws import Bernoulli, Constant, Law
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import pytree

Carry = tuple[Sums, Sums, Any, Array]


def has_binomial_sums(problem: Problem) -> bool:
    return all(isinstance(law, Bernoulli | Constant) for law in (problem.reward, problem.cost))


@pytree
class Phases:
    rounds: Any  # [H], rising
    live: Any  # [H, phases]: how many arms a phase pulls
    lengths: Any  # [H, phases]: how often. The first phase goes on from the horizon before; the others finish a copy.
    sizes: Any  # the counts that have binomial tables, or None if the pulls are drawn one by one
    pieces: Any  # [phases]: how many of them make up each phase
    binomials: tuple[Binomials | None, ...] = ()  # of the reward and the cost; None for a Constant

    @staticmethod
    def plan(problem: Problem, mechanism: ScheduledMechanism, horizons: list[int]) -> "Phases":
        schedules = [mechanism.schedule(Task(problem.arms, n)) for n in horizons]
        live, lengths = np.array(schedules, np.int32).transpose(2, 0, 1)
        lengths[:, 0] = np.diff(lengths[:, 0], prepend=0)
        sizes, pieces = cut(problem.arms, lengths[0]) if has_binomial_sums(problem) else (None, None)
        return Phases(np.array(horizons, np.int32), live, lengths, sizes, pieces)

    def with_tables(self, *laws: Law) -> "Phases":
        """Apart from `plan`, so that a study holds the tables of one job at a time."""
        if self.sizes is None:
            return self
        sizes, pieces = cut(max(len(law.mean) for law in laws), self.lengths[0])
        binomials = (
            Binomials.of(law.mean, sizes, self.lengths.size) if isinstance(law, Bernoulli) else None for law in laws
        )
        return replace(self, sizes=sizes, pieces=pieces, binomials=tuple(binomials))

    def work(self, arms: int) -> float:
        if self.sizes is None:
            draws = (self.live * self.lengths.astype(float)).sum()
        else:
            draws = arms * float(self.pieces.sum())
        return float(arms * self.lengths.size + 4 * draws)

    def run(self, tile: Tile) -> Runs:
        mechanism, arms, bits = tile.mechanism, tile.arms, tile.bits
        # Binomial draws would not give the sums of squares.
        at_once = self.sizes is not None and not arms.keeps_moments

        def run_to(shared: Sums, plan: tuple[Array, Array, Array]) -> tuple[Sums, Runs]:
            task, live, lengths = Task(arms.count, plan[0], top=tile.top), plan[1], plan[2]

            def phase(i: Array, carry: Carry) -> Carry:
                shared, sums, state, active = carry
                if at_once:
                    sums = self._add_binomials(tile, sums, active, lengths[i], self.pieces[i])
                else:
                    sums = _add_pulls(tile, sums, active, live[i], lengths[i])
                shared = jax.tree.map(lambda new, old: jnp.where(i == 0, new, old), sums, shared)
                stats = arms.stats(sums, sums.pulls.sum(0) + 1)
                state, active = mechanism.step(state, stats, bits.fork(STEP).at(i), task)
                return shared, sums, state, active

            start = shared, shared, mechanism.init(task, bits.fork(INIT)), jnp.ones(shared.pulls.shape, bool)
            draws = self.pieces.max() * 1.0 * arms.count if at_once else task.rounds / len(lengths)
            work = arms.count + 4 * draws
            shared, sums, state, _ = tile.repeat(len(lengths), work, phase, start)
            return shared, tile.finish(state, sums, jnp.ones(bits.shape, bool))

        plans = self.rounds, self.live, self.lengths
        if len(self.rounds) == 1:  # Outside a scan, XLA sees that nobody reads the shared sums.
            return jax.tree.map(lambda x: x[None], run_to(arms.unpulled(bits), jax.tree.map(lambda x: x[0], plans))[1])
        return lax.scan(run_to, arms.unpulled(bits), plans)[1]

    def _add_binomials(self, tile: Tile, sums: Sums, active: Array, length: Array, pieces: Array) -> Sums:
        """Add `length` pulls to the active arms, in the largest pieces that have tables."""
        arm = choose.arm_numbers(active)

        def add_piece(_: Array, carry: tuple[Array, Sums]) -> tuple[Array, Sums]:
            left, sums = carry
            piece = (self.sizes <= left).sum(dtype=jnp.int32) - 1
            words = jnp.unstack(paired(*tile.bits.fork(PHASE_SUMS).at(sums.pulls).words(arm)), axis=-1)
            reward, cost = (
                total if binomials is None else total + active * binomials.draw(piece, tile.arms.row(arm), word)
                for total, binomials, word in zip((sums.reward, sums.cost), self.binomials, words, strict=True)
            )
            return left - self.sizes[piece], Sums(sums.pulls + active * self.sizes[piece], reward, cost, ())

        return tile.repeat(pieces, 4 * len(active), add_piece, (length, sums))[1]


def _add_pulls(tile: Tile, sums: Sums, active: Array, live: Array, length: Array) -> Sums:
    """Add `length` pulls to each of the `live` active arms in turn, so that no draw is spent on the others."""
    packed = choose.pack(active)

    def one_arm(turn: Array, sums: Sums) -> Sums:
        arm = settle(choose.nth(packed, turn))
        pulled = tile.repeat(length, 8, lambda _, own: tile.arms.pull(own, tile.bits, arm), take(sums, arm))
        return put(sums, arm, pulled)

    return tile.repeat(jnp.where(length > 0, live, 0), 8 * jnp.minimum(length, 2**20), one_arm, sums)
