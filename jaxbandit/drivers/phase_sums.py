"""Three ways to add a phase's pulls to the active arms: binomial sums, counts of outcomes, or one by one."""

from dataclasses import replace
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.drivers import counts
from jaxbandit.drivers.binomial import Binomials, cut
from jaxbandit.drivers.counts import Counts
from jaxbandit.drivers.tile import Tile
from jaxbandit.kernels import choose
from jaxbandit.kernels.lanes import materialize, materialize_pair, put, take
from jaxbandit.problems.laws import Bernoulli
from jaxbandit.pytree import pytree, static
from jaxbandit.scan.environment import PHASE_SUMS, SufficientStats, flips_only, pull_work, table_rows


@pytree
class PhaseSums:
    work: Any  # of all the phases of one trial
    way: Literal["binomials", "counts", "pulls"] = static()
    sizes: Any = None  # the counts that have binomial tables
    pieces: Any = None  # [phases]: how many of them make up each phase
    binomials: tuple[Binomials | None, ...] = ()  # of the reward and the cost; None for a Constant
    counts: Counts | None = None

    @staticmethod
    def plan(laws: Any, live: np.ndarray, lengths: np.ndarray) -> "PhaseSums":
        """The quickest way for the phases [H, phases] that each pull `live` arms `lengths` times."""
        if flips_only(laws):
            return PhaseSums(np.float32(6.0 * live[0] @ cut(table_rows(laws), live[0], lengths[0])[1]), "binomials")
        pulled = (live * lengths.astype(float)).sum() * pull_work(laws)
        counted = 2 * live[lengths > 0] @ counts.work(laws, False, lengths[lengths > 0])
        return PhaseSums(np.float32(min(pulled, counted)), "counts" if counted < pulled else "pulls")

    def with_tables(self, laws: Any, live: np.ndarray, lengths: np.ndarray) -> "PhaseSums":
        """Apart from `plan`, so that a study holds the tables of one job at a time."""
        if self.way != "binomials":
            return replace(self, counts=Counts.of(laws, False, lengths.max())) if self.way == "counts" else self
        both = laws.reward, laws.cost
        sizes, pieces = cut(table_rows(laws), live, lengths)
        tables = (Binomials.of(law.mean, sizes, len(lengths)) if isinstance(law, Bernoulli) else None for law in both)
        return replace(self, sizes=sizes, pieces=pieces, binomials=tuple(tables))

    def add(
        self, tile: Tile, sums: SufficientStats, arm: Array, active: Array, live: Array, length: Array, phase: Array
    ) -> SufficientStats:
        """`sums` and `active` have a row for each `arm` [rows, 1 or T]; `live` of them are active."""
        # Neither short cut would give the sums of squares.
        if self.binomials and not tile.arms.keeps_moments:
            return self._add_binomials(tile, sums, arm, active, length, self.pieces[phase])
        if self.counts is not None and not tile.arms.keeps_moments:
            return self.counts.add(tile, sums, arm, length, active)
        packed = choose.pack(active)

        def one_row(turn: Array, sums: SufficientStats) -> SufficientStats:
            row = materialize(choose.nth(packed, turn))
            own, its_arm = materialize(take((sums, jnp.broadcast_to(arm, active.shape)), row))
            return put(sums, row, tile.pull_many(own, its_arm, length))

        # An active arm at a time, so that no draw is spent on the others.
        return tile.repeat(jnp.where(length > 0, live, 0), 8 * jnp.minimum(length, 2**20), one_row, sums)

    def _add_binomials(
        self, tile: Tile, sums: SufficientStats, arm: Array, active: Array, length: Array, pieces: Array
    ) -> SufficientStats:
        """In the largest pieces that have tables."""

        def add_piece(_: Array, carry: tuple[Array, SufficientStats]) -> tuple[Array, SufficientStats]:
            left, sums = carry
            piece = (self.sizes <= left).sum(dtype=jnp.int32) - 1
            words = jnp.unstack(materialize_pair(*tile.bits.fork(PHASE_SUMS).at(sums.pulls).words(arm)), axis=-1)
            reward, cost = (
                total if binomials is None else total + active * binomials.draw(piece, tile.arms.row(arm), word)
                for total, binomials, word in zip((sums.reward, sums.cost), self.binomials, words, strict=True)
            )
            return left - self.sizes[piece], SufficientStats(sums.pulls + active * self.sizes[piece], reward, cost, ())

        return tile.repeat(pieces, 4 * len(active), add_piece, (length, sums))[1]
