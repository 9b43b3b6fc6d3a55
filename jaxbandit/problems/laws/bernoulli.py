"""Arms that give 0 or 1."""

from collections.abc import Hashable
from typing import ClassVar, cast

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxbandit.kernels.draws import alias
from jaxbandit.kernels.lanes import STRIDE
from jaxbandit.problems.laws.base import LARGEST, Floats, Integers, Law, Outcomes, numbers
from jaxbandit.problems.laws.discrete import Discrete
from jaxbandit.problems.laws.registry import register
from jaxbandit.problems.laws.sampler import RunningSum, Sampler
from jaxbandit.pytree import leaf, pytree


@register
class Bernoulli(Law):
    """Arm i gives 1 with probability `p[i]`, and otherwise 0.

    >>> Bernoulli([0.5, 0.7]).mean
    array([0.5, 0.7])
    """

    parameters: ClassVar[tuple[str, ...]] = ("mean",)
    family: ClassVar[str | None] = "bernoulli"
    is_bernoulli = True
    can_tilt = True

    def __init__(self, p: ArrayLike, *, scale: float | None = None) -> None:
        p = numbers("a Bernoulli probability", p, 0, 1)
        super().__init__(scale, mean=p, variance=p * (1 - p), largest=np.ceil(p))

    @classmethod
    def from_means(cls, means: ArrayLike) -> Law:
        return cls(means)

    def build_sampler(self) -> Sampler:
        if not self.is_binary:
            # Under a stated scale the values are not whole numbers, so they cannot be summed as counts.
            return Discrete(*self.outcomes(), scale=self.scale).build_sampler()
        pulls, p = BernoulliSampler.group, self.mean[:, None]
        ones = np.arange(pulls + 1)
        chances = (p**ones * (1 - p) ** (pulls - ones))[:, np.bitwise_count(np.arange(2**pulls))]
        return BernoulliSampler(leaf(alias.build(chances).ravel(), np.uint32))

    @property
    def layout(self) -> Hashable:
        return self.scale

    def rare_mean(self, rarest: float) -> Floats:
        return np.where(self.mean < rarest, self.mean, 0)

    @property
    def outcome_count(self) -> float:
        return 2

    def outcomes(self) -> Outcomes:
        return Outcomes(np.array([0.0, 1.0]), np.c_[1 - self.mean, self.mean])

    def tilted(self, probs: Floats) -> Law:
        return Bernoulli(probs[:, 1], scale=self.scale)


@register
class Counted(Bernoulli):
    """Bernoulli arms whose rates `p` were seen in `counts` pulls, and so are only estimates."""

    counts: Integers  # [K]
    # [K]: how many of these pulls tell as much as one independent pull, if the log's rows showed it. This is not saved.
    design_effects: Floats | None

    parameters = ("mean", "counts")
    family = None
    layout = Bernoulli.layout

    def __init__(
        self, p: ArrayLike, counts: ArrayLike, *, scale: float | None = None, design_effects: Floats | None = None
    ) -> None:
        super().__init__(p, scale=scale)
        vars(self)["counts"] = numbers("a count", counts, 1, LARGEST).astype(np.int64)
        vars(self)["design_effects"] = design_effects

    @property
    def log_counts(self) -> Integers:
        return self.counts

    def resampled(self, cost: Law, rng: np.random.Generator) -> tuple[Law, Law]:
        rates = rng.binomial(self.counts, self.mean) / self.counts
        return Counted(rates, self.counts, scale=self.scale), cost


@pytree
class BernoulliSampler(Sampler):
    """One word draws eight pulls from a table of their 256 patterns, so that hashing costs an eighth as much.

    A running sum is an int32 count of the ones.
    """

    table: Array  # [K * 256]: an alias table for each arm
    group = STRIDE
    dtype = "int32"

    def draw(self, word: Array, arm: Array) -> Array:
        return alias.draw(self.table, arm << self.group, self.group, word)

    def unpack(self, drawn: Array, skip: Array | int, count: int) -> list[Array]:
        pattern = drawn[0] if len(drawn) == 1 else drawn[0] | drawn[1] << self.group
        # XLA would give even a shift by 0 a loop of its own.
        unused = pattern if isinstance(skip, int) and not skip else pattern >> skip
        return [unused >> j & 1 for j in range(count)]

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return jnp.zeros(shape, jnp.int32)

    def add(self, sums: RunningSum, value: Array) -> Array:
        return cast(Array, sums) + value

    def total(self, sums: RunningSum, pulls: Array) -> Array:
        return cast(Array, sums).astype(jnp.float32)
