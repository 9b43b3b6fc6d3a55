"""A phase's sums in one draw, where every pull costs either nothing or its arm's one price.

That holds for constant and for Bernoulli costs. How many *paid* pulls a phase gives each arm is then known beforehand.
The rewards of those are binomial, and the free pulls among them that earn a reward are negative binomial. So are the
*idle* ones, which neither cost nor earn. No ratio depends on those, so they are drawn once, at the end of the trial.

Shapes: P phases, and R rows of arms in the laws.
"""

from dataclasses import replace
from typing import NamedTuple, Self, cast

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from jaxbandit.drivers.base import Setup, pull_cost
from jaxbandit.drivers.rations.counts import FAILURES, SUCCESSES, Counts, CountTables
from jaxbandit.drivers.sums.base import Targets, table_rows
from jaxbandit.drivers.sums.normal import NormalSums
from jaxbandit.kernels import over_arms
from jaxbandit.kernels.lanes import materialize, materialize_pair
from jaxbandit.mechanisms.structure import declares
from jaxbandit.problems.laws import Floats, Laws, are_paired
from jaxbandit.problems.laws.gaussian import GaussianSampler
from jaxbandit.pytree import leaf, pytree
from jaxbandit.scan import streams
from jaxbandit.scan.environment import SufficientStats
from jaxbandit.scan.loop import Loop
from jaxbandit.scan.stopping import Budget

_DRAW_COST = 8.0
# The entries for each kind of count. It ignores the budget, so that another budget compiles nothing.
_ROOM = 2**19
# The most rows times phases. Past this, even the narrowest tables take longer to build than they save.
_MOST_TABLES = 2**16
# The idle pulls are drawn in pieces whose sizes are powers of two.
_POWERS = 2 ** np.arange(25)
# That cannot be paused, so it may take at most this many draws.
_MOST_IDLE_DRAWS = 4096


class Tables(NamedTuple):
    """Each is None if the laws leave nothing to draw."""

    earned: CountTables | None  # the rewards of a piece's paid pulls
    free: CountTables | None  # the free pulls among them that are not idle
    idle: CountTables | None  # for each power of two, the idle pulls among so many others


class _Chances(NamedTuple):
    """[R] each, for the `Tables` of the same name."""

    earned: Floats | None  # that a pull earns
    free: Floats | None  # that a pull which is not idle is paid
    idle: Floats | None  # that a pull is not idle

    @staticmethod
    def of(laws: Laws) -> _Chances:
        reward, cost = (np.resize(law.mean, table_rows(laws)) for law in (laws.reward, laws.cost))
        if not laws.cost.is_random:
            return _Chances(reward if laws.reward.is_binary else None, None, None)
        if not laws.reward.is_binary:
            return _Chances(None, cost, None)
        is_busy = cost + (1 - cost) * reward
        return _Chances(reward, cost / is_busy, is_busy)


