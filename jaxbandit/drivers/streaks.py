"""Streaks: the plain driver's pulls, with most of its comparisons left out.

Suppose that an arm's index reads only that arm and t, and never falls as t grows. While one arm is pulled, no rival
can rise above its own index at a later round. So after each plain step, keep pulling the same arm for as long as
its index clears the best of those ceilings. That costs one index a pull, not K.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.drivers.bulk import opening_sweep
from jaxbandit.drivers.scan import Scan, TrialState
from jaxbandit.drivers.tile import Tile
from jaxbandit.kernels import choose, over_arms
from jaxbandit.kernels.lanes import materialize, put, take, tree_where
from jaxbandit.mechanisms.index import STRAY
from jaxbandit.pytree import pytree
from jaxbandit.scan.environment import STEP, STRIDE, SufficientStats
from jaxbandit.scan.runs import Runs
from jaxbandit.scan.stopping import Clock, Horizon

# Well beyond what counts as a tie, and beyond what rounding can take off a rising index.
_CLEAR_ULPS = 256
_LONGEST = 1024
# With more arms than this, an opening sweep made at once repays its compilation.
_MANY_ARMS = 50

Streak = tuple[SufficientStats, Clock, Array, Array]


@pytree
class Streaks(Scan):
    def work(self, arms: int) -> float:
        return super().work(arms) / 3

    def step_work(self, tile: Tile) -> int:
        return 4 * super().step_work(tile) + _LONGEST

    def run_to(self, tile: Tile, trials: TrialState, horizon: Horizon) -> tuple[TrialState, Runs]:
        if tile.arms.count > _MANY_ARMS:
            sums, clock = opening_sweep(tile, horizon, (trials.sums, trials.clock))
            trials = trials._replace(sums=sums, clock=clock)
        return super().run_to(tile, trials, horizon)

    def advance(self, tile: Tile, horizon: Horizon, trials: TrialState) -> TrialState:
        arms = tile.arms
        trials, arm, pulls = self.choose(tile, horizon, trials)
        # The ceilings are loose in proportion to reach/t. Any reach gives the same pulls.
        made = trials.clock.rounds
        until = jnp.minimum(made + jnp.clip(made // 256, 2 * STRIDE, _LONGEST), horizon.rounds)
        rivals = over_arms.to_sort_key(tile.index(trials.sums, until), nan=over_arms.MOST)
        ceiling = over_arms.max(materialize(jnp.where(choose.arm_numbers(rivals) == arm, over_arms.LEAST, rivals)))
        ceiling = materialize(jnp.where(made < arms.count, over_arms.MOST, ceiling))

        # Once fewer trials than this are still in their streaks, starting afresh makes more pulls for the time.
        enough = min(0.5, 25 / arms.count) * tile.share(pulls)

        def stride(carry: Streak) -> Streak:
            """Make a pull that is already granted and up to seven more. The one after those may be granted too."""
            own, clock, granted, _ = carry
            drawn, room = arms.draw(own, tile.bits, arm, STRIDE), horizon.room(clock)
            ahead, count = own, granted.astype(jnp.int32)
            rounds = clock.rounds + 2 + jnp.arange(STRIDE, dtype=jnp.int32)[:, None]
            strays = materialize(
                tile.mechanism.stray(rounds.astype(jnp.float32), tile.bits.fork(STEP + STRAY).at(rounds), arms.count)
            )
            for made, (reward, cost) in enumerate(drawn):
                ahead, room = arms.add(ahead, reward, cost), room - cost
                # The index at the stride's first round is a floor under the true one, and needs one log, not eight.
                index = over_arms.to_sort_key(
                    tile.own_index(ahead, clock.rounds + 2), nan=over_arms.LEAST + _CLEAR_ULPS
                )
                granted &= (index - _CLEAR_ULPS > ceiling) & (room > 0) & (strays is None or strays[made] < 0)
                count += granted
            count = materialize(jnp.minimum(count, until - clock.rounds))
            for made, (reward, cost) in enumerate(drawn):
                own, clock = tree_where(made < count, (arms.add(own, reward, cost), clock.tick(cost)), (own, clock))
            granted = count > len(drawn)
            return own, clock, granted, tile.share(granted) > enough

        start = materialize(take(trials.sums, arm)), trials.clock, pulls, jnp.array(True)
        own, clock, _, _ = lax.while_loop(lambda carry: carry[3], stride, start)
        # While the lead changes at nearly every pull, plain steps are quicker.
        plain_steps = jnp.where(tile.share(clock.rounds - made) < 2 * tile.share(pulls), 16, 0)
        return lax.fori_loop(
            0,
            plain_steps,
            lambda _, trials: Scan.advance(self, tile, horizon, trials),
            trials._replace(sums=put(trials.sums, arm, own), clock=clock),
        )

    def finish(self, tile: Tile, horizon: Horizon, trials: TrialState) -> Runs:
        runs, t = super().finish(tile, horizon, trials), trials.clock.rounds + 1
        now, later = (over_arms.to_sort_key(tile.index(trials.sums, at), nan=0) for at in (t, t + t // 16))
        as_claimed = (tile.index_is_own(trials.sums, t) & (later >= now - _CLEAR_ULPS)).all(0)
        return runs._replace(ok=runs.ok & (as_claimed | (t <= tile.arms.count)))
