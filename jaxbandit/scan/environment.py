"""Pulling arms and keeping their sums. Pull s of an arm depends only on (seed, trial, arm, s)."""

from dataclasses import replace
from functools import cache, reduce
from itertools import pairwise
from operator import mul
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbandit.kernels import alias
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.compensated import Compensated
from jaxbandit.kernels.lanes import materialize, materialize_pair, tree_where
from jaxbandit.mechanisms.stats import Stats
from jaxbandit.problems.laws import BernoulliSampler, Floats, Law, Laws, Sampler, are_paired
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import pytree, static

# Each use of random bits has its own streams. Samples take stream 0, and counts.py the counters from 2^31 up.
PHASE_SUMS, VARIANT, RECOMMEND, INIT, STEP, OBSERVE = 1, 2, 3, 256, 512, 768

# Drivers take this many pulls of an arm at a time where they can: as many as one word gives a Bernoulli arm.
STRIDE = BernoulliSampler.group

# A standard deviation below this share of the mean is a few float32 steps.
_ROUNDING = 2.0**-21


class SufficientStats(NamedTuple):
    """Every leaf is [K, T], or [T] for one arm of each trial."""

    pulls: Array
    reward: Any
    cost: Any
    moments: tuple[Any, ...]  # what the variances need; empty unless a mechanism reads them


class ProposalMixture(NamedTuple):
    """M versions of a problem's arms, as laws of M × K arms. Each trial runs on one version, drawn by `shares`."""

    shares: Floats
    reward: Law
    cost: Law


