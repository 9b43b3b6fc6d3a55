"""Budgeted Thompson sampling of Xia et al. (2015), with a normal posterior for rewards that a Beta one does not fit."""

from enum import Enum, auto

import jax.numpy as jnp
from jax import Array

from jaxbandit.kernels import choose
from jaxbandit.kernels.bits import LAST_FORK, Bits, bernoulli
from jaxbandit.kernels.draws.posteriors import Posteriors, until_accepted
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.budgeted.omega_ucb import OmegaUCB
from jaxbandit.mechanisms.budgeted.ucb import CUCB
from jaxbandit.mechanisms.hyperparameters import set_by_prepare
from jaxbandit.mechanisms.index import IndexMechanism
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.mechanisms.structure import Structure
from jaxbandit.problems.problem import Problem
from jaxbandit.pytree import PyTree


class Model(Enum):
    """Which posteriors the problem's laws call for."""

    BETA = auto()  # for the reward and the cost
    NORMAL = auto()  # for the reward, where the cost is known
    NORMAL_OVER_BETA = auto()

    @staticmethod
    def of(problem: Problem) -> Model:
        if problem.reward.is_from_0_to_1:
            return Model.BETA
        return Model.NORMAL_OVER_BETA if problem.cost.is_random else Model.NORMAL


class BudgetedThompson(Mechanism):
    """Pulls the largest ratio of a posterior draw of the reward to one of the cost.

    For values from 0 to 1 each posterior is Beta(1 + ones, 1 + zeros), and a value x between them counts as a
    Bernoulli(x) draw. There is then no opening sweep.

    A reward that can be negative or has no bound, such as a Gaussian one, is taken to have a variance of 1 in scaled
    units. Each arm is pulled once, and after n pulls with mean reward r its posterior is N(r, 1/n).

    A `Constant` reward or cost is known, and stands in for its draw. With equal costs this is plain Thompson sampling.
    """

    _model: Model = set_by_prepare(Model.BETA)
    anytime = draws_from_posterior = True

    def unfit_for(self, problem: Problem) -> str | None:
        return self.unless_from_0_to_1("cost", problem.cost)

    def prepare(self, problem: Problem, task: Task) -> Mechanism:
        super().prepare(problem, task)
        return self.unchecked_replace(_model=Model.of(problem))

    def init(self, task: Task, bits: Bits) -> PyTree:
        return () if self._model is Model.NORMAL else Posteriors.uniform(task.arms, bits.shape)

    def step(self, state: PyTree, stats: Stats, bits: Bits, task: Task) -> tuple[PyTree, Array]:
        if self._model is Model.NORMAL:
            return state, choose.best(_ratio(_normal_draws(stats, bits), stats.cost_mean), bits)
        return until_accepted(lambda state: self.attempt(state, stats, bits, task), state, bits)

    def attempt(self, state: Posteriors, stats: Stats, bits: Bits, task: Task) -> tuple[Posteriors, Array]:
        """One try at the Beta draws, which are made by rejection."""
        if self._model is Model.NORMAL_OVER_BETA:
            return state.best_draw(lambda draws: draws[0], slice(1, 2), bits, dividend=_normal_draws(stats, bits))
        self._require_prepared(not stats.reward_is_signed)

        def ratio(draws: Array) -> Array:
            reward = draws[0] if stats.reward_is_random else stats.reward_mean
            return _ratio(reward, draws[-1] if stats.cost_is_random else stats.cost_mean)

        unknown = slice(0 if stats.reward_is_random else 1, 2 if stats.cost_is_random else 1)
        return state.best_draw(ratio, unknown, bits)

    def observe(self, state: PyTree, arm: Array, reward: Array, cost: Array, bits: Bits) -> PyTree:
        if self._model is Model.NORMAL:
            return state
        for_reward, for_cost = bits.words()
        return state.update(arm, [bernoulli(for_reward, reward), bernoulli(for_cost, cost)])

    def step_structure(self, problem: Problem, task: Task) -> Structure | None:
        self._require_prepared(self._model is Model.of(problem))
        return Structure.PLAIN if self._model is Model.NORMAL else Structure.REJECTION

    def cautious_index(self) -> IndexMechanism:
        # In t rounds it reaches about the posterior's upper 1/t quantile, which is above each of these bounds.
        return OmegaUCB(rho=0.5) if self._model is Model.BETA else CUCB(alpha=1)

    def _require_prepared(self, is_prepared: bool) -> None:
        if not is_prepared:
            raise TypeError(
                f"{self.name}.prepare must build on what super().prepare returns, which picks the posteriors"
            )


def _ratio(reward: Array, cost: Array) -> Array:
    return jnp.where(reward == 0, 0, reward / cost)


def _normal_draws(stats: Stats, bits: Bits) -> Array:
    """[K, T]: a draw from N(r, 1/n), which is +∞ before the arm's first pull."""
    if not stats.reward_is_random:
        return stats.reward_mean
    # The attempts at Beta draws use the forks from the first one up.
    noise = bits.fork(LAST_FORK).normal(len(stats.pulls))
    return jnp.where(stats.pulls == 0, jnp.inf, (stats.reward_sum + noise * jnp.sqrt(stats.pulls)) / stats.pulls)
