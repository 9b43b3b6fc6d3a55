"""Pulling arms and keeping their sums. Pull s of an arm depends only on (seed, trial, arm, s)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import pairwise
from operator import add, or_
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.kernels.draws import alias
from jaxbandit.kernels.forms import along_first_axis, is_gpu_form
from jaxbandit.kernels.lanes import STRIDE, materialize, materialize_pair, tree_where
from jaxbandit.mechanisms.stats import Stats
from jaxbandit.problems.laws import Floats, Law, Laws, RunningSum, Sampler, are_paired
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import PyTree, fresh_containers, leaf, pytree, static
from jaxbandit.scan import squares, streams
from jaxbandit.scan.sharing import by_lane, side_by_side
from jaxbandit.scan.squares import Squares

# Rounding to so fine a step changes no sum that a mechanism could use.
_FINEST = 2.0**80

Sample = tuple[Array, Array]
"""The reward and the cost of one pull, in scaled units."""


class SufficientStats(NamedTuple):
    """Every leaf is [K, T], or [T] for one arm of each trial."""

    pulls: Array
    reward: RunningSum
    cost: RunningSum
    squares: Squares = ()  # kept only if the mechanism reads variances
    both_ones: Array | None = None  # in place of those, if the values are 0 and 1: the pulls that paid and charged
    memory: PyTree = ()  # the mechanism's own


class ProposalMixture(NamedTuple):
    """For importance sampling: M versions of a problem, as laws of M × K arms. Each trial runs on one version."""

    shares: Floats  # [M]: the chance of each version
    reward: Law
    cost: Law


def is_binary(laws: Laws) -> bool:
    """Whether every value that a mechanism sees is 0, 1 or a constant."""
    return all(law.is_binary or not law.is_random for law in (laws.reward, laws.cost))


@pytree
class Environment:
    """A problem's arms, on the device."""

    reward: Sampler
    cost: Sampler
    scales: Array  # [2]: from scaled units back to the user's, for the reward and the cost
    arms: int = static()
    is_binary: bool = static()
    keeps_variances: bool = static()
    is_signed: bool = static()  # whether a reward can be negative
    pairs: Sampler | None = None  # draws a reward with its cost, if they are paired; the two above then only add
    mixture: Array | None = None  # an alias table over the versions of a proposal mixture
    first_row: Array | None = None  # [T]: where each trial's arms start in tables that hold several problems
    reward_steps: Array | None = None  # [1]: if rewards can cancel, how many of their steps make a scaled unit

    @staticmethod
    def of(problem: Problem, keeps_variances: bool = False, mixture: ProposalMixture | None = None) -> Environment:
        laws = mixture or problem
        pairs = laws.reward.sampler(laws.cost) if are_paired(laws.reward, laws.cost) else None
        reward, cost = (Sampler() if pairs else law.sampler() for law in (laws.reward, laws.cost))
        scales = leaf([problem.reward.scale, problem.cost.scale], np.float32)
        table = None if mixture is None else leaf(alias.build(mixture.shares[None])[0])
        kinds = is_binary(laws), keeps_variances, problem.reward.is_signed
        return Environment(reward, cost, scales, problem.arms, *kinds, pairs, table, None, _steps_of(problem.reward))

    @staticmethod
    def joined(environments: Sequence[Environment]) -> Environment:
        """Problems of one shape, with their arms in turn in the samplers' tables."""
        by_field = zip(*(environment.samplers for environment in environments), strict=True)
        reward, cost, pairs = (samplers[0] and samplers[0].joined(samplers) for samplers in by_field)
        scales = side_by_side([environment.scales for environment in environments])
        steps = side_by_side([environment.reward_steps for environment in environments])
        return replace(environments[0], reward=reward, cost=cost, pairs=pairs, scales=scales, reward_steps=steps)

    @property
    def samplers(self) -> tuple[Sampler, Sampler, Sampler | None]:
        return self.reward, self.cost, self.pairs

    def for_problems(self, problem: Array) -> Environment:
        """A joined environment, for a tile whose trials run the problems with these numbers [T]."""
        first_row = materialize(problem * self.arms)
        reward, cost = (sampler.for_rows(first_row + self.every_arm) for sampler in (self.reward, self.cost))
        scales, steps = by_lane((self.scales, self.reward_steps), problem)
        return replace(self, reward=reward, cost=cost, scales=scales, first_row=first_row, reward_steps=steps)

    def for_trials(self, bits: Bits) -> Environment:
        """With a version of the problem drawn for each trial, if there is a mixture."""
        if self.mixture is None:
            return self
        word = bits.on(streams.PROPOSAL).words()[0]
        version = alias.draw(self.mixture, jnp.int32(0), alias.bits_for(len(self.mixture)), word)
        return replace(self, first_row=materialize(version * self.arms))

    @property
    def every_arm(self) -> Array:
        """[K, 1]: the arms' numbers."""
        return jnp.arange(self.arms, dtype=jnp.int32)[:, None]

    def row(self, arm: Array) -> Array:
        """An arm's place in the samplers' tables."""
        return arm if self.first_row is None else arm + self.first_row

    def unpulled(self, bits: Bits) -> SufficientStats:
        shape = (self.arms, *bits.shape)
        sums = SufficientStats(jnp.zeros(shape, jnp.int32), self.reward.zeros(shape), self.cost.zeros(shape))
        if not self.keeps_variances:
            return sums
        if self.is_binary:
            return sums._replace(both_ones=sums.pulls)
        return sums._replace(squares=(Compensated.zeros(shape),) * 3)

    def draw(self, own: SufficientStats, bits: Bits, arm: Array, count: int, aligned: bool = False) -> list[Sample]:
        """The next `count` samples of `arm`, whose sums are `own`. `count` is at most a stride.

        Strides begin after an arm's first pull. `aligned` promises that these pulls lie in one, which saves a hash.
        """

        @cache
        def hashes(group: int) -> tuple[Array, Array | int]:
            """The hashes [n, ..., 2] that serve `group` pulls each, and how many pulls of the first are used up."""
            place, spanned = own.pulls + (group - 1), -(-(count if aligned else count + group - 1) // group)
            ahead = jnp.arange(spanned, dtype=jnp.int32).reshape(-1, *[1] * place.ndim)
            first = place >> group.bit_length() - 1
            words = along_first_axis(lambda ahead: materialize_pair(*bits.at(first + ahead).words(arm)), ahead)
            return words, 0 if aligned and count == STRIDE else place & group - 1

        def drawn(side: int, sampler: Sampler, words: Array) -> Array:
            return materialize(along_first_axis(lambda words: sampler.draw(words[..., side], self.row(arm)), words))

        def values(side: int, sampler: Sampler, sums: RunningSum) -> list[Array]:
            if not sampler.random:
                return [sampler.mean(sums, own.pulls)] * count
            # Of a hash's two words, one is for the reward and one for the cost.
            words, used = hashes(sampler.group)
            return sampler.unpack(drawn(side, sampler, words), used, count)

        def rewards_from_both_words() -> list[Array]:
            words, used = hashes(2)
            if count == 1:
                return list(drawn(0, self.reward, jnp.where(used, words[..., 1], words[..., 0])[..., None]))
            sides = zip(*(drawn(side, self.reward, words) for side in (0, 1)), strict=True)
            return _unused([one for both in sides for one in both], used, count)

        if self.pairs is not None:
            return _draw_pairs(self.pairs, self.row(arm), *hashes(2), count)
        takes_both = self.reward.takes_spare_word and not self.cost.random
        rewards = rewards_from_both_words() if takes_both else values(0, self.reward, own.reward)
        return list(zip(rewards, values(1, self.cost, own.cost), strict=True))

    def add(self, sums: SufficientStats, reward: Array, cost: Array, times: Array | int = 1) -> SufficientStats:
        """The sums after `times` more pulls that all gave this reward and this cost."""
        if sums.both_ones is not None and self.reward.random and self.cost.random:
            sums = sums._replace(both_ones=sums.both_ones + (reward & cost) * times)
        if sums.squares:
            pulls, reward_mean, cost_mean = self._means(sums)
            added = squares.add_repeats(sums.squares, pulls, reward - reward_mean, cost - cost_mean, times)
            sums = sums._replace(squares=added)
        return self._with_totals(sums, times, reward * times, cost * times)

    def add_all(self, sums: SufficientStats, samples: list[Sample]) -> SufficientStats:
        """`add` for each sample in turn, up to rounding, but with one update of each running sum."""
        if len(samples) == 1 or self.is_binary:
            return reduce(lambda sums, sample: self.add(sums, *sample), samples, sums)
        return self._add_together(sums, samples, len(samples), self._means(sums)[1:], list)

    def add_some(
        self, sums: SufficientStats, samples: list[Sample], first: Array | int, count: Array
    ) -> SufficientStats:
        """`add_all` for `count` of the samples, from the place `first` on. Both may differ between the trials."""
        if self.is_binary:
            return self._add_ones(sums, samples, (1 << count) - 1 << first)

        def wanted(values: Sequence[Array]) -> list[Array]:
            return [jnp.where((at >= first) & (at < first + count), value, 0) for at, value in enumerate(values)]

        # An arm's first samples may be measured from anywhere, and from the first of them a lone one has no square.
        centre = tree_where(sums.pulls == 0, samples[0], self._means(sums)[1:])
        # Even adding nothing can move the last bit of a compensated sum.
        return tree_where(count > 0, self._add_together(sums, samples, count, centre, wanted), sums)

    def stats(self, sums: SufficientStats, t: Array | None = None, last_arm: Array | None = None) -> Stats:
        """What the mechanism is shown in round `t`."""
        pulls, reward_mean, cost_mean = self._means(sums)
        reward_sum, cost_sum = self.reward.total(sums.reward, pulls), self.cost.total(sums.cost, pulls)
        centred = squares.without_rounding(sums.squares, pulls, reward_sum, cost_sum) if sums.squares else None
        if sums.both_ones is not None:
            # A constant has no variance, like a law that always gives 0.
            paid, charged = reward_sum * self.reward.random, cost_sum * self.cost.random
            centred = squares.from_counts(pulls, paid, charged, sums.both_ones)
        if self.reward_steps is not None:
            reward_sum = jnp.round(reward_sum * self.reward_steps[0]) / self.reward_steps[0]
            reward_mean = reward_sum / jnp.maximum(pulls, 1)
        is_random, memory = (self.reward.random, self.cost.random), fresh_containers(sums.memory)
        seen = pulls, reward_sum, cost_sum, reward_mean, cost_mean
        kinds = self.is_signed, self.is_binary and self.pairs is None
        return Stats(*seen, *is_random, memory, t, last_arm, centred, *kinds)

    def _means(self, sums: SufficientStats) -> tuple[Array, Array, Array]:
        """The pulls as float32, the mean reward and the mean cost."""
        pulls = sums.pulls.astype(jnp.float32)
        return pulls, self.reward.mean(sums.reward, pulls), self.cost.mean(sums.cost, pulls)

    def _add_together(
        self,
        sums: SufficientStats,
        samples: list[Sample],
        count: Array | int,
        centre: Sample,
        wanted: Callable[[Sequence[Array]], list[Array]],
    ) -> SufficientStats:
        """Add the `count` samples that `wanted` does not set to 0. Their squares are measured from the `centre`."""
        rewards, costs = zip(*samples, strict=True)
        if sums.squares:
            centred = wanted([reward - centre[0] for reward in rewards]), wanted([cost - centre[1] for cost in costs])
            pulls = sums.pulls.astype(jnp.float32) + count
            sums = sums._replace(squares=squares.add_several(sums.squares, pulls, *centred))
        return self._with_totals(sums, count, *materialize((reduce(add, wanted(rewards)), reduce(add, wanted(costs)))))

    def _add_ones(self, sums: SufficientStats, samples: list[Sample], places: Array) -> SufficientStats:
        """For values of 0 and 1: add the samples whose bits are set in `places`."""

        def as_bits(values: Sequence[Array], sampler: Sampler) -> Array:
            return (
                places & reduce(or_, (value << at for at, value in enumerate(values))) if sampler.random else places & 0
            )

        rewards, costs = zip(*samples, strict=True)
        paid, charged = as_bits(rewards, self.reward), as_bits(costs, self.cost)
        if sums.both_ones is not None:
            sums = sums._replace(both_ones=sums.both_ones + lax.population_count(paid & charged))
        return self._with_totals(sums, *map(lax.population_count, (places, paid, charged)))

    def _with_totals(self, sums: SufficientStats, pulls: Array | int, reward: Array, cost: Array) -> SufficientStats:
        return sums._replace(
            pulls=sums.pulls + pulls, reward=self.reward.add(sums.reward, reward), cost=self.cost.add(sums.cost, cost)
        )


def _steps_of(reward: Law) -> Array | None:
    """Problems that can share a tile all have a number, or all have None. A normal law's sums never tie."""
    if not (reward.is_signed and reward.is_random) or reward.is_gaussian:
        return None
    return leaf([min(reward.scale / reward.step, _FINEST) if reward.step else _FINEST], np.float32)


def _draw_pairs(sampler: Sampler, row: Array, words: Array, used: Array | int, count: int) -> list[Sample]:
    """A pair takes one word, so a hash serves two pulls. `used` is 1 where the first word has been used."""
    if count == 1:
        pair = materialize(sampler.draw(jnp.where(used, words[0, ..., 1], words[0, ..., 0]), row))
        return [(pair[..., 0], pair[..., 1])]
    if not (isinstance(used, int) or is_gpu_form()):
        # The look-ups are most of a CPU's time, so it drops the spare words first.
        wanted = jnp.stack(_unused([two[..., word] for two in words for word in (0, 1)], used, count))
        return [(pair[..., 0], pair[..., 1]) for pair in materialize(sampler.draw(materialize(wanted), row))]
    drawn = materialize(sampler.draw(words, row[..., None]))
    return _unused([(two[..., word, 0], two[..., word, 1]) for two in drawn for word in (0, 1)], used, count)


def _unused[Drawn](drawn: list[Drawn], used: Array | int, count: int) -> list[Drawn]:
    """Of what successive words gave, the next `count`. `used` is 1 where the first word has been used."""
    if isinstance(used, int):
        return drawn[:count]
    return [tree_where(used, later, sooner) for sooner, later in pairwise(drawn[: count + 1])]