@pytree
class Environment:
    reward: Sampler
    cost: Sampler
    scales: Any  # [2]: back to the user's units
    count: int = static()
    flips_only: bool = static()  # whether each law is Bernoulli or Constant
    keeps_moments: bool = static(default=False)
    both: Sampler | None = None  # draws (reward, cost) rows if the two are paired; their own samplers then only add
    variants: Any = None  # an alias table
    offset: Any = None  # [T] with variants: where each trial's arms start in the samplers' tables

    @staticmethod
    def of(problem: Problem, variants: ProposalMixture | None = None) -> "Environment":
        scales, laws = np.array([problem.reward.scale, problem.cost.scale], np.float32), variants or problem
        shares = None if variants is None else alias.build(variants.shares[None])[0]
        if are_paired(laws.reward, laws.cost):
            return Environment(
                Sampler(),
                Sampler(),
                scales,
                problem.arms,
                flips_only(laws),
                both=laws.reward.sampler(laws.cost),
                variants=shares,
            )
        return Environment(
            laws.reward.sampler(), laws.cost.sampler(), scales, problem.arms, flips_only(laws), variants=shares
        )

    def for_trials(self, bits: Bits) -> "Environment":
        if self.variants is None:
            return self
        variant = alias.draw(
            self.variants, jnp.int32(0), alias.bits_for(len(self.variants)), bits.fork(VARIANT).words()[0]
        )
        return replace(self, offset=materialize(variant * self.count))

    @property
    def numbers(self) -> Array:
        """[K, 1]"""
        return jnp.arange(self.count, dtype=jnp.int32)[:, None]

    def row(self, arm: Array) -> Array:
        """An arm's place in the samplers' tables."""
        return arm if self.offset is None else arm + self.offset

    def unpulled(self, bits: Bits) -> SufficientStats:
        shape = (self.count, *bits.shape)
        zeros = jnp.zeros(shape, jnp.int32)
        moments = (zeros,) if self.flips_only else (Compensated.zeros(shape),) * 3
        return SufficientStats(
            zeros, self.reward.zeros(shape), self.cost.zeros(shape), moments if self.keeps_moments else ()
        )

    def opened(self, bits: Bits) -> SufficientStats:
        """After one pull of each arm."""
        return self.pull(self.unpulled(bits), bits, self.numbers)

    def draw(
        self, own: SufficientStats, bits: Bits, arm: Array, count: int, aligned: bool = False
    ) -> list[tuple[Array, Array]]:
        """The next `count` (reward, cost) pairs of `arm`, whose sums are `own`. `count` is at most a stride.

        Strides begin after the opening pull. `aligned` promises that these pulls lie in one, which saves a hash.
        """

        @cache
        def hashed(group: int) -> tuple[Array, Any]:
            """The hashes [n, ..., 2] that serve `group` pulls each, and how many pulls of the first are past."""
            place, spanned = own.pulls + (group - 1), -(-(count if aligned else count + group - 1) // group)
            ahead = jnp.arange(spanned, dtype=jnp.int32).reshape(-1, *[1] * place.ndim)
            words = materialize_pair(*bits.at((place >> group.bit_length() - 1) + ahead).words(arm))
            return words, 0 if aligned and count == STRIDE else place & group - 1

        def values(side: int, sampler: Sampler, sums: Any) -> list[Array]:
            if not sampler.random:
                return [sums] * count
            words, past = hashed(sampler.group)  # One word is for the reward and one for the cost.
            return sampler.unpack(materialize(sampler.draw(words[..., side], self.row(arm))), past, count)

        if self.both is None:
            return list(zip(values(0, self.reward, own.reward), values(1, self.cost, own.cost), strict=True))
        # A row takes one word, so one hash serves two pulls.
        words, past = hashed(2)
        if count == 1:
            rows = [materialize(self.both.draw(jnp.where(past, words[0, ..., 1], words[0, ..., 0]), self.row(arm)))]
        else:
            drawn = materialize(self.both.draw(words, self.row(arm)[..., None]))
            rows = [drawn[j // 2, ..., j % 2, :] for j in range(2 * len(drawn))]
        if count == 1 or (aligned and count == STRIDE):
            return [(row[..., 0], row[..., 1]) for row in rows[:count]]
        return [
            tree_where(past, (b[..., 0], b[..., 1]), (a[..., 0], a[..., 1])) for a, b in pairwise(rows[: count + 1])
        ]

    def add(self, sums: SufficientStats, reward: Array, cost: Array, times: Any = 1) -> SufficientStats:
        """The sums after `times` more pulls that all gave this reward and this cost."""
        moments = sums.moments
        if moments and self.flips_only:  # With values of 0 and 1, one more count gives every moment.
            moments = (moments[0] + (reward & cost) * times,) if self.reward.random and self.cost.random else moments
        elif moments:  # Welford's update of the centred reward², cost² and their product
            n = sums.pulls.astype(jnp.float32)
            dr, dc = reward - self.reward.mean(sums.reward, n), cost - self.cost.mean(sums.cost, n)
            weight = n * times / jnp.maximum(n + times, 1)
            moments = tuple(m.add(x * weight) for m, x in zip(moments, (dr * dr, dc * dc, dr * dc), strict=True))
        paid, charged = self.reward.add(sums.reward, reward * times), self.cost.add(sums.cost, cost * times)
        return SufficientStats(sums.pulls + times, paid, charged, moments)

    def add_all(self, sums: SufficientStats, drawn: list[tuple[Array, Array]]) -> SufficientStats:
        """`add` for each pair in turn, up to rounding, but with one update of each running sum."""
        if len(drawn) == 1 or self.flips_only:
            return reduce(lambda sums, pair: self.add(sums, *pair), drawn, sums)
        (rewards, costs), moments, n = zip(*drawn, strict=True), sums.moments, sums.pulls.astype(jnp.float32)
        if moments:
            dr = [reward - self.reward.mean(sums.reward, n) for reward in rewards]
            dc = [cost - self.cost.mean(sums.cost, n) for cost in costs]
            more = (sum(map(mul, a, b)) - sum(a) * sum(b) / (n + len(drawn)) for a, b in ((dr, dr), (dc, dc), (dr, dc)))
            moments = tuple(moment.add(x) for moment, x in zip(moments, materialize(list(more)), strict=True))
        reward, cost = materialize((sum(rewards), sum(costs)))
        return SufficientStats(
            sums.pulls + len(drawn), self.reward.add(sums.reward, reward), self.cost.add(sums.cost, cost), moments
        )

    def pull(
        self, sums: SufficientStats, bits: Bits, arm: Array, count: int = 1, aligned: bool = False
    ) -> SufficientStats:
        """The sums of `arm` after `count` more pulls, in the manner of `draw`."""
        return self.add_all(sums, self.draw(sums, bits, arm, count, aligned))

    def stats(self, sums: SufficientStats, t: Array | None) -> Stats:
        n = sums.pulls.astype(jnp.float32)
        return Stats(
            pulls=n,
            reward_sum=self.reward.total(sums.reward, n),
            cost_sum=self.cost.total(sums.cost, n),
            reward_mean=self.reward.mean(sums.reward, n),
            cost_mean=self.cost.mean(sums.cost, n),
            reward_is_random=self.reward.random,
            cost_is_random=self.cost.random,
            _t=None if t is None else t.astype(jnp.float32),
            _moments=self._centred(sums, n) if sums.moments else None,
        )

    def _centred(self, sums: SufficientStats, n: Array) -> tuple[Array, ...]:
        if not self.flips_only:
            # Equal samples differ from their rounded mean, and that must not pass for a variance.
            rr, cc, rc = (moment.value for moment in sums.moments)
            reward_varies = rr * n > (_ROUNDING * self.reward.total(sums.reward, n)) ** 2
            cost_varies = cc * n > (_ROUNDING * self.cost.total(sums.cost, n)) ** 2
            return (
                jnp.where(reward_varies, rr, 0),
                jnp.where(cost_varies, cc, 0),
                jnp.where(reward_varies & cost_varies, rc, 0),
            )
        r, c = (
            x.astype(jnp.float32) if s.random else 0 * n
            for s, x in ((self.reward, sums.reward), (self.cost, sums.cost))
        )
        per_pull = 1 / jnp.maximum(n, 1)
        return r * (n - r) * per_pull, c * (n - c) * per_pull, (sums.moments[0] * n - r * c) * per_pull


def table_rows(laws: Laws) -> int:
    """K for a problem, and M × K for its variants."""
    return max(len(laws.reward.mean), len(laws.cost.mean))


def flips_only(laws: Laws) -> bool:
    """Whether every value that a mechanism sees is 0, 1 or a constant."""
    return all(law.is_binary or not law.is_random for law in (laws.reward, laws.cost))


def pull_work(laws: Laws) -> int:
    """The cost of drawing one pull in a stride, in the units of `Job.work`."""
    return 1 if flips_only(laws) else 5