@pytree
class TabledPhases:
    sizes: Array  # [P + 1, K]: the paid pulls in a piece of each phase; and then one, for the end of the budget
    repeats: Array  # [P]: how many such pieces it has. Whatever they leave is pulled.
    prices: Array  # [K], in scaled units
    powers: Array  # how many of the `_POWERS` have tables of idle pulls
    tables: Tables | None = None

    @staticmethod
    def plan(setup: Setup) -> TabledPhases | None:
        """None if the laws or the mechanism rule tables out, or if they would be too large."""
        laws, phases = setup.laws, len(setup.plans[0].shares)
        if not _can_be_tabled(setup) or table_rows(laws) * phases > _MOST_TABLES:
            return None
        scaled = np.ones(setup.arms) if laws.cost.is_random else laws.cost.mean[: setup.arms] / laws.cost.scale
        prices, chances = scaled.astype(np.float32), _Chances.of(laws)
        counts = _paid_pulls(setup, prices)
        if (powers := _idle_powers(chances, counts.sum(0))) is None:
            return None
        # The spend of a piece is a whole number below 2^24 if the prices are, and so is added to the clock exactly.
        for longest in _POWERS[_POWERS * setup.arms <= 2**24][::-1]:
            repeats = -(-counts.max(1) // longest)
            sizes = np.vstack([counts // np.maximum(repeats, 1)[:, None], np.ones(setup.arms, np.int64)])
            if _fit(chances, _by_row(sizes, laws)):
                return TabledPhases(
                    leaf(sizes, np.int32), leaf(repeats, np.int32), leaf(prices), leaf(powers, np.int32)
                )
        return None

    def cost(self, setup: Setup) -> float:
        """Of one trial's draws, and of the pulls that they leave at the end of the budget."""
        draws = _DRAW_COST * setup.arms * float(np.sum(self.repeats) + self.powers)
        if setup.laws.cost.is_random:
            return draws
        return draws + min(setup.arms / float(np.min(self.prices)), setup.expected_rounds) * pull_cost(setup.laws)

    def with_tables(self, laws: Laws) -> Self:
        chances, sizes = _Chances.of(laws), _by_row(np.asarray(self.sizes), laws)
        powers = np.where(np.arange(len(_POWERS)) < self.powers, _POWERS, 0)[:, None]
        kinds = zip((SUCCESSES, FAILURES, FAILURES), (sizes, sizes, powers), chances, strict=True)
        tables = (None if p is None else CountTables.of(family, sizes, p, _ROOM) for family, sizes, p in kinds)
        return replace(self, tables=Tables(*tables))

    def add_piece(
        self, loop: Loop, sums: SufficientStats, active: Array, phase: Array
    ) -> tuple[SufficientStats, Array, float]:
        """The sums after one piece, without its idle pulls; what each trial paid for it; and the cost of drawing it."""
        assert self.tables is not None
        environment, (earned, free, _) = loop.environment, self.tables
        arm = environment.every_arm
        words = materialize_pair(*loop.bits.on(streams.PHASE_SUMS).at(sums.pulls).words(arm))
        paid = self.sizes[phase][:, None] * active
        unpaid = 0 if free is None else free.draw(phase, environment.row(arm), words[..., 1]) * active
        ones = 0 if earned is None else earned.draw(phase, environment.row(arm), words[..., 0]) * active
        sums = _with_pulls(loop, sums, arm, paid + unpaid, jnp.add(ones, unpaid))
        sums = sums._replace(cost=environment.cost.add(sums.cost, paid))
        return sums, over_arms.sum(paid * self.prices[:, None]), _DRAW_COST * len(active)

    def add_paid_pull(self, loop: Loop, own: SufficientStats, arm: Array) -> SufficientStats:
        """For Bernoulli costs: one arm's sums [T] after its next paid pull, and the free ones that come before it."""
        assert self.tables is not None and self.tables.free is not None
        environment = loop.environment
        words = materialize_pair(*loop.bits.on(streams.PHASE_SUMS).at(own.pulls).words(arm))
        unpaid = self.tables.free.draw(len(self.repeats), environment.row(arm), words[..., 1])
        own = _with_pulls(loop, own, arm, unpaid, ones=unpaid)
        # The reward is the loop's own sample, which it looks up again if this pull overdraws the budget.
        ((reward, cost),) = environment.draw(own, loop.bits, arm, 1)
        return loop.add(own, reward, jnp.ones_like(cost))

    def idle_pulls(self, loop: Loop, others: Array) -> Array | int:
        """[K, T]: how many idle pulls came among these `others`."""
        assert self.tables is not None
        table, arm = self.tables.idle, loop.environment.every_arm
        if table is None:
            return 0

        def largest_piece(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            idle, left, most = carry
            power = jnp.minimum(31 - lax.clz(most), self.powers - 1)
            # No count of pulls reaches 2^31, so the pieces of the phases have not used these counters.
            bits = loop.bits.on(streams.PHASE_SUMS).at(left.astype(jnp.uint32) | np.uint32(2**31))
            drawn = table.draw(power, loop.environment.row(arm), materialize(bits.words(arm)[0]))
            has_piece = left >= 1 << power
            left -= has_piece << power
            return idle + has_piece * drawn, left, loop.most_over_sweep(over_arms.max(left).max())

        start = jnp.zeros_like(others), others, loop.most_over_sweep(others.max())
        return lax.while_loop(lambda carry: carry[2] > 0, largest_piece, start)[0]


def _with_pulls(loop: Loop, sums: SufficientStats, arm: Array, pulls: Array, ones: Array) -> SufficientStats:
    """The sums with more pulls and their rewards, which are `ones` if they are Bernoulli. Their cost is left out."""
    reward, unused = loop.environment.reward, jnp.int32(0)
    if isinstance(reward, GaussianSampler):
        return NormalSums().add_piece(loop, sums, Targets(arm), unused, pulls, unused)[0]
    return sums._replace(pulls=sums.pulls + pulls, reward=reward.add(sums.reward, ones))


def _can_be_tabled(setup: Setup) -> bool:
    reward, cost = setup.laws.reward, setup.laws.cost
    if setup.behaviour.reads_variances or setup.behaviour.remembers or are_paired(reward, cost):
        return False
    if not (reward.is_binary or reward.is_gaussian or not reward.is_random):
        return False
    if not cost.is_random:
        return True
    # A tilted cost may be always 0, and no number of paid pulls is then ever reached.
    return cost.is_binary and bool(cost.mean.all()) and declares(setup.mechanism, "ranks_by_sums")


def _paid_pulls(setup: Setup, prices: NDArray[np.float32]) -> Counts:
    """[P, K]: those that each phase gives an arm, for as long as they leave money whichever arms survive."""
    (live, shares), stopping = setup.plans[0], cast(Budget, setup.stoppings[0])
    left, dearest = float(stopping.budget.value) * (1 - 2**-20), float(prices.max())
    totals = np.zeros((len(shares) + 1, len(prices)), np.int64)
    for phase, ration in enumerate(np.asarray(shares) * np.asarray(stopping.budget.value)):
        allowance = left / int(live[phase])
        whole = _pulls_to_spend(min(ration, allowance), prices)
        most_spent = float((whole * prices).max())
        if ration >= allowance or most_spent >= allowance:
            totals[phase + 1 :] = np.maximum(totals[phase], _pulls_to_spend(allowance - dearest, prices))
            break
        totals[phase + 1], left = whole, left - most_spent * int(live[phase] - live[phase + 1])
    return np.diff(totals, axis=0)


def _pulls_to_spend(level: float, prices: NDArray[np.float32]) -> Counts:
    """[K]: the fewest pulls whose cost reaches the level, in the loop's own arithmetic."""
    pulls = np.ceil(max(float(level), 0) / prices.astype(float)).astype(np.int64)
    return pulls - ((pulls > 0) & (prices * (pulls - 1).astype(np.float32) >= np.float32(level)))


def _idle_powers(chances: _Chances, paid: Counts) -> int | None:
    """How many powers of two get tables of idle pulls, for arms with so many `paid` ones [K]. None if too few fit."""
    if chances.idle is None or chances.free is None:
        return 0
    others = (np.resize(paid, len(chances.free)) / chances.free).max()
    # The largest pieces would be drawn too seldom to repay their tables.
    for powers in range(np.clip(int(others).bit_length() - 2, 1, len(_POWERS)), 0, -1):
        if FAILURES.entries(np.r_[0, _POWERS[:powers]][:, None], chances.idle) <= _ROOM:
            return powers if others <= _MOST_IDLE_DRAWS * _POWERS[powers - 1] else None
    return None


def _fit(chances: _Chances, sizes: Counts) -> bool:
    """Whether there is room for the tables of pieces of these sizes."""
    kinds = (SUCCESSES, chances.earned), (FAILURES, chances.free)
    return all(p is None or family.entries(sizes, p) <= _ROOM for family, p in kinds)


def _by_row(sizes: Counts, laws: Laws) -> Counts:
    """[..., R] from [..., K]: a proposal mixture repeats the arms."""
    return np.tile(sizes, table_rows(laws) // sizes.shape[-1])
