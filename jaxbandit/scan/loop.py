"""The loop that defines what a mechanism does: a pure step that makes one pull in each trial of a tile.

`jb.loop`, in `trial.py`, hands this step to `lax.scan`. Every driver must end a trial as this step would.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbandit.kernels import choose
from jaxbandit.kernels.bits import Bits
from jaxbandit.kernels.forms import is_gpu_form, launch_apart
from jaxbandit.kernels.lanes import materialize, put, take, tree_where
from jaxbandit.mechanisms.base import Mechanism
from jaxbandit.mechanisms.stats import Stats, Task
from jaxbandit.mechanisms.structure import declares
from jaxbandit.mechanisms.sureness.rule import judge, leaders
from jaxbandit.pytree import PyTree, fresh_containers, pytree, static
from jaxbandit.scan import contract, streams
from jaxbandit.scan.environment import Environment, Sample, SufficientStats
from jaxbandit.scan.runs import Runs
from jaxbandit.scan.stopping import Clock, StoppingRule

WILLING, STOPPED, FAILED, SURE = range(4)


class TrialState(NamedTuple):
    state: PyTree  # the mechanism's own
    sums: SufficientStats
    clock: Clock
    last_arm: Array  # [T]
    status: (
        Array  # [T]: the mechanism is WILLING to go on, has STOPPED, or has FAILED to name an arm; or the test is SURE
    )


class Pull(NamedTuple):
    """What one step did, in the user's units."""

    arm: Array
    """−1 once the trial has ended; the reward and the cost are then 0."""
    reward: Array
    """What was collected: 0 for a pull that overdraws the budget."""
    cost: Array


