"""Where a real experiment stands, and how results move it on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jaxbandit import checks
from jaxbandit.kernels import choose
from jaxbandit.mechanisms.batched import BatchedMechanism, interrupted
from jaxbandit.mechanisms.scheduled import Schedule
from jaxbandit.mechanisms.stats import Sureness, Verdict
from jaxbandit.mechanisms.structure import declares, still_holds
from jaxbandit.mechanisms.turn_taking import TurnTakingMechanism
from jaxbandit.planning.live import steps
from jaxbandit.planning.live.experiment import Experiment
from jaxbandit.planning.live.laws import Sides
from jaxbandit.planning.live.ledger import Ledger, Results
from jaxbandit.planning.live.steps import Carried, Decision, Rows
from jaxbandit.problems.laws import Floats, Integers
from jaxbandit.pytree import leaf
from jaxbandit.scan.loop import Loop, TrialState

# Each size of a block of results compiles a program. The larger takes less than a second, so Ctrl-C is heard.
_SMALL_BLOCK, _LARGE_BLOCK = 2**8, 2**16


@dataclass(frozen=True, eq=False)
class Position:
    """It never changes, so a `tell` that is refused, or interrupted, leaves the agent as it was.

    A schedule ends its phases by the count of pulls, so it is *fed* only the results that it asks for. The others are
    *held* until it does, or else an arm whose results are late could be dropped unheard. Other rules are fed them all.
    """

    experiment: Experiment
    told: Ledger
    fed: Ledger
    held: dict[int, Floats]  # by arm: the rewards and costs [2, n] that are waiting, oldest first
    carried: Carried
    foreseen: Decision | None = None  # the next step's, if stepping through the results has already made it

    @staticmethod
    def first(experiment: Experiment) -> Position:
        ledger = Ledger.empty(len(experiment.arms))
        sides = experiment.sides(ledger)
        carried = experiment.run(steps.start, sides, experiment.loop(sides, ledger))
        return Position(experiment, ledger, ledger, {}, carried)

    @cached_property
    def sides(self) -> Sides:
        return self.experiment.sides(self.told)

    @cached_property
    def decision(self) -> Decision:
        """What the next step would do."""
        return self.foreseen or self.experiment.run(steps.decide, self.sides, *self._loop_at(self.fed))

    @property
    def next_arm(self) -> int:
        """Or else what the step returned in place of an arm."""
        return choose.STOP if self.told.rounds >= (self.experiment.rounds or np.inf) else int(self.decision.arm[0])

    @property
    def held_counts(self) -> Integers:
        return self.told.pulls - self.fed.pulls

    def recommended(self) -> int:
        loop, trial = self._loop_at(self.told)
        return int(self.experiment.run(steps.recommend, self.sides, loop, trial)[0])

    def verdict(self, sureness: Sureness) -> Verdict:
        """The test measures values with no stated bound by the largest so far, so that the units do not matter."""
        experiment = self.experiment
        sides, terms = experiment.sides(self.told, rescales=True), Sureness(*(leaf(x, np.float32) for x in sureness))
        sums = experiment.trial(sides, self.told, self.carried._replace(memory=())).sums
        arguments = experiment.environment(sides), sums, experiment.bits, terms
        return steps.run(steps.verdict, *arguments, top=experiment.top)

    def after(self, results: Results) -> Position:
        """Only a mechanism that keeps more than the sums has to step through the results."""
        unfed = replace(self, told=self.told.plus(results))
        mechanism, plan, behaviour = self.experiment.prepared(unfed.sides)
        state, last_arm = self.carried.state, leaf(results.arm[-1:], np.int32)
        keeps_more = behaviour.remembers or behaviour.changes_state
        if isinstance(mechanism, BatchedMechanism):
            has_plain_batches = declares(mechanism, "keeps_batch") and still_holds(mechanism, "step_structure")
            keeps_more = behaviour.remembers or behaviour.observes or not has_plain_batches

        if keeps_more:
            pulls = _single_pulls(results)
            if isinstance(plan, Schedule):
                return unfed._fed_on_request(*pulls)
            return unfed._fed_in_order(*(_in_turns(*pulls) if isinstance(mechanism, TurnTakingMechanism) else pulls))
        if isinstance(mechanism, BatchedMechanism):
            is_as_asked = results.times.sum() == 1 and self.decision.wanted[0] == last_arm[0]
            state, last_arm = (self.decision.state, last_arm) if is_as_asked else interrupted(state, last_arm)
        return replace(unfed, fed=unfed.told, carried=Carried(state, self.carried.memory, last_arm))

    def _fed_in_order(self, arm: Integers, values: Floats) -> Position:
        now = self
        for start in range(0, len(arm), _LARGE_BLOCK):
            block = slice(start, start + _LARGE_BLOCK)
            now = now._fed_block(arm[block], values[:, block], waits=False)
        return now

    def _fed_on_request(self, arm: Integers, values: Floats) -> Position:
        held, order = dict(self.held), arm.argsort(kind="stable")
        numbers, starts = np.unique(arm[order], return_index=True)
        for number, new in zip(numbers.tolist(), np.split(values[:, order], starts[1:], 1), strict=True):
            held[number] = np.hstack([held[number], new]) if number in held else new
        now, size = self, _SMALL_BLOCK if len(arm) <= _SMALL_BLOCK else _LARGE_BLOCK
        while now.foreseen is None or now.foreseen.arm[0] in held:
            heads = [queue[:, : max(size // len(held), 1)] for queue in held.values()]
            block_arms, before = np.repeat(list(held), [head.shape[1] for head in heads]), now.fed.pulls
            now = now._fed_block(block_arms, np.hstack(heads), waits=True)
            rests = {number: queue[:, now.fed.pulls[number] - before[number] :] for number, queue in held.items()}
            held = {number: queue for number, queue in rests.items() if queue.size}
        return replace(now, held=held)

    def _fed_block(self, arm: Integers, values: Floats, waits: bool) -> Position:
        """Step through some results that have been told, and add to `fed` those that the mechanism takes."""
        rows = _rows(arm, values / self.sides.scales, len(self.experiment.arms))
        arguments = *self._loop_at(self.fed), rows, leaf(waits)
        carried, decision, heads = self.experiment.run(steps.replay, self.sides, *arguments)
        taken, fed = np.flatnonzero(np.arange(len(arm)) < heads[arm]), self.fed
        if fed.rounds + len(taken) == self.told.rounds:
            fed = self.told
        elif len(taken):
            fed = fed.plus(Results(arm[taken], values[:, taken], np.ones_like(taken)))
        return replace(self, fed=fed, carried=carried, foreseen=decision)

    def _loop_at(self, ledger: Ledger) -> tuple[Loop, TrialState]:
        return self.experiment.loop(self.sides, ledger), self.experiment.trial(self.sides, ledger, self.carried)


def _single_pulls(results: Results) -> tuple[Integers, Floats]:
    if (count := int(results.times.sum())) > checks.MAX_LOG_ROWS:
        raise ValueError(
            f"this mechanism steps through every pull, so tell it at most {checks.MAX_LOG_ROWS:,} at a time, "
            f"not {count:,}"
        )
    return results.arm.repeat(results.times), results.values.repeat(results.times, 1)


def _in_turns(arm: Integers, values: Floats) -> tuple[Integers, Floats]:
    """Every arm's first result, then every arm's second, and so on. In a log that is sorted by arm, a mechanism's
    turns would be over before the last arm was heard."""
    by_arm, counts, turns = arm.argsort(kind="stable"), np.bincount(arm), np.empty_like(arm)
    turns[by_arm] = np.arange(len(arm)) - (counts.cumsum() - counts)[arm[by_arm]]
    order = turns.argsort(kind="stable")
    return arm[order], values[:, order]


def _rows(arm: Integers, values: Floats, arms: int) -> Rows:
    size = _SMALL_BLOCK if len(arm) <= _SMALL_BLOCK else _LARGE_BLOCK
    padded_arm, padded_values = np.zeros(size, np.int32), np.zeros((2, size), np.float32)
    padded_arm[: len(arm)], padded_values[:, : len(arm)] = arm, values
    order = arm.argsort(kind="stable")
    follows = np.diff(arm[order]) == 0
    next_of_arm, first_of_arm = np.full(size, size, np.int32), np.full(arms, size, np.int32)
    next_of_arm[order[:-1][follows]] = order[1:][follows]
    firsts = order[np.r_[True, ~follows]]
    first_of_arm[arm[firsts]] = firsts
    return Rows(*map(leaf, (padded_arm, padded_values, next_of_arm, first_of_arm)))