@pytree
class Loop:
    """T trials of one mechanism, with one value of its hyperparameters, to one horizon."""

    mechanism: Mechanism
    environment: Environment
    stopping: StoppingRule
    plan: PyTree  # from the mechanism's `make_plan`
    bits: Bits
    top: int = static(default=1)
    sweep_axis: str | None = static(default=None)  # the name of the `vmap` over swept values, if it runs under one

    def init(self) -> TrialState:
        clock, zeros = self.stopping.start(self.bits.shape), jnp.zeros(self.bits.shape, jnp.int32)
        state = self.mechanism.init(self.task(clock), self.bits.on(streams.INIT))
        state = contract.checked_start(self.mechanism, state, self.bits)
        sums = self.environment.unpulled(self.bits)
        sums = sums._replace(memory=contract.checked_first_memory(self.mechanism, sums.pulls.shape))
        return TrialState(state, sums, clock, last_arm=zeros, status=zeros + WILLING)

    def step(self, trial: TrialState) -> tuple[TrialState, Pull]:
        """Ask the mechanism for an arm, and pull it. A trial that has ended stays as it is."""
        trial, is_pulled = self.accept(trial, self.decide(trial))
        return self.pull(trial, is_pulled)

    def decide(self, trial: TrialState) -> tuple[PyTree, Array]:
        """The mechanism's next state, and the arm that it wants."""
        stats, bits, task = self.view(trial)
        return self.mechanism.step(fresh_containers(trial.state), stats, bits, task)

    def view(self, trial: TrialState) -> tuple[Stats, Bits, Task]:
        """All that the mechanism may know when it chooses."""
        t = trial.clock.rounds + 1
        stats = self.environment.stats(trial.sums, t, trial.last_arm)
        return stats, self.bits.on(streams.STEP).at(t), self.task(trial.clock)

    def task(self, clock: Clock) -> Task:
        task = self.stopping.task(self.environment.arms, clock)
        return replace(task, top=self.top, plan=self.plan, sureness=self.stopping.sureness)

    def is_going(self, trial: TrialState) -> Array:
        return (trial.status == WILLING) & self.stopping.allows(trial.clock, self.view(trial)[0])

    def accept(self, trial: TrialState, decision: tuple[PyTree, Array]) -> tuple[TrialState, Array]:
        """The trials with the chosen arm as their `last_arm`, and a mask of those in which it is to be pulled."""
        state, wanted = contract.checked_step(self.mechanism, decision, trial.state, self.bits)
        going, wanted = materialize((self.is_going(trial), wanted))
        is_pulled = going & (wanted >= 0) & (wanted < self.environment.arms)
        going, wanted, is_pulled = launch_apart((going, wanted, is_pulled))
        status = jnp.where(going & ~is_pulled, self.ending(wanted), trial.status)
        arm = materialize(jnp.where(is_pulled, wanted, trial.last_arm))
        return trial._replace(state=tree_where(going, state, trial.state), last_arm=arm, status=status), is_pulled

    def ending(self, wanted: Array) -> Array:
        """The status of a trial whose step has returned this in place of an arm."""
        status = jnp.where(wanted == choose.STOP, STOPPED, FAILED)
        return status if self.stopping.sureness is None else jnp.where(wanted == choose.SURE, SURE, status)

    def pull(self, trial: TrialState, is_pulled: Array) -> tuple[TrialState, Pull]:
        """Draw a sample of `last_arm`, and `record` it."""
        own = materialize(take(trial.sums, trial.last_arm))
        (sample,) = self.environment.draw(own, self.bits, trial.last_arm, 1)
        return self.record(trial, own, sample, is_pulled)

    def record(
        self, trial: TrialState, own: SufficientStats, sample: Sample, is_pulled: Array
    ) -> tuple[TrialState, Pull]:
        """Add a sample of `last_arm` to that arm's `own` sums, and show it to the mechanism."""
        arm, (reward, cost) = trial.last_arm, sample
        added = self.add(own, reward, cost), trial.clock.tick(cost)
        own, clock = materialize(tree_where(is_pulled, added, (own, trial.clock)))
        own, clock, reward, cost = launch_apart((own, clock, reward, cost))
        trial = trial._replace(sums=put(trial.sums, arm, own), clock=clock)
        reward, cost = reward.astype(jnp.float32), cost.astype(jnp.float32)
        trial = trial._replace(state=tree_where(is_pulled, self._observed(trial, reward, cost), trial.state))
        if self.stopping.sureness is not None and not declares(self.mechanism, "tests_itself"):
            is_due = is_pulled & self.mechanism.is_tested(clock.rounds, self.task(clock))
            trial = trial._replace(status=self.tested(trial.sums, trial.status, is_due))

        if (forfeits := self.stopping.forfeits(clock)) is not None:
            reward = jnp.where(forfeits, 0, reward)
        reward_scale, cost_scale = self.environment.scales
        reward, cost = reward * reward_scale * is_pulled, cost * cost_scale * is_pulled
        return trial, Pull(jnp.where(is_pulled, arm, choose.NO_ARM), reward, cost)

    def tested(self, sums: SufficientStats, status: Array, is_due: Array) -> Array:
        """The trials' status after the test of sureness, in those where it `is_due`."""
        is_due &= status == WILLING

        def test() -> Array:
            assert self.stopping.sureness is not None
            verdict = judge(self.environment.stats(sums), self.bits, self.stopping.sureness, self.top)
            return jnp.where(is_due & verdict.is_sure, SURE, status)

        if is_gpu_form():
            return test()
        return lax.cond(self.most_over_sweep(is_due.any().astype(jnp.int32)) > 0, test, lambda: status)

    def most_over_sweep(self, count: Array) -> Array:
        """The largest of a count over the swept values, so that a choice made by it is the same for them all."""
        return count if self.sweep_axis is None else lax.pmax(count, self.sweep_axis)

    def add(self, sums: SufficientStats, reward: Array, cost: Array, is_made: Array | None = None) -> SufficientStats:
        """An arm's sums and memory after one more pull, where that `is_made`."""
        seen = (jnp.broadcast_to(value, sums.pulls.shape).astype(jnp.float32) for value in (reward, cost))
        memory = contract.checked_memory(
            self.mechanism, self.mechanism.observe_arm(fresh_containers(sums.memory), *seen), sums.memory
        )
        if is_made is None:
            return self.environment.add(sums, reward, cost)._replace(memory=memory)
        added = self.environment.add(sums, reward, cost, jnp.int32(is_made))
        return added._replace(memory=tree_where(is_made, memory, sums.memory))

    def add_all(self, sums: SufficientStats, samples: list[Sample]) -> SufficientStats:
        """`add` for each sample in turn, up to rounding."""
        if jax.tree.leaves(sums.memory):
            return reduce(lambda sums, sample: self.add(sums, *sample), samples, sums)
        return self.environment.add_all(sums, samples)

    def add_some(
        self, sums: SufficientStats, samples: list[Sample], first: Array | int, count: Array
    ) -> SufficientStats:
        """`add_all` for `count` of the samples, from the place `first` on. Both may differ between the trials."""
        if not jax.tree.leaves(sums.memory):
            return self.environment.add_some(sums, samples, first, count)
        for place, sample in enumerate(samples):
            sums = tree_where((place >= first) & (place < first + count), self.add(sums, *sample), sums)
        return sums

    def finish(self, trial: TrialState) -> Runs:
        """How each trial ended, with the arm axis still first."""
        ok = (trial.status != FAILED) & ~self.stopping.is_cut_short(trial.clock)
        runs = self.report(trial.state, trial.sums, ok, trial.status == SURE)
        forfeits = self.stopping.forfeits(trial.clock)
        # Under importance sampling, the likelihood ratio needs every sample.
        if forfeits is None or self.environment.mixture is not None:
            return runs
        own = take(trial.sums, trial.last_arm)
        ((reward, _),) = self.environment.draw(own._replace(pulls=own.pulls - 1), self.bits, trial.last_arm, 1)
        lost = ((self.environment.every_arm == trial.last_arm) & forfeits) * (reward * self.environment.scales[0])
        # XLA may or may not fuse a product into the subtraction, which would move a last bit with the kind of tile.
        earned, lost = materialize((runs.reward_sum, lost))
        # Rounding must not leave a negative sum of rewards that cannot be negative.
        return runs._replace(reward_sum=earned - lost if self.environment.is_signed else jnp.maximum(earned - lost, 0))

    def report(self, state: PyTree, sums: SufficientStats, ok: Array, stopped_sure: Array | None = None) -> Runs:
        """The mechanism's recommendation, and the sums in the user's units. A trial that has `stopped_sure` names
        the arms that the test was sure of, whatever the mechanism would recommend."""
        stats = self.environment.stats(sums, sums.pulls.sum(0, dtype=jnp.int32) + 1)
        state, bits, top_mask = fresh_containers(state), self.bits.on(streams.RECOMMEND), None
        if self.top == 1:
            named = self.mechanism.recommend(state, stats, bits)
            choice = contract.checked_arm(self.mechanism, "recommend", named, bits)
        else:
            top_mask = self.mechanism.recommend_top(state, stats, bits, self.top)
            choice = choose.best(stats.standing, self.bits.on(streams.BEST_OF_SEVERAL), among=top_mask)
        if self.stopping.sureness is not None and stopped_sure is not None:
            leader, tested = leaders(stats, self.bits, self.top)
            choice, top_mask = tree_where(stopped_sure, (leader, tested if self.top > 1 else None), (choice, top_mask))
        ok = ok & (choice >= 0) & (choice < self.environment.arms)
        reward_scale, cost_scale = self.environment.scales
        return Runs(choice, ok, sums.pulls, stats.reward_sum * reward_scale, stats.cost_sum * cost_scale, top_mask)

    def _observed(self, trial: TrialState, reward: Array, cost: Array) -> PyTree:
        """The mechanism's state after a pull that `trial` already counts."""
        bits = self.bits.on(streams.OBSERVE).at(trial.clock.rounds - 1)
        state = self.mechanism.observe(fresh_containers(trial.state), trial.last_arm, reward, cost, bits)
        state = contract.checked_state(self.mechanism, "observe", state, trial.state)
        stats, bits, task = self.view(trial)
        # A negative counter keeps these bits apart from those of every step.
        state = self.mechanism.after_pull(state, stats, bits.at(-trial.clock.rounds), task)
        return contract.checked_state(self.mechanism, "after_pull", state, trial.state)
